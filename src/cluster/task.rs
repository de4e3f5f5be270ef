//! The messages between a scheduler and the workers.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossbeam::channel::Sender;

use super::{Server, SliceRef};
use crate::catalog::ServerId;
use crate::error::Error;
use crate::exec::{Coalescer, Filters, Flow, Halt, Limits, Profile, SharedTables, Sink, Written};
use crate::plan::{JobGraph, JobId, OperatorId};

pub type QueryId = u64;

/// What all of a statement's tasks share.
pub struct Statement {
    pub id: QueryId,
    pub graph: Arc<JobGraph>,
    pub limits: Arc<Limits>,
    /// The chance that an attempt at a task fails.
    pub failure_rate: f64,
}

/// A task as a worker gets it. It knows nothing else.
pub struct Task {
    pub statement: Arc<Statement>,
    pub work: Work,
    /// By the statement's clock.
    pub sent_us: u64,
    pub scheduler: Sender<Event>,
}

pub struct Work {
    pub job: JobId,
    pub number: usize,
    /// Counted from 1.
    pub attempt: usize,
    pub server: ServerId,
    pub inputs: Vec<(OperatorId, Input)>,
    pub filters: Filters,
    pub shared: Arc<SharedTables>,
}

#[derive(Clone, Debug)]
pub enum Input {
    Partition(usize),
    /// A broadcast crosses to a server once, so only the first task there has it `counted`.
    Slices {
        slices: Arc<[SliceRef]>,
        counted: bool,
    },
}

/// What a scheduler waits for.
pub enum Event {
    Ended(Box<Report>),
    /// The root job wants the slices of a job's tasks, from this one on.
    Wanted(JobId, usize),
    /// The root job has found that a server lost its slices.
    Lost(ServerId),
    RootEnded,
}

pub struct Report {
    pub job: JobId,
    pub number: usize,
    pub attempt: Attempt,
    pub result: Result<Output, Failure>,
}

/// One run of a task. Times are in microseconds, by the statement's clock.
#[derive(Clone, Debug, Default)]
pub struct Attempt {
    pub server: ServerId,
    pub queued_us: u64,
    pub start_us: u64,
    pub end_us: u64,
    pub cpu_us: u64,
}

#[derive(Default)]
pub struct Output {
    pub slices: Vec<SliceRef>,
    pub keys: Written,
    pub profile: Profile,
    pub meter: Meter,
    pub spilled_bytes: usize,
}

pub enum Failure {
    /// Another attempt would fail the same way.
    Error(Error),
    /// It was made to fail, and another attempt may not be.
    Injected,
    /// This server, its own or one that it read from, has stopped.
    Lost(ServerId),
}

/// What a task has read from slices. Every slice is fetched through here.
#[derive(Default)]
pub struct Meter {
    pub rows: usize,
    /// By the `EXCHANGE IN` that read them and the server that held them.
    pub bytes: BTreeMap<(OperatorId, ServerId), usize>,
}

impl Meter {
    pub fn count(&mut self, exchange: OperatorId, slice: &SliceRef, counted: bool) {
        self.rows += slice.rows;
        *self.bytes.entry((exchange, slice.server)).or_default() +=
            if counted { slice.bytes } else { 0 };
    }
}

impl Statement {
    /// Gives the rows of `slices`, from the servers that hold them, or fails before giving any.
    pub fn fetch(&self, servers: &[Server], slices: &[SliceRef], sink: Sink) -> Flow {
        let held = slices.iter().map(|slice| {
            servers[slice.server]
                .results
                .get(self.id, slice)
                .ok_or(Halt::Lost(slice.server))
        });
        let mut coalescer = Coalescer::new(self.limits.batch_rows / 4);
        for (written, slice) in held.collect::<Flow<Vec<_>>>()?.iter().zip(slices) {
            written.read(slice.number, &mut |batch| coalescer.push(batch, sink))?;
        }
        coalescer.flush(sink)
    }
}
