//! The database file: a copy of the latest catalog, rows included, that outlives the process.
//!
//! Opening checks all of it and reads it into memory, where columns stay compressed until they are
//! used. A commit then writes what differs from the catalog before.
//! `docs/database-file.md` describes the format.

mod chunk;
mod fault;
mod file;
mod layout;
mod load;
mod records;
mod save;
mod schema;

use std::path::Path;
use std::sync::Arc;

use redb::StorageBackend;

use crate::catalog::{Catalog, Servers};
use crate::error::{Result, bail};
use fault::Fault;
use records::Records;
use save::Directory;

pub struct Store {
    /// The file's name, for messages.
    name: String,
    records: Records,
    /// What the file holds. Holding it also keeps the addresses in `directory` from being reused.
    catalog: Arc<Catalog>,
    directory: Directory,
    /// After a failed write the file may hold either catalog, so no difference can be added to it.
    failed: bool,
}

impl Store {
    /// Opens the file at `path`. One that is absent or empty is first made to hold `initial`.
    pub fn open(path: &Path, initial: &Catalog) -> Result<Self> {
        let name = path.display().to_string();
        let backend = file::open(path, |backend| format(backend, initial))
            .map_err(|fault| fault.on_open(&name))?;
        Self::over(backend, name, initial.servers.clone())
    }

    /// Reads the database that `backend` holds, and writes nothing to it until the first commit.
    pub fn over(backend: impl StorageBackend, name: String, servers: Servers) -> Result<Self> {
        let loaded = Records::open(backend)
            .and_then(|records| Ok((load::catalog(&records.reader()?, servers)?, records)));
        let ((catalog, directory), records) = loaded.map_err(|fault| fault.on_open(&name))?;
        Ok(Self {
            name,
            records,
            catalog: Arc::new(catalog),
            directory,
            failed: false,
        })
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    /// Makes `catalog` durable: all of it, or none.
    pub fn commit(&mut self, catalog: Arc<Catalog>) -> Result<()> {
        save::redefined(&self.catalog, &catalog)
            .try_for_each(|table| schema::check(&catalog, table))?;
        let changes = self.directory.changes(&self.catalog, &catalog);
        if !changes.is_empty() {
            if std::mem::replace(&mut self.failed, true) {
                bail!(
                    FileWrite,
                    "An earlier write to '{}' failed; open it again to go on writing",
                    self.name
                );
            }
            self.records
                .write(changes)
                .map_err(|fault| fault.on_write(&self.name))?;
            self.failed = false;
        }
        self.catalog = catalog;
        Ok(())
    }
}

/// Writes a new database that holds `catalog`.
fn format(backend: impl StorageBackend, catalog: &Catalog) -> Result<(), Fault> {
    Records::create(
        backend,
        Directory::default().changes(&Catalog::new(catalog.servers.clone()), catalog),
    )
}
