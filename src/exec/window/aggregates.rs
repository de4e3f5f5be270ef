//! Aggregate functions over window frames.
//!
//! COUNT and an exact SUM are differences of prefix sums, and MIN and MAX use a monotonic queue, so
//! these take linear time for any frame. A SUM of floats starts again whenever the frame's start
//! moves. The other functions aggregate each different frame from scratch, which takes quadratic time
//! for a running frame.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::NullBuffer;
use arrow::datatypes::i256;

use super::{floats, integers, values_at};
use crate::error::{Result, bail};
use crate::exec::StatementLimits;
use crate::exec::aggregate::{Accumulator, Grouping};
use crate::plan::{AggregateCall, AggregateFunction, WindowCall};
use crate::types::Family;
use crate::vector::{Batch, SortColumn, Vector, VectorBuilder, mask_of};

/// The result of `function` for each frame. `args` has the values of the call's arguments in `rows`.
pub fn aggregate_over_frames(
    function: &AggregateFunction,
    call: &WindowCall,
    args: &[Vector],
    rows: &Batch,
    frames: &[Range<usize>],
    limits: &Arc<StatementLimits>,
) -> Result<Vector> {
    match function {
        AggregateFunction::Count => Ok(integers(counts(args.first(), frames).into_iter())),
        AggregateFunction::Sum => {
            let values = &args[0];
            let sums = match call.ty.family() {
                Family::Exact => exact_sums(values, frames),
                _ => float_sums(values, frames, limits)?,
            };
            let has_value = mask_of(&counts(Some(values), frames), |count| count > 0);
            Ok(sums.with_nulls(Some(&NullBuffer::new(has_value))))
        }
        AggregateFunction::Min | AggregateFunction::Max => {
            let best_first = SortColumn {
                values: args[0].clone(),
                collation: call.ty.collation(),
                descending: *function == AggregateFunction::Max,
            };
            Ok(values_at(
                &args[0],
                first_in_each_frame(&best_first, frames).into_iter(),
            ))
        }
        AggregateFunction::SumOfCounts
        | AggregateFunction::AnyValue
        | AggregateFunction::BitAnd
        | AggregateFunction::BitOr
        | AggregateFunction::BitXor
        | AggregateFunction::GroupConcat { .. } => {
            let aggregate = AggregateCall::new(function.clone(), call.args.clone(), call.ty);
            aggregate_each_frame(&aggregate, rows, frames, limits)
        }
    }
}

/// The total of the values before each position, from 0 for none to the total of them all.
fn prefix_sums<T: Copy + Default>(
    values: impl Iterator<Item = T>,
    add: impl Fn(T, T) -> T,
) -> Vec<T> {
    let mut total = T::default();
    let mut sums = Vec::with_capacity(values.size_hint().0 + 1);
    sums.push(total);
    for value in values {
        total = add(total, value);
        sums.push(total);
    }
    sums
}

/// How many of `values` in each frame are not NULL. With no values, as for COUNT(*), all rows count.
fn counts(values: Option<&Vector>, frames: &[Range<usize>]) -> Vec<usize> {
    let Some(nulls) = values.and_then(|values| values.nulls.as_ref()) else {
        return frames.iter().map(Range::len).collect();
    };
    let before = prefix_sums(nulls.iter().map(usize::from), |a, b| a + b);
    frames
        .iter()
        .map(|frame| before[frame.end] - before[frame.start])
        .collect()
}

