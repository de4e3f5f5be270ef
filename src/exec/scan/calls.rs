//! A distributed scan, which reads partitions on any server from the task that wants their rows.
//!
//! On a real cluster each read would be a call to the partition's leader. Here the rows are in the
//! same memory, so the task reads them itself, and records what the calls would have carried.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::PartitionScan;
use crate::catalog::{PartitionRef, ServerId, Store};
use crate::exec::{Consumer, Executor, Flow};
use crate::plan::{KeySelection, KeySource, Lookup, OperatorId, Plan, Scan};
use crate::storage::{KeyRange, RowId};
use crate::types::Value;
use crate::vector::{Batch, ColumnId, KeyTable, Vector};

/// OceanBase sends this many keys of a join at a time, and fetches this many rows of a global index.
const KEYS_PER_CALL: usize = 1000;
const FETCHES_PER_CALL: usize = 10_000;

/// The calls that one task has made.
#[derive(Default)]
pub struct Calls {
    /// The partitions that it read, each of which may be listed several times.
    pub partitions: Vec<PartitionRef>,
    /// The bytes that crossed servers, by the scan, the sender and the receiver.
    pub bytes: BTreeMap<(OperatorId, ServerId, ServerId), usize>,
    /// How often it waited for other servers. Calls that are sent together count once.
    pub round_trips: usize,
}

/// What one call carried.
struct Call<'a> {
    store: Store<'a>,
    partition: usize,
    bytes_sent: usize,
    bytes_returned: usize,
}

impl Executor<'_> {
    pub(super) fn scan_by_calls(
        &self,
        plan: &Plan,
        scan: &Scan,
        join_keys: Option<Vec<Vector>>,
        consumer: Consumer,
    ) -> Flow {
        // Work out what to ask of each partition.
        let lookup_keys = scan
            .path
            .lookup()
            .map(|lookup| LookupKeys::new(scan, lookup, join_keys));
        let mut routed = None;
        let mut common_ranges = None;
        if let Some(keys) = &lookup_keys {
            routed = keys.ranges_by_partition();
            if routed.is_none() {
                common_ranges = Some(keys.all_ranges());
            }
        }
        let common_ranges = match &scan.path.keys {
            KeySelection::Ranges(ranges) => Some(&ranges[..]),
            _ => common_ranges.as_deref(),
        };

        let mut has_remote_partition = false;
        let mut remote_fetches = 0;
        let mut flow = Ok(());
        for &partition in &scan.partitions {
            let ranges = match &routed {
                Some(routed) => Some(routed.get(&partition).map_or(&[][..], Vec::as_slice)),
                None => common_ranges,
            };
            if ranges.is_some_and(<[KeyRange]>::is_empty) {
                continue;
            }

            // Under a global index's index back, the rows come from other calls than this one.
            let store = scan.store();
            let returns_rows = !(scan.path.index_back && store.is_global_index());
            let mut bytes_returned = 0;
            let mut reader = PartitionScan::new(self, plan, scan, partition);
            flow = reader.run(ranges, &mut |batch| {
                if returns_rows {
                    bytes_returned += self.output_bytes(plan, &batch);
                }
                consumer(batch)
            });
            remote_fetches += reader.remote_fetches;

            let call = Call {
                store,
                partition,
                bytes_sent: ranges.map_or(0, |ranges| range_bytes(store, ranges)),
                bytes_returned,
            };
            has_remote_partition |= self.record_call(plan.id, call);
            if flow.is_err() {
                break;
            }
        }

        let mut calls = self.calls.borrow_mut();
        if has_remote_partition {
            calls.round_trips += lookup_keys.map_or(1, |keys| keys.count.div_ceil(KEYS_PER_CALL));
        }
        calls.round_trips += remote_fetches.div_ceil(FETCHES_PER_CALL);
        flow
    }

    /// Records a call, and returns whether it was to another server.
    fn record_call(&self, scan: OperatorId, call: Call) -> bool {
        let here = self.inputs.server();
        let mut partition = call.store.partition(call.partition, self.inputs.servers());
        if call.store.table.schema.duplicate {
            partition.leader = here;
        }
        let there = partition.leader;

        let mut calls = self.calls.borrow_mut();
        if calls
            .partitions
            .last()
            .is_none_or(|last| last.identity() != partition.identity())
        {
            calls.partitions.push(partition);
        }
        if there == here {
            return false;
        }
        *calls.bytes.entry((scan, here, there)).or_default() += call.bytes_sent;
        *calls.bytes.entry((scan, there, here)).or_default() += call.bytes_returned;
        true
    }

    /// The logical size of the columns of `batch` that a scan gives to its parent.
    fn output_bytes(&self, plan: &Plan, batch: &Batch) -> usize {
        let given = batch.columns().filter(|(id, _)| plan.output.contains(id));
        given
            .map(|(id, values)| values.logical_bytes(self.columns[id].ty))
            .sum()
    }
}

