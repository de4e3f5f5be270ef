//! The candidates for the operator that tops a write.

use std::borrow::Cow;
use std::sync::Arc;

use super::candidate::{Candidate, Step};
use super::{Candidates, Distributor};
use crate::plan::{ExchangeReason, Operator, Plan, Write, WriteObstacle, WriteSite};
use crate::vector::ColumnId;

impl Distributor<'_> {
    /// A write runs where its rows are if it can. Otherwise they are gathered, as a result is.
    pub(super) fn write<'p>(
        &self,
        plan: &'p Plan,
        write: &Write,
        inputs: &Candidates<'p>,
    ) -> Candidates<'p> {
        let mut write = write.clone();
        if let WriteSite::InPlace(target) = write.site {
            // The rows stay behind, so the exchange above carries nothing but the news that it is done.
            let step = Step {
                operator: Cow::Borrowed(&plan.operator),
                output: Arc::default(),
                rows: plan.rows(),
            };
            let in_place: Candidates = inputs
                .iter()
                .filter(|input| scans_in_own_tasks(input, target))
                .map(|input| {
                    self.place_step(step.clone(), vec![input.clone()], input.layout.clone())
                })
                .collect();
            if !in_place.is_empty() {
                return in_place;
            }
            write.site = WriteSite::Root(WriteObstacle::RowsHaveMoved);
        }

        let Some(gathered) = self.cheapest_at_root(inputs, &ExchangeReason::Write) else {
            return Vec::new();
        };
        let step = Step::in_place_of(plan, Operator::Write(write));
        vec![self.place_step(step, vec![gathered], self.root_layout())]
    }
}

/// Whether the scan with this identity is in the same tasks as `candidate`, beside its partitions.
fn scans_in_own_tasks(candidate: &Candidate, identity: ColumnId) -> bool {
    match &*candidate.operator {
        Operator::Scan(scan) => scan.identity == identity && !scan.path.is_distributed,
        Operator::ExchangeIn(_) => false,
        _ => (candidate.inputs.iter()).any(|input| scans_in_own_tasks(input, identity)),
    }
}
