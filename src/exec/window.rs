//! Window functions: the rows are sorted once, and each call is one pass over them.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::buffer::NullBuffer;
use arrow::datatypes::i256;

use super::accumulator::{Accumulator, Grouping};
use super::frames::Shape;
use super::sort::evaluated;
use super::{Executor, Flow, Sink};
use crate::error::{Error, Result};
use crate::expr::{Expr, evaluate, evaluate_all};
use crate::plan::{
    AggregateCall, AggregateFunction, Plan, SortKey, Window, WindowCall, WindowFunction,
};
use crate::types::{Collation, Family};
use crate::vector::{ABSENT, Batch, Builder, Data, SortColumn, Vector, mask_of, sort_order};

fn ints(values: impl Iterator<Item = usize>) -> Vector {
    Vector::from_i64s(values.map(|value| value as i64).collect())
}

fn floats(values: impl Iterator<Item = f64>) -> Vector {
    Vector::new(Data::F64(values.collect()), None)
}

fn picked(values: &Vector, rows: impl Iterator<Item = Option<usize>>) -> Vector {
    values.take_or_null(
        &rows
            .map(|row| row.map_or(ABSENT, |row| row as u32))
            .collect::<Vec<_>>(),
    )
}

impl Executor<'_> {
    pub(super) fn window(&self, plan: &Plan, window: &Window, sink: Sink) -> Flow {
        let (rows, _held) = self.collect(plan, &plan.inputs[0], |sink| {
            self.run(&plan.inputs[0], sink)
        })?;
        if rows.rows == 0 {
            return Ok(());
        } else if let WindowFunction::InTurn(starts) = &window.calls[0].1.function {
            return self.emit(self.in_turn(starts, window, rows)?, sink);
        }
        let partition = window.partition.iter().map(|value| SortKey {
            value: value.clone(),
            descending: false,
        });
        let keys = evaluated(
            &partition.chain(window.order.clone()).collect::<Vec<_>>(),
            &rows,
        )?;
        let order = sort_order(&keys, rows.rows);
        let keys: Vec<SortColumn> = keys
            .into_iter()
            .map(|key| SortColumn {
                values: key.values.take(&order),
                ..key
            })
            .collect();
        let (shape, rows) = (
            Shape::new(&keys, window.partition.len(), rows.rows),
            rows.take(&order),
        );
        let columns = window
            .calls
            .iter()
            .map(|(id, call)| Ok((*id, self.window_call(call, &shape, &rows)?)));
        self.emit(
            rows.clone().with(columns.collect::<Result<Vec<_>>>()?),
            sink,
        )
    }

    fn in_turn(&self, starts: &[Expr], window: &Window, rows: Batch) -> Result<Batch> {
        evaluate_all(starts, &rows.slice(0, 1))?;
        let mut columns: Vec<Builder> = window
            .calls
            .iter()
            .map(|(_, call)| Builder::new(call.ty.family(), rows.rows))
            .collect();
        for row in rows.clone().pieces(1) {
            self.limits.check()?;
            for (column, (_, call)) in columns.iter_mut().zip(&window.calls) {
                column.push_from(&evaluate(&call.args[0], &row)?, 0);
            }
        }
        Ok(rows.with(
            window
                .calls
                .iter()
                .map(|(id, _)| *id)
                .zip(columns.into_iter().map(Builder::finish)),
        ))
    }

    fn window_call(&self, call: &WindowCall, shape: &Shape, rows: &Batch) -> Result<Vector> {
        self.limits.check()?;
        let (args, frames) = (evaluate_all(&call.args, rows)?, || {
            shape.frames(&call.frame, rows)
        });
        Ok(match &call.function {
            WindowFunction::RowNumber => {
                ints(shape.partitions().map(|(row, all)| row - all.start + 1))
            }
            WindowFunction::Rank => ints(
                shape
                    .peers()
                    .map(|(all, peers)| peers.start - all.start + 1),
            ),
            WindowFunction::DenseRank => ints(shape.peers().enumerate().scan(
                0,
                |rank, (row, (all, peers))| {
                    *rank = if row == all.start {
                        1
                    } else {
                        *rank + usize::from(row == peers.start)
                    };
                    Some(*rank)
                },
            )),
            WindowFunction::PercentRank => floats(shape.peers().map(|(all, peers)| {
                (peers.start - all.start) as f64 / (all.len() - 1).max(1) as f64
            })),
            WindowFunction::CumeDist => floats(
                shape
                    .peers()
                    .map(|(all, peers)| (peers.end - all.start) as f64 / all.len() as f64),
            ),
            WindowFunction::Ntile(tiles) => ints(shape.partitions().map(|(row, all)| {
                // The first tiles have one row more.
                let (place, size, larger) = (row - all.start, all.len() / tiles, all.len() % tiles);
                1 + if place < larger * (size + 1) {
                    place / (size + 1)
                } else {
                    (place - larger) / size
                }
            })),
            WindowFunction::Shift(distance) => {
                let source = |(row, all): (usize, Range<usize>)| {
                    row.checked_add_signed(*distance as isize)
                        .filter(|at| all.contains(at))
                        .or(Some(rows.rows + row))
                };
                picked(
                    &Vector::concat(&[&args[0], &args[1]], call.ty.family()),
                    shape.partitions().map(source),
                )
            }
            WindowFunction::Nth(place) => picked(
                &args[0],
                frames()?.into_iter().map(|mut frame| frame.nth(*place)),
            ),
            WindowFunction::InTurn(_) => {
                return Err(Error::internal("an assignment shares a window"));
            }
            WindowFunction::Last => picked(&args[0], frames()?.into_iter().map(Iterator::last)),
            WindowFunction::Aggregate(function) => match (function, call.ty.family()) {
                (AggregateFunction::Count, _) => ints(counts(args.first(), &frames()?)),
                (AggregateFunction::Sum, Family::Exact) => exact_sums(&args[0], &frames()?),
                (AggregateFunction::Sum, _) => self.float_sums(&args[0], &frames()?)?,
                (AggregateFunction::Min | AggregateFunction::Max, _) => picked(
                    &args[0],
                    extremes(
                        &args[0],
                        call.ty.collation(),
                        *function == AggregateFunction::Max,
                        frames()?,
                    ),
                ),
                _ => self.frame_by_frame(
                    &AggregateCall::new(function.clone(), call.args.clone(), call.ty),
                    rows,
                    &frames()?,
                )?,
            },
        })
    }

    /// Floats cannot be subtracted back out, so a frame whose start has moved is summed anew.
    fn float_sums(&self, values: &Vector, frames: &[Range<usize>]) -> Result<Vector> {
        let (mut sums, mut summed, mut sum) = (Vec::new(), 0..0, 0.0);
        for frame in frames {
            if frame.start != summed.start {
                self.limits.check()?;
                (summed, sum) = (frame.start..frame.start, 0.0);
            }
            sum = (summed.end..frame.end)
                .filter(|&row| !values.is_null(row))
                .fold(sum, |sum, row| sum + values.floats()[row]);
            summed.end = frame.end;
            sums.push(sum);
        }
        Ok(null_where_empty(floats(sums.into_iter()), values, frames))
    }

    /// The rare functions: each distinct frame is aggregated by itself.
    fn frame_by_frame(
        &self,
        call: &AggregateCall,
        rows: &Batch,
        frames: &[Range<usize>],
    ) -> Result<Vector> {
        let (mut results, mut places, mut held) = (Vec::new(), Vec::new(), self.limits.hold());
        for run in frames.chunk_by(|a, b| a == b) {
            self.limits.check()?;
            let (frame, mut accumulator) = (&run[0], Accumulator::new(call, 0));
            if !frame.is_empty() {
                accumulator.add(
                    &rows.slice(frame.start, frame.len()),
                    &Grouping {
                        numbers: &vec![0; frame.len()],
                        firsts: &[0],
                        groups: 1,
                    },
                )?;
            }
            places.resize(places.len() + run.len(), results.len() as u32);
            held.resize(held.bytes() + results.push_mut(accumulator.finish(1)?).memory())?;
        }
        Ok(Vector::concat(&results.iter().collect::<Vec<_>>(), call.ty.family()).take(&places))
    }
}

