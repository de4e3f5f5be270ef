//! The record of what happened in one query. The `sys` tables, the printed trace and the exports are
//! all views of it. Times are in microseconds since the statement began.

use std::collections::BTreeMap;

use super::filters::FilterShare;
use crate::catalog::ServerId;
use crate::cluster::{Attempt, QueryId, TaskOutput};
use crate::error::{Code, Result};
use crate::exec::OperatorStats;
use crate::plan::{Granule, Job, JobGraph, JobId, OperatorId, ROOT_JOB};

#[derive(Clone, Debug)]
pub struct Trace {
    pub id: QueryId,
    pub sql: String,
    /// How the query as a whole ended.
    pub state: TaskState,
    pub elapsed_us: u64,
    pub peak_memory: usize,
    /// The number of servers, and of workers on each.
    pub servers: usize,
    pub workers: usize,
    pub degree: usize,
    pub jobs: Vec<JobTrace>,
    /// Each operator's figures over all tasks, by the operator's id.
    pub operators: Vec<OperatorStats>,
    /// The bytes of slices read, by the server that held them and the server that read them.
    pub traffic: BTreeMap<(ServerId, ServerId), usize>,
}

#[derive(Clone, Debug)]
pub struct JobTrace {
    pub parent: Option<JobId>,
    pub operators: Vec<OperatorId>,
    /// The partitions that were ruled out at planning, and so never had a task.
    pub pruned_static: usize,
    pub start_us: u64,
    pub end_us: u64,
    /// It is empty if the statement ended before the job began.
    pub tasks: Vec<TaskTrace>,
}

#[derive(Clone, Debug)]
pub struct TaskTrace {
    /// The partition or hash bucket that the task works on.
    pub granule: Granule,
    /// The server of its last attempt, or the one that it was made for.
    pub server: ServerId,
    /// The names of its partitions and slices.
    pub inputs: String,
    pub state: TaskState,
    /// For a pruned task, the scans and exchanges that had no rows.
    pub empty_inputs: Vec<OperatorId>,
    pub attempts: Vec<Attempt>,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskState {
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
    pub(super) fn new(graph: &JobGraph, jobs: Vec<JobTrace>, degree: usize) -> Self {
        Self {
            id: 0,
            sql: String::new(),
            state: TaskState::Finished,
            elapsed_us: 0,
            peak_memory: 0,
            servers: graph.servers.count,
            workers: graph.workers,
            degree,
            jobs,
            operators: vec![OperatorStats::default(); graph.operator_count],
            traffic: BTreeMap::new(),
        }
    }

    /// Adds the figures of a task that has finished. If it has run again after a loss, its reads are
    /// added again, since they did happen twice.
    pub(super) fn record(&mut self, job: JobId, number: usize, output: &TaskOutput) {
        let top_operator = self.jobs[job].operators[0];
        let scanned_rows: usize = output.profile.values().map(|stats| stats.scanned).sum();
        let task = &mut self.jobs[job].tasks[number];
        task.rows_in = output.reads.rows + scanned_rows;
        task.rows_out = output
            .profile
            .get(&top_operator)
            .map_or(0, |stats| stats.rows);
        task.bytes_written = output.slices.iter().map(|slice| slice.bytes).sum();
        task.bytes_spilled = output.spilled_bytes;

        for (&operator, stats) in &output.profile {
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
    }

    /// Adds a part of a runtime filter that a task has fetched from another server.
    pub(super) fn record_filter(&mut self, job: JobId, number: usize, share: FilterShare) {
        let task = &mut self.jobs[job].tasks[number];
        task.bytes_remote += share.bytes;
        task.bytes_filters += share.bytes;
        *self.traffic.entry((share.holder, task.server)).or_default() += share.bytes;
    }

    /// Every task, with its job and its number in that job.
    pub fn tasks(&self) -> impl Iterator<Item = (JobId, usize, &TaskTrace)> {
        self.jobs.iter().enumerate().flat_map(|(id, job)| {
            let numbered = job.tasks.iter().enumerate();
            numbered.map(move |(number, task)| (id, number, task))
        })
    }

    /// The rows of the query's result.
    pub fn rows_out(&self) -> usize {
        self.jobs[ROOT_JOB].total(|task| task.rows_out)
    }

    /// The bytes that crossed from one server to another.
    pub fn bytes_remote(&self) -> usize {
        self.jobs
            .iter()
            .map(|job| job.total(|task| task.bytes_remote))
            .sum()
    }

    /// About how many bytes it takes to keep the trace.
    pub fn memory(&self) -> usize {
        let task_memory = |task: &TaskTrace| {
            size_of::<TaskTrace>()
                + size_of::<Attempt>() * task.attempts.capacity()
                + task.inputs.len()
        };
        let tasks: usize = self.jobs.iter().map(|job| job.total(task_memory)).sum();
        self.sql.len() + size_of_val(&self.operators[..]) + tasks
    }
}

impl JobTrace {
    pub(super) fn new(job: &Job, pruned_static: usize) -> Self {
        Self {
            parent: job.parent(),
            operators: job.operators(),
            pruned_static,
            start_us: 0,
            end_us: 0,
            tasks: Vec::new(),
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
            attempts: Vec::new(),
            rows_in: 0,
            rows_out: 0,
            bytes_local: 0,
            bytes_remote: 0,
            bytes_filters: 0,
            bytes_written: 0,
            bytes_spilled: 0,
        }
    }

    pub fn last_attempt(&self) -> Option<&Attempt> {
        self.attempts.last()
    }
}
