//! The candidates for scans, filters, computations, sorts and limits.

use std::borrow::Cow;
use std::rc::Rc;

use super::candidate::{Candidate, Movement, Step};
use super::layout::{KeyPart, Layout, Partitioning};
use super::{Candidates, Distributor};
use crate::plan::{ExchangeReason, Limit, Operator, Placement, Plan, Route, Scan, Sort};

impl Distributor<'_> {
    /// A scan runs where its partitions are led, so its layout comes from the table.
    pub(super) fn scan<'p>(&self, plan: &'p Plan, scan: &Scan) -> Candidates<'p> {
        let table = scan.partitioned_table();
        let layouts = match scan.partitions[..] {
            _ if scan.path.is_distributed => vec![self.root_layout()],
            // Any task can read no rows, or the one partition of a table that every server has.
            [] => vec![Layout::Replicated],
            [_] if table.schema.duplicate => vec![Layout::Replicated],
            // PX divides even one partition among its workers.
            [_] if self.rules.is_parallel() && scan.is_divisible() => {
                vec![self.partitioned_like_table(scan)]
            }
            [only] => {
                // One partition that is left of several can still be joined partition by partition.
                let mut layouts = vec![Layout::Single(table.leader(only, self.servers))];
                if table.partition_count() > 1 {
                    layouts.push(self.partitioned_like_table(scan));
                }
                layouts
            }
            _ => vec![self.partitioned_like_table(scan)],
        };
        layouts
            .into_iter()
            .map(|layout| self.place(plan, Vec::new(), layout))
            .collect()
    }

    /// The layout that has a task for each partition that a scan reads.
    fn partitioned_like_table(&self, scan: &Scan) -> Layout {
        let table = scan.partitioned_table();
        let mut placements = vec![Placement::Pruned; table.partition_count()];
        for &partition in &scan.partitions {
            placements[partition] = if table.schema.duplicate {
                Placement::AnyServer
            } else {
                Placement::OnServer(table.leader(partition, self.servers))
            };
        }

        // The key is of use only if values that compare as equal are always in the same partition.
        let scheme = &table.schema.scheme;
        let key_part = |position: usize| match scan.id_of(position) {
            Some(id) if scheme.respects_equality() => KeyPart(vec![self.columns.expr(id)]),
            _ => KeyPart::default(),
        };
        let mut key: Vec<KeyPart> = scan.store().partition_key().map(key_part).collect();

        // A table that is not partitioned is divided by blocks, which have nothing to do with any value.
        if key.is_empty() {
            key.push(KeyPart::default());
        }
        Layout::Partitioned(Partitioning {
            table: Some(table.clone()),
            key,
            placements: placements.into(),
        })
    }

    /// A filter or a computation runs in its input's tasks.
    pub(super) fn row_by_row<'p>(
        &self,
        plan: &'p Plan,
        input: &Rc<Candidate<'p>>,
    ) -> Rc<Candidate<'p>> {
        let mut layout = input.layout.clone();

        // A computed column that copies a part of the key is one more name for that part.
        if let Layout::Partitioned(partitioning) = &mut layout
            && let Operator::Compute(projections) = &plan.operator
        {
            for part in &mut partitioning.key {
                let copies = part.through(projections);
                part.0.extend(copies.0);
            }
        }
        self.place(plan, vec![input.clone()], layout)
    }

    /// The layout of an operator that needs all rows at once, if one task of `input` has them all.
    pub(super) fn single_task_layout(&self, input: &Candidate) -> Option<Layout> {
        match input.layout {
            Layout::Single(server) => Some(Layout::Single(server)),
            Layout::Replicated => Some(self.root_layout()),
            Layout::Partitioned(_) => None,
        }
    }

    /// Each task sorts its own rows, and the root's server merges the sorted runs.
    pub(super) fn sort<'p>(
        &self,
        plan: &'p Plan,
        sort: &Sort,
        input: &Rc<Candidate<'p>>,
    ) -> Option<Rc<Candidate<'p>>> {
        if let Some(layout) = self.single_task_layout(input) {
            return Some(self.place(plan, vec![input.clone()], layout));
        }

        // The runs keep all of the input's columns, since the merge reads the sort keys again.
        let runs = self.in_each_task(Cow::Borrowed(&plan.operator), plan.rows(), input);
        let merge = Movement {
            merge_order: sort.keys.clone(),
            ..Movement::whole(Route::Gather, self.root_layout())
        };
        let mut merged = self.exchange(&runs, merge, &ExchangeReason::MergeSort)?;
        merged.output = plan.output.clone();
        Some(Rc::new(merged))
    }

    /// Each task stops once it has enough rows by itself, and the root's server applies the limit.
    pub(super) fn limit<'p>(
        &self,
        plan: &'p Plan,
        limit: Limit,
        input: &Rc<Candidate<'p>>,
    ) -> Option<Rc<Candidate<'p>>> {
        if let Some(layout) = self.single_task_layout(input) {
            return Some(self.place(plan, vec![input.clone()], layout));
        }

        let rows_per_task = limit.end().map_or(f64::INFINITY, |end| end as f64);
        let task_limit = Operator::Limit(Limit::new(0, limit.end()));
        let limited = self.in_each_task(Cow::Owned(task_limit), rows_per_task, input);
        let gathered = self.gather(&limited, &ExchangeReason::Limit)?;
        Some(self.place(plan, vec![gathered], self.root_layout()))
    }

    /// Runs `operator` in each task of `input`, where it gives at most `rows_per_task` of its rows.
    fn in_each_task<'p>(
        &self,
        operator: Cow<'p, Operator>,
        rows_per_task: f64,
        input: &Rc<Candidate<'p>>,
    ) -> Rc<Candidate<'p>> {
        let rows = input
            .rows
            .min(rows_per_task * self.task_count(&input.layout) as f64);
        let step = Step {
            operator,
            output: input.output.clone(),
            rows,
        };
        self.place_step(step, vec![input.clone()], input.layout.clone())
    }
}
