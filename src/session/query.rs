//! Plans a bound query, runs it, and sends its rows where they are wanted.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use sqlparser::ast;

use super::{Column, Rows, Run, Sink};
use crate::binder::Context;
use crate::cluster;
use crate::distribute::distribute;
use crate::error::{Error, Result, bail, error};
use crate::expr::Expr;
use crate::files::Outfile;
use crate::optimizer::optimize;
use crate::parser::Destination;
use crate::plan::{JobGraph, Operator, Query};
use crate::scheduler::{self, Settings, TaskState, Trace};
use crate::types::Type;
use crate::vector::{Batch, Vector};

/// Takes a result's rows: a vector for each output, and their length.
pub type Consumer<'a> = &'a mut dyn FnMut(Vec<Vector>, usize) -> Result<()>;

/// The most of a statement's text that its trace keeps.
const TRACED_CHARACTERS: usize = 4096;

pub(super) fn undelivered(cause: std::io::Error) -> Error {
    error!(Interrupted, "The result could not be written: {cause}")
}

pub fn output_types(graph: &JobGraph) -> impl Iterator<Item = Type> {
    graph
        .outputs
        .iter()
        .map(|output| graph.columns[output.id].ty)
}

impl Run<'_> {
    pub(super) fn plan(&self, mut query: Query) -> Result<Arc<JobGraph>> {
        let (variables, servers) = (&self.session.variables, &self.catalog.servers);
        optimize(&mut query, |pass| {
            variables.lists("shoal_disabled_passes", pass)
        })?;
        distribute(
            &mut query,
            servers,
            self.session.database.0.cluster.workers,
            variables.number("shoal_runtime_filters") == 1,
        )?;
        for hint in &query.hints.0 {
            hint.refusal.iter().for_each(|why| {
                self.warn(error!(Hint, "The hint {} is not used: {why}", hint.text))
            });
        }
        Ok(Arc::new(JobGraph::cut(query, servers.clone())))
    }

    pub(super) fn degree(&self, graph: &JobGraph) -> usize {
        graph
            .hints
            .degree()
            .unwrap_or(self.session.variables.number("ob_stmt_parallel_degree"))
    }

    pub(super) fn execute(
        &mut self,
        graph: &Arc<JobGraph>,
        consume: Consumer,
    ) -> Result<Arc<Trace>> {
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
        let (limits, failure_rate) = (
            self.session.limits(self.started),
            variables.share("shoal_task_failure_rate"),
        );
        let statement = cluster::Statement {
            id,
            graph: graph.clone(),
            limits,
            failure_rate,
        };
        let settings = Settings {
            degree: self.degree(graph),
            dynamic_pruning: variables.number("shoal_dynamic_pruning") == 1,
        };
        let mut deliver = |batch: Batch| {
            consume(
                graph
                    .outputs
                    .iter()
                    .map(|output| batch.column(output.id).cloned())
                    .collect::<Result<_>>()?,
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
        let sql = self
            .sql
            .chars()
            .take(if reads_table { TRACED_CHARACTERS } else { 0 })
            .collect();
        let trace = Arc::new(Trace {
            sql,
            state: TaskState::after(&result),
            ..trace
        });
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
                self.session.found_rows = row.is_some().into();
                self.assigned()
                    .lock()
                    .extend(names.into_iter().zip(row.into_iter().flatten()));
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
                let trace =
                    self.execute(&graph, &mut |vectors, rows| file.write(&vectors, rows))?;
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
            let stored = info
                .source
                .as_ref()
                .map(|(table, position)| &table.schema.columns[*position]);
            let padding = stored
                .filter(|column| column.zerofill)
                .map_or(0, |column| column.display_width().into());
            Column {
                padding,
                ..Column::new(&output.name, info.ty)
            }
        };
        let (columns, mut started) = (graph.outputs.iter().map(column).collect::<Vec<_>>(), false);
        let trace = self.execute(graph, &mut |vectors, len| {
            if !std::mem::replace(&mut started, true) {
                sink.start(&columns).map_err(undelivered)?;
            }
            sink.rows(&Rows {
                columns: &columns,
                vectors,
                len,
            })
            .map_err(undelivered)
        })?;
        self.session.found_rows = trace.rows_out() as u64;
        if started {
            Ok(())
        } else {
            sink.start(&columns).map_err(undelivered)
        }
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
        if let (Operator::Compute(defined), [input]) =
            (&query.plan.operator, &query.plan.inputs[..])
            && input.inputs.is_empty()
        {
            return Ok(Expr::literal(defined[0].1.value()?, defined[0].1.ty));
        }
        let row = self.only_row(&self.plan(query)?)?;
        Ok(row
            .and_then(|mut row| row.pop())
            .unwrap_or(Expr::null(Type::Null)))
    }
}
