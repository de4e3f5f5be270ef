//! The Unicode Collation Algorithm (UCA), as MySQL's `utf8mb4_0900` collations apply it.
//!
//! The weights come from a library, which is slow beside a scan. So the primary weights, which are
//! all that the usual collations need, are read from tables that are filled from the library.
//!
//! | Module | Job |
//! |---|---|
//! | this file | keys, comparisons and searches of whole strings |
//! | `characters` | the table of each character's primary weights |
//! | `library` | the calls of ICU4X |

mod characters;
mod library;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::LazyLock;

use smallvec::SmallVec;

use super::plain_text::{self, split_character};
use characters::Weights;
use library::GREATEST_WEIGHT;

pub use characters::has_one_spelling;
pub use library::Strength;

/// The primary weight of a character that does not count, such as most control characters.
const IGNORED: u16 = 0;

/// This stands in [`ASCII_WEIGHTS`] for each byte that is not ASCII.
const BEYOND_ASCII: u16 = u16::MAX;

/// The primary weight of each byte. A weight is one or two bytes of a sort key, and the low byte
/// is zero if there is only one.
static ASCII_WEIGHTS: LazyLock<[u16; 256]> = LazyLock::new(|| {
    let mut weights = [BEYOND_ASCII; 256];
    for byte in 0..0x80_u8 {
        let key = Strength::Primary.library_key(byte.into());
        weights[usize::from(byte)] = match key[..] {
            [] => IGNORED,
            [high] => u16::from_be_bytes([high, 0]),
            [high, low] => u16::from_be_bytes([high, low]),
            _ => unreachable!("an ASCII character's weight has at most two bytes"),
        };
    }
    weights
});

impl Strength {
    /// Appends the sort key of `text`. Equal strings, and no others, have the same key.
    pub fn write_key(self, text: &[u8], out: &mut Vec<u8>) {
        if self != Self::Primary {
            return self.write_library_key(text, out);
        }
        if !text.is_ascii() {
            return write_primary_key(text, out);
        }
        let weights = &*ASCII_WEIGHTS;
        for &byte in text {
            match weights[usize::from(byte)].to_be_bytes() {
                [0, _] => {}
                [high, 0] => out.push(high),
                both => out.extend(both),
            }
        }
    }

    /// Orders two strings. A string comes before any longer one that starts with it.
    pub fn compare(self, left: &[u8], right: &[u8]) -> Ordering {
        // ASCII has no accents, so only its case is left to tell it apart.
        if let Some(order) = compare_ascii(left, right, IGNORED)
            && (order.is_ne() || self != Self::Tertiary || left == right)
        {
            return order;
        }
        match compare_by_table(left, right) {
            Some(order) if order.is_ne() || self == Self::Primary => order,
            _ => self.compare_by_library(left, right),
        }
    }

    /// Appends `text` with each character replaced by a unit that stands for all those equal to
    /// it. A unit has the shape of a UTF-8 character, though it may be longer, and no unit starts
    /// with another. A character that equals an ASCII one becomes ASCII. At primary strength, one
    /// that equals a plain Chinese character becomes that.
    pub fn fold(self, text: &[u8], out: &mut Vec<u8>) {
        if self != Self::Primary {
            for character in plain_text::characters(text) {
                self.fold_character(character, out);
            }
            return;
        }
        for (run, following) in plain_text::plain_runs(text) {
            out.extend(run.iter().map(u8::to_ascii_uppercase));
            if let Some(character) = following {
                self.fold_character(character, out);
            }
        }
    }

