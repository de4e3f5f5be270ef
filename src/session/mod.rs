//! The library's public API, and the life cycle of a statement.
//!
//! A [`Database`] holds what all users share, and a [`Session`] holds what lasts from one of a
//! user's statements to the next. A [`RunningStatement`] is one statement on its way from text to a
//! result. It runs queries itself, and hands writes to [`crate::write`], definitions to
//! [`crate::definition`] and system tables to [`crate::system`]. None of those knows of sessions.
//!
//! | Files | Job |
//! |---|---|
//! | `database.rs`, `builder.rs`, `result.rs` | the public types, besides those in this file |
//! | `statement.rs` | a statement's start, dispatch and end |
//! | `context.rs` | what the binder, writes and definitions may ask of a statement |
//! | `query.rs` | planning and running a bound query |
//! | `select.rs`, `show.rs`, `listing.rs`, `set.rs` | SELECT and EXPLAIN, SHOW, and SET |
//! | `found_rows.rs` | the LIMIT of a SELECT that counts all its rows |
//! | `prepared.rs` | prepared statements and their parameters |
//! | `plan_cache/` | the plans of statements that find their rows by one key |
//! | `routing.rs` | the server that a statement goes to |
//! | `writing.rs` | a statement's snapshot and locks, if it writes |
//! | `transaction.rs` | beginning and ending transactions, and savepoints |
//! | `record.rs` | completing a statement's traces, and adding them to the history |
//! | `remote.rs` | what the server needs of a session |
//! | `sandbox.rs` | private copies of a session, for the advisor |

mod builder;
mod context;
mod database;
mod found_rows;
mod listing;
mod plan_cache;
mod prepared;
mod query;
mod record;
#[cfg(feature = "cli")]
mod remote;
mod result;
mod routing;
mod sandbox;
mod select;
mod set;
mod show;
#[cfg(test)]
mod stand_in_tests;
mod statement;
mod transaction;
mod writing;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use arrow::array::RecordBatch;
use parking_lot::Mutex;

use crate::binder::Discarded;
use crate::catalog::Observer;
use crate::error::{Code, Result, bail};
use crate::exec::StatementLimits;
use crate::expr::Expr;
use crate::expr::Interrupt;
use crate::files::FileAccess;
use crate::function::{Environment, LockUser};
use crate::parser::{KillScope, Load};
use crate::plan::JobGraph;
use crate::scheduler::{Progress, Trace, TransactionTrace};
use crate::stack::on_large_stack;
use crate::system::{Diagnostic, Process};
use crate::variables::Variables;
use database::DEFAULT_DATABASE;
use plan_cache::PlanCache;
use prepared::Execution;
use result::BatchCollector;
use statement::RunningStatement;
use transaction::Transaction;
use writing::Effort;

pub use builder::DatabaseBuilder;
pub use database::Database;
pub(crate) use prepared::PreparedStatement;
#[cfg(feature = "cli")]
pub(crate) use result::DiscardRows;
pub use result::{Column, ColumnKind, Rows, Sink, Summary};
pub(crate) use sandbox::{Observation, Sandbox};

/// What `ROW_COUNT()` returns after a statement that failed or had a result set, as in MySQL.
const NO_ROW_COUNT: i64 = -1;

static NEXT_SESSION_ID: AtomicU64 = AtomicU64::new(1);

