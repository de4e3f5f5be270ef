//! Hashing rows, for hash exchanges and for statistics.
//!
//! Equal values have equal hashes whatever their layout, and strings are equal as their collation
//! says. There is no random seed, so the hashes are the same on every run.

use std::hash::BuildHasher;

use arrow::array::Array;
use foldhash::fast::FixedState;

use super::{Data, Vector};
use crate::types::Collation;

/// The word that is mixed into the hash of a row whose value is NULL.
const NULL_HASH_WORD: u64 = u64::MAX;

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
    let mut key = Vec::new();
    let mut hash_string = |text: &[u8]| {
        key.clear();
        collation.write_key(text, &mut key);
        FixedState::default().hash_one(&key)
    };
    match &vector.data {
        // Adding zero turns -0 into 0.
        Data::F64(values) => mix_rows(vector, hashes, |row| (values[row] + 0.0).to_bits()),
        Data::Dict(codes, entries) if entries.len() < codes.len() => {
            let entry_hashes: Vec<u64> = (0..entries.len())
                .map(|code| hash_string(entries.value(code)))
                .collect();
            mix_rows(vector, hashes, |row| entry_hashes[usize::from(codes[row])]);
        }
        Data::Bytes(_) | Data::Dict(..) => {
            mix_rows(vector, hashes, |row| hash_string(vector.bytes(row)));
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
