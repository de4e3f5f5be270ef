//! What the optimizer knows of a table's values. Each figure is worked out when first asked for,
//! and writes discard them all once enough rows have changed, so ANALYZE is never needed.

use std::sync::OnceLock;

use super::Table;
use crate::storage::{RowId, Segment};
use crate::vector::{Batch, hash_into, mix};

const SAMPLE_ROWS: usize = 2048;

/// The HyperLogLog sketch has 2^12 registers, for an error of about 1.6%.
const REGISTER_BITS: u32 = 12;

#[derive(Debug)]
pub struct Statistics {
    /// The table's size when these were begun.
    pub rows: usize,
    distinct: Vec<OnceLock<f64>>,
    sample: OnceLock<Option<Batch>>,
}

impl Statistics {
    pub fn new(columns: usize, rows: usize) -> Self {
        Self { rows, distinct: vec![OnceLock::new(); columns], sample: OnceLock::new() }
    }
}

impl Table {
    fn segments(&self) -> impl Iterator<Item = (usize, usize, &Segment)> {
        self.partitions.iter().enumerate().flat_map(|(partition, stored)| {
            stored.segments.iter().enumerate().map(move |(at, segment)| (partition, at, segment))
        })
    }

    /// About how many different values a column has.
    pub fn distinct(&self, position: usize) -> f64 {
        *self.statistics.distinct[position].get_or_init(|| {
            let alone =
                |key: &[crate::storage::KeyColumn]| matches!(key, [only] if only.position == position);
            if self.schema.unique_keys().any(|index| alone(&index.columns)) {
                return self.rows().max(1) as f64;
            }
            let mut registers = vec![0_u8; 1 << REGISTER_BITS];
            for (_, _, segment) in self.segments() {
                let mut hashes = vec![0; segment.chunk.rows];
                hash_into(
                    &segment.chunk.columns[position],
                    self.schema.columns[position].ty.collation(),
                    &mut hashes,
                );
                // Consecutive integers hash too regularly after one round to look random.
                for hash in hashes.into_iter().map(|hash| mix(hash, 0)) {
                    let register = &mut registers[(hash >> (64 - REGISTER_BITS)) as usize];
                    *register = (*register).max(hash.trailing_zeros() as u8 + 1);
                }
            }
            cardinality(&registers).round().clamp(1.0, self.rows().max(1) as f64)
        })
    }

    /// Rows drawn evenly from the whole table, the same on every run; `None` if it has none.
    pub fn sample(&self) -> Option<&Batch> {
        let draw = || {
            let (total, mut random) =
                (self.segments().map(|(_, _, s)| s.chunk.rows).sum::<usize>(), fastrand::Rng::with_seed(0));
            let count = SAMPLE_ROWS.min(total);
            let mut picks =
                (0..count).map(|at| random.usize(at * total / count..(at + 1) * total / count)).peekable();
            let (mut ids, mut start) = (Vec::new(), 0);
            for (partition, at, segment) in self.segments() {
                while let Some(pick) = picks.next_if(|&pick| pick < start + segment.chunk.rows) {
                    ids.extend(
                        segment
                            .is_live((pick - start) as u32)
                            .then(|| RowId::new(partition, at, pick - start)),
                    );
                }
                start += segment.chunk.rows;
            }
            let rows = self.fetch(&ids)?;
            Some(Batch::numbered(
                rows.vectors.into_iter().map(|column| column.compacted()).collect(),
                rows.rows,
            ))
        };
        self.statistics.sample.get_or_init(draw).as_ref()
    }
}

fn cardinality(registers: &[u8]) -> f64 {
    let count = registers.len() as f64;
    let raw = 0.7213 * count * count / registers.iter().map(|&rank| 0.5_f64.powi(rank.into())).sum::<f64>();
    // While many registers are empty, counting those is more exact.
    match registers.iter().filter(|&&rank| rank == 0).count() {
        empty @ 1.. if raw <= 2.5 * count => count * (count / empty as f64).ln(),
        _ => raw,
    }
}
