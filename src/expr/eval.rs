//! The vectorised interpreter: it walks an expression once for each batch, and every node gives a
//! whole vector.
//!
//! AND, OR, CASE and COALESCE short-circuit by selection vectors, so an operand that may fail sees
//! only the rows that reach it. In `CASE WHEN a < 10 THEN a * b END`, a row with a large `a` cannot
//! make the product overflow.

use arrow::array::Array;
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use super::arithmetic::{self, Operand};
use super::choose::choose;
use super::compare::{compare_vectors, compare_with_constant};
use super::{Expr, ExprKind, ScalarOp, cast, like, volatile};
use crate::error::{Error, Result};
use crate::types::{Family, Type, Value};
use crate::vector::{ABSENT, Batch, Data, Vector, rows_in_mask, simd_map};

/// Evaluates `expr` for every row of `batch`.
pub fn evaluate(expr: &Expr, batch: &Batch) -> Result<Vector> {
    Selection { batch, rows: None }.evaluate(expr)
}

/// Evaluates each of `exprs` for every row of `batch`.
pub fn evaluate_all<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    batch: &Batch,
) -> Result<Vec<Vector>> {
    exprs
        .into_iter()
        .map(|expr| evaluate(expr, batch))
        .collect()
}

/// Evaluates `expr` for the given `rows` of `batch`. The result has one value for each of them.
pub(super) fn evaluate_rows(expr: &Expr, batch: &Batch, rows: &[u32]) -> Result<Vector> {
    let rows = Some(rows);
    Selection { batch, rows }.evaluate(expr)
}

/// Evaluates an expression that reads no columns, on a batch of one empty row.
pub(super) fn evaluate_without_columns(expr: &Expr) -> Result<Value> {
    let one_row = Batch {
        rows: 1,
        ..Batch::default()
    };
    Ok(evaluate(expr, &one_row)?.value(0))
}

impl Expr {
    /// Whether this condition costs about a cycle for each row of `batch`, and cannot fail. Running
    /// such a condition on all rows is faster than gathering the ones that need it.
    pub fn is_cheap(&self, batch: &Batch) -> bool {
        // Strings are cheap only in a dictionary, where a test runs once for each entry.
        let mut is_costly = |node: &Self| match &node.kind {
            ExprKind::Column(id) => batch
                .find(*id)
                .is_none_or(|vector| matches!(vector.data, Data::Bytes(_))),
            ExprKind::Literal(_) => false,
            ExprKind::Call(ScalarOp::In(_), args) => !args[0].ty.is_string(),
            ExprKind::Call(..) => !node.is_condition(),
        };
        !self.any(&mut is_costly)
    }
}

/// The rows of a batch for which an expression is evaluated. A result has one value for each of
/// them, in order. A *position* counts within the selection, and a *row* counts within the batch.
#[derive(Clone, Copy)]
struct Selection<'a> {
    batch: &'a Batch,
    /// The selection vector, or `None` for all rows.
    rows: Option<&'a [u32]>,
}

/// AND or OR.
#[derive(Clone, Copy)]
enum Connective {
    And,
    Or,
}

/// The values of a result at some of a selection's positions, such as one branch of a CASE gives.
struct PartialResult {
    /// The positions, in rising order.
    positions: Vec<u32>,
    /// One value for each position.
    values: Vector,
}

