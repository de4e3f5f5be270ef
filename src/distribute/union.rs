//! The candidates for UNION ALL. A task runs every branch, so all must have the same layout.

use std::rc::Rc;

use super::candidate::Candidate;
use super::layout::{Layout, Partitioning};
use super::{Candidates, Distributor};
use crate::plan::{ExchangeReason, Plan, Union};

impl Distributor<'_> {
    /// A union's branches can be hashed on all their columns, left where they are if they are
    /// partitioned alike, or gathered.
    pub(super) fn union<'p>(
        &self,
        plan: &'p Plan,
        union: &Union,
        inputs: &[Candidates<'p>],
    ) -> Candidates<'p> {
        let cheapest: Candidates = inputs
            .iter()
            .map(|candidates| candidates[0].clone())
            .collect();
        let hashed = self.hash_branches(union, &cheapest);

        let mut candidates = Vec::new();
        for branches in hashed.into_iter().chain([cheapest]) {
            if let Some(partitioning) = self.common_partitioning(union, &branches) {
                candidates.push(self.place(plan, branches, Layout::Partitioned(partitioning)));
            }
        }
        candidates.extend(self.place_at_root(plan, inputs, &ExchangeReason::UnionInOneTask));
        candidates
    }

    fn hash_branches<'p>(
        &self,
        union: &Union,
        branches: &[Rc<Candidate<'p>>],
    ) -> Option<Candidates<'p>> {
        let mut hashed = Vec::new();
        for (branch, values) in branches.iter().zip(&union.sources) {
            hashed.push(self.repartition(
                branch,
                values.clone(),
                None,
                &ExchangeReason::UnionByHash,
            )?);
        }
        Some(hashed)
    }

    /// The partitioning of the union's rows, if its branches are all divided alike.
    fn common_partitioning(
        &self,
        union: &Union,
        branches: &[Rc<Candidate>],
    ) -> Option<Partitioning> {
        let mut common = self.branch_partitioning(union, 0, &branches[0])?;
        for (number, branch) in branches.iter().enumerate().skip(1) {
            let next = self.branch_partitioning(union, number, branch)?;
            if !common.divides_like(&next) {
                return None;
            }

            // A column tells a row's granule only if it does so in every branch.
            for (part, next_part) in common.key.iter_mut().zip(&next.key) {
                part.0.retain(|column| next_part.0.contains(column));
            }
            common.placements = common
                .placements_with(&next, |ours, theirs| ours || theirs)
                .ok()?;
        }
        Some(common)
    }

    /// One branch's partitioning, in terms of the union's columns and their types.
    fn branch_partitioning(
        &self,
        union: &Union,
        number: usize,
        branch: &Candidate,
    ) -> Option<Partitioning> {
        let Layout::Partitioned(partitioning) = &branch.layout else {
            return None;
        };
        let mut renamed = partitioning.through(&union.projections(number));
        for column in renamed.key.iter_mut().flat_map(|part| &mut part.0) {
            let id = column.as_column().expect("a union gives only columns");
            column.ty = self.columns[id].ty;
        }
        Some(renamed)
    }
}
