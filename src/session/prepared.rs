//! Prepared statements, whose text may have a marker (`?`) wherever a value could stand.
//!
//! A prepared statement is kept as its text, and each execution parses and plans that text anew. The
//! binder puts each marker's typed value into the plan, so a value is never read as SQL.

use std::sync::Arc;

use sqlparser::ast;

use super::select::bind_reading_query;
use super::{RunningStatement, Session};
use crate::binder::Context;
use crate::error::{Code, Error, Result, bail, error};
use crate::expr::Expr;
use crate::parser::{self, PreparedCommand, Statement, Variable};
use crate::types::Type;
use crate::write::WriteContext;

/// The most statements that PREPARE keeps for one session.
const MAX_NAMED_STATEMENTS: usize = 4096;

/// A statement that has been checked, and can be run many times.
pub struct PreparedStatement {
    pub sql: String,
    /// The byte offset of each marker in `sql`, in ascending order.
    pub markers: Vec<usize>,
}

/// A prepared statement with a value for each of its markers.
pub(super) struct Execution {
    pub prepared: Arc<PreparedStatement>,
    /// The values, as literals.
    values: Vec<Expr>,
}

impl Execution {
    pub fn new(prepared: Arc<PreparedStatement>, values: Vec<Expr>) -> Result<Self> {
        if values.len() != prepared.markers.len() {
            bail!(
                WrongArguments,
                "Incorrect arguments to EXECUTE: the statement takes {}, and was given {}",
                prepared.markers.len(),
                values.len()
            );
        }
        Ok(Self { prepared, values })
    }

    /// Returns the value of the marker at the byte `offset`, if there is one there.
    pub fn value_at(&self, offset: usize) -> Option<Expr> {
        let position = self.prepared.markers.binary_search(&offset).ok()?;
        Some(self.values[position].clone())
    }
}

impl Session {
    /// Checks the syntax of `sql` and the names that it reads, and finds its markers.
    pub(crate) fn prepare(&mut self, sql: String) -> Result<Arc<PreparedStatement>> {
        let parsed = parser::parse(&sql)?;
        if matches!(parsed, Statement::Prepared(_) | Statement::Execute { .. }) {
            bail!(
                NotPreparable,
                "PREPARE, EXECUTE and DEALLOCATE cannot themselves be prepared"
            );
        }
        let markers = parser::marker_offsets(&sql);
        let nulls = vec![Expr::null(Type::Null); markers.len()];
        let prepared = Arc::new(PreparedStatement { sql, markers });

        // Bind it with NULL for every value. Only an error about a name would recur with other values.
        let trial = Execution::new(prepared.clone(), nulls)?;
        let statement = RunningStatement::executing(self, &trial);
        if let Statement::Insert(insert) = &parsed {
            statement.table(&insert.target.table)?;
        }
        match bind_reading_query(&statement, parsed) {
            Err(error) if is_about_a_name(&error) => Err(error),
            _ => Ok(prepared),
        }
    }
}

impl RunningStatement<'_> {
    /// Runs PREPARE or DEALLOCATE PREPARE.
    pub(super) fn manage_prepared(&mut self, command: PreparedCommand) -> Result<()> {
        match command {
            PreparedCommand::Prepare { name, text } => self.prepare_as(name, &text),
            PreparedCommand::Deallocate(name) => match self.session.prepared.remove(&name) {
                Some(_) => Ok(()),
                None => Err(unknown_statement(&name)),
            },
        }
    }

    /// Prepares a statement under `name`. An earlier one of that name is gone even if this fails.
    fn prepare_as(&mut self, name: String, text: &ast::Expr) -> Result<()> {
        self.session.prepared.remove(&name);
        self.session.check_room_for_rows()?;
        let text = self.evaluate(text)?;
        let sql = text.evaluate_once()?.display(text.ty);
        if self.session.prepared.len() >= MAX_NAMED_STATEMENTS {
            bail!(
                TooManyPreparedStatements,
                "A session can have no more than {MAX_NAMED_STATEMENTS} prepared statements"
            );
        }
        let prepared = self.session.prepare(sql).map_err(Error::without_span)?;
        self.session.prepared.insert(name, prepared);
        Ok(())
    }

    /// Finds the statement and the values for `EXECUTE name USING variables`.
    pub(super) fn execution_of(&self, name: &str, variables: &[String]) -> Result<Execution> {
        let Some(prepared) = self.session.prepared.get(name) else {
            return Err(unknown_statement(name));
        };
        let mut values = Vec::new();
        for variable in variables {
            values.push(self.variable(&Variable::User(variable.clone()))?);
        }
        Execution::new(prepared.clone(), values)
    }
}

fn is_about_a_name(error: &Error) -> bool {
    matches!(
        error.kind(),
        Code::UnknownDatabase | Code::NoSuchTable | Code::UnknownColumn | Code::AmbiguousColumn
    )
}

fn unknown_statement(name: &str) -> Error {
    error!(
        UnknownPreparedStatement,
        "Unknown prepared statement '{name}'"
    )
}
