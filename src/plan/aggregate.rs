//! Functions of many rows: aggregates over groups, and window functions over frames.

use super::SortKey;
use crate::expr::Expr;
use crate::types::Type;
use crate::vector::ColumnId;

#[derive(Clone, Debug)]
pub struct Aggregate {
    pub keys: Vec<(ColumnId, Expr)>,
    pub calls: Vec<(ColumnId, AggregateCall)>,
    /// The first of two phases. It may give a group twice, and gives nothing for no rows.
    pub partial: bool,
}

impl Aggregate {
    pub fn always_gives_a_row(&self) -> bool {
        self.keys.is_empty() && !self.partial
    }
}

/// AVG, the variances and the JSON aggregates are bound as expressions over these.
#[derive(Clone, Debug, PartialEq)]
pub enum AggregateFunction {
    /// The rows in which no argument is NULL.
    Count,
    /// As `Sum`, and 0 for no rows: the second phase of `Count`.
    SumOfCounts,
    Sum,
    Min,
    Max,
    /// The group's first value.
    Any,
    BitAnd,
    BitOr,
    BitXor,
    Concat {
        separator: Vec<u8>,
        max_bytes: usize,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct AggregateCall {
    pub function: AggregateFunction,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub order: Vec<SortKey>,
    pub ty: Type,
}

impl AggregateCall {
    pub fn new(function: AggregateFunction, args: Vec<Expr>, ty: Type) -> Self {
        Self {
            function,
            args,
            distinct: false,
            order: Vec::new(),
            ty,
        }
    }

    pub fn any(value: Expr) -> Self {
        Self::new(AggregateFunction::Any, vec![value.clone()], value.ty)
    }

    pub fn count_rows() -> Self {
        Self::new(AggregateFunction::Count, Vec::new(), Type::BIGINT)
    }

    /// The call that combines partial results of this one, held in `column`, if any can.
    pub fn second_phase(&self, column: ColumnId) -> Option<Self> {
        let function = match &self.function {
            _ if self.distinct => return None,
            AggregateFunction::Concat { .. } => return None,
            AggregateFunction::Count => AggregateFunction::SumOfCounts,
            same => same.clone(),
        };
        Some(Self::new(
            function,
            vec![Expr::column(column, self.ty)],
            self.ty,
        ))
    }
}

#[derive(Clone, Debug)]
pub struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub calls: Vec<(ColumnId, WindowCall)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WindowCall {
    pub function: WindowFunction,
    pub args: Vec<Expr>,
    pub frame: [FrameEdge; 2],
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(usize),
    /// The first argument this many rows on, or else the second: LEAD and LAG.
    Shift(i64),
    /// The value at this place in the frame, counted from 0.
    Nth(usize),
    Last,
    Aggregate(AggregateFunction),
    /// Its argument, a row at a time and in turn with the other calls, which are all of this kind.
    /// The expressions first set the user variables that those read.
    InTurn(Vec<Expr>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum FrameEdge {
    Unbounded,
    /// This many rows on.
    Rows(i64),
    /// The rows that tie with the current one.
    Peers,
    /// Where the sort key, the first expression, reaches the current row's value of the second.
    Value(Expr, Expr),
}
