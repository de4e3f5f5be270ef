//! Decides where each operator runs, and puts exchanges between those that run in different places.
//!
//! One pass goes up the plan. For each operator it keeps a few [`Candidate`]s: the cheapest way to
//! get its rows in each [`Layout`]. A dearer way may still win, if it saves an exchange above.

mod candidate;
mod cost;
mod join;
mod layout;
mod operators;
mod runtime_filters;

use crate::catalog::Servers;
use crate::error::{Error, Result};
use crate::plan::{Columns, Hints, Operator, Plan, Query, Why};
use candidate::Candidate;
use layout::Layout;

/// The most candidates kept for an operator.
const KEPT: usize = 5;

struct Distributor<'q> {
    servers: &'q Servers,
    /// How many slices a HASH exchange makes.
    buckets: usize,
    columns: &'q Columns,
    hints: &'q mut Hints,
}

pub fn distribute(
    query: &mut Query,
    servers: &Servers,
    workers: usize,
    runtime_filters: bool,
) -> Result<()> {
    // Two for each worker, so that one slow task does not leave the others idle.
    let buckets = (2 * servers.running.len() * workers).min(64);
    let mut distributor = Distributor {
        servers,
        buckets,
        columns: &query.columns,
        hints: &mut query.hints,
    };
    let candidates = distributor.candidates(&query.plan);
    let best = distributor.at_root(&candidates, "the result goes to the session");
    query.plan = best
        .ok_or_else(|| Error::internal("the plan cannot be distributed"))?
        .to_plan();
    if runtime_filters {
        runtime_filters::place(&mut query.plan, &query.columns);
    }
    Ok(())
}

impl<'q> Distributor<'q> {
    /// The cheapest comes first.
    fn candidates<'p>(&mut self, plan: &'p Plan) -> Vec<Candidate<'p>> {
        let inputs: Vec<Vec<Candidate>> = plan
            .inputs
            .iter()
            .map(|input| self.candidates(input))
            .collect();
        let each = |alternatives: &dyn Fn(&Candidate<'p>) -> Vec<Candidate<'p>>| {
            inputs[0].iter().flat_map(alternatives).collect()
        };
        let mut all: Vec<Candidate> = match &plan.operator {
            Operator::Scan(scan) => self.scan(plan, scan),
            Operator::Values(_) => vec![self.over(plan, Vec::new(), Layout::Everywhere)],
            Operator::Filter(_) | Operator::Compute(_) => {
                each(&|input| vec![self.row_by_row(plan, input)])
            }
            Operator::Join(join) => self.join(plan, join, [&inputs[0], &inputs[1]]),
            Operator::Aggregate(aggregate) => each(&|input| self.aggregate(plan, aggregate, input)),
            Operator::Window(window) => each(&|input| self.window(plan, window, input)),
            Operator::Sort(_) | Operator::Limit(_) => {
                each(&|input| self.first_rows(plan, input).into_iter().collect())
            }
            Operator::Union(union) => self.union(plan, union, &inputs),
            Operator::File(_) | Operator::LastRows(..) => {
                vec![self.over(plan, Vec::new(), Layout::Whole(self.servers.root()))]
            }
            Operator::Recursion(_) => self
                .all_at_root(plan, &inputs, "a recursion runs in one task")
                .into_iter()
                .collect(),
            // Only this pass makes them.
            Operator::ExchangeIn(_) | Operator::ExchangeOut(_) => Vec::new(),
        };
        all.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let mut kept: Vec<Candidate> = Vec::new();
        for candidate in all {
            // One that ends at the root is always kept, as it needs no further exchange.
            let wanted = kept.len() < KEPT || candidate.layout.is_at(self.servers.root());
            if wanted && !kept.iter().any(|own| own.layout.is_like(&candidate.layout)) {
                kept.push(candidate);
            }
        }
        kept
    }

    /// The cheapest way to have the rows in one task on the root job's server.
    fn at_root<'p>(
        &self,
        candidates: &[Candidate<'p>],
        why: &'static str,
    ) -> Option<Candidate<'p>> {
        let each = candidates
            .iter()
            .filter_map(|candidate| self.gather(candidate, || Why::Plainly(why)));
        each.min_by(|a, b| a.cost.total_cmp(&b.cost))
    }

    fn all_at_root<'p>(
        &self,
        plan: &'p Plan,
        inputs: &[Vec<Candidate<'p>>],
        why: &'static str,
    ) -> Option<Candidate<'p>> {
        let inputs = inputs
            .iter()
            .map(|input| self.at_root(input, why))
            .collect::<Option<_>>()?;
        Some(self.over(plan, inputs, Layout::Whole(self.servers.root())))
    }
}
