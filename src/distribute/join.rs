//! The candidates for a join: each strategy is tried on the candidates for the join's inputs, and
//! is kept if it leaves all matching rows in the same tasks.

use std::rc::Rc;

use itertools::Itertools;

use super::candidate::{Candidate, Movement, Step};
use super::colocation::join_layout;
use super::layout::Layout;
use super::{Candidates, Distributor};
use crate::plan::{ExchangeReason, Join, JoinNumber, JoinStrategy, Operator, Plan, Route, Side};

/// Of two strategies that cost the same, the earlier wins.
const STRATEGIES: [JoinStrategy; 9] = [
    JoinStrategy::InPlace,
    JoinStrategy::Gather,
    JoinStrategy::Partition(Side::Left),
    JoinStrategy::Partition(Side::Right),
    JoinStrategy::Hash(Side::Left),
    JoinStrategy::Hash(Side::Right),
    JoinStrategy::Broadcast(Side::Left),
    JoinStrategy::Broadcast(Side::Right),
    JoinStrategy::HashBoth,
];

/// The candidates for a join's left and right inputs, each list with its cheapest first.
type Inputs<'a, 'p> = [&'a Candidates<'p>; 2];

/// One candidate for each input.
type Pair<'p> = [Rc<Candidate<'p>>; 2];

/// A way to run a join, and the strategy that it uses.
struct JoinCandidate<'p> {
    strategy: JoinStrategy,
    candidate: Rc<Candidate<'p>>,
}

impl Distributor<'_> {
    pub(super) fn join<'p>(
        &mut self,
        plan: &'p Plan,
        join: &Join,
        inputs: Inputs<'_, 'p>,
    ) -> Candidates<'p> {
        // An exchange is explained by what keeps the cheapest inputs from joining where they are.
        let number = self.possible_strategies.len();
        let cheapest_layouts = inputs.map(|candidates| &candidates[0].layout);
        let obstacle = join_layout(join, cheapest_layouts, self.servers.root()).err();

        // Move the inputs as each strategy says, and keep the pairs that then meet.
        let mut all = Vec::new();
        for strategy in STRATEGIES {
            if !self.has_strategy(strategy) {
                continue;
            }
            let hinted = join
                .hinted
                .is_some_and(|hinted| hinted.strategy == strategy);
            let reason = ExchangeReason::Join {
                join: number,
                strategy,
                obstacle: obstacle.clone(),
                hinted,
            };
            for pair in self.move_inputs(strategy, join, inputs, &reason) {
                if let Some(mut candidate) = self.place_join(plan, join, pair) {
                    if strategy == JoinStrategy::HashBoth
                        && let Some(hybrid) = self.hybrid_form(join, &candidate)
                    {
                        candidate = Rc::new(hybrid);
                    }
                    all.push(JoinCandidate {
                        strategy,
                        candidate,
                    });
                }
            }
        }

        let possible: Vec<JoinStrategy> = all.iter().map(|way| way.strategy).dedup().collect();
        let granules = cheapest_layouts.map(Layout::task_count);
        let mut contenders = self.contenders(&possible, granules[0].max(granules[1]));
        match self.required_strategy(number, join, &possible) {
            Some(required) => {
                all.retain(|way| way.strategy == required);
                if !contenders.contains(&required) {
                    contenders.push(required);
                }
            }
            None => all.retain(|way| contenders.contains(&way.strategy)),
        }
        self.possible_strategies.push(contenders);
        all.into_iter().map(|way| way.candidate).collect()
    }

    /// The one strategy that a join must use, because it is forced or because a hint asks for it.
    fn required_strategy(
        &mut self,
        number: JoinNumber,
        join: &Join,
        possible: &[JoinStrategy],
    ) -> Option<JoinStrategy> {
        if let Some((forced_join, strategy)) = self.forced
            && forced_join == number
        {
            return Some(strategy);
        }

        let hinted = join.hinted?;
        if !self.has_strategy(hinted.strategy) {
            self.hints
                .mark_refused(hinted.hint, "OceanBase has that method only above degree 1");
            return None;
        }
        if !possible.contains(&hinted.strategy) {
            self.hints
                .mark_refused(hinted.hint, why_impossible(hinted.strategy, join));
            return None;
        }
        self.hints.mark_obeyed(hinted.hint);
        Some(hinted.strategy)
    }

    /// The pairs of inputs that a strategy's exchanges give.
    fn move_inputs<'p>(
        &self,
        strategy: JoinStrategy,
        join: &Join,
        inputs: Inputs<'_, 'p>,
        reason: &ExchangeReason,
    ) -> Vec<Pair<'p>> {
        // A side that is redistributed loses its layout, so only its cheapest candidate is of interest.
        let cheapest = |side: Side| &inputs[side.index()][0];

        match strategy {
            JoinStrategy::InPlace => {
                let pairs = inputs[0].iter().cartesian_product(inputs[1]);
                pairs
                    .map(|(left, right)| [left.clone(), right.clone()])
                    .collect()
            }
            JoinStrategy::Gather => {
                move_both(|side| self.cheapest_at_root(inputs[side.index()], reason))
            }
            JoinStrategy::HashBoth => move_both(|side| {
                let keys = join.keys_of(side).cloned().collect();
                self.repartition(cheapest(side), keys, None, reason)
            }),
            JoinStrategy::Partition(side) | JoinStrategy::Hash(side) => {
                move_one(side, inputs, |target| {
                    // The other side must be divided by some of the join's keys, in the strategy's way.
                    let Layout::Partitioned(target) = target else {
                        return None;
                    };
                    let wants_table = strategy == JoinStrategy::Partition(side);
                    if target.table.is_some() != wants_table {
                        return None;
                    }
                    let positions = target.find_key(join.keys_of(side.other()))?;
                    let keys = positions
                        .into_iter()
                        .map(|key| join.keys[key].side(side).clone());
                    self.repartition(cheapest(side), keys.collect(), Some(target), reason)
                })
            }
            JoinStrategy::Broadcast(side) => move_one(side, inputs, |target| {
                self.broadcast(cheapest(side), target, join, reason)
            }),
        }
    }

    /// Copies `input` to every task of the `target` layout.
    fn broadcast<'p>(
        &self,
        input: &Rc<Candidate<'p>>,
        target: &Layout,
        join: &Join,
        reason: &ExchangeReason,
    ) -> Option<Rc<Candidate<'p>>> {
        let layout = match target {
            Layout::Partitioned(_) => Layout::Replicated,
            // Sending rows to the root's one task is a gather, unless a hint insists on this name.
            Layout::Single(server) if *server != self.servers.root() || join.hinted.is_some() => {
                target.clone()
            }
            Layout::Single(_) | Layout::Replicated => return None,
        };
        let copies = self.exchange(
            input,
            Movement::whole(Route::Broadcast, target.clone()),
            reason,
        )?;
        Some(Rc::new(copies.with_layout(layout)))
    }

    /// The candidate that joins a pair of inputs, if their matching rows are in the same tasks.
    fn place_join<'p>(
        &self,
        plan: &'p Plan,
        join: &Join,
        pair: Pair<'p>,
    ) -> Option<Rc<Candidate<'p>>> {
        let [left, right] = &pair;
        let layout = join_layout(join, [&left.layout, &right.layout], self.servers.root()).ok()?;

        // When every task has the same build side, they can all probe one hash table.
        let step = match (&left.layout, &layout) {
            (Layout::Replicated, Layout::Partitioned(_)) => Step::in_place_of(
                plan,
                Operator::Join(Join {
                    shared_build: true,
                    ..join.clone()
                }),
            ),
            _ => Step::of(plan),
        };
        Some(self.place_step(step, pair.into(), layout))
    }
}

