//! Temp tables: subqueries that are evaluated once, however many places read them.
//!
//! A CTE is normally bound anew at each use, and decorrelation may copy a part of the outer query.
//! Each copy is then optimized for its own reader. That is right only if all copies are sure to give
//! the same rows, which `RAND()` or a LIMIT among ties is not. Such copies are marked as [`Shared`],
//! and so are those of a CTE that is dear to compute.
//! The optimizer keeps one of them as a [`TempTable`], and puts a [`TempTableAccess`] in each one's
//! place. A temp table runs as a job that has several readers.

use super::{AggregateFunction, FrameEdge, Operator, Plan, Rollup, WindowCall, WindowFunction};
use crate::expr::Expr;
use crate::types::{Collation, Family, Type};
use crate::vector::ColumnId;

/// Marks its input as one of the copies of a subquery that must all give the same rows.
#[derive(Clone, Debug)]
pub struct Shared {
    /// All copies have the same key. It is a column id that is used for nothing else, which makes it
    /// unique in the query.
    pub key: ColumnId,
    /// The name for EXPLAIN, such as the CTE's.
    pub name: String,
    /// The columns that can be read above the mark. They correspond by position between the copies.
    pub columns: Vec<ColumnId>,
    /// The copies would give the same rows anyway, so they share a temp table only if that saves work.
    pub is_optional: bool,
}

/// A position in a query's list of temp tables.
pub type TempTableId = usize;

/// A subquery that runs once. Its plan may read the temp tables that come before it in the list.
#[derive(Clone, Debug)]
pub struct TempTable {
    pub plan: Plan,
    pub columns: Vec<ColumnId>,
    /// The number of [`TempTableAccess`] operators that read it.
    pub readers: usize,
}

/// The leaf that reads a temp table's rows.
#[derive(Clone, Debug)]
pub struct TempTableAccess {
    pub table: TempTableId,
    pub name: String,
    pub columns: Vec<TempColumn>,
    /// The table's estimated rows, which are filled in before the reader's plan is optimized.
    pub table_rows: f64,
}

/// One reader's copy of a temp table's column. Each reader has ids of its own, so that two of them
/// can be joined.
#[derive(Clone, Copy, Debug)]
pub struct TempColumn {
    pub id: ColumnId,
    /// The column of the temp table's own plan.
    pub source: ColumnId,
    /// This is an estimate, which is filled in with the table's rows.
    pub distinct_values: f64,
}

/// How alike the rows of two runs must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sameness {
    /// Strings may differ as long as their collation calls them equal, as `'a'` and `'A'` may be.
    Equal,
    /// Strings must have the same bytes.
    Identical,
}

impl Plan {
    /// Whether two copies of this plan are sure to give the same rows, however each is optimized.
    pub fn is_repeatable(&self, sameness: Sameness) -> bool {
        // Every copy of a mark reads the same temp table.
        if let Operator::Shared(shared) = &self.operator
            && !shared.is_optional
        {
            return true;
        }
        self.operator.is_repeatable(sameness)
            && self
                .inputs
                .iter()
                .all(|input| input.is_repeatable(sameness))
    }

    /// Whether any operator of this plan calls a volatile function, such as `RAND()`.
    pub fn is_volatile(&self) -> bool {
        self.operator.exprs().any(Expr::is_volatile) || self.inputs.iter().any(Self::is_volatile)
    }

    /// Whether this plan reads the previous round of a recursion that is outside it. Its rows then
    /// change from round to round, so they cannot be kept in a temp table.
    pub fn reads_outer_work_table(&self) -> bool {
        match self.operator {
            Operator::WorkTable(_) => true,
            Operator::Recursion(_) => false,
            _ => self.inputs.iter().any(Self::reads_outer_work_table),
        }
    }
}

impl Operator {
    /// Whether the operator's rows depend only on which rows it is given: neither on their order, nor
    /// on chance.
    pub fn is_repeatable(&self, sameness: Sameness) -> bool {
        if self.exprs().any(Expr::is_volatile) {
            return false;
        }

        // Of the equal strings in a group, the result has whichever came first.
        let picks_a_spelling = |ty: Type| {
            sameness == Sameness::Identical && ty.is_string() && ty.collation() != Collation::Binary
        };

        match self {
            Self::Limit(_) => false,
            Self::Aggregate(aggregate)
            | Self::Rollup(Rollup {
                finest: aggregate, ..
            }) => {
                let mut calls = aggregate.calls.iter().map(|column| &column.call);
                let keys_are_exact = !aggregate
                    .keys
                    .iter()
                    .any(|key| picks_a_spelling(key.value.ty));
                keys_are_exact
                    && calls.all(|call| {
                        ignores_order(&call.function, call.ty) && !picks_a_spelling(call.ty)
                    })
            }
            Self::Window(window) => {
                let mut calls = window.calls.iter().map(|column| &column.call);
                calls.all(|call| treats_peers_alike(call) && !picks_a_spelling(call.ty))
            }
            Self::Recursion(recursion) if recursion.distinct => {
                let anchor_values = &recursion.union.sources[0];
                !anchor_values.iter().any(|value| picks_a_spelling(value.ty))
            }
            _ => true,
        }
    }
}

/// Whether an aggregate with a result of type `ty` gives the same for its rows in any order.
fn ignores_order(function: &AggregateFunction, ty: Type) -> bool {
    match function {
        AggregateFunction::AnyValue | AggregateFunction::GroupConcat { .. } => false,
        // Floats are rounded after each addition.
        AggregateFunction::Sum => ty.family() != Family::Float,
        AggregateFunction::Count
        | AggregateFunction::SumOfCounts
        | AggregateFunction::Min
        | AggregateFunction::Max
        | AggregateFunction::BitAnd
        | AggregateFunction::BitOr
        | AggregateFunction::BitXor => true,
    }
}

/// Whether a window call gives the same for any order of the rows that tie in its ORDER BY.
fn treats_peers_alike(call: &WindowCall) -> bool {
    match &call.function {
        WindowFunction::Rank
        | WindowFunction::DenseRank
        | WindowFunction::PercentRank
        | WindowFunction::CumeDist => true,
        WindowFunction::Aggregate(function) => {
            let counts_rows = call
                .frame
                .iter()
                .any(|edge| matches!(edge, FrameEdge::Rows(_)));
            !counts_rows && ignores_order(function, call.ty)
        }
        WindowFunction::RowNumber
        | WindowFunction::Ntile(_)
        | WindowFunction::Lead(_)
        | WindowFunction::NthValue(_)
        | WindowFunction::LastValue
        | WindowFunction::Sequential { .. } => false,
    }
}
