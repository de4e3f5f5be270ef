//! Chooses the order of joins.
//!
//! Up to [`MAX_EXHAUSTIVE_RELATIONS`] relations get the cheapest of all orders, bushy ones included,
//! by dynamic programming over subsets (subset DP, or DPsub). More relations are joined greedily.
//! The cost here counts rows only: where they lie is weighed later, by `distribute`. Only for OceanBase 4
//! at degree 1, where the order decides which rows move, does it count those too.

use std::rc::Rc;

use itertools::Itertools;

use super::estimate::annotate;
use super::join_graph::{JoinGraph, Link, MAX_ROWS, Subplan};
use super::join_traffic::{Input, Meeting, Site, meetings};
use super::relation_set::RelationSet;
use crate::error::Result;
use crate::plan::{HintKind, Hints, JoinTree, Plan, PlanRules, Query, QueryColumns};

/// Subset DP takes about 3^n steps for n relations.
const MAX_EXHAUSTIVE_RELATIONS: usize = 9;

/// The most orders that are kept for one set, each with its rows in another place.
const MAX_SITES: usize = 3;

/// The cost of a row that a hash join builds, and of one that probes, where a row that it gives costs
/// 1. Probing is cheap because a runtime filter drops most rows that would miss.
const BUILD_COST: f64 = 1.5;
const PROBE_COST: f64 = 0.3;

/// The cost of a row that goes through an exchange.
const MOVE_COST: f64 = 4.0;

/// An order in which to join a set of relations: a binary tree whose leaves are the relations.
#[derive(Clone)]
struct JoinOrder {
    relations: RelationSet,
    rows: f64,
    cost: f64,
    /// Where its rows are. It is `None` unless the search counts the rows that move.
    site: Option<Site>,
    /// The two orders that are joined last. A single relation has none.
    inputs: Option<Rc<[JoinOrder; 2]>>,
}

impl JoinOrder {
    fn single(graph: &JoinGraph, relation: usize) -> Self {
        let relations = RelationSet::single(relation);
        Self {
            relations,
            rows: graph.rows(relations),
            cost: 0.0,
            site: None,
            inputs: None,
        }
    }

    /// The cost of joining this to `other`, their own costs included, if that gives `rows`.
    fn cost_with(&self, other: &Self, link: Link, rows: f64) -> f64 {
        let work = match link {
            Link::Equality => {
                BUILD_COST * self.rows.min(other.rows) + PROBE_COST * self.rows.max(other.rows)
            }
            Link::Condition | Link::Cross => self.rows * other.rows + self.rows + other.rows,
        };
        self.cost + other.cost + work + rows
    }

    fn join(&self, other: &Self, link: Link, rows: f64) -> Self {
        Self {
            relations: self.relations | other.relations,
            rows,
            cost: self.cost_with(other, link, rows),
            site: None,
            inputs: Some(Rc::new([self.clone(), other.clone()])),
        }
    }

    /// The ways in which the rows of the two could meet.
    fn meetings_with(&self, other: &Self, graph: &JoinGraph) -> Vec<Meeting> {
        let inputs = [self, other].map(|order| Input {
            site: order
                .site
                .as_ref()
                .expect("the search counts the rows that move"),
            rows: order.rows,
        });
        meetings(
            inputs,
            &graph.equated_columns(self.relations, other.relations),
        )
    }

    fn build(&self, graph: &mut JoinGraph) -> Subplan {
        let Some([left, right]) = self.inputs.as_deref() else {
            let relation = self
                .relations
                .only_member()
                .expect("an order with no inputs has one relation");
            return graph.take_relation(relation);
        };
        let left = left.build(graph);
        let right = right.build(graph);
        graph.join(left, right, self.rows)
    }
}

pub fn run(query: &mut Query) -> Result<()> {
    reorder(
        &mut query.plan,
        &query.columns,
        &mut query.hints,
        query.rules,
    );
    Ok(())
}

