//! What a statement gives its caller: a result set, which is streamed to a [`Sink`] as [`Column`]s
//! and [`Rows`], and then a [`Summary`].

use std::io;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema};

use crate::catalog::TableSchema;
use crate::error::{Error, Result, error};
use crate::files::{arrow_type, to_arrow};
use crate::types::{Collation, Family, Type, Value, number};
use crate::vector::Vector;

/// Receives a result set as it is produced. An error from either method ends the statement.
pub trait Sink {
    /// Receives the columns. It is called once for a statement that has a result, before any rows.
    fn start(&mut self, columns: &[Column]) -> io::Result<()>;

    /// Receives the next batch of rows.
    fn rows(&mut self, rows: &Rows) -> io::Result<()>;
}

/// What a statement did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The number of rows that the statement inserted, changed or deleted.
    pub affected_rows: u64,
    /// The same, with the rows that an UPDATE found and left as they were.
    pub matched_rows: u64,
    /// The first AUTO_INCREMENT value that the statement generated, or else the last that it was given.
    /// It is 0 if there is neither.
    pub insert_id: u64,
    /// The number of values that were changed or cut with a warning, such as text that was read as a
    /// number and was not one. There may be more of them than there are warnings.
    pub changed_values: u64,
    /// The statement's warnings, which SHOW WARNINGS also lists.
    pub warnings: Vec<Error>,
    /// The statement's trace as text, if it has one and `ob_enable_show_trace` is on.
    pub trace: Option<String>,
}

/// A column of a result.
#[derive(Clone, Debug)]
pub struct Column {
    name: String,
    pub(crate) ty: Type,
    /// The table's column that it is a copy of, if it is one.
    pub(crate) origin: Option<ColumnOrigin>,
    /// The width to which ZEROFILL pads a value. It is 0 for a column without ZEROFILL.
    pub(super) zerofill_width: usize,
    /// Whether the column holds the lines of a report, such as EXPLAIN's.
    is_report: bool,
}

/// A column of a table, where a query reads it.
#[derive(Clone, Debug)]
#[cfg_attr(
    not(feature = "cli"),
    allow(dead_code, reason = "only the server reads it")
)]
pub(crate) struct ColumnOrigin {
    pub table: Arc<TableSchema>,
    pub position: usize,
    /// What the query calls the table.
    pub alias: Option<Arc<str>>,
    /// Whether the result may have NULL, as it may after an outer join even if the table does not.
    pub is_nullable: bool,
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
    pub(crate) fn new(name: &str, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            origin: None,
            zerofill_width: 0,
            is_report: false,
        }
    }

    /// Returns the column's name, as MySQL would give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the column's SQL type as MySQL spells it, such as `decimal(12,2)`, `varchar(20)` or
    /// `bigint unsigned`.
    ///
    /// This is the type of the values, so it leaves out what only a table's definition says:
    /// display widths, ZEROFILL, and UNSIGNED on a type that is not an integer. A string with no
    /// stated length is `longtext` or `longblob`, and a bare NULL has the type `null`.
    ///
    /// ```
    /// use shoal::{Column, Database, Rows, Sink};
    ///
    /// struct Types(Vec<String>);
    ///
    /// impl Sink for Types {
    ///     fn start(&mut self, columns: &[Column]) -> std::io::Result<()> {
    ///         self.0 = columns.iter().map(Column::sql_type).collect();
    ///         Ok(())
    ///     }
    ///
    ///     fn rows(&mut self, _: &Rows) -> std::io::Result<()> {
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut session = Database::builder().build()?.session();
    /// session.query("CREATE TABLE item (name VARCHAR(20), price DECIMAL(12,2))")?;
    /// let mut types = Types(Vec::new());
    /// session.run("SELECT name, price FROM item", &mut types)?;
    /// assert_eq!(types.0, ["varchar(20)", "decimal(12,2)"]);
    /// # Ok::<(), shoal::Error>(())
    /// ```
    pub fn sql_type(&self) -> String {
        self.ty.to_string()
    }

    /// Returns how the column is best shown. A number with ZEROFILL is shown as text.
    pub fn kind(&self) -> ColumnKind {
        if self.is_report {
            return ColumnKind::Report;
        }
        match self.ty {
            Type::Json => ColumnKind::Json,
            Type::Bit(_) => ColumnKind::Binary,
            Type::Year => ColumnKind::Text,
            ty if ty.collation() == Collation::Binary => ColumnKind::Binary,
            ty if ty.is_number() && self.zerofill_width == 0 => ColumnKind::Number,
            _ => ColumnKind::Text,
        }
    }
}

/// A batch of a result's rows.
pub struct Rows<'a> {
    pub(crate) columns: &'a [Column],
    /// The values of each column.
    pub(crate) vectors: Vec<Vector>,
    pub(super) len: usize,
}

