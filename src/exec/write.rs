//! The operators that stage rows, for their statement to write or to lock once the query has ended.

use std::sync::Arc;

use super::{Consumer, Executor, Flow};
use crate::catalog::Table;
use crate::error::Result;
use crate::expr::evaluate;
use crate::plan::{LockAction, LockWait, LockedTable, Plan, RowLocks, Write};
use crate::storage::RowId;
use crate::vector::Batch;

/// What the operators of some tasks have staged.
#[derive(Default)]
pub struct Staged {
    /// The rows that a write found in place.
    pub rows: Vec<Batch>,
    pub locks: Vec<StagedLocks>,
}

/// Rows of one table that SELECT ... FOR UPDATE has to lock.
pub struct StagedLocks {
    pub table: Arc<Table>,
    pub ids: Vec<RowId>,
    pub wait: LockWait,
}

impl Executor<'_> {
    /// In the root job, the statement takes the rows as they come. In place, they stay with their task.
    pub(super) fn write(&self, plan: &Plan, write: &Write, consumer: Consumer) -> Flow {
        if !write.is_in_place() {
            return self.run(&plan.inputs[0], consumer);
        }
        self.run(&plan.inputs[0], &mut |batch| {
            self.profiler
                .record(plan.id, |stats| stats.rows += batch.rows);
            self.staged.borrow_mut().rows.push(batch);
            Ok(())
        })
    }

    pub(super) fn lock(&self, plan: &Plan, locks: &RowLocks, consumer: Consumer) -> Flow {
        self.run(&plan.inputs[0], &mut |mut batch| {
            for (number, locked) in locks.tables.iter().enumerate() {
                let (rows, ids) = stored_rows(locked, &batch)?;
                match &locks.action {
                    LockAction::Take(wait) => self.staged.borrow_mut().locks.push(StagedLocks {
                        table: locked.table.clone(),
                        ids,
                        wait: *wait,
                    }),
                    LockAction::Skip(held) => {
                        let mut is_free = vec![true; batch.rows];
                        for (row, lock) in rows
                            .into_iter()
                            .zip(locked.table.store(None).row_locks(&ids))
                        {
                            is_free[row] = !held[number].contains(&lock);
                        }
                        let free_rows = (0..batch.rows as u32).filter(|&row| is_free[row as usize]);
                        batch = batch.take(&Vec::from_iter(free_rows));
                    }
                }
            }
            consumer(batch)
        })
    }
}

/// Lists the rows of `batch` that have a row of the table, and the ids of those.
fn stored_rows(locked: &LockedTable, batch: &Batch) -> Result<(Vec<usize>, Vec<RowId>)> {
    let column = evaluate(&locked.row_id, batch)?;
    let values = column.clamped_i64s();
    let rows = (0..batch.rows).filter(|&row| !column.is_null(row));
    Ok(rows.map(|row| (row, RowId(values[row]))).unzip())
}
