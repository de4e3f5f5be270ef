//! The operators.

use super::{
    Aggregate, AggregateCall, Exchange, FileScan, FrameEdge, Join, JoinKind, Route, Scan, Values,
    Window, WindowCall,
};
use crate::expr::Expr;
use crate::vector::ColumnId;

#[derive(Clone, Debug)]
pub enum Operator {
    Scan(Scan),
    Values(Values),
    File(FileScan),
    Filter(Vec<Expr>),
    /// Adds columns to those of its input.
    Compute(Vec<(ColumnId, Expr)>),
    Join(Join),
    Aggregate(Aggregate),
    Window(Window),
    Sort(Sort),
    Limit(Limit),
    /// UNION ALL. The other set operations are aggregates and joins.
    Union(Union),
    /// Runs its second input on the rows last made, starting from its first, until none come.
    Recursion(Recursion),
    /// The rows last made by the recursion with this id.
    LastRows(ColumnId, Vec<ColumnId>),
    /// With keys, it merges sorted slices.
    ExchangeIn(Vec<SortKey>),
    ExchangeOut(Exchange),
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub value: Expr,
    pub descending: bool,
}

#[derive(Clone, Debug)]
pub struct Sort {
    pub keys: Vec<SortKey>,
    /// Only this many first rows are wanted.
    pub top: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub offset: usize,
    pub count: usize,
}

#[derive(Clone, Debug)]
pub struct Union {
    pub columns: Vec<ColumnId>,
    /// For each input, its value of each column.
    pub sources: Vec<Vec<Expr>>,
}

#[derive(Clone, Debug)]
pub struct Recursion {
    pub union: Union,
    /// Rows that were made before are dropped.
    pub distinct: bool,
    pub max_rounds: usize,
}

/// Lists an operator's expressions, once for reading and once for changing.
macro_rules! exprs {
    ($name:ident, $iter:ident $(, $mutable:tt)?) => {
        pub fn $name(&$($mutable)? self) -> impl Iterator<Item = &$($mutable)? Expr> {
            let mut all = Vec::new();
            match self {
                Self::Scan(Scan { filters: exprs, .. }) | Self::Filter(exprs) => all.extend(exprs),
                Self::Compute(columns) => all.extend(columns.$iter().map(|(_, value)| value)),
                Self::Join(Join { keys, conditions, test, .. }) => {
                    all.extend(keys.$iter().flat_map(|key| &$($mutable)? key.sides).chain(conditions).chain(test));
                }
                Self::Aggregate(Aggregate { keys, calls, .. }) => {
                    all.extend(keys.$iter().map(|(_, value)| value));
                    for (_, AggregateCall { args, order, .. }) in calls {
                        all.extend(args.$iter().chain(order.$iter().map(|key| &$($mutable)? key.value)));
                    }
                }
                Self::Window(Window { partition, order, calls }) => {
                    all.extend(partition.$iter().chain(order.$iter().map(|key| &$($mutable)? key.value)));
                    for (_, WindowCall { args, frame, .. }) in calls {
                        all.extend(args);
                        for edge in frame {
                            if let FrameEdge::Value(key, reach) = edge {
                                all.extend([key, reach]);
                            }
                        }
                    }
                }
                Self::Sort(Sort { keys, .. }) | Self::ExchangeIn(keys) => {
                    all.extend(keys.$iter().map(|key| &$($mutable)? key.value));
                }
                Self::Union(union) | Self::Recursion(Recursion { union, .. }) => all.extend(union.sources.$iter().flatten()),
                Self::ExchangeOut(Exchange { keys, .. }) => all.extend(keys),
                Self::Values(_) | Self::File(_) | Self::Limit(_) | Self::LastRows(..) => {}
            }
            all.into_iter()
        }
    };
}

impl Operator {
    exprs!(exprs, iter);
    exprs!(exprs_mut, iter_mut, mut);

    /// The columns that it brings into being.
    pub fn made_columns(&self) -> Vec<ColumnId> {
        fn ids<T>(pairs: &[(ColumnId, T)]) -> impl Iterator<Item = ColumnId> {
            pairs.iter().map(|(id, _)| *id)
        }
        match self {
            Self::Scan(scan) => ids(&scan.columns).chain(scan.row_id).collect(),
            Self::Values(values) => values.rows.ids.to_vec(),
            Self::File(file) => ids(&file.columns).collect(),
            Self::Compute(columns) => ids(columns).collect(),
            Self::Join(Join {
                kind: JoinKind::Mark(_, mark),
                ..
            }) => vec![*mark],
            Self::Aggregate(aggregate) => {
                ids(&aggregate.keys).chain(ids(&aggregate.calls)).collect()
            }
            Self::Window(window) => ids(&window.calls).collect(),
            Self::Union(union) | Self::Recursion(Recursion { union, .. }) => union.columns.clone(),
            Self::LastRows(_, columns) => columns.clone(),
            _ => Vec::new(),
        }
    }

    /// Its name in EXPLAIN, which is OceanBase's.
    pub fn name(&self) -> String {
        match self {
            Self::Scan(_) => "TABLE SCAN",
            Self::Values(_) => "EXPRESSION",
            Self::File(_) => "FILE SCAN",
            Self::Filter(_) => "FILTER",
            Self::Compute(_) => "COMPUTE",
            Self::Join(join) => return join.name(),
            Self::Aggregate(aggregate) if aggregate.keys.is_empty() => "SCALAR GROUP BY",
            Self::Aggregate(aggregate) if aggregate.calls.is_empty() => "HASH DISTINCT",
            Self::Aggregate(_) => "HASH GROUP BY",
            Self::Window(_) => "WINDOW FUNCTION",
            Self::Sort(Sort { top: Some(_), .. }) => "TOP-N SORT",
            Self::Sort(_) => "SORT",
            Self::Limit(_) => "LIMIT",
            Self::Union(_) => "UNION ALL",
            Self::Recursion(Recursion { distinct: true, .. }) => "RECURSIVE UNION DISTINCT",
            Self::Recursion(_) => "RECURSIVE UNION ALL",
            Self::LastRows(..) => "LAST ROWS",
            Self::ExchangeIn(order) if order.is_empty() => "EXCHANGE IN DISTR",
            Self::ExchangeIn(_) => "EXCHANGE IN MERGE SORT DISTR",
            Self::ExchangeOut(exchange) => match exchange.route {
                Route::Gather => "EXCHANGE OUT DISTR",
                Route::Broadcast => "EXCHANGE OUT DISTR (BROADCAST)",
                Route::Hash(_) => "EXCHANGE OUT DISTR (HASH)",
                Route::PartitionKey(_) => "EXCHANGE OUT DISTR (PKEY)",
            },
        }
        .into()
    }

    /// Whether EXPLAIN gives it a line. The others stand under their input's.
    pub fn has_line(&self) -> bool {
        !matches!(self, Self::Filter(_) | Self::Compute(_))
    }
}
