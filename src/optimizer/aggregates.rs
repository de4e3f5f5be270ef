//! Rewrites that make grouping cheaper.

use itertools::Itertools;

use super::decorrelate::fill_empty_groups;
use super::estimate::{annotate, distinct};
use crate::error::Result;
use crate::expr::{ColumnSet, Expr};
use crate::plan::{
    Aggregate, AggregateCall, AggregateFunction, Columns, JoinKind, Operator, Plan, Query, Side,
};
use crate::vector::ColumnId;

/// Grouping before a join must leave at most this share of the rows to be worth it.
const EARLY_SHARE: f64 = 0.125;

/// Where the keys hold a table's primary key, its other columns add nothing to them.
pub fn reduce_keys(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        let Operator::Aggregate(aggregate @ Aggregate { partial: false, .. }) = &mut plan.operator
        else {
            return;
        };
        let plain = |key: &Expr| key.as_column().filter(|&id| query.columns[id].ty == key.ty);
        let keys: ColumnSet = aggregate
            .keys
            .iter()
            .filter_map(|(_, key)| plain(key))
            .collect();
        let (mut implied, mut open) = (ColumnSet::new(), vec![&plan.inputs[0]]);
        while let Some(below) = open.pop() {
            open.extend(below.visible_inputs());
            let Operator::Scan(scan) = &below.operator else {
                continue;
            };
            let primary = scan.table.schema.primary_key().iter().map(|column| {
                scan.id_of(column.position)
                    .filter(|_| column.prefix.is_none())
            });
            if let Some(primary) = primary
                .collect::<Option<ColumnSet>>()
                .filter(|primary| !primary.is_empty() && primary.is_subset(&keys))
            {
                implied.extend(
                    scan.columns
                        .iter()
                        .map(|(id, _)| *id)
                        .filter(|id| !primary.contains(id)),
                );
            }
        }
        let dropped = aggregate.keys.extract_if(.., |(_, key)| {
            plain(key).is_some_and(|id| implied.contains(&id))
        });
        aggregate
            .calls
            .extend(dropped.map(|(id, key)| (id, AggregateCall::any(key))));
    });
    Ok(())
}

/// Splits calls in two: those that go in a lower aggregate, and those that combine their results.
fn in_two_phases(
    calls: &[(ColumnId, AggregateCall)],
    columns: &mut Columns,
) -> Option<[Vec<(ColumnId, AggregateCall)>; 2]> {
    let (mut lower, mut upper) = (Vec::new(), Vec::new());
    for (id, call) in calls {
        let partial = columns.add(call.ty);
        upper.push((*id, call.second_phase(partial)?));
        lower.push((partial, call.clone()));
    }
    Some([lower, upper])
}

/// `COUNT(DISTINCT x)` becomes a count over groups by `x`, which each task can begin by itself.
pub fn split_distinct(query: &mut Query) -> Result<()> {
    let columns = &mut query.columns;
    query.plan.rewrite(&mut |plan| {
        let Operator::Aggregate(aggregate) = &mut plan.operator else {
            return;
        };
        let (mut distinct, plain): (Vec<_>, Vec<_>) = aggregate
            .calls
            .iter()
            .cloned()
            .partition(|(_, call)| call.distinct);
        let Ok(args) = distinct
            .iter()
            .map(|(_, call)| call.args.clone())
            .all_equal_value()
        else {
            return;
        };
        let Some([lower, upper]) = in_two_phases(&plain, columns)
            .filter(|_| distinct.iter().all(|(_, call)| call.order.is_empty()))
        else {
            return;
        };
        let values = args
            .into_iter()
            .map(|arg| (columns.add_for(&arg), arg))
            .collect_vec();
        for (_, call) in &mut distinct {
            (call.distinct, call.args) = (
                false,
                values.iter().map(|(id, _)| columns.expr(*id)).collect(),
            );
        }
        let keys = [aggregate.keys.clone(), values].concat();
        aggregate
            .keys
            .iter_mut()
            .for_each(|(id, key)| *key = Expr::column(*id, key.ty));
        aggregate.calls = [distinct, upper].concat();
        plan.inputs[0] = plan.inputs[0].take().aggregate(keys, lower);
    });
    Ok(())
}

/// Groups a join's input by its join keys first, where only the aggregates read its other columns.
/// Far fewer rows then move and are joined.
pub fn aggregate_early(query: &mut Query) -> Result<()> {
    let columns = &mut query.columns;
    query.plan.rewrite(&mut |plan| {
        if let (Operator::Aggregate(aggregate), [input]) =
            (&mut plan.operator, &mut plan.inputs[..])
        {
            Side::BOTH
                .into_iter()
                .find_map(|side| group_side(aggregate, input, side, columns));
        }
    });
    Ok(())
}

fn group_side(
    aggregate: &mut Aggregate,
    input: &mut Plan,
    side: Side,
    columns: &mut Columns,
) -> Option<()> {
    let Operator::Join(join) = &mut input.operator else {
        return None;
    };
    let (below, padded) = (
        &mut input.inputs[side.index()],
        join.kind == JoinKind::Outer(side.other()),
    );
    let own = below.columns();
    // For a padded row each call must see only NULLs, as it will once that row has no group.
    let movable = |call: &AggregateCall| {
        call.args
            .iter()
            .all(|arg| arg.uses_only(&own) && !arg.may_fail())
            && (!padded || call.args.iter().any(|arg| arg.is_null_with(&own)))
            && call.function != AggregateFunction::Any
    };
    let fits = (padded || join.kind == JoinKind::Inner)
        && join.hinted.is_none()
        && !aggregate.calls.is_empty()
        && aggregate.calls.iter().all(|(_, call)| movable(call))
        && !aggregate
            .keys
            .iter()
            .map(|(_, key)| key)
            .chain(&join.conditions)
            .any(|expr| expr.uses_any(&own));
    let keys = join
        .keys_of(side)
        .map(|key| Some((key.as_column()?, key.clone())))
        .collect::<Option<Vec<_>>>();
    let keys = keys
        .filter(|keys| fits && !keys.is_empty())?
        .into_iter()
        .unique_by(|(id, _)| *id)
        .collect_vec();
    annotate(below, columns);
    let groups: f64 = keys
        .iter()
        .map(|(_, key)| distinct(key, below, columns))
        .product();
    // A selective join would have dropped most rows more cheaply.
    if groups > EARLY_SHARE * below.rows || input.rows < 0.5 * below.rows {
        return None;
    }
    let [calls, upper] = in_two_phases(&aggregate.calls, columns)?;
    let mut lower = Aggregate {
        keys,
        calls,
        partial: false,
    };
    let defaults = if padded {
        fill_empty_groups(&mut lower, columns)
    } else {
        Vec::new()
    };
    *below = below.take().then(Operator::Aggregate(lower));
    input.rows = 0.0;
    (*input, aggregate.calls) = (input.take().compute(defaults), upper);
    Some(())
}
