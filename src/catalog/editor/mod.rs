//! Makes a table's next version: its rows, and the entries of all its indexes.
//!
//! ```text
//! insert, update, delete --> PendingChanges   ------------------>   WriteTask
//!                            for the rows, and for each index       for each partition, on its leader
//! ```
//!
//! The editor changes only its own copy of the table, so a failed write just drops the editor.
//!
//! | Module | Job |
//! |---|---|
//! | this file | [`TableEditor`]: what a change to a row means for the indexes and the locks |
//! | `pending` | dividing changes among partitions |
//! | `task` | changing one partition, and checking its unique key |
//! | `log` | the record of a statement's writes |
//! | `observer` | the rows themselves, for the advisor |

mod log;
mod observer;
mod pending;
mod task;

use std::sync::Arc;

use itertools::Itertools;

use super::{KeyScope, Store, Table};
use crate::error::Result;
use crate::expr::rows_that_differ;
use crate::storage::RowId;
use crate::vector::{Batch, ColumnId, Vector};
use pending::{PendingChanges, logical_bytes};
use task::Stage;

pub use log::{Dispatcher, Ownership, PartitionWork, WriteScope};
pub use observer::{ObservedChange, Observer, RowAction};
pub use task::has_null;

/// A table with changes in progress.
pub struct TableEditor {
    table: Table,
    scope: Arc<WriteScope>,
    /// The changes to each of [`Table::stores`]: first the rows, and then each index.
    pending: Vec<PendingChanges>,
    /// The columns whose changes are kept in `history`.
    watched: Vec<usize>,
    history: Vec<RowChange>,
    /// The number of the run that is being written.
    run: usize,
}

/// Some rows' watched columns before and after a change. An insert has no old values, and a delete
/// has no new ones. The column ids are positions in the table.
pub struct RowChange {
    /// The changes of one run happen at once, and those of the next run may change the same rows again.
    pub run: usize,
    pub old: Option<Batch>,
    pub new: Option<Batch>,
}

impl TableEditor {
    pub fn new(table: Table, scope: Arc<WriteScope>) -> Self {
        if scope.ownership == Ownership::Shared {
            scope.log().locks.on(table.id);
        }
        Self {
            pending: table.stores().map(|_| PendingChanges::default()).collect(),
            table,
            scope,
            watched: Vec::new(),
            history: Vec::new(),
            run: 0,
        }
    }

    /// Returns the table as of the last [`Self::apply`]. Row ids are those of this version.
    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn scope(&self) -> &WriteScope {
        &self.scope
    }

    /// Has the editor keep the changes to these columns, for the foreign keys to be checked.
    pub fn watch(&mut self, positions: Vec<usize>) {
        self.watched = positions;
    }

    /// Applies the changes so far, so that those which follow see them.
    pub fn end_run(&mut self) -> Result<()> {
        self.run += 1;
        self.apply()
    }

    pub fn take_history(&mut self) -> Vec<RowChange> {
        std::mem::take(&mut self.history)
    }

    /// Adds rows that have each of the table's declared columns, in order.
    pub fn insert(&mut self, mut columns: Vec<Vector>, count: usize) -> Result<()> {
        if self.table.schema.has_row_numbers() {
            columns.push(self.table.counters.take_row_numbers(count));
        }
        let rows = Batch::positional(columns, count);
        self.record(None, Some(&rows));
        self.scope
            .observe(&self.table, RowAction::Insert, &rows, None);
        for index in 0..self.table.indexes.len() {
            let entries = entries_of(self.table.store(Some(index)), &rows);
            self.add(Some(index), entries)?;
        }
        self.add(None, rows)
    }

    /// Deletes rows, each of which is listed once.
    pub fn delete(&mut self, mut ids: Vec<RowId>) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        ids.sort_unstable();
        self.scope
            .observe_stored(&self.table, RowAction::Delete, &ids);

        // Only the columns that some key has are needed of the old rows.
        let row_key = self.table.order.key.iter().map(|column| column.position);
        let indexes = self.table.indexes.iter();
        let indexed = indexes.flat_map(|index| &index.layout.positions);
        let positions = row_key.chain(indexed.chain(&self.watched).copied());
        let old = self
            .table
            .store(None)
            .fetch(&ids, &positions.unique().collect_vec());

