//! Runs one task's plan. Each operator is a function that pushes batches into its parent's sink,
//! so its state is its local variables.

mod accumulator;
mod aggregate;
mod exchange;
mod frames;
mod join;
mod limits;
mod matcher;
mod profile;
mod scan;
mod sets;
mod sort;
mod window;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::expr::{Expr, evaluate, filter};
use crate::plan::{Columns, FilterId, Limit, Operator, OperatorId, Plan};
use crate::vector::{Batch, ColumnId, KeyFilter};
use profile::Profiler;

pub use exchange::{Coalescer, Written};
pub use join::SharedTables;
pub use limits::{Held, Limits};
pub use profile::{OperatorStats, Profile};

/// Why an operator stopped early.
pub enum Halt {
    /// This LIMIT has all its rows.
    Satisfied(OperatorId),
    /// A slice was lost with this server.
    Lost(usize),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Flow<T = ()> = Result<T, Halt>;

/// Takes an operator's batches, none of which is empty.
pub type Sink<'a> = &'a mut dyn FnMut(Batch) -> Flow;

pub type Filters = BTreeMap<FilterId, Arc<KeyFilter>>;

/// All that a task may read.
pub trait Inputs {
    /// The partition that a scan reads, if any.
    fn partition(&self, scan: OperatorId) -> Option<usize>;
    /// Gives the batches of an `EXCHANGE IN`'s slices, one slice after another.
    fn read(&self, exchange: OperatorId, sink: Sink) -> Flow;
    /// The rows in those slices, where they are all written already.
    fn rows(&self, exchange: OperatorId) -> Option<usize>;
}

/// The state of one run of one task.
pub struct Executor<'a> {
    columns: &'a Columns,
    inputs: &'a dyn Inputs,
    limits: &'a Arc<Limits>,
    shared: &'a SharedTables,
    filters: RefCell<Filters>,
    /// Each running recursion's latest rows.
    last_rows: RefCell<BTreeMap<ColumnId, Batch>>,
    profiler: Profiler,
}

impl<'a> Executor<'a> {
    pub fn new(
        columns: &'a Columns,
        inputs: &'a dyn Inputs,
        limits: &'a Arc<Limits>,
        shared: &'a SharedTables,
        filters: Filters,
    ) -> Self {
        Self {
            columns,
            inputs,
            limits,
            shared,
            filters: filters.into(),
            last_rows: RefCell::default(),
            profiler: Profiler::new(),
        }
    }

    pub fn into_profile(self) -> Profile {
        self.profiler.finish()
    }

    /// Runs `plan` for its parent, keeping the books of both. Batches have just `plan.output`.
    pub fn run(&self, plan: &Plan, sink: Sink) -> Flow {
        let parent = self.profiler.switch(Some(plan.id));
        let result = self.operate(plan, &mut |batch| {
            self.limits.check()?;
            if batch.rows == 0 {
                return Ok(());
            } else if parent != Some(plan.id) {
                self.profiler
                    .record(plan.id, |stats| stats.rows += batch.rows);
            }
            let batch = if batch.ids == plan.output {
                batch
            } else {
                batch.select(&plan.output)?
            };
            self.profiler.switch(parent);
            let result = sink(batch);
            self.profiler.switch(Some(plan.id));
            result
        });
        self.profiler.switch(parent);
        result
    }

