//! Sorting, of all rows or for only the first few (a top-N sort).

use super::scan::Cutoff;
use super::{Consumer, Executor, Flow};
use crate::error::Result;
use crate::expr::{Comparison, Expr, evaluate_all, filter};
use crate::plan::{Operator, OperatorId, Plan, Sort, SortKey};
use crate::types::Value;
use crate::vector::{Batch, SortColumn, Vector, first_in_order};

/// A top-N sort cuts its rows back to N once it has twice that and this many more.
const TOP_N_SLACK_ROWS: usize = 256;

/// The most keys that a row is compared in, to see whether a top-N sort can drop it at once.
const MAX_CUTOFF_KEYS: usize = 4;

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
        let wanted = sort.top.unwrap_or(rows.rows);
        let order = first_in_order(&evaluate_sort_keys(&sort.keys, rows)?, rows.rows, wanted);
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
    /// Whenever enough rows have piled up, they are cut back to `top`. The last of those sets a
    /// cutoff, and one comparison then drops nearly every later row. A scan below is told the cutoff,
    /// and skips the chunks that lie beyond it.
    fn top_candidates(
        &self,
        plan: &Plan,
        keys: &[SortKey],
        top: usize,
        consumer: Consumer,
    ) -> Flow {
        let mut kept = Vec::new();
        let mut kept_rows = 0;
        let mut within_cutoff: Vec<Expr> = Vec::new();
        let mut reservation = self.limits.reserve();

        let scan = scan_of_key(&plan.inputs[0], &keys[0]);
        let tell_scan = |bound: Option<i64>| {
            if let (Some(scan), Some(column)) = (scan, keys[0].value.as_column()) {
                let descending = keys[0].descending;
                self.cutoffs.borrow_mut().insert(
                    scan,
                    Cutoff {
                        column,
                        descending,
                        bound,
                    },
                );
            }
        };
        tell_scan(None);

        self.run(&plan.inputs[0], &mut |mut batch| {
            // Keep the rows that could still be among the first.
            if let Some(passing) = filter(&within_cutoff, &batch, None)? {
                batch = batch.take(&passing);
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
                let order = first_in_order(&key_values, rows.rows, top);
                let last = order[top - 1] as usize;
                let cutoff: Vec<Value> = key_values
                    .iter()
                    .map(|key| key.values.value(last))
                    .collect();
                within_cutoff = conditions_to_precede(keys, &cutoff);
                tell_scan(cutoff[0].as_i64());

                let best = rows.take(&order);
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

/// The scan that gives `key`, provided that it may skip rows. Only filters and computations may stand
/// above it, since any other operator's result for one row can depend on another.
fn scan_of_key(plan: &Plan, key: &SortKey) -> Option<OperatorId> {
    match &plan.operator {
        Operator::Scan(scan) => scan.position_of(key.value.as_column()?).map(|_| plan.id),
        Operator::Filter(_) | Operator::Compute(_) | Operator::Px(_) if !plan.is_volatile() => {
            scan_of_key(&plan.inputs[0], key)
        }
        _ => None,
    }
}

/// Conditions that a row must meet to sort before the one whose keys are `cutoff`. Each later one is
/// about the rows that tie in all the keys before.
fn conditions_to_precede(keys: &[SortKey], cutoff: &[Value]) -> Vec<Expr> {
    let mut conditions = Vec::new();
    let mut differences = Vec::new();
    for (position, (key, cutoff)) in keys.iter().zip(cutoff).enumerate().take(MAX_CUTOFF_KEYS) {
        // A row that ties in every key comes after the cutoff's, which was there first.
        let may_tie = position + 1 < keys.len();
        let cutoff = Expr::literal(cutoff.clone(), key.value.ty);
        let mut ways = differences.clone();
        ways.push(sorts_before(key, &cutoff, may_tie));
        conditions.push(Expr::or(ways));
        differences
            .push(Expr::compare(Comparison::NullSafeEq, key.value.clone(), cutoff).negated());
    }
    conditions
}

/// The condition that a row's `key` sorts before `cutoff`, or ties with it if it `may_tie`. NULL is
/// the least value.
fn sorts_before(key: &SortKey, cutoff: &Expr, may_tie: bool) -> Expr {
    let value = key.value.clone();
    if cutoff.as_literal().is_some_and(Value::is_null) {
        return match (key.descending, may_tie) {
            (true, true) => Expr::bool(true),
            (true, false) => value.null_test().negated(),
            (false, true) => value.null_test(),
            (false, false) => Expr::bool(false),
        };
    }

    let comparison = if may_tie {
        Comparison::Le
    } else {
        Comparison::Lt
    };
    if key.descending {
        return Expr::compare(comparison.mirrored(), value, cutoff.clone());
    }
    Expr::or(vec![
        Expr::compare(comparison, value.clone(), cutoff.clone()),
        value.null_test(),
    ])
}
