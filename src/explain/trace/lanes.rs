//! Lays out the attempts that each server ran, as bars that do not overlap. The timeline and both
//! exports draw these. A PX worker is a thread of its own, so it has a row of its own.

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

/// A PX worker's time waiting for rows, and for room to send them.
#[derive(Clone, Copy, Default)]
pub struct Waits {
    pub receive_us: u64,
    pub send_us: u64,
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

    /// How long it was blocked on channels. That is recorded only for a worker's last attempt.
    pub fn waits(&self) -> Waits {
        let is_last = self
            .task
            .last_attempt()
            .is_some_and(|last| std::ptr::eq(last, self.attempt));
        if !is_last {
            return Waits::default();
        }
        Waits {
            receive_us: self.task.receive_wait_us,
            send_us: self.task.send_wait_us,
        }
    }

    /// How long it ran without being blocked.
    pub fn busy_us(&self) -> u64 {
        let waits = self.waits();
        self.duration_us()
            .saturating_sub(waits.receive_us + waits.send_us)
    }

    /// The share of its duration that `part_us` is.
    pub fn share(&self, part_us: u64) -> f64 {
        (part_us as f64 / self.duration_us().max(1) as f64).min(1.0)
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

    /// Puts a bar in the row of its PX worker.
    fn place_by_worker(&mut self, bar: Bar<'a>) {
        let is_own = |row: &Vec<Bar>| (row[0].job, row[0].number) == (bar.job, bar.number);
        match self.rows.iter().position(is_own) {
            Some(row) => self.rows[row].push(bar),
            None => self.rows.push(vec![bar]),
        }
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
        let lane = &mut lanes[bar.attempt.server];
        if trace.is_pipelined {
            lane.place_by_worker(bar);
        } else {
            lane.place(bar);
        }
    }
    lanes
}

/// Returns the attempts of each of a job's PX workers, in the order of the workers.
pub fn worker_rows(trace: &Trace, job: JobId) -> Vec<Vec<Bar<'_>>> {
    let mut lane = Lane::default();
    for bar in bars_of_job(trace, job) {
        lane.place_by_worker(bar);
    }
    lane.rows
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

    if trace.is_pipelined {
        mark_px_stragglers(&mut bars, trace.elapsed_us);
    } else {
        mark_stragglers(&mut bars, trace.elapsed_us);
    }
    bars
}

/// Marks the bars of one job that took far longer than its median bar.
fn mark_stragglers(bars: &mut [Bar], query_us: u64) {
    let limit_us = straggler_limit_us(bars.iter().map(Bar::duration_us), query_us);
    for bar in bars {
        if bar.outcome == Outcome::Normal && bar.duration_us() > limit_us {
            bar.outcome = Outcome::Straggler;
        }
    }
}

/// The same for PX, where a worker that was only blocked is not slow.
fn mark_px_stragglers(bars: &mut [Bar], query_us: u64) {
    let finished = bars.iter().filter(|bar| bar.outcome == Outcome::Normal);
    let limit_us = straggler_limit_us(finished.map(Bar::busy_us), query_us);

    // While one worker waits for the rows of a shared hash table, the others wait for it, and not on a
    // channel. So each is excused the longest wait for rows that any had.
    let receive_waits = bars.iter().map(|bar| bar.waits().receive_us);
    let excused_us = receive_waits.max().unwrap_or(0);
    for bar in bars {
        let own_us = bar
            .duration_us()
            .saturating_sub(excused_us + bar.waits().send_us);
        if bar.outcome == Outcome::Normal && own_us > limit_us {
            bar.outcome = Outcome::Straggler;
        }
    }
}

/// Returns the time past which one of a job's tasks is a straggler.
fn straggler_limit_us(times_us: impl Iterator<Item = u64>, query_us: u64) -> u64 {
    let times_us = times_us.sorted().collect_vec();
    if times_us.is_empty() {
        return u64::MAX;
    }
    let median_us = times_us[(times_us.len() - 1) / 2];
    let noticeable_us = (query_us as f64 * STRAGGLER_SHARE) as u64;
    (median_us * STRAGGLER_RATIO).max(median_us + noticeable_us)
}

#[cfg(test)]
mod tests {
    use smallvec::smallvec;

    use super::*;
    use crate::scheduler::JobTrace;

    #[test]
    fn a_px_worker_that_was_only_blocked_is_no_straggler() {
        let worker = |(end_us, send_wait_us): (u64, u64)| TaskTrace {
            state: TaskState::Finished,
            attempts: smallvec![Attempt {
                end_us,
                ..Attempt::default()
            }],
            send_wait_us,
            ..TaskTrace::new(0, 0, String::new())
        };
        let job = JobTrace {
            parent: None,
            operators: smallvec![],
            pruned_static: 0,
            call_rounds: 0,
            start_us: 0,
            end_us: 900,
            tasks: [(100, 0), (100, 0), (900, 800), (900, 0)]
                .map(worker)
                .into_iter()
                .collect(),
        };
        let trace = Trace {
            is_pipelined: true,
            elapsed_us: 1000,
            jobs: smallvec![job],
            ..Trace::default()
        };

        let bars = bars_of_job(&trace, 0);
        let stragglers = bars
            .iter()
            .positions(|bar| bar.outcome == Outcome::Straggler);
        assert_eq!(stragglers.collect_vec(), [3]);
    }
}