impl PartitionScan<'_> {
    /// Records that the row keys of some entries came from a global index, and went on to the
    /// partitions of their rows.
    pub(super) fn meter_index_back(&mut self, entries: &[RowId], rows: &[RowId]) {
        let table = self.scan.table.store(None);
        let positions = table.sort_key().map(|column| column.position).collect_vec();
        let keys = self.store.fetch(entries, &positions);

        let mut all_bytes = 0;
        for (partition, keys) in split_by_partition(table, rows, &keys) {
            let types = positions
                .iter()
                .map(|&position| table.table.schema.stored_type(position));
            let bytes = keys
                .vectors
                .iter()
                .zip(types)
                .map(|(values, ty)| values.logical_bytes(ty))
                .sum();
            all_bytes += bytes;
            let call = Call {
                store: table,
                partition,
                bytes_sent: bytes,
                bytes_returned: 0,
            };
            if self.executor.record_call(self.plan.id, call) {
                self.remote_fetches += keys.rows;
            }
        }

        let call = Call {
            store: self.store,
            partition: self.partition,
            bytes_sent: 0,
            bytes_returned: all_bytes,
        };
        self.executor.record_call(self.plan.id, call);
    }

    /// Records that the rows of `batch`, which have these ids, came back from their partitions.
    pub(super) fn meter_fetched_rows(&self, ids: &[RowId], batch: &Batch) {
        let table = self.scan.table.store(None);
        for (partition, rows) in split_by_partition(table, ids, batch) {
            let call = Call {
                store: table,
                partition,
                bytes_sent: 0,
                bytes_returned: self.executor.output_bytes(self.plan, &rows),
            };
            self.executor.record_call(self.plan.id, call);
        }
    }
}

fn split_by_partition(store: Store, ids: &[RowId], rows: &Batch) -> Vec<(usize, Batch)> {
    let partitions = ids.iter().map(|id| id.partition() as u32).collect_vec();
    rows.split_by_destination(&partitions, store.stored().partition_count())
}

/// The logical size of the values that the ranges fix. Their bounds are too small to matter.
fn range_bytes(store: Store, ranges: &[KeyRange]) -> usize {
    let mut bytes = 0;
    for range in ranges {
        for (value, column) in range.equal.iter().zip(store.sort_key()) {
            let width = store
                .table
                .schema
                .stored_type(column.position)
                .fixed_width();
            bytes += width.unwrap_or(1) + value.as_bytes().map_or(0, <[u8]>::len);
        }
    }
    bytes
}

/// The distinct keys that a join has for its inner scan.
pub(super) struct LookupKeys<'a> {
    store: Store<'a>,
    lookup: &'a Lookup,
    /// The values of each of the join's keys.
    join_keys: Vec<Vector>,
    count: usize,
}

impl<'a> LookupKeys<'a> {
    pub fn new(scan: &'a Scan, lookup: &'a Lookup, join_keys: Option<Vec<Vector>>) -> Self {
        let join_keys = join_keys.expect("a join gives its inner scan the keys to look up");
        let store = scan.store();

        // Only the keys that the lookup uses tell two rows apart. A NULL matches nothing.
        let key_positions = store.sort_key().map(|column| column.position);
        let key_sources = lookup.key.iter().zip(key_positions);
        let partition_sources = lookup
            .partition_key
            .iter()
            .flatten()
            .zip(store.partition_key());
        let mut used = Vec::new();
        let mut collations = Vec::new();
        for (source, position) in key_sources.chain(partition_sources) {
            if let KeySource::JoinKey(number) = source {
                used.push(join_keys[*number].clone());
                collations.push(scan.table.schema.stored_type(position).collation());
            }
        }
        let rows = used[0].len();
        let (_, mut distinct_rows) = KeyTable::new(collations, rows).insert(&used, rows);
        distinct_rows.retain(|&row| used.iter().all(|values| !values.is_null(row as usize)));

        Self {
            store,
            lookup,
            join_keys: join_keys
                .iter()
                .map(|values| values.take(&distinct_rows))
                .collect(),
            count: distinct_rows.len(),
        }
    }

    pub fn all_ranges(&self) -> Vec<KeyRange> {
        (0..self.count).map(|row| self.range_of(row)).collect()
    }

    /// Divides the keys among the partitions that would have them, if that can be told.
    fn ranges_by_partition(&self) -> Option<BTreeMap<usize, Vec<KeyRange>>> {
        let sources = self.lookup.partition_key.as_ref()?;
        let mut columns = Vec::new();
        for (source, position) in sources.iter().zip(self.store.partition_key()) {
            let values = match source {
                KeySource::JoinKey(number) => self.join_keys[*number].clone(),
                KeySource::Constant(value) => {
                    let family = self.store.table.schema.stored_type(position).family();
                    Vector::constant(value, family, self.count)
                }
            };
            columns.push((ColumnId(position as u32), values));
        }

        // A key that the column could not hold may make the partition function fail.
        let partitions = self.store.route(&Batch::new(columns, self.count)).ok()?;
        let mut ranges: BTreeMap<usize, Vec<KeyRange>> = BTreeMap::new();
        for (row, partition) in partitions.into_iter().enumerate() {
            ranges
                .entry(partition as usize)
                .or_default()
                .push(self.range_of(row));
        }
        Some(ranges)
    }

    fn range_of(&self, row: usize) -> KeyRange {
        let value_of = |source: &KeySource| -> Value {
            match source {
                KeySource::Constant(value) => value.clone(),
                KeySource::JoinKey(number) => self.join_keys[*number].value(row),
            }
        };
        KeyRange::starting_with(self.lookup.key.iter().map(value_of).collect())
    }
}
