//! The life cycle of one statement: it takes a snapshot, is parsed and dispatched by its kind, and
//! then leaves its writes, variables and warnings with the session.

use std::cell::RefCell;
use std::sync::Arc;

use super::found_rows::CountingLimit;
use super::plan_cache::{CacheLookup, CachedPlan};
use super::prepared::Execution;
use super::record::RanQuery;
use super::select::{explain_statement, select};
use super::set::set_variables;
use super::show::{show, trace_text};
use super::{NO_ROW_COUNT, Session, Sink, Summary};
use crate::binder::{AssignedVariables, Context, Discarded};
use crate::catalog::{Catalog, QualifiedName, TableSchema, WriteScope};
use crate::definition::{self, DefinitionContext};
use crate::error::{Code, Error, Result, bail};
use crate::exec::StatementLimits;
use crate::expr::Truncations;
use crate::function::Environment;
use crate::parser::{
    self, Call, Definition, IgnoredFeature, Listing, ServerCommand, Show, Statement, TableName,
};
use crate::system::{Diagnostic, MYSQL_DATABASE, Severity, Subject, is_system_database};
use crate::transaction::Snapshot;
use crate::variables::to_user_variable;
use crate::write::{self, WriteContext, WriteSummary};

/// One statement while it runs. Its methods for the modules below are in `context.rs`, and those
/// that run queries are in `query.rs`.
pub(super) struct RunningStatement<'s> {
    pub session: &'s mut Session,
    pub sql: &'s str,
    /// The last commit when the statement began, or the one that its transaction has pinned.
    pub snapshot: Snapshot,
    /// The catalog that the statement reads: its snapshot, with its transaction's writes. A write
    /// changes this copy, which becomes part of the transaction only if the statement succeeds.
    pub catalog: Arc<Catalog>,
    /// What its writes and locks share, if it has any.
    pub write_scope: Option<Arc<WriteScope>>,
    /// The tables whose rows it has changed in `catalog`, and the number of new rows that it was given.
    pub written: Vec<Arc<TableSchema>>,
    pub given_rows: usize,
    /// What the summary tells of a write, besides the rows that it affected.
    pub unchanged_rows: u64,
    pub insert_id: u64,
    pub is_definition: bool,
    /// The tables that a definition has given a new child.
    pub new_parents: Vec<QualifiedName>,
    /// The queries that it has run, if they are worth a trace.
    pub queries: Vec<RanQuery>,
    /// The entry of the plan cache that it runs from, if it does.
    pub cached_plan: Option<Arc<CachedPlan>>,
    pub environment: Environment,
    /// The limits on the work that the statement does outside any plan.
    pub limits: StatementLimits,
    pub warnings: RefCell<Vec<Error>>,
    pub truncations: Arc<Truncations>,
    /// The user variables that `:=` and INTO have assigned. The session gets them only if the
    /// statement succeeds.
    pub assigned: AssignedVariables,
    /// The one table or view that a listing is about.
    pub subject: Option<Subject>,
    /// The values of the parameters, if this is a prepared statement.
    pub execution: Option<&'s Execution>,
    /// The LIMIT that was taken out of the query, if it has SQL_CALC_FOUND_ROWS.
    pub counting_limit: Option<CountingLimit>,
}

/// The kinds of statement that leave less with the session than others do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Usual,
    /// EXPLAIN ANALYZE runs its query, but must not assign the query's variables.
    Explain,
    /// It keeps the warnings, so that it can be repeated.
    ShowWarnings,
    /// Text that is no statement has no shape to be counted under.
    NotParsed,
}

/// What a statement that succeeded has to report.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    /// It sent a result set to the sink.
    ResultSet,
    /// It has no result set, and affected this many rows.
    Affected(u64),
}

impl Outcome {
    /// The outcome of a statement that has neither a result set nor rows to count.
    pub const DONE: Self = Self::Affected(0);
}

impl<'s> RunningStatement<'s> {
    /// Starts a statement: this fixes its time, its snapshot and its limits.
    pub fn new(session: &'s mut Session, sql: &'s str) -> Self {
        let limits = session.limits(session.effort.started);
        let snapshot = match &session.transaction.pinned {
            Some(pinned) => pinned.clone(),
            None => session.database.shared.versions.latest(),
        };
        Self {
            sql,
            environment: session.environment(limits.interrupt.clone()),
            catalog: session.transaction.view_of(&snapshot),
            snapshot,
            write_scope: None,
            written: Vec::new(),
            given_rows: 0,
            unchanged_rows: 0,
            insert_id: 0,
            is_definition: false,
            new_parents: Vec::new(),
            queries: Vec::new(),
            cached_plan: None,
            limits,
            warnings: RefCell::default(),
            subject: None,
            truncations: Arc::default(),
            assigned: AssignedVariables::default(),
            execution: None,
            counting_limit: None,
            session,
        }
    }

