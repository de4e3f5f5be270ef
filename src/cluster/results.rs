//! A server's intermediate result manager: the slices that its tasks wrote.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use parking_lot::Mutex;

use super::QueryId;
use super::spill::{SpillFile, Spilled};
use crate::catalog::ServerId;
use crate::error::Result;
use crate::exec::{Flow, Held, Limits, Sink};
use crate::plan::{Columns, JobId};
use crate::vector::Batch;

/// Where a slice is, and how large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceRef {
    pub job: JobId,
    pub task: usize,
    pub number: usize,
    pub server: ServerId,
    pub rows: usize,
    /// The logical size of its rows.
    pub bytes: usize,
}

impl fmt::Display for SliceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.task > 9 || self.number > 9 {
            "_"
        } else {
            ""
        };
        write!(f, "s{}{gap}{}", self.task, self.number)
    }
}

enum Piece {
    InMemory(Batch),
    OnDisk(Spilled),
}

#[derive(Default)]
struct Slice {
    pieces: Vec<Piece>,
    rows: usize,
    bytes: usize,
}

/// All that one task wrote. It becomes visible whole, so a task that fails leaves nothing.
pub struct TaskSlices {
    slices: BTreeMap<usize, Slice>,
    held: Held,
    file: Option<SpillFile>,
}

impl TaskSlices {
    pub fn new(limits: &Arc<Limits>) -> Self {
        Self {
            slices: BTreeMap::new(),
            held: limits.hold(),
            file: None,
        }
    }

    pub fn write(
        &mut self,
        number: usize,
        batch: Batch,
        columns: &Columns,
        limits: &Limits,
    ) -> Result<()> {
        let (slice, memory) = (self.slices.entry(number).or_default(), batch.memory());
        slice.rows += batch.rows;
        slice.bytes += batch
            .columns()
            .map(|(id, values)| values.logical_bytes(columns[id].ty))
            .sum::<usize>();
        if limits.has_room_for_slices(memory) {
            slice.pieces.push(Piece::InMemory(batch));
            return self.held.resize(self.held.bytes() + memory);
        }
        let file = self.file.take().map_or_else(SpillFile::create, Ok)?;
        slice
            .pieces
            .push(Piece::OnDisk(self.file.insert(file).write(&batch)?));
        Ok(())
    }

    pub fn spilled_bytes(&self) -> usize {
        self.file.as_ref().map_or(0, SpillFile::len)
    }

    /// Empty slices are never made, so there is no reference to one.
    pub fn references(&self, job: JobId, task: usize, server: ServerId) -> Vec<SliceRef> {
        self.slices
            .iter()
            .map(|(&number, slice)| SliceRef {
                job,
                task,
                number,
                server,
                rows: slice.rows,
                bytes: slice.bytes,
            })
            .collect()
    }

    pub fn read(&self, number: usize, sink: Sink) -> Flow {
        self.slices
            .get(&number)
            .into_iter()
            .flat_map(|slice| &slice.pieces)
            .try_for_each(|piece| match (piece, &self.file) {
                (Piece::InMemory(batch), _) => sink(batch.clone()),
                (Piece::OnDisk(place), file) => {
                    file.iter().try_for_each(|file| sink(file.read(place)?))
                }
            })
    }
}

type ByTask = foldhash::HashMap<usize, Arc<TaskSlices>>;

#[derive(Default)]
pub struct ResultManager(Mutex<BTreeMap<(QueryId, JobId), ByTask>>);

impl ResultManager {
    pub fn put(&self, query: QueryId, job: JobId, task: usize, slices: TaskSlices) {
        self.0
            .lock()
            .entry((query, job))
            .or_default()
            .insert(task, Arc::new(slices));
    }

    pub fn get(&self, query: QueryId, slice: &SliceRef) -> Option<Arc<TaskSlices>> {
        self.0
            .lock()
            .get(&(query, slice.job))?
            .get(&slice.task)
            .cloned()
    }

    pub fn free(&self, jobs: impl RangeBounds<(QueryId, JobId)>) {
        let freed: Vec<_> = self.0.lock().extract_if(jobs, |_, _| true).collect();
        drop(freed);
    }

    pub fn bytes(&self) -> usize {
        self.0
            .lock()
            .values()
            .flat_map(ByTask::values)
            .flat_map(|task| task.slices.values())
            .map(|slice| slice.bytes)
            .sum()
    }
}
