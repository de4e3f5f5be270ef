//! The layered scheduler, as a state machine: events go in, and the tasks to send come out.
//!
//! It keeps two rules. One job runs at a time, and its tasks are made only when its children's have
//! all finished. And at most `degree` tasks run at once. A task never waits for another, except for
//! one that is already running and building a shared hash table, so no cluster can deadlock.
//!
//! Recovery follows from the same rules. When a server is lost, the tasks whose slices it held count
//! as not done, and the scheduler goes back to the first job that still has a needed task to run.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::filters::FilterExchange;
use super::root::RootReport;
use super::split::{TaskPlan, describe_inputs, split, statically_pruned};
use super::trace::{JobTrace, TaskState, TaskTrace, Trace};
use super::{Progress, Settings};
use crate::catalog::{ServerId, Servers};
use crate::cluster::{Failure, RunningQuery, SliceRef, Task, TaskInput, TaskReport};
use crate::error::{Code, Error, Result, error};
use crate::exec::{SharedBuilds, Staged};
use crate::plan::{JobGraph, JobId, ROOT_JOB, Route};

/// The most attempts at one task.
const MAX_ATTEMPTS: usize = 10;

/// How far down the waiting tasks to look for one whose server has a free worker.
const LOOKAHEAD: usize = 16;

pub struct Schedule {
    graph: Arc<JobGraph>,
    settings: Settings,
    /// The servers that are running, as last heard.
    servers: Servers,
    /// For each job, what each of its tasks has left. It is `None` until the job is first opened.
    results: Vec<Option<Vec<TaskResult>>>,
    /// The position in the run order from which to look for the next job.
    next_position: usize,
    current_job: Option<OpenJob>,
    /// The number of tasks that have been sent to each server and have not reported.
    running: Vec<usize>,
    filters: FilterExchange,
    /// The jobs whose slices have been read, and that the caller has yet to free.
    consumed_jobs: Vec<JobId>,
    /// Once this is set, no more tasks are sent.
    failure: Option<Error>,
    /// What each task that has finished has staged, by its job and its number.
    staged: BTreeMap<(JobId, usize), Staged>,
    trace: Trace,
}

#[derive(Clone)]
enum TaskResult {
    /// The task has yet to run, or its slices are gone and it would have to run again.
    Missing,
    /// The task's slices exist. A pruned task is done from the start, with none.
    Done(Vec<SliceRef>),
}

impl TaskResult {
    fn is_done(&self) -> bool {
        matches!(self, Self::Done(_))
    }

    fn slices(&self) -> &[SliceRef] {
        match self {
            Self::Missing => &[],
            Self::Done(slices) => slices,
        }
    }
}

/// The one job whose tasks are being run.
struct OpenJob {
    id: JobId,
    /// All of its tasks, by their numbers.
    tasks: Vec<TaskPlan>,
    /// The numbers of the tasks that have yet to be sent.
    waiting: VecDeque<usize>,
    shared_builds: Arc<SharedBuilds>,
    /// It is false if the job is open again, to make up for lost slices.
    is_first_run: bool,
}

/// The scheduler's answer to the root job.
#[derive(Debug)]
pub struct ReadySlices {
    pub slices: Vec<SliceRef>,
    /// The task to ask from next, unless these were the job's last slices.
    pub next_task: Option<usize>,
}

impl Schedule {
    pub fn new(graph: Arc<JobGraph>, settings: Settings) -> Self {
        let job_traces = graph
            .jobs
            .iter()
            .map(|job| JobTrace::new(job, statically_pruned(job)));
        Self {
            trace: Trace::new(&graph, job_traces.collect(), settings.degree),
            servers: graph.servers.clone(),
            results: vec![None; graph.jobs.len()],
            running: vec![0; graph.servers.count],
            graph,
            settings,
            next_position: 0,
            current_job: None,
            filters: FilterExchange::default(),
            consumed_jobs: Vec::new(),
            failure: None,
            staged: BTreeMap::new(),
        }
    }

    /// Whether no task is running.
    pub fn is_idle(&self) -> bool {
        self.running.iter().all(|&tasks| tasks == 0)
    }

