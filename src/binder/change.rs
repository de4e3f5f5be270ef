//! The reading half of writes: the rows that UPDATE and DELETE choose, and expressions over one row.

use std::sync::Arc;

use sqlparser::ast;

use super::Binder;
use super::expression::as_call;
use super::from::as_seen;
use super::scope::{Clause, Level, Scope, ScopeColumn, ScopeTable};
use super::select::sorted;
use super::subquery::attach;
use crate::catalog::Table;
use crate::error::{Error, Result, bail, error};
use crate::expr::{CastMode, Expr};
use crate::parser::{self, Action, Assignment, Change, form};
use crate::plan::{Limit, Operator, Query};
use crate::types::{Type, same_name};
use crate::vector::ColumnId;

/// The table name under which `VALUES(column)` finds the row that was to be inserted.
pub(super) const NEW_ROW: &str = " new";

/// A table that a statement changes. The numbers are places in the query's outputs.
pub struct ChangedTable {
    pub table: Arc<Table>,
    pub row_id: usize,
    /// Each assigned column's position, and its new value; `None` is DEFAULT.
    pub assignments: Vec<(usize, Option<usize>)>,
}

/// The names for an expression over one row. Columns get ids from 0, in the order they are added.
#[derive(Clone, Default)]
pub struct RowScope {
    scope: Scope,
    width: u32,
}

/// A column in the FROM clause of an INSERT's query, which ON DUPLICATE KEY UPDATE may read.
pub struct SourceColumn {
    table: Arc<str>,
    name: String,
    ty: Type,
}

impl SourceColumn {
    pub fn add_to(&self, query: &mut ast::Query) {
        let parts = [&*self.table, &self.name]
            .into_iter()
            .filter(|part| !part.is_empty());
        let name = ast::Expr::CompoundIdentifier(parts.map(ast::Ident::new).collect());
        if let ast::SetExpr::Select(select) = &mut *query.body {
            select.projection.push(ast::SelectItem::ExprWithAlias {
                expr: name,
                alias: ast::Ident::new(""),
            });
        }
    }
}

impl RowScope {
    pub fn of<'a>(
        table: &str,
        columns: impl IntoIterator<Item = (&'a str, Type)>,
        zone: i64,
    ) -> Self {
        Self::default().with(&[table], columns, zone)
    }

    /// Adds the row that an INSERT was to add, under `VALUES()` and its alias.
    pub fn with_new_row<'a>(
        self,
        alias: Option<&str>,
        columns: impl IntoIterator<Item = (&'a str, Type)>,
        zone: i64,
    ) -> Self {
        self.with(&[NEW_ROW, alias.unwrap_or_default()], columns, zone)
    }

    /// Gives another name to a column of the new row.
    pub fn rename_new(&mut self, alias: &str, position: usize, name: &str) {
        let new = self
            .scope
            .columns
            .iter()
            .filter(|column| &*column.table == NEW_ROW)
            .nth(position);
        let value = new.map(|column| column.value.clone());
        self.add_name(alias, name, value);
    }

    /// Adds a column of the query that feeds an INSERT.
    pub fn add_source(&mut self, column: &SourceColumn) -> ColumnId {
        let id = ColumnId(self.width);
        self.add_name(
            &column.table,
            &column.name,
            Some(Expr::column(id, column.ty)),
        );
        self.width += 1;
        id
    }

    /// Where the name is taken, it keeps its meaning.
    fn add_name(&mut self, table: &str, name: &str, value: Option<Expr>) {
        let taken =
            |qualifier: &[ast::Ident]| !matches!(self.scope.find(qualifier, name), Ok(None));
        let shadowed = taken(&[]);
        if let Some(value) = value.filter(|_| !taken(&[ast::Ident::new(table)])) {
            self.scope.columns.push(ScopeColumn {
                table: table.into(),
                name: name.into(),
                value,
                shadowed,
            });
        }
    }

