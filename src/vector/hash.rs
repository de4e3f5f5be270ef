//! Hashing rows, for hash exchanges and for statistics.
//!
//! Equal values have equal hashes whatever their layout, and strings are equal as their collation
//! says. There is no random seed, so the hashes are the same on every run.

use arrow::array::{Array, BinaryViewArray};
use multiversion::multiversion;

use super::strings::{open_ended_strings, prefetch_strings};
use super::{Data, Vector};
use crate::types::Collation;
use crate::types::plain_text::{Block, OpenEnded, STRIDE_BYTES};

/// The word that is mixed into the hash of a row whose value is NULL.
const NULL_HASH_WORD: u64 = u64::MAX;

/// This marks a string that has no hash yet. One that really has this hash is only hashed again.
const UNHASHED: u64 = 0;

/// Combines `word` with an earlier `hash`, or with 0 to start one. It is a folded multiply: the two
/// halves of a 128-bit product are joined by XOR, which spreads every bit of the input.
#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    const SEED: u64 = 0x2D35_8DCC_AA6C_78A5;
    const MULTIPLIER: u128 = 0x9E37_79B9_7F4A_7C15;

    let product = u128::from(hash ^ word ^ SEED) * MULTIPLIER;
    (product >> 64) as u64 ^ product as u64
}

/// Mixes each row's value into that row's hash. A key of several columns takes a call for each.
pub fn hash_into(vector: &Vector, collation: Collation, hashes: &mut [u64]) {
    // Integers without NULLs are the usual case, and need no test for each row.
    if vector.nulls.is_none()
        && let Some(values) = vector.i64s()
    {
        return mix_integers(&values, hashes);
    }

    // Any other value is first reduced to one word.
    let mut hasher = StringHasher::new(collation);
    match &vector.data {
        // Adding zero turns -0 into 0.
        Data::F64(values) => mix_rows(vector, hashes, |row| (values[row] + 0.0).to_bits()),
        Data::Dict(codes, entries) if entries.len() < codes.len() => {
            let entry_hashes = hasher.hash_all(entries);
            mix_rows(vector, hashes, |row| entry_hashes[usize::from(codes[row])]);
        }
        Data::Dict(..) | Data::Bytes(_) => {
            let strings = vector.views().expect("the vector holds strings");
            let string_hashes = hasher.hash_all(&strings);
            mix_rows(vector, hashes, |row| string_hashes[row]);
        }
        // Only the low 64 bits count, so that a value hashes alike in every width.
        _ => mix_rows(vector, hashes, |row| vector.exact(row).as_i128() as u64),
    }
}

/// Mixes each of `values` into the hash of its row.
#[inline]
pub(super) fn mix_integers(values: &[i64], hashes: &mut [u64]) {
    for (hash, &value) in hashes.iter_mut().zip(values) {
        *hash = mix(*hash, value as u64);
    }
}

/// Mixes a word into each row's hash. `word_of` gives the word of a row that is not NULL.
fn mix_rows(vector: &Vector, hashes: &mut [u64], mut word_of: impl FnMut(usize) -> u64) {
    for (row, hash) in hashes.iter_mut().enumerate() {
        let word = if vector.is_null(row) {
            NULL_HASH_WORD
        } else {
            word_of(row)
        };
        *hash = mix(*hash, word);
    }
}

/// Hashes strings so that those which are equal under a collation have equal hashes.
///
/// A string's hash is that of its [plain form](Collation::write_plain_form). Row locks are told apart by
/// their hashes alone, so that form keeps apart all strings that differ.
pub(super) struct StringHasher {
    collation: Collation,
    plain_form: Vec<u8>,
}

impl StringHasher {
    pub fn new(collation: Collation) -> Self {
        Self {
            collation,
            plain_form: Vec::new(),
        }
    }

    fn hash(&mut self, text: &[u8]) -> u64 {
        self.plain_form.clear();
        self.collation.write_plain_form(text, &mut self.plain_form);
        let length = self.plain_form.len();
        self.plain_form.extend([0; STRIDE_BYTES]);
        hash_blocks(OpenEnded::new(&self.plain_form, length), |block| block)
            .expect("a whole stride follows the text")
    }

