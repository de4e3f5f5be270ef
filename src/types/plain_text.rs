//! Plain text, on which collations need no tables, and the other shortcuts of their hot loops.
//!
//! Text is *plain* if it has only printable ASCII and the Chinese characters from U+4000 to U+9FFF.
//! Under every collation, two plain strings can be equal only if they differ in nothing but the case
//! of their letters and their trailing spaces.
//!
//! The functions here look at eight bytes at a time, as the lanes of one 64-bit word. That technique
//! is known as SWAR, for "SIMD within a register".

use std::cmp::Ordering;
use std::ops::RangeInclusive;

/// The Chinese characters that are plain. In UTF-8 their first bytes are those from E4 to E9.
pub const HAN: RangeInclusive<char> = '\u{4000}'..='\u{9FFF}';

/// The lowest bit of each byte of a word, and the highest.
const LOW_BITS: u64 = 0x0101_0101_0101_0101;
const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

/// Sets the high bit of each byte whose other seven bits are at least `bound`.
#[inline(always)]
fn at_least(word: u64, bound: u8) -> u64 {
    (word & !HIGH_BITS) + LOW_BITS * u64::from(0x80 - bound)
}

/// Returns a word with a bit set in each byte that plain text cannot have.
#[inline(always)]
pub fn unplain_bytes(word: u64) -> u64 {
    let is_printable = !word & at_least(word, b' ') & !at_least(word, 0x7F);
    let is_continuation = word & !at_least(word, 0x40);
    let starts_han = word & at_least(word, 0x64) & !at_least(word, 0x6A);
    !(is_printable | is_continuation | starts_han) & HIGH_BITS
}

/// Puts the ASCII letters among a word's bytes in upper case.
#[inline(always)]
pub fn to_upper_case(word: u64) -> u64 {
    let is_lower_case = !word & at_least(word, b'a') & !at_least(word, b'z' + 1) & HIGH_BITS;
    word ^ (is_lower_case >> 2)
}

/// Calls `visit` with words that together hold every byte of `text`. So that no loop is needed for
/// the last few bytes, a byte may come twice, and a word may be filled up with spaces.
#[inline(always)]
pub fn for_each_word(text: &[u8], mut visit: impl FnMut(u64)) {
    if let Some(last) = text.last_chunk() {
        let (words, _) = text[..text.len() - 1].as_chunks();
        for word in words {
            visit(u64::from_le_bytes(*word));
        }
        visit(u64::from_le_bytes(*last));
    } else if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        visit(u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << 32);
    } else if let (Some(&first), Some(&last)) = (text.first(), text.last()) {
        let middle = text[text.len() / 2];
        let bytes = [first, middle, last, b' ', b' ', b' ', b' ', b' '];
        visit(u64::from_le_bytes(bytes));
    }
}

#[inline]
pub fn is_plain(text: &[u8]) -> bool {
    let mut unplain = 0;
    for_each_word(text, |word| unplain |= unplain_bytes(word));
    unplain == 0
}

/// Whether a byte of UTF-8 is not the first of its character. Such a byte has the form `10xxxxxx`.
#[inline(always)]
pub fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// Counts the characters of UTF-8 text.
#[inline]
pub fn count_characters(text: &[u8]) -> usize {
    let (words, rest) = text.as_chunks();
    let mut continuations = rest.iter().filter(|&&byte| is_continuation(byte)).count();
    for word in words {
        // The multiplication adds the eight flags up in the top byte.
        let word = u64::from_le_bytes(*word);
        let flags = (word & !(word << 1) & HIGH_BITS) >> 7;
        continuations += (flags.wrapping_mul(LOW_BITS) >> 56) as usize;
    }
    text.len() - continuations
}

