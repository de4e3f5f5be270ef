//! Puts conditions in the forms that the later passes look for.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::error::Result;
use crate::expr::{Comparison, Expr, Kind, Op};
use crate::plan::{Join, JoinKind, Operator, Plan, Query};
use crate::types::Value;

pub fn run(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        plan.operator.exprs_mut().for_each(|expr| expr.rewrite(&mut simplify));
        let is_unit = |input: &Plan| matches!(&input.operator, Operator::Values(values) if values.rows.rows == 1 && values.rows.ids.is_empty());
        if let Operator::Join(Join { kind: JoinKind::Inner, conditions, .. }) = &mut plan.operator
            && let Some(unit) = plan.inputs.iter().position(is_unit)
        {
            *plan = plan.inputs[1 - unit].take().filter(std::mem::take(conditions));
        }
    });
    Ok(())
}

/// Simplifies the top of an expression whose parts are simple already.
pub fn simplify(expr: &mut Expr) {
    let Kind::Call(op, args) = &mut expr.kind else {
        return;
    };
    match op {
        _ if args.iter().all(|arg| arg.as_literal().is_some()) => *expr = expr.clone().folded(),
        // The constant goes on the right.
        Op::Compare(comparison) if args[0].as_literal().is_some() => {
            *comparison = comparison.mirrored();
            args.swap(0, 1);
        }
        Op::And => {
            *expr = connect(std::mem::take(args), false).map_or(Expr::bool(false), Expr::and)
        }
        Op::Or => {
            *expr = connect(std::mem::take(args), true)
                .map_or(Expr::bool(true), |args| factor(merge_equalities(args)))
        }
        _ => {}
    }
}

/// The operands that are left to decide; `None` if a constant is `decisive`.
fn connect(args: Vec<Expr>, decisive: bool) -> Option<Vec<Expr>> {
    let is = |arg: &Expr, value: bool| arg.as_literal() == Some(&Value::int(value));
    (!args.iter().any(|arg| is(arg, decisive)))
        .then(|| args.into_iter().filter(|arg| !is(arg, !decisive)).collect())
}

/// `a = 1 OR a = 2` is `a IN (1, 2)`, which costs the same however long it is.
fn merge_equalities(args: Vec<Expr>) -> Vec<Expr> {
    let (mut lists, mut others) = (IndexMap::<Expr, Vec<Value>>::new(), Vec::new());
    for arg in args {
        match arg.as_comparison() {
            Some((
                Comparison::Eq,
                subject,
                Expr {
                    kind: Kind::Literal(value),
                    ..
                },
            )) => {
                lists
                    .entry(subject.clone())
                    .or_default()
                    .push(value.clone());
            }
            _ => others.push(arg),
        }
    }
    lists
        .into_iter()
        .map(|(subject, values)| subject.in_values(values))
        .chain(others)
        .collect()
}

/// `(a AND b) OR (a AND c)` is `a AND (b OR c)`. The `a` is often a join's only equality.
fn factor(args: Vec<Expr>) -> Expr {
    let branches = args
        .into_iter()
        .map(|arg| arg.split(&Op::And))
        .collect_vec();
    let Some(first) = branches.first().filter(|first| first.len() < 100) else {
        return Expr::or(branches.into_iter().map(Expr::and).collect());
    };
    let common = first
        .iter()
        .filter(|part| branches.iter().all(|branch| branch.contains(part)))
        .cloned()
        .collect_vec();
    let rests = branches
        .into_iter()
        .map(|branch| {
            branch
                .into_iter()
                .filter(|part| !common.contains(part))
                .collect_vec()
        })
        .collect_vec();
    let rest = rests
        .iter()
        .all(|rest| !rest.is_empty())
        .then(|| Expr::or(rests.into_iter().map(Expr::and).collect()));
    Expr::and(common.into_iter().chain(rest).collect())
}
