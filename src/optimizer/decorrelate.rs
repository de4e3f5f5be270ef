//! Decorrelation: turns each lateral join into a plain one, so that no subquery runs once for each
//! row of the query around it.
//!
//! Usually the conditions that read the outer row can be pulled up out of the subquery and into the
//! join: `EXISTS (SELECT * FROM b WHERE b.k = a.k)` becomes a semi join of `a` and `b` on
//! `b.k = a.k`. Where they cannot, [`Domain`] runs the subquery once for all outer values together.

use std::sync::atomic::{AtomicI64, Ordering};

use super::domain::Domain;
use crate::error::Result;
use crate::expr::{ColumnSet, Comparison, Expr, Kernel, ScalarOp};
use crate::plan::{
    Aggregate, Join, JoinKey, JoinKind, Operator, Plan, Projection, Query, QueryColumns, Side,
};
use crate::types::{Family, Type};
use crate::vector::ColumnId;

/// A subquery that no longer reads the outer row.
pub struct Uncorrelated {
    pub plan: Plan,
    /// The join conditions that pair each of its rows with the outer rows that it belongs to.
    pub conditions: Vec<Expr>,
}

/// Who gives the row that a scalar aggregate has for an outer row with no matches.
///
/// Decorrelation groups such an aggregate by the outer values, and an empty group has no row. Losing
/// that row is the classic COUNT bug.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EmptyGroups {
    /// The aggregate is the subquery's top operator, and the caller outer-joins it to bring them back.
    RestoredByCaller,
    /// The subquery must still give them.
    Needed,
}

pub fn run(query: &mut Query) -> Result<()> {
    decorrelate(&mut query.plan, &mut query.columns)
}

/// Works from the leaves up, so a subquery has no lateral join left in it when its own turn comes.
fn decorrelate(plan: &mut Plan, columns: &mut QueryColumns) -> Result<()> {
    for input in &mut plan.inputs {
        decorrelate(input, columns)?;
    }
    if let Operator::Join(join) = &plan.operator
        && join.lateral
    {
        let join = Join {
            lateral: false,
            ..join.clone()
        };
        let left = plan.inputs[0].take();
        let subquery = plan.inputs[1].take();
        *plan = join_subquery(left, subquery, join, columns)?;
    }
    Ok(())
}

/// A plan with no correlation that gives the rows of a lateral `join` of `left` and `subquery`.
fn join_subquery(
    mut left: Plan,
    mut subquery: Plan,
    mut join: Join,
    columns: &mut QueryColumns,
) -> Result<Plan> {
    let outer = &subquery.outer_columns() & &left.columns();
    if outer.is_empty() && !is_volatile_constant_row(&subquery) {
        return Ok(left.join(subquery, join));
    }

    // A subquery of one row for each outer row only adds columns to that row.
    let is_cross_join = join.kind == JoinKind::Inner && join.conditions.is_empty();
    if is_cross_join && is_over_one_row(&subquery) {
        match &mut subquery.operator {
            // Its filters and computations can as well come after the join.
            Operator::Compute(_) | Operator::Filter(_) => {
                subquery.inputs[0] = join_subquery(left, subquery.inputs[0].take(), join, columns)?;
                return Ok(subquery);
            }
            // A scalar aggregate has a row even where nothing matches, so it needs an outer join.
            Operator::Aggregate(aggregate) => {
                let restored = restore_empty_results(aggregate, columns);
                let groups = uncorrelate(
                    &mut left,
                    subquery,
                    &outer,
                    EmptyGroups::RestoredByCaller,
                    columns,
                )?;
                let outer_join = Join::new(JoinKind::Outer(Side::Left), groups.conditions);
                return Ok(left.join(groups.plan, outer_join).compute(restored));
            }
            _ => {}
        }
    }

    let uncorrelated = uncorrelate(&mut left, subquery, &outer, EmptyGroups::Needed, columns)?;
    join.conditions.extend(uncorrelated.conditions);
    Ok(left.join(uncorrelated.plan, join))
}

/// Whether `plan` is like `(SELECT UUID())`. OceanBase evaluates that for each outer row, although it
/// runs any uncorrelated subquery that has a FROM clause only once.
fn is_volatile_constant_row(plan: &Plan) -> bool {
    matches!(plan.operator, Operator::Compute(_))
        && matches!(&plan.inputs[0].operator, Operator::Values(values) if values.rows.ids.is_empty())
        && plan.is_volatile()
}

/// Whether a correlated part of `plan` calls a volatile function. Any other part runs only once.
fn is_volatile_per_outer_row(plan: &Plan, outer: &ColumnSet) -> bool {
    if !plan.is_volatile() || plan.outer_columns().is_disjoint(outer) {
        return false;
    }
    let mut inputs = plan.inputs.iter();
    plan.operator.exprs().any(Expr::is_volatile)
        || inputs.any(|input| is_volatile_per_outer_row(input, outer))
}

/// Adds to `plan` a column that has a different value in every row.
fn number_rows(plan: &mut Plan, columns: &mut QueryColumns) -> ColumnId {
    let counter = AtomicI64::new(0);
    let mut kernel = Kernel::of("row_identity", Family::Exact, move |_| {
        counter.fetch_add(1, Ordering::Relaxed)
    });
    kernel.volatile = true;

    let number = columns.project(kernel.call(Vec::new(), Type::BIGINT));
    let id = number.id;
    *plan = plan.take().compute(vec![number]);
    id
}

