//! Adds new rows to a table, and resolves their conflicts with its unique keys.

use std::rc::Rc;

use itertools::Itertools;

use super::conflicts::{find_conflicts, run_length};
use super::foreign_keys::finish_editors;
use super::rows::{AssignedColumn, NewValues, RowLocator, RowMaker, UpdatedRows};
use super::{WriteContext, WriteSummary};
use crate::binder::BoundAssignment;
use crate::catalog::{Table, TableEditor};
use crate::error::{Result, error};
use crate::expr::evaluate_drawing_once;
use crate::parser::InsertTarget;
use crate::storage::RowId;
use crate::vector::{ABSENT, Batch, Vector};

/// What happens to a new row whose unique key a stored row already has.
enum Resolution {
    /// IGNORE skips the new row.
    Skip,
    /// REPLACE deletes every stored row that conflicts with it.
    Replace,
    /// ON DUPLICATE KEY UPDATE updates the first stored row that conflicts with it.
    Update(Vec<BoundAssignment>),
}

/// Builds a table's next version from batches of new rows.
pub struct TableWriter<'m> {
    maker: &'m RowMaker,
    editor: TableEditor,
    /// How conflicts are resolved. With `None` a conflict is an error, which the editor detects.
    resolution: Option<Rc<Resolution>>,
    /// The partitions in the statement's PARTITION clause, in ascending order, if it has one.
    allowed_partitions: Option<Vec<usize>>,
    summary: WriteSummary,
}

impl<'m> TableWriter<'m> {
    /// Returns a writer to any partition of the maker's table, for which a conflict is an error.
    pub fn new(maker: &'m RowMaker, editor: TableEditor) -> Self {
        Self {
            maker,
            editor,
            resolution: None,
            allowed_partitions: None,
            summary: WriteSummary::default(),
        }
    }

    /// Returns a writer that obeys a statement's IGNORE, REPLACE and PARTITION clause, and the
    /// assignments of its ON DUPLICATE KEY UPDATE.
    pub fn for_target(
        maker: &'m RowMaker,
        editor: TableEditor,
        target: &InsertTarget,
        updates: Vec<BoundAssignment>,
    ) -> Result<Self> {
        let mut writer = Self::new(maker, editor);
        if !target.partitions.is_empty() {
            writer.allowed_partitions = Some(maker.table.partitions_named(&target.partitions)?);
        }

        // Rows cannot conflict in a table that has no unique key.
        if maker.table.schema.unique_keys().next().is_none() {
            return Ok(writer);
        }
        if !updates.is_empty() {
            writer.resolution = Some(Rc::new(Resolution::Update(updates)));
        } else if target.replace {
            writer.resolution = Some(Rc::new(Resolution::Replace));
        } else if target.ignore {
            writer.resolution = Some(Rc::new(Resolution::Skip));
        }
        Ok(writer)
    }

