//! Makes a table's next version: routes new rows to their partitions and enforces unique keys.
//!
//! A new row passes through three stages:
//!
//! 1. `append` finds its partition, and buffers it.
//! 2. `flush_buffer` sorts the buffered rows by partition, and cuts them into chunks.
//! 3. `apply` checks those chunks against the unique keys, and adds them to the table.
//!
//! The editor changes only its own copy of the table, so a failed write just drops the editor.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::{Index, Table};
use crate::error::{Error, Result, bail, error};
use crate::storage::{CHUNK_ROWS, Chunk, Key, RowId, Segment};
use crate::vector::{ABSENT, Batch, KeyTable, Vector};

/// The buffer is flushed once it has this many rows, however many partitions there are.
const MAX_BUFFERED_ROWS: usize = 1 << 21;

/// A flush of fewer rows than this stays on one thread, since waking others would not pay.
const MIN_PARALLEL_ROWS: usize = CHUNK_ROWS / 4;

/// A table with changes in progress.
pub struct TableEditor {
    table: Table,
    /// Appended rows. They are split among the partitions only in bulk, so that a table with
    /// thousands of partitions costs little more than one with few.
    buffered: Vec<Batch>,
    /// The partition of each buffered row.
    destinations: Vec<u32>,
    /// Each partition's new chunks, which are not yet checked and not yet in the table.
    new_chunks: BTreeMap<usize, Vec<Chunk>>,
    /// The partitions that have changed since they were last tidied.
    changed_partitions: BTreeSet<usize>,
}

impl TableEditor {
    pub fn new(table: Table) -> Self {
        Self {
            table,
            buffered: Vec::new(),
            destinations: Vec::new(),
            new_chunks: BTreeMap::new(),
            changed_partitions: BTreeSet::new(),
        }
    }

    /// Returns the table without the rows that were appended since the last [`Self::apply`].
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Deletes rows at once. The ids of the other rows stay valid until [`Self::apply`].
    pub fn delete(&mut self, mut ids: Vec<RowId>) {
        ids.sort_unstable();
        self.table.changed_rows += ids.len();
        for segment_ids in ids.chunk_by(RowId::shares_segment) {
            let partition = segment_ids[0].partition();
            self.changed_partitions.insert(partition);
            Arc::make_mut(&mut self.table.partitions[partition]).delete(segment_ids);
        }
    }

    /// Adds whole rows, whose column ids are their positions in the table.
    pub fn append(&mut self, rows: Batch) -> Result<()> {
        let destinations = self.table.schema.scheme.route(&rows)?;
        if destinations.contains(&ABSENT) {
            bail!(NoPartitionForValue, "Table has no partition for value");
        }
        self.table.changed_rows += rows.rows;
        self.destinations.extend(destinations);
        self.buffered.push(rows);

        // Wait for enough rows to fill a chunk in every partition, if the buffer may hold that
        // many.
        let capacity = MAX_BUFFERED_ROWS.min(CHUNK_ROWS * self.table.partitions.len());
        if self.destinations.len() >= capacity {
            self.flush_buffer();
        }
        Ok(())
    }

    /// Checks the appended rows and puts them in the table. Earlier row ids are then stale.
    pub fn apply(&mut self) -> Result<()> {
        self.flush_buffer();
        for index in self.table.schema.unique_keys() {
            self.check_unique_key(index)?;
        }

        // Each new chunk becomes a segment in which no row is deleted.
        for (partition, chunks) in std::mem::take(&mut self.new_chunks) {
            let segments = &mut Arc::make_mut(&mut self.table.partitions[partition]).segments;
            for chunk in chunks {
                segments.push(Segment::new(Arc::new(chunk), None));
            }
            self.changed_partitions.insert(partition);
        }

        // Tidying merges small chunks and rewrites mostly deleted ones, which moves rows.
        let primary_key = self.table.schema.primary_key();
        for partition in std::mem::take(&mut self.changed_partitions) {
            Arc::make_mut(&mut self.table.partitions[partition]).compact(primary_key);
        }
        Ok(())
    }

    /// Applies what is left, and returns the table's next version.
    pub fn finish(mut self) -> Result<Table> {
        self.apply()?;
        self.table.refresh_stale_statistics();
        Ok(self.table)
    }

