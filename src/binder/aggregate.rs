//! Calls of aggregates. Each is an expression over the few functions that the engine accumulates,
//! so that AVG and the variances split into two phases and run over windows with no more code.

use sqlparser::ast::{self, DuplicateTreatment, FunctionArgumentClause, FunctionArguments};

use super::expression::arguments;
use super::scope::Clause;
use super::{Binder, unsupported};
use crate::error::{Result, bail};
use crate::expr::{Arithmetic, CastMode, ColumnSet, Expr, Kernel};
use crate::plan::{AggregateCall, AggregateFunction, SortKey, WindowFunction};
use crate::types::{Collation, Family, MAX_VALUE_BYTES, Origin, Type};

pub const NAMES: &[&str] = &[
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "group_concat",
    "bit_and",
    "bit_or",
    "bit_xor",
    "std",
    "stddev",
    "stddev_pop",
    "stddev_samp",
    "variance",
    "var_pop",
    "var_samp",
    "json_arrayagg",
    "json_objectagg",
    "approx_count_distinct",
];

/// The digits that a sum may gain.
const SUM_DIGITS: u8 = 22;

/// What the parts of one written call share.
struct Site<'a> {
    /// The SELECT whose rows it aggregates.
    level: usize,
    distinct: bool,
    order: Vec<SortKey>,
    separator: Vec<u8>,
    over: Option<&'a ast::WindowType>,
}

