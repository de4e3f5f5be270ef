//! `SQL_CALC_FOUND_ROWS`, which has `FOUND_ROWS()` count the rows that a query's LIMIT leaves out.
//!
//! The query runs once, without its LIMIT, and the session applies that to the rows as they arrive.
//! So the count is of the very rows from which the result was cut.

use crate::plan::Limit;
use crate::vector::Batch;

/// A LIMIT that counts all the rows that it is shown.
pub(super) struct CountingLimit {
    limit: Limit,
    pub rows_seen: usize,
}

impl CountingLimit {
    pub fn new(limit: Limit) -> Self {
        Self {
            limit,
            rows_seen: 0,
        }
    }

    /// Counts the next rows of the query, and returns those within the limit, if there are any.
    pub fn apply(&mut self, batch: &Batch) -> Option<Batch> {
        let Limit { offset, count } = self.limit;
        let limit_end = count.map_or(usize::MAX, |count| offset.saturating_add(count));
        let start = offset.saturating_sub(self.rows_seen);
        let end = limit_end.saturating_sub(self.rows_seen).min(batch.rows);
        self.rows_seen += batch.rows;
        (start < end).then(|| batch.slice(start, end - start))
    }
}