    /// Moves on as far as the rules allow, and returns the tasks to send now.
    pub fn advance(&mut self, now_us: u64) -> Vec<Task> {
        // Go on to the next job once the open one is over. A job whose tasks are all pruned is over
        // as soon as it is opened, hence the loop.
        while self.is_idle() && !self.has_task_to_send() {
            self.close_job(now_us);
            if self.failure.is_some() {
                return Vec::new();
            }
            let Some(job) = self.next_job() else {
                return Vec::new();
            };
            if self.would_contradict_itself(job) {
                self.fail(error!(
                    TaskFailed,
                    "A server was lost, and job {job} cannot run again: it calls a function such as \
                     RAND(), and some of its first rows have been used"
                ));
                return Vec::new();
            }
            self.open_job(job, now_us);
        }

        let mut tasks = Vec::new();
        while let Some(task) = self.next_task() {
            tasks.push(task);
        }
        tasks
    }

    fn has_task_to_send(&self) -> bool {
        self.failure.is_none()
            && self
                .current_job
                .as_ref()
                .is_some_and(|job| !job.waiting.is_empty())
    }

    /// The first job in run order that is still needed.
    fn next_job(&mut self) -> Option<JobId> {
        while let Some(&job) = self.graph.run_order.get(self.next_position) {
            if self.is_needed(job) {
                return Some(job);
            }
            self.next_position += 1;
        }
        None
    }

    /// Whether a job has still to run. A complete job has not. Nor has one whose readers are complete,
    /// even if its slices were lost, because they have already read them.
    fn is_needed(&self, job: JobId) -> bool {
        job == ROOT_JOB || (!self.is_complete(job) && self.has_needed_reader(job))
    }

    fn has_needed_reader(&self, job: JobId) -> bool {
        let readers = &self.graph.jobs[job].readers;
        readers.iter().any(|&reader| self.is_needed(reader))
    }

    /// Whether running a job again could mix two different results, which would lose or repeat rows.
    ///
    /// That takes a volatile job with several reading tasks, some of which may have had its first
    /// result. A lone reading task is safe, since it starts again from nothing.
    fn would_contradict_itself(&self, id: JobId) -> bool {
        if self.results[id].is_none() {
            return false;
        }
        let job = &self.graph.jobs[id];
        let is_gathered = job
            .exchange()
            .is_some_and(|exchange| matches!(exchange.route, Route::Gather));
        let has_begun = |&reader: &JobId| reader == ROOT_JOB || self.results[reader].is_some();
        !is_gathered && job.readers.iter().any(has_begun) && self.graph.is_volatile(id)
    }

    fn is_complete(&self, job: JobId) -> bool {
        self.results[job]
            .as_ref()
            .is_some_and(|tasks| tasks.iter().all(TaskResult::is_done))
    }

    /// Makes a job's tasks from the slices that its children have written, and queues those that have
    /// to run. A job is opened again after a server is lost, and then runs only its missing tasks.
    fn open_job(&mut self, id: JobId, now_us: u64) {
        let slices_of =
            |child: JobId| all_slices(self.results[child].as_deref().expect("children run first"));
        let mut tasks = split(&self.graph, id, &self.servers, slices_of);

        // Pruning is decided once, and the trace keeps the tasks as they were first made.
        let is_first_run = self.results[id].is_none();
        if is_first_run {
            self.register_tasks(id, &tasks, now_us);
        }
        self.charge_broadcasts(id, &mut tasks);

        let results = self.results[id].as_ref().expect("the tasks are registered");
        let waiting = (0..tasks.len())
            .filter(|&number| !results[number].is_done())
            .collect();
        self.current_job = Some(OpenJob {
            id,
            tasks,
            waiting,
            shared_builds: Arc::default(),
            is_first_run,
        });
    }

    /// Gives each of a job's tasks a place in the trace and in the results. This is where dynamic
    /// pruning takes effect: a task that is certain to give no rows is done without being run.
    fn register_tasks(&mut self, id: JobId, tasks: &[TaskPlan], now_us: u64) {
        let mut results = Vec::with_capacity(tasks.len());
        let mut traces = Vec::with_capacity(tasks.len());
        for task in tasks {
            let inputs = describe_inputs(&self.graph.jobs[id], &task.inputs, &self.servers);
            let mut trace = TaskTrace::new(task.granule, task.server, inputs);
            if self.settings.dynamic_pruning
                && let Some(empty_inputs) = &task.empty_because_of
            {
                trace.state = TaskState::Pruned;
                trace.empty_inputs = empty_inputs.clone();
                results.push(TaskResult::Done(Vec::new()));
            } else {
                results.push(TaskResult::Missing);
            }
            traces.push(trace);
        }

        self.results[id] = Some(results);
        self.trace.jobs[id].tasks = traces.into();
        self.trace.jobs[id].start_us = now_us;
    }

