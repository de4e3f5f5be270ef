//! Chunks: runs of rows that are stored by column and never change.
//!
//! A chunk is like a row group in Parquet. Its rows are sorted by the table's row key,
//! but the keys of different chunks may overlap. Its integers are narrowed, and its
//! repetitive strings are dictionary-encoded.
//!
//! A chunk also has a *zone map* for each integer, decimal, date or time column: the least and the
//! greatest value in it. A scan or a lookup skips a chunk whose zone maps rule out a match:
//!
//! ```text
//! WHERE id = 70000      [1, 65536]    [65537, 131072]    [131073, 196608]
//!                        skipped           read               skipped
//! ```

use std::borrow::Cow;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rayon::prelude::*;

use super::packed::PackedColumns;
use super::{Key, KeyColumn, KeyRange};
use crate::types::Value;
use crate::vector::{ABSENT, Batch, KeyTable, SortColumn, Vector, merge_order};

/// The number of rows that a chunk aims for. A chunk always has fewer than twice as many.
pub const CHUNK_ROWS: usize = 1 << 16;

/// The most bytes of strings in a new chunk, unless it has only one row. A chunk is copied whole
/// when it is merged or saved, so this bounds the memory that those need.
pub const CHUNK_STRING_BYTES: usize = 16 << 20;

/// The columns of a new chunk with at most this many rows are packed together. A few columns are not,
/// since that would save little memory, and each read of a packed column has to slice its pool.
const MAX_PACKED_ROWS: usize = 64;
const MIN_PACKED_COLUMNS: usize = 8;

/// The columns of a new chunk with at least this many rows are compacted in parallel.
const MIN_PARALLEL_ROWS: usize = CHUNK_ROWS / 4;

/// A column that is produced when it is first used. So a query on a database file pays to
/// decompress only the columns that it reads.
type LazyColumn = LazyLock<Vector, Box<dyn FnOnce() -> Vector + Send>>;

/// Some rows of one partition, with all of the table's columns.
#[derive(Debug)]
pub struct Chunk {
    columns: Columns,
    pub rows: usize,
    /// A hash table for each unique key in which many values have been looked up at once.
    lookups: Mutex<Vec<Arc<UniqueKeyLookup>>>,
}

#[derive(Debug)]
enum Columns {
    Separate(Vec<SeparateColumn>),
    /// These have so few rows that a zone map is computed when it is asked for.
    Packed(PackedColumns),
}

#[derive(Debug)]
struct SeparateColumn {
    values: LazyColumn,
    zone_map: Option<(i64, i64)>,
}

/// Finds a chunk's rows by their values in one unique key.
#[derive(Debug)]
struct UniqueKeyLookup {
    key: Vec<KeyColumn>,
    table: KeyTable,
    /// The chunk's row for each key id of `table`.
    rows: Vec<u32>,
}

impl Chunk {
    /// Makes a chunk of `columns`, which it compacts for storing. The rows keep their order.
    pub fn new(columns: Vec<Vector>, rows: usize) -> Self {
        if rows <= MAX_PACKED_ROWS && columns.len() >= MIN_PACKED_COLUMNS {
            return Self::from_columns(Columns::Packed(PackedColumns::new(columns)), rows);
        }
        let columns: Vec<Vector> = if rows < MIN_PARALLEL_ROWS {
            columns.into_iter().map(Vector::compacted).collect()
        } else {
            columns.into_par_iter().map(Vector::compacted).collect()
        };
        let columns = columns
            .into_iter()
            .map(|column| (column.range(), move || column));
        Self::lazy(columns, rows)
    }

