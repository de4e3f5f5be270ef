//! The root job's one task, which runs on the session's thread and gives the result.
//!
//! Any other task is handed its slices when it is made. This one starts before any slice exists, so
//! it asks the scheduler for them as it goes, and can return first rows while tasks still run.

use std::cell::RefCell;
use std::collections::BTreeMap;

use cpu_time::ThreadTime;
use crossbeam::channel::{Receiver, Sender};

use super::schedule::ReadySlices;
use super::split::scanned_partitions;
use crate::catalog::{ServerId, Servers};
use crate::cluster::{
    Attempt, Cluster, Event, RunningQuery, SliceRef, TaskInput, TaskInputs, TaskOutput,
};
use crate::error::{Error, Result};
use crate::exec::{
    Consumer, Executor, Flow, Halt, Inputs, RuntimeFilters, ScanInput, SharedBuilds,
};
use crate::plan::{JobId, OperatorId};
use crate::vector::Batch;
use crate::waiting::receive;

/// Reading a thread's CPU clock is a system call, which would be a tenth of a lookup by key. So a plan of
/// one job that costs less than this is taken to be on a core throughout.
const MIN_CLOCKED_COST: f64 = 20.0;

pub struct RootTask<'a> {
    cluster: &'a Cluster,
    query: &'a RunningQuery,
    /// A plan of one job has no scheduler.
    scheduler: Option<SchedulerLink>,
    start_us: u64,
    /// The partitions that the root job scans itself.
    partitions: TaskInputs,
    /// The slices that it has read, by their `EXCHANGE IN` and the task that wrote them. A recursion
    /// reads the same slices in every round, and they count once.
    slices_read: RefCell<BTreeMap<OperatorId, BTreeMap<usize, SliceRef>>>,
}

/// The channels to and from the scheduler's thread.
pub struct SchedulerLink {
    pub events: Sender<Event>,
    pub answers: Receiver<Result<ReadySlices>>,
}

/// How the root task went. Unlike other tasks, it has figures even when it fails.
pub struct RootReport {
    pub attempt: Attempt,
    pub inputs: TaskInputs,
    pub output: TaskOutput,
    pub result: Result<()>,
}

impl<'a> RootTask<'a> {
    pub fn start(
        cluster: &'a Cluster,
        query: &'a RunningQuery,
        scheduler: Option<SchedulerLink>,
    ) -> Self {
        Self {
            cluster,
            query,
            scheduler,
            partitions: scanned_partitions(query.graph.root(), &[0], None),
            start_us: query.limits.elapsed_us(),
            slices_read: RefCell::default(),
        }
    }

    pub fn run(self, deliver: &mut dyn FnMut(Batch) -> Result<()>) -> RootReport {
        let RunningQuery { graph, limits, .. } = self.query;
        let is_brief = self.scheduler.is_none() && graph.root().plan.cost < MIN_CLOCKED_COST;
        let cpu_clock = (!is_brief).then(ThreadTime::now);

        let shared_builds = SharedBuilds::default();
        let executor = Executor::new(
            &graph.columns,
            &self,
            limits,
            &shared_builds,
            RuntimeFilters::new(),
        );
        let result = match executor.run(&graph.root().plan, &mut |batch| Ok(deliver(batch)?)) {
            Ok(()) => Ok(()),
            Err(Halt::Failed(error)) => Err(error),
            Err(Halt::LimitReached(_) | Halt::Unwanted | Halt::ServerLost(_)) => {
                Err(Error::internal("a halt escaped the root job's operators"))
            }
        };
        let effects = executor.finish();

        // Only now is it known what the task's inputs were.
        let mut inputs = self.partitions.clone();
        for (exchange, slices) in self.slices_read.take() {
            let slices = slices.into_values().collect();
            inputs.0.push((
                exchange,
                TaskInput::Slices {
                    slices,
                    counts_as_traffic: true,
                },
            ));
        }
        let output = TaskOutput {
            effects,
            reads: inputs.meter(),
            ..TaskOutput::default()
        };
        let end_us = limits.elapsed_us();
        let attempt = Attempt {
            server: graph.servers.root(),
            queued_us: 0,
            start_us: self.start_us,
            cpu_us: cpu_clock.map_or(end_us - self.start_us, |clock| {
                clock.elapsed().as_micros() as u64
            }),
            end_us,
        };
        RootReport {
            attempt,
            inputs,
            output,
            result,
        }
    }

    /// Waits until the scheduler has slices of `job` to give, from `first_task` on.
    fn wait_for_slices(&self, job: JobId, first_task: usize) -> Result<ReadySlices> {
        self.tell_scheduler(Event::RootWantsSlices { job, first_task })?;
        receive(&self.link().answers).map_err(|_| scheduler_gone())?
    }

    fn tell_scheduler(&self, event: Event) -> Result<()> {
        self.link().events.send(event).map_err(|_| scheduler_gone())
    }

    fn link(&self) -> &SchedulerLink {
        let link = self.scheduler.as_ref();
        link.expect("a plan that has an exchange has a scheduler")
    }
}

fn scheduler_gone() -> Error {
    Error::internal("the scheduler has gone")
}

/// However the root job ends, the other jobs are no longer needed.
impl Drop for RootTask<'_> {
    fn drop(&mut self) {
        self.query.limits.end();
        if let Some(link) = &self.scheduler {
            // The scheduler's thread may have failed to start.
            let _ = link.events.send(Event::RootEnded);
        }
    }
}

impl Inputs for RootTask<'_> {
    fn server(&self) -> ServerId {
        self.servers().root()
    }

    fn servers(&self) -> &Servers {
        &self.query.graph.servers
    }

    fn scan_input(&self, scan: OperatorId) -> Option<&ScanInput> {
        self.partitions.scan(scan)
    }

    /// Slices come in the order of their tasks, as soon as each task and those before it have finished.
    fn read_slices(&self, exchange: OperatorId, consumer: Consumer) -> Flow {
        let job = self
            .query
            .graph
            .root()
            .child_at(exchange)
            .expect("a job feeds each EXCHANGE IN");
        let mut next_task = Some(0);
        while let Some(first_task) = next_task {
            let ready = self.wait_for_slices(job, first_task)?;
            let flow = self
                .query
                .fetch(self.cluster.servers(), &ready.slices, consumer);

            // If a slice is lost, no row has been pushed. Have it made again, and ask once more.
            if let Err(Halt::ServerLost(server)) = flow {
                self.tell_scheduler(Event::RootLostSlices(server))?;
                continue;
            }

            let mut slices_read = self.slices_read.borrow_mut();
            let by_task = ready.slices.into_iter().map(|slice| (slice.task, slice));
            slices_read.entry(exchange).or_default().extend(by_task);
            flow?;
            next_task = ready.next_task;
        }
        Ok(())
    }

    fn slice_rows(&self, _: OperatorId) -> Option<usize> {
        None
    }
}
