//! Window functions. The rows are sorted once, by PARTITION BY and then ORDER BY, and each call is
//! then a pass over them. `frames` finds each row's frame, and `aggregates` aggregates over those.

pub mod aggregates;
mod frames;

use std::ops::Range;

use arrow::buffer::BooleanBuffer;

use super::sort::evaluate_sort_keys;
use super::{Consumer, Executor, Flow};
use crate::error::{Error, Result};
use crate::expr::{Expr, evaluate, evaluate_all};
use crate::plan::{AggregateCall, Plan, SortKey, Window, WindowCall, WindowFunction};
use crate::vector::{
    ABSENT, Batch, Data, KeyTable, SortColumn, Vector, VectorBuilder, rows_in_mask, sort_order,
};
use aggregates::aggregate_over_frames;
use frames::{Boundaries, RowPosition};

impl Executor<'_> {
    pub(super) fn window(&self, plan: &Plan, window: &Window, consumer: Consumer) -> Flow {
        let input = self.materialize(plan, &plan.inputs[0])?;
        let mut unsorted = input.rows;
        if unsorted.rows == 0 {
            return Ok(());
        }
        if let WindowFunction::Sequential { initializers } = &window.calls[0].call.function {
            return self.emit(
                self.evaluate_sequentially(initializers, window, unsorted)?,
                consumer,
            );
        }

        // Sort the rows, and find where the partitions and the peers change.
        let ascending = |value: &Expr| SortKey {
            value: value.clone(),
            descending: false,
        };
        let sort_keys: Vec<SortKey> = window
            .partition
            .iter()
            .map(ascending)
            .chain(window.order.clone())
            .collect();
        let mut keys = evaluate_sort_keys(&sort_keys, &unsorted)?;
        if let Some(top) = window.top {
            let leading = leading_rows(&keys, window.partition.len(), top);
            unsorted = unsorted.take(&leading);
            for key in &mut keys {
                key.values = key.values.take(&leading);
            }
        }
        let order = sort_order(&keys, unsorted.rows);
        for key in &mut keys {
            key.values = key.values.take(&order);
        }
        let rows = unsorted.take(&order);
        let boundaries = Boundaries::new(&keys, window.partition.len(), rows.rows);

        let mut results = Vec::new();
        for column in &window.calls {
            self.limits.check()?;
            results.push((
                column.id,
                self.window_call(&column.call, &boundaries, &rows)?,
            ));
        }
        self.emit(rows.with_columns(results), consumer)
    }

    /// Evaluates a select list that assigns user variables as MySQL does: a row at a time, and from
    /// left to right, so that each item sees the assignments before it.
    fn evaluate_sequentially(
        &self,
        initializers: &[Expr],
        window: &Window,
        rows: Batch,
    ) -> Result<Batch> {
        evaluate_all(initializers, &rows.slice(0, 1))?;

        let mut builders = Vec::new();
        for column in &window.calls {
            builders.push(VectorBuilder::new(column.call.ty.family(), rows.rows));
        }
        for row in rows.clone().pieces(1) {
            self.limits.check()?;
            for (builder, column) in builders.iter_mut().zip(&window.calls) {
                builder.push_from(&evaluate(&column.call.args[0], &row)?, 0);
            }
        }

        let ids = window.calls.iter().map(|column| column.id);
        Ok(rows.with_columns(ids.zip(builders.into_iter().map(VectorBuilder::finish))))
    }

    /// The result of one call for each of the sorted `rows`.
    fn window_call(
        &self,
        call: &WindowCall,
        boundaries: &Boundaries,
        rows: &Batch,
    ) -> Result<Vector> {
        let args = evaluate_all(&call.args, rows)?;
        let frames = || boundaries.frames(&call.frame, rows);

        Ok(match &call.function {
            WindowFunction::RowNumber => integers(
                boundaries
                    .partitions()
                    .map(|(row, partition)| row - partition.start + 1),
            ),
            WindowFunction::Rank => integers(boundaries.positions().map(rank)),
            WindowFunction::DenseRank => dense_ranks(boundaries),
            WindowFunction::PercentRank => floats(boundaries.positions().map(percent_rank)),
            WindowFunction::CumeDist => floats(boundaries.positions().map(cumulative_distribution)),
            WindowFunction::Ntile(tiles) => integers(
                boundaries
                    .partitions()
                    .map(|(row, partition)| tile(row, partition, *tiles)),
            ),
            WindowFunction::Lead(distance) => lead(call, &args, *distance, boundaries),
            WindowFunction::NthValue(position) => values_at(
                &args[0],
                frames()?.into_iter().map(|mut frame| frame.nth(*position)),
            ),
            WindowFunction::LastValue => {
                values_at(&args[0], frames()?.into_iter().map(Iterator::last))
            }
            WindowFunction::Aggregate(function) => {
                let aggregate = AggregateCall::new(function.clone(), call.args.clone(), call.ty);
                aggregate_over_frames(&aggregate, &args, rows, &frames()?, self.limits)?
            }
            WindowFunction::Sequential { .. } => {
                return Err(Error::internal("an assignment shares a window"));
            }
        })
    }
}

