//! The servers: each is a queue of tasks, its worker threads, and its intermediate result manager.

mod cores;
mod results;
mod spill;
mod task;
mod worker;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::JoinHandle;

use crossbeam::channel::{Receiver, Sender, unbounded};
use parking_lot::Mutex;

use crate::catalog::{ServerId, Servers};
use crate::error::{Result, bail, error};
use crate::plan::JobId;
use crate::stack::STACK_BYTES;
use cores::{Cores, Lease, ThreadId};
use results::ResultManager;

pub use results::SliceRef;
pub use task::{
    Attempt, Event, Failure, Input, Meter, Output, QueryId, Report, Statement, Task, Work,
};

const MAX_SERVERS: usize = 256;
const MAX_THREADS: usize = 1024;

pub struct Cluster {
    pub workers: usize,
    servers: Arc<[Server]>,
    queues: Vec<Sender<(Task, Option<Lease>)>>,
    cores: Arc<Cores>,
    threads: Vec<JoinHandle<()>>,
}

#[derive(Default)]
pub struct Server {
    results: ResultManager,
    stopped: AtomicBool,
    /// Microseconds added to each of its tasks.
    delay: AtomicU64,
    /// Its workers that have no task.
    idle: Mutex<Vec<ThreadId>>,
}

impl Cluster {
    pub fn start(servers: usize, workers: usize) -> Result<Self> {
        if !(1..=MAX_SERVERS).contains(&servers) || !(1..=MAX_THREADS / servers).contains(&workers)
        {
            bail!(
                WrongArguments,
                "A cluster has 1 to {MAX_SERVERS} servers, each with a worker or more, and {MAX_THREADS} workers in all at most"
            );
        }
        let mut cluster = Self {
            workers,
            servers: (0..servers).map(|_| Server::default()).collect(),
            queues: Vec::new(),
            cores: Cores::new(servers * workers),
            threads: Vec::new(),
        };
        for server in 0..servers {
            let (queue, tasks) = unbounded();
            cluster.queues.push(queue);
            for _ in 0..workers {
                let (all, cores, tasks) = (
                    cluster.servers.clone(),
                    cluster.cores.clone(),
                    tasks.clone(),
                );
                let thread = std::thread::Builder::new()
                    .name(format!("server {server}"))
                    .stack_size(STACK_BYTES / 4);
                let thread = thread.spawn(move || serve(server, &all, &cores, &tasks));
                cluster.threads.push(thread.map_err(|cause| {
                    error!(OutOfMemory, "Cannot start a worker thread: {cause}")
                })?);
            }
        }
        Ok(cluster)
    }

    pub fn servers(&self) -> &[Server] {
        &self.servers
    }

    /// The servers as they are at this moment, which may differ from a statement's snapshot.
    pub fn running(&self) -> Servers {
        let running =
            (0..self.servers.len()).filter(|&server| !self.servers[server].stopped.load(Relaxed));
        Servers {
            count: self.servers.len(),
            running: running.collect(),
        }
    }

    pub fn send(&self, task: Task) {
        let idle = self.servers[task.work.server].idle.lock();
        let lease = (!idle.is_empty() && self.queues[task.work.server].is_empty())
            .then(|| self.cores.steer(&idle))
            .flatten();
        drop(idle);
        // Workers outlive every statement, as each holds the cluster.
        let _ = self.queues[task.work.server].send((task, lease));
    }

    /// A server that stops loses its slices.
    pub fn set_running(&self, server: ServerId, running: bool) {
        self.servers[server].stopped.store(!running, Relaxed);
        if !running {
            self.servers[server].results.free(..);
        }
    }

    pub fn set_delay(&self, server: ServerId, micros: u64) {
        self.servers[server].delay.store(micros, Relaxed);
    }

    /// Frees the slices of one job of a statement, or with `None` of all.
    pub fn free(&self, query: QueryId, job: Option<JobId>) {
        let jobs = (query, job.unwrap_or(0))..=(query, job.unwrap_or(JobId::MAX));
        self.servers
            .iter()
            .for_each(|server| server.results.free(jobs.clone()));
    }
}

/// A worker thread's whole life.
fn serve(
    server: ServerId,
    servers: &[Server],
    cores: &Cores,
    tasks: &Receiver<(Task, Option<Lease>)>,
) {
    let (idle, thread) = (&servers[server].idle, cores::this_thread());
    idle.lock().push(thread);
    for (task, lease) in tasks {
        idle.lock().retain(|&other| other != thread);
        cores.release(thread);
        let (scheduler, report) = (task.scheduler.clone(), worker::work_on(task, servers));
        drop(lease);
        idle.lock().push(thread);
        // A scheduler waits for every task that it sent.
        let _ = scheduler.send(Event::Ended(Box::new(report)));
    }
}

impl Server {
    /// The logical size of the slices that it holds.
    pub fn interm_bytes(&self) -> usize {
        self.results.bytes()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.queues.clear();
        self.threads
            .drain(..)
            .for_each(|thread| drop(thread.join()));
    }
}
