//! What all sessions share: the cluster, the latest catalog, the global variables and the traces.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, bounded};
use parking_lot::{Mutex, RwLock};

use super::Session;
use super::variables::Variables;
use crate::catalog::{Catalog, Servers};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::exec::Limits;
use crate::scheduler::Trace;
use crate::types::Collation;

/// The traces that are kept: the latest, within both bounds.
const MAX_TRACES: usize = 1000;
const MAX_TRACE_BYTES: usize = 64 << 20;

/// A cluster and its tables. Clones share them.
#[derive(Clone)]
pub struct Database(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub cluster: Cluster,
    pub globals: Mutex<Variables>,
    pub traces: Mutex<Traces>,
    pub next_query: AtomicU64,
    catalog: RwLock<Arc<Catalog>>,
    /// Holds one message while a session may write.
    writer: (Sender<()>, Receiver<()>),
}

/// The right to commit. One session has it at a time, from its first write until it commits.
pub(super) struct WriteLock(Receiver<()>);

impl Drop for WriteLock {
    fn drop(&mut self) {
        let _ = self.0.try_recv();
    }
}

#[derive(Default)]
pub(super) struct Traces {
    pub kept: VecDeque<Arc<Trace>>,
    bytes: usize,
}

impl Traces {
    pub fn add(&mut self, trace: Arc<Trace>) {
        self.bytes += trace.memory();
        self.kept.push_back(trace);
        while self.kept.len() > MAX_TRACES || (self.bytes > MAX_TRACE_BYTES && self.kept.len() > 1) {
            self.bytes -= self.kept.pop_front().map_or(0, |oldest| oldest.memory());
        }
    }
}

impl Database {
    /// Starts an empty cluster in memory, with `workers` threads on each of `servers` servers.
    pub fn new(servers: usize, workers: usize) -> Result<Self> {
        let cluster = Cluster::start(servers, workers)?;
        let mut catalog = Catalog::new(Servers::new(servers));
        catalog.add_database("test", Collation::GeneralCi);
        Ok(Self::over(cluster, catalog))
    }

    pub(super) fn over(cluster: Cluster, catalog: Catalog) -> Self {
        Self(Arc::new(Shared {
            globals: Mutex::new(Variables::new(catalog.servers.count)),
            cluster,
            traces: Mutex::default(),
            next_query: AtomicU64::new(1),
            catalog: RwLock::new(Arc::new(catalog)),
            writer: bounded(1),
        }))
    }

    /// A new session, in the database `test`.
    pub fn session(&self) -> Session {
        Session::new(self.clone())
    }
}

impl Shared {
    pub fn snapshot(&self) -> Arc<Catalog> {
        self.catalog.read().clone()
    }

    /// Waits for another session's transaction to end, until the statement times out or is cancelled.
    pub fn lock(&self, limits: &Limits) -> Result<WriteLock> {
        while self.writer.0.send_timeout((), Duration::from_millis(20)).is_err() {
            limits.check()?;
        }
        Ok(WriteLock(self.writer.1.clone()))
    }

    pub fn commit(&self, catalog: Arc<Catalog>, _lock: WriteLock) -> Result<()> {
        let replaced = std::mem::replace(&mut *self.catalog.write(), catalog);
        drop(replaced);
        Ok(())
    }
}
