//! GROUP BY, and the aggregate functions that the executor computes.

use super::{Projection, QueryColumns, SortKey};
use crate::expr::Expr;
use crate::types::{Type, Value};
use crate::vector::ColumnId;

/// Groups its input's rows by `keys`, and gives one row for each group: its keys and its `calls`.
#[derive(Clone, Debug)]
pub struct Aggregate {
    pub keys: Vec<Projection>,
    pub calls: Vec<AggregateColumn>,
    /// It is the first phase of a two-phase aggregation. It may then give a group more than once,
    /// and it gives no row for an empty input, since the second phase makes up for both.
    pub partial: bool,
}

impl Aggregate {
    /// Whether it is an aggregate with no GROUP BY, which gives one row even for an empty input.
    pub fn is_scalar(&self) -> bool {
        self.keys.is_empty() && !self.partial
    }

    /// The aggregate that combines this one's partial results, if all of its calls allow one. Both
    /// phases give their results under the same column ids.
    pub fn second_phase(&self) -> Option<Self> {
        let mut calls = Vec::new();
        for AggregateColumn { id, call } in &self.calls {
            calls.push(AggregateColumn {
                id: *id,
                call: call.second_phase(*id)?,
            });
        }
        Some(Self {
            keys: self.keys.iter().map(Projection::passed_on).collect(),
            calls,
            partial: false,
        })
    }

    /// The columns that it gives: its keys, and then its calls.
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        let keys = self.keys.iter().map(|key| key.id);
        keys.chain(self.calls.iter().map(|column| column.id))
    }
}

/// The first phase of `GROUP BY ... WITH ROLLUP`. It groups its input by all the keys, then groups those
/// groups by all but the last key, and so on down to none. So only the first step reads every row.
///
/// Each task does that for its own rows, and an ordinary aggregate above combines their results.
#[derive(Clone, Debug)]
pub struct Rollup {
    /// The grouping by all the keys. In a row that is grouped by fewer, the others are NULL.
    pub finest: Aggregate,
    /// The column that has the number of keys by which a row is grouped.
    pub length: ColumnId,
}

/// Aggregate calls, each split in two.
pub struct SplitCalls {
    /// These compute partial results, in new columns.
    pub lower: Vec<AggregateColumn>,
    /// These combine the partial results, in the columns of the original calls.
    pub upper: Vec<AggregateColumn>,
}

/// Splits each of `calls` in two, or gives `None` if one of them cannot run in two phases.
pub fn split_calls(calls: &[AggregateColumn], columns: &mut QueryColumns) -> Option<SplitCalls> {
    let mut lower = Vec::new();
    let mut upper = Vec::new();
    for AggregateColumn { id, call } in calls {
        let partial = columns.add(call.ty);
        upper.push(AggregateColumn {
            id: *id,
            call: call.second_phase(partial)?,
        });
        lower.push(AggregateColumn {
            id: partial,
            call: call.clone(),
        });
    }
    Some(SplitCalls { lower, upper })
}

/// A column, and the aggregate call that gives its values.
#[derive(Clone, Debug)]
pub struct AggregateColumn {
    pub id: ColumnId,
    pub call: AggregateCall,
}

/// The aggregate functions that have an accumulator in the executor. SQL's other aggregates, such
/// as AVG, the variances and the JSON aggregates, are bound as expressions over these.
///
/// All but `AnyValue` ignore a row in which an argument is NULL.
#[derive(Clone, Debug, PartialEq)]
pub enum AggregateFunction {
    Count,
    /// The second phase of `Count`. It is a sum that is 0, and not NULL, for no rows.
    SumOfCounts,
    Sum,
    Min,
    Max,
    /// The value in the group's first row, even if that is NULL.
    AnyValue,
    BitAnd,
    BitOr,
    BitXor,
    GroupConcat {
        separator: Vec<u8>,
        max_bytes: usize,
    },
}

impl AggregateFunction {
    /// The function's name in EXPLAIN.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Sum | Self::SumOfCounts => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::AnyValue => "any_value",
            Self::BitAnd => "bit_and",
            Self::BitOr => "bit_or",
            Self::BitXor => "bit_xor",
            Self::GroupConcat { .. } => "group_concat",
        }
    }

    /// The function's result for a group that has no value to aggregate.
    pub fn value_for_no_rows(&self) -> Value {
        match self {
            Self::Count | Self::SumOfCounts | Self::BitOr | Self::BitXor => Value::int(0),
            Self::BitAnd => Value::int(u64::MAX),
            Self::Sum | Self::Min | Self::Max | Self::AnyValue | Self::GroupConcat { .. } => {
                Value::Null
            }
        }
    }

    /// The function that combines this one's results for several parts of a group into the result
    /// for the whole group. A function that has none must see all of a group's rows in one task.
    fn combining_function(&self) -> Option<Self> {
        match self {
            Self::Count => Some(Self::SumOfCounts),
            Self::SumOfCounts
            | Self::Sum
            | Self::Min
            | Self::Max
            | Self::AnyValue
            | Self::BitAnd
            | Self::BitOr
            | Self::BitXor => Some(self.clone()),
            Self::GroupConcat { .. } => None,
        }
    }
}

/// An aggregate function with its arguments, as in `COUNT(DISTINCT x)`.
#[derive(Clone, Debug, PartialEq)]
pub struct AggregateCall {
    pub function: AggregateFunction,
    pub args: Vec<Expr>,
    pub distinct: bool,
    /// The ORDER BY inside GROUP_CONCAT.
    pub order: Vec<SortKey>,
    /// The type of the result.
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

    /// `ANY_VALUE(value)`.
    pub fn any_value(value: Expr) -> Self {
        let ty = value.ty;
        Self::new(AggregateFunction::AnyValue, vec![value], ty)
    }

    /// `COUNT(*)`.
    pub fn count_rows() -> Self {
        Self::new(AggregateFunction::Count, Vec::new(), Type::BIGINT)
    }

    /// The call that combines partial results of this one, which the column `partial` holds. It is
    /// `None` for a call that cannot run in two phases.
    pub fn second_phase(&self, partial: ColumnId) -> Option<Self> {
        // Two parts of a group may hold the same value, which DISTINCT must count once.
        if self.distinct {
            return None;
        }
        let function = self.function.combining_function()?;
        Some(Self::new(
            function,
            vec![Expr::column(partial, self.ty)],
            self.ty,
        ))
    }
}
