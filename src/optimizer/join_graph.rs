//! A tree of joins taken apart into relations and the conditions between them, which can be put
//! together again in any order that [`JoinGraph::link`] allows.

use itertools::Itertools;

use super::estimate::{distinct, match_share, rows_per_kept, selectivity, unfiltered_rows};
use super::filters::inlined;
use crate::expr::{ColumnSet, Comparison, Expr};
use crate::plan::{Columns, Join, JoinKind, Operator, Plan, Side};
use crate::vector::ColumnId;

/// A set of relations: bit `n` stands for relation `n`.
pub type Set = u128;

pub fn members(set: Set) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

pub struct Relation {
    pub plan: Plan,
    pub columns: ColumnSet,
    /// The side of an outer, semi, anti or mark join that is not kept. It joins whole, by this join.
    attached: Option<Join>,
    /// The relations that its join reads.
    needs: Set,
    /// What it multiplies the rows by.
    factor: f64,
}

/// Expressions that equalities have made all equal: each with its relation and its distinct values.
type Class = Vec<(Expr, usize, f64)>;

#[derive(Default)]
pub struct JoinGraph {
    pub relations: Vec<Relation>,
    classes: Vec<Class>,
    /// The other conditions, each with the relations that it reads and its selectivity.
    conditions: Vec<(Expr, Set, f64)>,
    /// Computations from inside the tree, which go on top of it.
    computed: Vec<Vec<(ColumnId, Expr)>>,
    /// For two relations that share several classes, how far independence would underestimate.
    composites: Vec<(usize, usize, f64)>,
    /// For each relation, those that an equality ties it to.
    neighbours: Vec<Set>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    Equality,
    Condition,
    Cross,
}

/// The side of a join whose tree can be taken apart with it.
fn open_side(join: &Join) -> Option<Side> {
    Side::BOTH
        .into_iter()
        .find(|&side| join.kind.tracks(side) && !join.kind.pads(side))
}

/// Whether `plan` is the top of a tree of joins that can be reordered.
pub fn is_tree(plan: &Plan) -> bool {
    match &plan.operator {
        _ if plan.operator.exprs().any(Expr::is_volatile) => false,
        Operator::Join(join) => join.kind != JoinKind::Full,
        Operator::Filter(_) | Operator::Compute(_) => is_tree(&plan.inputs[0]),
        _ => false,
    }
}

fn count_relations(plan: &Plan) -> usize {
    match &plan.operator {
        _ if !is_tree(plan) => 1,
        Operator::Join(join) if let Some(side) = open_side(join) => {
            1 + count_relations(&plan.inputs[side.index()])
        }
        _ => plan.inputs.iter().map(count_relations).sum(),
    }
}

impl JoinGraph {
    /// `None` if it has too many relations, or a condition that cannot do without a computation.
    /// `prepare` orders and estimates each relation's own plan.
    pub fn new(plan: &Plan, columns: &Columns, prepare: &mut dyn FnMut(&mut Plan)) -> Option<Self> {
        let (mut graph, mut conditions) = (Self::default(), Vec::new());
        if count_relations(plan) > Set::BITS as usize {
            return None;
        }
        graph.take_apart(plan.clone(), &mut conditions);
        let attached = graph
            .relations
            .iter_mut()
            .flat_map(|relation| &mut relation.attached);
        for condition in attached
            .flat_map(|join| join.conditions.iter_mut().chain(&mut join.test))
            .chain(&mut conditions)
        {
            for defined in graph.computed.iter().rev() {
                *condition = inlined(condition, defined)?;
            }
        }
        graph
            .relations
            .iter_mut()
            .for_each(|relation| prepare(&mut relation.plan));
        graph.neighbours = vec![0; graph.relations.len()];
        conditions
            .into_iter()
            .for_each(|condition| graph.add_condition(condition, columns));
        graph.weigh(columns);
        Some(graph)
    }

    fn take_apart(&mut self, mut plan: Plan, conditions: &mut Vec<Expr>) {
        if !is_tree(&plan) {
            return self.add_relation(plan, None);
        }
        let inputs = std::mem::take(&mut plan.inputs);
        match plan.operator {
            Operator::Join(join) if let Some(side) = open_side(&join) => {
                let mut inputs = inputs;
                self.take_apart(inputs.remove(side.index()), conditions);
                self.add_relation(
                    inputs.remove(0),
                    Some(if side == Side::Left {
                        join
                    } else {
                        join.flipped()
                    }),
                );
            }
            operator => {
                inputs
                    .into_iter()
                    .for_each(|input| self.take_apart(input, conditions));
                match operator {
                    Operator::Compute(defined) => self.computed.push(defined),
                    Operator::Filter(own)
                    | Operator::Join(Join {
                        conditions: own, ..
                    }) => conditions.extend(own),
                    _ => {}
                }
            }
        }
    }

