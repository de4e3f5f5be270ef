//! Finds the rows of a batch that pass a list of conditions.
//!
//! The rows that have passed so far are held in one of two forms. A bit mask lets a condition run
//! over whole columns, which beats gathering while many rows remain. A selection vector, which
//! lists row numbers, lets a condition see only the survivors.

use arrow::buffer::BooleanBuffer;

use super::Expr;
use super::eval::{evaluate, evaluate_rows};
use crate::error::Result;
use crate::vector::{Batch, rows_in_mask};

/// The mask gives way to a selection vector once at most one row in this many remains.
const SPARSE_RATIO: usize = 16;

/// Returns the rows of `batch` for which every condition is true, among those that are set in
/// `mask` if there is one. The result may be `None`, which means that all rows of the batch pass.
pub fn filter(
    conditions: &[Expr],
    batch: &Batch,
    mut mask: Option<BooleanBuffer>,
) -> Result<Option<Vec<u32>>> {
    // Combine masks for as long as the conditions are cheap and many rows remain. With no mask
    // yet, a condition must see every row whatever it costs.
    let mut remaining = conditions;
    while let [condition, later @ ..] = remaining {
        if let Some(mask) = &mask {
            let worth_masking =
                condition.is_cheap(batch) && mask.count_set_bits() > batch.rows / SPARSE_RATIO;
            if !worth_masking {
                break;
            }
        }
        let passed = evaluate(condition, batch)?.true_mask();
        mask = Some(match mask {
            Some(mask) => &mask & &passed,
            None => passed,
        });
        remaining = later;
    }

    // The remaining conditions see only the survivors.
    let Some(mask) = mask else {
        return Ok(None);
    };
    if remaining.is_empty() && mask.count_set_bits() >= batch.rows {
        return Ok(None);
    }
    filter_rows(remaining, batch, rows_in_mask(&mask)).map(Some)
}

/// Returns those of `rows` for which every condition is true. Each condition sees only the rows
/// that passed the ones before it.
pub fn filter_rows(conditions: &[Expr], batch: &Batch, mut rows: Vec<u32>) -> Result<Vec<u32>> {
    for condition in conditions {
        let passed = evaluate_rows(condition, batch, &rows)?.true_mask();
        rows = rows_in_mask(&passed)
            .into_iter()
            .map(|position| rows[position as usize])
            .collect();
    }
    Ok(rows)
}
