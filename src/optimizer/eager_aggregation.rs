//! Eager aggregation: groups one input of a join by its join keys, before the join.
//!
//! ```sql
//! SELECT c.name, COUNT(o.id) FROM customer c JOIN orders o ON o.customer = c.id GROUP BY c.name
//! ```
//!
//! Only the aggregate calls read `orders` here, so its rows can first be counted for each
//! `o.customer`. Far fewer rows then move and are joined, and the upper aggregate adds up the counts.
//! A group key that comes from `orders` is a key of the lower aggregate too.

use itertools::Itertools;

use super::decorrelate::restore_empty_results;
use super::estimate::{annotate, distinct_values};
use crate::error::Result;
use crate::expr::{ColumnSet, Expr};
use crate::plan::{
    Aggregate, AggregateCall, AggregateFunction, Join, JoinKind, Operator, Plan, Projection, Query,
    QueryColumns, Rollup, Side, split_calls,
};

/// Grouping early is worth its own cost only if it leaves at most this share of the input's rows.
const MAX_GROUP_SHARE: f64 = 0.125;

/// This share will do if the other input has strings among the group keys, which are dear to group by.
const MAX_GROUP_SHARE_UNDER_STRINGS: f64 = 0.25;

/// A join that gives less than this share of the input's rows drops them more cheaply by itself.
const MIN_JOINED_SHARE: f64 = 0.5;

pub fn run(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        let (Operator::Aggregate(aggregate)
        | Operator::Rollup(Rollup {
            finest: aggregate, ..
        })) = &mut plan.operator
        else {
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
    let side_columns = input.input(side).columns();
    let Some(mut keys) = early_keys(aggregate, join, side, &side_columns) else {
        return false;
    };
    let group_keys = aggregate.keys.iter().map(|key| &key.value);
    let (own_keys, other_keys): (Vec<&Expr>, Vec<&Expr>) =
        group_keys.partition(|key| key.uses_any(&side_columns));

    // Weigh the groups against the rows that they would replace.
    annotate(input, columns);
    let grouped = input.input(side);
    let all_keys = keys.iter().map(|key| &key.value).chain(own_keys).unique();
    let groups: f64 = all_keys
        .map(|key| distinct_values(key, grouped, columns))
        .product();
    let max_share = if other_keys.iter().any(|key| key.ty.is_string()) {
        MAX_GROUP_SHARE_UNDER_STRINGS
    } else {
        MAX_GROUP_SHARE
    };
    if groups > max_share * grouped.rows() || input.rows() < MIN_JOINED_SHARE * grouped.rows() {
        return false;
    }

    // Begin the calls below the join, and finish them above it.
    let Some(calls) = split_calls(&aggregate.calls, columns) else {
        return false;
    };
    for key in &mut aggregate.keys {
        let is_lower_key = keys.iter().any(|lower| lower.column() == key.value);
        if key.value.uses_any(&side_columns) && !is_lower_key {
            let lower_key = columns.project(key.value.clone());
            key.value = lower_key.column();
            keys.push(lower_key);
        }
    }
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

/// The join keys to group one side of `join` by, or `None` if grouping it would change the answer.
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
    let can_stay_or_move = |key: &Projection| {
        let key = &key.value;
        let can_move = !is_padded && key.uses_only(side_columns) && !key.may_fail_within_types();
        can_move || !key.uses_any(side_columns)
    };
    let mut conditions = join.conditions.iter();
    if !aggregate.keys.iter().all(can_stay_or_move)
        || conditions.any(|condition| condition.uses_any(side_columns))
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
        .all(|arg| arg.uses_only(side_columns) && !arg.may_fail_within_types());

    // A padded row will have no group below the join. So the call must be one that ignores such a
    // row, as COUNT(o.id) does and COUNT(*) does not.
    let ignores_padding = !is_padded
        || call
            .args
            .iter()
            .any(|arg| arg.propagates_nulls_of(side_columns));

    reads_only_side && ignores_padding && call.function != AggregateFunction::AnyValue
}
