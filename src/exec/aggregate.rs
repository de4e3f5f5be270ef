//! Grouping, in two loops: keys become dense group numbers, and each call then adds by those.

use super::accumulator::{Accumulator, Grouping};
use super::{Executor, Flow, Sink};
use crate::error::Result;
use crate::expr::evaluate_all;
use crate::plan::{Aggregate, Plan};
use crate::vector::{Batch, KeyTable, Vector};

/// A first phase gives up if, after this many rows, nearly each has been a group of its own.
const TRIAL_ROWS: usize = 1 << 16;
const USELESS_SHARE: f64 = 0.9;

struct Groups<'a> {
    aggregate: &'a Aggregate,
    table: KeyTable,
    count: usize,
    /// For each key, its values in the rows that began groups.
    keys: Vec<Vec<Vector>>,
    accumulators: Vec<Accumulator<'a>>,
}

impl<'a> Groups<'a> {
    fn new(aggregate: &'a Aggregate, expected: usize) -> Self {
        Self {
            aggregate,
            table: KeyTable::new(
                aggregate.keys.iter().map(|(_, key)| key.ty.collation()),
                expected,
            ),
            count: 0,
            keys: vec![Vec::new(); aggregate.keys.len()],
            accumulators: aggregate
                .calls
                .iter()
                .map(|(_, call)| Accumulator::new(call, expected))
                .collect(),
        }
    }

    /// With `apart`, each row is a group of its own.
    fn add(&mut self, batch: &Batch, apart: bool) -> Result<()> {
        let keys = evaluate_all(self.aggregate.keys.iter().map(|(_, key)| key), batch)?;
        let (numbers, firsts) = match keys.is_empty() {
            true => (vec![0; batch.rows], vec![0; 1 - self.count]),
            false if apart => (
                (0..batch.rows as u32).collect(),
                (0..batch.rows as u32).collect(),
            ),
            false => self.table.insert(&keys, batch.rows),
        };
        self.count += firsts.len();
        for (parts, values) in self
            .keys
            .iter_mut()
            .zip(keys)
            .filter(|_| !firsts.is_empty())
        {
            parts.push(if firsts.len() == batch.rows {
                values
            } else {
                values.take(&firsts)
            });
        }
        let grouping = Grouping {
            numbers: &numbers,
            firsts: &firsts,
            groups: self.count,
        };
        self.accumulators
            .iter_mut()
            .try_for_each(|accumulator| accumulator.add(batch, &grouping))
    }

    fn memory(&self) -> usize {
        self.table.memory()
            + 8 * self.count * self.keys.len()
            + self
                .accumulators
                .iter()
                .map(Accumulator::memory)
                .sum::<usize>()
    }

    fn finish(self) -> Result<Batch> {
        let rows = self.count.max(self.aggregate.always_gives_a_row().into());
        let mut columns = Vec::new();
        for ((id, key), parts) in self.aggregate.keys.iter().zip(&self.keys) {
            columns.push((
                *id,
                Vector::concat(&parts.iter().collect::<Vec<_>>(), key.ty.family()),
            ));
        }
        for ((id, _), accumulator) in self.aggregate.calls.iter().zip(self.accumulators) {
            columns.push((*id, accumulator.finish(rows)?));
        }
        Ok(Batch::new(columns, rows))
    }
}

impl Executor<'_> {
    pub(super) fn aggregate(&self, plan: &Plan, aggregate: &Aggregate, sink: Sink) -> Flow {
        let (mut groups, mut held) = (
            Groups::new(aggregate, (plan.rows as usize / 8).min(1 << 20)),
            self.limits.hold(),
        );
        let (mut rows, mut given_up) = (0, false);
        self.run(&plan.inputs[0], &mut |batch| {
            rows += batch.rows;
            groups.add(&batch, given_up)?;
            self.hold(plan, &mut held, groups.memory())?;
            given_up |= aggregate.partial
                && rows >= TRIAL_ROWS
                && groups.count as f64 > USELESS_SHARE * rows as f64;
            if given_up {
                self.emit(
                    std::mem::replace(&mut groups, Groups::new(aggregate, 0)).finish()?,
                    sink,
                )?;
            }
            Ok(())
        })?;
        self.emit(groups.finish()?, sink)
    }
}
