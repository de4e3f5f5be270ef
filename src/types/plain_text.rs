//! Plain text, on which collations need no tables, and the other shortcuts of their hot loops.
//!
//! Text is *plain* if it has only printable ASCII and the Chinese characters from U+4000 to U+9FFF.
//! Under every collation, two plain strings can be equal only if they differ in nothing but the case
//! of their letters and their trailing spaces.
//!
//! The functions here look at many bytes at a time: sixteen in a SIMD register, or eight in a word.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use wide::i8x16;

/// The Chinese characters that are plain. In UTF-8 their first bytes are those from E4 to E9.
pub const HAN: RangeInclusive<char> = '\u{4000}'..='\u{9FFF}';

/// The lowest bit of each byte of a word. Multiplying by it adds a word's bytes up in the top one.
const LOW_BITS: u64 = 0x0101_0101_0101_0101;

/// The most blocks whose bytes can all be counted in one byte.
const MAX_COUNTED_BLOCKS: usize = u8::MAX as usize / BLOCK_BYTES;

const BLOCK_BYTES: usize = 16;

/// A *stride* is two blocks, which is enough for most keys.
pub const STRIDE_BYTES: usize = 2 * BLOCK_BYTES;

/// Sixteen bytes of text. Each is a *lane*.
#[derive(Clone, Copy)]
pub struct Block(i8x16);

impl Block {
    #[inline(always)]
    pub fn new(bytes: [u8; BLOCK_BYTES]) -> Self {
        Self(i8x16::from_array(bytes.map(u8::cast_signed)))
    }

    #[inline(always)]
    pub fn words(self) -> [u64; 2] {
        let bits = u128::from_le_bytes(self.0.to_array().map(i8::cast_unsigned));
        [bits as u64, (bits >> 64) as u64]
    }

    /// Sets all the bits of the lanes from `least` to `greatest`. Processors compare only signed bytes,
    /// so the range is first moved to start at the least of those.
    #[inline(always)]
    fn within(self, least: u8, greatest: u8) -> i8x16 {
        let moved = self.0 + i8x16::splat(0x80_u8.wrapping_sub(least).cast_signed());
        moved.simd_lt(i8x16::splat(i8::MIN + (greatest - least + 1).cast_signed()))
    }

    /// Returns a bit for each lane, which is set if plain text cannot have that byte.
    #[inline(always)]
    pub fn unplain_lanes(self) -> u16 {
        let plain = self.within(b' ', b'~') | self.within(0x80, 0xBF) | self.within(0xE4, 0xE9);
        !(plain.to_bitmask() as u16)
    }

    #[inline(always)]
    fn continuation_lanes(self) -> u16 {
        self.within(0x80, 0xBF).to_bitmask() as u16
    }

    /// Puts the ASCII letters in upper case.
    #[inline(always)]
    pub fn to_upper_case(self) -> Self {
        Self(self.0 ^ (self.within(b'a', b'z') & i8x16::splat(0x20)))
    }
}

/// A string, and whatever follows it in its buffer. The string's last bytes can then be read in whole
/// blocks and masked, with no branch on its length for the processor to mispredict.
#[derive(Clone, Copy)]
pub struct OpenEnded<'a> {
    onward: &'a [u8],
    pub length: usize,
}

impl<'a> OpenEnded<'a> {
    #[inline(always)]
    pub fn new(onward: &'a [u8], length: usize) -> Self {
        Self { onward, length }
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.onward[..self.length]
    }

    /// Calls `visit` with each block of the string, after padding it with spaces to whole strides. It
    /// returns false instead if the string is too near the end of its buffer.
    #[inline(always)]
    pub fn for_each_padded_block(self, mut visit: impl FnMut(Block)) -> bool {
        const KEPT_LANES: [[u8; STRIDE_BYTES]; 2] = [[0xFF; STRIDE_BYTES], [0; STRIDE_BYTES]];

        let mut onward = self.onward;
        let mut bytes_left = self.length;
        while let Some((stride, rest)) = onward.split_first_chunk::<STRIDE_BYTES>() {
            let padding = STRIDE_BYTES.saturating_sub(bytes_left);
            let kept = &KEPT_LANES.as_flattened()[padding..][..STRIDE_BYTES];
            for (block, kept) in stride.as_chunks().0.iter().zip(kept.as_chunks().0) {
                let spaces = i8x16::splat(b' '.cast_signed());
                let differences = (Block::new(*block).0 ^ spaces) & Block::new(*kept).0;
                visit(Block(differences ^ spaces));
            }
            if bytes_left <= STRIDE_BYTES {
                return true;
            }
            bytes_left -= STRIDE_BYTES;
            onward = rest;
        }
        false
    }
}

#[inline]
pub fn is_plain(text: &[u8]) -> bool {
    end_of_plain_run(text, 0) == text.len()
}

