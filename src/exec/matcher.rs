//! Finds, for rows that probe a join, the built rows that they match.

use std::sync::{Arc, OnceLock};

use arrow::buffer::BooleanBuffer;

use super::{Flow, Limits};
use crate::error::Result;
use crate::expr::{Expr, evaluate_all, filter};
use crate::plan::JoinKey;
use crate::vector::{ABSENT, BATCH_ROWS, Batch, ColumnId, KeyTable, Vector, mask_of, set_rows};

pub struct Matcher {
    pub built: Batch,
    /// The built rows' values of each key.
    pub key_values: Vec<Vector>,
    keys: Vec<JoinKey>,
    conditions: Vec<Expr>,
    /// The columns that the conditions read.
    tested: Vec<ColumnId>,
    table: KeyTable,
    /// Each built row's key, by its number in the table.
    numbers: Vec<u32>,
    /// Where each key's rows start in the list that follows. Unique keys need neither.
    lists: OnceLock<(Vec<u32>, Vec<u32>)>,
}

/// Rows that match, the built one and the probing one at the same place in each list.
#[derive(Default)]
pub struct Pairs {
    pub built: Vec<u32>,
    pub probing: Vec<u32>,
}

impl Matcher {
    pub fn new(built: Batch, keys: Vec<JoinKey>, conditions: Vec<Expr>) -> Result<Self> {
        let key_values = evaluate_all(keys.iter().map(|key| &key.sides[0]), &built)?;
        let (table, numbers) = KeyTable::of(
            keys.iter().map(|key| key.sides[0].ty.collation()),
            &key_values,
            built.rows,
        );
        let tested = Expr::and(conditions.clone())
            .columns()
            .into_iter()
            .collect();
        Ok(Self {
            built,
            key_values,
            keys,
            conditions,
            tested,
            table,
            numbers,
            lists: OnceLock::new(),
        })
    }

    pub fn memory(&self) -> usize {
        self.built.memory() + self.table.memory() + 8 * self.numbers.len()
    }

