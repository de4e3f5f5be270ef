//! Builds the logical operators, and the conditional expressions CASE and COALESCE.

use crate::expr::{Comparison, Expr, ExprKind, ScalarOp};
use crate::types::Type;

impl Expr {
    /// Joins `conditions` with AND. The result is TRUE if there are none.
    pub fn and(conditions: Vec<Self>) -> Self {
        Self::connect(ScalarOp::And, conditions)
    }

    /// Joins `conditions` with OR. The result is FALSE if there are none.
    pub fn or(conditions: Vec<Self>) -> Self {
        Self::connect(ScalarOp::Or, conditions)
    }

    /// Makes one flat call of `connective`, into which nested calls of it are merged.
    fn connect(connective: ScalarOp, conditions: Vec<Self>) -> Self {
        let mut operands: Vec<Self> = conditions
            .into_iter()
            .flat_map(|condition| condition.into_condition().split(&connective))
            .collect();
        match operands.len() {
            0 => Self::bool(connective == ScalarOp::And),
            1 => operands.remove(0),
            _ => Self::call(connective, operands, Type::BOOL),
        }
    }

    /// Builds NOT. It is pushed inwards by De Morgan's laws, so that pruning and the optimizer see
    /// plain comparisons: `NOT (a < 1 OR b = 2)` becomes `a >= 1 AND b != 2`.
    pub fn negated(self) -> Self {
        let negate_each = |args: Vec<Self>| args.into_iter().map(Self::negated).collect();
        let condition = self.into_condition();
        match condition.kind {
            ExprKind::Call(ScalarOp::And, args) => Self::or(negate_each(args)),
            ExprKind::Call(ScalarOp::Or, args) => Self::and(negate_each(args)),
            // The AND of NOT's one operand is that operand.
            ExprKind::Call(ScalarOp::Not, args) => Self::and(args),
            ExprKind::Call(ScalarOp::Compare(comparison), args)
                if comparison != Comparison::NullSafeEq =>
            {
                Self::call(ScalarOp::Compare(comparison.opposite()), args, Type::BOOL)
            }
            _ => Self::call(ScalarOp::Not, vec![condition], Type::BOOL),
        }
    }

    /// Builds `self IS NULL`.
    pub fn null_test(self) -> Self {
        Self::call(ScalarOp::IsNull, vec![self], Type::BOOL)
    }

    /// Builds `self IS TRUE`, which is never NULL.
    pub fn true_test(self) -> Self {
        let condition = self.into_condition();
        Self::compare(Comparison::NullSafeEq, condition, Self::bool(true))
    }

    /// Returns the type that holds the values of all of `exprs`.
    pub fn common_type<'a>(exprs: impl IntoIterator<Item = &'a Self>) -> Type {
        exprs
            .into_iter()
            .fold(Type::Null, |ty, expr| ty.common_type(expr.ty))
    }

    /// Builds `CASE WHEN ... THEN ... ELSE otherwise END` from pairs of a condition and a result.
    pub fn case(branches: Vec<(Self, Self)>, otherwise: Self) -> Self {
        let results = branches.iter().map(|(_, result)| result);
        let ty = Self::common_type(results.chain([&otherwise]));

        let mut args = Vec::with_capacity(2 * branches.len() + 1);
        for (condition, result) in branches {
            args.push(condition.into_condition());
            args.push(result.cast(ty));
        }
        args.push(otherwise.cast(ty));
        Self::call(ScalarOp::Case, args, ty)
    }

    /// Builds an expression that is this one where `condition` holds, and NULL elsewhere. Unlike a
    /// CASE that a user writes, it keeps its type exactly.
    pub fn null_unless(self, condition: Self) -> Self {
        let ty = self.ty;
        let args = vec![condition.into_condition(), self, Self::null(ty)];
        Self::call(ScalarOp::Case, args, ty)
    }

    /// Builds `COALESCE(args)`.
    pub fn coalesce(args: Vec<Self>) -> Self {
        let ty = Self::common_type(&args);
        let args = args.into_iter().map(|arg| arg.cast(ty)).collect();
        Self::call(ScalarOp::Coalesce, args, ty)
    }
}
