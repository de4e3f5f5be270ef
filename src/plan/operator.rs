//! The kinds of operator, and what is common to them all: their expressions, columns and names.

use super::{
    Aggregate, Exchange, FileScan, FrameEdge, Join, JoinKind, LockAction, PxOperator, Rollup,
    Route, RowLocks, Scan, Shared, TempTableAccess, Values, Window, Write,
};
use crate::expr::Expr;
use crate::vector::ColumnId;

/// What one node of a plan does.
#[derive(Clone, Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "a plan has few nodes, and many of them are scans"
)]
pub enum Operator {
    Scan(Scan),
    Values(Values),
    File(FileScan),
    /// Keeps the rows for which all of these conditions hold.
    Filter(Vec<Expr>),
    /// Adds these columns to those of its input.
    Compute(Vec<Projection>),
    Join(Join),
    Aggregate(Aggregate),
    Rollup(Rollup),
    Window(Window),
    Sort(Sort),
    Limit(Limit),
    /// UNION ALL. The other set operations are planned as aggregates and joins.
    Union(Union),
    Recursion(Recursion),
    WorkTable(WorkTable),
    /// It exists only until the optimizer has made the temp tables.
    Shared(Shared),
    TempTableAccess(TempTableAccess),
    /// Reads the slices that a child job wrote. With sort keys, it merges slices that are sorted.
    ExchangeIn(Vec<SortKey>),
    /// Writes its input's rows to slices, for the parent job to read.
    ExchangeOut(Exchange),
    Write(Write),
    Lock(RowLocks),
    Px(PxOperator),
}

/// A column, and the expression that gives its values.
#[derive(Clone, Debug)]
pub struct Projection {
    pub id: ColumnId,
    pub value: Expr,
}

impl Projection {
    /// The expression that `projections` give to the column `id`, if they define it.
    pub fn find(projections: &[Self], id: ColumnId) -> Option<&Expr> {
        let projection = projections.iter().find(|projection| projection.id == id)?;
        Some(&projection.value)
    }

    /// An expression that reads this column, for an operator above the one that defines it.
    pub fn column(&self) -> Expr {
        Expr::column(self.id, self.value.ty)
    }

