//! The ways to bring a join's matching rows together.

use std::borrow::Cow;
use std::rc::Rc;

use itertools::Itertools;

use super::Distributor;
use super::candidate::Candidate;
use super::layout::{Layout, Spread, same_value};
use crate::expr::Expr;
use crate::plan::{Join, JoinKey, Obstacle, Operator, Plan, Route, Side, Strategy, Why};

const STRATEGIES: [Strategy; 9] = [
    Strategy::InPlace,
    Strategy::Gather,
    Strategy::Partition(Side::Left),
    Strategy::Partition(Side::Right),
    Strategy::Hash(Side::Left),
    Strategy::Hash(Side::Right),
    Strategy::Broadcast(Side::Left),
    Strategy::Broadcast(Side::Right),
    Strategy::HashBoth,
];

/// A join's two inputs, by [`Side::index`].
type Pair<'p> = [Candidate<'p>; 2];

/// Stands in until all strategies are costed.
const UNEXPLAINED: Why = Why::Plainly("");

fn arranged<T>(side: Side, own: T, other: T) -> [T; 2] {
    if side == Side::Left {
        [own, other]
    } else {
        [other, own]
    }
}

impl Distributor<'_> {
    pub(super) fn join<'p>(
        &mut self,
        plan: &'p Plan,
        join: &Join,
        inputs: [&[Candidate<'p>]; 2],
    ) -> Vec<Candidate<'p>> {
        let mut all = Vec::new();
        for strategy in STRATEGIES {
            for pair in self.moved(strategy, join, inputs) {
                all.extend(
                    self.meeting(join, &pair)
                        .ok()
                        .map(|layout| (strategy, self.joined(plan, join, pair, layout))),
                );
            }
        }
        all.sort_by(|a, b| a.1.cost.total_cmp(&b.1.cost));
        let costs = all
            .iter()
            .map(|(strategy, candidate)| (*strategy, candidate.cost))
            .unique_by(|(strategy, _)| strategy.name())
            .collect_vec();
        if let Some((wanted, hint)) = join.hinted {
            if all.iter().any(|(strategy, _)| *strategy == wanted) {
                all.retain(|(strategy, _)| *strategy == wanted);
                self.hints.obeyed(hint);
            } else {
                self.hints.refused(hint, impossible(wanted, join));
            }
        }
        let obstacle = self
            .meeting(join, &inputs.map(|input| input[0].clone()))
            .err()
            .unwrap_or(Obstacle::None);
        let explained = all.into_iter().map(|(chosen, mut candidate)| {
            let why = Why::Join {
                obstacle: obstacle.clone(),
                chosen,
                costs: costs.clone(),
            };
            for (input, unmoved) in Rc::make_mut(&mut candidate).inputs.iter_mut().zip(inputs) {
                if !unmoved.iter().any(|own| Rc::ptr_eq(own, input)) {
                    *input = input.explained(&why);
                }
            }
            candidate
        });
        explained.collect()
    }

    /// The inputs after a strategy's exchanges. A side that moves is made in its cheapest way.
    fn moved<'p>(
        &self,
        strategy: Strategy,
        join: &Join,
        inputs: [&[Candidate<'p>]; 2],
    ) -> Vec<Pair<'p>> {
        let cheapest = |side: Side| &inputs[side.index()][0];
        let both = |each: &dyn Fn(Side) -> Option<Candidate<'p>>| {
            each(Side::Left)
                .zip(each(Side::Right))
                .map(Pair::from)
                .into_iter()
                .collect()
        };
        let toward = |side: Side, each: &dyn Fn(&Layout) -> Option<Candidate<'p>>| {
            inputs[side.other().index()]
                .iter()
                .filter_map(|staying| Some(arranged(side, each(&staying.layout)?, staying.clone())))
                .collect()
        };
        match strategy {
            Strategy::InPlace => inputs[0]
                .iter()
                .cartesian_product(inputs[1])
                .map(|(a, b)| [a.clone(), b.clone()])
                .collect(),
            Strategy::Gather => both(&|side| self.at_root(inputs[side.index()], "")),
            Strategy::HashBoth => both(&|side| {
                self.shuffle(
                    cheapest(side),
                    join.keys_of(side).cloned().collect(),
                    None,
                    UNEXPLAINED,
                )
            }),
            Strategy::Partition(side) | Strategy::Hash(side) => toward(side, &|layout| {
                let Layout::Spread(spread) = layout else {
                    return None;
                };
                let places = spread.keys_among(join.keys_of(side.other())).filter(|_| {
                    spread.table.is_some() == (strategy == Strategy::Partition(side))
                })?;
                let keys = places
                    .into_iter()
                    .map(|at| join.keys[at].sides[side.index()].clone())
                    .collect();
                self.shuffle(cheapest(side), keys, Some(spread), UNEXPLAINED)
            }),
            Strategy::Broadcast(side) => toward(side, &|layout| {
                let copies = self.exchange(
                    cheapest(side),
                    (Route::Broadcast, Vec::new()),
                    layout.clone(),
                    Vec::new(),
                    UNEXPLAINED,
                )?;
                match layout {
                    Layout::Spread(_) => Some(Rc::new(super::candidate::Node {
                        layout: Layout::Everywhere,
                        ..Rc::unwrap_or_clone(copies)
                    })),
                    // Sending it to the root's one task is a gather, unless a hint asks for this.
                    Layout::Whole(server)
                        if *server != self.servers.root() || join.hinted.is_some() =>
                    {
                        Some(copies)
                    }
                    _ => None,
                }
            }),
        }
    }

    fn joined<'p>(
        &self,
        plan: &'p Plan,
        join: &Join,
        pair: Pair<'p>,
        layout: Layout,
    ) -> Candidate<'p> {
        let operator = match (&pair[0].layout, &layout) {
            (Layout::Everywhere, Layout::Spread(_)) => Cow::Owned(Operator::Join(Join {
                shared: true,
                ..join.clone()
            })),
            _ => Cow::Borrowed(&plan.operator),
        };
        self.node(
            operator,
            pair.into(),
            plan.output.clone(),
            plan.rows,
            layout,
        )
    }

    /// The layout of the join, if all rows that match are in the same tasks.
    fn meeting(&self, join: &Join, pair: &Pair) -> Result<Layout, Obstacle> {
        let lying = |side: Side| pair[side.index()].layout.lying(self.servers.root());
        let unlike = || {
            let lacks = |side: &Side| match &pair[side.index()].layout {
                Layout::Spread(spread) => spread.keys_among(join.keys_of(*side)).is_none(),
                _ => false,
            };
            match Side::BOTH
                .into_iter()
                .filter(lacks)
                .map(lying)
                .collect_vec()
            {
                lacking if lacking.is_empty() || join.keys.is_empty() => {
                    Obstacle::Unlike(Side::BOTH.map(lying))
                }
                lacking => Obstacle::Lacks(lacking),
            }
        };
        let beside_copies = |copied: Side, spread: &Spread| match join.kind.tracks(copied) {
            true => Err(unlike()),
            false => Ok(Layout::Spread(Spread {
                keys: joined_keys(join, arranged(copied, None, Some(spread))),
                ..spread.clone()
            })),
        };
        match (&pair[0].layout, &pair[1].layout) {
            (Layout::Everywhere, Layout::Spread(spread)) => beside_copies(Side::Left, spread),
            (Layout::Spread(spread), Layout::Everywhere) => beside_copies(Side::Right, spread),
            (Layout::Everywhere, Layout::Everywhere) => Ok(Layout::Whole(self.servers.root())),
            (Layout::Everywhere, whole) | (whole, Layout::Everywhere) => Ok(whole.clone()),
            (Layout::Whole(a), Layout::Whole(b)) if a == b => Ok(Layout::Whole(*a)),
            (Layout::Spread(_), Layout::Spread(_)) if join.keys.is_empty() => {
                Err(Obstacle::NoEquality)
            }
            (Layout::Spread(a), Layout::Spread(b)) => {
                let has =
                    |equals: &[Expr], value: &Expr| equals.iter().any(|key| same_value(key, value));
                let paired = |(x, y): (&Vec<Expr>, &Vec<Expr>)| {
                    join.keys
                        .iter()
                        .any(|key| has(x, &key.sides[0]) && has(y, &key.sides[1]))
                };
                if !a.divides_like(b) || !a.keys.iter().zip(&b.keys).all(paired) {
                    return Err(unlike());
                }
                let homes = a.homes_with(b, |left, right| join.kind.may_give_rows(left, right))?;
                Ok(Layout::Spread(Spread {
                    table: a.table.clone(),
                    keys: joined_keys(join, [Some(a), Some(b)]),
                    homes,
                }))
            }
            _ => Err(unlike()),
        }
    }
}

