//! Which strategies a join may use. In OceanBase 4, rules come before costs.

use super::Distributor;
use crate::plan::{JoinStrategy, PlanRules};

impl Distributor<'_> {
    /// Whether the model has the strategy at all. Not even a hint can ask for one that it lacks.
    pub(super) fn has_strategy(&self, strategy: JoinStrategy) -> bool {
        let needs_parallelism = matches!(
            strategy,
            JoinStrategy::Broadcast(_) | JoinStrategy::HashBoth
        );
        !(needs_parallelism && self.rules == PlanRules::Serial)
    }

    /// Returns those of the `possible` strategies among which the cost decides. `granules` is the
    /// greatest number that either input is divided into.
    pub(super) fn contenders(
        &self,
        possible: &[JoinStrategy],
        granules: usize,
    ) -> Vec<JoinStrategy> {
        let Some(workers) = self.rules.workers() else {
            return possible.to_vec();
        };

        // A method that is tied to partitions wins by rule, unless it would leave workers idle.
        let keeps_workers_busy = workers <= granules;
        let is_outranked = |strategy: JoinStrategy| match strategy {
            JoinStrategy::InPlace => false,
            JoinStrategy::Gather => possible.len() > 1,
            _ if !keeps_workers_busy => false,
            _ if possible.contains(&JoinStrategy::InPlace) => true,
            JoinStrategy::Broadcast(side) => possible.contains(&JoinStrategy::Partition(side)),
            JoinStrategy::Partition(_) | JoinStrategy::Hash(_) | JoinStrategy::HashBoth => false,
        };
        possible
            .iter()
            .copied()
            .filter(|&strategy| !is_outranked(strategy))
            .collect()
    }
}
