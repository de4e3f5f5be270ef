//! Hashes on which equal values agree, however they are held. They are the same on every run.

use std::hash::BuildHasher;

use arrow::array::Array;
use foldhash::fast::FixedState;

use super::{Data, Vector};
use crate::types::Collation;

/// Spreads the bits of `word`, combined with an earlier hash.
#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x2D35_8DCC_AA6C_78A5) * 0x9E37_79B9_7F4A_7C15;
    (product >> 64) as u64 ^ product as u64
}

/// Combines each row's value into its hash.
pub fn hash_into(vector: &Vector, collation: Collation, hashes: &mut [u64]) {
    let mut key = Vec::new();
    let mut of_text = |text: &[u8]| {
        key.clear();
        collation.key(text, &mut key);
        FixedState::default().hash_one(&key)
    };
    let mut combine = |word: &mut dyn FnMut(usize) -> u64| {
        for (row, hash) in hashes.iter_mut().enumerate() {
            *hash = mix(
                *hash,
                if vector.is_null(row) {
                    u64::MAX
                } else {
                    word(row)
                },
            );
        }
    };
    match (&vector.data, vector.i64s()) {
        (_, Some(values)) if vector.nulls.is_none() => {
            hashes
                .iter_mut()
                .zip(values.iter())
                .for_each(|(hash, &v)| *hash = mix(*hash, v as u64));
        }
        // Adding zero turns -0 into 0.
        (Data::F64(values), _) => combine(&mut |row| (values[row] + 0.0).to_bits()),
        (Data::Dict(codes, entries), _) if entries.len() < codes.len() => {
            let words: Vec<u64> = (0..entries.len())
                .map(|i| of_text(entries.value(i)))
                .collect();
            combine(&mut |row| words[usize::from(codes[row])]);
        }
        (Data::Bytes(_) | Data::Dict(..), _) => combine(&mut |row| of_text(vector.bytes(row))),
        _ => combine(&mut |row| vector.exact(row).as_i128() as u64),
    }
}