/// Splits the first character off UTF-8 text. A byte that starts none is read as U+FFFD.
#[inline(always)]
pub fn split_character(text: &[u8]) -> Option<(char, &[u8])> {
    let bits = |byte: &u8| u32::from(byte & 0x3F);
    let (code, rest) = match text {
        [] => return None,
        [a @ ..0x80, rest @ ..] => return Some((char::from(*a), rest)),
        [a @ 0xE0..0xF0, b @ 0x80..0xC0, c @ 0x80..0xC0, rest @ ..] => {
            (bits(&(a & 0x0F)) << 12 | bits(b) << 6 | bits(c), rest)
        }
        [a @ 0xC2..0xE0, b @ 0x80..0xC0, rest @ ..] => (bits(a) << 6 | bits(b), rest),
        [
            a @ 0xF0..0xF5,
            b @ 0x80..0xC0,
            c @ 0x80..0xC0,
            d @ 0x80..0xC0,
            rest @ ..,
        ] => (
            bits(&(a & 0x07)) << 18 | bits(b) << 12 | bits(c) << 6 | bits(d),
            rest,
        ),
        [_, rest @ ..] => (char::REPLACEMENT_CHARACTER.into(), rest),
    };
    let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((character, rest))
}

/// The characters of UTF-8 text, as [`split_character`] reads them.
#[inline(always)]
pub fn characters(mut text: &[u8]) -> impl Iterator<Item = char> + Clone {
    std::iter::from_fn(move || {
        let (character, rest) = split_character(text)?;
        text = rest;
        Some(character)
    })
}

/// Drops the characters that both strings start with.
#[inline(always)]
pub fn without_common_prefix<'a>(left: &'a [u8], right: &'a [u8]) -> (&'a [u8], &'a [u8]) {
    let shorter = left.len().min(right.len());
    let mut common = 0;
    loop {
        let words = (left[common..].first_chunk(), right[common..].first_chunk());
        let (Some(a), Some(b)) = words else {
            while common < shorter && left[common] == right[common] {
                common += 1;
            }
            break;
        };
        let difference = u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b);
        if difference != 0 {
            common += difference.trailing_zeros() as usize / 8;
            break;
        }
        common += 8;
    }

    // The first byte that differs may be in the middle of a character.
    while common > 0 && left.get(common).is_some_and(|&byte| is_continuation(byte)) {
        common -= 1;
    }
    (&left[common..], &right[common..])
}

/// Orders two strings that start with different ones of the common Chinese characters, U+4E00 to
/// U+9FFF. Every collation sorts those by their code points. It returns `None` for other strings.
#[inline(always)]
pub fn compare_leading_han(left: &[u8], right: &[u8]) -> Option<Ordering> {
    const COMMON_HAN_IN_UTF8: RangeInclusive<u32> = 0xE4_B8_80..=0xE9_BF_BF;
    let leading = |text: &[u8]| {
        let &[a, b, c] = text.first_chunk()?;
        let bytes = u32::from_be_bytes([0, a, b, c]);
        COMMON_HAN_IN_UTF8.contains(&bytes).then_some(bytes)
    };
    let order = leading(left)?.cmp(&leading(right)?);
    order.is_ne().then_some(order)
}

/// Returns the offset of the first bytes of `text` that are those of `part`, but for ASCII case.
#[inline]
pub fn find_ignoring_case(text: &[u8], part: &[u8]) -> Option<usize> {
    let Some(first) = part.first() else {
        return Some(0);
    };
    let mut starts =
        memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), text);
    starts.find(|&start| {
        let candidate = text[start..].get(..part.len());
        candidate.is_some_and(|candidate| candidate.eq_ignore_ascii_case(part))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lane_agrees_with_the_rule_for_one_byte() {
        for byte in 0..=u8::MAX {
            for length in 1..20 {
                for position in 0..length {
                    let mut text = vec![b'~'; length];
                    text[position] = byte;
                    let is_allowed = matches!(byte, b' '..=b'~' | 0x80..=0xBF | 0xE4..=0xE9);
                    assert_eq!(is_plain(&text), is_allowed, "{text:?}");
                    let continuations = usize::from(is_continuation(byte));
                    assert_eq!(count_characters(&text), length - continuations);
                }
            }
            let upper = to_upper_case(u64::from_le_bytes([byte; 8]));
            assert_eq!(upper.to_le_bytes(), [byte.to_ascii_uppercase(); 8]);
        }
    }

    #[test]
    fn characters_are_read_as_the_standard_library_reads_them() {
        let text: String = ('\0'..=char::MAX).step_by(37).collect();
        assert!(characters(text.as_bytes()).eq(text.chars()));
        assert!(characters(b"a\xFFb\xE4").eq("a\u{FFFD}b\u{FFFD}".chars()));
    }
}
