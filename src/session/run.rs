//! One statement: its snapshot, its limits, and which code it goes to.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::variables::held_by_variable;
use super::{Session, Sink, Summary, system};
use crate::binder::{Assigned, Binder, Context, Listed, database_of};
use crate::catalog::{Catalog, Table};
use crate::error::{Error, Result, bail};
use crate::exec::Limits;
use crate::explain;
use crate::expr::Expr;
use crate::function::Environment;
use crate::parser::{self, Listing, Show, Statement, TableName, Variable};
use crate::types::Type;

/// The most warnings kept for a statement.
pub const MAX_WARNINGS: usize = 64;

pub struct Run<'s> {
    pub session: &'s mut Session,
    pub sql: &'s str,
    /// What it reads. A write changes its own copy, which counts only if the statement succeeds.
    pub catalog: Arc<Catalog>,
    pub environment: Environment,
    pub started: Instant,
    /// For the work that it does outside any plan.
    pub limits: Arc<Limits>,
    pub wrote: bool,
    /// The rows that it changed; `None` for a statement that has a result.
    pub affected: Option<u64>,
    warnings: RefCell<Vec<Error>>,
    assigned: Assigned,
}

impl Context for Run<'_> {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn environment(&self) -> &Environment {
        &self.environment
    }

    fn variable(&self, variable: &Variable) -> Result<Expr> {
        match variable {
            Variable::User(name) => {
                let assigned = self.assigned.lock();
                Ok(assigned
                    .get(name)
                    .or(self.session.user_variables.get(name))
                    .cloned()
                    .unwrap_or(Expr::null(Type::Null)))
            }
            Variable::Session(name) => self.session.variables.get(name),
            Variable::Global(name) => self.session.database.0.globals.lock().get(name),
        }
    }

    fn assigned(&self) -> &Assigned {
        &self.assigned
    }

    fn system_table(&self, database: &str, name: &str) -> Result<Option<Listed>> {
        system::table(self, database, name)
    }

    fn warn(&self, warning: Error) {
        let mut warnings = self.warnings.borrow_mut();
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
}

impl Session {
    pub(super) fn limits(&self, started: Instant) -> Arc<Limits> {
        let number = |name: &str| self.variables.number(name);
        let timeout = Duration::from_micros(number("ob_query_timeout") as u64);
        Arc::new(Limits::new(
            started,
            timeout,
            number("shoal_memory_limit"),
            number("shoal_batch_rows"),
            self.monitor.cancelled.clone(),
        ))
    }
}

impl<'s> Run<'s> {
    pub fn new(session: &'s mut Session, sql: &'s str) -> Self {
        let environment = Environment {
            now: chrono::Utc::now().timestamp_micros(),
            zone: session.variables.zone(),
            database: session.current.clone(),
            last_insert_id: session.last_insert_id,
            row_count: session.row_count,
            found_rows: session.found_rows,
            last_query_id: session.last.as_ref().map(|(_, trace)| trace.id),
        };
        let (catalog, started) = (session.snapshot(), Instant::now());
        let limits = session.limits(started);
        Self {
            session,
            sql,
            catalog,
            environment,
            started,
            limits,
            wrote: false,
            affected: Some(0),
            warnings: RefCell::default(),
            assigned: Assigned::default(),
        }
    }

    pub fn finish(mut self, sink: &mut dyn Sink) -> Result<Summary> {
        let statement = parser::parse(self.sql);
        let keeps_warnings = matches!(
            statement,
            Ok(Statement::Show(Show::List(Listing::Warnings, _)))
        );
        let assigns = !matches!(statement, Ok(Statement::Explain(..)));
        let result = statement.and_then(|statement| self.dispatch(statement, sink));
        if assigns && result.is_ok() {
            let assigned = std::mem::take(&mut *self.assigned.lock());
            self.session.user_variables.extend(
                assigned
                    .into_iter()
                    .map(|(name, value)| (name, held_by_variable(value))),
            );
        }
        let result = self
            .session
            .end_statement(result.map(|()| self.wrote.then_some(self.catalog)));
        let (session, warnings) = (self.session, self.warnings.into_inner());
        session.row_count = self
            .affected
            .filter(|_| result.is_ok())
            .map_or(-1, |rows| rows as i64);
        if !keeps_warnings {
            let failure = result.as_ref().err().map(|error| ("Error", error.clone()));
            session.warnings = warnings
                .iter()
                .map(|warning| ("Warning", warning.clone()))
                .chain(failure)
                .collect();
        }
        let traced = session
            .last
            .as_ref()
            .filter(|(_, trace)| Some(trace.id) != self.environment.last_query_id);
        let shown = traced.filter(|_| session.variables.number("ob_enable_show_trace") == 1);
        let trace =
            shown.map(|(graph, trace)| explain::trace(graph, trace, session.variables.network()));
        result.map(|()| Summary {
            affected_rows: self.affected.unwrap_or(0),
            warnings,
            trace,
        })
    }

    fn dispatch(&mut self, statement: Statement, sink: &mut dyn Sink) -> Result<()> {
        match statement {
            Statement::Query(query, destination) => self.select(&query, destination, sink)?,
            Statement::Explain(style, statement) => self.explain(style, *statement, sink)?,
            Statement::Insert(insert) => self.insert(*insert)?,
            Statement::Change(change) => self.change(&change)?,
            Statement::Load(load) => self.load(&load)?,
            Statement::Define(definition) => {
                self.outside_transaction(|run| run.define(definition))?
            }
            Statement::Use(name) => {
                if !system::DATABASES.contains(&name.as_str()) {
                    self.catalog.database(&name)?;
                }
                self.session.current = Some(name);
            }
            Statement::Set(settings) => self.set(settings)?,
            Statement::Show(show) => self.show(show, sink)?,
            Statement::Transaction(command) => self.session.control(command)?,
            Statement::Analyze(tables) => self
                .outside_transaction(|run| tables.iter().try_for_each(|name| run.analyze(name)))?,
            Statement::Call(name, args) if name == "dbgen" => {
                self.outside_transaction(|run| run.dbgen(&args))?
            }
            Statement::Call(name, _) => {
                bail!(
                    DoesNotExist,
                    "PROCEDURE {name} does not exist; shoal has only dbgen(scale)"
                )
            }
            Statement::Do(values) => values
                .iter()
                .try_for_each(|value| self.evaluate(value).map(drop))?,
            Statement::Server(server, command) => {
                self.outside_transaction(|run| run.command_server(server, command))?
            }
            Statement::Unhonoured(feature) => {
                self.session.dropped_routines |= feature == parser::ROUTINES;
                self.warn(crate::error::error!(
                    NotSupported,
                    "{feature} are accepted and not kept"
                ))
            }
            Statement::Nothing => {}
        }
        Ok(())
    }

    pub fn binder(&self) -> Binder<'_> {
        Binder::new(self, self.sql)
    }

    /// The catalog, to change. The statement must have begun to write.
    pub fn edit(&mut self) -> &mut Catalog {
        self.wrote = true;
        Arc::make_mut(&mut self.catalog)
    }

    pub fn database_of(&self, name: &TableName) -> Result<String> {
        database_of(name, self.environment.database.as_deref()).map(Into::into)
    }

    pub fn table(&self, name: &TableName) -> Result<Arc<Table>> {
        self.catalog
            .table(&self.database_of(name)?, &name.name)
            .cloned()
            .map_err(|error| error.at(name.span.clone()))
    }
}
