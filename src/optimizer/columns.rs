//! Column pruning: drops the columns that nothing reads, and records in each operator's `output`
//! which of the rest it must give to its parent.

use itertools::Itertools;

use crate::error::Result;
use crate::expr::ColumnSet;
use crate::plan::{Operator, Plan, Query, Rollup, Union, WindowFunction};

pub fn run(query: &mut Query) -> Result<()> {
    let result_columns = query.outputs.iter().map(|output| output.id).collect();
    prune(&mut query.plan, result_columns);
    Ok(())
}

/// Makes `plan` give only the `needed` columns.
pub fn prune(plan: &mut Plan, mut needed: ColumnSet) {
    plan.output = needed.iter().copied().collect();
    drop_unneeded(&mut plan.operator, &needed);

    // An operator that is left with nothing to do gives way to its input.
    if does_nothing(&plan.operator) {
        *plan = plan.inputs.remove(0);
        return prune(plan, needed);
    }

    // The inputs must give what passes through this operator, and what the operator reads.
    if plan.visible_inputs().is_empty() {
        needed.clear();
    }
    for expr in plan.operator.exprs() {
        expr.add_columns(&mut needed);
    }
    for input in &mut plan.inputs {
        let needed_from_input = &input.columns() & &needed;
        prune(input, needed_from_input);
    }
}

/// Stops an operator from defining the columns that are not `needed`.
fn drop_unneeded(operator: &mut Operator, needed: &ColumnSet) {
    match operator {
        Operator::Scan(scan) => {
            let mut read = needed.clone();
            for filter in &scan.filters {
                filter.add_columns(&mut read);
            }
            scan.columns.retain(|column| read.contains(&column.id));
            scan.row_id = scan.row_id.filter(|id| read.contains(id));
        }
        Operator::File(file) => file.columns.retain(|column| needed.contains(&column.id)),
        Operator::TempTableAccess(access) => {
            access.columns.retain(|column| needed.contains(&column.id))
        }
        Operator::Compute(projections) => projections.retain(|column| needed.contains(&column.id)),
        Operator::Aggregate(aggregate)
        | Operator::Rollup(Rollup {
            finest: aggregate, ..
        }) => aggregate.calls.retain(|column| needed.contains(&column.id)),
        Operator::Window(window) => window.calls.retain(|column| {
            let assigns_variables =
                matches!(column.call.function, WindowFunction::Sequential { .. });
            assigns_variables || needed.contains(&column.id)
        }),
        Operator::Union(union) => drop_union_columns(union, needed),
        _ => {}
    }
}

fn drop_union_columns(union: &mut Union, needed: &ColumnSet) {
    let kept: Vec<usize> = union
        .columns
        .iter()
        .positions(|id| needed.contains(id))
        .collect();
    union.columns.retain(|id| needed.contains(id));
    for source in &mut union.sources {
        *source = kept
            .iter()
            .map(|&position| source[position].clone())
            .collect();
    }
}

fn does_nothing(operator: &Operator) -> bool {
    match operator {
        Operator::Compute(projections) => projections.is_empty(),
        Operator::Window(window) => window.calls.is_empty(),
        Operator::Filter(conditions) => conditions.is_empty(),
        _ => false,
    }
}
