//! Finds the most frequent value of a key, from a sample of a table's rows. It tells a finding of
//! skew which value to blame.

use itertools::Itertools;

use crate::catalog::Table;
use crate::explain::wording::shortened;
use crate::expr::{Expr, evaluate_all};
use crate::vector::{Batch, KeyTable, mix};

const SAMPLE_ROWS: usize = 4096;
const MAX_VALUE_WIDTH: usize = 40;

/// The most frequent value of a key.
pub struct HeavyHitter {
    /// The value as a condition, such as `merchant_id = 7`.
    pub condition: String,
    /// The share of the rows that have the value.
    pub share: f64,
}

/// Returns about [`SAMPLE_ROWS`] rows of some partitions, with the columns numbered by position.
pub fn sample(table: &Table, partitions: &[usize]) -> Option<Batch> {
    let segments = partitions
        .iter()
        .flat_map(|&partition| &table.partitions[partition].segments)
        .collect_vec();
    let live_rows: usize = segments.iter().map(|segment| segment.live_rows).sum();
    let one_in = live_rows.div_ceil(SAMPLE_ROWS) as u64;

    // Rows are picked by hash, since a fixed stride could fall in step with the data.
    let mut batches = Vec::new();
    for (number, segment) in segments.iter().enumerate() {
        let seed = mix(0, number as u64);
        let picked_rows = (0..segment.chunk.rows as u32)
            .filter(|&row| mix(seed, row.into()).is_multiple_of(one_in) && segment.is_live(row))
            .collect_vec();
        batches.push(segment.chunk.batch().take(&picked_rows));
    }
    Batch::concat(&batches)
}

/// Finds the most frequent value of `keys` in `batch`. There is none if the batch is empty, or if a
/// key cannot be computed for one of its rows.
pub fn heavy_hitter(
    keys: &[Expr],
    batch: &Batch,
    name_of: impl Fn(&Expr) -> String,
) -> Option<HeavyHitter> {
    if batch.rows == 0 {
        return None;
    }
    let key_vectors = evaluate_all(keys, batch).ok()?;

    // Count the rows of each distinct key.
    let mut distinct_keys = KeyTable::new(keys.iter().map(|key| key.ty.collation()), batch.rows);
    let (key_ids, first_rows) = distinct_keys.insert(&key_vectors, batch.rows);
    let mut counts: Vec<usize> = vec![0; first_rows.len()];
    for key_id in key_ids {
        counts[key_id as usize] += 1;
    }
    let most_frequent = counts.iter().position_max()?;

    // Spell that key from the first row that has it.
    let row = first_rows[most_frequent] as usize;
    let mut tests = Vec::new();
    for (key, vector) in keys.iter().zip(&key_vectors) {
        let value = vector.value(row);
        if value.is_null() {
            tests.push(format!("{} IS NULL", name_of(key)));
        } else {
            let literal = shortened(&value.to_sql(key.ty), MAX_VALUE_WIDTH);
            tests.push(format!("{} = {literal}", name_of(key)));
        }
    }

    Some(HeavyHitter {
        condition: tests.join(" AND "),
        share: counts[most_frequent] as f64 / batch.rows as f64,
    })
}
