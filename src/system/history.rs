//! Records of past statements: their traces, shapes, transactions and warnings. Sessions add to these
//! records, and the `sys` tables show them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::digests::Digests;
use crate::cluster::QueryId;
use crate::error::{Error, Result, bail};
use crate::plan::JobGraph;
use crate::scheduler::{Trace, TransactionId, TransactionState, TransactionSummary};

/// The most traces that a database keeps.
const MAX_TRACES: usize = 1000;

/// The most memory that the kept traces may take. The latest trace is kept whatever its size.
const MAX_TRACE_BYTES: usize = 64 << 20;

/// A plan keeps its tables as they were, with any rows that have gone since. So it is dropped once about
/// this many bytes have. A row is taken to be as large as its replacement, and never to be tiny.
const MAX_DISCARDED_BYTES: usize = 16 << 20;
const MIN_ROW_BYTES: usize = 160;

/// Keeping every plan would take a quarter of the time of a stream of lookups by key. So of the plans
/// that need only one server, only so many are kept each second.
const LOCAL_PLANS_PER_SECOND: usize = MAX_TRACES;

/// The most ended transactions that a database keeps.
const MAX_TRANSACTIONS: usize = 10_000;

/// What all of a database's sessions have lately done.
#[derive(Default)]
pub struct History {
    /// The traces, oldest first, the memory that they take, and the number that have been dropped.
    traces: VecDeque<Arc<Trace>>,
    bytes: usize,
    dropped_traces: usize,
    /// The plans of some of those traces, oldest first, and the bytes of rows that have ever been discarded.
    plans: VecDeque<KeptPlan>,
    discarded_bytes: usize,
    /// When the current second began, and the plans for one server that have been kept in it.
    local_plans: Option<(Instant, usize)>,
    ended_transactions: VecDeque<TransactionSummary>,
    active_transactions: BTreeMap<TransactionId, TransactionSummary>,
    pub digests: Digests,
}

struct KeptPlan {
    query: QueryId,
    graph: Arc<JobGraph>,
    /// The traces that had ever been added before its own.
    earlier_traces: usize,
    /// The bytes that had been discarded before its statement ran.
    discarded_bytes: usize,
}

/// What has left the history. Freeing it takes time, so the caller does that after it has unlocked.
#[derive(Default)]
pub struct Evicted {
    _trace: Option<Arc<Trace>>,
    _plan: Option<KeptPlan>,
}

impl History {
    /// Finds a query that any session has lately run, and its plan if that has been kept.
    pub fn trace_and_plan(&self, id: QueryId) -> Result<(Arc<Trace>, Option<Arc<JobGraph>>)> {
        let Some(trace) = self.traces.iter().find(|trace| trace.id == id) else {
            bail!(
                WrongArguments,
                "There is no query {id} among the latest {MAX_TRACES}, which are those in sys.queries"
            );
        };
        let plan = self.plans.iter().find(|plan| plan.query == id);
        Ok((trace.clone(), plan.map(|plan| plan.graph.clone())))
    }

    pub fn transaction(&self, id: TransactionId) -> Option<TransactionSummary> {
        let mut ended = self.ended_transactions.iter().rev();
        let active = self.active_transactions.get(&id);
        active
            .or_else(|| ended.find(|transaction| transaction.id == id))
            .copied()
    }

    /// Notes that rows have been deleted or replaced, and drops the plans that could keep too many.
    pub fn note_discarded(&mut self, rows: usize, new_bytes: usize) -> Evicted {
        self.discarded_bytes += new_bytes.max(rows * MIN_ROW_BYTES);
        let mut evicted = Evicted::default();
        while let Some(oldest) = self.plans.front()
            && (self.discarded_bytes - oldest.discarded_bytes > MAX_DISCARDED_BYTES
                || oldest.earlier_traces < self.dropped_traces)
        {
            evicted._plan = self.plans.pop_front();
        }
        evicted
    }

    /// Drops every plan, and so frees the old rows that only plans have kept.
    #[cfg(feature = "cli")]
    pub fn drop_plans(&mut self) {
        self.plans.clear();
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
    pub fn add_trace(&mut self, graph: &Arc<JobGraph>, trace: Arc<Trace>, now: Instant) -> Evicted {
        let is_local = graph.jobs.len() == 1 && trace.footprint.server_count <= 1;
        if !is_local || self.admit_local_plan(now) {
            self.plans.push_back(KeptPlan {
                query: trace.id,
                graph: graph.clone(),
                earlier_traces: self.dropped_traces + self.traces.len(),
                discarded_bytes: self.discarded_bytes,
            });
        }

        let mut removed_rows = 0;
        let mut replacing_bytes = 0;
        for write in trace.writes.iter().filter(|write| write.work.removed > 0) {
            removed_rows += write.work.removed;
            replacing_bytes += write.work.bytes_sent;
        }
        self.bytes += trace.memory();
        self.traces.push_back(trace);
        let mut evicted_trace = None;
        while self.is_over_limit() {
            let oldest = self.traces.pop_front().expect("the history is not empty");
            self.bytes -= oldest.memory();
            self.dropped_traces += 1;
            evicted_trace = Some(oldest);
        }
        Evicted {
            _trace: evicted_trace,
            ..self.note_discarded(removed_rows, replacing_bytes)
        }
    }

    /// Counts a plan against [`LOCAL_PLANS_PER_SECOND`], and returns whether it may be kept.
    fn admit_local_plan(&mut self, now: Instant) -> bool {
        self.local_plans
            .take_if(|(since, _)| now.duration_since(*since) >= Duration::from_secs(1));
        let (_, count) = self.local_plans.get_or_insert((now, 0));
        *count += 1;
        *count <= LOCAL_PLANS_PER_SECOND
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
