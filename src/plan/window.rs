//! Window functions and their frames.

use super::{AggregateFunction, SortKey};
use crate::expr::Expr;
use crate::types::Type;
use crate::vector::ColumnId;

/// Adds a column for each of some window calls that share one PARTITION BY and one ORDER BY.
#[derive(Clone, Debug)]
pub struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub calls: Vec<WindowColumn>,
    /// When this is set, a filter above drops the rows whose rank in their partition is greater.
    pub top: Option<usize>,
}

/// A column, and the window call that gives its values.
#[derive(Clone, Debug)]
pub struct WindowColumn {
    pub id: ColumnId,
    pub call: WindowCall,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WindowCall {
    pub function: WindowFunction,
    pub args: Vec<Expr>,
    /// Where each row's frame starts, and where it ends.
    pub frame: [FrameEdge; 2],
    /// The type of the result.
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
    /// LEAD, or with a negative distance LAG: the first argument in the row that is this far
    /// ahead, or the second argument if the partition has no such row.
    Lead(i64),
    /// The value at this position in the frame, counted from 0. FIRST_VALUE is position 0.
    NthValue(usize),
    LastValue,
    Aggregate(AggregateFunction),
    /// An item of a select list that assigns user variables, as in `SELECT @n := @n + 1`. The
    /// window's calls are then all of this kind, and are evaluated in order, one row at a time.
    Sequential {
        /// The assignments that give the variables their values before the first row.
        initializers: Vec<Expr>,
    },
}

/// One end of a window frame, relative to the current row.
#[derive(Clone, Debug, PartialEq)]
pub enum FrameEdge {
    /// UNBOUNDED PRECEDING or FOLLOWING: the edge of the partition.
    Unbounded,
    /// ROWS: this many rows ahead, or behind if it is negative.
    Rows(i64),
    /// RANGE CURRENT ROW: the edge of the rows that tie with the current row.
    Peers,
    /// RANGE with an offset: where `sort_key` reaches the current row's value of `bound`.
    Range { sort_key: Expr, bound: Expr },
}
