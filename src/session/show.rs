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
use crate::scheduler::TransactionTrace;
use crate::types::{Collation, Family, Type, Value, quote_name};
use crate::vector::Vector;
use crate::write::WriteContext;

/// Runs a SHOW or a DESCRIBE.
pub fn show(statement: &mut RunningStatement, show: Show, sink: &mut dyn Sink) -> Result<Outcome> {
    match show {
        Show::List(listing, filter) => show_listing(statement, listing, filter, sink),
        Show::Trace {
            query,
            format,
            path,
        } => {
            let text = trace_in_format(statement.session, query, format, path.is_some())?;
            if let Some(path) = path {
                write_trace_file(&statement.session.file_access.resolve(&path)?, &text)?;
                return Ok(Outcome::DONE);
            }
            send_report("Trace", &text, sink)?;
            Ok(Outcome::ResultSet)
        }
        Show::CreateTable(name) => {
            show_create_relation(statement, &name, sink)?;
            Ok(Outcome::ResultSet)
        }
        Show::CreateDatabase {
            name,
            if_not_exists,
        } => {
            statement.check_database_exists(&name)?;
            let mut sql = match statement.catalog.database(&name) {
                Ok(database) => database.create_statement(&name),
                Err(_) => format!(
                    "CREATE DATABASE {} DEFAULT CHARACTER SET = utf8mb4",
                    quote_name(&name)
                ),
            };
            if if_not_exists {
                sql = sql.replacen("DATABASE", "DATABASE IF NOT EXISTS", 1);
            }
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
            let sql = match statement.session.process.client.get() {
                Some(_) => table.create_statement_for_clients(),
                None => table.create_statement(),
            };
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

/// Returns the trace of any session's query with the id `query`, or else of this session's last.
fn trace_in_format(
    session: &Session,
    query: Option<u64>,
    format: TraceFormat,
    is_for_file: bool,
) -> Result<String> {
    let history = &session.database.shared.history;
    let (trace, graph) = match (query, &session.last_query) {
        (Some(id), Some(LastQuery { graph, trace })) if trace.id == id => {
            (trace.clone(), Some(graph.clone()))
        }
        (Some(id), _) => history.lock().trace_and_plan(id)?,
        (None, Some(LastQuery { graph, trace })) => (trace.clone(), Some(graph.clone())),
        (None, None) if format == TraceFormat::Text && !is_for_file => {
            return Ok("No statement has read a table yet.".into());
        }
        (None, None) => bail!(
            WrongUsage,
            "There is no trace to export: no statement has read a table yet"
        ),
    };

    let network = session.variables.network();
    Ok(match (format, graph) {
        (TraceFormat::Chrome, _) => explain::chrome_trace(&trace),
        (TraceFormat::Text, None) => explain::trace_without_plan(&trace),
        (TraceFormat::Html, None) => bail!(
            WrongArguments,
            "The plan of query {} has not been kept, so its trace can be shown only as text",
            trace.id
        ),
        (TraceFormat::Html, Some(graph)) => explain::html_report(&graph, &trace, network),
        (TraceFormat::Text, Some(_)) if query.is_none() => {
            trace_text(session).expect("the session has a trace")
        }
        (TraceFormat::Text, Some(graph)) => {
            // The history has only the totals of a transaction, which are the query's own if it was alone.
            let mut transaction = TransactionTrace::default();
            let summary = history.lock().transaction(trace.transaction);
            if let Some(summary) = summary.filter(|summary| summary.statements == 1) {
                transaction.id = summary.id;
                transaction.state = summary.state;
                transaction.statements = 1;
                transaction.add(&trace, &graph.servers);
            }
            explain::trace(&graph, &trace, &transaction, network)
        }
    })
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