    /// Starts one execution of a prepared statement.
    pub fn executing(session: &'s mut Session, execution: &'s Execution) -> Self {
        Self {
            execution: Some(execution),
            ..Self::new(session, &execution.prepared.sql)
        }
    }

    /// Runs the statement to its end.
    pub fn run(mut self, sink: &mut dyn Sink) -> Result<Summary> {
        let cache_key = match self.run_from_cache(sink) {
            CacheLookup::Hit(result) => return self.finish(result, Ending::Usual),
            CacheLookup::Miss(key) => key,
        };
        let mut parsed = self.parse();

        // EXECUTE gives way to the statement that it names, whose text the user does not see.
        if let Ok(Statement::Execute { name, variables }) = &parsed {
            match self.execution_of(name, variables) {
                Ok(execution) => {
                    let statement = RunningStatement::executing(self.session, &execution);
                    return statement.run(sink).map_err(Error::without_span);
                }
                Err(error) => parsed = Err(error),
            }
        }

        let ending = match parsed {
            Ok(Statement::Explain(..)) => Ending::Explain,
            Ok(Statement::Show(Show::List(Listing::Warnings | Listing::Errors, _))) => {
                Ending::ShowWarnings
            }
            Ok(_) => Ending::Usual,
            Err(_) => Ending::NotParsed,
        };
        let result = parsed.and_then(|statement| self.dispatch(statement, sink));
        if let (Some(key), Ok(_)) = (cache_key, &result) {
            self.cache_plan(key);
        }
        self.finish(result, ending)
    }

    /// Leaves the statement's effects with the session, and sums it up.
    fn finish(mut self, result: Result<Outcome>, ending: Ending) -> Result<Summary> {
        let given_insert_id = self.session.given_insert_id.lock().take();
        if let Err(error) = &result
            && error.kind() == Code::StaleSnapshot
        {
            return Err(error.clone());
        }

        // Only a statement that succeeds changes anything.
        if result.is_ok() && ending != Ending::Explain {
            self.keep_assigned_variables();
            if let Some(id) = given_insert_id {
                self.session.last_insert_id = id;
                self.insert_id = id;
            }
        }
        let traces = self.complete_traces(&result);
        let result = self.settle_transaction(&result).and(result);
        if ending != Ending::NotParsed {
            self.add_to_digest(&traces, &result);
        }

        // Leave what ROW_COUNT() and SHOW WARNINGS will report.
        for warning in self.truncations.take_warnings() {
            self.warn(warning);
        }
        let warnings = self.warnings.take();
        self.session.row_count = match result {
            Ok(Outcome::Affected(rows)) => rows as i64,
            Ok(Outcome::ResultSet) | Err(_) => NO_ROW_COUNT,
        };
        if ending != Ending::ShowWarnings {
            self.session.diagnostics = diagnostics(&warnings, result.as_ref().err());
        }

        let affected_rows = match result? {
            Outcome::Affected(rows) => rows,
            Outcome::ResultSet => 0,
        };
        Ok(Summary {
            affected_rows,
            matched_rows: affected_rows + self.unchanged_rows,
            insert_id: self.insert_id,
            changed_values: self.truncations.count(),
            warnings,
            trace: self.trace_to_show(),
        })
    }

    /// Parses the statement. It fails if an SQL mode is on under which it would mean something else.
    fn parse(&self) -> Result<Statement> {
        let parsed = parser::parse(self.sql);
        for mode in self.session.variables.unsupported_sql_modes() {
            if parser::is_changed_by_mode(self.sql, parsed.as_ref().ok(), mode) {
                return Err(Error::unsupported(format!(
                    "the SQL mode {mode}, which could change this statement"
                )));
            }
        }
        parsed
    }

