//! What a worker thread does with a task: it runs the job's plan, stores the slices, and reports.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cpu_time::ThreadTime;

use super::results::TaskSlices;
use super::{Attempt, Dispatch, Failure, RunningQuery, Server, Task, TaskOutput, TaskReport};
use crate::catalog::{ServerId, Servers};
use crate::error::Error;
use crate::exec::{Consumer, Executor, Flow, Halt, Inputs, ScanInput};
use crate::plan::OperatorId;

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
        server.inject_delay(limits).map_err(Failure::Error)?;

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
        let mut write = |number, rows| Ok(slices.write(number, rows, &graph.columns, limits)?);
        let published_keys = executor
            .exchange_out(&job.plan, exchange, task.granule, &mut write)
            .map_err(failure_of)?;

        // A simulated fault strikes after the work, which is when it costs most.
        if self.is_failure_injected() {
            return Err(Failure::Injected);
        }
        if server.is_stopped() {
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

    /// Draws whether this attempt fails.
    fn is_failure_injected(&self) -> bool {
        self.query
            .draws_failure(&[self.task.job, self.task.number, self.task.attempt])
    }
}

fn failure_of(halt: Halt) -> Failure {
    match halt {
        Halt::Failed(error) => Failure::Error(error),
        Halt::ServerLost(server) => Failure::ServerLost(server),
        Halt::LimitReached(_) | Halt::Unwanted => {
            Failure::Error(Error::internal("a halt escaped the task's operators"))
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

    fn scan_input(&self, scan: OperatorId) -> Option<&ScanInput> {
        self.task.inputs.scan(scan)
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
