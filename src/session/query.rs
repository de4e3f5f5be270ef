//! Plans a bound query and runs it. Every statement that reads rows comes through here, and nothing
//! else in a session calls the optimizer, the distributor or the scheduler.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{LastQuery, RunningStatement};
use crate::binder::Context;
use crate::cluster::{QueryId, RunningQuery};
use crate::distribute::{add_runtime_filters, distribute};
use crate::error::{Result, bail, error};
use crate::expr::Expr;
use crate::optimizer::optimize;
use crate::plan::{JobGraph, Operator, Plan, Query};
use crate::scheduler::{self, Settings, TaskState, Trace};
use crate::types::Type;
use crate::vector::{Batch, Vector};
use crate::write::RowConsumer;

/// The most characters of a statement's text that its trace keeps.
const TRACED_CHARACTERS: usize = 4096;

/// The id of every query that needs no id of its own. The ids that are given out never reach it.
const SHARED_QUERY_ID: QueryId = u64::MAX / 2;

impl RunningStatement<'_> {
    /// Optimizes a query, distributes it over the servers, and cuts it into jobs.
    pub fn plan_query(&self, mut query: Query) -> Result<Arc<JobGraph>> {
        let variables = &self.session.variables;
        let servers = &self.catalog.servers;
        let workers = self.session.database.shared.cluster.workers;

        for expr in query.plan.all_exprs_mut() {
            expr.fold_truncating_casts(&self.truncations)?;
        }
        optimize(&mut query, |pass| variables.is_pass_disabled(pass))?;
        let mut plan = distribute(&mut query, servers, workers)?;
        if variables.runtime_filters() {
            add_runtime_filters(&mut plan, &query.columns);
        }

        // From here on the casts see only real rows, so what they find is worth reporting.
        let parts = plan.temp_tables.iter_mut().chain([&mut plan.plan]);
        for expr in parts.flat_map(Plan::all_exprs_mut) {
            expr.watch_casts(&self.truncations);
        }

        for hint in &query.hints.0 {
            if let Some(reason) = &hint.refusal {
                self.warn(error!(Hint, "The hint {} is not used: {reason}", hint.text));
            }
        }
        Ok(Arc::new(JobGraph::cut(
            plan,
            query,
            servers.clone(),
            workers,
        )))
    }

    /// Returns how many of a query's tasks may run at once. A hint overrides the session's setting.
    pub fn parallel_degree(&self, graph: &JobGraph) -> usize {
        let hinted = graph.hints.degree();
        hinted.unwrap_or(self.session.variables.parallel_degree())
    }

    /// Runs a planned query, gives its rows to `consume`, and returns its trace. If the query reads
    /// a table or a file, the trace is also kept, whether or not the query succeeds.
    pub fn run_query(&mut self, graph: &Arc<JobGraph>, consume: RowConsumer) -> Result<Arc<Trace>> {
        let shared = &self.session.database.shared;
        let variables = &self.session.variables;

        // A query whose trace is not kept needs an id only if it has slices to keep apart.
        let keeps_trace = reads_table_or_file(graph);
        let id = if keeps_trace || graph.jobs.len() > 1 {
            shared.next_query_id.fetch_add(1, Ordering::Relaxed)
        } else {
            SHARED_QUERY_ID
        };

        // Run it. The query has limits of its own, but its time counts from the statement's start.
        let query = RunningQuery {
            id,
            graph: graph.clone(),
            limits: Arc::new(self.session.limits(self.limits.started)),
            failure_rate: variables.task_failure_rate(),
        };
        let settings = Settings {
            degree: self.parallel_degree(graph),
            dynamic_pruning: variables.dynamic_pruning(),
        };
        let progress = &self.session.monitor.progress;
        let mut deliver = |batch: Batch| {
            let kept = match &mut self.counting_limit {
                Some(limit) => limit.apply(&batch),
                None => Some(batch),
            };
            match kept {
                Some(batch) => consume(output_vectors(graph, &batch)?, batch.rows),
                None => Ok(()),
            }
        };
        let (result, mut trace) =
            scheduler::run(&shared.cluster, query, settings, progress, &mut deliver);

        // Complete the trace, and keep it for `sys` and SHOW TRACE.
        trace.state = TaskState::after(&result);
        if keeps_trace {
            trace.sql = self.sql.chars().take(TRACED_CHARACTERS).collect();
        }
        let trace = Arc::new(trace);
        if keeps_trace {
            shared.traces.lock().add(trace.clone());
            self.session.last_query = Some(LastQuery {
                graph: graph.clone(),
                trace: trace.clone(),
            });
        }
        result.map(|()| trace)
    }

    /// Runs a query that may have at most one row, and returns that row as literals.
    pub fn single_row(&mut self, graph: &Arc<JobGraph>) -> Result<Option<Vec<Expr>>> {
        let mut found: Option<Vec<Expr>> = None;
        self.run_query(graph, &mut |vectors, rows| {
            if found.is_some() || rows > 1 {
                bail!(TooManyRows, "Result consisted of more than one row");
            }
            let literals = vectors.iter().zip(&graph.outputs).map(|(values, output)| {
                Expr::literal(values.value(0), graph.columns[output.id].ty)
            });
            found = Some(literals.collect());
            Ok(())
        })?;
        Ok(found)
    }

    /// Returns the value of a bound `SELECT value`, as a literal.
    pub fn scalar_result(&mut self, query: Query) -> Result<Expr> {
        // An expression with no subquery is evaluated on the spot, without planning.
        if let Operator::Compute(computed) = &query.plan.operator
            && let [input] = &query.plan.inputs[..]
            && input.inputs.is_empty()
        {
            let mut value = computed[0].value.clone();
            value.watch_casts(&self.truncations);
            return Ok(Expr::literal(value.evaluate_once()?, value.ty));
        }

        let graph = self.plan_query(query)?;
        let value = self.single_row(&graph)?.and_then(|mut row| row.pop());
        Ok(value.unwrap_or(Expr::null(Type::Null)))
    }
}

fn reads_table_or_file(graph: &JobGraph) -> bool {
    let mut found = false;
    for job in &graph.jobs {
        job.plan.visit(&mut |plan| {
            found |= matches!(plan.operator, Operator::Scan(_) | Operator::File(_));
        });
    }
    found
}

/// Picks the query's output columns, in order, out of a batch from its root job.
fn output_vectors(graph: &JobGraph, batch: &Batch) -> Result<Vec<Vector>> {
    let outputs = graph.outputs.iter();
    outputs
        .map(|output| batch.column(output.id).cloned())
        .collect()
}
