//! What each operator did. The clock is read as each batch passes from one operator to another,
//! so an operator's time is its own, without its inputs'.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::plan::OperatorId;

pub type Profile = BTreeMap<OperatorId, OperatorStats>;

#[derive(Clone, Debug, Default)]
pub struct OperatorStats {
    pub rows: usize,
    pub time: Duration,
    /// The most that one task held.
    pub memory: usize,
    /// For a scan: the rows of the chunks that it read, and those that runtime filters dropped.
    pub scanned: usize,
    pub filtered: usize,
    /// For an `EXCHANGE IN`.
    pub bytes_local: usize,
    pub bytes_remote: usize,
}

impl OperatorStats {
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

pub(super) struct Profiler {
    profile: RefCell<Profile>,
    current: Cell<Option<OperatorId>>,
    since: Cell<Instant>,
}

impl Profiler {
    pub fn new() -> Self {
        Self {
            profile: RefCell::default(),
            current: Cell::new(None),
            since: Cell::new(Instant::now()),
        }
    }

    pub fn record(&self, operator: OperatorId, change: impl FnOnce(&mut OperatorStats)) {
        change(self.profile.borrow_mut().entry(operator).or_default());
    }

    /// Starts the clock of `next`, and gives the operator whose clock was running.
    pub fn switch(&self, next: Option<OperatorId>) -> Option<OperatorId> {
        let previous = self.current.replace(next);
        if previous != next {
            let now = Instant::now();
            let time = now - self.since.replace(now);
            previous
                .into_iter()
                .for_each(|operator| self.record(operator, |stats| stats.time += time));
        }
        previous
    }

    pub fn finish(self) -> Profile {
        self.profile.into_inner()
    }
}
