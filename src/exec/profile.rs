//! Measures what each operator does in one task.
//!
//! The clock is read whenever a batch passes from one operator to another, so an operator's time is
//! its own, without that of its inputs or its parent.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::plan::OperatorId;

pub type Profile = BTreeMap<OperatorId, OperatorStats>;

/// What one operator did, in one task or in all.
#[derive(Clone, Debug, Default)]
pub struct OperatorStats {
    /// The rows that it gave.
    pub rows: usize,
    pub time: Duration,
    /// The most bytes that it held in any one task.
    pub memory: usize,
    /// For a scan, the rows that it read, which leaves out the chunks that it skipped.
    pub scanned: usize,
    /// For a scan, the rows that runtime filters dropped.
    pub filtered: usize,
    /// For an `EXCHANGE IN`, the bytes that it read from its own server, and from others.
    pub bytes_local: usize,
    pub bytes_remote: usize,
}

impl OperatorStats {
    /// Adds the figures of another task.
    pub fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        self.time += other.time;
        self.memory = self.memory.max(other.memory);
        self.scanned += other.scanned;
        self.filtered += other.filtered;
        self.bytes_local += other.bytes_local;
        self.bytes_remote += other.bytes_remote;
    }
}

/// Works like a chess clock: one operator's time runs at any moment.
pub(super) struct Profiler {
    profile: RefCell<Profile>,
    running: Cell<Option<OperatorId>>,
    running_since: Cell<Instant>,
}

impl Profiler {
    pub fn new() -> Self {
        Self {
            profile: RefCell::default(),
            running: Cell::new(None),
            running_since: Cell::new(Instant::now()),
        }
    }

    pub fn record(&self, operator: OperatorId, change: impl FnOnce(&mut OperatorStats)) {
        change(self.profile.borrow_mut().entry(operator).or_default());
    }

    /// Starts the clock of `next`, and returns the operator whose clock it has stopped.
    pub fn switch_to(&self, next: Option<OperatorId>) -> Option<OperatorId> {
        let previous = self.running.replace(next);
        if previous != next {
            let now = Instant::now();
            if let Some(operator) = previous {
                self.record(operator, |stats| {
                    stats.time += now - self.running_since.get()
                });
            }
            self.running_since.set(now);
        }
        previous
    }

    pub fn finish(self) -> Profile {
        self.profile.into_inner()
    }
}