/// Reorders each tree of joins in `plan`. A tree's relations may hold further trees, which go first.
fn reorder(plan: &mut Plan, columns: &QueryColumns, hints: &mut Hints, rules: PlanRules) {
    let mut prepare_relation = |relation: &mut Plan| {
        reorder(relation, columns, hints, rules);
        annotate(relation, columns);
    };
    let Some(mut graph) = JoinGraph::new(plan, columns, &mut prepare_relation) else {
        for input in &mut plan.inputs {
            reorder(input, columns, hints, rules);
        }
        return;
    };

    // If no order is found, the joins stay as they were written.
    if let Some(order) = choose_order(&graph, hints, rules) {
        let joined = order.build(&mut graph);
        *plan = graph.finish(joined);
    }
}

fn choose_order(graph: &JoinGraph, hints: &mut Hints, rules: PlanRules) -> Option<JoinOrder> {
    let relations = 0..graph.relation_count();
    let mut singles: Vec<JoinOrder> = relations
        .map(|relation| JoinOrder::single(graph, relation))
        .collect();

    if let Some(leading) = hinted_order(graph, hints) {
        singles.retain(|single| !single.relations.overlaps(leading.relations));
        singles.insert(0, leading);
        greedy_order(graph, singles, Growth::FromFirst)
    } else if singles.len() > MAX_EXHAUSTIVE_RELATIONS {
        greedy_order(graph, singles, Growth::AnyPair)
    } else if rules == PlanRules::Serial {
        cheapest_order_with_traffic(graph, singles)
    } else {
        cheapest_order(graph, singles)
    }
}

/// Subset DP: the cheapest order for a set is the cheapest join of the best orders for two halves.
fn cheapest_order(graph: &JoinGraph, singles: Vec<JoinOrder>) -> Option<JoinOrder> {
    let count = singles.len();
    let mut best: Vec<Option<JoinOrder>> = vec![None; 1 << count];
    for single in singles {
        let position = single.relations.table_position();
        best[position] = Some(single);
    }

    for set in RelationSet::all_sets(count) {
        if set.only_member().is_some() {
            continue;
        }

        // Of equal costs the first wins, and that split is the order as it was written.
        let rows = graph.rows(set);
        let mut cheapest: Option<JoinOrder> = None;
        for [left_set, right_set] in set.splits() {
            if let Some(left) = &best[left_set.table_position()]
                && let Some(right) = &best[right_set.table_position()]
                && let Some(link) = graph.link(left_set, right_set)
                && cheapest
                    .as_ref()
                    .is_none_or(|order| left.cost_with(right, link, rows) < order.cost)
            {
                cheapest = Some(left.join(right, link, rows));
            }
        }
        best[set.table_position()] = cheapest;
    }

    // The set of all relations is the table's last.
    best.pop()?
}

/// Subset DP in which moving a row has a cost. A set keeps its cheapest order for each place that its
/// rows can end up in, since a dearer one may save a later join a move.
fn cheapest_order_with_traffic(graph: &JoinGraph, singles: Vec<JoinOrder>) -> Option<JoinOrder> {
    let count = singles.len();
    let mut best: Vec<Vec<JoinOrder>> = vec![Vec::new(); 1 << count];
    for (relation, mut single) in singles.into_iter().enumerate() {
        single.site = Some(Site::of(graph.relation_plan(relation)));
        best[single.relations.table_position()].push(single);
    }

    for set in RelationSet::all_sets(count).filter(|set| set.only_member().is_none()) {
        let rows = graph.rows(set);
        let mut kept: Vec<JoinOrder> = Vec::new();
        for [left_set, right_set] in set.splits() {
            let Some(link) = graph.link(left_set, right_set) else {
                continue;
            };
            let lefts = &best[left_set.table_position()];
            for (left, right) in lefts
                .iter()
                .cartesian_product(&best[right_set.table_position()])
            {
                for Meeting { moved_rows, site } in left.meetings_with(right, graph) {
                    let cost = left.cost_with(right, link, rows) + MOVE_COST * moved_rows;
                    if make_room(&mut kept, &site, cost) {
                        kept.push(JoinOrder {
                            cost,
                            site: Some(site),
                            ..left.join(right, link, rows)
                        });
                    }
                }
            }
        }
        kept.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        kept.truncate(MAX_SITES);
        best[set.table_position()] = kept;
    }
    best.pop()?.into_iter().next()
}

