//! A value that may be a date, a datetime or a time.
//!
//! Date arithmetic accepts strings, and how a string is written decides which of the three it is.
//! Adding a day to `'2024-01-01'` gives a date, and adding one to `'2024-01-01 10:00'` gives a
//! datetime. For a column of strings, that is known only row by row.

use super::unit::Interval;
use super::{MAX_FRACTION_DIGITS, clamp_time};
use crate::expr::{Expr, KernelRow};
use crate::types::temporal::{self, DAY, SECOND};
use crate::types::{Type, Value};

/// A date is held as the instant of its midnight.
#[derive(Clone, Copy)]
pub enum Moment {
    Date(i64),
    DateTime(i64),
    Time(i64),
}

/// One of the two ways to read a string: [`Moment::parse_date`] or [`Moment::parse_time`].
pub type MomentParser = fn(&[u8]) -> Option<Moment>;

/// What a date becomes when an interval is added to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Promotion {
    KeepDate,
    ToDateTime,
}

impl Moment {
    /// Reads a datetime if the text has a time after its date, and otherwise a date.
    pub fn parse_date(text: &[u8]) -> Option<Self> {
        let (instant, has_time) = temporal::parse_datetime(text)?;
        if has_time {
            Some(Self::DateTime(instant))
        } else {
            Some(Self::Date(instant))
        }
    }

    /// Reads a datetime if the text has both a date and a time, and otherwise a time.
    pub fn parse_time(text: &[u8]) -> Option<Self> {
        let text = text.trim_ascii();
        if let Some(datetime @ Self::DateTime(instant)) = Self::parse_date(text) {
            // Any punctuation may separate the parts of a datetime, so the time `10:11:12.5` also
            // reads as a date and an hour. It is told apart by its colon, and its lack of a space.
            let first_separator = text.iter().find(|byte| !byte.is_ascii_digit());
            // The time `100000.5` would read as a partly zero date, so that too needs a space.
            let may_be_time =
                first_separator == Some(&b':') || temporal::is_partly_zero(instant.div_euclid(DAY));
            if text.contains(&b' ') || !may_be_time {
                return Some(datetime);
            }
        }
        let time = temporal::parse_time(text)?;
        Some(Self::Time(clamp_time(time)))
    }

    /// Reads the argument at `position`, whose type `ty` must be temporal or a string.
    #[inline]
    pub fn read(row: KernelRow, position: usize, ty: Type, parse: MomentParser) -> Option<Self> {
        match ty {
            Type::Date => Some(Self::Date(row.int(position) * DAY)),
            Type::DateTime(_) | Type::Timestamp(_) => Some(Self::DateTime(row.int(position))),
            Type::Time(_) => Some(Self::Time(row.int(position))),
            _ => parse(row.bytes(position)),
        }
    }

    /// The integer that a column of the moment's [type](Self::sql_type) would store.
    #[inline]
    pub fn stored(self) -> i64 {
        match self {
            Self::Date(instant) => instant / DAY,
            Self::DateTime(micros) | Self::Time(micros) => micros,
        }
    }

    /// The moment's type, which has fractional digits only if the value has a fraction.
    #[inline]
    pub fn sql_type(self) -> Type {
        let digits = |micros: i64| {
            if micros % SECOND == 0 {
                0
            } else {
                MAX_FRACTION_DIGITS
            }
        };
        match self {
            Self::Date(_) => Type::Date,
            Self::DateTime(instant) => Type::DateTime(digits(instant)),
            Self::Time(time) => Type::Time(digits(time)),
        }
    }

    /// Adds an interval. It returns `None` if a date leaves the calendar, or if months are added to
    /// a time. A time may come out beyond the range of TIME, which is for the caller to handle.
    #[inline]
    pub fn plus(self, interval: Interval, promotion: Promotion) -> Option<Self> {
        match self {
            Self::Date(instant) if promotion == Promotion::KeepDate => {
                interval.add_to(instant).map(Self::Date)
            }
            Self::Date(instant) | Self::DateTime(instant) => {
                interval.add_to(instant).map(Self::DateTime)
            }
            Self::Time(time) => match interval {
                Interval::Micros(micros) => time.checked_add(micros).map(Self::Time),
                Interval::Months(_) => None,
            },
        }
    }
}

/// Casts an argument to a string unless it is temporal, so that [`Moment::read`] can read it.
pub fn temporal_or_text(arg: Expr) -> Expr {
    if arg.ty.is_temporal() {
        arg
    } else {
        arg.into_text()
    }
}

/// Does as [`temporal_or_text`], but turns a constant that `parse` accepts into a temporal literal.
/// The function's result can then be a date or a time, and not text.
pub fn infer_temporal(arg: Expr, parse: MomentParser) -> Expr {
    if arg.ty.is_temporal() {
        return arg;
    }
    let text = arg.into_text();
    match text
        .constant_value()
        .and_then(|value| parse(value.as_bytes()?))
    {
        Some(moment) => Expr::literal(Value::int(moment.stored()), moment.sql_type()),
        None => text,
    }
}
