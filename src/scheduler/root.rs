//! The root job's one task. It begins before any slice exists, so it asks the scheduler for them.

use std::cell::RefCell;
use std::collections::BTreeMap;

use cpu_time::ThreadTime;
use crossbeam::channel::{Receiver, Sender};

use super::schedule::Answer;
use super::split::partitions_in;
use crate::cluster::{Attempt, Cluster, Event, Input, Meter, Output, SliceRef, Statement};
use crate::error::{Error, Result};
use crate::exec::{Executor, Filters, Flow, Halt, Inputs, SharedTables, Sink};
use crate::plan::OperatorId;
use crate::vector::Batch;

pub struct Root<'a> {
    cluster: &'a Cluster,
    statement: &'a Statement,
    scheduler: Sender<Event>,
    answers: Receiver<Answer>,
    start_us: u64,
    partitions: Vec<(OperatorId, Input)>,
    /// By exchange and task. A recursion reads the same slices again, and they count once.
    read: RefCell<BTreeMap<OperatorId, BTreeMap<usize, SliceRef>>>,
}

pub struct RootReport {
    pub attempt: Attempt,
    pub inputs: Vec<(OperatorId, Input)>,
    pub output: Output,
    pub result: Result<()>,
}

impl<'a> Root<'a> {
    pub fn start(
        cluster: &'a Cluster,
        statement: &'a Statement,
        scheduler: Sender<Event>,
        answers: Receiver<Answer>,
    ) -> Self {
        let partitions = partitions_in(&statement.graph.jobs[0], 0);
        Self {
            cluster,
            statement,
            scheduler,
            answers,
            start_us: statement.limits.clock(),
            partitions,
            read: RefCell::default(),
        }
    }

    pub fn run(self, sink: &mut dyn FnMut(Batch) -> Result<()>) -> RootReport {
        let (Statement { graph, limits, .. }, shared, cpu) =
            (self.statement, SharedTables::default(), ThreadTime::now());
        let executor = Executor::new(&graph.columns, &self, limits, &shared, Filters::new());
        let result = executor
            .run(&graph.jobs[0].plan, &mut |batch| Ok(sink(batch)?))
            .map_err(|halt| match halt {
                Halt::Failed(error) => error,
                _ => Error::internal("the root job stopped for no reason"),
            });
        let (profile, mut meter, mut inputs) = (
            executor.into_profile(),
            Meter::default(),
            self.partitions.clone(),
        );
        for (exchange, slices) in self.read.take() {
            slices
                .values()
                .for_each(|slice| meter.count(exchange, slice, true));
            inputs.push((
                exchange,
                Input::Slices {
                    slices: slices.into_values().collect(),
                    counted: true,
                },
            ));
        }
        let (server, cpu_us) = (graph.servers.root(), cpu.elapsed().as_micros() as u64);
        let attempt = Attempt {
            server,
            queued_us: 0,
            start_us: self.start_us,
            end_us: limits.clock(),
            cpu_us,
        };
        RootReport {
            attempt,
            inputs,
            output: Output {
                profile,
                meter,
                ..Output::default()
            },
            result,
        }
    }
}

/// However the root job ends, the other jobs are no longer needed.
impl Drop for Root<'_> {
    fn drop(&mut self) {
        self.statement.limits.end();
        let _ = self.scheduler.send(Event::RootEnded);
    }
}

impl Inputs for Root<'_> {
    fn partition(&self, scan: OperatorId) -> Option<usize> {
        self.partitions.iter().find_map(|(own, input)| {
            if let (true, Input::Partition(at)) = (*own == scan, input) {
                Some(*at)
            } else {
                None
            }
        })
    }

    /// Slices come in task order, as soon as each task and those before it have finished.
    fn read(&self, exchange: OperatorId, sink: Sink) -> Flow {
        let gone = || Error::internal("the scheduler has gone");
        let job = self.statement.graph.jobs[0]
            .child_at(exchange)
            .ok_or_else(gone)?;
        let mut from = Some(0);
        while let Some(task) = from {
            self.scheduler
                .send(Event::Wanted(job, task))
                .map_err(|_| gone())?;
            let (slices, next) = self.answers.recv().map_err(|_| gone())??;
            match self.statement.fetch(self.cluster.servers(), &slices, sink) {
                Err(Halt::Lost(server)) => self
                    .scheduler
                    .send(Event::Lost(server))
                    .map_err(|_| gone())?,
                flow => {
                    self.read
                        .borrow_mut()
                        .entry(exchange)
                        .or_default()
                        .extend(slices.into_iter().map(|slice| (slice.task, slice)));
                    flow?;
                    from = next;
                }
            }
        }
        Ok(())
    }

    fn rows(&self, _: OperatorId) -> Option<usize> {
        None
    }
}
