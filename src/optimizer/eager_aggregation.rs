//! Eager aggregation: groups one input of a join by its join keys, before the join.
//!
//! ```sql
//! SELECT c.name, COUNT(o.id) FROM customer c JOIN orders o ON o.customer = c.id GROUP BY c.name
//! ```
//!
//! Only the aggregate calls read `orders` here, so its rows can first be counted for each
//! `o.customer`. Far fewer rows then move and are joined, and the upper aggregate adds up the counts.

use itertools::Itertools;

use super::decorrelate::restore_empty_results;
use super::estimate::{annotate, distinct_values};
use super::split_aggregate::split_calls;
use crate::error::Result;
use crate::expr::{ColumnSet, Expr};
use crate::plan::{
    Aggregate, AggregateCall, AggregateFunction, Join, JoinKind, Operator, Plan, Projection, Query,
    QueryColumns, Side,
};

/// Grouping early is worth its own cost only if it leaves at most this share of the input's rows.
const MAX_GROUP_SHARE: f64 = 0.125;

/// A join that gives less than this share of the input's rows drops them more cheaply by itself.
const MIN_JOINED_SHARE: f64 = 0.5;

pub fn run(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        let Operator::Aggregate(aggregate) = &mut plan.operator else {
            return;
        };
        for side in Side::BOTH {
            if group_early(aggregate, &mut plan.inputs[0], side, &mut query.columns) {
                break;
            }
        }
    });
    Ok(())
}

/// Groups one side of `input`, if that is a join and the rewrite is both correct and worth it. It
/// returns whether it did so.
fn group_early(
    aggregate: &mut Aggregate,
    input: &mut Plan,
    side: Side,
    columns: &mut QueryColumns,
) -> bool {
    let Operator::Join(join) = &input.operator else {
        return false;
    };
    let is_padded = join.kind.pads(side);
    let Some(keys) = early_keys(aggregate, join, side, &input.input(side).columns()) else {
        return false;
    };

    // Weigh the groups against the rows that they would replace.
    annotate(input, columns);
    let grouped = input.input(side);
    let groups: f64 = keys
        .iter()
        .map(|key| distinct_values(&key.value, grouped, columns))
        .product();
    if groups > MAX_GROUP_SHARE * grouped.rows() || input.rows() < MIN_JOINED_SHARE * grouped.rows()
    {
        return false;
    }

    // Begin the calls below the join, and finish them above it.
    let Some(calls) = split_calls(&aggregate.calls, columns) else {
        return false;
    };
    let mut lower = Aggregate {
        keys,
        calls: calls.lower,
        partial: false,
    };
    let restored = if is_padded {
        restore_empty_results(&mut lower, columns)
    } else {
        Vec::new()
    };
    let grouped = &mut input.inputs[side.index()];
    *grouped = grouped.take().then(Operator::Aggregate(lower));
    input.estimated_rows = None;
    *input = input.take().compute(restored);
    aggregate.calls = calls.upper;
    true
}

/// The keys to group one side of `join` by, or `None` if grouping it would change the answer.
fn early_keys(
    aggregate: &Aggregate,
    join: &Join,
    side: Side,
    side_columns: &ColumnSet,
) -> Option<Vec<Projection>> {
    let is_padded = join.kind == JoinKind::Outer(side.other());
    if !(is_padded || join.kind == JoinKind::Inner) || join.hinted.is_some() || join.keys.is_empty()
    {
        return None;
    }

    // Every call must move below the join, and nothing else may read the columns that vanish there.
    let mut calls = aggregate.calls.iter().map(|column| &column.call);
    if aggregate.calls.is_empty() || !calls.all(|call| can_move(call, side_columns, is_padded)) {
        return None;
    }
    let group_keys = aggregate.keys.iter().map(|key| &key.value);
    if group_keys
        .chain(&join.conditions)
        .any(|expr| expr.uses_any(side_columns))
    {
        return None;
    }

    // The join's keys must be plain columns, which keep their ids so that the join is unchanged.
    let as_key = |key: &Expr| {
        Some(Projection {
            id: key.as_column()?,
            value: key.clone(),
        })
    };
    let keys: Vec<Projection> = join.keys_of(side).map(as_key).collect::<Option<_>>()?;
    Some(keys.into_iter().unique_by(|key| key.id).collect())
}

/// Whether a call can be computed from one side of a join, before the join.
fn can_move(call: &AggregateCall, side_columns: &ColumnSet, is_padded: bool) -> bool {
    // The call will also see rows that the join would have dropped, so it must not fail on any.
    let reads_only_side = call
        .args
        .iter()
        .all(|arg| arg.uses_only(side_columns) && !arg.may_fail());

    // A padded row will have no group below the join. So the call must be one that ignores such a
    // row, as COUNT(o.id) does and COUNT(*) does not.
    let ignores_padding = !is_padded
        || call
            .args
            .iter()
            .any(|arg| arg.propagates_nulls_of(side_columns));

    reads_only_side && ignores_padding && call.function != AggregateFunction::AnyValue
}