    /// Hands the statement to the code for its kind.
    fn dispatch(&mut self, statement: Statement, sink: &mut dyn Sink) -> Result<Outcome> {
        if self.session.variables.strict_mode() && is_write_without_ignore(&statement) {
            self.truncations.make_errors();
        }

        match statement {
            _ if self.writes_innodb_statistics(&statement) => {
                self.warn(Error::not_kept("InnoDB's statistics"));
                Ok(Outcome::DONE)
            }

            // These read.
            Statement::Query(query, destination) => select(self, *query, destination, sink),
            Statement::Explain(style, inner) => explain_statement(self, style, *inner, sink),
            Statement::Show(what) => show(self, what, sink),
            Statement::Do(values) => {
                for value in &values {
                    self.evaluate(value)?;
                }
                Ok(Outcome::DONE)
            }

            // These write within the current transaction.
            Statement::Insert(insert) => {
                self.session.check_room_for_rows()?;
                self.write(|this| write::insert(this, *insert))
            }
            Statement::Change(change) => {
                if matches!(change.action, parser::ChangeAction::Update(_)) {
                    self.session.check_room_for_rows()?;
                }
                self.write(|this| write::update_or_delete(this, &change))
            }
            Statement::Load(mut load) => {
                self.session.check_room_for_rows()?;
                load.path = self.session.path_to_load(&load)?;
                if self.session.effort.restarts > 0 && !std::path::Path::new(&load.path).is_file() {
                    bail!(
                        TaskFailed,
                        "Another transaction has changed some of the rows, and '{}' cannot be read a second time",
                        load.path
                    );
                }
                self.write(|this| write::load_data(this, &load))
            }

            // These are transactions of their own.
            Statement::Define(what) => {
                if matches!(what, parser::Definition::CreateTable { query: Some(_), .. }) {
                    self.session.check_room_for_rows()?;
                }
                self.define(|this| definition::define(this, what))
            }
            Statement::Analyze(tables) => self.define(|this| this.analyze(&tables)),
            Statement::AlterSystem(server, command) => {
                self.define(|this| this.command_server(server, command))
            }
            Statement::Call(call) => self.call(&call),

            // These change the session.
            Statement::Use(name) => {
                self.check_database_exists(&name)?;
                self.session.current_database = Some(name);
                self.session.plan_cache.clear();
                Ok(Outcome::DONE)
            }
            Statement::Set(settings) => {
                set_variables(self, settings)?;
                Ok(Outcome::DONE)
            }
            Statement::Transaction(command) => {
                self.session.control_transaction(command)?;
                Ok(Outcome::DONE)
            }
            Statement::Prepared(command) => {
                self.manage_prepared(command)?;
                Ok(Outcome::DONE)
            }
            Statement::Kill(scope, id) => {
                let id = self.evaluate(&id)?;
                self.session.kill(scope, &id)?;
                Ok(Outcome::DONE)
            }
            Statement::Execute { .. } => unreachable!("EXECUTE has given way to its statement"),

            // These are accepted so that dumps load.
            Statement::CreateFunction(name) => {
                self.session.discarded.insert(Discarded::Function(name));
                self.warn(Error::not_kept(IgnoredFeature::Routines.name()));
                Ok(Outcome::DONE)
            }
            Statement::DropFunction(name) => {
                self.session.discarded.remove(&Discarded::Function(name));
                Ok(Outcome::DONE)
            }
            Statement::Ignored(feature) => {
                self.warn(Error::not_kept(feature.name()));
                Ok(Outcome::DONE)
            }
            Statement::NoOp => Ok(Outcome::DONE),
        }
    }

    /// Whether a statement is for one of the two tables that `mysqldump --all-databases` fills, but
    /// does not create.
    fn writes_innodb_statistics(&self, statement: &Statement) -> bool {
        let name = match statement {
            Statement::Insert(insert) => &insert.target.table,
            Statement::Define(Definition::Alter(name, _)) => name,
            _ => return false,
        };
        matches!(
            name.name.as_str(),
            "innodb_index_stats" | "innodb_table_stats"
        ) && self
            .database_of(name)
            .is_ok_and(|database| database == "mysql")
            && self.table(name).is_err()
    }

    /// Runs one of the built-in procedures.
    fn call(&mut self, call: &Call) -> Result<Outcome> {
        if call.qualifier.as_deref() == Some("dbms_stats") {
            return self.define(|this| {
                definition::dbms_stats(this, call)?;
                Ok(this.finish_statistics())
            });
        }
        if call.name != "dbgen" {
            bail!(
                DoesNotExist,
                "PROCEDURE {} does not exist; shoal has only dbgen(scale) and some of DBMS_STATS",
                call.name
            );
        }
        self.session.check_room_for_rows()?;
        self.define(|this| definition::dbgen(this, &call.arguments))
    }