    /// Makes a chunk from a zone map for each column, and a function that produces its values.
    pub fn lazy<F: FnOnce() -> Vector + Send + 'static>(
        columns: impl IntoIterator<Item = (Option<(i64, i64)>, F)>,
        rows: usize,
    ) -> Self {
        let columns = columns
            .into_iter()
            .map(|(zone_map, produce)| SeparateColumn {
                values: LazyColumn::new(Box::new(produce)),
                zone_map,
            })
            .collect();
        Self::from_columns(Columns::Separate(columns), rows)
    }

    fn from_columns(columns: Columns, rows: usize) -> Self {
        Self {
            columns,
            rows,
            lookups: Mutex::default(),
        }
    }

    /// Sorts a batch by `sort_key`, which may be empty, and cuts it into chunks of about equal size.
    pub fn from_batch(batch: Batch, sort_key: &Key) -> impl Iterator<Item = Self> {
        let batch = sort_by_key(batch, sort_key);
        let chunk_count = (batch.rows / CHUNK_ROWS).max(1);
        let chunk_rows = batch.rows.div_ceil(chunk_count).max(1);
        batch
            .pieces(chunk_rows)
            .flat_map(cut_by_bytes)
            .map(|piece| Self::new(piece.vectors, piece.rows))
    }

    pub fn column_count(&self) -> usize {
        match &self.columns {
            Columns::Separate(columns) => columns.len(),
            Columns::Packed(packed) => packed.column_count(),
        }
    }

    /// Returns one column's values, without copying them.
    pub fn column(&self, position: usize) -> Cow<'_, Vector> {
        match &self.columns {
            Columns::Separate(columns) => Cow::Borrowed(&*columns[position].values),
            Columns::Packed(packed) => Cow::Owned(packed.column(position, self.rows)),
        }
    }

    /// Returns the least and the greatest value of a column. A column has none if it is not exact,
    /// is held in more than 64 bits, or is all NULL.
    pub fn zone_map(&self, position: usize) -> Option<(i64, i64)> {
        match &self.columns {
            Columns::Separate(columns) => columns[position].zone_map,
            Columns::Packed(_) => self.column(position).range(),
        }
    }

    /// Returns whether a column's values are in memory yet.
    #[cfg(test)]
    pub fn is_produced(&self, position: usize) -> bool {
        match &self.columns {
            Columns::Separate(columns) => LazyLock::get(&columns[position].values).is_some(),
            Columns::Packed(_) => true,
        }
    }

    /// Returns the total length of the strings in all columns.
    pub fn string_bytes(&self) -> usize {
        (0..self.column_count())
            .map(|position| self.column(position).total_string_length())
            .sum()
    }

    /// Returns all the rows, as a batch whose column ids are positions.
    pub fn batch(&self) -> Batch {
        let vectors = (0..self.column_count())
            .map(|position| self.column(position).into_owned())
            .collect();
        Batch::positional(vectors, self.rows)
    }

    /// Returns a vector for each column of `key`, cut to its prefix if it has one.
    pub fn key_values(&self, key: &Key) -> Vec<Vector> {
        key.iter()
            .map(|column| column.apply_prefix(&self.column(column.position)))
            .collect()
    }

    /// Returns whether the rows' keys strictly ascend.
    ///
    /// This is a cheap proof that the keys are unique. It is false for a key that has NULLs or is
    /// not made of integers of up to 64 bits, so false proves nothing.
    pub(super) fn keys_ascend(&self, key: &Key) -> bool {
        let key_columns = key.iter().map(|column| self.column(column.position));
        strictly_ascends(key_columns, self.rows)
    }

    /// Returns whether the zone maps allow a row whose key lies within `ranges`, which has a range
    /// for each column of `key`. A missing range or zone map rules out nothing.
    pub fn may_contain(&self, key: &Key, ranges: &[Option<(i64, i64)>]) -> bool {
        key.iter()
            .zip(ranges)
            .all(|(column, &range)| may_overlap(self.zone_map(column.position), range))
    }

    /// Returns whether the zone map of the key's first column allows a row in `range`.
    pub(super) fn may_reach(&self, key: &Key, range: &KeyRange) -> bool {
        let limit = |bound: &Bound<Value>| match bound {
            Included(value) | Excluded(value) => value.as_i64(),
            Unbounded => None,
        };
        let wanted = match range.equal.first() {
            Some(value) => value.as_i64().map(|value| (value, value)),
            None => limit(&range.low).map(|low| (low, limit(&range.high).unwrap_or(i64::MAX))),
        };

        // Packed columns are searched as quickly as their zone maps are computed.
        match (&self.columns, wanted) {
            (Columns::Separate(columns), Some(_)) => {
                may_overlap(columns[key[0].position].zone_map, wanted)
            }
            _ => true,
        }
    }

    /// Looks up values of a unique key, and returns the chunk's row for each, or [`ABSENT`]. A chunk
    /// knows nothing of deletes, so the caller must check that a row is still live.
    pub(super) fn find_by_hash(&self, key: &Key, values: &[Vector]) -> Vec<u32> {
        let lookup = self.lookup(key);

        // Each key id is replaced in place by its row.
        let mut matches = lookup.table.find(values, values[0].len());
        for found in &mut matches {
            if *found != ABSENT {
                *found = lookup.rows[*found as usize];
            }
        }
        matches
    }

    /// Returns the lookup for `key`, which it builds on first use.
    fn lookup(&self, key: &Key) -> Arc<UniqueKeyLookup> {
        let mut lookups = self.lookups.lock();
        if let Some(existing) = lookups.iter().find(|lookup| lookup.key == key) {
            return existing.clone();
        }

        let values = self.key_values(key);
        let mut table = KeyTable::new(key.iter().map(|column| column.collation), self.rows);
        let (_, rows) = table.insert(&values, self.rows);
        let lookup = Arc::new(UniqueKeyLookup {
            key: key.into(),
            table,
            rows,
        });
        lookups.push(lookup.clone());
        lookup
    }
}

