//! A check that a pass has left the plan whole.

use super::{Join, Operator, Query};
use crate::error::{Error, Result};
use crate::expr::Op;

impl Query {
    /// `after` names the pass, for the message.
    pub fn validate(&self, after: &str) -> Result<()> {
        let (visible, mut fault) = (self.plan.columns(), None);
        if !self.plan.outer_columns().is_empty()
            || self
                .outputs
                .iter()
                .any(|output| !visible.contains(&output.id))
        {
            fault = Some("a column is read that nothing makes");
        }
        self.plan.visit(&mut |plan| {
            let mut mixed = |part: &crate::expr::Expr| {
                matches!(part.as_call(), Some((Op::Compare(_), [a, b])) if a.ty.family() != b.ty.family())
            };
            match &plan.operator {
                Operator::Join(Join { lateral: true, .. }) => fault = Some("a subquery is still correlated"),
                Operator::Join(join) if join.keys.iter().any(|key| key.sides[0].ty.encoding() != key.sides[1].ty.encoding()) => {
                    fault = Some("a join's keys differ in encoding");
                }
                operator if operator.exprs().any(|expr| expr.any(&mut mixed)) => fault = Some("a comparison lacks a cast"),
                _ => {}
            }
        });
        fault.map_or(Ok(()), |fault| {
            Err(Error::internal(format!(
                "{fault}, after the pass '{after}'"
            )))
        })
    }
}
