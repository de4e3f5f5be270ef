//! Block granules, by which several workers share the scan of one partition.
//!
//! All the workers of a server cut its rows into the same blocks, and each takes every nth.
//! OceanBase's take theirs from a queue. Dealing them in turn gives the same figures on every run.

use crate::plan::Blocks;
use crate::storage::Stretch;

const BATCHES_PER_BLOCK: usize = 2;

pub struct BlockDealer {
    blocks: Blocks,
    block_rows: usize,
    /// The rows that have been dealt, to any worker.
    dealt_rows: usize,
}

impl BlockDealer {
    pub fn new(blocks: Blocks, batch_rows: usize) -> Self {
        Self {
            blocks,
            block_rows: BATCHES_PER_BLOCK * batch_rows,
            dealt_rows: 0,
        }
    }

    /// Deals out the rows of `stretches`, and returns this worker's.
    pub fn own_blocks(&mut self, stretches: Vec<Stretch>) -> Vec<Stretch> {
        let mut own = Vec::new();
        for Stretch { segment, mut rows } in stretches {
            while !rows.is_empty() {
                let block = self.dealt_rows / self.block_rows;
                let count = rows
                    .len()
                    .min(self.block_rows - self.dealt_rows % self.block_rows);
                if block % self.blocks.workers == self.blocks.worker {
                    let rows = rows.start..rows.start + count;
                    own.push(Stretch { segment, rows });
                }
                rows.start += count;
                self.dealt_rows += count;
            }
        }
        own
    }
}
