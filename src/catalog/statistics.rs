//! What the optimizer knows of a table's values. Each figure is worked out when first asked for,
//! and writes discard them all once enough rows have changed, so ANALYZE is never needed.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use rayon::prelude::*;

use super::Table;
use crate::error::Result;
use crate::storage::{Chunk, Partition, Segment};
use crate::vector::{Vector, hash_into, mix};

const SAMPLE_ROWS: usize = 2048;

/// The HyperLogLog sketch has 2^12 registers, for an error of about 1.6%.
const REGISTER_BITS: u32 = 12;

#[derive(Debug)]
pub struct Statistics {
    /// The table's size when these were begun.
    pub rows: usize,
    distinct: Vec<OnceLock<f64>>,
    sample: OnceLock<Option<Chunk>>,
}

impl Statistics {
    pub fn new(columns: usize, rows: usize) -> Self {
        Self {
            rows,
            distinct: vec![OnceLock::new(); columns],
            sample: OnceLock::new(),
        }
    }
}

impl Table {
    fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.partitions
            .iter()
            .flat_map(|partition| &partition.segments)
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
            for segment in self.segments() {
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
    pub fn sample(&self) -> Option<&Chunk> {
        let draw = || {
            let picks: Arc<[_]> = self.pick_rows().into();
            let column = |position: usize| {
                let picks = picks.clone();
                let gather = move || {
                    let parts = picks
                        .par_iter()
                        .with_min_len(8)
                        .map(|(chunk, rows)| chunk.columns[position].take(rows));
                    let parts: Vec<Vector> = parts.collect();
                    Vector::concat(&Vec::from_iter(&parts), parts[0].family()).compacted()
                };
                (None, gather)
            };
            let rows = picks.iter().map(|(_, rows)| rows.len()).sum();
            (rows > 0).then(|| Chunk::lazy((0..self.schema.columns.len()).map(column), rows))
        };
        self.statistics.sample.get_or_init(draw).as_ref()
    }

    /// A stand-in to plan with: this table's statistics, in the partitions of `design`, which has no
    /// rows. Each partition claims its share of the sample. Nothing may scan it.
    pub fn sketched_as(&self, design: &Self) -> Result<Self> {
        let Some(sample) = self.sample() else {
            return Ok(design.clone());
        };
        // They could not be worked out from the stand-in later.
        for position in 0..self.schema.columns.len() {
            self.distinct(position);
        }
        let (counts, chunk) = (
            design
                .schema
                .scheme
                .route(&sample.batch())?
                .into_iter()
                .counts(),
            Arc::new(Chunk::new(Vec::new(), 0)),
        );
        let partitions = (0..design.partitions.len() as u32).map(|partition| {
            let rows = counts
                .get(&partition)
                .map_or(0, |count| count * self.rows() / sample.rows);
            Arc::new(Partition {
                segments: vec![Segment {
                    chunk: chunk.clone(),
                    live: None,
                    rows,
                }],
            })
        });
        Ok(Self {
            partitions: partitions.collect(),
            statistics: self.statistics.clone(),
            ..design.clone()
        })
    }

    fn pick_rows(&self) -> Vec<(Arc<Chunk>, Vec<u32>)> {
        let total: usize = self.segments().map(|segment| segment.chunk.rows).sum();
        let (count, mut random) = (SAMPLE_ROWS.min(total), fastrand::Rng::with_seed(0));
        let mut picks = (0..count)
            .map(|at| random.usize(at * total / count..(at + 1) * total / count))
            .peekable();
        let (mut picked, mut start) = (Vec::new(), 0);
        for segment in self.segments() {
            let own =
                std::iter::from_fn(|| picks.next_if(|&pick| pick < start + segment.chunk.rows));
            let rows: Vec<u32> = own
                .map(|pick| (pick - start) as u32)
                .filter(|&row| segment.is_live(row))
                .collect();
            picked.extend((!rows.is_empty()).then(|| (segment.chunk.clone(), rows)));
            start += segment.chunk.rows;
        }
        picked
    }
}

fn cardinality(registers: &[u8]) -> f64 {
    let count = registers.len() as f64;
    let raw = 0.7213 * count * count
        / registers
            .iter()
            .map(|&rank| 0.5_f64.powi(rank.into()))
            .sum::<f64>();
    // While many registers are empty, counting those is more exact.
    match registers.iter().filter(|&&rank| rank == 0).count() {
        empty @ 1.. if raw <= 2.5 * count => count * (count / empty as f64).ln(),
        _ => raw,
    }
}
