//! Sandboxes: sessions on a private copy of the database, in which the advisor tries designs.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::result::DiscardRows;
use super::{Column, Effort, Monitor, Rows, RunningStatement, Session, Sink};
use crate::catalog::{Catalog, Model, ObservedChange, Observer, PartitionScheme, TableSchema};
use crate::error::{Error, Result, bail};
use crate::expr::Expr;
use crate::parser::{self, Alteration, Definition, Statement};
use crate::plan::JobGraph;
use crate::scheduler::{Progress, Trace, TransactionState, TransactionTrace};
use crate::stack::on_large_stack;
use crate::types::Value;
use crate::variables::Variables;
use crate::write::{WriteContext, plan_write};

/// A session on a cluster of its own. Nothing that it writes is saved, or seen by any other session.
pub struct Sandbox {
    session: Session,
    /// The settings of the session that it was made from.
    first_database: Option<String>,
    first_variables: Variables,
}

/// What one statement did.
pub struct Observation {
    pub result: Result<()>,
    /// Its plan and its trace, if it got as far as reading or writing a table.
    pub query: Option<(Arc<JobGraph>, Arc<Trace>)>,
    pub changes: Vec<ObservedChange>,
}

impl Session {
    /// Returns a sandbox that has the tables of `catalog`, and this session's settings. Cancelling this
    /// session stops it too.
    pub(crate) fn sandbox(&self, catalog: Arc<Catalog>) -> Result<Sandbox> {
        let mut session = self.database.fork_with(catalog)?.session();
        session.current_database.clone_from(&self.current_database);
        session.variables.clone_from(&self.variables);
        session.user_variables.clone_from(&self.user_variables);
        session.file_access = self.file_access.clone();
        session.monitor = Monitor {
            cancelled: self.monitor.cancelled.clone(),
            progress: Arc::default(),
        };
        Ok(Sandbox {
            session,
            first_database: self.current_database.clone(),
            first_variables: self.variables.clone(),
        })
    }

    pub(crate) fn model(&self) -> Model {
        self.variables.model()
    }

    /// Runs `work`, which the session's monitor can watch and cancel as if it were one statement.
    pub(crate) fn as_one_statement<T>(&self, work: impl FnOnce() -> T) -> T {
        self.monitor.cancelled.store(false, Ordering::Relaxed);
        let outcome = on_large_stack(work);
        *self.monitor.progress.lock() = None;
        outcome
    }

    /// Tells the monitor how far such work has got. It fails if the work has been cancelled.
    pub(crate) fn report_progress(&self, label: &str, done: usize, total: usize) -> Result<()> {
        *self.monitor.progress.lock() = Some(Progress {
            label: label.into(),
            done: done as u64,
            total: total as u64,
        });
        self.check_not_cancelled()
    }

    pub(crate) fn check_not_cancelled(&self) -> Result<()> {
        if self.monitor.cancelled.load(Ordering::Relaxed) {
            bail!(Interrupted, "Query execution was interrupted");
        }
        Ok(())
    }
}

impl Sandbox {
    pub fn catalog(&self) -> Arc<Catalog> {
        self.session.snapshot()
    }

    /// Replaces all the tables. This takes no locks, which no other session could want.
    pub fn set_catalog(&mut self, catalog: Arc<Catalog>) {
        let versions = &self.session.database.shared.versions;
        let committed = versions.commit_definition(&versions.latest(), catalog);
        committed.expect("a sandbox has no file to fail");
    }

    /// Goes back to the system variables that the sandbox began with, and to `database` or else its first.
    pub fn reset_settings(&mut self, database: Option<&str>) {
        let session = &mut self.session;
        session.variables.clone_from(&self.first_variables);
        session.current_database = database.map(String::from).or(self.first_database.clone());
        session.plan_cache.clear();
    }

