//! What the planner knows about a table's rows: how many each partition has, how many distinct
//! values each column has, and samples of rows and of whole groups.
//!
//! Planning reads [`Statistics`] and never the rows, so it can also plan for rows that are not
//! there. The advisor relies on that to cost a design without moving any data.
//!
//! Row counts are always exact. Distinct counts and samples are measured when they are first
//! asked for, and are dropped once enough rows have changed, so ANALYZE is never needed.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::Table;
use super::hyperloglog::HyperLogLog;
use crate::error::Result;
use crate::storage::{CHUNK_STRING_BYTES, Chunk, KeyRange, Segment};
use crate::vector::{Vector, hash_into, mix};

/// The most rows in a table's sample.
const SAMPLE_ROWS: usize = 2048;

/// A sample of whole groups aims at this many rows, or at this many groups if those have more rows.
const GROUP_SAMPLE_ROWS: f64 = 8192.0;
const GROUP_SAMPLE_GROUPS: f64 = 64.0;

/// A sample of whole groups is given up if it has more rows than this.
const MAX_GROUP_SAMPLE_ROWS: usize = 65_536;

/// The most ranges and partitions that one estimate searches.
const MAX_DIVED_RANGES: usize = 32;
const MAX_DIVED_PARTITIONS: usize = 64;

/// The statistics of one table. A copy is cheap.
#[derive(Clone, Debug)]
pub struct Statistics(Source);

#[derive(Clone, Debug)]
enum Source {
    /// The figures are measured from this version of the table.
    Measured(Arc<Table>),
    /// The figures were given, and no rows stand behind them.
    Assumed(Arc<AssumedStatistics>),
}

/// The figures that a table is planned with in place of its own.
#[derive(Debug)]
pub struct AssumedStatistics {
    partition_rows: Vec<usize>,
    distinct_values: Vec<f64>,
    sample: Option<Arc<Chunk>>,
    /// The statistics of the real table, from which a sample of groups is drawn if one is needed.
    original: Statistics,
}

/// The figures that have been measured so far. Successive versions of a table share them.
#[derive(Debug)]
pub struct Measurements {
    /// The table's size when these were begun, against which later changes are weighed.
    pub(super) table_rows: usize,
    distinct_values: Vec<OnceLock<f64>>,
    sample: OnceLock<Option<Arc<Chunk>>>,
    group_samples: Vec<OnceLock<Option<Arc<Chunk>>>>,
}

impl Measurements {
    pub(super) fn new(columns: usize, table_rows: usize) -> Self {
        Self {
            table_rows,
            distinct_values: vec![OnceLock::new(); columns],
            sample: OnceLock::new(),
            group_samples: vec![OnceLock::new(); columns],
        }
    }
}

impl Table {
    /// The statistics to plan with.
    pub fn statistics(self: &Arc<Self>) -> Statistics {
        match &self.assumed_statistics {
            Some(assumed) => Statistics(Source::Assumed(assumed.clone())),
            None => Statistics(Source::Measured(self.clone())),
        }
    }

    /// Drops the measured statistics, and draws a new sample at once, as ANALYZE TABLE does.
    pub fn analyze(&mut self) {
        self.refresh_statistics();
        self.measurements.sample.get_or_init(|| draw_sample(self));
    }

    /// A stand-in for this table under another partitioning, which is only for planning. It is
    /// `design`, an empty table with the same columns, with this table's statistics. Each partition
    /// is assumed to have the share of the rows that it gets of the sample.
    pub fn stand_in(self: &Arc<Self>, design: &Self) -> Result<Self> {
        let statistics = self.statistics();
        let Some(sample) = statistics.sample() else {
            return Ok(design.clone());
        };

        let mut sampled_rows = vec![0; design.partition_count()];
        for partition in design.schema.scheme.route(&sample.batch())? {
            // A row that fits no partition is routed past the end.
            if let Some(count) = sampled_rows.get_mut(partition as usize) {
                *count += 1;
            }
        }

        let table_rows = statistics.rows();
        let positions = 0..self.schema.columns.len();
        let assumed = AssumedStatistics {
            partition_rows: sampled_rows
                .iter()
                .map(|count| count * table_rows / sample.rows)
                .collect(),
            distinct_values: positions
                .map(|position| statistics.distinct_values(position))
                .collect(),
            sample: Some(sample.clone()),
            original: statistics.clone(),
        };
        Ok(Self {
            assumed_statistics: Some(Arc::new(assumed)),
            ..design.clone()
        })
    }
}

impl Statistics {
    /// The rows in the whole table.
    pub fn rows(&self) -> usize {
        match &self.0 {
            Source::Measured(table) => table.rows(),
            Source::Assumed(assumed) => assumed.partition_rows.iter().sum(),
        }
    }

