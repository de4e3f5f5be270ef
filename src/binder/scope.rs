//! The names that an expression can see.

use std::sync::Arc;

use sqlparser::ast::{self, Ident};

use super::Binder;
use super::assignment::VariableTypes;
use super::subquery::Subquery;
use crate::catalog::{Table, suggest};
use crate::error::{Result, error};
use crate::expr::{ColumnSet, Expr};
use crate::parser::bytes_of;
use crate::plan::{AggregateCall, Window};
use crate::types::same_name;
use crate::vector::ColumnId;

/// What a FROM clause provides.
#[derive(Clone, Default)]
pub struct Scope {
    pub columns: Vec<ScopeColumn>,
    pub tables: Vec<ScopeTable>,
}

#[derive(Clone)]
pub struct ScopeColumn {
    /// Its table's alias. The column that USING makes of two has none.
    pub table: Arc<str>,
    pub name: String,
    pub value: Expr,
    /// Only its qualified name reaches it.
    pub shadowed: bool,
}

#[derive(Clone)]
pub struct ScopeTable {
    pub alias: Arc<str>,
    pub database: Option<String>,
    pub columns: ColumnSet,
    /// A stored table, and the column of its row ids.
    pub stored: Option<(Arc<Table>, ColumnId)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Clause {
    On,
    Where,
    Group,
    Having,
    Order,
    Select,
    /// A value outside any SELECT.
    #[default]
    Value,
}

impl Clause {
    pub fn name(self) -> &'static str {
        match self {
            Self::On => "on clause",
            Self::Where => "where clause",
            Self::Group => "group statement",
            Self::Having => "having clause",
            Self::Order => "order clause",
            Self::Select | Self::Value => "field list",
        }
    }
}

/// One SELECT being bound: its names, and what its expressions have been found to need.
#[derive(Default)]
pub struct Level {
    pub scope: Scope,
    pub clause: Clause,
    /// The select list, once it is bound.
    pub items: Vec<(String, Expr)>,
    pub group_keys: Vec<Expr>,
    pub named_windows: Vec<ast::NamedWindowDefinition>,
    pub in_aggregate: bool,
    pub aggregates: Vec<(ColumnId, AggregateCall)>,
    /// The argument of each call of GROUPING, and the column that stands for the call.
    pub groupings: Vec<(ColumnId, Expr)>,
    pub windows: Vec<Window>,
    pub subqueries: Vec<Subquery>,
    pub assigned: VariableTypes,
}

impl Scope {
    pub fn find(&self, qualifier: &[Ident], name: &str) -> Result<Option<&ScopeColumn>, Ambiguous> {
        let in_database = |column: &ScopeColumn, database: &Ident| {
            let own = |table: &ScopeTable| {
                table
                    .database
                    .as_deref()
                    .is_some_and(|own| same_name(own, &database.value))
            };
            self.tables
                .iter()
                .any(|table| own(table) && column.value.uses_any(&table.columns))
        };
        let mut found = self.columns.iter().filter(|column| {
            same_name(&column.name, name)
                && match qualifier {
                    [] => !column.shadowed,
                    [table] => same_name(&column.table, &table.value),
                    [database, table] => {
                        same_name(&column.table, &table.value) && in_database(column, database)
                    }
                    _ => false,
                }
        });
        let first = found.next();
        if found.next().is_some() {
            Err(Ambiguous)
        } else {
            Ok(first)
        }
    }

    pub fn extend(&mut self, other: Self) -> Result<()> {
        let clash = |a: &ScopeTable, b: &ScopeTable| {
            a.alias == b.alias
                && (a.database == b.database || a.database.is_none() || b.database.is_none())
        };
        if let Some(twice) = other
            .tables
            .iter()
            .find(|new| self.tables.iter().any(|own| clash(own, new)))
        {
            return Err(error!(
                DuplicateAlias,
                "Not unique table/alias: '{}'", twice.alias
            ));
        }
        self.columns.extend(other.columns);
        self.tables.extend(other.tables);
        Ok(())
    }
}