    /// Runs a statement, and discards its rows.
    pub fn run(&mut self, sql: &str) -> Result<()> {
        self.session.check_not_cancelled()?;
        self.session.run(sql, &mut DiscardRows)?;
        Ok(())
    }

    /// Runs a query, and returns its rows.
    pub fn rows_of(&mut self, sql: &str) -> Result<Vec<Vec<Value>>> {
        self.session.check_not_cancelled()?;
        let mut collector = ValueCollector(Vec::new());
        self.session.run(sql, &mut collector)?;
        Ok(collector.0)
    }

    /// Runs a statement, and tells what it did. `insert_id` is the first id for it to generate.
    pub fn observe(&mut self, sql: &str, insert_id: Option<u64>) -> Observation {
        let observer = Arc::new(Mutex::new(Observer {
            insert_id,
            changes: Vec::new(),
        }));
        self.session.last_query = None;
        self.session.observer = Some(observer.clone());
        let result = self.run(sql);
        self.session.observer = None;

        let query = self.session.last_query.take();
        let changes = std::mem::take(&mut observer.lock().changes);
        Observation {
            result,
            query: query.map(|query| (query.graph, query.trace)),
            changes,
        }
    }

    /// Does `work` with no checks of foreign keys.
    pub fn without_foreign_keys<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let variables = self.session.variables.clone();
        let off = Expr::int(0);
        let changed = self.session.variables.set("foreign_key_checks", &off);
        changed.expect("the variable takes 0");
        let outcome = work(self);
        self.session.variables = variables;
        outcome
    }

    /// Does `work` in the open transaction, but leaves it out of that transaction's trace.
    pub fn off_the_record<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.session.transaction_id();
        let trace = self.session.transaction.trace.clone();
        let outcome = work(self);
        self.session.transaction.trace = trace;
        outcome
    }

    /// Returns the trace that the open transaction would have if it committed now.
    pub fn trace_if_committed(&mut self) -> TransactionTrace {
        let trace = &mut self.session.transaction.trace;
        trace.traces.clear();
        TransactionTrace {
            state: TransactionState::Committed,
            ..trace.clone()
        }
    }

    /// Plans a query or a write, without running it. A statement that the proxy cannot route goes to the
    /// same server each time, so that plans can be compared.
    pub fn plan(&mut self, sql: &str) -> Result<Arc<JobGraph>> {
        let session = &mut self.session;
        let draws = &session.database.shared.routing_draws;
        draws.store(0, Ordering::Relaxed);
        session.effort = Effort::begin(session.effort.number);

        let mut statement = RunningStatement::new(session, sql);
        match parser::parse(sql)? {
            Statement::Query(query, _) => {
                let query = statement.binder().bind_query(&query)?;
                statement.plan_query(query, None)
            }
            write => plan_write(&mut statement, &write),
        }
    }

    /// Binds `PARTITION BY clause` for a table that has the columns of `schema`.
    pub fn define_scheme(&mut self, schema: &TableSchema, clause: &str) -> Result<PartitionScheme> {
        let sql = format!("ALTER TABLE t PARTITION BY {clause}");
        if let Statement::Define(Definition::Alter(_, alterations)) = parser::parse(&sql)?
            && let [Alteration::Repartition(Some(partitioning))] = &alterations[..]
        {
            let statement = RunningStatement::new(&mut self.session, &sql);
            return statement.binder().define_scheme(schema, partitioning);
        }
        Err(Error::internal(format!("'{clause}' is no partitioning")))
    }
}

/// A sink that keeps a result as rows of values.
struct ValueCollector(Vec<Vec<Value>>);

impl Sink for ValueCollector {
    fn start(&mut self, _: &[Column]) -> io::Result<()> {
        Ok(())
    }

    fn rows(&mut self, rows: &Rows) -> io::Result<()> {
        for row in 0..rows.len() {
            let values = rows.vectors.iter().map(|column| column.value(row));
            self.0.push(values.collect());
        }
        Ok(())
    }
}
