//! Reads one partition. Tests narrow a selection, and only the surviving rows of the columns that
//! are wanted above are ever copied.

use std::sync::Arc;

use super::{Executor, Flow, Sink};
use crate::error::Result;
use crate::expr::{Comparison, Expr, Op, filter};
use crate::plan::{FileScan, Plan, Scan};
use crate::storage::{Chunk, RowId, Segment};
use crate::vector::{Batch, ColumnId, KeyFilter, Vector, set_rows};

/// A runtime filter that passes more than this share of its first rows is dropped.
const USEFUL_SHARE: f64 = 0.7;
const TRIAL_ROWS: usize = 8192;

/// A runtime filter, and how it has done in this task.
struct Probe {
    keys: Arc<KeyFilter>,
    column: ColumnId,
    tried: usize,
    passed: usize,
}

impl Probe {
    fn share(&self) -> f64 {
        self.passed as f64 / self.tried.max(1) as f64
    }
}

impl Executor<'_> {
    pub(super) fn scan(&self, plan: &Plan, scan: &Scan, sink: Sink) -> Flow {
        let Some(partition) = self.inputs.partition(plan.id) else {
            return Ok(());
        };
        let published = |&(id, column): &(_, ColumnId)| {
            Some(Probe {
                keys: self.filters.borrow().get(&id)?.clone(),
                column,
                tried: 0,
                passed: 0,
            })
        };
        let mut probes: Vec<Probe> = scan.runtime_filters.iter().filter_map(published).collect();
        let ids: Arc<[ColumnId]> = scan.columns.iter().map(|(id, _)| *id).collect();
        let found = look_up(scan, partition);
        for (at, segment) in scan.table.partitions[partition].segments.iter().enumerate() {
            let rows = match found {
                Some(Some(id)) if id.segment() == at => id.row() as usize..id.row() as usize + 1,
                None if may_match(scan, &segment.chunk, &probes) => 0..segment.chunk.rows,
                _ => continue,
            };
            for start in rows.clone().step_by(self.limits.batch_rows) {
                let count = self.limits.batch_rows.min(rows.end - start);
                let vectors = scan
                    .columns
                    .iter()
                    .map(|&(_, position)| segment.chunk.columns[position].slice(start, count))
                    .collect();
                let mut batch = Batch {
                    ids: ids.clone(),
                    vectors,
                    rows: count,
                };
                let chosen = self.choose(plan, scan, &batch, (segment, start), &mut probes)?;
                let first = RowId::new(partition, at, start).0;
                let row_ids = scan.row_id.map(|id| match &chosen {
                    Some(rows) => (id, rows.iter().map(|&row| first + i64::from(row)).collect()),
                    None => (id, (first..first + count as i64).collect()),
                });
                if let Some(rows) = chosen {
                    let wanted = batch.columns().filter(|(id, _)| plan.output.contains(id));
                    batch = Batch::new(
                        wanted.map(|(id, values)| (id, values.take(&rows))),
                        rows.len(),
                    );
                }
                sink(match row_ids {
                    Some((id, values)) => batch.with([(id, Vector::from_i64s(values))]),
                    None => batch,
                })?;
            }
        }
        Ok(())
    }

    /// The rows that pass; `None` for all. Cheap tests go first, then runtime filters, then the rest.
    fn choose(
        &self,
        plan: &Plan,
        scan: &Scan,
        batch: &Batch,
        (segment, start): (&Segment, usize),
        probes: &mut Vec<Probe>,
    ) -> Result<Option<Vec<u32>>> {
        let live = segment
            .live
            .as_ref()
            .map(|live| live.slice(start, batch.rows));
        let scanned = live
            .as_ref()
            .map_or(batch.rows, |live| live.count_set_bits());
        let cheap = if probes.is_empty() {
            scan.filters.len()
        } else {
            scan.filters
                .iter()
                .take_while(|test| test.is_cheap(batch))
                .count()
        };
        let (mut rows, mut dropped) = (filter(&scan.filters[..cheap], batch, live)?, 0);
        for probe in probes.iter_mut() {
            let column = batch.column(probe.column)?;
            let (tried, passed) = match &rows {
                None => (batch.rows, set_rows(&probe.keys.test(column))),
                Some(rows) => (
                    rows.len(),
                    set_rows(&probe.keys.test(&column.take(rows)))
                        .into_iter()
                        .map(|at| rows[at as usize])
                        .collect(),
                ),
            };
            (probe.tried, probe.passed, dropped) = (
                probe.tried + tried,
                probe.passed + passed.len(),
                dropped + tried - passed.len(),
            );
            rows = Some(passed).filter(|passed| passed.len() < batch.rows);
        }
        probes.retain(|probe| probe.tried < TRIAL_ROWS || probe.share() <= USEFUL_SHARE);
        probes.sort_by(|a, b| a.share().total_cmp(&b.share()));
        self.profiler.record(plan.id, |stats| {
            (stats.scanned, stats.filtered) = (stats.scanned + scanned, stats.filtered + dropped)
        });
        match rows {
            Some(rows) => crate::expr::narrow(&scan.filters[cheap..], batch, rows).map(Some),
            None => filter(&scan.filters[cheap..], batch, None),
        }
    }

    pub(super) fn file(&self, plan: &Plan, file: &FileScan, sink: Sink) -> Flow {
        let (ids, positions): (Vec<ColumnId>, Vec<usize>) = file.columns.iter().copied().unzip();
        let mut flow = Ok(());
        file.file.read(&positions, &mut |vectors, rows| {
            self.profiler.record(plan.id, |stats| stats.scanned += rows);
            flow = self.emit(Batch::new(ids.iter().copied().zip(vectors), rows), sink);
            Ok(flow.is_ok())
        })?;
        flow
    }
}

