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

use super::string_order::{merge_ranks, sort_ranks};
use super::{Data, KeyTable, Vector, mask_of, rows_in_mask};
use crate::types::{Collation, Family};

/// Fewer rows than this are compared directly, because making codes would cost more than it saves.
const MIN_ROWS_FOR_CODES: usize = 256;

/// Selecting the first rows beats sorting all only if there are this many for each that is wanted.
const MIN_ROWS_PER_SELECTED: usize = 8;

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
#[derive(Clone, Copy, PartialEq, Eq)]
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

    /// Returns a number for each row. The numbers are in the rows' order, and equal where rows tie.
    pub fn ordinals(&self) -> Vec<u64> {
        self.codes(InputOrder::Unknown).codes
    }

    fn codes(&self, input: InputOrder) -> SortCodes {
        if let Some(codes) = self.offset_codes() {
            return codes;
        }
        let codes = match &self.values.data {
            Data::F64(values) => values.iter().map(|&value| float_ordinal(value)).collect(),
            Data::Bytes(_) | Data::Dict(..) => self.string_ranks(input),
            _ => return self.rank_codes(),
        };
        self.with_nulls_and_direction(codes)
    }

    /// Completes codes that are at least 1, and ascend with the values. NULL gets the code 0.
    fn with_nulls_and_direction(&self, mut codes: Vec<u64>) -> SortCodes {
        if let Some(nulls) = &self.values.nulls {
            for row in (!nulls.inner()).set_indices() {
                codes[row] = 0;
            }
        }
        let greatest_code = codes.iter().copied().max().unwrap_or(0);
        if self.descending {
            for code in &mut codes {
                *code = greatest_code - *code;
            }
        }
        let bits = bits_for(greatest_code);
        SortCodes { codes, bits }
    }

    /// Returns each string's dense rank, from 1. The rank of a NULL is arbitrary.
    fn string_ranks(&self, input: InputOrder) -> Vec<u64> {
        if input == InputOrder::SortedRuns && matches!(self.values.data, Data::Bytes(_)) {
            return merge_ranks(&self.values, self.collation);
        }

        // Only the distinct strings are sorted.
        let mut table = KeyTable::new([self.collation], 0);
        let (key_ids, distinct_rows) =
            table.insert(std::slice::from_ref(&self.values), self.values.len());
        drop(table);
        let ranks = sort_ranks(&self.values.take(&distinct_rows), self.collation);
        key_ids.iter().map(|&id| ranks[id as usize]).collect()
    }

    /// Codes integers by their distance from the least one, which is frame-of-reference encoding.
    /// It returns `None` if the column has no range, or if its codes would not fit 64 bits.
    fn offset_codes(&self) -> Option<SortCodes> {
        let (least, greatest) = self.values.range()?;
        if greatest.abs_diff(least) == u64::MAX {
            return None;
        }
        let values = self.values.i64s()?;
        let codes = values
            .iter()
            .map(|value| value.abs_diff(least).wrapping_add(1));
        Some(self.with_nulls_and_direction(codes.collect()))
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

/// Maps doubles to integers of the same order. No double that SQL has is mapped to 0.
#[inline]
pub fn float_ordinal(value: f64) -> u64 {
    // Adding zero turns -0 into 0. The bits of a negative number ascend as the number falls.
    let bits = (value + 0.0).to_bits();
    if value < 0.0 { !bits } else { bits | 1 << 63 }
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

/// Returns the first `count` row numbers of [`sort_order`]. If those are few, the other rows are only
/// set apart by quickselect, and not sorted.
pub fn first_in_order(columns: &[SortColumn], rows: usize, count: usize) -> Vec<u32> {
    if count == 0 || count > rows / MIN_ROWS_PER_SELECTED {
        let mut order = sort_order(columns, rows);
        order.truncate(count);
        return order;
    }

    // Numbers in the first column rule out most rows by themselves.
    let mut candidates: Vec<u32> = (0..rows as u32).collect();
    if columns[0].values.family() != Family::Bytes {
        let ordinals = columns[0].ordinals();
        let cutoff = *ordinals.clone().select_nth_unstable(count - 1).1;
        candidates = rows_in_mask(&mask_of(&ordinals, |ordinal| ordinal <= cutoff));
    }

    let compare = |a: &u32, b: &u32| compare_rows(columns, *a, *b).then(a.cmp(b));
    candidates.select_nth_unstable_by(count - 1, compare);
    candidates.truncate(count);
    candidates.sort_unstable_by(compare);
    candidates
}

fn sort_rows(columns: &[SortColumn], rows: usize, input: InputOrder) -> Vec<u32> {
    if rows < MIN_ROWS_FOR_CODES {
        return sort_by_values(columns, rows);
    }

    // Only the first column of a sorted run is itself sorted.
    let order_of = |position: usize| {
        if position == 0 {
            input
        } else {
            InputOrder::Unknown
        }
    };
    let columns: Vec<SortCodes> = (0..columns.len())
        .map(|position| columns[position].codes(order_of(position)))
        .collect();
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
    order.sort_by(|&a, &b| compare_rows(columns, a, b));
    order
}

fn compare_rows(columns: &[SortColumn], a: u32, b: u32) -> Ordering {
    columns
        .iter()
        .map(|column| column.compare(a as usize, b as usize))
        .find(|ordering| ordering.is_ne())
        .unwrap_or(Ordering::Equal)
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
