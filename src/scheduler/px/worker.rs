//! One PX worker, which runs its job's plan once over its share. The root job is a worker too: OceanBase
//! calls it the query coordinator.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cpu_time::ThreadTime;

use super::channels::{Inbox, Origin, Outbox};
use crate::catalog::{ServerId, Servers};
use crate::cluster::{Attempt, Failure, RunningQuery, Server, TaskInputs, TaskOutput};
use crate::error::{Error, Result};
use crate::exec::{
    Consumer, Executor, Flow, Halt, Inputs, PublishedKeys, RuntimeFilters, ScanInput, SharedBuilds,
};
use crate::plan::{JobId, OperatorId, ROOT_JOB};
use crate::vector::Batch;

pub struct Worker<'a> {
    pub query: &'a RunningQuery,
    pub job: JobId,
    pub server: ServerId,
    pub partitions: &'a TaskInputs,
    pub inbox: &'a Inbox,
    /// The number of its job's children whose exchanges it has come to or passed.
    pub children_reached: Cell<usize>,
    pub notify: &'a dyn Fn(Notice),
}

/// What a worker tells the coordinator while it runs.
pub enum Notice {
    /// It has come to this `EXCHANGE IN`, or has passed it.
    Arrived(OperatorId),
    /// It is the root job's, and is about to read the rows of this job.
    Wanted(JobId),
    Keys(PublishedKeys),
}

/// How a worker's run went.
pub struct WorkerReport {
    pub attempt: Attempt,
    pub output: TaskOutput,
    pub result: Result<Ending, Failure>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It has given all its rows.
    Complete,
    /// It has stopped early, because nobody wanted any more.
    Unwanted,
}

impl Worker<'_> {
    /// Runs the root job, and gives its rows to `deliver`.
    pub fn run_root(&self, deliver: &mut dyn FnMut(Batch) -> Result<()>) -> WorkerReport {
        self.measure(
            &SharedBuilds::default(),
            RuntimeFilters::new(),
            |executor| {
                let plan = &self.query.graph.root().plan;
                executor.run(plan, &mut |batch| Ok(deliver(batch)?))?;
                Ok(Vec::new())
            },
        )
    }

    /// Runs any other job on `host`, and sends its rows to `outbox`.
    pub fn run(
        &self,
        host: &Server,
        builds: &SharedBuilds,
        filters: RuntimeFilters,
        outbox: &mut Outbox,
    ) -> WorkerReport {
        let RunningQuery { graph, limits, .. } = self.query;
        let job = &graph.jobs[self.job];
        let exchange = job.exchange().expect("a child job ends in an exchange");
        let origin = Origin {
            server: self.server,
            columns: &graph.columns,
            limits,
        };
        let check_host = || {
            if host.is_stopped() {
                return Err(Halt::ServerLost(self.server));
            }
            Ok(())
        };

        // A job that the root job does not read sends nothing while it has any use for its channels.
        let may_lack_reader = job.parent() != Some(ROOT_JOB);
        let mut send = |slice: usize, rows: Batch| {
            check_host()?;
            if may_lack_reader {
                self.reach(OperatorId::MAX);
            }
            outbox.send(slice, rows, origin)
        };

        self.measure(builds, filters, |executor| {
            // A fault of ours must end the statement, and not leave the other workers waiting for ever.
            let work = AssertUnwindSafe(|| {
                host.inject_delay(limits)?;
                let keys = executor.exchange_out(&job.plan, exchange, 0, &mut send)?;
                check_host()?;
                Ok(keys)
            });
            catch_unwind(work).unwrap_or_else(|_| Err(Error::internal("a worker panicked").into()))
        })
    }

    fn measure(
        &self,
        builds: &SharedBuilds,
        filters: RuntimeFilters,
        work: impl FnOnce(&Executor) -> Flow<Vec<PublishedKeys>>,
    ) -> WorkerReport {
        let RunningQuery { graph, limits, .. } = self.query;
        let start_us = limits.elapsed_us();
        let cpu_clock = ThreadTime::now();
        let executor = Executor::new(&graph.columns, self, limits, builds, filters);

        let mut output = TaskOutput::default();
        let result = match work(&executor) {
            Ok(keys) => {
                output.published_keys = keys;
                Ok(Ending::Complete)
            }
            Err(Halt::Unwanted) => Ok(Ending::Unwanted),
            Err(Halt::LimitReached(_)) => Err(Failure::Error(Error::internal(
                "a LIMIT did not catch its own halt",
            ))),
            Err(Halt::ServerLost(server)) => Err(Failure::ServerLost(server)),
            Err(Halt::Failed(error)) => Err(Failure::Error(error)),
        };
        if result.is_ok() {
            self.reach(OperatorId::MAX);
        }
        output.effects = executor.finish();
        output.reads = self.inbox.meter.take();

        let attempt = Attempt {
            server: self.server,
            queued_us: 0,
            start_us,
            cpu_us: cpu_clock.elapsed().as_micros() as u64,
            end_us: limits.elapsed_us(),
        };
        WorkerReport {
            attempt,
            output,
            result,
        }
    }
}

impl Inputs for Worker<'_> {
    fn server(&self) -> ServerId {
        self.server
    }

    fn servers(&self) -> &Servers {
        &self.query.graph.servers
    }

    fn scan_input(&self, scan: OperatorId) -> Option<&ScanInput> {
        self.partitions.scan(scan)
    }

    fn reach(&self, operator: OperatorId) {
        let children = &self.query.graph.jobs[self.job].children;
        while let Some(child) = children.get(self.children_reached.get())
            && child.exchange_in <= operator
        {
            self.children_reached.set(self.children_reached.get() + 1);
            (self.notify)(Notice::Arrived(child.exchange_in));
        }
        self.inbox.close_before(operator);
    }

    fn publish(&self, keys: PublishedKeys) {
        (self.notify)(Notice::Keys(keys));
    }

    fn read_slices(&self, exchange: OperatorId, consumer: Consumer) -> Flow {
        if self.job == ROOT_JOB {
            let child = self.query.graph.root().child_at(exchange);
            (self.notify)(Notice::Wanted(child.expect("a job feeds each EXCHANGE IN")));
        }
        self.inbox.read(exchange, &self.query.limits, consumer)
    }

    fn slice_rows(&self, _: OperatorId) -> Option<usize> {
        None
    }
}
