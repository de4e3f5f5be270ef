//! A write task: all of a statement's changes to one partition, which the partition's leader makes.

use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;

use super::log::{Timing, WriteScope};
use crate::catalog::{Index, ServerId, TableSchema};
use crate::error::{Error, Result, error};
use crate::storage::{Chunk, Key, Partition, RowId, Segment, SortOrder};
use crate::vector::{Batch, KeyTable, Vector};

/// Tasks that have fewer rows than this between them run on the statement's own thread, since waking
/// the workers would take longer than the work.
const MIN_DISPATCHED_ROWS: usize = 1024;

/// The changes that await one partition.
#[derive(Default)]
pub struct PartitionChanges {
    /// A table's rows are deleted by their ids, and an index's entries by their keys.
    pub deleted_ids: Vec<RowId>,
    pub deleted_keys: Vec<Batch>,
    /// New rows that are not yet sorted.
    pub rows: Option<Batch>,
    /// New rows that an earlier task has made into chunks, which are not yet checked.
    pub chunks: Vec<Chunk>,
}

/// How far a task goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// It only makes chunks of the new rows, which frees their buffer while more are on the way.
    MakeChunks,
    /// It also deletes, checks the unique key, and gives the partition's next version.
    Apply,
}

pub struct WriteTask {
    pub server: ServerId,
    pub stage: Stage,
    pub partition: Arc<Partition>,
    pub changes: PartitionChanges,
    pub order: Arc<SortOrder>,
    /// The schema of the stored rows, and the position in its indexes of the key to check.
    pub schema: Arc<TableSchema>,
    pub unique_key: Option<usize>,
}

/// What a task leaves.
pub struct TaskOutcome {
    pub partition: Arc<Partition>,
    /// The changes that are still to be applied.
    pub changes: PartitionChanges,
    pub timing: Timing,
}

/// Runs tasks on their servers, all at once, and returns their outcomes in the same order.
pub fn run_all(tasks: Vec<WriteTask>, scope: &WriteScope) -> Vec<Result<TaskOutcome>> {
    if tasks.iter().map(WriteTask::rows).sum::<usize>() < MIN_DISPATCHED_ROWS {
        return tasks.into_iter().map(WriteTask::run).collect();
    }

    let mut replies = Vec::new();
    for task in tasks {
        let (reply, receiver) = crossbeam::channel::bounded(1);
        replies.push(receiver);
        let server = task.server;
        let work = move || {
            // The statement waits for every reply, unless it has panicked.
            let _ = reply.send(task.run());
        };
        (scope.dispatcher)(server, Box::new(work));
    }
    let panicked = |_| Error::internal("a write task panicked");
    let outcomes = replies.iter().map(|reply| reply.recv().map_err(panicked)?);
    outcomes.collect()
}

impl WriteTask {
    fn rows(&self) -> usize {
        let changes = &self.changes;
        let batches = changes.deleted_keys.iter().chain(&changes.rows);
        let in_batches: usize = batches.map(|batch| batch.rows).sum();
        let in_chunks: usize = changes.chunks.iter().map(|chunk| chunk.rows).sum();
        changes.deleted_ids.len() + in_batches + in_chunks
    }

    fn run(mut self) -> Result<TaskOutcome> {
        let start = Instant::now();
        if let Some(rows) = self.changes.rows.take() {
            let chunks = Chunk::from_batch(rows, &self.order.key);
            self.changes.chunks.extend(chunks);
        }
        if self.stage == Stage::Apply {
            self.partition = Arc::new(self.apply()?);
        }
        Ok(TaskOutcome {
            partition: self.partition,
            changes: self.changes,
            timing: Timing::since(start),
        })
    }

    fn apply(&mut self) -> Result<Partition> {
        let mut changes = std::mem::take(&mut self.changes);
        let mut partition = self.partition.to_edit();

        // Deletes come first, so that an update may give a row the key that another had.
        changes.deleted_ids.sort_unstable();
        partition.delete(&changes.deleted_ids);
        if let Some(keys) = Batch::concat(&changes.deleted_keys) {
            partition.delete_keys(&self.order.key, &keys.vectors);
        }

        // A unique key includes the partition key, so two equal keys would both be here.
        if let Some(position) = self.unique_key {
            self.check_unique(&self.schema.indexes[position], &changes.chunks, &partition)?;
        }
        for chunk in changes.chunks {
            partition.segments.push(Segment::new(Arc::new(chunk), None));
        }
        partition.compact_own_segments(&self.order);
        Ok(partition)
    }

    /// Fails if the rows of `chunks` repeat a key among themselves, or have one that is in
    /// `partition`. A key with a NULL in it repeats nothing.
    fn check_unique(&self, index: &Index, chunks: &[Chunk], partition: &Partition) -> Result<()> {
        // Keys that arrive in rising order cannot repeat each other, so they need no key table.
        let key: &Key = &index.columns;
        let new_rows = chunks.iter().map(|chunk| chunk.rows).sum();
        let mut seen = None;
        if new_rows > 1 && !keys_rise(chunks, key) {
            let collations = key.iter().map(|column| column.collation);
            seen = Some(KeyTable::new(collations, new_rows));
        }

        // Compare each chunk with the new rows so far, and then with the stored rows.
        for chunk in chunks {
            let values = chunk.key_values(key);
            let mut duplicate_row = None;
            if let Some(seen) = &mut seen {
                duplicate_row = insert_and_find_repeat(seen, &values, chunk.rows);
            }
            partition.find(0, key, &values, |row, _| {
                if !has_null(&values, row) {
                    duplicate_row = Some(row);
                }
            });
            if let Some(row) = duplicate_row {
                return Err(self.duplicate_entry_error(index, &values, row));
            }
        }
        Ok(())
    }

    /// Makes MySQL's error for the key that `values` has at `row`.
    fn duplicate_entry_error(&self, index: &Index, values: &[Vector], row: usize) -> Error {
        let columns = &self.schema.columns;
        let entry = values
            .iter()
            .zip(&index.columns)
            .map(|(vector, column)| vector.value(row).display(columns[column.position].ty))
            .join("-");
        let name = &index.name;
        error!(DuplicateEntry, "Duplicate entry '{entry}' for key '{name}'")
    }
}

/// Whether one row of a key's `values` has a NULL in any column.
pub fn has_null(values: &[Vector], row: usize) -> bool {
    values.iter().any(|column| column.is_null(row))
}

/// Whether `key` is known to rise strictly through all the rows of `chunks`.
fn keys_rise(chunks: &[Chunk], key: &Key) -> bool {
    let mut previous = None;
    for chunk in chunks {
        if !chunk.keys_ascend_after(previous, key) {
            return false;
        }
        previous = Some(chunk);
    }
    true
}

/// Adds the keys in `values` to `seen`, and returns the first row whose key was there before it.
fn insert_and_find_repeat(seen: &mut KeyTable, values: &[Vector], rows: usize) -> Option<usize> {
    let (_, rows_with_new_keys) = seen.insert(values, rows);
    let mut rows_with_new_keys = rows_with_new_keys.into_iter().peekable();
    for row in 0..rows {
        let is_new = rows_with_new_keys.next_if_eq(&(row as u32)).is_some();
        if !is_new && !has_null(values, row) {
            return Some(row);
        }
    }
    None
}
