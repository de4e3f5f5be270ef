//! The operators, which run one task's plan.
//!
//! Execution is vectorised and push-based. Each operator is a function that runs its input and
//! pushes batches of rows to a [`Consumer`], which is its parent's closure. So an operator's state
//! is just its local variables, and the call stack is the pipeline.
//!
//! This module knows nothing of servers or threads. Whatever a task reads comes through [`Inputs`].
//!
//! | Module | Job |
//! |---|---|
//! | this file | running a plan, and the simplest operators |
//! | `scan` | scanning a table, an index or some files |
//! | `join` | the hash join |
//! | `aggregate` | hash aggregation, and ROLLUP |
//! | `inequality` | an aggregate over a join on an inequality, without making the pairs |
//! | `window` | window functions |
//! | `sort` | full and top-N sorts |
//! | `sets` | UNION ALL and recursive CTEs |
//! | `write` | staging the rows that a statement writes or locks |
//! | `exchange` | what the two halves of an exchange do with rows |
//! | `limits` | a statement's time and memory, and the flags that stop it |
//! | `profile` | measuring what each operator does |

mod aggregate;
mod exchange;
mod inequality;
mod join;
mod limits;
mod profile;
mod scan;
mod sets;
mod sort;
mod window;
mod write;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::catalog::{ServerId, Servers};
use crate::error::{Error, Result};
use crate::expr::{Expr, evaluate, filter};
use crate::plan::{
    Blocks, FilterId, Limit, Operator, OperatorId, Plan, Projection, PxOperator, QueryColumns,
};
use crate::vector::{Batch, ColumnId, KeyFilter, Vector};
use inequality::InequalityAggregate;
use join::BuildSide;
use profile::Profiler;
use scan::Cutoff;

pub use exchange::{Coalescer, PublishedKeys};
pub use join::SharedBuilds;
pub use limits::{MemoryPool, Reservation, StatementLimits};
pub use profile::{OperatorStats, Profile};
pub use scan::Calls;
pub use write::{Staged, StagedLocks};

/// Why the operators stopped before their input ended. It unwinds through them as an error does.
pub enum Halt {
    /// The LIMIT with this id has all its rows, and catches this.
    LimitReached(OperatorId),
    /// Under PX, all the readers of the job's exchange have stopped reading.
    Unwanted,
    /// Rows that the task needs were lost when this server stopped.
    ServerLost(ServerId),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The result of running an operator, or of pushing a batch to one.
pub type Flow<T = ()> = Result<T, Halt>;

/// Takes the batches that an operator gives.
pub type Consumer<'a> = &'a mut dyn FnMut(Batch) -> Flow;

/// The runtime filters that have been built, by their ids.
pub type RuntimeFilters = BTreeMap<FilterId, Arc<KeyFilter>>;

/// The part of a table that one task scans.
#[derive(Clone, Debug)]
pub struct ScanInput {
    pub partitions: Vec<usize>,
    /// If this is set, the task reads only these blocks of them.
    pub blocks: Option<Blocks>,
}

/// All that a task may read.
pub trait Inputs {
    /// The server that the task runs on.
    fn server(&self) -> ServerId;

    /// The state of the servers when the query was planned, which says who leads each partition.
    fn servers(&self) -> &Servers;

    /// What a scan reads in this task, if it reads anything.
    fn scan_input(&self, scan: OperatorId) -> Option<&ScanInput>;

    /// Says that an operator begins. Ids are in pre-order, so no `EXCHANGE IN` with a lower one will be
    /// read from now on.
    fn reach(&self, _operator: OperatorId) {}

    /// Takes a join's keys, for a filter that a job below is waiting for.
    fn publish(&self, _keys: PublishedKeys) {
        unreachable!("only PX runs a job before those below it");
    }

    /// Pushes the batches of an `EXCHANGE IN`'s slices to `consumer`, one slice after another.
    fn read_slices(&self, exchange: OperatorId, consumer: Consumer) -> Flow;

    /// The rows in those slices, if they have all been written already.
    fn slice_rows(&self, exchange: OperatorId) -> Option<usize>;
}

/// The state of one attempt at one task.
pub struct Executor<'a> {
    columns: &'a QueryColumns,
    inputs: &'a dyn Inputs,
    limits: &'a Arc<StatementLimits>,
    shared_builds: &'a SharedBuilds,
    /// It starts with the filters of finished jobs, and the task's own joins add theirs.
    runtime_filters: RefCell<RuntimeFilters>,
    /// For each recursion that is running, the rows of its latest round.
    work_tables: RefCell<BTreeMap<ColumnId, Batch>>,
    /// For the inner scan of each join that looks rows up, the values of the join's keys.
    lookup_keys: RefCell<BTreeMap<OperatorId, Vec<Vector>>>,
    /// For the scan under each top-N sort, the rows that the sort may still want.
    cutoffs: RefCell<BTreeMap<OperatorId, Cutoff>>,
    /// For each join in a recursion, the table of the input that is the same in every round.
    lasting_builds: RefCell<BTreeMap<OperatorId, Arc<BuildSide>>>,
    calls: RefCell<Calls>,
    staged: RefCell<Staged>,
    profiler: Profiler,
}