    fn fold_character(self, character: char, out: &mut Vec<u8>) {
        const UNIT_START: u8 = 0xC0;
        const CONTINUATION: u8 = 0x80;
        const UNIT_END: u8 = 0xBF;

        if character.is_ascii() {
            return out.push(match character as u8 {
                byte if ASCII_WEIGHTS[usize::from(byte)] == IGNORED => 0,
                byte if self == Self::Tertiary => byte,
                byte => byte.to_ascii_uppercase(),
            });
        }

        // At primary strength, the table knows nearly every character.
        let mut key = None;
        if self == Self::Primary {
            let weights = Weights::of(character);
            if let Some(plain) = weights.plain_character() {
                return out.extend(plain.iter().copied());
            }
            key = weights.key().map(Cow::Borrowed);
        }
        let key = key.unwrap_or_else(|| self.library_key(character).into());
        if let Some(ascii) = self.ascii_with_key(&key) {
            return out.push(ascii);
        }

        // Spell the character's sort key, with four bits in each continuation byte.
        out.push(UNIT_START);
        for byte in key.iter() {
            out.extend([CONTINUATION | byte >> 4, CONTINUATION | byte & 0x0F]);
        }
        out.push(UNIT_END);
    }

    /// Returns the offset of the first character of `text` from which the weights of `part` follow.
    /// So at primary strength `ss` is found in `aßb`.
    pub fn find(self, part: &[u8], text: &[u8]) -> Option<usize> {
        if self == Self::Primary
            && let Ok(found) = find_by_table(part, text)
        {
            return found;
        }
        self.find_by_keys(part, text)
    }

    fn find_by_keys(self, part: &[u8], text: &[u8]) -> Option<usize> {
        let wanted = self.weigh_characters(part).keys;
        if wanted.is_empty() {
            return Some(0);
        }

        // A plain quotation mark's weight also opens that of a curly one, which is no match.
        let searched = self.weigh_characters(text);
        let is_match = |start: &&CharacterStart| {
            let after = searched.keys[start.in_keys..].strip_prefix(&wanted[..]);
            after.is_some_and(|after| !after.starts_with(&GREATEST_WEIGHT))
        };
        let found = searched.starts.iter().find(is_match)?;
        Some(found.in_text)
    }

    fn weigh_characters(self, text: &[u8]) -> WeighedText {
        let mut keys = Vec::new();
        let mut starts = Vec::new();
        let mut bytes = [0; 4];
        for (in_text, character) in String::from_utf8_lossy(text).char_indices() {
            let character = character.encode_utf8(&mut bytes).as_bytes();
            if self.compare(character, b"").is_eq() {
                continue;
            }
            starts.push(CharacterStart {
                in_text,
                in_keys: keys.len(),
            });
            self.write_key(character, &mut keys);

            // A key of several levels must match as a whole. No key holds a zero.
            if self != Self::Primary {
                keys.push(0);
            }
        }
        WeighedText { keys, starts }
    }
}

/// The sort keys of a string's characters, end to end. Characters with no weight are left out.
struct WeighedText {
    keys: Vec<u8>,
    starts: Vec<CharacterStart>,
}

/// The offsets at which one character starts.
struct CharacterStart {
    in_text: usize,
    in_keys: usize,
}

/// Appends the primary sort key of `text`.
///
/// The library compresses the weights of some scripts, and this does the same. A run of weights that
/// have the same first byte spells that byte once, and a marker ends the run.
fn write_primary_key(text: &[u8], out: &mut Vec<u8>) {
    const LOWER_FOLLOWS: u8 = 0x03;
    const HIGHER_FOLLOWS: u8 = 0xFF;

    let start = out.len();
    let mut open_run = None;
    for character in plain_text::characters(text) {
        let weights = Weights::of(character);
        let Some(key) = weights.key() else {
            out.truncate(start);
            return Strength::Primary.write_library_key(text, out);
        };
        let Some(&first_byte) = key.first() else {
            continue;
        };

        match open_run.map(|run_byte| first_byte.cmp(&run_byte)) {
            None => weights.append_key(out),
            Some(Ordering::Equal) => out.extend_from_slice(&key[1..]),
            Some(order) => {
                out.push(if order.is_lt() {
                    LOWER_FOLLOWS
                } else {
                    HIGHER_FOLLOWS
                });
                weights.append_key(out);
            }
        }
        open_run = weights.is_compressible.then_some(first_byte);
    }
}

