//! Access paths: how a scan finds its rows, and why it does so in that way.

use super::HintNumber;
use crate::expr::Expr;
use crate::storage::{Direction, KeyRange};
use crate::types::Value;

/// How a scan finds its rows. The default reads the whole table.
#[derive(Clone, Debug, Default)]
pub struct AccessPath {
    /// The position among the table's indexes of the one to read, or `None` for the table itself.
    pub index: Option<usize>,
    pub keys: KeySelection,
    /// Each range is one whole value of a unique key, which makes the scan a GET.
    pub is_get: bool,
    /// The index lacks a column that is needed, so each entry's row is then fetched from the table.
    pub index_back: bool,
    pub first_rows: Option<FirstRows>,
    /// The scan has no tasks of its own. The task that wants its rows calls the leader of each
    /// partition for them, as OceanBase's data access service (DAS) does.
    pub is_distributed: bool,
    /// The filters from which the ranges came. They are among the scan's filters as well.
    pub range_conditions: Vec<Expr>,
    /// The rows that the path is expected to read, if that is not all of its partitions' rows.
    pub rows_read: Option<f64>,
    pub basis: Basis,
    pub rejected: Vec<RejectedIndex>,
}

/// Which keys a scan reads.
#[derive(Clone, Debug, Default)]
pub enum KeySelection {
    #[default]
    All,
    Ranges(Vec<KeyRange>),
    /// The join above gives the keys, once it has read its other input.
    Lookup(Lookup),
}

/// How the keys of a join become the keys to look up.
#[derive(Clone, Debug)]
pub struct Lookup {
    /// A value for each of the index's leading columns.
    pub key: Vec<KeySource>,
    /// A value for each column of its partition key. Without them, each key is sought in every partition.
    pub partition_key: Option<Vec<KeySource>>,
}

#[derive(Clone, Debug)]
pub enum KeySource {
    Constant(Value),
    /// The value of the join's key at this position.
    JoinKey(usize),
}

/// Has a scan read each partition in key order, and stop once `count` rows have passed its filters.
#[derive(Clone, Copy, Debug)]
pub struct FirstRows {
    pub direction: Direction,
    pub count: usize,
}

/// What decided on an access path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    #[default]
    Cost,
    /// Equalities fix every column of the index, which OceanBase takes without comparing costs.
    WholeKey,
    /// Its ranges have so few rows that a full scan was not considered.
    FewRows,
    Hint(HintNumber),
}

/// An index that a scan could not use, or had no use for.
#[derive(Clone, Debug)]
pub struct RejectedIndex {
    pub index: usize,
    pub reason: Rejection,
}

#[derive(Clone, Debug)]
pub enum Rejection {
    Invisible,
    Hint(HintNumber),
    /// A global index cannot tell which of its entries are in the partitions that the statement names.
    PartitionClause,
    /// No filter reads the index's first column.
    NoFilter,
    /// This filter does, but gives no range of its values.
    NoRange(Expr),
    /// Another key was taken by rule.
    Outranked,
    /// It would read about this many entries, at a greater cost than the chosen path.
    Dearer {
        entries: f64,
        index_back: bool,
    },
}

impl AccessPath {
    /// The scan's name in EXPLAIN.
    pub(super) fn name(&self) -> String {
        let place = if self.is_distributed {
            "DISTRIBUTED "
        } else {
            ""
        };
        let method = match self.keys {
            KeySelection::All => "SCAN",
            _ if self.is_get => "GET",
            _ => "RANGE SCAN",
        };
        format!("{place}TABLE {method}")
    }

    pub fn lookup(&self) -> Option<&Lookup> {
        match &self.keys {
            KeySelection::Lookup(lookup) => Some(lookup),
            _ => None,
        }
    }
}
