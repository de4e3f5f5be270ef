//! Plans: trees of operators over query-wide column ids.
//!
//! One [`Plan`] type serves from binding to execution. The binder builds it, the optimizer reshapes
//! it, distribution adds exchanges to it, and [`JobGraph`] cuts it into jobs at those exchanges.
//!
//! An operator names the columns that it reads by [`ColumnId`], never by position. An id means the
//! same column everywhere in a query, so a rewrite can move an operator without renumbering anything.
//!
//! | Module | Job |
//! |---|---|
//! | this file | [`Plan`], and walking and rewriting it |
//! | `query` | a whole query: its plan, its result and its columns |
//! | `operator` | the kinds of operator, and what is common to them |
//! | `scan` | the leaves, which read a table, a file or constants |
//! | `access` | how a scan finds its rows: by which index, and in which ranges |
//! | `write` | the operators that change and lock rows |
//! | `join` | joins' kinds, sides and keys |
//! | `aggregate` | GROUP BY, ROLLUP and the aggregate functions |
//! | `window` | window functions and their frames |
//! | `exchange` | how rows move from one job to the next, and why |
//! | `temp_table` | subqueries that are evaluated once and read in several places |
//! | `jobs` | [`JobGraph`], the plan cut into jobs |
//! | `shares` | the part of a job that each of its tasks gets |
//! | `rules`, `px` | the model that a plan is for; the operators that only `ob4` has |
//! | `hints` | optimizer hints, and whether each was obeyed |
//! | `validate` | checking that a pass has left the plan sound |

mod access;
mod aggregate;
mod exchange;
mod hints;
mod jobs;
mod join;
mod operator;
mod px;
mod query;
mod rules;
mod scan;
mod shares;
mod temp_table;
mod validate;
mod window;
mod write;

use std::sync::Arc;

use crate::expr::{ColumnSet, Expr};
use crate::vector::{Batch, ColumnId};

pub use access::{
    AccessPath, Basis, FirstRows, KeySelection, KeySource, Lookup, RejectedIndex, Rejection,
};
pub use aggregate::{
    Aggregate, AggregateCall, AggregateColumn, AggregateFunction, Rollup, SplitCalls, split_calls,
};
pub use exchange::{
    Distribution, Exchange, ExchangeFilter, ExchangeReason, JoinNumber, JoinStrategy, Obstacle,
    Placement, Route,
};
pub use hints::{Hint, HintKind, HintNumber, Hints, IndexHint, JoinTree, TableRef};
pub use jobs::{
    Arrival, ChildJob, DistributedPlan, Granule, Job, JobGraph, JobId, OperatorId, ROOT_JOB,
    Routing,
};
pub use join::{HintedStrategy, Join, JoinFilter, JoinKey, JoinKind, JoinMethod, Side};
pub use operator::{Limit, Operator, Projection, Recursion, Sort, SortKey, Union, WorkTable};
pub use px::PxOperator;
pub use query::{ColumnInfo, ColumnName, ColumnSource, OutputColumn, Query, QueryColumns};
pub use rules::PlanRules;
pub use scan::{FileScan, FilterId, Pruning, Scan, ScanColumn, ScanFilter, Values};
pub use shares::{Blocks, Share};
pub use temp_table::{Sameness, Shared, TempColumn, TempTable, TempTableAccess, TempTableId};
pub use window::{FrameEdge, Window, WindowCall, WindowColumn, WindowFunction};
pub use write::{
    LockAction, LockWait, LockedTable, RowLocks, Write, WriteObstacle, WriteSite, WriteTarget,
    WriteVerb,
};

/// An operator and the plans that feed it.
#[derive(Clone, Debug)]
pub struct Plan {
    pub operator: Operator,
    pub inputs: Vec<Plan>,
    /// The rows that the operator is expected to give. It is `None` until the optimizer has
    /// estimated it, and a rewrite that changes the operator's rows sets it back to `None`.
    pub estimated_rows: Option<f64>,
    /// The estimated cost of the operator and all its inputs. Distribution sets it.
    pub cost: f64,
    /// The columns that the parent reads. The optimizer sets it when it prunes unused columns.
    pub output: Arc<[ColumnId]>,
    /// The operator's line in EXPLAIN, set when the plan is cut into jobs. A filter or a
    /// computation has no line of its own, and shares its input's id.
    pub id: OperatorId,
}

/// The default plan is one row of no columns, which is what a SELECT without FROM reads.
impl Default for Plan {
    fn default() -> Self {
        let one_row = Values {
            name: String::new(),
            is_file: false,
            rows: Batch {
                rows: 1,
                ..Batch::default()
            },
        };
        Self::new(Operator::Values(one_row), Vec::new())
    }
}

impl Plan {
    pub fn new(operator: Operator, inputs: Vec<Self>) -> Self {
        Self {
            operator,
            inputs,
            estimated_rows: None,
            cost: 0.0,
            output: Arc::default(),
            id: 0,
        }
    }

    /// Puts `operator` on top of this plan.
    pub fn then(self, operator: Operator) -> Self {
        Self::new(operator, vec![self])
    }

    /// Keeps the rows for which all `conditions` hold. A filter that is already on top takes them.
    pub fn filter(mut self, conditions: Vec<Expr>) -> Self {
        if conditions.is_empty() {
            return self;
        }
        if let Operator::Filter(existing) = &mut self.operator {
            existing.extend(conditions);
            return self;
        }
        self.then(Operator::Filter(conditions))
    }

    /// Adds computed columns to this plan's rows.
    pub fn compute(self, projections: Vec<Projection>) -> Self {
        if projections.is_empty() {
            return self;
        }
        self.then(Operator::Compute(projections))
    }

