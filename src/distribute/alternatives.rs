//! What a plan would have cost if one of its joins had used another strategy.
//!
//! A strategy is not chosen by what the join alone costs, since the layout that it leaves can save
//! or cause an exchange further up. The figure that decides is the cost of the whole plan. This gets
//! that figure for each strategy by running the search again with the strategy forced, much as a
//! `pq_distribute` hint would. Only EXPLAIN asks, so no other statement pays for it.

use super::Distributor;
use crate::plan::{Hints, JobGraph, JoinNumber, JoinStrategy};

/// Each alternative takes a whole search, so a plan has none if its joins times its operators
/// exceed this.
const MAX_JOINS_TIMES_OPERATORS: usize = 5000;

/// A strategy for one join, and the cost of the best whole plan in which the join uses it.
pub struct Alternative {
    pub strategy: JoinStrategy,
    pub plan_cost: f64,
}

/// Costs the alternatives for the joins of one plan.
pub struct Alternatives<'a> {
    graph: &'a JobGraph,
    /// For each join, by its number, the strategies that it could use.
    possible_strategies: Vec<Vec<JoinStrategy>>,
}

impl<'a> Alternatives<'a> {
    pub fn new(graph: &'a JobGraph) -> Self {
        let mut hints = graph.hints.clone();
        let mut distributor = distributor_for(graph, &mut hints);
        distributor.search(&graph.logical_plan, &graph.logical_temp_tables);
        Self {
            graph,
            possible_strategies: distributor.possible_strategies,
        }
    }

    /// Every strategy that a join could use, cheapest first, or `None` if the plan is too large.
    pub fn of_join(&self, join: JoinNumber) -> Option<Vec<Alternative>> {
        if self.possible_strategies.len() * self.graph.operator_count > MAX_JOINS_TIMES_OPERATORS {
            return None;
        }

        let mut alternatives = Vec::new();
        for &strategy in &self.possible_strategies[join] {
            if let Some(plan_cost) = self.plan_cost_with(join, strategy) {
                alternatives.push(Alternative {
                    strategy,
                    plan_cost,
                });
            }
        }
        alternatives.sort_by(|a, b| a.plan_cost.total_cmp(&b.plan_cost));
        Some(alternatives)
    }

    fn plan_cost_with(&self, join: JoinNumber, strategy: JoinStrategy) -> Option<f64> {
        let graph = self.graph;
        let mut hints = graph.hints.clone();
        let mut distributor = distributor_for(graph, &mut hints);
        distributor.forced = Some((join, strategy));
        let best = distributor.search(&graph.logical_plan, &graph.logical_temp_tables)?;
        Some(best.plan.cost)
    }
}

/// Begins a search like the one that made `graph`. It marks `hints`, which are a copy of the graph's.
fn distributor_for<'q>(graph: &'q JobGraph, hints: &'q mut Hints) -> Distributor<'q> {
    Distributor::new(
        &graph.servers,
        graph.workers,
        graph.rules,
        &graph.columns,
        hints,
    )
}
