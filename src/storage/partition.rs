//! One physical partition: its chunks, and which of their rows are deleted.

use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::{CHUNK_ROWS, Chunk, Key};
use crate::vector::{Batch, set_rows};

/// Chunks this small always merge, so a small table reads in key order as it does in OceanBase.
const SMALL_ROWS: usize = 64;

/// Where a row lies in one version of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RowId(pub i64);

impl RowId {
    pub fn new(partition: usize, segment: usize, row: usize) -> Self {
        Self((partition << 44 | segment << 20 | row) as i64)
    }

    pub fn partition(self) -> usize {
        self.0 as usize >> 44
    }

    pub fn segment(self) -> usize {
        self.0 as usize >> 20 & 0xFF_FFFF
    }

    pub fn row(self) -> u32 {
        self.0 as u32 & 0xF_FFFF
    }

    pub fn shares_segment(&self, other: &Self) -> bool {
        self.0 >> 20 == other.0 >> 20
    }
}

/// A chunk as one version of a partition sees it.
#[derive(Clone, Debug)]
pub struct Segment {
    pub chunk: Arc<Chunk>,
    /// The rows that are not deleted; `None` for all.
    pub live: Option<BooleanBuffer>,
    pub rows: usize,
}

impl Segment {
    pub fn new(chunk: Arc<Chunk>, live: Option<BooleanBuffer>) -> Self {
        Self {
            rows: live
                .as_ref()
                .map_or(chunk.rows, BooleanBuffer::count_set_bits),
            chunk,
            live,
        }
    }

    pub fn is_live(&self, row: u32) -> bool {
        self.live
            .as_ref()
            .is_none_or(|live| live.value(row as usize))
    }

    /// The rows that are not deleted.
    pub fn batch(&self) -> Batch {
        let all = self.chunk.batch();
        self.live
            .as_ref()
            .map_or_else(|| all.clone(), |live| all.take(&set_rows(live)))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Partition {
    pub segments: Vec<Segment>,
}

impl Partition {
    pub fn rows(&self) -> usize {
        self.segments.iter().map(|segment| segment.rows).sum()
    }

    /// Deletes rows of one segment. Row ids stay good until [`Self::tidy`].
    pub fn delete(&mut self, ids: &[RowId]) {
        let Some(segment) = ids.first().map(|id| &mut self.segments[id.segment()]) else {
            return;
        };
        let mut live = BooleanBufferBuilder::new(segment.chunk.rows);
        match &segment.live {
            Some(old) => live.append_buffer(old),
            None => live.append_n(segment.chunk.rows, true),
        }
        ids.iter()
            .for_each(|id| live.set_bit(id.row() as usize, false));
        *segment = Segment::new(segment.chunk.clone(), Some(live.finish()));
    }

    /// Rewrites chunks that are mostly deleted, and merges the last ones while they are of like
    /// size. A row is then copied a logarithmic number of times, however it was written.
    pub fn tidy(&mut self, order: &Key) {
        let rewritten = |segments: &[Segment]| -> Vec<Segment> {
            let rows = Batch::concat(&segments.iter().map(Segment::batch).collect::<Vec<_>>())
                .unwrap_or_default();
            Chunk::cut(rows, order)
                .map(|chunk| Segment::new(Arc::new(chunk), None))
                .collect()
        };
        self.segments.retain(|segment| segment.rows > 0);
        for segment in self
            .segments
            .iter_mut()
            .filter(|segment| segment.rows * 2 < segment.chunk.rows)
        {
            *segment = rewritten(std::slice::from_ref(segment)).remove(0);
        }
        let (mut start, mut rows) = (self.segments.len(), 0);
        while let Some(earlier) = start.checked_sub(1).map(|at| self.segments[at].rows)
            && (rows == 0 || (earlier <= SMALL_ROWS.max(rows) && earlier + rows <= CHUNK_ROWS))
        {
            (start, rows) = (start - 1, rows + earlier);
        }
        if start + 1 < self.segments.len() {
            let merged = rewritten(&self.segments[start..]);
            self.segments.splice(start.., merged);
        }
    }
}
