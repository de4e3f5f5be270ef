//! Runs a job graph. The root job runs on the session's thread, and a scheduler thread sends the
//! other jobs' tasks to the servers, one job at a time.
//!
//! The decisions are all in [`Schedule`], which has no threads. This file only carries messages.

mod root;
mod schedule;
mod split;
mod trace;

use std::sync::Arc;

use crossbeam::channel::{Receiver, Sender, unbounded};
use parking_lot::Mutex;

use crate::cluster::{Cluster, Event, Statement, Task};
use crate::error::{Error, Result, error};
use crate::stack::STACK_BYTES;
use crate::vector::Batch;
use root::Root;
use schedule::{Answer, Schedule};

pub use trace::{JobTrace, TaskState, TaskTrace, Trace};

#[derive(Clone, Copy)]
pub struct Settings {
    pub degree: usize,
    pub dynamic_pruning: bool,
}

/// How far a long statement has got.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, such as `job 2` or `loading`.
    pub label: String,
    /// The tasks or bytes that are done.
    pub done: u64,
    /// All of them.
    pub total: u64,
}

/// Gives the result's batches to `sink`. There is a trace however the statement ends.
pub fn run(
    cluster: &Cluster,
    statement: Statement,
    settings: Settings,
    progress: &Mutex<Option<Progress>>,
    sink: &mut dyn FnMut(Batch) -> Result<()>,
) -> (Result<()>, Trace) {
    let statement = Arc::new(statement);
    let mut schedule = Schedule::new(statement.graph.clone(), settings, cluster.workers);
    let ((events, inbox), (answers, answered)) = (unbounded(), unbounded());
    let root = Root::start(cluster, &statement, events.clone(), answered);
    let report = std::thread::scope(|scope| {
        if statement.graph.jobs.len() > 1 {
            let driver = Driver {
                cluster,
                statement: &statement,
                progress,
                events,
                answers,
            };
            let thread = std::thread::Builder::new()
                .name("scheduler".into())
                .stack_size(STACK_BYTES / 16);
            let started = thread.spawn_scoped(scope, || driver.drive(&mut schedule, inbox));
            started.map_err(|cause| {
                error!(OutOfMemory, "Cannot start the scheduler thread: {cause}")
            })?;
        }
        Ok::<_, Error>(root.run(sink))
    });
    cluster.free(statement.id, None);
    let result = report.and_then(|report| schedule.end_root(report));
    (result, schedule.into_trace(&statement))
}

struct Driver<'a> {
    cluster: &'a Cluster,
    statement: &'a Arc<Statement>,
    progress: &'a Mutex<Option<Progress>>,
    events: Sender<Event>,
    answers: Sender<Answer>,
}

impl Driver<'_> {
    /// Goes on until the root job has ended and no task is running.
    fn drive(self, schedule: &mut Schedule, inbox: Receiver<Event>) {
        let (limits, mut wanted, mut root_ended) = (&self.statement.limits, None, false);
        schedule.set_servers(self.cluster.running());
        loop {
            for work in schedule.advance(limits.clock()) {
                self.cluster.send(Task {
                    statement: self.statement.clone(),
                    work,
                    sent_us: limits.clock(),
                    scheduler: self.events.clone(),
                });
            }
            schedule
                .take_spent()
                .into_iter()
                .for_each(|job| self.cluster.free(self.statement.id, Some(job)));
            *self.progress.lock() = schedule.progress();
            if let Some(answer) = wanted.and_then(|(job, from)| schedule.answer(job, from)) {
                wanted = None;
                let _ = self.answers.send(answer);
            }
            if root_ended && schedule.is_idle() {
                return;
            }
            match inbox.recv().unwrap_or(Event::RootEnded) {
                Event::Ended(report) => {
                    if report.result.is_err() {
                        schedule.set_servers(self.cluster.running());
                    }
                    schedule.end_task(*report);
                }
                Event::Wanted(job, from) => wanted = Some((job, from)),
                Event::Lost(server) => {
                    schedule.set_servers(self.cluster.running());
                    schedule.lose(server);
                }
                Event::RootEnded => {
                    root_ended = true;
                    schedule.stop();
                }
            }
        }
    }
}
