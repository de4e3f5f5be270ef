//! What a statement gives its caller.

use std::io;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema};

use crate::error::{Error, Result};
use crate::files::{arrow_type, to_arrow};
use crate::types::{Collation, Type};
use crate::vector::Vector;

/// Takes a result as it is made. An error from it ends the statement.
pub trait Sink {
    /// Called once for a statement that has a result, before any rows.
    fn start(&mut self, columns: &[Column]) -> io::Result<()>;
    /// Called with each batch of rows.
    fn rows(&mut self, rows: &Rows) -> io::Result<()>;
}

/// What a statement did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The rows that it inserted, changed or deleted.
    pub affected_rows: u64,
    /// What SHOW WARNINGS now lists.
    pub warnings: Vec<Error>,
    /// Its trace as text, while `ob_enable_show_trace` is on.
    pub trace: Option<String>,
}

/// A column of a result.
#[derive(Clone, Debug)]
pub struct Column {
    pub(super) name: String,
    pub(super) ty: Type,
    /// ZEROFILL's width, or 0.
    pub(super) padding: usize,
    pub(super) report: bool,
}

/// How a column's text is best shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnKind {
    /// A number.
    Number,
    /// A string, a date or a time.
    Text,
    /// Bytes that need not be text.
    Binary,
    /// A JSON document.
    Json,
    /// The only column of EXPLAIN or SHOW TRACE, with a row for each line.
    Report,
}

impl Column {
    pub(super) fn new(name: &str, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            padding: 0,
            report: false,
        }
    }

    /// The name, as MySQL would give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How to show it.
    pub fn kind(&self) -> ColumnKind {
        match self.ty {
            _ if self.report => ColumnKind::Report,
            Type::Json => ColumnKind::Json,
            Type::Bit(_) => ColumnKind::Binary,
            Type::Year => ColumnKind::Text,
            ty if ty.collation() == Collation::Binary => ColumnKind::Binary,
            ty if ty.is_number() && self.padding == 0 => ColumnKind::Number,
            _ => ColumnKind::Text,
        }
    }
}

/// Some rows of a result.
pub struct Rows<'a> {
    pub(super) columns: &'a [Column],
    pub(super) vectors: Vec<Vector>,
    pub(super) len: usize,
}

impl Rows<'_> {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Appends a value's text, as MySQL prints it. It gives `false`, and appends nothing, for NULL.
    pub fn write(&self, row: usize, column: usize, out: &mut Vec<u8>) -> bool {
        let (values, Column { ty, padding, .. }, start) =
            (&self.vectors[column], &self.columns[column], out.len());
        if values.is_null(row) {
            return false;
        }
        values.write(row, *ty, out);
        if let Some(zeros @ 1..) = padding.checked_sub(out.len() - start) {
            out.splice(start..start, std::iter::repeat_n(b'0', zeros));
        }
        true
    }

    /// The rows as Arrow arrays.
    pub fn to_arrow(&self) -> Result<RecordBatch> {
        let fields: Vec<Field> = self
            .columns
            .iter()
            .map(|column| Field::new(&column.name, arrow_type(column.ty), true))
            .collect();
        let arrays = self
            .vectors
            .iter()
            .zip(self.columns)
            .map(|(values, column)| to_arrow(values, column.ty));
        let options = RecordBatchOptions::new().with_row_count(Some(self.len));
        Ok(RecordBatch::try_new_with_options(
            Arc::new(Schema::new(fields)),
            arrays.collect::<Result<_>>()?,
            &options,
        )?)
    }
}

/// Keeps a result as Arrow batches.
pub(super) struct Batches(pub Result<Vec<RecordBatch>>);

impl Sink for Batches {
    fn start(&mut self, _: &[Column]) -> io::Result<()> {
        Ok(())
    }

    fn rows(&mut self, rows: &Rows) -> io::Result<()> {
        match (&mut self.0, rows.to_arrow()) {
            (Ok(batches), Ok(batch)) => batches.push(batch),
            (kept, Err(error)) => *kept = Err(error),
            _ => {}
        }
        Ok(())
    }
}

/// Drops a result.
pub(super) struct Unseen;

impl Sink for Unseen {
    fn start(&mut self, _: &[Column]) -> io::Result<()> {
        Ok(())
    }

    fn rows(&mut self, _: &Rows) -> io::Result<()> {
        Ok(())
    }
}
