//! A SQL engine with an OceanBase-style cluster inside one process.
//!
//! A [`Database`] is the cluster and its tables, which are kept in memory or in a file. Start one
//! with [`Database::builder`], or with the shorthands [`Database::new`] and [`Database::open`].
//! Each thread that uses it opens a [`Session`], whose statements each read one snapshot.
//! [`Session::query`] collects a result as [Arrow](arrow) batches, and [`Session::run`] streams it
//! to a [`Sink`]. [`Script`] splits a file of SQL into statements.
//!
//! ```
//! use shoal::arrow::{array::AsArray, datatypes::Int32Type};
//! # let directory = tempfile::tempdir().unwrap();
//! # let path = directory.path().join("example.shoal");
//!
//! // Start four servers, whose tables are kept in a file.
//! let database = shoal::Database::builder().servers(4).file(&path).build()?;
//! let mut writer = database.session();
//! writer.query("CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY HASH(id) PARTITIONS 8")?;
//! writer.query("INSERT INTO t VALUES (1), (2), (3)")?;
//!
//! // Another session sees only what is committed.
//! writer.query("BEGIN")?;
//! writer.query("DELETE FROM t")?;
//! let mut reader = database.session();
//! let batches = reader.query("SELECT id FROM t WHERE id IN (1, 2) ORDER BY id")?;
//! let ids = batches.iter().flat_map(|batch| batch["id"].as_primitive::<Int32Type>());
//! assert_eq!(Vec::from_iter(ids), [Some(1), Some(2)]);
//!
//! // The trace is data too. Two of the eight partitions were scanned.
//! let tasks = reader.query("SELECT * FROM sys.tasks WHERE query_id = LAST_QUERY_ID() AND job_id = 1")?;
//! assert_eq!(tasks[0].num_rows(), 2);
//! # Ok::<(), shoal::Error>(())
//! ```

// The modules are listed in layers, lowest first. Each imports only from earlier layers.
mod error;
// The scanner is public only to serve the `shoal` command. It is no part of the stable API.
#[doc(hidden)]
pub mod scanner;
mod stack;
mod waiting;

mod types;

mod vector;

mod expr;

mod files;
mod function;
mod storage;

mod catalog;

mod parser;
mod plan;
mod script;

mod binder;
mod distribute;
mod exec;
mod optimizer;
mod workload;

mod cluster;

mod scheduler;

mod explain;
mod persist;

mod transaction;
mod variables;

mod system;
mod write;

mod definition;

mod session;

mod advisor;
// The server, like the scanner, is public only to serve the `shoal` command.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod server;

pub use advisor::Advice;
/// The release of Arrow that results are in.
pub use arrow;
pub use catalog::{Model, PortableDefinition};
pub use error::{Error, Result};
pub use scheduler::Progress;
pub use script::{MAX_STATEMENT_BYTES, Script, ScriptCharset, ScriptCommand, ScriptStatement};
pub use session::{
    Column, ColumnKind, Database, DatabaseBuilder, Monitor, Rows, Session, Sink, Summary,
};
pub use workload::Workload;
