//! Finds a partition's rows by key: the ranges of a scan, and the single keys of a lookup.
//!
//! Each segment is sorted, but their keys may overlap. So every segment is searched, and a read in
//! key order merges what they have.

use std::ops::Range;

use itertools::{Either, Itertools};

use super::search::SortedKeys;
use super::{Key, KeyRange, Partition, RowId};
use crate::vector::{ABSENT, SortColumn, Vector, merge_order};

/// A chunk is searched through a hash table, which it then keeps, if there is a key to find for
/// each so many of its rows. Fewer keys are found by binary search.
const ROWS_PER_HASHED_KEY: usize = 64;
const MIN_HASHED_KEYS: usize = 32;

/// Some rows of one segment, deleted ones included.
pub struct Stretch {
    pub segment: usize,
    pub rows: Range<usize>,
}

/// The order in which rows are read by their key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Ascending,
    Descending,
}

impl Partition {
    /// Lists the rows whose keys are in any of `ranges`, each once and in storage order. `key` is the
    /// one that the partition is sorted by. With no ranges given, all rows are listed.
    pub fn stretches(&self, key: &Key, ranges: Option<&[KeyRange]>) -> Vec<Stretch> {
        let mut stretches = Vec::new();
        let Some(ranges) = ranges else {
            for (number, segment) in self.segments.iter().enumerate() {
                stretches.push(Stretch {
                    segment: number,
                    rows: 0..segment.chunk.rows,
                });
            }
            return stretches;
        };

        let mut found = Vec::new();
        for (number, segment) in self.segments.iter().enumerate() {
            // The zone map spares a chunk of a database file from being decompressed.
            if !ranges
                .iter()
                .any(|range| segment.chunk.may_reach(key, range))
            {
                continue;
            }
            found.extend(ranges.iter().map(|range| segment.chunk.rows_in(key, range)));
            found.retain(|rows| match rows.len() {
                0 => false,
                1 => segment.is_live(rows.start as u32),
                _ => true,
            });

            // The ranges may overlap, and come in any order.
            found.sort_unstable_by_key(|rows| rows.start);
            let joined = found.drain(..).coalesce(|earlier, later| {
                if later.start <= earlier.end {
                    Ok(earlier.start..earlier.end.max(later.end))
                } else {
                    Err((earlier, later))
                }
            });
            stretches.extend(joined.map(|rows| Stretch {
                segment: number,
                rows,
            }));
        }
        stretches
    }

