//! The record of what happened in one query. The `sys` tables, the printed trace and the exports are
//! all views of it. Times are in microseconds since the statement began.
//!
//! The lists of a small statement's trace are inline. The history keeps a trace for a thousand statements,
//! and as separate allocations they would scatter the allocator's free lists over memory that is not in cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::filters::FilterShare;
use super::{Footprint, TransactionId};
use crate::catalog::{PartitionRef, PartitionWork, ServerId};
use crate::cluster::{Attempt, QueryId, TaskOutput};
use crate::error::{Code, Result};
use crate::exec::{Effects, OperatorStats};
use crate::plan::{Granule, Job, JobGraph, JobId, OperatorId, PlanRules, ROOT_JOB};

#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub id: QueryId,
    pub sql: String,
    /// How the query as a whole ended.
    pub state: TaskState,
    pub elapsed_us: u64,
    pub peak_memory: usize,
    /// The most memory that rows took on their way between jobs, in slices or in channels.
    pub peak_in_flight: usize,
    pub rules: PlanRules,
    /// Whether PX ran it. If so, it may have queued for workers, and have started again after faults.
    pub is_pipelined: bool,
    pub admission_wait_us: u64,
    pub fault_restarts: usize,
    /// The number of servers, and of workers on each.
    pub servers: usize,
    pub workers: usize,
    pub degree: usize,
    pub jobs: SmallVec<[JobTrace; 1]>,
    /// Each operator's figures over all tasks, by the operator's id.
    pub operators: SmallVec<[OperatorStats; 3]>,
    /// The bytes of slices, calls and writes, by the server that had them and the server that got them.
    pub traffic: BTreeMap<(ServerId, ServerId), usize>,
    /// The partitions that tasks read by calls, by their identities.
    pub called: BTreeMap<(usize, usize), PartitionRef>,
    /// The statement's last job, if it writes or locks rows. It is in no plan, since its tasks are
    /// known only once the rows are. There is one for each partition.
    pub writes: SmallVec<[WriteTrace; 2]>,
    pub write_operator: Option<OperatorId>,
    /// The bytes of the result that went back to the server that forwarded the statement.
    pub forwarded_bytes: usize,
    /// How long the statement waited for locks, and how often it then had to start again.
    pub lock_wait_us: u64,
    pub restarts: usize,
    /// Whether the plan came from the session's plan cache.
    pub is_cached: bool,
    pub footprint: Footprint,
    pub session: u64,
    pub transaction: TransactionId,
    /// The hash of the statement's shape.
    pub digest: Arc<str>,
}

/// What a statement did to one partition, besides scanning it.
#[derive(Clone, Debug)]
pub struct WriteTrace {
    pub work: PartitionWork,
    /// When its task ran. A partition whose rows were only locked or checked has no task.
    pub attempt: Option<Attempt>,
    /// The bytes that crossed servers to reach it or its copies, or to come back from it.
    pub bytes_remote: usize,
}

#[derive(Clone, Debug)]
pub struct JobTrace {
    pub parent: Option<JobId>,
    pub operators: SmallVec<[OperatorId; 4]>,
    /// The partitions that were ruled out at planning, and so never had a task.
    pub pruned_static: usize,
    /// The most rounds of calls to other servers that any one of its tasks has made.
    pub call_rounds: usize,
    pub start_us: u64,
    pub end_us: u64,
    /// It is empty if the statement ended before the job began.
    pub tasks: SmallVec<[TaskTrace; 1]>,
}

