//! A write task: all of a statement's changes to one partition, which the partition's leader makes.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;

use super::log::{Timing, WriteScope};
use crate::catalog::{Index, ServerId, TableSchema};
use crate::error::{Error, Result, error};
use crate::storage::{Chunk, Key, Partition, RowId, Segment, SortOrder, surely_unique_rows};
use crate::vector::{Batch, KeyTable, Vector};
use crate::waiting::receive;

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
    let outcomes = replies
        .iter()
        .map(|reply| receive(reply).map_err(panicked)?);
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
        // Compare the new rows with the stored ones.
        let key: &Key = &index.columns;
        for chunk in chunks {
            let values = chunk.key_values(key);
            let mut duplicate_row = None;
            partition.find(0, key, &values, |row, _| {
                if !has_null(&values, row) {
                    duplicate_row = Some(row);
                }
            });
            if let Some(row) = duplicate_row {
                return Err(self.duplicate_entry_error(index, &values, row));
            }
        }

        // Compare them with each other. Only those that their order leaves in doubt need a key table.
        let new_rows: usize = chunks.iter().map(|chunk| chunk.rows).sum();
        if new_rows <= 1 {
            return Ok(());
        }
        let unique_ranges = surely_unique_rows(chunks, key);
        let unique_rows: usize = unique_ranges.iter().map(Range::len).sum();
        let collations = key.iter().map(|column| column.collation);
        let mut seen = KeyTable::new(collations, new_rows - unique_rows);
        for (chunk, unique) in chunks.iter().zip(unique_ranges) {
            let values = chunk.key_values(key);
            for rows in [0..unique.start, unique.end..chunk.rows] {
                if let Some(row) = insert_and_find_repeat(&mut seen, &values, rows) {
                    return Err(self.duplicate_entry_error(index, &values, row));
                }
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

/// Adds the keys that `values` has in `rows` to `seen`, and returns the first row whose key was there
/// before it.
fn insert_and_find_repeat(
    seen: &mut KeyTable,
    values: &[Vector],
    rows: Range<usize>,
) -> Option<usize> {
    if rows.is_empty() {
        return None;
    }
    let keys: Vec<Vector> = values
        .iter()
        .map(|column| column.slice(rows.start, rows.len()))
        .collect();
    let (_, offsets_of_new_keys) = seen.insert(&keys, rows.len());
    let mut offsets_of_new_keys = offsets_of_new_keys.into_iter().peekable();
    for (offset, row) in rows.enumerate() {
        let is_new = offsets_of_new_keys.next_if_eq(&(offset as u32)).is_some();
        if !is_new && !has_null(values, row) {
            return Some(row);
        }
    }
    None
}
