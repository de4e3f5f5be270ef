//! Folds constants, and puts conditions in the forms that the later passes look for.

use indexmap::IndexMap;

use crate::error::Result;
use crate::expr::{Comparison, Expr, ExprKind, ScalarOp};
use crate::plan::{Join, JoinKind, Operator, Plan, Query};
use crate::types::Value;

/// Factoring compares each part of an OR's first branch with every other part, so it has a limit.
const MAX_FACTORED_PARTS: usize = 100;

pub fn run(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        for expr in plan.operator.exprs_mut() {
            expr.rewrite(&mut simplify);
        }

        // An inner join to one row of no columns is only a filter on its other input.
        if let Operator::Join(Join {
            kind: JoinKind::Inner,
            conditions,
            ..
        }) = &mut plan.operator
            && let Some(empty_row) = plan.inputs.iter().position(is_one_empty_row)
        {
            let other_input = plan.inputs[1 - empty_row].take();
            *plan = other_input.filter(std::mem::take(conditions));
        }
    });
    Ok(())
}

fn is_one_empty_row(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Values(values) => values.rows.rows == 1 && values.rows.ids.is_empty(),
        _ => false,
    }
}

/// Simplifies the top of an expression whose arguments have been simplified already.
pub fn simplify(expr: &mut Expr) {
    let ExprKind::Call(op, args) = &mut expr.kind else {
        return;
    };
    if args.iter().all(|arg| arg.as_literal().is_some()) {
        *expr = expr.clone().folded();
        return;
    }

    match op {
        // The constant of a comparison goes on the right.
        ScalarOp::Compare(comparison) if args[0].as_literal().is_some() => {
            *comparison = comparison.mirrored();
            args.swap(0, 1);
        }
        ScalarOp::And => *expr = simplify_and(std::mem::take(args)),
        ScalarOp::Or => *expr = simplify_or(std::mem::take(args)),
        _ => {}
    }
}

fn is_constant(expr: &Expr, truth: bool) -> bool {
    expr.as_literal() == Some(&Value::int(truth))
}

fn simplify_and(mut parts: Vec<Expr>) -> Expr {
    if parts.iter().any(|part| is_constant(part, false)) {
        return Expr::bool(false);
    }
    parts.retain(|part| !is_constant(part, true));
    Expr::and(parts)
}

fn simplify_or(mut branches: Vec<Expr>) -> Expr {
    if branches.iter().any(|branch| is_constant(branch, true)) {
        return Expr::bool(true);
    }
    branches.retain(|branch| !is_constant(branch, false));
    factor_common_parts(merge_equalities(branches))
}

/// Turns the branches `a = 1` and `a = 2` of an OR into `a IN (1, 2)`, which takes one lookup
/// however long it is.
fn merge_equalities(branches: Vec<Expr>) -> Vec<Expr> {
    let mut values_by_subject: IndexMap<Expr, Vec<Value>> = IndexMap::new();
    let mut other_branches = Vec::new();
    for branch in branches {
        if let Some((Comparison::Eq, subject, constant)) = branch.as_comparison()
            && let Some(value) = constant.as_literal()
        {
            values_by_subject
                .entry(subject.clone())
                .or_default()
                .push(value.clone());
        } else {
            other_branches.push(branch);
        }
    }

    let in_lists = values_by_subject
        .into_iter()
        .map(|(subject, values)| subject.in_values(values));
    in_lists.chain(other_branches).collect()
}

/// Turns the branches `a AND b` and `a AND c` of an OR into `a AND (b OR c)`. The common part is
/// often a join's only equality, which no later pass would find inside an OR.
fn factor_common_parts(branches: Vec<Expr>) -> Expr {
    let any_of = |branches: Vec<Vec<Expr>>| Expr::or(branches.into_iter().map(Expr::and).collect());
    let mut branches: Vec<Vec<Expr>> = branches
        .into_iter()
        .map(|branch| branch.split(&ScalarOp::And))
        .collect();
    if branches
        .first()
        .is_none_or(|first| first.len() >= MAX_FACTORED_PARTS)
    {
        return any_of(branches);
    }

    let mut factors = branches[0].clone();
    factors.retain(|part| branches.iter().all(|branch| branch.contains(part)));
    for branch in &mut branches {
        branch.retain(|part| !factors.contains(part));
    }

    // A branch with nothing left is true, and so is the whole OR: `a OR (a AND c)` is just `a`.
    if branches.iter().all(|branch| !branch.is_empty()) {
        factors.push(any_of(branches));
    }
    Expr::and(factors)
}
