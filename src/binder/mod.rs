//! From syntax to a logical plan: names become column ids, and every value gets its type.
//!
//! A subquery becomes a join from the start. One that reads the enclosing query's columns is a
//! lateral join, which the optimizer's first pass turns into a plain one.

mod aggregate;
mod assignment;
mod change;
mod define;
mod expression;
mod from;
mod hints;
mod literal;
mod partition_function;
mod partitioning;
mod query;
mod scope;
mod select;
mod subquery;
mod window;

use std::rc::Rc;

use sqlparser::ast;

use crate::catalog::Catalog;
use crate::error::{Error, Result, bail, error};
use crate::expr::Expr;
use crate::function::Environment;
use crate::parser::{TableName, Variable};
use crate::plan::{Columns, Hints, Output, Plan, Query};
use crate::types::Type;
use crate::vector::Batch;
use query::Cte;
use scope::Level;

pub use assignment::Assigned;
pub use change::{ChangedTable, RowScope};
pub use define::collation_named;
pub use from::as_seen;
pub use hints::MAX_DEGREE;
pub use literal::number_literal;

/// The most SELECTs in a statement, once its views and CTEs are written out.
const MAX_BLOCKS: usize = 10_000;

/// A system table's columns, and its rows.
pub type Listed = (Vec<(&'static str, Type)>, Batch);

/// What a statement can see.
pub trait Context {
    fn catalog(&self) -> &Catalog;
    fn environment(&self) -> &Environment;
    fn variable(&self, variable: &Variable) -> Result<Expr>;
    fn assigned(&self) -> &Assigned;

    /// The columns and rows of a table that is made on demand, if `database` holds such tables.
    fn system_table(&self, database: &str, name: &str) -> Result<Option<Listed>>;
    fn warn(&self, warning: Error);
}

pub struct Binder<'a> {
    context: &'a dyn Context,
    /// The text being bound, and the database of its unqualified names. A view brings its own.
    sql: Rc<str>,
    database: Option<String>,
    columns: Columns,
    hints: Hints,
    /// The SELECTs that enclose the place being bound, innermost last.
    levels: Vec<Level>,
    ctes: Vec<Cte>,
    /// The views being written out, to catch one that contains itself.
    views: Vec<(String, String)>,
    /// The user variables that a select list bound so far assigns row by row.
    changing: Vec<String>,
    depth: usize,
    blocks: usize,
}

/// A query, or a part of one that has a result.
struct Bound {
    plan: Plan,
    outputs: Vec<Output>,
}

impl<'a> Binder<'a> {
    pub fn new(context: &'a dyn Context, sql: &str) -> Self {
        Self {
            context,
            sql: sql.into(),
            database: context.environment().database.clone(),
            columns: Columns::default(),
            hints: Hints::default(),
            levels: Vec::new(),
            ctes: Vec::new(),
            views: Vec::new(),
            changing: Vec::new(),
            depth: 0,
            blocks: 0,
        }
    }

    pub fn bind_query(mut self, query: &ast::Query) -> Result<Query> {
        let bound = self.query(query)?;
        Ok(self.finish(bound))
    }

    /// `SELECT value`.
    pub fn bind_value(mut self, value: &ast::Expr) -> Result<Query> {
        let (value, level) = self.within(Level::default(), |binder| binder.expr(value))?;
        let bound = self.project(
            subquery::attach(Plan::default(), level.subqueries),
            vec![(String::new(), value)],
        );
        Ok(self.finish(bound))
    }

    fn finish(self, Bound { plan, outputs }: Bound) -> Query {
        Query {
            plan,
            outputs,
            columns: self.columns,
            hints: self.hints,
        }
    }

    /// Gives each value a column of its own, unless it is one.
    fn project(&mut self, plan: Plan, values: Vec<(String, Expr)>) -> Bound {
        let mut computed = Vec::new();
        let outputs = values.into_iter().map(|(name, value)| {
            // An enclosing query's column must be copied, or an outer join could not make it NULL.
            let outer = |id| self.levels.iter().any(|level| level.owns(id));
            let id = value
                .as_column()
                .filter(|&id| !outer(id))
                .unwrap_or_else(|| {
                    let same = computed
                        .iter()
                        .find(|(_, own)| *own == value)
                        .map(|(id, _)| *id);
                    same.unwrap_or_else(|| {
                        computed.push_mut((self.columns.add_for(&value), value)).0
                    })
                });
            Output { name, id }
        });
        Bound {
            outputs: outputs.collect(),
            plan: plan.compute(computed),
        }
    }

    fn count_block(&mut self) -> Result<()> {
        self.blocks += 1;
        if self.blocks > MAX_BLOCKS {
            bail!(
                TooManyTables,
                "The statement has more than {MAX_BLOCKS} SELECTs, with its views and CTEs written out"
            );
        }
        Ok(())
    }

    fn setting(&self, name: &str) -> Result<usize> {
        let value = self
            .context
            .variable(&Variable::Session(name.into()))?
            .value()?;
        Ok(value
            .as_i128()
            .and_then(|value| usize::try_from(value).ok())
            .unwrap_or(usize::MAX))
    }
}

/// The database that a name is in.
pub fn database_of<'a>(name: &'a TableName, current: Option<&'a str>) -> Result<&'a str> {
    name.database
        .as_deref()
        .or(current)
        .ok_or_else(|| error!(NoDatabaseSelected, "No database selected"))
}

/// The error for syntax that sqlparser accepts and we do not run.
fn unsupported(what: &impl std::fmt::Display) -> Error {
    Error::unsupported(format!(
        "'{}'",
        what.to_string().chars().take(60).collect::<String>()
    ))
}
