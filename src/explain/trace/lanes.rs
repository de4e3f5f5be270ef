//! Lays out the attempts that each server ran, as bars that do not overlap. The timeline and both
//! exports draw these.

use itertools::Itertools;

use crate::cluster::Attempt;
use crate::plan::{JobId, ROOT_JOB};
use crate::scheduler::{TaskState, TaskTrace, Trace};

/// A straggler takes at least this many times as long as its job's median task.
const STRAGGLER_RATIO: u64 = 2;

/// A straggler also exceeds that median by this share of the whole query's time, so that a slow
/// task in a job of no importance is not marked.
const STRAGGLER_SHARE: f64 = 0.1;

/// How an attempt went. The later variants are drawn over the earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Normal,
    Straggler,
    /// The attempt failed or was cancelled, or its slices were lost.
    Lost,
}

/// One attempt at a task.
pub struct Bar<'a> {
    pub job: JobId,
    /// The task's number in its job.
    pub number: usize,
    pub task: &'a TaskTrace,
    pub attempt: &'a Attempt,
    pub outcome: Outcome,
}

impl Bar<'_> {
    pub fn name(&self) -> String {
        format!("job {}, task {}", self.job, self.number)
    }

    /// When the scheduler sent the task, which then waited for a worker.
    pub fn sent_us(&self) -> u64 {
        self.attempt.start_us - self.attempt.queued_us
    }

    pub fn duration_us(&self) -> u64 {
        self.attempt.end_us - self.attempt.start_us
    }
}

/// One server's bars. The bars of a row never overlap, so each row stands for a worker.
#[derive(Default)]
pub struct Lane<'a> {
    pub rows: Vec<Vec<Bar<'a>>>,
}

impl<'a> Lane<'a> {
    pub fn bars(&self) -> impl Iterator<Item = &Bar<'a>> {
        self.rows.iter().flatten()
    }

    /// Puts a bar in the first row that is free when it starts. This is greedy interval partitioning,
    /// which needs the fewest rows if the bars come in the order of their starts.
    fn place(&mut self, bar: Bar<'a>) {
        let is_free = |row: &Vec<Bar>| {
            row.last()
                .is_none_or(|last| last.attempt.end_us <= bar.attempt.start_us)
        };
        match self.rows.iter().position(is_free) {
            Some(row) => self.rows[row].push(bar),
            None => self.rows.push(vec![bar]),
        }
    }
}

/// Returns a lane for each server. The root job is in none, since the session runs it.
pub fn lanes(trace: &Trace) -> Vec<Lane<'_>> {
    let mut bars = Vec::new();
    for job in 0..trace.jobs.len() {
        if job != ROOT_JOB {
            bars.extend(bars_of_job(trace, job));
        }
    }
    bars.sort_by_key(|bar| (bar.attempt.start_us, bar.attempt.end_us));

    let mut lanes: Vec<Lane> = (0..trace.servers).map(|_| Lane::default()).collect();
    for bar in bars {
        lanes[bar.attempt.server].place(bar);
    }
    lanes
}

fn bars_of_job(trace: &Trace, job: JobId) -> Vec<Bar<'_>> {
    let mut bars = Vec::new();
    for (number, task) in trace.jobs[job].tasks.iter().enumerate() {
        for (position, attempt) in task.attempts.iter().enumerate() {
            // Only the last attempt at a finished task gave the rows that were used.
            let is_last = position + 1 == task.attempts.len();
            let outcome = if is_last && task.state == TaskState::Finished {
                Outcome::Normal
            } else {
                Outcome::Lost
            };
            bars.push(Bar {
                job,
                number,
                task,
                attempt,
                outcome,
            });
        }
    }

    mark_stragglers(&mut bars, trace.elapsed_us);
    bars
}

/// Marks the bars of one job that took far longer than its median bar.
fn mark_stragglers(bars: &mut [Bar], query_us: u64) {
    if bars.is_empty() {
        return;
    }
    let durations = bars.iter().map(Bar::duration_us).sorted().collect_vec();
    let median_us = durations[(durations.len() - 1) / 2];
    let noticeable_us = (query_us as f64 * STRAGGLER_SHARE) as u64;
    let limit_us = (median_us * STRAGGLER_RATIO).max(median_us + noticeable_us);

    for bar in bars {
        if bar.outcome == Outcome::Normal && bar.duration_us() > limit_us {
            bar.outcome = Outcome::Straggler;
        }
    }
}