    /// Lists the live rows of `stretches` in storage order. `partition` is this partition's number.
    pub fn row_ids<'a>(
        &'a self,
        partition: usize,
        stretches: &'a [Stretch],
    ) -> impl DoubleEndedIterator<Item = RowId> + 'a {
        stretches.iter().flat_map(move |stretch| {
            let segment = &self.segments[stretch.segment];
            let rows = stretch.rows.clone();
            rows.filter(|&row| segment.is_live(row as u32))
                .map(move |row| RowId::new(partition, stretch.segment, row))
        })
    }

    /// Lists the same rows in the order of `key`, by a k-way merge. The merge is lazy, so a reader
    /// that stops early pays only for the rows that it has taken.
    pub fn row_ids_by_key<'a>(
        &'a self,
        partition: usize,
        stretches: &'a [Stretch],
        key: &Key,
        direction: Direction,
    ) -> impl Iterator<Item = RowId> + 'a {
        let mut keys: Vec<Option<SortedKeys>> = Vec::new();
        keys.resize_with(self.segments.len(), || None);
        let mut runs = Vec::new();
        for run in stretches.chunk_by(|a, b| a.segment == b.segment) {
            let number = run[0].segment;
            keys[number] = Some(SortedKeys::of_chunk(&self.segments[number].chunk, key));
            let ids = self.row_ids(partition, run);
            runs.push(match direction {
                Direction::Ascending => Either::Left(ids),
                Direction::Descending => Either::Right(ids.rev()),
            });
        }

        runs.into_iter().kmerge_by(move |a: &RowId, b: &RowId| {
            let keys_of = |id: &RowId| keys[id.segment()].as_ref().expect("the segment is read");
            let order = keys_of(a).compare(a.row() as usize, keys_of(b), b.row() as usize);
            order.is_lt() == (direction == Direction::Ascending)
        })
    }

    /// Looks up values of a key that no two live rows share, and that is a leading part of the sort
    /// key. `values` has a vector for each of its columns, in which NULL matches NULL. `found` is
    /// called with each of their rows that is stored, and its id.
    pub fn find(
        &self,
        partition: usize,
        key: &Key,
        values: &[Vector],
        mut found: impl FnMut(usize, RowId),
    ) {
        // One key is a range of one row. A key on a prefix of a string does not follow the chunks' order.
        let is_prefix = key.iter().any(|column| column.prefix.is_some());
        if values[0].len() == 1 && !is_prefix {
            let range =
                KeyRange::starting_with(values.iter().map(|column| column.value(0)).collect());
            if let Some(id) = self
                .row_ids(partition, &self.stretches(key, Some(&[range])))
                .next()
            {
                found(0, id);
            }
            return;
        }

        // The zone maps rule most chunks out. They say nothing of NULLs.
        let range_of = |column: &Vector| match column.nulls {
            Some(_) => None,
            None => column.range(),
        };
        let ranges: Vec<_> = values.iter().map(range_of).collect();
        let mut candidates = (self.segments.iter().enumerate())
            .filter(|(_, segment)| segment.chunk.may_contain(key, &ranges))
            .peekable();
        if candidates.peek().is_none() {
            return;
        }

        // Sort the wanted keys, so that those that a chunk may have are together. Prefixes are always hashed.
        let wanted = WantedKeys::new(key, values);
        let wanted_keys = SortedKeys::of_vectors(&wanted.values, key);
        for (number, segment) in candidates {
            let chunk = &segment.chunk;
            let stored_keys = SortedKeys::of_chunk(chunk, key);
            let rows = if is_prefix {
                0..values[0].len()
            } else {
                wanted_keys.rows_within(&stored_keys)
            };
            let mut report = |row: usize, stored_row: usize| {
                if segment.is_live(stored_row as u32) {
                    let id = RowId::new(partition, number, stored_row);
                    found(wanted.original_rows[row] as usize, id);
                }
            };

            if is_prefix || rows.len() >= MIN_HASHED_KEYS.max(chunk.rows / ROWS_PER_HASHED_KEY) {
                let slice = |column: &Vector| column.slice(rows.start, rows.len());
                let sliced: Vec<Vector> = wanted.values.iter().map(slice).collect();
                for (row, stored_row) in rows.zip(chunk.find_by_hash(key, &sliced)) {
                    if stored_row != ABSENT {
                        report(row, stored_row as usize);
                    }
                }
                continue;
            }
            for row in rows {
                if let Some(stored_row) = stored_keys.find(&wanted_keys, row) {
                    report(row, stored_row);
                }
            }
        }
    }

    /// Deletes the rows that have these values of the sort key, all of which must be there.
    pub fn delete_keys(&mut self, key: &Key, values: &[Vector]) {
        let mut ids = Vec::with_capacity(values[0].len());
        self.find(0, key, values, |_, id| ids.push(id));
        assert_eq!(ids.len(), values[0].len(), "a key to delete is not stored");
        ids.sort_unstable();
        self.delete(&ids);
    }
}

/// The keys of a lookup, in ascending order.
struct WantedKeys {
    values: Vec<Vector>,
    /// Where each of them was among the caller's keys.
    original_rows: Vec<u32>,
}

impl WantedKeys {
    fn new(key: &Key, values: &[Vector]) -> Self {
        let sort_columns = key.iter().zip(values).map(|(column, values)| SortColumn {
            values: values.clone(),
            collation: column.collation,
            descending: false,
        });
        let order = merge_order(&sort_columns.collect_vec(), values[0].len());
        Self {
            values: values.iter().map(|column| column.take(&order)).collect(),
            original_rows: order,
        }
    }
}
