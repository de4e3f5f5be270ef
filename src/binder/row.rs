//! Binds expressions over a single row, which are evaluated without a plan: defaults, checks,
//! generated columns, partition keys, and the assignments of LOAD DATA and ON DUPLICATE KEY UPDATE.
//!
//! The caller describes the row with a [`RowScope`], and later evaluates the bound expressions on
//! batches whose columns are in the same order.

use std::sync::Arc;

use sqlparser::ast::{self, Ident};

use super::Binder;
use super::block::{Clause, QueryBlock};
use super::from::column_in_zone;
use super::scope::{Qualifier, Scope, ScopeColumn};
use crate::catalog::{Table, TableSchema};
use crate::error::{Error, Result, bail};
use crate::expr::{CastMode, Expr};
use crate::parser::{self, Assignment, SpecialForm};
use crate::types::{Type, same_name};
use crate::vector::ColumnId;

/// The names that an expression over one row can use. The row's columns get the ids 0, 1, 2 and so
/// on, in the order in which they are added.
///
/// For ON DUPLICATE KEY UPDATE the row has three parts: the stored row, the new row that the INSERT
/// tried to add, and the [`SourceColumn`]s.
#[derive(Clone, Default)]
pub struct RowScope {
    scope: Scope,
    column_count: u32,
}

impl RowScope {
    /// Makes the scope of a row of `table`, from each column's name and type. TIMESTAMP columns are
    /// read in the time zone `zone`.
    pub fn for_table<'a>(
        table: &str,
        columns: impl IntoIterator<Item = (&'a str, Type)>,
        zone: i64,
    ) -> Self {
        let mut row = Self::default();
        for (name, ty) in columns {
            let value = column_in_zone(row.next_id(), ty, zone);
            row.scope
                .columns
                .push(ScopeColumn::new(Some(table.into()), name.into(), value));
        }
        row
    }

    /// Makes the scope of a row that has all the columns of `schema`.
    pub fn for_schema(schema: &TableSchema, zone: i64) -> Self {
        let columns = schema
            .columns
            .iter()
            .map(|column| (column.name.as_str(), column.ty));
        Self::for_table(&schema.name, columns, zone)
    }

    /// Adds the row that an INSERT tried to add. Its column `a` is read as `VALUES(a)`, or as
    /// `alias.a` after `INSERT ... VALUES (...) AS alias`. A bare `a` still means the stored row's.
    pub fn with_new_row<'a>(
        mut self,
        alias: Option<&str>,
        columns: impl IntoIterator<Item = (&'a str, Type)>,
        zone: i64,
    ) -> Self {
        for (name, ty) in columns {
            let value = column_in_zone(self.next_id(), ty, zone);
            self.scope.columns.push(ScopeColumn {
                table: alias.map(Arc::from),
                name: name.into(),
                value,
                qualified_only: true,
                in_new_row: true,
            });
        }
        self
    }

    /// Gives one more name to the new row's column at `position`, for `AS alias (name, ...)`.
    pub fn alias_new_row_column(&mut self, alias: &str, position: usize, name: &str) {
        let mut new_row = self.scope.columns.iter().filter(|column| column.in_new_row);
        let column = new_row
            .nth(position)
            .expect("the new row has every column of its table");
        self.add_name(Some(alias), name, column.value.clone());
    }

    /// Adds a column of the query that feeds an INSERT, and returns its id.
    pub fn add_source_column(&mut self, column: &SourceColumn) -> ColumnId {
        let id = self.next_id();
        self.add_name(
            column.table.as_deref(),
            &column.name,
            Expr::column(id, column.ty),
        );
        id
    }

    /// Makes `table.name` and `name` stand for `value`. Whichever of the two already has a meaning
    /// keeps it, and if `table.name` does, nothing is added.
    fn add_name(&mut self, table: Option<&str>, name: &str, value: Expr) {
        if let Some(table) = table
            && self
                .scope
                .has_column(Qualifier::Written(&[Ident::new(table)]), name)
        {
            return;
        }
        // Without a table, only the bare name could reach the column.
        if table.is_none() && self.scope.has_column(Qualifier::NONE, name) {
            return;
        }
        let mut column = ScopeColumn::new(table.map(Arc::from), name.into(), value);
        column.qualified_only = self.scope.has_column(Qualifier::NONE, name);
        self.scope.columns.push(column);
    }