/// Turns text into *short keys*, byte for byte, if it has only printable ASCII and the common Chinese
/// characters. It returns whether it did. Such keys sort among themselves as their strings do at primary
/// strength, since those characters follow all of ASCII, in the order of their code points.
pub fn make_short_keys(text: &mut [u8]) -> bool {
    static KEY_BYTES: LazyLock<[u8; 256]> = LazyLock::new(|| {
        let weights = &*ASCII_WEIGHTS;
        let rank = |byte: usize| {
            weights[..0x80]
                .iter()
                .filter(|&&other| other < weights[byte])
                .count()
        };
        std::array::from_fn(|byte| match byte {
            ..0x80 => rank(byte) as u8,
            _ => byte as u8,
        })
    });

    if !plain_text::is_plain(text) || plain_text::has_rare_han(text) {
        return false;
    }
    let key_bytes = &*KEY_BYTES;
    for byte in text {
        *byte = key_bytes[usize::from(*byte)];
    }
    true
}

/// Appends bytes that are the same just for strings that are equal at primary strength. They are the
/// plain text and common punctuation that `text` is equal to, in upper case, or else its sort key.
pub fn write_plain_form(text: &[u8], out: &mut Vec<u8>) {
    /// No UTF-8 text has this byte.
    const SORT_KEY_FOLLOWS: u8 = 0xFF;

    let start = out.len();
    for (run, following) in plain_text::plain_runs(text) {
        out.extend_from_slice(run);
        let Some(character) = following else {
            break;
        };
        let Some(plain) = &Weights::of(character).plain else {
            out.truncate(start);
            out.push(SORT_KEY_FOLLOWS);
            return write_primary_key(text, out);
        };
        out.extend(plain.iter().copied());
    }
    out[start..].make_ascii_uppercase();
}

/// Orders two strings by their primary weights, one character against another. It returns `None`
/// where that does not settle it, as when `ß` meets `s`.
fn compare_by_table(left: &[u8], right: &[u8]) -> Option<Ordering> {
    let keys_of = |text| {
        let keys = plain_text::characters(text).map(|character| Weights::of(character).key());
        keys.filter(|key| !matches!(key, Some([])))
    };
    let mut left_keys = keys_of(left);
    let mut right_keys = keys_of(right);
    loop {
        let (a, b) = match (left_keys.next(), right_keys.next()) {
            (Some(a), Some(b)) => (a?, b?),
            (a, b) => return Some(a.is_some().cmp(&b.is_some())),
        };
        if let Some((a, b)) = a.iter().zip(b).find(|(a, b)| a != b) {
            return Some(a.cmp(b));
        }
        if a.len() != b.len() {
            return None;
        }
    }
}

/// The table lacks the key of a character.
struct NotInTable;

/// Does the work of [`Strength::find`] at primary strength.
fn find_by_table(part: &[u8], text: &[u8]) -> Result<Option<usize>, NotInTable> {
    // If the part is equal to text that starts with a plain character, no other plain one can match it.
    // The first character that is left usually starts the part's very bytes.
    let first_plain = split_character(part)
        .and_then(|(first, _)| Weights::of(first).plain.as_deref()?.first().copied());
    let mut rest = text;
    if let Some(first_plain) = first_plain {
        rest = plain_text::skip_plain_without(rest, first_plain);
        if rest
            .strip_prefix(part)
            .is_some_and(starts_with_ordinary_weight)
        {
            return Ok(Some(text.len() - rest.len()));
        }
    }

    let key_of = |character: char| Weights::of(character).key().ok_or(NotInTable);
    let mut wanted: SmallVec<[u8; 64]> = SmallVec::new();
    for character in plain_text::characters(part) {
        wanted.extend(key_of(character)?.iter().copied());
    }
    let Some(first_wanted) = wanted.first() else {
        return Ok(Some(0));
    };

    let mut found: SmallVec<[u8; 64]> = SmallVec::new();
    loop {
        if let Some(first_plain) = first_plain {
            rest = plain_text::skip_plain_without(rest, first_plain);
        }
        let Some((character, after)) = split_character(rest) else {
            return Ok(None);
        };
        if key_of(character)?.first() == Some(first_wanted) {
            // Weigh as much of the text as the comparison needs.
            found.clear();
            for character in plain_text::characters(rest) {
                found.extend(key_of(character)?.iter().copied());
                if found.len() >= wanted.len() + GREATEST_WEIGHT.len() {
                    break;
                }
            }
            let following = found.strip_prefix(&wanted[..]);
            if following.is_some_and(|following| !following.starts_with(&GREATEST_WEIGHT)) {
                return Ok(Some(text.len() - rest.len()));
            }
        }
        rest = after;
    }
}

