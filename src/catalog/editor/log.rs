//! What the editors of one statement share: the servers that run their tasks, and the record of what
//! they have done.

use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use parking_lot::{Mutex, MutexGuard};

use super::observer::{MAX_OBSERVED_ROWS, ObservedChange, Observer, RowAction};
use crate::catalog::{LockRequest, PartitionRef, ServerId, Servers, Table};
use crate::storage::RowId;
use crate::vector::Batch;

/// Has a worker of a server run a function.
pub type Dispatcher = Arc<dyn Fn(ServerId, Box<dyn FnOnce() + Send>) + Send + Sync>;

/// Whose rows a statement writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ownership {
    /// Other transactions can see the tables. Rows are locked, and changes await a commit.
    Shared,
    /// The statement has just made the tables, as a definition does, so neither is needed.
    Private,
}

/// The setting of one statement's writes.
pub struct WriteScope {
    pub servers: Servers,
    pub ownership: Ownership,
    pub(super) dispatcher: Dispatcher,
    pub observer: Option<Arc<Mutex<Observer>>>,
    log: Mutex<WriteLog>,
}

impl WriteScope {
    pub fn new(
        servers: Servers,
        ownership: Ownership,
        dispatcher: Dispatcher,
        observer: Option<Arc<Mutex<Observer>>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            servers,
            ownership,
            dispatcher,
            observer,
            log: Mutex::default(),
        })
    }

    /// A scope for writes that are no part of any statement's trace, and run on no server.
    pub fn unrecorded(servers: Servers) -> Arc<Self> {
        let dispatcher: Dispatcher = Arc::new(|_, work| rayon::spawn(work));
        Self::new(servers, Ownership::Private, dispatcher, None)
    }

    pub fn log(&self) -> MutexGuard<'_, WriteLog> {
        self.log.lock()
    }

    /// Shows the observer, if there is one, a change to `rows`.
    pub(super) fn observe(
        &self,
        table: &Table,
        action: RowAction,
        rows: &Batch,
        updated: Option<&Batch>,
    ) {
        let Some(observer) = &self.observer else {
            return;
        };
        observer.lock().changes.push(ObservedChange {
            table: table.schema.clone(),
            action,
            count: rows.rows,
            rows: rows.clone(),
            updated: updated.cloned(),
        });
    }

    /// Does the same for stored rows, which are fetched only if there is an observer.
    pub fn observe_stored(&self, table: &Table, action: RowAction, ids: &[RowId]) {
        let Some(observer) = &self.observer else {
            return;
        };
        if ids.is_empty() {
            return;
        }

        // The ids are in storage order, so the first few would all be in one partition.
        let step = ids.len().div_ceil(MAX_OBSERVED_ROWS);
        let kept: Vec<RowId> = ids.iter().step_by(step).copied().collect();
        observer.lock().changes.push(ObservedChange {
            table: table.schema.clone(),
            action,
            count: ids.len(),
            rows: table.fetch(&kept),
            updated: None,
        });
    }

    /// Returns, once, the AUTO_INCREMENT value that the observer wants the statement to generate.
    pub fn take_insert_id(&self) -> Option<u64> {
        self.observer.as_ref()?.lock().insert_id.take()
    }
}

/// What a statement's writes have done so far. It outlives a failure, because an error counts only if
/// no other transaction has the keys that it is about.
#[derive(Default)]
pub struct WriteLog {
    pub locks: LockRequest,
    /// The work on each partition, by its [identity](PartitionRef::identity), in the order that it began.
    pub partitions: IndexMap<(usize, usize), PartitionWork, foldhash::fast::RandomState>,
}

impl WriteLog {
    pub fn work_on(&mut self, partition: PartitionRef) -> &mut PartitionWork {
        let entry = self.partitions.entry(partition.identity());
        entry.or_insert_with(|| PartitionWork {
            partition,
            added: 0,
            removed: 0,
            locked: 0,
            checked: 0,
            bytes_sent: 0,
            bytes_returned: 0,
            timing: None,
        })
    }
}

/// What one statement did to one partition, besides scanning it.
#[derive(Clone, Debug)]
pub struct PartitionWork {
    pub partition: PartitionRef,
    /// The rows or entries that it added and removed. An update counts as both.
    pub added: usize,
    pub removed: usize,
    /// The rows that it locked, whether or not it went on to change them.
    pub locked: usize,
    /// The keys that it only looked for, to find a conflict or to check a foreign key.
    pub checked: usize,
    /// The logical bytes that went to the partition, and that came back from it.
    pub bytes_sent: usize,
    pub bytes_returned: usize,
    /// It is `None` if the partition's rows were not changed.
    pub timing: Option<Timing>,
}

impl PartitionWork {
    /// Whether the partition has to take part in the commit. A lock is logged as a write is.
    pub fn is_write(&self) -> bool {
        self.added + self.removed + self.locked > 0
    }
}

/// When a partition's tasks ran.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub start: Instant,
    pub end: Instant,
    /// The time within that span for which a task was running.
    pub busy: Duration,
}

impl Timing {
    pub fn since(start: Instant) -> Self {
        let end = Instant::now();
        Self {
            start,
            end,
            busy: end - start,
        }
    }

    pub fn joined_with(self, other: Self) -> Self {
        Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
            busy: self.busy + other.busy,
        }
    }
}
