//! Keeps a volatile call, such as `RAND()`, to one value for each row.
//!
//! Binding often repeats an operand: `x BETWEEN a AND b` becomes `x >= a AND x <= b`. If `x` is
//! volatile, its copies must agree. [`ScalarOp::DrawOnce`] sees to that within one expression, and the
//! binder computes a call that several expressions share into a column.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::kernel::CallId;
use super::{Expr, ExprKind, ScalarOp, evaluate, evaluate_all};
use crate::error::Result;
use crate::vector::{Batch, ColumnId, Vector};

impl Expr {
    /// Returns the call's id if the top of this expression is a volatile call.
    pub fn volatile_call_id(&self) -> Option<CallId> {
        match &self.kind {
            ExprKind::Call(ScalarOp::Kernel(kernel), _) if kernel.volatile => Some(kernel.call_id),
            _ => None,
        }
    }

    /// Lists a volatile call once for each time that evaluating this expression would run it.
    pub fn volatile_calls(&self) -> Vec<CallId> {
        let in_args = self.args().iter().flat_map(Self::volatile_calls);
        match self.as_call() {
            Some((ScalarOp::DrawOnce, _)) => in_args.unique().collect(),
            _ => in_args.chain(self.volatile_call_id()).collect(),
        }
    }

    /// Makes the copies of each volatile call in this expression agree, if it has any.
    pub fn drawing_once(self) -> Self {
        if self.volatile_calls().into_iter().all_unique() {
            return self;
        }
        let ty = self.ty;
        Self::call(ScalarOp::DrawOnce, vec![self], ty)
    }
}

/// Evaluates `exprs` so that the copies of a volatile call agree, within each and between them. A call
/// that is repeated is evaluated first, into a column of its own, which its copies then read.
pub fn evaluate_drawing_once(mut exprs: Vec<Expr>, mut batch: Batch) -> Result<Vec<Vector>> {
    let calls = exprs.iter().flat_map(Expr::volatile_calls);
    let repeated: BTreeSet<CallId> = calls.duplicates().collect();

    for call_id in repeated {
        // The new column's id is taken from the top of the range, where no query's ids reach.
        let column = ColumnId(u32::MAX - batch.ids.len() as u32);
        let mut call = None;
        for expr in &mut exprs {
            expr.rewrite(&mut |node| {
                if node.volatile_call_id() == Some(call_id) {
                    call = Some(std::mem::replace(node, Expr::column(column, node.ty)));
                }
            });
        }

        let values = evaluate(&call.expect("the call is in an expression"), &batch)?;
        batch = batch.with_columns([(column, values)]);
    }
    evaluate_all(&exprs, &batch)
}
