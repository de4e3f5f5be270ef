//! Runs a job graph, layer by layer. Three kinds of thread take part:
//!
//! ```text
//! session thread           scheduler thread              worker threads
//! runs the root job  --->  keeps the Schedule     --->   run the other jobs' tasks
//!           which slices?                   a task
//!                    <---                         <---
//!           these slices                    its report
//! ```
//!
//! All decisions are made by [`Schedule`], a state machine that knows nothing of threads. This file
//! only carries messages to and from it.
//!
//! | Module | Job |
//! |---|---|
//! | this file | the scheduler's thread and its messages |
//! | `schedule` | [`Schedule`], which decides what runs when |
//! | `split` | splitting a job into tasks, and finding those that need not run |
//! | `filters` | carrying runtime filters from one job to later ones |
//! | `root` | the root job's one task, which gives the result |
//! | `px` | the other scheduler, which runs the plans of `ob4` above degree 1 as pipelines |
//! | `trace` | the record of what happened in one query |
//! | `footprint` | the partitions and servers that a statement touched, and its round trips |
//! | `commit` | the record of a whole transaction, and the model of its commit |

mod commit;
mod filters;
mod footprint;
mod px;
mod root;
mod schedule;
mod split;
mod trace;

use std::sync::Arc;

use crossbeam::channel::{Receiver, Sender, unbounded};
use parking_lot::Mutex;

use crate::cluster::{Cluster, Dispatch, Event, RunningQuery};
use crate::error::{Result, error};
use crate::exec::Staged;
use crate::plan::JobId;
use crate::stack::STACK_BYTES;
use crate::vector::Batch;
use crate::waiting::receive;
use root::{RootReport, RootTask, SchedulerLink};
use schedule::{ReadySlices, Schedule};

pub use commit::{
    CommitKind, Participant, TWO_PHASE_ROUND_TRIPS, TransactionId, TransactionState,
    TransactionSummary, TransactionTrace,
};
pub use footprint::{Footprint, ServerSet};
pub use px::stages;
pub use trace::{JobTrace, TaskState, TaskTrace, Trace, WriteTrace};

/// The session's settings that the scheduler obeys.
#[derive(Clone, Copy)]
pub struct Settings {
    /// The most tasks that run at once.
    pub degree: usize,
    /// Whether to skip the tasks whose inputs turn out to leave them nothing to give.
    pub dynamic_pruning: bool,
    /// For PX, the batches that a channel holds, and the workers that a server takes before statements queue.
    pub channel_batches: usize,
    pub server_target: usize,
}

/// How far a long statement has got.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, such as `job 2 (1 of 3)` or `bytes loaded`.
    pub label: String,
    /// The tasks or bytes that are done.
    pub done: u64,
    /// The tasks or bytes that there are in all.
    pub total: u64,
}

/// Runs a query, and gives the batches of its result to `deliver`. It returns what the query has
/// staged, and its trace whether or not the query succeeds.
pub fn run(
    cluster: &Cluster,
    query: RunningQuery,
    settings: Settings,
    progress: &Mutex<Option<Progress>>,
    deliver: &mut dyn FnMut(Batch) -> Result<()>,
) -> (Result<Staged>, Trace) {
    if query.graph.is_pipelined {
        return px::run(cluster, &query, settings, progress, deliver);
    }
    let query = Arc::new(query);
    let mut schedule = Schedule::new(query.graph.clone(), settings);

    // A plan with no exchange has no job but the root, and needs no scheduler.
    let root_report = if query.graph.jobs.len() == 1 {
        Ok(RootTask::start(cluster, &query, None).run(deliver))
    } else {
        run_with_scheduler(cluster, &query, &mut schedule, progress, deliver)
    };
    let result = root_report.and_then(|report| schedule.end_root(report));
    let staged = result.map(|()| schedule.take_staged());
    (staged, schedule.into_trace(&query))
}

/// Starts the root job, and then the thread that schedules the others.
fn run_with_scheduler(
    cluster: &Cluster,
    query: &Arc<RunningQuery>,
    schedule: &mut Schedule,
    progress: &Mutex<Option<Progress>>,
    deliver: &mut dyn FnMut(Batch) -> Result<()>,
) -> Result<RootReport> {
    let (event_sender, event_receiver) = unbounded();
    let (answer_sender, answer_receiver) = unbounded();
    let link = SchedulerLink {
        events: event_sender.clone(),
        answers: answer_receiver,
    };
    let root = RootTask::start(cluster, query, Some(link));

    let driver = Driver {
        cluster,
        query,
        progress,
        events: event_sender,
        answers: answer_sender,
    };
    let report = std::thread::scope(|scope| {
        std::thread::Builder::new()
            .name("scheduler".into())
            .stack_size(STACK_BYTES / 16)
            .spawn_scoped(scope, || driver.drive(schedule, event_receiver))
            .map_err(|cause| error!(OutOfMemory, "Cannot start the scheduler thread: {cause}"))?;
        Ok(root.run(deliver))
    });

    // The scheduler thread has ended with the scope, so no task is left to write a slice.
    cluster.free_query(query.id);
    report
}

/// The scheduler thread, which connects a [`Schedule`] to the workers and the root job.
struct Driver<'a> {
    cluster: &'a Cluster,
    query: &'a Arc<RunningQuery>,
    progress: &'a Mutex<Option<Progress>>,
    /// Each task gets a copy of this, to report by.
    events: Sender<Event>,
    answers: Sender<Result<ReadySlices>>,
}

/// A request of the root job's that cannot be answered yet.
#[derive(Clone, Copy)]
struct SliceRequest {
    job: JobId,
    first_task: usize,
}

impl Driver<'_> {
    /// Goes on until the root job has ended and no task is running.
    fn drive(self, schedule: &mut Schedule, events: Receiver<Event>) {
        let mut request: Option<SliceRequest> = None;
        let mut root_has_ended = false;
        schedule.set_servers(self.cluster.running());

        loop {
            // Do all that the schedule now allows.
            self.advance(schedule);
            if let Some(SliceRequest { job, first_task }) = request
                && let Some(answer) = schedule.ready_slices(job, first_task)
            {
                // The root job may have ended since it asked.
                let _ = self.answers.send(answer);
                request = None;
            }
            if root_has_ended && schedule.is_idle() {
                return;
            }

            // Wait for something to happen. After any failure, look again at which servers are up.
            match receive(&events).expect("the driver holds a sender itself") {
                Event::TaskEnded(report) => {
                    if report.result.is_err() {
                        schedule.set_servers(self.cluster.running());
                    }
                    schedule.end_task(*report);
                }
                Event::RootWantsSlices { job, first_task } => {
                    request = Some(SliceRequest { job, first_task })
                }
                Event::RootLostSlices(server) => {
                    schedule.set_servers(self.cluster.running());
                    schedule.lose_server(server);
                }
                Event::RootEnded => {
                    root_has_ended = true;
                    schedule.stop();
                }
            }
        }
    }

    /// Sends the tasks that may start, and frees the slices that have been read.
    fn advance(&self, schedule: &mut Schedule) {
        let limits = &self.query.limits;
        for task in schedule.advance(limits.elapsed_us()) {
            self.cluster.send(Dispatch {
                query: self.query.clone(),
                task,
                sent_us: limits.elapsed_us(),
                scheduler: self.events.clone(),
            });
        }
        for job in schedule.take_consumed_jobs() {
            self.cluster.free_job(self.query.id, job);
        }
        *self.progress.lock() = schedule.progress();
    }
}
