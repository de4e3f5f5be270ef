//! Sorting rows by normalised keys.
//!
//! Each key column is first turned into small unsigned *codes* that ascend in the wanted order, so
//! that types, collations, NULLs and DESC need no further thought. If a row's codes and its row
//! number fit 64 or 128 bits together, they are packed into one integer, and only those integers
//! are sorted:
//!
//! ```text
//! high bits                                            low bits
//! | code of first column | code of second column | row number |
//! ```
//!
//! The row number makes the sort stable, and is what is read out afterwards.

use std::cmp::Ordering;
use std::ops::{BitOr, Shl};

use super::{KeyTable, Vector};
use crate::types::{Collation, Family};

/// Fewer rows than this are compared directly, because making codes would cost more than it saves.
const MIN_ROWS_FOR_CODES: usize = 256;

/// One column of a sort key, with the rules for ordering it.
pub struct SortColumn {
    pub values: Vector,
    pub collation: Collation,
    pub descending: bool,
}

/// A code for each row of one key column. Sorting the codes upward gives the wanted order.
struct SortCodes {
    codes: Vec<u64>,
    /// Every code fits this many bits.
    bits: u32,
}

/// What is known about the order of the rows before they are sorted.
#[derive(Clone, Copy)]
enum InputOrder {
    Unknown,
    /// The rows are a few sorted runs, end to end.
    SortedRuns,
}

impl SortColumn {
    /// Orders the rows `a` and `b`. NULL is the least value, so it comes last under DESC.
    pub fn compare(&self, a: usize, b: usize) -> Ordering {
        let values = &self.values;
        let order = if values.is_null(a) || values.is_null(b) {
            values.is_null(b).cmp(&values.is_null(a))
        } else {
            match values.family() {
                Family::Exact => values.exact(a).cmp(&values.exact(b)),
                // Adding zero turns -0 into 0.
                Family::Float => (values.floats()[a] + 0.0).total_cmp(&(values.floats()[b] + 0.0)),
                Family::Bytes => self.collation.compare(values.bytes(a), values.bytes(b)),
            }
        };
        if self.descending {
            order.reverse()
        } else {
            order
        }
    }

    fn codes(&self) -> SortCodes {
        self.offset_codes().unwrap_or_else(|| self.rank_codes())
    }

    /// Codes integers by their distance from the least one, which is frame-of-reference encoding.
    /// It returns `None` if the column has no range, or if its codes would not fit 64 bits.
    fn offset_codes(&self) -> Option<SortCodes> {
        let (least, greatest) = self.values.range()?;
        let greatest_code = greatest.abs_diff(least).checked_add(1)?;
        let values = self.values.i64s()?;

        // The least value gets code 1, which leaves 0 for NULL.
        let mut codes: Vec<u64> = values
            .iter()
            .map(|value| value.abs_diff(least).wrapping_add(1))
            .collect();
        if let Some(nulls) = &self.values.nulls {
            for row in (!nulls.inner()).set_indices() {
                codes[row] = 0;
            }
        }

        if self.descending {
            for code in &mut codes {
                *code = greatest_code - *code;
            }
        }
        let bits = bits_for(greatest_code);
        Some(SortCodes { codes, bits })
    }

    /// Codes values of any kind by their dense rank. Only the distinct values are compared.
    fn rank_codes(&self) -> SortCodes {
        // Find one row for each distinct value, and sort those rows.
        let mut table = KeyTable::new([self.collation], 0);
        let (key_ids, mut distinct_rows) =
            table.insert(std::slice::from_ref(&self.values), self.values.len());
        distinct_rows.sort_by(|&a, &b| self.compare(a as usize, b as usize));

        // Give every row the rank of its value.
        let mut rank_of_key = vec![0; distinct_rows.len()];
        for (rank, &row) in distinct_rows.iter().enumerate() {
            rank_of_key[key_ids[row as usize] as usize] = rank as u64;
        }
        SortCodes {
            codes: key_ids.iter().map(|&id| rank_of_key[id as usize]).collect(),
            bits: bits_for(rank_of_key.len() as u64),
        }
    }
}

/// Returns the bits that are needed to hold the numbers up to `greatest`.
fn bits_for(greatest: u64) -> u32 {
    u64::BITS - greatest.leading_zeros()
}

/// Returns the row numbers in key order. The sort is stable: rows with equal keys keep their order.
pub fn sort_order(columns: &[SortColumn], rows: usize) -> Vec<u32> {
    sort_rows(columns, rows, InputOrder::Unknown)
}

/// Works like [`sort_order`], and is quicker when the rows are a few sorted runs, end to end.
pub fn merge_order(columns: &[SortColumn], rows: usize) -> Vec<u32> {
    sort_rows(columns, rows, InputOrder::SortedRuns)
}

fn sort_rows(columns: &[SortColumn], rows: usize, input: InputOrder) -> Vec<u32> {
    if rows < MIN_ROWS_FOR_CODES {
        return sort_by_values(columns, rows);
    }

    let columns: Vec<SortCodes> = columns.iter().map(SortColumn::codes).collect();
    let code_bits: u32 = columns.iter().map(|column| column.bits).sum();
    match code_bits + bits_for(rows as u64) {
        ..=64 => sort_packed(&columns, rows, input, |key: u64| key as u32),
        65..=128 => sort_packed(&columns, rows, input, |key: u128| key as u32),
        _ => sort_by_codes(&columns, rows),
    }
}

/// Sorts by comparing the rows' values, one column after another.
fn sort_by_values(columns: &[SortColumn], rows: usize) -> Vec<u32> {
    let mut order: Vec<u32> = (0..rows as u32).collect();
    order.sort_by(|&a, &b| {
        columns
            .iter()
            .map(|column| column.compare(a as usize, b as usize))
            .find(|ordering| ordering.is_ne())
            .unwrap_or(Ordering::Equal)
    });
    order
}

/// Sorts by comparing the rows' codes, one column after another, for keys too wide to pack.
fn sort_by_codes(columns: &[SortCodes], rows: usize) -> Vec<u32> {
    let codes_of = |row: u32| columns.iter().map(move |column| column.codes[row as usize]);
    let mut order: Vec<u32> = (0..rows as u32).collect();
    order.sort_by(|&a, &b| codes_of(a).cmp(codes_of(b)));
    order
}

/// Sorts by packing each row into one integer of type `K`. `low_bits` truncates a `K` to 32 bits.
fn sort_packed<K>(
    columns: &[SortCodes],
    rows: usize,
    input: InputOrder,
    low_bits: fn(K) -> u32,
) -> Vec<u32>
where
    K: Copy + Ord + From<u64> + Shl<u32, Output = K> + BitOr<Output = K>,
{
    // Pack from the low bits up: first the row number, and then the columns from last to first.
    let row_bits = bits_for(rows as u64);
    let mut keys: Vec<K> = (0..rows as u64).map(K::from).collect();
    let mut shift = row_bits;
    for column in columns.iter().rev().filter(|column| column.bits > 0) {
        for (key, &code) in keys.iter_mut().zip(&column.codes) {
            *key = *key | (K::from(code) << shift);
        }
        shift += column.bits;
    }

    // No two keys are equal, so both sorts give the same order. The standard library's stable sort
    // finds runs and merges them.
    match input {
        InputOrder::SortedRuns => keys.sort(),
        InputOrder::Unknown => keys.sort_unstable(),
    }

    let row_mask = u32::MAX >> (u32::BITS - row_bits);
    keys.into_iter()
        .map(|key| low_bits(key) & row_mask)
        .collect()
}
