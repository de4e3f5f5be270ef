//! Binary search in rows that are sorted by a key.
//!
//! A [`KeyRange`] fixes the key's leading columns and bounds the next one. Its rows are together:
//!
//! ```text
//! key (a, b)              (1, 9)  (2, 3)  (2, 5)  (2, 8)  (3, 1)
//! a = 2 AND b >= 5                        |------------|
//! ```

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::Range;

use arrow::datatypes::i256;

use super::{Chunk, Key};
use crate::types::{Collation, Family, Value};
use crate::vector::{NativeInt, Vector, with_ints};

/// The keys that start with the values `equal`, and whose next column lies between two bounds. NULL
/// counts as a value here, and is the least one.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyRange {
    pub equal: Vec<Value>,
    pub low: Bound<Value>,
    pub high: Bound<Value>,
}

impl KeyRange {
    /// The keys that start with these values.
    pub fn starting_with(equal: Vec<Value>) -> Self {
        Self {
            equal,
            low: Unbounded,
            high: Unbounded,
        }
    }

    /// Whether the range says anything of the column after those that it fixes.
    pub fn has_bounds(&self) -> bool {
        self.low != Unbounded || self.high != Unbounded
    }

    /// The number of the key's columns that the range narrows.
    pub fn column_count(&self) -> usize {
        self.equal.len() + usize::from(self.has_bounds())
    }
}

/// The key columns of some rows that are in key order.
pub struct SortedKeys<'a> {
    columns: Vec<SortedColumn<'a>>,
    rows: usize,
}

struct SortedColumn<'a> {
    values: Cow<'a, Vector>,
    collation: Collation,
}

impl<'a> SortedKeys<'a> {
    /// The keys of a chunk. `key` is the one that it is sorted by, or a leading part of that.
    pub fn of_chunk(chunk: &'a Chunk, key: &Key) -> Self {
        let columns = key.iter().map(|column| SortedColumn {
            values: chunk.column(column.position),
            collation: column.collation,
        });
        Self {
            columns: columns.collect(),
            rows: chunk.rows,
        }
    }

    /// Keys that are given as a vector for each column of `key`.
    pub fn of_vectors(vectors: &'a [Vector], key: &Key) -> Self {
        let columns = vectors
            .iter()
            .zip(key)
            .map(|(values, column)| SortedColumn {
                values: Cow::Borrowed(values),
                collation: column.collation,
            });
        Self {
            columns: columns.collect(),
            rows: vectors[0].len(),
        }
    }

    /// Compares the key of `row` with that of a row of `other`.
    pub fn compare(&self, row: usize, other: &SortedKeys, other_row: usize) -> Ordering {
        for (column, other_column) in self.columns.iter().zip(&other.columns) {
            let order = column.compare(row, Scalar::in_row(&other_column.values, other_row));
            if order.is_ne() {
                return order;
            }
        }
        Ordering::Equal
    }

    /// Returns the first row whose key equals that of a row of `other`.
    pub fn find(&self, other: &SortedKeys, other_row: usize) -> Option<usize> {
        let compare = |row: usize| self.compare(row, other, other_row);
        let row = partition_point(0..self.rows, |row| compare(row).is_lt());
        (row < self.rows && compare(row).is_eq()).then_some(row)
    }

    /// Returns the rows whose keys lie from the first key of `other` to its last.
    pub fn rows_within(&self, other: &SortedKeys) -> Range<usize> {
        let last = other.rows - 1;
        let start = partition_point(0..self.rows, |row| self.compare(row, other, 0).is_lt());
        let end = partition_point(start..self.rows, |row| {
            self.compare(row, other, last).is_le()
        });
        start..end
    }
}

/// For each of `chunks`, a range of rows whose keys are known to be in no other row of them all. Those
/// keys are above all the earlier chunks' and below all the later ones'. If rows come roughly in key
/// order, as they do by date, that is most of them.
pub fn surely_unique_rows(chunks: &[Chunk], key: &Key) -> Vec<Range<usize>> {
    if !chunks.iter().all(|chunk| chunk.keys_ascend(key)) {
        return vec![0..0; chunks.len()];
    }
    let sorted: Vec<SortedKeys> = chunks
        .iter()
        .map(|chunk| SortedKeys::of_chunk(chunk, key))
        .collect();
    let mut ranges: Vec<Range<usize>> = chunks.iter().map(|chunk| 0..chunk.rows).collect();

    // Going forward, start each range after the greatest key so far.
    let mut highest: Option<&SortedKeys> = None;
    for (keys, range) in sorted.iter().zip(&mut ranges) {
        range.start = highest.map_or(0, |highest| keys.rows_within(highest).end);
        if range.start < keys.rows {
            highest = Some(keys);
        }
    }

    // Going backward, end it before the least.
    let mut lowest: Option<&SortedKeys> = None;
    for (keys, range) in sorted.iter().zip(&mut ranges).rev() {
        let end = lowest.map_or(keys.rows, |lowest| keys.rows_within(lowest).start);
        if end > 0 {
            lowest = Some(keys);
        }
        range.end = end.max(range.start);
    }
    ranges
}

impl Chunk {
    /// Returns the rows whose keys are in `range`, by narrowing them one column at a time.
    pub(super) fn rows_in(&self, key: &Key, range: &KeyRange) -> Range<usize> {
        let column_at = |place: usize| SortedColumn {
            values: self.column(key[place].position),
            collation: key[place].collation,
        };
        let mut rows = 0..self.rows;
        for (place, value) in range.equal.iter().enumerate() {
            rows = column_at(place).equal_rows(rows, value);
            if rows.is_empty() {
                return rows;
            }
        }
        if range.has_bounds() {
            rows =
                column_at(range.equal.len()).narrow(rows, range.low.as_ref(), range.high.as_ref());
        }
        rows
    }
}

