//! JSON paths, such as `$.items[0].sku`.

use itertools::Itertools;

use crate::error::{Result, bail};
use crate::types::json::{self, Json};

pub struct Path(pub Vec<Leg>);

pub enum Leg {
    Member(String),
    Cell(Index),
    /// `.*`
    Members,
    /// `[*]`
    Cells,
    /// `[1 to 3]`
    Range(Index, Index),
    /// `**`: a value and everything within it.
    Descendants,
}

/// Counts from the start, or, when negative, from the end: `last` is -1.
#[derive(Clone, Copy)]
pub struct Index(i64);

impl Index {
    fn parse(text: &str) -> Option<Self> {
        let number = |text: &str| text.trim().parse::<u32>().ok().map(i64::from);
        match text.trim().strip_prefix("last").map(str::trim_start) {
            None => number(text).map(Self),
            Some("") => Some(Self(-1)),
            Some(back) => Some(Self(-1 - number(back.strip_prefix('-')?)?)),
        }
    }

    /// The place in an array of `len` items, which may lie outside it.
    fn place(self, len: usize) -> i64 {
        if self.0 < 0 {
            len as i64 + self.0
        } else {
            self.0
        }
    }

    pub fn within(self, len: usize) -> Option<usize> {
        usize::try_from(self.place(len)).ok().filter(|&at| at < len)
    }

    /// Where an item is inserted: the nearest end, if the place is outside.
    pub fn nearest(self, len: usize) -> usize {
        self.place(len).clamp(0, len as i64) as usize
    }
}

/// Whether a key can stand in a path without quotes.
pub fn is_plain(key: &str) -> bool {
    key.starts_with(|c: char| !c.is_ascii_digit())
        && key.chars().all(|c| c.is_alphanumeric() || "_$".contains(c))
}

impl Leg {
    /// The leg that `text` starts with, and the rest.
    fn parse(text: &str) -> Option<(Self, &str)> {
        if let Some(rest) = text.strip_prefix("**") {
            return rest
                .trim_start()
                .starts_with(['.', '['])
                .then_some((Self::Descendants, rest));
        }
        if let Some(text) = text.strip_prefix('[') {
            let (inside, rest) = text.split_once(']')?;
            let leg = match inside.split_once(" to ") {
                _ if inside.trim() == "*" => Self::Cells,
                Some((first, last)) => Self::Range(Index::parse(first)?, Index::parse(last)?),
                None => Self::Cell(Index::parse(inside)?),
            };
            return Some((leg, rest));
        }
        let text = text.strip_prefix('.')?.trim_start();
        if let Some(rest) = text.strip_prefix('*') {
            return Some((Self::Members, rest));
        }
        if text.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(text).into_iter();
            return Some((
                Self::Member(strings.next()?.ok()?),
                &text[strings.byte_offset()..],
            ));
        }
        let (key, rest) = text.split_at(text.find(['.', '[', '*', ' ']).unwrap_or(text.len()));
        is_plain(key).then(|| (Self::Member(key.into()), rest))
    }

    fn follow<'a>(&self, from: &'a Json, found: &mut Vec<&'a Json>) {
        let items = super::items(from);
        match self {
            Self::Member(key) => found.extend(from.get(key)),
            Self::Cell(index) => found.extend(index.within(items.len()).map(|at| &items[at])),
            Self::Members if from.is_object() => found.extend(children(from)),
            Self::Cells if from.is_array() => found.extend(items),
            Self::Members | Self::Cells => {}
            Self::Range(first, last) => {
                let end = (last.place(items.len()) + 1).max(0) as usize;
                found.extend(items.iter().take(end).skip(first.nearest(items.len())));
            }
            Self::Descendants => {
                found.push(from);
                children(from)
                    .into_iter()
                    .for_each(|child| self.follow(child, found));
            }
        }
    }
}

/// What an array or an object holds, in the order in which it prints.
pub fn children(value: &Json) -> Vec<&Json> {
    match value {
        Json::Array(items) => items.iter().collect(),
        Json::Object(object) => json::members(object).map(|(_, value)| value).collect(),
        _ => Vec::new(),
    }
}

impl Path {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(text);
        let (mut legs, mut rest) = (Vec::new(), text.trim().strip_prefix('$'));
        while let Some(text) = rest.map(str::trim_start) {
            if text.is_empty() {
                return Ok(Self(legs));
            }
            rest = Leg::parse(text).map(|(leg, rest)| {
                legs.push(leg);
                rest
            });
        }
        bail!(InvalidJsonPath, "Invalid JSON path expression '{text:.64}'")
    }

    /// Parses a path that must lead to one place at most.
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

    pub fn is_single(&self) -> bool {
        self.0
            .iter()
            .all(|leg| matches!(leg, Leg::Member(_) | Leg::Cell(_)))
    }

    pub fn find<'a>(&self, document: &'a Json) -> Vec<&'a Json> {
        self.0.iter().fold(vec![document], |values, leg| {
            let mut found = Vec::new();
            values
                .iter()
                .for_each(|value| leg.follow(value, &mut found));
            // After `**`, one value may be reached by several ways.
            if values.len() > 1 {
                found
                    .into_iter()
                    .unique_by(|value| std::ptr::from_ref(*value))
                    .collect()
            } else {
                found
            }
        })
    }
}

/// The place that the legs of a single path lead to.
pub fn find_mut<'a>(legs: &[Leg], document: &'a mut Json) -> Option<&'a mut Json> {
    legs.iter()
        .try_fold(document, |value, leg| match (leg, value) {
            (Leg::Member(key), value) => value.get_mut(key),
            (Leg::Cell(index), Json::Array(items)) => {
                index.within(items.len()).map(|at| &mut items[at])
            }
            (Leg::Cell(index), value) => index.within(1).map(|_| value),
            _ => None,
        })
}
