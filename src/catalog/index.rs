//! Indexes, each of which is stored as a hidden table.
//!
//! A row of the hidden table is an *entry*. It has the index's columns, then the row key and the
//! partition key by which its row is found, and then any STORING columns. Being a table, an index is
//! partitioned, placed, pruned and saved by the same code as any other.
//!
//! ```text
//! table t, HASH(id)          local index on c            global index on c, HASH(c)
//! p0: (id 2, c 7)            p0: (7, 2)                  p0: (4, 3)
//! p1: (id 1, c 7) (3, 4)     p1: (4, 3) (7, 1)           p1: (7, 1) (7, 2)
//! ```
//!
//! A local index is partitioned as its table is, so a search by `c` alone must probe each partition.
//! A global one has all of a value's entries together, but their rows may be on any server.

use std::sync::Arc;

use itertools::Itertools;

use super::{Index, KeyKind, PartitionScheme, ServerId, Table, TableColumn, TableSchema};
use crate::storage::{KeyColumn, SortOrder};
use crate::types::Collation;

/// One version of one of a table's indexes, other than its primary key.
#[derive(Clone, Debug)]
pub struct IndexTable {
    pub layout: Arc<IndexLayout>,
    pub entries: Arc<Table>,
}

/// How an index's entries are made from its table's rows.
#[derive(Debug)]
pub struct IndexLayout {
    /// The position of the index's definition in [`TableSchema::indexes`].
    pub definition: usize,
    /// For each column of an entry, its position in the table.
    pub positions: Vec<usize>,
    /// Whether the index has partitions of its own. As in OceanBase, one that is declared GLOBAL has
    /// not if neither it nor its table is partitioned.
    pub is_global: bool,
}

impl IndexTable {
    /// Makes an index with no entries. A local one has the `homes` of its table.
    pub(super) fn new(table: &TableSchema, definition: usize, homes: &[ServerId]) -> Self {
        let index = &table.indexes[definition];
        let is_global =
            index.global && (index.scheme.is_some() || table.scheme.first_level.is_some());

        // An entry holds a column whole even if the index is on a prefix of it. It so keeps the
        // column's order, and only the test for uniqueness has to cut the values.
        let key = entry_key(table, index);
        let key_positions = key.iter().map(|column| column.position);
        let other_positions = table.scheme.columns.iter().chain(&index.storing).copied();
        let positions: Vec<usize> = key_positions.chain(other_positions).unique().collect();
        let slot_of = |position: usize| {
            let slot = positions.iter().position(|&stored| stored == position);
            slot.expect("an entry has every column that it is sorted or partitioned by")
        };
        let in_entry = |column: &KeyColumn| KeyColumn {
            position: slot_of(column.position),
            ..*column
        };

        let scheme = match (&index.scheme, is_global) {
            (Some(own), _) => own.with_positions(slot_of),
            (None, true) => PartitionScheme::unpartitioned(),
            (None, false) => table.scheme.with_positions(slot_of),
        };
        let homes = if is_global {
            (0..scheme.len()).collect()
        } else {
            homes.to_vec()
        };

        // The hidden table's first key is what it is sorted by. A unique index has a second.
        let sort_key: Vec<KeyColumn> = key.iter().map(in_entry).collect();
        let mut keys = vec![hidden_key(index, KeyKind::Primary, sort_key.clone())];
        if index.kind == KeyKind::Unique {
            let columns = index.columns.iter().map(in_entry).collect();
            keys.push(hidden_key(index, KeyKind::Unique, columns));
        }
        let column_at = |&position: &usize| {
            TableColumn::plain(table.stored_name(position), table.stored_type(position))
        };
        let schema = TableSchema {
            database: table.database.clone(),
            name: index.name.clone(),
            columns: positions.iter().map(column_at).collect(),
            indexes: keys,
            discarded_indexes: Vec::new(),
            checks: Vec::new(),
            foreign_keys: Vec::new(),
            scheme: Arc::new(scheme),
            collation: table.collation,
            comment: String::new(),
            table_group: None,
            duplicate: table.duplicate,
        };

        let layout = IndexLayout {
            definition,
            positions,
            is_global,
        };
        let entries = Table::without_indexes(schema, homes, SortOrder::of_index(sort_key));
        Self {
            layout: Arc::new(layout),
            entries: Arc::new(entries),
        }
    }

    pub fn name(&self) -> &str {
        &self.entries.schema.name
    }

    /// Whether two indexes make the same entries of the same rows, in the same order, and demand the
    /// same of them.
    pub fn has_entries_like(&self, other: &Self) -> bool {
        let keys_of = |index: &Self| {
            let keys = index.entries.schema.indexes.iter();
            keys.map(|key| key.columns.clone()).collect_vec()
        };
        self.layout.positions == other.layout.positions
            && self.layout.is_global == other.layout.is_global
            && keys_of(self) == keys_of(other)
    }
}

/// Returns the columns that an index's entries are sorted by, at their positions in the table. The
/// row key comes after the index's own columns, so that no two entries are equal.
fn entry_key(table: &TableSchema, index: &Index) -> Vec<KeyColumn> {
    let own_columns = index.columns.iter().map(|column| column.whole());
    let mut key: Vec<KeyColumn> = own_columns
        .chain(table.row_key())
        .unique_by(|column| column.position)
        .collect();

    // Under such a partitioning, 'a' and 'a ' can be the row keys of two rows in two partitions.
    if !table.scheme.respects_equality() {
        key.extend(table.scheme.columns.iter().map(|&position| KeyColumn {
            position,
            collation: Collation::Binary,
            prefix: None,
        }));
    }
    key
}

fn hidden_key(index: &Index, kind: KeyKind, columns: Vec<KeyColumn>) -> Index {
    Index {
        name: index.name.clone(),
        kind,
        columns,
        global: false,
        scheme: None,
        storing: Vec::new(),
        visible: true,
    }
}