/// Whether `text` is empty, or its first character is known to have a weight other than the greatest.
/// A search by sort keys finds no match just before that one.
fn starts_with_ordinary_weight(text: &[u8]) -> bool {
    let Some((first, _)) = split_character(text) else {
        return true;
    };
    let key = Weights::of(first).key();
    key.is_some_and(|key| !key.is_empty() && !key.starts_with(&GREATEST_WEIGHT))
}

/// Orders two strings at primary strength, as if each went on with spaces for ever.
pub fn compare_padded(left: &[u8], right: &[u8]) -> Ordering {
    if let Some(order) = compare_ascii(left, right, ASCII_WEIGHTS[usize::from(b' ')]) {
        return order;
    }

    // The padding need only outlast any run of spaces inside the other string.
    let spaces = vec![b' '; left.len().max(right.len())];
    let pad = |text| [without_padding(text), &spaces].concat();
    Strength::Primary.compare(&pad(left), &pad(right))
}

/// Drops the trailing characters that at primary strength are spaces or have no weight.
pub fn without_padding(mut text: &[u8]) -> &[u8] {
    while let Some(start) = text.iter().rposition(|byte| byte & 0xC0 != 0x80) {
        let is_like = |other: &[u8]| Strength::Primary.compare(&text[start..], other).is_eq();
        if !is_like(b" ") && !is_like(b"") {
            break;
        }
        text = &text[..start];
    }
    text
}

