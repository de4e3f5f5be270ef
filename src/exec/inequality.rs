//! An aggregate over a join on an inequality, computed without making the join's pairs.
//!
//! ```sql
//! SELECT a.id, (SELECT MAX(b.id) FROM t b WHERE b.id < a.id) FROM t a
//! ```
//!
//! The pairs are quadratic in number. But the group keys read only one side, the *grouped* one, and
//! the calls read only the other, the *summed* one. If both sides are sorted together by the compared
//! values, a grouped row matches just the summed rows before it. That is a running window frame:
//!
//! ```text
//! b 1    b 2    a 3    b 3    b 5    a 6
//! ----------                                the frame of a 3
//! --------------------------------          the frame of a 6
//! ```
//!
//! Each grouped row so gets partial results for all of its pairs, which are then grouped as usual. The
//! join's right side is taken in parts no smaller than its left, so that memory is bounded as a hash
//! join's is. The plan is unchanged, and the join still reports the number of its pairs.

use std::ops::Range;

use super::join::comparison::SideComparison;
use super::join::key_index::KeyIndex;
use super::window::aggregates::aggregate_over_frames;
use super::{Consumer, Executor, Flow};
use crate::error::Result;
use crate::expr::{Comparison, Expr, evaluate, evaluate_all};
use crate::plan::{Aggregate, AggregateFunction, Join, JoinKind, Operator, Plan, Side};
use crate::types::Collation;
use crate::vector::{ABSENT, BATCH_ROWS, Batch, SortColumn, Vector, sort_order};

/// Sorting pays only if the join is expected to give this many pairs for each row of its inputs.
const MIN_PAIRS_PER_ROW: f64 = 4.0;

/// About what sorting and framing hold for each row of the two sides.
const WORKING_BYTES_PER_ROW: usize = 48;

/// An aggregate and its input that can run in this way.
pub struct InequalityAggregate<'a> {
    aggregate: &'a Aggregate,
    join: &'a Join,
    summed: Side,
    /// The join's one condition, with the summed side in the place of the build side.
    comparison: SideComparison,
}

/// The summed rows that each grouped row matches.
struct Frames {
    summed_rows: Vec<u32>,
    /// The grouped rows that have any match, and for each a range of `summed_rows`.
    grouped_rows: Vec<u32>,
    ranges: Vec<Range<usize>>,
}

impl<'a> InequalityAggregate<'a> {
    pub fn of(plan: &'a Plan, aggregate: &'a Aggregate) -> Option<Self> {
        let input = &plan.inputs[0];
        let Operator::Join(join) = &input.operator else {
            return None;
        };
        let [condition] = &join.conditions[..] else {
            return None;
        };
        let input_rows: f64 = input.inputs.iter().map(Plan::rows).sum();
        if join.kind != JoinKind::Inner
            || join.is_lookup
            || input.rows() < MIN_PAIRS_PER_ROW * input_rows
        {
            return None;
        }

        // The operands and the arguments are evaluated for every row, even one that is in no pair.
        let is_harmless = |expr: &Expr| !expr.may_fail() && !expr.has_effects();
        Side::BOTH.into_iter().find_map(|summed| {
            let columns = input.input(summed).output.iter().copied().collect();
            let comparison = SideComparison::of(condition, &columns)?;
            let calls_fit = aggregate.calls.iter().all(|column| {
                use AggregateFunction::{Count, Max, Min, Sum};
                let call = &column.call;
                matches!(call.function, Count | Sum | Min | Max)
                    && !call.distinct
                    && call.args.len() <= 1
                    && call
                        .args
                        .iter()
                        .all(|arg| arg.uses_only(&columns) && is_harmless(arg))
            });
            let mut keys = aggregate.keys.iter().map(|key| &key.value);
            let keys_fit = keys.all(|key| !key.uses_any(&columns) && !key.has_effects());
            let operands_are_safe = join.keys.is_empty() || is_harmless(condition);
            let fits =
                calls_fit && keys_fit && operands_are_safe && comparison.operator != Comparison::Ne;
            fits.then_some(Self {
                aggregate,
                join,
                summed,
                comparison,
            })
        })
    }