    fn add_relation(&mut self, plan: Plan, attached: Option<Join>) {
        let mut columns = plan.columns();
        if let Some(Join {
            kind: JoinKind::Mark(_, mark),
            ..
        }) = attached
        {
            columns.insert(mark);
        }
        self.relations.push(Relation {
            plan,
            columns,
            attached,
            needs: 0,
            factor: 0.0,
        });
    }

    fn read_by(&self, expr: &Expr) -> Set {
        let owner = |id: ColumnId| {
            self.relations
                .iter()
                .position(|relation| relation.columns.contains(&id))
        };
        expr.columns()
            .into_iter()
            .filter_map(owner)
            .fold(0, |set, at| set | 1 << at)
    }

    fn add_condition(&mut self, condition: Expr, columns: &Columns) {
        let alone = |expr: &Expr| {
            members(self.read_by(expr))
                .exactly_one()
                .ok()
                .filter(|&at| self.relations[at].attached.is_none())
        };
        let pair = match condition.as_comparison() {
            Some((Comparison::Eq, a, b)) => alone(a)
                .zip(alone(b))
                .filter(|(x, y)| x != y)
                .map(|(x, y)| [(a, x), (b, y)]),
            _ => None,
        };
        let Some(pair) = pair else {
            let (set, share) = (self.read_by(&condition), selectivity(&condition));
            return self.conditions.push((condition, set, share));
        };
        let mut class = Class::new();
        for (expr, at) in pair {
            match self
                .classes
                .iter()
                .position(|class| class.iter().any(|(own, ..)| own == expr))
            {
                Some(known) => class.extend(self.classes.remove(known)),
                None if class.iter().any(|(own, ..)| own == expr) => {}
                None => class.push((
                    expr.clone(),
                    at,
                    distinct(expr, &self.relations[at].plan, columns),
                )),
            }
        }
        class.sort_by(|a, b| a.2.total_cmp(&b.2));
        self.classes.push(class);
    }

    fn weigh(&mut self, columns: &Columns) {
        let mut shared = std::collections::BTreeMap::<(usize, usize), (usize, f64)>::new();
        for [a, b] in self
            .classes
            .iter()
            .flat_map(|class| class.iter().array_combinations())
            .filter(|[a, b]| a.1 != b.1)
        {
            let (count, values) = shared
                .entry((a.1.min(b.1), a.1.max(b.1)))
                .or_insert((0, 1.0));
            (*count, *values) = (*count + 1, *values * a.2.max(b.2));
        }
        for ((a, b), (count, values)) in shared {
            self.neighbours[a] |= 1 << b;
            self.neighbours[b] |= 1 << a;
            // Several columns together have no more values than the smaller table has rows.
            let most = unfiltered_rows(&self.relations[a].plan)
                .min(unfiltered_rows(&self.relations[b].plan));
            self.composites
                .extend((count > 1 && values > most).then_some((a, b, values / most)));
        }
        for at in 0..self.relations.len() {
            let Relation { plan, attached, .. } = &self.relations[at];
            let reads = attached
                .iter()
                .flat_map(|join| join.conditions.iter().chain(&join.test))
                .map(|expr| self.read_by(expr));
            let needs = reads.fold(0, |all, set| all | set) & !(1 << at);
            let factor = attached.as_ref().map_or(plan.rows, |join| {
                let kept = &self.relations[members(needs).next().unwrap_or(0)].plan;
                rows_per_kept(
                    join.kind,
                    plan.rows * match_share(join, [kept, plan], columns),
                )
            });
            (self.relations[at].needs, self.relations[at].factor) = (needs, factor.max(1e-9));
        }
    }

