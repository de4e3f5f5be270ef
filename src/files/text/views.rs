//! What splitting a block produces: an Arrow string view for each field, so that no text is copied.
//!
//! A view is a `u128`. From its lowest bits, it holds either of these:
//!
//! ```text
//! up to 12 bytes:  length (32 bits) | the bytes themselves, padded with zeros (96)
//! longer:          length (32 bits) | first 4 bytes (32) | buffer number (32) | offset (32)
//! ```

use arrow::array::make_view;
use arrow::buffer::NullBuffer;

/// The number of the buffer that is the block itself.
const BLOCK_BUFFER: u32 = 0;
/// The number of the buffer that is [`SplitBlock::unescaped`].
pub const UNESCAPED_BUFFER: u32 = 1;

/// The view of the empty string.
pub const EMPTY_VIEW: u128 = 0;
/// The view of the word `NULL`.
pub const NULL_WORD_VIEW: u128 = (u32::from_le_bytes(*b"NULL") as u128) << TEXT_SHIFT | 4;

const MAX_INLINE_BYTES: usize = 12;
const PREFIX_BYTES: usize = 4;
const TEXT_SHIFT: u32 = 32;
const OFFSET_SHIFT: u32 = 96;

/// Entry `n` is the mask that keeps the first `n` bytes of a little-endian word.
const FIRST_BYTES: [u128; MAX_INLINE_BYTES + 1] = {
    let mut masks = [0; MAX_INLINE_BYTES + 1];
    let mut n = 0;
    while n < masks.len() {
        masks[n] = (1 << (8 * n)) - 1;
        n += 1;
    }
    masks
};

/// The fields of a block's rows.
pub struct SplitBlock {
    pub columns: Vec<FieldColumn>,
    /// The offset in the block at which each row starts.
    pub row_starts: Vec<u32>,
    /// The values of the fields that have escapes, end to end. They differ from the block's text.
    pub unescaped: Vec<u8>,
}

/// One field of every row in a block.
pub struct FieldColumn {
    pub views: Vec<u128>,
    pub nulls: Option<NullBuffer>,
    /// Whether some field is `\N`, read as NULL.
    pub has_null_escape: bool,
}

/// Makes the view of `block[start..end]`.
///
/// It gives what Arrow's `make_view` does, but with one wide load and a mask in place of a jump on
/// the length. That needs 16 readable bytes, so the end of the block is left to `make_view`.
#[inline(always)]
pub fn view_of(block: &[u8], start: usize, end: usize) -> u128 {
    let Some(bytes) = block[start..].first_chunk::<16>() else {
        return make_view(&block[start..end], BLOCK_BUFFER, start as u32);
    };
    let word = u128::from_le_bytes(*bytes);
    let length = end - start;
    match FIRST_BYTES.get(length) {
        Some(mask) => (word & mask) << TEXT_SHIFT | length as u128,
        None => {
            let prefix = word & FIRST_BYTES[PREFIX_BYTES];
            (start as u128) << OFFSET_SHIFT | prefix << TEXT_SHIFT | length as u128
        }
    }
}
