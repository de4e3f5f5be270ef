//! What in a trace is worth acting on: skew, bad estimates, large broadcasts, a degree that cannot
//! be reached, and under `ob4` joins that need a higher one, large MATERIALs and back-pressure. Most
//! queries have no findings.

use super::query::TracedQuery;
use super::{estimates, scheduling, serial_join, skew};
use crate::explain::outline::Line;
use crate::explain::wording::{bytes, counted};
use crate::plan::{Operator, PxOperator, Route};
use crate::scheduler::{JobTrace, TaskState, Trace};

/// A broadcast is large when it carries this many bytes across servers.
const LARGE_BROADCAST_BYTES: usize = 1_000_000;

/// A MATERIAL is large when it holds this many rows in all, or this many bytes in one worker.
const LARGE_MATERIAL_ROWS: usize = 100_000;
const LARGE_MATERIAL_BYTES: usize = 1_000_000;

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
        findings.extend(large_broadcast(query, line));
        findings.extend(serial_join::finding(query, line));
        findings.extend(large_material(line, query.trace));
    }
    for job in query.graph.jobs_in_finishing_order() {
        findings.extend(scheduling::back_pressure(query.trace, job));
    }
    findings.extend(excessive_degree(query));
    findings
}

fn large_broadcast(query: &TracedQuery, line: &Line) -> Option<String> {
    let trace = query.trace;
    let Operator::ExchangeOut(exchange) = &line.plan.operator else {
        return None;
    };

    // Bytes are counted where they are read, which is at the EXCHANGE IN above.
    let remote_bytes = trace.operators[line.parent?].bytes_remote;
    if !matches!(exchange.route, Route::Broadcast) || remote_bytes < LARGE_BROADCAST_BYTES {
        return None;
    }

    // Under PX, only workers that share a hash table share a copy.
    let exchange_in = &query.lines[line.parent?];
    let is_shared = query.graph.jobs[exchange_in.job].shares_build_from(exchange_in.plan.id);
    let receiver = if trace.is_pipelined && !is_shared {
        "worker"
    } else {
        "server"
    };
    Some(format!(
        "Large broadcast: operator {} copied {} to every {receiver}, {} in all. \
         Partitioning both sides by the join key, or a duplicate table, would move none.",
        line.plan.id,
        counted(trace.operators[line.plan.id].rows, "row"),
        bytes(remote_bytes)
    ))
}

fn large_material(line: &Line, trace: &Trace) -> Option<String> {
    let stats = &trace.operators[line.plan.id];
    let is_large = stats.rows >= LARGE_MATERIAL_ROWS || stats.memory >= LARGE_MATERIAL_BYTES;
    if !matches!(line.plan.operator, Operator::Px(PxOperator::Material)) || !is_large {
        return None;
    }
    Some(format!(
        "Large MATERIAL: operator {} held up to {} in one worker before it gave {}, \
         since job {} has no reader until its children have ended. Those rows are not streamed.",
        line.plan.id,
        bytes(stats.memory),
        counted(stats.rows, "row"),
        line.job
    ))
}

/// Finds a degree of parallelism that is higher than the query or the cluster can use.
fn excessive_degree(query: &TracedQuery) -> Option<String> {
    let trace = query.trace;
    let degree = trace.degree;

    // A model's starting degree is nobody's choice, so it is not worth a remark.
    let is_hinted = query.graph.hints.degree().is_some();
    let is_starting_degree = degree == 1 || (degree == trace.servers && !trace.rules.is_ob4());
    let is_set_by_variable = !is_starting_degree && trace.jobs.len() > 1;
    if !is_hinted && !is_set_by_variable {
        return None;
    }

    let most_tasks = trace.jobs.iter().map(JobTrace::tasks_run).max()?;
    if trace.is_pipelined {
        return excessive_px_degree(query);
    }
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

/// PX starts a thread for each worker, so only the plan limits it, and not the cluster's workers.
fn excessive_px_degree(query: &TracedQuery) -> Option<String> {
    let degree = query.trace.degree;
    let jobs = 0..query.graph.jobs.len();
    let widest = jobs.map(|job| query.graph.shares(job).len()).max()?;
    if degree <= widest {
        return None;
    }
    let cause = if Some(widest) >= query.trace.rules.workers() {
        "shoal gives a job no more"
    } else {
        "a job that works by whole partitions has at most one for each"
    };
    let workers = counted(widest, "worker");
    Some(format!(
        "Degree: {degree} exceeds the {workers} of the widest job, as {cause}."
    ))
}
