//! Numbers distinct keys from 0, in order of first appearance. Joins, groups, IN lists and unique
//! keys are all built on this one table. NULLs are equal here.
//!
//! The table picks its index from the keys that it meets, and moves down this list as it must:
//! none while keys only rise, an array while they stay dense, and a hash table for the rest.

use std::borrow::Cow;

use super::hash::mix;
use super::key_words::{Encoder, NULL_WORD};
use super::{Vector, extremes, mapped, mapped_pairs, reduced};
use crate::types::Collation;

/// The number of a key that is not in the table.
pub const ABSENT: u32 = u32::MAX;

/// An array may have this many slots for each expected key before hashing is cheaper.
const SLOTS_PER_KEY: usize = 32;
const MAX_SLOTS: usize = 1 << 25;

#[derive(Debug)]
pub struct KeyTable {
    encoders: Vec<Encoder>,
    /// The words of each distinct key, one key after another.
    keys: Vec<i64>,
    len: usize,
    expected: usize,
    index: Index,
}

#[derive(Debug)]
enum Index {
    /// One column, whose words have never fallen: only the last key can come again.
    Rising,
    /// A slot for each possible key, holding its number plus one.
    Direct { axes: Vec<Axis>, slots: Vec<u32> },
    /// Open addressing. A slot holds half of a hash above the key's number plus one.
    Hashed { slots: Vec<u64> },
}

/// One column's words as array positions: NULL is 0, and `least + (n << shift)` is n + 1.
/// The shift matters because the keys of one hash partition share their low bits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    least: i64,
    shift: u32,
    pub steps: u64,
}

impl Axis {
    /// The tightest axis that holds `words`.
    pub fn over(words: &[i64]) -> Self {
        let (mut least, greatest) = extremes(words);
        let present = || words.iter().copied().filter(|&word| word != NULL_WORD);
        if least == NULL_WORD {
            least = present().min().unwrap_or(i64::MAX);
        }
        if least > greatest {
            return Self {
                least: 0,
                shift: 0,
                steps: 0,
            };
        }
        let spread = present().fold(0, |bits, word| bits | word.wrapping_sub(least));
        let shift = spread.trailing_zeros() % 64;
        Self {
            least,
            shift,
            steps: (greatest.abs_diff(least) >> shift).saturating_add(1),
        }
    }

    /// At least `steps` for a word that is off the axis: rotating brings stray low bits to the top.
    #[inline(always)]
    pub fn step(self, word: i64) -> u64 {
        (word.wrapping_sub(self.least) as u64).rotate_right(self.shift)
    }

    #[inline(always)]
    fn position(self, word: i64) -> u32 {
        let step = self.step(word);
        let own = if step < self.steps {
            (step as u32).wrapping_add(1)
        } else {
            ABSENT
        };
        if word == NULL_WORD { 0 } else { own }
    }

    /// Leaves room at both ends, so that a growing range is laid out only a few times.
    fn padded(self) -> Self {
        let room = self.steps / 4;
        let reach = i128::from(room) << self.shift;
        let greatest = i128::from(self.least) + (i128::from(self.steps) << self.shift);
        match i64::try_from(i128::from(self.least) - reach) {
            Ok(least) if least != NULL_WORD && i64::try_from(greatest + reach).is_ok() => Self {
                least,
                steps: self.steps.saturating_add(2 * room),
                ..self
            },
            _ => self,
        }
    }
}

/// Each row's slot, or [`ABSENT`] if it is off some axis.
fn positions(axes: &[Axis], columns: &[Cow<[i64]>], rows: usize) -> Vec<u32> {
    let mut each = axes.iter().zip(columns);
    let first = each.next().map_or_else(
        || vec![0; rows],
        |(&axis, words)| mapped(words, move |word| axis.position(word)),
    );
    each.fold(first, |positions, (&axis, words)| {
        let size = axis.steps as u32 + 1;
        mapped_pairs(&positions, words, move |before, word| {
            let own = axis.position(word);
            if (before == ABSENT) | (own == ABSENT) {
                ABSENT
            } else {
                before.wrapping_mul(size).wrapping_add(own)
            }
        })
    })
}

fn hashes(columns: &[Cow<[i64]>], rows: usize) -> Vec<u64> {
    let mut hashes = vec![0; rows];
    for words in columns {
        hashes
            .iter_mut()
            .zip(words.iter())
            .for_each(|(hash, &word)| *hash = mix(*hash, word as u64));
    }
    hashes
}

const TAG: u64 = 0xFFFF_FFFF_0000_0000;