/// The pair in which `move_side` has moved each input, if it can move both.
fn move_both<'p>(move_side: impl Fn(Side) -> Option<Rc<Candidate<'p>>>) -> Vec<Pair<'p>> {
    match Side::BOTH.map(move_side) {
        [Some(left), Some(right)] => vec![[left, right]],
        _ => Vec::new(),
    }
}

/// A pair for each candidate of the side that stays, if `move_to` can bring `moving` to its layout.
fn move_one<'p>(
    moving: Side,
    inputs: Inputs<'_, 'p>,
    move_to: impl Fn(&Layout) -> Option<Rc<Candidate<'p>>>,
) -> Vec<Pair<'p>> {
    let mut pairs = Vec::new();
    for staying in inputs[moving.other().index()] {
        let Some(moved) = move_to(&staying.layout) else {
            continue;
        };
        pairs.push(match moving {
            Side::Left => [moved, staying.clone()],
            Side::Right => [staying.clone(), moved],
        });
    }
    pairs
}

/// Says why a join cannot use the strategy that a hint asks for.
fn why_impossible(strategy: JoinStrategy, join: &Join) -> &'static str {
    match strategy {
        JoinStrategy::Broadcast(side) if join.kind.tracks_matches(side) => {
            "copying a side whose rows the join keeps would change the answer"
        }
        JoinStrategy::Broadcast(_) | JoinStrategy::Gather => {
            "the other side is not in a place that it can go to"
        }
        _ if join.keys.is_empty() => "the join has no equality to divide its rows by",
        JoinStrategy::InPlace => {
            "the sides are not partitioned alike on the join's keys, with the same leaders"
        }
        JoinStrategy::Partition(_) => "the join's keys do not cover the other side's partition key",
        JoinStrategy::Hash(_) | JoinStrategy::HashBoth => {
            "the other side is not hashed on the join's keys"
        }
    }
}
