//! What a worker thread does with a task.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cpu_time::ThreadTime;

use super::results::TaskSlices;
use super::{Attempt, Failure, Input, Meter, Output, Report, Server, Statement, Task, Work};
use crate::error::Error;
use crate::exec::{Executor, Flow, Halt, Inputs, Sink};
use crate::plan::OperatorId;
use crate::vector::mix;

pub fn work_on(
    Task {
        statement,
        work,
        sent_us,
        ..
    }: Task,
    servers: &[Server],
) -> Report {
    let (start_us, cpu) = (statement.limits.clock(), ThreadTime::now());
    // A fault of ours must end the statement, not leave its scheduler waiting.
    let result = catch_unwind(AssertUnwindSafe(|| {
        Running {
            statement: &statement,
            work: &work,
            servers,
        }
        .run()
    }));
    let result = result.unwrap_or_else(|_| Err(Failure::Error(Error::internal("a task panicked"))));
    let (cpu_us, end_us) = (cpu.elapsed().as_micros() as u64, statement.limits.clock());
    let attempt = Attempt {
        server: work.server,
        queued_us: start_us.saturating_sub(sent_us),
        start_us,
        end_us,
        cpu_us,
    };
    Report {
        job: work.job,
        number: work.number,
        attempt,
        result,
    }
}

struct Running<'a> {
    statement: &'a Statement,
    work: &'a Work,
    servers: &'a [Server],
}

impl Running<'_> {
    fn run(&self) -> Result<Output, Failure> {
        let (
            Statement {
                id, graph, limits, ..
            },
            work,
        ) = (self.statement, self.work);
        let (job, server) = (&graph.jobs[work.job], &self.servers[work.server]);
        let exchange = job
            .exchange()
            .ok_or_else(|| Failure::Error(Error::internal("the root job was sent to a worker")))?;
        self.dawdle(server).map_err(Failure::Error)?;
        let executor = Executor::new(
            &graph.columns,
            self,
            limits,
            &work.shared,
            work.filters.clone(),
        );
        let mut slices = TaskSlices::new(limits);
        let keys = executor.exchange_out(&job.plan, exchange, &mut |number, rows| {
            slices.write(number, rows, &graph.columns, limits)
        });
        let keys = keys.map_err(|halt| match halt {
            Halt::Failed(error) => Failure::Error(error),
            Halt::Lost(server) => Failure::Lost(server),
            Halt::Satisfied(_) => Failure::Error(Error::internal("a LIMIT's stop escaped it")),
        })?;
        if self.is_unlucky() {
            return Err(Failure::Injected);
        } else if server.stopped.load(Relaxed) {
            return Err(Failure::Lost(work.server));
        }
        let (references, spilled_bytes) = (
            slices.references(work.job, work.number, work.server),
            slices.spilled_bytes(),
        );
        server.results.put(*id, work.job, work.number, slices);
        Ok(Output {
            slices: references,
            keys,
            profile: executor.into_profile(),
            meter: self.meter(),
            spilled_bytes,
        })
    }

    /// A slow server's wait, in steps short enough to notice a cancel.
    fn dawdle(&self, server: &Server) -> Result<(), Error> {
        let limits = &self.statement.limits;
        let until = limits.clock().saturating_add(server.delay.load(Relaxed));
        limits.check()?;
        while let Some(left @ 1..) = until.checked_sub(limits.clock()) {
            std::thread::sleep(Duration::from_micros(left.min(10_000)));
            limits.check()?;
        }
        Ok(())
    }

    /// Seeded by the attempt, so that a script fails in the same places on every run.
    fn is_unlucky(&self) -> bool {
        let seed = [self.work.job, self.work.number, self.work.attempt]
            .into_iter()
            .fold(self.statement.id, |seed, part| {
                mix(mix(0, seed), part as u64)
            });
        fastrand::Rng::with_seed(seed).f64() < self.statement.failure_rate
    }

    /// A task is taken to pull all of its slices, though a LIMIT or an empty table may spare it the use of some.
    fn meter(&self) -> Meter {
        let mut meter = Meter::default();
        for (exchange, input) in &self.work.inputs {
            if let Input::Slices { slices, counted } = input {
                slices
                    .iter()
                    .for_each(|slice| meter.count(*exchange, slice, *counted));
            }
        }
        meter
    }

    fn input(&self, operator: OperatorId) -> Option<&Input> {
        self.work
            .inputs
            .iter()
            .find(|(own, _)| *own == operator)
            .map(|(_, input)| input)
    }

    fn slices(&self, exchange: OperatorId) -> &[super::SliceRef] {
        if let Some(Input::Slices { slices, .. }) = self.input(exchange) {
            slices
        } else {
            &[]
        }
    }
}

impl Inputs for Running<'_> {
    fn partition(&self, scan: OperatorId) -> Option<usize> {
        if let Input::Partition(partition) = self.input(scan)? {
            Some(*partition)
        } else {
            None
        }
    }

    fn read(&self, exchange: OperatorId, sink: Sink) -> Flow {
        self.statement
            .fetch(self.servers, self.slices(exchange), sink)
    }

    fn rows(&self, exchange: OperatorId) -> Option<usize> {
        Some(self.slices(exchange).iter().map(|slice| slice.rows).sum())
    }
}
