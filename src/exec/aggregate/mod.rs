//! Hash aggregation. Each batch takes two steps: a hash table turns the rows' keys into dense group
//! numbers, and then each call's [`Accumulator`] updates its state for those numbers.
//!
//! | Module | Job |
//! |---|---|
//! | this file | the operator, and its table of groups |
//! | `accumulator` | [`Accumulator`], which computes one call for all groups |
//! | `states` | what an aggregate function must implement, and the simplest functions |
//! | `sums` | SUM |
//! | `extremes` | MIN and MAX |
//! | `group_concat` | GROUP_CONCAT |

mod accumulator;
mod extremes;
mod group_concat;
mod states;
mod sums;

use super::{Consumer, Executor, Flow};
use crate::error::Result;
use crate::expr::evaluate_all;
use crate::plan::{Aggregate, Plan, Rollup};
use crate::types::{Family, Value};
use crate::vector::{Batch, KeyTable, Vector};

pub use accumulator::{Accumulator, CallInputs, Grouping};

/// A partial aggregate stops grouping if, after [`TRIAL_ROWS`] rows, it has more than this many groups
/// for each row. It would save almost nothing, and the second phase groups the rows anyway.
const MAX_GROUPS_PER_ROW: f64 = 0.9;
const TRIAL_ROWS: usize = 1 << 16;

/// The most groups that a hash table is sized for in advance.
const MAX_PRESIZED_GROUPS: usize = 1 << 20;

impl Executor<'_> {
    pub(super) fn aggregate(&self, plan: &Plan, aggregate: &Aggregate, consumer: Consumer) -> Flow {
        self.aggregate_from(
            plan,
            aggregate,
            |consumer| self.run(&plan.inputs[0], consumer),
            consumer,
        )
    }

    /// Aggregates the rows that `produce` pushes.
    pub(super) fn aggregate_from(
        &self,
        plan: &Plan,
        aggregate: &Aggregate,
        produce: impl FnOnce(Consumer) -> Flow,
        consumer: Consumer,
    ) -> Flow {
        // The estimate is for all of the job's tasks, and may be too high, so start with a share of it.
        // One that rests on declared statistics says nothing about the rows that are here.
        let expected_groups = match self.columns.declared_tables().next() {
            Some(_) => 0,
            None => (plan.rows() as usize / 8).min(MAX_PRESIZED_GROUPS),
        };
        let mut groups = Groups::new(aggregate, expected_groups);
        let mut reservation = self.limits.reserve();
        let mut input_rows = 0;
        let mut mode = Mode::Grouping;

        produce(&mut |batch| {
            input_rows += batch.rows;
            groups.add(&batch, mode)?;
            self.reserve(plan, &mut reservation, groups.memory_bytes())?;

            // Once a first phase has proved useless, it gives what it has after every batch.
            let is_useless = input_rows >= TRIAL_ROWS
                && groups.count as f64 > MAX_GROUPS_PER_ROW * input_rows as f64;
            if aggregate.partial && is_useless {
                mode = Mode::PassThrough;
            }
            if mode == Mode::PassThrough {
                let finished = std::mem::replace(&mut groups, Groups::new(aggregate, 0));
                self.emit(finished.finish()?, consumer)?;
            }
            Ok(())
        })?;
        self.emit(groups.finish()?, consumer)
    }

    /// Gives the groups by all the keys, and then regroups them by one key fewer until none is left.
    pub(super) fn rollup(&self, plan: &Plan, rollup: &Rollup, consumer: Consumer) -> Flow {
        let mut reservation = self.limits.reserve();
        let mut groups = Groups::new(&rollup.finest, 0);
        self.run(&plan.inputs[0], &mut |batch| {
            groups.add(&batch, Mode::Grouping)?;
            Ok(self.reserve(plan, &mut reservation, groups.memory_bytes())?)
        })?;
        let mut rows = groups.finish()?;

        let keys = &rollup.finest.keys;
        let mut coarser = rollup
            .finest
            .second_phase()
            .expect("a rollup's calls have two phases");
        coarser.partial = true;
        loop {
            // Give this grouping's rows, with NULL for the keys that it lacks.
            let length = coarser.keys.len();
            let mut constants = vec![(
                rollup.length,
                Vector::constant(&Value::int(length as i64), Family::Exact, rows.rows),
            )];
            for key in &keys[length..] {
                constants.push((
                    key.id,
                    Vector::constant(&Value::Null, key.value.ty.family(), rows.rows),
                ));
            }
            self.emit(rows.clone().with_columns(constants), consumer)?;

            if coarser.keys.pop().is_none() {
                return Ok(());
            }
            let mut groups = Groups::new(&coarser, 0);
            for batch in rows.pieces(self.limits.batch_rows) {
                groups.add(&batch, Mode::Grouping)?;
            }
            rows = groups.finish()?;
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Grouping,
    /// Each row is made a group of its own, without a look at the hash table.
    PassThrough,
}

/// The groups that have been met so far. They are numbered from 0 in order of appearance.
struct Groups<'a> {
    aggregate: &'a Aggregate,
    table: KeyTable,
    count: usize,
    /// For each key, its value in every group, as a piece from each batch that began groups.
    key_values: Vec<Vec<Vector>>,
    accumulators: Vec<Accumulator<'a>>,
}

