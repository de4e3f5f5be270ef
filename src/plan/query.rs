//! A whole query: its plan, its result's columns, and what is known about every column in it.

use std::sync::Arc;

use itertools::Itertools;

use super::{Hints, Plan, PlanRules, Projection, TempTable};
use crate::catalog::Table;
use crate::expr::Expr;
use crate::types::Type;
use crate::vector::{Batch, ColumnId};

/// What the binder gives and the optimizer changes.
#[derive(Clone, Debug)]
pub struct Query {
    pub plan: Plan,
    /// The subqueries that run once for several readers. The optimizer takes them out of the plan.
    pub temp_tables: Vec<TempTable>,
    pub outputs: Vec<OutputColumn>,
    pub columns: QueryColumns,
    pub hints: Hints,
    /// The session sets these before it has the query optimized.
    pub rules: PlanRules,
}

/// A column of a query's result.
#[derive(Clone, Debug)]
pub struct OutputColumn {
    pub name: String,
    pub id: ColumnId,
}

/// Every column that any operator of a query defines. A [`ColumnId`] is a position in this list.
#[derive(Clone, Debug, Default)]
pub struct QueryColumns(Vec<ColumnInfo>);

#[derive(Clone, Debug)]
pub struct ColumnInfo {
    pub ty: Type,
    /// EXPLAIN shows a column that has no name as the expression that defines it.
    pub name: Option<ColumnName>,
    /// It is set for a column whose values come from a stored table unchanged.
    pub source: Option<ColumnSource>,
}

/// A column's name in EXPLAIN, as in `o.total`.
#[derive(Clone, Debug)]
pub struct ColumnName {
    pub table: Arc<str>,
    pub column: String,
}

/// A column of a stored table.
#[derive(Clone, Debug)]
pub struct ColumnSource {
    pub table: Arc<Table>,
    pub position: usize,
}

impl QueryColumns {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Adds a column that has no name.
    pub fn add(&mut self, ty: Type) -> ColumnId {
        self.push(ColumnInfo {
            ty,
            name: None,
            source: None,
        })
    }

    pub fn push(&mut self, column: ColumnInfo) -> ColumnId {
        let id = ColumnId(self.0.len() as u32);
        self.0.push(column);
        id
    }

    /// Adds a column to hold `value`. A copy of another column keeps its name and its source.
    pub fn add_for(&mut self, value: &Expr) -> ColumnId {
        match value.as_column() {
            Some(original) => self.push(ColumnInfo {
                ty: value.ty,
                ..self[original].clone()
            }),
            None => self.add(value.ty),
        }
    }

    /// Adds a column to hold `value`, and gives the projection that defines it.
    pub fn project(&mut self, value: Expr) -> Projection {
        Projection {
            id: self.add_for(&value),
            value,
        }
    }

    /// Has every stored column come from `table`, which has the same definition as their own.
    pub fn replace_sources(&mut self, table: &Arc<Table>) {
        for source in self
            .0
            .iter_mut()
            .filter_map(|column| column.source.as_mut())
        {
            source.table = table.clone();
        }
    }

    /// Lists the query's tables that have declared statistics. A table may come more than once.
    pub fn declared_tables(&self) -> impl Iterator<Item = &Table> {
        let sources = self.0.iter().filter_map(|column| column.source.as_ref());
        let tables = sources.map(|source| source.table.as_ref());
        tables.filter(|table| table.declared().is_some())
    }

    /// The names of those tables, each once.
    pub fn declared_table_names(&self) -> Vec<&str> {
        let names = self
            .declared_tables()
            .map(|table| table.schema.name.as_str());
        names.unique().collect()
    }

    /// The logical size of a batch of these columns, which is what it would take on a network.
    pub fn logical_bytes(&self, batch: &Batch) -> usize {
        let sizes = batch
            .columns()
            .map(|(id, values)| values.logical_bytes(self[id].ty));
        sizes.sum()
    }

    /// An expression that reads a column.
    pub fn expr(&self, id: ColumnId) -> Expr {
        Expr::column(id, self[id].ty)
    }
}

impl std::ops::Index<ColumnId> for QueryColumns {
    type Output = ColumnInfo;

    fn index(&self, id: ColumnId) -> &ColumnInfo {
        &self.0[id.0 as usize]
    }
}