impl Selection<'_> {
    fn len(self) -> usize {
        self.rows.map_or(self.batch.rows, <[u32]>::len)
    }

    fn all_positions(self) -> Vec<u32> {
        (0..self.len() as u32).collect()
    }

    fn evaluate(self, expr: &Expr) -> Result<Vector> {
        match &expr.kind {
            ExprKind::Literal(value) => Ok(Vector::constant(value, expr.ty.family(), self.len())),
            ExprKind::Column(id) => {
                let column = self.batch.column(*id)?;
                Ok(match self.rows {
                    Some(rows) => column.take(rows),
                    None => column.clone(),
                })
            }
            ExprKind::Call(ScalarOp::And, args) => self.connect(Connective::And, args),
            ExprKind::Call(ScalarOp::Or, args) => self.connect(Connective::Or, args),
            ExprKind::Call(ScalarOp::Case, args) => self.case(args, expr.ty),
            ExprKind::Call(ScalarOp::Coalesce, args) => self.coalesce(args, expr.ty),
            ExprKind::Call(ScalarOp::DrawOnce, args) => {
                let selected = match self.rows {
                    Some(rows) => self.batch.take(rows),
                    None => self.batch.clone(),
                };
                Ok(volatile::evaluate_drawing_once(args.clone(), selected)?.remove(0))
            }
            ExprKind::Call(op, args) => self.call(&EagerCall {
                op,
                args,
                ty: expr.ty,
            }),
        }
    }

    /// Evaluates `expr` at some of this selection's positions, which are in rising order.
    fn evaluate_at(self, expr: &Expr, positions: &[u32]) -> Result<Vector> {
        if positions.len() == self.len() {
            return self.evaluate(expr);
        }
        let Some(rows) = self.rows else {
            return evaluate_rows(expr, self.batch, positions);
        };
        let chosen_rows: Vec<u32> = positions
            .iter()
            .map(|&position| rows[position as usize])
            .collect();
        evaluate_rows(expr, self.batch, &chosen_rows)
    }

    /// Evaluates AND or OR in three-valued logic. One FALSE operand decides an AND, and one TRUE
    /// operand decides an OR.
    fn connect(self, connective: Connective, args: &[Expr]) -> Result<Vector> {
        let mut undecided = BooleanBuffer::new_set(self.len());
        let mut operand_nulls: Option<NullBuffer> = None;
        for arg in args {
            // A costly operand is evaluated only where it could still change the result.
            let value = if arg.is_cheap(self.batch) {
                self.evaluate(arg)?
            } else {
                let positions = rows_in_mask(&undecided);
                let values = self.evaluate_at(arg, &positions)?;
                let partial = PartialResult { positions, values };
                merge(vec![partial], self.len(), Family::Exact)
            };

            // A position stays undecided if the operand is NULL or has the neutral value there.
            let mut decides_nothing = match connective {
                Connective::And => value.nonzero(),
                Connective::Or => !&value.nonzero(),
            };
            if let Some(nulls) = &value.nulls {
                decides_nothing = &decides_nothing | &!nulls.inner();
            }
            undecided = &undecided & &decides_nothing;
            operand_nulls = NullBuffer::union(operand_nulls.as_ref(), value.nulls.as_ref());
        }

        // Where no operand decided, the result is NULL if any operand was, and else neutral.
        let nulls = operand_nulls.map(|nulls| NullBuffer::new(nulls.inner() | &!&undecided));
        let values = match connective {
            Connective::And => undecided,
            Connective::Or => !&undecided,
        };
        Ok(Vector::new(Data::Bool(values), nulls))
    }

    /// Evaluates CASE. Each condition sees the positions that no earlier branch took, and each
    /// result sees only the positions that its own branch took.
    fn case(self, args: &[Expr], ty: Type) -> Result<Vector> {
        if self.needs_no_short_circuit(args, ty) {
            return self.eager_case(args);
        }

        let mut pending = self.all_positions();
        let mut partials = Vec::new();
        for branch in args.chunks(2) {
            let (positions, result) = match branch {
                [condition, result] => {
                    let holds = self.evaluate_at(condition, &pending)?.true_mask();
                    (remove_chosen(&mut pending, &holds), result)
                }
                // The last chunk has only the ELSE result, which takes all that is left.
                _ => (std::mem::take(&mut pending), &branch[0]),
            };
            if !positions.is_empty() {
                let values = self.evaluate_at(result, &positions)?;
                partials.push(PartialResult { positions, values });
            }
        }
        Ok(merge(partials, self.len(), ty.family()))
    }

    /// Whether a CASE or a COALESCE gives numbers, and each argument after its first is
    /// cheap and cannot fail.
    fn needs_no_short_circuit(self, args: &[Expr], ty: Type) -> bool {
        ty.family() != Family::Bytes && args[1..].iter().all(|arg| arg.is_cheap(self.batch))
    }

    /// Evaluates every part of a CASE at every position. Earlier branches overwrite later ones.
    fn eager_case(self, args: &[Expr]) -> Result<Vector> {
        let (otherwise, branches) = args.split_last().expect("a CASE has an ELSE result");
        let mut results = self.evaluate(otherwise)?;
        for [condition, result] in branches.as_chunks().0.iter().rev() {
            let holds = self.evaluate(condition)?.true_mask();
            results = choose(&holds, &self.evaluate(result)?, &results);
        }
        Ok(results)
    }

    /// Evaluates COALESCE. Each argument sees the positions at which all earlier ones were NULL.
    fn coalesce(self, args: &[Expr], ty: Type) -> Result<Vector> {
        if let [first, fallback] = args
            && self.needs_no_short_circuit(args, ty)
        {
            let values = self.evaluate(first)?;
            return Ok(match &values.nulls {
                Some(nulls) => choose(nulls.inner(), &values, &self.evaluate(fallback)?),
                None => values,
            });
        }

        let mut pending = self.all_positions();
        let mut partials = Vec::new();
        for arg in args {
            let values = self.evaluate_at(arg, &pending)?;
            let Some(nulls) = &values.nulls else {
                partials.push(PartialResult {
                    positions: pending,
                    values,
                });
                break;
            };
            let present = nulls.inner();
            partials.push(PartialResult {
                positions: remove_chosen(&mut pending, present),
                values: values.take(&rows_in_mask(present)),
            });
        }
        Ok(merge(partials, self.len(), ty.family()))
    }

    /// Evaluates a call that needs all of its arguments at every position.
    fn call(self, call: &EagerCall) -> Result<Vector> {
        let Some(varying) = call.only_varying_argument() else {
            let mut values = Vec::with_capacity(call.args.len());
            for arg in call.args {
                values.push(match arg.as_literal() {
                    Some(value) => call.constant(value, arg.ty, self.len()),
                    None => self.evaluate(arg)?,
                });
            }
            return call.apply(&values, self.len());
        };
        let operand = self.evaluate(varying)?;

        // The call is a function of one operand, so it may run once for each entry of a dictionary.
        if let Some(dictionary) = Dictionary::if_worthwhile(call.op, &operand)
            && let Some(results) = call.apply_to_entries(&dictionary.entries)
        {
            let expanded = results.narrowed().take_by_codes(&dictionary.codes);
            return Ok(expanded.with_nulls(operand.nulls.as_ref()));
        }
        call.apply_to_varying(&operand)
    }
}

