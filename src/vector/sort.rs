//! Ordering rows. Each key column becomes small unsigned codes, and where the codes of a row fit
//! one integer with its number, those integers are all that is sorted.

use std::cmp::Ordering;
use std::ops::{BitOr, Shl};

use super::{KeyTable, Vector};
use crate::types::{Collation, Family};

pub struct SortColumn {
    pub values: Vector,
    pub collation: Collation,
    pub descending: bool,
}

impl SortColumn {
    /// Orders two rows; NULL is the least value.
    pub fn compare(&self, a: usize, b: usize) -> Ordering {
        let values = &self.values;
        let order = match values.family() {
            _ if values.is_null(a) || values.is_null(b) => {
                values.is_null(b).cmp(&values.is_null(a))
            }
            Family::Exact => values.exact(a).cmp(&values.exact(b)),
            Family::Float => (values.floats()[a] + 0.0).total_cmp(&(values.floats()[b] + 0.0)),
            Family::Bytes => self.collation.compare(values.bytes(a), values.bytes(b)),
        };
        if self.descending {
            order.reverse()
        } else {
            order
        }
    }

    /// Codes that rise in the wanted order, and the bits that they need.
    fn codes(&self) -> (Vec<u64>, u32) {
        let span = self.values.range().and_then(|(least, greatest)| {
            Some((
                least,
                greatest.abs_diff(least).checked_add(1)?,
                self.values.i64s()?,
            ))
        });
        let Some((least, top, values)) = span else {
            return self.ranks();
        };
        let mut codes: Vec<u64> = values
            .iter()
            .map(|value| value.abs_diff(least).wrapping_add(1))
            .collect();
        if let Some(nulls) = &self.values.nulls {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| codes[row] = 0);
        }
        if self.descending {
            codes.iter_mut().for_each(|code| *code = top - *code);
        }
        (codes, bits_for(top))
    }

    /// Sorts only the distinct values, and gives each row its value's rank.
    fn ranks(&self) -> (Vec<u64>, u32) {
        let mut table = KeyTable::new([self.collation], 0);
        let (numbers, mut firsts) =
            table.insert(std::slice::from_ref(&self.values), self.values.len());
        firsts.sort_by(|&a, &b| self.compare(a as usize, b as usize));
        let mut ranks = vec![0; firsts.len()];
        for (rank, &row) in firsts.iter().enumerate() {
            ranks[numbers[row as usize] as usize] = rank as u64;
        }
        (
            numbers
                .iter()
                .map(|&number| ranks[number as usize])
                .collect(),
            bits_for(ranks.len() as u64),
        )
    }
}

fn bits_for(greatest: u64) -> u32 {
    u64::BITS - greatest.leading_zeros()
}

/// The rows in key order. Rows with equal keys stay in their order.
pub fn sort_order(columns: &[SortColumn], rows: usize) -> Vec<u32> {
    order(columns, rows, false)
}

/// As [`sort_order`], and quicker when the rows are a few sorted runs, end to end.
pub fn merge_order(columns: &[SortColumn], rows: usize) -> Vec<u32> {
    order(columns, rows, true)
}

fn order(columns: &[SortColumn], rows: usize, in_runs: bool) -> Vec<u32> {
    let mut order: Vec<u32> = (0..rows as u32).collect();
    // Codes do not repay their making for a few rows.
    if rows < 256 {
        let compare = |a: u32, b: u32| {
            columns
                .iter()
                .map(move |column| column.compare(a as usize, b as usize))
        };
        order.sort_by(|&a, &b| {
            compare(a, b)
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        });
        return order;
    }
    let codes: Vec<(Vec<u64>, u32)> = columns.iter().map(SortColumn::codes).collect();
    match bits_for(rows as u64) + codes.iter().map(|(_, bits)| bits).sum::<u32>() {
        ..=64 => packed_order(&codes, rows, in_runs, |key: u64| key as u32),
        65..=128 => packed_order(&codes, rows, in_runs, |key: u128| key as u32),
        _ => {
            let key = |row: u32| codes.iter().map(move |(codes, _)| codes[row as usize]);
            order.sort_by(|&a, &b| key(a).cmp(key(b)));
            order
        }
    }
}

fn packed_order<K>(
    codes: &[(Vec<u64>, u32)],
    rows: usize,
    in_runs: bool,
    low_bits: fn(K) -> u32,
) -> Vec<u32>
where
    K: Copy + Ord + From<u64> + Shl<u32, Output = K> + BitOr<Output = K>,
{
    let row_bits = bits_for(rows as u64);
    let mut keys: Vec<K> = (0..rows as u64).map(K::from).collect();
    let mut shift = row_bits;
    for (codes, bits) in codes.iter().rev().filter(|(_, bits)| *bits > 0) {
        keys.iter_mut()
            .zip(codes)
            .for_each(|(key, &code)| *key = *key | K::from(code) << shift);
        shift += bits;
    }
    if in_runs {
        // The standard stable sort finds the runs and merges them.
        keys.sort();
    } else {
        keys.sort_unstable();
    }
    keys.into_iter()
        .map(|key| low_bits(key) & (u32::MAX >> (32 - row_bits)))
        .collect()
}
