//! Finds the operators whose row estimates were far off.
//!
//! A difference between the estimate and the count is not always the estimate's fault. An operator
//! may have inherited it from below, or may have been spared rows at run time. Neither is reported.

use itertools::Itertools;

use super::query::TracedQuery;
use crate::explain::outline::Line;
use crate::explain::wording::counted;
use crate::plan::{FilterId, Operator, OperatorId, Scan};

/// An estimate is far off when it is wrong both by this factor and by this many rows.
const FAR_OFF_RATIO: u64 = 10;
const FAR_OFF_ROWS: u64 = 1000;

const MAX_FINDINGS: usize = 3;

pub fn findings(query: &TracedQuery) -> Vec<String> {
    // Estimates from declared statistics are not meant to match the rows that are here, and those of a
    // cached plan were for other values.
    if query.graph.columns.declared_tables().next().is_some() || query.trace.is_cached {
        return Vec::new();
    }

    let spared_rows = operators_spared_rows(query);
    let mut inherits_error = vec![false; query.lines.len()];
    let mut findings = Vec::new();

    // The walk goes from the leaves up, so that it meets each error where it begins.
    for line in query.lines.iter().rev() {
        let id = line.plan.id;
        if inherits_error[id] || !gives_each_row_once(query, line) {
            continue;
        }

        let expected = line.estimated_rows();
        let actual = query.trace.operators[id].rows as u64;
        let is_explained = actual < expected && spared_rows[id];
        if is_far_off(expected, actual) && !is_explained {
            findings.push(describe(line, expected, actual));
            for above in query.path_to_top(id) {
                inherits_error[above.plan.id] = true;
            }
        }
    }

    findings.truncate(MAX_FINDINGS);
    findings
}

fn is_far_off(expected: u64, actual: u64) -> bool {
    let low = expected.min(actual);
    let high = expected.max(actual);
    high / FAR_OFF_RATIO >= low && high - low >= FAR_OFF_ROWS
}

fn describe(line: &Line, expected: u64, actual: u64) -> String {
    let operator = format!("{} {}", line.operator.clone(), line.name.clone());
    let verb = if expected == 1 { "was" } else { "were" };
    format!(
        "Estimate: operator {} ({}) gave {} where {expected} {verb} expected, \
         so the plan above it may be a poor one.",
        line.plan.id,
        operator.trim_end(),
        counted(actual as usize, "row"),
    )
}

/// Whether an operator's count of rows can be compared with its estimate. An estimate is for one
/// copy of the rows and one round of a recursion, while the count is for all copies and rounds.
fn gives_each_row_once(query: &TracedQuery, line: &Line) -> bool {
    let is_recursion = |line: &Line| matches!(line.plan.operator, Operator::Recursion(_));
    match &line.plan.operator {
        Operator::ExchangeIn(_) | Operator::ExchangeOut(_) | Operator::TempTableAccess(_) => false,
        Operator::Scan(scan) if scan.table.schema.duplicate || scan.path.lookup().is_some() => {
            false
        }
        // These only pass on the rows of the operator below, which is judged in their place.
        Operator::Px(_) => false,
        Operator::Write(_) => false,
        Operator::Values(values) if values.is_file => false,
        _ => !query.path_to_top(line.plan.id).any(is_recursion),
    }
}

/// Tells for each operator whether it may have been spared rows that its estimate counts.
fn operators_spared_rows(query: &TracedQuery) -> Vec<bool> {
    let mut spared = vec![false; query.lines.len()];

    // A LIMIT stops the operators below it early, down to the first that needs all of its input.
    for line in &query.lines {
        let Some(parent) = line.parent else { continue };
        spared[line.plan.id] = match query.lines[parent].plan.operator {
            Operator::Limit(_) => true,
            Operator::Sort(_) | Operator::Aggregate(_) => false,
            Operator::Join(_) if is_abandoned_probe(query, parent, line) => true,
            _ => spared[parent],
        };
    }

    for line in &query.lines {
        let Operator::Scan(scan) = &line.plan.operator else {
            continue;
        };

        // Rows that a scan never read, as when its task was pruned, are missing all the way up.
        let scanned = query.trace.operators[line.plan.id].scanned;
        let left_rows_unread = scan.runtime_filters.is_empty() && scanned < stored_rows(scan);

        // Rows that a runtime filter dropped are missing only below the join that would have
        // dropped them anyway.
        let mut open_filters = scan.runtime_filters.iter().map(|f| f.id).collect_vec();
        for above in query.path_to_top(line.plan.id) {
            open_filters.retain(|&filter| !is_join_of_filter(query, above, filter));
            if left_rows_unread || !open_filters.is_empty() {
                spared[above.plan.id] = true;
            }
        }
    }
    spared
}

/// Whether `input` is the probe side of a join that had nothing to build from. PX then stops its jobs.
fn is_abandoned_probe(query: &TracedQuery, join: OperatorId, input: &Line) -> bool {
    let build = join + 1;
    query.trace.is_pipelined && input.plan.id != build && query.trace.operators[build].rows == 0
}

fn stored_rows(scan: &Scan) -> usize {
    scan.partitions
        .iter()
        .map(|&partition| scan.partitioned_table().partitions[partition].rows())
        .sum()
}

/// Whether a line is the join that a runtime filter works for. The filter is published either by the
/// join itself, or by the exchange that feeds its left side.
fn is_join_of_filter(query: &TracedQuery, line: &Line, filter: FilterId) -> bool {
    let Operator::Join(join) = &line.plan.operator else {
        return false;
    };
    if join
        .publishes
        .iter()
        .any(|published| published.id == filter)
    {
        return true;
    }

    // If the left side is an exchange, its EXCHANGE IN is the next line, and then its EXCHANGE OUT.
    // Under `ob4`, a JOIN FILTER CREATE comes before them.
    let below = query.lines[line.plan.id + 1..].iter();
    let operators = below.map(|line| &line.plan.operator);
    let mut operators = operators.skip_while(|operator| matches!(operator, Operator::Px(_)));
    match operators.nth(1) {
        Some(Operator::ExchangeOut(exchange)) => {
            exchange.publishes.iter().any(|sent| sent.id == filter)
        }
        _ => false,
    }
}
