//! Aggregate functions over window frames.
//!
//! COUNT and an exact SUM are differences of prefix sums, and MIN and MAX use a monotonic queue. A SUM
//! of floats and the bitwise functions use two stacks. All of those take linear time for any frame.
//! GROUP_CONCAT aggregates each different frame from scratch.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::NullBuffer;
use arrow::datatypes::i256;

use super::{integers, values_at};
use crate::error::{Result, bail};
use crate::exec::StatementLimits;
use crate::exec::aggregate::{Accumulator, CallInputs, Grouping};
use crate::plan::{AggregateCall, AggregateFunction};
use crate::types::Family;
use crate::vector::{Batch, SortColumn, Vector, VectorBuilder, mask_of};

/// A frame of up to this many rows is added up from its first row to its last, as MySQL adds any.
const MAX_SHORT_FRAME: usize = 32;

/// The result of `call` for each frame. `args` has the values of its arguments in `rows`. From one
/// frame to the next, neither end may move back.
pub fn aggregate_over_frames(
    call: &AggregateCall,
    args: &[Vector],
    rows: &Batch,
    frames: &[Range<usize>],
    limits: &Arc<StatementLimits>,
) -> Result<Vector> {
    let function = &call.function;
    match function {
        AggregateFunction::Count => Ok(integers(counts(args.first(), frames).into_iter())),
        AggregateFunction::Sum => {
            let values = &args[0];
            let sums = match call.ty.family() {
                Family::Exact => exact_sums(values, frames),
                _ => float_sums(values, frames)?,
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
        AggregateFunction::BitAnd => Ok(bitwise(&args[0], frames, u64::MAX, |a, b| a & b)),
        AggregateFunction::BitOr => Ok(bitwise(&args[0], frames, 0, |a, b| a | b)),
        AggregateFunction::BitXor => Ok(bitwise(&args[0], frames, 0, |a, b| a ^ b)),
        AggregateFunction::SumOfCounts
        | AggregateFunction::AnyValue
        | AggregateFunction::GroupConcat { .. } => aggregate_each_frame(call, rows, frames, limits),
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

fn float_sums(values: &Vector, frames: &[Range<usize>]) -> Result<Vector> {
    let addends = without_nulls(values.floats().to_vec(), values, 0.0);
    match Vector::from_finite(fold_frames(&addends, frames, 0.0, |a, b| a + b)) {
        Some(sums) => Ok(sums),
        None => bail!(OutOfRange, "DOUBLE value is out of range in 'sum'"),
    }
}

fn bitwise(
    values: &Vector,
    frames: &[Range<usize>],
    neutral: u64,
    combine: fn(u64, u64) -> u64,
) -> Vector {
    let words = (0..values.len()).map(|row| values.exact(row).as_i128() as u64);
    let words = without_nulls(words.collect(), values, neutral);
    let results = fold_frames(&words, frames, neutral, combine);
    Vector::from_i128s(results.into_iter().map(i128::from).collect())
}

/// Puts `neutral` in the place of each of `values` that is NULL in `vector`.
fn without_nulls<T: Copy>(mut values: Vec<T>, vector: &Vector, neutral: T) -> Vec<T> {
    if let Some(nulls) = &vector.nulls {
        for row in (!nulls.inner()).set_indices() {
            values[row] = neutral;
        }
    }
    values
}

/// Combines the values of each frame, by the two-stacks algorithm. It never takes a value back out of
/// a result, which for floats would leave rounding errors.
///
/// A frame is cut at a *pivot*. The result for its rows before the pivot is looked up, and that for the
/// rest grows with the frame. When the frame's start passes the pivot, its end becomes the new one.
fn fold_frames<T: Copy>(
    values: &[T],
    frames: &[Range<usize>],
    neutral: T,
    combine: impl Fn(T, T) -> T,
) -> Vec<T> {
    let mut results = Vec::with_capacity(frames.len());
    let mut pivot = 0;
    // At each distance, this has the result for that many rows before the pivot.
    let mut before_pivot = vec![neutral];
    let mut after_pivot = neutral;
    let mut end = 0;
    for frame in frames {
        if frame.start > pivot {
            let is_short = frame.len() <= MAX_SHORT_FRAME;
            pivot = if is_short { frame.start } else { frame.end };
            end = pivot;
            after_pivot = neutral;
            before_pivot.truncate(1);
            for &value in values[frame.start..pivot].iter().rev() {
                before_pivot.push(combine(value, before_pivot[before_pivot.len() - 1]));
            }
        }
        for &value in &values[end..frame.end] {
            after_pivot = combine(after_pivot, value);
        }
        end = frame.end;
        results.push(combine(before_pivot[pivot - frame.start], after_pivot));
    }
    results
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
            let framed = rows.slice(frame.start, frame.len());
            accumulator.add(&mut CallInputs::new(&framed), &one_group)?;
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