    /// Allocates the id of one more column of the row.
    fn next_id(&mut self) -> ColumnId {
        let id = ColumnId(self.column_count);
        self.column_count += 1;
        id
    }
}

/// A column in the FROM clause of `INSERT ... SELECT`. ON DUPLICATE KEY UPDATE may read it even if
/// the query does not select it.
pub struct SourceColumn {
    table: Option<Arc<str>>,
    name: String,
    ty: Type,
}

impl SourceColumn {
    /// Appends the column to the select list of the query that it was found in.
    pub fn add_to_select_list(&self, query: &mut ast::Query) {
        let ast::SetExpr::Select(select) = &mut *query.body else {
            unreachable!("only a SELECT has source columns");
        };
        // A column that USING has merged has no table.
        let parts = self
            .table
            .as_deref()
            .into_iter()
            .chain([self.name.as_str()]);
        select.projection.push(ast::SelectItem::ExprWithAlias {
            expr: ast::Expr::CompoundIdentifier(parts.map(Ident::new).collect()),
            alias: Ident::new(""),
        });
    }
}

/// A bound `column = value`.
pub struct BoundAssignment {
    /// The column's position in the table.
    pub position: usize,
    /// The new value, or `None` for the keyword DEFAULT.
    pub value: Option<Expr>,
}

impl Binder<'_> {
    /// Binds an expression over one row. It cannot hold a subquery, as there is no plan to join
    /// one to.
    pub fn bind_row_expression(&mut self, value: &ast::Expr, row: &RowScope) -> Result<Expr> {
        let mut block = QueryBlock::new(row.scope.clone(), Clause::Other);
        let value = self.in_block(&mut block, |binder| binder.expr(value))?;
        if !block.subqueries.is_empty() {
            return Err(Error::unsupported("a subquery in this place"));
        }
        Ok(value)
    }

    /// Parses and binds an expression that the catalog stores as text: a default, a check, a
    /// generated column or a partition key.
    pub fn bind_stored_expression(&mut self, text: &str, row: &RowScope) -> Result<Expr> {
        let value = parser::parse_expression(text)?;
        self.bind_row_expression(&value, row)
            .map_err(Error::without_span)
    }

    /// Binds `column = value`. `row` is changed so that later assignments read the new value.
    pub fn bind_assignment(
        &mut self,
        assignment: &Assignment,
        table: &Table,
        row: &mut RowScope,
    ) -> Result<BoundAssignment> {
        let name = assignment.column.last().map_or("", |name| &name.value);
        let Some(position) = table.schema.column_position(name) else {
            bail!(UnknownColumn, "Unknown column '{name}' in 'field list'");
        };
        if is_default(&assignment.value) {
            return Ok(BoundAssignment {
                position,
                value: None,
            });
        }

        // The row of LOAD DATA has only the file's fields, so the column may not be in it.
        let value = self.bind_row_expression(&assignment.value, row)?;
        let mut columns = row.scope.columns.iter_mut();
        if let Some(column) =
            columns.find(|column| !column.qualified_only && same_name(&column.name, name))
        {
            column.assign(&value);
        }
        Ok(BoundAssignment {
            position,
            value: Some(value),
        })
    }

    /// Lists the columns in the FROM clause of an INSERT's query. Only a plain SELECT offers any,
    /// because selecting one more column would change the result of a DISTINCT or a UNION.
    pub fn source_columns(mut self, query: &ast::Query) -> Result<Vec<SourceColumn>> {
        let ast::SetExpr::Select(select) = &*query.body else {
            return Ok(Vec::new());
        };
        self.add_ctes(query.with.as_ref())?;
        let scope = self.from(&select.from)?.scope;
        if select.distinct.is_some() {
            return Ok(Vec::new());
        }

        let columns = scope.columns.into_iter().map(|column| SourceColumn {
            table: column.table,
            name: column.name,
            ty: column.value.ty,
        });
        Ok(columns.collect())
    }
}

impl ScopeColumn {
    /// Makes the column's name stand for a newly assigned value. As in MySQL, the second assignment
    /// of `SET a = a + 1, b = a` reads the new `a`.
    pub fn assign(&mut self, value: &Expr) {
        self.value = value.clone().cast_as(self.value.ty, CastMode::Store);
    }
}

/// Whether an assigned value is the keyword DEFAULT.
pub(super) fn is_default(value: &ast::Expr) -> bool {
    matches!(SpecialForm::of(value), Some(SpecialForm::Default))
}