/// The values that still tell a row's group after the join. A side tells nothing of the other's
/// rows that it does not match, which an outer, anti or mark join keeps.
fn joined_keys(join: &Join, spreads: [Option<&Spread>; 2]) -> Vec<Vec<Expr>> {
    let mut keys = vec![
        Vec::new();
        spreads
            .iter()
            .flatten()
            .map(|spread| spread.keys.len())
            .max()
            .unwrap_or(0)
    ];
    for (side, spread) in Side::BOTH
        .into_iter()
        .zip(spreads)
        .filter(|(side, _)| !join.kind.keeps_unmatched(side.other()))
    {
        for (equals, own) in keys
            .iter_mut()
            .zip(spread.iter().flat_map(|spread| &spread.keys))
        {
            let matched = |key: &&JoinKey| {
                !join.kind.pads(side.other())
                    && own
                        .iter()
                        .any(|value| same_value(value, &key.sides[side.index()]))
            };
            let others = join
                .keys
                .iter()
                .filter(matched)
                .map(|key| &key.sides[side.other().index()]);
            *equals = equals
                .iter()
                .chain(own)
                .chain(others)
                .unique()
                .cloned()
                .collect();
        }
    }
    keys
}

fn impossible(strategy: Strategy, join: &Join) -> &'static str {
    match strategy {
        Strategy::Broadcast(side) if join.kind.tracks(side) => {
            "copying a side whose rows the join keeps would change the answer"
        }
        Strategy::Broadcast(_) | Strategy::Gather => {
            "the other side is not in a place that it can go to"
        }
        _ if join.keys.is_empty() => "the join has no equality to divide its rows by",
        Strategy::InPlace => {
            "the sides are not partitioned alike on the join's keys, with the same leaders"
        }
        Strategy::Partition(_) => "the join's keys do not cover the other side's partition key",
        _ => "the other side is not hashed on the join's keys",
    }
}
