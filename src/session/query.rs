//! Plans a bound query, runs it, and sends its rows where they are wanted.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use sqlparser::ast;

use super::variables::held_by_variable;
use super::{Column, Rows, Run, Sink};
use crate::binder::Context;
use crate::cluster;
use crate::distribute::distribute;
use crate::error::{Error, Result, bail, error};
use crate::explain;
use crate::expr::Expr;
use crate::files::Outfile;
use crate::optimizer::optimize;
use crate::parser::{Destination, ExplainStyle, InsertRows, Statement};
use crate::plan::{JobGraph, Operator, Query};
use crate::scheduler::{self, Settings, TaskState, Trace};
use crate::types::{Family, Type, Value};
use crate::vector::{Batch, Vector};

/// Takes a result's rows: a vector for each output, and their length.
pub type Consumer<'a> = &'a mut dyn FnMut(Vec<Vector>, usize) -> Result<()>;

/// The most of a statement's text that its trace keeps.
const TRACED_CHARACTERS: usize = 4096;

fn undelivered(cause: std::io::Error) -> Error {
    error!(Interrupted, "The result could not be written: {cause}")
}

pub fn output_types(graph: &JobGraph) -> impl Iterator<Item = Type> {
    graph.outputs.iter().map(|output| graph.columns[output.id].ty)
}

