//! Where statements run: the cluster in this process, or a real server. The rest of the shell is the
//! same for both.

mod local;
mod remote;
mod result;

use std::sync::Arc;

use anyhow::Result;
use shoal::Database;

pub use remote::Address;
use result::{Collector, RowVisitor};
pub use result::{Heading, Row, Rows, Sink, SqlError, Summary};

/// What sessions are opened on.
pub enum Backend {
    Local(Database),
    Remote(Box<Address>),
}

impl Backend {
    pub fn session(&self) -> Result<Box<dyn Session>, SqlError> {
        Ok(match self {
            Self::Local(database) => Box::new(database.session()),
            Self::Remote(address) => Box::new(remote::Connection::open(address)?),
        })
    }
}

pub trait Session {
    /// Runs one statement, and streams its result to `sink`.
    fn run(&mut self, sql: &str, sink: &mut dyn Sink) -> Result<Summary, SqlError>;

    /// Says that warnings will be shown. A server sends them only when asked, and that resets `ROW_COUNT()`.
    fn want_warnings(&mut self) {}

    fn database(&self) -> Option<&str>;

    fn monitor(&self) -> Arc<dyn Monitor>;
}

/// Watches and cancels a session's statements from another thread.
pub trait Monitor: Send + Sync {
    fn cancel(&self);

    fn progress(&self) -> Option<Progress>;
}

#[derive(Clone)]
pub struct Progress {
    pub label: String,
    pub done: u64,
    pub total: u64,
}

impl dyn Session + '_ {
    /// Runs a statement for its effect.
    pub fn execute(&mut self, sql: &str) -> Result<Summary, SqlError> {
        self.run(sql, &mut Collector::<0>(Vec::new()))
    }

    /// The first `N` columns of a small result. NULL, and a column that is not there, are empty.
    pub fn texts<const N: usize>(&mut self, sql: &str) -> Result<Vec<[String; N]>, SqlError> {
        let mut collector = Collector(Vec::new());
        self.run(sql, &mut collector).map(|_| collector.0)
    }

    /// Streams a result to `visit`, until that fails.
    pub fn each_row(&mut self, sql: &str, visit: impl FnMut(&mut Row) -> Result<()>) -> Result<()> {
        let mut visitor = RowVisitor {
            visit,
            failure: None,
        };
        let outcome = self.run(sql, &mut visitor);
        visitor.failure.map_or_else(|| Ok(outcome.map(drop)?), Err)
    }
}