impl SortedColumn<'_> {
    /// Works like [`Self::narrow`] for one value, and is quicker for plain integers.
    fn equal_rows(&self, rows: Range<usize>, value: &Value) -> Range<usize> {
        if self.values.nulls.is_none()
            && let Some(wanted) = value.as_i64()
        {
            with_ints!(&self.values.data,
                values => {
                    let start = partition_point(rows.clone(), |row| values[row].widen() < wanted);
                    return start..gallop(start..rows.end, |row| values[row].widen() == wanted);
                },
                _ => {});
        }
        self.narrow(rows, Included(value), Included(value))
    }

    /// Returns those of `rows` whose values lie between two bounds. The values ascend within `rows`.
    fn narrow(&self, rows: Range<usize>, low: Bound<&Value>, high: Bound<&Value>) -> Range<usize> {
        let start = match low.map(Scalar::of) {
            Included(low) => partition_point(rows.clone(), |row| self.compare(row, low).is_lt()),
            Excluded(low) => partition_point(rows.clone(), |row| self.compare(row, low).is_le()),
            Unbounded => rows.start,
        };
        let rest = start..rows.end;
        let end = match high.map(Scalar::of) {
            Included(high) => gallop(rest, |row| self.compare(row, high).is_le()),
            Excluded(high) => gallop(rest, |row| self.compare(row, high).is_lt()),
            Unbounded => rows.end,
        };
        start..end
    }

    #[inline]
    fn compare(&self, row: usize, other: Scalar) -> Ordering {
        match (Scalar::in_row(&self.values, row), other) {
            (Scalar::Exact(a), Scalar::Exact(b)) => a.cmp(&b),
            // Adding zero turns -0 into 0.
            (Scalar::Float(a), Scalar::Float(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
            (Scalar::Bytes(a), Scalar::Bytes(b)) => self.collation.compare(a, b),
            (Scalar::Null, Scalar::Null) => Ordering::Equal,
            (Scalar::Null, _) => Ordering::Less,
            (_, Scalar::Null) => Ordering::Greater,
            _ => panic!("a key was compared with a value of another family, so a cast is missing"),
        }
    }
}

/// A value that is borrowed from a vector or from a [`Value`], so that a comparison copies no string.
#[derive(Clone, Copy)]
enum Scalar<'a> {
    Null,
    Exact(i256),
    Float(f64),
    Bytes(&'a [u8]),
}

impl<'a> Scalar<'a> {
    fn of(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Exact(value) => Self::Exact(*value),
            Value::Float(value) => Self::Float(*value),
            Value::Bytes(bytes) => Self::Bytes(bytes),
        }
    }

    #[inline]
    fn in_row(values: &'a Vector, row: usize) -> Self {
        if values.is_null(row) {
            return Self::Null;
        }
        match values.family() {
            Family::Exact => Self::Exact(values.exact(row)),
            Family::Float => Self::Float(values.floats()[row]),
            Family::Bytes => Self::Bytes(values.bytes(row)),
        }
    }
}

/// Returns the first of `rows` for which `is_before` is false, given that it is true only for those
/// before that. The two ends are tried first, because most chunks lie wholly to one side of a key.
fn partition_point(rows: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    if rows.is_empty() || is_before(rows.end - 1) {
        return rows.end;
    }
    if !is_before(rows.start) {
        return rows.start;
    }

    let mut low = rows.start + 1;
    let mut high = rows.end - 1;
    while low < high {
        let middle = low.midpoint(high);
        if is_before(middle) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

/// Works like [`partition_point`] by exponential search, which is quicker if the answer is near the
/// start.
fn gallop(rows: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    let mut low = rows.start;
    let mut step = 1;
    while low + step <= rows.end && is_before(low + step - 1) {
        low += step;
        step *= 2;
    }
    partition_point(low..rows.end.min(low + step - 1), is_before)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::storage::KeyColumn;
    use crate::vector::Batch;

    #[test]
    fn the_surely_unique_rows_are_those_between_the_earlier_and_the_later_keys() {
        let key = [KeyColumn {
            position: 0,
            collation: Collation::Binary,
            prefix: None,
        }];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let list = |number: i64| {
                let keys = (0..random.usize(1..9)).map(|_| 6 * number + random.i64(0..14));
                keys.sorted().dedup().collect_vec()
            };
            let lists = (0..4).map(list).collect_vec();
            let chunks_of = |list: &Vec<i64>| {
                Chunk::from_batch(
                    Batch::positional(vec![Vector::from_i64s(list.clone())], list.len()),
                    &key,
                )
            };
            let chunks = lists.iter().flat_map(chunks_of).collect_vec();

            for (number, range) in surely_unique_rows(&chunks, &key).into_iter().enumerate() {
                let is_between = |value: &i64| {
                    lists[..number]
                        .iter()
                        .flatten()
                        .all(|earlier| earlier < value)
                        && lists[number + 1..]
                            .iter()
                            .flatten()
                            .all(|later| later > value)
                };
                let expected = lists[number].iter().positions(is_between).collect_vec();
                assert_eq!(range.collect_vec(), expected, "{lists:?}");
            }
        }
    }
}