/// The slot where a hash's search starts. It comes from the tag, so growing needs no keys.
#[inline(always)]
fn home(hash: u64, slots: usize) -> usize {
    (((hash >> 32) * slots as u64) >> 32) as usize
}

/// The key's number, or else the empty slot where it belongs.
#[inline(always)]
fn search(slots: &[u64], hash: u64, same: impl Fn(usize) -> bool) -> Result<u32, usize> {
    let mut at = home(hash, slots.len());
    loop {
        match slots[at] {
            0 => return Err(at),
            slot if (slot ^ hash) & TAG == 0 && same(slot as u32 as usize - 1) => {
                return Ok(slot as u32 - 1);
            }
            _ => at = (at + 1) & (slots.len() - 1),
        }
    }
}

/// Reads each hash's first slot. These loads do not depend on one another, so their cache misses
/// overlap, and the searches that follow find the slots close at hand.
fn warm(slots: &[u64], hashes: &[u64]) {
    if slots.len() > 1 << 16 {
        std::hint::black_box(
            hashes
                .iter()
                .fold(0, |all, &hash| all ^ slots[home(hash, slots.len())]),
        );
    }
}

const WARMED_ROWS: usize = 512;

#[inline(always)]
fn same_key(keys: &[i64], number: usize, columns: &[Cow<[i64]>], row: usize) -> bool {
    let key = &keys[number * columns.len()..][..columns.len()];
    key.iter()
        .zip(columns)
        .all(|(&word, words)| word == words[row])
}

impl KeyTable {
    /// `expected` is a guess at the number of keys, which only affects speed.
    pub fn new(collations: impl IntoIterator<Item = Collation>, expected: usize) -> Self {
        let encoders = collations.into_iter().map(Encoder::new).collect();
        Self {
            encoders,
            keys: Vec::new(),
            len: 0,
            expected,
            index: Index::Rising,
        }
    }

