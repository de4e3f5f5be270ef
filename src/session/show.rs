//! SHOW CREATE and SHOW TRACE. The forms of SHOW that list things are in `listing.rs`.

use std::path::Path;

use super::listing::show_listing;
use super::result::{send_report, send_text_row};
use super::statement::Outcome;
use super::{LastQuery, RunningStatement, Session, Sink};
use crate::catalog::Relation;
use crate::error::{Result, bail};
use crate::explain;
use crate::files::{Delimiters, Outfile};
use crate::parser::{Show, TableName, TraceFormat};
use crate::types::{Collation, Family, Type, Value};
use crate::vector::Vector;
use crate::write::WriteContext;

/// Runs a SHOW or a DESCRIBE.
pub fn show(statement: &mut RunningStatement, show: Show, sink: &mut dyn Sink) -> Result<Outcome> {
    match show {
        Show::List(listing, filter) => show_listing(statement, listing, filter, sink),
        Show::Trace(format, path) => show_trace(statement.session, format, path.as_deref(), sink),
        Show::CreateTable(name) => {
            show_create_relation(statement, &name, sink)?;
            Ok(Outcome::ResultSet)
        }
        Show::CreateDatabase(name) => {
            let sql = statement.catalog.database(&name)?.create_statement(&name);
            send_text_row(&[("Database", &name), ("Create Database", &sql)], sink)?;
            Ok(Outcome::ResultSet)
        }
    }
}

/// Shows the statement that would create a table or a view.
fn show_create_relation(
    statement: &RunningStatement,
    name: &TableName,
    sink: &mut dyn Sink,
) -> Result<()> {
    let database = statement.database_of(name)?;
    let name = name.name.as_str();
    match statement.catalog.relation(&database, name)? {
        Relation::Table(table) => {
            let sql = table.create_statement();
            send_text_row(&[("Table", name), ("Create Table", &sql)], sink)
        }
        Relation::View(view) => {
            let sql = view.create_statement(name);
            let row = [
                ("View", name),
                ("Create View", &sql),
                ("character_set_client", "utf8mb4"),
                ("collation_connection", Collation::GeneralCi.name()),
            ];
            send_text_row(&row, sink)
        }
    }
}

/// Shows the trace of the session's last query, or writes it to the file at `path`.
fn show_trace(
    session: &Session,
    format: TraceFormat,
    path: Option<&str>,
    sink: &mut dyn Sink,
) -> Result<Outcome> {
    let network = session.variables.network();
    let text = match &session.last_query {
        Some(LastQuery { graph, trace }) => match format {
            TraceFormat::Text => trace_text(session).expect("the session has a trace"),
            TraceFormat::Chrome => explain::chrome_trace(trace),
            TraceFormat::Html => explain::html_report(graph, trace, network),
        },
        None if format == TraceFormat::Text && path.is_none() => {
            "No statement has read a table yet.".into()
        }
        None => bail!(
            WrongUsage,
            "There is no trace to export: no statement has read a table yet"
        ),
    };

    if let Some(path) = path {
        write_trace_file(Path::new(path), &text)?;
        return Ok(Outcome::DONE);
    }
    send_report("Trace", &text, sink)?;
    Ok(Outcome::ResultSet)
}

/// Returns the trace of the session's last query, or that of its whole transaction if COMMIT or ROLLBACK
/// has ended that since.
pub fn trace_text(session: &Session) -> Option<String> {
    let LastQuery { graph, trace } = session.last_query.as_ref()?;
    let network = session.variables.network();
    let transaction = match &session.last_transaction {
        Some(ended) if !ended.was_automatic => return Some(explain::transaction(&ended.trace)),
        Some(ended) => &ended.trace,
        None => &session.transaction.trace,
    };
    Some(explain::trace(graph, trace, transaction, network))
}

/// Writes text to a file by way of INTO OUTFILE, so that the same rules apply. A result of one
/// value, with nothing escaped, is the text as it stands.
fn write_trace_file(path: &Path, text: &str) -> Result<()> {
    let verbatim = Delimiters {
        escape: None,
        ..Delimiters::default()
    };
    let mut file = Outfile::create(path, &verbatim, &[("Trace".into(), Type::TEXT)])?;
    let value = Value::text(text.trim_end());
    file.write(&[Vector::from_values(Family::Bytes, [&value])], 1)?;
    file.finish()
}
