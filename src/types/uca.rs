//! The Unicode Collation Algorithm (UCA), as MySQL's `utf8mb4_0900` collations apply it.
//!
//! The weights come from ICU4X's root collation, with punctuation not ignored. [`prepare`] makes up
//! for the two ways in which that differs from MySQL on ordinary text. ASCII, which is most text,
//! is weighed from a small table.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::LazyLock;

use icu_collator::options::{self, CollatorOptions};
use icu_collator::{CollatorBorrowed, CollatorPreferences};

/// The differences between strings that count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    /// Only the base letters count.
    Primary,
    /// Accents count too.
    Secondary,
    /// Accents and case count too.
    Tertiary,
}

/// This character has no weight, and keeps the characters around it from being weighed as one.
const GRAPHEME_JOINER: char = '\u{34F}';

/// This character has the greatest weight, which is [`GREATEST_WEIGHT`].
const GREATEST_CHARACTER: char = '\u{FFFF}';
const GREATEST_WEIGHT: [u8; 2] = [0xFF, 0xFF];

/// Unicode has since made these marks variants of `'` and `"`. In MySQL each has a weight of its
/// own, and they follow the plain mark in this order.
const SINGLE_QUOTES: &str = "‘’‚‛׳";
const DOUBLE_QUOTES: &str = "“”„‟⹂〝〞〟״";

/// The primary weight of a character that does not count, such as most control characters.
const IGNORED: u16 = 0;

/// This stands in [`ASCII_WEIGHTS`] for each byte that is not ASCII.
const BEYOND_ASCII: u16 = u16::MAX;

/// The primary weight of each byte. A weight is one or two bytes of a sort key, and the low byte
/// is zero if there is only one.
static ASCII_WEIGHTS: LazyLock<[u16; 256]> = LazyLock::new(|| {
    let mut weights = [BEYOND_ASCII; 256];
    for byte in 0..0x80 {
        let mut key = Vec::new();
        Strength::Primary.write_library_key(&[byte], &mut key);
        weights[usize::from(byte)] = match key[..] {
            [] => IGNORED,
            [high] => u16::from_be_bytes([high, 0]),
            [high, low] => u16::from_be_bytes([high, low]),
            _ => unreachable!("an ASCII character's weight has at most two bytes"),
        };
    }
    weights
});

/// What is looked up once for each strength.
struct Rules {
    collator: CollatorBorrowed<'static>,
    /// The least ASCII character that has each sort key.
    ascii_by_key: foldhash::HashMap<Vec<u8>, u8>,
}

impl Rules {
    fn new(strength: options::Strength) -> Self {
        let mut options = CollatorOptions::default();
        options.strength = Some(strength);
        let collator = CollatorBorrowed::try_new(CollatorPreferences::default(), options)
            .expect("the root collation is compiled in");

        let mut ascii_by_key = foldhash::HashMap::default();
        for byte in 0..0x80 {
            let mut key = Vec::new();
            let Ok(()) = collator.write_sort_key_utf8_to(&[byte], &mut key);
            ascii_by_key.entry(key).or_insert(byte);
        }
        Self {
            collator,
            ascii_by_key,
        }
    }
}

impl Strength {
    fn rules(self) -> &'static Rules {
        static RULES: [LazyLock<Rules>; 3] = [
            LazyLock::new(|| Rules::new(options::Strength::Primary)),
            LazyLock::new(|| Rules::new(options::Strength::Secondary)),
            LazyLock::new(|| Rules::new(options::Strength::Tertiary)),
        ];
        &RULES[self as usize]
    }

    /// Appends the sort key of `text`. Equal strings, and no others, have the same key.
    pub fn write_key(self, text: &[u8], out: &mut Vec<u8>) {
        if self != Self::Primary || !text.is_ascii() {
            return self.write_library_key(text, out);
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

    fn write_library_key(self, text: &[u8], out: &mut Vec<u8>) {
        let collator = &self.rules().collator;
        let Ok(()) = collator.write_sort_key_to(&prepare(text), out);
    }

    /// Orders two strings. A string comes before any longer one that starts with it.
    pub fn compare(self, left: &[u8], right: &[u8]) -> Ordering {
        match compare_ascii(left, right, IGNORED) {
            // ASCII has no accents, so only its case is left to tell it apart.
            Some(order) if order.is_ne() || self != Self::Tertiary => order,
            _ if left == right => Ordering::Equal,
            _ => (self.rules().collator).compare(&prepare(left), &prepare(right)),
        }
    }

    /// Appends `text` with each character replaced by a unit that stands for all those equal to
    /// it. A unit has the shape of a UTF-8 character, though it may be longer, and no unit starts
    /// with another. A character that equals an ASCII one becomes ASCII.
    pub fn fold(self, text: &[u8], out: &mut Vec<u8>) {
        const UNIT_START: u8 = 0xC0;
        const CONTINUATION: u8 = 0x80;
        const UNIT_END: u8 = 0xBF;

        let weights = &*ASCII_WEIGHTS;
        let mut key = Vec::new();
        for character in String::from_utf8_lossy(text).chars() {
            if character.is_ascii() {
                out.push(match character as u8 {
                    byte if weights[usize::from(byte)] == IGNORED => 0,
                    byte if self == Self::Tertiary => byte,
                    byte => byte.to_ascii_uppercase(),
                });
                continue;
            }

            // Spell the character's sort key, with four bits in each continuation byte.
            key.clear();
            self.write_library_key(character.encode_utf8(&mut [0; 4]).as_bytes(), &mut key);
            if let Some(&ascii) = self.rules().ascii_by_key.get(&key) {
                out.push(ascii);
                continue;
            }
            out.push(UNIT_START);
            for byte in &key {
                out.extend([CONTINUATION | byte >> 4, CONTINUATION | byte & 0x0F]);
            }
            out.push(UNIT_END);
        }
    }

    /// Returns the offset of the first character of `text` from which the weights of `part` follow.
    /// So at primary strength `ss` is found in `aßb`.
    pub fn find(self, part: &[u8], text: &[u8]) -> Option<usize> {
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

/// Rewrites `text` so that the library weighs it as MySQL does.
///
/// MySQL weighs each character alone. It has no contractions, such as that of `и` and a combining
/// breve into `й`, and it does not reorder accents. It also tells curly quotation marks from plain.
fn prepare(text: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(text);
    if text.chars().all(is_weighed_alike) {
        return text;
    }

    let mut prepared = String::with_capacity(2 * text.len());
    for character in text.chars() {
        let place_among = |quotes: &str| quotes.chars().position(|quote| quote == character);
        let letter = |place: usize| char::from(b'a' + place as u8);
        if is_weighed_alike(character) {
            prepared.push(character);
        } else if let Some(place) = place_among(SINGLE_QUOTES) {
            prepared.extend(['\'', GREATEST_CHARACTER, letter(place)]);
        } else if let Some(place) = place_among(DOUBLE_QUOTES) {
            prepared.extend(['"', GREATEST_CHARACTER, letter(place)]);
        } else {
            prepared.extend([GRAPHEME_JOINER, character, GRAPHEME_JOINER]);
        }
    }
    Cow::Owned(prepared)
}

/// Whether a character is among the common ones that need no rewriting: Latin but for the middle
/// dot, the Cyrillic letters, the Chinese characters and the Korean syllables.
fn is_weighed_alike(character: char) -> bool {
    matches!(
        character,
        '\0'..='\u{B6}' | '\u{B8}'..='\u{24F}' | 'Ѐ'..='џ' | '\u{4E00}'..='\u{9FFF}' | '가'..='힣'
    )
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use crate::types::Collation;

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
