//! Tells a sort, and each branch of a union, that only the first rows are wanted.

use crate::error::Result;
use crate::plan::{Limit, Operator, Plan, Query};

pub fn run(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        if let Operator::Limit(limit) = plan.operator
            && let Some(wanted) = limit
                .offset
                .checked_add(limit.count)
                .filter(|&wanted| wanted < usize::MAX / 4)
        {
            push(&mut plan.inputs[0], wanted);
        }
    });
    Ok(())
}

fn push(plan: &mut Plan, wanted: usize) {
    match &mut plan.operator {
        Operator::Sort(sort) => sort.top = Some(wanted),
        Operator::Compute(_) => push(&mut plan.inputs[0], wanted),
        Operator::Union(_) => {
            let limit = Limit {
                offset: 0,
                count: wanted,
            };
            plan.inputs
                .iter_mut()
                .for_each(|input| *input = input.take().then(Operator::Limit(limit)));
        }
        _ => return,
    }
    plan.rows = 0.0;
}
