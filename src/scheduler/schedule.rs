//! The layered scheduler, as a state machine: events go in, and tasks to send come out.
//!
//! It keeps two rules. One job runs at a time, and its tasks are made only when its children's have
//! all finished. And at most `degree` tasks run at once. A task waits only for one that is already
//! running, to share its hash table, so no number of servers or workers can deadlock.

use std::collections::VecDeque;
use std::sync::Arc;

use super::root::RootReport;
use super::split::{Group, describe, pruned_statically, split};
use super::trace::{JobTrace, TaskState, TaskTrace, Trace};
use super::{Progress, Settings};
use crate::catalog::{ServerId, Servers};
use crate::cluster::{Failure, Input, Report, SliceRef, Statement, Work};
use crate::error::{Code, Error, Result, error};
use crate::exec::{Filters, SharedTables, Written};
use crate::plan::{JobGraph, JobId};
use crate::vector::KeyFilter;

/// The most attempts at one task.
const MAX_ATTEMPTS: usize = 10;

/// How far down the waiting tasks to look for one whose server has a free worker.
const LOOKAHEAD: usize = 16;

/// For the root job: some slices, and the task to ask from next, if there are more.
pub type Answer = Result<(Vec<SliceRef>, Option<usize>)>;

/// A task's slices; `None` while it has yet to make them, or to make them again.
type TaskOutput = Option<Vec<SliceRef>>;

fn slices_of(tasks: &[TaskOutput]) -> Vec<SliceRef> {
    tasks.iter().flatten().flatten().copied().collect()
}

pub struct Schedule {
    graph: Arc<JobGraph>,
    settings: Settings,
    servers: Servers,
    workers: usize,
    /// For each job that has been split, what each of its tasks wrote.
    outputs: Vec<Option<Vec<TaskOutput>>>,
    /// The place in the run order from which to look for the next job.
    cursor: usize,
    current: Option<Current>,
    /// The tasks running on each server.
    running: Vec<usize>,
    filters: Filters,
    /// Jobs whose slices have been read and can be freed.
    spent: Vec<JobId>,
    /// Why no more tasks are sent.
    halt: Option<Error>,
    trace: Trace,
}

/// The job that is running.
struct Current {
    job: JobId,
    groups: Vec<Group>,
    waiting: VecDeque<usize>,
    shared: Arc<SharedTables>,
    keys: Written,
    /// Its tasks are being made for the first time, so `keys` will be all of its keys.
    first_run: bool,
}

impl Schedule {
    pub fn new(graph: Arc<JobGraph>, settings: Settings, workers: usize) -> Self {
        let jobs = graph
            .jobs
            .iter()
            .map(|job| JobTrace::new(job.parent, job.operators(), pruned_statically(job)));
        Self {
            trace: Trace::new(
                jobs.collect(),
                graph.operators,
                graph.servers.count,
                workers,
                settings.degree,
            ),
            servers: graph.servers.clone(),
            outputs: vec![None; graph.jobs.len()],
            running: vec![0; graph.servers.count],
            graph,
            settings,
            workers,
            cursor: 0,
            current: None,
            filters: Filters::new(),
            spent: Vec::new(),
            halt: None,
        }
    }

    pub fn set_servers(&mut self, servers: Servers) {
        self.servers = servers;
    }

    pub fn is_idle(&self) -> bool {
        self.running.iter().all(|&tasks| tasks == 0)
    }

    /// The tasks that may be sent now.
    pub fn advance(&mut self, now_us: u64) -> Vec<Work> {
        while self.is_idle()
            && self
                .current
                .as_ref()
                .is_none_or(|current| current.waiting.is_empty() || self.halt.is_some())
        {
            self.close_job(now_us);
            let Some(job) = self.next_job().filter(|_| self.halt.is_none()) else {
                return Vec::new();
            };
            self.open_job(job, now_us);
        }
        std::iter::from_fn(|| self.next_task()).collect()
    }

    fn is_complete(&self, job: JobId) -> bool {
        self.outputs[job]
            .as_ref()
            .is_some_and(|tasks| tasks.iter().all(Option::is_some))
    }