/// A call that does not short-circuit: any but AND, OR, CASE and COALESCE.
struct EagerCall<'a> {
    op: &'a ScalarOp,
    args: &'a [Expr],
    /// The type of the result.
    ty: Type,
}

impl EagerCall<'_> {
    /// Returns the argument that is not a literal, if there is exactly one.
    fn only_varying_argument(&self) -> Option<&Expr> {
        let mut varying = self.args.iter().filter(|arg| arg.as_literal().is_none());
        let first = varying.next()?;
        varying.next().is_none().then_some(first)
    }

    /// Makes the vector for a constant argument. A kernel needs the value only once.
    fn constant(&self, value: &Value, ty: Type, rows: usize) -> Vector {
        let is_kernel = matches!(self.op, ScalarOp::Kernel(_));
        Vector::constant(value, ty.family(), if is_kernel { 1 } else { rows })
    }

    /// Runs the call on a dictionary's entries. An error or a warning may come from an entry that no
    /// row has, so it is not raised, and only makes the result `None`.
    fn apply_to_entries(&self, entries: &Vector) -> Option<Vector> {
        if let ScalarOp::WatchedCast(mode, _) = self.op {
            let (converted, problem) =
                cast::convert(entries, self.args[0].ty, self.ty, *mode).ok()?;
            return problem.is_none().then_some(converted);
        }
        self.apply_to_varying(entries).ok()
    }

    /// Runs the call with `operand` as the values of its only argument that is not a literal.
    fn apply_to_varying(&self, operand: &Vector) -> Result<Vector> {
        if let ScalarOp::Compare(comparison) = self.op
            && let [left, right] = self.args
            && let Some(constant) = right.as_literal()
        {
            return Ok(compare_with_constant(
                *comparison,
                operand,
                constant,
                left.ty,
            ));
        }
        let values_of = |arg: &Expr| match arg.as_literal() {
            Some(value) => self.constant(value, arg.ty, operand.len()),
            None => operand.clone(),
        };
        let values: Vec<Vector> = self.args.iter().map(values_of).collect();
        self.apply(&values, operand.len())
    }

    /// Runs the call on a vector for each argument.
    fn apply(&self, values: &[Vector], rows: usize) -> Result<Vector> {
        let Self { op, args, ty } = *self;
        let operand = |position: usize| Operand {
            values: &values[position],
            ty: args[position].ty,
        };

        Ok(match (op, values) {
            (ScalarOp::Not, [value]) => {
                Vector::new(Data::Bool(!&value.nonzero()), value.nulls.clone())
            }
            (ScalarOp::IsNull, [value]) => Vector::from_bools(match &value.nulls {
                Some(nulls) => !nulls.inner(),
                None => BooleanBuffer::new_unset(rows),
            }),
            (ScalarOp::Compare(comparison), [left, right]) => {
                compare_vectors(*comparison, left, right, args[0].ty.collation())
            }
            (ScalarOp::In(list), [value]) => list.contains(value),
            (ScalarOp::Like(escape), [text, pattern]) => {
                like::like(text, pattern, *escape, args[0].ty.collation())
            }
            (ScalarOp::Cast(mode), [value]) => {
                // A query carries on with the nearest value, where a strict write would fail.
                let (converted, _) = cast::convert(value, args[0].ty, ty, *mode)?;
                converted
            }
            (ScalarOp::WatchedCast(mode, truncations), [texts]) => {
                let (converted, problem) = cast::convert(texts, args[0].ty, ty, *mode)?;
                if problem.is_some() {
                    truncations.check(texts, ty)?;
                }
                converted
            }
            (ScalarOp::Arithmetic(op), [_, _]) => {
                arithmetic::apply(*op, operand(0), operand(1), ty)?
            }
            (ScalarOp::Kernel(kernel), _) => kernel.apply(values, rows)?,
            _ => return Err(Error::internal(format!("{op:?} has the wrong operands"))),
        })
    }
}

