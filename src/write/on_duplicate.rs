//! Binds the assignments of `INSERT ... ON DUPLICATE KEY UPDATE`.
//!
//! An assignment is evaluated over a wide row that has three parts, in this order:
//!
//! 1. the stored row that has the key;
//! 2. the row that was to be inserted, which `VALUES(column)` and the row alias name;
//! 3. any columns that the assignments read from the tables of the INSERT's query.
//!
//! In this example the third part is `s.bonus`, which is added to the query as an extra output:
//!
//! ```sql
//! INSERT INTO t SELECT id, n FROM s ON DUPLICATE KEY UPDATE n = t.n + VALUES(n) + s.bonus
//! ```

use sqlparser::ast;

use super::rows::RowMaker;
use super::{WriteContext, check_value_count, column_positions};
use crate::binder::{BoundAssignment, RowScope};
use crate::catalog::Table;
use crate::error::Result;
use crate::expr::{ColumnSet, Expr};
use crate::parser::{Assignment, Insert, InsertRows};

/// An INSERT's bound ON DUPLICATE KEY UPDATE clause. It is empty if the INSERT has none.
#[derive(Default)]
pub struct OnDuplicate {
    pub assignments: Vec<BoundAssignment>,
    /// How many outputs were added to the INSERT's query for the assignments to read.
    pub extra_outputs: usize,
}

impl OnDuplicate {
    /// Binds the clause, and adds the outputs that it needs to the query in `insert`.
    pub fn bind(context: &dyn WriteContext, maker: &RowMaker, insert: &mut Insert) -> Result<Self> {
        if insert.on_duplicate.is_empty() {
            return Ok(Self::default());
        }
        let table = &maker.table;
        let clause = &insert.on_duplicate;
        let mut scope = scope_with_new_row(context, maker, insert)?;
        let extra_outputs = match &mut insert.rows {
            InsertRows::Values { .. } => 0,
            InsertRows::Query(query) => {
                add_source_columns(context, table, clause, query, &mut scope)?
            }
        };

        let mut assignments = bind_assignments(context, table, clause, scope)?;
        for assignment in &mut assignments {
            if let Some(value) = &mut assignment.value {
                value.watch_casts(context.truncations());
            }
        }
        Ok(Self {
            assignments,
            extra_outputs,
        })
    }
}

/// Returns the names of the stored row's columns and of the new row's.
fn scope_with_new_row(
    context: &dyn WriteContext,
    maker: &RowMaker,
    insert: &Insert,
) -> Result<RowScope> {
    let schema = &maker.table.schema;
    let alias = insert.alias.as_deref();
    let columns = schema
        .columns
        .iter()
        .map(|column| (column.name.as_str(), column.ty));
    let zone = context.environment().zone;
    let mut scope = maker.scope().with_new_row(alias, columns, zone);

    // `VALUES (1, 2) AS new (a, b)` also gives the inserted columns the names `a` and `b`.
    if let Some(alias) = alias
        && !insert.column_aliases.is_empty()
    {
        let positions = column_positions(schema, insert.columns.as_deref())?;
        check_value_count(positions.len(), insert.column_aliases.len())?;
        for (position, name) in positions.into_iter().zip(&insert.column_aliases) {
            scope.alias_new_row_column(alias, position, name);
        }
    }
    Ok(scope)
}

/// Finds the columns of the query's tables that `clause` reads, and adds them to the query's
/// outputs and to `scope`. Returns how many there are.
fn add_source_columns(
    context: &dyn WriteContext,
    table: &Table,
    clause: &[Assignment],
    query: &mut ast::Query,
    scope: &mut RowScope,
) -> Result<usize> {
    // Bind the clause on trial with every column on offer, to see which of them it reads.
    let offered = context.binder().source_columns(query)?;
    let mut trial_scope = scope.clone();
    let mut trial_ids = Vec::new();
    for column in &offered {
        trial_ids.push(trial_scope.add_source_column(column));
    }
    let read: ColumnSet = bind_assignments(context, table, clause, trial_scope)?
        .iter()
        .filter_map(|assignment| assignment.value.as_ref())
        .flat_map(Expr::columns)
        .collect();

    // Add only those.
    let mut added = 0;
    for (column, id) in offered.iter().zip(&trial_ids) {
        if read.contains(id) {
            column.add_to_select_list(query);
            scope.add_source_column(column);
            added += 1;
        }
    }
    Ok(added)
}

/// Binds assignments from left to right. Each one sees the values that the earlier ones assign.
fn bind_assignments(
    context: &dyn WriteContext,
    table: &Table,
    clause: &[Assignment],
    mut scope: RowScope,
) -> Result<Vec<BoundAssignment>> {
    let mut bound = Vec::new();
    for assignment in clause {
        bound.push(
            context
                .binder()
                .bind_assignment(assignment, table, &mut scope)?,
        );
    }
    Ok(bound)
}
