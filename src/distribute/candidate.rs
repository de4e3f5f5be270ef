//! One way to run part of a plan. Candidates share their inputs, so trying many is cheap.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use super::Distributor;
use super::layout::{Layout, Spread};
use crate::expr::Expr;
use crate::plan::{Exchange, Home, Operator, Plan, Route, SortKey, Why};
use crate::vector::ColumnId;

pub type Candidate<'p> = Rc<Node<'p>>;

#[derive(Clone)]
pub struct Node<'p> {
    pub operator: Cow<'p, Operator>,
    pub inputs: Vec<Candidate<'p>>,
    pub output: Arc<[ColumnId]>,
    pub rows: f64,
    pub cost: f64,
    pub layout: Layout,
    /// It reads a recursion's last rows, which exist only in the recursion's task.
    pub pinned: bool,
}

impl Node<'_> {
    pub fn to_plan(&self) -> Plan {
        let inputs = self.inputs.iter().map(|input| input.to_plan()).collect();
        Plan {
            rows: self.rows,
            cost: self.cost,
            output: self.output.clone(),
            ..Plan::new(self.operator.clone().into_owned(), inputs)
        }
    }

    pub fn giving(&self, output: Arc<[ColumnId]>) -> Rc<Self> {
        Rc::new(Self {
            output,
            ..self.clone()
        })
    }

    /// Changes the reason of the exchange at its top, if it has one.
    pub fn explained(self: &Rc<Self>, why: &Why) -> Rc<Self> {
        let mut copy = Self::clone(self);
        if let Operator::ExchangeIn(_) = *copy.operator
            && let Operator::ExchangeOut(exchange) =
                Rc::make_mut(&mut copy.inputs[0]).operator.to_mut()
        {
            exchange.why = why.clone();
        }
        Rc::new(copy)
    }
}

impl Distributor<'_> {
    /// The operator of `plan`, as it is.
    pub(super) fn over<'p>(
        &self,
        plan: &'p Plan,
        inputs: Vec<Candidate<'p>>,
        layout: Layout,
    ) -> Candidate<'p> {
        self.node(
            Cow::Borrowed(&plan.operator),
            inputs,
            plan.output.clone(),
            plan.rows,
            layout,
        )
    }

    pub(super) fn node<'p>(
        &self,
        operator: Cow<'p, Operator>,
        inputs: Vec<Candidate<'p>>,
        output: Arc<[ColumnId]>,
        rows: f64,
        layout: Layout,
    ) -> Candidate<'p> {
        let sizes: Vec<f64> = inputs.iter().map(|input| input.rows).collect();
        let cost = inputs.iter().map(|input| input.cost).sum::<f64>()
            + self.work(&operator, &sizes, rows, &layout);
        let pinned = match *operator {
            Operator::LastRows(..) => true,
            Operator::Recursion(_) => false,
            _ => inputs.iter().any(|input| input.pinned),
        };
        Rc::new(Node {
            operator,
            inputs,
            output,
            rows,
            cost,
            layout,
            pinned,
        })
    }

    /// `input` under an exchange, which merges by `order` if there is one.
    pub(super) fn exchange<'p>(
        &self,
        input: &Candidate<'p>,
        (route, keys): (Route, Vec<Expr>),
        to: Layout,
        order: Vec<SortKey>,
        why: Why,
    ) -> Option<Candidate<'p>> {
        let homes = match &input.layout {
            _ if input.pinned => return None,
            Layout::Whole(server) => [Home::At(*server)].into(),
            Layout::Everywhere => [Home::At(self.servers.root())].into(),
            Layout::Spread(spread) => spread.homes.clone(),
        };
        let cost =
            input.cost + self.transfer(input.rows, &input.output, &route, &input.layout, &to);
        let exchange = Exchange {
            route,
            keys,
            homes,
            why,
            publishes: Vec::new(),
        };
        let (output, rows, layout) = (input.output.clone(), input.rows, input.layout.clone());
        let operator = Cow::Owned(Operator::ExchangeOut(exchange));
        let out = Node {
            operator,
            inputs: vec![input.clone()],
            output: output.clone(),
            rows,
            cost: input.cost,
            layout,
            pinned: false,
        };
        let operator = Cow::Owned(Operator::ExchangeIn(order));
        Some(Rc::new(Node {
            operator,
            inputs: vec![Rc::new(out)],
            output,
            rows,
            cost,
            layout: to,
            pinned: false,
        }))
    }

    pub(super) fn gather<'p>(
        &self,
        input: &Candidate<'p>,
        why: impl FnOnce() -> Why,
    ) -> Option<Candidate<'p>> {
        let root = self.servers.root();
        match input.layout.is_at(root) {
            true => Some(input.clone()),
            false => self.exchange(
                input,
                (Route::Gather, Vec::new()),
                Layout::Whole(root),
                Vec::new(),
                why(),
            ),
        }
    }

    /// Divides the rows by `keys`: as `like` is divided, or else by a new hash.
    pub(super) fn shuffle<'p>(
        &self,
        input: &Candidate<'p>,
        keys: Vec<Expr>,
        like: Option<&Spread>,
        why: Why,
    ) -> Option<Candidate<'p>> {
        // A key is evaluated again after the exchange, and must then give the same value.
        if keys.is_empty() || keys.iter().any(Expr::is_volatile) {
            return None;
        }
        let table = like.and_then(|spread| spread.table.clone());
        let route = table
            .clone()
            .map_or(Route::Hash(self.buckets), Route::PartitionKey);
        let homes = vec![Home::Anywhere; route.slices()].into();
        let to = Spread {
            table,
            keys: keys.iter().map(|key| vec![key.clone()]).collect(),
            homes,
        };
        self.exchange(input, (route, keys), Layout::Spread(to), Vec::new(), why)
    }
}
