//! Adapts the library's sessions, results and errors to the shell's backend traits.

use std::io;
use std::sync::Arc;

use super::{
    Connection, Heading, ProgressUpdate, ResultConsumer, RowBatch, SqlError, StatementControl,
    StatementOutcome,
};

impl Connection for shoal::Session {
    fn run(
        &mut self,
        sql: &str,
        consumer: &mut dyn ResultConsumer,
    ) -> Result<StatementOutcome, SqlError> {
        let summary = shoal::Session::run(self, sql, &mut SinkAdapter { consumer })?;
        Ok(StatementOutcome {
            affected_rows: summary.affected_rows,
            changed_values: summary.changed_values,
            warnings: summary.warnings.into_iter().map(SqlError::from).collect(),
            trace: summary.trace,
        })
    }

    fn current_database(&self) -> Option<&str> {
        self.database()
    }

    fn control(&self) -> Arc<dyn StatementControl> {
        Arc::new(self.monitor())
    }
}

impl StatementControl for shoal::Monitor {
    fn cancel(&self) {
        shoal::Monitor::cancel(self);
    }

    fn progress(&self) -> Option<ProgressUpdate> {
        let progress = shoal::Monitor::progress(self)?;
        Some(ProgressUpdate {
            label: progress.label,
            done: progress.done,
            total: progress.total,
        })
    }
}

/// Lets the library write to one of the shell's consumers.
struct SinkAdapter<'a> {
    consumer: &'a mut dyn ResultConsumer,
}

impl shoal::Sink for SinkAdapter<'_> {
    fn start(&mut self, columns: &[shoal::Column]) -> io::Result<()> {
        let headings = columns.iter().map(|column| Heading {
            name: column.name().into(),
            kind: column.kind(),
        });
        self.consumer.start(headings.collect())
    }

    fn rows(&mut self, rows: &shoal::Rows) -> io::Result<()> {
        self.consumer.consume(rows)
    }
}

impl RowBatch for shoal::Rows<'_> {
    fn len(&self) -> usize {
        shoal::Rows::len(self)
    }

    fn write_value(&self, row: usize, column: usize, out: &mut Vec<u8>) -> bool {
        self.write(row, column, out)
    }

    fn write_lossless(&self, row: usize, column: usize, out: &mut Vec<u8>) -> bool {
        shoal::Rows::write_lossless(self, row, column, out)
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
