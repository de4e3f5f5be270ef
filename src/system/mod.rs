//! The system tables of the databases `sys` and `information_schema`.
//!
//! A system table stores nothing. When a statement names one, the binder asks for its rows, and
//! they are made from a [`SystemState`] there and then.
//!
//! - `table.rs` says how a system table is declared and filled.
//! - `sys.rs` has shoal's own tables: traces, the cluster, functions and warnings.
//! - `information_schema/` has MySQL's descriptions of the catalog and the variables.
//! - `history.rs` has the records of past statements that `sys` shows.
//! - `processes.rs` has the list of open sessions.
//!
//! To add a table, declare a [`SystemTable`] and add it to its database's `TABLES`.

mod digests;
mod history;
mod information_schema;
mod processes;
mod sys;
mod table;

use parking_lot::Mutex;

use crate::binder::{self, SystemTableContents};
use crate::catalog::{Catalog, NamedRelation, suggest_nearest_name};
use crate::cluster::Cluster;
use crate::error::{Result, error};
use crate::variables::Variables;
use table::SystemTable;

pub use history::{Diagnostic, History, Severity};
#[cfg(feature = "cli")]
pub use processes::Client;
pub use processes::{Process, Processes};

/// All that the system tables read.
pub struct SystemState<'a> {
    /// The statement that reads the table. It gives the catalog, and views and column defaults are
    /// bound in it.
    pub statement: &'a dyn binder::Context,
    pub cluster: &'a Cluster,
    pub session_variables: &'a Variables,
    pub global_variables: &'a Mutex<Variables>,
    pub history: &'a Mutex<History>,
    pub sessions: &'a Processes,
    /// Whether the session is that of a server's client.
    pub has_client: bool,
    /// What SHOW WARNINGS lists.
    pub diagnostics: &'a [Diagnostic],
    /// The one table or view that the statement asks about, if it is a DESCRIBE or the like. A
    /// system table need not make rows about any other.
    pub subject: Option<&'a Subject>,
}

/// Names a table or a view.
pub struct Subject {
    pub database: String,
    pub name: String,
}

impl SystemState<'_> {
    fn catalog(&self) -> &Catalog {
        self.statement.catalog()
    }

    /// Lists the subject if it is one of the users' tables and views, or all of those if there is
    /// no subject.
    fn wanted_relations(&self) -> Vec<NamedRelation<'_>> {
        let Some(Subject { database, name }) = self.subject else {
            return self.catalog().relations().collect();
        };
        match self.catalog().relation(database, name) {
            Ok(relation) => vec![NamedRelation {
                database,
                name,
                relation,
            }],
            Err(_) => Vec::new(),
        }
    }
}

/// A database of system tables. It is not in the catalog.
struct SystemDatabase {
    name: &'static str,
    tables: &'static [SystemTable],
}

const DATABASES: &[SystemDatabase] = &[
    SystemDatabase {
        name: "information_schema",
        tables: information_schema::TABLES,
    },
    SystemDatabase {
        name: "sys",
        tables: sys::TABLES,
    },
];

/// A server's clients see an empty database of this name, unless the catalog has one. Without it,
/// `mysqldump --all-databases` dumps nothing, and reports success.
pub const MYSQL_DATABASE: &str = "mysql";

/// Whether `name` is `sys` or `information_schema`.
pub fn is_system_database(name: &str) -> bool {
    DATABASES.iter().any(|database| database.name == name)
}

/// Whether `database.name` is a system table. An unknown name in a system database is an error.
pub fn is_system_table(database: &str, name: &str) -> Result<bool> {
    Ok(find_table(database, name)?.is_some())
}

/// Makes the columns and rows of `database.name`. Returns `None` if `database` is not a system
/// database, and an error if it is one and has no such table.
pub fn read_table(
    state: &SystemState,
    database: &str,
    name: &str,
) -> Result<Option<SystemTableContents>> {
    Ok(find_table(database, name)?.map(|table| table.read(state)))
}

fn find_table(database: &str, name: &str) -> Result<Option<&'static SystemTable>> {
    let Some(system) = DATABASES.iter().find(|system| system.name == database) else {
        return Ok(None);
    };
    if let Some(table) = system.tables.iter().find(|table| table.name == name) {
        return Ok(Some(table));
    }
    let missing = error!(NoSuchTable, "Table '{database}.{name}' doesn't exist");
    let known = system.tables.iter().map(|table| table.name);
    Err(suggest_nearest_name(missing, name, known))
}