impl Binder<'_> {
    pub(super) fn aggregate(&mut self, name: &str, call: &ast::Function) -> Result<Expr> {
        let (FunctionArguments::List(list), None) = (&call.args, &call.filter) else {
            return Err(unsupported(call));
        };
        let distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct)
            || name == "approx_count_distinct";
        let written = arguments(call)?;
        let fits = match (name, &written[..]) {
            ("count", [None]) => !distinct,
            _ if written.contains(&None) => false,
            ("count", [_, _, ..]) => distinct,
            ("group_concat", [_, ..]) | ("json_objectagg", [_, _]) => true,
            (_, [_]) => name != "json_objectagg",
            _ => false,
        };
        if !fits {
            bail!(
                Syntax,
                "You have an error in your SQL syntax: wrong arguments to {name}"
            );
        }
        let mut site = Site {
            level: self.levels.len() - 1,
            distinct,
            order: Vec::new(),
            separator: b",".into(),
            over: call.over.as_ref(),
        };
        let inside = site.over.is_none() || self.level().in_aggregate;
        let nested = std::mem::replace(&mut self.level().in_aggregate, inside);
        let args = self.exprs(written.into_iter().flatten())?;
        for clause in &list.clauses {
            match clause {
                FunctionArgumentClause::OrderBy(keys) if name == "group_concat" => {
                    let items: Vec<_> = args
                        .iter()
                        .map(|arg| (String::new(), arg.clone()))
                        .collect();
                    site.order = self.sort_keys(keys, &items)?;
                }
                FunctionArgumentClause::Separator(text) if name == "group_concat" => {
                    site.separator = self
                        .expr(&ast::Expr::Value(text.clone()))?
                        .value()?
                        .as_bytes()
                        .unwrap_or_default()
                        .into();
                }
                other => return Err(unsupported(other)),
            }
        }
        self.level().in_aggregate = nested;
        if site.over.is_none() {
            site.level = self.aggregating_level(&args)?;
        }
        self.compose(name, args, &site)
    }

    /// An aggregate belongs to the innermost SELECT whose columns it reads.
    fn aggregating_level(&self, args: &[Expr]) -> Result<usize> {
        let read: ColumnSet = args.iter().flat_map(Expr::columns).collect();
        let innermost = self.levels.len() - 1;
        let owners = read.iter().map(|&id| {
            self.levels
                .iter()
                .rposition(|level| level.owns(id))
                .unwrap_or(innermost)
        });
        let at = owners.max().unwrap_or(innermost);
        let level = &self.levels[at];
        let windows = level
            .windows
            .iter()
            .flat_map(|window| &window.calls)
            .map(|(id, _)| id);
        let nested = level
            .aggregates
            .iter()
            .map(|(id, _)| id)
            .chain(windows)
            .any(|id| read.contains(id));
        if nested
            || level.in_aggregate
            || !matches!(
                level.clause,
                Clause::Select | Clause::Having | Clause::Order
            )
        {
            bail!(InvalidGroupFunction, "Invalid use of group function");
        }
        Ok(at)
    }

    fn accumulated(
        &mut self,
        function: AggregateFunction,
        args: Vec<Expr>,
        ty: Type,
        site: &Site,
    ) -> Result<Expr> {
        let distinct =
            site.distinct && !matches!(function, AggregateFunction::Min | AggregateFunction::Max);
        if let Some(over) = site.over {
            if distinct || !site.order.is_empty() {
                return Err(crate::error::Error::unsupported(
                    "DISTINCT or ORDER BY inside a window's aggregate",
                ));
            }
            return self.add_window_call(WindowFunction::Aggregate(function), args, ty, over);
        }
        let call = AggregateCall {
            function,
            args,
            distinct,
            order: site.order.clone(),
            ty,
        };
        let calls = &mut self.levels[site.level].aggregates;
        let known = calls
            .iter()
            .find(|(_, own)| *own == call)
            .map(|(id, _)| *id);
        Ok(Expr::column(
            known.unwrap_or_else(|| calls.push_mut((self.columns.add(ty), call)).0),
            ty,
        ))
    }

    fn sum(&mut self, value: Expr, site: &Site) -> Result<Expr> {
        let ty = match value.ty {
            Type::Float { scale, .. } => Type::Float {
                single: false,
                scale,
            },
            ty => Type::decimal_with(
                ty.whole_digits() + SUM_DIGITS,
                ty.scale(),
                ty.stored_scale(),
            ),
        };
        self.accumulated(AggregateFunction::Sum, vec![value], ty, site)
    }

    /// As the bit operators read it.
    fn bits(&self, value: Expr) -> Result<Expr> {
        self.builtin("|", vec![value, Expr::int(0)])
    }

    fn count(&mut self, args: Vec<Expr>, site: &Site) -> Result<Expr> {
        if let (Some(over), true, [value]) = (site.over, site.distinct, &args[..]) {
            return self.distinct_count(value.clone(), over);
        }
        self.accumulated(AggregateFunction::Count, args, Type::BIGINT, site)
    }

    fn compose(&mut self, name: &str, mut args: Vec<Expr>, site: &Site) -> Result<Expr> {
        match name {
            "count" | "approx_count_distinct" => return self.count(args, site),
            "group_concat" => {
                let ty = Type::common_text(args.iter().map(|arg| arg.ty));
                let max_bytes = self.setting("group_concat_max_len")?.min(MAX_VALUE_BYTES);
                let function = AggregateFunction::Concat {
                    separator: site.separator.clone(),
                    max_bytes,
                };
                return self.accumulated(
                    function,
                    args.into_iter().map(|arg| arg.cast(ty)).collect(),
                    ty,
                    site,
                );
            }
            "json_arrayagg" => return self.json_aggregate("json_array", ["[", "]"], args, site),
            "json_objectagg" => return self.json_aggregate("json_object", ["{", "}"], args, site),
            _ => {}
        }
        let value = args.remove(0);
        let (function, value) = match name {
            "min" | "max" if value.ty == Type::Json => return self.json_extreme(name, value, site),
            "min" => (AggregateFunction::Min, value),
            "max" => (AggregateFunction::Max, value),
            "bit_and" => (AggregateFunction::BitAnd, self.bits(value)?),
            "bit_or" => (AggregateFunction::BitOr, self.bits(value)?),
            "bit_xor" => (AggregateFunction::BitXor, self.bits(value)?),
            "sum" => return self.sum(value.into_number(), site),
            "avg" => {
                let value = value.into_number();
                return Ok(Expr::arithmetic(
                    Arithmetic::Divide,
                    self.sum(value.clone(), site)?,
                    self.count(vec![value], site)?,
                ));
            }
            _ => return self.spread(name, value.into_number(), site),
        };
        self.accumulated(function, vec![value.clone()], value.ty, site)
    }

    /// The variance is (n Σx² − (Σx)²) / n². The subtraction is exact where the values are.
    fn spread(&mut self, name: &str, value: Expr, site: &Site) -> Result<Expr> {
        use Arithmetic::{Divide, Multiply, Subtract};
        let exact = value.ty.family() == Family::Exact
            && value.ty.whole_digits() <= 20
            && value.ty.stored_scale() <= 10;
        let value = value.clone().retype(if exact {
            Type::decimal(20, value.ty.stored_scale())
        } else {
            Type::DOUBLE
        });
        let square = |value: Expr| Expr::arithmetic(Multiply, value.clone(), value);
        if site.distinct {
            return Err(crate::error::Error::unsupported(format!(
                "{name}(DISTINCT ...)"
            )));
        }
        let (count, squares) = (
            self.count(vec![value.clone()], site)?,
            self.sum(square(value.clone()), site)?,
        );
        let scaled = Expr::arithmetic(
            Subtract,
            Expr::arithmetic(Multiply, count.clone(), squares),
            square(self.sum(value, site)?),
        );
        let count = count.cast(Type::DOUBLE);
        let freedom = Expr::arithmetic(
            Subtract,
            count.clone(),
            Expr::int(name.ends_with("_samp").into()),
        );
        let variance = Expr::arithmetic(
            Divide,
            scaled.cast(Type::DOUBLE),
            Expr::arithmetic(Multiply, count, freedom),
        );
        let variance = self.builtin("abs", vec![variance])?;
        if name.starts_with("std") {
            self.builtin("sqrt", vec![variance])
        } else {
            Ok(variance)
        }
    }

    /// Documents compete by their sort keys. Each key carries its document, and then that one's length.
    fn json_extreme(&mut self, name: &str, value: Expr, site: &Site) -> Result<Expr> {
        let wrap = Kernel::text("json_ranked", |row, out| {
            out.extend(
                [
                    row.bytes(0),
                    row.bytes(1),
                    &(row.bytes(1).len() as u32).to_le_bytes(),
                ]
                .concat(),
            )
        });
        let unwrap = Kernel::text("json_unranked", |row, out| {
            let (rest, length) = row.bytes(0).split_last_chunk()?;
            out.extend(
                &rest[rest
                    .len()
                    .checked_sub(u32::from_le_bytes(*length) as usize)?..],
            );
            Some(())
        });
        let ranked = wrap.call(vec![value.clone().into_sort_key(), value], Type::BINARY);
        Ok(unwrap.call(vec![self.compose(name, vec![ranked], site)?], Type::Json))
    }

    /// Each row makes a document of one member. Their insides are joined, and read as one.
    fn json_aggregate(
        &mut self,
        maker: &str,
        brackets: [&str; 2],
        args: Vec<Expr>,
        site: &Site,
    ) -> Result<Expr> {
        let ty = Type::text(Collation::Bin, Origin::Column);
        let inside = Kernel::text("json_members", |row, out| {
            out.extend(&row.bytes(0)[1..row.bytes(0).len() - 1])
        });
        let member = inside.call(vec![self.builtin(maker, args)?], ty);
        let function = AggregateFunction::Concat {
            separator: b",".into(),
            max_bytes: MAX_VALUE_BYTES,
        };
        let members = self.accumulated(function, vec![member], ty, site)?;
        let text = self.builtin(
            "concat",
            vec![Expr::text(brackets[0]), members, Expr::text(brackets[1])],
        )?;
        Ok(text.cast_as(Type::Json, CastMode::Explicit))
    }

    pub(super) fn grouping(&mut self, key: &ast::Expr) -> Result<Expr> {
        let (key, id) = (self.expr(key)?, self.columns.add(Type::BIGINT));
        if !matches!(
            self.level().clause,
            Clause::Select | Clause::Having | Clause::Order
        ) {
            bail!(InvalidGroupFunction, "Invalid use of group function");
        }
        self.level().groupings.push((id, key));
        Ok(self.columns.expr(id))
    }
}