    /// A broadcast crosses the network once for each server. So its bytes are charged to the first
    /// task on each server that is not pruned, and the other tasks there read it for nothing.
    /// Slices that are not broadcast count as traffic from the start.
    fn charge_broadcasts(&self, id: JobId, tasks: &mut [TaskPlan]) {
        let mut is_charged = vec![false; self.servers.count];
        for (task, trace) in tasks.iter_mut().zip(&self.trace.jobs[id].tasks) {
            if trace.state == TaskState::Pruned || is_charged[task.server] {
                continue;
            }
            is_charged[task.server] = true;
            for (_, input) in &mut task.inputs.0 {
                if let TaskInput::Slices {
                    counts_as_traffic, ..
                } = input
                {
                    *counts_as_traffic = true;
                }
            }
        }
    }

    /// Closes the open job, if there is one. It may be incomplete, after a failure or a lost server.
    fn close_job(&mut self, now_us: u64) {
        let Some(job) = self.current_job.take() else {
            return;
        };
        self.trace.jobs[job.id].end_us = now_us;

        // A filter must hold every key, and a later run has only the keys of the tasks that it ran.
        let is_complete = self.is_complete(job.id);
        if is_complete && job.is_first_run {
            self.filters.publish(&self.graph.jobs[job.id]);
        }
        self.filters.discard_keys();
        if !is_complete {
            return;
        }

        // A child's slices can be freed, unless it is a temp table that another job has yet to read.
        let graph = self.graph.clone();
        for child in &graph.jobs[job.id].children {
            if !self.has_needed_reader(child.job) {
                self.forget_slices(child.job, |_| true);
                self.consumed_jobs.push(child.job);
            }
        }
    }

    /// Marks as missing each of a job's tasks that has a slice that `is_gone`.
    fn forget_slices(&mut self, job: JobId, is_gone: impl Fn(&SliceRef) -> bool) {
        for result in self.results[job].iter_mut().flatten() {
            if result.slices().iter().any(&is_gone) {
                *result = TaskResult::Missing;
            }
        }
    }

    /// Picks the next task to send, if the degree allows one more.
    fn next_task(&mut self) -> Option<Task> {
        let running: usize = self.running.iter().sum();

        // Under `ob4` the degree has already decided how many tasks there are, and they all run at once.
        let is_full = running >= self.settings.degree && !self.graph.rules.is_ob4();
        if self.failure.is_some() || is_full {
            return None;
        }
        let job = self.current_job.as_mut()?;

        // Prefer a task whose server has a free worker, so that a busy server does not hold up the rest.
        let has_free_worker =
            |&number: &usize| self.running[job.tasks[number].server] < self.graph.workers;
        let position = job.waiting.iter().take(LOOKAHEAD).position(has_free_worker);
        let number = job.waiting.remove(position.unwrap_or(0))?;

        let plan = &job.tasks[number];
        self.running[plan.server] += 1;
        Some(Task {
            job: job.id,
            number,
            granule: plan.granule,
            attempt: self.trace.jobs[job.id].tasks[number].attempts.len() + 1,
            server: plan.server,
            inputs: plan.inputs.clone(),
            runtime_filters: self.filters.published().clone(),
            shared_builds: job.shared_builds.clone(),
        })
    }
}

/// What the scheduler's thread tells the schedule. Each method takes one event from outside.
impl Schedule {
    /// Says which servers are running. Tasks that are made from now on avoid the others.
    pub fn set_servers(&mut self, servers: Servers) {
        self.servers = servers;
    }

    /// Takes a worker's report on one attempt.
    pub fn end_task(&mut self, report: TaskReport) {
        let TaskReport {
            job,
            number,
            attempt,
            result,
        } = report;
        let open_job = self
            .current_job
            .as_mut()
            .expect("a job stays open while its tasks run");
        let server = attempt.server;
        self.running[server] -= 1;

        let trace = &mut self.trace.jobs[job].tasks[number];
        trace.server = server;
        trace.attempts.push(attempt);
        trace.state = match &result {
            Ok(_) => TaskState::Finished,
            Err(Failure::Error(error)) if error.kind() == Code::Interrupted => TaskState::Cancelled,
            Err(_) => TaskState::Failed,
        };

        // An error ends the statement. A fault of the cluster is retried, but not for ever.
        match result {
            Ok(output) => {
                self.trace.record(job, number, &output);
                self.keep_staged(job, number, output.effects.staged);
                self.filters.collect(server, output.published_keys);
                for share in self.filters.deliver(&self.graph.jobs[job], server) {
                    self.trace.record_filter(job, number, share);
                }
                let results = self.results[job].as_mut().expect("an open job has results");
                results[number] = TaskResult::Done(output.slices);
            }
            Err(Failure::Error(error)) => self.fail(error),
            Err(_) if trace.attempts.len() >= MAX_ATTEMPTS => {
                self.fail(error!(
                    TaskFailed,
                    "Task {number} of job {job} failed {MAX_ATTEMPTS} times"
                ));
            }
            Err(Failure::Injected) => open_job.waiting.push_front(number),
            Err(Failure::ServerLost(server)) => self.lose_server(server),
        }
    }

