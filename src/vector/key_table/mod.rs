//! The key table, on which joins, grouping, IN lists and unique keys are all built.
//!
//! A [`KeyTable`] gives each distinct key a dense *key id*, counting from 0 in order of first
//! appearance. It holds nothing else. Its users keep their own data, such as a group's sums, in
//! arrays that they index by key id.
//!
//! ```text
//! inserted keys   'b'  'a'  'b'  NULL  'a'  NULL
//! key ids          0    1    0    2     1    2
//! first rows       0    1         3
//! ```
//!
//! NULL equals NULL here, as in GROUP BY. A caller for which it does not must check for itself.
//!
//! `encoder` first turns each value into one 64-bit *word*, so that the rest of the table is the
//! same for every type. A string's word comes from the `interner`. There are then three ways to find a key's id from its words:
//!
//! | Module | Structure | Used while |
//! |---|---|---|
//! | `sorted` | only the keys themselves | the key is one column, and arrives in ascending order |
//! | `direct` | a direct-address array | the keys are dense enough for a slot for each possible key |
//! | `hashed` | an open-addressing hash table | neither of those applies |
//!
//! The table starts at the top of this list, and moves down when a batch does not fit. It never
//! moves back up, and a move changes no key id.

mod direct;
mod encoder;
mod hashed;
mod interner;
mod sorted;

use std::borrow::Cow;

use super::Vector;
use super::axis::Axis;
use crate::types::Collation;
use direct::DirectArray;
use encoder::Encoder;
use hashed::HashSlots;

/// A direct-address array may have this many slots for each expected key. With more, hashing is
/// cheaper.
const DIRECT_SLOTS_PER_KEY: usize = 32;
/// An array of this many slots is allowed however few keys there are.
const SMALL_DIRECT_SLOTS: usize = 1024;
/// No array may have more slots than this.
const MAX_DIRECT_SLOTS: usize = 1 << 25;

/// The words of one key column, with a word for each row.
type Words<'a> = Cow<'a, [i64]>;

/// A set of distinct keys of any number of columns, in which each key has an id.
#[derive(Debug)]
pub struct KeyTable {
    /// An encoder for each column of the key.
    encoders: Vec<Encoder>,
    /// The words of the distinct keys, one whole key after another, in order of their ids.
    keys: Vec<i64>,
    /// The number of distinct keys.
    len: usize,
    /// The caller's guess at the final number of keys.
    expected: usize,
    lookup: Lookup,
}

/// How a table finds the id of a key.
#[derive(Debug)]
enum Lookup {
    Sorted,
    Direct(DirectArray),
    Hashed(HashSlots),
}

/// The result of inserting some rows.
struct Inserted {
    /// The key id of each row.
    ids: Vec<u32>,
    /// The row at which each new key first appeared, in order of the new ids.
    first_rows: Vec<u32>,
}

impl KeyTable {
    /// Makes an empty table for keys with a column for each of `collations`. `expected` is a guess
    /// at the number of distinct keys, and does not affect any result.
    pub fn new(collations: impl IntoIterator<Item = Collation>, expected: usize) -> Self {
        Self {
            encoders: collations.into_iter().map(Encoder::new).collect(),
            keys: Vec::new(),
            len: 0,
            expected,
            lookup: Lookup::Sorted,
        }
    }

    /// Makes a table of all the keys in `columns`, and returns it with each row's key id.
    ///
    /// The table is meant for many calls of [`Self::find`], so it has an array or a hash table even
    /// if the keys are sorted. Sorted keys alone would need a binary search for each row.
    pub fn build(
        collations: impl IntoIterator<Item = Collation>,
        columns: &[Vector],
        rows: usize,
    ) -> (Self, Vec<u32>) {
        let mut table = Self::new(collations, rows);
        let columns = table.encode_for_insert(columns);
        table.rebuild_lookup(&columns, rows);
        let inserted = table.insert_words(&columns, rows);
        (table, inserted.ids)
    }

    /// Returns the number of distinct keys.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns roughly the bytes of memory that the table takes.
    pub fn memory_bytes(&self) -> usize {
        let lookup = match &self.lookup {
            Lookup::Sorted => 0,
            Lookup::Direct(array) => array.memory_bytes(),
            Lookup::Hashed(slots) => slots.memory_bytes(),
        };
        let encoders: usize = self.encoders.iter().map(Encoder::memory_bytes).sum();
        lookup + size_of_val(self.keys.as_slice()) + encoders
    }