    /// Runs ANALYZE TABLE.
    fn analyze(&mut self, tables: &[TableName]) -> Result<WriteSummary> {
        for name in tables {
            let table = self.table(name)?;
            definition::analyze_table(self.catalog_mut(), &table);
        }
        Ok(self.finish_statistics())
    }

    /// Ends a statement that has changed only statistics, and so need not wait for the tables' writers.
    fn finish_statistics(&mut self) -> WriteSummary {
        self.catalog_mut().take_displaced_tables();
        WriteSummary::default()
    }

    /// Runs an ALTER SYSTEM that stops, starts or slows a server.
    fn command_server(&mut self, server: usize, command: ServerCommand) -> Result<WriteSummary> {
        self.catalog.servers.check_exists(server)?;
        match command {
            ServerCommand::Start => self.set_server_running(server, true)?,
            ServerCommand::Stop => self.set_server_running(server, false)?,
            ServerCommand::Delay(micros) => {
                self.session
                    .database
                    .shared
                    .cluster
                    .set_delay(server, micros);
            }
        }
        Ok(WriteSummary::default())
    }

    /// Tells both the catalog, by which later statements are planned, and the cluster, on which
    /// other statements may be running.
    fn set_server_running(&mut self, server: usize, running: bool) -> Result<()> {
        self.catalog_mut().servers.set_running(server, running)?;
        self.session
            .database
            .shared
            .cluster
            .set_running(server, running);
        Ok(())
    }

    /// Fails unless `name` is a system database, a client's `mysql`, or a database in the catalog.
    pub fn check_database_exists(&self, name: &str) -> Result<()> {
        let is_stand_in = name == MYSQL_DATABASE && self.session.process.has_client();
        if !is_system_database(name) && !is_stand_in {
            self.catalog.database(name)?;
        }
        Ok(())
    }

    /// Commits or rolls back as much as the statement's end calls for.
    fn settle_transaction(&mut self, result: &Result<Outcome>) -> Result<()> {
        let session = &mut *self.session;
        let is_alone = self.is_definition || session.commits_each_statement();
        if is_alone && result.is_ok() {
            return session.commit();
        }

        // A deadlock's victim must give up the locks of its earlier statements too.
        let is_victim = matches!(result, Err(error) if error.kind() == Code::Deadlock);
        if is_alone || is_victim {
            session.roll_back();
            return Ok(());
        }

        // Otherwise the transaction goes on, without the locks that the statement turned out not to need.
        let keeps_locks = result.is_ok() && !session.effort.has_only_leftover_locks();
        if !keeps_locks && let Some(locks) = &session.transaction.locks {
            locks.release_from(session.effort.number);
        }
        Ok(())
    }

    fn keep_assigned_variables(&mut self) {
        for (name, value) in self.assigned.lock().drain() {
            self.session
                .user_variables
                .insert(name, to_user_variable(value));
        }
    }

    /// Returns the statement's trace as text, if `ob_enable_show_trace` is on and it has one.
    fn trace_to_show(&self) -> Option<String> {
        let session = &self.session;
        let last_query_id = session.last_query.as_ref().map(|query| query.trace.id);
        let has_run_query = self.environment.last_query_id != last_query_id;
        let has_trace = has_run_query || session.effort.has_ended_transaction;
        if !has_trace || !session.variables.show_trace() {
            return None;
        }
        trace_text(session)
    }
}

fn is_write_without_ignore(statement: &Statement) -> bool {
    match statement {
        Statement::Insert(insert) => !insert.target.ignore,
        Statement::Change(change) => !change.ignore,
        Statement::Load(load) => !load.target.ignore,
        Statement::Define(_) => true,
        _ => false,
    }
}

/// Lists a statement's warnings, and then its error if it failed.
fn diagnostics(warnings: &[Error], failure: Option<&Error>) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for warning in warnings {
        diagnostics.push(Diagnostic {
            severity: Severity::Warning,
            error: warning.clone(),
        });
    }
    if let Some(error) = failure {
        diagnostics.push(Diagnostic {
            severity: Severity::Error,
            error: error.clone(),
        });
    }
    diagnostics
}
