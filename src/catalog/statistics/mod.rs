//! What the planner knows about a table's rows: how many each partition has, how many distinct
//! values each column has, and samples of rows and of whole groups.
//!
//! Planning reads [`Statistics`] and never the rows, so it can also plan for rows that are not
//! there. That serves two ends:
//!
//! - A table may have *declared* statistics, which are those of a larger table in production. Its
//!   stored rows, if it has any, are then taken as a sample of that table.
//! - A *stand-in* is an empty table with the statistics of another, whose partitions and indexes may
//!   differ. With it the advisor costs a design without moving any data.
//!
//! | Module | Job |
//! |---|---|
//! | this file | the figures, as the planner asks for them, and stand-ins |
//! | `measure` | measuring the stored rows |
//! | `declared` | the figures that are declared, and those that are scaled or guessed from them |
//! | `spread` | the rows in each partition, where they cannot be counted |
//! | `ranges` | the rows in ranges of a column or of a key |

mod declared;
mod measure;
mod ranges;
mod spread;

use std::sync::Arc;

use super::Table;
use crate::error::Result;
use crate::storage::{Chunk, Segment};

pub use declared::{DeclaredColumn, DeclaredStatistics};
pub(super) use measure::Measurements;

/// The statistics of one version of a table. A copy is cheap.
#[derive(Clone, Debug)]
pub struct Statistics {
    table: Arc<Table>,
}

impl Table {
    /// The statistics to plan with.
    pub fn statistics(self: &Arc<Self>) -> Statistics {
        Statistics {
            table: self.clone(),
        }
    }

    /// A stand-in for this table, which is only for planning. It is `design`, an empty table with the
    /// same columns and any partitions and keys, with this table's statistics.
    ///
    /// It fails if the design's partition key cannot be computed for some row of the sample.
    pub fn stand_in(self: &Arc<Self>, design: &Self) -> Result<Self> {
        let original = self.original.as_ref().unwrap_or(self);
        let stand_in = Arc::new(Self {
            original: Some(original.clone()),
            declared: self.declared.clone(),
            // Columns are measured in the original, so the stand-in needs no room for them.
            measurements: Arc::new(Measurements::new(0, original.measured_rows())),
            ..design.clone()
        });
        stand_in.statistics().spread_sample()?;
        Ok(Arc::unwrap_or_clone(stand_in))
    }
}

impl Statistics {
    /// The table that has the stored rows, which for a stand-in is its original.
    fn source(&self) -> &Table {
        self.table.original.as_ref().unwrap_or(&self.table)
    }

    /// Whether the figures are simply those of the rows in the table's own partitions.
    fn is_counted(&self) -> bool {
        self.table.original.is_none() && !self.is_declared()
    }

    /// Whether any of the figures are declared.
    pub fn is_declared(&self) -> bool {
        self.table.declared.is_some()
    }

    /// The rows in the whole table.
    pub fn rows(&self) -> usize {
        let declared = self.table.declared().and_then(|declared| declared.rows);
        declared.unwrap_or_else(|| self.stored_rows())
    }

    /// The rows that are really here, whatever is declared.
    pub fn stored_rows(&self) -> usize {
        self.source().rows()
    }

    /// The rows in one physical partition.
    pub fn partition_rows(&self, partition: usize) -> usize {
        self.rows_in(None, &[partition])
    }

    /// The rows in some partitions of the table, or of the index at position `index`.
    pub fn rows_in(&self, index: Option<usize>, partitions: &[usize]) -> usize {
        if self.is_counted() {
            let stored = &self.table.store(index).stored().partitions;
            return partitions.iter().map(|&number| stored[number].rows()).sum();
        }
        let spread = self.spread(index);
        partitions.iter().map(|&number| spread[number]).sum()
    }

    /// For each chunk of a partition, the zone maps of the columns at `positions`. They are always
    /// those of the stored rows, since pruning relies on them. A stand-in has no chunks.
    pub fn zone_maps(&self, partition: usize, positions: &[usize]) -> Vec<Vec<Option<(i64, i64)>>> {
        let of_segment = |segment: &Segment| {
            let zone_map = |&position: &usize| segment.chunk.zone_map(position);
            positions.iter().map(zone_map).collect()
        };
        let segments = self.table.partitions[partition].segments.iter();
        segments.map(of_segment).collect()
    }

    /// About how many distinct values the column at `position` has. It is at least 1.
    pub fn distinct_values(&self, position: usize) -> f64 {
        if self.is_declared() {
            self.production_distinct_values(position)
        } else {
            self.source().measured_distinct_values(position)
        }
    }

    /// About how many distinct values the stored rows have in a column. An empty table has none.
    pub fn stored_distinct_values(&self, position: usize) -> f64 {
        if self.stored_rows() == 0 {
            return 0.0;
        }
        self.source().measured_distinct_values(position)
    }

    /// Rows drawn evenly from the stored ones, the same on every run. An empty table has none.
    pub fn sample(&self) -> Option<&Arc<Chunk>> {
        self.source().sample()
    }

    /// All the stored rows that have certain values in the column at `position`. Each value is as
    /// likely to be among them as any other. There is no such sample if the values have too many rows
    /// each.
    pub fn group_sample(&self, position: usize) -> Option<&Arc<Chunk>> {
        self.source().group_sample(position)
    }
}
