//! The running state of one aggregate call, for all groups: one typed loop for each function.

use std::cmp::Ordering;

use arrow::buffer::NullBuffer;
use arrow::datatypes::i256;

use super::sort::sort_columns;
use crate::error::{Result, bail};
use crate::expr::evaluate_all;
use crate::plan::{AggregateCall, AggregateFunction};
use crate::types::{Collation, Family, Value};
use crate::vector::{
    Batch, Builder, Data, KeyTable, Narrow, SortColumn, Vector, mask_of, reduced, set_rows,
    sort_order, with_ints,
};

/// Which group each row of a batch is in.
pub struct Grouping<'a> {
    pub numbers: &'a [u32],
    /// The rows that began new groups.
    pub firsts: &'a [u32],
    pub groups: usize,
}

pub struct Accumulator<'a> {
    call: &'a AggregateCall,
    state: State,
    /// For DISTINCT: the pairs of a group and arguments met so far.
    met: Option<KeyTable>,
    /// Which groups have had a value. Until a NULL comes that is all of them, and it is not kept.
    seen: Option<Vec<bool>>,
    groups: usize,
    bytes: usize,
}

enum State {
    /// Counts, bits and the extremes of narrow integers.
    Words(Vec<i64>),
    /// What does not fit a group's 64 bits is carried into a wider sum.
    Sums(Vec<i64>, foldhash::HashMap<u32, i256>),
    Floats(Vec<f64>),
    Extremes(Vec<Value>),
    Firsts(Vec<Vector>),
    /// Every row: its group, then its arguments, then its sort keys.
    Rows(Vec<Batch>),
}

impl<'a> Accumulator<'a> {
    pub fn new(call: &'a AggregateCall, expected: usize) -> Self {
        use AggregateFunction::{Any, Concat, Max, Min, Sum, SumOfCounts};
        let state = match (&call.function, call.ty.family()) {
            (Sum, Family::Float) => State::Floats(Vec::new()),
            (Sum | SumOfCounts, _) => State::Sums(Vec::new(), Default::default()),
            (Min | Max, Family::Float | Family::Bytes) => State::Extremes(Vec::new()),
            (Any, _) => State::Firsts(Vec::new()),
            (Concat { .. }, _) => State::Rows(Vec::new()),
            _ => State::Words(Vec::new()),
        };
        let collations = [Collation::Binary]
            .into_iter()
            .chain(call.args.iter().map(|arg| arg.ty.collation()));
        Self {
            call,
            state,
            met: call.distinct.then(|| KeyTable::new(collations, expected)),
            seen: None,
            groups: 0,
            bytes: 0,
        }
    }

    pub fn memory(&self) -> usize {
        self.bytes + 8 * self.groups + self.met.as_ref().map_or(0, KeyTable::memory)
    }

    pub fn add(&mut self, batch: &Batch, grouping: &Grouping) -> Result<()> {
        let mut values = evaluate_all(
            self.call
                .args
                .iter()
                .chain(self.call.order.iter().map(|key| &key.value)),
            batch,
        )?;
        let before = std::mem::replace(&mut self.groups, grouping.groups);
        if let State::Firsts(parts) = &mut self.state {
            if !grouping.firsts.is_empty() {
                self.bytes += parts.push_mut(values[0].take(grouping.firsts)).memory();
            }
            return Ok(());
        }
        if let (State::Words(words), AggregateFunction::Min | AggregateFunction::Max) =
            (&self.state, &self.call.function)
            && matches!(values[0].data, Data::I128(_) | Data::I256(_))
        {
            let had = |group: usize| self.seen.as_ref().is_none_or(|seen| seen[group]);
            let so_far = words.iter().enumerate().map(|(group, &word)| {
                if had(group) {
                    Value::int(word)
                } else {
                    Value::Null
                }
            });
            self.state = State::Extremes(so_far.collect());
        }
        let (arity, mut numbers) = (
            self.call.args.len(),
            std::borrow::Cow::Borrowed(grouping.numbers),
        );
        let keep =
            |rows: &[u32], values: &mut Vec<Vector>, numbers: &mut std::borrow::Cow<[u32]>| {
                values
                    .iter_mut()
                    .for_each(|column| *column = column.take(rows));
                *numbers = rows.iter().map(|&row| numbers[row as usize]).collect();
            };
        if let Some(nulls) = values[..arity].iter().fold(None, |all, column| {
            NullBuffer::union(all.as_ref(), column.nulls.as_ref())
        }) {
            keep(&set_rows(nulls.inner()), &mut values, &mut numbers);
            self.seen.get_or_insert_with(|| vec![true; before]);
        }
        if let Some(seen) = &mut self.seen {
            seen.resize(self.groups, false);
            numbers
                .iter()
                .for_each(|&number| seen[number as usize] = true);
        }
        if let Some(met) = self.met.as_mut().filter(|_| !numbers.is_empty()) {
            let (_, firsts) = met.insert(
                &[&[as_vector(&numbers)], &values[..arity]].concat(),
                numbers.len(),
            );
            keep(&firsts, &mut values, &mut numbers);
        }
        self.accumulate(&numbers, values);
        Ok(())
    }