/// Halves a batch until each piece is one row, or has at most [`CHUNK_STRING_BYTES`] of strings.
fn cut_by_bytes(batch: Batch) -> Vec<Batch> {
    let bytes: usize = batch.vectors.iter().map(Vector::total_string_length).sum();
    if batch.rows == 1 || bytes <= CHUNK_STRING_BYTES {
        return vec![batch];
    }
    let half = batch.rows.div_ceil(2);
    batch.pieces(half).flat_map(cut_by_bytes).collect()
}

/// Returns whether two inclusive ranges overlap, or either is unknown.
fn may_overlap(a: Option<(i64, i64)>, b: Option<(i64, i64)>) -> bool {
    match (a, b) {
        (Some((a_least, a_greatest)), Some((b_least, b_greatest))) => {
            a_least <= b_greatest && b_least <= a_greatest
        }
        _ => true,
    }
}

/// Sorts a batch of a table's rows by the whole values of the key's columns. Rows that are already
/// in order by an integer key are not copied.
fn sort_by_key(batch: Batch, key: &Key) -> Batch {
    let key_columns = key.iter().map(|column| &batch.vectors[column.position]);
    if batch.rows == 1 || key.is_empty() || strictly_ascends(key_columns, batch.rows) {
        return batch;
    }

    let sort_columns: Vec<SortColumn> = key
        .iter()
        .map(|column| SortColumn {
            values: batch.vectors[column.position].clone(),
            collation: column.collation,
            descending: false,
        })
        .collect();
    batch.take(&merge_order(&sort_columns, batch.rows))
}

/// Returns whether each row's key is greater than that of the row before. It gives up, and returns
/// false, unless every column holds integers of up to 64 bits and no NULL.
fn strictly_ascends(
    key_columns: impl Iterator<Item = impl Deref<Target = Vector>>,
    rows: usize,
) -> bool {
    // For each pair of neighbouring rows, this says whether they are equal in the columns so far.
    let mut ties = vec![true; rows.saturating_sub(1)];
    for column in key_columns {
        if column.nulls.is_some() {
            return false;
        }
        let Some(values) = column.i64s() else {
            return false;
        };

        // A column matters only to the pairs that are still tied. The loop has no branch, so that
        // it can be vectorised.
        let mut descends = false;
        for (tied, pair) in ties.iter_mut().zip(values.windows(2)) {
            descends |= *tied & (pair[0] > pair[1]);
            *tied &= pair[0] == pair[1];
        }
        if descends {
            return false;
        }
    }
    !ties.contains(&true)
}
