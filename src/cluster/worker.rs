//! What a worker thread does with a task: it runs the job's plan, stores the slices, and reports.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cpu_time::ThreadTime;

use super::results::TaskSlices;
use super::{Attempt, Dispatch, Failure, RunningQuery, Server, Task, TaskOutput, TaskReport};
use crate::catalog::{ServerId, Servers};
use crate::error::{Error, Result};
use crate::exec::{Consumer, Executor, Flow, Halt, Inputs};
use crate::plan::OperatorId;
use crate::vector::mix;

/// An injected delay sleeps at most this long at a time, so that it notices a cancel.
const DELAY_STEP_US: u64 = 10_000;

/// Runs one attempt at a task, and times it.
pub fn run_task(dispatch: Dispatch, servers: &[Server]) -> TaskReport {
    let Dispatch {
        query,
        task,
        sent_us,
        ..
    } = dispatch;
    let start_us = query.limits.elapsed_us();
    let cpu_clock = ThreadTime::now();

    // A fault of ours must end the statement, and not leave its scheduler waiting for ever.
    let running = RunningTask {
        query: &query,
        task: &task,
        servers,
    };
    let result = catch_unwind(AssertUnwindSafe(|| running.run()))
        .unwrap_or_else(|_| Err(Failure::Error(Error::internal("a task panicked"))));

    let attempt = Attempt {
        server: task.server,
        queued_us: start_us.saturating_sub(sent_us),
        start_us,
        cpu_us: cpu_clock.elapsed().as_micros() as u64,
        end_us: query.limits.elapsed_us(),
    };
    TaskReport {
        job: task.job,
        number: task.number,
        attempt,
        result,
    }
}

struct RunningTask<'a> {
    query: &'a RunningQuery,
    task: &'a Task,
    servers: &'a [Server],
}

impl RunningTask<'_> {
    fn run(&self) -> Result<TaskOutput, Failure> {
        let RunningQuery { graph, limits, .. } = self.query;
        let task = self.task;
        let server = &self.servers[task.server];
        self.inject_delay(server).map_err(Failure::Error)?;

        // Run the job's plan into slices that nobody else can see yet.
        let job = &graph.jobs[task.job];
        let exchange = job
            .exchange()
            .expect("the root job is never sent to a worker");
        let executor = Executor::new(
            &graph.columns,
            self,
            limits,
            &task.shared_builds,
            task.runtime_filters.clone(),
        );
        let mut slices = TaskSlices::new(limits);
        let mut write = |number, rows| slices.write(number, rows, &graph.columns, limits);
        let published_keys = executor
            .exchange_out(&job.plan, exchange, task.granule, &mut write)
            .map_err(failure_of)?;

        // A simulated fault strikes after the work, which is when it costs most.
        if self.is_failure_injected() {
            return Err(Failure::Injected);
        }
        if server.stopped.load(Relaxed) {
            return Err(Failure::ServerLost(task.server));
        }

        let output = TaskOutput {
            slices: slices.references(task.job, task.number, task.server),
            published_keys,
            effects: executor.finish(),
            reads: task.inputs.meter(),
            spilled_bytes: slices.spilled_bytes(),
        };
        server
            .results
            .put(self.query.id, task.job, task.number, slices);
        Ok(output)
    }

    /// Waits for as long as `ALTER SYSTEM DELAY SERVER` has said.
    fn inject_delay(&self, server: &Server) -> Result<()> {
        let limits = &self.query.limits;
        let until_us = limits
            .elapsed_us()
            .saturating_add(server.delay_us.load(Relaxed));
        loop {
            limits.check()?;
            let remaining_us = until_us.saturating_sub(limits.elapsed_us());
            if remaining_us == 0 {
                return Ok(());
            }
            std::thread::sleep(Duration::from_micros(remaining_us.min(DELAY_STEP_US)));
        }
    }

    /// Draws whether this attempt fails. The draw is seeded by the attempt's identity, so a script
    /// fails in the same places on every run.
    fn is_failure_injected(&self) -> bool {
        let mut seed = self.query.id;
        for part in [self.task.job, self.task.number, self.task.attempt] {
            seed = mix(mix(0, seed), part as u64);
        }
        fastrand::Rng::with_seed(seed).f64() < self.query.failure_rate
    }
}

fn failure_of(halt: Halt) -> Failure {
    match halt {
        Halt::Failed(error) => Failure::Error(error),
        Halt::SliceLost(server) => Failure::ServerLost(server),
        Halt::LimitReached(_) => {
            Failure::Error(Error::internal("a LIMIT did not catch its own halt"))
        }
    }
}

impl Inputs for RunningTask<'_> {
    fn server(&self) -> ServerId {
        self.task.server
    }

    fn servers(&self) -> &Servers {
        &self.query.graph.servers
    }

    fn partition(&self, scan: OperatorId) -> Option<usize> {
        self.task.inputs.partition(scan)
    }

    fn read_slices(&self, exchange: OperatorId, consumer: Consumer) -> Flow {
        self.query
            .fetch(self.servers, self.task.inputs.slices(exchange), consumer)
    }

    fn slice_rows(&self, exchange: OperatorId) -> Option<usize> {
        Some(
            self.task
                .inputs
                .slices(exchange)
                .iter()
                .map(|slice| slice.rows)
                .sum(),
        )
    }
}