    fn operate(&self, plan: &Plan, sink: Sink) -> Flow {
        match &plan.operator {
            Operator::Scan(scan) => self.scan(plan, scan, sink),
            Operator::Values(values) => self.emit(values.rows.clone(), sink),
            Operator::File(file) => self.file(plan, file, sink),
            Operator::Filter(conditions) => self.run(&plan.inputs[0], &mut |batch| {
                sink(passing(conditions, batch, &plan.output)?)
            }),
            Operator::Compute(defined) => self.run(&plan.inputs[0], &mut |batch| {
                let values = defined
                    .iter()
                    .map(|(id, value)| Ok((*id, evaluate(value, &batch)?)))
                    .collect::<Result<Vec<_>>>()?;
                sink(batch.with(values))
            }),
            Operator::Join(join) => self.join(plan, join, sink),
            Operator::Aggregate(aggregate) => self.aggregate(plan, aggregate, sink),
            Operator::Window(window) => self.window(plan, window, sink),
            Operator::Sort(sort) => self.sort(plan, sort, sink),
            Operator::Limit(limit) => self.limit(plan, *limit, sink),
            Operator::Union(union) => {
                (0..plan.inputs.len()).try_for_each(|branch| self.branch(plan, union, branch, sink))
            }
            Operator::Recursion(recursion) => self.recurse(plan, recursion, sink),
            Operator::LastRows(recursion, ids) => {
                let last = self
                    .last_rows
                    .borrow()
                    .get(recursion)
                    .cloned()
                    .unwrap_or_default();
                self.emit(
                    Batch::new(ids.iter().copied().zip(last.vectors), last.rows),
                    sink,
                )
            }
            Operator::ExchangeIn(order) => self.exchange_in(plan, order, sink),
            Operator::ExchangeOut(_) => self.run(&plan.inputs[0], sink),
        }
    }

    fn limit(
        &self,
        plan: &Plan,
        Limit {
            mut offset,
            mut count,
        }: Limit,
        sink: Sink,
    ) -> Flow {
        if count == 0 {
            return Ok(());
        }
        let result = self.run(&plan.inputs[0], &mut |batch| {
            let skipped = offset.min(batch.rows);
            let taken = count.min(batch.rows - skipped);
            (offset, count) = (offset - skipped, count - taken);
            sink(batch.slice(skipped, taken))?;
            if count == 0 {
                Err(Halt::Satisfied(plan.id))
            } else {
                Ok(())
            }
        });
        match result {
            Err(Halt::Satisfied(id)) if id == plan.id => Ok(()),
            other => other,
        }
    }

    fn emit(&self, rows: Batch, sink: Sink) -> Flow {
        rows.pieces(self.limits.batch_rows).try_for_each(sink)
    }

    /// `rows` rows of NULLs in the columns that `plan` gives.
    fn nulls(&self, plan: &Plan, rows: usize) -> Batch {
        Batch::nulls(
            plan.output.iter().map(|&id| (id, self.columns[id].ty)),
            rows,
        )
    }

    /// Counts `bytes` as the memory that an operator now holds.
    fn hold(&self, plan: &Plan, held: &mut Held, bytes: usize) -> Result<()> {
        self.profiler
            .record(plan.id, |stats| stats.memory = stats.memory.max(bytes));
        held.resize(bytes).map_err(|error| {
            error.with_suffix(format!(
                " in operator {} ({})",
                plan.id,
                plan.operator.name()
            ))
        })
    }

    /// All of the rows that `produce` gives, which have the columns of `input`, held for `plan`.
    fn collect(
        &self,
        plan: &Plan,
        input: &Plan,
        produce: impl FnOnce(Sink) -> Flow,
    ) -> Flow<(Batch, Held)> {
        let (mut batches, mut held) = (Vec::new(), self.limits.hold());
        produce(&mut |batch| {
            let bytes = held.bytes() + batches.push_mut(batch).memory();
            Ok(self.hold(plan, &mut held, bytes)?)
        })?;
        Ok((
            Batch::concat(&batches).unwrap_or_else(|| self.nulls(input, 0)),
            held,
        ))
    }
}

/// The columns `output` of the rows for which all conditions hold.
fn passing(conditions: &[Expr], batch: Batch, output: &Arc<[ColumnId]>) -> Result<Batch> {
    Ok(match filter(conditions, &batch, None)? {
        Some(rows) => batch.select(output)?.take(&rows),
        None => batch,
    })
}
