//! Limit pushdown: tells the operators under a LIMIT that only their first rows are wanted. A sort
//! becomes a top-N sort, and each branch of a union gets a limit of its own. The LIMIT itself stays.
//!
//! A filter such as `ROW_NUMBER() OVER (...) <= 3` is a limit for each partition, and the window is told.

use crate::error::Result;
use crate::expr::{Comparison, Expr};
use crate::plan::{Limit, Operator, Plan, Query, Window, WindowFunction};

pub fn run(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        if let Operator::Limit(limit) = plan.operator
            && let Some(wanted) = limit.end()
        {
            push(&mut plan.inputs[0], wanted);
        }
        if let Operator::Filter(conditions) = &plan.operator
            && let Operator::Window(window) = &mut plan.inputs[0].operator
        {
            let bounds = conditions
                .iter()
                .filter_map(|condition| greatest_rank(condition, window));
            window.top = bounds.min();
        }
    });
    Ok(())
}

/// The greatest rank that passes `condition`, if it sets one, and `window` can do without later rows.
fn greatest_rank(condition: &Expr, window: &Window) -> Option<usize> {
    let mut functions = window.calls.iter().map(|column| &column.call.function);
    let only_ranks = functions
        .all(|function| matches!(function, WindowFunction::RowNumber | WindowFunction::Rank));
    let (comparison, rank, bound) = condition.as_comparison()?;
    let tests_a_rank = window
        .calls
        .iter()
        .any(|column| rank.as_column() == Some(column.id));
    if !only_ranks || !tests_a_rank || window.order.is_empty() {
        return None;
    }

    let bound = usize::try_from(bound.as_literal()?.as_i64()?).ok()?;
    match comparison {
        Comparison::Eq | Comparison::Le => Some(bound.max(1)),
        Comparison::Lt => Some(bound.max(2) - 1),
        _ => None,
    }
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
