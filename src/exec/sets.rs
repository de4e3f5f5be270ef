//! UNION ALL, and recursive CTEs, which are unions that feed themselves.

use super::{Consumer, Executor, Flow};
use crate::error::error;
use crate::expr::evaluate_all;
use crate::plan::{Plan, Recursion, Union, WorkTable};
use crate::vector::{Batch, KeyTable};

/// The most rows that a recursion may give. One that multiplies its rows in each round would fill
/// the memory long before it ran out of rounds.
const MAX_RECURSION_ROWS: usize = 20_000_000;

/// The positions of a recursion's two inputs.
const ANCHOR: usize = 0;
const RECURSIVE_STEP: usize = 1;

impl Executor<'_> {
    pub(super) fn union(&self, plan: &Plan, union: &Union, consumer: Consumer) -> Flow {
        for branch in 0..plan.inputs.len() {
            self.run_branch(plan, union, branch, consumer)?;
        }
        Ok(())
    }

    /// Pushes one input's rows, as the union's columns.
    fn run_branch(&self, plan: &Plan, union: &Union, branch: usize, consumer: Consumer) -> Flow {
        self.run(&plan.inputs[branch], &mut |batch| {
            let values = evaluate_all(&union.sources[branch], &batch)?;
            consumer(Batch::new(
                union.columns.iter().copied().zip(values),
                batch.rows,
            ))
        })
    }

    /// Runs the anchor, and then the recursive step on each round's new rows until there are none.
    pub(super) fn recursion(&self, plan: &Plan, recursion: &Recursion, consumer: Consumer) -> Flow {
        let union = &recursion.union;
        let collations = union
            .columns
            .iter()
            .map(|&id| self.columns[id].ty.collation());
        let mut seen_rows = KeyTable::new(collations, 0);
        let mut reservation = self.limits.reserve();
        let mut total_rows = 0;

        for round in 0..=recursion.max_rounds {
            // Push this round's rows up, and keep them for the next round.
            let branch = if round == 0 { ANCHOR } else { RECURSIVE_STEP };
            let mut round_batches = Vec::new();
            let mut round_bytes = 0;
            self.run_branch(plan, union, branch, &mut |mut batch| {
                if recursion.distinct {
                    let (_, new_rows) = seen_rows.insert(&batch.vectors, batch.rows);
                    batch = batch.take(&new_rows);
                }
                total_rows += batch.rows;
                if total_rows > MAX_RECURSION_ROWS {
                    let error = error!(
                        RecursionLimit,
                        "Recursive query aborted after {MAX_RECURSION_ROWS} rows"
                    );
                    return Err(error.into());
                }
                round_bytes += batch.memory_bytes();
                self.reserve(
                    plan,
                    &mut reservation,
                    round_bytes + seen_rows.memory_bytes(),
                )?;
                round_batches.push(batch.clone());
                consumer(batch)
            })?;

            let Some(work_table) = Batch::concat(&round_batches).filter(|rows| rows.rows > 0)
            else {
                return Ok(());
            };
            self.work_tables
                .borrow_mut()
                .insert(union.columns[0], work_table);
        }

        let rounds = recursion.max_rounds + 1;
        let advice = "Try increasing @@cte_max_recursion_depth to a larger value.";
        Err(error!(
            RecursionLimit,
            "Recursive query aborted after {rounds} iterations. {advice}"
        )
        .into())
    }

    /// Pushes the rows of a recursion's latest round.
    pub(super) fn work_table(&self, table: &WorkTable, consumer: Consumer) -> Flow {
        let latest = self
            .work_tables
            .borrow()
            .get(&table.recursion)
            .cloned()
            .expect("a recursion stores a round's rows before it runs the step that reads them");
        let columns = table.columns.iter().copied().zip(latest.vectors);
        self.emit(Batch::new(columns, latest.rows), consumer)
    }
}