    pub fn hash_all(&mut self, strings: &BinaryViewArray) -> Vec<u64> {
        prefetch_strings(strings);
        let mut hashes = vec![UNHASHED; strings.len()];
        let pads = self.collation.pads();
        if self.collation.is_bytewise() {
            hash_in_place::<false>(strings, pads, &mut hashes);
        } else if self.collation.folds_plain_text_by_case() {
            hash_in_place::<true>(strings, pads, &mut hashes);
        }

        for (row, hash) in hashes.iter_mut().enumerate() {
            if *hash == UNHASHED {
                *hash = self.hash(strings.value(row));
            }
        }
        hashes
    }
}

/// Sets the hash of each string whose plain form need not be written out, and leaves the others. The
/// loop has no call in it, which lets its constants stay in registers.
#[multiversion(targets("x86_64+avx2+bmi2"))]
fn hash_in_place<const IGNORES_CASE: bool>(
    strings: &BinaryViewArray,
    pads: bool,
    hashes: &mut [u64],
) {
    for (hash, text) in hashes.iter_mut().zip(open_ended_strings(strings)) {
        if pads && text.bytes().ends_with(b" ") {
            continue;
        }

        // The same pass that hashes the text finds out whether it is plain.
        let mut unplain = 0;
        let found = hash_blocks(text, |block| {
            if !IGNORES_CASE {
                return block;
            }
            unplain |= block.unplain_lanes();
            block.to_upper_case()
        });
        if let Some(found) = found
            && unplain == 0
        {
            *hash = found;
        }
    }
}

/// Hashes text after `prepare` has changed each block. One folded multiply takes in a whole block. It
/// returns `None` for a string at the very end of its buffer.
#[inline(always)]
fn hash_blocks(text: OpenEnded, mut prepare: impl FnMut(Block) -> Block) -> Option<u64> {
    const SEEDS: [u64; 2] = [0xA076_1D64_78BD_642F, 0xE703_7ED1_A0B4_28DB];

    let mut hash = 0;
    let is_read = text.for_each_padded_block(|block| {
        let [low, high] = prepare(block).words();
        let product = u128::from(hash ^ low ^ SEEDS[0]) * u128::from(high ^ SEEDS[1]);
        hash = (product >> 64) as u64 ^ product as u64;
    });
    is_read.then_some(mix(hash, text.length as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_strings_and_no_others_have_equal_hashes() {
        const PIECES: [&str; 22] = [
            "a",
            "A",
            "á",
            "ss",
            "ß",
            " ",
            "\u{A0}",
            "\t",
            "\0",
            "一",
            "⼀",
            "(一)",
            "㈠",
            "，",
            ",",
            "。",
            "℃",
            "°C",
            "가",
            "\u{1100}\u{1161}",
            "И",
            "и",
        ];
        let pairs = itertools::iproduct!(
            ["", "a long start, ", "a start of nearly one stride, "],
            PIECES,
            PIECES
        );
        let words: Vec<String> = pairs.map(|(start, a, b)| [start, a, b].concat()).collect();
        for collation in Collation::ALL {
            let mut hasher = StringHasher::new(collation);
            let mut hash_by_key = std::collections::HashMap::new();
            let all_hashes = hasher.hash_all(&BinaryViewArray::from_iter_values(&words));
            for (word, in_vector) in words.iter().zip(all_hashes) {
                assert_eq!(hasher.hash(word.as_bytes()), in_vector);
                let mut key = Vec::new();
                collation.write_key(word.as_bytes(), &mut key);
                let hash = hasher.hash(word.as_bytes());
                assert_eq!(
                    *hash_by_key.entry(key).or_insert(hash),
                    hash,
                    "{collation:?} {word:?}"
                );
            }
            assert!(
                itertools::Itertools::all_unique(&mut hash_by_key.values()),
                "{collation:?}"
            );
        }
    }
}
