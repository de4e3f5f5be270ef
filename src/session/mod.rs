//! Statements in, results out. A session holds what lasts between statements, and a [`Run`] is one
//! statement on its way through the parser, the binder, the planner and the scheduler.

mod administer;
mod alter;
mod database;
mod dbgen;
mod define;
mod query;
mod report;
mod result;
mod run;
mod sandbox;
mod show;
mod system;
mod transaction;
mod variables;
mod write;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::RecordBatch;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::plan::JobGraph;
use crate::scheduler::{Progress, Trace};
use crate::stack::on_large_stack;
use run::Run;
use transaction::Transaction;
use variables::Variables;

pub use database::Database;
pub use result::{Column, ColumnKind, Rows, Sink, Summary};

/// One user's connection. Each statement reads a snapshot of all that was committed when it began.
pub struct Session {
    database: Database,
    current: Option<String>,
    variables: Variables,
    /// Each value is a literal.
    user_variables: HashMap<String, Expr>,
    transaction: Transaction,
    warnings: Vec<(&'static str, Error)>,
    last_insert_id: u64,
    row_count: i64,
    found_rows: u64,
    /// It has accepted a stored routine, and not kept it.
    dropped_routines: bool,
    /// The last statement that ran a plan over a user's table.
    last: Option<(Arc<JobGraph>, Arc<Trace>)>,
    monitor: Monitor,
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

    /// How far the running statement has got, if it can tell.
    pub fn progress(&self) -> Option<Progress> {
        self.progress.lock().clone()
    }
}

impl Session {
    fn new(database: Database) -> Self {
        let variables = database.0.globals.lock().clone();
        Self {
            database,
            current: Some("test".into()),
            variables,
            user_variables: HashMap::new(),
            transaction: Transaction::default(),
            warnings: Vec::new(),
            last_insert_id: 0,
            row_count: -1,
            found_rows: 0,
            dropped_routines: false,
            last: None,
            monitor: Monitor::default(),
        }
    }

    /// Runs one statement, and streams its result, if it has one, to `sink`.
    pub fn run(&mut self, sql: &str, sink: &mut dyn Sink) -> Result<Summary> {
        self.monitor.cancelled.store(false, Ordering::Relaxed);
        let result = on_large_stack(|| Run::new(self, sql).finish(sink));
        *self.monitor.progress.lock() = None;
        result
    }

    /// Runs one statement, and gives its result as Arrow batches: none if it has no rows.
    pub fn query(&mut self, sql: &str) -> Result<Vec<RecordBatch>> {
        let mut batches = result::Batches(Ok(Vec::new()));
        self.run(sql, &mut batches)?;
        batches.0
    }

    /// The current database.
    pub fn database(&self) -> Option<&str> {
        self.current.as_deref()
    }

    /// A handle for another thread.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }
}