/// Returns whether `cost` beats that of the order in `kept` whose rows are at `site`, and drops that if so.
fn make_room(kept: &mut Vec<JoinOrder>, site: &Site, cost: f64) -> bool {
    let is_rival = |order: &JoinOrder| order.site.as_ref().is_some_and(|known| known.is_like(site));
    if kept
        .iter()
        .any(|order| is_rival(order) && order.cost <= cost)
    {
        return false;
    }
    kept.retain(|order| !is_rival(order));
    true
}

/// Which pairs the greedy search may join.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Growth {
    AnyPair,
    /// Every join adds to the first part, which a hint has fixed.
    FromFirst,
}

/// How good a join of two parts looks to the greedy search. Less is better: first by the kind of
/// link, and then by the rows.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Score {
    link: Link,
    rows: f64,
}

/// Greedy operator ordering: joins the pair of parts with the best score until one part is left.
fn greedy_order(graph: &JoinGraph, mut parts: Vec<JoinOrder>, growth: Growth) -> Option<JoinOrder> {
    // Most pairs are the same from one step to the next, so their scores are remembered.
    let mut scores = foldhash::HashMap::default();

    while parts.len() > 1 {
        let mut best: Option<(Score, [usize; 2])> = None;
        for [first, second] in (0..parts.len()).array_combinations() {
            if growth == Growth::FromFirst && first != 0 {
                break;
            }
            let known = scores.entry([parts[first].relations, parts[second].relations]);
            if let Some(score) =
                *known.or_insert_with(|| score_pair(graph, &parts[first], &parts[second]))
                && best.is_none_or(|(best_score, _)| score < best_score)
            {
                best = Some((score, [first, second]));
            }
        }

        let (score, [first, second]) = best?;
        let second_part = parts.remove(second);
        parts[first] = parts[first].join(&second_part, score.link, score.rows.min(MAX_ROWS));
    }
    parts.pop()
}

fn score_pair(graph: &JoinGraph, a: &JoinOrder, b: &JoinOrder) -> Option<Score> {
    let link = graph.link(a.relations, b.relations)?;
    let rows = match link {
        Link::Cross => a.rows * b.rows,
        Link::Equality | Link::Condition => graph.rows(a.relations | b.relations),
    };
    Some(Score { link, rows })
}

/// Why a `leading` or `ordered` hint gives no order for a graph.
enum HintMisfit {
    /// Its tables are not separate relations of this graph. They may be those of another.
    OtherTables,
    /// It asks for a join before the relations that the join depends on.
    ChangesAnswer,
}

/// The order that the first fitting hint gives to the relations that it names.
fn hinted_order(graph: &JoinGraph, hints: &mut Hints) -> Option<JoinOrder> {
    for number in 0..hints.0.len() {
        let Some(HintKind::Order(trees)) = &hints.0[number].kind else {
            continue;
        };
        match follow_hint(graph, trees) {
            Ok(order) => {
                hints.mark_obeyed(number);
                return Some(order);
            }
            Err(HintMisfit::ChangesAnswer) => {
                hints.mark_refused(
                    number,
                    "that order would change an outer join's or a subquery's answer",
                );
            }
            Err(HintMisfit::OtherTables) => {}
        }
    }
    None
}

/// Joins the items of a hint from left to right.
fn follow_hint(graph: &JoinGraph, trees: &[JoinTree]) -> Result<JoinOrder, HintMisfit> {
    let order_of = |tree: &JoinTree| match tree {
        JoinTree::Nested(inner) => follow_hint(graph, inner),
        JoinTree::Table(table) => {
            let relation = graph.relation_with(table).ok_or(HintMisfit::OtherTables)?;
            Ok(JoinOrder::single(graph, relation))
        }
    };

    let (first, rest) = trees.split_first().ok_or(HintMisfit::OtherTables)?;
    let mut order = order_of(first)?;
    for tree in rest {
        let next = order_of(tree)?;
        if order.relations.overlaps(next.relations) {
            return Err(HintMisfit::OtherTables);
        }
        let link = graph
            .link(order.relations, next.relations)
            .ok_or(HintMisfit::ChangesAnswer)?;
        order = order.join(&next, link, graph.rows(order.relations | next.relations));
    }
    Ok(order)
}
