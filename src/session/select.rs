//! SELECT, whose rows go to the caller, to variables or to a file, and EXPLAIN.

use std::path::Path;
use std::sync::Arc;

use sqlparser::ast;

use super::found_rows::CountingLimit;
use super::result::{ColumnOrigin, send_report, sink_error};
use super::statement::Outcome;
use super::{Column, Rows, RunningStatement, Sink};
use crate::binder::{calculates_found_rows, outermost_query};
use crate::error::{Error, Result, bail};
use crate::explain;
use crate::files::{Delimiters, Outfile};
use crate::parser::{Destination, ExplainStyle, InsertRows, Statement};
use crate::plan::{JobGraph, Limit, Operator, OutputColumn, Query, Side};
use crate::scheduler::Trace;
use crate::types::Type;
use crate::write::{WriteContext, plan_write};

/// Runs a query. Its rows go to `sink` unless it has an INTO clause.
pub fn select(
    statement: &mut RunningStatement,
    mut query: ast::Query,
    destination: Option<Destination>,
    sink: &mut dyn Sink,
) -> Result<Outcome> {
    // `sql_select_limit` stands in for the LIMIT of a query whose rows go to the caller.
    let counts_all_rows = calculates_found_rows(&query);
    let outermost = outermost_query(&mut query);
    let written_limit = statement.binder().limit_of(outermost)?;
    let mut default_limit = None;
    if written_limit.is_none() && destination.is_none() {
        let count = statement.session.variables.select_limit();
        default_limit = count.map(|count| Limit::new(0, Some(count)));
    }

    // A query that counts all its rows runs with neither limit.
    if counts_all_rows {
        outermost.limit_clause = None;
        outermost.fetch = None;
        let limit = written_limit.or(default_limit.take());
        statement.counting_limit = limit.map(CountingLimit::new);
    }
    let mut query = statement.binder().bind_query(&query)?;
    if let Some(limit) = default_limit {
        query.plan = query.plan.then(Operator::Limit(limit));
    }

    let graph = statement.plan_query(query, None)?;
    let outcome = match destination {
        None => stream_rows(statement, &graph, sink),
        Some(Destination::Variables(names)) => select_into_variables(statement, &graph, names),
        Some(Destination::File(path, delimiters)) => {
            let path = statement.session.file_access.resolve(&path)?;
            select_into_file(statement, &graph, &path, &delimiters)
        }
    }?;

    // FOUND_ROWS() counts the rows that an offset skipped, too.
    let found_rows = &mut statement.session.found_rows;
    if let Some(limit) = &statement.counting_limit {
        *found_rows = limit.rows_seen as u64;
    } else if let Some(limit) = written_limit
        && *found_rows > 0
    {
        *found_rows += limit.offset as u64;
    }
    Ok(outcome)
}

/// Runs a planned query, and sends its rows to `sink` as they arrive.
pub fn stream_rows(
    statement: &mut RunningStatement,
    graph: &Arc<JobGraph>,
    sink: &mut dyn Sink,
) -> Result<Outcome> {
    let columns = result_columns(graph);

    // The sink is started only when the first rows arrive, or when it is known that none will. So a
    // query that fails at once prints nothing, not even a heading.
    let mut started = false;
    let mut found_rows = 0;
    statement.run_query(graph, &mut |vectors, len| {
        found_rows += len as u64;
        if !started {
            started = true;
            sink.start(&columns).map_err(sink_error)?;
        }
        let rows = Rows {
            columns: &columns,
            vectors,
            len,
        };
        sink.rows(&rows).map_err(sink_error)
    })?;
    statement.session.found_rows = found_rows;
    if !started {
        sink.start(&columns).map_err(sink_error)?;
    }
    Ok(Outcome::ResultSet)
}

