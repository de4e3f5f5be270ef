//! Scans a table or an index, or some files.
//!
//! A table scan avoids work in three ways. Its access path may give it ranges of a key, which it finds
//! by binary search. Zone maps, which are each chunk's least and greatest values, skip whole chunks.
//! And with late materialisation, filters only narrow a list of row numbers, so that nothing is copied
//! but the surviving rows of the columns that are needed above.
//!
//! | Module | Job |
//! |---|---|
//! | this file | reading long stretches of one partition |
//! | `blocks` | dividing one partition among several workers |
//! | `by_id` | reading rows one by one: in key order, or through an index's entries |
//! | `cutoff` | skipping the chunks that a top-N sort above cannot want |
//! | `calls` | reading other servers' partitions, and the keys of a join that looks rows up |

mod blocks;
mod by_id;
mod calls;
mod cutoff;

use std::ops::Range;
use std::sync::Arc;

use super::{Consumer, Executor, Flow};
use crate::catalog::Store;
use crate::error::Result;
use crate::expr::{Comparison, Expr, ScalarOp, filter, filter_rows};
use crate::plan::{FileScan, KeySelection, Plan, Scan};
use crate::storage::{Chunk, Direction, KeyRange, RowId, Segment, Stretch};
use crate::types::{Collation, Value};
use crate::vector::{Batch, ColumnId, KeyFilter, Vector, rows_in_mask};
use calls::LookupKeys;

use blocks::BlockDealer;
pub use calls::Calls;
pub use cutoff::Cutoff;

/// A task stops using a runtime filter that, after [`TRIAL_ROWS`], passes more than this share.
const MAX_PASSING_SHARE: f64 = 0.7;
const TRIAL_ROWS: usize = 8192;

/// A partition's rows are merged into key order if no more than this many are read.
const MAX_SORTED_ROWS: usize = 256;

/// Stretches that are shorter than this on average are gathered, and do not each become a batch.
const MIN_STRETCH_ROWS: usize = 32;

/// The rows of a batch that have passed so far, in ascending order. `None` stands for all of them.
type Selection = Option<Vec<u32>>;

/// A runtime filter, and how well it has done in this task.
struct ActiveFilter {
    keys: Arc<KeyFilter>,
    column: ColumnId,
    collation: Collation,
    tested: usize,
    passed: usize,
}

impl ActiveFilter {
    fn passing_share(&self) -> f64 {
        self.passed as f64 / self.tested.max(1) as f64
    }

    /// The selected rows of `batch` whose key may be in the filter.
    fn test(&mut self, batch: &Batch, selection: &Selection) -> Result<Vec<u32>> {
        let values = batch.column(self.column)?;
        let test = |values: &Vector| self.keys.test(&KeyFilter::keys_for(values, self.collation));
        let passing = match selection {
            None => rows_in_mask(&test(values)),
            Some(rows) => {
                let positions = rows_in_mask(&test(&values.take(rows)));
                positions
                    .into_iter()
                    .map(|position| rows[position as usize])
                    .collect()
            }
        };
        self.tested += selected_count(selection, batch);
        self.passed += passing.len();
        Ok(passing)
    }
}

/// The scan of one partition.
struct PartitionScan<'a> {
    executor: &'a Executor<'a>,
    plan: &'a Plan,
    scan: &'a Scan,
    store: Store<'a>,
    partition: usize,
    column_ids: Arc<[ColumnId]>,
    /// The runtime filters that are still of use, the most selective first.
    filters: Vec<ActiveFilter>,
    /// The rows that index back has fetched from other servers.
    remote_fetches: usize,
}

impl Executor<'_> {
    pub(super) fn scan(&self, plan: &Plan, scan: &Scan, consumer: Consumer) -> Flow {
        let join_keys = self.lookup_keys.borrow_mut().remove(&plan.id);
        if scan.path.is_distributed {
            return self.scan_by_calls(plan, scan, join_keys, consumer);
        }
        let Some(input) = self.inputs.scan_input(plan.id) else {
            return Ok(());
        };

        let looked_up;
        let ranges = match &scan.path.keys {
            KeySelection::All => None,
            KeySelection::Ranges(ranges) => Some(&ranges[..]),
            KeySelection::Lookup(lookup) => {
                looked_up = LookupKeys::new(scan, lookup, join_keys).all_ranges();
                Some(&looked_up[..])
            }
        };
        let mut dealer = input
            .blocks
            .map(|blocks| BlockDealer::new(blocks, self.limits.batch_rows));
        for &partition in &input.partitions {
            let mut partition_scan = PartitionScan::new(self, plan, scan, partition);
            let mut stretches = partition_scan.stretches(ranges);
            if let Some(dealer) = &mut dealer {
                stretches = dealer.own_blocks(stretches);
            }
            partition_scan.read_stretches(stretches, ranges.is_none(), consumer)?;
        }
        Ok(())
    }

    /// The runtime filters of a scan that have really been built.
    fn active_filters(&self, scan: &Scan) -> Vec<ActiveFilter> {
        let built = self.runtime_filters.borrow();
        let mut active = Vec::new();
        for filter in &scan.runtime_filters {
            if let Some(keys) = built.get(&filter.id) {
                active.push(ActiveFilter {
                    keys: keys.clone(),
                    column: filter.column,
                    collation: self.columns[filter.column].ty.collation(),
                    tested: 0,
                    passed: 0,
                });
            }
        }
        active
    }

    pub(super) fn scan_file(&self, plan: &Plan, scan: &FileScan, consumer: Consumer) -> Flow {
        let positions: Vec<usize> = scan.columns.iter().map(|column| column.position).collect();

        // The reader knows nothing of halts. It is told to stop, and the halt is kept for afterwards.
        let mut flow = Ok(());
        scan.file.read(&positions, &mut |vectors, rows| {
            self.profiler.record(plan.id, |stats| stats.scanned += rows);
            let ids = scan.columns.iter().map(|column| column.id);
            flow = self.emit(Batch::new(ids.zip(vectors), rows), consumer);
            Ok(flow.is_ok())
        })?;
        flow
    }
}

