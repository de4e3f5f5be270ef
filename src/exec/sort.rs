//! Sorting, whole or for only the first rows.

use super::{Executor, Flow, Sink};
use crate::error::Result;
use crate::expr::{Comparison, Expr, evaluate, evaluate_all};
use crate::plan::{Plan, Sort, SortKey};
use crate::vector::{Batch, SortColumn, Vector, set_rows, sort_order};

pub fn sort_columns(keys: &[SortKey], values: Vec<Vector>) -> impl Iterator<Item = SortColumn> {
    keys.iter().zip(values).map(|(key, values)| SortColumn {
        values,
        collation: key.value.ty.collation(),
        descending: key.descending,
    })
}

pub fn evaluated(keys: &[SortKey], rows: &Batch) -> Result<Vec<SortColumn>> {
    Ok(sort_columns(keys, evaluate_all(keys.iter().map(|key| &key.value), rows)?).collect())
}

impl Executor<'_> {
    pub(super) fn sort(&self, plan: &Plan, sort: &Sort, sink: Sink) -> Flow {
        let input = &plan.inputs[0];
        let (rows, _held) = match sort.top {
            Some(top) => self.collect(plan, input, |sink| {
                self.contenders(plan, &sort.keys, top, sink)
            })?,
            None => self.collect(plan, input, |sink| self.run(input, sink))?,
        };
        let mut order = sort_order(&evaluated(&sort.keys, &rows)?, rows.rows);
        order.truncate(sort.top.unwrap_or(usize::MAX));
        self.emit_in_order(plan, &rows, &order, sink)
    }

    pub(super) fn emit_in_order(
        &self,
        plan: &Plan,
        rows: &Batch,
        order: &[u32],
        sink: Sink,
    ) -> Flow {
        let rows = rows.select(&plan.output)?;
        order
            .chunks(self.limits.batch_rows)
            .try_for_each(|piece| sink(rows.take(piece)))
    }

    /// Gives rows among which are the first `top`. The last of the best so far sets a bar for the
    /// leading key, and one comparison then drops nearly every later row.
    fn contenders(&self, plan: &Plan, keys: &[SortKey], top: usize, sink: Sink) -> Flow {
        let (mut kept, mut count, mut bar, mut held) =
            (Vec::new(), 0, None::<Expr>, self.limits.hold());
        self.run(&plan.inputs[0], &mut |mut batch| {
            if let Some(bar) = &bar {
                batch = batch.take(&set_rows(&evaluate(bar, &batch)?.truth()));
            }
            if batch.rows > 0 {
                let bytes = held.bytes() + batch.memory();
                self.hold(plan, &mut held, bytes)?;
                count += kept.push_mut(batch).rows;
            }
            if let Some(all) = (top > 0 && count > 2 * top + 256)
                .then(|| Batch::concat(&kept))
                .flatten()
            {
                let columns = evaluated(keys, &all)?;
                let order = sort_order(&columns, all.rows);
                bar = Some(at_least_as_early(
                    &keys[0],
                    Expr::literal(
                        columns[0].values.value(order[top - 1] as usize),
                        keys[0].value.ty,
                    ),
                ));
                (kept, count) = (vec![all.take(&order[..top])], top);
                held.resize(kept[0].memory())?;
            }
            Ok(())
        })?;
        kept.into_iter().try_for_each(sink)
    }
}

fn at_least_as_early(key: &SortKey, bar: Expr) -> Expr {
    let value = key.value.clone();
    match (
        key.descending,
        bar.as_literal().is_some_and(|bar| bar.is_null()),
    ) {
        (true, true) => Expr::bool(true),
        (true, false) => Expr::compare(Comparison::Ge, value, bar),
        (false, _) => Expr::or(vec![
            Expr::compare(Comparison::Le, value.clone(), bar),
            value.null_test(),
        ]),
    }
}
