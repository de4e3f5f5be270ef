//! What all sessions share: the cluster, the committed catalogs, the locks, the global variables
//! and the history.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;

use super::Session;
use crate::catalog::{Catalog, PortableDefinition, Servers};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::exec::MemoryPool;
use crate::function::NamedLocks;
use crate::persist::DatabaseFile;
use crate::system::{History, Processes};
use crate::transaction::{LockManager, Versions};
use crate::types::Collation;
use crate::variables::Variables;

/// The database that a new catalog has, and that a new session starts in.
pub(super) const DEFAULT_DATABASE: &str = "test";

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
    /// databases share their rows until either changes them. The copy has the same model.
    pub fn fork(&self) -> Result<Self> {
        let fork = self.fork_with(self.shared.snapshot())?;
        let model = self.shared.global_variables.lock().model();
        fork.shared.global_variables.lock().set_model(model);
        Ok(fork)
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
        Ok(Self::from_parts(cluster, Arc::new(catalog.forked()), None))
    }

    fn from_file(cluster: Cluster, file: DatabaseFile) -> Self {
        Self::from_parts(cluster, file.catalog(), Some(file))
    }

    fn from_parts(cluster: Cluster, catalog: Arc<Catalog>, file: Option<DatabaseFile>) -> Self {
        let shared = Shared {
            cluster,
            global_variables: Mutex::new(Variables::new(catalog.servers.count)),
            history: Mutex::default(),
            sessions: Processes::default(),
            memory: Arc::default(),
            next_query_id: AtomicU64::new(1),
            next_transaction_id: AtomicU64::new(1),
            routing_draws: AtomicU64::new(0),
            versions: Versions::new(catalog, file),
            locks: Arc::default(),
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
    pub history: Mutex<History>,
    pub sessions: Processes,
    pub memory: Arc<MemoryPool>,
    pub next_query_id: AtomicU64,
    pub next_transaction_id: AtomicU64,
    /// How many statements the proxy has sent to a server of its own choosing.
    pub routing_draws: AtomicU64,
    pub versions: Versions,
    pub locks: Arc<LockManager>,
    pub named_locks: Arc<NamedLocks>,
}

impl Shared {
    /// Returns the last catalog that was committed.
    pub fn snapshot(&self) -> Arc<Catalog> {
        self.versions.latest().catalog
    }
}
