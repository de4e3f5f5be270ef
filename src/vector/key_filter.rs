//! A compact set of integer join keys, with which a scan drops rows that cannot match.

use arrow::buffer::BooleanBuffer;

use super::hash::mix;
use super::key_table::Axis;
use super::key_words::NULL_WORD;
use super::{Narrow, Vector, extremes, mask_of, with_ints};

/// A bitmap is used while it stays in cache, or costs no more than this for each key.
const SMALL_BITMAP_BITS: u64 = 1 << 23;
const BITS_PER_KEY: u64 = 64;

#[derive(Debug)]
pub struct KeyFilter {
    range: (i64, i64),
    /// With an axis, a bit for each possible key: exact. Without, a Bloom filter of one word a key.
    axis: Option<Axis>,
    words: Vec<u64>,
}

/// The word of a Bloom filter that stands for `key`, and the three bits in it.
#[inline(always)]
fn bloom_bits(key: i64, words: usize) -> (usize, u64) {
    let hash = mix(0, key as u64);
    let bits = 1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63);
    ((hash >> 32) as usize & (words - 1), bits)
}

impl KeyFilter {
    /// `None` unless the keys are integers of up to 64 bits. NULLs are left out.
    pub fn new<'a>(parts: impl IntoIterator<Item = &'a Vector>) -> Option<Self> {
        let mut keys = Vec::new();
        for part in parts {
            let values = part.i64s()?;
            match &part.nulls {
                None => keys.extend_from_slice(&values),
                Some(nulls) => keys.extend(nulls.valid_indices().map(|row| values[row])),
            }
        }
        let (range, axis) = (extremes(&keys), Axis::over(&keys));
        let exact = range.0 != NULL_WORD
            && axis.steps <= SMALL_BITMAP_BITS.max(keys.len() as u64 * BITS_PER_KEY);
        let mut words;
        if exact {
            // The bit after the last step stays clear, for the keys that are off the axis.
            words = vec![0; axis.steps as usize / 64 + 1];
            for step in keys.iter().map(|&key| axis.step(key)) {
                words[step as usize / 64] |= 1 << (step % 64);
            }
        } else {
            words = vec![0; keys.len().div_ceil(4).next_power_of_two()];
            for &key in &keys {
                let (at, bits) = bloom_bits(key, words.len());
                words[at] |= bits;
            }
        }
        Some(Self {
            range,
            axis: exact.then_some(axis),
            words,
        })
    }

    /// Whether any key may lie between `least` and `greatest`.
    pub fn overlaps(&self, (least, greatest): (i64, i64)) -> bool {
        self.range.0 <= greatest && least <= self.range.1
    }

    /// The rows whose value may be a key.
    pub fn test(&self, vector: &Vector) -> BooleanBuffer {
        with_ints!(&vector.data, values => self.test_values(values), _ => self.test_values(&vector.clamped()))
    }

    fn test_values<T: Narrow>(&self, values: &[T]) -> BooleanBuffer {
        let words = &self.words[..];
        match self.axis {
            Some(axis) => mask_of(values, |value| {
                let step = axis.step(value.wide()).min(axis.steps);
                words[step as usize / 64] >> (step % 64) & 1 == 1
            }),
            None => mask_of(values, |value| {
                let (at, bits) = bloom_bits(value.wide(), words.len());
                words[at] & bits == bits
            }),
        }
    }
}
