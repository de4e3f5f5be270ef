//! One version of one physical partition: its chunks, and which of their rows are deleted.
//!
//! An insert appends chunks, and a delete only clears bits in a bitmap. A transaction's version
//! remembers the committed one that it was built on, its *base*, and leaves the base's segments in
//! their places. So its changes can be read off by comparing the two, and be carried over to a
//! version that another transaction has committed since:
//!
//! ```text
//! base       | A | B  |
//! ours       | A | B' | C |        some rows of B deleted, and C inserted
//! latest     | A'| B  | D |        another transaction's commit
//! rebased    | A'| B' | D | C |
//! ```

use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::compaction::compact;
use super::{Chunk, SortOrder};
use crate::vector::{Batch, rows_in_mask};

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
        self.keep_live(self.chunk.batch())
    }

    /// Works like [`Self::batch`] for some of the columns, which are numbered anew from 0.
    pub fn live_columns(&self, positions: &[usize]) -> Batch {
        let column = |&position: &usize| self.chunk.column(position).into_owned();
        let all = Batch::positional(positions.iter().map(column).collect(), self.chunk.rows);
        self.keep_live(all)
    }

    fn keep_live(&self, all: Batch) -> Batch {
        match &self.live {
            Some(live) => all.take(&rows_in_mask(live)),
            None => all,
        }
    }

    /// Deletes some live rows. Older versions may share the bitmap, so it is copied.
    fn delete(&mut self, rows: impl Iterator<Item = u32>) {
        let mut live = BooleanBufferBuilder::new(self.chunk.rows);
        match &self.live {
            Some(old) => live.append_buffer(old),
            None => live.append_n(self.chunk.rows, true),
        }
        for row in rows {
            assert!(live.get_bit(row as usize), "a row is deleted only once");
            live.set_bit(row as usize, false);
            self.live_rows -= 1;
        }
        self.live = Some(live.finish());
    }
}

/// One version of the rows of a partition. A clone shares its chunks.
#[derive(Clone, Debug, Default)]
pub struct Partition {
    /// The segments, from oldest to newest.
    pub segments: Vec<Segment>,
    /// The committed version that this one was built on. A committed version has none.
    base: Option<Arc<Partition>>,
}

impl Partition {
    /// Makes a committed version.
    pub fn new(segments: Vec<Segment>) -> Self {
        Self {
            segments,
            base: None,
        }
    }

    /// Returns the number of live rows.
    pub fn rows(&self) -> usize {
        self.segments.iter().map(|segment| segment.live_rows).sum()
    }

    pub fn is_committed(&self) -> bool {
        self.base.is_none()
    }

    /// Returns a copy for a transaction to change.
    pub fn to_edit(self: &Arc<Self>) -> Self {
        // There is room for the one segment that most writes add.
        let mut segments = Vec::with_capacity(self.segments.len() + 1);
        segments.extend_from_slice(&self.segments);
        Self {
            segments,
            base: Some(self.base.as_ref().unwrap_or(self).clone()),
        }
    }

    /// Deletes rows, whose ids are in ascending order. No row moves, so other ids stay valid.
    pub fn delete(&mut self, ids: &[RowId]) {
        for segment_ids in ids.chunk_by(RowId::shares_segment) {
            let rows = segment_ids.iter().map(|id| id.row());
            self.segments[segment_ids[0].segment()].delete(rows);
        }
    }

    /// Compacts the segments that the transaction has added. The ids of their rows are then stale.
    pub fn compact_own_segments(&mut self, order: &SortOrder) {
        let base = self.base.as_ref().expect("the partition is being edited");
        compact(&mut self.segments, base.segments.len(), order);
    }

    /// Makes this a committed version, all of whose segments may now be compacted.
    pub fn commit(&mut self, order: &SortOrder) {
        self.base = None;
        compact(&mut self.segments, 0, order);
    }

    /// Returns the committed version `latest`, with this version's changes. Row locks have made sure
    /// that no other transaction has touched the same keys.
    pub fn rebased(self: &Arc<Self>, latest: &Arc<Self>, order: &SortOrder) -> Arc<Self> {
        let Some(base) = &self.base else {
            return latest.clone();
        };
        if Arc::ptr_eq(base, latest) {
            return self.clone();
        }

        // Delete the same rows again.
        let mut rebased = latest.to_edit();
        for (before, after) in base.segments.iter().zip(&self.segments) {
            if before.live_rows == after.live_rows {
                continue;
            }
            let still_live = after.live.as_ref().expect("the segment has deleted rows");
            let deleted = match &before.live {
                Some(was_live) => was_live ^ still_live,
                None => !still_live,
            };
            rebased.delete_rows_of(&after.chunk, rows_in_mask(&deleted), order);
        }

        // Inserted rows are in segments of their own, which are simply shared.
        let inserted = &self.segments[base.segments.len()..];
        rebased.segments.extend_from_slice(inserted);
        Arc::new(rebased)
    }

    /// Deletes some rows of `chunk`. If compaction has moved them, they are found by their keys.
    fn delete_rows_of(&mut self, chunk: &Arc<Chunk>, rows: Vec<u32>, order: &SortOrder) {
        let mut segments = self.segments.iter_mut();
        if let Some(segment) = segments.find(|segment| Arc::ptr_eq(&segment.chunk, chunk)) {
            return segment.delete(rows.into_iter());
        }

        let columns = chunk.key_values(&order.key);
        let keys: Vec<_> = columns.iter().map(|column| column.take(&rows)).collect();
        self.delete_keys(&order.key, &keys);
    }
}