/// What an attempt leaves, besides the rows that it has given.
#[derive(Default)]
pub struct Effects {
    pub profile: Profile,
    pub calls: Calls,
    pub staged: Staged,
}

/// All of an input's rows, and the memory that they count for until this is dropped.
struct Materialized {
    rows: Batch,
    reservation: Reservation,
}

impl<'a> Executor<'a> {
    pub fn new(
        columns: &'a QueryColumns,
        inputs: &'a dyn Inputs,
        limits: &'a Arc<StatementLimits>,
        shared_builds: &'a SharedBuilds,
        runtime_filters: RuntimeFilters,
    ) -> Self {
        Self {
            columns,
            inputs,
            limits,
            shared_builds,
            runtime_filters: RefCell::new(runtime_filters),
            work_tables: RefCell::default(),
            lookup_keys: RefCell::default(),
            cutoffs: RefCell::default(),
            lasting_builds: RefCell::default(),
            calls: RefCell::default(),
            staged: RefCell::default(),
            profiler: Profiler::new(),
        }
    }

    pub fn finish(self) -> Effects {
        Effects {
            profile: self.profiler.finish(),
            calls: self.calls.into_inner(),
            staged: self.staged.into_inner(),
        }
    }

    /// Runs `plan`, and pushes its rows to `consumer`. Every batch has exactly the columns
    /// `plan.output`, and at least one row.
    ///
    /// This is the one place where a batch passes between operators, so it also does the bookkeeping.
    pub fn run(&self, plan: &Plan, consumer: Consumer) -> Flow {
        self.inputs.reach(plan.id);
        let parent = self.profiler.switch_to(Some(plan.id));
        let result = self.run_operator(plan, &mut |mut batch| {
            self.limits.check()?;
            if batch.rows == 0 {
                return Ok(());
            }

            // A filter shares its input's line in EXPLAIN, so only the top one's rows are counted.
            if parent != Some(plan.id) {
                self.profiler
                    .record(plan.id, |stats| stats.rows += batch.rows);
            }
            if batch.ids != plan.output {
                batch = batch.select(&plan.output)?;
            }

            // The time that the consumer takes is the parent's.
            self.profiler.switch_to(parent);
            let result = consumer(batch);
            self.profiler.switch_to(Some(plan.id));
            result
        });
        self.profiler.switch_to(parent);
        result
    }

    /// Runs the top operator of `plan`. It may push empty batches, and columns that nobody needs.
    fn run_operator(&self, plan: &Plan, consumer: Consumer) -> Flow {
        match &plan.operator {
            Operator::Scan(scan) => self.scan(plan, scan, consumer),
            Operator::Values(values) => self.emit(values.rows.clone(), consumer),
            Operator::File(file) => self.scan_file(plan, file, consumer),
            Operator::Filter(conditions) => self.filter(plan, conditions, consumer),
            Operator::Compute(projections) => self.compute(plan, projections, consumer),
            Operator::Join(join) => self.join(plan, join, consumer),
            Operator::Aggregate(aggregate) => match InequalityAggregate::of(plan, aggregate) {
                Some(fused) => self.aggregate_over_inequality(plan, &fused, consumer),
                None => self.aggregate(plan, aggregate, consumer),
            },
            Operator::Rollup(rollup) => self.rollup(plan, rollup, consumer),
            Operator::Window(window) => self.window(plan, window, consumer),
            Operator::Sort(sort) => self.sort(plan, sort, consumer),
            Operator::Limit(limit) => self.limit(plan, *limit, consumer),
            Operator::Union(union) => self.union(plan, union, consumer),
            Operator::Recursion(recursion) => self.recursion(plan, recursion, consumer),
            Operator::WorkTable(table) => self.work_table(table, consumer),
            Operator::TempTableAccess(access) => self.temp_table_access(plan, access, consumer),
            Operator::Write(write) => self.write(plan, write, consumer),
            Operator::Lock(locks) => self.lock(plan, locks, consumer),
            Operator::Px(PxOperator::Material) => self.material(plan, consumer),
            // The others only show what the scheduler, a scan or a join does.
            Operator::Px(_) => self.run(&plan.inputs[0], consumer),
            Operator::Shared(_) => unreachable!("the optimizer has removed every mark"),
            Operator::ExchangeIn(order) => self.exchange_in(plan, order, consumer),
            // `exchange_out` is the consumer, and divides the rows into slices.
            Operator::ExchangeOut(_) => self.run(&plan.inputs[0], consumer),
        }
    }

