//! Records of past statements: their traces, shapes, transactions and warnings. Sessions add to these
//! records, and the `sys` tables show them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::digests::Digests;
use crate::error::Error;
use crate::scheduler::{Trace, TransactionId, TransactionState, TransactionSummary};

/// The most traces that a database keeps.
const MAX_TRACES: usize = 1000;

/// The most memory that the kept traces may take. The latest trace is kept whatever its size.
const MAX_TRACE_BYTES: usize = 64 << 20;

/// The most ended transactions that a database keeps.
const MAX_TRANSACTIONS: usize = 10_000;

/// What all of a database's sessions have lately done.
#[derive(Default)]
pub struct History {
    /// The traces, oldest first, and the memory that they take.
    traces: VecDeque<Arc<Trace>>,
    bytes: usize,
    ended_transactions: VecDeque<TransactionSummary>,
    active_transactions: BTreeMap<TransactionId, TransactionSummary>,
    pub digests: Digests,
}

impl History {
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
    pub fn add_trace(&mut self, trace: Arc<Trace>) {
        self.bytes += trace.memory();
        self.traces.push_back(trace);
        while self.is_over_limit() {
            let oldest = self.traces.pop_front().expect("the history is not empty");
            self.bytes -= oldest.memory();
        }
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
