//! Chooses the type of a text file's column, by elimination.
//!
//! Every [`ValueFormat`] starts as a candidate, and each value rules out the formats that cannot
//! read it. A column with no candidate left is text. A column with several that read it as different
//! values is ambiguous, which is an error unless the rest of the file settles the matter.

use itertools::Itertools;

use super::columns::string_type;
use super::dates::is_compact_date;
use super::numbers::DecimalMark;
use super::summary::ValueSummary;
use super::value_format::{ValueFormat, is_date, trim_non_null};
use crate::types::{Collation, Type};
use crate::vector::Vector;

/// The most characters of a value that a message quotes.
const EXAMPLE_CHARACTERS: usize = 40;

/// What some values of a column show about its type.
#[derive(Clone)]
pub struct Evidence {
    /// The formats that read every value, in the order of [`ValueFormat::ALL`].
    candidates: Vec<Candidate>,
    /// The first value that is not NULL, as an example for messages.
    example: Option<String>,
    /// The length of the longest field, in bytes.
    longest: usize,
    /// Whether every value could be a date written as `YYYYMMDD`.
    are_compact_dates: bool,
    /// Whether every field that is not empty starts with a space.
    start_with_spaces: bool,
    /// Whether some field is `\N`, read as NULL.
    has_null_escape: bool,
}

/// A format that reads every value so far, and what the values are like when it reads them.
#[derive(Clone, Copy)]
struct Candidate {
    format: ValueFormat,
    summary: ValueSummary,
}

impl Candidate {
    /// Returns `None` at the first of `values` that `format` cannot read.
    fn test<'a>(format: ValueFormat, values: impl Iterator<Item = &'a [u8]>) -> Option<Self> {
        let mut summary = ValueSummary::default();
        for value in values {
            summary.merge(&format.summarize(value)?);
        }
        Some(Self { format, summary })
    }
}

/// The evidence of no values, which rules out nothing.
impl Default for Evidence {
    fn default() -> Self {
        let candidates = ValueFormat::ALL.map(|format| Candidate {
            format,
            summary: ValueSummary::default(),
        });
        Self {
            candidates: candidates.to_vec(),
            example: None,
            longest: 0,
            are_compact_dates: true,
            start_with_spaces: true,
            has_null_escape: false,
        }
    }
}

impl Evidence {
    /// Examines a vector of fields. A field that is NULL holds the empty string.
    pub fn of(fields: &Vector, has_null_escape: bool) -> Self {
        let texts = || (0..fields.len()).map(|row| fields.bytes(row));
        let values = || texts().filter_map(trim_non_null);
        let candidates = ValueFormat::ALL
            .into_iter()
            .filter_map(|format| Candidate::test(format, values()));
        let example = values().next().map(|value| {
            let text = String::from_utf8_lossy(value);
            text.chars().take(EXAMPLE_CHARACTERS).collect()
        });
        Self {
            candidates: candidates.collect(),
            example,
            longest: texts().map(<[u8]>::len).max().unwrap_or(0),
            are_compact_dates: values().all(is_compact_date),
            start_with_spaces: texts().all(|text| matches!(text, [] | [b' ', ..])),
            has_null_escape,
        }
    }

    /// Adds the evidence of some later values.
    pub fn merge(&mut self, later: &Self) {
        self.candidates
            .retain(|candidate| later.allows(candidate.format));
        for candidate in &mut self.candidates {
            if let Some(summary) = later.summary(candidate.format) {
                candidate.summary.merge(summary);
            }
        }
        if self.example.is_none() {
            self.example = later.example.clone();
        }
        self.longest = self.longest.max(later.longest);
        self.are_compact_dates &= later.are_compact_dates;
        self.start_with_spaces &= later.start_with_spaces;
        self.has_null_escape |= later.has_null_escape;
    }

    /// Lists the ways in which reading the column as `inferred` may not be what its writer meant.
    pub fn doubts(&self, inferred: &InferredType) -> Vec<String> {
        let mut doubts = Vec::new();
        let Some(example) = &self.example else {
            return doubts;
        };
        let is_text = inferred.format.is_none();
        if self.are_compact_dates {
            doubts.push(format!(
                "is read as numbers, though all its values, such as {example}, could be dates. \
                 If they are, use CAST(... AS DATE)"
            ));
        }
        if is_text && is_date(example) {
            doubts.push(format!(
                "is read as text. It starts with the date '{example}', but some value is no date, \
                 or has its day and month in another order"
            ));
        }
        if is_text && self.start_with_spaces {
            doubts.push(
                "keeps the space that each of its values starts with. TRIM removes it".to_owned(),
            );
        }
        if is_text && self.has_null_escape {
            doubts
                .push("has \\N, which is read as NULL. If it is text, put it in quotes".to_owned());
        }
        doubts
    }