fn exact_sums(values: &Vector, frames: &[Range<usize>]) -> Vector {
    // No number of 64-bit values that fits in memory can overflow 128 bits.
    if let Some(narrow) = values.i64s() {
        let addend = |(row, &value): (usize, &i64)| {
            if values.is_null(row) {
                0
            } else {
                i128::from(value)
            }
        };
        let before = prefix_sums(narrow.iter().enumerate().map(addend), |a, b| a + b);
        return Vector::from_i128s(
            frames
                .iter()
                .map(|frame| before[frame.end] - before[frame.start])
                .collect(),
        );
    }

    // A prefix sum of wide values may wrap around, and the difference of two is right even so.
    let addend = |row: usize| {
        if values.is_null(row) {
            i256::ZERO
        } else {
            values.exact(row)
        }
    };
    let before = prefix_sums((0..values.len()).map(addend), i256::wrapping_add);
    let mut sums = VectorBuilder::new(Family::Exact, frames.len());
    for frame in frames {
        sums.push_exact(before[frame.end].wrapping_sub(before[frame.start]));
    }
    sums.finish()
}

/// Subtracting a float back out of a sum would leave rounding errors. So a sum is extended while its
/// frame only grows, and is begun again when the frame's start moves.
fn float_sums(
    values: &Vector,
    frames: &[Range<usize>],
    limits: &StatementLimits,
) -> Result<Vector> {
    let addends = values.floats();
    let mut sums = Vec::with_capacity(frames.len());
    let mut summed_rows = 0..0;
    let mut sum: f64 = 0.0;
    for frame in frames {
        if frame.start != summed_rows.start {
            limits.check()?;
            summed_rows = frame.start..frame.start;
            sum = 0.0;
        }
        for row in (summed_rows.end..frame.end).filter(|&row| !values.is_null(row)) {
            sum += addends[row];
        }
        summed_rows.end = frame.end;
        if !sum.is_finite() {
            bail!(OutOfRange, "DOUBLE value is out of range in 'sum'");
        }
        sums.push(sum);
    }
    Ok(floats(sums.into_iter()))
}

/// The row of each frame that sorts first in `order`, among those that are not NULL.
///
/// A monotonic queue holds the rows that may yet be first in some frame, best first. A row leaves it
/// at the back when a better and later row comes, or at the front when the frame has moved past it.
fn first_in_each_frame(order: &SortColumn, frames: &[Range<usize>]) -> Vec<Option<usize>> {
    let mut firsts = Vec::with_capacity(frames.len());
    let mut queue: VecDeque<usize> = VecDeque::new();
    let mut next_row = 0;
    for frame in frames {
        for row in (next_row..frame.end).filter(|&row| !order.values.is_null(row)) {
            while queue
                .back()
                .is_some_and(|&earlier| order.compare(earlier, row).is_gt())
            {
                queue.pop_back();
            }
            queue.push_back(row);
        }
        next_row = next_row.max(frame.end);

        while queue.front().is_some_and(|&row| row < frame.start) {
            queue.pop_front();
        }
        firsts.push(if frame.is_empty() {
            None
        } else {
            queue.front().copied()
        });
    }
    firsts
}

/// The general way, for any aggregate: each frame is one group of a new accumulator. Consecutive rows
/// that have the same frame share the result.
fn aggregate_each_frame(
    call: &AggregateCall,
    rows: &Batch,
    frames: &[Range<usize>],
    limits: &Arc<StatementLimits>,
) -> Result<Vector> {
    let mut results = Vec::new();
    let mut result_of_row = Vec::with_capacity(frames.len());
    let mut reservation = limits.reserve();
    for equal_frames in frames.chunk_by(|a, b| a == b) {
        limits.check()?;
        let frame = &equal_frames[0];
        let mut accumulator = Accumulator::new(call, 0);
        if !frame.is_empty() {
            let one_group = Grouping {
                group_of_row: &vec![0; frame.len()],
                first_rows: &[0],
                group_count: 1,
            };
            accumulator.add(&rows.slice(frame.start, frame.len()), &one_group)?;
        }

        let result = accumulator.finish(1)?;
        reservation.grow(result.memory_bytes())?;
        result_of_row.extend(std::iter::repeat_n(
            results.len() as u32,
            equal_frames.len(),
        ));
        results.push(result);
    }
    Ok(Vector::concat(&Vec::from_iter(&results), call.ty.family()).take(&result_of_row))
}
