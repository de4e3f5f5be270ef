//! One version of a table: its schema, its rows, and where they lie.

use std::sync::Arc;

use itertools::Itertools;

use super::{Schema, ServerId, Servers, Statistics};
use crate::error::{Result, error};
use crate::storage::{Key, Partition, RowId};
use crate::vector::{ABSENT, Batch, Vector};

#[derive(Clone, Debug)]
pub struct Table {
    pub schema: Arc<Schema>,
    pub partitions: Vec<Arc<Partition>>,
    /// The server that leads each partition while it runs, modulo the number of servers.
    pub homes: Arc<[ServerId]>,
    pub next_auto_increment: u64,
    pub statistics: Arc<Statistics>,
    /// Rows written or deleted since the statistics were begun.
    pub changes: usize,
}

impl Table {
    pub fn new(schema: Schema, homes: Vec<ServerId>, next_auto_increment: u64) -> Self {
        Self {
            partitions: vec![Arc::default(); schema.scheme.len()],
            statistics: Arc::new(Statistics::new(schema.columns.len(), 0)),
            schema: Arc::new(schema),
            homes: homes.into(),
            next_auto_increment,
            changes: 0,
        }
    }

    pub fn rows(&self) -> usize {
        self.partitions
            .iter()
            .map(|partition| partition.rows())
            .sum()
    }

    pub fn leader(&self, partition: usize, servers: &Servers) -> ServerId {
        servers.leader(self.homes[partition], partition)
    }

    /// The logical size of a partition's rows.
    pub fn bytes(&self, partition: usize) -> usize {
        let types = || self.schema.columns.iter().map(|column| column.ty);
        let batches = self.partitions[partition]
            .segments
            .iter()
            .map(|segment| segment.batch());
        batches
            .map(|batch| {
                batch
                    .vectors
                    .iter()
                    .zip(types())
                    .map(|(v, ty)| v.logical_bytes(ty))
                    .sum::<usize>()
            })
            .sum()
    }

    /// The physical partitions with these names, in order; all of them if there are no names.
    pub fn named(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        if names.is_empty() {
            return Ok((0..self.partitions.len()).collect());
        }
        let named = names.iter().map(AsRef::as_ref).map(|name| {
            let unknown = || {
                error!(
                    UnknownPartition,
                    "Unknown partition '{name}' in table '{}'", self.schema.name
                )
            };
            self.schema.scheme.named(name).ok_or_else(unknown)
        });
        named.process_results(|ranges| ranges.flatten().sorted().dedup().collect())
    }

    /// Drops the statistics, which are then made anew from the rows as they are needed.
    pub fn refresh_statistics(&mut self) {
        (self.statistics, self.changes) = (
            Arc::new(Statistics::new(self.schema.columns.len(), self.rows())),
            0,
        );
    }

    /// The rows with these ids, in that order; `None` for no ids.
    pub fn fetch(&self, ids: &[RowId]) -> Option<Batch> {
        let order: Vec<usize> = (0..ids.len()).sorted_by_key(|&at| ids[at]).collect();
        let runs = order
            .chunk_by(|&a, &b| ids[a].shares_segment(&ids[b]))
            .map(|run| {
                let first = ids[run[0]];
                let rows: Vec<u32> = run.iter().map(|&at| ids[at].row()).collect();
                self.partitions[first.partition()].segments[first.segment()]
                    .chunk
                    .batch()
                    .take(&rows)
            });
        let sorted = Batch::concat(&runs.collect::<Vec<_>>())?;
        let mut back = vec![0; ids.len()];
        order
            .iter()
            .zip(0..)
            .for_each(|(&at, place)| back[at] = place);
        Some(if order.is_sorted() {
            sorted
        } else {
            sorted.take(&back)
        })
    }

    /// Calls `found` with each row of `values` that a partition has in a unique key, and its id.
    pub fn find(
        &self,
        partition: usize,
        key: &Key,
        values: &[Vector],
        mut found: impl FnMut(usize, RowId),
    ) {
        let segments = &self.partitions[partition].segments;
        let ranges: Vec<_> = values
            .iter()
            .filter(|_| !segments.is_empty())
            .map(Vector::range)
            .collect();
        for (at, segment) in segments
            .iter()
            .enumerate()
            .filter(|(_, segment)| segment.chunk.may_hold(key, &ranges))
        {
            for (row, stored) in segment
                .chunk
                .find(key, values, values[0].len())
                .into_iter()
                .enumerate()
            {
                if stored != ABSENT && segment.is_live(stored) {
                    found(row, RowId::new(partition, at, stored as usize));
                }
            }
        }
    }
}