    /// What a group's word starts as.
    fn neutral(&self) -> i64 {
        match self.call.function {
            AggregateFunction::Min => i64::MAX,
            AggregateFunction::Max => i64::MIN,
            AggregateFunction::BitAnd => -1,
            _ => 0,
        }
    }

    fn accumulate(&mut self, numbers: &[u32], values: Vec<Vector>) {
        let (function, groups, neutral) = (&self.call.function, self.groups, self.neutral());
        match &mut self.state {
            State::Words(words) => {
                words.resize(groups, neutral);
                let bits = || {
                    (0..numbers.len())
                        .map(|row| values[0].exact(row).as_i128() as i64)
                        .collect::<Vec<_>>()
                };
                match function {
                    AggregateFunction::Count if groups == 1 => words[0] += numbers.len() as i64,
                    AggregateFunction::Count => numbers
                        .iter()
                        .for_each(|&number| words[number as usize] += 1),
                    AggregateFunction::Min => fold(words, numbers, &values[0].clamped(), i64::min),
                    AggregateFunction::Max => fold(words, numbers, &values[0].clamped(), i64::max),
                    AggregateFunction::BitAnd => fold(words, numbers, &bits(), |a, b| a & b),
                    AggregateFunction::BitOr => fold(words, numbers, &bits(), |a, b| a | b),
                    _ => fold(words, numbers, &bits(), |a, b| a ^ b),
                }
            }
            State::Sums(sums, carried) => {
                sums.resize(groups, 0);
                let mut carry = |number: u32, value: i256| {
                    let total = carried.entry(number).or_default();
                    *total = total.checked_add(value).unwrap_or(i256::MAX);
                };
                with_ints!(&values[0].data, values => add_narrow(sums, numbers, values, &mut carry), _ => match values[0].i64s() {
                    Some(values) => add_narrow(sums, numbers, &values, &mut carry),
                    None => numbers.iter().enumerate().for_each(|(row, &number)| carry(number, values[0].exact(row))),
                });
            }
            State::Floats(sums) => {
                sums.resize(groups, 0.0);
                fold(sums, numbers, values[0].floats(), |sum, value| sum + value);
            }
            State::Extremes(best) => {
                self.bytes += size_of::<Value>() * groups.saturating_sub(best.len());
                best.resize(groups, Value::Null);
                let wanted = if *function == AggregateFunction::Min {
                    Ordering::Less
                } else {
                    Ordering::Greater
                };
                let grown =
                    keep_extremes(best, numbers, &values[0], wanted, self.call.ty.collation());
                self.bytes = self.bytes.saturating_add_signed(grown);
            }
            State::Rows(rows) => {
                self.bytes += rows
                    .push_mut(Batch::numbered(
                        [vec![as_vector(numbers)], values].concat(),
                        numbers.len(),
                    ))
                    .memory()
            }
            State::Firsts(_) => {}
        }
    }

    /// The value for each of `groups` groups, of which any beyond those that it knows are empty.
    pub fn finish(self, groups: usize) -> Result<Vector> {
        use AggregateFunction::{Concat, Max, Min, Sum};
        let (ty, neutral) = (self.call.ty, self.neutral());
        let mut seen = self
            .seen
            .or_else(|| (groups > self.groups).then(|| vec![true; self.groups]));
        seen.iter_mut().for_each(|seen| seen.resize(groups, false));
        let nulls = seen
            .filter(|_| matches!(self.call.function, Sum | Min | Max | Concat { .. }))
            .map(|seen| NullBuffer::new(mask_of(&seen, |seen| seen)));
        let padded = |mut words: Vec<i64>| {
            words.resize(groups, neutral);
            words
        };
        let values = match (self.state, &self.call.function) {
            (State::Words(words), Min | Max | AggregateFunction::Count) => {
                Vector::from_i64s(padded(words))
            }
            (State::Words(words), _) => Vector::from_i128s(
                padded(words)
                    .into_iter()
                    .map(|bits| (bits as u64).into())
                    .collect(),
            ),
            (State::Sums(sums, carried), _) => wide_sums(padded(sums), &carried)?,
            (State::Floats(sums), _) if sums.iter().any(|sum| !sum.is_finite()) => {
                bail!(OutOfRange, "DOUBLE value is out of range in 'sum'")
            }
            (State::Floats(mut sums), _) => {
                sums.resize(groups, 0.0);
                Vector::new(Data::F64(sums.into()), None)
            }
            _ if self.groups == 0 => Vector::constant(&Value::Null, ty.family(), groups),
            (State::Extremes(best), _) => Vector::from_values(
                ty.family(),
                best.iter()
                    .chain(std::iter::repeat(&Value::Null))
                    .take(groups),
            ),
            (State::Firsts(parts), _) => {
                Vector::concat(&parts.iter().collect::<Vec<_>>(), ty.family())
            }
            (State::Rows(rows), _) => {
                concatenated(self.call, &Batch::concat(&rows).unwrap_or_default(), groups)
            }
        };
        Ok(values.with_nulls(nulls.as_ref()))
    }
}

