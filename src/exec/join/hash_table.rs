//! A join's hash table, which finds the build rows that each probe row matches.
//!
//! A [`KeyIndex`] gives each distinct key a number. If every build row has its own key, as when the
//! join is on a primary key, that number is the row. Otherwise the key's rows are the *candidates*,
//! on which the join's other conditions are tried.
//!
//! A join without keys would try every pair. So a [`RangeIndex`] narrows the candidates by the
//! join's inequalities, and a join on `a = b OR c = d` has an index for each branch.

use std::sync::OnceLock;

use arrow::buffer::BooleanBuffer;

use super::comparison::{Extremes, SoleComparison};
use super::key_index::{Candidates, KeyIndex};
use super::ranges::RangeIndex;
use crate::error::Result;
use crate::exec::{Flow, StatementLimits};
use crate::expr::{ColumnSet, Expr, ScalarOp, evaluate_all, filter};
use crate::plan::{JoinKey, Side};
use crate::vector::{ABSENT, BATCH_ROWS, Batch, ColumnId, Vector, mask_of, rows_in_mask};

/// With fewer candidates than this for a probe row, trying them all beats narrowing them.
const MIN_NARROWED_ROWS: usize = 16;

/// About what a [`RangeIndex`] or a [`SoleComparison`] holds for each build row.
const NARROWING_BYTES_PER_ROW: usize = 20;

pub struct JoinHashTable {
    /// The build rows.
    pub rows: Batch,
    /// The build rows' values of each key.
    pub key_values: Vec<Vector>,
    /// What a pair with equal keys must also satisfy, and the columns that this reads.
    conditions: Vec<Expr>,
    condition_columns: Vec<ColumnId>,
    /// There is one on the join's keys, or else one for each branch of an OR.
    indexes: Vec<KeyIndex>,
    /// These two are made when first needed, and are `None` if the conditions do not allow them.
    ranges: OnceLock<Option<RangeIndex>>,
    sole_comparison: OnceLock<Option<SoleComparison>>,
}

/// Pairs of a build row and a probe row. Each pair is at one position in both lists.
#[derive(Default)]
pub struct Pairs {
    pub build_rows: Vec<u32>,
    pub probe_rows: Vec<u32>,
}

/// The build rows that some probe row has matched.
pub struct Marks {
    /// If the join has no conditions, there is a flag for each key, which serves all of that key's rows
    /// at once. Otherwise there is one for each row. A spare one follows, for the keys that are absent.
    flags: Vec<bool>,
    /// For a join with a [`SoleComparison`], the extremes of the probe rows that have each key.
    probe_extremes: Extremes,
}

impl JoinHashTable {
    pub fn new(rows: Batch, keys: Vec<JoinKey>, conditions: Vec<Expr>) -> Result<Self> {
        let key_values = evaluate_all(keys.iter().map(|key| key.side(Side::Left)), &rows)?;
        let mut indexes = Vec::new();
        if keys.is_empty() && rows.rows >= MIN_NARROWED_ROWS {
            let branches = conditions
                .iter()
                .find_map(|condition| keys_of_branches(condition, &rows));
            for keys in branches.unwrap_or_default() {
                let values = evaluate_all(keys.iter().map(|key| key.side(Side::Left)), &rows)?;
                indexes.push(KeyIndex::new(keys, &values, rows.rows));
            }
        }
        if indexes.is_empty() {
            indexes.push(KeyIndex::new(keys, &key_values, rows.rows));
        }

        let condition_columns = Expr::and(conditions.clone())
            .columns()
            .into_iter()
            .collect();
        Ok(Self {
            rows,
            key_values,
            conditions,
            condition_columns,
            indexes,
            ranges: OnceLock::new(),
            sole_comparison: OnceLock::new(),
        })
    }

    /// About how many bytes it holds.
    pub fn memory_bytes(&self) -> usize {
        self.rows.memory_bytes() + self.index_bytes()
    }

    /// The same without the rows. What is made only when it is needed counts from the start.
    pub fn index_bytes(&self) -> usize {
        let mut bytes: usize = self.indexes.iter().map(KeyIndex::memory_bytes).sum();
        if !self.conditions.is_empty() && self.index_with_lists().is_some() {
            bytes += NARROWING_BYTES_PER_ROW * self.rows.rows;
        }
        bytes
    }

    /// The index, if there is one alone and it has several rows for some key.
    fn index_with_lists(&self) -> Option<&KeyIndex> {
        match &self.indexes[..] {
            [only] if only.key_count() < self.rows.rows => Some(only),
            _ => None,
        }
    }

    fn has_unique_keys(&self) -> bool {
        self.indexes.len() == 1 && self.index_with_lists().is_none()
    }

    fn ranges(&self) -> Option<&RangeIndex> {
        let make = || {
            let index = self.index_with_lists()?;
            if self.rows.rows < MIN_NARROWED_ROWS * index.key_count() {
                return None;
            }
            RangeIndex::new(index, &self.conditions, &self.rows)
        };
        self.ranges.get_or_init(make).as_ref()
    }

