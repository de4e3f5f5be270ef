//! Finds the conflicts between new rows and a table's unique keys.
//!
//! Under IGNORE, REPLACE and ON DUPLICATE KEY UPDATE, rows must act as if they came one at a time.
//! In `REPLACE INTO t VALUES (1, 'a'), (1, 'b')`, the second row replaces the first. To work on
//! vectors all the same, the writer takes rows in *runs*, within which no row can affect another.

use crate::binder::BoundAssignment;
use crate::catalog::{Index, Table, TableSchema, has_null};
use crate::error::{Result, bail};
use crate::storage::RowId;
use crate::vector::{ABSENT, Batch, KeyTable, Vector};

/// For each of `rows`, lists the stored rows that share a unique key with it, in the order of the
/// table's keys. A stored row is listed once for each key that it shares.
pub fn find_conflicts(table: &Table, rows: &Batch) -> Result<Vec<Vec<RowId>>> {
    let mut conflicts = vec![Vec::new(); rows.rows];
    for store in table.stores() {
        let (Some(stored_key), Some(index)) = (store.unique_key(), store.definition()) else {
            continue;
        };

        // A unique key decides the partition, so each row is looked up in one only.
        let partitions = store.route(rows)?;
        if partitions.contains(&ABSENT) {
            bail!(NoPartitionForValue, "Table has no partition for value");
        }
        let key = key_values(index, rows);
        let mut matching_rows = Vec::new();
        let mut ids = Vec::new();
        store.find(&stored_key.columns, &key, &partitions, |row, id| {
            if !has_null(&key, row) {
                matching_rows.push(row);
                ids.push(id);
            }
        });
        for (row, id) in matching_rows.into_iter().zip(store.table_rows(&ids)?) {
            conflicts[row].push(id);
        }
    }
    Ok(conflicts)
}

/// Returns the length of the run at the start of `rows`, which is at least 1. `conflicts` are those
/// from [`find_conflicts`], and `updates` is what ON DUPLICATE KEY UPDATE assigns, if anything.
pub fn run_length(
    schema: &TableSchema,
    rows: &Batch,
    conflicts: &[Vec<RowId>],
    updates: &[BoundAssignment],
) -> usize {
    let mut length = rows.rows;

    // A run ends before a row that has the same key as an earlier one.
    for index in schema.unique_keys() {
        if let Some(row) = first_repeated_key(index, rows) {
            length = length.min(row);
        }
    }

    // It also ends before a row that conflicts with the same stored row as an earlier one.
    if let Some(row) = first_shared_conflict(conflicts) {
        length = length.min(row);
    }

    // An update of a key may make or remove a conflict with any later row, so the row that causes
    // such an update is a run by itself.
    if updates
        .iter()
        .any(|update| may_change_key(schema, update.position))
        && let Some(row) = conflicts.iter().position(|ids| !ids.is_empty())
    {
        length = length.min(row.max(1));
    }
    length
}

/// Finds the first row whose key in `index` an earlier row has too. A key with a NULL in it is
/// never a repeat.
fn first_repeated_key(index: &Index, rows: &Batch) -> Option<usize> {
    let key = key_values(index, rows);
    let collations = index.columns.iter().map(|column| column.collation);
    let (_, key_numbers) = KeyTable::build(collations, &key, rows.rows);

    // Distinct keys are numbered from 0 in the order in which they first appear.
    let mut distinct_keys = 0;
    for (row, number) in key_numbers.into_iter().enumerate() {
        if number == distinct_keys {
            distinct_keys += 1;
        } else if !has_null(&key, row) {
            return Some(row);
        }
    }
    None
}

/// Finds the first row that conflicts with a stored row that an earlier row conflicts with too.
fn first_shared_conflict(conflicts: &[Vec<RowId>]) -> Option<usize> {
    let mut seen = foldhash::HashSet::<RowId>::default();
    for (row, ids) in conflicts.iter().enumerate() {
        if ids.iter().any(|id| seen.contains(id)) {
            return Some(row);
        }
        seen.extend(ids);
    }
    None
}

/// Whether assigning to the column at `position` may change a unique key. A key on a column that is
/// generated, or has `ON UPDATE CURRENT_TIMESTAMP`, is taken to depend on every column.
fn may_change_key(schema: &TableSchema, position: usize) -> bool {
    let mut parts = schema.unique_keys().flat_map(|index| &index.columns);
    parts.any(|part| {
        let column = &schema.columns[part.position];
        part.position == position
            || column.generated.is_some()
            || column.on_update_current_timestamp
    })
}

/// Returns the values that `rows` have in each column of `index`.
fn key_values(index: &Index, rows: &Batch) -> Vec<Vector> {
    let parts = index.columns.iter();
    parts.map(|part| part.values(&rows.vectors)).collect()
}
