//! A table of each character's primary weights, which is filled from the library a page at a time.
//!
//! MySQL weighs each character alone, so a string's weights are those of its characters in turn.

use std::ops::RangeInclusive;
use std::sync::{LazyLock, OnceLock};

use super::library::Strength::Primary;
use crate::types::plain_text::{self, HAN};

const PAGE_CHARACTERS: usize = 256;
const PAGE_COUNT: usize = (char::MAX as usize + 1) / PAGE_CHARACTERS;

/// The longest key that the table holds. Only a few characters, such as `㍿`, have longer ones.
const MAX_KEY_BYTES: usize = 8;

/// One weight has at most this many bytes.
const MAX_WEIGHT_BYTES: usize = 4;

/// The blocks of Unicode that have other forms of the plain Chinese characters: radicals, enclosed
/// characters and compatibility ideographs.
const ALIAS_BLOCKS: [RangeInclusive<char>; 5] = [
    '\u{2E80}'..='\u{33FF}',
    '\u{F900}'..='\u{FAFF}',
    '\u{16FE0}'..='\u{16FFF}',
    '\u{1F200}'..='\u{1F2FF}',
    '\u{2F800}'..='\u{2FAFF}',
];

/// Characters beyond plain text that are common within it. Each has a single weight, and counts as plain
/// in this table. The last is a part of the weights of the curly quotation marks.
const COMMON_MARKS: &str = "\t\n\r。、〈〉《》「」『』【】〔〕—–·°¥\u{FFFF}";

type Page = Box<[Weights; PAGE_CHARACTERS]>;

static PAGES: [OnceLock<Page>; PAGE_COUNT] = [const { OnceLock::new() }; PAGE_COUNT];

/// The character that has each weight of plain text. Of a letter's two cases, it is the upper.
static PLAIN_BY_WEIGHT: LazyLock<foldhash::HashMap<Vec<u8>, char>> = LazyLock::new(|| {
    let ascii = (' '..='~').map(|character| character.to_ascii_uppercase());
    let with_weight = |character: char| (Primary.library_key(character), character);
    COMMON_MARKS
        .chars()
        .chain(ascii)
        .chain(HAN)
        .map(with_weight)
        .collect()
});

/// What one character weighs at primary strength.
pub struct Weights {
    /// The character's sort key, followed by zeros.
    padded_key: [u8; MAX_KEY_BYTES],
    /// This is `None` if a string's key cannot be put together from this one.
    key_length: Option<u8>,
    /// Whether the next weight leaves out its first byte, if that is the same as this key's.
    pub is_compressible: bool,
    /// The plain text in upper case that is equal to the character, as `SS` is to `ß`.
    pub plain: Option<Box<[u8]>>,
}

impl Weights {
    #[inline(always)]
    pub fn of(character: char) -> &'static Self {
        let page_number = character as usize / PAGE_CHARACTERS;
        let page = PAGES[page_number].get_or_init(|| fill_page(page_number));
        &page[character as usize % PAGE_CHARACTERS]
    }

    fn from_library(character: char) -> Self {
        let key = Primary.library_key(character);
        let key_of = |text: String| {
            let mut key = Vec::new();
            Primary.write_library_key(text.as_bytes(), &mut key);
            key
        };

        // See how the key joins what follows it. The first three byte values are not weights.
        let is_separate =
            key_of(format!("{character}a")) == [&key[..], &Primary.library_key('a')].concat();
        let is_compressible =
            !is_separate && key_of(format!("{character}{character}")) == [&key, &key[1..]].concat();
        let is_usable = (is_separate || is_compressible)
            && key.len() <= MAX_KEY_BYTES
            && !matches!(key.first(), Some(..3));

        let mut padded_key = [0; MAX_KEY_BYTES];
        if is_usable {
            padded_key[..key.len()].copy_from_slice(&key);
        }
        Self {
            padded_key,
            key_length: is_usable.then_some(key.len() as u8),
            is_compressible,
            plain: plain_text_with_key(&key),
        }
    }

    /// The character's sort key, which is empty if it is ignored. `None` means to ask the library.
    #[inline(always)]
    pub fn key(&self) -> Option<&[u8]> {
        self.padded_key.get(..self.key_length?.into())
    }

    /// Appends [`Self::key`]. Copying a fixed length and cutting it is quicker than a variable one.
    #[inline(always)]
    pub fn append_key(&self, out: &mut Vec<u8>) {
        let end = out.len() + usize::from(self.key_length.unwrap_or(0));
        out.extend_from_slice(&self.padded_key);
        out.truncate(end);
    }

    /// The one plain character that is equal to this one, if there is one.
    #[inline]
    pub fn plain_character(&self) -> Option<&[u8]> {
        let plain = self.plain.as_deref()?;
        (plain_text::count_characters(plain) == 1).then_some(plain)
    }
}

#[cold]
fn fill_page(page_number: usize) -> Page {
    Box::new(std::array::from_fn(|offset| {
        let code = (page_number * PAGE_CHARACTERS + offset) as u32;
        Weights::from_library(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
    }))
}

/// Reads a sort key back as plain text. No weight starts with another, so there is one way at most.
fn plain_text_with_key(mut key: &[u8]) -> Option<Box<[u8]>> {
    let mut plain = String::new();
    while !key.is_empty() {
        let (character, rest) = (1..=MAX_WEIGHT_BYTES).find_map(|length| {
            let (weight, rest) = key.split_at_checked(length)?;
            Some((PLAIN_BY_WEIGHT.get(weight)?, rest))
        })?;
        plain.push(*character);
        key = rest;
    }
    Some(plain.into_bytes().into())
}

/// Whether this is a Chinese character that no other character is equal to. Most are, but `一` is
/// not, since it equals the radical `⼀`.
pub fn has_one_spelling(character: char) -> bool {
    static ALIASED: LazyLock<foldhash::HashSet<char>> = LazyLock::new(|| {
        let aliases = ALIAS_BLOCKS.into_iter().flatten();
        aliases.filter_map(plain_equal).collect()
    });
    HAN.contains(&character) && !ALIASED.contains(&character)
}

fn plain_equal(character: char) -> Option<char> {
    PLAIN_BY_WEIGHT
        .get(&Primary.library_key(character))
        .copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_plain_weight_starts_with_another() {
        let mut weights: Vec<&Vec<u8>> = PLAIN_BY_WEIGHT.keys().collect();
        weights.sort();
        assert!(weights.windows(2).all(|pair| !pair[1].starts_with(pair[0])));
        for mark in COMMON_MARKS.chars() {
            let weights = Weights::of(mark);
            assert!(
                weights.plain_character().is_some() && !weights.is_compressible,
                "{mark:?}"
            );
        }
    }

    #[test]
    fn every_alias_of_a_chinese_character_is_in_a_listed_block() {
        // The later planes have only ideographs of their own, tags and private characters.
        for character in ('\0'..='\u{1FFFF}').chain('\u{2F000}'..='\u{2FFFF}') {
            if !HAN.contains(&character)
                && let Some(plain) = plain_equal(character)
            {
                assert!(!has_one_spelling(plain), "{character:?} equals {plain:?}");
            }
        }
        assert!(has_one_spelling('货'));
        assert!(!has_one_spelling('一'));
    }
}
