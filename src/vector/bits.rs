//! Masks, which have a bit for each row: making one from a test, and listing the rows in one.
//!
//! Like those in `loops`, these functions are compiled a second time for AVX2.

use arrow::buffer::{BooleanBuffer, Buffer};
use multiversion::multiversion;

/// The rows in one word of a mask.
const WORD_BITS: usize = 64;

/// Packs 64 bytes that are each 0 or 1 into the bits of a word. Tests write bytes first, because
/// the compiler vectorises a loop that stores bytes, but not one that shifts bits into place.
#[inline(always)]
fn pack(flags: &[u8; WORD_BITS]) -> u64 {
    // Multiplying by this moves the low bit of each of eight bytes into the product's top byte.
    const GATHER_LOW_BITS: u64 = 0x0102_0408_1020_4080;

    let (octets, _) = flags.as_chunks::<8>();
    let mut word = 0;
    for (position, octet) in octets.iter().enumerate() {
        let bits = u64::from_le_bytes(*octet).wrapping_mul(GATHER_LOW_BITS) >> 56;
        word |= bits << (8 * position);
    }
    word
}

/// Returns a mask of the values that pass `test`.
#[multiversion(targets("x86_64+avx2+bmi2"))]
pub fn mask_of<T: Copy, F: Fn(T) -> bool>(values: &[T], test: F) -> BooleanBuffer {
    let mut words = Vec::with_capacity(values.len().div_ceil(WORD_BITS));
    let mut flags = [0; WORD_BITS];
    for block in values.chunks(WORD_BITS) {
        for (flag, &value) in flags.iter_mut().zip(block) {
            *flag = u8::from(test(value));
        }
        words.push(pack(&flags).to_le());
    }
    BooleanBuffer::new(Buffer::from_vec(words), 0, values.len())
}

/// Returns a mask of the rows whose values in two equally long slices pass `test`.
#[multiversion(targets("x86_64+avx2+bmi2"))]
pub fn mask_of_pairs<T: Copy, F: Fn(T, T) -> bool>(
    left: &[T],
    right: &[T],
    test: F,
) -> BooleanBuffer {
    let mut words = Vec::with_capacity(left.len().div_ceil(WORD_BITS));
    let mut flags = [0; WORD_BITS];
    for (left_block, right_block) in left.chunks(WORD_BITS).zip(right.chunks(WORD_BITS)) {
        for ((flag, &a), &b) in flags.iter_mut().zip(left_block).zip(right_block) {
            *flag = u8::from(test(a, b));
        }
        words.push(pack(&flags).to_le());
    }
    BooleanBuffer::new(Buffer::from_vec(words), 0, left.len())
}

/// Turns a mask into a selection vector: the numbers of the rows whose bit is set, in order.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
pub fn rows_in_mask(mask: &BooleanBuffer) -> Vec<u32> {
    // Rows are written eight at a time, even if the word has fewer left. That avoids a mispredicted
    // branch for each word. The surplus is overwritten by the next word, or cut off at the end.
    const STRIDE: usize = 8;

    let mut rows = vec![0; mask.count_set_bits() + STRIDE];
    let mut filled = 0;
    for (position, mut word) in mask.bit_chunks().iter_padded().enumerate() {
        let first_row = position as u32 * u64::BITS;
        let end = filled + word.count_ones() as usize;
        while filled < end {
            for row in &mut rows[filled..filled + STRIDE] {
                // Take the lowest set bit, and then clear it.
                *row = first_row + word.trailing_zeros();
                word &= word.wrapping_sub(1);
            }
            filled += STRIDE;
        }
        filled = end;
    }
    rows.truncate(filled);
    rows
}
