//! Candidates, and the two ways to build one: an operator on top of others, or an exchange.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use super::layout::{KeyPart, Layout, Partitioning};
use super::{Candidates, Distributor};
use crate::expr::Expr;
use crate::plan::{Exchange, ExchangeReason, Operator, Placement, Plan, Route, SortKey};
use crate::vector::ColumnId;

/// One way to run a part of the plan. Candidates share their inputs, and borrow their operators from
/// the logical plan, so trying many is cheap.
#[derive(Clone)]
pub struct Candidate<'p> {
    pub operator: Cow<'p, Operator>,
    pub inputs: Candidates<'p>,
    pub output: Arc<[ColumnId]>,
    pub rows: f64,
    /// The cost of the operator and all its inputs.
    pub cost: f64,
    pub layout: Layout,
    /// It reads a recursion's work table, which exists only in the recursion's task. So no exchange
    /// may come between it and the recursion.
    pub reads_work_table: bool,
}

/// An operator that is about to become a candidate, with what it gives.
#[derive(Clone)]
pub struct Step<'p> {
    pub operator: Cow<'p, Operator>,
    pub output: Arc<[ColumnId]>,
    pub rows: f64,
}

impl<'p> Step<'p> {
    /// The top operator of `plan`, unchanged.
    pub fn of(plan: &'p Plan) -> Self {
        Self {
            operator: Cow::Borrowed(&plan.operator),
            output: plan.output.clone(),
            rows: plan.rows(),
        }
    }

    /// Another operator that gives the same rows as the top one of `plan`.
    pub fn in_place_of(plan: &'p Plan, operator: Operator) -> Self {
        Self {
            operator: Cow::Owned(operator),
            ..Self::of(plan)
        }
    }
}

/// What an exchange does with its rows.
pub struct Movement {
    pub route: Route,
    /// The values that the route goes by.
    pub keys: Vec<Expr>,
    /// The layout of the tasks that read the rows.
    pub destination: Layout,
    /// If the rows come in sorted runs, the order by which the reader merges them.
    pub merge_order: Vec<SortKey>,
}

impl Movement {
    /// A gather or a broadcast, which needs no keys.
    pub fn whole(route: Route, destination: Layout) -> Self {
        Self {
            route,
            keys: Vec::new(),
            destination,
            merge_order: Vec::new(),
        }
    }
}

impl Candidate<'_> {
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    pub fn to_plan(&self) -> Plan {
        let inputs = self.inputs.iter().map(|input| input.to_plan()).collect();
        let mut plan = Plan::new(self.operator.clone().into_owned(), inputs);
        plan.estimated_rows = Some(self.rows);
        plan.cost = self.cost;
        plan.output = self.output.clone();
        plan
    }
}

impl Distributor<'_> {
    /// The candidate that runs the top operator of `plan` on `inputs`, in the tasks of `layout`.
    pub(super) fn place<'p>(
        &self,
        plan: &'p Plan,
        inputs: Candidates<'p>,
        layout: Layout,
    ) -> Rc<Candidate<'p>> {
        self.place_step(Step::of(plan), inputs, layout)
    }

    /// The same for an operator that may differ from the logical plan's.
    pub(super) fn place_step<'p>(
        &self,
        step: Step<'p>,
        inputs: Candidates<'p>,
        mut layout: Layout,
    ) -> Rc<Candidate<'p>> {
        let Step {
            operator,
            output,
            rows,
        } = step;

        // Each copy of replicated rows would get its own value of RAND(), so one task has them all.
        if matches!(layout, Layout::Replicated) && operator.exprs().any(Expr::is_volatile) {
            layout = self.root_layout();
        }

        let input_rows: Vec<f64> = inputs.iter().map(|input| input.rows).collect();
        let input_cost: f64 = inputs.iter().map(|input| input.cost).sum();
        let cost = input_cost + self.operator_cost(&operator, &input_rows, rows, &layout);

        let reads_work_table = match *operator {
            Operator::WorkTable(_) => true,
            Operator::Recursion(_) => false,
            _ => inputs.iter().any(|input| input.reads_work_table),
        };
        Rc::new(Candidate {
            operator,
            inputs,
            output,
            rows,
            cost,
            layout,
            reads_work_table,
        })
    }

    /// Puts an `EXCHANGE OUT` and an `EXCHANGE IN` on top of `input`, if its rows may be moved.
    pub(super) fn exchange<'p>(
        &self,
        input: &Rc<Candidate<'p>>,
        movement: Movement,
        reason: &ExchangeReason,
    ) -> Option<Candidate<'p>> {
        if input.reads_work_table {
            return None;
        }
        let cost = input.cost + self.exchange_cost(input, &movement);

        // EXCHANGE OUT runs in the input's tasks, which become a job of their own.
        let exchange = Exchange {
            route: movement.route,
            keys: movement.keys,
            placements: input.layout.placements(self.servers.root()),
            reason: reason.clone(),
            publishes: Vec::new(),
        };
        let exchange_out = Candidate {
            operator: Cow::Owned(Operator::ExchangeOut(exchange)),
            inputs: vec![input.clone()],
            output: input.output.clone(),
            rows: input.rows,
            cost: input.cost,
            layout: input.layout.clone(),
            reads_work_table: false,
        };

        // EXCHANGE IN runs in the destination's tasks, and bears the cost of the move.
        Some(Candidate {
            operator: Cow::Owned(Operator::ExchangeIn(movement.merge_order)),
            inputs: vec![Rc::new(exchange_out)],
            output: input.output.clone(),
            rows: input.rows,
            cost,
            layout: movement.destination,
            reads_work_table: false,
        })
    }

    /// Brings all rows of `input` to one task on the root's server, unless they are there already.
    pub(super) fn gather<'p>(
        &self,
        input: &Rc<Candidate<'p>>,
        reason: &ExchangeReason,
    ) -> Option<Rc<Candidate<'p>>> {
        if input.layout.is_whole_on(self.servers.root()) {
            return Some(input.clone());
        }
        let movement = Movement::whole(Route::Gather, self.root_layout());
        self.exchange(input, movement, reason).map(Rc::new)
    }

    /// Repartitions `input` by `keys`: to match the partitioning `like`, or else by a new hash.
    pub(super) fn repartition<'p>(
        &self,
        input: &Rc<Candidate<'p>>,
        keys: Vec<Expr>,
        like: Option<&Partitioning>,
        reason: &ExchangeReason,
    ) -> Option<Rc<Candidate<'p>>> {
        // A key is evaluated again after the exchange, and must then give the same value.
        if keys.is_empty() || keys.iter().any(Expr::is_volatile) {
            return None;
        }

        let table = like.and_then(|partitioning| partitioning.table.clone());
        let route = match &table {
            Some(table) => Route::PartitionKey(table.clone()),
            None => Route::Hash {
                buckets: self.hash_buckets,
            },
        };
        let destination = Layout::Partitioned(Partitioning {
            table,
            key: keys.iter().map(|key| KeyPart(vec![key.clone()])).collect(),
            placements: vec![Placement::AnyServer; route.slices()].into(),
        });
        let movement = Movement {
            route,
            keys,
            destination,
            merge_order: Vec::new(),
        };
        self.exchange(input, movement, reason).map(Rc::new)
    }
}