impl<'a> PartitionScan<'a> {
    fn new(executor: &'a Executor<'a>, plan: &'a Plan, scan: &'a Scan, partition: usize) -> Self {
        Self {
            executor,
            plan,
            scan,
            store: scan.store(),
            partition,
            column_ids: scan.columns.iter().map(|column| column.id).collect(),
            filters: executor.active_filters(scan),
            remote_fetches: 0,
        }
    }

    /// Pushes the rows that are in `ranges`, or in the whole partition, and that pass the filters.
    fn run(&mut self, ranges: Option<&[KeyRange]>, consumer: Consumer) -> Flow {
        self.read_stretches(self.stretches(ranges), ranges.is_none(), consumer)
    }

    fn stretches(&self, ranges: Option<&[KeyRange]>) -> Vec<Stretch> {
        let stored = self.store.stored();
        stored.partitions[self.partition].stretches(&stored.order.key, ranges)
    }

    /// Pushes the rows of `stretches` that pass the filters. Those of a full scan may be many.
    fn read_stretches(
        &mut self,
        mut stretches: Vec<Stretch>,
        is_full_scan: bool,
        consumer: Consumer,
    ) -> Flow {
        let stored = self.store.stored();
        let partition = &stored.partitions[self.partition];
        if is_full_scan {
            stretches.retain(|stretch| self.may_match(&partition.segments[stretch.segment].chunk));
        }

        // A few rows are given in key order, as OceanBase gives them, though SQL does not promise it.
        let path = &self.scan.path;
        let rows: usize = stretches.iter().map(|stretch| stretch.rows.len()).sum();
        let is_scattered = stretches.len() > 1;
        let direction = match path.first_rows {
            Some(first_rows) => Some(first_rows.direction),
            None => (is_scattered && rows <= MAX_SORTED_ROWS).then_some(Direction::Ascending),
        };
        if let Some(direction) = direction {
            let ids =
                partition.row_ids_by_key(self.partition, &stretches, &stored.order.key, direction);
            return self.read_by_id(ids, consumer);
        }
        if path.index_back || (is_scattered && rows < MIN_STRETCH_ROWS * stretches.len()) {
            return self.read_by_id(partition.row_ids(self.partition, &stretches), consumer);
        }

        let chunk_of = |stretch: &Stretch| &partition.segments[stretch.segment].chunk;
        if let Some((cutoff, slot)) = self.cutoff() {
            stretches.sort_by_cached_key(|stretch| cutoff.earliest(chunk_of(stretch), slot));
        }
        for stretch in stretches {
            let chunk = chunk_of(&stretch);
            let is_cut_off = self
                .cutoff()
                .is_some_and(|(cutoff, slot)| cutoff.rules_out(chunk, slot));
            if !is_cut_off && (is_full_scan || self.may_match(chunk)) {
                self.read(stretch.segment, stretch.rows, consumer)?;
            }
        }
        Ok(())
    }

    /// The present cutoff of a top-N sort above, and the slot of its column in a chunk.
    fn cutoff(&self) -> Option<(Cutoff, usize)> {
        let cutoff = *self.executor.cutoffs.borrow().get(&self.plan.id)?;
        let slot = self.store.slot_of(self.scan.position_of(cutoff.column)?)?;
        Some((cutoff, slot))
    }