    /// Each probing row's key, by its number, or [`ABSENT`].
    fn find(&self, probe: &Batch) -> Result<Vec<u32>> {
        let values = evaluate_all(self.keys.iter().map(|key| &key.sides[1]), probe)?;
        let mut numbers = self.table.find(&values, probe.rows);
        for nulls in values
            .iter()
            .zip(&self.keys)
            .filter(|(_, key)| !key.null_safe)
            .filter_map(|(values, _)| values.nulls.as_ref())
        {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| numbers[row] = ABSENT);
        }
        Ok(numbers)
    }

    fn lists<'a>(&'a self) -> impl Fn(u32) -> &'a [u32] {
        let (starts, rows) = self.lists.get_or_init(|| {
            let mut ends = vec![0; self.table.len() + 2];
            self.numbers
                .iter()
                .for_each(|&number| ends[number as usize + 2] += 1);
            (1..ends.len()).for_each(|at| ends[at] += ends[at - 1]);
            let mut rows = vec![0; self.numbers.len()];
            for (row, &number) in self.numbers.iter().enumerate() {
                rows[ends[number as usize + 1] as usize] = row as u32;
                ends[number as usize + 1] += 1;
            }
            (ends, rows)
        });
        |number| &rows[starts[number as usize] as usize..starts[number as usize + 1] as usize]
    }

    /// The pairs for which the conditions hold.
    fn tested(&self, probe: &Batch, pairs: Pairs) -> Result<Pairs> {
        if self.conditions.is_empty() || pairs.built.is_empty() {
            return Ok(pairs);
        }
        let Some(passed) = filter(
            &self.conditions,
            &self.gather(probe, &pairs, &self.tested)?,
            None,
        )?
        else {
            return Ok(pairs);
        };
        let pick = |rows: &[u32]| passed.iter().map(|&at| rows[at as usize]).collect();
        Ok(Pairs {
            built: pick(&pairs.built),
            probing: pick(&pairs.probing),
        })
    }

    /// The columns `ids` of the pairs.
    pub fn gather(&self, probe: &Batch, pairs: &Pairs, ids: &[ColumnId]) -> Result<Batch> {
        let whole = pairs.probing.len() == probe.rows && self.table.len() == self.built.rows;
        let column = |&id: &ColumnId| match self.built.find(id) {
            Some(values) => Ok((id, values.take(&pairs.built))),
            None => probe.column(id).map(|values| {
                (
                    id,
                    if whole {
                        values.clone()
                    } else {
                        values.take(&pairs.probing)
                    },
                )
            }),
        };
        Ok(Batch::new(
            ids.iter().map(column).collect::<Result<Vec<_>>>()?,
            pairs.built.len(),
        ))
    }

    /// Gives all matching pairs, a batch at a time.
    pub fn pairs(
        &self,
        probe: &Batch,
        limits: &Limits,
        each: &mut dyn FnMut(Pairs) -> Flow,
    ) -> Flow {
        let numbers = self.find(probe)?;
        let found = set_rows(&mask_of(&numbers, |number| number != ABSENT));
        if self.table.len() == self.built.rows {
            let built = if found.len() == numbers.len() {
                numbers
            } else {
                found.iter().map(|&row| numbers[row as usize]).collect()
            };
            return each(self.tested(
                probe,
                Pairs {
                    built,
                    probing: found,
                },
            )?);
        }
        let (list, mut pairs) = (self.lists(), Pairs::default());
        for row in found {
            for piece in list(numbers[row as usize]).chunks(BATCH_ROWS) {
                pairs.built.extend(piece.iter().copied());
                pairs.probing.resize(pairs.built.len(), row);
                if pairs.built.len() >= limits.batch_rows {
                    limits.check()?;
                    each(self.tested(probe, std::mem::take(&mut pairs))?)?;
                }
            }
        }
        each(self.tested(probe, pairs)?)
    }

    /// Which probing rows have a match. Candidates are tried in rounds, and a row leaves at its first.
    pub fn matched(&self, probe: &Batch, limits: &Limits) -> Result<BooleanBuffer> {
        let numbers = self.find(probe)?;
        let present = mask_of(&numbers, |number| number != ABSENT);
        if self.conditions.is_empty() {
            return Ok(present);
        }
        let (list, mut open, mut matched, mut tried) =
            (self.lists(), set_rows(&present), vec![false; probe.rows], 0);
        while !open.is_empty() {
            limits.check()?;
            let (mut pairs, step) = (Pairs::default(), (BATCH_ROWS / open.len()).max(1));
            for &row in &open {
                pairs
                    .built
                    .extend(list(numbers[row as usize])[tried..].iter().take(step));
                pairs.probing.resize(pairs.built.len(), row);
            }
            self.tested(probe, pairs)?
                .probing
                .into_iter()
                .for_each(|row| matched[row as usize] = true);
            tried += step;
            open.retain(|&row| !matched[row as usize] && list(numbers[row as usize]).len() > tried);
        }
        Ok(mask_of(&matched, |matched| matched))
    }

    /// Notes in `marks` the built rows that match. Without conditions a mark is a key's, and so
    /// serves all of its rows at once.
    pub fn mark(&self, probe: &Batch, limits: &Arc<Limits>, marks: &mut [bool]) -> Flow {
        if self.conditions.is_empty() {
            let last = marks.len() - 1;
            self.find(probe)?
                .into_iter()
                .for_each(|number| marks[last.min(number as usize)] = true);
            return Ok(());
        }
        self.pairs(probe, limits, &mut |pairs| {
            pairs
                .built
                .into_iter()
                .for_each(|row| marks[row as usize] = true);
            Ok(())
        })
    }

    /// The built rows that `mark` has marked.
    pub fn marked(&self, marks: &[bool]) -> BooleanBuffer {
        match self.conditions.is_empty() {
            true => mask_of(&self.numbers, |number| marks[number as usize]),
            false => mask_of(&marks[..self.built.rows], |marked| marked),
        }
    }
}
