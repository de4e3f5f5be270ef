//! Walks an expression over a batch. A part that may fail sees only the rows that reach it.

use arrow::array::Array;
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use super::compare::{compare_vectors, compare_with_constant};
use super::{Expr, Kind, Op, arithmetic, cast, like};
use crate::error::{Error, Result};
use crate::types::{Family, Type, Value};
use crate::vector::{ABSENT, Batch, Data, Vector, mapped, set_rows};

/// Some rows of a batch. Results have one value for each, in order.
#[derive(Clone, Copy)]
struct Input<'a> {
    batch: &'a Batch,
    rows: Option<&'a [u32]>,
}

pub fn evaluate(expr: &Expr, batch: &Batch) -> Result<Vector> {
    Input { batch, rows: None }.evaluate(expr)
}

pub fn evaluate_all<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    batch: &Batch,
) -> Result<Vec<Vector>> {
    exprs
        .into_iter()
        .map(|expr| evaluate(expr, batch))
        .collect()
}

pub(super) fn evaluate_once(expr: &Expr) -> Result<Value> {
    Ok(evaluate(
        expr,
        &Batch {
            rows: 1,
            ..Batch::default()
        },
    )?
    .value(0))
}

/// The rows of `batch`, among those set in `mask`, for which every condition holds; `None` for all.
///
/// While many rows remain, a simple test runs over the whole column and the masks are combined,
/// which beats gathering. After that each condition sees only the survivors.
pub fn filter(
    conditions: &[Expr],
    batch: &Batch,
    mut mask: Option<BooleanBuffer>,
) -> Result<Option<Vec<u32>>> {
    let mut rest = conditions;
    while let [condition, later @ ..] = rest {
        mask = Some(match mask {
            None => evaluate(condition, batch)?.truth(),
            Some(mask) if condition.is_cheap(batch) && mask.count_set_bits() > batch.rows / 16 => {
                &mask & &evaluate(condition, batch)?.truth()
            }
            Some(_) => break,
        });
        rest = later;
    }
    let Some(mask) = mask.filter(|mask| !rest.is_empty() || mask.count_set_bits() < batch.rows)
    else {
        return Ok(None);
    };
    narrow(rest, batch, set_rows(&mask)).map(Some)
}

/// Those of `rows` for which every condition holds.
pub fn narrow(conditions: &[Expr], batch: &Batch, mut rows: Vec<u32>) -> Result<Vec<u32>> {
    for condition in conditions {
        let passed = Input {
            batch,
            rows: Some(&rows),
        }
        .evaluate(condition)?
        .truth();
        rows = set_rows(&passed)
            .into_iter()
            .map(|at| rows[at as usize])
            .collect();
    }
    Ok(rows)
}

impl Expr {
    /// Whether, as a condition on `batch`, it costs about a cycle a row and cannot fail.
    pub fn is_cheap(&self, batch: &Batch) -> bool {
        !self.any(&mut |part| match &part.kind {
            Kind::Column(id) => batch
                .find(*id)
                .is_none_or(|vector| matches!(vector.data, Data::Bytes(_))),
            Kind::Literal(_) => false,
            Kind::Call(Op::In(_), args) => !args[0].ty.is_string(),
            Kind::Call(..) => !part.is_condition(),
        })
    }
}

