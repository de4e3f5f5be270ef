//! Decides whether a dear CTE that is read several times is computed once, as a temp table.
//!
//! A copy of its own lets a reader push its conditions down to the CTE's scans, and read far fewer
//! rows. But if some reader has no such condition, its copy computes the whole CTE anyway, and the
//! others can as well read that.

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
    let mut read_whole = BTreeSet::new();
    find_whole_reads(&push(plan.clone(), Vec::new()), &[], &mut read_whole);

    plan.rewrite(&mut |plan| {
        let Some(key) = optional_key(plan) else {
            return;
        };
        match &mut plan.operator {
            Operator::Shared(shared) if read_whole.contains(&key) => shared.is_optional = false,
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

/// Collects the keys of the CTEs that have a copy in `plan` whose reader narrows none of its scans.
/// `conditions` are those of a filter just above `plan`.
fn find_whole_reads(plan: &Plan, conditions: &[Expr], read_whole: &mut BTreeSet<ColumnId>) {
    if let Some(key) = optional_key(plan) {
        let copy = &plan.inputs[0];
        if scan_filter_count(copy, conditions) == scan_filter_count(copy, &[]) {
            read_whole.insert(key);
        }
    }
    let conditions = match &plan.operator {
        Operator::Filter(conditions) => &conditions[..],
        _ => &[],
    };
    for input in &plan.inputs {
        find_whole_reads(input, conditions, read_whole);
    }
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
