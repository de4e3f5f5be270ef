//! Chooses the order of joins: the cheapest of all orders for a few relations, and greedily for more.

use itertools::Itertools;

use super::estimate::annotate;
use super::join_graph::{JoinGraph, Link, Set, is_tree};
use crate::error::Result;
use crate::plan::{Columns, HintKind, Hints, JoinTree, Plan, Query};

/// Trying every order takes about 3^n steps.
const MAX_EXHAUSTIVE: usize = 9;

/// An order in which to join a set of relations.
#[derive(Clone)]
struct Order {
    set: Set,
    rows: f64,
    cost: f64,
    parts: Option<std::rc::Rc<[Order; 2]>>,
}

pub fn run(query: &mut Query) -> Result<()> {
    reorder(&mut query.plan, &query.columns, &mut query.hints);
    Ok(())
}

fn reorder(plan: &mut Plan, columns: &Columns, hints: &mut Hints) {
    let mut prepare = |relation: &mut Plan| {
        reorder(relation, columns, hints);
        annotate(relation, columns);
    };
    let Some(mut graph) = is_tree(plan)
        .then(|| JoinGraph::new(plan, columns, &mut prepare))
        .flatten()
    else {
        return plan
            .inputs
            .iter_mut()
            .for_each(|input| reorder(input, columns, hints));
    };
    let singles = (0..graph.relations.len())
        .map(|at| single(&graph, at))
        .collect_vec();
    let order = match hinted(&graph, hints) {
        Some(start) => {
            let rest = singles
                .into_iter()
                .filter(|single| single.set & start.set == 0)
                .collect_vec();
            greedy(&graph, [vec![start], rest].concat(), true)
        }
        None if singles.len() <= MAX_EXHAUSTIVE => exhaustive(&graph, singles),
        None => greedy(&graph, singles, false),
    };
    if let Some(order) = order {
        let joined = build(&mut graph, &order);
        *plan = graph.finish(joined);
    }
}

fn single(graph: &JoinGraph, at: usize) -> Order {
    Order {
        set: 1 << at,
        rows: graph.rows(1 << at),
        cost: 0.0,
        parts: None,
    }
}

/// Building costs most for a row, and probing least, as a runtime filter drops most misses.
fn cost(a: &Order, b: &Order, link: Link, rows: f64) -> f64 {
    let work = if link == Link::Equality {
        1.5 * a.rows.min(b.rows) + 0.3 * a.rows.max(b.rows)
    } else {
        a.rows * b.rows + a.rows + b.rows
    };
    a.cost + b.cost + work + rows
}

fn joined(a: &Order, b: &Order, link: Link, rows: f64) -> Order {
    Order {
        set: a.set | b.set,
        rows,
        cost: cost(a, b, link, rows),
        parts: Some([a.clone(), b.clone()].into()),
    }
}

fn exhaustive(graph: &JoinGraph, singles: Vec<Order>) -> Option<Order> {
    let mut best: Vec<Option<Order>> = vec![None; 1 << singles.len()];
    singles
        .iter()
        .for_each(|single| best[single.set as usize] = Some(single.clone()));
    for set in (1..best.len()).filter(|set| !set.is_power_of_two()) {
        let rows = graph.rows(set as Set);
        // The left part has the lowest relation, so equal costs keep the order as written.
        let subsets = std::iter::successors(Some(set), |&subset| {
            Some((subset - 1) & set).filter(|&next| next > 0)
        });
        let splits = subsets
            .skip(1)
            .filter(|left| left & set & set.wrapping_neg() != 0)
            .filter_map(|left| {
                let (a, b) = (best[left].as_ref()?, best[set ^ left].as_ref()?);
                let link = graph.link(a.set, b.set)?;
                Some((cost(a, b, link, rows), a, b, link))
            });
        best[set] = splits
            .min_by(|x, y| x.0.total_cmp(&y.0))
            .map(|(_, a, b, link)| joined(a, b, link, rows));
    }
    best.pop()?
}

/// Joins the pair that gives fewest rows until one is left. With `grow_first`, the first takes part in each.
fn greedy(graph: &JoinGraph, mut parts: Vec<Order>, grow_first: bool) -> Option<Order> {
    let mut known = foldhash::HashMap::default();
    while parts.len() > 1 {
        let pairs = (0..parts.len())
            .array_combinations()
            .filter(|&[a, _]| !grow_first || a == 0);
        let pairs = pairs.filter_map(|[a, b]| {
            let (x, y) = (parts[a].set, parts[b].set);
            let weigh = || {
                graph.link(x, y).map(|link| {
                    (
                        link,
                        if link == Link::Cross {
                            parts[a].rows * parts[b].rows
                        } else {
                            graph.rows(x | y)
                        },
                    )
                })
            };
            known
                .entry((x, y))
                .or_insert_with(weigh)
                .map(|(link, rows)| (link, rows, a, b))
        });
        let (link, rows, a, b) = pairs.min_by(|x, y| x.0.cmp(&y.0).then(x.1.total_cmp(&y.1)))?;
        let second = parts.remove(b);
        parts[a] = joined(&parts[a], &second, link, rows.min(1e100));
    }
    parts.pop()
}

/// The order that a hint gives to the first relations.
fn hinted(graph: &JoinGraph, hints: &mut Hints) -> Option<Order> {
    let orders = hints.iter().filter_map(|(number, kind)| {
        if let HintKind::Order(trees) = kind {
            Some((number, trees.clone()))
        } else {
            None
        }
    });
    orders
        .collect_vec()
        .into_iter()
        .find_map(|(number, trees)| match follow(graph, &trees) {
            Ok(order) => {
                hints.obeyed(number);
                Some(order)
            }
            Err(why) => {
                why.into_iter().for_each(|why| hints.refused(number, why));
                None
            }
        })
}

/// Fails with no reason if the tables belong to another tree of joins.
fn follow(graph: &JoinGraph, trees: &[JoinTree]) -> Result<Order, Option<&'static str>> {
    let mut orders = trees.iter().map(|tree| match tree {
        JoinTree::Group(inner) => follow(graph, inner),
        JoinTree::Table(table) => {
            let at = graph
                .relations
                .iter()
                .position(|relation| !relation.columns.is_disjoint(table));
            at.map(|at| single(graph, at)).ok_or(None)
        }
    });
    let first = orders.next().ok_or(None)??;
    orders.try_fold(first, |left, right| {
        let right = right?;
        if left.set & right.set != 0 {
            return Err(None);
        }
        let link = graph.link(left.set, right.set).ok_or(Some(
            "that order would change an outer join's or a subquery's answer",
        ))?;
        Ok(joined(
            &left,
            &right,
            link,
            graph.rows(left.set | right.set),
        ))
    })
}

fn build(graph: &mut JoinGraph, order: &Order) -> Plan {
    let Some([a, b]) = order.parts.as_deref() else {
        return graph.leaf(order.set.trailing_zeros() as usize);
    };
    let (left, right) = (build(graph, a), build(graph, b));
    graph.join((a.set, left), (b.set, right), order.rows)
}