impl Input<'_> {
    fn len(self) -> usize {
        self.rows.map_or(self.batch.rows, <[u32]>::len)
    }

    fn evaluate(self, expr: &Expr) -> Result<Vector> {
        let (op, args) = match &expr.kind {
            Kind::Literal(value) => {
                return Ok(Vector::constant(value, expr.ty.family(), self.len()));
            }
            Kind::Column(id) => {
                let column = self.batch.column(*id)?;
                return Ok(self
                    .rows
                    .map_or_else(|| column.clone(), |rows| column.take(rows)));
            }
            Kind::Call(op, args) => (op, args),
        };
        match op {
            Op::And => self.connect(args, false),
            Op::Or => self.connect(args, true),
            Op::Case => self.case(args, expr.ty),
            Op::Coalesce => self.coalesce(args, expr.ty),
            _ => self.call(op, args, expr.ty),
        }
    }

    /// Evaluates `expr` at some of the positions of this input.
    fn evaluate_at(self, expr: &Expr, positions: &[u32]) -> Result<Vector> {
        match self.rows {
            _ if positions.len() == self.len() => self.evaluate(expr),
            None => Input {
                rows: Some(positions),
                ..self
            }
            .evaluate(expr),
            Some(rows) => {
                let rows: Vec<u32> = positions.iter().map(|&at| rows[at as usize]).collect();
                Input {
                    rows: Some(&rows),
                    ..self
                }
                .evaluate(expr)
            }
        }
    }

    /// AND when `decisive` is false, OR when it is true.
    fn connect(self, args: &[Expr], decisive: bool) -> Result<Vector> {
        let mut open = BooleanBuffer::new_set(self.len());
        let mut known = None;
        for arg in args {
            let value = if arg.is_cheap(self.batch) {
                self.evaluate(arg)?
            } else {
                let positions = set_rows(&open);
                let value = self.evaluate_at(arg, &positions)?;
                merge(vec![(positions, value)], self.len(), Family::Exact)
            };
            let mut undecided = if decisive {
                !&value.nonzero()
            } else {
                value.nonzero()
            };
            if let Some(nulls) = &value.nulls {
                undecided = &undecided | &!nulls.inner();
            }
            open = &open & &undecided;
            known = NullBuffer::union(known.as_ref(), value.nulls.as_ref());
        }
        let nulls = known.map(|known| NullBuffer::new(known.inner() | &!&open));
        Ok(Vector::new(
            Data::Bool(if decisive { !&open } else { open }),
            nulls,
        ))
    }

    fn case(self, args: &[Expr], ty: Type) -> Result<Vector> {
        let (mut open, mut parts): (Vec<u32>, _) = ((0..self.len() as u32).collect(), Vec::new());
        for branch in args.chunks(2) {
            let taken = match branch {
                [condition, _] => {
                    let holds = self.evaluate_at(condition, &open)?.truth();
                    claim(&mut open, &holds)
                }
                _ => std::mem::take(&mut open),
            };
            if let Some(result) = branch.last().filter(|_| !taken.is_empty()) {
                let value = self.evaluate_at(result, &taken)?;
                parts.push((taken, value));
            }
        }
        Ok(merge(parts, self.len(), ty.family()))
    }

    fn coalesce(self, args: &[Expr], ty: Type) -> Result<Vector> {
        let (mut open, mut parts): (Vec<u32>, _) = ((0..self.len() as u32).collect(), Vec::new());
        for arg in args {
            let value = self.evaluate_at(arg, &open)?;
            let Some(nulls) = value.nulls.clone() else {
                parts.push((open, value));
                break;
            };
            parts.push((
                claim(&mut open, nulls.inner()),
                value.take(&set_rows(nulls.inner())),
            ));
        }
        Ok(merge(parts, self.len(), ty.family()))
    }

    fn call(self, op: &Op, args: &[Expr], ty: Type) -> Result<Vector> {
        let mut varying = args
            .iter()
            .enumerate()
            .filter(|(_, arg)| arg.as_literal().is_none());
        let (Some((at, only)), None) = (varying.next(), varying.next()) else {
            let values: Vec<Vector> = args
                .iter()
                .map(|arg| self.evaluate(arg))
                .collect::<Result<_>>()?;
            return apply(op, args, &values, ty, self.len());
        };
        let apply_to = |operand: &Vector| {
            if let (Op::Compare(comparison), 0, Some(constant)) =
                (op, at, args.last().and_then(Expr::as_literal))
            {
                return Ok(compare_with_constant(
                    *comparison,
                    operand,
                    constant,
                    only.ty,
                ));
            }
            let value = |arg: &Expr| match arg.as_literal() {
                Some(value) => Vector::constant(value, arg.ty.family(), operand.len()),
                None => operand.clone(),
            };
            apply(
                op,
                args,
                &args.iter().map(value).collect::<Vec<_>>(),
                ty,
                operand.len(),
            )
        };
        let operand = self.evaluate(only)?;
        // An error there may come from a value that no row has, so it is left to the usual way.
        if let Some((entries, codes)) = distinct_values(op, &operand)
            && let Ok(results) = apply_to(&entries)
        {
            return Ok(results
                .narrowed()
                .expand(&codes)
                .with_nulls(operand.nulls.as_ref()));
        }
        apply_to(&operand)
    }
}

