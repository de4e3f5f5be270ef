//! Drops the sorts whose order SQL does not carry upward, such as the one that ROLLUP implies in a derived
//! table. Rows that tie in a window's own ORDER BY may then come in another order, which SQL leaves open.

use crate::error::Result;
use crate::plan::{Operator, Plan, Query, Sameness};

pub fn run(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        let discards_order = match &plan.operator {
            Operator::Aggregate(aggregate) => aggregate.is_scalar(),
            Operator::Window(window) => !window.order.is_empty(),
            _ => false,
        };
        if discards_order && plan.operator.is_repeatable(Sameness::Identical) {
            drop_sort(&mut plan.inputs[0]);
        }
    });
    Ok(())
}

fn drop_sort(plan: &mut Plan) {
    match &plan.operator {
        Operator::Sort(_) => *plan = plan.inputs.remove(0),
        Operator::Compute(_) | Operator::Filter(_)
            if plan.operator.is_repeatable(Sameness::Identical) =>
        {
            drop_sort(&mut plan.inputs[0]);
        }
        _ => {}
    }
}
