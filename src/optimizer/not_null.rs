//! Uses NOT NULL columns to drop the care that NULLs need. A null-aware anti join becomes a plain
//! one, and `COUNT(x)` becomes `COUNT(*)`, which need not read `x`.

use crate::error::Result;
use crate::expr::{ColumnSet, Comparison, Expr, ExprKind, ScalarOp};
use crate::plan::{Aggregate, AggregateFunction, Join, Operator, Plan, Query, Side};

pub fn run(query: &mut Query) -> Result<()> {
    simplify_plan(&mut query.plan);
    Ok(())
}

/// Simplifies `plan` from the leaves up, and returns its columns that are never NULL.
fn simplify_plan(plan: &mut Plan) -> ColumnSet {
    let mut not_null_by_input = Vec::new();
    for input in &mut plan.inputs {
        not_null_by_input.push(simplify_plan(input));
    }

    match &mut plan.operator {
        Operator::Scan(scan) => {
            let schema = &scan.table.schema;
            let not_null = scan
                .columns
                .iter()
                .filter(|column| !schema.columns[column.position].nullable);
            not_null.map(|column| column.id).collect()
        }
        Operator::Join(join) => simplify_join(join, not_null_by_input),
        Operator::Aggregate(aggregate) => simplify_aggregate(aggregate, &not_null_by_input[0]),
        Operator::Filter(_)
        | Operator::Compute(_)
        | Operator::Sort(_)
        | Operator::Limit(_)
        | Operator::Window(_) => not_null_by_input.remove(0),
        _ => ColumnSet::new(),
    }
}

fn simplify_join(join: &mut Join, not_null_by_input: Vec<ColumnSet>) -> ColumnSet {
    // A comparison that is never NULL is an ordinary condition. NOT IN is then a plain anti join,
    // which can be distributed by hash and can build either side.
    let is_two_valued = |comparison: &mut Expr| {
        is_never_null(comparison, &(&not_null_by_input[0] | &not_null_by_input[1]))
    };
    if let Some(comparison) = join.null_aware.take_if(is_two_valued) {
        join.conditions.extend(comparison.split(&ScalarOp::And));
    }

    let mut not_null = ColumnSet::new();
    for (side, columns) in Side::BOTH.into_iter().zip(not_null_by_input) {
        if !join.kind.pads(side) {
            not_null.extend(columns);
        }
    }
    not_null
}

fn simplify_aggregate(aggregate: &mut Aggregate, not_null: &ColumnSet) -> ColumnSet {
    for column in &mut aggregate.calls {
        let call = &mut column.call;
        if call.function == AggregateFunction::Count && !call.distinct {
            call.args.retain(|arg| !is_never_null(arg, not_null));
        }
    }

    let not_null_keys = aggregate
        .keys
        .iter()
        .filter(|key| is_never_null(&key.value, not_null));
    not_null_keys.map(|key| key.id).collect()
}

/// Whether `expr` is certain not to be NULL, given that the `not_null` columns are not.
fn is_never_null(expr: &Expr, not_null: &ColumnSet) -> bool {
    match &expr.kind {
        ExprKind::Column(id) => not_null.contains(id),
        ExprKind::Literal(value) => !value.is_null(),
        ExprKind::Call(ScalarOp::IsNull | ScalarOp::Compare(Comparison::NullSafeEq), _) => true,
        ExprKind::Call(
            ScalarOp::And | ScalarOp::Or | ScalarOp::Not | ScalarOp::Compare(_),
            args,
        ) => args.iter().all(|arg| is_never_null(arg, not_null)),
        ExprKind::Call(..) => false,
    }
}
