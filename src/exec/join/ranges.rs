//! Narrows a probe row's candidates by binary search, for a range join or a band join.
//!
//! Take `low <= x AND high > x`, where `x` is of the probe side. Each key's build rows are sorted by
//! `low`, so those that pass the first test come first. Each row also has the greatest `high` up to its
//! place. While that is at most `x`, every row fails the second test. The rows between are the candidates:
//!
//! ```text
//! low                 0   10   20   30   40          x = 27
//! high               10   28   25   40   50
//! greatest so far    10   28   28   40   50
//!                         -------  candidates
//! ```
//!
//! One very long interval makes a candidate of every row that is sorted between it and `x`.

use super::comparison::{SideComparison, Words};
use super::key_index::{Candidates, KeyIndex, RowLists};
use crate::expr::{ColumnSet, Comparison, Expr};
use crate::vector::Batch;

pub struct RangeIndex {
    /// Each key's rows, without those that have NULL in a bound, sorted by the first bound's value.
    lists: RowLists,
    /// A bound from above on a build value, a bound from below, or both in that order.
    bounds: Vec<Bound>,
}

struct Bound {
    comparison: SideComparison,
    /// For each place in the lists, the greatest build value from the start of its list to there.
    greatest_so_far: Vec<i64>,
}

fn bounds_from_above(operator: Comparison) -> bool {
    matches!(operator, Comparison::Lt | Comparison::Le)
}

impl RangeIndex {
    /// Returns `None` unless a condition is an inequality between numbers or times of the two sides.
    pub fn new(index: &KeyIndex, conditions: &[Expr], build_rows: &Batch) -> Option<Self> {
        // Pick the first usable bound in each direction.
        let build_columns: ColumnSet = build_rows.ids.iter().copied().collect();
        let first_bound = |from_above: bool| {
            conditions.iter().find_map(|condition| {
                let comparison = SideComparison::of(condition, &build_columns)?;
                let operator = comparison.operator;
                if operator == Comparison::Ne || bounds_from_above(operator) != from_above {
                    return None;
                }
                let words = Words::of(&comparison.build, build_rows)?;
                Some((comparison, words))
            })
        };
        let chosen: Vec<(SideComparison, Words)> =
            [true, false].into_iter().filter_map(first_bound).collect();
        let (_, sort_words) = chosen.first()?;

        let has_values = |row: &u32| {
            chosen
                .iter()
                .all(|(_, words)| words.get(*row as usize).is_some())
        };
        let mut sorted: Vec<u32> = (0..build_rows.rows as u32).filter(has_values).collect();
        sorted.sort_by_key(|&row| sort_words.get(row as usize));
        let lists = index.lists_of(sorted.iter().copied());

        let mut bounds = Vec::new();
        for (comparison, words) in chosen {
            let mut greatest_so_far = Vec::with_capacity(lists.rows.len());
            for key in 0..index.key_count() as u32 {
                let mut greatest = i64::MIN;
                for place in lists.span_of(key) {
                    let word = words.get(lists.rows[place as usize] as usize);
                    greatest = greatest.max(word.expect("a listed row has values"));
                    greatest_so_far.push(greatest);
                }
            }
            bounds.push(Bound {
                comparison,
                greatest_so_far,
            });
        }
        Some(Self { lists, bounds })
    }

    /// The build rows that each probe row may match, given the numbers of its keys.
    pub fn candidates(&self, keys: &[u32], probe: &Batch) -> Candidates<'_> {
        let mut candidates = self.lists.candidates(keys);
        for bound in &self.bounds {
            let Some(words) = Words::of(&bound.comparison.probe, probe) else {
                continue;
            };

            // Find how many values are below the probe's, or at most it. An upper bound keeps just those.
            let operator = bound.comparison.operator;
            let counts_equal = matches!(operator, Comparison::Le | Comparison::Gt);
            for (row, span) in candidates.spans.iter_mut().enumerate() {
                let Some(word) = words.get(row) else {
                    *span = 0..0;
                    continue;
                };
                let values = &bound.greatest_so_far[span.start as usize..span.end as usize];
                let below = values
                    .partition_point(|&value| (value < word) | (counts_equal & (value == word)));
                if bounds_from_above(operator) {
                    span.end = span.start + below as u32;
                } else {
                    span.start += below as u32;
                }
            }
        }
        candidates
    }
}
