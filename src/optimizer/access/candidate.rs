//! One way to read a scan's rows, and what it would cost.
//!
//! The unit of cost is one row of a full scan. The constants are fitted to the points at which
//! OceanBase's engine changes its mind: on 200,000 rows in 8 partitions, it gives up a local index at
//! between 1,000 and 3,000 rows, and a global one at 1,000.

use super::order::WantedOrder;
use super::ranges::ranges_of;
use crate::catalog::{KeyKind, Store};
use crate::optimizer::prune::prune;
use crate::plan::{AccessPath, FirstRows, KeySelection, Pruning, Scan, ScanColumn};
use crate::storage::KeyRange;
use crate::types::Value;

/// Starting to read a partition, and finding one range in it.
const PARTITION: f64 = 100.0;
pub const SEEK: f64 = 10.0;
/// Reading an entry of an index. One with more columns costs a little more.
const ENTRY: f64 = 0.5;
const ENTRY_COLUMN: f64 = 0.001;
/// Fetching an entry's row from the same partition, or from wherever it is.
const LOCAL_INDEX_BACK: f64 = 100.0;
const GLOBAL_INDEX_BACK: f64 = 220.0;
/// Making a round of calls to other servers.
const CALLS: f64 = 300.0;
/// Taking a row in key order from segments that overlap.
const MERGED_ROW: f64 = 20.0;

/// No rule applies to more ranges than this, which are then left to their cost.
const MAX_RULED_RANGES: usize = 1000;

pub struct Candidate {
    pub path: AccessPath,
    /// The partitions of a global index that are left after pruning it.
    own_partitions: Option<PrunedPartitions>,
    partition_count: usize,
    /// Equalities fix every column that the index was declared with.
    has_whole_key: bool,
    /// The rows that are in the ranges, and those of them that are read before the scan stops.
    pub rows_in_ranges: f64,
    pub rows_read: f64,
    pub cost: f64,
}

struct PrunedPartitions {
    partitions: Vec<usize>,
    pruning: Pruning,
}

/// The rules by which an index is taken whatever its cost, the strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    UniqueAndCovering,
    Covering,
    Unique,
}

impl Candidate {
    /// Reads all the rows in the table's partitions that pruning has left.
    pub fn full_scan(scan: &Scan) -> Self {
        Self::whole(scan, None)
    }

    /// Reads the one row of a primary key whose columns each have a filter such as `id = 7`.
    pub fn get_by_primary_key(scan: &Scan) -> Option<Self> {
        let key = scan.table.schema.primary_key();
        let values = key
            .iter()
            .map(|column| scan.constant_at(column.position).cloned());
        let values: Vec<Value> = values.collect::<Option<_>>()?;
        if values.is_empty() {
            return None;
        }

        let path = AccessPath {
            keys: KeySelection::Ranges(vec![KeyRange::starting_with(values)]),
            is_get: true,
            ..AccessPath::default()
        };
        Some(Self {
            path,
            own_partitions: None,
            partition_count: scan.partitions.len(),
            has_whole_key: true,
            rows_in_ranges: 1.0,
            rows_read: 1.0,
            cost: PARTITION + SEEK,
        })
    }

    /// Reads an index or the table's own key, in the ranges that the filters give it, if any.
    pub fn through(scan: &Scan, index: Option<usize>) -> Self {
        let store = scan.table.store(index);
        let Some(found) = ranges_of(scan, store) else {
            return Self::whole(scan, index);
        };
        let mut candidate = Self::whole(scan, index);

        // A NULL is no value of a unique key, since any number of rows may have it.
        let declared = store
            .definition()
            .map_or(usize::MAX, |index| index.columns.len());
        let is_whole_key = |range: &KeyRange| range.equal.len() >= declared;
        let has_no_null = |range: &KeyRange| !range.equal.iter().any(Value::is_null);
        let is_unique = store
            .definition()
            .is_some_and(|index| index.kind != KeyKind::NonUnique);
        let ranges = &found.ranges;
        candidate.has_whole_key =
            ranges.len() <= MAX_RULED_RANGES && ranges.iter().all(is_whole_key);
        candidate.path.is_get = is_unique
            && ranges
                .iter()
                .all(|range| is_whole_key(range) && has_no_null(range));

        let rows = if candidate.path.is_get {
            ranges.len() as f64
        } else {
            let partitions = candidate.partitions(scan);
            scan.statistics.rows_in_ranges(index, partitions, ranges)
        };
        candidate.path.keys = KeySelection::Ranges(found.ranges);
        candidate.path.range_conditions = found.conditions;
        candidate.rows_in_ranges = rows;
        candidate.rows_read = rows;
        candidate.cost = candidate.cost_of_reading(store, rows);
        candidate
    }

    /// Reads every entry of an index, or every row of the table.
    pub fn whole(scan: &Scan, index: Option<usize>) -> Self {
        let store = scan.table.store(index);
        let index_back = index.is_some() && !is_covering(scan, store);
        let mut own_partitions = None;
        let mut rows = scan.rows_before_filters();
        if let Some(index) = index
            && store.is_global_index()
        {
            let pruned = prune_global_index(scan, index);
            rows = scan.statistics.rows_in(Some(index), &pruned.partitions);
            own_partitions = Some(pruned);
        }

        let mut candidate = Self {
            path: AccessPath {
                index,
                index_back,
                is_distributed: index_back && store.is_global_index(),
                ..AccessPath::default()
            },
            own_partitions,
            partition_count: 0,
            has_whole_key: false,
            rows_in_ranges: rows as f64,
            rows_read: rows as f64,
            cost: 0.0,
        };
        candidate.partition_count = candidate.partitions(scan).len();
        candidate.cost = candidate.cost_of_reading(store, rows as f64);
        candidate
    }

