//! One attempt at a statement under PX. Each worker is a thread of its own, since it spends much of its
//! time waiting on channels. There is no scheduler thread: whichever thread has an event tells the
//! [`PxSchedule`], and starts the jobs that this allows.

use std::cell::Cell;
use std::sync::Arc;
use std::thread::{self, Scope};
use std::time::Duration;

use parking_lot::Mutex;

use super::channels::{Ports, connect};
use super::planned_server;
use super::schedule::{Gate, PxSchedule};
use super::worker::{Ending, Notice, Worker, WorkerReport};
use crate::catalog::ServerId;
use crate::cluster::{Cluster, Failure, RunningQuery, TaskInputs};
use crate::error::{Result, error};
use crate::exec::{RuntimeFilters, SharedBuilds};
use crate::plan::{Granule, JobId, ROOT_JOB, Share};
use crate::scheduler::filters::{FilterExchange, FilterShare};
use crate::scheduler::split::scanned_partitions;
use crate::scheduler::{Progress, Settings};
use crate::stack::STACK_BYTES;
use crate::vector::Batch;

pub struct Coordinator<'a> {
    cluster: &'a Cluster,
    query: &'a RunningQuery,
    shares: &'a [Vec<Share>],
    gates: &'a [Gate],
    progress: &'a Mutex<Option<Progress>>,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    schedule: PxSchedule<'a>,
    /// The ports of the jobs that have yet to start.
    ports: Vec<Vec<Ports>>,
    filters: FilterExchange,
    /// Whether the next worker to end is made to fail.
    injects_failure: bool,
    /// Once this is set, no more jobs start.
    has_stopped: bool,
    outcome: Outcome,
}

/// How an attempt went.
#[derive(Default)]
pub struct Outcome {
    /// The workers that ran, in the order that they ended.
    pub workers: Vec<EndedWorker>,
    /// The first failure, of which any others are only consequences.
    pub failure: Option<Failure>,
}

/// Which worker a thread is, and what it is given.
pub struct Assignment {
    pub job: JobId,
    pub number: usize,
    pub server: ServerId,
    pub granule: Granule,
    pub partitions: TaskInputs,
    /// The parts of join filters that it has fetched from other servers.
    pub filter_shares: Vec<FilterShare>,
}

pub struct EndedWorker {
    pub assignment: Assignment,
    pub report: WorkerReport,
    pub bytes_sent: usize,
    pub receive_wait: Duration,
    pub send_wait: Duration,
}

impl<'a> Coordinator<'a> {
    pub fn new(
        cluster: &'a Cluster,
        query: &'a RunningQuery,
        shares: &'a [Vec<Share>],
        gates: &'a [Gate],
        settings: Settings,
        progress: &'a Mutex<Option<Progress>>,
        injects_failure: bool,
    ) -> Self {
        let state = State {
            schedule: PxSchedule::new(&query.graph, shares.iter().map(Vec::len).collect(), gates),
            ports: connect(&query.graph, shares, settings.channel_batches),
            filters: FilterExchange::default(),
            injects_failure,
            has_stopped: false,
            outcome: Outcome::default(),
        };
        Self {
            cluster,
            query,
            shares,
            gates,
            progress,
            state: Mutex::new(state),
        }
    }

    /// Runs the root job on this thread, and returns when every worker has ended.
    pub fn run(self, deliver: &mut dyn FnMut(Batch) -> Result<()>) -> Outcome {
        let ports = self.state.lock().ports[ROOT_JOB].remove(0);
        let assignment = self.assignment(ROOT_JOB, 0, self.query.graph.servers.root());
        thread::scope(|scope| {
            // However the root job ends, even by a panic of the caller's, the others must stop.
            let _stop = StopOnDrop(&self);
            let root = Worker {
                query: self.query,
                job: ROOT_JOB,
                server: assignment.server,
                partitions: &assignment.partitions,
                inbox: &ports.inbox,
                children_reached: Cell::new(0),
                notify: &|notice| self.take_notice(&assignment, notice, scope),
            };
            let report = root.run_root(deliver);

            // A root job that has all its rows is not troubled by the fate of workers that it did not need.
            let mut state = self.state.lock();
            if report.result.is_ok() && !matches!(state.outcome.failure, Some(Failure::Injected)) {
                state.outcome.failure = None;
            }
            self.keep_report(&mut state, assignment, report, &ports);
            self.stop(&mut state);
        });
        self.state.into_inner().outcome
    }

    fn assignment(&self, job: JobId, number: usize, server: ServerId) -> Assignment {
        let share = &self.shares[job][number];
        Assignment {
            job,
            number,
            server,
            granule: share.granules[0],
            partitions: scanned_partitions(
                &self.query.graph.jobs[job],
                &share.granules,
                share.blocks,
            ),
            filter_shares: Vec::new(),
        }
    }