    fn with<'a>(
        mut self,
        tables: &[&str],
        columns: impl IntoIterator<Item = (&'a str, Type)>,
        zone: i64,
    ) -> Self {
        let shadowed = self.width > 0;
        for (name, ty) in columns {
            let value = as_seen(ColumnId(self.width), ty, zone);
            let named = tables.iter().map(|&table| ScopeColumn {
                table: table.into(),
                name: name.into(),
                value: value.clone(),
                shadowed,
            });
            self.scope.columns.extend(named);
            self.width += 1;
        }
        self
    }
}

/// Later assignments of the statement see the new value, as they do in MySQL.
fn assign(column: &mut ScopeColumn, new: &Expr) {
    column.value = new.clone().cast_as(column.value.ty, CastMode::Store);
}

fn is_default(value: &ast::Expr) -> bool {
    as_call(value).is_some_and(|(name, args)| name == form::DEFAULT && args.is_empty())
}

impl Binder<'_> {
    pub fn bind_row_expression(&mut self, value: &ast::Expr, row: &RowScope) -> Result<Expr> {
        let (value, level) = self
            .within(Level::over(row.scope.clone(), Clause::Value), |binder| {
                binder.expr(value)
            })?;
        if level.subqueries.is_empty() {
            Ok(value)
        } else {
            Err(Error::unsupported("a subquery in this place"))
        }
    }

    /// A default, a check, a generated column or a partition key.
    pub fn bind_stored_expression(&mut self, text: &str, row: &RowScope) -> Result<Expr> {
        self.bind_row_expression(&parser::parse_expression(text)?, row)
            .map_err(Error::unplaced)
    }

    /// The position of the column that is assigned, and its value; `None` is DEFAULT.
    pub fn bind_assignment(
        &mut self,
        assignment: &Assignment,
        table: &Table,
        row: &mut RowScope,
    ) -> Result<(usize, Option<Expr>)> {
        let name = assignment.column.last().map_or("", |name| &name.value);
        let position = table
            .schema
            .position(name)
            .ok_or_else(|| error!(UnknownColumn, "Unknown column '{name}' in 'field list'"))?;
        let value = (!is_default(&assignment.value))
            .then(|| self.bind_row_expression(&assignment.value, row))
            .transpose()?;
        let own = row
            .scope
            .columns
            .iter_mut()
            .find(|column| !column.shadowed && same_name(&column.name, name));
        own.zip(value.as_ref())
            .into_iter()
            .for_each(|(column, new)| assign(column, new));
        Ok((position, value))
    }

    /// Only a plain SELECT has any, as one more column would change a DISTINCT or a UNION.
    pub fn source_columns(mut self, query: &ast::Query) -> Result<Vec<SourceColumn>> {
        let ast::SetExpr::Select(select) = &*query.body else {
            return Ok(Vec::new());
        };
        self.add_ctes(query.with.as_ref())?;
        let columns = self
            .from(&select.from)?
            .1
            .columns
            .into_iter()
            .filter(|_| select.distinct.is_none());
        Ok(columns
            .map(|own| SourceColumn {
                table: own.table,
                name: own.name,
                ty: own.value.ty,
            })
            .collect())
    }

    /// `DEFAULT(column)`.
    pub(super) fn default_of(&mut self, column: &ast::Expr) -> Result<Expr> {
        let id = self
            .expr(column)?
            .columns()
            .pop_first()
            .filter(|id| (id.0 as usize) < self.columns.len());
        let Some((table, position)) = id.and_then(|id| self.columns[id].source.clone()) else {
            return Err(Error::unsupported(
                "DEFAULT() of anything but a table's column in a query",
            ));
        };
        let column = &table.schema.columns[position];
        match &column.default {
            Some(text) => Ok(self
                .bind_stored_expression(text, &RowScope::default())?
                .retype(column.ty)),
            None if column.nullable => Ok(Expr::null(column.ty)),
            None => bail!(
                NoDefault,
                "Field '{}' doesn't have a default value",
                column.name
            ),
        }
    }

    /// A query for the ids of the rows to change, and their new values.
    pub fn bind_change(mut self, change: &Change) -> Result<(Query, Vec<ChangedTable>)> {
        self.add_ctes(change.with.as_ref())?;
        let (mut plan, scope) = self.from(&change.from)?;
        self.add_hints(&change.hints, &scope);
        let mut values = Vec::new();
        let ((changed, order), level) =
            self.within(Level::over(scope, Clause::Where), |binder| {
                if let Some(condition) = &change.filter {
                    plan = binder.filtered(plan.take(), condition)?;
                }
                binder.level().clause = Clause::Value;
                let order = binder.sort_keys(&change.order, &[])?;
                Ok((binder.changed_tables(&change.action, &mut values)?, order))
            })?;
        plan = sorted(attach(plan, level.subqueries), order);
        if let Some(count) = change.limit {
            plan = plan.then(Operator::Limit(Limit {
                offset: 0,
                count: count as usize,
            }));
        }
        let bound = self.project(
            plan,
            values
                .into_iter()
                .map(|value| (String::new(), value))
                .collect(),
        );
        Ok((self.finish(bound), changed))
    }

    fn changed_tables(
        &mut self,
        action: &Action,
        values: &mut Vec<Expr>,
    ) -> Result<Vec<ChangedTable>> {
        let tables = self.level().scope.tables.clone();
        let mut changed: Vec<ChangedTable> = Vec::new();
        let entry = |target: &ScopeTable,
                     values: &mut Vec<Expr>,
                     changed: &mut Vec<ChangedTable>| {
            let Some((table, row_id)) = target.stored.clone() else {
                return Err(match target.database {
                    Some(_) => Error::unsupported("writing through a view or to a system table"),
                    None => error!(
                        NotUpdatable,
                        "The target table {} is not updatable", target.alias
                    ),
                });
            };
            let row_id = Expr::column(row_id, Type::BIGINT);
            Ok(changed
                .iter()
                .position(|own| values[own.row_id] == row_id)
                .unwrap_or_else(|| {
                    changed.push(ChangedTable {
                        table,
                        row_id: values.len(),
                        assignments: Vec::new(),
                    });
                    values.push(row_id);
                    changed.len() - 1
                }))
        };
        match action {
            Action::Delete(names) if names.is_empty() => {
                entry(
                    tables
                        .first()
                        .ok_or_else(|| error!(NoTablesUsed, "No tables used"))?,
                    values,
                    &mut changed,
                )?;
            }
            Action::Delete(names) => {
                for name in names {
                    let target = tables
                        .iter()
                        .find(|table| same_name(&table.alias, &name.name));
                    let unknown = || {
                        error!(
                            UnknownTableIn,
                            "Unknown table '{}' in MULTI DELETE", name.name
                        )
                    };
                    entry(target.ok_or_else(unknown)?, values, &mut changed)?;
                }
            }
            Action::Update(assignments) => {
                let columns = assignments
                    .iter()
                    .map(|assignment| self.column(&assignment.column));
                for (old, Assignment { value, .. }) in columns
                    .collect::<Result<Vec<_>>>()?
                    .into_iter()
                    .zip(assignments)
                {
                    let target = tables.iter().find(|table| old.uses_any(&table.columns));
                    let at = entry(
                        target
                            .ok_or_else(|| error!(NotUpdatable, "The column is not updatable"))?,
                        values,
                        &mut changed,
                    )?;
                    let position = old
                        .columns()
                        .first()
                        .and_then(|&id| self.columns[id].source.as_ref())
                        .map_or(0, |source| source.1);
                    changed[at]
                        .assignments
                        .push((position, (!is_default(value)).then_some(values.len())));
                    if !is_default(value) {
                        let new = values.push_mut(self.expr(value)?);
                        if tables.len() == 1 {
                            assign(&mut self.level().scope.columns[position], new);
                        }
                    }
                }
            }
        }
        Ok(changed)
    }
}
