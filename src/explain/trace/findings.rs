//! What in a trace is worth acting on. Most statements have nothing.

use itertools::Itertools;

use super::in_run_order;
use super::skew::Skew;
use crate::explain::grid::{bytes, counted};
use crate::explain::outline::Line;
use crate::plan::{FilterId, JobGraph, Operator, OperatorId, Route};
use crate::scheduler::{TaskState, Trace};

/// An estimate is far off when it is wrong by this factor, and by this many rows.
const ESTIMATE_RATIO: u64 = 10;
const ESTIMATE_ROWS: u64 = 1000;
const LISTED_ESTIMATES: usize = 3;

/// A broadcast is large when it carries this many bytes across servers.
const BROADCAST_BYTES: usize = 1_000_000;

/// The figures of a statement that did not finish are incomplete, and give none.
pub fn findings(graph: &JobGraph, lines: &[Line], trace: &Trace) -> Vec<String> {
    if trace.state != TaskState::Finished {
        return Vec::new();
    }
    let skew = Skew {
        graph,
        lines,
        trace,
    };
    in_run_order(graph)
        .filter_map(|job| skew.finding(job))
        .chain(estimates(lines, trace))
        .chain(lines.iter().filter_map(|line| broadcast(line, trace)))
        .chain(degree(graph, trace))
        .collect()
}

/// An operator and those above it, up to the top of the plan.
fn upwards<'a>(lines: &'a [Line], id: OperatorId) -> impl Iterator<Item = &'a Line<'a>> {
    std::iter::successors(Some(&lines[id]), |line| {
        line.parent.map(|parent| &lines[parent])
    })
}

/// Only the operator where an error begins is named, as those above inherit it.
fn estimates(lines: &[Line], trace: &Trace) -> Vec<String> {
    let (spared, mut inherited, mut found) =
        (spared(lines, trace), vec![false; lines.len()], Vec::new());
    for line in lines
        .iter()
        .rev()
        .filter(|line| gives_each_row_once(lines, line))
    {
        let (id, [expected, _]) = (line.plan.id, line.estimates());
        let actual = trace.operators[id].rows as u64;
        let (low, high) = (expected.min(actual), expected.max(actual));
        let far_off = high / ESTIMATE_RATIO >= low && high - low >= ESTIMATE_ROWS;
        if far_off && !inherited[id] && (actual > expected || !spared[id]) {
            upwards(lines, id).for_each(|above| inherited[above.plan.id] = true);
            let name = format!("{} {}", line.plan.operator.name(), line.name());
            found.push(format!(
                "Estimate: operator {id} ({}) gave {} where {expected} {} expected, so the plan above it may be a poor one.",
                name.trim_end(),
                counted(actual as usize, "row"),
                if expected == 1 { "was" } else { "were" }
            ));
        }
    }
    found.into_iter().take(LISTED_ESTIMATES).collect()
}

/// Estimates are for one copy of the rows, and for one round of a recursion.
fn gives_each_row_once(lines: &[Line], line: &Line) -> bool {
    match &line.plan.operator {
        Operator::ExchangeIn(_) | Operator::ExchangeOut(_) => false,
        Operator::Scan(scan) if scan.table.schema.duplicate => false,
        _ => !upwards(lines, line.plan.id)
            .any(|above| matches!(above.plan.operator, Operator::Recursion(_))),
    }
}

/// For each operator, whether it may have been spared rows that its estimate counts: by a runtime
/// filter from outside it, a pruned task, or a LIMIT that stopped it.
fn spared(lines: &[Line], trace: &Trace) -> Vec<bool> {
    let mut spared = vec![false; lines.len()];
    for line in lines {
        let id = line.plan.id;
        let limited = |parent: OperatorId| match lines[parent].plan.operator {
            Operator::Limit(_) => true,
            Operator::Sort(_) | Operator::Aggregate(_) => false,
            _ => spared[parent],
        };
        spared[id] = line.parent.is_some_and(limited);
    }
    for line in lines {
        let Operator::Scan(scan) = &line.plan.operator else {
            continue;
        };
        let stored: usize = scan
            .partitions
            .iter()
            .map(|&at| scan.table.partitions[at].rows())
            .sum();
        let unread =
            scan.runtime_filters.is_empty() && trace.operators[line.plan.id].scanned < stored;
        let mut outside = scan
            .runtime_filters
            .iter()
            .map(|filter| filter.id)
            .collect_vec();
        for above in upwards(lines, line.plan.id) {
            outside.retain(|&filter| !applies(lines, above, filter));
            spared[above.plan.id] |= unread || !outside.is_empty();
        }
    }
    spared
}

/// Whether a line is the join that a runtime filter works for. The filter is published by the join, or
/// by the exchange that feeds its left side.
fn applies(lines: &[Line], line: &Line, filter: FilterId) -> bool {
    let Operator::Join(join) = &line.plan.operator else {
        return false;
    };
    let sent = lines.get(line.plan.id + 2).is_some_and(|left| {
        matches!(&left.plan.operator, Operator::ExchangeOut(out) if out.publishes.iter().any(|f| f.id == filter))
    });
    sent || join.publishes.iter().any(|f| f.id == filter)
}

fn broadcast(line: &Line, trace: &Trace) -> Option<String> {
    let Operator::ExchangeOut(exchange) = &line.plan.operator else {
        return None;
    };
    let remote = trace.operators[line.parent?].bytes_remote;
    (matches!(exchange.route, Route::Broadcast) && remote >= BROADCAST_BYTES).then(|| {
        format!(
            "Large broadcast: operator {} copied {} to every server, {} in all. \
             Partitioning both sides by the join key, or a duplicate table, would move none.",
            line.plan.id,
            counted(trace.operators[line.plan.id].rows, "row"),
            bytes(remote)
        )
    })
}

/// The degree that a session starts with is nobody's choice, and is not remarked on.
fn degree(graph: &JobGraph, trace: &Trace) -> Option<String> {
    let chosen =
        graph.hints.degree().is_some() || (trace.degree != trace.servers && trace.jobs.len() > 1);
    let tasks = trace
        .jobs
        .iter()
        .map(|job| job.tasks_run())
        .max()
        .filter(|_| chosen)?;
    let (degree, workers) = (trace.degree, graph.servers.running.len() * trace.workers);
    let limits = [
        (degree > tasks).then(|| format!("the {} of the widest job", counted(tasks, "task"))),
        (degree > workers && tasks > workers).then(|| {
            format!(
                "the cluster's {}, so tasks queue",
                counted(workers, "worker")
            )
        }),
    ];
    let limits = limits.into_iter().flatten().join(" and ");
    (!limits.is_empty()).then(|| format!("Degree: {degree} exceeds {limits}."))
}
