//! The statements that write rows: INSERT, REPLACE, UPDATE, DELETE and LOAD DATA.
//!
//! A write never changes a table in place. It makes the table's next version and puts that in the
//! statement's copy of the catalog, which the session keeps once it has the locks, or discards. New rows
//! go this way:
//!
//! ```text
//! VALUES, a query or a file --> RowMaker --------> TableWriter ------> TableEditor --------> foreign keys
//!                               whole, valid rows  key conflicts       partitions, indexes   and cascades
//! ```
//!
//! | Files | Job |
//! |---|---|
//! | `insert.rs`, `values.rs`, `on_duplicate.rs` | INSERT and REPLACE |
//! | `change.rs` | UPDATE and DELETE |
//! | `load.rs` | LOAD DATA |
//! | `plan.rs` | the write operator that tops each of those statements' plans |
//! | `foreign_keys.rs`, `key_search.rs` | checking foreign keys, and carrying out their actions |
//! | `rewrite.rs` | copying a table's rows for ALTER TABLE |
//! | `rows.rs`, `coerce.rs` | [`RowMaker`]: conversion, defaults and constraints |
//! | `writer.rs`, `conflicts.rs` | `TableWriter`: IGNORE, REPLACE and ON DUPLICATE KEY UPDATE |
//!
//! All that this module needs from a session is in [`WriteContext`].

mod change;
mod coerce;
mod conflicts;
mod foreign_keys;
mod insert;
mod key_search;
mod load;
mod on_duplicate;
mod plan;
mod rewrite;
mod rows;
mod values;
mod writer;

use std::sync::Arc;

use itertools::Itertools;
use sqlparser::ast;

use crate::binder::{self, Binder, database_of};
use crate::catalog::{Table, TableSchema, WriteScope, suggest_nearest_name};
use crate::error::{Result, bail, error};
use crate::expr::{Expr, Truncations};
use crate::parser::{InsertTarget, TableName, parse_hints};
use crate::plan::{JobGraph, Query, Write};
use crate::scheduler::Progress;
use crate::types::Type;
use crate::variables::Variables;
use crate::vector::Vector;

pub use change::{run_change, update_or_delete};
pub use foreign_keys::check_existing_rows;
pub use insert::{insert, insert_query_result};
pub use load::load_data;
pub use plan::plan_write;
pub use rewrite::rewrite_rows;
pub use rows::RowMaker;

/// Takes one batch of a query's result: a vector for each output column, and the number of rows.
pub type RowConsumer<'a> = &'a mut dyn FnMut(Vec<Vector>, usize) -> Result<()>;

/// What a write needs from the statement that it is part of.
pub trait WriteContext: binder::Context {
    /// Returns what the statement's editors share.
    fn write_scope(&self) -> Arc<WriteScope>;

    /// Puts a table's next version in the statement's own copy of the catalog.
    fn keep_table(&mut self, table: Table);

    /// Returns the session's system variables.
    fn variables(&self) -> &Variables;

    /// Returns the record of the values that the statement has changed or cut.
    fn truncations(&self) -> &Arc<Truncations>;

    /// Fails if the statement has been cancelled or has timed out. Long loops call this.
    fn check_interrupt(&self) -> Result<()>;

    /// Tells whoever watches the session how far the statement has got.
    fn report_progress(&self, progress: Progress);

    /// Returns a new binder for the statement's text.
    fn binder(&self) -> Binder<'_>;

    /// Optimizes and distributes a bound query, under a write operator if one is given.
    fn plan(&self, query: Query, write: Option<Write>) -> Result<Arc<JobGraph>>;

    /// Starts the trace of a write whose rows come from no query, but from its own text or a file.
    fn trace_own_rows(&mut self, graph: Arc<JobGraph>);

    /// Runs a planned query, and gives its rows to `consume`.
    fn execute(&mut self, graph: &Arc<JobGraph>, consume: RowConsumer) -> Result<()>;

    /// Evaluates an expression, which may have subqueries, to a literal.
    fn evaluate(&mut self, value: &ast::Expr) -> Result<Expr>;

    /// Returns the database that `name` is in, which is the current one unless the name gives one.
    fn database_of(&self, name: &TableName) -> Result<String> {
        database_of(name, self.environment().database.as_deref()).map(String::from)
    }

    /// Finds a stored table. The name of a view is an error.
    fn table(&self, name: &TableName) -> Result<Arc<Table>> {
        let table = self.catalog().table(&self.database_of(name)?, &name.name);
        table
            .cloned()
            .map_err(|error| error.with_span(name.span.clone()))
    }
}

/// What a write did, for the session to report.
#[derive(Default)]
pub struct WriteSummary {
    /// The number of rows affected, as MySQL counts them. A row that REPLACE or ON DUPLICATE KEY
    /// UPDATE overwrites counts twice.
    pub affected_rows: u64,
    /// The first AUTO_INCREMENT value that the write generated. It becomes `LAST_INSERT_ID()`.
    pub first_generated_id: Option<u64>,
    /// The AUTO_INCREMENT value of the last row that it added or updated on a conflict.
    pub last_row_id: Option<u64>,
    /// The rows that an update found and left as they were.
    pub unchanged_rows: u64,
    /// The number of new rows that it was given, whether or not it wrote them.
    pub given_rows: usize,
}

/// Warns about each hint of an INSERT or LOAD DATA that no SELECT has taken.
fn warn_of_unused_hints(context: &dyn WriteContext, target: &InsertTarget) {
    for hint in parse_hints(&target.hints) {
        context.warn(error!(
            Hint,
            "The hint {} is not used: the statement has no plain SELECT", hint.text
        ));
    }
}

/// Resolves a statement's column list to positions in the table. No list means all of the columns.
fn column_positions(schema: &TableSchema, names: Option<&[String]>) -> Result<Vec<usize>> {
    let Some(names) = names else {
        return Ok((0..schema.columns.len()).collect());
    };

    let mut positions = Vec::with_capacity(names.len());
    for name in names {
        let Some(position) = schema.column_position(name) else {
            let unknown = error!(UnknownColumn, "Unknown column '{name}' in 'field list'");
            let known = schema.columns.iter().map(|column| column.name.as_str());
            return Err(suggest_nearest_name(unknown, name, known));
        };
        positions.push(position);
    }

    if let Some(&repeated) = positions.iter().duplicates().next() {
        let name = &schema.columns[repeated].name;
        bail!(ColumnSpecifiedTwice, "Column '{name}' specified twice");
    }
    Ok(positions)
}

/// Fails unless a statement gives as many values as it names columns.
fn check_value_count(columns: usize, values: usize) -> Result<()> {
    if columns != values {
        bail!(
            ValueCount,
            "Column count doesn't match value count at row 1"
        );
    }
    Ok(())
}

/// Returns the type of each column of a query's result.
fn output_types(graph: &JobGraph) -> Vec<Type> {
    let outputs = graph.outputs.iter();
    outputs.map(|output| graph.columns[output.id].ty).collect()
}
