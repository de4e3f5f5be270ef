//! Compaction: reclaiming the space of deleted rows, and merging small chunks.
//!
//! The merging is size-tiered, as in an LSM tree. Its unit is a *run*: one segment, or several large
//! ones whose keys follow each other. The newest runs merge while they are of similar size, so a row
//! is copied a logarithmic number of times, and a lookup searches a logarithmic number of runs.

use std::sync::Arc;

use super::search::SortedKeys;
use super::{CHUNK_ROWS, CHUNK_STRING_BYTES, Chunk, Key, KeyColumn, Segment};
use crate::vector::Batch;

/// A merge costs much the same for two rows as for fifty. So one that has fewer rows than this waits
/// until it has [`MIN_TINY_SEGMENTS`] segments.
const MIN_MERGED_ROWS: usize = 64;
const MIN_TINY_SEGMENTS: usize = 8;

/// The most chunks' worth of an index's entries that are merged at once, which bounds the memory.
const MAX_INDEX_RUN_CHUNKS: usize = 64;

/// How a partition's rows are ordered.
#[derive(Debug)]
pub struct SortOrder {
    /// Each chunk is sorted by this key, which no two live rows share.
    pub key: Vec<KeyColumn>,
    /// The size, in chunks, that merging stops at.
    max_run_chunks: usize,
}

impl SortOrder {
    /// A table's full chunks are never merged. Rows that arrived together then stay together, which
    /// is what makes the zone maps of its other columns useful.
    pub fn of_table(key: Vec<KeyColumn>) -> Self {
        Self {
            key,
            max_run_chunks: 1,
        }
    }

    /// An index is only ever searched, and its keys arrive in any order, so it merges much further.
    pub fn of_index(key: Vec<KeyColumn>) -> Self {
        Self {
            key,
            max_run_chunks: MAX_INDEX_RUN_CHUNKS,
        }
    }
}

/// Compacts the segments from position `first` on. The ids of their rows are then stale.
pub(super) fn compact(segments: &mut Vec<Segment>, first: usize, order: &SortOrder) {
    // Drop the segments that are empty, and rewrite those that are mostly deleted.
    for position in (first..segments.len()).rev() {
        let segment = &segments[position];
        if segment.live_rows == 0 {
            segments.remove(position);
        } else if segment.live_rows * 2 < segment.chunk.rows {
            let rewritten = rewrite(std::slice::from_ref(segment), &order.key);
            segments.splice(position..=position, rewritten);
        }
    }

    if let Some(count) = segments_to_merge(&segments[first..], order) {
        let start = segments.len() - count;
        let merged = rewrite(&segments[start..], &order.key);
        segments.splice(start.., merged);
    }
}

/// Returns how many of the last segments should merge, if any should. Going back from the newest, a
/// run joins if it is no larger than all those after it together, and if the result is not too large.
fn segments_to_merge(segments: &[Segment], order: &SortOrder) -> Option<usize> {
    let continues_run = |earlier: &Segment, later: &Segment| {
        order.max_run_chunks > 1 && is_followed_by(&earlier.chunk, &later.chunk, &order.key)
    };
    let mut runs = Vec::new();
    let mut merged_rows = 0;
    for run in segments.chunk_by(continues_run).rev() {
        let rows: usize = run.iter().map(|segment| segment.live_rows).sum();
        let is_similar = runs.is_empty() || rows <= merged_rows;
        if !is_similar || merged_rows + rows > order.max_run_chunks * CHUNK_ROWS {
            break;
        }
        merged_rows += rows;
        runs.push(run);
    }
    if runs.len() < 2 || (merged_rows < MIN_MERGED_ROWS && runs.len() < MIN_TINY_SEGMENTS) {
        return None;
    }

    // Measuring strings reads every column, so it is left until the row counts allow a merge.
    let mut merged_bytes = 0;
    let mut fitting = Vec::new();
    for run in runs {
        for segment in run {
            merged_bytes += segment.chunk.string_bytes();
        }
        if merged_bytes > order.max_run_chunks * CHUNK_STRING_BYTES {
            break;
        }
        fitting.push(run.len());
    }
    (fitting.len() > 1).then(|| fitting.iter().sum())
}

/// Whether two chunks are both large, and all the keys of `later` are above those of `earlier`.
fn is_followed_by(earlier: &Chunk, later: &Chunk, key: &Key) -> bool {
    if earlier.rows.min(later.rows) < CHUNK_ROWS / 2 {
        return false;
    }
    let earlier_keys = SortedKeys::of_chunk(earlier, key);
    let later_keys = SortedKeys::of_chunk(later, key);
    earlier_keys
        .compare(earlier.rows - 1, &later_keys, 0)
        .is_lt()
}

/// Copies the live rows of `segments` into new chunks, sorted by `key`.
fn rewrite(segments: &[Segment], key: &Key) -> Vec<Segment> {
    let batches: Vec<Batch> = segments.iter().map(Segment::batch).collect();
    let rows = Batch::concat(&batches).expect("there is at least one segment to rewrite");

    // Free the gathered copies before sorting makes another.
    drop(batches);
    Chunk::from_batch(rows, key)
        .map(|chunk| Segment::new(Arc::new(chunk), None))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{Collation, Family, Value};
    use crate::vector::Vector;

    const KEY: KeyColumn = KeyColumn {
        position: 0,
        collation: Collation::Binary,
        prefix: None,
    };

    fn insert(segments: &mut Vec<Segment>, column: Vector, order: &SortOrder) {
        let rows = column.len();
        for chunk in Chunk::from_batch(Batch::positional(vec![column], rows), &order.key) {
            segments.push(Segment::new(Arc::new(chunk), None));
        }
        compact(segments, 0, order);
    }

    #[test]
    fn large_strings_make_small_chunks() {
        let value = Value::text(vec![b'x'; CHUNK_STRING_BYTES * 2 / 5]);
        let order = SortOrder::of_table(Vec::new());
        let mut segments = Vec::new();
        insert(
            &mut segments,
            Vector::constant(&value, Family::Bytes, 4),
            &order,
        );
        for _ in 0..6 {
            insert(
                &mut segments,
                Vector::constant(&value, Family::Bytes, 1),
                &order,
            );
        }
        let sizes: Vec<usize> = segments.iter().map(|segment| segment.live_rows).collect();
        assert_eq!(sizes, [2, 2, 1, 1, 1, 1, 2]);
    }

    #[test]
    fn rows_that_come_one_by_one_make_few_segments() {
        let order = SortOrder::of_table(vec![KEY]);
        let mut segments = Vec::new();
        for key in 0..5000 {
            insert(&mut segments, Vector::from_i64s(vec![key]), &order);
            assert!(segments.len() < 20);
        }
    }

    #[test]
    fn an_index_merges_full_chunks_that_overlap() {
        let order = SortOrder::of_index(vec![KEY]);
        let mut segments = Vec::new();
        for offset in 0..4 {
            let keys = (0..CHUNK_ROWS as i64).map(|row| row * 4 + offset);
            insert(&mut segments, Vector::from_i64s(keys.collect()), &order);
        }
        assert_eq!(segments.len(), 4);
        for pair in segments.windows(2) {
            assert!(is_followed_by(&pair[0].chunk, &pair[1].chunk, &order.key));
        }
    }
}
