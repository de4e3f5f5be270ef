//! Binds calls of aggregate functions, with or without OVER.
//!
//! The executor accumulates only a few primitive functions, the variants of [`AggregateFunction`].
//! Each SQL aggregate is expanded into a scalar expression over those: `AVG(x)` becomes
//! `SUM(x) / COUNT(x)`. So AVG and the variances run in two phases and over windows without any
//! code of their own outside this file.
//!
//! # Adding an aggregate
//!
//! 1. Add a variant to [`SqlAggregate`], and its name to [`AGGREGATES`].
//! 2. If it does not take exactly one argument, say so in [`SqlAggregate::accepts`].
//! 3. Give it an arm in [`Binder::expand_aggregate`]. The arm casts the arguments, picks the result
//!    type, and calls [`Binder::accumulate`] for each primitive that it needs. AVG shows how to
//!    combine primitives, and BIT_XOR how to use one directly.
//! 4. List it in `docs/sql.md`, give it cases in `testdata/cases/`, and add it to the aggregates that
//!    `tests/property/` draws from.
//!
//! If no expression over the existing primitives will do, it also needs a new variant of
//! [`AggregateFunction`]. The compiler then names each `match` to extend, but cannot check these:
//!
//! - In `plan/aggregate.rs`, its result for no rows, and the function that combines partial results.
//!   Having one lets it run in two phases, below a join, and under another call's DISTINCT.
//! - In `exec/aggregate/`, a `GroupStates` that reads the argument as the type that step 3 cast it to.
//! - In `exec/window/aggregates.rs`, a way to reuse one frame's work for the next, if it has one.

use sqlparser::ast::{self, DuplicateTreatment, FunctionArgumentClause, FunctionArguments};

use super::call::Arguments;
use super::{Binder, NamedExpr, unsupported};
use crate::error::{Error, Result, bail};
use crate::expr::{ArithmeticOp, CastMode, ColumnSet, Expr, Kernel};
use crate::plan::{AggregateCall, AggregateColumn, AggregateFunction, SortKey, WindowFunction};
use crate::types::{Collation, CollationOrigin, Family, MAX_VALUE_BYTES, Type};

/// An aggregate function as SQL knows it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SqlAggregate {
    Count,
    /// This is computed exactly, as `COUNT(DISTINCT x)`.
    ApproxCountDistinct,
    Sum,
    Avg,
    Min,
    Max,
    BitAnd,
    BitOr,
    BitXor,
    Variance(VarianceKind),
    StandardDeviation(VarianceKind),
    GroupConcat,
    JsonArrayAgg,
    JsonObjectAgg,
}

/// Whether the rows are a whole population, or a sample of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum VarianceKind {
    Population,
    Sample,
}

/// The name of every aggregate function, in lower case.
const AGGREGATES: &[(&str, SqlAggregate)] = {
    use SqlAggregate::*;
    use VarianceKind::{Population, Sample};
    &[
        ("count", Count),
        ("approx_count_distinct", ApproxCountDistinct),
        ("sum", Sum),
        ("avg", Avg),
        ("min", Min),
        ("max", Max),
        ("bit_and", BitAnd),
        ("bit_or", BitOr),
        ("bit_xor", BitXor),
        ("variance", Variance(Population)),
        ("var_pop", Variance(Population)),
        ("var_samp", Variance(Sample)),
        ("std", StandardDeviation(Population)),
        ("stddev", StandardDeviation(Population)),
        ("stddev_pop", StandardDeviation(Population)),
        ("stddev_samp", StandardDeviation(Sample)),
        ("group_concat", GroupConcat),
        ("json_arrayagg", JsonArrayAgg),
        ("json_objectagg", JsonObjectAgg),
    ]
};

/// How many more digits the type of a sum has than the type of its values.
const SUM_EXTRA_DIGITS: u8 = 22;

/// The most digits before the point in a value whose variance is computed in decimals.
const EXACT_VARIANCE_WHOLE_DIGITS: u8 = 20;

