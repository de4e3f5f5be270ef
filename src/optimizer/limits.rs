//! Limit pushdown: tells the operators under a LIMIT that only their first rows are wanted. A sort
//! becomes a top-N sort, and each branch of a union gets a limit of its own. The LIMIT itself stays.

use crate::error::Result;
use crate::plan::{Limit, Operator, Plan, Query};

pub fn run(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        if let Operator::Limit(limit) = plan.operator
            && let Some(wanted) = limit.end()
        {
            push(&mut plan.inputs[0], wanted);
        }
    });
    Ok(())
}

/// Lets `plan` stop after its first `wanted` rows, where it can make use of that.
fn push(plan: &mut Plan, wanted: usize) {
    match &mut plan.operator {
        Operator::Sort(sort) => sort.top = Some(wanted),
        Operator::Compute(_) => push(&mut plan.inputs[0], wanted),
        Operator::Union(_) => {
            let limit = Limit::new(0, Some(wanted));
            for branch in &mut plan.inputs {
                *branch = branch.take().then(Operator::Limit(limit));
            }
        }
        _ => return,
    }

    // The operator may give fewer rows than before, so it must be estimated again.
    plan.estimated_rows = None;
}
