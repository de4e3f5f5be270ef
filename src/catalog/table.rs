//! One version of a table: its schema, its rows, and the servers that lead its partitions.

use std::sync::Arc;

use itertools::Itertools;

use super::statistics::{AssumedStatistics, Measurements};
use super::{ServerId, Servers, TableSchema};
use crate::error::{Result, bail};
use crate::storage::{Key, Partition, RowId};
use crate::vector::{ABSENT, Batch, Vector};

/// Measured statistics are dropped once more than one row in this many has changed.
const STALE_AFTER_ONE_IN: usize = 8;

/// A table as one snapshot sees it. A write changes a copy, which shares what it leaves alone.
#[derive(Clone, Debug)]
pub struct Table {
    pub schema: Arc<TableSchema>,
    /// The physical partitions. A table that is not partitioned has one.
    pub partitions: Vec<Arc<Partition>>,
    /// Each partition's home: the server, modulo the number of servers, that leads the partition
    /// unless it is stopped.
    pub homes: Arc<[ServerId]>,
    pub next_auto_increment: u64,
    pub(super) measurements: Arc<Measurements>,
    /// The rows written or deleted since the measurements were begun.
    pub(super) changed_rows: usize,
    /// When this is set, the table is planned with these figures instead of measured ones.
    pub(super) assumed_statistics: Option<Arc<AssumedStatistics>>,
}

impl Table {
    /// An empty table.
    pub fn new(schema: TableSchema, homes: Vec<ServerId>, next_auto_increment: u64) -> Self {
        Self {
            partitions: vec![Arc::default(); schema.scheme.len()],
            measurements: Arc::new(Measurements::new(schema.columns.len(), 0)),
            schema: Arc::new(schema),
            homes: homes.into(),
            next_auto_increment,
            changed_rows: 0,
            assumed_statistics: None,
        }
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

    /// The rows with these ids, in the order of the ids. It gives `None` if there are no ids.
    pub fn fetch(&self, ids: &[RowId]) -> Option<Batch> {
        // Read the rows in storage order, so that each segment is visited once.
        let storage_order: Vec<usize> = (0..ids.len()).sorted_by_key(|&index| ids[index]).collect();
        let mut parts = Vec::new();
        for run in storage_order.chunk_by(|&a, &b| ids[a].shares_segment(&ids[b])) {
            let first = ids[run[0]];
            let segment = &self.partitions[first.partition()].segments[first.segment()];
            let rows: Vec<u32> = run.iter().map(|&index| ids[index].row()).collect();
            parts.push(segment.chunk.batch().take(&rows));
        }
        let fetched = Batch::concat(&parts)?;
        if storage_order.is_sorted() {
            return Some(fetched);
        }

        // Put the rows back in the caller's order.
        let mut fetched_row_of = vec![0; ids.len()];
        for (fetched_row, &index) in storage_order.iter().enumerate() {
            fetched_row_of[index] = fetched_row as u32;
        }
        Some(fetched.take(&fetched_row_of))
    }

    /// Looks rows up by a unique key in one partition. `values` has a vector for each of the key's
    /// columns, and `found` is called with each of their rows that is stored, and its id.
    pub fn find(
        &self,
        partition: usize,
        key: &Key,
        values: &[Vector],
        mut found: impl FnMut(usize, RowId),
    ) {
        let segments = &self.partitions[partition].segments;
        if segments.is_empty() {
            return;
        }

        let ranges: Vec<_> = values.iter().map(Vector::range).collect();
        for (segment_number, segment) in segments.iter().enumerate() {
            // The chunk's zone maps rule most chunks out without a lookup.
            if !segment.chunk.may_contain(key, &ranges) {
                continue;
            }
            let stored_rows = segment.chunk.find(key, values, values[0].len());
            for (row, stored_row) in stored_rows.into_iter().enumerate() {
                if stored_row != ABSENT && segment.is_live(stored_row) {
                    found(
                        row,
                        RowId::new(partition, segment_number, stored_row as usize),
                    );
                }
            }
        }
    }
}