    pub fn maker(&self) -> &'m RowMaker {
        self.maker
    }

    /// Returns the number of rows affected so far.
    pub fn affected_rows(&self) -> u64 {
        self.summary.affected_rows
    }

    /// Writes `count` rows. `columns` has, for each of the table's columns, either its values in
    /// stored form or `None` for its default. Any further columns are for ON DUPLICATE KEY UPDATE
    /// to read.
    pub fn write(
        &mut self,
        columns: Vec<Option<Vector>>,
        count: usize,
        locate: RowLocator,
    ) -> Result<()> {
        self.summary.given_rows += count;
        let rows = self.make_rows(columns, count, locate)?;
        if self.resolution.is_none() {
            return self.append(rows);
        }

        // Write the rows run by run. Looking at most twice as far ahead as the last run was long
        // keeps the work linear when runs are short.
        let mut start = 0;
        let mut lookahead = rows.rows;
        while start < rows.rows {
            let window = rows.slice(start, lookahead.min(rows.rows - start));
            let written = self.write_run(&window)?;
            start += written;
            lookahead = 2 * written;
        }
        Ok(())
    }

    /// Makes whole, valid rows from the given columns. It leaves out the rows that IGNORE skips.
    fn make_rows(
        &mut self,
        columns: Vec<Option<Vector>>,
        count: usize,
        locate: RowLocator,
    ) -> Result<Batch> {
        let mut vectors = Vec::with_capacity(columns.len());
        for (position, values) in columns.into_iter().enumerate() {
            vectors.push(match values {
                Some(values) => values,
                None => self.maker.default_values(position, count)?,
            });
        }
        let mut rows = Batch::positional(vectors, count);

        // AUTO_INCREMENT values come before the constraints, which may read them.
        let first_id = self.editor.scope().take_insert_id();
        let generated = self.maker.assign_auto_increment(&mut rows, first_id)?;
        self.summary.first_generated_id = self.summary.first_generated_id.or(generated);
        if let Some(passing) = self.maker.complete(&mut rows, locate)? {
            rows = rows.take(&passing);
        }

        if let Some(kept) = self.check_partitions(&rows)? {
            rows = rows.take(&kept);
        }
        Ok(rows)
    }

    /// Fails if a row belongs in no partition, or in one that the statement does not name. IGNORE
    /// skips such rows instead, and the result then lists the others, which the caller must keep.
    fn check_partitions(&self, rows: &Batch) -> Result<Option<Vec<u32>>> {
        // The editor routes the rows anyway, and fails on one that has no partition. They are
        // routed here as well only if some may have to be rejected for another reason, or skipped.
        if self.allowed_partitions.is_none() && !self.maker.ignore {
            return Ok(None);
        }

        let partitions = self.maker.table.schema.scheme.route(rows)?;
        let error = match partitions
            .iter()
            .find(|&&partition| !self.may_write_to(partition))
        {
            None => return Ok(None),
            Some(&ABSENT) => error!(NoPartitionForValue, "Table has no partition for value"),
            Some(_) => error!(
                RowOutsideGivenPartitions,
                "Found a row not matching the given partition set"
            ),
        };
        self.maker.fail_unless_ignored(error)?;

        let kept = (0..rows.rows as u32)
            .filter(|&row| self.may_write_to(partitions[row as usize]))
            .collect_vec();
        Ok(Some(kept))
    }

    fn may_write_to(&self, partition: u32) -> bool {
        if partition == ABSENT {
            return false;
        }
        match &self.allowed_partitions {
            Some(allowed) => allowed.binary_search(&(partition as usize)).is_ok(),
            None => true,
        }
    }

    /// Writes the run at the start of `rows`, and returns its length.
    fn write_run(&mut self, rows: &Batch) -> Result<usize> {
        let resolution = self.resolution.clone();
        let resolution = resolution.expect("rows are written in runs only to resolve conflicts");

        // Find where the run ends.
        let mut conflicts = find_conflicts(self.editor.table(), rows)?;
        let updates: &[BoundAssignment] = match &*resolution {
            Resolution::Update(updates) => updates,
            Resolution::Skip | Resolution::Replace => &[],
        };
        let length = run_length(&self.maker.table.schema, rows, &conflicts, updates);
        conflicts.truncate(length);

        // Even a row that is skipped must wait for a transaction that has its key.
        let run = rows.slice(0, length);
        self.editor.lock_unique_keys(&run);
        let (free, conflicting): (Vec<u32>, Vec<u32>) =
            (0..length as u32).partition(|&row| conflicts[row as usize].is_empty());
        match &*resolution {
            Resolution::Skip => {
                self.skip(&run.take(&conflicting))?;
                self.append(run.take(&free))?;
            }
            Resolution::Replace => {
                let replaced = conflicts.into_iter().flatten().unique().collect_vec();
                self.summary.affected_rows += replaced.len() as u64;
                self.editor.delete(replaced)?;
                self.append(run)?;
            }
            Resolution::Update(updates) => {
                let first_conflict = |&row: &u32| conflicts[row as usize][0];
                let ids = conflicting.iter().map(first_conflict).collect_vec();
                self.update_conflicting(updates, &ids, run.take(&conflicting))?;
                self.append(run.take(&free))?;
            }
        }

        // Only an update can pass a key on from run to run, which its foreign keys must follow in order.
        match &*resolution {
            Resolution::Update(_) => self.editor.end_run()?,
            Resolution::Skip | Resolution::Replace => self.editor.apply()?,
        }
        Ok(length)
    }

    /// Warns of rows that IGNORE skips, and records that their partitions were asked about them.
    fn skip(&self, rows: &Batch) -> Result<()> {
        if rows.rows == 0 {
            return Ok(());
        }
        let count = rows.rows;
        self.maker.warn(error!(
            DuplicateEntry,
            "{count} rows with a duplicate key were skipped"
        ));

        let store = self.editor.table().store(None);
        let scope = self.editor.scope();
        for partition in store.route(rows)? {
            let partition = store.partition(partition as usize, &scope.servers);
            scope.log().work_on(partition).checked += 1;
        }
        Ok(())
    }

    /// Applies ON DUPLICATE KEY UPDATE to the stored rows with these ids, each of which conflicts with
    /// the same row of `new_rows`.
    fn update_conflicting(
        &mut self,
        updates: &[BoundAssignment],
        ids: &[RowId],
        new_rows: Batch,
    ) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let old_rows = self.editor.fetch_for_update(ids);
        let declared = &old_rows.vectors[..self.maker.table.schema.columns.len()];
        let assigned = evaluate_updates(updates, declared, new_rows)?;
        let mut updated = self.maker.update(&old_rows, &assigned)?;
        if self.allowed_partitions.is_some()
            && let Some(kept) = self.check_partitions(&updated.rows)?
        {
            updated.keep(&kept);
        }
        if self.maker.ignore {
            self.skip_conflicting_updates(&mut updated, ids)?;
        }

        self.summary.affected_rows += 2 * updated.changed.len() as u64;
        self.summary.unchanged_rows += (ids.len() - updated.changed.len()) as u64;
        self.note_last_row(&updated.rows);
        updated.write(&mut self.editor, ids, &old_rows)
    }

    /// Leaves out the updates that would give a row another row's key. `ids` are those of all the
    /// old rows. An update that may change a key is a run by itself, so only stored rows can conflict.
    fn skip_conflicting_updates(&self, updated: &mut UpdatedRows, ids: &[RowId]) -> Result<()> {
        if updated.changed.is_empty() {
            return Ok(());
        }
        let conflicts = find_conflicts(self.editor.table(), &updated.rows)?;
        let mut kept = Vec::new();
        for (row, own_id) in updated.old_ids(ids).into_iter().enumerate() {
            if conflicts[row].iter().all(|&id| id == own_id) {
                kept.push(row as u32);
            } else {
                self.maker.warn(error!(
                    DuplicateEntry,
                    "An update that would make a duplicate key was skipped"
                ));
            }
        }
        updated.keep(&kept);
        Ok(())
    }

    /// Hands rows to the editor, without any columns beyond the table's own.
    fn append(&mut self, mut rows: Batch) -> Result<()> {
        if rows.rows == 0 {
            return Ok(());
        }
        self.summary.affected_rows += rows.rows as u64;
        self.note_last_row(&rows);
        rows.vectors.truncate(self.maker.table.schema.columns.len());
        self.editor.insert(rows.vectors, rows.rows)
    }

    fn note_last_row(&mut self, rows: &Batch) {
        let mut columns = self.maker.table.schema.columns.iter();
        if let Some(position) = columns.position(|column| column.auto_increment)
            && let Some(last) = rows.rows.checked_sub(1)
        {
            let id = rows.vectors[position].value(last).as_i128();
            self.summary.last_row_id = id.map(|id| id as u64);
        }
    }

    /// Returns the table's next version. It fails if that would have a duplicate key.
    pub fn into_table(mut self) -> Result<Table> {
        self.keep_given_ids()?;
        self.editor.finish()
    }

    /// Puts the table's next version in the statement's catalog, checks the foreign keys, and reports
    /// the warnings.
    pub fn finish(mut self, context: &mut dyn WriteContext) -> Result<WriteSummary> {
        self.keep_given_ids()?;
        finish_editors(context, vec![self.editor])?;
        self.maker.report_warnings(context);
        Ok(self.summary)
    }

    /// Moves the AUTO_INCREMENT counter past the values that were given, if the rows have proved unique.
    fn keep_given_ids(&mut self) -> Result<()> {
        self.editor.apply()?;
        self.maker.advance_counter();
        Ok(())
    }
}

/// Evaluates ON DUPLICATE KEY UPDATE over each stored row and the new row that conflicts with it.
fn evaluate_updates(
    updates: &[BoundAssignment],
    old_columns: &[Vector],
    new_rows: Batch,
) -> Result<Vec<AssignedColumn>> {
    let mut vectors = old_columns.to_vec();
    vectors.extend(new_rows.vectors);
    let both = Batch::positional(vectors, new_rows.rows);

    // In `a = RAND(), b = a`, the second value has a copy of the first, and the two must agree.
    let values = updates.iter().filter_map(|update| update.value.clone());
    let mut results = evaluate_drawing_once(values.collect(), both)?.into_iter();

    let mut assigned = Vec::with_capacity(updates.len());
    for update in updates {
        let values = match &update.value {
            Some(value) => NewValues::Given {
                values: results.next().expect("each value has a result"),
                ty: value.ty,
            },
            None => NewValues::Default,
        };
        assigned.push(AssignedColumn {
            position: update.position,
            values,
        });
    }
    Ok(assigned)
}
