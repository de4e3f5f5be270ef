//! The key table's lookup for dense keys: a direct-address array, also called a perfect hash table.
//!
//! The array has a slot for every possible key, so finding a key takes no hashing and no
//! comparison. It has a dimension for each key column, in row-major order. An [`Axis`] maps that
//! column's words to positions, of which the first is for NULL. These are the slots for two columns:
//!
//! ```text
//!                   b = NULL   b = 7   b = 8
//!     a = NULL          0        1       2
//!     a = 100           3        4       5
//!     a = 101           6        7       8
//! ```

use super::{Inserted, Words};
use crate::vector::axis::Axis;
use crate::vector::{ABSENT, simd_fold, simd_map, simd_map_pairs};

/// The content of a slot whose key is not in the table.
const EMPTY: u32 = 0;

#[derive(Debug)]
pub(super) struct DirectArray {
    /// An axis for each key column.
    axes: Vec<Axis>,
    /// Each slot holds its key's id plus one, or [`EMPTY`].
    slots: Vec<u32>,
}

impl DirectArray {
    /// Returns the number of slots that an array with `axes` needs. It saturates.
    pub(super) fn slot_count(axes: &[Axis]) -> u64 {
        axes.iter()
            .map(|axis| axis.steps.saturating_add(1))
            .fold(1, u64::saturating_mul)
    }

    /// Makes an array of the `key_count` distinct keys in `stored`, where a key's row is its id.
    pub(super) fn new(axes: Vec<Axis>, stored: &[Words], key_count: usize) -> Self {
        let slots = vec![EMPTY; Self::slot_count(&axes) as usize];
        let mut array = Self { axes, slots };
        for (id, position) in array.positions(stored, key_count).into_iter().enumerate() {
            array.slots[position as usize] = id as u32 + 1;
        }
        array
    }

    pub(super) fn memory_bytes(&self) -> usize {
        size_of_val(self.slots.as_slice())
    }

    /// Returns each row's key id, or [`ABSENT`].
    pub(super) fn find(&self, columns: &[Words], rows: usize) -> Vec<u32> {
        // Each position is replaced by an id in place. `EMPTY` minus one wraps around to `ABSENT`.
        let mut ids = self.positions(columns, rows);
        let slots = self.slots.as_slice();
        for id in &mut ids {
            let slot = slots.get(*id as usize).copied().unwrap_or(EMPTY);
            *id = slot.wrapping_sub(1);
        }
        ids
    }

    /// Adds the new keys, and appends them to `keys`, which holds `key_count` keys so far. It returns
    /// `None`, and changes nothing, if any row's key has no slot.
    pub(super) fn try_insert(
        &mut self,
        keys: &mut Vec<i64>,
        key_count: usize,
        columns: &[Words],
        rows: usize,
    ) -> Option<Inserted> {
        let mut ids = self.positions(columns, rows);
        if simd_fold(&ids, 0, u32::max) == ABSENT {
            return None;
        }

        // Replace each position by an id in place. A key whose slot is empty gets the next id.
        let slots = self.slots.as_mut_slice();
        let mut key_count = key_count as u32;
        let mut first_rows = Vec::new();
        for (row, id) in ids.iter_mut().enumerate() {
            let slot = &mut slots[*id as usize];
            if *slot == EMPTY {
                key_count += 1;
                *slot = key_count;
                first_rows.push(row as u32);
            }
            *id = *slot - 1;
        }

        // The array does not need the keys' words, but a lookup that replaces it will.
        keys.reserve(first_rows.len() * columns.len());
        for &row in &first_rows {
            keys.extend(columns.iter().map(|words| words[row as usize]));
        }
        Some(Inserted { ids, first_rows })
    }

    /// Returns the position of each row's slot, or [`ABSENT`] if one of its words is off its axis.
    fn positions(&self, columns: &[Words], rows: usize) -> Vec<u32> {
        let mut dimensions = self.axes.iter().zip(columns);
        let Some((&axis, words)) = dimensions.next() else {
            // With no columns, all rows have the same key.
            return vec![0; rows];
        };

        let mut positions = simd_map(words, move |word| axis.position(word));
        for (&axis, words) in dimensions {
            positions = add_dimension(&positions, axis, words);
        }
        positions
    }
}

/// Combines each row's position in the earlier dimensions with its position along one more axis.
fn add_dimension(positions: &[u32], axis: Axis, words: &[i64]) -> Vec<u32> {
    let size = axis.steps as u32 + 1;
    simd_map_pairs(positions, words, move |outer, word| {
        // The test uses `|` and not `||`, so that the loop has no branch and can be vectorised.
        let inner = axis.position(word);
        if (outer == ABSENT) | (inner == ABSENT) {
            ABSENT
        } else {
            outer.wrapping_mul(size).wrapping_add(inner)
        }
    })
}
