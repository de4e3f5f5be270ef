//! Plans: a tree of operators over query-wide column ids. One type serves from binding to running.
//! The optimizer reshapes it, distribution adds exchanges, and [`JobGraph`] cuts it at those.

mod aggregate;
mod exchange;
mod hints;
mod jobs;
mod join;
mod operator;
mod query;
mod scan;
mod validate;

use std::sync::Arc;

use crate::expr::{ColumnSet, Expr};
use crate::vector::{Batch, ColumnId};

pub use aggregate::*;
pub use exchange::{Exchange, Home, Lying, Obstacle, Route, Strategy, Why};
pub use hints::{Hint, HintKind, Hints, JoinTree, TableRef};
pub use jobs::{Job, JobGraph, JobId, OperatorId};
pub use join::*;
pub use operator::*;
pub use query::{ColumnInfo, Columns, Output, Query};
pub use scan::*;

#[derive(Clone, Debug)]
pub struct Plan {
    pub operator: Operator,
    pub inputs: Vec<Plan>,
    /// The estimated rows.
    pub rows: f64,
    /// The estimated cost, inputs included.
    pub cost: f64,
    /// The columns that the parent reads. It is set when unused columns are pruned.
    pub output: Arc<[ColumnId]>,
    /// Its line in EXPLAIN. A filter or a computation has no line, and shares its input's.
    pub id: OperatorId,
}

/// One row of no columns, which is what a SELECT without FROM reads.
impl Default for Plan {
    fn default() -> Self {
        Self::new(
            Operator::Values(Values {
                name: String::new(),
                rows: Batch {
                    rows: 1,
                    ..Batch::default()
                },
            }),
            Vec::new(),
        )
    }
}

impl Plan {
    pub fn new(operator: Operator, inputs: Vec<Self>) -> Self {
        Self {
            operator,
            inputs,
            rows: 0.0,
            cost: 0.0,
            output: Arc::default(),
            id: 0,
        }
    }

    /// This plan as the input of `operator`.
    pub fn then(self, operator: Operator) -> Self {
        Self::new(operator, vec![self])
    }

    pub fn filter(mut self, conditions: Vec<Expr>) -> Self {
        match &mut self.operator {
            _ if conditions.is_empty() => {}
            Operator::Filter(own) => own.extend(conditions),
            _ => return self.then(Operator::Filter(conditions)),
        }
        self
    }

    pub fn compute(self, columns: Vec<(ColumnId, Expr)>) -> Self {
        if columns.is_empty() {
            self
        } else {
            self.then(Operator::Compute(columns))
        }
    }

    pub fn aggregate(
        self,
        keys: Vec<(ColumnId, Expr)>,
        calls: Vec<(ColumnId, AggregateCall)>,
    ) -> Self {
        self.then(Operator::Aggregate(Aggregate {
            keys,
            calls,
            partial: false,
        }))
    }

    pub fn join(self, right: Self, join: Join) -> Self {
        Self::new(Operator::Join(join), vec![self, right])
    }

    pub fn take(&mut self) -> Self {
        std::mem::take(self)
    }

    /// Changes each operator, inputs first.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Self)) {
        self.inputs
            .iter_mut()
            .for_each(|input| input.rewrite(change));
        change(self);
    }

    /// Calls `look` with each operator, from the top.
    pub fn visit<'a>(&'a self, look: &mut impl FnMut(&'a Self)) {
        look(self);
        self.inputs.iter().for_each(|input| input.visit(look));
    }

    /// The inputs whose columns can be read above this operator.
    pub fn visible_inputs(&self) -> &[Self] {
        match &self.operator {
            Operator::Aggregate(_) | Operator::Union(_) | Operator::Recursion(_) => &[],
            Operator::Join(Join {
                kind: JoinKind::Semi(side) | JoinKind::Anti(side) | JoinKind::Mark(side, _),
                ..
            }) => std::slice::from_ref(&self.inputs[side.index()]),
            _ => &self.inputs,
        }
    }

    /// The columns that can be read above this operator.
    pub fn columns(&self) -> ColumnSet {
        let (mut columns, mut open) = (Vec::new(), vec![self]);
        while let Some(plan) = open.pop() {
            columns.extend(plan.operator.made_columns());
            open.extend(plan.visible_inputs());
        }
        columns.into_iter().collect()
    }

    /// The columns that it reads from an enclosing query.
    pub fn outer_columns(&self) -> ColumnSet {
        let mut used = ColumnSet::new();
        self.operator
            .exprs()
            .for_each(|expr| expr.add_columns(&mut used));
        let own = self
            .inputs
            .iter()
            .map(Self::columns)
            .chain(self.inputs.is_empty().then(|| self.columns()));
        if let Operator::Join(Join { lateral: true, .. }) = self.operator {
            used.extend(self.inputs[1].outer_columns());
        }
        if !used.is_empty() {
            own.for_each(|own| used.retain(|id| !own.contains(id)));
        }
        let lateral = matches!(self.operator, Operator::Join(Join { lateral: true, .. }));
        self.inputs
            .iter()
            .take(if lateral { 1 } else { usize::MAX })
            .for_each(|input| used.extend(input.outer_columns()));
        used
    }

    /// Whether it may give rows, when `has_rows` says that of some operators, such as the leaves.
    /// Pruning drops a task for which it cannot.
    pub fn may_give_rows(&self, has_rows: &impl Fn(&Self) -> Option<bool>) -> bool {
        let input = |at: usize| self.inputs[at].may_give_rows(has_rows);
        has_rows(self).unwrap_or_else(|| match &self.operator {
            Operator::Join(join) => join.kind.may_give_rows(input(0), input(1)),
            Operator::Aggregate(aggregate) if aggregate.always_gives_a_row() => true,
            Operator::Values(values) => values.rows.rows > 0,
            Operator::Scan(_)
            | Operator::File(_)
            | Operator::LastRows(..)
            | Operator::ExchangeIn(_) => true,
            Operator::Filter(_)
            | Operator::Compute(_)
            | Operator::Aggregate(_)
            | Operator::Window(_)
            | Operator::Sort(_)
            | Operator::Limit(_)
            | Operator::Union(_)
            | Operator::Recursion(_)
            | Operator::ExchangeOut(_) => (0..self.inputs.len()).any(input),
        })
    }
}
