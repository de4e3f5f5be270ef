//! Takes DISTINCT out of calls, by splitting their aggregate into a lower and an upper one.

use itertools::Itertools;

use crate::error::Result;
use crate::expr::Expr;
use crate::plan::{Aggregate, Operator, Plan, Projection, Query, QueryColumns, split_calls};

/// Turns `COUNT(DISTINCT x) ... GROUP BY k` into a plain count over `GROUP BY k, x`.
///
/// A call with DISTINCT must see a whole group in one task. After this rewrite both aggregates can
/// run in two phases, so each task drops its own duplicates before any row moves.
pub fn split_distinct(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        if let Operator::Aggregate(aggregate) = &mut plan.operator {
            group_by_distinct_arguments(aggregate, &mut plan.inputs[0], &mut query.columns);
        }
    });
    Ok(())
}

fn group_by_distinct_arguments(
    aggregate: &mut Aggregate,
    input: &mut Plan,
    columns: &mut QueryColumns,
) {
    // One lower aggregate can serve only DISTINCT calls that all have the same arguments.
    let (mut distinct_calls, plain_calls): (Vec<_>, Vec<_>) = aggregate
        .calls
        .iter()
        .cloned()
        .partition(|column| column.call.distinct);
    let Ok(arguments) = distinct_calls
        .iter()
        .map(|column| column.call.args.clone())
        .all_equal_value()
    else {
        return;
    };

    // The other calls begin in the lower aggregate and finish in the upper one.
    let Some(plain_calls) = split_calls(&plain_calls, columns) else {
        return;
    };
    if distinct_calls
        .iter()
        .any(|column| !column.call.order.is_empty())
    {
        return;
    }

    // The lower aggregate groups by the arguments too, so it gives each of their values once.
    let argument_keys: Vec<Projection> = arguments
        .into_iter()
        .map(|arg| columns.project(arg))
        .collect();
    let distinct_values: Vec<Expr> = argument_keys.iter().map(Projection::column).collect();
    let lower_keys = [aggregate.keys.clone(), argument_keys].concat();
    *input = input.take().aggregate(lower_keys, plain_calls.lower);

    // The upper aggregate then needs no DISTINCT.
    for column in &mut distinct_calls {
        column.call.distinct = false;
        column.call.args = distinct_values.clone();
    }
    aggregate.keys = aggregate.keys.iter().map(Projection::passed_on).collect();
    aggregate.calls = [distinct_calls, plain_calls.upper].concat();
}