/// The most digits after the point in such a value.
const EXACT_VARIANCE_SCALE: u8 = 10;

impl SqlAggregate {
    /// Finds an aggregate by its name in lower case.
    pub fn named(name: &str) -> Option<Self> {
        let (_, aggregate) = AGGREGATES.iter().find(|(known, _)| *known == name)?;
        Some(*aggregate)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        AGGREGATES.iter().map(|(name, _)| *name)
    }

    /// Whether the function can be called with this many arguments.
    fn accepts(self, arguments: &Arguments, distinct: bool) -> bool {
        let count = arguments.values.len();
        if arguments.star_count > 0 {
            // Only `COUNT(*)` takes a star.
            return self == Self::Count && arguments.star_count == 1 && count == 0 && !distinct;
        }
        match self {
            Self::Count => count == 1 || (count > 1 && distinct),
            Self::GroupConcat => count >= 1,
            Self::JsonObjectAgg => count == 2,
            _ => count == 1,
        }
    }
}

/// Everything about one written call but its function and arguments. All the primitives that the
/// call expands into share it.
struct CallSite<'a> {
    /// The function's name, for error messages.
    name: &'a str,
    distinct: bool,
    /// The ORDER BY of GROUP_CONCAT.
    order_by: Vec<SortKey>,
    /// The SEPARATOR of GROUP_CONCAT.
    separator: Vec<u8>,
    rows: AggregatedRows<'a>,
}

/// The rows that a call aggregates.
#[derive(Clone, Copy)]
enum AggregatedRows<'a> {
    /// Each group of the query block at this position in `Binder::blocks`.
    Group(usize),
    /// Each frame of the window in this OVER clause.
    Window(&'a ast::WindowType),
}