    fn take_notice<'scope>(
        &'scope self,
        from: &Assignment,
        notice: Notice,
        scope: &'scope Scope<'scope, '_>,
    ) {
        let mut state = self.state.lock();
        match notice {
            Notice::Arrived(exchange_in) => state.schedule.arrive(exchange_in),
            Notice::Wanted(child) => state.schedule.request(child),
            Notice::Keys(keys) => state.filters.collect(from.server, vec![keys]),
        }
        self.advance(&mut state, scope);
    }

    /// Starts the jobs that the schedule now allows.
    fn advance<'scope>(&'scope self, state: &mut State, scope: &'scope Scope<'scope, '_>) {
        if state.has_stopped {
            return;
        }
        for job in state.schedule.advance() {
            self.start_job(job, state, scope);
            if state.has_stopped {
                return;
            }
        }
        *self.progress.lock() = state.schedule.current().map(|(job, ended)| Progress {
            label: format!("job {job}"),
            done: ended as u64,
            total: self.shares[job].len() as u64,
        });
    }

    fn start_job<'scope>(
        &'scope self,
        job: JobId,
        state: &mut State,
        scope: &'scope Scope<'scope, '_>,
    ) {
        for gate in self.gates.iter().filter(|gate| gate.job == job) {
            state.filters.build(gate.filter);
        }

        let running = self.cluster.running();
        let builds = Arc::new(SharedBuilds::default());
        let all_ports = std::mem::take(&mut state.ports[job]);
        for (number, ports) in all_ports.into_iter().enumerate() {
            // The planned server may have stopped since.
            let share = &self.shares[job][number];
            let server = running.leader(planned_server(share), share.granules[0]);
            let mut assignment = self.assignment(job, number, server);
            assignment.filter_shares = state.filters.deliver(&self.query.graph.jobs[job], server);

            // Until the thread is known to exist, its channels must not seem to have ended.
            let ports = Arc::new(Mutex::new(Some(ports)));
            let own_ports = ports.clone();
            let builds = builds.clone();
            let filters = state.filters.published().clone();
            let thread = thread::Builder::new().name(format!("px {job}.{number}"));
            let spawned = thread
                .stack_size(STACK_BYTES / 4)
                .spawn_scoped(scope, move || {
                    let ports = own_ports.lock().take().expect("a worker starts once");
                    self.run_worker(assignment, ports, &builds, filters, scope);
                });
            if let Err(cause) = spawned {
                let error = error!(OutOfMemory, "Cannot start a worker thread: {cause}");
                state.outcome.failure.get_or_insert(Failure::Error(error));
                self.stop(state);
                return;
            }
        }
    }

    fn run_worker<'scope>(
        &'scope self,
        assignment: Assignment,
        mut ports: Ports,
        builds: &SharedBuilds,
        filters: RuntimeFilters,
        scope: &'scope Scope<'scope, '_>,
    ) {
        let job = assignment.job;
        let worker = Worker {
            query: self.query,
            job,
            server: assignment.server,
            partitions: &assignment.partitions,
            inbox: &ports.inbox,
            children_reached: Cell::new(0),
            notify: &|notice| self.take_notice(&assignment, notice, scope),
        };
        let host = &self.cluster.servers()[assignment.server];
        let mut report = worker.run(host, builds, filters, &mut ports.outbox);

        // The ports are dropped last, so that a failure is known before any reader sees a channel end.
        let mut state = self.state.lock();
        if std::mem::take(&mut state.injects_failure) {
            report.result = Err(Failure::Injected);
        }
        let keys = std::mem::take(&mut report.output.published_keys);
        state.filters.collect(assignment.server, keys);
        self.keep_report(&mut state, assignment, report, &ports);
        if state.schedule.end_worker(job) {
            self.publish_filters(job, &mut state);
        }
        self.advance(&mut state, scope);
    }

    /// A filter must hold every key, so it is made only if no worker of its job stopped early.
    fn publish_filters(&self, job: JobId, state: &mut State) {
        let plan = &self.query.graph.jobs[job];
        let mut own = state
            .outcome
            .workers
            .iter()
            .filter(|worker| worker.assignment.job == job);
        if own.all(|worker| matches!(worker.report.result, Ok(Ending::Complete))) {
            state.filters.publish(plan);
        }
    }

    fn keep_report(
        &self,
        state: &mut State,
        assignment: Assignment,
        report: WorkerReport,
        ports: &Ports,
    ) {
        if let Err(failure) = &report.result
            && !state.has_stopped
        {
            state.outcome.failure = Some(failure.clone());
            self.stop(state);
        }
        state.outcome.workers.push(EndedWorker {
            assignment,
            report,
            bytes_sent: ports.outbox.bytes,
            receive_wait: ports.inbox.waited.get(),
            send_wait: ports.outbox.waited,
        });
    }

    /// Stops the workers that are running, and wakes those that wait for jobs which will now never start.
    fn stop(&self, state: &mut State) {
        self.query.limits.end();
        state.has_stopped = true;
        state.ports.clear();
    }
}

struct StopOnDrop<'c, 'a>(&'c Coordinator<'a>);

impl Drop for StopOnDrop<'_, '_> {
    fn drop(&mut self) {
        self.0.stop(&mut self.0.state.lock());
    }
}
