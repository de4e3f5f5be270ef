//! Finds the rows that have given values in some columns, for a foreign key. It searches an index
//! that starts with those columns if there is one, and otherwise reads the table.

use itertools::Itertools;

use crate::catalog::{Store, Table, WriteScope, has_null};
use crate::error::Result;
use crate::storage::{KeyRange, RowId};
use crate::vector::{ABSENT, Batch, ColumnId, KeyTable, Vector};

/// Reading a whole table beats searching it if it has fewer rows than this for each key.
const MIN_ROWS_PER_SEARCH: usize = 20;

/// Distinct values of some columns of a table, none of which has a NULL.
pub struct Keys {
    pub positions: Vec<usize>,
    /// A vector for each of the columns.
    pub values: Vec<Vector>,
    /// For each key, the first row that had it among those that the keys were made from.
    pub first_rows: Vec<u32>,
    table: KeyTable,
}

impl Keys {
    /// Collects the keys in `values`, which has a vector for each column of `table` at `positions`.
    pub fn new(table: &Table, positions: &[usize], values: &[Vector]) -> Self {
        let complete = (0..values[0].len() as u32).filter(|&row| !has_null(values, row as usize));
        let complete = complete.collect_vec();
        let values = values
            .iter()
            .map(|column| column.take(&complete))
            .collect_vec();

        let collations = positions
            .iter()
            .map(|&at| table.schema.stored_type(at).collation());
        let mut key_table = KeyTable::new(collations, complete.len());
        let (_, first_rows) = key_table.insert(&values, complete.len());
        Self {
            positions: positions.to_vec(),
            values: values
                .iter()
                .map(|column| column.take(&first_rows))
                .collect(),
            first_rows: first_rows
                .iter()
                .map(|&row| complete[row as usize])
                .collect(),
            table: key_table,
        }
    }

    pub fn count(&self) -> usize {
        self.first_rows.len()
    }

    /// Returns the number of the key that each of these rows of `table` has.
    pub fn of_rows(&self, table: &Table, ids: &[RowId]) -> Vec<u32> {
        let rows = table.store(None).fetch(ids, &self.positions);
        self.table.find(&rows.vectors, ids.len())
    }

    /// Lists the rows of `table` that have any of the keys, and records the partitions that it asks.
    pub fn find_rows(&self, table: &Table, scope: &WriteScope) -> Result<Vec<RowId>> {
        if self.count() == 0 {
            return Ok(Vec::new());
        }
        let searchable = table
            .stores()
            .find_map(|store| Some((store, self.order_in(store)?)));
        let store = searchable
            .as_ref()
            .map_or(table.store(None), |(store, _)| *store);
        let stored = store.stored();

        let mut ids = Vec::new();
        for (partition, keys) in self.by_partition(store) {
            self.record_check(store, partition, &keys, scope);
            let rows = &stored.partitions[partition];
            match &searchable {
                Some((_, order))
                    if keys.len() * MIN_ROWS_PER_SEARCH < rows.rows() || keys.len() == 1 =>
                {
                    let ranges = keys
                        .iter()
                        .map(|&key| self.range_of(key, order))
                        .collect_vec();
                    let stretches = rows.stretches(&stored.order.key, Some(&ranges));
                    ids.extend(rows.row_ids(partition, &stretches));
                }
                _ => self.scan(store, partition, &mut ids),
            }
        }
        store.table_rows(&ids)
    }

    /// If `store` is sorted by the keys' columns, in any order, returns the place of each among them.
    fn order_in(&self, store: Store) -> Option<Vec<usize>> {
        let leading = store.sort_key().take(self.positions.len());
        let places =
            leading.map(|column| self.positions.iter().position(|&at| at == column.position));
        let places: Vec<usize> = places.collect::<Option<_>>()?;
        (places.len() == self.positions.len() && places.iter().all_unique()).then_some(places)
    }

    /// Lists the partitions in which to look, each with the numbers of the keys that it may have.
    fn by_partition(&self, store: Store) -> Vec<(usize, Vec<u32>)> {
        let all_keys = 0..self.count() as u32;
        let scheme = &store.stored().schema.scheme;
        let ids = self.positions.iter().map(|&at| ColumnId(at as u32));
        let keys = Batch::new(ids.zip(self.values.iter().cloned()), self.count());

        if store
            .partition_key()
            .all(|position| self.positions.contains(&position))
            && scheme.respects_equality()
            && let Ok(partitions) = store.route(&keys)
        {
            let routed = all_keys.filter(|&key| partitions[key as usize] != ABSENT);
            let groups = routed.into_group_map_by(|&key| partitions[key as usize] as usize);
            return groups.into_iter().sorted().collect();
        }

        // The keys may still give the first of two levels.
        if let Some(parts) = store.route_first_level(&keys) {
            let routed = all_keys.filter(|&key| parts[key as usize] != ABSENT);
            let groups = routed.into_group_map_by(|&key| parts[key as usize] as usize);
            let mut partitions = Vec::new();
            for (part, keys) in groups.into_iter().sorted() {
                partitions.extend(
                    scheme
                        .partitions_under(part)
                        .map(|partition| (partition, keys.clone())),
                );
            }
            return partitions;
        }
        let everywhere = (0..scheme.len()).map(|partition| (partition, all_keys.clone().collect()));
        everywhere.collect()
    }

    fn range_of(&self, key: u32, order: &[usize]) -> KeyRange {
        let values = order
            .iter()
            .map(|&place| self.values[place].value(key as usize));
        KeyRange::starting_with(values.collect())
    }

    fn scan(&self, store: Store, partition: usize, ids: &mut Vec<RowId>) {
        let slot_of = |&position: &usize| store.slot_of(position).expect("the store has the key");
        let slots = self.positions.iter().map(slot_of).collect_vec();
        for (number, segment) in store.stored().partitions[partition]
            .segments
            .iter()
            .enumerate()
        {
            let columns = slots
                .iter()
                .map(|&slot| segment.chunk.column(slot).into_owned());
            let keys = self.table.find(&columns.collect_vec(), segment.chunk.rows);
            for (row, key) in keys.into_iter().enumerate() {
                if key != ABSENT && segment.is_live(row as u32) {
                    ids.push(RowId::new(partition, number, row));
                }
            }
        }
    }

    fn record_check(&self, store: Store, partition: usize, keys: &[u32], scope: &WriteScope) {
        let mut log = scope.log();
        let work = log.work_on(store.partition(partition, &scope.servers));
        work.checked += keys.len();
        for (values, &position) in self.values.iter().zip(&self.positions) {
            let ty = store.table.schema.stored_type(position);
            work.bytes_sent += values.take(keys).logical_bytes(ty);
        }
    }
}
