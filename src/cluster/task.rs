//! The messages between a scheduler and the workers: a task goes out, and a report comes back.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossbeam::channel::Sender;

use super::{Server, SliceRef};
use crate::catalog::ServerId;
use crate::error::Error;
use crate::exec::{
    Coalescer, Consumer, Effects, Flow, Halt, PublishedKeys, RuntimeFilters, ScanInput,
    SharedBuilds, StatementLimits,
};
use crate::plan::{Granule, JobGraph, JobId, OperatorId};
use crate::vector::mix;

pub type QueryId = u64;

/// What all the tasks of one query share.
pub struct RunningQuery {
    pub id: QueryId,
    pub graph: Arc<JobGraph>,
    pub limits: Arc<StatementLimits>,
    /// The chance that an attempt at a task is made to fail, from `shoal_task_failure_rate`.
    pub failure_rate: f64,
}

/// The message that a worker gets. The worker knows nothing else about the query.
pub struct Dispatch {
    pub query: Arc<RunningQuery>,
    pub task: Task,
    /// When it was sent, by the statement's clock.
    pub sent_us: u64,
    /// Where to report.
    pub scheduler: Sender<Event>,
}

/// One job's plan, to be run on one share of its inputs.
pub struct Task {
    pub job: JobId,
    /// The task's number within its job.
    pub number: usize,
    /// The first of its granules.
    pub granule: Granule,
    /// Which attempt at the task this is, counted from 1.
    pub attempt: usize,
    pub server: ServerId,
    pub inputs: TaskInputs,
    /// The runtime filters of the jobs that have finished.
    pub runtime_filters: RuntimeFilters,
    pub shared_builds: Arc<SharedBuilds>,
}

/// What each scan and `EXCHANGE IN` of a task reads. A scan that is not listed reads nothing.
#[derive(Clone, Default)]
pub struct TaskInputs(pub Vec<(OperatorId, TaskInput)>);

#[derive(Clone, Debug)]
pub enum TaskInput {
    Scan(ScanInput),
    Slices {
        slices: Arc<[SliceRef]>,
        /// Whether the bytes count as this task's traffic. A broadcast crosses to a server only
        /// once, so it counts for the first task there and not for the rest.
        counts_as_traffic: bool,
    },
}

impl TaskInputs {
    fn of(&self, operator: OperatorId) -> Option<&TaskInput> {
        let (_, input) = self.0.iter().find(|(reader, _)| *reader == operator)?;
        Some(input)
    }

    /// What a scan reads, if it reads anything.
    pub fn scan(&self, scan: OperatorId) -> Option<&ScanInput> {
        match self.of(scan)? {
            TaskInput::Scan(input) => Some(input),
            TaskInput::Slices { .. } => unreachable!("a scan reads no slices"),
        }
    }

    /// The slices that an `EXCHANGE IN` reads.
    pub fn slices(&self, exchange: OperatorId) -> &[SliceRef] {
        match self.of(exchange) {
            Some(TaskInput::Slices { slices, .. }) => slices,
            _ => unreachable!("every EXCHANGE IN of a task is given its slices"),
        }
    }

    /// What the task reads from slices. It is taken to fetch them all, though a LIMIT or an empty
    /// hash table may spare it the use of some.
    pub fn meter(&self) -> ReadMeter {
        let mut meter = ReadMeter::default();
        for (exchange, input) in &self.0 {
            let TaskInput::Slices {
                slices,
                counts_as_traffic,
            } = input
            else {
                continue;
            };
            for slice in slices.iter() {
                let bytes = if *counts_as_traffic { slice.bytes } else { 0 };
                meter.rows += slice.rows;
                *meter.bytes.entry((*exchange, slice.server)).or_default() += bytes;
            }
        }
        meter
    }
}

/// What a scheduler waits for.
pub enum Event {
    TaskEnded(Box<TaskReport>),
    /// The root job asks for the slices of a job's tasks, from one task on.
    RootWantsSlices {
        job: JobId,
        first_task: usize,
    },
    /// The root job has found that this server has lost its slices.
    RootLostSlices(ServerId),
    RootEnded,
}

/// How one attempt at a task went.
pub struct TaskReport {
    pub job: JobId,
    pub number: usize,
    pub attempt: Attempt,
    pub result: Result<TaskOutput, Failure>,
}

/// Where and when one attempt at a task ran. Times are in microseconds, by the statement's clock.
#[derive(Clone, Debug, Default)]
pub struct Attempt {
    pub server: ServerId,
    /// How long it waited for a worker.
    pub queued_us: u64,
    pub start_us: u64,
    pub end_us: u64,
    /// How long its thread was really on a core.
    pub cpu_us: u64,
}

/// What a task that succeeded has left, and what it measured.
#[derive(Default)]
pub struct TaskOutput {
    pub slices: Vec<SliceRef>,
    pub published_keys: Vec<PublishedKeys>,
    pub effects: Effects,
    pub reads: ReadMeter,
    pub spilled_bytes: usize,
}

#[derive(Clone)]
pub enum Failure {
    /// The statement has failed, and another attempt would fail in the same way.
    Error(Error),
    /// The attempt was made to fail, and another may not be.
    Injected,
    /// This server has stopped. It is the task's own, or one that the task read from.
    ServerLost(ServerId),
}

/// What a task has read from slices.
#[derive(Default)]
pub struct ReadMeter {
    pub rows: usize,
    /// The bytes, by the `EXCHANGE IN` that read them and the server that held them.
    pub bytes: BTreeMap<(OperatorId, ServerId), usize>,
}

impl RunningQuery {
    /// Draws whether an attempt is made to fail. The draw is seeded by the attempt's `identity`, so a
    /// script fails in the same places on every run.
    pub fn draws_failure(&self, identity: &[usize]) -> bool {
        let mut seed = self.id;
        for &part in identity {
            seed = mix(mix(0, seed), part as u64);
        }
        fastrand::Rng::with_seed(seed).f64() < self.failure_rate
    }

    /// Pushes the rows of `slices`, from the servers that hold them. If one is lost, it fails before
    /// it has pushed any, so that the caller can safely ask again.
    pub fn fetch(&self, servers: &[Server], slices: &[SliceRef], consumer: Consumer) -> Flow {
        let mut sources = Vec::with_capacity(slices.len());
        for slice in slices {
            let source = servers[slice.server].results.get(self.id, slice);
            sources.push(source.ok_or(Halt::ServerLost(slice.server))?);
        }

        let mut coalescer = Coalescer::new(self.limits.batch_rows / 4);
        for (source, slice) in sources.iter().zip(slices) {
            source.read(slice.number, &mut |batch| coalescer.push(batch, consumer))?;
        }
        coalescer.flush(consumer)
    }
}
