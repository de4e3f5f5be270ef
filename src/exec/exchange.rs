//! The two halves of an exchange, as far as rows go. The cluster keeps and moves the slices.

use super::sort::evaluated;
use super::{Executor, Flow, Sink};
use crate::error::Result;
use crate::expr::{evaluate, evaluate_all};
use crate::plan::{Exchange, FilterId, Plan, Route, SortKey};
use crate::vector::{ABSENT, Batch, ColumnId, Vector, hash_into, merge_order};

/// Rows wait to be split until each slice can expect this many.
const ROWS_PER_SLICE: usize = 512;

/// Joins small batches, each of which would cost every later operator its overhead.
pub struct Coalescer {
    enough: usize,
    waiting: Vec<Batch>,
    rows: usize,
}

impl Coalescer {
    pub fn new(enough: usize) -> Self {
        Self {
            enough,
            waiting: Vec::new(),
            rows: 0,
        }
    }

    pub fn push(&mut self, batch: Batch, sink: Sink) -> Flow {
        if batch.rows >= self.enough {
            self.flush(sink)?;
            return sink(batch);
        }
        self.rows += self.waiting.push_mut(batch).rows;
        if self.rows >= self.enough {
            self.flush(sink)
        } else {
            Ok(())
        }
    }

    pub fn flush(&mut self, sink: Sink) -> Flow {
        self.rows = 0;
        Batch::concat(&std::mem::take(&mut self.waiting)).map_or(Ok(()), sink)
    }
}

/// The values of each key that an `EXCHANGE OUT` publishes, in the rows that it wrote.
pub type Written = Vec<(FilterId, Vector)>;

impl Executor<'_> {
    pub(super) fn exchange_in(&self, plan: &Plan, order: &[SortKey], sink: Sink) -> Flow {
        if order.is_empty() {
            return self.inputs.read(plan.id, sink);
        }
        let (rows, _held) = self.collect(plan, plan, |sink| self.inputs.read(plan.id, sink))?;
        if rows.rows == 0 {
            return Ok(());
        }
        self.emit_in_order(
            plan,
            &rows,
            &merge_order(&evaluated(order, &rows)?, rows.rows),
            sink,
        )
    }

    /// Runs a job's plan, and gives `write` its rows with the number of their slice.
    pub fn exchange_out(
        &self,
        plan: &Plan,
        exchange: &Exchange,
        write: &mut dyn FnMut(usize, Batch) -> Result<()>,
    ) -> Flow<Written> {
        let (mut written, slices) = (Written::new(), exchange.route.slices());
        let mut split = |batch: Batch| {
            let parent = self.profiler.switch(Some(plan.id));
            for (id, key) in &exchange.publishes {
                written.push((*id, evaluate(key, &batch)?));
            }
            match destinations(exchange, &batch)? {
                Some(places) => batch
                    .split(&places, slices)
                    .into_iter()
                    .try_for_each(|(slice, rows)| write(slice, rows))?,
                None => write(0, batch)?,
            }
            self.profiler.switch(parent);
            Ok(())
        };
        let mut coalescer = Coalescer::new((slices * ROWS_PER_SLICE).min(1 << 18));
        self.run(plan, &mut |batch| coalescer.push(batch, &mut split))?;
        coalescer.flush(&mut split)?;
        Ok(written)
    }
}

/// Each row's slice; `None` where there is only one.
fn destinations(exchange: &Exchange, batch: &Batch) -> Result<Option<Vec<u32>>> {
    let keys = evaluate_all(&exchange.keys, batch)?;
    Ok(match &exchange.route {
        Route::Gather | Route::Broadcast => None,
        Route::Hash(count) => {
            let mut hashes = vec![0; batch.rows];
            keys.iter()
                .zip(&exchange.keys)
                .for_each(|(values, key)| hash_into(values, key.ty.collation(), &mut hashes));
            // The low half, since the tables that the rows then go into use the high one.
            Some(
                hashes
                    .into_iter()
                    .map(|hash| (((hash & 0xFFFF_FFFF) * *count as u64) >> 32) as u32)
                    .collect(),
            )
        }
        Route::PartitionKey(table) => {
            let scheme = &table.schema.scheme;
            let keys = Batch::new(
                scheme
                    .columns
                    .iter()
                    .map(|&position| ColumnId(position as u32))
                    .zip(keys),
                batch.rows,
            );
            // A key that has no partition, or overflows the partition function, matches nothing. An
            // outer join still needs its row, so it goes to the first.
            let one_by_one = |_| {
                (0..keys.rows)
                    .map(|row| {
                        scheme
                            .route(&keys.slice(row, 1))
                            .map_or(ABSENT, |place| place[0])
                    })
                    .collect()
            };
            let places: Vec<u32> = scheme.route(&keys).unwrap_or_else(one_by_one);
            Some(
                places
                    .into_iter()
                    .map(|place| if place == ABSENT { 0 } else { place })
                    .collect(),
            )
        }
    })
}
