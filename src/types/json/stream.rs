//! Works on a document's text in one pass of a pull parser, without making a tree.
//!
//! These are shortcuts for ordinary documents. For anything unusual, invalid text included, they give
//! up, and the caller falls back on the tree, which has the whole of the rules.

use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};
use smallvec::SmallVec;

/// Documents that nest deeper than this are left to the tree.
const MAX_DEPTH: usize = 16;

/// Every integer that is written in this many characters fits 64 bits.
const MAX_INTEGER_LENGTH: usize = 18;

/// Appends the normal form of a user's JSON text, and returns true. If it gives up, it appends nothing.
pub fn normalise(text: &[u8], out: &mut Vec<u8>) -> bool {
    let start = out.len();
    let mut parser = Jiter::new(text);
    let is_done = copy_value(&mut parser, MAX_DEPTH, out).is_some() && parser.finish().is_ok();
    if !is_done {
        out.truncate(start);
    }
    is_done
}

/// Appends the parser's next value in normal form. It may nest `depth` deep.
fn copy_value(parser: &mut Jiter, depth: usize, out: &mut Vec<u8>) -> Option<()> {
    let kind = parser.peek().ok()?;
    let start = parser.current_index();
    match kind {
        Peek::Array => return copy_array(parser, depth.checked_sub(1)?, out),
        Peek::Object => return copy_object(parser, depth.checked_sub(1)?, out),
        Peek::String => {
            // A string without escapes is in normal form already.
            let length = parser.known_str().ok()?.len();
            let written = parser.slice_to_current(start);
            if written.len() != length + 2 {
                super::write(&super::parse(written)?, out);
                return Some(());
            }
        }
        Peek::Null | Peek::True | Peek::False => parser.known_skip(kind).ok()?,
        _ => {
            let number = parser.known_number_bytes(kind).ok()?;
            let digits = number.strip_prefix(b"-").unwrap_or(number);
            let is_integer =
                number.len() <= MAX_INTEGER_LENGTH && digits.iter().all(u8::is_ascii_digit);
            if !is_integer || number == b"-0" {
                super::write(&super::parse(number)?, out);
                return Some(());
            }
        }
    }
    out.extend_from_slice(parser.slice_to_current(start));
    Some(())
}

fn copy_array(parser: &mut Jiter, depth: usize, out: &mut Vec<u8>) -> Option<()> {
    out.push(b'[');
    let mut has_item = parser.known_array().ok()?.is_some();
    while has_item {
        copy_value(parser, depth, out)?;
        has_item = parser.array_step().ok()?.is_some();
        if has_item {
            out.extend_from_slice(b", ");
        }
    }
    out.push(b']');
    Some(())
}

/// Where one member of an object has been written.
struct Member {
    key: Range<usize>,
    /// The key with its quotes, the colon and the value.
    whole: Range<usize>,
}

fn copy_object(parser: &mut Jiter, depth: usize, out: &mut Vec<u8>) -> Option<()> {
    // Write the members in the order in which they come.
    out.push(b'{');
    let first_member = out.len();
    let mut members: SmallVec<[Member; 8]> = SmallVec::new();
    let mut next_key = parser.known_object().ok()?;
    while let Some(key) = next_key {
        if key.bytes().any(needs_escape) {
            return None;
        }
        if !members.is_empty() {
            out.extend_from_slice(b", ");
        }
        let start = out.len();
        out.push(b'"');
        out.extend_from_slice(key.as_bytes());
        let key = start + 1..out.len();
        out.extend_from_slice(b"\": ");
        copy_value(parser, depth, out)?;
        members.push(Member {
            key,
            whole: start..out.len(),
        });
        next_key = parser.next_key().ok()?;
    }

    // If they are not in order, write them again after themselves, and drop the first copy.
    let rank = |member: &Member| (member.key.len(), &out[member.key.clone()]);
    let ascends = |a: &Member, b: &Member| rank(a) < rank(b);
    if !members.is_sorted_by(ascends) {
        members.sort_unstable_by_key(rank);
        let has_repeated_key = !members.is_sorted_by(ascends);
        if has_repeated_key {
            return None;
        }
        let first_copy = first_member..out.len();
        for (position, member) in members.into_iter().enumerate() {
            if position > 0 {
                out.extend_from_slice(b", ");
            }
            out.extend_from_within(member.whole);
        }
        out.drain(first_copy);
    }
    out.push(b'}');
    Some(())
}

/// Whether a JSON string cannot hold this byte as it is.
pub fn needs_escape(byte: u8) -> bool {
    matches!(byte, ..b' ' | b'"' | b'\\')
}

/// A place in a document that is in normal form. It starts before the whole document.
pub struct TextCursor<'a>(Jiter<'a>);

impl<'a> TextCursor<'a> {
    pub fn new(document: &'a [u8]) -> Self {
        Self(Jiter::new(document))
    }

    /// Whether [`Self::enter_member`] can look for this key, which it compares as it is written.
    pub fn can_seek(key: &str) -> bool {
        !key.bytes().any(needs_escape)
    }

    /// Moves to the value that the next object has under `key`, and returns whether it has one.
    pub fn enter_member(&mut self, key: &str) -> Result<bool, JiterError> {
        let mut next_key = self.0.next_object_bytes()?;
        while let Some(candidate) = next_key {
            if candidate == key.as_bytes() {
                return Ok(true);
            }
            self.0.next_skip()?;
            next_key = self.0.next_key_bytes()?;
        }
        Ok(false)
    }

    /// Moves to the item of the next array that is at `offset`, and returns whether it has one.
    pub fn enter_item(&mut self, offset: u32) -> Result<bool, JiterError> {
        let mut item = self.0.next_array()?;
        for _ in 0..offset {
            let Some(kind) = item else {
                break;
            };
            self.0.known_skip(kind)?;
            item = self.0.array_step()?;
        }
        Ok(item.is_some())
    }

    /// Returns the text of the next value.
    pub fn value(&mut self) -> Result<&'a [u8], JiterError> {
        let kind = self.0.peek()?;
        let start = self.0.current_index();
        self.0.known_skip(kind)?;
        Ok(self.0.slice_to_current(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_is_normalised_comes_out_as_from_the_tree() {
        const PIECES: [&str; 26] = [
            "{",
            "}",
            "[",
            "]",
            ",",
            ":",
            " ",
            "\"b\":",
            "\"aa\":",
            "\"\\u0061\":",
            "\"\\n\":",
            "\"渠\"",
            "\"\\/\\t\"",
            "\"\\ud800\"",
            "1",
            "-0",
            "01",
            "1.50",
            "1e400",
            "-",
            "12345678901234567890",
            "null",
            "true",
            "NaN",
            "{\"aa\":1,\"b\":[2, {}]}",
            "{\"b\":1,\"b\":2}",
        ];
        let mut random = fastrand::Rng::with_seed(5);
        let mut normalised = 0;
        for _ in 0..100_000 {
            let pieces = (0..random.usize(..6)).map(|_| PIECES[random.usize(..PIECES.len())]);
            let text: String = pieces.collect();
            let mut ours = Vec::new();
            if normalise(text.as_bytes(), &mut ours) {
                let mut expected = Vec::new();
                super::super::write(
                    &super::super::parse(text.as_bytes()).expect(&text),
                    &mut expected,
                );
                assert_eq!(ours, expected, "{text}");
                normalised += 1;
            } else {
                assert!(ours.is_empty());
            }
        }
        assert!(normalised > 5000);
    }
}
