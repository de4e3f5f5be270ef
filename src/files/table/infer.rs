//! Choosing a column's type. Each value rules out the spellings that cannot read it; a column with
//! none left is text, and one with several that disagree is ambiguous.

use itertools::Itertools;

use super::spelling::{self, Shape, Spelling};
use super::string_type;
use crate::types::{Collation, Type};
use crate::vector::Vector;

/// What some values of a column show.
#[derive(Clone)]
pub struct Evidence {
    /// The spellings that read every value.
    possible: Vec<(Spelling, Shape)>,
    /// The first value, as an example for messages.
    example: Option<String>,
    longest: usize,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            possible: spelling::ALL
                .map(|spelling| (spelling, Shape::default()))
                .into(),
            example: None,
            longest: 0,
        }
    }
}

impl Evidence {
    pub fn of(column: &Vector) -> Self {
        let texts = (0..column.len()).map(|row| column.bytes(row));
        let values = texts.clone().filter_map(spelling::present);
        let read = |spelling: Spelling| {
            let mut all = Shape::default();
            for value in values.clone() {
                all.merge(&spelling.shape(value)?);
            }
            Some((spelling, all))
        };
        Self {
            possible: spelling::ALL.into_iter().filter_map(read).collect(),
            example: values
                .clone()
                .next()
                .map(|value| String::from_utf8_lossy(value).chars().take(40).collect()),
            longest: texts.map(<[u8]>::len).max().unwrap_or(0),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.possible.retain_mut(|(spelling, shape)| {
            other
                .shape(*spelling)
                .map(|more| shape.merge(more))
                .is_some()
        });
        self.example = self.example.take().or_else(|| other.example.clone());
        self.longest = self.longest.max(other.longest);
    }

    pub fn is_empty(&self) -> bool {
        self.longest == 0
    }

    /// Whether each side can be read as numbers, dates or the like, but not in one way.
    pub fn clashes_with(&self, other: &Self) -> bool {
        let shared = self
            .possible
            .iter()
            .any(|(spelling, _)| other.shape(*spelling).is_some());
        !self.possible.is_empty() && !other.possible.is_empty() && !shared
    }

    fn shape(&self, spelling: Spelling) -> Option<&Shape> {
        self.possible
            .iter()
            .find(|(own, _)| *own == spelling)
            .map(|(_, shape)| shape)
    }
}

/// The spelling and type of column `at`, or why its values can be read in two ways.
pub fn decide(
    at: usize,
    columns: &[Evidence],
    separator: u8,
) -> Result<(Option<Spelling>, Type), String> {
    let (column, text) = (
        &columns[at],
        (None, string_type(Collation::GeneralCi, columns[at].longest)),
    );
    let mut possible = column.possible.clone();
    // Between commas, 1.234 is not a thousand unless the column has a decimal comma too.
    possible.retain(|(spelling, shape)| {
        !(separator == b','
            && *spelling == Spelling::Number(b',')
            && shape.grouped
            && shape.scale == 0)
    });
    let (Some(example), Some(&(first, _))) = (&column.example, possible.first()) else {
        return Ok(text);
    };
    let agree =
        |possible: &[(Spelling, Shape)]| possible.iter().map(|(_, shape)| shape.digest).all_equal();
    if !agree(&possible) {
        // One program wrote the file, so other columns of numbers or of dates show its habits.
        let rivals = possible.clone();
        for other in columns.iter().filter(|other| {
            rivals
                .iter()
                .any(|(rival, _)| other.shape(*rival).is_some())
        }) {
            possible.retain(|(spelling, _)| other.shape(*spelling).is_some());
        }
        // Semicolons separate fields where commas mark decimals.
        let usual = Spelling::Number(if separator == b';' { b',' } else { b'.' });
        if column.shape(usual).is_some_and(|shape| shape.scale > 0) {
            possible.retain(|(spelling, _)| *spelling == usual);
        }
    }
    match (possible.first(), first) {
        (Some((spelling, shape)), _) if agree(&possible) => Ok(spelling
            .sql_type(shape)
            .map_or(text, |ty| (Some(*spelling), ty))),
        (_, Spelling::Date(_)) => Err(format!(
            "its dates, such as '{example}', do not show which part is the day and which the month. \
             Save them as YYYY-MM-DD, or use LOAD DATA with SET and STR_TO_DATE"
        )),
        _ => Err(format!(
            "its numbers, such as '{example}', do not show whether the mark is a decimal one or groups \
             thousands. Save them without grouping, or use LOAD DATA with SET and REPLACE"
        )),
    }
}
