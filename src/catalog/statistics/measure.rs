//! The figures that are measured from a table's stored rows.
//!
//! Each is measured when it is first asked for, and all are dropped once enough rows have changed, so
//! ANALYZE is never needed.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::spread::Spreads;
use crate::catalog::Table;
use crate::catalog::hyperloglog::HyperLogLog;
use crate::storage::{CHUNK_STRING_BYTES, Chunk, Segment};
use crate::vector::{Vector, hash_into, mix};

/// The most rows in a table's sample.
const SAMPLE_ROWS: usize = 2048;

/// A sample of whole groups aims at this many rows, or at this many groups if those have more rows.
const GROUP_SAMPLE_ROWS: f64 = 8192.0;
const GROUP_SAMPLE_GROUPS: f64 = 64.0;

/// A sample of whole groups is given up if it has more rows than this.
const MAX_GROUP_SAMPLE_ROWS: usize = 65_536;

/// The figures that have been measured so far. Successive versions of a table share them.
#[derive(Clone, Debug)]
pub struct Measurements {
    /// The table's size when these were begun, against which later changes are weighed.
    pub table_rows: usize,
    sample: OnceLock<Option<Arc<Chunk>>>,
    columns: Vec<ColumnMeasurements>,
    pub(super) spreads: Spreads,
}

#[derive(Clone, Debug, Default)]
struct ColumnMeasurements {
    distinct_values: OnceLock<f64>,
    mean_bytes: OnceLock<f64>,
    sample_order: OnceLock<Arc<[u32]>>,
    group_sample: OnceLock<Option<Arc<Chunk>>>,
}

impl Measurements {
    pub fn new(columns: usize, table_rows: usize) -> Self {
        Self {
            table_rows,
            sample: OnceLock::new(),
            columns: vec![ColumnMeasurements::default(); columns],
            spreads: Spreads::default(),
        }
    }
}

impl Table {
    /// Drops all statistics, declared ones too, and draws a new sample at once, as ANALYZE TABLE does.
    pub fn analyze(&mut self) {
        self.declared = None;
        self.refresh_statistics();
        self.sample();
    }

    pub(super) fn sample(&self) -> Option<&Arc<Chunk>> {
        let draw = || chunk_of(self, choose_rows(self));
        self.measurements.sample.get_or_init(draw).as_ref()
    }

    pub(super) fn group_sample(&self, position: usize) -> Option<&Arc<Chunk>> {
        let draw = || {
            let distinct_values = self.measured_distinct_values(position);
            chunk_of(self, choose_groups(self, position, distinct_values)?)
        };
        let measured = &self.measurements.columns[position];
        measured.group_sample.get_or_init(draw).as_ref()
    }

    /// About how many distinct values the stored rows have in a column. It is at least 1.
    pub(super) fn measured_distinct_values(&self, position: usize) -> f64 {
        let measured = &self.measurements.columns[position].distinct_values;
        *measured.get_or_init(|| count_distinct(self, position))
    }

    /// The mean logical size of a column's values in the sample.
    pub(super) fn measured_bytes(&self, position: usize) -> Option<f64> {
        let sample = self.sample()?;
        let measure = || {
            let ty = self.schema.columns[position].ty;
            sample.column(position).logical_bytes(ty) as f64 / sample.rows as f64
        };
        let measured = &self.measurements.columns[position];
        Some(*measured.mean_bytes.get_or_init(measure))
    }

    /// The sample's rows in the order of a column's values, which makes an equi-depth histogram.
    pub(super) fn sample_order(&self, position: usize) -> Option<&[u32]> {
        let sample = self.sample()?;
        let sort = || {
            let values = sample.column(position);
            let collation = self.schema.columns[position].ty.collation();
            let value_in = |row: u32| values.value(row as usize);
            let mut rows: Vec<u32> = (0..sample.rows as u32).collect();
            rows.sort_by(|&a, &b| value_in(a).compare(&value_in(b), collation));
            rows.into()
        };
        let measured = &self.measurements.columns[position];
        Some(measured.sample_order.get_or_init(sort))
    }

    /// Whether a column is a unique key by itself.
    pub(super) fn is_unique_column(&self, position: usize) -> bool {
        let mut unique_keys = self.schema.unique_keys();
        unique_keys.any(|index| matches!(index.columns[..], [only] if only.position == position))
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
    if table.is_unique_column(position) {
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