/// Whether `plan` is only filters and computations over a scalar aggregate or constants.
fn is_over_one_row(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Compute(_) | Operator::Filter(_) => is_over_one_row(&plan.inputs[0]),
        Operator::Aggregate(aggregate) => aggregate.is_scalar(),
        Operator::Values(_) => true,
        _ => false,
    }
}

/// Prepares an aggregate for the padded side of an outer join, where a missing group reads as NULL.
///
/// That is wrong for a call such as COUNT, which is 0 for no rows. Each such call moves to a new
/// column, and the projections that are returned, to go above the join, define its old column.
pub fn restore_empty_results(
    aggregate: &mut Aggregate,
    columns: &mut QueryColumns,
) -> Vec<Projection> {
    let mut restored = Vec::new();
    for column in &mut aggregate.calls {
        let for_no_rows = column.call.function.value_for_no_rows();
        if for_no_rows.is_null() {
            continue;
        }
        let moved = columns.add(column.call.ty);
        let fallback = Expr::literal(for_no_rows, column.call.ty);
        let value = Expr::coalesce(vec![columns.expr(moved), fallback]);
        restored.push(Projection {
            id: column.id,
            value,
        });
        column.id = moved;
    }
    restored
}

/// Rewrites `subquery` so that it does not read the `outer` columns, which `left` gives.
fn uncorrelate(
    left: &mut Plan,
    subquery: Plan,
    outer: &ColumnSet,
    empty_groups: EmptyGroups,
    columns: &mut QueryColumns,
) -> Result<Uncorrelated> {
    // A subquery with `RAND()` in it must run for each outer row, even if some have the same values.
    if is_volatile_per_outer_row(&subquery, outer) {
        let row_number = number_rows(left, columns);
        let outer = outer | &ColumnSet::from([row_number]);
        return Domain::new(left, &outer, columns).uncorrelate(subquery, empty_groups);
    }

    // Pulling up may fail halfway, so it works on a copy.
    let mut plan = subquery.clone();
    match pull_up(&mut plan, outer, empty_groups, columns) {
        Some(conditions) => Ok(Uncorrelated { plan, conditions }),
        None => Domain::new(left, outer, columns).uncorrelate(subquery, empty_groups),
    }
}

/// Takes the conditions that read `outer` out of `plan`, and returns them. It gives `None` if `plan`
/// reads `outer` in some other way, or under an operator that a condition cannot rise through.
fn pull_up(
    plan: &mut Plan,
    outer: &ColumnSet,
    empty_groups: EmptyGroups,
    columns: &mut QueryColumns,
) -> Option<Vec<Expr>> {
    let mut pulled = Vec::new();
    if plan.outer_columns().is_disjoint(outer) {
        return Some(pulled);
    }

    // Take this operator's conditions, and find the inputs from which others can rise through it.
    let open_inputs = match &mut plan.operator {
        Operator::Filter(conditions)
        | Operator::Join(Join {
            kind: JoinKind::Inner,
            conditions,
            ..
        }) => {
            *conditions = conditions
                .drain(..)
                .flat_map(|condition| condition.split(&ScalarOp::And))
                .collect();
            pulled.extend(conditions.extract_if(.., |condition| condition.uses_any(outer)));
            &mut plan.inputs[..]
        }
        Operator::Compute(_) | Operator::Sort(_) => &mut plan.inputs[..],
        Operator::Join(join) => match join.kind.kept_side() {
            Some(kept) => std::slice::from_mut(&mut plan.inputs[kept.index()]),
            None => &mut [],
        },
        Operator::Aggregate(aggregate)
            if empty_groups == EmptyGroups::RestoredByCaller || !aggregate.is_scalar() =>
        {
            pulled = pull_through_aggregate(aggregate, &mut plan.inputs[0], outer, columns)?;
            &mut []
        }
        _ => return None,
    };
    for input in open_inputs {
        pulled.extend(pull_up(input, outer, EmptyGroups::Needed, columns)?);
    }

    let is_uncorrelated = plan.outer_columns().is_disjoint(outer);
    is_uncorrelated.then_some(pulled)
}

/// Pulls conditions up through an aggregate, which only equalities can pass. For `b.k = a.k`, the
/// aggregate gains the group key `b.k`, and the condition then compares that key with `a.k`.
fn pull_through_aggregate(
    aggregate: &mut Aggregate,
    input: &mut Plan,
    outer: &ColumnSet,
    columns: &mut QueryColumns,
) -> Option<Vec<Expr>> {
    let conditions = pull_up(input, outer, EmptyGroups::Needed, columns)?;
    let inner = input.columns();

    let mut pulled = Vec::new();
    for condition in conditions {
        let equality = JoinKey::of(&condition, &inner, &(&condition.columns() - &inner))?;
        let [inner_value, outer_value] = equality.sides;
        let comparison = if equality.null_safe {
            Comparison::NullSafeEq
        } else {
            Comparison::Eq
        };
        let key = columns.project(inner_value);
        pulled.push(Expr::compare(comparison, key.column(), outer_value));
        aggregate.keys.push(key);
    }
    Some(pulled)
}
