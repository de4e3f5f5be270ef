//! PX's order of jobs, as a state machine: events go in, and the jobs to start come out.
//!
//! Jobs go in post-order, each together with its parent. A parent stays while its children run, one at
//! a time. The jobs under one of the root job's exchanges begin when the root job gets to that.
//!
//! A job that uses the filter of a join above it has a *gate*. The join's job starts first, and the gate
//! opens when all its workers have come to the exchange that leads down, and so have given their keys.
//!
//! # Why it cannot deadlock
//!
//! A worker waits only for rows or for room, and three rules see to it that both come:
//!
//! 1. Children run in the order in which their parent reads them.
//! 2. A worker closes each channel that it has passed, read or not, so it holds up no sender.
//! 3. A job whose parent may not have started sends nothing until it has closed all its channels. The
//!    planner sees to that, with a MATERIAL if need be. Its children then end, and its parent starts.
//!
//! A worker may also wait for another to build a hash table that they share. It has by then closed its
//! earlier channels, and has come to that table's exchange, so it holds up neither a sender nor a gate.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::plan::{FilterId, JobGraph, JobId, Operator, OperatorId, ROOT_JOB};

#[derive(Clone, Copy, PartialEq, Eq)]
enum JobState {
    Waiting,
    /// So many of its workers have yet to end.
    Running(usize),
    Ended,
}

/// What keeps `job` from starting: `publisher` has yet to come to `exchange_in`, with the keys of `filter`.
#[derive(Clone, Copy)]
pub struct Gate {
    pub job: JobId,
    pub filter: FilterId,
    pub publisher: JobId,
    pub exchange_in: OperatorId,
}

pub struct PxSchedule<'a> {
    graph: &'a JobGraph,
    /// The number of workers that each job has.
    workers: Vec<usize>,
    states: Vec<JobState>,
    /// The jobs that the root job has asked for, and that have not ended, in post-order.
    queue: VecDeque<JobId>,
    gates: &'a [Gate],
    /// How many workers have come to, or have passed, each `EXCHANGE IN` that has a gate.
    arrivals: BTreeMap<OperatorId, usize>,
}

impl<'a> PxSchedule<'a> {
    pub fn new(graph: &'a JobGraph, workers: Vec<usize>, gates: &'a [Gate]) -> Self {
        let mut states = vec![JobState::Waiting; graph.jobs.len()];
        states[ROOT_JOB] = JobState::Running(1);
        Self {
            graph,
            workers,
            states,
            queue: VecDeque::new(),
            gates,
            arrivals: BTreeMap::new(),
        }
    }

    /// Says that the root job wants the rows of one of its children.
    pub fn request(&mut self, job: JobId) {
        for child in &self.graph.jobs[job].children {
            self.request(child.job);
        }
        self.queue.push_back(job);
    }

    /// Says that a worker has come to an `EXCHANGE IN`, or will never read it. Each worker says so once.
    pub fn arrive(&mut self, exchange_in: OperatorId) {
        *self.arrivals.entry(exchange_in).or_default() += 1;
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
                let is_due = self.states[starting] == JobState::Waiting
                    && (is_running || self.has_reader(starting));
                if is_due && !self.try_start(starting, &mut started) {
                    return started;
                }
            }
            if self.states[job] != JobState::Ended {
                break;
            }
            self.queue.pop_front();
        }
        started
    }

    /// Starts a job unless it has started. It returns false if one of its gates is still closed.
    fn try_start(&mut self, job: JobId, started: &mut Vec<JobId>) -> bool {
        if self.states[job] != JobState::Waiting {
            return true;
        }
        for gate in self.gates.iter().filter(|gate| gate.job == job) {
            let arrivals = self.arrivals.get(&gate.exchange_in).copied().unwrap_or(0);
            if !self.try_start(gate.publisher, started) || arrivals < self.workers[gate.publisher] {
                return false;
            }
        }
        self.states[job] = match self.workers[job] {
            0 => JobState::Ended,
            workers => JobState::Running(workers),
        };
        started.push(job);
        true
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

/// Finds the gates of a plan: one for each scan that uses the filter of a join in another job.
pub fn gates(graph: &JobGraph) -> Vec<Gate> {
    let mut publishers = BTreeMap::new();
    let mut gates = Vec::new();

    // A job comes before those below it, and so a join comes before the scans that use its filters.
    for (job, plan) in graph.jobs.iter().map(|job| &job.plan).enumerate() {
        plan.visit(&mut |plan| match &plan.operator {
            Operator::Join(join) => {
                publishers.extend(join.publishes.iter().map(|filter| (filter.id, job)))
            }
            Operator::Scan(scan) => {
                for filter in &scan.runtime_filters {
                    if let Some(&publisher) = publishers.get(&filter.id)
                        && publisher != job
                    {
                        gates.push(Gate::new(graph, job, filter.id, publisher));
                    }
                }
            }
            _ => {}
        });
    }
    gates
}

impl Gate {
    fn new(graph: &JobGraph, job: JobId, filter: FilterId, publisher: JobId) -> Self {
        // Jobs are numbered in pre-order, so this is the child that `job` is under.
        let mut children = graph.jobs[publisher].children.iter();
        let child = children.rfind(|child| child.job <= job);
        Self {
            job,
            filter,
            publisher,
            exchange_in: child.expect("the job is under the join").exchange_in,
        }
    }
}

/// Lists the sets of jobs that run together, in the order that they do.
pub fn stages(graph: &JobGraph) -> Vec<Vec<JobId>> {
    let mut running = BTreeSet::new();
    let mut stages = Vec::new();
    let gates = gates(graph);
    for &job in &graph.run_order {
        running.insert(job);
        running.extend(
            graph.jobs[job]
                .parent()
                .filter(|&parent| parent != ROOT_JOB),
        );

        // A job's gates start the jobs above it early. Those have lower numbers, and may have gates too.
        for gate in gates.iter().rev() {
            if running.contains(&gate.job) && gate.publisher != ROOT_JOB {
                running.insert(gate.publisher);
            }
        }
        stages.push(running.iter().copied().collect());
        running.remove(&job);
    }
    stages
}

#[cfg(test)]
mod tests;