    /// Whether every field was empty.
    pub fn is_empty(&self) -> bool {
        self.longest == 0
    }

    /// Whether each side has a format that reads it, but no format reads both, as with `1.5` in one
    /// file and `2,5` in another.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        !self.candidates.is_empty()
            && !other.candidates.is_empty()
            && !other.allows_any(&self.candidates)
    }

    /// What the values are like when `format` reads them, or `None` if it cannot read them all.
    fn summary(&self, format: ValueFormat) -> Option<&ValueSummary> {
        self.candidates
            .iter()
            .find(|candidate| candidate.format == format)
            .map(|candidate| &candidate.summary)
    }

    fn allows(&self, format: ValueFormat) -> bool {
        self.summary(format).is_some()
    }

    fn allows_any(&self, candidates: &[Candidate]) -> bool {
        candidates
            .iter()
            .any(|candidate| self.allows(candidate.format))
    }
}

/// How a column is to be read.
pub struct InferredType {
    pub ty: Type,
    /// The format of its values, or `None` if it is text.
    pub format: Option<ValueFormat>,
}

/// Chooses the type of `column`, which is one of `all_columns` in a file with this `separator`. The
/// error says why the column's values can be read in two ways, and what to do about it.
pub fn infer_type(
    column: &Evidence,
    all_columns: &[Evidence],
    separator: u8,
) -> Result<InferredType, String> {
    let text = InferredType {
        ty: string_type(Collation::GeneralCi, column.longest),
        format: None,
    };

    // In a comma-separated file, 1.234 is not a thousand unless the column has a decimal comma too.
    let mut candidates = column.candidates.clone();
    if separator == b',' {
        candidates.retain(|candidate| !reads_points_as_thousands_only(candidate));
    }

    // The column is text if it has no value at all, or if no format reads every value.
    let Some(example) = &column.example else {
        return Ok(text);
    };
    let Some(&first) = candidates.first() else {
        return Ok(text);
    };

    // If the remaining formats give different values, look for other signs of which is meant.
    if !read_same_values(&candidates) {
        follow_other_columns(&mut candidates, all_columns);
        follow_usual_decimal_mark(&mut candidates, column, separator);
    }
    if candidates.is_empty() || !read_same_values(&candidates) {
        return Err(explain_ambiguity(first.format, example));
    }

    // The values may still be ones that only text holds exactly, such as numbers of 70 digits.
    let chosen = candidates[0];
    Ok(match chosen.format.sql_type(&chosen.summary) {
        Some(ty) => InferredType {
            ty,
            format: Some(chosen.format),
        },
        None => text,
    })
}

/// Whether the candidate takes points for thousands separators, with no decimal comma to confirm it.
fn reads_points_as_thousands_only(candidate: &Candidate) -> bool {
    candidate.format == ValueFormat::Number(DecimalMark::Comma)
        && candidate.summary.has_thousands_marks
        && candidate.summary.scale == 0
}

fn read_same_values(candidates: &[Candidate]) -> bool {
    let digest = |candidate: &Candidate| candidate.summary.digest;
    candidates.iter().map(digest).all_equal()
}

/// Keeps the formats that also read the file's other columns of numbers, or of dates. One program
/// wrote the whole file, so a column with `13/02/2024` shows how to read one with `01/02/2024`.
fn follow_other_columns(candidates: &mut Vec<Candidate>, all_columns: &[Evidence]) {
    let original = candidates.clone();
    for other in all_columns {
        if other.allows_any(&original) {
            candidates.retain(|candidate| other.allows(candidate.format));
        }
    }
}

/// Keeps only the decimal mark that usually goes with `separator`, if the column can be read as
/// having one. Semicolons separate fields in the places where commas mark decimals.
fn follow_usual_decimal_mark(candidates: &mut Vec<Candidate>, column: &Evidence, separator: u8) {
    let usual = ValueFormat::Number(match separator {
        b';' => DecimalMark::Comma,
        _ => DecimalMark::Point,
    });
    let has_decimals = |summary: &ValueSummary| summary.scale > 0;
    if column.summary(usual).is_some_and(has_decimals) {
        candidates.retain(|candidate| candidate.format == usual);
    }
}

fn explain_ambiguity(format: ValueFormat, example: &str) -> String {
    match format {
        ValueFormat::Date(_) => format!(
            "its dates, such as '{example}', do not show which part is the day and which the month. \
             Save them as YYYY-MM-DD, or use LOAD DATA with SET and STR_TO_DATE"
        ),
        _ => format!(
            "its numbers, such as '{example}', do not show whether the mark is a decimal one or groups \
             thousands. Save them without grouping, or use LOAD DATA with SET and REPLACE"
        ),
    }
}