    /// Pushes those of some rows of a segment that pass the filters, a batch at a time.
    fn read(&mut self, segment_number: usize, rows: Range<usize>, consumer: Consumer) -> Flow {
        let scan = self.scan;
        let store = self.store;
        let segment = &store.stored().partitions[self.partition].segments[segment_number];
        let batch_rows = self.executor.limits.batch_rows;

        for start in rows.clone().step_by(batch_rows) {
            // The batch is a view of the chunk's own buffers.
            let count = batch_rows.min(rows.end - start);
            let vectors = scan.columns.iter().map(|column| {
                let slot = store
                    .slot_of(column.position)
                    .expect("the index is covering");
                segment.chunk.column(slot).slice(start, count)
            });
            let mut batch = Batch {
                ids: self.column_ids.clone(),
                vectors: vectors.collect(),
                rows: count,
            };

            // Copy only what passes, of the columns that the parent reads.
            let selection = self.select(&batch, segment, start)?;
            if let Some(selected) = &selection {
                let needed = batch
                    .columns()
                    .filter(|(id, _)| self.plan.output.contains(id));
                batch = Batch::new(
                    needed.map(|(id, values)| (id, values.take(selected))),
                    selected.len(),
                );
            }

            if let Some(row_id_column) = scan.row_id {
                let first_id = RowId::new(self.partition, segment_number, start).0;
                let row_ids = match &selection {
                    Some(selected) => selected
                        .iter()
                        .map(|&row| first_id + i64::from(row))
                        .collect(),
                    None => (first_id..first_id + count as i64).collect(),
                };
                batch = batch.with_columns([(row_id_column, Vector::from_i64s(row_ids))]);
            }
            consumer(batch)?;
        }
        Ok(())
    }

    /// Selects the rows of `batch`, which starts at row `start` of `segment`, that are not deleted and
    /// pass all filters. Cheap conditions go first, then the runtime filters, and then dear conditions.
    fn select(&mut self, batch: &Batch, segment: &Segment, start: usize) -> Result<Selection> {
        let conditions = &self.scan.filters;
        let cheap_count = if self.filters.is_empty() {
            conditions.len()
        } else {
            conditions
                .iter()
                .take_while(|condition| condition.is_cheap(batch))
                .count()
        };
        let (cheap, dear) = conditions.split_at(cheap_count);

        let live = segment
            .live
            .as_ref()
            .map(|live| live.slice(start, batch.rows));
        let live_count = live
            .as_ref()
            .map_or(batch.rows, |live| live.count_set_bits());
        let mut selection = filter(cheap, batch, live)?;

        // Apply the runtime filters, and then drop or reorder them by how they have done.
        let count_before = selected_count(&selection, batch);
        for filter in &mut self.filters {
            let passing = filter.test(batch, &selection)?;
            selection = if passing.len() < batch.rows {
                Some(passing)
            } else {
                None
            };
        }
        self.filters.retain(|filter| {
            filter.tested < TRIAL_ROWS || filter.passing_share() <= MAX_PASSING_SHARE
        });
        self.filters
            .sort_by(|a, b| a.passing_share().total_cmp(&b.passing_share()));
        self.executor.profiler.record(self.plan.id, |stats| {
            stats.scanned += live_count;
            stats.filtered += count_before - selected_count(&selection, batch);
        });

        match selection {
            Some(rows) => filter_rows(dear, batch, rows).map(Some),
            None => filter(dear, batch, None),
        }
    }

    /// Whether the chunk's zone maps leave room for a row that passes every filter.
    fn may_match(&self, chunk: &Chunk) -> bool {
        let zone_of =
            |id: ColumnId| chunk.zone_map(self.store.slot_of(self.scan.position_of(id)?)?);
        let may_pass_condition = |condition: &Expr| {
            let subject = condition.args().first().and_then(Expr::as_column);
            subject
                .and_then(zone_of)
                .is_none_or(|zone| zone_may_pass(condition, zone))
        };
        let may_pass_filter = |filter: &ActiveFilter| {
            zone_of(filter.column).is_none_or(|zone| filter.keys.overlaps(zone))
        };
        self.scan.filters.iter().all(may_pass_condition) && self.filters.iter().all(may_pass_filter)
    }
}

fn selected_count(selection: &Selection, batch: &Batch) -> usize {
    selection.as_ref().map_or(batch.rows, Vec::len)
}

/// Whether `condition` may hold for some value of its first argument from `least` to `greatest`.
fn zone_may_pass(condition: &Expr, (least, greatest): (i64, i64)) -> bool {
    let is_in_zone = |value: i64| (least..=greatest).contains(&value);
    if let Some((ScalarOp::In(list), _)) = condition.as_call() {
        return list.values.iter().filter_map(Value::as_i64).any(is_in_zone);
    }

    let Some((comparison, _, other)) = condition.as_comparison() else {
        return true;
    };
    let Some(constant) = other.as_literal().and_then(Value::as_i64) else {
        return true;
    };
    match comparison {
        Comparison::Eq => is_in_zone(constant),
        Comparison::Lt | Comparison::Le => comparison.holds(least.cmp(&constant)),
        Comparison::Gt | Comparison::Ge => comparison.holds(greatest.cmp(&constant)),
        Comparison::Ne | Comparison::NullSafeEq => true,
    }
}