    /// The estimated rows when all of `set` is joined, in whatever order.
    pub fn rows(&self, set: Set) -> f64 {
        if set.is_power_of_two() {
            return self.relations[set.trailing_zeros() as usize].plan.rows;
        }
        let has = |at: usize| set >> at & 1 == 1;
        let factors = members(set).map(|at| self.relations[at].factor);
        let keys = self
            .classes
            .iter()
            .flat_map(|class| class.iter().filter(|member| has(member.1)).skip(1))
            .map(|member| 1.0 / member.2);
        let others = self
            .conditions
            .iter()
            .filter(|(_, reads, _)| reads & !set == 0)
            .map(|(.., share)| *share);
        let composites = self
            .composites
            .iter()
            .filter(|(a, b, _)| has(*a) && has(*b))
            .unique_by(|(_, b, _)| b)
            .map(|(.., more)| *more);
        // Logarithms, since the product of many tables' rows overflows.
        factors
            .chain(keys)
            .chain(others)
            .chain(composites)
            .map(f64::ln)
            .sum::<f64>()
            .exp()
            .clamp(1.0, 1e100)
    }

    fn attachment(&self, set: Set) -> Option<&Relation> {
        members(set)
            .exactly_one()
            .ok()
            .map(|at| &self.relations[at])
            .filter(|relation| relation.attached.is_some())
    }

    /// What would join two sets; `None` if they cannot be joined yet.
    pub fn link(&self, a: Set, b: Set) -> Option<Link> {
        let spans = |reads: Set| reads & a != 0 && reads & b != 0 && reads & !(a | b) == 0;
        match (self.attachment(a), self.attachment(b)) {
            (Some(_), Some(_)) => None,
            (Some(one), _) => (one.needs & !b == 0).then_some(Link::Equality),
            (_, Some(one)) => (one.needs & !a == 0).then_some(Link::Equality),
            _ if members(a).any(|at| self.neighbours[at] & b != 0) => Some(Link::Equality),
            _ => {
                let spanning = self.conditions.iter().filter(|(_, reads, _)| spans(*reads));
                let equates = |test: &Expr| {
                    matches!(
                        test.as_comparison(),
                        Some((Comparison::Eq | Comparison::NullSafeEq, ..))
                    )
                };
                Some(
                    spanning
                        .map(|(test, ..)| {
                            if equates(test) {
                                Link::Equality
                            } else {
                                Link::Condition
                            }
                        })
                        .min()
                        .unwrap_or(Link::Cross),
                )
            }
        }
    }

    /// One relation's plan, with the conditions that read only it.
    pub fn leaf(&mut self, at: usize) -> Plan {
        let mut tests = Vec::new();
        if self.relations[at].attached.is_none() {
            tests.extend(
                self.conditions
                    .extract_if(.., |(_, reads, _)| *reads & !(1 << at) == 0)
                    .map(|(test, ..)| test),
            );
            for class in &self.classes {
                let own = class
                    .iter()
                    .filter(|member| member.1 == at)
                    .map(|member| member.0.clone());
                tests.extend(
                    own.tuple_windows()
                        .map(|(a, b)| Expr::compare(Comparison::Eq, a, b)),
                );
            }
        }
        let rows = self.relations[at].plan.rows;
        std::mem::replace(
            &mut self.relations[at].plan,
            Plan {
                rows,
                ..Plan::default()
            },
        )
        .filter(tests)
    }

    pub fn join(&mut self, (a, left): (Set, Plan), (b, right): (Set, Plan), rows: f64) -> Plan {
        let ready = self
            .conditions
            .extract_if(.., |(_, reads, _)| *reads & !(a | b) == 0)
            .map(|(test, ..)| test)
            .collect_vec();
        let attached = |set: Set| {
            self.attachment(set)
                .and_then(|relation| relation.attached.clone())
        };
        if let Some(join) = attached(b).or_else(|| attached(a).map(Join::flipped)) {
            let passing: f64 = ready.iter().map(selectivity).product();
            return Plan {
                rows: rows / passing.max(1e-9),
                ..left.join(right, join)
            }
            .filter(ready);
        }
        let equalities = self.classes.iter().filter_map(|class| {
            let within = |set: Set| {
                class
                    .iter()
                    .find(|member| set >> member.1 & 1 == 1)
                    .map(|member| member.0.clone())
            };
            Some(Expr::compare(Comparison::Eq, within(a)?, within(b)?))
        });
        Plan {
            rows,
            ..left.join(
                right,
                Join::new(JoinKind::Inner, equalities.chain(ready).collect()),
            )
        }
    }

    pub fn finish(self, plan: Plan) -> Plan {
        self.computed.into_iter().fold(plan, Plan::compute)
    }
}
