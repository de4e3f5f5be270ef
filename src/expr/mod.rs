//! Typed scalar expressions, and their evaluation over a batch of rows at a time.
//!
//! The binder makes an [`Expr`] with the constructors in `build`. They apply MySQL's conversion
//! rules and insert every cast, so evaluation always finds operands in the encoding that it
//! expects. This file holds the tree itself, and the questions that the optimizer asks about one.
//!
//! | Module | Job |
//! |---|---|
//! | `build` | constructors that choose types and insert casts |
//! | `eval` | walks a tree over a batch, and gives a vector |
//! | `choose` | picks each row from one of two vectors, for the simplest CASE |
//! | `filter` | finds the rows of a batch that pass a list of conditions |
//! | `arithmetic`, `compare`, `like`, `cast` | the loops that run those operations on vectors |
//! | `kernel` | turns a closure over one row into such a loop, for all other scalar functions |
//! | `volatile`, `truncation` | one value of `RAND()` for a row; warnings for text that is no number |
//! | `interrupt` | stops a slow function at a timeout or a cancel |
//! | `display` | expressions as text, for EXPLAIN |

mod arithmetic;
mod build;
mod cast;
mod choose;
mod compare;
mod display;
mod eval;
mod filter;
mod interrupt;
mod kernel;
mod like;
mod truncation;
mod volatile;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::error::Result;
use crate::types::{MAX_PRECISION, Type, Value};
use crate::vector::ColumnId;

pub use arithmetic::ArithmeticOp;
pub use cast::{CastMode, ConversionError, ConversionErrorKind, convert};
pub use compare::{Comparison, InList, compare_vectors, rows_that_differ};
pub use eval::{evaluate, evaluate_all};
pub use filter::{filter, filter_rows};
pub use interrupt::Interrupt;
pub use kernel::{Arguments, CallId, Kernel, KernelOutput, KernelRow, VectorForm};
pub use like::LikePattern;
pub use truncation::Truncations;
pub use volatile::evaluate_drawing_once;

/// A set of columns, in the order of their ids.
pub type ColumnSet = BTreeSet<ColumnId>;

/// A scalar expression: a tree in which every node knows the SQL type of its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
}

/// What one node of an expression is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    Column(ColumnId),
    Literal(Value),
    /// An operation and its arguments.
    Call(ScalarOp, Vec<Expr>),
}

/// The operation of a call. Those that the optimizer reasons about have a variant each, and all
/// other functions are kernels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ScalarOp {
    /// The conjunction of any number of conditions.
    And,
    /// The disjunction of any number of conditions.
    Or,
    Not,
    IsNull,
    Compare(Comparison),
    /// Tests its one argument against a list of constants.
    In(Arc<InList>),
    /// LIKE with this escape character. The arguments are the text and the pattern.
    Like(char),
    /// The arguments are pairs of a condition and a result, followed by the ELSE result.
    Case,
    Coalesce,
    /// Converts its one argument to the type of the call.
    Cast(CastMode),
    /// A cast from text to a number, which reports any text that is not one.
    WatchedCast(CastMode, Arc<Truncations>),
    /// Gives its one argument, in which all the copies of a volatile call get the same value.
    DrawOnce,
    Arithmetic(ArithmeticOp),
    Kernel(Arc<Kernel>),
}

impl ScalarOp {
    /// Whether the operation is strict, which means that any NULL operand makes the result NULL.
    pub fn is_strict(&self) -> bool {
        match self {
            Self::And | Self::Or | Self::IsNull | Self::Case | Self::Coalesce | Self::DrawOnce => {
                false
            }
            Self::Compare(comparison) => *comparison != Comparison::NullSafeEq,
            Self::Kernel(kernel) => kernel.strict,
            Self::Not
            | Self::In(_)
            | Self::Like(_)
            | Self::Cast(_)
            | Self::WatchedCast(..)
            | Self::Arithmetic(_) => true,
        }
    }
}