/// Orders two strings by their primary weights, with the weight `padding` after the end of each.
/// Returns `None` if it meets a character beyond ASCII before the order is known.
#[inline]
fn compare_ascii(left: &[u8], right: &[u8], padding: u16) -> Option<Ordering> {
    let weights = &*ASCII_WEIGHTS;
    let weight_of = |byte: &u8| Some(weights[usize::from(*byte)]).filter(|&w| w != IGNORED);
    let mut left_weights = left.iter().filter_map(weight_of);
    let mut right_weights = right.iter().filter_map(weight_of);
    loop {
        match (left_weights.next(), right_weights.next()) {
            (None, None) => return Some(Ordering::Equal),
            (Some(BEYOND_ASCII), _) | (_, Some(BEYOND_ASCII)) => return None,
            (a, b) => {
                let order = a.unwrap_or(padding).cmp(&b.unwrap_or(padding));
                if order.is_ne() {
                    return Some(order);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use super::*;
    use crate::types::Collation;
    use crate::types::plain_text::HAN;

    /// Makes short strings of many scripts, with characters that expand, are ignored or are aliases.
    fn mixed_words() -> Vec<String> {
        let alphabet: Vec<char> =
            "aAsS1 ,'’\t\0ßæé\u{301}\u{A0}ийЖжαΩ가각\u{1100}\u{1161}あアｱ一⼀㈠丁龥䀀䷀，。℃°Cﷺ🌲𠀀\u{FFFE}\u{FFFF}"
                .chars()
                .collect();
        let mut random = fastrand::Rng::with_seed(2);
        let word = |_| {
            (0..random.usize(..5))
                .map(|_| alphabet[random.usize(..alphabet.len())])
                .collect()
        };
        (0..4000).map(word).collect()
    }

    #[test]
    fn the_table_gives_the_keys_of_the_library() {
        let everything = ('\0'..='\u{FFFF}')
            .step_by(61)
            .map(|c| format!("и{c}{c}a{c}α"));
        for word in mixed_words().into_iter().chain(everything) {
            let mut ours = Vec::new();
            let mut theirs = Vec::new();
            Strength::Primary.write_key(word.as_bytes(), &mut ours);
            Strength::Primary.write_library_key(word.as_bytes(), &mut theirs);
            assert_eq!(ours, theirs, "{word:?}");
        }
    }

    #[test]
    fn the_shortcuts_compare_and_search_as_the_library_does() {
        let collations = [
            Collation::Uca0900AiCi,
            Collation::Uca0900AsCi,
            Collation::Uca0900AsCs,
        ];
        for pair in mixed_words().windows(2) {
            let left = format!("一a{}", pair[0]).into_bytes();
            let right = format!("一A{}", pair[1]).into_bytes();
            for collation in collations {
                let strength = collation.strength().unwrap();
                for (a, b) in [(&left[..], &right[..]), (&left[4..], &right[4..])] {
                    assert_eq!(
                        collation.compare(a, b),
                        strength.compare_by_library(a, b),
                        "{pair:?}"
                    );
                }
            }
            let text =
                format!("{}丁七万丈 bcd 三上下 efgh{}不与丐丑专且", pair[0], pair[1]).into_bytes();
            for part in [&pair[1], "s", "'", "1", "Ｈ", "下 E", "且"] {
                let expected = Strength::Primary.find_by_keys(part.as_bytes(), &text);
                assert_eq!(
                    Strength::Primary.find(part.as_bytes(), &text),
                    expected,
                    "{pair:?}"
                );
            }
        }
    }

    #[test]
    fn plain_characters_all_differ_and_the_common_ones_ascend() {
        let keys: Vec<Vec<u8>> = HAN.map(|han| Strength::Primary.library_key(han)).collect();
        assert!(itertools::Itertools::all_unique(&mut keys.iter()));
        assert!(keys[0xE00..].is_sorted());
        assert!(HAN.into_iter().all(|han| Collation::weight(han) == han));
    }

    #[test]
    fn equal_strings_and_no_others_share_a_key() {
        const PIECES: [&str; 20] = [
            "a", "A", "á", "\u{301}", "s", "ß", "æ", "e", " ", "\u{A0}", "\t", "\0", "'", "’", "и",
            "й", "\u{306}", "가", "张", "🌲",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = || -> String {
            let length = random.usize(..4);
            (0..length)
                .map(|_| PIECES[random.usize(..PIECES.len())])
                .collect()
        };
        let words: Vec<String> = (0..150).map(|_| word()).collect();

        for name in ["0900_ai_ci", "0900_as_ci", "0900_as_cs", "uca1400_ai_ci"] {
            let collation = Collation::named(&format!("utf8mb4_{name}")).unwrap();
            let key = |text: &String| {
                let mut key = Vec::new();
                collation.write_key(text.as_bytes(), &mut key);
                key
            };
            let keys: Vec<Vec<u8>> = words.iter().map(key).collect();
            for (a, a_key) in words.iter().zip(&keys) {
                for (b, b_key) in words.iter().zip(&keys) {
                    let order = collation.compare(a.as_bytes(), b.as_bytes());
                    assert_eq!(
                        order == Ordering::Equal,
                        a_key == b_key,
                        "{name} {a:?} {b:?}"
                    );

                    // Without padding the keys also have the strings' order.
                    assert!(
                        collation.pads() || order == a_key.cmp(b_key),
                        "{name} {a:?} {b:?}"
                    );
                }
            }
        }
    }

    /// KEY partitioning hashes these bytes, so database files depend on them.
    #[test]
    fn keys_do_not_change() {
        let mut key = Vec::new();
        Collation::Uca0900AiCi.write_key("a-É一🌲".as_bytes(), &mut key);
        assert_eq!(hex::encode(key), "2b050e33fa02020d2dfc");
    }
}