    /// The first job in run order whose slices are missing and still wanted.
    fn next_job(&mut self) -> Option<JobId> {
        let wanted = |job: JobId| {
            std::iter::successors(Some(job), |&job| self.graph.jobs[job].parent)
                .all(|job| !self.is_complete(job))
        };
        self.cursor += self.graph.run_order[self.cursor..]
            .iter()
            .take_while(|&&job| !wanted(job))
            .count();
        self.graph.run_order.get(self.cursor).copied()
    }

    fn open_job(&mut self, id: JobId, now_us: u64) {
        let (job, trace) = (&self.graph.jobs[id], &mut self.trace.jobs[id]);
        let written = |child: JobId| slices_of(self.outputs[child].as_deref().unwrap_or_default());
        let (mut groups, first_run) = (
            split(&self.graph, job, &self.servers, written),
            self.outputs[id].is_none(),
        );
        if first_run {
            let each = groups.iter_mut().zip(job.groups()).map(|(group, number)| {
                let empty_inputs = group
                    .empty_inputs
                    .take()
                    .filter(|_| self.settings.dynamic_pruning);
                TaskTrace::new(
                    number,
                    group.server,
                    describe(job, &group.inputs),
                    empty_inputs,
                )
            });
            (trace.tasks, trace.start_us) = (each.collect(), now_us);
            self.outputs[id] = Some(
                trace
                    .tasks
                    .iter()
                    .map(|task| (task.state == TaskState::Pruned).then(Vec::new))
                    .collect(),
            );
        }
        let mut reached = vec![false; self.servers.count];
        for (group, _) in groups
            .iter_mut()
            .zip(&trace.tasks)
            .filter(|(_, task)| task.state != TaskState::Pruned)
        {
            let first_there = !std::mem::replace(&mut reached[group.server], true);
            for (_, input) in &mut group.inputs {
                if let Input::Slices { counted, .. } = input {
                    *counted |= first_there;
                }
            }
        }
        let waiting = self.outputs[id]
            .iter()
            .flatten()
            .enumerate()
            .filter(|(_, slices)| slices.is_none())
            .map(|(number, _)| number);
        self.current = Some(Current {
            job: id,
            groups,
            waiting: waiting.collect(),
            shared: Arc::default(),
            keys: Vec::new(),
            first_run,
        });
    }

    fn close_job(&mut self, now_us: u64) {
        let Some(Current {
            job,
            keys,
            first_run,
            ..
        }) = self.current.take()
        else {
            return;
        };
        self.trace.jobs[job].end_us = now_us;
        if !self.is_complete(job) {
            return;
        }
        for (id, _) in self.graph.jobs[job]
            .exchange()
            .filter(|_| first_run)
            .iter()
            .flat_map(|exchange| &exchange.publishes)
        {
            let filter = KeyFilter::new(
                keys.iter()
                    .filter(|(own, _)| own == id)
                    .map(|(_, values)| values),
            );
            self.filters
                .extend(filter.map(|filter| (*id, Arc::new(filter))));
        }
        for &(_, child) in &self.graph.clone().jobs[job].children {
            self.forget(child, |_| true);
            self.spent.push(child);
        }
    }

    /// Marks some of a job's slices as gone. Their tasks run again if the slices are wanted again.
    fn forget(&mut self, job: JobId, gone: impl Fn(&SliceRef) -> bool) {
        self.outputs[job]
            .iter_mut()
            .flatten()
            .for_each(|slices| drop(slices.take_if(|slices| slices.iter().any(&gone))));
    }

    fn next_task(&mut self) -> Option<Work> {
        let has_room =
            self.halt.is_none() && self.running.iter().sum::<usize>() < self.settings.degree;
        let current = self.current.as_mut().filter(|_| has_room)?;
        let is_free = |&number: &usize| self.running[current.groups[number].server] < self.workers;
        let number = current.waiting.remove(
            current
                .waiting
                .iter()
                .take(LOOKAHEAD)
                .position(is_free)
                .unwrap_or(0),
        )?;
        let Group { server, inputs, .. } = &current.groups[number];
        self.running[*server] += 1;
        let attempt = self.trace.jobs[current.job].tasks[number].attempts.len() + 1;
        let (filters, shared) = (self.filters.clone(), current.shared.clone());
        Some(Work {
            job: current.job,
            number,
            attempt,
            server: *server,
            inputs: inputs.clone(),
            filters,
            shared,
        })
    }