pub struct Ambiguous;

impl Level {
    pub fn over(scope: Scope, clause: Clause) -> Self {
        Self {
            scope,
            clause,
            ..Self::default()
        }
    }

    pub fn may_assign(&self) -> bool {
        self.clause == Clause::Select && !self.in_aggregate
    }

    /// Whether the column is one of its FROM clause's, or one of its aggregates.
    pub fn owns(&self, id: ColumnId) -> bool {
        self.scope
            .tables
            .iter()
            .any(|table| table.columns.contains(&id))
            || self.aggregates.iter().any(|(own, _)| *own == id)
    }

    pub fn item(&self, name: &str) -> Result<Option<&Expr>, Ambiguous> {
        let mut found = self
            .items
            .iter()
            .filter(|(own, _)| same_name(own, name))
            .map(|(_, value)| value);
        let first = found.next();
        if found.any(|other| Some(other) != first) {
            Err(Ambiguous)
        } else {
            Ok(first)
        }
    }

    /// HAVING sees the group's keys and the select list, and other columns only inside an aggregate
    /// or a subquery. The other clauses see the select list where FROM has no such name.
    fn resolve(
        &self,
        qualifier: &[Ident],
        name: &str,
        innermost: bool,
    ) -> Result<Option<&Expr>, Ambiguous> {
        let item = || {
            if qualifier.is_empty() {
                self.item(name)
            } else {
                Ok(None)
            }
        };
        let column = self
            .scope
            .find(qualifier, name)
            .map(|found| found.map(|column| &column.value));
        match column {
            Ok(Some(key)) if self.group_keys.contains(key) => Ok(Some(key)),
            _ if self.clause == Clause::Having && !self.in_aggregate => {
                let known = || {
                    self.items
                        .iter()
                        .map(|(_, value)| value)
                        .chain(&self.group_keys)
                };
                let allowed = |column: &&Expr| {
                    !innermost || known().any(|value| value.any(&mut |part| part == *column))
                };
                item()?.map_or_else(|| Ok(column?.filter(allowed)), |value| Ok(Some(value)))
            }
            Ok(None) => item(),
            Err(Ambiguous) => item()?.ok_or(Ambiguous).map(Some),
            found => found,
        }
    }
}

impl Binder<'_> {
    /// Runs `bind` with `level` as the innermost, and gives the level back with what it gathered.
    pub(super) fn within<T>(
        &mut self,
        level: Level,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Level)> {
        self.levels.push(level);
        let result = bind(self);
        let level = self.levels.pop().unwrap_or_default();
        Ok((result?, level))
    }

    pub(super) fn level(&mut self) -> &mut Level {
        self.levels
            .last_mut()
            .expect("expressions are bound within a level")
    }

    pub(super) fn column(&mut self, parts: &[Ident]) -> Result<Expr> {
        let Some((last, qualifier)) = parts.split_last() else {
            return Ok(Expr::null(crate::types::Type::Null));
        };
        let clause = self.level().clause.name();
        let text = || {
            parts
                .iter()
                .map(|part| part.value.as_str())
                .collect::<Vec<_>>()
                .join(".")
        };
        let span = bytes_of(parts[0].span).start..bytes_of(last.span).end;
        for (outward, level) in self.levels.iter().rev().enumerate() {
            let ambiguous = |_| {
                error!(
                    AmbiguousColumn,
                    "Column '{}' in {clause} is ambiguous",
                    text()
                )
                .at(span.clone())
            };
            if let Some(value) = level
                .resolve(qualifier, &last.value, outward == 0)
                .map_err(ambiguous)?
            {
                return Ok(value.clone());
            }
        }
        let known = self
            .levels
            .iter()
            .flat_map(|level| &level.scope.columns)
            .map(|column| column.name.as_str());
        Err(suggest(
            error!(UnknownColumn, "Unknown column '{}' in '{clause}'", text()),
            &last.value,
            known,
        )
        .at(span))
    }
}