/// Describes a query's outputs. One that copies a ZEROFILL column is padded as that is.
pub fn result_columns(graph: &JobGraph) -> Vec<Column> {
    let may_pad = may_pad_with_nulls(graph);
    let column_of = |output: &OutputColumn| {
        let info = &graph.columns[output.id];
        let mut column = Column::new(&output.name, info.ty);
        if let Some(source) = &info.source {
            let definition = &source.table.schema.columns[source.position];
            if definition.zerofill {
                column.zerofill_width = definition.display_width().into();
            }
            column.origin = Some(ColumnOrigin {
                table: source.table.schema.clone(),
                position: source.position,
                alias: info.name.as_ref().map(|name| name.table.clone()),
                is_nullable: definition.nullable || may_pad,
            });
        }
        column
    };
    graph.outputs.iter().map(column_of).collect()
}

/// Whether a query could give NULL in a column that it copies from one that has none.
fn may_pad_with_nulls(graph: &JobGraph) -> bool {
    let mut may_pad = false;
    for job in &graph.jobs {
        job.plan.visit(&mut |plan| {
            may_pad |= match &plan.operator {
                Operator::Join(join) => Side::BOTH.iter().any(|&side| join.kind.pads(side)),
                Operator::Union(_) | Operator::Recursion(_) | Operator::Aggregate(_) => true,
                _ => false,
            };
        });
    }
    may_pad
}

/// Runs `SELECT ... INTO @a, @b`. If the query has no row, the variables keep their values.
fn select_into_variables(
    statement: &mut RunningStatement,
    graph: &Arc<JobGraph>,
    names: Vec<String>,
) -> Result<Outcome> {
    if names.len() != graph.outputs.len() {
        bail!(
            DifferentColumnCounts,
            "The used SELECT statements have a different number of columns"
        );
    }

    let row = statement.single_row(graph)?;
    let count = u64::from(row.is_some());
    statement.session.found_rows = count;
    if let Some(values) = row {
        statement
            .assigned
            .lock()
            .extend(names.into_iter().zip(values));
    }
    Ok(Outcome::Affected(count))
}

/// Runs `SELECT ... INTO OUTFILE`.
fn select_into_file(
    statement: &mut RunningStatement,
    graph: &Arc<JobGraph>,
    path: &Path,
    delimiters: &Delimiters,
) -> Result<Outcome> {
    let columns: Vec<(String, Type)> = graph
        .outputs
        .iter()
        .map(|output| (output.name.clone(), graph.columns[output.id].ty))
        .collect();
    let mut file = Outfile::create(path, delimiters, &columns)?;
    let mut written = 0;
    statement.run_query(graph, &mut |vectors, rows| {
        written += rows as u64;
        file.write(&vectors, rows)
    })?;
    file.finish()?;
    statement.session.found_rows = written;
    Ok(Outcome::Affected(written))
}

/// Runs EXPLAIN. EXPLAIN ANALYZE of a write runs its plan and discards the rows, so it never writes.
pub fn explain_statement(
    statement: &mut RunningStatement,
    style: ExplainStyle,
    explained: Statement,
    sink: &mut dyn Sink,
) -> Result<Outcome> {
    let graph = match &explained {
        Statement::Query(query, _) => {
            let query = statement.binder().bind_query(query)?;
            statement.plan_query(query, None)?
        }
        _ => plan_write(statement, &explained)?,
    };
    let mut trace = None;
    if style.analyze {
        let measured =
            trace.insert(statement.run_and_trace(&graph, &mut |_, _| Ok(()), Trace::clone)?);
        measured.measure_footprint(&graph);
    }

    let degree = statement.parallel_degree(&graph.hints);
    let text = explain::plan(&graph, style, degree, trace.as_ref());
    send_report("Query Plan", &text, sink)?;
    Ok(Outcome::ResultSet)
}

/// Binds the query with which `parsed` reads its rows. For a SELECT, that is the statement itself.
pub fn bind_reading_query(statement: &RunningStatement, parsed: Statement) -> Result<Query> {
    let binder = statement.binder();
    match &parsed {
        Statement::Query(query, _) => binder.bind_query(query),
        Statement::Insert(insert) if let InsertRows::Query(query) = &insert.rows => {
            binder.bind_query(query)
        }
        Statement::Change(change) => {
            let query = binder.bind_change(change)?.query;
            Ok(query)
        }
        _ => Err(Error::unsupported(
            "EXPLAIN of a statement that reads no table",
        )),
    }
}
