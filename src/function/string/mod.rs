//! String functions. They count characters in text, and bytes in a binary string.

pub mod edit;
pub mod search;

use crate::error::{Result, bail};
use crate::types::{Collation, MAX_VALUE_BYTES, Type};

/// What counts as one character.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Charset {
    Utf8,
    Binary,
}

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

    #[inline]
    fn is_byte_wide(self, text: &[u8]) -> bool {
        self == Self::Binary || text.is_ascii()
    }

    #[inline]
    pub fn count(self, text: &[u8]) -> i64 {
        let count = match self.is_byte_wide(text) {
            true => text.len(),
            false => text.iter().filter(|&&byte| starts_character(byte)).count(),
        };
        count as i64
    }

    /// The first `count` characters, and the rest.
    #[inline]
    pub fn split(self, text: &[u8], count: i64) -> (&[u8], &[u8]) {
        let count = count.clamp(0, text.len() as i64) as usize;
        if self.is_byte_wide(&text[..count]) {
            return text.split_at(count);
        }
        let mut starts = (0..text.len()).filter(|&at| starts_character(text[at]));
        text.split_at(starts.nth(count).unwrap_or(text.len()))
    }

    fn characters(self, text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
        text.chunk_by(move |_, &next| self == Self::Utf8 && !starts_character(next))
    }
}

/// Appends `text` `times` over, unless the result would pass the limit on a value.
#[inline]
pub fn append(out: &mut Vec<u8>, text: &[u8], times: i64) -> Result<()> {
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
    (0..times).for_each(|_| out.extend_from_slice(text));
    Ok(())
}
