//! The rows, outcome and errors that a statement gives the shell, wherever it ran.
//!
//! The library has types for the same things, but a real server's answers cannot be put in those.

use std::ops::Range;
use std::{fmt, io};

use shoal::ColumnKind;

/// Takes a statement's result as it arrives. An error from it ends the statement.
pub trait ResultConsumer {
    /// This is called before the rows of each result. Only a server's stored procedures give more
    /// than one result.
    fn start(&mut self, _headings: Vec<Heading>) -> io::Result<()> {
        Ok(())
    }

    fn consume(&mut self, batch: &dyn RowBatch) -> io::Result<()>;
}

/// Describes one column of a result.
pub struct Heading {
    pub name: String,
    pub kind: ColumnKind,
}

/// Some consecutive rows of a result.
pub trait RowBatch {
    fn len(&self) -> usize;

    /// Appends a value's text to `out`. For NULL it appends nothing and returns `false`.
    fn write_value(&self, row: usize, column: usize, out: &mut Vec<u8>) -> bool;

    /// Does the same with all the digits of a FLOAT. A server sends only six, so its rows cannot.
    fn write_lossless(&self, row: usize, column: usize, out: &mut Vec<u8>) -> bool {
        self.write_value(row, column, out)
    }
}

/// A cursor on one row of a batch, which turns values into text only when they are asked for.
pub struct Row<'a> {
    batch: &'a dyn RowBatch,
    /// The row's position in the batch. Setting it moves the cursor.
    pub index: usize,
    /// The text of the latest value. The buffer is reused, so that a value costs no allocation.
    buffer: Vec<u8>,
}

impl<'a> Row<'a> {
    pub fn first_of(batch: &'a dyn RowBatch) -> Self {
        Self {
            batch,
            index: 0,
            buffer: Vec::new(),
        }
    }

    /// Returns the exact text of a value, or `None` for NULL.
    pub fn value(&mut self, column: usize) -> Option<&[u8]> {
        self.buffer.clear();
        let is_present = self.batch.write_value(self.index, column, &mut self.buffer);
        is_present.then_some(&self.buffer)
    }

    /// Like [`Self::value`], but with all the digits of a FLOAT.
    pub fn lossless_value(&mut self, column: usize) -> Option<&[u8]> {
        self.buffer.clear();
        let is_present = self
            .batch
            .write_lossless(self.index, column, &mut self.buffer);
        is_present.then_some(&self.buffer)
    }
}

/// What a successful statement reports besides its rows.
#[derive(Default)]
pub struct StatementOutcome {
    pub affected_rows: u64,
    /// The values that were changed or cut. A real server does not count them, and so gives 0.
    pub changed_values: u64,
    pub warnings: Vec<SqlError>,
    /// The text of the job and task trace, if tracing is on.
    pub trace: Option<String>,
}

/// An error or a warning, with MySQL's code for it.
#[derive(Debug)]
pub struct SqlError {
    pub code: u16,
    pub sqlstate: String,
    pub message: String,
    /// The range of the statement's bytes that it is about, if that is known.
    pub span: Option<Range<usize>>,
}

impl SqlError {
    pub const FILE_READ: u16 = 1024;
    pub const SYNTAX: u16 = 1064;
    pub const NOT_SUPPORTED: u16 = 1235;
    pub const WRONG_VALUE: u16 = 1292;
    pub const CHECK_VIOLATED: u16 = 3819;
    /// The warning that shoal has accepted something that OceanBase would not.
    pub const REFUSED_BY_OCEANBASE: u16 = 50000;
    // The `mysql` client uses these two codes for errors of its own.
    const CANNOT_CONNECT: u16 = 2003;
    const CONNECTION_LOST: u16 = 2013;

    /// Makes an error with the general SQLSTATE, HY000.
    pub(super) fn new(code: u16, message: String) -> Self {
        Self {
            code,
            sqlstate: "HY000".into(),
            message,
            span: None,
        }
    }

    pub(super) fn unsupported(message: String) -> Self {
        Self {
            sqlstate: "0A000".into(),
            ..Self::new(Self::NOT_SUPPORTED, message)
        }
    }

    pub(super) fn cannot_connect(endpoint: &str, reason: &str) -> Self {
        let message = format!("Can't connect to the server at {endpoint}: {reason}");
        Self::new(Self::CANNOT_CONNECT, message)
    }

    pub(super) fn connection_lost(reason: &str) -> Self {
        let message = format!("Lost the connection to the server: {reason}");
        Self::new(Self::CONNECTION_LOST, message)
    }

    /// Whether the connection can run nothing more.
    pub fn is_connection_lost(&self) -> bool {
        self.code == Self::CONNECTION_LOST
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "ERROR {} ({}): {}",
            self.code, self.sqlstate, self.message
        )
    }
}

impl std::error::Error for SqlError {}