    /// Turns the buffered rows into new chunks of their partitions.
    fn flush_buffer(&mut self) {
        let batches = std::mem::take(&mut self.buffered);
        let destinations = std::mem::take(&mut self.destinations);
        let Some(first_batch) = batches.first() else {
            return;
        };
        let min_items_per_thread = if destinations.len() < MIN_PARALLEL_ROWS {
            usize::MAX
        } else {
            1
        };

        // Make one batch in which each partition's rows are together. Columns go in parallel.
        let (order, row_ranges) =
            Batch::order_by_destination(&destinations, self.table.partitions.len());
        let columns: Vec<Vector> = (0..first_batch.vectors.len())
            .into_par_iter()
            .with_min_len(min_items_per_thread)
            .map(|position| gather_column(&batches, position, order.as_deref()))
            .collect();
        let sorted = Batch::positional(columns, destinations.len());

        // Cut each partition's rows into chunks. Partitions go in parallel.
        let primary_key = self.table.schema.primary_key();
        let chunks_by_partition: Vec<(usize, Vec<Chunk>)> = row_ranges
            .into_par_iter()
            .with_min_len(min_items_per_thread)
            .map(|(partition, range)| {
                let rows = sorted.slice(range.start, range.len());
                (partition, Chunk::from_batch(rows, primary_key).collect())
            })
            .collect();
        for (partition, chunks) in chunks_by_partition {
            self.new_chunks.entry(partition).or_default().extend(chunks);
        }
    }

    /// Fails if the new chunks would give two rows the same key in `index`.
    fn check_unique_key(&self, index: &Index) -> Result<()> {
        if !self.table.schema.is_partition_local(&index.columns) {
            let all_chunks = self.new_chunks.values().flatten();
            return self.check_chunks(index, all_chunks, 0..self.table.partitions.len());
        }

        // Equal keys would be in one partition, so each partition is checked by itself.
        for (&partition, chunks) in &self.new_chunks {
            self.check_chunks(index, chunks.iter(), partition..partition + 1)?;
        }
        Ok(())
    }

    /// Fails if the rows of `chunks` repeat a key among themselves, or have a key that is already
    /// in one of `partitions`.
    fn check_chunks<'a>(
        &self,
        index: &Index,
        chunks: impl Iterator<Item = &'a Chunk> + Clone,
        partitions: Range<usize>,
    ) -> Result<()> {
        // Keys that arrive in rising order cannot repeat each other, so they need no key table.
        let key: &Key = &index.columns;
        let is_rising = keys_rise(chunks.clone(), key);
        let collations = key.iter().map(|column| column.collation);
        let new_rows = chunks.clone().map(|chunk| chunk.rows).sum();
        let mut seen = KeyTable::new(collations, new_rows);

        // Compare each chunk with the new rows so far, and then with the rows in the table.
        for chunk in chunks {
            let values = chunk.key_values(key);
            let mut duplicate_row = None;
            if !is_rising {
                duplicate_row = insert_and_find_repeat(&mut seen, &values, chunk.rows);
            }
            for partition in partitions.clone() {
                let on_match = |row: usize, _: RowId| duplicate_row = Some(row);
                self.table.find(partition, key, &values, on_match);
            }
            if let Some(row) = duplicate_row {
                return Err(self.duplicate_entry_error(index, &values, row));
            }
        }
        Ok(())
    }

    /// Makes MySQL's error for the key that `values` has at `row`.
    fn duplicate_entry_error(&self, index: &Index, values: &[Vector], row: usize) -> Error {
        let columns = &self.table.schema.columns;
        let entry = values
            .iter()
            .zip(&index.columns)
            .map(|(vector, column)| vector.value(row).display(columns[column.position].ty))
            .join("-");
        let name = &index.name;
        error!(DuplicateEntry, "Duplicate entry '{entry}' for key '{name}'")
    }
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

/// Whether `key` is known to rise strictly through all the rows of `chunks`.
fn keys_rise<'a>(chunks: impl Iterator<Item = &'a Chunk>, key: &Key) -> bool {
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
/// A key with a NULL in it repeats nothing.
fn insert_and_find_repeat(seen: &mut KeyTable, values: &[Vector], rows: usize) -> Option<usize> {
    let (_, rows_with_new_keys) = seen.insert(values, rows);
    let mut rows_with_new_keys = rows_with_new_keys.into_iter().peekable();
    for row in 0..rows {
        let is_new = rows_with_new_keys.next_if_eq(&(row as u32)).is_some();
        if !is_new && values.iter().all(|column| !column.is_null(row)) {
            return Some(row);
        }
    }
    None
}
