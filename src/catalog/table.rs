//! One version of a table: its schema, its rows, its indexes, and the servers that lead its
//! partitions.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::counters::Counters;
use super::statistics::{DeclaredStatistics, Measurements};
use super::{IndexTable, KeyKind, ServerId, Servers, TableSchema};
use crate::error::{Result, bail};
use crate::storage::{Partition, SortOrder};

/// Measured statistics are dropped once more than one row in this many has changed.
const STALE_AFTER_ONE_IN: usize = 8;

static NEXT_TABLE_ID: AtomicU64 = AtomicU64::new(1);

/// Identifies a table through all the versions that writes make of it. ALTER TABLE makes a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TableId(u64);

/// A table as one snapshot sees it. A write changes a copy, which shares what it leaves alone.
#[derive(Clone, Debug)]
pub struct Table {
    pub id: TableId,
    pub schema: Arc<TableSchema>,
    /// The physical partitions. A table that is not partitioned has one.
    pub partitions: Vec<Arc<Partition>>,
    pub order: Arc<SortOrder>,
    /// The indexes other than the primary key, in the schema's order.
    pub indexes: Vec<IndexTable>,
    /// Each partition's home: the server, modulo the number of servers, that leads the partition
    /// unless it is stopped. [`Self::set_homes`] changes them.
    pub homes: Arc<[ServerId]>,
    /// The AUTO_INCREMENT counter as of this version's last write.
    pub next_auto_increment: u64,
    pub counters: Arc<Counters>,
    pub(super) measurements: Arc<Measurements>,
    /// The rows written or deleted since the measurements were begun.
    pub(super) changed_rows: usize,
    /// The figures that the table is planned with in place of measured ones.
    pub(super) declared: Option<Arc<DeclaredStatistics>>,
    /// If this is a stand-in, the table whose rows it is planned by.
    pub(super) original: Option<Arc<Self>>,
}

impl Table {
    /// An empty table. The partitions of its global indexes are dealt out from server 0.
    pub fn new(schema: TableSchema, homes: Vec<ServerId>, next_auto_increment: u64) -> Self {
        let indexes = (0..schema.indexes.len())
            .filter(|&definition| schema.indexes[definition].kind != KeyKind::Primary)
            .map(|definition| IndexTable::new(&schema, definition, &homes))
            .collect();
        let order = SortOrder::of_table(schema.row_key());
        Self {
            indexes,
            next_auto_increment,
            ..Self::without_indexes(schema, homes, order)
        }
    }

    pub(super) fn without_indexes(
        schema: TableSchema,
        homes: Vec<ServerId>,
        order: SortOrder,
    ) -> Self {
        Self {
            id: TableId(NEXT_TABLE_ID.fetch_add(1, Ordering::Relaxed)),
            partitions: vec![Arc::default(); schema.scheme.len()],
            order: Arc::new(order),
            indexes: Vec::new(),
            measurements: Arc::new(Measurements::new(schema.columns.len(), 0)),
            schema: Arc::new(schema),
            homes: homes.into(),
            next_auto_increment: 0,
            counters: Arc::default(),
            changed_rows: 0,
            declared: None,
            original: None,
        }
    }

    /// Gives an empty table its rows, which were stored under a definition with the same columns and
    /// row key. Its indexes stay empty.
    pub fn adopt_partitions(&mut self, partitions: Vec<Arc<Partition>>) {
        self.partitions = partitions;
        self.refresh_statistics();
        if !self.schema.has_row_numbers() {
            return;
        }
        for segment in self.partitions.iter().flat_map(|rows| &rows.segments) {
            let numbers = segment.chunk.zone_map(self.schema.columns.len());
            let (_, greatest) = numbers.expect("row numbers are integers");
            self.counters.skip_row_numbers_to(greatest);
        }
    }

    /// Moves the partitions to these homes, and those of the local indexes with them.
    pub fn set_homes(&mut self, homes: Vec<ServerId>) {
        self.homes = homes.into();
        for index in &mut self.indexes {
            if !index.layout.is_global {
                Arc::make_mut(&mut index.entries).homes = self.homes.clone();
            }
        }
    }