    /// Groups this plan's rows by `keys`, and computes `calls` for each group.
    pub fn aggregate(self, keys: Vec<Projection>, calls: Vec<AggregateColumn>) -> Self {
        self.then(Operator::Aggregate(Aggregate {
            keys,
            calls,
            partial: false,
        }))
    }

    /// Joins this plan, as the left input, to `right`.
    pub fn join(self, right: Self, join: Join) -> Self {
        Self::new(Operator::Join(join), vec![self, right])
    }

    /// Moves the plan out and leaves the default in its place, so that a rewrite can wrap it.
    pub fn take(&mut self) -> Self {
        std::mem::take(self)
    }

    /// The estimated rows of an operator that the optimizer has estimated.
    pub fn rows(&self) -> f64 {
        self.estimated_rows
            .expect("an operator is estimated before its rows are read")
    }

    /// One input of a join.
    pub fn input(&self, side: Side) -> &Self {
        &self.inputs[side.index()]
    }

    /// The operator that is reached by always taking the first input.
    pub fn first_leaf(&self) -> &Self {
        self.inputs.first().map_or(self, Self::first_leaf)
    }

    /// Calls `change` with each operator, from the leaves up.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Self)) {
        for input in &mut self.inputs {
            input.rewrite(change);
        }
        change(self);
    }

    /// Every expression of every operator.
    pub fn all_exprs_mut(&mut self) -> Vec<&mut Expr> {
        let mut exprs = Vec::new();
        let mut pending = vec![self];
        while let Some(plan) = pending.pop() {
            exprs.extend(plan.operator.exprs_mut());
            pending.extend(&mut plan.inputs);
        }
        exprs
    }

    /// Calls `visitor` with each operator, from the top down and from left to right.
    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Self)) {
        visitor(self);
        for input in &self.inputs {
            input.visit(visitor);
        }
    }

    /// The inputs whose columns pass through this operator, and so can be read above it.
    pub fn visible_inputs(&self) -> &[Self] {
        match &self.operator {
            Operator::Aggregate(_)
            | Operator::Rollup(_)
            | Operator::Union(_)
            | Operator::Recursion(_)
            | Operator::Shared(_) => &[],
            Operator::Join(Join {
                kind: JoinKind::Semi(kept) | JoinKind::Anti(kept) | JoinKind::Mark(kept, _),
                ..
            }) => std::slice::from_ref(self.input(*kept)),
            _ => &self.inputs,
        }
    }

    /// The columns that can be read above this operator.
    pub fn columns(&self) -> ColumnSet {
        let mut columns = Vec::new();
        let mut pending = vec![self];
        while let Some(plan) = pending.pop() {
            columns.extend(plan.operator.defined_columns());
            pending.extend(plan.visible_inputs());
        }
        columns.into_iter().collect()
    }

    /// The columns that this plan reads and does not define. They belong to an enclosing query, so
    /// a subquery is correlated exactly when it has some.
    pub fn outer_columns(&self) -> ColumnSet {
        let is_lateral = matches!(self.operator, Operator::Join(Join { lateral: true, .. }));

        // Collect what this operator reads. A lateral join's right input may read the columns of
        // its left, so what that input reads counts as read here.
        let mut outer = ColumnSet::new();
        for expr in self.operator.exprs() {
            expr.add_columns(&mut outer);
        }
        if is_lateral {
            outer.extend(self.input(Side::Right).outer_columns());
        }

        // Take away what its inputs give. A leaf, such as a scan, reads its own columns.
        if !outer.is_empty() {
            let providers = if self.inputs.is_empty() {
                std::slice::from_ref(self)
            } else {
                &self.inputs
            };
            for provider in providers {
                let provided = provider.columns();
                outer.retain(|id| !provided.contains(id));
            }
        }

        // Add what the other inputs read from outside.
        let other_inputs = if is_lateral {
            &self.inputs[..1]
        } else {
            &self.inputs[..]
        };
        for input in other_inputs {
            outer.extend(input.outer_columns());
        }
        outer
    }

    /// Whether the plan may give any row. Dynamic pruning drops a task for which it cannot.
    ///
    /// `has_rows` answers for the operators that the caller knows about, such as the leaves, and
    /// gives `None` for the rest.
    pub fn may_give_rows(&self, has_rows: &impl Fn(&Self) -> Option<bool>) -> bool {
        if let Some(known) = has_rows(self) {
            return known;
        }

        match &self.operator {
            Operator::Join(join) => {
                let left = self.input(Side::Left).may_give_rows(has_rows);
                let right = self.input(Side::Right).may_give_rows(has_rows);
                join.kind.may_give_rows(left, right)
            }
            Operator::Aggregate(aggregate) if aggregate.is_scalar() => true,
            Operator::Values(values) => values.rows.rows > 0,
            Operator::Scan(_)
            | Operator::File(_)
            | Operator::WorkTable(_)
            | Operator::TempTableAccess(_)
            | Operator::ExchangeIn(_) => true,
            Operator::Filter(_)
            | Operator::Compute(_)
            | Operator::Aggregate(_)
            | Operator::Rollup(_)
            | Operator::Window(_)
            | Operator::Sort(_)
            | Operator::Limit(_)
            | Operator::Union(_)
            | Operator::Recursion(_)
            | Operator::Shared(_)
            | Operator::Write(_)
            | Operator::Lock(_)
            | Operator::Px(_)
            | Operator::ExchangeOut(_) => self
                .inputs
                .iter()
                .any(|input| input.may_give_rows(has_rows)),
        }
    }
}