impl Binder<'_> {
    /// Binds a call of an aggregate. The expression that is returned reads the columns that an
    /// aggregate or window operator will make.
    pub(super) fn aggregate_call(
        &mut self,
        aggregate: SqlAggregate,
        name: &str,
        call: &ast::Function,
    ) -> Result<Expr> {
        // Check the form of the call.
        let FunctionArguments::List(list) = &call.args else {
            return Err(unsupported(call));
        };
        if call.filter.is_some() {
            return Err(unsupported(call));
        }
        let distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct)
            || aggregate == SqlAggregate::ApproxCountDistinct;
        let arguments = Arguments::of(call)?;
        if !aggregate.accepts(&arguments, distinct) {
            bail!(
                Syntax,
                "You have an error in your SQL syntax: wrong arguments to {name}"
            );
        }

        // Bind the arguments. They may not hold another aggregate, unless this call has OVER and
        // so runs after grouping, as in `SUM(COUNT(*)) OVER ()`.
        let was_in_aggregate = self.block().in_aggregate;
        self.block().in_aggregate = was_in_aggregate || call.over.is_none();
        let args = self.exprs(arguments.values)?;
        let mut order_by = Vec::new();
        let mut separator = b",".to_vec();
        for clause in &list.clauses {
            match (aggregate, clause) {
                (SqlAggregate::GroupConcat, FunctionArgumentClause::OrderBy(keys)) => {
                    // A position in this ORDER BY refers to an argument.
                    let items: Vec<_> = args.iter().cloned().map(NamedExpr::unnamed).collect();
                    order_by = self.sort_keys(keys, &items)?;
                }
                (SqlAggregate::GroupConcat, FunctionArgumentClause::Separator(text)) => {
                    let value = self
                        .expr(&ast::Expr::Value(text.clone()))?
                        .evaluate_once()?;
                    let Some(bytes) = value.as_bytes() else {
                        bail!(Syntax, "SEPARATOR takes a string, not {text}");
                    };
                    separator = bytes.to_vec();
                }
                _ => return Err(unsupported(clause)),
            }
        }
        self.block().in_aggregate = was_in_aggregate;

        // Decide which rows the call aggregates, and expand it.
        let rows = match &call.over {
            Some(over) => AggregatedRows::Window(over),
            None => AggregatedRows::Group(self.aggregating_block(&args)?),
        };
        let site = CallSite {
            name,
            distinct,
            order_by,
            separator,
            rows,
        };
        self.expand_aggregate(aggregate, args, &site)
    }

    /// Finds the block that computes an aggregate of `args`, and checks that it may have one.
    ///
    /// That is the innermost block whose columns the arguments read, which need not be the one that
    /// the call is written in. In `SELECT (SELECT MAX(t.a) FROM u) FROM t`, MAX aggregates `t`.
    fn aggregating_block(&self, args: &[Expr]) -> Result<usize> {
        let read: ColumnSet = args.iter().flat_map(Expr::columns).collect();
        let innermost = self.blocks.len() - 1;
        let provider_of = |&id| {
            let provider = self.blocks.iter().rposition(|block| block.provides(id));
            provider.unwrap_or(innermost)
        };
        let position = read.iter().map(provider_of).max().unwrap_or(innermost);

        let block = &self.blocks[position];
        let is_nested = block.in_aggregate || block.has_aggregate_or_window_among(&read);
        if is_nested || !block.clause.allows_aggregates() {
            bail!(InvalidGroupFunction, "Invalid use of group function");
        }
        Ok(position)
    }

    /// Expresses an aggregate in terms of the primitives. [`SqlAggregate::accepts`] has checked the
    /// number of arguments.
    fn expand_aggregate(
        &mut self,
        aggregate: SqlAggregate,
        mut args: Vec<Expr>,
        site: &CallSite,
    ) -> Result<Expr> {
        use AggregateFunction as Primitive;

        match aggregate {
            SqlAggregate::Count | SqlAggregate::ApproxCountDistinct => self.count(args, site),
            SqlAggregate::Sum => self.sum(args.remove(0).into_number(), site),
            SqlAggregate::Avg => {
                let value = args.remove(0).into_number();
                let sum = self.sum(value.clone(), site)?;
                let count = self.count(vec![value], site)?;
                Ok(Expr::arithmetic(ArithmeticOp::Divide, sum, count))
            }
            SqlAggregate::Min => self.min_or_max(Primitive::Min, args.remove(0), site),
            SqlAggregate::Max => self.min_or_max(Primitive::Max, args.remove(0), site),
            SqlAggregate::BitAnd => self.bitwise(Primitive::BitAnd, args.remove(0), site),
            SqlAggregate::BitOr => self.bitwise(Primitive::BitOr, args.remove(0), site),
            SqlAggregate::BitXor => self.bitwise(Primitive::BitXor, args.remove(0), site),
            SqlAggregate::Variance(kind) => self.variance(kind, args.remove(0), site),
            SqlAggregate::StandardDeviation(kind) => {
                let variance = self.variance(kind, args.remove(0), site)?;
                self.builtin("sqrt", vec![variance])
            }
            SqlAggregate::GroupConcat => self.group_concat(args, site),
            SqlAggregate::JsonArrayAgg => {
                let array = self.builtin("json_array", args)?;
                self.concat_json(array, "[", "]", site)
            }
            SqlAggregate::JsonObjectAgg => {
                let object = self.builtin("json_object", args)?;
                self.concat_json(object, "{", "}", site)
            }
        }
    }

    /// Records a call of a primitive, whose result has the type `ty`, and returns the column that
    /// will hold that result. Equal calls in one GROUP BY share a column, so `SUM(x)` and `AVG(x)`
    /// add up `x` once.
    fn accumulate(
        &mut self,
        function: AggregateFunction,
        args: Vec<Expr>,
        ty: Type,
        site: &CallSite,
    ) -> Result<Expr> {
        // Duplicates cannot change a minimum or a maximum.
        let distinct =
            site.distinct && !matches!(function, AggregateFunction::Min | AggregateFunction::Max);

        // With OVER, the primitive is computed by a window operator.
        let block_position = match site.rows {
            AggregatedRows::Group(position) => position,
            AggregatedRows::Window(over) => {
                if distinct || !site.order_by.is_empty() {
                    return Err(Error::unsupported(
                        "DISTINCT or ORDER BY inside a window's aggregate",
                    ));
                }
                return self.call_over_window(WindowFunction::Aggregate(function), args, ty, over);
            }
        };

        // Without OVER, it is computed by the block's aggregate operator.
        let mut call = AggregateCall::new(function, args, ty);
        call.distinct = distinct;
        call.order = site.order_by.clone();
        let calls = &mut self.blocks[block_position].aggregates;
        if let Some(earlier) = calls.iter().find(|earlier| earlier.call == call) {
            return Ok(Expr::column(earlier.id, ty));
        }
        let result = self.columns.add(ty);
        calls.push(AggregateColumn { id: result, call });
        Ok(Expr::column(result, ty))
    }

    /// Counts the rows in which no argument is NULL. `COUNT(*)` has no arguments.
    fn count(&mut self, args: Vec<Expr>, site: &CallSite) -> Result<Expr> {
        if let AggregatedRows::Window(over) = site.rows
            && site.distinct
            && let [value] = &args[..]
        {
            return self.count_distinct_over_window(value, over);
        }
        self.accumulate(AggregateFunction::Count, args, Type::BIGINT, site)
    }

    /// Sums a number: floats as a DOUBLE, and integers and decimals as a wider DECIMAL.
    fn sum(&mut self, value: Expr, site: &CallSite) -> Result<Expr> {
        let ty = match value.ty {
            Type::Float { scale, .. } => Type::Float {
                single: false,
                scale,
            },
            exact => Type::decimal_with_stored_scale(
                exact.whole_digits() + SUM_EXTRA_DIGITS,
                exact.scale(),
                exact.stored_scale(),
            ),
        };
        self.accumulate(AggregateFunction::Sum, vec![value], ty, site)
    }

    fn min_or_max(
        &mut self,
        function: AggregateFunction,
        value: Expr,
        site: &CallSite,
    ) -> Result<Expr> {
        // An ENUM or a SET is compared as text here, and the result is text too.
        let ty = Expr::common_type([&value]);
        let value = value.cast_exactly(ty);
        if ty != Type::Json {
            return self.accumulate(function, vec![value], ty, site);
        }
        // JSON documents are ordered by their sort keys, and not by their text.
        let keyed = prefix_with_sort_key(value);
        let winner = self.accumulate(function, vec![keyed], Type::BINARY, site)?;
        Ok(strip_sort_key(winner))
    }

    fn bitwise(
        &mut self,
        function: AggregateFunction,
        value: Expr,
        site: &CallSite,
    ) -> Result<Expr> {
        // `value | 0` converts the value just as the bit operators do.
        let bits = self.builtin("|", vec![value, Expr::int(0)])?;
        let ty = bits.ty;
        self.accumulate(function, vec![bits], ty, site)
    }

    /// Computes a variance by the one-pass sum-of-squares formula: (n Σx² − (Σx)²) / n² for a
    /// population, and the same over n (n − 1) for a sample.
    ///
    /// The subtraction is exact for integers and for decimals of moderate size. For other values it
    /// is done in doubles, and loses precision if the variance is small beside the mean.
    fn variance(&mut self, kind: VarianceKind, value: Expr, site: &CallSite) -> Result<Expr> {
        use ArithmeticOp::{Divide, Multiply, Subtract};
        if site.distinct {
            return Err(Error::unsupported(format!("{}(DISTINCT ...)", site.name)));
        }

        // Work in decimals where the values allow it.
        let value = value.into_number();
        let is_exact = value.ty.family() == Family::Exact
            && value.ty.whole_digits() <= EXACT_VARIANCE_WHOLE_DIGITS
            && value.ty.stored_scale() <= EXACT_VARIANCE_SCALE;
        let ty = if is_exact {
            Type::decimal(EXACT_VARIANCE_WHOLE_DIGITS, value.ty.stored_scale())
        } else {
            Type::DOUBLE
        };
        let value = value.cast_exactly(ty);

        // The numerator is n Σx² − (Σx)².
        let square = |value: Expr| Expr::arithmetic(Multiply, value.clone(), value);
        let count = self.count(vec![value.clone()], site)?;
        let sum_of_squares = self.sum(square(value.clone()), site)?;
        let sum = self.sum(value, site)?;
        let scaled_squares = Expr::arithmetic(Multiply, count.clone(), sum_of_squares);
        let numerator = Expr::arithmetic(Subtract, scaled_squares, square(sum));

        // The denominator is n times the degrees of freedom.
        let correction = match kind {
            VarianceKind::Population => 0,
            VarianceKind::Sample => 1,
        };
        let count = count.cast(Type::DOUBLE);
        let degrees_of_freedom = Expr::arithmetic(Subtract, count.clone(), Expr::int(correction));
        let denominator = Expr::arithmetic(Multiply, count, degrees_of_freedom);

        // Rounding can leave the quotient just below zero, where it has no square root.
        let variance = Expr::arithmetic(Divide, numerator.cast(Type::DOUBLE), denominator);
        self.builtin("abs", vec![variance])
    }

    fn group_concat(&mut self, args: Vec<Expr>, site: &CallSite) -> Result<Expr> {
        let ty = Type::common_text(args.iter().map(|arg| arg.ty));
        let function = AggregateFunction::GroupConcat {
            separator: site.separator.clone(),
            max_bytes: self
                .context
                .plan_limits()?
                .group_concat_max_len
                .min(MAX_VALUE_BYTES),
        };
        let texts = args.into_iter().map(|arg| arg.cast(ty)).collect();
        self.accumulate(function, texts, ty, site)
    }

    /// Merges the JSON arrays or objects that `document` gives, one for each row. It works on their
    /// text: `[1]` and `[2]` lose their brackets, are joined as `1,2`, and are parsed as `[1,2]`.
    fn concat_json(
        &mut self,
        document: Expr,
        open: &str,
        close: &str,
        site: &CallSite,
    ) -> Result<Expr> {
        let ty = Type::text(Collation::Bin, CollationOrigin::Column);
        let strip_brackets = Kernel::text("json_members", |row, out| {
            let text = row.bytes(0);
            out.extend(&text[1..text.len() - 1]);
        });
        let member = strip_brackets.call(vec![document], ty);

        let function = AggregateFunction::GroupConcat {
            separator: b",".into(),
            max_bytes: MAX_VALUE_BYTES,
        };
        let members = self.accumulate(function, vec![member], ty, site)?;
        let text = self.builtin("concat", vec![Expr::text(open), members, Expr::text(close)])?;
        Ok(text.cast_as(Type::Json, CastMode::Explicit))
    }
}

/// Packs a JSON document into bytes that compare in JSON's order: the document's sort key, then the
/// document, then the document's length in four bytes.
fn prefix_with_sort_key(document: Expr) -> Expr {
    let pack = Kernel::text("json_ranked", |row, out| {
        let sort_key = row.bytes(0);
        let document = row.bytes(1);
        out.extend(sort_key);
        out.extend(document);
        out.extend((document.len() as u32).to_le_bytes());
    });
    pack.call(
        vec![document.clone().into_sort_key(), document],
        Type::BINARY,
    )
}

/// Recovers the document from the bytes that [`prefix_with_sort_key`] made.
fn strip_sort_key(packed: Expr) -> Expr {
    let unpack = Kernel::text("json_unranked", |row, out| {
        let (key_and_document, length) = row
            .bytes(0)
            .split_last_chunk()
            .expect("a packed document ends with its length");
        let length = u32::from_le_bytes(*length) as usize;
        let start = key_and_document
            .len()
            .checked_sub(length)
            .expect("the packed bytes hold the whole document");
        out.extend(&key_and_document[start..]);
    });
    unpack.call(vec![packed], Type::Json)
}
