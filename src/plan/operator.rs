//! The operators.

use std::sync::Arc;

use super::{Exchange, Route, Strategy};
use crate::catalog::Table;
use crate::expr::{ColumnSet, Comparison, Expr, Op};
use crate::files::FileTable;
use crate::storage::{Key, KeyColumn};
use crate::types::{Type, Value};
use crate::vector::{Batch, ColumnId};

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

#[derive(Clone, Debug)]
pub struct Scan {
    pub table: Arc<Table>,
    pub alias: String,
    /// Each with its position in the table.
    pub columns: Vec<(ColumnId, usize)>,
    pub row_id: Option<ColumnId>,
    pub filters: Vec<Expr>,
    /// The physical partitions to read, in order.
    pub partitions: Vec<usize>,
    pub pruning: Pruning,
    /// Join keys that become known at run time, and the column that must be among each.
    pub runtime_filters: Vec<(FilterId, ColumnId)>,
}

/// Why a scan reads the partitions that it does.
#[derive(Clone, Debug, Default)]
pub struct Pruning {
    /// The statement named partitions.
    pub named: bool,
    /// The filters that narrowed the partition key.
    pub by: Vec<Expr>,
    /// The filters that mention the key and could not narrow it.
    pub unused: Vec<Expr>,
    /// It took seeing through a function of the key, which OceanBase does not do.
    pub beyond_oceanbase: bool,
}

pub type FilterId = usize;

impl Scan {
    /// The id that it gives the table's column at `position`, if it reads that.
    pub fn id_of(&self, position: usize) -> Option<ColumnId> {
        self.columns.iter().find(|(_, own)| *own == position).map(|(id, _)| *id)
    }

    pub fn position_of(&self, id: ColumnId) -> Option<usize> {
        self.columns.iter().find(|(own, _)| *own == id).map(|(_, position)| *position)
    }

    /// The constant that a filter makes the column at `position` equal.
    pub fn constant_at(&self, position: usize) -> Option<&Value> {
        let (id, ty) = (self.id_of(position)?, self.table.schema.columns[position].ty);
        self.filters.iter().find_map(|filter| match filter.as_comparison()? {
            (Comparison::Eq, column, value) if *column == Expr::column(id, ty) => value.as_literal(),
            _ => None,
        })
    }

    /// A unique key that the filters fix whole, and its values.
    pub fn lookup(&self) -> Option<(&Key, Vec<&Value>)> {
        self.table.schema.unique_keys().find_map(|index| {
            let value =
                |column: &KeyColumn| self.constant_at(column.position).filter(|_| column.prefix.is_none());
            Some((&index.columns[..], index.columns.iter().map(value).collect::<Option<_>>()?))
        })
    }