impl Rows<'_> {
    /// Returns the number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Appends a value's text to `out`, as MySQL prints it. For NULL, it appends nothing and
    /// returns `false`.
    pub fn write(&self, row: usize, column: usize, out: &mut Vec<u8>) -> bool {
        let values = &self.vectors[column];
        let column = &self.columns[column];
        if values.is_null(row) {
            return false;
        }

        let start = out.len();
        values.write(row, column.ty, out);
        let written = out.len() - start;
        if written < column.zerofill_width {
            let zeros = std::iter::repeat_n(b'0', column.zerofill_width - written);
            out.splice(start..start, zeros);
        }
        true
    }

    /// Like [`Self::write`], but the text reads back as the same value. The two differ only for a
    /// FLOAT, of which MySQL prints six digits.
    pub fn write_lossless(&self, row: usize, column: usize, out: &mut Vec<u8>) -> bool {
        let values = &self.vectors[column];
        let is_float = matches!(
            self.columns[column].ty,
            Type::Float {
                single: true,
                scale: None
            }
        );
        if !is_float || values.is_null(row) {
            return self.write(row, column, out);
        }

        // The FLOAT's shortest digits are few enough that a DOUBLE prints them unchanged.
        let digits = format!("{:e}", values.floats()[row] as f32);
        let (value, _) = number::parse_float(digits.as_bytes());
        number::write_float(value, Type::DOUBLE, out);
        true
    }

    /// Converts the rows to an Arrow batch.
    pub fn to_arrow(&self) -> Result<RecordBatch> {
        let mut fields = Vec::with_capacity(self.columns.len());
        let mut arrays = Vec::with_capacity(self.columns.len());
        for (column, values) in self.columns.iter().zip(&self.vectors) {
            fields.push(Field::new(&column.name, arrow_type(column.ty), true));
            arrays.push(to_arrow(values, column.ty)?);
        }
        let schema = Arc::new(Schema::new(fields));
        let options = RecordBatchOptions::new().with_row_count(Some(self.len));
        Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
    }
}

/// Turns a sink's failure into the statement's error.
pub(super) fn sink_error(cause: io::Error) -> Error {
    error!(Interrupted, "The result could not be written: {cause}")
}

/// Sends `text` as a result of one column, with a row for each line.
pub(super) fn send_report(heading: &str, text: &str, sink: &mut dyn Sink) -> Result<()> {
    let column = Column {
        is_report: true,
        ..Column::new(heading, Type::TEXT)
    };
    let lines: Vec<Value> = text.lines().map(Value::text).collect();
    let vectors = vec![Vector::from_values(Family::Bytes, &lines)];
    send_all(
        &Rows {
            columns: &[column],
            vectors,
            len: lines.len(),
        },
        sink,
    )
}

/// Sends a result of one row. Each of `cells` is a column's heading and its text.
pub(super) fn send_text_row(cells: &[(&str, &str)], sink: &mut dyn Sink) -> Result<()> {
    let mut columns = Vec::new();
    let mut vectors = Vec::new();
    for (heading, text) in cells {
        columns.push(Column::new(heading, Type::TEXT));
        vectors.push(Vector::from_values(Family::Bytes, [&Value::text(text)]));
    }
    send_all(
        &Rows {
            columns: &columns,
            vectors,
            len: 1,
        },
        sink,
    )
}

/// Sends a whole result that is one batch.
fn send_all(rows: &Rows, sink: &mut dyn Sink) -> Result<()> {
    sink.start(rows.columns).map_err(sink_error)?;
    sink.rows(rows).map_err(sink_error)
}

/// A sink that keeps a result as Arrow batches.
#[derive(Default)]
pub(super) struct BatchCollector {
    batches: Vec<RecordBatch>,
    /// The error from the last batch that could not be converted. A sink can only fail with an I/O
    /// error, so this one waits until the statement has ended.
    error: Option<Error>,
}

impl BatchCollector {
    pub fn finish(self) -> Result<Vec<RecordBatch>> {
        match self.error {
            Some(error) => Err(error),
            None => Ok(self.batches),
        }
    }
}

impl Sink for BatchCollector {
    fn start(&mut self, _: &[Column]) -> io::Result<()> {
        Ok(())
    }

    fn rows(&mut self, rows: &Rows) -> io::Result<()> {
        match rows.to_arrow() {
            Ok(batch) => self.batches.push(batch),
            Err(error) => self.error = Some(error),
        }
        Ok(())
    }
}

/// A sink that drops a result.
pub(crate) struct DiscardRows;

impl Sink for DiscardRows {
    fn start(&mut self, _: &[Column]) -> io::Result<()> {
        Ok(())
    }

    fn rows(&mut self, _: &Rows) -> io::Result<()> {
        Ok(())
    }
}
