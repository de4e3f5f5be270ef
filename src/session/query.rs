//! Plans a bound query and runs it. Nothing else in a session calls the optimizer, the distributor or
//! the scheduler. A statement that finds its plan in the cache comes here only to run it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::RunningStatement;
use super::record::RanQuery;
use crate::binder::Context;
use crate::cluster::{QueryId, RunningQuery};
use crate::distribute::{add_px_operators, add_runtime_filters, distribute};
use crate::error::{Result, bail, error};
use crate::exec::Staged;
use crate::expr::Expr;
use crate::optimizer::optimize;
use crate::plan::{Hints, JobGraph, Operator, Plan, PlanRules, Query, Write};
use crate::scheduler::{self, Settings, TaskState, Trace};
use crate::types::Type;
use crate::vector::{Batch, Vector};
use crate::write::RowConsumer;

/// The id of every query that needs no id of its own. The ids that are given out never reach it.
const SHARED_QUERY_ID: QueryId = u64::MAX / 2;

impl RunningStatement<'_> {
    /// Optimizes a query, distributes it over the servers, and cuts it into jobs. The `write`
    /// operator, if there is one, goes on top.
    pub fn plan_query(&self, mut query: Query, write: Option<Write>) -> Result<Arc<JobGraph>> {
        let variables = &self.session.variables;
        let workers = self.session.database.shared.cluster.workers;

        query.rules = PlanRules::new(variables.model(), self.parallel_degree(&query.hints));
        for expr in query.plan.all_exprs_mut() {
            expr.fold_truncating_casts(&self.truncations)?;
        }
        optimize(&mut query, |pass| variables.is_pass_disabled(pass))?;
        let route = self.route(&query, write.as_ref());
        if let Some(mut write) = write {
            if variables.foreign_key_checks() {
                write.note_foreign_keys(&self.catalog);
            }
            let rows = query.plan;
            query.plan = Plan {
                estimated_rows: rows.estimated_rows,
                output: rows.output.clone(),
                ..Plan::new(Operator::Write(write), vec![rows])
            };
        }
        let servers = self.catalog.servers.rooted_at(route.root);
        let mut plan = distribute(&mut query, &servers, workers)?;
        if variables.runtime_filters() {
            add_runtime_filters(&mut plan, &query.columns, query.rules);
        }
        if query.rules.is_ob4() {
            add_px_operators(&mut plan, query.rules);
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
            servers,
            workers,
            route.arrival,
        )))
    }

    /// Returns how many of a query's tasks may run at once. A hint overrides the session's setting.
    pub fn parallel_degree(&self, hints: &Hints) -> usize {
        hints
            .degree()
            .unwrap_or(self.session.variables.parallel_degree())
    }

    pub fn next_query_id(&self) -> QueryId {
        let next_id = &self.session.database.shared.next_query_id;
        next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Runs a planned query, and gives its rows to `consume`. If the query reads a table or a file, or
    /// writes, its trace is kept, whether or not it succeeds.
    pub fn run_query(&mut self, graph: &Arc<JobGraph>, consume: RowConsumer) -> Result<()> {
        self.run_and_trace(graph, consume, |_| ())
    }

    /// Works like [`Self::run_query`], and returns what `read_trace` makes of the query's trace.
    pub fn run_and_trace<T>(
        &mut self,
        graph: &Arc<JobGraph>,
        consume: RowConsumer,
        read_trace: impl FnOnce(&Trace) -> T,
    ) -> Result<T> {
        // Rows that are to be locked are held back, since the query may have to start again.
        let locks_rows = has_operator(graph, |operator| matches!(operator, Operator::Lock(_)));
        if locks_rows {
            self.prepare_to_lock()?;
        }
        let mut held_back = Vec::new();
        let mut deliver = |batch: Batch| {
            if locks_rows {
                held_back.push(batch);
                return Ok(());
            }
            consume(output_vectors(graph, &batch)?, batch.rows)
        };

        let keeps_trace = has_operator(graph, |operator| {
            matches!(
                operator,
                Operator::Scan(_) | Operator::File(_) | Operator::Write(_)
            )
        });
        let (staged, trace) = self.schedule(graph, keeps_trace, &mut deliver);
        let answer = read_trace(&trace);
        if keeps_trace {
            let graph = graph.clone();
            self.queries.push(RanQuery { graph, trace });
        }

        let staged = staged?;
        self.lock_staged(staged.locks)?;
        for batch in held_back.into_iter().chain(staged.rows) {
            consume(output_vectors(graph, &batch)?, batch.rows)?;
        }
        Ok(answer)
    }

    /// Has the scheduler run a query. It has limits of its own, but its time counts from the
    /// statement's start.
    fn schedule(
        &mut self,
        graph: &Arc<JobGraph>,
        keeps_trace: bool,
        deliver: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> (Result<Staged>, Trace) {
        // A query whose trace is not kept needs an id only if it has slices to keep apart.
        let id = if keeps_trace || graph.jobs.len() > 1 {
            self.next_query_id()
        } else {
            SHARED_QUERY_ID
        };
        let variables = &self.session.variables;
        let query = RunningQuery {
            id,
            graph: graph.clone(),
            limits: Arc::new(self.session.limits(self.limits.started)),
            failure_rate: variables.task_failure_rate(),
        };
        let settings = Settings {
            degree: self.parallel_degree(&graph.hints),
            dynamic_pruning: variables.dynamic_pruning(),
            channel_batches: variables.channel_batches(),
            server_target: variables.parallel_servers_target(),
        };

        // The result of a statement that was forwarded has to go back the same way.
        let is_forwarded = graph.arrival.server != graph.servers.root();
        let mut forwarded_bytes = 0;
        let mut deliver_kept = |batch: Batch| {
            let kept = match &mut self.counting_limit {
                Some(limit) => limit.apply(&batch),
                None => Some(batch),
            };
            let Some(batch) = kept else {
                return Ok(());
            };
            if is_forwarded {
                forwarded_bytes += graph.columns.logical_bytes(&batch);
            }
            deliver(batch)
        };
        let cluster = &self.session.database.shared.cluster;
        let progress = &self.session.monitor.progress;
        let (result, mut trace) =
            scheduler::run(cluster, query, settings, progress, &mut deliver_kept);

        trace.state = TaskState::after(&result);
        if forwarded_bytes > 0 {
            trace.forwarded_bytes = forwarded_bytes;
            let way_back = (graph.servers.root(), graph.arrival.server);
            *trace.traffic.entry(way_back).or_default() += forwarded_bytes;
        }
        (result, trace)
    }

    /// Runs a query that may have at most one row, and returns that row as literals.
    pub fn single_row(&mut self, graph: &Arc<JobGraph>) -> Result<Option<Vec<Expr>>> {
        let mut found: Option<Vec<Expr>> = None;
        self.run_query(graph, &mut |vectors, rows| {
            if found.is_some() || rows > 1 {
                bail!(TooManyRows, "Result consisted of more than one row");
            }
            let literals = vectors
                .iter()
                .zip(graph.outputs.iter())
                .map(|(values, output)| {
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

        let graph = self.plan_query(query, None)?;
        let value = self.single_row(&graph)?.and_then(|mut row| row.pop());
        Ok(value.unwrap_or(Expr::null(Type::Null)))
    }
}

fn has_operator(graph: &JobGraph, is_wanted: impl Fn(&Operator) -> bool) -> bool {
    let mut found = false;
    for job in &graph.jobs {
        job.plan.visit(&mut |plan| {
            found |= is_wanted(&plan.operator);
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
