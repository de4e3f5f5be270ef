//! Makes a statement's trace from the reports of its workers. Each worker is one task of its job.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::coordinator::{EndedWorker, Outcome};
use crate::cluster::Failure;
use crate::error::Code;
use crate::exec::Staged;
use crate::plan::{JobGraph, JobId, OperatorId};
use crate::scheduler::split::describe_inputs;
use crate::scheduler::{TaskState, TaskTrace, Trace};

/// Adds one attempt at the statement to its trace, and returns what its workers have staged.
pub fn record(trace: &mut Trace, graph: &JobGraph, outcome: Outcome) -> Staged {
    // Operators' rows are those of the last attempt. Bytes add up, since they did all move.
    for stats in &mut trace.operators {
        stats.rows = 0;
        stats.scanned = 0;
        stats.filtered = 0;
    }

    let mut workers = outcome.workers;
    workers.sort_by_key(|worker| (worker.assignment.job, worker.assignment.number));
    let mut staged = Staged::default();
    for same_job in workers.chunk_by_mut(|a, b| a.assignment.job == b.assignment.job) {
        let job = same_job[0].assignment.job;
        charge_shared_builds(graph, job, same_job);
        for (number, worker) in same_job.iter_mut().enumerate() {
            record_worker(trace, graph, number, worker);
            let own = &mut worker.report.output.effects.staged;
            staged.rows.append(&mut own.rows);
            staged.locks.append(&mut own.locks);
        }

        let job = &mut trace.jobs[job];
        let attempts = || job.tasks.iter().flat_map(|task| &task.attempts);
        let start_us = attempts().map(|attempt| attempt.start_us).min();
        let end_us = attempts().map(|attempt| attempt.end_us).max();
        job.start_us = start_us.expect("the job has a worker");
        job.end_us = end_us.expect("the job has a worker");
    }
    staged
}

/// One worker reads the rows for a shared hash table. On a real cluster they go to each server once, so
/// their bytes count for the first worker on each. Every worker has the use of them, and counts the rows.
fn charge_shared_builds(graph: &JobGraph, job: JobId, workers: &mut [EndedWorker]) {
    let is_shared = |exchange: OperatorId| graph.jobs[job].shares_build_from(exchange);
    let mut shared = BTreeMap::new();
    let mut shared_rows = 0;
    for worker in workers.iter_mut() {
        let output = &mut worker.report.output;
        for (_, stats) in output
            .effects
            .profile
            .iter()
            .filter(|&(&operator, _)| is_shared(operator))
        {
            output.reads.rows = output.reads.rows.saturating_sub(stats.rows);
            shared_rows += stats.rows;
        }
        let bytes = &mut worker.report.output.reads.bytes;
        shared.extend(bytes.extract_if(.., |&(exchange, _), _| is_shared(exchange)));
    }
    let mut charged = BTreeSet::new();
    for worker in workers {
        worker.report.output.reads.rows += shared_rows;
        if charged.insert(worker.assignment.server) {
            worker.report.output.reads.bytes.extend(&shared);
        }
    }
}

fn record_worker(trace: &mut Trace, graph: &JobGraph, number: usize, worker: &EndedWorker) {
    let EndedWorker {
        assignment, report, ..
    } = worker;
    let job = &graph.jobs[assignment.job];
    let tasks = &mut trace.jobs[assignment.job].tasks;
    if tasks.len() == number {
        let partitions = describe_inputs(job, &assignment.partitions, &graph.servers);
        let children = job
            .children
            .iter()
            .map(|child| format!("job {}", child.job));
        let inputs = children
            .chain([partitions])
            .filter(|name| !name.is_empty())
            .join(", ");
        tasks.push(TaskTrace::new(
            assignment.granule,
            assignment.server,
            inputs,
        ));
    }

    let task = &mut tasks[number];
    task.server = assignment.server;
    task.attempts.push(report.attempt.clone());
    task.receive_wait_us = worker.receive_wait.as_micros() as u64;
    task.send_wait_us = worker.send_wait.as_micros() as u64;
    task.state = match &report.result {
        Ok(_) => TaskState::Finished,
        Err(Failure::Error(error)) if error.kind() == Code::Interrupted => TaskState::Cancelled,
        Err(_) => TaskState::Failed,
    };

    trace.record(assignment.job, number, &report.output);
    trace.jobs[assignment.job].tasks[number].bytes_written = worker.bytes_sent;
    for &share in &assignment.filter_shares {
        trace.record_filter(assignment.job, number, share);
    }
}
