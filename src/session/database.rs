//! What all sessions share: the cluster, the latest catalog, the global variables and the traces.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::path::Path;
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
use crate::persist::Store;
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
    /// The database file, if there is one.
    store: Option<Mutex<Store>>,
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
        while self.kept.len() > MAX_TRACES || (self.bytes > MAX_TRACE_BYTES && self.kept.len() > 1)
        {
            self.bytes -= self.kept.pop_front().map_or(0, |oldest| oldest.memory());
        }
    }
}

fn initial_catalog(servers: usize) -> Catalog {
    let mut catalog = Catalog::new(Servers::new(servers));
    catalog.add_database("test", Collation::GeneralCi);
    catalog
}

impl Database {
    /// Starts an empty cluster in memory, with `workers` threads on each of `servers` servers.
    pub fn new(servers: usize, workers: usize) -> Result<Self> {
        let cluster = Cluster::start(servers, workers)?;
        Ok(Self::over(
            cluster,
            Arc::new(initial_catalog(servers)),
            None,
        ))
    }

    /// Starts a cluster whose tables are kept in the file at `path`, which is made if it is absent
    /// or empty. Each commit is on disk before it returns. The file stays locked until this
    /// database, its clones and its sessions are all dropped.
    ///
    /// A file that is damaged, foreign, newer or already open is an error, and is left as it was.
    pub fn open(path: impl AsRef<Path>, servers: usize, workers: usize) -> Result<Self> {
        let cluster = Cluster::start(servers, workers)?;
        Ok(Self::stored(
            cluster,
            Store::open(path.as_ref(), &initial_catalog(servers))?,
        ))
    }

    fn stored(cluster: Cluster, store: Store) -> Self {
        Self::over(cluster, store.catalog(), Some(store))
    }

    fn over(cluster: Cluster, catalog: Arc<Catalog>, store: Option<Store>) -> Self {
        Self(Arc::new(Shared {
            globals: Mutex::new(Variables::new(catalog.servers.count)),
            cluster,
            traces: Mutex::default(),
            next_query: AtomicU64::new(1),
            catalog: RwLock::new(catalog),
            store: store.map(Mutex::new),
            writer: bounded(1),
        }))
    }

    /// A copy in memory, on a cluster of its own. It shares the rows until either changes them.
    pub fn fork(&self) -> Result<Self> {
        self.forked_at(self.0.snapshot())
    }

    pub(super) fn forked_at(&self, catalog: Arc<Catalog>) -> Result<Self> {
        let Servers { count, running } = &catalog.servers;
        let cluster = Cluster::start(*count, self.0.cluster.workers)?;
        (0..*count).for_each(|server| cluster.set_running(server, running.contains(&server)));
        Ok(Self::over(cluster, catalog, None))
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
        while self
            .writer
            .0
            .send_timeout((), Duration::from_millis(20))
            .is_err()
        {
            limits.check()?;
        }
        Ok(WriteLock(self.writer.1.clone()))
    }

    /// No session sees the catalog until it is durable.
    pub fn commit(&self, catalog: Arc<Catalog>, _lock: WriteLock) -> Result<()> {
        if let Some(store) = &self.store {
            store.lock().commit(catalog.clone())?;
        }
        self.publish(catalog);
        Ok(())
    }

    pub fn publish(&self, catalog: Arc<Catalog>) {
        // The old one is dropped after the lock is released, as that may free many chunks.
        let replaced = std::mem::replace(&mut *self.catalog.write(), catalog);
        drop(replaced);
    }
}