    /// Takes note that a server's slices are gone. The open job sends no more tasks, and once its
    /// running ones have ended, the search for a needed job starts again from the first.
    pub fn lose_server(&mut self, server: ServerId) {
        for job in 0..self.results.len() {
            self.forget_slices(job, |slice| slice.server == server);
        }
        if let Some(job) = &mut self.current_job {
            job.waiting.clear();
        }
        self.next_position = 0;
    }

    /// Sends no more tasks, because the root job has ended.
    pub fn stop(&mut self) {
        self.fail(error!(Interrupted, "Query execution was interrupted"));
    }

    /// A task that runs again stages the same rows again, in place of those of its earlier run.
    fn keep_staged(&mut self, job: JobId, number: usize, staged: Staged) {
        if !staged.rows.is_empty() || !staged.locks.is_empty() {
            self.staged.insert((job, number), staged);
        }
    }

    /// The first failure is the one that the user sees.
    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Adds the root task to the trace, and returns the statement's result.
    pub fn end_root(&mut self, report: RootReport) -> Result<()> {
        let RootReport {
            attempt,
            inputs,
            output,
            result,
        } = report;
        let root = &mut self.trace.jobs[ROOT_JOB];
        root.start_us = attempt.start_us;
        root.end_us = attempt.end_us;

        let mut task = TaskTrace::new(
            0,
            attempt.server,
            describe_inputs(self.graph.root(), &inputs, &self.servers),
        );
        task.state = TaskState::after(&result);
        task.attempts.push(attempt);
        root.tasks.push(task);
        self.trace.record(ROOT_JOB, 0, &output);
        self.keep_staged(ROOT_JOB, 0, output.effects.staged);
        result
    }
}

/// What the driver asks.
impl Schedule {
    /// The jobs whose slices can now be freed. Each is returned once.
    pub fn take_consumed_jobs(&mut self) -> Vec<JobId> {
        std::mem::take(&mut self.consumed_jobs)
    }

    /// For the root job, the slices of the finished tasks of `job` that follow on from `first_task`.
    /// It gives `None` if the root job must wait, and the error if the statement has failed.
    pub fn ready_slices(&self, job: JobId, first_task: usize) -> Option<Result<ReadySlices>> {
        if let Some(error) = &self.failure {
            return Some(Err(error.clone()));
        }

        let remaining = &self.results[job].as_ref()?[first_task..];
        let ready = remaining
            .iter()
            .take_while(|result| result.is_done())
            .count();
        let has_more = ready < remaining.len();
        if ready == 0 && has_more {
            return None;
        }
        Some(Ok(ReadySlices {
            slices: all_slices(&remaining[..ready]),
            next_task: has_more.then_some(first_task + ready),
        }))
    }

    pub fn progress(&self) -> Option<Progress> {
        let job = self.current_job.as_ref()?;
        let running: usize = self.running.iter().sum();
        let done = job.tasks.len().saturating_sub(job.waiting.len() + running);
        let place = self.next_position + 1;
        Some(Progress {
            label: format!("job {} ({place} of {})", job.id, self.graph.run_order.len()),
            done: done as u64,
            total: job.tasks.len() as u64,
        })
    }

    /// All that the tasks have staged, in the order of the tasks.
    pub fn take_staged(&mut self) -> Staged {
        let mut all = Staged::default();
        for staged in std::mem::take(&mut self.staged).into_values() {
            all.rows.extend(staged.rows);
            all.locks.extend(staged.locks);
        }
        all
    }

    pub fn into_trace(self, query: &RunningQuery) -> Trace {
        Trace {
            id: query.id,
            elapsed_us: query.limits.elapsed_us(),
            peak_memory: query.limits.peak_memory(),
            peak_in_flight: query.limits.peak_in_flight(),
            ..self.trace
        }
    }
}

fn all_slices(results: &[TaskResult]) -> Vec<SliceRef> {
    results
        .iter()
        .flat_map(TaskResult::slices)
        .copied()
        .collect()
}

#[cfg(test)]
mod tests;