    /// The rows in one physical partition.
    pub fn partition_rows(&self, partition: usize) -> usize {
        match &self.0 {
            Source::Measured(table) => table.partitions[partition].rows(),
            Source::Assumed(assumed) => assumed.partition_rows[partition],
        }
    }

    /// The rows in some partitions of the table, or of the index at position `index`.
    pub fn rows_in(&self, index: Option<usize>, partitions: &[usize]) -> Option<usize> {
        let Source::Measured(table) = &self.0 else {
            return None;
        };
        let stored = &table.store(index).stored().partitions;
        Some(partitions.iter().map(|&number| stored[number].rows()).sum())
    }

    /// About how many of those rows have keys in `ranges`. This is an *index dive*: a binary search
    /// for each range's ends. If that would take long, an even sample of ranges and partitions is
    /// searched. Assumed statistics cannot tell.
    pub fn rows_in_ranges(
        &self,
        index: Option<usize>,
        partitions: &[usize],
        ranges: &[KeyRange],
    ) -> Option<f64> {
        let Source::Measured(table) = &self.0 else {
            return None;
        };
        let stored = table.store(index).stored();
        let range_step = ranges.len().div_ceil(MAX_DIVED_RANGES).max(1);
        let dived_ranges: Vec<KeyRange> = ranges.iter().step_by(range_step).cloned().collect();
        let partition_step = partitions.len().div_ceil(MAX_DIVED_PARTITIONS).max(1);

        // Deleted rows are taken to be spread evenly through their segments.
        let mut rows = 0.0;
        for &number in partitions.iter().step_by(partition_step) {
            let partition = &stored.partitions[number];
            for stretch in partition.stretches(&stored.order.key, Some(&dived_ranges)) {
                let segment = &partition.segments[stretch.segment];
                rows += (stretch.rows.len() * segment.live_rows) as f64 / segment.chunk.rows as f64;
            }
        }
        Some(rows * (range_step * partition_step) as f64)
    }

    /// For each chunk of a partition, the zone maps of the columns at `positions`. Assumed statistics
    /// have no chunks.
    pub fn zone_maps(&self, partition: usize, positions: &[usize]) -> Vec<Vec<Option<(i64, i64)>>> {
        let Source::Measured(table) = &self.0 else {
            return Vec::new();
        };
        let of_segment = |segment: &Segment| {
            let zone_map = |&position: &usize| segment.chunk.zone_map(position);
            positions.iter().map(zone_map).collect()
        };
        let segments = table.partitions[partition].segments.iter();
        segments.map(of_segment).collect()
    }

    /// About how many distinct values the column at `position` has. It is at least 1.
    pub fn distinct_values(&self, position: usize) -> f64 {
        match &self.0 {
            Source::Measured(table) => {
                let measured = &table.measurements.distinct_values[position];
                *measured.get_or_init(|| count_distinct(table, position))
            }
            Source::Assumed(assumed) => assumed.distinct_values[position],
        }
    }

    /// Rows drawn evenly from the whole table, the same on every run. An empty table has none.
    pub fn sample(&self) -> Option<&Arc<Chunk>> {
        let sample = match &self.0 {
            Source::Measured(table) => table.measurements.sample.get_or_init(|| draw_sample(table)),
            Source::Assumed(assumed) => &assumed.sample,
        };
        sample.as_ref()
    }

    /// All the rows that have certain values in the column at `position`. Each value is as likely to
    /// be among them as any other. There is no such sample if the values have too many rows each.
    pub fn group_sample(&self, position: usize) -> Option<&Arc<Chunk>> {
        let table = match &self.0 {
            Source::Measured(table) => table,
            Source::Assumed(assumed) => return assumed.original.group_sample(position),
        };
        let draw = || {
            let sampled = choose_groups(table, position, self.distinct_values(position))?;
            chunk_of(table, sampled)
        };
        table.measurements.group_samples[position]
            .get_or_init(draw)
            .as_ref()
    }
}

fn segments(table: &Table) -> impl Iterator<Item = &Segment> {
    table
        .partitions
        .iter()
        .flat_map(|partition| &partition.segments)
}

/// Estimates a column's distinct values with a HyperLogLog sketch of all of them.
fn count_distinct(table: &Table, position: usize) -> f64 {
    let table_rows = table.rows().max(1) as f64;

    // A column that is a unique key by itself needs no counting.
    let mut unique_keys = table.schema.unique_keys();
    if unique_keys.any(|index| matches!(index.columns[..], [only] if only.position == position)) {
        return table_rows;
    }

    let collation = table.schema.columns[position].ty.collation();
    let mut sketch = HyperLogLog::new();
    for segment in segments(table) {
        let mut hashes = vec![0; segment.chunk.rows];
        hash_into(&segment.chunk.column(position), collation, &mut hashes);
        for hash in hashes {
            sketch.add(hash);
        }
    }
    sketch.estimate().round().clamp(1.0, table_rows)
}

