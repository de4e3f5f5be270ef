//! What a statement gives the shell, wherever it ran.

use std::ops::Range;
use std::{fmt, io};

use shoal::ColumnKind;

/// The codes of the `mysql` client's own errors.
const CANNOT_CONNECT: u16 = 2003;
const CONNECTION_LOST: u16 = 2013;

/// Takes a result as it arrives. An error from it ends the statement.
pub trait Sink {
    /// Called before the rows of each result. Only a server's procedures give more than one.
    fn start(&mut self, _headings: Vec<Heading>) -> io::Result<()> {
        Ok(())
    }

    fn rows(&mut self, rows: &dyn Rows) -> io::Result<()>;
}

pub struct Heading {
    pub name: String,
    pub kind: ColumnKind,
}

/// Some rows of a result.
pub trait Rows {
    fn len(&self) -> usize;

    /// Appends a value's text; `false` for NULL.
    fn write(&self, row: usize, column: usize, out: &mut Vec<u8>) -> bool;
}

/// One row of a batch, whose values are made into text on demand.
pub struct Row<'a> {
    rows: &'a dyn Rows,
    pub index: usize,
    scratch: Vec<u8>,
}

impl<'a> Row<'a> {
    pub fn first_of(rows: &'a dyn Rows) -> Self {
        Self {
            rows,
            index: 0,
            scratch: Vec::new(),
        }
    }

    /// The exact text of a value; `None` for NULL.
    pub fn value(&mut self, column: usize) -> Option<&[u8]> {
        self.scratch.clear();
        self.rows
            .write(self.index, column, &mut self.scratch)
            .then_some(&self.scratch)
    }
}

#[derive(Default)]
pub struct Summary {
    pub affected_rows: u64,
    pub warnings: Vec<SqlError>,
    pub trace: Option<String>,
}

/// An error or a warning, with MySQL's code.
#[derive(Debug)]
pub struct SqlError {
    pub code: u16,
    pub sqlstate: String,
    pub message: String,
    /// The bytes of the statement that it is about.
    pub span: Option<Range<usize>>,
}

impl SqlError {
    pub const SYNTAX: u16 = 1064;
    pub const NOT_SUPPORTED: u16 = 1235;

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

    pub(super) fn cannot_connect(place: &str, reason: &str) -> Self {
        Self::new(
            CANNOT_CONNECT,
            format!("Can't connect to the server at {place}: {reason}"),
        )
    }

    pub(super) fn connection_lost(reason: &str) -> Self {
        Self::new(
            CONNECTION_LOST,
            format!("Lost the connection to the server: {reason}"),
        )
    }

    /// Whether the session can run nothing more.
    pub fn ends_session(&self) -> bool {
        self.code == CONNECTION_LOST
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

/// Keeps the first `N` columns of each row.
pub(super) struct Collector<const N: usize>(pub Vec<[String; N]>);

impl<const N: usize> Sink for Collector<N> {
    fn rows(&mut self, rows: &dyn Rows) -> io::Result<()> {
        let mut row = Row::first_of(rows);
        for index in 0..rows.len() {
            row.index = index;
            let text = |column| {
                String::from_utf8_lossy(row.value(column).unwrap_or_default()).into_owned()
            };
            self.0.push(std::array::from_fn(text));
        }
        Ok(())
    }
}

pub(super) struct RowVisitor<F> {
    pub visit: F,
    /// A session turns a sink's error into its own; this keeps the cause.
    pub failure: Option<anyhow::Error>,
}

impl<F: FnMut(&mut Row) -> anyhow::Result<()>> Sink for RowVisitor<F> {
    fn rows(&mut self, rows: &dyn Rows) -> io::Result<()> {
        let mut row = Row::first_of(rows);
        for index in 0..rows.len() {
            row.index = index;
            if let Err(error) = (self.visit)(&mut row) {
                self.failure = Some(error);
                return Err(io::ErrorKind::Other.into());
            }
        }
        Ok(())
    }
}
