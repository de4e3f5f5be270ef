//! The attempts that each server ran, laid out for drawing. The timeline and both exports draw these.

use itertools::Itertools;

use crate::cluster::Attempt;
use crate::plan::JobId;
use crate::scheduler::{TaskState, TaskTrace, Trace};

/// A straggler takes this many times as long as its job's median task, and the difference is
/// at least this share of the statement's time.
const STRAGGLER_RATIO: u64 = 2;
const STRAGGLER_SHARE: f64 = 0.1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Usual,
    Straggler,
    /// It failed or was cancelled, or its slices were lost.
    Lost,
}

pub struct Bar<'a> {
    pub job: JobId,
    pub number: usize,
    pub task: &'a TaskTrace,
    pub attempt: &'a Attempt,
    pub outcome: Outcome,
}

/// One server's bars. Those of a row never overlap, so a row stands for a worker.
pub type Lane<'a> = Vec<Vec<Bar<'a>>>;

impl Bar<'_> {
    pub fn name(&self) -> String {
        format!("job {}, task {}", self.job, self.number)
    }

    pub fn sent_us(&self) -> u64 {
        self.attempt.start_us - self.attempt.queued_us
    }

    pub fn length_us(&self) -> u64 {
        self.attempt.end_us - self.attempt.start_us
    }
}

/// A lane for each server. The root job is in none, as no worker runs it.
pub fn lanes(trace: &Trace) -> Vec<Lane<'_>> {
    let mut lanes: Vec<Lane> = (0..trace.servers).map(|_| Vec::new()).collect();
    let bars = (1..trace.jobs.len()).flat_map(|job| bars_of(trace, job));
    for bar in bars.sorted_by_key(|bar| (bar.attempt.start_us, bar.attempt.end_us)) {
        let lane = &mut lanes[bar.attempt.server];
        let is_free = |row: &Vec<Bar>| {
            row.last()
                .is_none_or(|last| last.attempt.end_us <= bar.attempt.start_us)
        };
        match lane.iter().position(is_free) {
            Some(row) => lane[row].push(bar),
            None => lane.push(vec![bar]),
        }
    }
    lanes
}

fn bars_of(trace: &Trace, job: JobId) -> Vec<Bar<'_>> {
    let mut bars = Vec::new();
    for (number, task) in trace.jobs[job].tasks.iter().enumerate() {
        for (attempt, count) in task.attempts.iter().zip(1..) {
            let kept = count == task.attempts.len() && task.state == TaskState::Finished;
            bars.push(Bar {
                job,
                number,
                task,
                attempt,
                outcome: if kept { Outcome::Usual } else { Outcome::Lost },
            });
        }
    }
    let lengths = bars.iter().map(Bar::length_us).sorted().collect_vec();
    if let Some(&median) = lengths.get(lengths.len().saturating_sub(1) / 2) {
        let limit = (median * STRAGGLER_RATIO)
            .max(median + (trace.elapsed_us as f64 * STRAGGLER_SHARE) as u64);
        for bar in bars
            .iter_mut()
            .filter(|bar| bar.outcome == Outcome::Usual && bar.length_us() > limit)
        {
            bar.outcome = Outcome::Straggler;
        }
    }
    bars
}
