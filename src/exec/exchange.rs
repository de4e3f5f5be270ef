//! What the two halves of an exchange do with rows. Keeping and moving the slices is the cluster's job.

use super::sort::evaluate_sort_keys;
use super::{Consumer, Executor, Flow};
use crate::catalog::Table;
use crate::error::Result;
use crate::expr::{Expr, evaluate, evaluate_all};
use crate::plan::{Exchange, FilterId, Granule, Plan, Route, Side, SortKey, TempTableAccess};
use crate::vector::{ABSENT, Batch, ColumnId, KeyFilter, Vector, hash_into, merge_order};

/// `EXCHANGE OUT` holds rows back until each slice can expect this many, or until it has
/// [`MAX_HELD_ROWS`]. Dividing each small batch by itself would make a host of tiny ones.
const ROWS_PER_SLICE: usize = 512;
const MAX_HELD_ROWS: usize = 1 << 18;

/// Joins small batches into larger ones, since every batch costs each later operator some overhead.
pub struct Coalescer {
    enough_rows: usize,
    waiting: Vec<Batch>,
    waiting_rows: usize,
}

impl Coalescer {
    pub fn new(enough_rows: usize) -> Self {
        Self {
            enough_rows,
            waiting: Vec::new(),
            waiting_rows: 0,
        }
    }

    /// Takes a batch, and pushes rows on to `consumer`, in order, once there are enough.
    pub fn push(&mut self, batch: Batch, consumer: Consumer) -> Flow {
        if batch.rows >= self.enough_rows {
            self.flush(consumer)?;
            return consumer(batch);
        }

        self.waiting_rows += batch.rows;
        self.waiting.push(batch);
        if self.waiting_rows >= self.enough_rows {
            self.flush(consumer)?;
        }
        Ok(())
    }

    /// Pushes on the rows that are waiting, however few.
    pub fn flush(&mut self, consumer: Consumer) -> Flow {
        self.waiting_rows = 0;
        match Batch::concat(&std::mem::take(&mut self.waiting)) {
            Some(batch) => consumer(batch),
            None => Ok(()),
        }
    }
}

/// Some of the keys for a runtime filter that an `EXCHANGE OUT` publishes. The scheduler builds the
/// filter when it has those of all the job's tasks.
pub struct PublishedKeys {
    pub filter: FilterId,
    pub values: Vector,
}

impl Executor<'_> {
    /// Gives the rows of the task's slices. With an `order`, each slice is sorted, and they are merged.
    pub(super) fn exchange_in(&self, plan: &Plan, order: &[SortKey], consumer: Consumer) -> Flow {
        if order.is_empty() {
            return self.inputs.read_slices(plan.id, consumer);
        }

        let runs = self.materialize_from(plan, plan, |consumer| {
            self.inputs.read_slices(plan.id, consumer)
        })?;
        if runs.rows.rows == 0 {
            return Ok(());
        }
        let merged = merge_order(&evaluate_sort_keys(order, &runs.rows)?, runs.rows.rows);
        self.emit_in_order(plan, &runs.rows, &merged, consumer)
    }

    /// Gives the rows of the task's slices of a temp table, as this reader's columns.
    pub(super) fn temp_table_access(
        &self,
        plan: &Plan,
        access: &TempTableAccess,
        consumer: Consumer,
    ) -> Flow {
        self.inputs.read_slices(plan.id, &mut |batch| {
            let mut columns = Vec::with_capacity(access.columns.len());
            for column in &access.columns {
                columns.push((column.id, batch.column(column.source)?.clone()));
            }
            consumer(Batch::new(columns, batch.rows))
        })
    }

    /// Runs a job's whole plan, whose top is `exchange`, on one granule. It calls `write` with the number of a slice
    /// and some rows for it, and returns the keys for the exchange's runtime filters.
    pub fn exchange_out(
        &self,
        plan: &Plan,
        exchange: &Exchange,
        granule: Granule,
        write: &mut dyn FnMut(usize, Batch) -> Flow,
    ) -> Flow<Vec<PublishedKeys>> {
        let mut published = Vec::new();
        let mut publish_and_write = |batch: Batch| {
            let parent = self.profiler.switch_to(Some(plan.id));
            for filter in &exchange.publishes {
                let values = evaluate(&filter.key, &batch)?;
                published.push(PublishedKeys {
                    filter: filter.id,
                    values: KeyFilter::keys_for(&values, filter.key.ty.collation()),
                });
            }
            for (slice, rows) in divide_into_slices(exchange, granule, batch)? {
                write(slice, rows)?;
            }
            self.profiler.switch_to(parent);
            Ok(())
        };

        let mut coalescer =
            Coalescer::new((exchange.route.slices() * ROWS_PER_SLICE).min(MAX_HELD_ROWS));
        self.run(plan, &mut |batch| {
            coalescer.push(batch, &mut publish_and_write)
        })?;
        coalescer.flush(&mut publish_and_write)?;
        Ok(published)
    }
}

