//! UNION ALL, and the recursion of a CTE.

use super::{Executor, Flow, Sink};
use crate::error::error;
use crate::expr::evaluate_all;
use crate::plan::{Plan, Recursion, Union};
use crate::vector::{Batch, KeyTable};

/// A recursion that multiplies its rows would fill the memory long before it ran out of rounds.
const MAX_RECURSION_ROWS: usize = 20_000_000;

impl Executor<'_> {
    /// One input's rows, under the union's columns.
    pub(super) fn branch(&self, plan: &Plan, union: &Union, branch: usize, sink: Sink) -> Flow {
        self.run(&plan.inputs[branch], &mut |batch| {
            sink(Batch::new(
                union
                    .columns
                    .iter()
                    .copied()
                    .zip(evaluate_all(&union.sources[branch], &batch)?),
                batch.rows,
            ))
        })
    }

    pub(super) fn recurse(
        &self,
        plan: &Plan,
        Recursion {
            union,
            distinct,
            max_rounds,
        }: &Recursion,
        sink: Sink,
    ) -> Flow {
        let mut met = KeyTable::new(
            union
                .columns
                .iter()
                .map(|&id| self.columns[id].ty.collation()),
            0,
        );
        let (mut held, mut rows) = (self.limits.hold(), 0);
        for round in 0..=*max_rounds {
            let (mut made, mut bytes) = (Vec::new(), 0);
            self.branch(plan, union, round.min(1), &mut |mut batch| {
                if *distinct {
                    batch = batch.take(&met.insert(&batch.vectors, batch.rows).1);
                }
                (rows, bytes) = (rows + batch.rows, bytes + batch.memory());
                if rows > MAX_RECURSION_ROWS {
                    return Err(error!(
                        RecursionLimit,
                        "Recursive query aborted after {MAX_RECURSION_ROWS} rows"
                    )
                    .into());
                }
                self.hold(plan, &mut held, bytes + met.memory())?;
                sink(made.push_mut(batch).clone())
            })?;
            let Some(last) = Batch::concat(&made).filter(|last| last.rows > 0) else {
                return Ok(());
            };
            self.last_rows.borrow_mut().insert(union.columns[0], last);
        }
        let advice = "Try increasing @@cte_max_recursion_depth to a larger value.";
        Err(error!(
            RecursionLimit,
            "Recursive query aborted after {} iterations. {advice}",
            max_rounds + 1
        )
        .into())
    }
}