    /// A table of all of `columns`, ready for `find`, and each row's number.
    pub fn of(
        collations: impl IntoIterator<Item = Collation>,
        columns: &[Vector],
        rows: usize,
    ) -> (Self, Vec<u32>) {
        let mut table = Self::new(collations, rows);
        table.index = Index::Direct {
            axes: Vec::new(),
            slots: Vec::new(),
        };
        let (numbers, _) = table.insert(columns, rows);
        (table, numbers)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn memory(&self) -> usize {
        let index = match &self.index {
            Index::Rising => 0,
            Index::Direct { slots, .. } => slots.len() * 4,
            Index::Hashed { slots } => slots.len() * 8,
        };
        index + self.keys.len() * 8 + self.encoders.iter().map(Encoder::memory).sum::<usize>()
    }

    /// Each row's number, and the rows at which a key was first seen.
    pub fn insert(&mut self, columns: &[Vector], rows: usize) -> (Vec<u32>, Vec<u32>) {
        let columns: Vec<_> = self
            .encoders
            .iter_mut()
            .zip(columns)
            .map(|(e, c)| e.insert(c))
            .collect();
        loop {
            if let Some(found) = self.try_insert(&columns, rows) {
                return found;
            }
            self.reindex(&columns, rows);
        }
    }

    /// `None`, with nothing changed, if the index cannot take these rows.
    fn try_insert(&mut self, columns: &[Cow<[i64]>], rows: usize) -> Option<(Vec<u32>, Vec<u32>)> {
        let (mut firsts, mut len) = (Vec::new(), self.len as u32);
        let numbers = match (&mut self.index, columns) {
            (Index::Rising, [words]) if words.is_sorted() && self.keys.last() <= words.first() => {
                let mut last = self
                    .keys
                    .last()
                    .copied()
                    .unwrap_or(words.first()?.wrapping_sub(1));
                firsts.resize(rows + 1, 0);
                let numbers = words.iter().enumerate().map(|(row, &word)| {
                    firsts[len as usize - self.len] = row as u32;
                    len += u32::from(std::mem::replace(&mut last, word) != word);
                    len - 1
                });
                let numbers = numbers.collect();
                firsts.truncate(len as usize - self.len);
                self.keys
                    .extend(firsts.iter().map(|&row| words[row as usize]));
                numbers
            }
            (Index::Direct { axes, slots }, _) if !slots.is_empty() => {
                let (mut numbers, slots) = (positions(axes, columns, rows), &mut slots[..]);
                if reduced(&numbers, 0, u32::max) == ABSENT {
                    return None;
                }
                for (row, number) in numbers.iter_mut().enumerate() {
                    let slot = &mut slots[*number as usize];
                    if *slot == 0 {
                        len += 1;
                        *slot = len;
                        firsts.push(row as u32);
                    }
                    *number = *slot - 1;
                }
                self.keys.reserve(firsts.len() * columns.len());
                for &row in &firsts {
                    self.keys
                        .extend(columns.iter().map(|words| words[row as usize]));
                }
                numbers
            }
            (Index::Hashed { slots }, _) if (self.len + rows) * 3 <= slots.len() * 2 => {
                let mut numbers = Vec::with_capacity(rows);
                for block in hashes(columns, rows).chunks(WARMED_ROWS) {
                    warm(slots, block);
                    for &hash in block {
                        let row = numbers.len();
                        let found = search(slots, hash, |n| same_key(&self.keys, n, columns, row));
                        numbers.push(found.unwrap_or_else(|empty| {
                            len += 1;
                            slots[empty] = hash & TAG | u64::from(len);
                            firsts.push(row as u32);
                            self.keys.extend(columns.iter().map(|words| words[row]));
                            len - 1
                        }));
                    }
                }
                numbers
            }
            _ => return None,
        };
        self.len = len as usize;
        Some((numbers, firsts))
    }

    /// Builds an index that holds the present keys and has room for `columns`.
    fn reindex(&mut self, columns: &[Cow<[i64]>], rows: usize) {
        let place = |entries: &mut dyn Iterator<Item = u64>, capacity: usize| {
            let mut slots = vec![0; (capacity * 2).next_power_of_two().max(16)];
            for entry in entries {
                if let Err(empty) = search(&slots, entry, |_| false) {
                    slots[empty] = entry;
                }
            }
            Index::Hashed { slots }
        };
        if let Index::Hashed { slots } = &self.index {
            self.index = place(
                &mut slots.iter().copied().filter(|&slot| slot != 0),
                self.len + rows,
            );
            return;
        }
        let width = columns.len();
        let present: Vec<Cow<[i64]>> = (0..width)
            .map(|at| self.keys.iter().skip(at).step_by(width).copied().collect())
            .collect();
        let axis = |(old, new): (&Cow<[i64]>, &Cow<[i64]>)| match self.len {
            0 => Axis::over(new),
            _ => Axis::over(&[&old[..], &new[..]].concat()).padded(),
        };
        let axes: Vec<Axis> = present.iter().zip(columns).map(axis).collect();
        let size = axes.iter().fold(1_u64, |size, axis| {
            size.saturating_mul(axis.steps.saturating_add(1))
        });
        let budget = self
            .expected
            .max(self.len + rows)
            .saturating_mul(SLOTS_PER_KEY)
            .clamp(1024, MAX_SLOTS);
        self.index = if size <= budget as u64 {
            let mut slots = vec![0; size as usize];
            for (number, position) in positions(&axes, &present, self.len).into_iter().enumerate() {
                slots[position as usize] = number as u32 + 1;
            }
            Index::Direct { axes, slots }
        } else {
            let entries = hashes(&present, self.len).into_iter().zip(1..);
            place(
                &mut entries.map(|(hash, number)| hash & TAG | number),
                self.len + rows,
            )
        };
    }

    /// Each row's number, or [`ABSENT`].
    pub fn find(&self, columns: &[Vector], rows: usize) -> Vec<u32> {
        let columns: Vec<_> = self
            .encoders
            .iter()
            .zip(columns)
            .map(|(e, c)| e.find(c))
            .collect();
        match &self.index {
            Index::Rising => (0..rows)
                .map(|row| {
                    columns
                        .first()
                        .and_then(|words| self.keys.binary_search(&words[row]).ok())
                })
                .map(|found| found.map_or(ABSENT, |number| number as u32))
                .collect(),
            Index::Direct { axes, slots } => {
                let mut numbers = positions(axes, &columns, rows);
                for number in &mut numbers {
                    *number = slots
                        .get(*number as usize)
                        .copied()
                        .unwrap_or(0)
                        .wrapping_sub(1);
                }
                numbers
            }
            Index::Hashed { slots } => {
                let mut numbers = Vec::with_capacity(rows);
                for block in hashes(&columns, rows).chunks(WARMED_ROWS) {
                    warm(slots, block);
                    for &hash in block {
                        let row = numbers.len();
                        let found = search(slots, hash, |n| same_key(&self.keys, n, &columns, row));
                        numbers.push(found.unwrap_or(ABSENT));
                    }
                }
                numbers
            }
        }
    }
}