    fn sole_comparison(&self) -> Option<&SoleComparison> {
        let make = || match &self.conditions[..] {
            [only] => SoleComparison::new(self.index_with_lists()?, only, &self.rows),
            _ => None,
        };
        self.sole_comparison.get_or_init(make).as_ref()
    }

    /// The build rows that each probe row may match, given the numbers of its `keys` in `index`.
    fn candidates<'a>(
        &'a self,
        index: &'a KeyIndex,
        keys: &[u32],
        probe: &Batch,
    ) -> Candidates<'a> {
        match self.ranges() {
            Some(ranges) => ranges.candidates(keys, probe),
            None => index.row_lists().candidates(keys),
        }
    }

    /// Keeps those of `pairs` that satisfy the join's conditions.
    fn satisfying_conditions(&self, probe: &Batch, pairs: Pairs) -> Result<Pairs> {
        if self.conditions.is_empty() || pairs.build_rows.is_empty() {
            return Ok(pairs);
        }
        let paired = self.gather(probe, &pairs, &self.condition_columns)?;
        let Some(passing) = filter(&self.conditions, &paired, None)? else {
            return Ok(pairs);
        };
        let keep = |rows: &[u32]| passing.iter().map(|&pair| rows[pair as usize]).collect();
        Ok(Pairs {
            build_rows: keep(&pairs.build_rows),
            probe_rows: keep(&pairs.probe_rows),
        })
    }

    /// A row for each pair, with the columns `ids` from whichever side has them.
    pub fn gather(&self, probe: &Batch, pairs: &Pairs, ids: &[ColumnId]) -> Result<Batch> {
        // If each probe row has exactly one match, the probe side's columns need no copying.
        let is_one_to_one = self.has_unique_keys() && pairs.probe_rows.len() == probe.rows;

        let mut columns = Vec::with_capacity(ids.len());
        for &id in ids {
            let values = match self.rows.find(id) {
                Some(build_values) => build_values.take(&pairs.build_rows),
                None if is_one_to_one => probe.column(id)?.clone(),
                None => probe.column(id)?.take(&pairs.probe_rows),
            };
            columns.push((id, values));
        }
        Ok(Batch::new(columns, pairs.build_rows.len()))
    }

    /// Calls `consume` with all the pairs that match, about a batch of them at a time.
    pub fn for_each_match(
        &self,
        probe: &Batch,
        limits: &StatementLimits,
        consume: &mut dyn FnMut(Pairs) -> Flow,
    ) -> Flow {
        // With unique keys, a key's number is its build row.
        if self.has_unique_keys() {
            let keys = self.indexes[0].find(probe)?;
            let probe_rows = rows_in_mask(&mask_of(&keys, |key| key != ABSENT));
            let build_rows = if probe_rows.len() == keys.len() {
                keys
            } else {
                probe_rows.iter().map(|&row| keys[row as usize]).collect()
            };
            let pairs = Pairs {
                build_rows,
                probe_rows,
            };
            return consume(self.satisfying_conditions(probe, pairs)?);
        }

        let mut earlier_keys: Vec<Vec<u32>> = Vec::new();
        for index in &self.indexes {
            let keys = index.find(probe)?;
            let candidates = self.candidates(index, &keys, probe);
            let mut hand_on = |pairs: Pairs| {
                let pairs = self.without_earlier_pairs(pairs, &earlier_keys);
                consume(self.satisfying_conditions(probe, pairs)?)
            };

            // One probe row may have millions of matches, so the pairs are handed on as they pile up.
            let mut pairs = Pairs::default();
            for probe_row in candidates.probe_rows() {
                for build_rows in candidates.of(probe_row).chunks(BATCH_ROWS) {
                    pairs.build_rows.extend(build_rows.iter().copied());
                    pairs.probe_rows.resize(pairs.build_rows.len(), probe_row);
                    if pairs.build_rows.len() >= limits.batch_rows {
                        limits.check()?;
                        hand_on(std::mem::take(&mut pairs))?;
                    }
                }
            }
            hand_on(pairs)?;
            earlier_keys.push(keys);
        }
        Ok(())
    }

    /// Drops the pairs that an earlier branch of an OR has given. `earlier_keys` has the numbers of the
    /// probe rows' keys in each of those branches.
    fn without_earlier_pairs(&self, pairs: Pairs, earlier_keys: &[Vec<u32>]) -> Pairs {
        if earlier_keys.is_empty() {
            return pairs;
        }
        let is_new = |&(build_row, probe_row): &(u32, u32)| {
            let mut earlier = self.indexes.iter().zip(earlier_keys);
            earlier.all(|(index, keys)| {
                index.key_of_row[build_row as usize] != keys[probe_row as usize]
            })
        };
        let all = pairs.build_rows.into_iter().zip(pairs.probe_rows);
        let (build_rows, probe_rows) = all.filter(is_new).unzip();
        Pairs {
            build_rows,
            probe_rows,
        }
    }

    /// Says for each probe row whether it has a match.
    pub fn has_match(&self, probe: &Batch, limits: &StatementLimits) -> Result<BooleanBuffer> {
        let mut matched = vec![false; probe.rows];
        for index in &self.indexes {
            let keys = index.find(probe)?;
            if self.conditions.is_empty() {
                return Ok(mask_of(&keys, |key| key != ABSENT));
            }
            if let Some(comparison) = self.sole_comparison()
                && let Some(has_match) = comparison.probe_rows_with_matches(&keys, probe)
            {
                return Ok(has_match);
            }
            self.try_in_rounds(
                &self.candidates(index, &keys, probe),
                probe,
                limits,
                &mut matched,
            )?;
        }
        Ok(mask_of(&matched, |matched| matched))
    }

    /// Flags the probe rows that match any of their candidates.
    ///
    /// One match is enough, so the conditions are tried in rounds. Each round pairs every undecided
    /// row with its next few candidates, as many as fill one batch.
    fn try_in_rounds(
        &self,
        candidates: &Candidates,
        probe: &Batch,
        limits: &StatementLimits,
        matched: &mut [bool],
    ) -> Result<()> {
        let mut undecided = candidates.probe_rows();
        undecided.retain(|&row| !matched[row as usize]);
        let mut tried = 0;
        while !undecided.is_empty() {
            limits.check()?;
            let per_row = (BATCH_ROWS / undecided.len()).max(1);
            let mut pairs = Pairs::default();
            for &probe_row in &undecided {
                pairs
                    .build_rows
                    .extend(candidates.of(probe_row)[tried..].iter().take(per_row));
                pairs.probe_rows.resize(pairs.build_rows.len(), probe_row);
            }
            tried += per_row;

            for probe_row in self.satisfying_conditions(probe, pairs)?.probe_rows {
                matched[probe_row as usize] = true;
            }
            undecided.retain(|&row| !matched[row as usize] && candidates.of(row).len() > tried);
        }
        Ok(())
    }

    /// Marks with no row marked.
    pub fn new_marks(&self) -> Marks {
        let key_count = self
            .sole_comparison()
            .map_or(0, |_| self.indexes[0].key_count());
        Marks {
            flags: vec![false; self.rows.rows + 1],
            probe_extremes: Extremes::new(key_count),
        }
    }

    /// Marks the build rows that a row of `probe` matches.
    pub fn mark_matches(&self, probe: &Batch, limits: &StatementLimits, marks: &mut Marks) -> Flow {
        let flags = &mut marks.flags[..];
        if self.conditions.is_empty() {
            // ABSENT is the greatest number, so taking the minimum avoids a branch on it.
            let spare = flags.len() - 1;
            for key in self.indexes[0].find(probe)? {
                flags[spare.min(key as usize)] = true;
            }
            return Ok(());
        }

        if let Some(comparison) = self.sole_comparison() {
            let keys = self.indexes[0].find(probe)?;
            if comparison.add_probe_rows(&keys, probe, &mut marks.probe_extremes) {
                return Ok(());
            }
        }
        self.for_each_match(probe, limits, &mut |pairs| {
            for row in pairs.build_rows {
                flags[row as usize] = true;
            }
            Ok(())
        })
    }

    /// Says for each build row whether it has been marked.
    pub fn marked_rows(&self, marks: &Marks) -> BooleanBuffer {
        let flags = &marks.flags[..];
        let key_of_row = &self.indexes[0].key_of_row;
        if self.conditions.is_empty() {
            return mask_of(key_of_row, |key| flags[key as usize]);
        }
        let flagged = mask_of(&flags[..self.rows.rows], |marked| marked);
        match self.sole_comparison() {
            Some(comparison) => {
                &flagged | &comparison.build_rows_with_matches(key_of_row, &marks.probe_extremes)
            }
            None => flagged,
        }
    }
}

/// The keys that each branch of `condition` has, if it is an OR all of whose branches have some.
fn keys_of_branches(condition: &Expr, build_rows: &Batch) -> Option<Vec<Vec<JoinKey>>> {
    let (ScalarOp::Or, [_, _, ..]) = condition.as_call()? else {
        return None;
    };
    let build_columns: ColumnSet = build_rows.ids.iter().copied().collect();
    let probe_columns = &condition.columns() - &build_columns;

    // A key is evaluated for every row, even one that an earlier branch would have settled.
    let keys_of = |branch: Expr| {
        let mut parts = branch.split(&ScalarOp::And);
        parts.retain(|part| !part.may_fail() && !part.has_effects());
        let as_key = |part: &Expr| JoinKey::of(part, &build_columns, &probe_columns);
        let keys: Vec<JoinKey> = parts.iter().filter_map(as_key).collect();
        (!keys.is_empty()).then_some(keys)
    };
    condition
        .clone()
        .split(&ScalarOp::Or)
        .into_iter()
        .map(keys_of)
        .collect()
}
