//! [`Store`]: a table's rows or one of its indexes, behind one interface.
//!
//! An index has only some of its table's columns, in an order of its own. Here every column is named
//! by its position in the table, so that a reader need not know which of the two it has.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use super::{Index, IndexTable, ServerId, Servers, Table, TableSchema};
use crate::error::{Error, Result};
use crate::storage::{KeyColumn, RowId};
use crate::vector::{ABSENT, Batch, ColumnId, Vector};

/// A table's own rows, or the entries of one of its indexes.
#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub table: &'a Table,
    pub index: Option<&'a IndexTable>,
}

/// A partition of a table or of a global index. A piece of a local index counts as its table's.
#[derive(Clone, Debug)]
pub struct PartitionRef {
    pub table: Arc<TableSchema>,
    /// The schema of the index's entries.
    pub global_index: Option<Arc<TableSchema>>,
    pub number: usize,
    pub leader: ServerId,
}

impl PartitionRef {
    /// The schema that says how the table or the index is partitioned.
    pub fn schema(&self) -> &Arc<TableSchema> {
        self.global_index.as_ref().unwrap_or(&self.table)
    }

    /// The table's name, with that of the global index, as in `t(g)`.
    pub fn store_name(&self) -> String {
        match &self.global_index {
            Some(index) => format!("{}({})", self.table.name, index.name),
            None => self.table.name.clone(),
        }
    }

    /// A value that is the same for two references to one partition, while both exist.
    pub fn identity(&self) -> (usize, usize) {
        (Arc::as_ptr(self.schema()).addr(), self.number)
    }
}

/// It is spelled as a task's inputs are: `t1p0`, or `t1(g)p0` for the global index `g`.
impl fmt::Display for PartitionRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let label = self.schema().scheme.label(self.number);
        write!(f, "{}{label}", self.store_name())
    }
}

impl Table {
    /// Returns the index at this position of [`Self::indexes`], or the table's own rows for `None`.
    pub fn store(&self, index: Option<usize>) -> Store<'_> {
        Store {
            table: self,
            index: index.map(|index| &self.indexes[index]),
        }
    }

    /// Lists the table's own rows, and then each index.
    pub fn stores(&self) -> impl Iterator<Item = Store<'_>> {
        let indexes = (0..self.indexes.len()).map(Some);
        [None]
            .into_iter()
            .chain(indexes)
            .map(|index| self.store(index))
    }

    /// Returns all the stored columns of some rows, in the order of their ids.
    pub fn fetch(&self, ids: &[RowId]) -> Batch {
        let positions: Vec<usize> = (0..self.schema.stored_width()).collect();
        self.store(None).fetch(ids, &positions)
    }
}

