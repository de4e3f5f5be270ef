//! Drops the columns that nothing reads, and tells each operator which of the rest to give.

use itertools::Itertools;

use crate::error::Result;
use crate::expr::ColumnSet;
use crate::plan::{Operator, Plan, Query, WindowFunction};

pub fn run(query: &mut Query) -> Result<()> {
    prune(
        &mut query.plan,
        query.outputs.iter().map(|output| output.id).collect(),
    );
    Ok(())
}

fn prune(plan: &mut Plan, mut needed: ColumnSet) {
    plan.output = needed.iter().copied().collect();
    match &mut plan.operator {
        Operator::Scan(scan) => {
            scan.filters
                .iter()
                .for_each(|filter| filter.add_columns(&mut needed));
            scan.columns.retain(|(id, _)| needed.contains(id));
            scan.row_id.take_if(|id| !needed.contains(id));
        }
        Operator::File(file) => file.columns.retain(|(id, _)| needed.contains(id)),
        Operator::Compute(defined) => defined.retain(|(id, _)| needed.contains(id)),
        Operator::Aggregate(aggregate) => aggregate.calls.retain(|(id, _)| needed.contains(id)),
        Operator::Window(window) => window.calls.retain(|(id, call)| {
            needed.contains(id) || matches!(call.function, WindowFunction::InTurn(_))
        }),
        Operator::Union(union) => {
            let kept = union
                .columns
                .iter()
                .positions(|id| needed.contains(id))
                .collect_vec();
            union.columns.retain(|id| needed.contains(id));
            union
                .sources
                .iter_mut()
                .for_each(|source| *source = kept.iter().map(|&at| source[at].clone()).collect());
        }
        _ => {}
    }
    let idle = match &plan.operator {
        Operator::Compute(defined) => defined.is_empty(),
        Operator::Window(window) => window.calls.is_empty(),
        Operator::Filter(conditions) => conditions.is_empty(),
        _ => false,
    };
    if idle {
        *plan = plan.inputs.remove(0);
        return prune(plan, needed);
    } else if plan.visible_inputs().is_empty() {
        needed.clear();
    }
    plan.operator
        .exprs()
        .for_each(|expr| expr.add_columns(&mut needed));
    for input in &mut plan.inputs {
        let own = input
            .columns()
            .into_iter()
            .filter(|id| needed.contains(id))
            .collect();
        prune(input, own);
    }
}
