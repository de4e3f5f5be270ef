//! Finds a join that moves its large side only because OceanBase does not broadcast at degree 1.

use super::query::TracedQuery;
use crate::explain::outline::Line;
use crate::explain::wording::counted;
use crate::plan::{ExchangeReason, JoinStrategy, Operator, OperatorId, PlanRules, Side};

/// The large side has at least this many rows, and this many times those of the small side.
const MANY_ROWS: usize = 10_000;
const SIZE_RATIO: usize = 10;

pub fn finding(query: &TracedQuery, line: &Line) -> Option<String> {
    let Operator::Join(join) = &line.plan.operator else {
        return None;
    };
    let is_recursion = |line: &Line| matches!(line.plan.operator, Operator::Recursion(_));
    if query.trace.rules != PlanRules::Serial
        || join.is_lookup
        || query.path_to_top(line.plan.id).any(is_recursion)
    {
        return None;
    }

    // The small side must be one that may be copied. Each server gets a copy, so a larger cluster
    // needs a greater difference.
    let input = |side: Side| &query.lines[line.plan.input(side).id];
    let rows = |side: Side| rows_sent(query, input(side));
    let small = Side::BOTH.into_iter().min_by_key(|&side| rows(side))?;
    let large = small.other();
    let ratio = SIZE_RATIO.max(2 * query.graph.servers.running.len());
    if join.kind.tracks_matches(small) || rows(large) < MANY_ROWS.max(ratio * rows(small)) {
        return None;
    }

    // A gather of both sides means that no partition key helps at any degree. If nothing else can
    // change the plan, and the estimates show the same difference, the planner's choice is known.
    let is_gathered = strategy_that_moved(query, input(large).plan.id)? == JoinStrategy::Gather;
    let is_join = |line: &&Line| matches!(line.plan.operator, Operator::Join(_));
    let is_certain = is_gathered
        && join.hinted.is_none()
        && query.lines.iter().filter(is_join).count() == 1
        && input(large).estimated_rows() / ratio as u64 >= input(small).estimated_rows();

    Some(format!(
        "Join (operator {}): at degree 1 this join {} {}; `parallel(4)` {} broadcast {}.",
        line.plan.id,
        if is_gathered {
            "gathers"
        } else {
            "repartitions"
        },
        counted(rows(large), "row"),
        if is_certain { "would" } else { "could" },
        rows(small)
    ))
}

/// Returns the rows of a join's input. Those of an exchange are counted where they are sent, since a
/// task with nothing to build from does not read its probe side.
fn rows_sent(query: &TracedQuery, input: &Line) -> usize {
    match query.graph.jobs[input.job].child_at(input.plan.id) {
        Some(child) => query.trace.jobs[child].total(|task| task.rows_out),
        None => query.trace.operators[input.plan.id].rows,
    }
}

/// Returns a join's strategy, if its input is an exchange that brought rows from other servers for it.
fn strategy_that_moved(query: &TracedQuery, input: OperatorId) -> Option<JoinStrategy> {
    let is_exchange = matches!(query.lines[input].plan.operator, Operator::ExchangeIn(_));
    if !is_exchange || query.trace.operators[input].bytes_remote == 0 {
        return None;
    }
    let child = query.graph.jobs[query.lines[input].job].child_at(input)?;
    match query.graph.jobs[child].exchange()?.reason {
        ExchangeReason::Join { strategy, .. } => Some(strategy),
        _ => None,
    }
}