fn as_vector(numbers: &[u32]) -> Vector {
    Vector::from_i64s(numbers.iter().map(|&number| number.into()).collect())
}

fn fold<T: Copy>(states: &mut [T], numbers: &[u32], values: &[T], step: impl Fn(T, T) -> T) {
    match states {
        [only] => {
            *only = values
                .iter()
                .fold(*only, |state, &value| step(state, value))
        }
        _ => numbers.iter().zip(values).for_each(|(&number, &value)| {
            states[number as usize] = step(states[number as usize], value)
        }),
    }
}

/// The sum of the values' low halves and that of their high halves, neither of which can overflow.
fn total<T: Narrow>(values: &[T]) -> i128 {
    let (low, high) = reduced(values, (0, 0), |(low, high), value| {
        (
            low + (value.wide() & 0xFFFF_FFFF),
            high + (value.wide() >> 32),
        )
    });
    (i128::from(high) << 32) + i128::from(low)
}

fn add_narrow<T: Narrow>(
    sums: &mut [i64],
    numbers: &[u32],
    values: &[T],
    carry: &mut dyn FnMut(u32, i256),
) {
    if sums.len() == 1 {
        return carry(0, i256::from_i128(total(values)));
    }
    for (&number, value) in numbers.iter().zip(values) {
        let sum = &mut sums[number as usize];
        match sum.checked_add(value.wide()) {
            Some(more) => *sum = more,
            None => carry(number, std::mem::replace(sum, value.wide()).into()),
        }
    }
}

fn wide_sums(sums: Vec<i64>, carried: &foldhash::HashMap<u32, i256>) -> Result<Vector> {
    if carried.is_empty() {
        return Ok(Vector::from_i64s(sums));
    }
    let mut all = Builder::new(Family::Exact, sums.len());
    for (number, sum) in (0..).zip(sums) {
        match carried
            .get(&number)
            .copied()
            .unwrap_or_default()
            .checked_add(sum.into())
        {
            Some(total) if total.checked_add(total).is_some() => all.push_exact(total),
            _ => bail!(OutOfRange, "DECIMAL value is out of range in 'sum'"),
        }
    }
    Ok(all.finish())
}

/// Gives the bytes by which the kept strings have grown.
fn keep_extremes(
    best: &mut [Value],
    numbers: &[u32],
    values: &Vector,
    wanted: Ordering,
    collation: Collation,
) -> isize {
    let (length, mut grown) = (
        |value: &Value| value.as_bytes().map_or(0, <[u8]>::len) as isize,
        0,
    );
    for (row, &number) in numbers.iter().enumerate() {
        let best = &mut best[number as usize];
        let order = match &*best {
            Value::Null => wanted,
            Value::Bytes(text) => collation.compare(values.bytes(row), text),
            other => values.value(row).compare(other, collation),
        };
        if order == wanted {
            let old = std::mem::replace(best, values.value(row));
            grown += length(best) - length(&old);
        }
    }
    grown
}

fn concatenated(call: &AggregateCall, rows: &Batch, groups: usize) -> Vector {
    let AggregateFunction::Concat {
        separator,
        max_bytes,
    } = &call.function
    else {
        return Vector::constant(&Value::Null, Family::Bytes, groups);
    };
    let (pieces, keys) = rows.vectors[1..].split_at(call.args.len());
    let by_group = SortColumn {
        values: rows.vectors[0].clone(),
        collation: Collation::Binary,
        descending: false,
    };
    let order = sort_order(
        &[by_group]
            .into_iter()
            .chain(sort_columns(&call.order, keys.to_vec()))
            .collect::<Vec<_>>(),
        rows.rows,
    );
    let (numbers, mut order) = (
        rows.vectors[0].clamped(),
        order.into_iter().map(|row| row as usize).peekable(),
    );
    let (mut texts, mut text) = (Builder::new(Family::Bytes, groups), Vec::new());
    for group in 0..groups as i64 {
        let mut gap: &[u8] = &[];
        text.clear();
        while let Some(row) = order.next_if(|&row| numbers[row] == group) {
            if text.len() <= *max_bytes {
                text.extend(std::mem::replace(&mut gap, separator));
                pieces
                    .iter()
                    .for_each(|piece| text.extend(piece.bytes(row)));
            }
        }
        // A character is never cut in two.
        let whole = |end: &usize| {
            call.ty.collation() == Collation::Binary
                || text.get(*end).is_none_or(|byte| byte & 0xC0 != 0x80)
        };
        texts.push_bytes(&text[..(0..=text.len().min(*max_bytes)).rfind(whole).unwrap_or(0)]);
    }
    texts.finish()
}