impl Run<'_> {
    pub(super) fn plan(&self, mut query: Query) -> Result<Arc<JobGraph>> {
        let (variables, servers) = (&self.session.variables, &self.catalog.servers);
        optimize(&mut query, |pass| variables.lists("shoal_disabled_passes", pass))?;
        distribute(
            &mut query,
            servers,
            self.session.database.0.cluster.workers,
            variables.number("shoal_runtime_filters") == 1,
        )?;
        for hint in &query.hints.0 {
            hint.refusal
                .iter()
                .for_each(|why| self.warn(error!(Hint, "The hint {} is not used: {why}", hint.text)));
        }
        Ok(Arc::new(JobGraph::cut(query, servers.clone())))
    }

    fn degree(&self, graph: &JobGraph) -> usize {
        graph.hints.degree().unwrap_or(self.session.variables.number("ob_stmt_parallel_degree"))
    }

    pub(super) fn execute(&mut self, graph: &Arc<JobGraph>, consume: Consumer) -> Result<Arc<Trace>> {
        let (shared, variables) = (&self.session.database.0, &self.session.variables);
        let (mut reads_table, hidden) = (false, u64::MAX / 2);
        graph.jobs.iter().for_each(|job| {
            job.plan.visit(&mut |plan| {
                reads_table |= matches!(plan.operator, Operator::Scan(_) | Operator::File(_))
            })
        });
        // A statement that is not traced needs an id only to keep its slices apart.
        let id = match reads_table || graph.jobs.len() > 1 {
            true => shared.next_query.fetch_add(1, Ordering::Relaxed),
            false => hidden,
        };
        let (limits, failure_rate) =
            (self.session.limits(self.started), variables.share("shoal_task_failure_rate"));
        let statement = cluster::Statement { id, graph: graph.clone(), limits, failure_rate };
        let settings = Settings {
            degree: self.degree(graph),
            dynamic_pruning: variables.number("shoal_dynamic_pruning") == 1,
        };
        let mut deliver = |batch: Batch| {
            consume(
                graph.outputs.iter().map(|output| batch.column(output.id).cloned()).collect::<Result<_>>()?,
                batch.rows,
            )
        };
        let (result, trace) = scheduler::run(
            &shared.cluster,
            statement,
            settings,
            &self.session.monitor.progress,
            &mut deliver,
        );
        let sql = self.sql.chars().take(if reads_table { TRACED_CHARACTERS } else { 0 }).collect();
        let trace = Arc::new(Trace { sql, state: TaskState::after(&result), ..trace });
        if reads_table {
            shared.traces.lock().add(trace.clone());
            self.session.last = Some((graph.clone(), trace.clone()));
        }
        result.map(|()| trace)
    }

    pub(super) fn select(
        &mut self,
        query: &ast::Query,
        destination: Option<Destination>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let graph = self.plan(self.binder().bind_query(query)?)?;
        let trace = match destination {
            None => {
                self.affected = None;
                return self.stream(&graph, sink);
            }
            Some(Destination::Variables(names)) => {
                if names.len() != graph.outputs.len() {
                    bail!(
                        DifferentColumnCounts,
                        "The used SELECT statements have a different number of columns"
                    );
                }
                let row = self.only_row(&graph)?;
                self.affected = Some(row.is_some().into());
                self.session
                    .user_variables
                    .extend(names.into_iter().zip(row.into_iter().flatten().map(held_by_variable)));
                return Ok(());
            }
            Some(Destination::File(path, delimiters)) => {
                let columns: Vec<_> = graph
                    .outputs
                    .iter()
                    .map(|output| output.name.clone())
                    .zip(output_types(&graph))
                    .collect();
                let mut file = Outfile::create(Path::new(&path), &delimiters, &columns)?;
                let trace = self.execute(&graph, &mut |vectors, rows| file.write(&vectors, rows))?;
                file.finish().map(|()| trace)?
            }
        };
        self.affected = Some(trace.rows_out() as u64);
        Ok(())
    }

    /// The sink is started only once there are rows or it is known that there are none, so that a
    /// query that fails at once prints nothing.
    pub(super) fn stream(&mut self, graph: &Arc<JobGraph>, sink: &mut dyn Sink) -> Result<()> {
        let column = |output: &crate::plan::Output| {
            let info = &graph.columns[output.id];
            let stored = info.source.as_ref().map(|(table, position)| &table.schema.columns[*position]);
            let padding =
                stored.filter(|column| column.zerofill).map_or(0, |column| column.display_width().into());
            Column { padding, ..Column::new(&output.name, info.ty) }
        };
        let (columns, mut started) = (graph.outputs.iter().map(column).collect::<Vec<_>>(), false);
        let trace = self.execute(graph, &mut |vectors, len| {
            if !std::mem::replace(&mut started, true) {
                sink.start(&columns).map_err(undelivered)?;
            }
            sink.rows(&Rows { columns: &columns, vectors, len }).map_err(undelivered)
        })?;
        self.session.found_rows = trace.rows_out() as u64;
        if started { Ok(()) } else { sink.start(&columns).map_err(undelivered) }
    }

    /// A query's one row, as literals.
    fn only_row(&mut self, graph: &Arc<JobGraph>) -> Result<Option<Vec<Expr>>> {
        let mut found = None;
        self.execute(graph, &mut |vectors, rows| {
            let row = vectors
                .iter()
                .zip(output_types(graph))
                .map(|(values, ty)| Expr::literal(values.value(0), ty))
                .collect();
            if found.replace(row).is_some() || rows > 1 {
                bail!(TooManyRows, "Result consisted of more than one row");
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// An expression's value, as a literal. It may have subqueries.
    pub(super) fn evaluate(&mut self, value: &ast::Expr) -> Result<Expr> {
        let query = self.binder().bind_value(value)?;
        if let (Operator::Compute(defined), [input]) = (&query.plan.operator, &query.plan.inputs[..])
            && input.inputs.is_empty()
        {
            return Ok(Expr::literal(defined[0].1.value()?, defined[0].1.ty));
        }
        let row = self.only_row(&self.plan(query)?)?;
        Ok(row.and_then(|mut row| row.pop()).unwrap_or(Expr::null(Type::Null)))
    }

    /// A query itself, or the one that a write finds its rows with.
    pub(super) fn read_by(&self, statement: Statement) -> Result<Query> {
        match statement {
            Statement::Query(query, _) => self.binder().bind_query(&query),
            Statement::Change(change) => Ok(self.binder().bind_change(&change)?.0),
            Statement::Insert(ref insert) if let InsertRows::Query(query) = &insert.rows => {
                self.binder().bind_query(query)
            }
            _ => Err(Error::unsupported("EXPLAIN of a statement that reads no table")),
        }
    }

    /// A write is explained by the query that it reads with, and is not carried out.
    pub(super) fn explain(
        &mut self,
        style: ExplainStyle,
        statement: Statement,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let graph = self.plan(self.read_by(statement)?)?;
        let trace = style.analyze.then(|| self.execute(&graph, &mut |_, _| Ok(()))).transpose()?;
        self.report("Query Plan", &explain::plan(&graph, style, self.degree(&graph), trace.as_deref()), sink)
    }

    /// Gives text as a result with a row for each line.
    pub(super) fn report(&mut self, title: &str, text: &str, sink: &mut dyn Sink) -> Result<()> {
        let columns = [Column { report: true, ..Column::new(title, Type::TEXT) }];
        self.give(&columns, text.lines().map(|line| vec![Value::text(line)]).collect(), sink)
    }

    /// Gives a small result whose columns are all text.
    pub(super) fn give(
        &mut self,
        columns: &[Column],
        rows: Vec<Vec<Value>>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let vectors = (0..columns.len())
            .map(|at| Vector::from_values(Family::Bytes, rows.iter().map(|row| &row[at])))
            .collect();
        self.affected = None;
        sink.start(columns)
            .and_then(|()| sink.rows(&Rows { columns, vectors, len: rows.len() }))
            .map_err(undelivered)
    }
}