#[derive(Clone, Debug)]
pub struct TaskTrace {
    /// The partition or hash bucket that the task works on, or the first of them.
    pub granule: Granule,
    /// The server of its last attempt, or the one that it was made for.
    pub server: ServerId,
    /// The names of its partitions and slices.
    pub inputs: String,
    pub state: TaskState,
    /// For a pruned task, the scans and exchanges that had no rows.
    pub empty_inputs: Vec<OperatorId>,
    pub attempts: SmallVec<[Attempt; 1]>,
    /// The rows that it scanned or read from slices, and those that it gave.
    pub rows_in: usize,
    pub rows_out: usize,
    /// The bytes of slices that it read from its own server, and from others.
    pub bytes_local: usize,
    pub bytes_remote: usize,
    /// The part of `bytes_remote` that is runtime filters, and not slices.
    pub bytes_filters: usize,
    /// The logical bytes of the slices that it wrote, and the bytes of its spill file.
    pub bytes_written: usize,
    pub bytes_spilled: usize,
    /// Under PX, how long it waited for rows from a channel, and for room in one.
    pub receive_wait_us: u64,
    pub send_wait_us: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TaskState {
    #[default]
    Finished,
    /// Dynamic pruning found that it could give no rows, so it never ran.
    Pruned,
    Failed,
    /// It was interrupted, or the statement ended before its turn.
    Cancelled,
}

impl TaskState {
    /// The state of something that ended with `result`.
    pub fn after<T>(result: &Result<T>) -> Self {
        match result {
            Ok(_) => Self::Finished,
            Err(error) if error.kind() == Code::Interrupted => Self::Cancelled,
            Err(_) => Self::Failed,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Pruned => "pruned",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl Trace {
    /// The trace of a query in which nothing has happened yet.
    pub(super) fn new(graph: &JobGraph, jobs: SmallVec<[JobTrace; 1]>, degree: usize) -> Self {
        Self {
            servers: graph.servers.count,
            workers: graph.workers,
            degree,
            rules: graph.rules,
            is_pipelined: graph.is_pipelined,
            jobs,
            operators: smallvec![OperatorStats::default(); graph.operator_count],
            write_operator: graph.write().map(|(id, _)| id),
            ..Self::default()
        }
    }

    /// The trace of a plan whose one task is the statement's own work, as an INSERT of VALUES is.
    pub fn of_own_work(graph: &JobGraph, id: QueryId, degree: usize) -> Self {
        let server = graph.servers.root();
        let mut task = TaskTrace::new(0, server, String::new());
        task.state = TaskState::Finished;
        task.attempts.push(Attempt {
            server,
            ..Attempt::default()
        });
        let mut root = JobTrace::new(graph.root(), 0);
        root.tasks.push(task);
        Self {
            id,
            ..Self::new(graph, smallvec![root], degree)
        }
    }

    /// Adds the figures of a task that has finished. If it has run again after a loss, its reads are
    /// added again, since they did happen twice.
    pub(super) fn record(&mut self, job: JobId, number: usize, output: &TaskOutput) {
        let top_operator = self.jobs[job].operators[0];
        let Effects { profile, calls, .. } = &output.effects;
        let call_rounds = &mut self.jobs[job].call_rounds;
        *call_rounds = calls.round_trips.max(*call_rounds);
        let scanned_rows: usize = profile.values().map(|stats| stats.scanned).sum();
        let task = &mut self.jobs[job].tasks[number];
        task.rows_in = output.reads.rows + scanned_rows;
        task.rows_out = profile.get(&top_operator).map_or(0, |stats| stats.rows);
        task.bytes_written = output.slices.iter().map(|slice| slice.bytes).sum();
        task.bytes_spilled = output.spilled_bytes;

        for (&operator, stats) in profile {
            self.operators[operator].add(stats);
        }

        // Bytes that were read count for the task, for their exchange, and for their pair of servers.
        for (&(exchange, holder), &bytes) in &output.reads.bytes {
            if holder == task.server {
                task.bytes_local += bytes;
                self.operators[exchange].bytes_local += bytes;
            } else {
                task.bytes_remote += bytes;
                self.operators[exchange].bytes_remote += bytes;
            }
            *self.traffic.entry((holder, task.server)).or_default() += bytes;
        }

        // Calls count for the task that made them, in whichever direction their bytes went.
        for (&(scan, from, to), &bytes) in &calls.bytes {
            task.bytes_remote += bytes;
            self.operators[scan].bytes_remote += bytes;
            *self.traffic.entry((from, to)).or_default() += bytes;
        }
        for partition in &calls.partitions {
            self.called.insert(partition.identity(), partition.clone());
        }
    }

    /// Adds a part of a runtime filter that a task has fetched from another server.
    pub(super) fn record_filter(&mut self, job: JobId, number: usize, share: FilterShare) {
        let task = &mut self.jobs[job].tasks[number];
        task.bytes_remote += share.bytes;
        task.bytes_filters += share.bytes;
        *self.traffic.entry((share.holder, task.server)).or_default() += share.bytes;
    }

    /// The name of the scheduler. A plan with no exchange counts as layered.
    pub fn scheduler_name(&self) -> &'static str {
        if self.is_pipelined { "px" } else { "layered" }
    }

    /// Every task, with its job and its number in that job.
    pub fn tasks(&self) -> impl Iterator<Item = (JobId, usize, &TaskTrace)> {
        self.jobs.iter().enumerate().flat_map(|(id, job)| {
            let numbered = job.tasks.iter().enumerate();
            numbered.map(move |(number, task)| (id, number, task))
        })
    }

    /// Returns [`Self::writes`] as a job, which comes after all those of the plan.
    pub fn write_job(&self) -> Option<JobTrace> {
        let mut tasks = Vec::new();
        for WriteTrace {
            work,
            attempt,
            bytes_remote,
        } in &self.writes
        {
            let partition = &work.partition;
            let mut task =
                TaskTrace::new(partition.number, partition.leader, partition.to_string());
            task.state = self.state;
            task.attempts.extend(attempt.clone());
            task.rows_in = work.added.max(work.removed).max(work.locked) + work.checked;
            task.rows_out = work.added.max(work.removed);
            task.bytes_remote = *bytes_remote;
            task.bytes_local =
                (work.bytes_sent + work.bytes_returned).saturating_sub(*bytes_remote);
            tasks.push(task);
        }
        if tasks.is_empty() {
            return None;
        }

        let attempts = || {
            self.writes
                .iter()
                .filter_map(|write| write.attempt.as_ref())
        };
        Some(JobTrace {
            parent: Some(ROOT_JOB),
            operators: SmallVec::from_iter(self.write_operator),
            pruned_static: 0,
            call_rounds: 0,
            start_us: attempts()
                .map(|attempt| attempt.start_us)
                .min()
                .unwrap_or(self.elapsed_us),
            end_us: attempts()
                .map(|attempt| attempt.end_us)
                .max()
                .unwrap_or(self.elapsed_us),
            tasks: tasks.into(),
        })
    }

    /// Extends a write's trace to the end of its statement. Its root task has then given the number of
    /// rows that it affected.
    pub fn end_write(&mut self, elapsed_us: u64, affected_rows: usize) {
        self.elapsed_us = elapsed_us;
        let root = &mut self.jobs[ROOT_JOB];
        root.end_us = elapsed_us;
        for task in &mut root.tasks {
            task.state = self.state;
            task.rows_out = affected_rows;
            for attempt in &mut task.attempts {
                attempt.end_us = elapsed_us;
            }
        }
    }

    /// The rows of the query's result, or those that a write affected.
    pub fn rows_out(&self) -> usize {
        self.jobs[ROOT_JOB].total(|task| task.rows_out)
    }

    /// The bytes that crossed from one server to another.
    pub fn bytes_remote(&self) -> usize {
        let jobs = self.jobs.iter();
        let of_jobs: usize = jobs.map(|job| job.total(|task| task.bytes_remote)).sum();
        let of_writes: usize = self.writes.iter().map(|write| write.bytes_remote).sum();
        of_jobs + of_writes + self.forwarded_bytes
    }

    /// About how many bytes it takes to keep the trace.
    pub fn memory(&self) -> usize {
        let task_memory = |task: &TaskTrace| {
            size_of::<TaskTrace>()
                + size_of::<Attempt>() * task.attempts.capacity()
                + task.inputs.len()
        };
        let tasks: usize = self.jobs.iter().map(|job| job.total(task_memory)).sum();
        let partitions =
            size_of_val(&self.writes[..]) + size_of::<PartitionRef>() * self.called.len();
        self.sql.len() + size_of_val(&self.operators[..]) + tasks + partitions
    }
}

impl JobTrace {
    pub(super) fn new(job: &Job, pruned_static: usize) -> Self {
        Self {
            parent: job.parent(),
            operators: job.operators().into_iter().collect(),
            pruned_static,
            call_rounds: 0,
            start_us: 0,
            end_us: 0,
            tasks: SmallVec::new(),
        }
    }

    /// The sum of one figure over the job's tasks.
    pub fn total(&self, figure: impl Fn(&TaskTrace) -> usize) -> usize {
        self.tasks.iter().map(figure).sum()
    }

    /// The tasks that were attempted at least once.
    pub fn tasks_run(&self) -> usize {
        self.tasks
            .iter()
            .filter(|task| !task.attempts.is_empty())
            .count()
    }

    /// The tasks that dynamic pruning dropped.
    pub fn pruned_dynamic(&self) -> usize {
        self.tasks
            .iter()
            .filter(|task| task.state == TaskState::Pruned)
            .count()
    }
}

impl TaskTrace {
    /// A task counts as cancelled until something else is known of it.
    pub fn new(granule: Granule, server: ServerId, inputs: String) -> Self {
        Self {
            granule,
            server,
            inputs,
            state: TaskState::Cancelled,
            empty_inputs: Vec::new(),
            attempts: SmallVec::new(),
            rows_in: 0,
            rows_out: 0,
            bytes_local: 0,
            bytes_remote: 0,
            bytes_filters: 0,
            bytes_written: 0,
            bytes_spilled: 0,
            receive_wait_us: 0,
            send_wait_us: 0,
        }
    }

    pub fn last_attempt(&self) -> Option<&Attempt> {
        self.attempts.last()
    }
}
