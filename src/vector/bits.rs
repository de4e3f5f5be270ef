//! Tests on a whole column that give a bit for each row.

use arrow::buffer::{BooleanBuffer, Buffer};
use multiversion::multiversion;

/// Gathers 64 bytes that are each 0 or 1 into one word. Tests fill the bytes first because the
/// compiler vectorises that loop and not one that shifts bits.
#[inline(always)]
fn pack(flags: &[u8; 64]) -> u64 {
    let eights = flags.as_chunks::<8>().0.iter().enumerate();
    eights.fold(0, |word, (i, bytes)| {
        word | (u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * i)
    })
}

#[multiversion(targets("x86_64+avx2+bmi2"))]
pub fn mask_of<T: Copy, F: Fn(T) -> bool>(values: &[T], test: F) -> BooleanBuffer {
    let mut words = Vec::with_capacity(values.len().div_ceil(64));
    let mut flags = [0; 64];
    for block in values.chunks(64) {
        for (flag, &value) in flags.iter_mut().zip(block) {
            *flag = u8::from(test(value));
        }
        words.push(pack(&flags).to_le());
    }
    BooleanBuffer::new(Buffer::from_vec(words), 0, values.len())
}

#[multiversion(targets("x86_64+avx2+bmi2"))]
pub fn mask_of_pairs<T: Copy, F: Fn(T, T) -> bool>(
    left: &[T],
    right: &[T],
    test: F,
) -> BooleanBuffer {
    let mut words = Vec::with_capacity(left.len().div_ceil(64));
    let mut flags = [0; 64];
    for (left, right) in left.chunks(64).zip(right.chunks(64)) {
        for ((flag, &a), &b) in flags.iter_mut().zip(left).zip(right) {
            *flag = u8::from(test(a, b));
        }
        words.push(pack(&flags).to_le());
    }
    BooleanBuffer::new(Buffer::from_vec(words), 0, left.len())
}

/// The numbers of the rows whose bit is set.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt"))]
pub fn set_rows(mask: &BooleanBuffer) -> Vec<u32> {
    // Eight rows are written at a time whether or not so many are left, which avoids a
    // mispredicted branch for each word. The surplus is overwritten or cut off.
    let mut rows = vec![0; mask.count_set_bits() + 8];
    let mut filled = 0;
    for (index, mut word) in mask.bit_chunks().iter_padded().enumerate() {
        let (base, end) = (index as u32 * 64, filled + word.count_ones() as usize);
        while filled < end {
            for row in &mut rows[filled..filled + 8] {
                *row = base + word.trailing_zeros();
                word &= word.wrapping_sub(1);
            }
            filled += 8;
        }
        filled = end;
    }
    rows.truncate(filled);
    rows
}
