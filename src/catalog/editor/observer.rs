//! Lets the advisor see the rows that a statement writes, and not only their partitions. From those it
//! can tell where the statement would write under any other design.

use std::sync::Arc;

use crate::catalog::TableSchema;
use crate::vector::Batch;

/// No more than this many stored rows are fetched for one change.
pub const MAX_OBSERVED_ROWS: usize = 1024;

/// Watches one statement. It sees the rows even if the statement goes on to fail.
#[derive(Default)]
pub struct Observer {
    /// The first AUTO_INCREMENT value to generate, so that a replayed INSERT makes the row that it
    /// made when it was logged.
    pub insert_id: Option<u64>,
    pub changes: Vec<ObservedChange>,
}

/// Some rows of one table that were changed alike. The column ids of its batches are positions.
pub struct ObservedChange {
    pub table: Arc<TableSchema>,
    pub action: RowAction,
    /// The number of rows. The batches may have fewer.
    pub count: usize,
    /// The rows as they were. An insert has them as they become.
    pub rows: Batch,
    /// The rows as an update leaves them.
    pub updated: Option<Batch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowAction {
    Insert,
    Update,
    Delete,
    Lock,
}