impl<'a> Store<'a> {
    /// The table in whose partitions the rows or the entries are.
    pub fn stored(self) -> &'a Table {
        match self.index {
            Some(index) => &index.entries,
            None => self.table,
        }
    }

    /// The definition of the index or of the primary key. A table may have no primary key.
    pub fn definition(self) -> Option<&'a Index> {
        let schema = &self.table.schema;
        match self.index {
            Some(index) => Some(&schema.indexes[index.layout.definition]),
            None if schema.has_row_numbers() => None,
            None => Some(&schema.indexes[0]),
        }
    }

    /// The key that no two stored rows may share, by its positions in [`Self::stored`].
    pub fn unique_key(self) -> Option<&'a Index> {
        match self.index {
            Some(index) => index.entries.schema.indexes.get(1),
            None => self.definition(),
        }
    }

    pub fn is_global_index(self) -> bool {
        self.index.is_some_and(|index| index.layout.is_global)
    }

    /// Returns where the table's column at `position` is in a stored row, if it is stored here.
    pub fn slot_of(self, position: usize) -> Option<usize> {
        let Some(index) = self.index else {
            return Some(position);
        };
        let mut positions = index.layout.positions.iter();
        positions.position(|&stored| stored == position)
    }

    /// The inverse of [`Self::slot_of`].
    pub fn position_at(self, slot: usize) -> usize {
        self.index
            .map_or(slot, |index| index.layout.positions[slot])
    }

    /// Lists the columns that the stored rows are sorted by.
    pub fn sort_key(self) -> impl Iterator<Item = KeyColumn> + 'a {
        self.stored().order.key.iter().map(move |column| KeyColumn {
            position: self.position_at(column.position),
            ..*column
        })
    }

    /// Lists the columns that decide a stored row's partition.
    pub fn partition_key(self) -> impl Iterator<Item = usize> + 'a {
        let slots = self.stored().schema.scheme.columns.iter();
        slots.map(move |&slot| self.position_at(slot))
    }

    pub fn partition(self, number: usize, servers: &Servers) -> PartitionRef {
        let stored = self.stored();
        PartitionRef {
            table: self.table.schema.clone(),
            global_index: self.is_global_index().then(|| stored.schema.clone()),
            number,
            leader: stored.leader(number, servers),
        }
    }

    /// Returns the partition for each of `rows`, or [`ABSENT`]. Their column ids are positions, and
    /// they have the columns of [`Self::partition_key`].
    pub fn route(self, rows: &Batch) -> Result<Vec<u32>> {
        let scheme = &self.stored().schema.scheme;
        if self.index.is_none() {
            return scheme.route(rows);
        }
        let mut columns = Vec::new();
        for &slot in &scheme.columns {
            let values = rows.column(ColumnId(self.position_at(slot) as u32))?;
            columns.push((ColumnId(slot as u32), values.clone()));
        }
        scheme.route(&Batch::new(columns, rows.rows))
    }

    /// Returns the first-level part for each of `rows`, or [`ABSENT`], if their columns decide it.
    pub fn route_first_level(self, rows: &Batch) -> Option<Vec<u32>> {
        let scheme = &self.stored().schema.scheme;
        let first_level = scheme.first_level.as_ref()?;
        if !scheme.respects_equality() {
            return None;
        }
        let mut columns = Vec::new();
        for slot in first_level
            .keys
            .iter()
            .flat_map(|key| key.columns())
            .unique()
        {
            let values = rows.find(ColumnId(self.position_at(slot.0 as usize) as u32))?;
            columns.push((slot, values.clone()));
        }
        first_level.route(&Batch::new(columns, rows.rows)).ok()
    }

    /// Returns some columns of stored rows, in the order of their ids. The batch's column ids are the
    /// `positions`.
    pub fn fetch(self, ids: &[RowId], positions: &[usize]) -> Batch {
        // One row is a slice of its chunk, which copies nothing.
        let stored = self.stored();
        let slot_of = |position: usize| self.slot_of(position).expect("the column is stored here");
        if let [id] = ids {
            let chunk = &stored.partitions[id.partition()].segments[id.segment()].chunk;
            let slice =
                |position: usize| chunk.column(slot_of(position)).slice(id.row() as usize, 1);
            return Batch::new(
                positions.iter().map(|&at| (ColumnId(at as u32), slice(at))),
                1,
            );
        }

        // Read the rows in storage order, so that each segment is visited once.
        let storage_order: Vec<usize> = (0..ids.len()).sorted_by_key(|&index| ids[index]).collect();
        let mut runs = Vec::new();
        for run in storage_order.chunk_by(|&a, &b| ids[a].shares_segment(&ids[b])) {
            let first = ids[run[0]];
            let segment = &stored.partitions[first.partition()].segments[first.segment()];
            let rows: Vec<u32> = run.iter().map(|&index| ids[index].row()).collect();
            runs.push((&segment.chunk, rows));
        }

        // They are then put back in the caller's order, if that is another.
        let mut fetched_row_of = None;
        if !storage_order.is_sorted() {
            let rows = fetched_row_of.insert(vec![0; ids.len()]);
            for (fetched_row, &index) in storage_order.iter().enumerate() {
                rows[index] = fetched_row as u32;
            }
        }

        let fetch_column = |&position: &usize| {
            let slot = slot_of(position);
            let mut parts: Vec<Vector> = runs
                .iter()
                .map(|(chunk, rows)| chunk.column(slot).take(rows))
                .collect();
            let mut values = if parts.len() == 1 {
                parts.remove(0)
            } else {
                let family = self.table.schema.stored_type(position).family();
                Vector::concat(&parts.iter().collect_vec(), family)
            };
            if let Some(order) = &fetched_row_of {
                values = values.take(order);
            }
            (ColumnId(position as u32), values)
        };
        Batch::new(positions.iter().map(fetch_column), ids.len())
    }

    /// Returns the id of the table's row for each of these stored rows. For an index's entries this
    /// is *index back*: a lookup of each one's row key in the table.
    pub fn table_rows(self, ids: &[RowId]) -> Result<Vec<RowId>> {
        if self.index.is_none() || ids.is_empty() {
            return Ok(ids.to_vec());
        }
        let rows = self.table.store(None);
        let row_key = &self.table.order.key;
        let key_positions = row_key.iter().map(|column| column.position);
        let positions = key_positions.chain(rows.partition_key()).unique();
        let entries = self.fetch(ids, &positions.collect_vec());

        // A local index's entry is in the partition of the same number as its row.
        let partitions = if self.is_global_index() {
            rows.route(&entries)?
        } else {
            ids.iter().map(|id| id.partition() as u32).collect()
        };
        let mut found = vec![None; ids.len()];
        let keys = &entries.vectors[..row_key.len()];
        rows.find(row_key, keys, &partitions, |entry, id| {
            found[entry] = Some(id)
        });
        let found: Option<Vec<RowId>> = found.into_iter().collect();
        found.ok_or_else(|| Error::internal("an index has an entry for a row that is gone"))
    }

    /// Looks each row of `values` up in its partition, as [`Partition::find`] does. The `key` is given
    /// by its positions in [`Self::stored`].
    ///
    /// [`Partition::find`]: crate::storage::Partition::find
    pub fn find(
        self,
        key: &[KeyColumn],
        values: &[Vector],
        partitions: &[u32],
        mut found: impl FnMut(usize, RowId),
    ) {
        let stored = &self.stored().partitions;
        if let Ok(&only) = partitions.iter().all_equal_value()
            && only != ABSENT
        {
            return stored[only as usize].find(only as usize, key, values, found);
        }

        let rows_by_partition = (0..partitions.len() as u32)
            .filter(|&row| partitions[row as usize] != ABSENT)
            .into_group_map_by(|&row| partitions[row as usize] as usize);
        for (partition, rows) in rows_by_partition {
            let keys: Vec<Vector> = values.iter().map(|column| column.take(&rows)).collect();
            let on_match = |member: usize, id: RowId| found(rows[member] as usize, id);
            stored[partition].find(partition, key, &keys, on_match);
        }
    }
}
