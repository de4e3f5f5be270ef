//! Estimates of the rows in ranges of a column or of a key.
//!
//! The best is an *index dive*, which is a binary search of the stored rows for each range's ends. It
//! needs an index on the range's columns, and stored rows that have the values which production has.
//! Without those, each column is judged alone, by its sorted sample and its distinct values, and the
//! columns are assumed to be independent.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use foldhash::HashSet;

use super::Statistics;
use crate::catalog::{PartitionRule, Store};
use crate::storage::{KeyColumn, KeyRange};
use crate::types::{Type, Value};

/// The most ranges and partitions that one estimate searches.
const MAX_DIVED_RANGES: usize = 32;
const MAX_DIVED_PARTITIONS: usize = 64;

/// Guesses at the share of rows in a range about which nothing is known.
const OPEN_RANGE_SHARE: f64 = 0.25;
const CLOSED_RANGE_SHARE: f64 = 0.005;
const NULL_SHARE: f64 = 0.05;

/// A value is popular, and keeps its share of the sample at any scale, if it has this many times the
/// mean value's rows there.
const POPULAR_FACTOR: f64 = 10.0;

impl Statistics {
    /// Fewer rows of a sample than this say little about a share.
    pub const MIN_TELLING_ROWS: f64 = 4.0;

    /// About how many rows have keys in `ranges`, in some partitions of the table or of the index at
    /// position `index`. If there are many ranges or partitions, an even sample of them is judged.
    pub fn rows_in_ranges(
        &self,
        index: Option<usize>,
        partitions: &[usize],
        ranges: &[KeyRange],
    ) -> f64 {
        let store = self.table.store(index);
        let range_step = ranges.len().div_ceil(MAX_DIVED_RANGES).max(1);
        let judged: Vec<KeyRange> = ranges.iter().step_by(range_step).cloned().collect();
        if self.is_counted() {
            let partition_step = partitions.len().div_ceil(MAX_DIVED_PARTITIONS).max(1);
            let dived = partitions.iter().copied().step_by(partition_step);
            return dive(store, dived, &judged) * (range_step * partition_step) as f64;
        }

        // Find the ranges' share of the whole table, and then the partitions' share of that.
        let narrowed_count = judged.iter().map(KeyRange::column_count).max();
        let narrowed: Vec<KeyColumn> = store.sort_key().take(narrowed_count.unwrap_or(0)).collect();
        let share = self.dived_share(&narrowed, &judged).unwrap_or_else(|| {
            let share_of = |range: &KeyRange| self.key_range_share(&narrowed, range);
            judged.iter().map(share_of).sum()
        });
        let reachable_rows = self.reachable_rows(index, partitions, &narrowed).max(1) as f64;
        let rows_in_table = share * range_step as f64 * self.rows() as f64;
        (rows_in_table / reachable_rows).min(1.0) * self.rows_in(index, partitions) as f64
    }

    /// The share of the stored rows that is in ranges of `key`, if an index of theirs can tell.
    fn dived_share(&self, key: &[KeyColumn], ranges: &[KeyRange]) -> Option<f64> {
        let starts_with_key = |store: &Store| {
            let leading = store.sort_key().take(key.len());
            leading.eq(key.iter().copied())
        };
        let store = self.source().stores().find(starts_with_key)?;
        let is_representative = |column: &KeyColumn| self.is_sample_representative(column.position);
        if !key.iter().all(is_representative) {
            return None;
        }

        // No partition is skipped, since all the rows of a range may be in one. Production may well
        // have a key that the stored rows lack.
        let rows = dive(store, 0..store.stored().partition_count(), ranges);
        if rows == 0.0 && self.is_declared() {
            return None;
        }
        Some(rows / self.stored_rows().max(1) as f64)
    }

    fn key_range_share(&self, key: &[KeyColumn], range: &KeyRange) -> f64 {
        let mut share = 1.0;
        for (column, value) in key.iter().zip(&range.equal) {
            share *= self.share_between(column.position, Included(value), Included(value));
        }
        if range.has_bounds() {
            let position = key[range.equal.len()].position;
            share *= self.share_between(position, range.low.as_ref(), range.high.as_ref());
        }
        share
    }

    /// The rows of all the partitions over which ranges of the `narrowed` columns are spread.
    ///
    /// A level whose key is among those columns was pruned by the ranges themselves, so they lie wholly
    /// in the parts that `partitions` touch. They are spread over all the parts of any other level.
    fn reachable_rows(
        &self,
        index: Option<usize>,
        partitions: &[usize],
        narrowed: &[KeyColumn],
    ) -> usize {
        let store = self.table.store(index);
        let scheme = &store.stored().schema.scheme;
        let follows_ranges = |rule: &PartitionRule| {
            let mut slots = rule.keys.iter().flat_map(|key| key.columns());
            slots.all(|slot| {
                let position = store.position_at(slot.0 as usize);
                narrowed.iter().any(|column| column.position == position)
            })
        };
        let first_follows = scheme.first_level.as_ref().is_some_and(follows_ranges);
        let second_level = scheme.second_level.first();
        let second_follows = second_level.is_some_and(|rule| follows_ranges(rule));

        let followed_parts = |partition: usize| {
            let (part, subpart) = scheme.level_positions(partition);
            (
                first_follows.then_some(part),
                subpart.filter(|_| second_follows),
            )
        };
        let touched: HashSet<_> = partitions.iter().copied().map(followed_parts).collect();
        let spread = self.spread(index);
        (0..scheme.len())
            .filter(|&partition| touched.contains(&followed_parts(partition)))
            .map(|partition| spread[partition])
            .sum()
    }

