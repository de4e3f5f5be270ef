//! Drops the care that NULLs need where there can be none.

use crate::error::Result;
use crate::expr::{ColumnSet, Comparison, Expr, Kind, Op};
use crate::plan::{AggregateFunction, Operator, Plan, Query, Side};

pub fn run(query: &mut Query) -> Result<()> {
    never_null(&mut query.plan);
    Ok(())
}

fn is_known(expr: &Expr, known: &ColumnSet) -> bool {
    match &expr.kind {
        Kind::Column(id) => known.contains(id),
        Kind::Literal(value) => !value.is_null(),
        Kind::Call(Op::IsNull | Op::Compare(Comparison::NullSafeEq), _) => true,
        Kind::Call(Op::And | Op::Or | Op::Not | Op::Compare(_), args) => {
            args.iter().all(|arg| is_known(arg, known))
        }
        Kind::Call(..) => false,
    }
}

/// Improves `plan`, and gives the columns that are never NULL above it.
fn never_null(plan: &mut Plan) -> ColumnSet {
    let mut inputs: Vec<ColumnSet> = plan.inputs.iter_mut().map(never_null).collect();
    match &mut plan.operator {
        Operator::Scan(scan) => scan
            .columns
            .iter()
            .filter(|(_, position)| !scan.table.schema.columns[*position].nullable)
            .map(|(id, _)| *id)
            .collect(),
        Operator::Join(join) => {
            // NOT IN is then a plain anti join, which can be hashed and can build either side.
            if let Some(test) = join
                .test
                .take_if(|test| is_known(test, &(&inputs[0] | &inputs[1])))
            {
                join.conditions.extend(test.split(&Op::And));
            }
            Side::BOTH
                .into_iter()
                .zip(inputs)
                .filter(|(side, _)| !join.kind.pads(*side))
                .flat_map(|(_, known)| known)
                .collect()
        }
        Operator::Aggregate(aggregate) => {
            for (_, call) in aggregate
                .calls
                .iter_mut()
                .filter(|(_, call)| call.function == AggregateFunction::Count && !call.distinct)
            {
                call.args.retain(|arg| !is_known(arg, &inputs[0]));
            }
            aggregate
                .keys
                .iter()
                .filter(|(_, key)| is_known(key, &inputs[0]))
                .map(|(id, _)| *id)
                .collect()
        }
        Operator::Filter(_)
        | Operator::Compute(_)
        | Operator::Sort(_)
        | Operator::Limit(_)
        | Operator::Window(_) => inputs.remove(0),
        _ => ColumnSet::new(),
    }
}
