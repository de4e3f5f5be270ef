//! The locks that a statement needs. The `transaction` module grants them.
//!
//! A lock is on a key, and not on a stored row, so it also covers a row that is yet to be inserted.
//! A key is known by a 64-bit hash. Two keys with one hash could cause a needless wait, but never a
//! wrong result.

use super::{Store, TableId};
use crate::storage::{KeyColumn, RowId};
use crate::vector::{Vector, hash_into, mix};

/// The hash of a key, and of the [`KeyScope`] that it is in.
pub type LockKey = u64;

/// Keeps the keys of a table's different indexes apart.
#[derive(Clone, Copy)]
pub enum KeyScope {
    /// The primary key, or else the row number.
    Row,
    /// The unique index at this position among the table's definitions.
    UniqueIndex(usize),
    /// The values that foreign keys refer to. A child row shares this lock, so that the parent row can
    /// still be updated, but cannot be deleted or be given another key.
    Reference,
}

impl KeyScope {
    /// Returns the lock for each row of `values`, which has a vector for each column of `key`.
    pub fn locks(self, key: &[KeyColumn], values: &[Vector]) -> Vec<LockKey> {
        let scope_number = match self {
            Self::Row => 0,
            Self::Reference => 1,
            Self::UniqueIndex(definition) => 2 + definition as u64,
        };
        let mut hashes = vec![mix(0, scope_number); values[0].len()];
        for (column, values) in key.iter().zip(values) {
            hash_into(&column.apply_prefix(values), column.collation, &mut hashes);
        }
        hashes
    }
}

impl Store<'_> {
    /// The columns by which a row of the table is locked.
    pub(super) fn row_lock_key(&self) -> &[KeyColumn] {
        match self.table.schema.primary_key() {
            [] => &self.table.order.key,
            primary_key => primary_key,
        }
    }

    /// Returns the lock on each of these stored rows.
    pub fn row_locks(self, ids: &[RowId]) -> Vec<LockKey> {
        let key = self.row_lock_key();
        let positions: Vec<usize> = key.iter().map(|column| column.position).collect();
        KeyScope::Row.locks(key, &self.fetch(ids, &positions).vectors)
    }
}

/// All the locks that one statement needs.
#[derive(Clone, Default)]
pub struct LockRequest {
    pub tables: Vec<TableRequest>,
}

/// The locks that a statement needs on one table. Even with no keys, it keeps definitions away.
#[derive(Clone)]
pub struct TableRequest {
    pub table: TableId,
    /// The statement redefines the table, so no other transaction may hold any lock on it.
    pub is_whole: bool,
    pub exclusive: Vec<LockKey>,
    pub shared: Vec<LockKey>,
}

impl LockRequest {
    /// Returns the part of the request that is about `table`, which it adds if need be.
    pub fn on(&mut self, table: TableId) -> &mut TableRequest {
        let existing = self.tables.iter().rposition(|part| part.table == table);
        let position = existing.unwrap_or(self.tables.len());
        if existing.is_none() {
            self.tables.push(TableRequest {
                table,
                is_whole: false,
                exclusive: Vec::new(),
                shared: Vec::new(),
            });
        }
        &mut self.tables[position]
    }
}
