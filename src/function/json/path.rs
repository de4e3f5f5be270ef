//! JSON paths, such as `$.items[0].sku`: how they are parsed, and followed through a document.
//!
//! The terms are MySQL's. A path is `$` followed by *legs*. A leg steps to a *member* of an object
//! or a *cell* of an array, or to several at once if it is a wildcard or a range.

use itertools::Itertools;

use super::value::{as_items, children};
use crate::error::{Result, bail};
use crate::types::json::{Json, TextCursor};

/// A parsed path. The path `$` has no legs, and leads to the whole document.
pub struct Path {
    pub legs: Vec<Leg>,
}

/// The outcome of [`Path::find_in_text`].
pub enum TextSearch<'a> {
    /// The text of the value, which is in normal form as the document is.
    Found(&'a [u8]),
    Missing,
    /// The path has a wildcard, say, or takes a cell of what is not an array.
    NeedsTree,
}

/// Parses a path, and rejects those that a particular function cannot take.
pub type PathParser = fn(&[u8]) -> Result<Path>;

/// One step of a path.
pub enum Leg {
    /// `.key` or `."any key"`
    Member(String),
    /// `[2]` or `[last-1]`
    Cell(ArrayPosition),
    /// `.*`
    AllMembers,
    /// `[*]`
    AllCells,
    /// `[1 to 3]`, which includes both ends.
    Range {
        first: ArrayPosition,
        last: ArrayPosition,
    },
    /// `**`, which is a value and everything within it, at any depth.
    Descendants,
}

/// A position in an array, as a path writes it.
#[derive(Clone, Copy)]
pub enum ArrayPosition {
    /// `n`, where 0 is the first item.
    FromStart(u32),
    /// `last-n`, where 0 is the last item.
    FromEnd(u32),
}

impl ArrayPosition {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let Some(after_last) = text.strip_prefix("last") else {
            return text.parse().ok().map(Self::FromStart);
        };
        if after_last.is_empty() {
            return Some(Self::FromEnd(0));
        }
        let distance = after_last.trim_start().strip_prefix('-')?;
        distance.trim().parse().ok().map(Self::FromEnd)
    }

    /// The offset from the start of an array of `len` items. It may lie outside the array.
    fn offset(self, len: usize) -> i64 {
        match self {
            Self::FromStart(distance) => i64::from(distance),
            Self::FromEnd(distance) => len as i64 - 1 - i64::from(distance),
        }
    }

    /// The offset in an array of `len` items, if there is an item at that offset.
    pub fn existing_offset(self, len: usize) -> Option<usize> {
        let offset = usize::try_from(self.offset(len)).ok()?;
        (offset < len).then_some(offset)
    }

    /// The offset in an array of `len` items, moved to the nearer end if it lies outside.
    pub fn clamped_offset(self, len: usize) -> usize {
        self.offset(len).clamp(0, len as i64) as usize
    }
}

/// Whether a key can be written in a path without quotes.
pub fn is_identifier(key: &str) -> bool {
    key.starts_with(|c: char| !c.is_ascii_digit())
        && key.chars().all(|c| c.is_alphanumeric() || "_$".contains(c))
}

impl Leg {
    /// Parses the leg that `text` starts with, and returns it with the rest of the text.
    fn parse(text: &str) -> Option<(Self, &str)> {
        if let Some(rest) = text.strip_prefix("**") {
            // A path cannot end in `**`.
            let has_next_leg = rest.trim_start().starts_with(['.', '[']);
            return has_next_leg.then_some((Self::Descendants, rest));
        }
        if let Some(after_bracket) = text.strip_prefix('[') {
            let (inside, rest) = after_bracket.split_once(']')?;
            return Some((Self::parse_cells(inside)?, rest));
        }
        let after_dot = text.strip_prefix('.')?;
        Self::parse_member(after_dot.trim_start())
    }

    /// Parses what lies between `[` and `]`.
    fn parse_cells(text: &str) -> Option<Self> {
        if text.trim() == "*" {
            return Some(Self::AllCells);
        }
        match text.split_once(" to ") {
            Some((first, last)) => Some(Self::Range {
                first: ArrayPosition::parse(first)?,
                last: ArrayPosition::parse(last)?,
            }),
            None => ArrayPosition::parse(text).map(Self::Cell),
        }
    }

    /// Parses what follows a `.`, and returns it with the rest of the text.
    fn parse_member(text: &str) -> Option<(Self, &str)> {
        if let Some(rest) = text.strip_prefix('*') {
            return Some((Self::AllMembers, rest));
        }

        // A quoted key is a JSON string, with JSON's escapes.
        if text.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(text).into_iter();
            let key: String = strings.next()?.ok()?;
            return Some((Self::Member(key), &text[strings.byte_offset()..]));
        }

