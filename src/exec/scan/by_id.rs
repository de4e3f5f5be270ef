//! Reads rows from a list of their ids. That serves a read in key order, many short ranges, and index
//! back, in which each entry of an index leads to a row of its table.

use itertools::Itertools;

use super::PartitionScan;
use crate::catalog::Store;
use crate::error::Result;
use crate::exec::{Consumer, Flow};
use crate::expr::{ColumnSet, Expr, filter_rows};
use crate::plan::ScanColumn;
use crate::storage::RowId;
use crate::vector::{Batch, Vector};

impl PartitionScan<'_> {
    /// Pushes those of the rows that pass the filters, in the order of `ids`.
    pub(super) fn read_by_id(
        &mut self,
        mut ids: impl Iterator<Item = RowId>,
        consumer: Consumer,
    ) -> Flow {
        // Under a limit, start with just enough rows, and take twice as many whenever too few pass.
        let batch_rows = self.executor.limits.batch_rows;
        let mut wanted = self
            .scan
            .path
            .first_rows
            .map_or(usize::MAX, |first| first.count);
        let mut step = wanted.min(batch_rows);
        while wanted > 0 {
            let next_ids: Vec<RowId> = ids.by_ref().take(step).collect();
            if next_ids.is_empty() {
                break;
            }
            let mut batch = self.fetch_passing(next_ids)?;
            if batch.rows > wanted {
                batch = batch.slice(0, wanted);
            }
            wanted -= batch.rows;
            step = batch_rows.min(2 * step);
            consumer(batch)?;
        }
        Ok(())
    }

    fn fetch_passing(&mut self, mut ids: Vec<RowId>) -> Result<Batch> {
        let scan = self.scan;
        let profiler = &self.executor.profiler;
        profiler.record(self.plan.id, |stats| stats.scanned += ids.len());

        // The filters that an entry can answer go first, so that fewer rows are fetched.
        let mut store = self.store;
        let mut filters: Vec<&Expr> = scan.filters.iter().collect();
        if scan.path.index_back {
            let in_entry = |column: &&ScanColumn| store.slot_of(column.position).is_some();
            let entry_columns: Vec<ScanColumn> =
                scan.columns.iter().filter(in_entry).copied().collect();
            let known: ColumnSet = entry_columns.iter().map(|column| column.id).collect();
            let early: Vec<&Expr> = filters
                .extract_if(.., |filter| filter.uses_only(&known))
                .collect();
            let entries = fetch(store, &ids, &entry_columns);
            if let Some(passing) = passing_rows(&early, &entries)? {
                ids = passing.iter().map(|&row| ids[row as usize]).collect();
            }

            let row_ids = store.table_rows(&ids)?;
            if store.is_global_index() {
                self.meter_index_back(&ids, &row_ids);
            }
            ids = row_ids;
            store = scan.table.store(None);
        }

        let mut batch = fetch(store, &ids, &scan.columns);
        if let Some(passing) = passing_rows(&filters, &batch)? {
            batch = batch.take(&passing);
            ids = passing.iter().map(|&row| ids[row as usize]).collect();
        }
        if scan.path.index_back && self.store.is_global_index() {
            self.meter_fetched_rows(&ids, &batch);
        }
        if let Some(row_id_column) = scan.row_id {
            let row_ids = Vector::from_i64s(ids.iter().map(|id| id.0).collect());
            batch = batch.with_columns([(row_id_column, row_ids)]);
        }
        Ok(batch)
    }
}

/// Returns some of a scan's columns of stored rows, under the scan's ids for them.
fn fetch(store: Store, ids: &[RowId], columns: &[ScanColumn]) -> Batch {
    let positions = columns.iter().map(|column| column.position).collect_vec();
    Batch {
        ids: columns.iter().map(|column| column.id).collect(),
        ..store.fetch(ids, &positions)
    }
}

/// Lists the rows that pass all `filters`, unless that is every row.
fn passing_rows(filters: &[&Expr], batch: &Batch) -> Result<Option<Vec<u32>>> {
    let mut rows: Vec<u32> = (0..batch.rows as u32).collect();
    for &filter in filters {
        rows = filter_rows(std::slice::from_ref(filter), batch, rows)?;
    }
    Ok((rows.len() < batch.rows).then_some(rows))
}
