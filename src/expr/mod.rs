//! Typed expressions and their evaluation, a batch at a time.
//!
//! The constructors in `build` apply MySQL's conversion rules and insert every cast, so a kernel
//! always sees operands of the encoding that it expects.

mod arithmetic;
mod build;
mod cast;
mod compare;
mod display;
mod eval;
mod kernel;
mod like;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::types::{Type, Value};
use crate::vector::ColumnId;

pub use arithmetic::Arithmetic;
pub use cast::{CastMode, Flaw, FlawKind, convert};
pub use compare::{Comparison, InList, compare_vectors};
pub use eval::{evaluate, evaluate_all, filter, narrow};
pub use kernel::{Kernel, Output, Row};
pub use like::Pattern;

pub type ColumnSet = BTreeSet<ColumnId>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub kind: Kind,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Column(ColumnId),
    Literal(Value),
    Call(Op, Vec<Expr>),
}

/// The operations that the optimizer reasons about. All other functions are kernels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    And,
    Or,
    Not,
    IsNull,
    Compare(Comparison),
    In(Arc<InList>),
    /// The text and the pattern, with this escape character.
    Like(char),
    /// Pairs of a condition and a result, then the result when none holds.
    Case,
    Coalesce,
    Cast(CastMode),
    Arithmetic(Arithmetic),
    Kernel(Arc<Kernel>),
}

impl Expr {
    pub fn column(id: ColumnId, ty: Type) -> Self {
        Self {
            kind: Kind::Column(id),
            ty,
        }
    }

    pub fn literal(value: Value, ty: Type) -> Self {
        Self {
            kind: Kind::Literal(value),
            ty,
        }
    }

    pub fn null(ty: Type) -> Self {
        Self::literal(Value::Null, ty)
    }

    pub fn int(value: i64) -> Self {
        Self::literal(Value::int(value), Type::BIGINT)
    }

    pub fn bool(value: bool) -> Self {
        Self::literal(Value::int(value), Type::BOOL)
    }

    pub fn text(text: &str) -> Self {
        Self::literal(Value::text(text), Type::TEXT)
    }

    pub fn call(op: Op, args: Vec<Self>, ty: Type) -> Self {
        Self {
            kind: Kind::Call(op, args),
            ty,
        }
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        match self.kind {
            Kind::Column(id) => Some(id),
            _ => None,
        }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Literal(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_call(&self) -> Option<(&Op, &[Self])> {
        match &self.kind {
            Kind::Call(op, args) => Some((op, args)),
            _ => None,
        }
    }

    pub fn as_comparison(&self) -> Option<(Comparison, &Self, &Self)> {
        match self.as_call()? {
            (Op::Compare(comparison), [left, right]) => Some((*comparison, left, right)),
            _ => None,
        }
    }

    pub fn args(&self) -> &[Self] {
        self.as_call().map_or(&[], |(_, args)| args)
    }

    /// Whether `test` holds for this expression or any part of it.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || self.args().iter().any(|arg| arg.any(test))
    }

    pub fn size(&self) -> usize {
        1 + self.args().iter().map(Self::size).sum::<usize>()
    }

    /// Changes each part, the innermost first.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Self)) {
        if let Kind::Call(_, args) = &mut self.kind {
            args.iter_mut().for_each(|arg| arg.rewrite(change));
        }
        change(self);
    }

    /// Replaces each column for which `replacement` gives an expression.
    pub fn substitute(&mut self, mut replacement: impl FnMut(ColumnId, Type) -> Option<Self>) {
        self.rewrite(&mut |part| {
            if let Some(new) = part.as_column().and_then(|id| replacement(id, part.ty)) {
                *part = new;
            }
        });
    }

    pub fn add_columns(&self, columns: &mut ColumnSet) {
        columns.extend(self.as_column());
        self.args().iter().for_each(|arg| arg.add_columns(columns));
    }

    pub fn columns(&self) -> ColumnSet {
        let mut columns = ColumnSet::new();
        self.add_columns(&mut columns);
        columns
    }

    pub fn uses_any(&self, columns: &ColumnSet) -> bool {
        self.any(&mut |part| part.as_column().is_some_and(|id| columns.contains(&id)))
    }

    pub fn uses_only(&self, columns: &ColumnSet) -> bool {
        !self.any(&mut |part| part.as_column().is_some_and(|id| !columns.contains(&id)))
    }

    /// Whether evaluating it twice may give two answers.
    pub fn is_volatile(&self) -> bool {
        self.any(
            &mut |part| matches!(&part.kind, Kind::Call(Op::Kernel(kernel), _) if kernel.volatile),
        )
    }

    /// Whether some row could make it raise an error, so that it must not see rows ruled out.
    pub fn may_fail(&self) -> bool {
        self.any(&mut |part| match &part.kind {
            Kind::Call(Op::Arithmetic(_) | Op::Kernel(_), _) => true,
            Kind::Call(Op::Cast(_), _) => part.ty == Type::Json,
            _ => false,
        })
    }

    /// Whether its only values are 0, 1 and NULL.
    pub fn is_condition(&self) -> bool {
        use Op::{And, Compare, In, IsNull, Like, Not, Or};
        matches!(
            self.kind,
            Kind::Call(And | Or | Not | IsNull | Compare(_) | In(_) | Like(_), _)
        )
    }

    /// Whether it is NULL whenever all of `columns` are.
    pub fn is_null_with(&self, columns: &ColumnSet) -> bool {
        let null = |arg: &Self| arg.is_null_with(columns);
        match &self.kind {
            Kind::Column(id) => columns.contains(id),
            Kind::Literal(value) => value.is_null(),
            Kind::Call(Op::And | Op::Or | Op::Coalesce, args) => args.iter().all(null),
            Kind::Call(op, args) => op.is_strict() && args.iter().any(null),
        }
    }

    /// The value of an expression that needs no row, unless evaluating it fails.
    pub fn constant(&self) -> Option<Value> {
        match &self.kind {
            Kind::Literal(value) => Some(value.clone()),
            _ if self.any(&mut |part| part.as_column().is_some()) || self.is_volatile() => None,
            _ => eval::evaluate_once(self).ok(),
        }
    }

    /// The value of an expression that has no columns.
    pub fn value(&self) -> crate::error::Result<Value> {
        eval::evaluate_once(self)
    }

    /// The parts that are joined by `connective`, which is `And` or `Or`.
    pub fn split(self, connective: &Op) -> Vec<Self> {
        match self.kind {
            Kind::Call(op, args) if op == *connective => args
                .into_iter()
                .flat_map(|arg| arg.split(connective))
                .collect(),
            _ => vec![self],
        }
    }
}

impl Op {
    /// Whether any NULL operand makes the result NULL.
    pub fn is_strict(&self) -> bool {
        match self {
            Self::And | Self::Or | Self::IsNull | Self::Case | Self::Coalesce => false,
            Self::Compare(comparison) => *comparison != Comparison::NullSafeEq,
            Self::Kernel(kernel) => kernel.strict,
            Self::Not | Self::In(_) | Self::Like(_) | Self::Cast(_) | Self::Arithmetic(_) => true,
        }
    }
}
