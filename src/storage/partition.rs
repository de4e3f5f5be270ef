//! One physical partition: its chunks, and which of their rows are deleted.
//!
//! An insert appends chunks, and a delete only clears bits in a bitmap. Compaction then rewrites
//! chunks that have become sparse, and merges small ones.

use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::{CHUNK_ROWS, CHUNK_STRING_BYTES, Chunk, Key};
use crate::vector::{Batch, rows_in_mask};

/// A segment of up to this many rows merges with later ones however small they are. A small
/// partition is then one chunk, and reads in primary key order as it does in OceanBase.
const SMALL_SEGMENT_ROWS: usize = 64;

/// The address of a row in one version of a table. It is one integer, so that it can travel in a
/// column, and ids sort in storage order:
///
/// ```text
/// 63         44 43         20 19          0
/// | partition  | segment     | row        |
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RowId(pub i64);

impl RowId {
    const ROW_BITS: u32 = 20;
    const SEGMENT_BITS: u32 = 24;
    const PARTITION_SHIFT: u32 = Self::SEGMENT_BITS + Self::ROW_BITS;

    pub fn new(partition: usize, segment: usize, row: usize) -> Self {
        let packed = (partition << Self::PARTITION_SHIFT) | (segment << Self::ROW_BITS) | row;
        Self(packed as i64)
    }

    /// Returns the partition's position in its table.
    pub fn partition(self) -> usize {
        self.0 as usize >> Self::PARTITION_SHIFT
    }

    /// Returns the segment's position in its partition.
    pub fn segment(self) -> usize {
        (self.0 as usize >> Self::ROW_BITS) & ((1 << Self::SEGMENT_BITS) - 1)
    }

    /// Returns the row's position in its chunk, where deleted rows count too.
    pub fn row(self) -> u32 {
        self.0 as u32 & ((1 << Self::ROW_BITS) - 1)
    }

    /// Returns whether two rows are in the same segment of the same partition.
    pub fn shares_segment(&self, other: &Self) -> bool {
        self.0 >> Self::ROW_BITS == other.0 >> Self::ROW_BITS
    }
}

/// A chunk as one version of a partition sees it, without the rows that this version has deleted.
#[derive(Clone, Debug)]
pub struct Segment {
    pub chunk: Arc<Chunk>,
    /// A bit for each of the chunk's rows, which is set if the row is *live*, or not deleted. It is
    /// `None` if all are.
    pub live: Option<BooleanBuffer>,
    /// The number of live rows.
    pub live_rows: usize,
}

impl Segment {
    pub fn new(chunk: Arc<Chunk>, live: Option<BooleanBuffer>) -> Self {
        let rows = match &live {
            Some(live) => live.count_set_bits(),
            None => chunk.rows,
        };
        Self {
            chunk,
            live,
            live_rows: rows,
        }
    }

    pub fn is_live(&self, row: u32) -> bool {
        self.live
            .as_ref()
            .is_none_or(|live| live.value(row as usize))
    }

    /// Returns the live rows, as a batch whose column ids are positions.
    pub fn batch(&self) -> Batch {
        let all = self.chunk.batch();
        match &self.live {
            Some(live) => all.take(&rows_in_mask(live)),
            None => all,
        }
    }

    fn is_mostly_deleted(&self) -> bool {
        self.live_rows * 2 < self.chunk.rows
    }
}

/// One version of the rows of a partition. A clone shares its chunks.
#[derive(Clone, Debug, Default)]
pub struct Partition {
    /// The segments, from oldest to newest.
    pub segments: Vec<Segment>,
}

impl Partition {
    /// Returns the number of live rows.
    pub fn rows(&self) -> usize {
        self.segments.iter().map(|segment| segment.live_rows).sum()
    }