/// The rows of one chunk that are in the sample.
struct SampledRows {
    chunk: Arc<Chunk>,
    rows: Vec<u32>,
}

fn draw_sample(table: &Table) -> Option<Arc<Chunk>> {
    chunk_of(table, choose_rows(table))
}

/// Makes a sample. Each of its columns is gathered only when it is first read, because that
/// decompresses the column in every chunk of a table that was opened from a file.
fn chunk_of(table: &Table, sampled: Vec<SampledRows>) -> Option<Arc<Chunk>> {
    let sampled: Arc<[SampledRows]> = sampled.into();
    let row_count: usize = sampled.iter().map(|part| part.rows.len()).sum();
    if row_count == 0 {
        return None;
    }

    let columns = (0..table.schema.columns.len()).map(|position| {
        let sampled = sampled.clone();
        let zone_map = None;
        (zone_map, move || gather_column(&sampled, position))
    });
    Some(Arc::new(Chunk::lazy(columns, row_count)))
}

fn gather_column(sampled: &[SampledRows], position: usize) -> Vector {
    let parts: Vec<Vector> = sampled
        .par_iter()
        .with_min_len(8)
        .map(|part| part.chunk.column(position).take(&part.rows))
        .collect();
    let column = Vector::concat(&Vec::from_iter(&parts), parts[0].family());

    // Compacting copies strings, and a sample of large ones may be most of the table.
    if column.total_string_length() > CHUNK_STRING_BYTES {
        return column;
    }
    column.compacted()
}

/// Chooses the rows whose value at `position` has a low hash, so all of a value's rows or none.
fn choose_groups(table: &Table, position: usize, distinct_values: f64) -> Option<Vec<SampledRows>> {
    let table_rows = table.rows() as f64;
    let share = f64::max(
        GROUP_SAMPLE_ROWS / table_rows,
        GROUP_SAMPLE_GROUPS / distinct_values,
    )
    .min(1.0);
    if share * table_rows > MAX_GROUP_SAMPLE_ROWS as f64 {
        return None;
    }
    let highest_hash = (share * u64::MAX as f64) as u64;

    let collation = table.schema.columns[position].ty.collation();
    let mut sampled = Vec::new();
    let mut row_count = 0;
    for segment in segments(table) {
        let mut hashes = vec![0; segment.chunk.rows];
        hash_into(&segment.chunk.column(position), collation, &mut hashes);
        let is_chosen =
            |&row: &u32| mix(hashes[row as usize], 0) <= highest_hash && segment.is_live(row);
        let rows: Vec<u32> = (0..segment.chunk.rows as u32).filter(is_chosen).collect();

        row_count += rows.len();
        if row_count > MAX_GROUP_SAMPLE_ROWS {
            return None;
        }
        if !rows.is_empty() {
            sampled.push(SampledRows {
                chunk: segment.chunk.clone(),
                rows,
            });
        }
    }
    Some(sampled)
}

/// Chooses the rows by stratified sampling: the stored rows are cut into equal stretches, and one
/// row is drawn from each. A row that turns out to be deleted is left out.
fn choose_rows(table: &Table) -> Vec<SampledRows> {
    let stored_rows: usize = segments(table).map(|segment| segment.chunk.rows).sum();
    let stretches = SAMPLE_ROWS.min(stored_rows);
    let stretch_start = |stretch: usize| stretch * stored_rows / stretches;
    let mut random = fastrand::Rng::with_seed(0);
    let mut drawn = (0..stretches)
        .map(|stretch| random.usize(stretch_start(stretch)..stretch_start(stretch + 1)))
        .peekable();

    // The drawn positions ascend, so one pass hands them out to the segments that hold them.
    let mut sampled = Vec::new();
    let mut segment_start = 0;
    for segment in segments(table) {
        let segment_end = segment_start + segment.chunk.rows;
        let mut rows = Vec::new();
        while let Some(position) = drawn.next_if(|&position| position < segment_end) {
            let row = (position - segment_start) as u32;
            if segment.is_live(row) {
                rows.push(row);
            }
        }
        if !rows.is_empty() {
            sampled.push(SampledRows {
                chunk: segment.chunk.clone(),
                rows,
            });
        }
        segment_start = segment_end;
    }
    sampled
}