/// Returns, in their order, some rows among which are the first `top` of each partition and all that
/// tie with those. They are found by quickselect on the first key of ORDER BY, which follows the
/// `partition_key_count` keys of PARTITION BY.
fn leading_rows(keys: &[SortColumn], partition_key_count: usize, top: usize) -> Vec<u32> {
    let ordinals = keys[partition_key_count].ordinals();
    let partition_keys = &keys[..partition_key_count];
    let collations = partition_keys.iter().map(|key| key.collation);
    let values: Vec<Vector> = partition_keys
        .iter()
        .map(|key| key.values.clone())
        .collect();
    let (table, partition_of_row) = KeyTable::build(collations, &values, ordinals.len());

    // Put each partition's ordinals together, and find the last that is wanted.
    let (order, partitions) = Batch::order_by_destination(&partition_of_row, table.len());
    let mut together = match order {
        Some(order) => order.iter().map(|&row| ordinals[row as usize]).collect(),
        None => ordinals.clone(),
    };
    let mut cutoffs = vec![u64::MAX; table.len()];
    for (partition, rows) in partitions {
        if rows.len() > top {
            cutoffs[partition] = *together[rows].select_nth_unstable(top - 1).1;
        }
    }

    let is_leading = |row: usize| ordinals[row] <= cutoffs[partition_of_row[row] as usize];
    rows_in_mask(&BooleanBuffer::collect_bool(ordinals.len(), is_leading))
}

fn rank(position: RowPosition) -> usize {
    position.peers.start - position.partition.start + 1
}

fn dense_ranks(boundaries: &Boundaries) -> Vector {
    let mut ranks = Vec::new();
    let mut rank = 0;
    for RowPosition {
        row,
        partition,
        peers,
    } in boundaries.positions()
    {
        if row == partition.start {
            rank = 1;
        } else if row == peers.start {
            rank += 1;
        }
        ranks.push(rank);
    }
    Vector::from_i64s(ranks)
}

fn percent_rank(
    RowPosition {
        partition, peers, ..
    }: RowPosition,
) -> f64 {
    let other_rows = (partition.len() - 1).max(1);
    (peers.start - partition.start) as f64 / other_rows as f64
}

fn cumulative_distribution(
    RowPosition {
        partition, peers, ..
    }: RowPosition,
) -> f64 {
    (peers.end - partition.start) as f64 / partition.len() as f64
}

/// NTILE: the row's tile, counted from 1. If the rows do not divide evenly, the first tiles have one more.
fn tile(row: usize, partition: Range<usize>, tiles: usize) -> usize {
    let position = row - partition.start;
    let small_size = partition.len() / tiles;
    let large_tiles = partition.len() % tiles;
    if position < large_tiles * (small_size + 1) {
        1 + position / (small_size + 1)
    } else {
        1 + (position - large_tiles) / small_size
    }
}

/// LEAD or LAG. The defaults are put after the values, so that one gather can take from either.
fn lead(call: &WindowCall, args: &[Vector], distance: i64, boundaries: &Boundaries) -> Vector {
    let values_then_defaults = Vector::concat(&[&args[0], &args[1]], call.ty.family());
    let first_default = args[0].len();
    let source =
        |(row, partition): (usize, Range<usize>)| match row.checked_add_signed(distance as isize) {
            Some(other) if partition.contains(&other) => Some(other),
            _ => Some(first_default + row),
        };
    values_at(&values_then_defaults, boundaries.partitions().map(source))
}

fn integers(values: impl Iterator<Item = usize>) -> Vector {
    Vector::from_i64s(values.map(|value| value as i64).collect())
}

fn floats(values: impl Iterator<Item = f64>) -> Vector {
    Vector::new(Data::F64(values.collect()), None)
}

/// The value in each of `rows`, and NULL where there is no row.
fn values_at(values: &Vector, rows: impl Iterator<Item = Option<usize>>) -> Vector {
    let rows: Vec<u32> = rows
        .map(|row| row.map_or(ABSENT, |row| row as u32))
        .collect();
    values.take_or_null(&rows)
}