    /// The partition that it reads in one of a job's `groups`.
    pub fn partition_in(&self, group: usize, groups: usize) -> Option<usize> {
        match self.partitions[..] {
            [only] if groups == 1 || self.table.schema.duplicate => Some(only),
            _ => self.partitions.binary_search(&group).ok().map(|_| group),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Values {
    pub name: String,
    pub rows: Batch,
}

#[derive(Clone, Debug)]
pub struct FileScan {
    pub name: String,
    pub file: Arc<FileTable>,
    /// Each with its position in the file.
    pub columns: Vec<(ColumnId, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The input that is built into a table.
    Left,
    /// The input that probes it.
    Right,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    pub fn index(self) -> usize {
        self as usize
    }

    pub fn other(self) -> Self {
        if self == Self::Left { Self::Right } else { Self::Left }
    }
}

/// A side here is the one whose rows are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Outer(Side),
    Full,
    Semi(Side),
    Anti(Side),
    /// Each row once, with a column that says whether it has a match.
    Mark(Side, ColumnId),
}

impl JoinKind {
    /// Whether a row of `side` that has no match still gives a row.
    pub fn keeps_unmatched(self, side: Side) -> bool {
        match self {
            Self::Inner | Self::Semi(_) => false,
            Self::Outer(kept) | Self::Anti(kept) | Self::Mark(kept, _) => kept == side,
            Self::Full => true,
        }
    }

    /// Whether what a row of `side` gives depends on all of its matches together. Such a side must
    /// not be copied to several tasks.
    pub fn tracks(self, side: Side) -> bool {
        self.keeps_unmatched(side) || self == Self::Semi(side)
    }

    /// Whether the columns of `side` may be made NULL.
    pub fn pads(self, side: Side) -> bool {
        self == Self::Full || self == Self::Outer(side.other())
    }

    pub fn gives_pairs(self) -> bool {
        matches!(self, Self::Inner | Self::Outer(_) | Self::Full)
    }

    pub fn may_give_rows(self, left: bool, right: bool) -> bool {
        (left && (right || self.keeps_unmatched(Side::Left))) || (right && self.keeps_unmatched(Side::Right))
    }

    fn flipped(self) -> Self {
        match self {
            Self::Inner | Self::Full => self,
            Self::Outer(side) => Self::Outer(side.other()),
            Self::Semi(side) => Self::Semi(side.other()),
            Self::Anti(side) => Self::Anti(side.other()),
            Self::Mark(side, column) => Self::Mark(side.other(), column),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    /// Equalities between the sides. The optimizer takes them out of `conditions`.
    pub keys: Vec<JoinKey>,
    pub conditions: Vec<Expr>,
    /// The comparison of IN, ANY or ALL, for an anti or mark join. Unlike a condition it has three
    /// outcomes: a row that it leaves unknown, and never makes true, is neither in nor out.
    pub test: Option<Expr>,
    /// The right input reads the left's columns. No such join is left after decorrelation.
    pub lateral: bool,
    /// The strategy that a hint asks for, and that hint's number.
    pub hinted: Option<(Strategy, usize)>,
    /// A hint forbids a hash table, so equalities stay among the conditions.
    pub nested_loop: bool,
    /// Every task has the same left input, so one table is built for them all.
    pub shared: bool,
    /// The filters that the built side publishes, each with the number of its key.
    pub publishes: Vec<(FilterId, usize)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JoinKey {
    /// By [`Side::index`].
    pub sides: [Expr; 2],
    /// NULL matches NULL.
    pub null_safe: bool,
}

impl JoinKey {
    /// The key that `condition` is, if it equates something of the left's columns with the right's.
    pub fn of(condition: &Expr, left: &ColumnSet, right: &ColumnSet) -> Option<Self> {
        let (op @ (Comparison::Eq | Comparison::NullSafeEq), a, b) = condition.as_comparison()? else {
            return None;
        };
        let fits = |a: &Expr, b: &Expr| {
            a.uses_any(left) && a.uses_only(left) && b.uses_any(right) && b.uses_only(right)
        };
        let sides = [[a, b], [b, a]].into_iter().find(|[a, b]| fits(a, b) && !condition.is_volatile())?;
        Some(Self { sides: sides.map(Expr::clone), null_safe: op == Comparison::NullSafeEq })
    }
}

impl Join {
    pub fn new(kind: JoinKind, conditions: Vec<Expr>) -> Self {
        let (keys, publishes) = (Vec::new(), Vec::new());
        Self {
            kind,
            keys,
            conditions,
            test: None,
            lateral: false,
            hinted: None,
            nested_loop: false,
            shared: false,
            publishes,
        }
    }

    /// The same join, for its inputs exchanged.
    pub fn flipped(mut self) -> Self {
        self.keys.iter_mut().for_each(|key| key.sides.reverse());
        Self {
            kind: self.kind.flipped(),
            hinted: self.hinted.map(|(how, hint)| (how.flipped(), hint)),
            ..self
        }
    }

    fn name(&self) -> String {
        let hashed = !self.keys.is_empty()
            || self.test.as_ref().is_some_and(|test| {
                test.clone()
                    .split(&Op::And)
                    .iter()
                    .all(|part| matches!(part.as_comparison(), Some((Comparison::Eq, ..))))
            });
        let kind = match self.kind {
            JoinKind::Inner => "",
            JoinKind::Full => "FULL OUTER ",
            JoinKind::Outer(_) => "OUTER ",
            JoinKind::Semi(_) => "SEMI ",
            JoinKind::Anti(_) => "ANTI ",
            JoinKind::Mark(..) => "MARK ",
        };
        let side = if self.kind != JoinKind::Full && self.kind.tracks(Side::Right) { "RIGHT " } else { "" };
        let note = match self.test {
            Some(_) => " NA",
            None if !hashed && self.conditions.is_empty() => " CARTESIAN",
            None => "",
        };
        format!("{} {side}{kind}JOIN{note}", if hashed { "HASH" } else { "NESTED-LOOP" })
    }

    pub fn keys_of(&self, side: Side) -> impl Iterator<Item = &Expr> + Clone {
        self.keys.iter().map(move |key| &key.sides[side.index()])
    }
}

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
        Self { function, args, distinct: false, order: Vec::new(), ty }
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
        Some(Self::new(function, vec![Expr::column(column, self.ty)], self.ty))
    }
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
            Self::Join(Join { kind: JoinKind::Mark(_, mark), .. }) => vec![*mark],
            Self::Aggregate(aggregate) => ids(&aggregate.keys).chain(ids(&aggregate.calls)).collect(),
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
