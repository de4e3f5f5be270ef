//! Ranking strings in the order of a collation.
//!
//! Each string's collation key is made once, and from then on only bytes are compared. Unordered
//! strings are sorted by their keys' first eight bytes as an integer, those that tie by the next
//! eight, and so on. That is a most-significant-digit sort with very wide digits.

use std::cmp::Ordering;

use arrow::array::Array;

use super::strings::prefetch_strings;
use super::{BATCH_ROWS, Vector};
use crate::types::{Collation, make_short_keys};

const DIGIT_BYTES: usize = size_of::<u64>();

/// Fewer strings than this are compared whole, and not divided by their next digit.
const MIN_DIVIDED_STRINGS: usize = 8;

/// Byte strings that sort as some strings do.
struct SortKeys {
    /// All the keys, end to end.
    bytes: Vec<u8>,
    /// The offset at which each key starts, and then the end of the last.
    starts: Vec<usize>,
    /// The collation under which the keys are compared.
    collation: Collation,
}

impl SortKeys {
    fn new(strings: &Vector, collation: Collation) -> Self {
        let copy = |text: &[u8], out: &mut Vec<u8>| out.extend_from_slice(text);
        let Some(order_of_keys) = collation.order_of_keys() else {
            return Self::written_by(copy, strings, collation);
        };

        // A Unicode key takes a lookup for each character, which most text can do without.
        if collation == Collation::Uca0900AiCi {
            let mut keys = Self::written_by(copy, strings, order_of_keys);
            if make_short_keys(&mut keys.bytes) {
                return keys;
            }
        }
        Self::written_by(
            |text, out| collation.write_key(text, out),
            strings,
            order_of_keys,
        )
    }

    /// Makes a key for each row, to be compared under `collation`. A NULL gets an empty one, so that a
    /// sorted run stays sorted.
    fn written_by(
        write_key: impl Fn(&[u8], &mut Vec<u8>),
        strings: &Vector,
        collation: Collation,
    ) -> Self {
        let views = strings.views().expect("the vector holds strings");
        let mut bytes = Vec::with_capacity(strings.total_string_length());
        let mut starts = Vec::with_capacity(views.len() + 1);
        for row in 0..views.len() {
            if row % BATCH_ROWS == 0 {
                prefetch_strings(&views.slice(row, BATCH_ROWS.min(views.len() - row)));
            }
            starts.push(bytes.len());
            if !strings.is_null(row) {
                write_key(views.value(row), &mut bytes);
            }
        }
        starts.push(bytes.len());
        Self {
            bytes,
            starts,
            collation,
        }
    }

    #[inline(always)]
    fn get(&self, row: u32) -> &[u8] {
        &self.bytes[self.starts[row as usize]..self.starts[row as usize + 1]]
    }

    #[inline(always)]
    fn compare(&self, a: u32, b: u32) -> Ordering {
        self.collation.compare(self.get(a), self.get(b))
    }

    /// The eight bytes of a key from `offset` on. A key that ends before that is padded.
    #[inline(always)]
    fn digit(&self, row: u32, offset: usize) -> u64 {
        let rest = self.get(row).get(offset..).unwrap_or_default();
        if let Some(bytes) = rest.first_chunk() {
            return u64::from_be_bytes(*bytes);
        }
        let padding = if self.collation.pads() { b' ' } else { 0 };
        let mut bytes = [padding; DIGIT_BYTES];
        bytes[..rest.len()].copy_from_slice(rest);
        u64::from_be_bytes(bytes)
    }

    /// Gives each row its dense rank, from 1, given all the rows in order.
    fn ranks(&self, order: impl Iterator<Item = u32>) -> Vec<u64> {
        let mut ranks = vec![0; self.starts.len() - 1];
        let mut rank = 0;
        let mut previous = None;
        for row in order {
            if previous.is_none_or(|previous| self.compare(previous, row).is_ne()) {
                rank += 1;
            }
            ranks[row as usize] = rank;
            previous = Some(row);
        }
        ranks
    }
}

/// A row, and the digit of its key by which it is being sorted.
#[derive(Clone, Copy)]
struct Entry {
    digit: u64,
    row: u32,
}

/// Returns the dense rank of each string, from 1.
pub(super) fn sort_ranks(strings: &Vector, collation: Collation) -> Vec<u64> {
    let keys = SortKeys::new(strings, collation);
    let rows = 0..strings.len() as u32;
    let mut entries: Vec<Entry> = rows.map(|row| Entry { digit: 0, row }).collect();

    // Each stretch of entries that is left has keys that agree up to its offset.
    let mut unsorted = vec![(&mut entries[..], 0)];
    while let Some((stretch, offset)) = unsorted.pop() {
        let has_digits = |entry: &Entry| keys.get(entry.row).len() > offset;
        if stretch.len() < MIN_DIVIDED_STRINGS
            || !keys.collation.is_bytewise()
            || !stretch.iter().any(has_digits)
        {
            stretch.sort_unstable_by(|a, b| keys.compare(a.row, b.row));
            continue;
        }

        for entry in stretch.iter_mut() {
            entry.digit = keys.digit(entry.row, offset);
        }
        stretch.sort_unstable_by_key(|entry| entry.digit);
        for tied in stretch.chunk_by_mut(|a, b| a.digit == b.digit) {
            if tied.len() > 1 {
                unsorted.push((tied, offset + DIGIT_BYTES));
            }
        }
    }
    keys.ranks(entries.iter().map(|entry| entry.row))
}

/// Works like [`sort_ranks`], and is quicker if the strings are a few sorted runs, end to end.
pub(super) fn merge_ranks(strings: &Vector, collation: Collation) -> Vec<u64> {
    let keys = SortKeys::new(strings, collation);
    let mut order: Vec<u32> = (0..strings.len() as u32).collect();

    // The standard library's stable sort finds runs and merges them.
    order.sort_by(|&a, &b| keys.compare(a, b));
    keys.ranks(order.into_iter())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{Family, Value};

    #[test]
    fn ranks_agree_with_the_collation() {
        check_ranks(&[
            "a", "A", " ", "\t", "\0", "é", "ß", "ss", "一", "丁", "И", "abcdefg",
        ]);
    }

    #[test]
    fn ranks_of_plain_text_agree_with_the_collation() {
        let plain: Vec<String> = (' '..='~')
            .chain("一丁路龥鿿".chars())
            .map(String::from)
            .collect();
        check_ranks(&plain.iter().map(String::as_str).collect::<Vec<_>>());
        check_ranks(&["z", "一", "龥", "䀀", "䷀"]);
    }

    fn check_ranks(pieces: &[&str]) {
        let mut random = fastrand::Rng::with_seed(3);
        let word = |_| {
            let chosen = (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]);
            Value::text(chosen.collect::<String>())
        };
        let words: Vec<Value> = (0..1500).map(word).collect();
        let strings = Vector::from_values(Family::Bytes, &words);

        for collation in Collation::ALL {
            let ranks = sort_ranks(&strings, collation);
            assert_eq!(ranks, merge_ranks(&strings, collation), "{collation:?}");
            let mut order: Vec<usize> = (0..words.len()).collect();
            order.sort_by_key(|&row| ranks[row]);
            for pair in order.windows(2) {
                let expected = words[pair[0]].compare(&words[pair[1]], collation);
                assert_eq!(
                    ranks[pair[0]].cmp(&ranks[pair[1]]),
                    expected,
                    "{collation:?}"
                );
            }
        }
    }
}