        let end = text.find(['.', '[', '*', ' ']).unwrap_or(text.len());
        let (key, rest) = text.split_at(end);
        is_identifier(key).then(|| (Self::Member(key.into()), rest))
    }

    /// Adds to `found` the values that this leg leads to from `value`. A cell or a range treats
    /// any value as an array, so `$[0]` of a scalar is that scalar, but `[*]` needs a real array.
    fn follow<'a>(&self, value: &'a Json, found: &mut Vec<&'a Json>) {
        let items = as_items(value);
        match self {
            Self::Member(key) => {
                if let Some(member) = value.get(key) {
                    found.push(member);
                }
            }
            Self::Cell(position) => {
                if let Some(offset) = position.existing_offset(items.len()) {
                    found.push(&items[offset]);
                }
            }

            // The other legs may lead to several values.
            Self::AllMembers if value.is_object() => found.extend(children(value)),
            Self::AllCells if value.is_array() => found.extend(items),
            Self::AllMembers | Self::AllCells => {}
            Self::Range { first, last } => {
                let start = first.clamped_offset(items.len());
                let end = (last.offset(items.len()) + 1).max(0) as usize;
                found.extend(items.iter().take(end).skip(start));
            }
            Self::Descendants => {
                found.push(value);
                for child in children(value) {
                    self.follow(child, found);
                }
            }
        }
    }
}

impl Path {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(text);
        match Self::parse_legs(&text) {
            Some(legs) => Ok(Self { legs }),
            None => bail!(InvalidJsonPath, "Invalid JSON path expression '{text:.64}'"),
        }
    }

    fn parse_legs(text: &str) -> Option<Vec<Leg>> {
        let mut legs = Vec::new();
        let mut rest = text.trim().strip_prefix('$')?.trim_start();
        while !rest.is_empty() {
            let (leg, after_leg) = Leg::parse(rest)?;
            legs.push(leg);
            rest = after_leg.trim_start();
        }
        Some(legs)
    }

    /// Parses a path that must be [single](Self::is_single).
    pub fn parse_single(text: &[u8]) -> Result<Self> {
        let path = Self::parse(text)?;
        if !path.is_single() {
            bail!(
                JsonWildcard,
                "In this situation, path expressions may not contain *, ** or a range"
            );
        }
        Ok(path)
    }

    /// Whether the path has no wildcard or range, and so leads to one value at most.
    pub fn is_single(&self) -> bool {
        self.legs
            .iter()
            .all(|leg| matches!(leg, Leg::Member(_) | Leg::Cell(_)))
    }

    /// Follows a path of plain keys and offsets through a stored document's text, without parsing
    /// the rest of it.
    pub fn find_in_text<'a>(&self, document: &'a [u8]) -> TextSearch<'a> {
        let mut cursor = TextCursor::new(document);
        let mut has_value = true;
        for leg in &self.legs {
            let entered = match leg {
                Leg::Member(_) | Leg::Cell(_) if !has_value => Ok(false),
                Leg::Member(key) if TextCursor::can_seek(key) => cursor.enter_member(key),
                Leg::Cell(ArrayPosition::FromStart(offset)) => cursor.enter_item(*offset),
                _ => return TextSearch::NeedsTree,
            };
            let Ok(entered) = entered else {
                return TextSearch::NeedsTree;
            };
            has_value = entered;
        }
        if !has_value {
            return TextSearch::Missing;
        }
        cursor
            .value()
            .map_or(TextSearch::NeedsTree, TextSearch::Found)
    }

    /// Every value in `document` that the path leads to.
    pub fn find<'a>(&self, document: &'a Json) -> Vec<&'a Json> {
        let mut values = vec![document];
        for leg in &self.legs {
            let mut found = Vec::new();
            for value in &values {
                leg.follow(value, &mut found);
            }
            // After `**`, one value may be reached in several ways. Its address identifies it.
            if values.len() > 1 {
                found = found
                    .into_iter()
                    .unique_by(|value| std::ptr::from_ref(*value))
                    .collect();
            }
            values = found;
        }
        values
    }
}

/// The value that the legs of a [single](Path::is_single) path lead to, if it exists.
pub fn find_mut<'a>(document: &'a mut Json, legs: &[Leg]) -> Option<&'a mut Json> {
    let mut value = document;
    for leg in legs {
        value = match (leg, value) {
            (Leg::Member(key), parent) => parent.get_mut(key)?,
            (Leg::Cell(position), Json::Array(items)) => {
                let offset = position.existing_offset(items.len())?;
                &mut items[offset]
            }
            // Any other value counts as an array of one item, which is the value itself.
            (Leg::Cell(position), only_item) => {
                position.existing_offset(1)?;
                only_item
            }
            _ => unreachable!("a path that changes a document has no wildcard or range"),
        };
    }
    Some(value)
}
