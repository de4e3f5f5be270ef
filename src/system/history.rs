//! Records of past statements: their traces and their warnings. Sessions add to these records, and
//! the `sys` tables show them.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::error::Error;
use crate::scheduler::Trace;

/// The most traces that a database keeps.
const MAX_TRACES: usize = 1000;

/// The most memory that the kept traces may take. The latest trace is kept whatever its size.
const MAX_TRACE_BYTES: usize = 64 << 20;

/// The latest traces of all of a database's sessions, oldest first.
#[derive(Default)]
pub struct TraceHistory {
    traces: VecDeque<Arc<Trace>>,
    /// The memory that `traces` take.
    bytes: usize,
}

impl TraceHistory {
    /// Adds a trace, and drops the oldest ones until the history is within its limits.
    pub fn add(&mut self, trace: Arc<Trace>) {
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
    pub(super) fn to_vec(&self) -> Vec<Arc<Trace>> {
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
