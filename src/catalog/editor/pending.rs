//! The changes that await a table's rows or one of its indexes, and their division among partitions.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::log::WriteScope;
use super::task::{PartitionChanges, Stage, WriteTask};
use crate::catalog::Store;
use crate::error::{Result, bail};
use crate::storage::{CHUNK_ROWS, RowId};
use crate::vector::{ABSENT, Batch, Vector};

/// The buffer is full once it has this many rows, however many partitions there are.
const MAX_BUFFERED_ROWS: usize = 1 << 21;

/// Fewer rows than this are divided on one thread, since waking others would not pay.
const MIN_PARALLEL_ROWS: usize = CHUNK_ROWS / 4;

/// A batch of fewer rows than this is buffered as it is.
const MIN_NARROWED_ROWS: usize = 1024;

#[derive(Default)]
pub struct PendingChanges {
    /// New rows. They are split among the partitions only in bulk, so that a table with thousands of
    /// partitions costs little more than one with few.
    buffered: Vec<Batch>,
    /// The partition of each buffered row.
    destinations: Vec<u32>,
    /// Whether any new row has a unique key that it did not have before.
    pub has_new_keys: bool,
    pub by_partition: BTreeMap<usize, PartitionChanges>,
}

impl PendingChanges {
    /// Buffers new rows, which have the columns of a row of `store`.
    pub fn add(&mut self, store: Store, mut rows: Batch) -> Result<()> {
        let destinations = store.stored().schema.scheme.route(&rows)?;
        if destinations.contains(&ABSENT) {
            bail!(NoPartitionForValue, "Table has no partition for value");
        }
        self.destinations.extend(destinations);

        // A bulk load buffers many rows, which take far less room in the widths that they will be stored in.
        if rows.rows >= MIN_NARROWED_ROWS {
            rows.vectors = rows.vectors.into_iter().map(Vector::narrowed).collect();
        }
        self.buffered.push(rows);
        Ok(())
    }

    /// Whether there are enough rows to fill a chunk in every partition. An index buffers all that it
    /// may, since the chunks that are sorted together do not overlap.
    pub fn is_full(&self, store: Store) -> bool {
        let capacity = match store.index {
            Some(_) => MAX_BUFFERED_ROWS,
            None => MAX_BUFFERED_ROWS.min(CHUNK_ROWS * store.table.partition_count()),
        };
        self.destinations.len() >= capacity
    }

    /// Notes rows of the table to delete, which are all in one partition.
    pub fn remove_rows(&mut self, ids: &[RowId]) {
        let changes = self.by_partition.entry(ids[0].partition()).or_default();
        changes.deleted_ids.extend(ids);
    }

    /// Notes entries of an index to delete.
    pub fn remove_entries(
        &mut self,
        store: Store,
        entries: &Batch,
        scope: &WriteScope,
    ) -> Result<()> {
        let stored = store.stored();
        let destinations = stored.schema.scheme.route(entries)?;
        let key = stored.order.key.iter();
        let keys = key.map(|column| entries.vectors[column.position].clone());
        let keys = Batch::positional(keys.collect(), entries.rows);

        for (partition, keys) in keys.split_by_destination(&destinations, stored.partition_count())
        {
            if store.is_global_index() {
                let key_types = store.sort_key().map(|column| column.position);
                let mut log = scope.log();
                let work = log.work_on(store.partition(partition, &scope.servers));
                work.removed += keys.rows;
                work.bytes_sent += logical_bytes(store, key_types, &keys.vectors);
            }
            let changes = self.by_partition.entry(partition).or_default();
            changes.deleted_keys.push(keys);
        }
        Ok(())
    }

    /// Makes a task for each partition that has changes, and returns them with those partitions.
    pub fn take_tasks(
        &mut self,
        store: Store,
        stage: Stage,
        scope: &WriteScope,
    ) -> Vec<(usize, WriteTask)> {
        self.divide_buffer(store, scope);
        let stored = store.stored();
        let mut unique_key = None;
        if self.has_new_keys && store.unique_key().is_some() {
            unique_key = Some(usize::from(store.index.is_some()));
        }
        let make_task = |(number, changes): (usize, PartitionChanges)| {
            let task = WriteTask {
                server: stored.leader(number, &scope.servers),
                stage,
                partition: stored.partitions[number].clone(),
                changes,
                order: stored.order.clone(),
                schema: stored.schema.clone(),
                unique_key,
            };
            (number, task)
        };
        let by_partition = std::mem::take(&mut self.by_partition);
        by_partition.into_iter().map(make_task).collect()
    }

    /// Hands each buffered row to its partition.
    fn divide_buffer(&mut self, store: Store, scope: &WriteScope) {
        let mut batches = std::mem::take(&mut self.buffered);
        let destinations = std::mem::take(&mut self.destinations);
        if destinations.is_empty() {
            return;
        }

        // Make one batch in which each partition's rows are together. Columns go in parallel.
        let (order, row_ranges) =
            Batch::order_by_destination(&destinations, store.stored().partition_count());
        let gather = |position: usize| gather_column(&batches, position, order.as_deref());
        let positions = 0..batches[0].vectors.len();
        let sorted = if batches.len() == 1 && order.is_none() {
            batches.remove(0)
        } else if destinations.len() < MIN_PARALLEL_ROWS {
            Batch::positional(positions.map(gather).collect(), destinations.len())
        } else {
            let columns = positions.into_par_iter().map(gather).collect();
            Batch::positional(columns, destinations.len())
        };

        // A local index is written beside its table, from the row that was sent there anyway.
        for (partition, range) in row_ranges {
            let rows = sorted.slice(range.start, range.len());
            if store.index.is_none() || store.is_global_index() {
                let positions = (0..rows.vectors.len()).map(|slot| store.position_at(slot));
                let mut log = scope.log();
                let work = log.work_on(store.partition(partition, &scope.servers));
                work.added += rows.rows;
                work.bytes_sent += logical_bytes(store, positions, &rows.vectors);
            }
            self.by_partition.entry(partition).or_default().rows = Some(rows);
        }
    }
}

/// The bytes that `vectors`, which are the table's columns at `positions`, would take on a network.
pub fn logical_bytes(
    store: Store,
    positions: impl Iterator<Item = usize>,
    vectors: &[Vector],
) -> usize {
    let types = positions.map(|position| store.table.schema.stored_type(position));
    let sizes = vectors.iter().zip(types);
    sizes.map(|(values, ty)| values.logical_bytes(ty)).sum()
}

/// Joins the column at `position` of all `batches` into one vector, in `order` if there is one.
fn gather_column(batches: &[Batch], position: usize, order: Option<&[u32]>) -> Vector {
    let pieces: Vec<&Vector> = batches
        .iter()
        .map(|batch| &batch.vectors[position])
        .collect();
    let column = Vector::concat(&pieces, pieces[0].family());
    match order {
        Some(order) => column.take(order),
        None => column,
    }
}