    /// The share of the table's rows whose value in a column lies between two bounds. NULL counts as the
    /// least value.
    pub fn share_between(&self, position: usize, low: Bound<&Value>, high: Bound<&Value>) -> f64 {
        if high == Included(&Value::Null) {
            return self.null_share(position).unwrap_or(NULL_SHARE);
        }

        // If the range has a known number of values, each is assumed to have the mean value's rows.
        let value_count = value_count(self.table.schema.columns[position].ty, low, high);
        let present_share = 1.0 - self.null_share(position).unwrap_or(0.0);
        let counted_share = value_count
            .filter(|&count| count <= self.distinct_values(position))
            .map(|count| present_share * count / self.distinct_values(position));
        let is_open = matches!(low, Unbounded | Excluded(Value::Null)) || high == Unbounded;
        let guessed_share = if is_open {
            OPEN_RANGE_SHARE
        } else {
            CLOSED_RANGE_SHARE
        };
        let Some(seen) = self.sampled_rows_between(position, low, high) else {
            return counted_share.unwrap_or(guessed_share);
        };

        // A sample that is the whole table is exact. In any other, half a row is taken to be in a range
        // in which none is seen.
        let sampled = self.sample().map_or(1, |sample| sample.rows) as f64;
        if !self.is_declared() && sampled >= self.stored_rows() as f64 {
            return seen / sampled;
        }
        let seen_share = seen.max(0.5) / sampled;
        let Some(counted_share) = counted_share else {
            if seen == 0.0 {
                return seen_share.min(guessed_share);
            }
            return seen_share;
        };

        // The sample is believed if it has production's values, and enough rows to tell.
        if self.is_sample_representative(position) {
            let is_telling = seen.max(counted_share * sampled) >= Self::MIN_TELLING_ROWS;
            return if is_telling {
                seen_share
            } else {
                counted_share
            };
        }

        // Otherwise it shows only that a value is popular, or that a range's values are sparse.
        let mean_rows = (sampled / self.stored_distinct_values(position)).max(1.0);
        match value_count {
            Some(1.0) if seen >= POPULAR_FACTOR * mean_rows => seen_share,
            Some(2.0..) if seen > 0.0 => seen_share.min(counted_share),
            _ => counted_share,
        }
    }

    /// The share of rows that are NULL in a column, if anything shows it.
    fn null_share(&self, position: usize) -> Option<f64> {
        if !self.table.schema.columns[position].nullable {
            return Some(0.0);
        }
        if let Some(nulls) = self.declared_column(position).nulls {
            return Some((nulls as f64 / self.rows().max(1) as f64).min(1.0));
        }
        let sample = self.sample()?;
        Some(sample.column(position).null_count() as f64 / sample.rows as f64)
    }

    fn sampled_rows_between(
        &self,
        position: usize,
        low: Bound<&Value>,
        high: Bound<&Value>,
    ) -> Option<f64> {
        let order = self.source().sample_order(position)?;
        let values = self.sample()?.column(position);
        let collation = self.table.schema.columns[position].ty.collation();
        let compare =
            |row: u32, bound: &Value| values.value(row as usize).compare(bound, collation);
        let start = match low {
            Included(low) => order.partition_point(|&row| compare(row, low).is_lt()),
            Excluded(low) => order.partition_point(|&row| compare(row, low).is_le()),
            Unbounded => 0,
        };
        let end = match high {
            Included(high) => order.partition_point(|&row| compare(row, high).is_le()),
            Excluded(high) => order.partition_point(|&row| compare(row, high).is_lt()),
            Unbounded => order.len(),
        };
        Some(end.saturating_sub(start) as f64)
    }
}

/// How many values lie between two bounds, if they are one value, or two integers.
fn value_count(ty: Type, low: Bound<&Value>, high: Bound<&Value>) -> Option<f64> {
    let (Included(low), Included(high)) = (low, high) else {
        return None;
    };
    if low.compare(high, ty.collation()).is_eq() {
        return Some(1.0);
    }
    if !matches!(ty, Type::Int { .. }) {
        return None;
    }
    Some(high.as_i64()?.abs_diff(low.as_i64()?) as f64 + 1.0)
}

/// Counts the stored rows in `ranges`. Deleted rows are taken to be spread evenly through their segments.
fn dive(store: Store, partitions: impl Iterator<Item = usize>, ranges: &[KeyRange]) -> f64 {
    let stored = store.stored();
    let mut rows = 0.0;
    for number in partitions {
        let partition = &stored.partitions[number];
        for stretch in partition.stretches(&stored.order.key, Some(ranges)) {
            let segment = &partition.segments[stretch.segment];
            rows += (stretch.rows.len() * segment.live_rows) as f64 / segment.chunk.rows as f64;
        }
    }
    rows
}
