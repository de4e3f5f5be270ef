//! The units of INTERVAL and EXTRACT, and the intervals that they measure.

use chrono::Months;

use super::{MAX_FRACTION_DIGITS, date_after_epoch, valid_epoch_micros, valid_instant};
use crate::error::{Result, bail};
use crate::expr::Expr;
use crate::types::temporal::{self, DAY, HOUR, MINUTE, SECOND};

/// A part of a datetime. The variants run from the largest to the smallest, and compare that way,
/// so `Year < Month`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
    Microsecond,
}

impl Field {
    /// Every field, in the order of the variants.
    const ALL: [Self; 9] = [
        Self::Year,
        Self::Quarter,
        Self::Month,
        Self::Week,
        Self::Day,
        Self::Hour,
        Self::Minute,
        Self::Second,
        Self::Microsecond,
    ];

    fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "year" => Self::Year,
            "quarter" => Self::Quarter,
            "month" => Self::Month,
            "week" => Self::Week,
            "day" => Self::Day,
            "hour" => Self::Hour,
            "minute" => Self::Minute,
            "second" => Self::Second,
            "microsecond" => Self::Microsecond,
            _ => return None,
        })
    }

    /// The length of one year, one quarter, and so on.
    pub fn length(self) -> Interval {
        match self {
            Self::Year => Interval::Months(12),
            Self::Quarter => Interval::Months(3),
            Self::Month => Interval::Months(1),
            Self::Week => Interval::Micros(7 * DAY),
            Self::Day => Interval::Micros(DAY),
            Self::Hour => Interval::Micros(HOUR),
            Self::Minute => Interval::Micros(MINUTE),
            Self::Second => Interval::Micros(SECOND),
            Self::Microsecond => Interval::Micros(1),
        }
    }
}

/// A single unit, such as DAY, or a compound one, such as DAY_SECOND, which spans several fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Unit {
    /// The largest field.
    pub first: Field,
    /// The smallest field.
    pub last: Field,
}

impl Unit {
    pub const fn single(field: Field) -> Self {
        Self {
            first: field,
            last: field,
        }
    }

    /// The unit that an argument names. The parser passes a unit as a string in lower case.
    pub fn from_arg(arg: &Expr) -> Result<Self> {
        let name = match arg.constant_value() {
            Some(value) => value.display(arg.ty),
            None => String::new(),
        };
        let (first, last) = name.split_once('_').unwrap_or((&name, &name));
        match (Field::from_name(first), Field::from_name(last)) {
            (Some(first), Some(last)) => Ok(Self { first, last }),
            _ => bail!(Syntax, "'{name}' is not a unit of time"),
        }
    }

    pub fn is_single(self) -> bool {
        self.first == self.last
    }

    /// Whether it includes a day or a larger field.
    pub fn has_date(self) -> bool {
        self.first <= Field::Day
    }

    /// Whether it includes a field that is smaller than a day.
    pub fn has_time(self) -> bool {
        self.last > Field::Day
    }

    /// The fields that the unit spans, largest first. YEAR_MONTH does not include QUARTER.
    pub fn fields(self) -> impl DoubleEndedIterator<Item = Field> {
        let up_to_last = Field::ALL.into_iter().take(self.last as usize + 1);
        let spanned = up_to_last.skip(self.first as usize);
        spanned.filter(move |&field| self.is_single() || field != Field::Quarter)
    }

    /// Reads the amount of a compound unit as a count of its smallest field, so that `'1 12:30'` in
    /// DAY_MINUTE is 2190 minutes.
    ///
    /// Anything but a digit separates the numbers. If there are too few, the largest fields are the
    /// missing ones. It returns `None` if there are too many, or on overflow.
    pub fn parse_amount(self, text: &[u8]) -> Option<i64> {
        let mut numbers = text
            .rsplit(|byte| !byte.is_ascii_digit())
            .filter(|digits| !digits.is_empty());

        // Pair the numbers with the fields from the right.
        let mut total: i64 = 0;
        for (field, digits) in self.fields().rev().zip(&mut numbers) {
            let mut number: i64 = std::str::from_utf8(digits).ok()?.parse().ok()?;
            if field == Field::Microsecond {
                // These digits follow a point, so the 5 of `'1.5'` is 500000 microseconds.
                let missing_digits = usize::from(MAX_FRACTION_DIGITS).saturating_sub(digits.len());
                number *= 10_i64.pow(missing_digits as u32);
            }
            let factor = field.length().size() / self.last.length().size();
            total = total.checked_add(number.checked_mul(factor)?)?;
        }
        if numbers.next().is_some() {
            return None;
        }

        // A leading minus sign applies to the whole amount.
        let is_negative = text.trim_ascii_start().starts_with(b"-");
        Some(if is_negative { -total } else { total })
    }
}

/// A signed length of time. Months have no fixed length, so they are not counted in microseconds.
#[derive(Clone, Copy)]
pub enum Interval {
    Months(i64),
    Micros(i64),
}

impl Interval {
    /// The number of months or of microseconds, whichever the interval counts.
    fn size(self) -> i64 {
        match self {
            Self::Months(size) | Self::Micros(size) => size,
        }
    }

    /// Multiplies the interval, and returns `None` on overflow.
    pub fn times(self, factor: i64) -> Option<Self> {
        match self {
            Self::Months(months) => months.checked_mul(factor).map(Self::Months),
            Self::Micros(micros) => micros.checked_mul(factor).map(Self::Micros),
        }
    }

    /// Adds the interval to an instant. It returns `None` unless both the instant and the result
    /// have valid dates.
    #[inline]
    pub fn add_to(self, instant: i64) -> Option<i64> {
        let sum = match self {
            Self::Micros(micros) => temporal::shift(valid_instant(instant)?, micros),
            Self::Months(months) => add_months(instant, months)?,
        };
        valid_instant(sum)
    }

    /// The number of whole intervals from one instant to another, if both have valid dates.
    pub fn count_between(self, from: i64, to: i64) -> Option<i64> {
        match self {
            Self::Micros(micros) => {
                Some((valid_epoch_micros(to)? - valid_epoch_micros(from)?) / micros)
            }
            Self::Months(months) => {
                let are_valid = valid_instant(from).is_some() && valid_instant(to).is_some();
                are_valid.then(|| whole_months_between(from, to) / months)
            }
        }
    }
}

/// Adds months, keeping the time of day. A day that the new month lacks becomes its last day, so a
/// month after January 31 is the end of February.
#[inline]
fn add_months(instant: i64, months: i64) -> Option<i64> {
    let date = temporal::to_calendar_date(instant.div_euclid(DAY))?;
    let distance = Months::new(months.unsigned_abs().try_into().ok()?);
    let shifted = if months < 0 {
        date.checked_sub_months(distance)?
    } else {
        date.checked_add_months(distance)?
    };
    let midnight = date_after_epoch(temporal::calendar_day_number(shifted))? * DAY;
    Some(midnight + instant.rem_euclid(DAY))
}

/// Counts whole months by moving both instants to a calendar in which every month has 32 days.
/// There the count is a plain quotient.
fn whole_months_between(from: i64, to: i64) -> i64 {
    const UNIFORM_MONTH: i64 = 32 * DAY;
    let on_uniform_calendar = |instant: i64| {
        let (year, month, day) = temporal::split_date(instant.div_euclid(DAY));
        (year * 12 + month) * UNIFORM_MONTH + day * DAY + instant.rem_euclid(DAY)
    };
    (on_uniform_calendar(to) - on_uniform_calendar(from)) / UNIFORM_MONTH
}