/// The values in each frame that are not NULL.
fn counts<'a>(
    values: Option<&Vector>,
    frames: &'a [Range<usize>],
) -> impl Iterator<Item = usize> + use<'a> {
    let before: Option<Vec<usize>> = values
        .and_then(|values| values.nulls.as_ref())
        .map(|nulls| running(nulls.iter().map(usize::from), |a, b| a + b));
    frames.iter().map(move |frame| {
        before.as_ref().map_or(frame.len(), |before| {
            before[frame.end] - before[frame.start]
        })
    })
}

/// The total before each value, and then of all.
fn running<T: Copy + Default>(values: impl Iterator<Item = T>, add: impl Fn(T, T) -> T) -> Vec<T> {
    let totals = values.scan(T::default(), |total, value| {
        *total = add(*total, value);
        Some(*total)
    });
    [T::default()].into_iter().chain(totals).collect()
}

fn null_where_empty(sums: Vector, values: &Vector, frames: &[Range<usize>]) -> Vector {
    sums.with_nulls(Some(&NullBuffer::new(mask_of(
        &counts(Some(values), frames).collect::<Vec<_>>(),
        |count| count > 0,
    ))))
}

fn exact_sums(values: &Vector, frames: &[Range<usize>]) -> Vector {
    let sums = match values.i64s() {
        Some(narrow) => {
            let before = running(
                narrow
                    .iter()
                    .enumerate()
                    .map(|(row, &value)| if values.is_null(row) { 0 } else { value.into() }),
                |a: i128, b| a + b,
            );
            Vector::from_i128s(
                frames
                    .iter()
                    .map(|frame| before[frame.end] - before[frame.start])
                    .collect(),
            )
        }
        None => {
            let before = running(
                (0..values.len()).map(|row| {
                    if values.is_null(row) {
                        i256::ZERO
                    } else {
                        values.exact(row)
                    }
                }),
                i256::wrapping_add,
            );
            let mut sums = Builder::new(Family::Exact, frames.len());
            frames.iter().for_each(|frame| {
                sums.push_exact(before[frame.end].wrapping_sub(before[frame.start]))
            });
            sums.finish()
        }
    };
    null_where_empty(sums, values, frames)
}

/// The row of each frame's extreme. The queue holds the rows that may yet be one, best first.
fn extremes(
    values: &Vector,
    collation: Collation,
    greatest: bool,
    frames: Vec<Range<usize>>,
) -> impl Iterator<Item = Option<usize>> {
    let (ranked, mut queue, mut next) = (
        SortColumn {
            values: values.clone(),
            collation,
            descending: greatest,
        },
        VecDeque::new(),
        0,
    );
    frames.into_iter().map(move |frame| {
        for row in (next..frame.end).filter(|&row| !values.is_null(row)) {
            while queue
                .pop_back_if(|worse| ranked.compare(*worse, row).is_gt())
                .is_some()
            {}
            queue.push_back(row);
        }
        next = next.max(frame.end);
        while queue.pop_front_if(|passed| *passed < frame.start).is_some() {}
        queue.front().copied().filter(|_| !frame.is_empty())
    })
}
