//! Completes a statement's traces once it has ended, and adds them to its transaction and to the
//! database's history.

use std::sync::Arc;

use super::statement::Outcome;
use super::{LastQuery, RunningStatement};
use crate::error::Result;
use crate::parser::write_shape;
use crate::plan::JobGraph;
use crate::scheduler::{CommitKind, TaskState, Trace};

/// The most bytes of a statement's text that its trace keeps.
const TRACED_BYTES: usize = 4096;

/// A query of the running statement, whose trace still lacks what only the statement's end can tell.
pub struct RanQuery {
    pub graph: Arc<JobGraph>,
    pub trace: Trace,
}

impl RunningStatement<'_> {
    /// Completes the traces, and adds them to the transaction. This comes before any commit.
    pub fn complete_traces(&mut self, result: &Result<Outcome>) -> Vec<Arc<Trace>> {
        let mut queries = std::mem::take(&mut self.queries);
        let Some(last) = queries.last_mut() else {
            return Vec::new();
        };
        self.add_writes(last, result);

        let session = &mut *self.session;
        let transaction = session.transaction_id();
        session.transaction.trace.statements += 1;
        session.last_transaction = None;
        match &self.cached_plan {
            Some(cached) => session.shape.clone_from(&cached.shape),
            None => write_shape(self.sql, &mut session.shape),
        }
        let mut history = session.database.shared.history.lock();
        let digest = history
            .digests
            .shape(&session.shape, self.sql)
            .digest
            .clone();

        let commit_before = session.transaction.trace.commit_kind();
        let mut traces = Vec::new();
        let mut evicted = None;
        let mut last_query = None;
        for RanQuery { graph, mut trace } in queries {
            trace.sql = self.sql[..self.sql.floor_char_boundary(TRACED_BYTES)].into();
            trace.is_cached = self.cached_plan.is_some();
            trace.session = session.id;
            trace.transaction = transaction;
            trace.digest = digest.clone();
            trace.measure_footprint(&graph);

            let trace = Arc::new(trace);
            evicted = Some(history.add_trace(&graph, trace.clone(), session.effort.started));
            session.transaction.trace.add(&trace, &graph.servers);
            traces.push(trace.clone());
            last_query = Some(LastQuery { graph, trace });
        }
        let commit_after = session.transaction.trace.commit_kind();
        session.effort.made_two_phase =
            commit_after == CommitKind::TwoPhase && commit_before != commit_after;
        if !session.commits_each_statement() {
            history.record_transaction(session.transaction.trace.summary());
        }

        // Other sessions need not wait while plans are freed.
        drop(history);
        drop(evicted);
        session.last_query = last_query;
        traces
    }

    /// Adds the statement's writes and locks to the trace of its last query, which they followed.
    fn add_writes(&self, query: &mut RanQuery, result: &Result<Outcome>) {
        let Some(scope) = &self.write_scope else {
            return;
        };
        if self.is_definition {
            return;
        }
        let RanQuery { graph, trace } = query;
        let effort = &self.session.effort;
        trace.state = TaskState::after(result);
        trace.lock_wait_us = effort.lock_wait.as_micros() as u64;
        trace.restarts = effort.restarts;
        for work in std::mem::take(&mut scope.log().partitions).into_values() {
            trace.add_write(graph, work, effort.started);
        }

        let rows_out = match (graph.write(), result) {
            (Some(_), Ok(Outcome::Affected(rows))) => *rows as usize,
            (Some(_), _) => 0,
            (None, _) => trace.rows_out(),
        };
        trace.end_write(self.limits.elapsed_us(), rows_out);

        // The rows of VALUES or of a file have passed through no operator that could count them.
        if graph.operator_count == 2 && self.given_rows > 0 && graph.scans().is_empty() {
            for operator in &mut trace.operators {
                operator.rows = self.given_rows;
            }
        }
    }

    /// Adds the statement to the totals for its shape. A definition has none, since few are alike.
    pub fn add_to_digest(&mut self, traces: &[Arc<Trace>], result: &Result<Outcome>) {
        if self.is_definition && traces.is_empty() {
            return;
        }
        let session = &mut *self.session;
        if traces.is_empty() {
            write_shape(self.sql, &mut session.shape);
        }

        let mut history = session.database.shared.history.lock();
        let totals = &mut history.digests.shape(&session.shape, self.sql).totals;
        totals.executions += 1;
        totals.errors += usize::from(result.is_err());
        totals.elapsed_us += self.limits.elapsed_us();
        totals.rows_out += traces.last().map_or(0, |trace| trace.rows_out());
        totals.round_trips += session.effort.commit_round_trips;
        totals.two_phase_commits += usize::from(session.effort.made_two_phase);
        for trace in traces {
            totals.server_count += trace.footprint.server_count;
            totals.partition_count += trace.footprint.partition_count;
            totals.round_trips += trace.footprint.round_trips;
            totals.bytes_remote += trace.bytes_remote();
        }
    }
}
