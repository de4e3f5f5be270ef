//! Makes a table's next version: routes new rows to their partitions and enforces unique keys.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::{Index, Table};
use crate::error::{Error, Result, bail, error};
use crate::storage::{CHUNK_ROWS, Chunk, RowId, Segment};
use crate::vector::{ABSENT, Batch, KeyTable, Vector};

/// The most rows that wait to be split among the partitions.
const MAX_WAITING: usize = 1 << 21;

/// Statistics are made anew once this share of the rows has changed.
const STALE_SHARE: usize = 8;

pub struct Editor {
    table: Table,
    /// Rows are split among partitions only in bulk, so that thousands of those cost little.
    waiting: Vec<Batch>,
    places: Vec<u32>,
    added: BTreeMap<usize, Vec<Chunk>>,
    touched: BTreeSet<usize>,
}

impl Editor {
    pub fn new(table: Table) -> Self {
        Self {
            table,
            waiting: Vec::new(),
            places: Vec::new(),
            added: BTreeMap::new(),
            touched: BTreeSet::new(),
        }
    }

    pub fn delete(&mut self, mut ids: Vec<RowId>) {
        ids.sort_unstable();
        self.table.changes += ids.len();
        for run in ids.chunk_by(RowId::shares_segment) {
            self.touched.insert(run[0].partition());
            Arc::make_mut(&mut self.table.partitions[run[0].partition()]).delete(run);
        }
    }

    /// Adds whole rows, whose column ids are their positions.
    pub fn append(&mut self, rows: Batch) -> Result<()> {
        let places = self.table.schema.scheme.route(&rows)?;
        if places.contains(&ABSENT) {
            bail!(NoPartitionForValue, "Table has no partition for value");
        }
        self.table.changes += rows.rows;
        self.places.extend(places);
        self.waiting.push(rows);
        if self.places.len() >= MAX_WAITING.min(CHUNK_ROWS * self.table.partitions.len()) {
            self.make_chunks();
        }
        Ok(())
    }

    fn make_chunks(&mut self) {
        let (waiting, places) = (
            std::mem::take(&mut self.waiting),
            std::mem::take(&mut self.places),
        );
        let Some(first) = waiting.first() else { return };
        // Threads repay their waking only for many rows.
        let grain = if places.len() < CHUNK_ROWS / 4 {
            usize::MAX
        } else {
            1
        };
        let (order, parts) = Batch::order_by_destination(&places, self.table.partitions.len());
        let gather = |at: usize| {
            let parts: Vec<&Vector> = waiting.iter().map(|batch| &batch.vectors[at]).collect();
            let all = Vector::concat(&parts, parts[0].family());
            order
                .as_ref()
                .map_or_else(|| all.clone(), |order| all.take(order))
        };
        let columns = (0..first.vectors.len())
            .into_par_iter()
            .with_min_len(grain)
            .map(gather)
            .collect();
        let (sorted, key) = (
            Batch::numbered(columns, places.len()),
            self.table.schema.primary_key(),
        );
        let cut = |(partition, rows): (usize, std::ops::Range<usize>)| {
            (
                partition,
                Chunk::cut(sorted.slice(rows.start, rows.len()), key).collect::<Vec<_>>(),
            )
        };
        for (partition, chunks) in parts
            .into_par_iter()
            .with_min_len(grain)
            .map(cut)
            .collect::<Vec<_>>()
        {
            self.added.entry(partition).or_default().extend(chunks);
        }
    }

    /// The table, without the rows that were added since `apply`.
    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn finish(mut self) -> Result<Table> {
        self.apply()?;
        if self.table.changes * STALE_SHARE > self.table.statistics.rows {
            self.table.refresh_statistics();
        }
        Ok(self.table)
    }

    /// Checks the added rows and puts them in the table. Row ids from before are then stale.
    pub fn apply(&mut self) -> Result<()> {
        self.make_chunks();
        for index in self.table.schema.unique_keys() {
            if self.table.schema.is_local(&index.columns) {
                let check = |(&partition, chunks): (&usize, &Vec<Chunk>)| {
                    self.check(index, chunks.iter(), partition..partition + 1)
                };
                self.added.iter().try_for_each(check)?;
            } else {
                self.check(
                    index,
                    self.added.values().flatten(),
                    0..self.table.partitions.len(),
                )?;
            }
        }
        let (table, added, mut touched) = (
            &mut self.table,
            std::mem::take(&mut self.added),
            std::mem::take(&mut self.touched),
        );
        for (partition, chunks) in added {
            let segments = chunks
                .into_iter()
                .map(|chunk| Segment::new(Arc::new(chunk), None));
            Arc::make_mut(&mut table.partitions[partition])
                .segments
                .extend(segments);
            touched.insert(partition);
        }
        for partition in touched {
            Arc::make_mut(&mut table.partitions[partition]).tidy(table.schema.primary_key());
        }
        Ok(())
    }

    /// Fails if `new` rows repeat a key among themselves, or one that `partitions` already have.
    fn check<'a>(
        &self,
        index: &Index,
        new: impl Iterator<Item = &'a Chunk> + Clone,
        partitions: std::ops::Range<usize>,
    ) -> Result<()> {
        let key = &index.columns[..];
        let previous = std::iter::once(None).chain(new.clone().map(Some));
        let rising = new
            .clone()
            .zip(previous)
            .all(|(chunk, previous)| chunk.rises_after(previous, key));
        let mut seen = KeyTable::new(
            key.iter().map(|column| column.collation),
            new.clone().map(|chunk| chunk.rows).sum(),
        );
        for chunk in new {
            let values = chunk.key_values(key);
            let mut repeated = None;
            if !rising {
                let mut firsts = seen.insert(&values, chunk.rows).1.into_iter().peekable();
                let mut again =
                    (0..chunk.rows).filter(|&row| firsts.next_if_eq(&(row as u32)).is_none());
                repeated = again.find(|&row| values.iter().all(|column| !column.is_null(row)));
            }
            for partition in partitions.clone() {
                self.table
                    .find(partition, key, &values, |row, _| repeated = Some(row));
            }
            if let Some(row) = repeated {
                return Err(self.duplicate(index, &values, row));
            }
        }
        Ok(())
    }

    fn duplicate(&self, index: &Index, values: &[Vector], row: usize) -> Error {
        let types = index
            .columns
            .iter()
            .map(|column| self.table.schema.columns[column.position].ty);
        let entry = values
            .iter()
            .zip(types)
            .map(|(column, ty)| column.value(row).display(ty))
            .join("-");
        error!(
            DuplicateEntry,
            "Duplicate entry '{entry}' for key '{}'", index.name
        )
    }
}
