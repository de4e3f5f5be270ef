//! A SQL engine with an OceanBase-style cluster inside one process.
//!
//! A [`Database`] is the cluster and its tables. Each thread that uses it makes a [`Session`].
//!
//! ```
//! let database = shoal::Database::new(4, 1)?;
//! let mut session = database.session();
//! session.query("CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY HASH(id) PARTITIONS 8")?;
//! session.query("INSERT INTO t VALUES (1), (2), (3)")?;
//!
//! let batches = session.query("SELECT id FROM t WHERE id IN (1, 2)")?;
//! assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
//!
//! // The trace is data too.
//! let tasks = session.query("SELECT server, inputs FROM sys.tasks WHERE query_id = LAST_QUERY_ID() AND job_id = 1")?;
//! assert_eq!(tasks[0].num_rows(), 2);
//! # Ok::<(), shoal::Error>(())
//! ```

// Each module imports only from the groups above its own.
mod error;
mod types;
mod vector;

mod expr;
mod files;
mod function;

mod catalog;
mod storage;

mod parser;
mod plan;
mod script;

mod binder;
mod distribute;
mod exec;
mod optimizer;

mod cluster;

mod scheduler;

mod explain;
mod session;

pub use error::{Error, Result};
pub use scheduler::Progress;
pub use script::{Script, ScriptCommand, ScriptStatement};
pub use session::{Column, ColumnKind, Database, Monitor, Rows, Session, Sink, Summary};
