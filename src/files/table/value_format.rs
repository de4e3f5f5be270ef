//! The ways in which a text file may write the values of a column that is not text.

use super::dates::{self, DateOrder};
use super::numbers::{self, DecimalMark};
use super::summary::ValueSummary;
use crate::types::Type;
use crate::types::temporal::DAY;
use crate::vector::VectorBuilder;

/// One way of writing values. All the values of a column must share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueFormat {
    /// `true` or `false`, in any letter case.
    Boolean,
    Number(DecimalMark),
    /// A date, with or without a time of day.
    Date(DateOrder),
    Time,
}

impl ValueFormat {
    /// Every format, in order of preference.
    pub const ALL: [Self; 7] = [
        Self::Boolean,
        Self::Number(DecimalMark::Point),
        Self::Number(DecimalMark::Comma),
        Self::Date(DateOrder::YearMonthDay),
        Self::Date(DateOrder::DayMonthYear),
        Self::Date(DateOrder::MonthDayYear),
        Self::Time,
    ];

    /// Describes the value of `text`, or returns `None` if it is not written in this format.
    #[inline]
    pub fn summarize(self, text: &[u8]) -> Option<ValueSummary> {
        let temporal = match self {
            Self::Boolean => return parse_boolean(text).map(|_| ValueSummary::default()),
            Self::Number(mark) => return numbers::summarize(text, mark),
            Self::Date(order) => dates::parse_date(text, order)?,
            Self::Time => dates::parse_time(text)?,
        };
        Some(ValueSummary {
            scale: temporal.fractional_digits,
            digest: temporal.micros,
            has_time: temporal.has_time,
            ..ValueSummary::default()
        })
    }

    /// The type for the values that `summary` describes, or `None` if only text holds them exactly.
    pub fn sql_type(self, summary: &ValueSummary) -> Option<Type> {
        match self {
            Self::Boolean => Some(Type::BOOL),
            Self::Number(_) => numbers::sql_type(summary),
            Self::Date(_) if summary.has_time => Some(Type::DateTime(summary.scale as u8)),
            Self::Date(_) => Some(Type::Date),
            Self::Time => Some(Type::Time(summary.scale as u8)),
        }
    }

    /// Appends the value of `text` to `values`, or returns `None` if it is not written in this
    /// format. `ty` must come from [`Self::sql_type`], and `values` must be of its family.
    #[inline]
    pub fn parse_into(self, text: &[u8], ty: Type, values: &mut VectorBuilder) -> Option<()> {
        match self {
            Self::Boolean => values.push_int(parse_boolean(text)?.into()),
            Self::Number(mark) => numbers::parse_into(text, mark, ty, values)?,
            Self::Date(order) if ty == Type::Date => {
                values.push_int(dates::parse_date(text, order)?.micros / DAY)
            }
            Self::Date(order) => values.push_int(dates::parse_date(text, order)?.micros),
            Self::Time => values.push_int(dates::parse_time(text)?.micros),
        }
        Some(())
    }
}

/// Whether some format reads `text` as a date.
pub fn is_date(text: &str) -> bool {
    let mut formats = ValueFormat::ALL
        .iter()
        .filter(|format| matches!(format, ValueFormat::Date(_)));
    formats.any(|format| format.summarize(text.as_bytes()).is_some())
}

/// Trims the white space from a field. Returns `None` if what is left is empty or the word `NULL`,
/// both of which stand for NULL in a column that is not text.
#[inline]
pub fn trim_non_null(field: &[u8]) -> Option<&[u8]> {
    let text = field.trim_ascii();
    let is_null = text.is_empty() || text.eq_ignore_ascii_case(b"null");
    if is_null { None } else { Some(text) }
}

fn parse_boolean(text: &[u8]) -> Option<bool> {
    if text.eq_ignore_ascii_case(b"true") {
        Some(true)
    } else if text.eq_ignore_ascii_case(b"false") {
        Some(false)
    } else {
        None
    }
}