/// An operand in dictionary encoding: a short list that includes all its values, and each row's
/// place in that list.
struct Dictionary {
    entries: Vector,
    codes: ScalarBuffer<u16>,
}

impl Dictionary {
    /// Returns `operand` as a dictionary, if running `op` on the entries gives the same results as
    /// running it on the rows, and is less work.
    fn if_worthwhile(op: &ScalarOp, operand: &Vector) -> Option<Self> {
        // The entries have no NULL, so the result for a NULL must be known without a call.
        let is_volatile = matches!(op, ScalarOp::Kernel(kernel) if kernel.volatile);
        if is_volatile || !op.is_strict() {
            return None;
        }

        // Repetitive strings are held as a dictionary already.
        if let Data::Dict(codes, entries) = &operand.data
            && entries.len() < codes.len()
        {
            return Some(Self {
                entries: Vector::new(Data::Bytes(entries.clone()), None),
                codes: codes.clone(),
            });
        }

        // Encoding integers takes a pass over them, which only the costlier operations repay.
        if matches!(op, ScalarOp::Kernel(_) | ScalarOp::In(_)) && operand.nulls.is_none() {
            return Self::of_small_range(operand);
        }
        None
    }

    /// Lists every integer from the least value of `operand` to the greatest, if that makes at
    /// most half as many entries as there are rows.
    fn of_small_range(operand: &Vector) -> Option<Self> {
        let (least, greatest) = operand.range()?;
        let max_entries = (operand.len() as u64 / 2).min(u16::MAX.into());
        if greatest.abs_diff(least) >= max_entries {
            return None;
        }
        let codes = simd_map(&operand.clamped_i64s(), |value| (value - least) as u16);
        Some(Self {
            entries: Vector::from_i64s((least..=greatest).collect()),
            codes: codes.into(),
        })
    }
}

/// Removes and returns those of the `pending` positions whose bit in `chosen` is set.
fn remove_chosen(pending: &mut Vec<u32>, chosen: &BooleanBuffer) -> Vec<u32> {
    let select = |mask: &BooleanBuffer| -> Vec<u32> {
        rows_in_mask(mask)
            .into_iter()
            .map(|index| pending[index as usize])
            .collect()
    };
    let removed = select(chosen);
    *pending = select(&!chosen);
    removed
}

/// Makes a vector of `len` values out of partial results that share no position. It is NULL
/// wherever none of them has a value.
fn merge(mut partials: Vec<PartialResult>, len: usize, family: Family) -> Vector {
    let is_complete = |partial: &PartialResult| partial.positions.len() == len;
    if let Some(complete) = partials.iter().position(is_complete) {
        return partials.swap_remove(complete).values;
    }

    // Lay the values end to end, and note where each position's value lies among them.
    let mut sources = vec![ABSENT; len];
    let mut next_source = 0;
    for partial in &partials {
        for &position in &partial.positions {
            sources[position as usize] = next_source;
            next_source += 1;
        }
    }
    let vectors: Vec<&Vector> = partials.iter().map(|partial| &partial.values).collect();
    let values = Vector::concat(&vectors, family);

    if values.len() == len {
        values.take(&sources)
    } else {
        values.take_or_null(&sources)
    }
}