/// One user's connection to a [`Database`]. Each statement reads a snapshot of all that was
/// committed when it began. Dropping a session rolls back its open transaction, and releases
/// its named locks.
pub struct Session {
    id: u64,
    database: Database,
    /// The database in which unqualified names are found. There is none once it has been dropped.
    current_database: Option<String>,
    variables: Variables,
    /// The value of each `@name`, as a literal.
    user_variables: HashMap<String, Expr>,
    transaction: Transaction,
    /// What SHOW WARNINGS lists.
    diagnostics: Vec<Diagnostic>,
    /// The value of `LAST_INSERT_ID()`.
    last_insert_id: u64,
    /// The argument of the running statement's latest `LAST_INSERT_ID(n)`.
    given_insert_id: Arc<parking_lot::Mutex<Option<u64>>>,
    /// The value of `ROW_COUNT()`.
    row_count: i64,
    /// The value of `FOUND_ROWS()`.
    found_rows: u64,
    /// The prepared statements, by their names in lower case.
    prepared: HashMap<String, Arc<PreparedStatement>>,
    plan_cache: PlanCache,
    /// The stored functions that the session has accepted, and the views that need them.
    discarded: HashSet<Discarded>,
    /// The last query that read a user's table or a file. SHOW TRACE shows it.
    last_query: Option<LastQuery>,
    /// The transaction of that query, or a later one, once it has ended.
    last_transaction: Option<EndedTransaction>,
    /// What lasts through all the attempts at the current statement.
    effort: Effort,
    /// A buffer for each statement's shape.
    shape: String,
    monitor: Monitor,
    process: Arc<Process>,
    file_access: FileAccess,
    /// The file that the client has sent for the running LOAD DATA LOCAL.
    uploaded_file: Option<PathBuf>,
    /// It is set while a sandbox watches a statement.
    observer: Option<Arc<Mutex<Observer>>>,
}

struct EndedTransaction {
    trace: TransactionTrace,
    /// It was one statement's own, and no COMMIT or ROLLBACK ended it.
    was_automatic: bool,
}

/// A query that has run: its plan, and the record of what its tasks did.
struct LastQuery {
    graph: Arc<JobGraph>,
    trace: Arc<Trace>,
}

/// Watches and cancels a session's statements from another thread.
#[derive(Clone, Default)]
pub struct Monitor {
    cancelled: Arc<AtomicBool>,
    progress: Arc<Mutex<Option<Progress>>>,
}

impl Monitor {
    /// Makes the running statement, if there is one, fail with error 1317 and change nothing.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Returns how far the running statement has got, if it can tell.
    pub fn progress(&self) -> Option<Progress> {
        self.progress.lock().clone()
    }
}

impl Session {
    fn new(database: Database) -> Self {
        let variables = database.shared.global_variables.lock().clone();
        let id = NEXT_SESSION_ID.fetch_add(1, Ordering::Relaxed);
        let current_database = Some(DEFAULT_DATABASE.to_owned());
        let monitor = Monitor::default();
        let process =
            database
                .shared
                .sessions
                .add(id, monitor.cancelled.clone(), current_database.clone());
        Self {
            id,
            database,
            current_database,
            variables,
            user_variables: HashMap::new(),
            transaction: Transaction::default(),
            diagnostics: Vec::new(),
            last_insert_id: 0,
            given_insert_id: Arc::default(),
            row_count: NO_ROW_COUNT,
            found_rows: 0,
            prepared: HashMap::new(),
            plan_cache: PlanCache::default(),
            discarded: HashSet::new(),
            last_query: None,
            last_transaction: None,
            effort: Effort::begin(0),
            shape: String::new(),
            monitor,
            process,
            file_access: FileAccess::default(),
            uploaded_file: None,
            observer: None,
        }
    }

    /// Runs one statement, and streams its result, if it has one, to `sink`.
    pub fn run(&mut self, sql: &str, sink: &mut dyn Sink) -> Result<Summary> {
        self.run_with(sql, None, sink)
    }

    /// Runs a statement, which is the one that `execution` has values for if that is given.
    fn run_with(
        &mut self,
        sql: &str,
        execution: Option<&Execution>,
        sink: &mut dyn Sink,
    ) -> Result<Summary> {
        // A kill sets both flags, and so cannot slip in between these two steps.
        self.monitor.cancelled.store(false, Ordering::SeqCst);
        if self.process.is_killed() {
            self.roll_back();
            bail!(Interrupted, "The session has been killed");
        }
        self.effort = Effort::begin(self.effort.number);
        self.process.begin_statement(sql, self.effort.started);

        // A write that another transaction's commit has overtaken starts again.
        let result = loop {
            let attempt = || match execution {
                Some(execution) => RunningStatement::executing(self, execution).run(sink),
                None => RunningStatement::new(self, sql).run(sink),
            };
            match on_large_stack(attempt) {
                Err(error) if error.kind() == Code::StaleSnapshot => self.effort.restarts += 1,
                result => break result,
            }
        };
        self.effort.end();
        *self.monitor.progress.lock() = None;
        self.process.end_statement(&self.current_database);
        result
    }

