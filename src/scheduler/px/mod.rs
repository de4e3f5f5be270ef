//! PX, the scheduler of OceanBase 4 above degree 1. It runs the same jobs with the same operators as the
//! layered one, but runs a child and its parent at once, and streams the rows between them.
//!
//! ```text
//! job 2: a worker on each server   --- channels --->   job 1's workers   --- channel --->   root job
//! ```
//!
//! No rows are kept, so a worker that fails cannot run again. The whole statement does.
//!
//! | Module | Job |
//! |---|---|
//! | this file | admission, and starting again after a fault |
//! | `schedule` | the state machine, which decides which jobs run when |
//! | `coordinator` | one attempt: starting the workers' threads, and hearing of their ends |
//! | `channels` | moving rows, with back-pressure |
//! | `worker` | running one share of a job |
//! | `record` | making the trace from the workers' reports |

mod channels;
mod coordinator;
mod record;
mod schedule;
mod worker;

use parking_lot::Mutex;

use super::split::statically_pruned;
use super::{JobTrace, Progress, Settings, Trace};
use crate::catalog::ServerId;
use crate::cluster::{Cluster, Failure, RunningQuery};
use crate::error::{Result, bail};
use crate::exec::Staged;
use crate::plan::{JobGraph, Placement, Share};
use crate::vector::Batch;
use coordinator::Coordinator;

pub use schedule::stages;

/// The most attempts at one statement.
const MAX_ATTEMPTS: usize = 10;

/// Works as [`super::run`] does.
pub fn run(
    cluster: &Cluster,
    query: &RunningQuery,
    settings: Settings,
    progress: &Mutex<Option<Progress>>,
    deliver: &mut dyn FnMut(Batch) -> Result<()>,
) -> (Result<Staged>, Trace) {
    let RunningQuery { graph, limits, .. } = query;
    let jobs = graph
        .jobs
        .iter()
        .map(|job| JobTrace::new(job, statically_pruned(job)));
    let mut trace = Trace::new(graph, jobs.collect(), settings.degree);
    let result = run_attempts(cluster, query, settings, progress, deliver, &mut trace);

    trace.id = query.id;
    trace.elapsed_us = limits.elapsed_us();
    trace.peak_memory = limits.peak_memory();
    trace.peak_in_flight = limits.peak_in_flight();
    (result, trace)
}

fn run_attempts(
    cluster: &Cluster,
    query: &RunningQuery,
    settings: Settings,
    progress: &Mutex<Option<Progress>>,
    deliver: &mut dyn FnMut(Batch) -> Result<()>,
    trace: &mut Trace,
) -> Result<Staged> {
    let RunningQuery { graph, limits, .. } = query;
    let shares: Vec<Vec<Share>> = (0..graph.jobs.len()).map(|job| graph.shares(job)).collect();
    let gates = schedule::gates(graph);

    let workers = peak_workers(graph, &shares);
    let waited_us = &mut trace.admission_wait_us;
    let _ticket = cluster
        .admission
        .admit(query, workers, settings.server_target, waited_us)?;

    for attempt in 1..=MAX_ATTEMPTS {
        // An attempt that is to be made to fail gives out no rows, so that it can always be repeated.
        let is_doomed = query.draws_failure(&[attempt]);
        let mut has_delivered = false;
        let coordinator = Coordinator::new(
            cluster, query, &shares, &gates, settings, progress, is_doomed,
        );
        let mut outcome = coordinator.run(&mut |batch| {
            if is_doomed {
                return Ok(());
            }
            has_delivered = true;
            deliver(batch)
        });
        let failure = outcome.failure.take();
        let staged = record::record(trace, graph, outcome);

        match failure {
            None if !is_doomed => return Ok(staged),
            Some(Failure::Error(error)) => return Err(error),
            // The rows of a write have gone no further than its session, which can start it again.
            Some(Failure::ServerLost(server)) if has_delivered && graph.write().is_some() => {
                bail!(StaleSnapshot, "Server {server} was lost");
            }
            Some(Failure::ServerLost(server)) if has_delivered => bail!(
                TaskFailed,
                "Server {server} was lost after some rows had been given, so the statement cannot start again"
            ),
            _ => trace.fault_restarts += 1,
        }
        limits.resume();
    }
    bail!(
        TaskFailed,
        "The statement lost a worker {MAX_ATTEMPTS} times"
    );
}

fn planned_server(share: &Share) -> ServerId {
    match share.placement {
        Placement::OnServer(server) => server,
        Placement::AnyServer | Placement::Pruned => unreachable!("a worker has a server"),
    }
}

/// The most workers that the statement has at once on each server.
fn peak_workers(graph: &JobGraph, shares: &[Vec<Share>]) -> Vec<usize> {
    let mut peak = vec![0; graph.servers.count];
    for stage in stages(graph) {
        let mut workers = vec![0; graph.servers.count];
        for share in stage.iter().flat_map(|&job| &shares[job]) {
            let server = planned_server(share);
            workers[server] += 1;
            peak[server] = peak[server].max(workers[server]);
        }
    }
    peak
}