    /// A projection that passes this column on under the same id.
    pub fn passed_on(&self) -> Self {
        Self {
            id: self.id,
            value: self.column(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub value: Expr,
    pub descending: bool,
}

#[derive(Clone, Debug)]
pub struct Sort {
    /// The binder makes each key a plain column, which a `Compute` below the sort defines if need be.
    pub keys: Vec<SortKey>,
    /// When this is set, only so many first rows are wanted, which makes it a top-N sort.
    pub top: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub offset: usize,
    /// The most rows to give. `None` is no limit, as with an OFFSET alone.
    pub count: Option<usize>,
}

impl Limit {
    /// No input has this many rows. A number below it can be doubled without overflow.
    const UNREACHABLE_ROWS: usize = usize::MAX / 4;

    /// Makes a limit as SQL wrote it. A count that no input reaches is no limit: MySQL's way to write
    /// an OFFSET alone is `LIMIT 18446744073709551615 OFFSET n`.
    pub fn new(offset: usize, count: Option<usize>) -> Self {
        Self {
            offset,
            count: count.filter(|&count| count < Self::UNREACHABLE_ROWS),
        }
    }

    /// How many of the input's first rows are read, with the skipped ones. `None` means all of them.
    pub fn end(&self) -> Option<usize> {
        let end = self.offset.checked_add(self.count?)?;
        (end < Self::UNREACHABLE_ROWS).then_some(end)
    }
}

#[derive(Clone, Debug)]
pub struct Union {
    /// The columns that the union defines.
    pub columns: Vec<ColumnId>,
    /// `sources[branch][column]` is the value that one input gives to one of those columns.
    pub sources: Vec<Vec<Expr>>,
}

impl Union {
    /// The union's columns as one of its inputs defines them.
    pub fn projections(&self, branch: usize) -> Vec<Projection> {
        let pairs = self.columns.iter().zip(&self.sources[branch]);
        pairs
            .map(|(&id, value)| Projection {
                id,
                value: value.clone(),
            })
            .collect()
    }
}

/// A recursive CTE. Its first input, the anchor, runs once. Its second input then runs again and
/// again on the rows of the round before, until a round gives no rows.
#[derive(Clone, Debug)]
pub struct Recursion {
    pub union: Union,
    /// It is a UNION DISTINCT, which drops any row that it has given before.
    pub distinct: bool,
    pub max_rounds: usize,
}

/// The leaf by which a recursion's second input reads the rows of the round before.
#[derive(Clone, Debug)]
pub struct WorkTable {
    /// The recursion's first column, which identifies it.
    pub recursion: ColumnId,
    pub columns: Vec<ColumnId>,
}

/// Defines a method that lists an operator's expressions. It is a macro so that one list serves
/// both for reading (`iter`) and for changing (`iter_mut, mut`).
macro_rules! list_expressions {
    ($name:ident, $iter:ident $(, $mutable:tt)?) => {
        /// Every expression that the operator evaluates.
        pub fn $name(&$($mutable)? self) -> impl Iterator<Item = &$($mutable)? Expr> {
            let mut all = Vec::new();
            match self {
                Self::Scan(Scan { filters, .. }) | Self::Filter(filters) => all.extend(filters),
                Self::Compute(projections) => {
                    all.extend(projections.$iter().map(|column| &$($mutable)? column.value));
                }
                Self::Join(Join { keys, conditions, null_aware, .. }) => {
                    all.extend(keys.$iter().flat_map(|key| &$($mutable)? key.sides));
                    all.extend(conditions);
                    all.extend(null_aware);
                }
                Self::Aggregate(Aggregate { keys, calls, .. })
                | Self::Rollup(Rollup { finest: Aggregate { keys, calls, .. }, .. }) => {
                    all.extend(keys.$iter().map(|key| &$($mutable)? key.value));
                    for column in calls {
                        all.extend(column.call.args.$iter());
                        all.extend(column.call.order.$iter().map(|key| &$($mutable)? key.value));
                    }
                }
                Self::Window(Window { partition, order, calls, .. }) => {
                    all.extend(partition);
                    all.extend(order.$iter().map(|key| &$($mutable)? key.value));
                    for column in calls {
                        all.extend(column.call.args.$iter());
                        for edge in column.call.frame.$iter() {
                            if let FrameEdge::Range { sort_key, bound } = edge {
                                all.extend([sort_key, bound]);
                            }
                        }
                    }
                }
                Self::Sort(Sort { keys, .. }) | Self::ExchangeIn(keys) => {
                    all.extend(keys.$iter().map(|key| &$($mutable)? key.value));
                }
                Self::Union(union) | Self::Recursion(Recursion { union, .. }) => {
                    all.extend(union.sources.$iter().flatten());
                }
                Self::ExchangeOut(Exchange { keys, .. }) => all.extend(keys),
                Self::Lock(RowLocks { tables, .. }) => {
                    all.extend(tables.$iter().map(|table| &$($mutable)? table.row_id));
                }
                Self::Values(_)
                | Self::Write(_)
                | Self::File(_)
                | Self::Limit(_) | Self::Px(_)
                | Self::WorkTable(_)
                | Self::Shared(_)
                | Self::TempTableAccess(_) => {}
            }
            all.into_iter()
        }
    };
}

impl Operator {
    list_expressions!(exprs, iter);
    list_expressions!(exprs_mut, iter_mut, mut);

    /// The columns that the operator itself defines, as opposed to those that it passes on.
    pub fn defined_columns(&self) -> Vec<ColumnId> {
        match self {
            Self::Scan(scan) => scan
                .columns
                .iter()
                .map(|column| column.id)
                .chain(scan.row_id)
                .collect(),
            Self::Values(values) => values.rows.ids.to_vec(),
            Self::File(file) => file.columns.iter().map(|column| column.id).collect(),
            Self::Compute(projections) => projections.iter().map(|column| column.id).collect(),
            Self::Join(Join {
                kind: JoinKind::Mark(_, mark),
                ..
            }) => vec![*mark],
            Self::Aggregate(aggregate) => aggregate.columns().collect(),
            Self::Rollup(rollup) => rollup.finest.columns().chain([rollup.length]).collect(),
            Self::Window(window) => window.calls.iter().map(|column| column.id).collect(),
            Self::Union(union) | Self::Recursion(Recursion { union, .. }) => union.columns.clone(),
            Self::WorkTable(table) => table.columns.clone(),
            Self::Shared(shared) => shared.columns.clone(),
            Self::TempTableAccess(access) => {
                access.columns.iter().map(|column| column.id).collect()
            }
            Self::Filter(_)
            | Self::Join(_)
            | Self::Sort(_)
            | Self::Limit(_)
            | Self::ExchangeIn(_)
            | Self::ExchangeOut(_)
            | Self::Write(_)
            | Self::Lock(_)
            | Self::Px(_) => Vec::new(),
        }
    }

    /// The operator's name in EXPLAIN, which follows OceanBase's.
    pub fn name(&self) -> String {
        let name = match self {
            Self::Scan(scan) => return scan.path.name(),
            Self::Write(write) => return write.name(),
            Self::Lock(locks) => match locks.action {
                LockAction::Take(_) => "FOR UPDATE",
                LockAction::Skip(_) => "SKIP LOCKED",
            },
            Self::Values(values) if values.is_file => "FILE SCAN",
            Self::Values(_) => "EXPRESSION",
            Self::File(_) => "FILE SCAN",
            Self::Filter(_) => "FILTER",
            Self::Compute(_) => "COMPUTE",
            Self::Join(join) => return join.name(),
            Self::Aggregate(aggregate) if aggregate.keys.is_empty() => "SCALAR GROUP BY",
            Self::Aggregate(aggregate) if aggregate.calls.is_empty() => "HASH DISTINCT",
            Self::Aggregate(_) => "HASH GROUP BY",
            Self::Rollup(_) => "HASH ROLLUP",
            Self::Window(_) => "WINDOW FUNCTION",
            Self::Sort(Sort { top: Some(_), .. }) => "TOP-N SORT",
            Self::Sort(_) => "SORT",
            Self::Limit(_) => "LIMIT",
            Self::Px(operator) => operator.name(),
            Self::Union(_) => "UNION ALL",
            Self::Recursion(Recursion { distinct: true, .. }) => "RECURSIVE UNION DISTINCT",
            Self::Recursion(_) => "RECURSIVE UNION ALL",
            Self::WorkTable(_) => "LAST ROWS",
            Self::Shared(_) => "SHARED",
            Self::TempTableAccess(_) => "TEMP TABLE ACCESS",
            Self::ExchangeIn(order) if order.is_empty() => "EXCHANGE IN DISTR",
            Self::ExchangeIn(_) => "EXCHANGE IN MERGE SORT DISTR",
            Self::ExchangeOut(exchange) => match exchange.route {
                Route::Gather => "EXCHANGE OUT DISTR",
                Route::Broadcast => "EXCHANGE OUT DISTR (BROADCAST)",
                Route::Hash { .. } => "EXCHANGE OUT DISTR (HASH)",
                Route::HybridHash { .. } => "EXCHANGE OUT DISTR (HASH HYBRID)",
                Route::PartitionKey(_) => "EXCHANGE OUT DISTR (PKEY)",
                Route::Keep { .. } => "TEMP TABLE INSERT",
            },
        };
        name.into()
    }

    /// Whether the operator is a leaf of its job that reads another job's slices.
    pub fn reads_slices(&self) -> bool {
        matches!(self, Self::ExchangeIn(_) | Self::TempTableAccess(_))
    }

    /// Whether EXPLAIN gives the operator a line. Like OceanBase, it shows a filter or a
    /// computation as a detail of the operator below.
    pub fn has_line(&self) -> bool {
        !matches!(self, Self::Filter(_) | Self::Compute(_))
    }
}
