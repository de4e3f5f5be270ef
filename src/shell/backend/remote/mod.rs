//! A session on a real server, over MySQL's protocol.

mod address;
mod dialect;
mod infile;

use std::io;
use std::sync::Arc;

use mysql::consts::{ColumnFlags, ColumnType};
use mysql::prelude::Queryable;
use mysql::{Column, Conn, DriverError, Error, MySqlError, QueryResult, Row, Text, Value};
use shoal::ColumnKind;

use super::{Heading, Monitor, Progress, Rows, Session, Sink, SqlError, Summary};
use crate::shell::token;
pub use address::Address;

const BINARY_CHARSET: u16 = 63;
const INTERRUPTED: u16 = 1317;
/// With these a server says that it is closing the connection: shutdown, a packet too large, idleness.
const FAREWELLS: [u16; 3] = [1053, 1153, 4031];

pub struct Connection {
    driver: Conn,
    canceller: Arc<Canceller>,
    database: Option<String>,
    fetches_warnings: bool,
}

impl Connection {
    pub fn open(address: &Address) -> Result<Self, SqlError> {
        let driver = address.connect()?;
        let canceller = Arc::new(Canceller {
            address: address.clone(),
            connection: driver.connection_id(),
        });
        Ok(Self {
            driver,
            canceller,
            database: address.database.clone(),
            fetches_warnings: false,
        })
    }

    fn send(&mut self, sql: &str, sink: &mut dyn Sink) -> Result<Summary, SqlError> {
        self.driver
            .set_local_infile_handler(Some(infile::handler(sql)?));
        let mut results = self.driver.query_iter(sql)?;
        let affected_rows = results.affected_rows();
        if let Err(error) = relay(&mut results, sink)? {
            // The driver reads a result to its end before it lets go of it.
            self.canceller.cancel();
            return Err(SqlError::new(INTERRUPTED, error.to_string()));
        }
        Ok(Summary {
            affected_rows,
            ..Summary::default()
        })
    }

    fn warnings(&mut self) -> Result<Vec<SqlError>, SqlError> {
        if !self.fetches_warnings || self.driver.warnings() == 0 {
            return Ok(Vec::new());
        }
        let listed = (self as &mut dyn Session).texts("SHOW WARNINGS")?;
        Ok(listed
            .into_iter()
            .map(|[_, code, text]| SqlError::new(code.parse().unwrap_or(0), text))
            .collect())
    }
}

impl Session for Connection {
    fn run(&mut self, sql: &str, sink: &mut dyn Sink) -> Result<Summary, SqlError> {
        let outcome = self
            .send(sql, sink)
            .or_else(|error| match dialect::reword(sql, &error) {
                Some(reworded) => self.send(&reworded, sink),
                None => Err(error),
            });
        let mut summary = outcome.map_err(|error| dialect::explain(sql, error))?;
        if !token::opens_with(sql, &["SHOW", "WARNINGS ERRORS"]) {
            summary.warnings = self.warnings()?;
        }
        if token::opens_with(sql, &["USE"]) || token::opens_with(sql, &["DROP", "DATABASE SCHEMA"])
        {
            let current = (self as &mut dyn Session).texts("SELECT DATABASE()")?.pop();
            self.database = current.map(|[name]| name).filter(|name| !name.is_empty());
        }
        Ok(summary)
    }

    fn want_warnings(&mut self) {
        self.fetches_warnings = true;
    }

    fn database(&self) -> Option<&str> {
        self.database.as_deref()
    }

    fn monitor(&self) -> Arc<dyn Monitor> {
        self.canceller.clone()
    }
}

/// Passes each result to `sink`. The inner error is the sink's.
fn relay(results: &mut QueryResult<Text>, sink: &mut dyn Sink) -> Result<io::Result<()>, Error> {
    // A `ResultSet` reads to its end when it is dropped, so one is made only to ask if there is another.
    while results.iter().map(std::mem::forget).is_some() {
        let headings: Vec<_> = results.columns().as_ref().iter().map(heading).collect();
        let mut taken = if headings.is_empty() {
            Ok(())
        } else {
            sink.start(headings)
        };
        while taken.is_ok()
            && let Some(row) = results.next()
        {
            taken = sink.rows(&row?);
        }
        if taken.is_err() {
            return Ok(taken);
        }
    }
    Ok(Ok(()))
}

fn heading(column: &Column) -> Heading {
    use ColumnType::*;
    let name = column.name_str().into_owned();
    let kind = match column.column_type() {
        MYSQL_TYPE_JSON => ColumnKind::Json,
        MYSQL_TYPE_BIT | MYSQL_TYPE_GEOMETRY => ColumnKind::Binary,
        MYSQL_TYPE_YEAR => ColumnKind::Text,
        _ if column.flags().contains(ColumnFlags::ZEROFILL_FLAG) => ColumnKind::Text,
        ty if ty.is_numeric_type() => ColumnKind::Number,
        ty if ty.is_character_type() && column.character_set() == BINARY_CHARSET => {
            ColumnKind::Binary
        }
        _ if name == "Query Plan" => ColumnKind::Report,
        _ => ColumnKind::Text,
    };
    Heading { name, kind }
}

/// Rows arrive one at a time, and as text.
impl Rows for Row {
    fn len(&self) -> usize {
        1
    }

    fn write(&self, _: usize, column: usize, out: &mut Vec<u8>) -> bool {
        let Some(Value::Bytes(text)) = self.as_ref(column) else {
            return false;
        };
        out.extend(text);
        true
    }
}

/// A busy connection hears nothing, so its statement is stopped from another.
struct Canceller {
    address: Address,
    connection: u32,
}

impl Monitor for Canceller {
    /// If this fails, the statement runs on, and reports whatever is wrong with the server.
    fn cancel(&self) {
        if let Ok(mut other) = self.address.connect() {
            other
                .query_drop(format!("KILL QUERY {}", self.connection))
                .ok();
        }
    }

    fn progress(&self) -> Option<Progress> {
        None
    }
}

impl From<MySqlError> for SqlError {
    fn from(
        MySqlError {
            state,
            message,
            code,
        }: MySqlError,
    ) -> Self {
        Self {
            code,
            sqlstate: state,
            message,
            span: None,
        }
    }
}

impl From<Error> for SqlError {
    fn from(error: Error) -> Self {
        match error {
            Error::MySqlError(error) if !FAREWELLS.contains(&error.code) => error.into(),
            error => Self::connection_lost(&reason(&error)),
        }
    }
}

/// The driver's error, without the names of its types.
fn reason(error: &Error) -> String {
    match error {
        Error::DriverError(DriverError::CouldNotConnect(Some((_, reason, _)))) => reason.clone(),
        Error::DriverError(DriverError::TlsNotSupported) => {
            "it does not offer TLS; add ?ssl-mode=disabled to the URL to go without".into()
        }
        Error::DriverError(error) => error.to_string(),
        Error::MySqlError(error) => error.message.clone(),
        Error::IoError(error) => error.to_string(),
        Error::CodecError(error) => error.to_string(),
        Error::TlsError(error) => error.to_string(),
        error => error.to_string(),
    }
}
