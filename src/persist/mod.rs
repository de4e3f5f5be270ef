//! The database file: a copy of the latest catalog, rows included, that outlives the process.
//!
//! Opening checks the whole file and reads it into memory, where each column stays compressed until
//! it is used. A commit then writes only what differs from the previous catalog.
//! `docs/database-file.md` describes the format.
//!
//! | Module | Job |
//! |---|---|
//! | `load` | reads all the records into a catalog |
//! | `diff` | finds the tables and views that differ between two catalogs |
//! | `save` | turns those differences into records to write and to remove |
//! | `schema` | rebuilds a table's schema from its stored `CREATE TABLE` |
//! | `upgrade` | gives the tables of an older format their row numbers and indexes |
//! | `collations` | keeps the meaning of COLLATE in an older definition |
//! | `layout`, `chunk` | define each record's key and bytes |
//! | `dates` | converts dates to and from the numbers that the file has for them |
//! | `records` | keeps checksummed records in redb, the key-value store that makes commits atomic |
//! | `deferred` | holds back redb's writes until there is something to commit |
//! | `file` | creates and locks the file |
//! | `file_error` | says what can go wrong, and how the user is told |

mod chunk;
mod collations;
mod dates;
mod deferred;
mod diff;
mod file;
mod file_error;
mod layout;
mod load;
mod records;
mod save;
mod schema;
mod upgrade;

use std::path::Path;
use std::sync::Arc;

use redb::StorageBackend;

use crate::catalog::{Catalog, Servers};
use crate::error::{Result, bail};
use file_error::FileError;
use records::{Change, RecordStore};
use save::Directory;

/// An open database file.
pub struct DatabaseFile {
    /// The file's name, for messages.
    name: String,
    records: RecordStore,
    /// The catalog that the file holds. `directory` knows its chunks by their addresses in memory,
    /// and this reference keeps those addresses from being reused.
    catalog: Arc<Catalog>,
    directory: Directory,
    /// What that catalog is in the current format, if the file has an older one.
    upgraded: Option<Arc<Catalog>>,
    /// Whether a write has failed. The file may then hold the catalog from before that commit or
    /// the one from after it, so no further difference can be applied to it.
    write_failed: bool,
}

impl DatabaseFile {
    /// Opens the file at `path`. A file that is absent or empty is first made to hold `initial`.
    pub fn open(path: &Path, initial: &Catalog) -> Result<Self> {
        let name = path.display().to_string();
        let backend = file::open(path, |backend| initialize(backend, initial))
            .map_err(|error| error.on_open(&name))?;
        Self::from_backend(backend, name, initial.servers.clone())
    }

    /// Reads the database that `backend` holds. Nothing is written to it until the first commit.
    pub fn from_backend(
        backend: impl StorageBackend,
        name: String,
        servers: Servers,
    ) -> Result<Self> {
        let on_open = |error: FileError| error.on_open(&name);
        let records = RecordStore::open(backend).map_err(on_open)?;
        let (catalog, directory) = load::read_catalog(&records, servers).map_err(on_open)?;
        let mut upgraded = None;
        if records.format == 1 {
            upgraded = Some(Arc::new(upgrade::from_format_1(&catalog)?));
        }
        Ok(Self {
            upgraded,
            name,
            records,
            catalog: Arc::new(catalog),
            directory,
            write_failed: false,
        })
    }

    /// The catalog as of the last commit.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.upgraded.as_ref().unwrap_or(&self.catalog).clone()
    }

    /// Fails if `new` has a definition, which `old` has not, that would not read back from a file.
    pub fn check_can_hold(old: &Catalog, new: &Catalog) -> Result<()> {
        for table in diff::redefined_tables(old, new) {
            schema::check_round_trip(new, table)?;
        }
        Ok(())
    }

    /// Makes `catalog` durable, atomically: a crash leaves all of the change or none of it.
    pub fn commit(&mut self, catalog: Arc<Catalog>) -> Result<()> {
        let changes = self.directory.advance(&self.catalog, &catalog);
        if !changes.is_empty() {
            self.write(changes)?;
        }
        self.catalog = catalog;
        self.upgraded = None;
        Ok(())
    }

    fn write(&mut self, changes: Vec<Change>) -> Result<()> {
        if self.write_failed {
            bail!(
                FileWrite,
                "An earlier write to '{}' failed; open it again to go on writing",
                self.name
            );
        }

        // The flag is set first, so that it stays set after a panic as well as after an error.
        self.write_failed = true;
        self.records
            .write(changes)
            .map_err(|error| error.on_write(&self.name))?;
        self.write_failed = false;
        Ok(())
    }
}

/// Writes a new database that holds `catalog`.
fn initialize(backend: impl StorageBackend, catalog: &Catalog) -> Result<(), FileError> {
    let empty = Catalog::new(catalog.servers.clone());
    let changes = Directory::default().advance(&empty, catalog);
    RecordStore::create(backend, changes)
}