    fn filter(&self, plan: &Plan, conditions: &[Expr], consumer: Consumer) -> Flow {
        self.run(
            &plan.inputs[0],
            &mut |batch| match filter(conditions, &batch, None)? {
                // Only the columns that are needed above are copied.
                Some(passing_rows) => consumer(batch.select(&plan.output)?.take(&passing_rows)),
                None => consumer(batch),
            },
        )
    }

    fn compute(&self, plan: &Plan, projections: &[Projection], consumer: Consumer) -> Flow {
        self.run(&plan.inputs[0], &mut |batch| {
            let mut computed = Vec::with_capacity(projections.len());
            for projection in projections {
                computed.push((projection.id, evaluate(&projection.value, &batch)?));
            }
            consumer(batch.with_columns(computed))
        })
    }

    fn limit(&self, plan: &Plan, limit: Limit, consumer: Consumer) -> Flow {
        if limit.count == Some(0) {
            return Ok(());
        }

        let mut to_skip = limit.offset;
        let mut to_give = limit.count;
        let result = self.run(&plan.inputs[0], &mut |batch| {
            let skipped = to_skip.min(batch.rows);
            let available = batch.rows - skipped;
            let given = to_give.map_or(available, |wanted| wanted.min(available));
            to_skip -= skipped;
            to_give = to_give.map(|wanted| wanted - given);
            consumer(batch.slice(skipped, given))?;
            if to_give == Some(0) {
                return Err(Halt::LimitReached(plan.id));
            }
            Ok(())
        });

        // This limit's own halt has stopped the input. That of a limit further up must go on.
        match result {
            Err(Halt::LimitReached(id)) if id == plan.id => Ok(()),
            other => other,
        }
    }

    fn material(&self, plan: &Plan, consumer: Consumer) -> Flow {
        let mut held = Vec::new();
        let mut reservation = self.limits.reserve();
        self.run(&plan.inputs[0], &mut |batch| {
            let bytes = reservation.bytes() + batch.memory_bytes();
            held.push(batch);
            Ok(self.reserve(plan, &mut reservation, bytes)?)
        })?;
        held.into_iter().try_for_each(consumer)
    }

    /// Pushes any number of rows, in batches of the statement's size.
    fn emit(&self, rows: Batch, consumer: Consumer) -> Flow {
        for batch in rows.pieces(self.limits.batch_rows) {
            consumer(batch)?;
        }
        Ok(())
    }

    /// A batch of `rows` rows that are NULL in every column that `plan` gives.
    fn null_rows(&self, plan: &Plan, rows: usize) -> Batch {
        Batch::nulls(
            plan.output.iter().map(|&id| (id, self.columns[id].ty)),
            rows,
        )
    }

    /// Records that the top operator of `plan` now holds `bytes`, and fails if that is too much.
    fn reserve(&self, plan: &Plan, reservation: &mut Reservation, bytes: usize) -> Result<()> {
        self.profiler
            .record(plan.id, |stats| stats.memory = stats.memory.max(bytes));
        reservation.resize(bytes).map_err(|error| {
            error.with_suffix(format!(
                " in operator {} ({})",
                plan.id,
                plan.operator.name()
            ))
        })
    }

    /// Runs `input` to its end, and holds all of its rows on behalf of `plan`.
    fn materialize(&self, plan: &Plan, input: &Plan) -> Flow<Materialized> {
        self.materialize_from(plan, input, |consumer| self.run(input, consumer))
    }

    /// The same for the rows that `produce` pushes, which have the columns of `input`.
    fn materialize_from(
        &self,
        plan: &Plan,
        input: &Plan,
        produce: impl FnOnce(Consumer) -> Flow,
    ) -> Flow<Materialized> {
        let mut batches = Vec::new();
        let mut reservation = self.limits.reserve();
        produce(&mut |batch| {
            let bytes = reservation.bytes() + batch.memory_bytes();
            self.reserve(plan, &mut reservation, bytes)?;
            batches.push(batch);
            Ok(())
        })?;

        let rows = Batch::concat(&batches).unwrap_or_else(|| self.null_rows(input, 0));
        Ok(Materialized { rows, reservation })
    }
}
