//! Hides where statements run, so that the rest of the shell is the same for the cluster in this
//! process and for a real server.
//!
//! A [`Backend`] opens [`Connection`]s. `local.rs` makes the library's sessions into connections,
//! and `remote/` speaks MySQL's protocol to a server. Both report in the types of `result.rs`.

mod local;
mod remote;
mod result;

use std::io;
use std::sync::Arc;

use anyhow::Result;
use shoal::Database;

use super::token::quote_name;
pub use remote::Address;
pub use result::{Heading, ResultConsumer, Row, RowBatch, SqlError, StatementOutcome};

/// The place where statements run.
pub enum Backend {
    Local(Database),
    Remote(Box<Address>),
}

impl Backend {
    pub fn connect(&self) -> Result<Box<dyn Connection>, SqlError> {
        Ok(match self {
            Self::Local(database) => Box::new(database.session()),
            Self::Remote(address) => Box::new(remote::RemoteConnection::open(address)?),
        })
    }
}

/// A session on a backend, which runs one statement at a time.
pub trait Connection {
    /// Runs one statement, and streams its result to `consumer`.
    fn run(
        &mut self,
        sql: &str,
        consumer: &mut dyn ResultConsumer,
    ) -> Result<StatementOutcome, SqlError>;

    /// Asks for the warnings of every later statement. A server sends them only in answer to
    /// SHOW WARNINGS, which resets `ROW_COUNT()`, so they are not fetched by default.
    fn enable_warnings(&mut self) {}

    fn current_database(&self) -> Option<&str>;

    fn control(&self) -> Arc<dyn StatementControl>;
}

/// A handle through which another thread watches or cancels a connection's running statement.
pub trait StatementControl: Send + Sync {
    fn cancel(&self);

    fn progress(&self) -> Option<ProgressUpdate>;
}

/// How far some work has got: `done` out of `total` units of what `label` names.
#[derive(Clone)]
pub struct ProgressUpdate {
    pub label: String,
    pub done: u64,
    pub total: u64,
}

/// These are conveniences over [`Connection::run`].
impl dyn Connection + '_ {
    /// Runs a statement for its effect, and discards any rows.
    pub fn execute(&mut self, sql: &str) -> Result<StatementOutcome, SqlError> {
        self.run(sql, &mut Discard)
    }

    pub fn use_database(&mut self, name: &str) -> Result<(), SqlError> {
        self.execute(&format!("USE {}", quote_name(name)))?;
        Ok(())
    }

    /// Returns the first `N` columns of a small result as text. NULL becomes the empty string, and
    /// so does a column that the result lacks.
    pub fn query_text<const N: usize>(&mut self, sql: &str) -> Result<Vec<[String; N]>, SqlError> {
        let mut collector = TextCollector { rows: Vec::new() };
        self.run(sql, &mut collector)?;
        Ok(collector.rows)
    }

    /// Runs a query, and says of each of its columns whether it is binary.
    pub fn binary_columns(&mut self, sql: &str) -> Result<Vec<bool>, SqlError> {
        let mut collector = HeadingCollector(Vec::new());
        self.run(sql, &mut collector)?;
        let is_binary = |heading: &Heading| heading.kind == shoal::ColumnKind::Binary;
        Ok(collector.0.iter().map(is_binary).collect())
    }

    /// Calls `visit` on each row of a result as it arrives. An error from `visit` ends the
    /// statement.
    pub fn visit_rows(
        &mut self,
        sql: &str,
        visit: impl FnMut(&mut Row) -> Result<()>,
    ) -> Result<()> {
        let mut visitor = RowVisitor {
            visit,
            failure: None,
        };
        let outcome = self.run(sql, &mut visitor);
        if let Some(failure) = visitor.failure {
            return Err(failure);
        }
        outcome?;
        Ok(())
    }
}

/// A consumer that ignores its rows.
struct Discard;

impl ResultConsumer for Discard {
    fn consume(&mut self, _batch: &dyn RowBatch) -> io::Result<()> {
        Ok(())
    }
}

/// A consumer that keeps only the headings.
struct HeadingCollector(Vec<Heading>);

impl ResultConsumer for HeadingCollector {
    fn start(&mut self, headings: Vec<Heading>) -> io::Result<()> {
        self.0 = headings;
        Ok(())
    }

    fn consume(&mut self, _batch: &dyn RowBatch) -> io::Result<()> {
        Ok(())
    }
}

/// A consumer that keeps the first `N` columns of each row.
struct TextCollector<const N: usize> {
    rows: Vec<[String; N]>,
}

impl<const N: usize> ResultConsumer for TextCollector<N> {
    fn consume(&mut self, batch: &dyn RowBatch) -> io::Result<()> {
        let mut row = Row::first_of(batch);
        for index in 0..batch.len() {
            row.index = index;
            self.rows.push(std::array::from_fn(|column| {
                let bytes = row.value(column).unwrap_or_default();
                String::from_utf8_lossy(bytes).into_owned()
            }));
        }
        Ok(())
    }
}

/// A consumer that calls a function on each row.
struct RowVisitor<F> {
    visit: F,
    /// The function's error. It is kept here, because a connection replaces a consumer's error with
    /// one of its own.
    failure: Option<anyhow::Error>,
}

impl<F: FnMut(&mut Row) -> Result<()>> ResultConsumer for RowVisitor<F> {
    fn consume(&mut self, batch: &dyn RowBatch) -> io::Result<()> {
        let mut row = Row::first_of(batch);
        for index in 0..batch.len() {
            row.index = index;
            if let Err(error) = (self.visit)(&mut row) {
                self.failure = Some(error);
                return Err(io::ErrorKind::Other.into());
            }
        }
        Ok(())
    }
}
