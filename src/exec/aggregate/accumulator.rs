//! An accumulator computes one aggregate call for all groups.
//!
//! It applies the rules that SQL's aggregates share: rows with a NULL argument are ignored, DISTINCT
//! drops repeated values, and a group with no value has a fixed result. The arithmetic is left to a
//! [`GroupStates`], which [`states_for`] picks by the function and its type.

use std::borrow::Cow;

use arrow::buffer::NullBuffer;
use itertools::Itertools;

use super::extremes::{ExactExtremes, Extreme, FloatExtremes, ValueExtremes};
use super::group_concat::GroupConcat;
use super::states::{BitOperation, Bits, Counts, FirstValues, GroupStates, GroupedRows};
use super::sums::{ExactSums, FloatSums};
use crate::error::Result;
use crate::expr::{Expr, evaluate};
use crate::plan::{AggregateCall, AggregateFunction};
use crate::types::{Collation, Family};
use crate::vector::{Batch, KeyTable, Vector, mask_of, rows_in_mask};

/// How the rows of one batch fall into groups.
pub struct Grouping<'a> {
    /// The number of each row's group.
    pub group_of_row: &'a [u32],
    /// The rows that are the first ever of their groups, in the order of the groups' numbers.
    pub first_rows: &'a [u32],
    /// The number of groups so far, including those that this batch begins.
    pub group_count: usize,
}

/// A batch, and the arguments that have been evaluated for it. Calls often share one, as the sum and
/// the count of an average do.
pub struct CallInputs<'a> {
    batch: &'a Batch,
    evaluated: foldhash::HashMap<&'a Expr, Vector>,
}

impl<'a> CallInputs<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        Self {
            batch,
            evaluated: Default::default(),
        }
    }

    fn evaluate(&mut self, value: &'a Expr) -> Result<Vector> {
        if value.as_call().is_none() {
            return evaluate(value, self.batch);
        }
        if let Some(values) = self.evaluated.get(value) {
            return Ok(values.clone());
        }
        let values = evaluate(value, self.batch)?;
        self.evaluated.insert(value, values.clone());
        Ok(values)
    }
}

pub struct Accumulator<'a> {
    call: &'a AggregateCall,
    states: Box<dyn GroupStates + 'a>,
    /// The number of groups that there were before the batch that is being added.
    groups_seen: usize,
    /// Whether each group has had a row without NULLs. Until the first NULL comes, every group has,
    /// so this stays `None` and costs nothing.
    has_value: Option<Vec<bool>>,
    /// For DISTINCT, every combination of a group and argument values that has been met.
    seen_values: Option<KeyTable>,
}

/// Picks the states that compute `call`.
fn states_for(call: &AggregateCall) -> Box<dyn GroupStates + '_> {
    let family = call.ty.family();
    let extremes = |extreme: Extreme| -> Box<dyn GroupStates> {
        match family {
            Family::Exact => Box::new(ExactExtremes::new(extreme, call.ty)),
            Family::Float => Box::new(FloatExtremes::new(extreme)),
            Family::Bytes => Box::new(ValueExtremes::new(extreme, call.ty)),
        }
    };
    match &call.function {
        AggregateFunction::Count => Box::new(Counts::default()),
        AggregateFunction::Sum if family == Family::Float => Box::new(FloatSums::default()),
        AggregateFunction::Sum | AggregateFunction::SumOfCounts => Box::new(ExactSums::default()),
        AggregateFunction::Min => extremes(Extreme::Least),
        AggregateFunction::Max => extremes(Extreme::Greatest),
        AggregateFunction::AnyValue => Box::new(FirstValues::new(family)),
        AggregateFunction::BitAnd => Box::new(Bits::new(BitOperation::And)),
        AggregateFunction::BitOr => Box::new(Bits::new(BitOperation::Or)),
        AggregateFunction::BitXor => Box::new(Bits::new(BitOperation::Xor)),
        AggregateFunction::GroupConcat {
            separator,
            max_bytes,
        } => Box::new(GroupConcat::new(call, separator, *max_bytes)),
    }
}

