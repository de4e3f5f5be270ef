//! Sorting, of all rows or for only the first few (a top-N sort).

use super::{Consumer, Executor, Flow};
use crate::error::Result;
use crate::expr::{Comparison, Expr, evaluate, evaluate_all};
use crate::plan::{Plan, Sort, SortKey};
use crate::types::Value;
use crate::vector::{Batch, SortColumn, Vector, rows_in_mask, sort_order};

/// A top-N sort cuts its rows back to N once it has twice that and this many more.
const TOP_N_SLACK_ROWS: usize = 256;

/// Pairs the values of sort keys with the keys' directions and collations.
pub fn sort_columns(keys: &[SortKey], values: Vec<Vector>) -> impl Iterator<Item = SortColumn> {
    keys.iter().zip(values).map(|(key, values)| SortColumn {
        values,
        collation: key.value.ty.collation(),
        descending: key.descending,
    })
}

pub fn evaluate_sort_keys(keys: &[SortKey], rows: &Batch) -> Result<Vec<SortColumn>> {
    let values = evaluate_all(keys.iter().map(|key| &key.value), rows)?;
    Ok(sort_columns(keys, values).collect())
}

impl Executor<'_> {
    pub(super) fn sort(&self, plan: &Plan, sort: &Sort, consumer: Consumer) -> Flow {
        let input = &plan.inputs[0];
        let unsorted = match sort.top {
            Some(top) => self.materialize_from(plan, input, |consumer| {
                self.top_candidates(plan, &sort.keys, top, consumer)
            })?,
            None => self.materialize(plan, input)?,
        };

        let rows = &unsorted.rows;
        let mut order = sort_order(&evaluate_sort_keys(&sort.keys, rows)?, rows.rows);
        if let Some(top) = sort.top {
            order.truncate(top);
        }
        self.emit_in_order(plan, rows, &order, consumer)
    }

    /// Pushes the rows whose numbers are in `order`, in that order.
    pub(super) fn emit_in_order(
        &self,
        plan: &Plan,
        rows: &Batch,
        order: &[u32],
        consumer: Consumer,
    ) -> Flow {
        let rows = rows.select(&plan.output)?;
        for batch_order in order.chunks(self.limits.batch_rows) {
            consumer(rows.take(batch_order))?;
        }
        Ok(())
    }

    /// Pushes a few of the input's rows, among which are the first `top` in the order of `keys`.
    ///
    /// Whenever enough rows have piled up, they are sorted and cut back to `top`. The last of those
    /// sets a cutoff for the leading key, and one comparison then drops nearly every later row.
    fn top_candidates(
        &self,
        plan: &Plan,
        keys: &[SortKey],
        top: usize,
        consumer: Consumer,
    ) -> Flow {
        let mut kept = Vec::new();
        let mut kept_rows = 0;
        let mut within_cutoff: Option<Expr> = None;
        let mut reservation = self.limits.reserve();

        self.run(&plan.inputs[0], &mut |mut batch| {
            // Keep the rows that could still be among the first.
            if let Some(condition) = &within_cutoff {
                batch = batch.take(&rows_in_mask(&evaluate(condition, &batch)?.true_mask()));
            }
            if batch.rows > 0 {
                let bytes = reservation.bytes() + batch.memory_bytes();
                self.reserve(plan, &mut reservation, bytes)?;
                kept_rows += batch.rows;
                kept.push(batch);
            }

            // Cut them back, and tighten the cutoff.
            if top > 0 && kept_rows > 2 * top + TOP_N_SLACK_ROWS {
                let rows = Batch::concat(&kept).expect("some rows are kept");
                let key_values = evaluate_sort_keys(keys, &rows)?;
                let order = sort_order(&key_values, rows.rows);
                let cutoff = key_values[0].values.value(order[top - 1] as usize);
                within_cutoff = Some(sorts_no_later_than(&keys[0], cutoff));

                let best = rows.take(&order[..top]);
                reservation.resize(best.memory_bytes())?;
                kept = vec![best];
                kept_rows = top;
            }
            Ok(())
        })?;

        for batch in kept {
            consumer(batch)?;
        }
        Ok(())
    }
}

/// The condition that a row's `key` sorts before `cutoff` or ties with it. NULL is the least value.
fn sorts_no_later_than(key: &SortKey, cutoff: Value) -> Expr {
    if key.descending && cutoff.is_null() {
        return Expr::bool(true);
    }

    let value = key.value.clone();
    let cutoff = Expr::literal(cutoff, value.ty);
    if key.descending {
        Expr::compare(Comparison::Ge, value, cutoff)
    } else {
        Expr::or(vec![
            Expr::compare(Comparison::Le, value.clone(), cutoff),
            value.null_test(),
        ])
    }
}
