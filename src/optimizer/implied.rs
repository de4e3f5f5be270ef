//! Derives conditions that others imply. They change no answer, but they can be pushed to places
//! that the originals cannot reach.

use std::collections::HashMap;

use indexmap::IndexSet;
use itertools::Itertools;

use super::simplify::simplify;
use crate::expr::{ColumnSet, Comparison, Expr, ScalarOp};

/// The one column that `condition` compares with constants, if it does nothing else. Equal values of
/// that column pass or fail such a condition alike.
pub fn tested_column(condition: &Expr) -> Option<&Expr> {
    let subject = match condition.as_call()? {
        (ScalarOp::Compare(_), [subject, value]) if value.as_literal().is_some() => subject,
        (ScalarOp::In(_), [subject]) => subject,
        (ScalarOp::Or | ScalarOp::And | ScalarOp::Not, args) => {
            args.iter().map(tested_column).all_equal_value().ok()??
        }
        _ => return None,
    };
    subject.as_column().is_some().then_some(subject)
}

/// The transitive closure of `facts` over their equalities, less the facts themselves. From `a = b`
/// and `a < 5` it derives `b < 5`, which may prune the partitions of `b`'s table.
pub fn transitive_conditions(facts: &[&Expr]) -> Vec<Expr> {
    let mut equated: HashMap<&Expr, Vec<&Expr>> = HashMap::new();
    for fact in facts {
        if let Some((Comparison::Eq, left, right)) = fact.as_comparison()
            && left.as_column().is_some()
            && right.as_column().is_some()
        {
            equated.entry(left).or_default().push(right);
            equated.entry(right).or_default().push(left);
        }
    }

    // Restate each test of a column for every other column that equals it.
    let mut derived = Vec::new();
    for &fact in facts {
        let Some(column) = tested_column(fact) else {
            continue;
        };
        for equal in equal_columns(column, &equated) {
            let mut restated = fact.clone();
            restated.substitute(|_, _| Some(equal.clone()));
            if !facts.contains(&&restated) {
                derived.push(restated);
            }
        }
    }
    derived
}

/// The other columns that a chain of equalities ties to `column`, by breadth-first search.
fn equal_columns<'a>(
    column: &'a Expr,
    equated: &HashMap<&'a Expr, Vec<&'a Expr>>,
) -> impl Iterator<Item = &'a Expr> {
    let mut reached = IndexSet::from([column]);
    let mut visited = 0;
    while let Some(next) = reached.get_index(visited) {
        if let Some(neighbours) = equated.get(next) {
            reached.extend(neighbours);
        }
        visited += 1;
    }
    reached.into_iter().skip(1)
}

/// What an OR implies about `columns` alone. From `(a AND x) OR (b AND y)` it derives `a OR b`, where
/// only `a` and `b` are about those columns.
pub fn implied_by_or(condition: &Expr, columns: &ColumnSet) -> Option<Expr> {
    let (ScalarOp::Or, branches) = condition.as_call()? else {
        return None;
    };

    let mut weakened_branches = Vec::new();
    for branch in branches {
        // A part that may fail must not run before the parts that guard it.
        let mut parts = branch.clone().split(&ScalarOp::And);
        parts.retain(|part| part.uses_only(columns) && !part.may_fail());
        if parts.is_empty() {
            return None;
        }
        weakened_branches.push(Expr::and(parts));
    }

    let mut implied = Expr::or(weakened_branches);
    simplify(&mut implied);
    Some(implied)
}
