//! The simulated cluster. Each server is a queue of tasks, the worker threads that take from it, and
//! a store for the slices that its tasks write.
//!
//! The cluster runs whatever task it is sent. Which tasks to send, and when, is up to `scheduler`.
//!
//! | Module | Job |
//! |---|---|
//! | this file | the servers, their queues and their threads |
//! | `task` | the messages between a scheduler and the workers |
//! | `worker` | what a worker does with a task |
//! | `results` | a server's store of slices |
//! | `spill` | moving slices that do not fit in memory to a temporary file |
//! | `admission` | making a PX statement queue while its servers have too many workers |
//! | `cores` | waking each worker on a core that no task is using |

mod admission;
mod cores;
mod results;
mod spill;
mod task;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, unbounded};
use parking_lot::Mutex;

use crate::catalog::{Dispatcher, ServerId, Servers};
use crate::error::{Result, bail, error};
use crate::exec::StatementLimits;
use crate::plan::JobId;
use crate::stack::STACK_BYTES;
use crate::waiting::receive;
use admission::Admission;
use cores::{CoreLease, Cores, ThreadId};
use results::ResultManager;

pub use results::SliceRef;
pub use task::{
    Attempt, Dispatch, Event, Failure, QueryId, ReadMeter, RunningQuery, Task, TaskInput,
    TaskInputs, TaskOutput, TaskReport,
};

pub const MAX_SERVERS: usize = 256;

/// The most workers of all servers together.
const MAX_WORKERS: usize = 1024;

/// An injected delay sleeps at most this long at a time, so that it notices a cancel.
const DELAY_STEP_US: u64 = 10_000;

pub struct Cluster {
    pub admission: Admission,
    /// The number of worker threads on each server.
    pub workers: usize,
    servers: Arc<[Server]>,
    /// Each server's queue. Its workers end when this is dropped.
    queues: Arc<[Sender<QueuedTask>]>,
    cores: Arc<Cores>,
    threads: Vec<JoinHandle<()>>,
}

#[derive(Default)]
pub struct Server {
    results: ResultManager,
    stopped: AtomicBool,
    /// The microseconds that `ALTER SYSTEM DELAY SERVER` adds to each of its tasks.
    delay_us: AtomicU64,
    idle_workers: Mutex<Vec<ThreadId>>,
}

/// What a worker can be given.
enum Work {
    /// A task of a query's job, which a scheduler has sent.
    Job(Dispatch),
    /// The changes to one partition, which report back by themselves.
    Write(Box<dyn FnOnce() + Send>),
}

struct QueuedTask {
    work: Work,
    /// The core that the task's worker was woken on, if one was picked for it.
    core: Option<CoreLease>,
}

impl Cluster {
    /// Starts `servers` servers, each with `workers` threads.
    pub fn start(servers: usize, workers: usize) -> Result<Self> {
        if !(1..=MAX_SERVERS).contains(&servers) || !(1..=MAX_WORKERS / servers).contains(&workers)
        {
            bail!(
                WrongArguments,
                "A cluster has 1 to {MAX_SERVERS} servers, each with a worker or more, and {MAX_WORKERS} workers in all at most"
            );
        }

        let (queues, receivers): (Vec<_>, Vec<_>) = (0..servers).map(|_| unbounded()).unzip();
        let mut cluster = Self {
            admission: Admission::new(servers),
            workers,
            servers: (0..servers).map(|_| Server::default()).collect(),
            queues: queues.into(),
            cores: Cores::new(servers * workers),
            threads: Vec::new(),
        };
        for (server, tasks) in receivers.into_iter().enumerate() {
            for _ in 0..workers {
                cluster.start_worker(server, tasks.clone())?;
            }
        }
        Ok(cluster)
    }

    fn start_worker(&mut self, server: ServerId, tasks: Receiver<QueuedTask>) -> Result<()> {
        let servers = self.servers.clone();
        let cores = self.cores.clone();
        let thread = std::thread::Builder::new()
            .name(format!("server {server}"))
            .stack_size(STACK_BYTES / 4)
            .spawn(move || worker_loop(server, &servers, &cores, &tasks))
            .map_err(|cause| error!(OutOfMemory, "Cannot start a worker thread: {cause}"))?;
        self.threads.push(thread);
        Ok(())
    }

    pub fn servers(&self) -> &[Server] {
        &self.servers
    }