/// These constructors make one node as they are told. They check nothing and insert no casts.
impl Expr {
    pub fn column(id: ColumnId, ty: Type) -> Self {
        Self {
            kind: ExprKind::Column(id),
            ty,
        }
    }

    pub fn literal(value: Value, ty: Type) -> Self {
        Self {
            kind: ExprKind::Literal(value),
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

    /// Makes a call whose `args` already have the encodings that `op` expects.
    pub fn call(op: ScalarOp, args: Vec<Self>, ty: Type) -> Self {
        Self {
            kind: ExprKind::Call(op, args),
            ty,
        }
    }
}

/// These methods take a tree apart, walk it and change it.
impl Expr {
    pub fn as_column(&self) -> Option<ColumnId> {
        match self.kind {
            ExprKind::Column(id) => Some(id),
            _ => None,
        }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        match &self.kind {
            ExprKind::Literal(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_call(&self) -> Option<(&ScalarOp, &[Self])> {
        match &self.kind {
            ExprKind::Call(op, args) => Some((op, args)),
            _ => None,
        }
    }

    /// Returns the operator and the left and right operands, if this is a comparison.
    pub fn as_comparison(&self) -> Option<(Comparison, &Self, &Self)> {
        match self.as_call()? {
            (ScalarOp::Compare(comparison), [left, right]) => Some((*comparison, left, right)),
            _ => None,
        }
    }

    /// Returns the arguments of a call. A column or a literal has none.
    pub fn args(&self) -> &[Self] {
        match &self.kind {
            ExprKind::Call(_, args) => args,
            ExprKind::Column(_) | ExprKind::Literal(_) => &[],
        }
    }

    /// Whether `test` holds for this node or for any node below it.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || self.args().iter().any(|arg| arg.any(test))
    }

    /// Counts the nodes of the tree.
    pub fn size(&self) -> usize {
        1 + self.args().iter().map(Self::size).sum::<usize>()
    }

    /// Calls `change` on every node, bottom-up. What `change` puts in a node's place is not
    /// visited.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Self)) {
        if let ExprKind::Call(_, args) = &mut self.kind {
            for arg in args {
                arg.rewrite(change);
            }
        }
        change(self);
    }

    /// Replaces each column for which `replacement` returns an expression.
    pub fn substitute(&mut self, mut replacement: impl FnMut(ColumnId, Type) -> Option<Self>) {
        self.rewrite(&mut |node| {
            if let Some(id) = node.as_column()
                && let Some(new) = replacement(id, node.ty)
            {
                *node = new;
            }
        });
    }

    /// Splits the expression at `connective`, which is `And` or `Or`. For example,
    /// `a AND (b AND c)` splits at `And` into `[a, b, c]`.
    pub fn split(self, connective: &ScalarOp) -> Vec<Self> {
        match self.kind {
            ExprKind::Call(op, args) if op == *connective => args
                .into_iter()
                .flat_map(|arg| arg.split(connective))
                .collect(),
            _ => vec![self],
        }
    }
}

/// These methods tell what an expression reads and how it behaves.
impl Expr {
    /// Adds the columns that the expression reads to `columns`.
    pub fn add_columns(&self, columns: &mut ColumnSet) {
        if let Some(id) = self.as_column() {
            columns.insert(id);
        }
        for arg in self.args() {
            arg.add_columns(columns);
        }
    }

    /// Returns the columns that the expression reads.
    pub fn columns(&self) -> ColumnSet {
        let mut columns = ColumnSet::new();
        self.add_columns(&mut columns);
        columns
    }

    /// Whether the expression reads at least one of `columns`.
    pub fn uses_any(&self, columns: &ColumnSet) -> bool {
        self.any(&mut |node| node.as_column().is_some_and(|id| columns.contains(&id)))
    }

    /// Whether the expression reads no column outside `columns`.
    pub fn uses_only(&self, columns: &ColumnSet) -> bool {
        !self.any(&mut |node| node.as_column().is_some_and(|id| !columns.contains(&id)))
    }

    /// Whether evaluating the expression twice may give two answers, as `RAND()` does.
    pub fn is_volatile(&self) -> bool {
        self.any(&mut |node| node.volatile_call_id().is_some())
    }

    /// Whether the expression must be evaluated just where it is, on just the rows that get there.
    pub fn is_pinned(&self) -> bool {
        self.any(&mut |node| match &node.kind {
            ExprKind::Call(ScalarOp::Kernel(kernel), _) => kernel.volatile || kernel.pinned,
            _ => false,
        })
    }

    /// Whether anything but its result would show for which rows the expression was evaluated, as a
    /// warning or a variable's new value would.
    pub fn has_effects(&self) -> bool {
        let mut may_warn =
            |node: &Self| matches!(node.kind, ExprKind::Call(ScalarOp::WatchedCast(..), _));
        self.is_pinned() || self.any(&mut may_warn)
    }

    /// Whether some row could make the expression raise an error. Such an expression must not be
    /// moved to where it would see rows that the query has ruled out.
    pub fn may_fail(&self) -> bool {
        self.any(&mut |node| match &node.kind {
            ExprKind::Call(ScalarOp::Arithmetic(_) | ScalarOp::Kernel(_), _) => true,
            ExprKind::Call(ScalarOp::Cast(_), _) => {
                node.ty == Type::Json || node.reads_text_as_number()
            }
            _ => false,
        })
    }

    /// Works like [`Self::may_fail`], but knows that a decimal whose type has digits to spare cannot overflow.
    pub fn may_fail_within_types(&self) -> bool {
        let has_spare_digits = matches!(self.ty, Type::Decimal { .. })
            && self.ty.whole_digits() + self.ty.stored_scale() < MAX_PRECISION;
        match self.as_call() {
            Some((ScalarOp::Arithmetic(_), args)) if has_spare_digits => {
                args.iter().any(Self::may_fail_within_types)
            }
            Some((ScalarOp::Cast(_), [arg])) if has_spare_digits && arg.ty.is_number() => {
                arg.may_fail_within_types()
            }
            _ => self.may_fail(),
        }
    }

    /// Whether this is a logical operation or a predicate, whose only values are 0, 1 and NULL.
    pub fn is_condition(&self) -> bool {
        use ScalarOp::{And, Compare, In, IsNull, Like, Not, Or};
        matches!(
            self.kind,
            ExprKind::Call(And | Or | Not | IsNull | Compare(_) | In(_) | Like(_), _)
        )
    }

    /// Whether the expression is sure to be NULL in a row where all of `columns` are NULL, such as
    /// a row that an outer join has padded.
    pub fn propagates_nulls_of(&self, columns: &ColumnSet) -> bool {
        let is_null = |arg: &Self| arg.propagates_nulls_of(columns);
        match &self.kind {
            ExprKind::Column(id) => columns.contains(id),
            ExprKind::Literal(value) => value.is_null(),
            ExprKind::Call(ScalarOp::And | ScalarOp::Or | ScalarOp::Coalesce, args) => {
                args.iter().all(is_null)
            }
            ExprKind::Call(op, args) => op.is_strict() && args.iter().any(is_null),
        }
    }

    /// Returns the value that the expression has for every row. The result is `None` if the
    /// expression reads a column, is volatile, or raises an error or a warning.
    pub fn constant_value(&self) -> Option<Value> {
        if let Some(value) = self.as_literal() {
            return Some(value.clone());
        }
        let reads_column = self.any(&mut |node| node.as_column().is_some());
        if reads_column || self.is_volatile() {
            return None;
        }

        // A warning must not be folded away in silence, so here it counts as an error.
        if self.any(&mut Self::reads_text_as_number) {
            let truncations = Arc::new(Truncations::default());
            truncations.make_errors();
            let mut watched = self.clone();
            watched.watch_casts(&truncations);
            return watched.evaluate_once().ok();
        }
        self.evaluate_once().ok()
    }

    /// Evaluates an expression that reads no columns. It may be volatile.
    pub fn evaluate_once(&self) -> Result<Value> {
        eval::evaluate_without_columns(self)
    }
}