/// Whether text has a character from U+4000 to U+4DFF. Those are plain, but the Unicode collations sort
/// them apart from the common ones. The loop has no early exit, so that it is vectorised.
pub fn has_rare_han(text: &[u8]) -> bool {
    let mut found = false;
    for pair in text.windows(2) {
        found |= (pair[0] == 0xE4) & (pair[1] < 0xB8);
    }
    found
}

/// Returns the offset of the first byte from `start` on that is not plain, or else the text's length.
#[inline(always)]
fn end_of_plain_run(text: &[u8], mut start: usize) -> usize {
    while let Some(block) = text[start..].first_chunk() {
        let unplain = Block::new(*block).unplain_lanes();
        if unplain != 0 {
            return start + unplain.trailing_zeros() as usize;
        }
        start += BLOCK_BYTES;
    }

    // The last bytes are read in a block that overlaps earlier ones, if the text is long enough.
    let rest = text.len() - start;
    let unplain = match text.last_chunk() {
        Some(last) => u32::from(Block::new(*last).unplain_lanes()) >> (BLOCK_BYTES - rest),
        None => {
            let mut padded = [b' '; BLOCK_BYTES];
            padded[..rest].copy_from_slice(&text[start..]);
            Block::new(padded).unplain_lanes().into()
        }
    };
    start + rest.min(unplain.trailing_zeros() as usize)
}

/// Skips plain characters, but none that starts with the byte `wanted` once it is in upper case. It
/// may stop early, near the end of the text.
#[inline(always)]
pub fn skip_plain_without(text: &[u8], wanted: u8) -> &[u8] {
    let mut start = 0;
    while let Some(bytes) = text[start..].first_chunk() {
        let block = Block::new(*bytes);
        let found = block.to_upper_case().within(wanted, wanted).to_bitmask() as u16;
        let stops = found | block.unplain_lanes();
        start += stops.trailing_zeros() as usize;
        if stops != 0 {
            break;
        }
    }
    while start > 0 && text.get(start).is_some_and(|&byte| is_continuation(byte)) {
        start -= 1;
    }
    &text[start..]
}

/// Divides text into plain runs, which may be empty, each with the character that ends it, if any.
#[inline(always)]
pub fn plain_runs(text: &[u8]) -> impl Iterator<Item = (&[u8], Option<char>)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        if start == text.len() {
            return None;
        }
        let end = end_of_plain_run(text, start);
        let run = &text[start..end];
        let following = split_character(&text[end..]);
        start = text.len() - following.map_or(0, |(_, rest)| rest.len());
        Some((run, following.map(|(character, _)| character)))
    })
}

/// Whether a byte of UTF-8 is not the first of its character. Such a byte has the form `10xxxxxx`.
#[inline(always)]
pub fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// Counts the characters of UTF-8 text.
#[inline]
pub fn count_characters(text: &[u8]) -> usize {
    let Some(last) = text.last_chunk() else {
        return text.iter().filter(|&&byte| !is_continuation(byte)).count();
    };

    // The last block may overlap the others, so only its later lanes are counted.
    let (blocks, rest) = text.as_chunks();
    let in_last = u32::from(Block::new(*last).continuation_lanes()) >> (BLOCK_BYTES - rest.len());
    let mut continuations = in_last.count_ones() as usize;

    // A lane can count only so far before it is added to the total.
    for run in blocks.chunks(MAX_COUNTED_BLOCKS) {
        let mut counts = i8x16::splat(0);
        for block in run {
            counts -= Block::new(*block).within(0x80, 0xBF);
        }
        let [low, high] = Block(counts).words();
        continuations += ((low + high).wrapping_mul(LOW_BITS) >> 56) as usize;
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
            for length in 1..36 {
                for position in 0..length {
                    let mut text = vec![b'~'; length];
                    text[position] = byte;
                    let is_allowed = matches!(byte, b' '..=b'~' | 0x80..=0xBF | 0xE4..=0xE9);
                    assert_eq!(is_plain(&text), is_allowed, "{text:?}");
                    let run = if is_allowed { length } else { position };
                    assert_eq!(end_of_plain_run(&text, position / 2), run);
                    let continuations = usize::from(is_continuation(byte));
                    assert_eq!(count_characters(&text), length - continuations);
                }
            }
            let [upper, _] = Block::new([byte; BLOCK_BYTES]).to_upper_case().words();
            assert_eq!(upper.to_le_bytes(), [byte.to_ascii_uppercase(); 8]);
        }
    }

    #[test]
    fn characters_are_read_as_the_standard_library_reads_them() {
        let text: String = ('\0'..=char::MAX).step_by(37).collect();
        assert!(characters(text.as_bytes()).eq(text.chars()));
        assert_eq!(count_characters(text.as_bytes()), text.chars().count());
        assert!(characters(b"a\xFFb\xE4").eq("a\u{FFFD}b\u{FFFD}".chars()));
    }
}
