//! A server's intermediate result manager, which keeps the slices that its tasks have written.
//!
//! A slice is the rows that one task wrote for one reader. It stays on its writer's server until the
//! reading job has finished.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use parking_lot::Mutex;

use super::QueryId;
use super::spill::{SpillFile, SpilledBatch};
use crate::catalog::ServerId;
use crate::error::Result;
use crate::exec::{Consumer, Flow, Reservation, StatementLimits};
use crate::plan::{JobId, QueryColumns};
use crate::vector::Batch;

/// Where a slice is, and how large it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceRef {
    /// The job and the task that wrote it.
    pub job: JobId,
    pub task: usize,
    /// Its number among that task's slices, which is the granule of the task that reads it.
    pub number: usize,
    pub server: ServerId,
    pub rows: usize,
    /// The logical size of its rows, which is what they would take on a network.
    pub bytes: usize,
}

/// Task 1's slice 0 is `s10`. An underscore parts the numbers if either is above 9, as in `s12_3`.
impl fmt::Display for SliceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.task > 9 || self.number > 9 {
            "_"
        } else {
            ""
        };
        write!(f, "s{}{separator}{}", self.task, self.number)
    }
}

enum StoredBatch {
    InMemory(Batch),
    OnDisk(SpilledBatch),
}

#[derive(Default)]
struct Slice {
    batches: Vec<StoredBatch>,
    rows: usize,
    bytes: usize,
}

/// All the slices of one task. They become visible together, so a task that fails leaves nothing.
pub struct TaskSlices {
    /// The slices by their numbers. One that would be empty is never made.
    slices: BTreeMap<usize, Slice>,
    reservation: Reservation,
    /// It is created when the first batch has no room in memory.
    spill_file: Option<SpillFile>,
}

impl TaskSlices {
    pub fn new(limits: &Arc<StatementLimits>) -> Self {
        Self {
            slices: BTreeMap::new(),
            reservation: limits.reserve_in_flight(),
            spill_file: None,
        }
    }

    /// Appends `batch` to a slice: in memory if there is room, and otherwise on disk.
    pub fn write(
        &mut self,
        number: usize,
        batch: Batch,
        columns: &QueryColumns,
        limits: &StatementLimits,
    ) -> Result<()> {
        let slice = self.slices.entry(number).or_default();
        slice.rows += batch.rows;
        slice.bytes += columns.logical_bytes(&batch);

        let memory = batch.memory_bytes();
        if limits.has_room_for_slices(memory) {
            slice.batches.push(StoredBatch::InMemory(batch));
            return self.reservation.grow(memory);
        }

        let file = match &mut self.spill_file {
            Some(file) => file,
            None => self.spill_file.insert(SpillFile::create()?),
        };
        slice.batches.push(StoredBatch::OnDisk(file.write(&batch)?));
        Ok(())
    }

    pub fn spilled_bytes(&self) -> usize {
        self.spill_file.as_ref().map_or(0, SpillFile::len)
    }

    /// A reference to each slice, for the task that wrote them.
    pub fn references(&self, job: JobId, task: usize, server: ServerId) -> Vec<SliceRef> {
        let reference = |(&number, slice): (&usize, &Slice)| SliceRef {
            job,
            task,
            number,
            server,
            rows: slice.rows,
            bytes: slice.bytes,
        };
        self.slices.iter().map(reference).collect()
    }

    /// Pushes the batches of one slice, in the order that they were written.
    pub fn read(&self, number: usize, consumer: Consumer) -> Flow {
        // A task that ran again with RAND() in its plan may not have written the same slices.
        let Some(slice) = self.slices.get(&number) else {
            return Ok(());
        };
        for stored in &slice.batches {
            let batch = match stored {
                StoredBatch::InMemory(batch) => batch.clone(),
                StoredBatch::OnDisk(spilled) => {
                    let file = self
                        .spill_file
                        .as_ref()
                        .expect("a spilled batch has a file");
                    file.read(spilled)?
                }
            };
            consumer(batch)?;
        }
        Ok(())
    }
}

/// The slices that one job has written on one server, by their tasks' numbers.
type JobSlices = foldhash::HashMap<usize, Arc<TaskSlices>>;

#[derive(Default)]
pub struct ResultManager(Mutex<BTreeMap<(QueryId, JobId), JobSlices>>);

impl ResultManager {
    pub fn put(&self, query: QueryId, job: JobId, task: usize, slices: TaskSlices) {
        let mut jobs = self.0.lock();
        jobs.entry((query, job))
            .or_default()
            .insert(task, Arc::new(slices));
    }

    /// All that the writer of `slice` wrote, unless this server has lost it.
    pub fn get(&self, query: QueryId, slice: &SliceRef) -> Option<Arc<TaskSlices>> {
        self.0
            .lock()
            .get(&(query, slice.job))?
            .get(&slice.task)
            .cloned()
    }

    pub fn free(&self, jobs: impl RangeBounds<(QueryId, JobId)>) {
        // Releasing the memory can take a while, so it is done after the lock has been let go.
        let freed: Vec<_> = self.0.lock().extract_if(jobs, |_, _| true).collect();
        drop(freed);
    }

    /// The logical size of all the slices that are kept.
    pub fn bytes(&self) -> usize {
        let jobs = self.0.lock();
        let tasks = jobs.values().flat_map(JobSlices::values);
        tasks
            .flat_map(|task| task.slices.values())
            .map(|slice| slice.bytes)
            .sum()
    }
}
