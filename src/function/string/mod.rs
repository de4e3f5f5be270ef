//! String functions. They count characters in text, and bytes in a binary string.
//!
//! | File | Holds |
//! |---|---|
//! | `edit` | the list of functions that return a string, and those that build a new one |
//! | `slice` | the kernels of those that return a part of their first argument |
//! | `search` | the functions that return a number: lengths, positions and comparisons |

pub mod edit;
pub mod search;
mod slice;

use crate::error::{Result, bail};
use crate::types::plain_text::count_characters;
use crate::types::{Collation, MAX_VALUE_BYTES, Type};

/// How a string's bytes divide into characters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Charset {
    Utf8,
    /// Each byte is one character.
    Binary,
}

/// Whether a byte of UTF-8 starts a character. Continuation bytes have the form `10xxxxxx`.
fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

impl Charset {
    fn of(ty: Type) -> Self {
        if ty.collation() == Collation::Binary {
            Self::Binary
        } else {
            Self::Utf8
        }
    }

    /// Whether every character of `text` is one byte, which allows the fast paths below.
    #[inline]
    fn is_single_byte(self, text: &[u8]) -> bool {
        self == Self::Binary || text.is_ascii()
    }

    /// The number of characters in `text`.
    #[inline]
    pub fn count(self, text: &[u8]) -> i64 {
        match self {
            Self::Binary => text.len() as i64,
            Self::Utf8 => count_characters(text) as i64,
        }
    }

    /// Splits `text` after `count` characters. A count outside the text splits at its nearer end.
    #[inline]
    pub fn split(self, text: &[u8], count: i64) -> (&[u8], &[u8]) {
        let count = count.clamp(0, text.len() as i64) as usize;
        if self.is_single_byte(&text[..count]) {
            return text.split_at(count);
        }
        let mut starts = (0..text.len()).filter(|&offset| starts_character(text[offset]));
        text.split_at(starts.nth(count).unwrap_or(text.len()))
    }

    /// The first `count` characters of `text`.
    #[inline]
    fn take(self, text: &[u8], count: i64) -> &[u8] {
        self.split(text, count).0
    }

    /// What follows the first `count` characters of `text`.
    #[inline]
    fn skip(self, text: &[u8], count: i64) -> &[u8] {
        self.split(text, count).1
    }

    /// The last `count` characters of `text`.
    #[inline]
    fn take_last(self, text: &[u8], count: i64) -> &[u8] {
        let count = count.clamp(0, text.len() as i64) as usize;
        let last_bytes = &text[text.len() - count..];
        if self.is_single_byte(last_bytes) {
            return last_bytes;
        }
        let mut starts = (0..text.len()).filter(|&offset| starts_character(text[offset]));
        &text[starts.nth_back(count - 1).unwrap_or(0)..]
    }

    /// The bytes of each character in turn.
    fn characters(self, text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
        text.chunk_by(move |_, &next| self == Self::Utf8 && !starts_character(next))
    }
}

/// Appends `text`, or fails if the result would be longer than a value may be.
#[inline]
pub fn append(out: &mut Vec<u8>, text: &[u8]) -> Result<()> {
    append_repeated(out, text, 1)
}

/// Appends `text` `times` over. It checks the result's length first, so that a huge `times` fails
/// without using any memory.
#[inline]
fn append_repeated(out: &mut Vec<u8>, text: &[u8], times: i64) -> Result<()> {
    // An empty text passes the length check however large `times` is, so skip the loop for it.
    let times = if text.is_empty() {
        0
    } else {
        times.max(0) as usize
    };
    if text.len().saturating_mul(times).saturating_add(out.len()) > MAX_VALUE_BYTES {
        bail!(
            ValueTooLarge,
            "A function's result would be longer than {MAX_VALUE_BYTES} bytes"
        );
    }
    for _ in 0..times {
        out.extend_from_slice(text);
    }
    Ok(())
}
