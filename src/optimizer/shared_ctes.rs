//! Decides whether a dear CTE that is read several times is computed once, as a temp table.
//!
//! A copy of its own lets a reader push its conditions down to the CTE's scans, and read far fewer
//! rows. But if some reader has no such condition, its copy computes the whole CTE anyway, and the
//! others can as well read that. The exception is a CTE that might then raise an error or a warning
//! for a row that a reader has ruled out.

use std::collections::BTreeSet;

use super::filters::push;
use crate::expr::Expr;
use crate::plan::{Operator, Plan};
use crate::vector::ColumnId;

/// Removes the optional marks of the CTEs that are better copied, and makes the others binding.
pub fn choose(plan: &mut Plan) {
    let mut has_optional_mark = false;
    plan.visit(&mut |plan| has_optional_mark |= optional_key(plan).is_some());
    if !has_optional_mark {
        return;
    }

    // Conditions do not pass a mark, so pushing them down leaves each reader's just above its own.
    let mut readings = Readings::default();
    readings.collect(&push(plan.clone(), Vec::new()), &[]);
    let shared_keys = &readings.whole - &readings.guarded;

    plan.rewrite(&mut |plan| {
        let Some(key) = optional_key(plan) else {
            return;
        };
        match &mut plan.operator {
            Operator::Shared(shared) if shared_keys.contains(&key) => shared.is_optional = false,
            _ => *plan = plan.inputs.remove(0),
        }
    });
}

fn optional_key(plan: &Plan) -> Option<ColumnId> {
    match &plan.operator {
        Operator::Shared(shared) if shared.is_optional => Some(shared.key),
        _ => None,
    }
}

/// The keys of the CTEs that are read in each of two ways.
#[derive(Default)]
struct Readings {
    /// Some reader narrows none of the CTE's scans.
    whole: BTreeSet<ColumnId>,
    /// Some reader has conditions, which may be what keeps the CTE from failing or warning.
    guarded: BTreeSet<ColumnId>,
}

impl Readings {
    /// Adds the readers in `plan`. `conditions` are those of a filter just above it.
    fn collect(&mut self, plan: &Plan, conditions: &[Expr]) {
        if let Some(key) = optional_key(plan) {
            let copy = &plan.inputs[0];
            if scan_filter_count(copy, conditions) == scan_filter_count(copy, &[]) {
                self.whole.insert(key);
            }
            if !conditions.is_empty() && may_fail_or_warn(copy) {
                self.guarded.insert(key);
            }
        }
        let conditions = match &plan.operator {
            Operator::Filter(conditions) => &conditions[..],
            _ => &[],
        };
        for input in &plan.inputs {
            self.collect(input, conditions);
        }
    }
}

fn may_fail_or_warn(plan: &Plan) -> bool {
    let mut found = false;
    plan.visit(&mut |plan| {
        for expr in plan.operator.exprs() {
            found |= expr.may_fail_within_types() || expr.has_effects();
        }
    });
    found
}

/// The number of conditions that the scans of `plan` have, once `conditions` are pushed into it.
fn scan_filter_count(plan: &Plan, conditions: &[Expr]) -> usize {
    let mut count = 0;
    push(plan.clone(), conditions.to_vec()).visit(&mut |plan| {
        if let Operator::Scan(scan) = &plan.operator {
            count += scan.filters.len();
        }
    });
    count
}
