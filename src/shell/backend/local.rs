//! The library's sessions, in the shell's terms.

use std::io;
use std::sync::Arc;

use super::{Heading, Monitor, Progress, Rows, Session, Sink, SqlError, Summary};

impl Session for shoal::Session {
    fn run(&mut self, sql: &str, sink: &mut dyn Sink) -> Result<Summary, SqlError> {
        let shoal::Summary {
            affected_rows,
            warnings,
            trace,
            ..
        } = self.run(sql, &mut Relay(sink))?;
        Ok(Summary {
            affected_rows,
            warnings: warnings.into_iter().map(Into::into).collect(),
            trace,
        })
    }

    fn database(&self) -> Option<&str> {
        self.database()
    }

    fn monitor(&self) -> Arc<dyn Monitor> {
        Arc::new(self.monitor())
    }
}

impl Monitor for shoal::Monitor {
    fn cancel(&self) {
        self.cancel();
    }

    fn progress(&self) -> Option<Progress> {
        self.progress().map(
            |shoal::Progress {
                 label, done, total, ..
             }| Progress { label, done, total },
        )
    }
}

struct Relay<'a>(&'a mut dyn Sink);

impl shoal::Sink for Relay<'_> {
    fn start(&mut self, columns: &[shoal::Column]) -> io::Result<()> {
        let headings = columns.iter().map(|column| Heading {
            name: column.name().into(),
            kind: column.kind(),
        });
        self.0.start(headings.collect())
    }

    fn rows(&mut self, rows: &shoal::Rows) -> io::Result<()> {
        self.0.rows(rows)
    }
}

impl Rows for shoal::Rows<'_> {
    fn len(&self) -> usize {
        self.len()
    }

    fn write(&self, row: usize, column: usize, out: &mut Vec<u8>) -> bool {
        self.write(row, column, out)
    }
}

impl From<shoal::Error> for SqlError {
    fn from(error: shoal::Error) -> Self {
        Self {
            code: error.code(),
            sqlstate: error.sqlstate().into(),
            message: error.message().into(),
            span: error.span(),
        }
    }
}
