//! Binds the reading half of UPDATE and DELETE: a query for the ids of the rows to change, and for
//! their new values. The session runs that query and then does the writing.
//!
//! ```text
//! UPDATE t SET a = a + 1 WHERE b > 0     reads     SELECT t.rowid, a + 1 FROM t WHERE b > 0
//! ```

use std::sync::Arc;

use super::block::{Clause, QueryBlock};
use super::from::FromItem;
use super::order_by::{limited, sorted};
use super::row::is_default;
use super::scope::{ScopeTable, StoredTable};
use super::subquery::join_subqueries;
use super::{Binder, NamedExpr};
use crate::catalog::Table;
use crate::error::{Error, Result, bail};
use crate::expr::Expr;
use crate::parser::{Assignment, Change, ChangeAction, TableName};
use crate::plan::{ColumnSource, Limit, Query};
use crate::types::{Type, same_name};
use crate::vector::ColumnId;

/// A table that a statement changes, and where the statement's query says how.
pub struct ChangedTable {
    pub table: Arc<Table>,
    /// The identity of the scan that finds its rows.
    pub scan: ColumnId,
    /// The position, among the query's outputs, of the id of the row to change.
    pub row_id_output: usize,
    /// A DELETE has no assignments.
    pub assignments: Vec<ChangedColumn>,
}

/// A column that an UPDATE assigns.
pub struct ChangedColumn {
    /// The column's position in its table.
    pub position: usize,
    /// The position of its new value among the query's outputs, or `None` for DEFAULT.
    pub output: Option<usize>,
}

/// An UPDATE or a DELETE: the query that finds its rows, and the tables that it changes.
pub struct BoundChange {
    pub query: Query,
    pub targets: Vec<ChangedTable>,
}

/// The tables that a statement changes, and the select list of its query.
#[derive(Default)]
struct Targets {
    tables: Vec<ChangedTable>,
    outputs: Vec<Expr>,
}

impl Targets {
    /// Returns the position of `target` in `self.tables`. The first time, it adds the table there,
    /// and adds the table's row id to the outputs.
    fn find_or_add(&mut self, target: &ScopeTable) -> Result<usize> {
        let Some(StoredTable { table, row_id }) = &target.stored else {
            if target.database.is_some() {
                return Err(Error::unsupported(
                    "writing through a view or to a system table",
                ));
            }
            bail!(
                NotUpdatable,
                "The target table {} is not updatable",
                target.alias
            );
        };

        // The row id column tells apart two uses of one table in a self-join.
        let scan = *row_id;
        let row_id = Expr::column(scan, Type::BIGINT);
        let is_same = |changed: &ChangedTable| self.outputs[changed.row_id_output] == row_id;
        if let Some(position) = self.tables.iter().position(is_same) {
            return Ok(position);
        }

        let changed = ChangedTable {
            table: table.clone(),
            scan,
            row_id_output: self.add_output(row_id),
            assignments: Vec::new(),
        };
        self.tables.push(changed);
        Ok(self.tables.len() - 1)
    }

    /// Adds an output to the query, and returns its position.
    fn add_output(&mut self, value: Expr) -> usize {
        self.outputs.push(value);
        self.outputs.len() - 1
    }
}

impl Binder<'_> {
    /// Binds an UPDATE or a DELETE.
    pub fn bind_change(mut self, change: &Change) -> Result<BoundChange> {
        // WITH, the tables and WHERE are bound as in a SELECT.
        self.add_ctes(change.with.as_ref())?;
        let FromItem { mut plan, scope } = self.from(&change.from)?;
        self.add_hints(&change.hints, &scope);
        let mut block = QueryBlock::new(scope, Clause::Where);
        if let Some(condition) = &change.filter {
            plan = self.in_block(&mut block, |binder| binder.where_clause(plan, condition))?;
        }

        // ORDER BY sorts by the old values, so it is bound before SET changes what names mean.
        block.clause = Clause::Other;
        let sort_keys = self.in_block(&mut block, |binder| binder.sort_keys(&change.order, &[]))?;
        let targets = match &change.action {
            ChangeAction::Delete(names) => delete_targets(names, &block.scope.tables)?,
            ChangeAction::Update(assignments) => {
                self.in_block(&mut block, |binder| binder.update_targets(assignments))?
            }
        };

        // The new values are computed last, for only the rows that LIMIT keeps.
        let count = change.limit.as_ref().map(|count| self.row_count(count));
        let limit = count.transpose()?.map(|count| Limit::new(0, Some(count)));
        plan = join_subqueries(plan, block.subqueries);
        plan = sorted(plan, sort_keys);
        plan = limited(plan, limit);
        let items = targets
            .outputs
            .into_iter()
            .map(NamedExpr::unnamed)
            .collect();
        let bound = self.project(plan, items);
        Ok(BoundChange {
            query: self.finish(bound),
            targets: targets.tables,
        })
    }

    /// Binds the SET clause of an UPDATE.
    fn update_targets(&mut self, assignments: &[Assignment]) -> Result<Targets> {
        // Resolve all the assigned columns first, while each name still stands for its column.
        let mut columns = Vec::new();
        for assignment in assignments {
            columns.push(self.column(&assignment.column)?);
        }

        let tables = self.block().scope.tables.clone();
        let mut targets = Targets::default();
        for (assignment, column) in assignments.iter().zip(columns) {
            // Find the column's table, and the column's position in it.
            let Some(table) = tables.iter().find(|table| column.uses_any(&table.columns)) else {
                bail!(NotUpdatable, "The column is not updatable");
            };
            let target = targets.find_or_add(table)?;
            let position = self.stored_position(&column)?;

            // Bind the new value. Later assignments read it only in an UPDATE of a single table.
            let mut output = None;
            if !is_default(&assignment.value) {
                let value = self.expr(&assignment.value)?;
                if tables.len() == 1 {
                    self.block().scope.columns[position].assign(&value);
                }
                output = Some(targets.add_output(value));
            }
            targets.tables[target]
                .assignments
                .push(ChangedColumn { position, output });
        }
        Ok(targets)
    }

    /// Returns the position, in its table, of the stored column that `column` reads.
    fn stored_position(&self, column: &Expr) -> Result<usize> {
        if let Some(&id) = column.columns().first()
            && let Some(ColumnSource { position, .. }) = self.columns[id].source
        {
            return Ok(position);
        }
        Err(Error::internal("an assigned column is not a stored column"))
    }
}

/// Finds the tables that a DELETE removes rows from. `names` is the list in
/// `DELETE a, b FROM a JOIN b`, and is empty in a plain `DELETE FROM t`.
fn delete_targets(names: &[TableName], tables: &[ScopeTable]) -> Result<Targets> {
    let mut targets = Targets::default();
    if names.is_empty() {
        let Some(table) = tables.first() else {
            bail!(NoTablesUsed, "No tables used");
        };
        targets.find_or_add(table)?;
    }
    for TableName { name, .. } in names {
        let Some(table) = tables.iter().find(|table| same_name(&table.alias, name)) else {
            bail!(UnknownTableIn, "Unknown table '{name}' in MULTI DELETE");
        };
        targets.find_or_add(table)?;
    }
    Ok(targets)
}