impl<'a> Groups<'a> {
    fn new(aggregate: &'a Aggregate, expected_groups: usize) -> Self {
        let collations = aggregate.keys.iter().map(|key| key.value.ty.collation());
        let calls = aggregate.calls.iter().map(|column| &column.call);
        Self {
            aggregate,
            table: KeyTable::new(collations, expected_groups),
            count: 0,
            key_values: vec![Vec::new(); aggregate.keys.len()],
            accumulators: calls
                .map(|call| Accumulator::new(call, expected_groups))
                .collect(),
        }
    }

    fn add(&mut self, batch: &Batch, mode: Mode) -> Result<()> {
        // Find each row's group, and the rows that are the first of a new group.
        let keys = evaluate_all(self.aggregate.keys.iter().map(|key| &key.value), batch)?;
        let (group_of_row, first_rows) = if keys.is_empty() {
            let first_rows = if self.count == 0 { vec![0] } else { Vec::new() };
            (vec![0; batch.rows], first_rows)
        } else if mode == Mode::PassThrough {
            let every_row: Vec<u32> = (0..batch.rows as u32).collect();
            (every_row.clone(), every_row)
        } else {
            self.table.insert(&keys, batch.rows)
        };
        self.count += first_rows.len();

        // Keep the keys of the new groups.
        if !first_rows.is_empty() {
            let all_are_new = first_rows.len() == batch.rows;
            for (pieces, values) in self.key_values.iter_mut().zip(keys) {
                pieces.push(if all_are_new {
                    values
                } else {
                    values.take(&first_rows)
                });
            }
        }

        let grouping = Grouping {
            group_of_row: &group_of_row,
            first_rows: &first_rows,
            group_count: self.count,
        };
        let mut inputs = CallInputs::new(batch);
        for accumulator in &mut self.accumulators {
            accumulator.add(&mut inputs, &grouping)?;
        }
        Ok(())
    }

    /// About how many bytes the groups take.
    fn memory_bytes(&self) -> usize {
        let keys = size_of::<u64>() * self.count * self.key_values.len();
        let states: usize = self
            .accumulators
            .iter()
            .map(Accumulator::memory_bytes)
            .sum();
        self.table.memory_bytes() + keys + states
    }

    /// A row for each group.
    fn finish(self) -> Result<Batch> {
        let rows = if self.aggregate.is_scalar() {
            1
        } else {
            self.count
        };

        let mut columns = Vec::new();
        for (key, pieces) in self.aggregate.keys.iter().zip(&self.key_values) {
            columns.push((
                key.id,
                Vector::concat(&Vec::from_iter(pieces), key.value.ty.family()),
            ));
        }
        for (column, accumulator) in self.aggregate.calls.iter().zip(self.accumulators) {
            columns.push((column.id, accumulator.finish(rows)?));
        }
        Ok(Batch::new(columns, rows))
    }
}