    fn frames(&self, summed: &Batch, grouped: &Batch) -> Result<Frames> {
        // Number the join's keys, so that both sides can be sorted by them first.
        let keys = match self.summed {
            Side::Left => self.join.keys.clone(),
            Side::Right => self.join.clone().flipped().keys,
        };
        let key_values = evaluate_all(keys.iter().map(|key| key.side(Side::Left)), summed)?;
        let index = KeyIndex::new(keys, &key_values, summed.rows);
        let grouped_keys = index.find(grouped)?;
        let summed_values = evaluate(&self.comparison.build, summed)?;
        let grouped_values = evaluate(&self.comparison.probe, grouped)?;

        // The sort is stable. So a summed row that ties with a grouped one is in its frame just if the
        // summed side comes first.
        let operator = self.comparison.operator;
        let matches_ties = matches!(operator, Comparison::Le | Comparison::Ge);
        let mut sides = [
            (&index.key_of_row, &summed_values),
            (&grouped_keys, &grouped_values),
        ];
        if !matches_ties {
            sides.reverse();
        }
        let [(first_keys, first_values), (second_keys, second_values)] = sides;
        let all_keys = [&first_keys[..], second_keys].concat();
        let all_values = Vector::concat(&[first_values, second_values], first_values.family());
        let by_key = SortColumn {
            values: Vector::from_i64s(all_keys.iter().map(|&key| key.into()).collect()),
            collation: Collation::Binary,
            descending: false,
        };
        let by_value = SortColumn {
            values: all_values.clone(),
            collation: self.comparison.build.ty.collation(),
            descending: matches!(operator, Comparison::Gt | Comparison::Ge),
        };

        // Walk through the rows. A frame starts where its key does.
        let mut frames = Frames {
            summed_rows: Vec::new(),
            grouped_rows: Vec::new(),
            ranges: Vec::new(),
        };
        let first_count = first_keys.len() as u32;
        let mut current_key = ABSENT;
        let mut start = 0;
        for position in sort_order(&[by_key, by_value], all_keys.len()) {
            let key = all_keys[position as usize];
            if key == ABSENT || all_values.is_null(position as usize) {
                continue;
            }
            if key != current_key {
                current_key = key;
                start = frames.summed_rows.len();
            }
            let is_first_side = position < first_count;
            let row = if is_first_side {
                position
            } else {
                position - first_count
            };
            if is_first_side == matches_ties {
                frames.summed_rows.push(row);
            } else if start < frames.summed_rows.len() {
                frames.grouped_rows.push(row);
                frames.ranges.push(start..frames.summed_rows.len());
            }
        }
        Ok(frames)
    }
}

impl Executor<'_> {
    pub(super) fn aggregate_over_inequality(
        &self,
        plan: &Plan,
        fused: &InequalityAggregate,
        consumer: Consumer,
    ) -> Flow {
        // The keys are computed as before, and the calls combine the partial results.
        let second_phase = fused.aggregate.second_phase();
        let combining = Aggregate {
            calls: second_phase.expect("these calls have two phases").calls,
            ..fused.aggregate.clone()
        };
        let produce = |consumer: Consumer| self.partial_results(&plan.inputs[0], fused, consumer);
        self.aggregate_from(plan, &combining, produce, consumer)
    }

    /// Pushes each grouped row that has a match, with the calls' results for its pairs.
    fn partial_results(
        &self,
        join: &Plan,
        fused: &InequalityAggregate,
        consumer: Consumer,
    ) -> Flow {
        self.inputs.reach(join.id);
        let left = self.build_left_side(join, fused.join)?;
        if left.rows().rows == 0 {
            return Ok(());
        }
        self.hand_filters_to_scans(fused.join, &left);

        // Each part is sorted together with the whole left side, which a smaller one would not repay.
        let part_rows = left.rows().rows.max(BATCH_ROWS);
        let mut part: Vec<Batch> = Vec::new();
        let mut rows = 0;
        let mut reservation = self.limits.reserve();
        self.run(join.input(Side::Right), &mut |batch| {
            let bytes = reservation.bytes() + batch.memory_bytes();
            self.reserve(join, &mut reservation, bytes)?;
            rows += batch.rows;
            part.push(batch);
            if rows >= part_rows {
                self.results_of_part(join, fused, left.rows(), &part, consumer)?;
                part.clear();
                rows = 0;
                reservation.resize(0)?;
            }
            Ok(())
        })?;
        self.results_of_part(join, fused, left.rows(), &part, consumer)
    }

    /// Pushes the partial results for the pairs of the left side and a part of the right.
    fn results_of_part(
        &self,
        join: &Plan,
        fused: &InequalityAggregate,
        left: &Batch,
        part: &[Batch],
        consumer: Consumer,
    ) -> Flow {
        let Some(right) = Batch::concat(part).filter(|right| right.rows > 0) else {
            return Ok(());
        };
        let mut reservation = self.limits.reserve();
        self.reserve(
            join,
            &mut reservation,
            WORKING_BYTES_PER_ROW * (left.rows + right.rows),
        )?;
        let (summed, grouped) = match fused.summed {
            Side::Left => (left, &right),
            Side::Right => (&right, left),
        };

        let frames = fused.frames(summed, grouped)?;
        let pairs: usize = frames.ranges.iter().map(Range::len).sum();
        self.profiler.record(join.id, |stats| stats.rows += pairs);

        let summed = summed.take(&frames.summed_rows);
        let mut results = Vec::new();
        for column in &fused.aggregate.calls {
            self.limits.check()?;
            let args = evaluate_all(&column.call.args, &summed)?;
            let values =
                aggregate_over_frames(&column.call, &args, &summed, &frames.ranges, self.limits)?;
            results.push((column.id, values));
        }
        self.emit(
            grouped.take(&frames.grouped_rows).with_columns(results),
            consumer,
        )
    }
}
