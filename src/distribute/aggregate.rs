//! The candidates for aggregates and windows. Both need all rows with equal keys in one task.

use std::borrow::Cow;
use std::rc::Rc;

use super::candidate::{Candidate, Step};
use super::layout::Layout;
use super::{Candidates, Distributor};
use crate::expr::Expr;
use crate::plan::{Aggregate, Distribution, ExchangeReason, Operator, Plan, Projection, Window};

/// With fewer groups than this share of the input's rows, two phases are used whatever they cost.
const TWO_PHASE_GROUP_SHARE: f64 = 0.5;

impl Distributor<'_> {
    /// The ways to run an aggregate on one candidate for its input.
    ///
    /// If each group's rows are in one task already, every task aggregates its own. Otherwise:
    ///
    /// - In **one phase**, the input's rows are gathered or hashed by the keys, and then aggregated.
    /// - In **two phases**, each task first aggregates the rows that it has. Only those partial
    ///   results are gathered or hashed, and a second aggregate combines them.
    pub(super) fn aggregate<'p>(
        &self,
        plan: &'p Plan,
        aggregate: &Aggregate,
        input: &Rc<Candidate<'p>>,
    ) -> Candidates<'p> {
        let one_phase = || self.final_phase(Step::of(plan), aggregate, input);

        // A first phase saves nothing if no row has to move, or if the input is one already.
        let is_over_rollup = matches!(plan.inputs[0].operator, Operator::Rollup(_));
        if is_over_rollup || are_colocated(input, &key_values(aggregate)) {
            return one_phase();
        }

        // Some calls, such as GROUP_CONCAT, have no second phase.
        let Some(second_phase) = aggregate.second_phase() else {
            return one_phase();
        };
        let partial_results = self.first_phase(plan, aggregate, input);
        let step = Step::in_place_of(plan, Operator::Aggregate(second_phase.clone()));
        let two_phases = self.final_phase(step, &second_phase, &partial_results);

        // Where grouping shrinks the rows, do not even offer one phase. It could win only on a low
        // estimate of the input, and would be very slow if that were wrong. A useless first phase
        // costs little, since it notices at run time and passes its rows on. OceanBase always has both.
        let shrinks_rows =
            aggregate.keys.is_empty() || plan.rows() < TWO_PHASE_GROUP_SHARE * input.rows;
        if shrinks_rows || self.rules.is_ob4() {
            return two_phases;
        }
        [one_phase(), two_phases].concat()
    }

    /// The partial aggregate that each task of `input` runs on its own rows.
    fn first_phase<'p>(
        &self,
        plan: &'p Plan,
        aggregate: &Aggregate,
        input: &Rc<Candidate<'p>>,
    ) -> Rc<Candidate<'p>> {
        // A task that draws n rows evenly from g groups meets about g * (1 - e^(-n/g)) of them.
        let tasks = self.task_count(&input.layout) as f64;
        let groups = plan.rows();
        let rows_per_task = input.rows / tasks.max(1.0);
        let groups_per_task = groups * (1.0 - (-rows_per_task / groups.max(1.0)).exp());

        let operator = Operator::Aggregate(Aggregate {
            partial: true,
            ..aggregate.clone()
        });
        let step = Step {
            output: operator.defined_columns().into(),
            operator: Cow::Owned(operator),
            rows: groups_per_task * tasks,
        };
        self.place_step(
            step,
            vec![input.clone()],
            self.layout_of_groups(&aggregate.keys, input),
        )
    }

    /// The ways to bring each group's rows together and give the final groups. `aggregate` is the
    /// operator of `step`.
    fn final_phase<'p>(
        &self,
        step: Step<'p>,
        aggregate: &Aggregate,
        input: &Rc<Candidate<'p>>,
    ) -> Candidates<'p> {
        let reason = if aggregate.keys.is_empty() {
            ExchangeReason::ScalarAggregate
        } else {
            ExchangeReason::Grouping(self.distribution_of(input))
        };

        let mut candidates = Vec::new();
        for colocated in self.colocate(input, &key_values(aggregate), &reason) {
            let layout = self.layout_of_groups(&aggregate.keys, &colocated);
            candidates.push(self.place_step(step.clone(), vec![colocated], layout));
        }
        candidates
    }

    /// An aggregate's rows stay in its input's tasks, but only its keys can still tell which.
    fn layout_of_groups(&self, keys: &[Projection], input: &Candidate) -> Layout {
        match &input.layout {
            Layout::Partitioned(partitioning) => Layout::Partitioned(partitioning.through(keys)),
            Layout::Single(server) => Layout::Single(*server),
            Layout::Replicated => self.root_layout(),
        }
    }

    /// A rollup runs in its input's tasks. Its totals have NULL for keys, so no key tells a row's task.
    pub(super) fn rollup<'p>(
        &self,
        plan: &'p Plan,
        input: &Rc<Candidate<'p>>,
    ) -> Rc<Candidate<'p>> {
        self.place(plan, vec![input.clone()], self.layout_of_groups(&[], input))
    }

    /// A window runs wherever each of its partitions is in one task.
    pub(super) fn window<'p>(
        &self,
        plan: &'p Plan,
        window: &Window,
        input: &Rc<Candidate<'p>>,
    ) -> Candidates<'p> {
        let keys: Vec<&Expr> = window.partition.iter().collect();
        let reason = if keys.is_empty() {
            ExchangeReason::UnpartitionedWindow
        } else {
            ExchangeReason::Window(self.distribution_of(input))
        };

        let mut candidates = Vec::new();
        for colocated in self.colocate(input, &keys, &reason) {
            let layout = self
                .single_task_layout(&colocated)
                .unwrap_or_else(|| colocated.layout.clone());
            candidates.push(self.place(plan, vec![colocated], layout));
        }
        candidates
    }

    /// The ways to have the rows of `input` that have equal `keys` in one task. If they are not so
    /// already, they can be gathered, or hashed by the keys.
    fn colocate<'p>(
        &self,
        input: &Rc<Candidate<'p>>,
        keys: &[&Expr],
        reason: &ExchangeReason,
    ) -> Candidates<'p> {
        if are_colocated(input, keys) {
            return vec![input.clone()];
        }

        let gathered = self.gather(input, reason);
        let hashed = self.repartition(input, keys.iter().copied().cloned().collect(), None, reason);

        // OceanBase hashes whenever it can, even at degree 1, where that is much the same as gathering.
        if self.rules.is_ob4() {
            return Vec::from_iter(hashed.or(gathered));
        }
        gathered.into_iter().chain(hashed).collect()
    }

    fn distribution_of(&self, input: &Candidate) -> Distribution {
        input.layout.distribution(self.servers.root())
    }
}

fn key_values(aggregate: &Aggregate) -> Vec<&Expr> {
    aggregate.keys.iter().map(|key| &key.value).collect()
}

/// Whether the rows of `input` that have equal `keys` are certain to be in one task.
fn are_colocated(input: &Candidate, keys: &[&Expr]) -> bool {
    match &input.layout {
        Layout::Single(_) | Layout::Replicated => true,
        Layout::Partitioned(partitioning) => partitioning.find_key(keys.iter().copied()).is_some(),
    }
}
