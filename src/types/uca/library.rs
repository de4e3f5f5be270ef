//! The calls of ICU4X's root collation, from which all weights come. Punctuation is not ignored, and
//! [`prepare`] makes up for the two ways in which the library differs from MySQL on ordinary text.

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
pub const GREATEST_WEIGHT: [u8; 2] = [0xFF, 0xFF];

/// Unicode has since made these marks variants of `'` and `"`. In MySQL each has a weight of its
/// own, and they follow the plain mark in this order.
const SINGLE_QUOTES: &str = "‘’‚‛׳";
const DOUBLE_QUOTES: &str = "“”„‟⹂〝〞〟״";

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

    pub(super) fn write_library_key(self, text: &[u8], out: &mut Vec<u8>) {
        let collator = &self.rules().collator;
        let Ok(()) = collator.write_sort_key_to(&prepare(text), out);
    }

    /// Returns the sort key of one character.
    pub(super) fn library_key(self, character: char) -> Vec<u8> {
        let mut key = Vec::new();
        self.write_library_key(character.encode_utf8(&mut [0; 4]).as_bytes(), &mut key);
        key
    }

    pub(super) fn compare_by_library(self, left: &[u8], right: &[u8]) -> Ordering {
        let collator = &self.rules().collator;
        collator.compare(&prepare(left), &prepare(right))
    }

    /// Returns the least ASCII character whose sort key is `key`, if there is one.
    pub(super) fn ascii_with_key(self, key: &[u8]) -> Option<u8> {
        self.rules().ascii_by_key.get(key).copied()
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
