//! A connection to a real OceanBase or MySQL server, through the `mysql` crate's driver.
//!
//! | File | Job |
//! |---|---|
//! | `address.rs` | parses a URL, finds the password, and logs in |
//! | `parameters.rs` | parses the URL's parameters, and chooses the TLS settings |
//! | `dialect.rs` | handles statements that shoal accepts and a server refuses |
//! | `infile.rs` | sends the file of a LOAD DATA LOCAL |
//! | `error.rs` | converts the driver's errors |

mod address;
mod dialect;
mod error;
mod infile;
mod parameters;

use std::io;
use std::sync::Arc;

use mysql::consts::{ColumnFlags, ColumnType};
use mysql::prelude::Queryable;
use mysql::{Conn, QueryResult, Text, Value};
use shoal::ColumnKind;

use super::{
    Connection, Heading, ProgressUpdate, ResultConsumer, RowBatch, SqlError, StatementControl,
    StatementOutcome,
};
use crate::shell::token;
pub use address::Address;

/// The protocol's number for the `binary` character set, which tells BLOB from TEXT.
const BINARY_CHARSET: u16 = 63;
/// MySQL's error code for an interrupted query.
const QUERY_INTERRUPTED: u16 = 1317;

pub struct RemoteConnection {
    driver: Conn,
    canceller: Arc<Canceller>,
    /// The current database. It is asked for again after each statement that could change it.
    database: Option<String>,
    fetches_warnings: bool,
}

impl RemoteConnection {
    pub fn open(address: &Address) -> Result<Self, SqlError> {
        let driver = address.connect()?;
        let canceller = Arc::new(Canceller {
            address: address.clone(),
            connection_id: driver.connection_id(),
        });
        Ok(Self {
            driver,
            canceller,
            database: address.database.clone(),
            fetches_warnings: false,
        })
    }

    /// Sends a statement as it was typed. If the server refuses it, and may know it in other words,
    /// this sends those too.
    fn send_with_fallback(
        &mut self,
        sql: &str,
        consumer: &mut dyn ResultConsumer,
    ) -> Result<StatementOutcome, SqlError> {
        let outcome = self.send(sql, consumer);
        if let Err(error) = &outcome
            && let Some(translated) = dialect::translate(sql, error)
        {
            return self.send(&translated, consumer);
        }
        outcome
    }

    /// Sends a statement, and streams its results to `consumer`.
    fn send(
        &mut self,
        sql: &str,
        consumer: &mut dyn ResultConsumer,
    ) -> Result<StatementOutcome, SqlError> {
        let file_handler = infile::handler(sql)?;
        self.driver.set_local_infile_handler(Some(file_handler));
        let mut results = self.driver.query_iter(sql)?;
        let affected_rows = results.affected_rows();

        match stream_results(&mut results, consumer) {
            Ok(()) => Ok(StatementOutcome {
                affected_rows,
                changed_values: 0,
                ..StatementOutcome::default()
            }),
            Err(StreamError::Driver(error)) => Err(error.into()),
            Err(StreamError::Consumer(error)) => {
                // Dropping `results` reads them to their end, so first stop the server from sending
                // more.
                self.canceller.cancel();
                Err(SqlError::new(QUERY_INTERRUPTED, error.to_string()))
            }
        }
    }

    /// Fetches the latest statement's warnings, if it has any and they are wanted.
    fn fetch_warnings(&mut self) -> Result<Vec<SqlError>, SqlError> {
        if !self.fetches_warnings || self.driver.warnings() == 0 {
            return Ok(Vec::new());
        }
        let connection: &mut dyn Connection = self;
        let mut warnings = Vec::new();
        for [_level, code, message] in connection.query_text("SHOW WARNINGS")? {
            warnings.push(SqlError::new(code.parse().unwrap_or(0), message));
        }
        Ok(warnings)
    }

    fn fetch_current_database(&mut self) -> Result<Option<String>, SqlError> {
        let connection: &mut dyn Connection = self;
        match connection.query_text("SELECT DATABASE()")?.pop() {
            Some([name]) if !name.is_empty() => Ok(Some(name)),
            _ => Ok(None),
        }
    }
}

