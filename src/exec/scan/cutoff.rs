//! The cutoff of a top-N sort, by which the scan below it skips chunks.
//!
//! The scan reads the chunks with the most promising zone maps first, so the cutoff is tight at once.

use crate::storage::Chunk;
use crate::vector::ColumnId;

/// What a top-N sort wants of its first key.
#[derive(Clone, Copy)]
pub struct Cutoff {
    pub column: ColumnId,
    pub descending: bool,
    /// A row whose key sorts after this is not wanted. It is `None` until the sort has enough rows.
    pub bound: Option<i64>,
}

impl Cutoff {
    /// How early a row of `chunk` can sort, given the column's `slot` there. Less is earlier.
    pub(super) fn earliest(&self, chunk: &Chunk, slot: usize) -> i128 {
        // NULL is the least value, and a zone map says nothing of it.
        match chunk.zone_map(slot) {
            Some((_, greatest)) if self.descending => -i128::from(greatest),
            Some((least, _)) if chunk.column(slot).nulls.is_none() => least.into(),
            _ => i128::MIN,
        }
    }

    pub(super) fn rules_out(&self, chunk: &Chunk, slot: usize) -> bool {
        let sign = if self.descending { -1 } else { 1 };
        self.bound
            .is_some_and(|bound| self.earliest(chunk, slot) > sign * i128::from(bound))
    }
}
