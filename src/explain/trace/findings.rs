//! What in a trace is worth acting on: skew, bad estimates, large broadcasts, and a degree that
//! cannot be reached. Most queries have no findings.

use super::query::TracedQuery;
use super::{estimates, skew};
use crate::explain::outline::Line;
use crate::explain::wording::{bytes, counted};
use crate::plan::{Operator, Route};
use crate::scheduler::{JobTrace, TaskState, Trace};

/// A broadcast is large when it carries this many bytes across servers.
const LARGE_BROADCAST_BYTES: usize = 1_000_000;

/// Returns a sentence for each finding.
pub fn findings(query: &TracedQuery) -> Vec<String> {
    // The figures of a query that did not finish are incomplete, and would mislead.
    if query.trace.state != TaskState::Finished {
        return Vec::new();
    }

    let mut findings = Vec::new();
    for job in query.graph.jobs_in_finishing_order() {
        findings.extend(skew::finding(query, job));
    }
    findings.extend(estimates::findings(query));
    for line in &query.lines {
        findings.extend(large_broadcast(line, query.trace));
    }
    findings.extend(excessive_degree(query));
    findings
}

fn large_broadcast(line: &Line, trace: &Trace) -> Option<String> {
    let Operator::ExchangeOut(exchange) = &line.plan.operator else {
        return None;
    };

    // Bytes are counted where they are read, which is at the EXCHANGE IN above.
    let remote_bytes = trace.operators[line.parent?].bytes_remote;
    if !matches!(exchange.route, Route::Broadcast) || remote_bytes < LARGE_BROADCAST_BYTES {
        return None;
    }
    Some(format!(
        "Large broadcast: operator {} copied {} to every server, {} in all. \
         Partitioning both sides by the join key, or a duplicate table, would move none.",
        line.plan.id,
        counted(trace.operators[line.plan.id].rows, "row"),
        bytes(remote_bytes)
    ))
}

/// Finds a degree of parallelism that is higher than the query or the cluster can use.
fn excessive_degree(query: &TracedQuery) -> Option<String> {
    let trace = query.trace;
    let degree = trace.degree;

    // A model's starting degree is nobody's choice, so it is not worth a remark.
    let is_hinted = query.graph.hints.degree().is_some();
    let is_set_by_variable = degree != 1 && degree != trace.servers && trace.jobs.len() > 1;
    if !is_hinted && !is_set_by_variable {
        return None;
    }

    let most_tasks = trace.jobs.iter().map(JobTrace::tasks_run).max()?;
    let workers = query.graph.servers.running.len() * trace.workers;
    let mut limits = Vec::new();
    if degree > most_tasks {
        let tasks = counted(most_tasks, "task");
        limits.push(format!("the {tasks} of the widest job"));
    }
    if degree > workers && most_tasks > workers {
        let workers = counted(workers, "worker");
        limits.push(format!("the cluster's {workers}"));
    }

    if limits.is_empty() {
        return None;
    }
    let limits = limits.join(" and ");
    Some(format!(
        "Degree: {degree} exceeds {limits}, so fewer than {degree} tasks ever run at once."
    ))
}
