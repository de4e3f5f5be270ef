//! A plan with all that is known about its columns.

use std::sync::Arc;

use super::{Hints, Plan};
use crate::catalog::Table;
use crate::expr::Expr;
use crate::types::Type;
use crate::vector::ColumnId;

#[derive(Clone, Debug)]
pub struct Query {
    pub plan: Plan,
    pub outputs: Vec<Output>,
    pub columns: Columns,
    pub hints: Hints,
}

/// A column of the result.
#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub id: ColumnId,
}

#[derive(Clone, Debug, Default)]
pub struct Columns(Vec<ColumnInfo>);

#[derive(Clone, Debug)]
pub struct ColumnInfo {
    pub ty: Type,
    /// For EXPLAIN. A column with none is shown as the expression that makes it.
    pub name: Option<(Arc<str>, String)>,
    /// The table and position that its values come from unchanged.
    pub source: Option<(Arc<Table>, usize)>,
}

impl Columns {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn add(&mut self, ty: Type) -> ColumnId {
        self.push(ColumnInfo {
            ty,
            name: None,
            source: None,
        })
    }

    pub fn push(&mut self, column: ColumnInfo) -> ColumnId {
        self.0.push(column);
        ColumnId(self.0.len() as u32 - 1)
    }

    /// A new column to hold `value`. If that is a column itself, the copy has its name and source.
    pub fn add_for(&mut self, value: &Expr) -> ColumnId {
        match value.as_column() {
            Some(id) => self.push(ColumnInfo {
                ty: value.ty,
                ..self[id].clone()
            }),
            None => self.add(value.ty),
        }
    }

    pub fn expr(&self, id: ColumnId) -> Expr {
        Expr::column(id, self[id].ty)
    }
}

impl std::ops::Index<ColumnId> for Columns {
    type Output = ColumnInfo;

    fn index(&self, id: ColumnId) -> &ColumnInfo {
        &self.0[id.0 as usize]
    }
}
