//! PX's order of jobs, as a state machine: events go in, and the jobs to start come out.
//!
//! Jobs go in post-order, each together with its parent. A parent stays while its children run, one at
//! a time. The jobs under one of the root job's exchanges begin when the root job gets to that.
//!
//! # Why it cannot deadlock
//!
//! A worker waits only for rows or for room, and three rules see to it that both come:
//!
//! 1. Children run in the order in which their parent reads them.
//! 2. A worker closes each channel that it has passed, read or not, so it holds up no sender.
//! 3. A job whose parent may not have started sends nothing until it has closed all its channels. The
//!    planner sees to that, with a MATERIAL if need be. Its children then end, and its parent starts.

use std::collections::{BTreeSet, VecDeque};

use crate::plan::{JobGraph, JobId, ROOT_JOB};

#[derive(Clone, Copy, PartialEq, Eq)]
enum JobState {
    Waiting,
    /// So many of its workers have yet to end.
    Running(usize),
    Ended,
}

pub struct PxSchedule<'a> {
    graph: &'a JobGraph,
    /// The number of workers that each job has.
    workers: Vec<usize>,
    states: Vec<JobState>,
    /// The jobs that the root job has asked for, and that have not ended, in post-order.
    queue: VecDeque<JobId>,
}

impl<'a> PxSchedule<'a> {
    pub fn new(graph: &'a JobGraph, workers: Vec<usize>) -> Self {
        let mut states = vec![JobState::Waiting; graph.jobs.len()];
        states[ROOT_JOB] = JobState::Running(1);
        Self {
            graph,
            workers,
            states,
            queue: VecDeque::new(),
        }
    }

    /// Says that the root job wants the rows of one of its children.
    pub fn request(&mut self, job: JobId) {
        for child in &self.graph.jobs[job].children {
            self.request(child.job);
        }
        self.queue.push_back(job);
    }

    /// Says that one of a job's workers has ended, and returns whether it was the last.
    pub fn end_worker(&mut self, job: JobId) -> bool {
        self.states[job] = match self.states[job] {
            JobState::Running(1) => JobState::Ended,
            JobState::Running(workers) => JobState::Running(workers - 1),
            JobState::Waiting | JobState::Ended => unreachable!("only a running job has workers"),
        };
        self.states[job] == JobState::Ended
    }

    /// Moves on as far as the rules allow, and returns the jobs to start now.
    pub fn advance(&mut self) -> Vec<JobId> {
        let mut started = Vec::new();
        while let Some(&job) = self.queue.front() {
            if self.states[job] == JobState::Waiting && !self.has_reader(job) {
                self.states[job] = JobState::Ended;
            }

            // A parent starts even if its child has ended, as it may have rows of its own to give. And
            // it starts even if nobody wants its rows, while its child may be waiting to send.
            let is_running = matches!(self.states[job], JobState::Running(_));
            for starting in [self.parent(job), job] {
                if self.states[starting] == JobState::Waiting && (is_running || self.has_reader(starting)) {
                    self.states[starting] = match self.workers[starting] {
                        0 => JobState::Ended,
                        workers => JobState::Running(workers),
                    };
                    started.push(starting);
                }
            }
            if self.states[job] != JobState::Ended {
                break;
            }
            self.queue.pop_front();
        }
        started
    }

    /// Whether any job above still has a use for a job's rows. One that has started needs its children
    /// to end in any case, or it would wait for them.
    fn has_reader(&self, job: JobId) -> bool {
        let parent = self.parent(job);
        match self.states[parent] {
            JobState::Running(_) => true,
            JobState::Ended => false,
            JobState::Waiting => self.has_reader(parent),
        }
    }

    fn parent(&self, job: JobId) -> JobId {
        let parent = self.graph.jobs[job].parent();
        parent.expect("the root job is never scheduled")
    }

    /// The job whose end the schedule is waiting for, and how many of its workers have ended.
    pub fn current(&self) -> Option<(JobId, usize)> {
        let job = *self.queue.front()?;
        let JobState::Running(running) = self.states[job] else {
            return None;
        };
        Some((job, self.workers[job] - running))
    }
}

/// Lists the sets of jobs that run together, in the order that they do.
pub fn stages(graph: &JobGraph) -> Vec<Vec<JobId>> {
    let mut running = BTreeSet::new();
    let mut stages = Vec::new();
    for &job in &graph.run_order {
        running.insert(job);
        running.extend(
            graph.jobs[job]
                .parent()
                .filter(|&parent| parent != ROOT_JOB),
        );
        stages.push(running.iter().copied().collect());
        running.remove(&job);
    }
    stages
}

#[cfg(test)]
mod tests;
