//! [`DatabaseBuilder`], which starts a [`Database`] from named settings.

use std::path::{Path, PathBuf};

use super::Database;
use crate::catalog::Model;
use crate::error::Result;

const DEFAULT_SERVERS: usize = 4;
const DEFAULT_WORKERS: usize = 1;

/// The settings for a new [`Database`]. Get one from [`Database::builder`].
///
/// The defaults are the shell's: four servers with one worker each, and the tables in memory.
///
/// ```
/// # let directory = tempfile::tempdir().unwrap();
/// # let path = directory.path().join("example.shoal");
/// let database = shoal::Database::builder()
///     .servers(8)
///     .workers(2)
///     .file(&path)
///     .build()?;
///
/// let servers = database.session().query("SELECT * FROM sys.servers")?;
/// assert_eq!(servers[0].num_rows(), 8);
/// # Ok::<(), shoal::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a builder starts nothing until `build` is called"]
pub struct DatabaseBuilder {
    servers: usize,
    workers: usize,
    model: Model,
    file: Option<PathBuf>,
}

impl Database {
    /// Returns a builder with the default settings.
    ///
    /// ```
    /// let database = shoal::Database::builder().build()?;
    /// database.session().query("CREATE TABLE t (id INT)")?;
    /// # Ok::<(), shoal::Error>(())
    /// ```
    pub fn builder() -> DatabaseBuilder {
        DatabaseBuilder {
            servers: DEFAULT_SERVERS,
            workers: DEFAULT_WORKERS,
            model: Model::default(),
            file: None,
        }
    }
}

impl DatabaseBuilder {
    /// Sets the number of servers in the cluster. The default is 4.
    pub fn servers(mut self, servers: usize) -> Self {
        self.servers = servers;
        self
    }

    /// Sets the number of worker threads on each server. The default is 1.
    pub fn workers(mut self, workers: usize) -> Self {
        self.workers = workers;
        self
    }

    /// Sets the model that sessions start with, which is the global value of `shoal_model`. The
    /// default is [`Model::Layered`].
    pub fn model(mut self, model: Model) -> Self {
        self.model = model;
        self
    }

    /// Keeps the tables in the file at `path`, as [`Database::open`] does.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        self.file = Some(path.as_ref().into());
        self
    }

    /// Starts the database. It fails as [`Database::new`] and [`Database::open`] do: if the
    /// cluster's size is out of range, or the file cannot be used.
    pub fn build(self) -> Result<Database> {
        let database = match self.file {
            Some(path) => Database::open(path, self.servers, self.workers)?,
            None => Database::new(self.servers, self.workers)?,
        };
        database
            .shared
            .global_variables
            .lock()
            .set_model(self.model);
        Ok(database)
    }
}