    pub fn partitions<'a>(&'a self, scan: &'a Scan) -> &'a [usize] {
        match &self.own_partitions {
            Some(own) => &own.partitions,
            None => &scan.partitions,
        }
    }

    fn cost_of_reading(&self, store: Store, rows: f64) -> f64 {
        let ranges = match &self.path.keys {
            KeySelection::Ranges(ranges) => ranges.len(),
            _ => 0,
        };
        let starting = self.partition_count as f64 * (PARTITION + SEEK * ranges as f64);
        let calling = if self.path.is_distributed { CALLS } else { 0.0 };
        starting + calling + rows * self.cost_per_row(store)
    }

    pub fn cost_per_row(&self, store: Store) -> f64 {
        let Some(index) = store.index else {
            return 1.0;
        };
        let entry = ENTRY + ENTRY_COLUMN * index.layout.positions.len() as f64;
        match (self.path.index_back, index.layout.is_global) {
            (false, _) => entry,
            (true, false) => entry + LOCAL_INDEX_BACK,
            (true, true) => entry + GLOBAL_INDEX_BACK,
        }
    }

    /// Reads in key order and stops early, if that gives the `order` at no greater cost.
    /// `passing_rows` are expected to pass the scan's filters in all.
    pub fn use_order_if_cheaper(&mut self, scan: &Scan, order: &WantedOrder, passing_rows: f64) {
        let store = scan.table.store(self.path.index);
        let Some(direction) = order.direction_in(scan, store) else {
            return;
        };

        // Each partition reads on until enough of its rows have passed the other filters.
        let read_per_passing = (self.rows_in_ranges / passing_rows.max(1.0)).max(1.0);
        let wanted = (order.count * self.partition_count) as f64;
        let rows = (wanted * read_per_passing).min(self.rows_in_ranges);

        // Merging a few rows costs no more than the sort that it saves.
        let merging = MERGED_ROW * (rows - super::FEW_ROWS).max(0.0);
        let cost = self.cost_of_reading(store, rows) + merging - 1.0;
        if cost < self.cost {
            self.path.first_rows = Some(FirstRows {
                direction,
                count: order.count,
            });
            self.rows_read = rows;
            self.cost = cost;
        }
    }

    pub fn has_ranges(&self) -> bool {
        !matches!(self.path.keys, KeySelection::All)
    }

    /// Whether the path leaves some rows unread.
    pub fn is_selective(&self) -> bool {
        self.has_ranges() || self.path.first_rows.is_some()
    }

    pub fn rule(&self) -> Option<Rule> {
        if !self.has_whole_key {
            return None;
        }
        match (self.path.is_get, self.path.index_back) {
            (true, false) => Some(Rule::UniqueAndCovering),
            (false, false) => Some(Rule::Covering),
            (true, true) => Some(Rule::Unique),
            (false, true) => None,
        }
    }

    pub fn apply_to(self, scan: &mut Scan) {
        let is_full_scan = self.path.index.is_none() && !self.is_selective();
        scan.path = self.path;
        if !is_full_scan {
            scan.path.rows_read = Some(self.rows_read);
        }
        if let Some(own) = self.own_partitions {
            scan.partitions = own.partitions;
            scan.pruning = own.pruning;
        }
    }
}

/// Whether an index has all that a scan needs. A write needs the rows themselves. In OceanBase an
/// index on a prefix has only that prefix, so here too it does not cover the column.
fn is_covering(scan: &Scan, store: Store) -> bool {
    let declared = store.definition().map_or(&[][..], |index| &index.columns);
    let has_whole = |column: &ScanColumn| {
        let mut parts = declared.iter();
        store.slot_of(column.position).is_some()
            && !parts.any(|part| part.position == column.position && part.prefix.is_some())
    };
    scan.row_id.is_none() && scan.columns.iter().all(has_whole)
}

/// Prunes a global index's partitions by the scan's filters, as those of any table are.
fn prune_global_index(scan: &Scan, index: usize) -> PrunedPartitions {
    let store = scan.table.store(Some(index));
    let entries = &scan.table.indexes[index].entries;
    let in_entry = |column: &ScanColumn| {
        let position = store.slot_of(column.position)?;
        Some(ScanColumn {
            position,
            ..*column
        })
    };
    let mut of_entries = Scan::new(
        entries.clone(),
        String::new(),
        scan.columns.iter().filter_map(in_entry).collect(),
        scan.identity,
        (0..entries.partition_count()).collect(),
    );
    if entries.schema.scheme.first_level.is_some() {
        of_entries.filters = scan.filters.clone();
        of_entries.pruning.like_oceanbase = scan.pruning.like_oceanbase;
        prune(&mut of_entries);
    }
    PrunedPartitions {
        partitions: of_entries.partitions,
        pruning: of_entries.pruning,
    }
}
