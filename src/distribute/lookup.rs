//! The candidates for a join that looks its rows up. Its inner side always runs in the outer side's
//! tasks. Where the two are not co-located, those tasks call the servers that have the inner rows.

use std::rc::Rc;

use super::candidate::{Candidate, Step};
use super::colocation::join_layout;
use super::layout::Layout;
use super::{Candidates, Distributor};
use crate::plan::{ExchangeReason, Join, Operator, Plan, Side};

/// No more keys than this go in one round of calls.
const KEYS_PER_CALL: f64 = 1000.0;

impl Distributor<'_> {
    pub(super) fn lookup_join<'p>(
        &mut self,
        plan: &'p Plan,
        join: &Join,
        outers: &Candidates<'p>,
        inners: &Candidates<'p>,
    ) -> Candidates<'p> {
        self.possible_strategies.push(Vec::new());
        let mut all = Vec::new();
        for outer in outers {
            // Rows that any task can have would be looked up by every one of them.
            let layout = self
                .single_task_layout(outer)
                .unwrap_or(outer.layout.clone());
            let mut own_inners = inners.iter().filter(|inner| reads_own_partitions(inner));
            let in_place = own_inners.find_map(|inner| {
                let layout =
                    join_layout(join, [&layout, &inner.layout], self.servers.root()).ok()?;
                Some(self.place(plan, vec![outer.clone(), inner.clone()], layout))
            });
            if let Some(in_place) = in_place {
                all.push(in_place);
                continue;
            }

            if self.rules.is_ob4() && outer.rows > KEYS_PER_CALL {
                all.extend(self.sent_to_inner_rows(plan, join, outer, inners));
            }

            // A semi join gives each inner row once, so no two tasks may find the same one.
            let mut outer = outer.clone();
            let mut layout = layout;
            let has_several_tasks = layout.task_count() > 1 || self.task_count(&layout) > 1;
            if join.kind.tracks_matches(Side::Right) && has_several_tasks {
                let Some(gathered) = self.gather(&outer, &ExchangeReason::SemiJoinLookup) else {
                    continue;
                };
                outer = gathered;
                layout = self.root_layout();
            }
            let inner = self.by_calls(plan.input(Side::Right), &layout);
            all.push(self.place(plan, vec![outer, inner], layout));
        }
        all
    }

    /// The candidate that sends the outer rows to the inner side's partitions by PKEY, and looks them
    /// up there. OceanBase weighs that against calls when the outer side is partitioned.
    fn sent_to_inner_rows<'p>(
        &self,
        plan: &'p Plan,
        join: &Join,
        outer: &Rc<Candidate<'p>>,
        inners: &Candidates<'p>,
    ) -> Option<Rc<Candidate<'p>>> {
        let inner = inners.iter().find(|inner| reads_own_partitions(inner))?;
        if !matches!(outer.layout, Layout::Partitioned(_)) {
            return None;
        }
        let Layout::Partitioned(target) = &inner.layout else {
            return None;
        };
        let positions = target.find_key(join.keys_of(Side::Right))?.into_iter();
        let keys = positions.map(|key| join.keys[key].side(Side::Left).clone());
        let moved = self.repartition(
            outer,
            keys.collect(),
            Some(target),
            &ExchangeReason::ManyLookups,
        )?;
        let layout = join_layout(join, [&moved.layout, &inner.layout], self.servers.root()).ok()?;
        Some(self.place(plan, vec![moved, inner.clone()], layout))
    }

    /// The candidate that runs a lookup's inner side in the tasks of `layout`, with a distributed scan.
    fn by_calls<'p>(&self, plan: &'p Plan, layout: &Layout) -> Rc<Candidate<'p>> {
        let Operator::Scan(scan) = &plan.operator else {
            let input = self.by_calls(&plan.inputs[0], layout);
            return self.place(plan, vec![input], layout.clone());
        };
        let mut scan = scan.clone();
        scan.path.is_distributed = true;
        let step = Step::in_place_of(plan, Operator::Scan(scan));
        self.place_step(step, Vec::new(), layout.clone())
    }
}

/// Whether a lookup's inner side runs, from top to bottom, beside the partitions that it scans.
fn reads_own_partitions(inner: &Candidate) -> bool {
    match &*inner.operator {
        Operator::Scan(scan) => !scan.path.is_distributed,
        Operator::ExchangeIn(_) => false,
        _ => reads_own_partitions(&inner.inputs[0]),
    }
}