    /// Returns each row's key id, or [`ABSENT`](super::ABSENT) if its key is not in the table.
    pub fn find(&self, columns: &[Vector], rows: usize) -> Vec<u32> {
        let columns: Vec<Words> = self
            .encoders
            .iter()
            .zip(columns)
            .map(|(encoder, column)| encoder.encode_for_find(column))
            .collect();
        match &self.lookup {
            Lookup::Sorted => sorted::find(&self.keys, &columns, rows),
            Lookup::Direct(array) => array.find(&columns, rows),
            Lookup::Hashed(slots) => slots.find(&self.keys, &columns, rows),
        }
    }

    /// Adds the keys that are new. It returns each row's key id, and then the row at which each new
    /// key first appeared, in ascending order.
    pub fn insert(&mut self, columns: &[Vector], rows: usize) -> (Vec<u32>, Vec<u32>) {
        let columns = self.encode_for_insert(columns);
        let inserted = self.insert_words(&columns, rows);
        (inserted.ids, inserted.first_rows)
    }

    fn encode_for_insert<'a>(&mut self, columns: &'a [Vector]) -> Vec<Words<'a>> {
        let mut encoded = Vec::with_capacity(columns.len());
        for (encoder, column) in self.encoders.iter_mut().zip(columns) {
            encoded.push(encoder.encode_for_insert(column));
        }
        encoded
    }

    fn insert_words(&mut self, columns: &[Words], rows: usize) -> Inserted {
        loop {
            // A lookup that cannot take all of the rows changes nothing, and is replaced.
            let attempt = match &mut self.lookup {
                Lookup::Sorted => sorted::try_insert(&mut self.keys, columns),
                Lookup::Direct(array) => array.try_insert(&mut self.keys, self.len, columns, rows),
                Lookup::Hashed(slots) => slots.try_insert(&mut self.keys, self.len, columns, rows),
            };
            if let Some(inserted) = attempt {
                self.len += inserted.first_rows.len();
                return inserted;
            }
            self.rebuild_lookup(columns, rows);
        }
    }

    /// Replaces the lookup by one that holds the stored keys and has room for those in `columns`.
    fn rebuild_lookup(&mut self, columns: &[Words], rows: usize) {
        // A hash table only ever grows. Its room is reckoned as if every row had a new key.
        let capacity = self.len + rows;
        if let Lookup::Hashed(slots) = &self.lookup {
            self.lookup = Lookup::Hashed(slots.grown(capacity));
            return;
        }

        // Find the range of each column. Keys that have outgrown one lookup are likely to outgrow
        // the next, so the ranges are padded unless these are the first keys.
        let stored = self.stored_columns(columns.len());
        let mut axes = Vec::with_capacity(columns.len());
        for (old, new) in stored.iter().zip(columns) {
            if self.len == 0 {
                axes.push(Axis::covering(new));
            } else if let [only] = &self.encoders[..]
                && only.string_count() > 0
            {
                // Strings are numbered from 0 without gaps, so their range only ever grows upward.
                axes.push(Axis::covering(&[0, 1, 4 * only.string_count() as i64]));
            } else {
                let all = [&old[..], &new[..]].concat();
                axes.push(Axis::covering(&all).padded());
            }
        }

        // Use an array for those ranges, unless it would be too sparse or too large.
        let max_slots = self
            .expected
            .max(capacity)
            .saturating_mul(DIRECT_SLOTS_PER_KEY)
            .clamp(SMALL_DIRECT_SLOTS, MAX_DIRECT_SLOTS);
        self.lookup = if DirectArray::slot_count(&axes) <= max_slots as u64 {
            Lookup::Direct(DirectArray::new(axes, &stored, self.len))
        } else {
            Lookup::Hashed(HashSlots::new(&stored, self.len, capacity))
        };
    }

    /// Returns the stored keys as `width` columns, in which a key's row is its id.
    fn stored_columns(&self, width: usize) -> Vec<Words<'static>> {
        (0..width)
            .map(|column| {
                self.keys
                    .iter()
                    .skip(column)
                    .step_by(width)
                    .copied()
                    .collect()
            })
            .collect()
    }
}