impl Connection for RemoteConnection {
    fn run(
        &mut self,
        sql: &str,
        consumer: &mut dyn ResultConsumer,
    ) -> Result<StatementOutcome, SqlError> {
        let mut outcome = self
            .send_with_fallback(sql, consumer)
            .map_err(|error| dialect::clarify_error(sql, error))?;

        // Warnings are fetched by running SHOW WARNINGS through this method, so this check also
        // ends that recursion.
        let lists_warnings = token::opens_with(sql, &["SHOW", "WARNINGS ERRORS"]);
        if !lists_warnings {
            outcome.warnings = self.fetch_warnings()?;
        }

        let may_change_database = token::opens_with(sql, &["USE"])
            || token::opens_with(sql, &["DROP", "DATABASE SCHEMA"]);
        if may_change_database {
            self.database = self.fetch_current_database()?;
        }
        Ok(outcome)
    }

    fn enable_warnings(&mut self) {
        self.fetches_warnings = true;
    }

    fn current_database(&self) -> Option<&str> {
        self.database.as_deref()
    }

    fn control(&self) -> Arc<dyn StatementControl> {
        self.canceller.clone()
    }
}

/// Says which end failed while results were being streamed.
enum StreamError {
    Driver(mysql::Error),
    Consumer(io::Error),
}

/// Passes each of a statement's results to `consumer`.
fn stream_results(
    results: &mut QueryResult<Text>,
    consumer: &mut dyn ResultConsumer,
) -> Result<(), StreamError> {
    while has_another_result(results) {
        // A statement that returns no rows, such as INSERT, has a result with no columns.
        let headings: Vec<Heading> = results.columns().as_ref().iter().map(heading).collect();
        if !headings.is_empty() {
            consumer.start(headings).map_err(StreamError::Consumer)?;
        }
        for row in results.by_ref() {
            let row = row.map_err(StreamError::Driver)?;
            consumer.consume(&row).map_err(StreamError::Consumer)?;
        }
    }
    Ok(())
}

fn has_another_result(results: &mut QueryResult<Text>) -> bool {
    let Some(result_set) = results.iter() else {
        return false;
    };
    // Dropping the driver's `ResultSet` would read its rows to the end and discard them.
    std::mem::forget(result_set);
    true
}

fn heading(column: &mysql::Column) -> Heading {
    Heading {
        name: column.name_str().into_owned(),
        kind: column_kind(column),
    }
}

/// Tells from the protocol's description of a column how the formats should treat its values.
fn column_kind(column: &mysql::Column) -> ColumnKind {
    use ColumnType::{MYSQL_TYPE_BIT, MYSQL_TYPE_GEOMETRY, MYSQL_TYPE_JSON, MYSQL_TYPE_YEAR};
    let column_type = column.column_type();
    match column_type {
        MYSQL_TYPE_JSON => return ColumnKind::Json,
        MYSQL_TYPE_BIT | MYSQL_TYPE_GEOMETRY => return ColumnKind::Binary,
        _ => {}
    }

    // A YEAR or a ZEROFILL number can have leading zeros, which JSON does not allow in a number.
    if column_type == MYSQL_TYPE_YEAR || column.flags().contains(ColumnFlags::ZEROFILL_FLAG) {
        ColumnKind::Text
    } else if column_type.is_numeric_type() {
        ColumnKind::Number
    } else if column_type.is_character_type() && column.character_set() == BINARY_CHARSET {
        ColumnKind::Binary
    } else if column.name_str() == "Query Plan" {
        // This is the one column of OceanBase's EXPLAIN.
        ColumnKind::Report
    } else {
        ColumnKind::Text
    }
}

/// The driver gives rows one at a time, with each value as text, so each row is a batch of its own.
impl RowBatch for mysql::Row {
    fn len(&self) -> usize {
        1
    }

    fn write_value(&self, _row: usize, column: usize, out: &mut Vec<u8>) -> bool {
        let Some(Value::Bytes(text)) = self.as_ref(column) else {
            return false;
        };
        out.extend(text);
        true
    }
}

/// Cancels a connection's statement by sending KILL QUERY over a second connection, because a
/// server reads nothing from a connection that is busy.
struct Canceller {
    address: Address,
    connection_id: u32,
}

impl StatementControl for Canceller {
    /// A failure is ignored. The statement then runs on, and reports whatever is wrong with the
    /// server.
    fn cancel(&self) {
        if let Ok(mut second_connection) = self.address.connect() {
            let kill = format!("KILL QUERY {}", self.connection_id);
            second_connection.query_drop(kill).ok();
        }
    }

    fn progress(&self) -> Option<ProgressUpdate> {
        None
    }
}
