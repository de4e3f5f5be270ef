//! Records of past statements: their traces, shapes, transactions and warnings. Sessions add to these
//! records, and the `sys` tables show them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::digests::Digests;
use crate::cluster::QueryId;
use crate::error::{Error, Result, bail};
use crate::plan::JobGraph;
use crate::scheduler::{Trace, TransactionId, TransactionState, TransactionSummary};

/// The most traces that a database keeps.
const MAX_TRACES: usize = 1000;

/// The most memory that the kept traces may take. The latest trace is kept whatever its size.
const MAX_TRACE_BYTES: usize = 64 << 20;

/// A plan keeps its tables as they were, with any rows that have gone since. So it is dropped once this
/// many rows have.
const MAX_DISCARDED_ROWS: usize = 100_000;

/// The most ended transactions that a database keeps.
const MAX_TRANSACTIONS: usize = 10_000;

/// What all of a database's sessions have lately done.
#[derive(Default)]
pub struct History {
    /// The traces, oldest first, and the memory that they take.
    traces: VecDeque<Arc<Trace>>,
    bytes: usize,
    /// The plans of the latest of those traces, oldest first, and the rows that have ever been discarded.
    plans: VecDeque<KeptPlan>,
    discarded_rows: usize,
    ended_transactions: VecDeque<TransactionSummary>,
    active_transactions: BTreeMap<TransactionId, TransactionSummary>,
    pub digests: Digests,
}

struct KeptPlan {
    query: QueryId,
    graph: Arc<JobGraph>,
    /// The rows that had been discarded before its statement ran.
    discarded_rows: usize,
}

impl History {
    /// Finds a query that any session has lately run.
    pub fn plan_and_trace(&self, id: QueryId) -> Result<(Arc<JobGraph>, Arc<Trace>)> {
        let Some(trace) = self.traces.iter().find(|trace| trace.id == id) else {
            bail!(
                WrongArguments,
                "There is no query {id} in sys.queries, which has only the latest"
            );
        };
        let Some(plan) = self.plans.iter().find(|plan| plan.query == id) else {
            bail!(
                WrongArguments,
                "The plan of query {id} is gone, since many rows have changed; its figures are still in the sys tables"
            );
        };
        Ok((plan.graph.clone(), trace.clone()))
    }

    pub fn transaction(&self, id: TransactionId) -> Option<TransactionSummary> {
        let mut ended = self.ended_transactions.iter().rev();
        let active = self.active_transactions.get(&id);
        active
            .or_else(|| ended.find(|transaction| transaction.id == id))
            .copied()
    }

    /// Notes that rows have been deleted or replaced, and drops the plans that could keep too many.
    pub fn note_discarded_rows(&mut self, rows: usize) {
        self.discarded_rows += rows;
        while let Some(oldest) = self.plans.front()
            && (self.discarded_rows - oldest.discarded_rows > MAX_DISCARDED_ROWS
                || self.plans.len() > self.traces.len())
        {
            self.plans.pop_front();
        }
    }

    /// Adds a transaction, or brings it up to date.
    pub fn record_transaction(&mut self, transaction: TransactionSummary) {
        if transaction.state == TransactionState::Active {
            self.active_transactions.insert(transaction.id, transaction);
            return;
        }
        self.active_transactions.remove(&transaction.id);
        if self.ended_transactions.len() == MAX_TRANSACTIONS {
            self.ended_transactions.pop_front();
        }
        self.ended_transactions.push_back(transaction);
    }

    /// Lists the latest transactions, in the order of their ids.
    pub(super) fn transactions(&self) -> Vec<TransactionSummary> {
        let ended = self.ended_transactions.iter();
        let mut all: Vec<_> = ended
            .chain(self.active_transactions.values())
            .copied()
            .collect();
        all.sort_unstable_by_key(|transaction| transaction.id);
        all
    }

    /// Adds a trace, and drops the oldest ones until the history is within its limits.
    pub fn add_trace(&mut self, graph: &Arc<JobGraph>, trace: Arc<Trace>) {
        self.plans.push_back(KeptPlan {
            query: trace.id,
            graph: graph.clone(),
            discarded_rows: self.discarded_rows,
        });
        let removed_rows = trace.writes.iter().map(|write| write.work.removed).sum();
        self.bytes += trace.memory();
        self.traces.push_back(trace);
        while self.is_over_limit() {
            let oldest = self.traces.pop_front().expect("the history is not empty");
            self.bytes -= oldest.memory();
        }
        self.note_discarded_rows(removed_rows);
    }

    fn is_over_limit(&self) -> bool {
        let count = self.traces.len();
        count > MAX_TRACES || (self.bytes > MAX_TRACE_BYTES && count > 1)
    }

    /// Copies the list, so that the caller need not hold the history's lock while it reads.
    pub(super) fn traces(&self) -> Vec<Arc<Trace>> {
        self.traces.iter().cloned().collect()
    }
}

/// A row of SHOW WARNINGS.
pub struct Diagnostic {
    pub severity: Severity,
    pub error: Error,
}

/// Says whether a [`Diagnostic`] made its statement fail.
#[derive(Clone, Copy)]
pub enum Severity {
    Warning,
    Error,
}

impl Severity {
    /// Returns the text of the `Level` column.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Warning => "Warning",
            Self::Error => "Error",
        }
    }
}