    pub fn end_task(
        &mut self,
        Report {
            job,
            number,
            attempt,
            result,
        }: Report,
    ) {
        self.running[attempt.server] -= 1;
        let task = &mut self.trace.jobs[job].tasks[number];
        (task.server, task.state) = (attempt.server, TaskState::Failed);
        task.attempts.push(attempt);
        let (Some(current), Some(outputs)) = (&mut self.current, &mut self.outputs[job]) else {
            return;
        };
        match result {
            Ok(output) => {
                task.state = TaskState::Finished;
                self.trace.record(job, number, &output);
                current.keys.extend(output.keys);
                outputs[number] = Some(output.slices);
            }
            Err(Failure::Error(error)) => {
                if error.kind() == Code::Interrupted {
                    task.state = TaskState::Cancelled;
                }
                self.halt.get_or_insert(error);
            }
            Err(_) if task.attempts.len() >= MAX_ATTEMPTS => {
                self.halt.get_or_insert(error!(
                    TaskFailed,
                    "Task {number} of job {job} failed {MAX_ATTEMPTS} times"
                ));
            }
            Err(Failure::Injected) => current.waiting.push_front(number),
            Err(Failure::Lost(server)) => self.lose(server),
        }
    }

    /// The running job is set aside, and the jobs that wrote to the server run their lost tasks again.
    pub fn lose(&mut self, server: ServerId) {
        (0..self.outputs.len()).for_each(|job| self.forget(job, |slice| slice.server == server));
        self.current
            .iter_mut()
            .for_each(|current| current.waiting.clear());
        self.cursor = 0;
    }

    pub fn stop(&mut self) {
        self.halt
            .get_or_insert(error!(Interrupted, "Query execution was interrupted"));
    }

    pub fn take_spent(&mut self) -> Vec<JobId> {
        std::mem::take(&mut self.spent)
    }

    /// `None` if the root job must wait.
    pub fn answer(&self, job: JobId, from: usize) -> Option<Answer> {
        if let Some(error) = &self.halt {
            return Some(Err(error.clone()));
        }
        let tasks = &self.outputs[job].as_ref()?[from..];
        let ready = tasks.iter().take_while(|slices| slices.is_some()).count();
        let (slices, more) = (slices_of(&tasks[..ready]), ready < tasks.len());
        (ready > 0 || !more).then(|| Ok((slices, more.then_some(from + ready))))
    }

    pub fn progress(&self) -> Option<Progress> {
        let current = self.current.as_ref()?;
        let (total, left) = (
            current.groups.len(),
            current.waiting.len() + self.running.iter().sum::<usize>(),
        );
        let label = format!(
            "job {} ({} of {})",
            current.job,
            self.cursor + 1,
            self.graph.run_order.len()
        );
        Some(Progress {
            label,
            done: total.saturating_sub(left) as u64,
            total: total as u64,
        })
    }

    pub fn end_root(
        &mut self,
        RootReport {
            attempt,
            inputs,
            output,
            result,
        }: RootReport,
    ) -> Result<()> {
        let mut task = TaskTrace::new(
            0,
            attempt.server,
            describe(&self.graph.jobs[0], &inputs),
            None,
        );
        task.state = TaskState::after(&result);
        let root = &mut self.trace.jobs[0];
        (root.start_us, root.end_us) = (attempt.start_us, attempt.end_us);
        task.attempts.push(attempt);
        root.tasks.push(task);
        self.trace.record(0, 0, &output);
        result
    }

    pub fn into_trace(self, statement: &Statement) -> Trace {
        Trace {
            id: statement.id,
            elapsed_us: statement.limits.clock(),
            peak_memory: statement.limits.peak_memory(),
            ..self.trace
        }
    }
}

#[cfg(test)]
mod tests;