    /// Runs one statement, and returns its result as Arrow batches. A query that finds no rows
    /// returns no batches.
    pub fn query(&mut self, sql: &str) -> Result<Vec<RecordBatch>> {
        let mut collector = BatchCollector::default();
        self.run(sql, &mut collector)?;
        collector.finish()
    }

    /// Returns the name of the current database, which `USE` sets.
    pub fn database(&self) -> Option<&str> {
        self.current_database.as_deref()
    }

    /// Returns a handle with which another thread can watch and cancel this session's statements.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// Returns what the functions of a statement that starts at this moment see of the session.
    fn environment(&self, interrupt: Interrupt) -> Environment {
        Environment {
            interrupt,
            now: chrono::Utc::now().timestamp_micros(),
            zone: self.variables.time_zone(),
            no_zero_in_date: self.variables.no_zero_in_date(),
            database: self.current_database.clone(),
            last_insert_id: self.last_insert_id,
            given_insert_id: self.given_insert_id.clone(),
            version: self.variables.version().clone(),
            row_count: self.row_count,
            found_rows: self.found_rows,
            last_query_id: self.last_query.as_ref().map(|query| query.trace.id),
            lock_user: self.lock_user(),
        }
    }

    fn lock_user(&self) -> LockUser {
        LockUser {
            locks: self.database.shared.named_locks.clone(),
            session: self.id,
        }
    }

    /// Returns new limits on time and memory, for a statement that began at `started`.
    fn limits(&self, started: Instant) -> StatementLimits {
        StatementLimits::new(
            started,
            self.variables.query_timeout(),
            self.variables.memory_limit(),
            self.variables.batch_rows(),
            self.monitor.cancelled.clone(),
            self.database.shared.memory.clone(),
        )
    }

    /// Runs KILL on the session whose id is the literal `id`.
    fn kill(&self, scope: KillScope, id: &Expr) -> Result<()> {
        let id = id.evaluate_once()?.display(id.ty);
        let sessions = &self.database.shared.sessions;
        let Some(process) = id.parse().ok().and_then(|id| sessions.find(id)) else {
            bail!(NoSuchSession, "Unknown thread id: {id}");
        };
        match scope {
            KillScope::Query => process.cancelled.store(true, Ordering::Relaxed),
            KillScope::Connection => process.kill(),
        }
        Ok(())
    }

    /// Fails if a server has no memory left for new rows, or for anything else that lasts.
    fn check_room_for_rows(&self) -> Result<()> {
        if self
            .database
            .shared
            .memory
            .is_process_full
            .load(Ordering::Relaxed)
        {
            bail!(
                OutOfMemory,
                "The server has reached --max-memory, and stores nothing more until some rows are deleted"
            );
        }
        Ok(())
    }

    /// Returns the path from which to read the file of a LOAD DATA.
    fn path_to_load(&self, load: &Load) -> Result<String> {
        let path = match &self.uploaded_file {
            Some(uploaded) => uploaded.clone(),
            None if load.is_local && self.process.client.get().is_some() => {
                bail!(
                    LocalFilesOff,
                    "LOAD DATA LOCAL needs a client that allows local files, and cannot be prepared"
                );
            }
            None => self.file_access.resolve(&load.path)?,
        };
        Ok(path.to_string_lossy().into())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.roll_back();
        self.lock_user().release_all();
        self.database.shared.sessions.remove(self.id);
    }
}