    /// The servers that are running at this moment, which may differ from a statement's snapshot.
    pub fn running(&self) -> Servers {
        let count = self.servers.len();
        let running = (0..count).filter(|&server| !self.servers[server].stopped.load(Relaxed));
        Servers::with_running(count, running.collect())
    }

    /// Puts a task in its server's queue.
    pub fn send(&self, dispatch: Dispatch) {
        let server = dispatch.task.server;
        let queue = &self.queues[server];

        // If this task is going to wake a worker, have that happen on a free core.
        let idle_workers = self.servers[server].idle_workers.lock();
        let wakes_a_worker = !idle_workers.is_empty() && queue.is_empty();
        let core = if wakes_a_worker {
            self.cores.pin_to_free_core(&idle_workers)
        } else {
            None
        };
        drop(idle_workers);

        let sent = queue.send(QueuedTask {
            work: Work::Job(dispatch),
            core,
        });
        assert!(
            sent.is_ok(),
            "a server's workers run for as long as the cluster exists"
        );
    }

    /// Returns the means by which a statement has its write tasks run. It must not outlive that statement.
    pub fn write_dispatcher(&self) -> Dispatcher {
        let queues = self.queues.clone();
        Arc::new(move |server, write| {
            let task = QueuedTask {
                work: Work::Write(write),
                core: None,
            };
            let sent = queues[server].send(task);
            assert!(sent.is_ok(), "a server's workers outlive its statements");
        })
    }

    /// Starts or stops a server. One that stops loses its slices.
    pub fn set_running(&self, server: ServerId, running: bool) {
        self.servers[server].stopped.store(!running, Relaxed);
        if !running {
            self.servers[server].results.free(..);
        }
    }

    pub fn set_delay(&self, server: ServerId, delay_us: u64) {
        self.servers[server].delay_us.store(delay_us, Relaxed);
    }

    /// Frees the slices that one job of a query wrote.
    pub fn free_job(&self, query: QueryId, job: JobId) {
        for server in self.servers.iter() {
            server.results.free((query, job)..=(query, job));
        }
    }

    /// Frees the slices of all of a query's jobs.
    pub fn free_query(&self, query: QueryId) {
        for server in self.servers.iter() {
            server
                .results
                .free((query, JobId::MIN)..=(query, JobId::MAX));
        }
    }
}

/// What a worker thread does until its queue is closed.
fn worker_loop(server: ServerId, servers: &[Server], cores: &Cores, tasks: &Receiver<QueuedTask>) {
    let idle_workers = &servers[server].idle_workers;
    let this_thread = cores::this_thread();
    idle_workers.lock().push(this_thread);

    while let Ok(QueuedTask { work, core }) = receive(tasks) {
        idle_workers.lock().retain(|&worker| worker != this_thread);
        cores.unpin(this_thread);

        let dispatch = match work {
            Work::Job(dispatch) => dispatch,
            Work::Write(write) => {
                // A panic drops the task's reply, which is how its statement learns of it.
                let _ = catch_unwind(AssertUnwindSafe(write));
                idle_workers.lock().push(this_thread);
                continue;
            }
        };
        let scheduler = dispatch.scheduler.clone();
        let report = worker::run_task(dispatch, servers);

        // Be free before reporting, since the scheduler may answer with another task at once. The
        // report can go unheard only if the scheduler has panicked, which its session reports.
        drop(core);
        idle_workers.lock().push(this_thread);
        let _ = scheduler.send(Event::TaskEnded(Box::new(report)));
    }
}

impl Server {
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Waits for as long as `ALTER SYSTEM DELAY SERVER` has said.
    pub fn inject_delay(&self, limits: &StatementLimits) -> Result<()> {
        let until_us = limits
            .elapsed_us()
            .saturating_add(self.delay_us.load(Relaxed));
        loop {
            limits.check()?;
            let remaining_us = until_us.saturating_sub(limits.elapsed_us());
            if remaining_us == 0 {
                return Ok(());
            }
            std::thread::sleep(Duration::from_micros(remaining_us.min(DELAY_STEP_US)));
        }
    }

    /// The logical size of the slices that the server holds.
    pub fn slice_bytes(&self) -> usize {
        self.results.bytes()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.queues = Arc::default();
        for thread in self.threads.drain(..) {
            // A task's panic is caught and reported by its statement, so nothing is lost here.
            let _ = thread.join();
        }
    }
}