/// The row with the unique key that the filters give, found by its index; `None` if they give none.
fn look_up(scan: &Scan, partition: usize) -> Option<Option<RowId>> {
    let (key, values) = scan.lookup()?;
    let types = key
        .iter()
        .map(|column| scan.table.schema.columns[column.position].ty);
    let values: Vec<Vector> = values
        .into_iter()
        .zip(types)
        .map(|(value, ty)| Vector::constant(value, ty.family(), 1))
        .collect();
    let mut found = None;
    scan.table
        .find(partition, key, &values, |_, id| found = Some(id));
    Some(found)
}

/// Whether the chunk's least and greatest values leave room for a row that passes.
fn may_match(scan: &Scan, chunk: &Chunk, probes: &[Probe]) -> bool {
    let range = |id: ColumnId| chunk.ranges[scan.position_of(id)?];
    let possible = |test: &Expr| {
        let (op, [subject, rest @ ..]) = test.as_call()? else {
            return None;
        };
        let (least, greatest) = range(subject.as_column()?)?;
        Some(
            match (
                op,
                rest.first()
                    .and_then(Expr::as_literal)
                    .and_then(|value| value.as_i64()),
            ) {
                (Op::Compare(Comparison::Eq), Some(value)) => (least..=greatest).contains(&value),
                (Op::Compare(op @ (Comparison::Lt | Comparison::Le)), Some(value)) => {
                    op.holds(least.cmp(&value))
                }
                (Op::Compare(op @ (Comparison::Gt | Comparison::Ge)), Some(value)) => {
                    op.holds(greatest.cmp(&value))
                }
                (Op::In(list), _) => list
                    .values
                    .iter()
                    .filter_map(|value| value.as_i64())
                    .any(|value| (least..=greatest).contains(&value)),
                _ => true,
            },
        )
    };
    scan.filters
        .iter()
        .all(|test| possible(test).unwrap_or(true))
        && probes
            .iter()
            .all(|probe| range(probe.column).is_none_or(|range| probe.keys.overlaps(range)))
}
