//! Checks that an optimizer pass has left the plan sound. Debug builds, and so the tests, run this
//! after every pass, which points a wrong rewrite out before it becomes a wrong answer.

use super::{JoinKey, Operator, Query, Side};
use crate::error::{Error, Result};
use crate::expr::Expr;

impl Query {
    /// Fails with an internal error that names `pass` if the plan breaks an invariant.
    pub fn validate(&self, pass: &str) -> Result<()> {
        let mut fault = None;

        let visible = self.plan.columns();
        let has_outputs = self
            .outputs
            .iter()
            .all(|output| visible.contains(&output.id));
        if !has_outputs || !self.plan.outer_columns().is_empty() {
            fault = Some("a column is read that nothing defines");
        }

        self.plan.visit(&mut |plan| {
            if let Some(found) = fault_in(&plan.operator) {
                fault = Some(found);
            }
        });

        match fault {
            Some(fault) => Err(Error::internal(format!("{fault}, after the pass '{pass}'"))),
            None => Ok(()),
        }
    }
}

fn fault_in(operator: &Operator) -> Option<&'static str> {
    if let Operator::Join(join) = operator {
        if join.lateral {
            return Some("a subquery is still correlated");
        }
        if join.keys.iter().any(mixes_encodings) {
            return Some("a join's keys differ in encoding");
        }
    }
    if operator
        .exprs()
        .any(|expr| expr.any(&mut compares_two_families))
    {
        return Some("a comparison lacks a cast");
    }
    None
}

fn mixes_encodings(key: &JoinKey) -> bool {
    key.side(Side::Left).ty.encoding() != key.side(Side::Right).ty.encoding()
}

fn compares_two_families(expr: &Expr) -> bool {
    expr.as_comparison()
        .is_some_and(|(_, left, right)| left.ty.family() != right.ty.family())
}