/// A short list that holds every value of `operand`, and each row's place in it, where running
/// `op` on the list is a saving: a dictionary, or the few numbers in a narrow range.
fn distinct_values(op: &Op, operand: &Vector) -> Option<(Vector, ScalarBuffer<u16>)> {
    match (op, &operand.data) {
        (Op::Kernel(kernel), _) if kernel.volatile => None,
        _ if !op.is_strict() => None,
        (_, Data::Dict(codes, entries)) if entries.len() < codes.len() => Some((
            Vector::new(Data::Bytes(entries.clone()), None),
            codes.clone(),
        )),
        (Op::Kernel(_) | Op::In(_), _) if operand.nulls.is_none() => {
            let (least, greatest) = operand.range()?;
            (greatest.abs_diff(least) < (operand.len() as u64 / 2).min(u16::MAX.into())).then(
                || {
                    let codes = mapped(&operand.clamped(), |value| (value - least) as u16);
                    (
                        Vector::from_i64s((least..=greatest).collect()),
                        codes.into(),
                    )
                },
            )
        }
        _ => None,
    }
}

fn apply(op: &Op, args: &[Expr], values: &[Vector], ty: Type, rows: usize) -> Result<Vector> {
    Ok(match (op, values) {
        (Op::Not, [value]) => Vector::new(Data::Bool(!&value.nonzero()), value.nulls.clone()),
        (Op::IsNull, [value]) => Vector::from_bools(
            value
                .nulls
                .as_ref()
                .map_or_else(|| BooleanBuffer::new_unset(rows), |n| !n.inner()),
        ),
        (Op::Compare(comparison), [a, b]) => {
            compare_vectors(*comparison, a, b, args[0].ty.collation())
        }
        (Op::In(list), [value]) => list.contains(value),
        (Op::Like(escape), [text, pattern]) => {
            like::like(text, pattern, *escape, args[0].ty.collation())
        }
        (Op::Cast(mode), [value]) => cast::convert(value, args[0].ty, ty, *mode)?.0,
        (Op::Arithmetic(op), [a, b]) => {
            arithmetic::apply(*op, (a, args[0].ty), (b, args[1].ty), ty)?
        }
        (Op::Kernel(kernel), _) => kernel.apply(values, rows)?,
        _ => return Err(Error::internal(format!("{op:?} has the wrong operands"))),
    })
}

/// Removes and returns the positions whose bit is set.
fn claim(open: &mut Vec<u32>, chosen: &BooleanBuffer) -> Vec<u32> {
    let at = |mask: &BooleanBuffer| {
        set_rows(mask)
            .into_iter()
            .map(|at| open[at as usize])
            .collect()
    };
    let (claimed, left) = (at(chosen), at(&!chosen));
    *open = left;
    claimed
}

/// Puts each part's values at its positions, and NULL wherever no part has one.
fn merge(mut parts: Vec<(Vec<u32>, Vector)>, len: usize, family: Family) -> Vector {
    if let Some(whole) = parts
        .iter()
        .position(|(positions, _)| positions.len() == len)
    {
        return parts.swap_remove(whole).1;
    }
    let mut sources = vec![ABSENT; len];
    let positions = parts.iter().flat_map(|(positions, _)| positions);
    positions
        .enumerate()
        .for_each(|(source, &at)| sources[at as usize] = source as u32);
    let values = Vector::concat(
        &parts.iter().map(|(_, values)| values).collect::<Vec<_>>(),
        family,
    );
    if values.len() == len {
        values.take(&sources)
    } else {
        values.take_or_null(&sources)
    }
}
