//! What an aggregate function must implement, and the simplest functions as examples.

use std::borrow::Cow;

use crate::error::Result;
use crate::types::Family;
use crate::vector::Vector;

/// The running state of one aggregate function, for every group at once. Keeping the states in one
/// array, indexed by group number, lets a batch be added in one tight loop.
pub trait GroupStates {
    /// Grows the states to `rows.group_count`, and adds each row to its group's state.
    fn update(&mut self, rows: GroupedRows);

    /// The bytes that the states hold beyond eight for each group.
    fn extra_memory(&self) -> usize {
        0
    }

    /// The result for each group. A group that had no row must get the function's
    /// `value_for_no_rows`, unless that is NULL: then any value will do, as the caller replaces it.
    ///
    /// These may be partial results, even of rows that a later join will drop. So a check that can
    /// fail on ordinary data belongs in the binder's expression over the final result, and not here.
    fn finish(self: Box<Self>) -> Result<Vector>;
}

/// The rows of a batch that count toward an aggregate. There may be none.
pub struct GroupedRows<'a> {
    /// The values of the call's arguments. They are not NULL, except for ANY_VALUE.
    pub arguments: Vec<Vector>,
    /// The values of the call's ORDER BY, which only GROUP_CONCAT has.
    pub sort_keys: Vec<Vector>,
    /// The number of each row's group.
    pub groups: Cow<'a, [u32]>,
    /// The number of groups so far.
    pub group_count: usize,
}

impl GroupedRows<'_> {
    pub fn len(&self) -> usize {
        self.groups.len()
    }

    /// Drops all but these rows.
    pub fn keep(&mut self, rows: &[u32]) {
        for values in self.arguments.iter_mut().chain(&mut self.sort_keys) {
            *values = values.take(rows);
        }
        self.groups = rows.iter().map(|&row| self.groups[row as usize]).collect();
    }

    pub fn groups_as_vector(&self) -> Vector {
        Vector::from_i64s(self.groups.iter().map(|&group| i64::from(group)).collect())
    }
}

/// Combines each of `values` into the state of its group.
pub fn fold_into_groups<T: Copy>(
    states: &mut [T],
    groups: &[u32],
    values: &[T],
    combine: impl Fn(T, T) -> T,
) {
    // With one group the state can stay in a register, and the loop can be vectorised.
    if let [only] = states {
        *only = values
            .iter()
            .fold(*only, |state, &value| combine(state, value));
        return;
    }
    for (&group, &value) in groups.iter().zip(values) {
        let state = &mut states[group as usize];
        *state = combine(*state, value);
    }
}

/// COUNT.
#[derive(Default)]
pub struct Counts(Vec<i64>);

impl GroupStates for Counts {
    fn update(&mut self, rows: GroupedRows) {
        self.0.resize(rows.group_count, 0);
        let counts = &mut self.0[..];
        if let [only] = counts {
            *only += rows.len() as i64;
            return;
        }
        for &group in rows.groups.iter() {
            counts[group as usize] += 1;
        }
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        Ok(Vector::from_i64s(self.0))
    }
}

#[derive(Clone, Copy)]
pub enum BitOperation {
    And,
    Or,
    Xor,
}

/// BIT_AND, BIT_OR and BIT_XOR, which work on the low 64 bits of their argument.
pub struct Bits {
    operation: BitOperation,
    words: Vec<u64>,
}

impl Bits {
    pub fn new(operation: BitOperation) -> Self {
        Self {
            operation,
            words: Vec::new(),
        }
    }
}

impl GroupStates for Bits {
    fn update(&mut self, rows: GroupedRows) {
        let initial = match self.operation {
            BitOperation::And => u64::MAX,
            BitOperation::Or | BitOperation::Xor => 0,
        };
        self.words.resize(rows.group_count, initial);

        let argument = &rows.arguments[0];
        let values: Vec<u64> = (0..rows.len())
            .map(|row| argument.exact(row).as_i128() as u64)
            .collect();
        let words = &mut self.words;
        match self.operation {
            BitOperation::And => fold_into_groups(words, &rows.groups, &values, |a, b| a & b),
            BitOperation::Or => fold_into_groups(words, &rows.groups, &values, |a, b| a | b),
            BitOperation::Xor => fold_into_groups(words, &rows.groups, &values, |a, b| a ^ b),
        }
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        Ok(Vector::from_i128s(
            self.words.into_iter().map(i128::from).collect(),
        ))
    }
}

/// ANY_VALUE. It is given only each group's first row, in the groups' order, and keeps them all.
pub struct FirstValues {
    family: Family,
    pieces: Vec<Vector>,
    bytes: usize,
}

impl FirstValues {
    pub fn new(family: Family) -> Self {
        Self {
            family,
            pieces: Vec::new(),
            bytes: 0,
        }
    }
}

impl GroupStates for FirstValues {
    fn update(&mut self, mut rows: GroupedRows) {
        if rows.len() > 0 {
            let values = rows.arguments.remove(0);
            self.bytes += values.memory_bytes();
            self.pieces.push(values);
        }
    }

    fn extra_memory(&self) -> usize {
        self.bytes
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        Ok(Vector::concat(&Vec::from_iter(&self.pieces), self.family))
    }
}
