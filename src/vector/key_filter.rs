//! A compact set of a join's keys, which serves as a runtime filter.
//!
//! A filter is made from the keys of a join's build side. A scan on the probe side then drops the
//! rows that cannot match. The filter never rejects one of its keys, and takes one of two forms:
//!
//! - A **bitmap** has a bit for each possible key, and is exact. It is used if the keys are dense,
//!   or if their range is small.
//! - A **blocked Bloom filter** lets a few other values pass too. Each key sets three bits within
//!   one 64-bit word, so a test reads memory only once.
//!
//! Either form also knows its least and greatest key, which a scan compares with zone maps. The keys
//! are integers, and a string stands in a filter as its hash.

use arrow::buffer::BooleanBuffer;

use super::axis::{Axis, NULL_WORD};
use super::integers::min_max;
use super::{NativeInt, Vector, hash_into, mask_of, mix, with_ints};
use crate::types::{Collation, Family};

/// A bitmap of up to this many bits (1 MiB) stays in cache, so it is used however few keys it has.
const SMALL_BITMAP_BITS: u64 = 1 << 23;
/// A larger bitmap is used only if it takes at most this many bits for each key.
const MAX_BITMAP_BITS_PER_KEY: u64 = 64;
/// Keys that span fewer values than this also get a flag of a byte for each value.
const MAX_FLAGS: u64 = 1 << 17;
/// A Bloom filter has at least one word for this many keys, which is 16 bits for each.
const BLOOM_KEYS_PER_WORD: usize = 4;

/// A set of integer keys that may have false positives, but has no false negatives.
#[derive(Debug)]
pub struct KeyFilter {
    /// The least and the greatest key. With no keys, the least is the greater of the two.
    least: i64,
    greatest: i64,
    form: Form,
    /// If the keys span a small range, a flag for each value from the least key on, and then a clear one.
    /// A byte is quicker to test than a bit. These are never sent, so they add nothing to the byte counts.
    flags: Option<Vec<bool>>,
}

#[derive(Debug)]
enum Form {
    /// A bit for each step of `axis`. One more bit, which is always clear, follows them and stands
    /// for every value that is off the axis.
    Bitmap { axis: Axis, words: Vec<u64> },
    /// A blocked Bloom filter. Its number of words is a power of two.
    Bloom { words: Vec<u64> },
}

impl KeyFilter {
    /// Returns the integers that stand for `values` in a filter, both to make one and to test one.
    pub fn keys_for(values: &Vector, collation: Collation) -> Vector {
        if values.family() != Family::Bytes {
            return values.clone();
        }
        let mut hashes = vec![0; values.len()];
        hash_into(values, collation, &mut hashes);
        let keys = hashes.into_iter().map(|hash| hash as i64).collect();
        Vector::from_i64s(keys).with_nulls(values.nulls.as_ref())
    }

    /// Makes a filter of the values in `parts`, other than NULLs. It returns `None` unless they are
    /// all exact and held in at most 64 bits.
    pub fn new<'a>(parts: impl IntoIterator<Item = &'a Vector>) -> Option<Self> {
        let mut keys = Vec::new();
        for part in parts {
            let values = part.i64s()?;
            match &part.nulls {
                None => keys.extend_from_slice(&values),
                Some(nulls) => keys.extend(nulls.valid_indices().map(|row| values[row])),
            }
        }

        // An axis takes the key `i64::MIN` for NULL and leaves it out, so a bitmap cannot hold it.
        let (least, greatest) = min_max(&keys);
        let axis = Axis::covering(&keys);
        let max_bitmap_bits = SMALL_BITMAP_BITS.max(keys.len() as u64 * MAX_BITMAP_BITS_PER_KEY);
        let form = if least != NULL_WORD && axis.steps <= max_bitmap_bits {
            Form::bitmap(&keys, axis)
        } else {
            Form::bloom(&keys)
        };

        let mut flags = None;
        if least <= greatest && greatest.abs_diff(least) < MAX_FLAGS && least != NULL_WORD {
            let mut is_key = vec![false; greatest.abs_diff(least) as usize + 2];
            for key in keys {
                is_key[key.abs_diff(least) as usize] = true;
            }
            flags = Some(is_key);
        }
        Some(Self {
            least,
            greatest,
            form,
            flags,
        })
    }

    /// The size of the filter's bits.
    pub fn bytes(&self) -> usize {
        let (Form::Bitmap { words, .. } | Form::Bloom { words }) = &self.form;
        size_of_val(&words[..])
    }

    /// Returns whether any key may lie between `least` and `greatest`, inclusive.
    pub fn overlaps(&self, (least, greatest): (i64, i64)) -> bool {
        self.least <= greatest && least <= self.greatest
    }

    /// Returns a mask of the rows of an exact vector whose value may be a key. The bit of a NULL row
    /// is arbitrary.
    pub fn test(&self, vector: &Vector) -> BooleanBuffer {
        with_ints!(&vector.data,
            values => self.test_values(values),
            _ => self.test_values(&vector.clamped_i64s()))
    }

    fn test_values<T: NativeInt>(&self, values: &[T]) -> BooleanBuffer {
        if let Some(flags) = &self.flags {
            return test_flags(self.least, flags, values);
        }
        match &self.form {
            Form::Bitmap { axis, words } => test_bitmap(*axis, words, values),
            Form::Bloom { words } => test_bloom(words, values),
        }
    }
}

impl Form {
    fn bitmap(keys: &[i64], axis: Axis) -> Self {
        let mut words = vec![0; axis.steps as usize / 64 + 1];
        for &key in keys {
            let step = axis.step(key);
            words[step as usize / 64] |= 1 << (step % 64);
        }
        Self::Bitmap { axis, words }
    }

    fn bloom(keys: &[i64]) -> Self {
        let word_count = keys.len().div_ceil(BLOOM_KEYS_PER_WORD).next_power_of_two();
        let mut words = vec![0; word_count];
        for &key in keys {
            let (position, bits) = bloom_bits(key, word_count);
            words[position] |= bits;
        }
        Self::Bloom { words }
    }
}

fn test_flags<T: NativeInt>(least: i64, flags: &[bool], values: &[T]) -> BooleanBuffer {
    // A value below the least wraps around, and so is clamped to the last flag as a large one is.
    mask_of(values, move |value| {
        let offset = value.widen().wrapping_sub(least) as u64;
        let last = flags.len().saturating_sub(1);
        flags
            .get(offset.min(last as u64) as usize)
            .is_some_and(|&flag| flag)
    })
}

fn test_bitmap<T: NativeInt>(axis: Axis, words: &[u64], values: &[T]) -> BooleanBuffer {
    mask_of(values, |value| {
        let step = axis.step(value.widen()).min(axis.steps);
        (words[step as usize / 64] >> (step % 64)) & 1 == 1
    })
}

fn test_bloom<T: NativeInt>(words: &[u64], values: &[T]) -> BooleanBuffer {
    mask_of(values, |value| {
        let (position, bits) = bloom_bits(value.widen(), words.len());
        words[position] & bits == bits
    })
}

/// Returns the position of a key's word in a Bloom filter, and its three bits in that word. The
/// high half of the key's hash picks the word, and three fields of six low bits pick the bits.
#[inline(always)]
fn bloom_bits(key: i64, word_count: usize) -> (usize, u64) {
    let hash = mix(0, key as u64);
    let position = (hash >> 32) as usize & (word_count - 1);
    let bits = (1 << (hash & 63)) | (1 << ((hash >> 6) & 63)) | (1 << ((hash >> 12) & 63));
    (position, bits)
}
