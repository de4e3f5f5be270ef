//! Turns each lateral join into a plain one, so that no subquery runs once for each row.
//!
//! Usually the conditions that read the outer row can be lifted out of the subquery and into the
//! join. Where they cannot, [`Domain`] runs it once for all distinct outer values together.

use super::domain::Domain;
use crate::error::Result;
use crate::expr::{ColumnSet, Comparison, Expr, Op};
use crate::plan::{
    Aggregate, AggregateFunction, Columns, Join, JoinKey, JoinKind, Operator, Plan, Query, Side,
};
use crate::types::Value;
use crate::vector::ColumnId;

pub fn run(query: &mut Query) -> Result<()> {
    decorrelate(&mut query.plan, &mut query.columns)
}

fn decorrelate(plan: &mut Plan, columns: &mut Columns) -> Result<()> {
    plan.inputs
        .iter_mut()
        .try_for_each(|input| decorrelate(input, columns))?;
    if let Operator::Join(join @ Join { lateral: true, .. }) = &mut plan.operator {
        let join = Join {
            lateral: false,
            ..join.clone()
        };
        *plan = apply(plan.inputs[0].take(), plan.inputs[1].take(), join, columns)?;
    }
    Ok(())
}

fn apply(left: Plan, mut right: Plan, mut join: Join, columns: &mut Columns) -> Result<Plan> {
    let outer = &right.outer_columns() & &left.columns();
    let plain = join.kind == JoinKind::Inner && join.conditions.is_empty();
    let one_row = ends_in_one_row(&right);
    match &mut right.operator {
        _ if outer.is_empty() => Ok(left.join(right, join)),
        Operator::Compute(_) | Operator::Filter(_) if plain && one_row => {
            right.inputs[0] = apply(left, right.inputs[0].take(), join, columns)?;
            Ok(right)
        }
        // It gives a row even where nothing matches, which a join to its groups would lose.
        Operator::Aggregate(aggregate) if plain && aggregate.always_gives_a_row() => {
            let defaults = fill_empty_groups(aggregate, columns);
            let (groups, conditions) = detach(&left, right, &outer, true, columns)?;
            Ok(left
                .join(groups, Join::new(JoinKind::Outer(Side::Left), conditions))
                .compute(defaults))
        }
        _ => {
            let (right, conditions) = detach(&left, right, &outer, false, columns)?;
            join.conditions.extend(conditions);
            Ok(left.join(right, join))
        }
    }
}

fn ends_in_one_row(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Compute(_) | Operator::Filter(_) => ends_in_one_row(&plan.inputs[0]),
        Operator::Aggregate(aggregate) => aggregate.always_gives_a_row(),
        operator => matches!(operator, Operator::Values(_)),
    }
}

/// For an aggregate that is about to be outer-joined: renames the calls that are not NULL for no
/// rows, and gives the computations that bring their old columns back.
pub fn fill_empty_groups(
    aggregate: &mut Aggregate,
    columns: &mut Columns,
) -> Vec<(ColumnId, Expr)> {
    let each = aggregate.calls.iter_mut().filter_map(|(id, call)| {
        let empty = match call.function {
            AggregateFunction::Count
            | AggregateFunction::SumOfCounts
            | AggregateFunction::BitOr
            | AggregateFunction::BitXor => 0,
            AggregateFunction::BitAnd => u64::MAX,
            _ => return None,
        };
        let old = std::mem::replace(id, columns.add(call.ty));
        Some((
            old,
            Expr::coalesce(vec![
                columns.expr(*id),
                Expr::literal(Value::int(empty), call.ty),
            ]),
        ))
    });
    each.collect()
}

/// The subquery with no use of `outer`, and the conditions that tie its rows to the left's.
/// With `padded`, its top is an aggregate whose row for no input the caller supplies.
fn detach(
    left: &Plan,
    right: Plan,
    outer: &ColumnSet,
    padded: bool,
    columns: &mut Columns,
) -> Result<(Plan, Vec<Expr>)> {
    let (mut lifted, mut conditions) = (right.clone(), Vec::new());
    if lift(&mut lifted, outer, padded, &mut conditions, columns).is_some() {
        return Ok((lifted, conditions));
    }
    Domain::new(left, outer, columns).detach(right, padded)
}

/// Moves the conditions that read `outer` into `lifted`. `None` if it is read in some other way.
fn lift(
    plan: &mut Plan,
    outer: &ColumnSet,
    padded: bool,
    lifted: &mut Vec<Expr>,
    columns: &mut Columns,
) -> Option<()> {
    if plan.outer_columns().is_disjoint(outer) {
        return Some(());
    }
    let mut take = |conditions: &mut Vec<Expr>| {
        *conditions = conditions
            .drain(..)
            .flat_map(|condition| condition.split(&Op::And))
            .collect();
        lifted.extend(conditions.extract_if(.., |condition| condition.uses_any(outer)));
    };
    let open = match &mut plan.operator {
        Operator::Filter(conditions)
        | Operator::Join(Join {
            kind: JoinKind::Inner,
            conditions,
            ..
        }) => {
            take(conditions);
            [true, true]
        }
        Operator::Compute(_) | Operator::Sort(_) => [true, true],
        Operator::Join(join) => {
            Side::BOTH.map(|side| join.kind.tracks(side) && !join.kind.pads(side))
        }
        // Equalities become further keys of the groups.
        Operator::Aggregate(aggregate) if padded || !aggregate.always_gives_a_row() => {
            let mut below = Vec::new();
            lift(&mut plan.inputs[0], outer, false, &mut below, columns)?;
            let inner = plan.inputs[0].columns();
            for condition in below {
                let JoinKey {
                    sides: [own, theirs],
                    null_safe,
                } = JoinKey::of(&condition, &inner, &(&condition.columns() - &inner))?;
                let id = columns.add_for(&own);
                aggregate.keys.push((id, own));
                let op = if null_safe {
                    Comparison::NullSafeEq
                } else {
                    Comparison::Eq
                };
                lifted.push(Expr::compare(op, columns.expr(id), theirs));
            }
            [false, false]
        }
        _ => return None,
    };
    for (input, _) in plan.inputs.iter_mut().zip(open).filter(|(_, open)| *open) {
        lift(input, outer, false, lifted, columns)?;
    }
    plan.outer_columns().is_disjoint(outer).then_some(())
}