    /// Moves the partitions of the global index at position `index` of [`Self::indexes`].
    pub fn set_index_homes(&mut self, index: usize, homes: Vec<ServerId>) {
        Arc::make_mut(&mut self.indexes[index].entries).homes = homes.into();
    }

    /// Returns `latest`, a later committed version of this table, with this one's uncommitted changes.
    pub fn rebased(&self, latest: &Self) -> Self {
        assert_eq!(
            self.id, latest.id,
            "a table that is written is not redefined"
        );
        let mut rebased = latest.clone();
        for (partition, ours) in rebased.partitions.iter_mut().zip(&self.partitions) {
            *partition = ours.rebased(partition, &self.order);
        }
        for (index, ours) in rebased.indexes.iter_mut().zip(&self.indexes) {
            if !Arc::ptr_eq(&index.entries, &ours.entries) {
                index.entries = Arc::new(ours.entries.rebased(&index.entries));
            }
        }

        // Only whether the statistics are stale depends on the count, so it need not be exact.
        rebased.next_auto_increment = latest.next_auto_increment.max(self.next_auto_increment);
        let growth = rebased.rows().abs_diff(rebased.measured_rows());
        rebased.changed_rows = self.changed_rows.max(latest.changed_rows + 1).max(growth);
        rebased
    }

    /// Makes a transaction's version of the table a committed one.
    pub fn commit(&mut self) {
        for partition in &mut self.partitions {
            if !partition.is_committed() {
                Arc::make_mut(partition).commit(&self.order);
            }
        }
        for index in &mut self.indexes {
            if !index
                .entries
                .partitions
                .iter()
                .all(|rows| rows.is_committed())
            {
                Arc::make_mut(&mut index.entries).commit();
            }
        }
        self.refresh_stale_statistics();
    }

    pub fn rows(&self) -> usize {
        self.partitions
            .iter()
            .map(|partition| partition.rows())
            .sum()
    }

    pub fn partition_count(&self) -> usize {
        self.partitions.len()
    }

    /// The server that leads a partition while `servers` are running.
    pub fn leader(&self, partition: usize, servers: &Servers) -> ServerId {
        servers.leader(self.homes[partition], partition)
    }

    /// The logical size of a partition's rows, which is what they would take on a network.
    pub fn partition_bytes(&self, partition: usize) -> usize {
        let mut bytes = 0;
        for segment in &self.partitions[partition].segments {
            let batch = segment.batch();
            for (values, column) in batch.vectors.iter().zip(&self.schema.columns) {
                bytes += values.logical_bytes(column.ty);
            }
        }
        bytes
    }

    /// The physical partitions that a PARTITION clause names, in ascending order. With no names,
    /// they are all of the table's.
    pub fn partitions_named(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        if names.is_empty() {
            return Ok((0..self.partition_count()).collect());
        }

        let mut partitions = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            let Some(named) = self.schema.scheme.partitions_named(name) else {
                bail!(
                    UnknownPartition,
                    "Unknown partition '{name}' in table '{}'",
                    self.schema.name
                );
            };
            partitions.extend(named);
        }
        partitions.sort_unstable();
        partitions.dedup();
        Ok(partitions)
    }

    /// The table's size when its measured statistics were last dropped.
    pub fn measured_rows(&self) -> usize {
        self.measurements.table_rows
    }

    /// Drops the measured statistics. They are measured again from the rows as they are needed.
    pub fn refresh_statistics(&mut self) {
        self.measurements = Arc::new(Measurements::new(self.schema.columns.len(), self.rows()));
        self.changed_rows = 0;
    }

    /// Drops the measured statistics if too many rows have changed for them to be trusted.
    pub(super) fn refresh_stale_statistics(&mut self) {
        if self.changed_rows * STALE_AFTER_ONE_IN > self.measurements.table_rows {
            self.refresh_statistics();
        }
    }
}
