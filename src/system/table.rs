//! How a system table is declared, and how its rows are collected into a batch.

use super::SystemState;
use crate::binder::SystemTableContents;
use crate::types::{Collation, CollationOrigin, Type, Value};
use crate::vector::{Batch, VectorBuilder};

/// The declaration of a system table.
pub struct SystemTable {
    pub name: &'static str,
    pub columns: &'static [SystemColumn],
    /// Adds all of the table's rows.
    pub fill: fn(&SystemState, &mut TableRows),
}

pub struct SystemColumn {
    pub name: &'static str,
    pub ty: Type,
}

/// Declares a column of strings.
pub const fn text(name: &'static str) -> SystemColumn {
    let ty = Type::text(Collation::GeneralCi, CollationOrigin::Column);
    SystemColumn { name, ty }
}

/// Declares a BIGINT column.
pub const fn number(name: &'static str) -> SystemColumn {
    let ty = Type::BIGINT;
    SystemColumn { name, ty }
}

/// Declares a DATETIME column.
pub const fn datetime(name: &'static str) -> SystemColumn {
    let ty = Type::DateTime(0);
    SystemColumn { name, ty }
}

impl SystemTable {
    /// Returns the table's columns and its current rows.
    pub fn read(&self, state: &SystemState) -> SystemTableContents {
        let mut rows = TableRows::new(self.columns);
        (self.fill)(state, &mut rows);
        rows.finish()
    }

    /// Returns the table's columns and no rows.
    pub fn without_rows(&self) -> SystemTableContents {
        TableRows::new(self.columns).finish()
    }
}

/// The rows of a system table while it is being filled.
pub struct TableRows {
    columns: &'static [SystemColumn],
    builders: Vec<VectorBuilder>,
    count: usize,
}

impl TableRows {
    fn new(columns: &'static [SystemColumn]) -> Self {
        let builders = columns
            .iter()
            .map(|column| VectorBuilder::new(column.ty.family(), 0))
            .collect();
        Self {
            columns,
            builders,
            count: 0,
        }
    }

    /// Adds a row. It must have a cell for each column, in order: a string for a [`text`] column,
    /// an integer for a [`number`] column, or NULL for any.
    pub fn add(&mut self, row: &[&dyn Cell]) {
        assert_eq!(row.len(), self.columns.len(), "each column needs one cell");
        for (builder, cell) in self.builders.iter_mut().zip(row) {
            builder.push(&cell.value());
        }
        self.count += 1;
    }

    fn finish(self) -> SystemTableContents {
        let columns = self.columns.iter().map(|column| (column.name, column.ty));
        let vectors = self
            .builders
            .into_iter()
            .map(VectorBuilder::finish)
            .collect();
        SystemTableContents {
            columns: columns.collect(),
            rows: Batch::positional(vectors, self.count),
        }
    }
}

/// A Rust value that can be a cell of a system table.
pub trait Cell {
    fn value(&self) -> Value;
}

/// The cell of a column that has no value in this row.
pub struct Null;

impl Cell for Null {
    fn value(&self) -> Value {
        Value::Null
    }
}

impl Cell for &str {
    fn value(&self) -> Value {
        Value::text(self)
    }
}

impl Cell for String {
    fn value(&self) -> Value {
        Value::text(self)
    }
}

impl Cell for usize {
    fn value(&self) -> Value {
        Value::int(*self as u64)
    }
}

impl Cell for u64 {
    fn value(&self) -> Value {
        Value::int(*self)
    }
}

/// `None` is NULL.
impl<T: Cell> Cell for Option<T> {
    fn value(&self) -> Value {
        self.as_ref().map_or(Value::Null, Cell::value)
    }
}
