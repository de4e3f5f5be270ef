//! What all sessions share: the cluster, the latest catalog, the write lock, the global variables
//! and the traces.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, bounded};
use parking_lot::{Mutex, RwLock};

use super::Session;
use crate::catalog::{Catalog, PortableDefinition, Servers};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::exec::StatementLimits;
use crate::function::NamedLocks;
use crate::persist::DatabaseFile;
use crate::system::TraceHistory;
use crate::types::Collation;
use crate::variables::Variables;

/// The database that a new catalog has, and that a new session starts in.
pub(super) const DEFAULT_DATABASE: &str = "test";

/// How often a statement that waits for the write lock checks for a timeout or a cancellation.
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A cluster and its tables. Clones share them.
#[derive(Clone)]
pub struct Database {
    pub(super) shared: Arc<Shared>,
}

impl Database {
    /// Starts an empty cluster in memory, with `workers` threads on each of `servers` servers.
    pub fn new(servers: usize, workers: usize) -> Result<Self> {
        let cluster = Cluster::start(servers, workers)?;
        let catalog = Arc::new(initial_catalog(servers));
        Ok(Self::from_parts(cluster, catalog, None))
    }

    /// Starts a cluster whose tables are kept in the file at `path`, which is made if it is absent
    /// or empty. Each commit is on disk before it returns. The file stays locked until this
    /// database, its clones and its sessions are all dropped.
    ///
    /// A file that is damaged, foreign, newer or already open is an error, and is left as it was.
    pub fn open(path: impl AsRef<Path>, servers: usize, workers: usize) -> Result<Self> {
        let cluster = Cluster::start(servers, workers)?;
        let file = DatabaseFile::open(path.as_ref(), &initial_catalog(servers))?;
        Ok(Self::from_file(cluster, file))
    }

    /// Returns a copy of the committed tables, in memory and on a cluster of its own. The two
    /// databases share their rows until either changes them.
    pub fn fork(&self) -> Result<Self> {
        self.fork_with(self.shared.snapshot())
    }

    /// Opens a new session, whose current database is `test`.
    pub fn session(&self) -> Session {
        Session::new(self.clone())
    }

    /// Returns a definition that OceanBase accepts for each table of `database`, by the table's
    /// name. A table that has none gets an error which says why.
    pub fn portable_definitions(
        &self,
        database: &str,
    ) -> Result<BTreeMap<String, Result<PortableDefinition>>> {
        let catalog = self.shared.snapshot();
        Ok(catalog
            .database(&database.to_lowercase())?
            .portable_definitions())
    }

    /// Starts a database in memory from `catalog`, with as many workers as this one.
    pub(super) fn fork_with(&self, catalog: Arc<Catalog>) -> Result<Self> {
        let servers = &catalog.servers;
        let cluster = Cluster::start(servers.count, self.shared.cluster.workers)?;
        for server in 0..servers.count {
            cluster.set_running(server, servers.is_running(server));
        }
        Ok(Self::from_parts(cluster, catalog, None))
    }

    fn from_file(cluster: Cluster, file: DatabaseFile) -> Self {
        Self::from_parts(cluster, file.catalog(), Some(file))
    }

    fn from_parts(cluster: Cluster, catalog: Arc<Catalog>, file: Option<DatabaseFile>) -> Self {
        let shared = Shared {
            cluster,
            global_variables: Mutex::new(Variables::new(catalog.servers.count)),
            traces: Mutex::default(),
            next_query_id: AtomicU64::new(1),
            catalog: RwLock::new(catalog),
            file: file.map(Mutex::new),
            write_lock: WriteLock::new(),
            named_locks: Arc::default(),
        };
        Self {
            shared: Arc::new(shared),
        }
    }
}

fn initial_catalog(servers: usize) -> Catalog {
    let mut catalog = Catalog::new(Servers::new(servers));
    catalog.add_database(DEFAULT_DATABASE, Collation::GeneralCi);
    catalog
}

/// The state behind a [`Database`] and its clones.
pub(super) struct Shared {
    pub cluster: Cluster,
    /// The values that new sessions start with.
    pub global_variables: Mutex<Variables>,
    pub traces: Mutex<TraceHistory>,
    pub next_query_id: AtomicU64,
    pub write_lock: WriteLock,
    pub named_locks: Arc<NamedLocks>,
    /// The last catalog that was committed.
    catalog: RwLock<Arc<Catalog>>,
    /// The database file, if there is one.
    file: Option<Mutex<DatabaseFile>>,
}

impl Shared {
    /// Returns the last catalog that was committed.
    pub fn snapshot(&self) -> Arc<Catalog> {
        self.catalog.read().clone()
    }

    /// Commits a changed catalog, and releases the write lock. No session sees the catalog until it
    /// is durable.
    pub fn commit(&self, catalog: Arc<Catalog>, _guard: WriteGuard) -> Result<()> {
        if let Some(file) = &self.file {
            file.lock().commit(catalog.clone())?;
        }
        self.publish(catalog);
        Ok(())
    }

    /// Makes `catalog` the one that later statements read.
    pub fn publish(&self, catalog: Arc<Catalog>) {
        // Dropping the old catalog may free many chunks, so that waits until the lock is released.
        let replaced = std::mem::replace(&mut *self.catalog.write(), catalog);
        drop(replaced);
    }
}

/// Lets one transaction at a time write to a database.
///
/// The lock is a channel with room for one message, which is there while the lock is held. Unlike a
/// mutex's guard, a [`WriteGuard`] borrows nothing, so a session can keep it between statements and
/// take it to another thread.
pub(super) struct WriteLock {
    acquire: Sender<()>,
    release: Receiver<()>,
}

impl WriteLock {
    fn new() -> Self {
        let (acquire, release) = bounded(1);
        Self { acquire, release }
    }

    /// Waits for the lock, until the statement times out or is cancelled.
    pub fn acquire(&self, limits: &StatementLimits) -> Result<WriteGuard> {
        while self.acquire.send_timeout((), LOCK_POLL_INTERVAL).is_err() {
            limits.check()?;
        }
        Ok(WriteGuard {
            release: self.release.clone(),
        })
    }
}

/// The right to commit. A transaction holds it from its first write until it ends.
pub(super) struct WriteGuard {
    release: Receiver<()>,
}

impl Drop for WriteGuard {
    fn drop(&mut self) {
        let _ = self.release.try_recv();
    }
}
