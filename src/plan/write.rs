//! The operators that change and lock rows.
//!
//! Neither changes anything while the query runs. They *stage* the rows that reach them, and the
//! statement acts on those once it has them all. So it never meets a row that it has itself written,
//! which is known as the Halloween problem, and a task that fails can simply run again.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use crate::catalog::{Catalog, LockKey, Table, TableSchema};
use crate::expr::Expr;
use crate::vector::ColumnId;

/// The top operator of an INSERT, an UPDATE or a DELETE.
#[derive(Clone, Debug)]
pub struct Write {
    pub verb: WriteVerb,
    pub targets: Vec<WriteTarget>,
    pub site: WriteSite,
    /// For an INSERT, the partition of its first row, if its literals say which that is.
    pub first_partition: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteVerb {
    Insert,
    Replace,
    /// INSERT ... ON DUPLICATE KEY UPDATE.
    Upsert,
    Update,
    Delete,
}

/// A table that a statement writes.
#[derive(Clone, Debug)]
pub struct WriteTarget {
    pub table: Arc<Table>,
    /// The positions, among the table's indexes, of those that the statement has to keep up.
    pub indexes: Vec<usize>,
    /// The tables whose foreign keys refer to this one, if the statement may give up a key.
    pub children: Vec<Arc<TableSchema>>,
}

/// Where a write operator runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteSite {
    /// It runs in the tasks of the scan with this identity, so no row leaves its server.
    InPlace(ColumnId),
    /// It runs in the root job, which then sends each row to its partition's leader.
    Root(WriteObstacle),
}

/// What keeps a write from running where its rows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteObstacle {
    NewRows,
    SeveralTables,
    ChangesPartitionKey,
    GlobalIndex,
    DuplicateTable,
    /// The rows have already left their servers, for a join, a sort or a global index.
    RowsHaveMoved,
}

impl Write {
    /// The operator's name in EXPLAIN.
    pub(super) fn name(&self) -> String {
        let verb = match self.verb {
            WriteVerb::Insert => "INSERT",
            WriteVerb::Replace => "REPLACE",
            WriteVerb::Upsert => "INSERT_UP",
            WriteVerb::Update => "UPDATE",
            WriteVerb::Delete => "DELETE",
        };
        match self.site {
            WriteSite::InPlace(_) => verb.into(),
            WriteSite::Root(_) => format!("DISTRIBUTED {verb}"),
        }
    }

    /// Fills in each target's children.
    pub fn note_foreign_keys(&mut self, catalog: &Catalog) {
        if self.verb == WriteVerb::Insert {
            return;
        }
        for target in &mut self.targets {
            let children = catalog.children_of(&target.table.schema).into_iter();
            target.children = children.map(|child| child.schema.clone()).collect();
        }
    }

    pub fn is_in_place(&self) -> bool {
        matches!(self.site, WriteSite::InPlace(_))
    }
}

/// An operator of SELECT ... FOR UPDATE, which passes its input's columns on.
#[derive(Clone, Debug)]
pub struct RowLocks {
    pub tables: Vec<LockedTable>,
    pub action: LockAction,
}

#[derive(Clone, Debug)]
pub struct LockedTable {
    pub table: Arc<Table>,
    /// The id of the table's row, which an outer join may have made NULL.
    pub row_id: Expr,
}

#[derive(Clone, Debug)]
pub enum LockAction {
    /// It stages each row, to be locked before the result is given out.
    Take(LockWait),
    /// It drops the rows that other transactions had locked when the statement was planned. There is
    /// a set of their locks for each table.
    Skip(Vec<Arc<HashSet<LockKey>>>),
}

/// What a statement does about a row that another transaction has locked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LockWait {
    /// It waits for as long as the session's variables allow.
    #[default]
    Session,
    AtMost(Duration),
    /// It starts again, and then skips the row.
    SkipLocked,
}
