//! What happened in one statement. Every figure is measured. The `sys` tables, the printed trace
//! and the exports are all views of this.

use std::collections::BTreeMap;

use crate::catalog::ServerId;
use crate::cluster::{Attempt, Output, QueryId};
use crate::error::{Code, Result};
use crate::exec::OperatorStats;
use crate::plan::{JobId, OperatorId};

#[derive(Clone, Debug)]
pub struct Trace {
    pub id: QueryId,
    pub sql: String,
    pub state: TaskState,
    pub elapsed_us: u64,
    pub peak_memory: usize,
    pub servers: usize,
    pub workers: usize,
    pub degree: usize,
    pub jobs: Vec<JobTrace>,
    /// By the operator's id, over all tasks.
    pub operators: Vec<OperatorStats>,
    /// The bytes read, by the server that held them and the server that read them.
    pub traffic: BTreeMap<(ServerId, ServerId), usize>,
}

#[derive(Clone, Debug)]
pub struct JobTrace {
    pub parent: Option<JobId>,
    pub operators: Vec<OperatorId>,
    pub pruned_static: usize,
    pub start_us: u64,
    pub end_us: u64,
    /// Empty if the statement ended before the job began.
    pub tasks: Vec<TaskTrace>,
}

#[derive(Clone, Debug)]
pub struct TaskTrace {
    /// The partition or hash bucket that it works on.
    pub group: usize,
    pub server: ServerId,
    pub inputs: String,
    pub state: TaskState,
    /// For a pruned task, the scans and exchanges that had no rows.
    pub empty_inputs: Vec<OperatorId>,
    pub attempts: Vec<Attempt>,
    pub rows_in: usize,
    pub rows_out: usize,
    pub bytes_local: usize,
    pub bytes_remote: usize,
    pub bytes_written: usize,
    pub bytes_spilled: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskState {
    Finished,
    Pruned,
    Failed,
    Cancelled,
}

impl TaskState {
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
    pub fn new(
        jobs: Vec<JobTrace>,
        operators: usize,
        servers: usize,
        workers: usize,
        degree: usize,
    ) -> Self {
        let (sql, state, operators) = (
            String::new(),
            TaskState::Finished,
            vec![OperatorStats::default(); operators],
        );
        Self {
            id: 0,
            sql,
            state,
            elapsed_us: 0,
            peak_memory: 0,
            servers,
            workers,
            degree,
            jobs,
            operators,
            traffic: BTreeMap::new(),
        }
    }

    /// Adds a task's figures. One that runs again after a loss adds its reads again, as they happened.
    pub(super) fn record(&mut self, job: JobId, number: usize, output: &Output) {
        let top = self.jobs[job]
            .operators
            .first()
            .and_then(|top| output.profile.get(top))
            .map_or(0, |stats| stats.rows);
        let task = &mut self.jobs[job].tasks[number];
        task.rows_in = output.meter.rows
            + output
                .profile
                .values()
                .map(|stats| stats.scanned)
                .sum::<usize>();
        (task.rows_out, task.bytes_spilled) = (top, output.spilled_bytes);
        task.bytes_written = output.slices.iter().map(|slice| slice.bytes).sum();
        output
            .profile
            .iter()
            .for_each(|(&operator, stats)| self.operators[operator].add(stats));
        for (&(exchange, holder), &bytes) in &output.meter.bytes {
            let stats = &mut self.operators[exchange];
            let totals = match holder == task.server {
                true => [&mut task.bytes_local, &mut stats.bytes_local],
                false => [&mut task.bytes_remote, &mut stats.bytes_remote],
            };
            totals
                .into_iter()
                .chain([self.traffic.entry((holder, task.server)).or_default()])
                .for_each(|total| *total += bytes);
        }
    }

    pub fn tasks(&self) -> impl Iterator<Item = (JobId, usize, &TaskTrace)> {
        self.jobs.iter().enumerate().flat_map(|(job, trace)| {
            trace
                .tasks
                .iter()
                .enumerate()
                .map(move |(number, task)| (job, number, task))
        })
    }

    pub fn rows_out(&self) -> usize {
        self.jobs[0].total(|task| task.rows_out)
    }

    pub fn bytes_remote(&self) -> usize {
        self.jobs
            .iter()
            .map(|job| job.total(|task| task.bytes_remote))
            .sum()
    }

    /// About the memory that keeping it takes.
    pub fn memory(&self) -> usize {
        let tasks = self.tasks().map(|(_, _, task)| {
            size_of::<TaskTrace>()
                + size_of::<Attempt>() * task.attempts.capacity()
                + task.inputs.len()
        });
        self.sql.len() + size_of_val(&self.operators[..]) + tasks.sum::<usize>()
    }
}

impl JobTrace {
    pub fn new(parent: Option<JobId>, operators: Vec<OperatorId>, pruned_static: usize) -> Self {
        Self {
            parent,
            operators,
            pruned_static,
            start_us: 0,
            end_us: 0,
            tasks: Vec::new(),
        }
    }

    pub fn total(&self, figure: impl Fn(&TaskTrace) -> usize) -> usize {
        self.tasks.iter().map(figure).sum()
    }

    pub fn tasks_run(&self) -> usize {
        self.total(|task| (!task.attempts.is_empty()).into())
    }

    pub fn pruned_dynamic(&self) -> usize {
        self.total(|task| (task.state == TaskState::Pruned).into())
    }
}

impl TaskTrace {
    /// A task is cancelled until it is known to be otherwise.
    pub fn new(
        group: usize,
        server: ServerId,
        inputs: String,
        empty_inputs: Option<Vec<OperatorId>>,
    ) -> Self {
        Self {
            group,
            server,
            inputs,
            state: if empty_inputs.is_some() {
                TaskState::Pruned
            } else {
                TaskState::Cancelled
            },
            empty_inputs: empty_inputs.unwrap_or_default(),
            attempts: Vec::new(),
            rows_in: 0,
            rows_out: 0,
            bytes_local: 0,
            bytes_remote: 0,
            bytes_written: 0,
            bytes_spilled: 0,
        }
    }

    pub fn last_attempt(&self) -> Option<&Attempt> {
        self.attempts.last()
    }
}