impl<'a> Accumulator<'a> {
    pub fn new(call: &'a AggregateCall, expected_groups: usize) -> Self {
        let seen_values = call.distinct.then(|| {
            let group_number = std::iter::once(Collation::Binary);
            let arguments = call.args.iter().map(|arg| arg.ty.collation());
            KeyTable::new(group_number.chain(arguments), expected_groups)
        });
        Self {
            call,
            states: states_for(call),
            groups_seen: 0,
            has_value: None,
            seen_values,
        }
    }

    /// About how many bytes it holds.
    pub fn memory_bytes(&self) -> usize {
        let seen_values = self.seen_values.as_ref().map_or(0, KeyTable::memory_bytes);
        size_of::<u64>() * self.groups_seen + self.states.extra_memory() + seen_values
    }

    /// Adds the rows of a batch to their groups.
    pub fn add<'b>(&mut self, inputs: &mut CallInputs<'b>, grouping: &Grouping) -> Result<()>
    where
        'a: 'b,
    {
        let sort_keys = self.call.order.iter().map(|key| &key.value);
        let mut rows = GroupedRows {
            arguments: self
                .call
                .args
                .iter()
                .map(|arg| inputs.evaluate(arg))
                .try_collect()?,
            sort_keys: sort_keys.map(|key| inputs.evaluate(key)).try_collect()?,
            groups: Cow::Borrowed(grouping.group_of_row),
            group_count: grouping.group_count,
        };

        // Narrow the rows to those that count. For ANY_VALUE that is each group's first, NULL or not.
        if self.call.function == AggregateFunction::AnyValue {
            rows.keep(grouping.first_rows);
        } else {
            self.drop_null_rows(&mut rows);
            self.drop_repeated_rows(&mut rows);
        }

        self.states.update(rows);
        self.groups_seen = grouping.group_count;
        Ok(())
    }

    /// Drops the rows in which any argument is NULL, and notes the groups of the others.
    fn drop_null_rows(&mut self, rows: &mut GroupedRows) {
        let mut nulls = None;
        for argument in &rows.arguments {
            nulls = NullBuffer::union(nulls.as_ref(), argument.nulls.as_ref());
        }
        if let Some(nulls) = nulls {
            // A null buffer has a bit set for each row that is not NULL.
            rows.keep(&rows_in_mask(nulls.inner()));

            // If this is the first NULL, the groups of earlier batches have all had a value.
            self.has_value
                .get_or_insert_with(|| vec![true; self.groups_seen]);
        }

        if let Some(has_value) = &mut self.has_value {
            has_value.resize(rows.group_count, false);
            for &group in rows.groups.iter() {
                has_value[group as usize] = true;
            }
        }
    }

    /// For DISTINCT, drops the rows whose argument values their group has had before.
    fn drop_repeated_rows(&mut self, rows: &mut GroupedRows) {
        if let Some(seen_values) = &mut self.seen_values
            && rows.len() > 0
        {
            let mut key = vec![rows.groups_as_vector()];
            key.extend(rows.arguments.iter().cloned());
            let (_, new_rows) = seen_values.insert(&key, rows.len());
            rows.keep(&new_rows);
        }
    }

    /// The call's result for each of `group_count` groups. That is the number of groups that were
    /// added, except that an aggregate with no GROUP BY has one group even if nothing was.
    pub fn finish(self, group_count: usize) -> Result<Vector> {
        let for_no_rows = self.call.function.value_for_no_rows();
        if self.groups_seen == 0 {
            return Ok(Vector::constant(
                &for_no_rows,
                self.call.ty.family(),
                group_count,
            ));
        }
        assert_eq!(group_count, self.groups_seen, "every group has a state");

        // A group that had only NULLs still has its initial state. That is the right result for a
        // function such as COUNT, and for one such as SUM it must be turned into NULL.
        let results = self.states.finish()?;
        match self.has_value {
            Some(has_value) if for_no_rows.is_null() => {
                let nulls = NullBuffer::new(mask_of(&has_value, |has_value| has_value));
                Ok(results.with_nulls(Some(&nulls)))
            }
            _ => Ok(results),
        }
    }
}