/// The number and the rows of each slice that gets any of `batch`.
fn divide_into_slices(
    exchange: &Exchange,
    granule: Granule,
    batch: Batch,
) -> Result<Vec<(usize, Batch)>> {
    let slice_of_row = match &exchange.route {
        Route::Gather | Route::Broadcast => return Ok(vec![(0, batch)]),
        Route::Keep { .. } => return Ok(vec![(granule, batch)]),
        Route::Hash { buckets } => {
            let hashes = hash_keys(&exchange.keys, &batch)?.into_iter();
            hashes.map(|hash| bucket_of(hash, *buckets)).collect()
        }
        Route::HybridHash {
            buckets,
            popular,
            side,
        } => {
            let hashes = hash_keys(&exchange.keys, &batch)?;
            return Ok(divide_by_hybrid_hash(
                &batch, &hashes, *buckets, popular, *side,
            ));
        }
        Route::PartitionKey(table) => table_partitions(&exchange.keys, &batch, table)?,
    };
    Ok(batch.split_by_destination(&slice_of_row, exchange.route.slices()))
}

fn hash_keys(keys: &[Expr], batch: &Batch) -> Result<Vec<u64>> {
    let mut hashes = vec![0; batch.rows];
    for (key, values) in keys.iter().zip(evaluate_all(keys, batch)?) {
        hash_into(&values, key.ty.collation(), &mut hashes);
    }
    Ok(hashes)
}

/// Scales a hash's low half to a bucket. The hash tables that the rows then go into use the high half,
/// and would be lopsided if all their rows had the same bits there.
fn bucket_of(hash: u64, buckets: usize) -> u32 {
    (((hash & 0xFFFF_FFFF) * buckets as u64) >> 32) as u32
}

fn divide_by_hybrid_hash(
    batch: &Batch,
    hashes: &[u64],
    buckets: usize,
    popular: &[u64],
    side: Side,
) -> Vec<(usize, Batch)> {
    let mut rows_by_bucket = vec![Vec::new(); buckets];
    let mut turn = 0;
    for (row, &hash) in hashes.iter().enumerate() {
        let destinations = if !popular.contains(&hash) {
            let bucket = bucket_of(hash, buckets) as usize;
            bucket..bucket + 1
        } else if side == Side::Left {
            0..buckets
        } else {
            turn = (turn + 1) % buckets;
            turn..turn + 1
        };
        for bucket in destinations {
            rows_by_bucket[bucket].push(row as u32);
        }
    }

    let filled = rows_by_bucket
        .iter()
        .enumerate()
        .filter(|(_, rows)| !rows.is_empty());
    filled
        .map(|(bucket, rows)| (bucket, batch.take(rows)))
        .collect()
}

/// The partition of `table` that each row would be in, if its `keys` were the partition key.
fn table_partitions(keys: &[Expr], batch: &Batch, table: &Table) -> Result<Vec<u32>> {
    let scheme = &table.schema.scheme;
    let key_ids = scheme
        .columns
        .iter()
        .map(|&position| ColumnId(position as u32));
    let key_rows = Batch::new(key_ids.zip(evaluate_all(keys, batch)?), batch.rows);

    // One key that overflows the partition function fails the batch, so then route row by row.
    let route_one = |row: usize| match scheme.route(&key_rows.slice(row, 1)) {
        Ok(partitions) => partitions[0],
        Err(_) => ABSENT,
    };
    let partitions = scheme
        .route(&key_rows)
        .unwrap_or_else(|_| (0..batch.rows).map(route_one).collect());

    // A key that has no partition matches nothing. An outer join still needs its row, so it goes to
    // the first partition.
    Ok(partitions
        .into_iter()
        .map(|partition| if partition == ABSENT { 0 } else { partition })
        .collect())
}