    /// Deletes rows that are all in one segment. No row moves, so row ids stay valid until the next
    /// [`Self::compact`].
    pub fn delete(&mut self, ids: &[RowId]) {
        let Some(first) = ids.first() else {
            return;
        };
        let segment = &mut self.segments[first.segment()];

        // Older versions may share the bitmap, so the bits are cleared in a copy.
        let mut live = BooleanBufferBuilder::new(segment.chunk.rows);
        match &segment.live {
            Some(old) => live.append_buffer(old),
            None => live.append_n(segment.chunk.rows, true),
        }
        for id in ids {
            live.set_bit(id.row() as usize, false);
        }
        *segment = Segment::new(segment.chunk.clone(), Some(live.finish()));
    }

    /// Reclaims the space of deleted rows, and merges small chunks. Each new chunk is sorted by
    /// `sort_key`. Row ids from before the call are no longer valid.
    ///
    /// The merging is size-tiered compaction, as in an LSM tree. The newest segments merge while
    /// they are of similar size, so a row is copied a logarithmic number of times even if the rows
    /// are inserted one by one.
    pub fn compact(&mut self, sort_key: &Key) {
        // Drop the segments that are empty, and rewrite those that are mostly deleted.
        self.segments.retain(|segment| segment.live_rows > 0);
        for segment in std::mem::take(&mut self.segments) {
            if segment.is_mostly_deleted() {
                self.segments.extend(rewrite(&[segment], sort_key));
            } else {
                self.segments.push(segment);
            }
        }

        let start = self.first_segment_to_merge();
        if self.segments.len() - start > 1 {
            let merged = rewrite(&self.segments[start..], sort_key);
            self.segments.splice(start.., merged);
        }
    }

    /// Returns the position from which the newest segments should merge into one. Going back from the
    /// last, a segment joins if it is small or no larger than all those after it together, and if
    /// the result still fits a chunk.
    fn first_segment_to_merge(&self) -> usize {
        let Some((last, earlier)) = self.segments.split_last() else {
            return 0;
        };

        let mut start = earlier.len();
        let mut merged_rows = last.live_rows;
        let mut merged_bytes = None;
        for segment in earlier.iter().rev() {
            let is_similar = segment.live_rows <= SMALL_SEGMENT_ROWS.max(merged_rows);
            if !is_similar || segment.live_rows + merged_rows > CHUNK_ROWS {
                break;
            }

            // Measuring reads every column, so it is left until the row counts allow a merge.
            let later_bytes = merged_bytes.get_or_insert_with(|| last.chunk.string_bytes());
            *later_bytes += segment.chunk.string_bytes();
            if *later_bytes > CHUNK_STRING_BYTES {
                break;
            }
            start -= 1;
            merged_rows += segment.live_rows;
        }
        start
    }
}

/// Copies the live rows of `segments` into new chunks, sorted by `sort_key`.
fn rewrite(segments: &[Segment], sort_key: &Key) -> Vec<Segment> {
    let batches: Vec<Batch> = segments.iter().map(Segment::batch).collect();
    let rows = Batch::concat(&batches).expect("there is at least one segment to rewrite");

    // Free the gathered copies before sorting makes another.
    drop(batches);
    Chunk::from_batch(rows, sort_key)
        .map(|chunk| Segment::new(Arc::new(chunk), None))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{Family, Value};
    use crate::vector::Vector;

    /// Adds `rows` strings that each take two fifths of a chunk.
    fn insert_large_rows(partition: &mut Partition, rows: usize) {
        let value = Value::text(vec![b'x'; CHUNK_STRING_BYTES * 2 / 5]);
        let column = Vector::constant(&value, Family::Bytes, rows);
        for chunk in Chunk::from_batch(Batch::positional(vec![column], rows), &[]) {
            partition.segments.push(Segment::new(Arc::new(chunk), None));
        }
        partition.compact(&[]);
    }

    #[test]
    fn large_strings_make_small_chunks() {
        let mut partition = Partition::default();
        insert_large_rows(&mut partition, 4);
        for _ in 0..3 {
            insert_large_rows(&mut partition, 1);
        }
        let segments = partition.segments.iter();
        let sizes: Vec<usize> = segments.map(|segment| segment.live_rows).collect();
        assert_eq!(sizes, [2, 2, 2, 1]);
    }
}