        self.record(Some(&old), None);
        self.lock_keys(self.table.store(None), &old);
        self.remove_rows(&ids, &old);
        for index in 0..self.table.indexes.len() {
            self.remove_entries(index, entries_of(self.table.store(Some(index)), &old))?;
        }
        Ok(())
    }

    /// Locks some rows, and returns all their stored columns, from which [`Self::update`] starts.
    pub fn fetch_for_update(&self, ids: &[RowId]) -> Batch {
        let store = self.table.store(None);
        let rows = self.table.fetch(ids);
        self.lock_keys(store, &rows);
        self.scope
            .observe(&self.table, RowAction::Lock, &rows, None);
        for (partition, rows) in partition_runs(ids, &rows) {
            let mut log = self.scope.log();
            let work = log.work_on(store.partition(partition, &self.scope.servers));
            work.locked += rows.rows;
            work.bytes_returned += logical_bytes(store, 0.., &rows.vectors);
        }
        rows
    }

    /// Replaces the rows with these ids by `new`. `old` is what [`Self::fetch_for_update`] gave for them.
    ///
    /// A row whose partition key changes moves. An index is written only for the rows in which one of
    /// its columns changes.
    pub fn update(&mut self, ids: &[RowId], old: &Batch, new: Batch) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.record(Some(old), Some(&new));
        self.scope
            .observe(&self.table, RowAction::Update, old, Some(&new));
        self.remove_rows(ids, old);
        for index in 0..self.table.indexes.len() {
            let store = self.table.store(Some(index));
            let positions = &self.table.indexes[index].layout.positions;
            let columns = positions
                .iter()
                .map(|&at| (&old.vectors[at], &new.vectors[at]));
            let changed = rows_that_differ(columns, old.rows);
            if changed.is_empty() {
                continue;
            }
            let old_entries = entries_of(store, old).take(&changed);
            let new_entries = entries_of(store, &new).take(&changed);
            self.remove_entries(index, old_entries)?;
            self.add(Some(index), new_entries)?;
        }

        // The old rows are locked already, and rows that keep their keys cannot come to share one.
        let key = self.table.order.key.iter().map(|column| column.position);
        let key_columns = key.map(|at| (&old.vectors[at], &new.vectors[at]));
        if rows_that_differ(key_columns, old.rows).is_empty() {
            return self.add_known(None, new);
        }
        self.add(None, new)
    }

    /// Locks the values that new rows have in each unique key, though the rows may not be written.
    pub fn lock_unique_keys(&self, rows: &Batch) {
        for store in self
            .table
            .stores()
            .filter(|store| store.unique_key().is_some())
        {
            self.lock_keys(store, rows);
        }
    }

    /// Makes the changes so far, and checks the unique keys. Earlier row ids are then stale.
    pub fn apply(&mut self) -> Result<()> {
        self.run_tasks(0..self.pending.len(), Stage::Apply)
    }

    /// Applies what is left, and returns the table's next version.
    pub fn finish(mut self) -> Result<Table> {
        self.apply()?;
        let taken = *self.table.counters.auto_increment.lock();
        self.table.next_auto_increment = self.table.next_auto_increment.max(taken);
        match self.scope.ownership {
            Ownership::Shared => self.table.refresh_stale_statistics(),
            Ownership::Private => self.table.commit(),
        }
        Ok(self.table)
    }

    /// Makes the entries of an empty index from the rows that the table has.
    pub fn build_index(&mut self, index: usize) -> Result<()> {
        let positions = self.table.indexes[index].layout.positions.clone();
        for partition in self.table.partitions.clone() {
            for segment in &partition.segments {
                self.add(Some(index), segment.live_columns(&positions))?;
            }
        }
        self.apply()
    }

    /// Adds rows to the table, or entries to an index.
    fn add(&mut self, index: Option<usize>, rows: Batch) -> Result<()> {
        self.lock_stored_keys(self.table.store(index), &rows);
        self.pending[index.map_or(0, |index| index + 1)].has_new_keys = true;
        self.add_known(index, rows)
    }

    /// The same for rows whose keys need no lock and no check.
    fn add_known(&mut self, index: Option<usize>, rows: Batch) -> Result<()> {
        let store = self.table.store(index);
        let number = index.map_or(0, |index| index + 1);
        let count = rows.rows;
        self.pending[number].add(store, rows)?;
        let is_full = self.pending[number].is_full(store);
        if index.is_none() {
            self.table.changed_rows += count;
        }
        if is_full {
            self.run_tasks(number..number + 1, Stage::MakeChunks)?;
        }
        Ok(())
    }

    /// Removes rows from the table alone. `old` has at least their row keys.
    fn remove_rows(&mut self, ids: &[RowId], old: &Batch) {
        let store = self.table.store(None);
        let key_positions = || store.sort_key().map(|column| column.position);
        let keys = Batch::positional(columns_at(old, key_positions()), old.rows);
        let mut start = 0;
        for (partition, keys) in partition_runs(ids, &keys) {
            self.pending[0].remove_rows(&ids[start..start + keys.rows]);
            start += keys.rows;

            let mut log = self.scope.log();
            let work = log.work_on(store.partition(partition, &self.scope.servers));
            work.removed += keys.rows;
            work.bytes_sent += logical_bytes(store, key_positions(), &keys.vectors);
        }
        self.table.changed_rows += ids.len();
    }

    fn remove_entries(&mut self, index: usize, entries: Batch) -> Result<()> {
        let store = self.table.store(Some(index));
        self.lock_stored_keys(store, &entries);
        self.pending[index + 1].remove_entries(store, &entries, &self.scope)
    }

    /// Runs the pending changes to some of the stores, as one round of tasks.
    fn run_tasks(&mut self, stores: std::ops::Range<usize>, stage: Stage) -> Result<()> {
        let mut targets = Vec::new();
        let mut tasks = Vec::new();
        for number in stores {
            let store = self.table.store(number.checked_sub(1));
            for (partition, task) in self.pending[number].take_tasks(store, stage, &self.scope) {
                targets.push((number, partition));
                tasks.push(task);
            }
        }

        // The outcomes are in the order of the table's keys, so the first key's error is reported.
        let outcomes = task::run_all(tasks, &self.scope);
        for ((number, partition), outcome) in targets.into_iter().zip(outcomes) {
            let outcome = outcome?;
            let index = number.checked_sub(1);
            let reference = self
                .table
                .store(index)
                .partition(partition, &self.scope.servers);
            let mut log = self.scope.log();
            let timing = &mut log.work_on(reference).timing;
            *timing = Some(timing.map_or(outcome.timing, |sum| sum.joined_with(outcome.timing)));

            if stage == Stage::MakeChunks {
                self.pending[number]
                    .by_partition
                    .insert(partition, outcome.changes);
                continue;
            }
            let stored = match index {
                Some(index) => Arc::make_mut(&mut self.table.indexes[index].entries),
                None => &mut self.table,
            };
            stored.partitions[partition] = outcome.partition;
        }
        Ok(())
    }

    /// Locks the unique key of `store` in rows of the table, whose column ids are positions.
    fn lock_keys(&self, store: Store, rows: &Batch) {
        self.lock(store, |position| column_at(rows, position));
    }

    /// The same for rows that have the columns of a row of `store`.
    fn lock_stored_keys(&self, store: Store, rows: &Batch) {
        self.lock(store, |position| {
            let slot = store.slot_of(position).expect("a store has its own key");
            rows.vectors[slot].clone()
        });
    }

    fn lock(&self, store: Store, column: impl Fn(usize) -> Vector) {
        if self.scope.ownership == Ownership::Private {
            return;
        }
        let (key_scope, key) = match (store.index, store.definition()) {
            (None, _) => (KeyScope::Row, store.row_lock_key()),
            (Some(index), Some(definition)) if store.unique_key().is_some() => (
                KeyScope::UniqueIndex(index.layout.definition),
                &definition.columns[..],
            ),
            (Some(_), _) => return,
        };

        // A key with a NULL in it conflicts with no other.
        let values: Vec<Vector> = key.iter().map(|part| column(part.position)).collect();
        let locks = key_scope.locks(key, &values).into_iter().enumerate();
        let needed = locks.filter(|&(row, _)| !has_null(&values, row));
        let mut log = self.scope.log();
        let exclusive = &mut log.locks.on(self.table.id).exclusive;
        exclusive.extend(needed.map(|(_, lock)| lock));
    }

    fn record(&mut self, old: Option<&Batch>, new: Option<&Batch>) {
        if self.watched.is_empty() {
            return;
        }
        let watched_columns = |rows: &Batch| {
            let positions = self.watched.iter();
            let columns = positions.map(|&at| (ColumnId(at as u32), column_at(rows, at)));
            Batch::new(columns, rows.rows)
        };
        self.history.push(RowChange {
            run: self.run,
            old: old.map(watched_columns),
            new: new.map(watched_columns),
        });
    }
}

/// Makes an index's entries from rows of its table.
fn entries_of(store: Store, rows: &Batch) -> Batch {
    let slots = 0..store.stored().schema.columns.len();
    let positions = slots.map(|slot| store.position_at(slot));
    Batch::positional(columns_at(rows, positions), rows.rows)
}

/// Returns some columns of rows whose column ids are positions in their table.
pub fn columns_at(rows: &Batch, positions: impl Iterator<Item = usize>) -> Vec<Vector> {
    positions
        .map(|position| column_at(rows, position))
        .collect()
}

fn column_at(rows: &Batch, position: usize) -> Vector {
    let column = rows.find(ColumnId(position as u32));
    column.expect("the rows have the column").clone()
}

/// Cuts `rows`, which have these ids, wherever the next row is in another partition.
fn partition_runs<'a>(
    ids: &'a [RowId],
    rows: &'a Batch,
) -> impl Iterator<Item = (usize, Batch)> + 'a {
    let mut start = 0;
    ids.chunk_by(|a, b| a.partition() == b.partition())
        .map(move |run| {
            let slice = rows.slice(start, run.len());
            start += run.len();
            (run[0].partition(), slice)
        })
}
