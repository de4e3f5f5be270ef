//! Date and time functions.
//!
//! Kernels see all three temporal types as integers, and these files name them consistently:
//!
//! - `date` is a DATE, [packed](temporal) from its year, month and day.
//! - `days` counts days since 1970-01-01, for arithmetic.
//! - `instant` is a DATETIME or TIMESTAMP, which is a packed date and a time of day.
//! - `time` is a TIME, in signed microseconds. It may be longer than a day.
//!
//! Text that is not a date gives NULL. So does a date that is wholly or partly zero, wherever a
//! function needs a real day of the calendar. Only the functions that use [`rough_day_number`] differ.
//!
//! | File | Holds |
//! |---|---|
//! | `parts` | functions that take dates and times apart, or build them from numbers |
//! | `arithmetic` | functions that add to dates and times, or subtract one from another |
//! | `format`, `parse` | DATE_FORMAT and its reverse, STR_TO_DATE |
//! | `clock` | the current time, Unix time and time zones |
//! | `by_day` | the vector forms, which consult the calendar once for each day |
//! | `moment` | a value that may be a date, a datetime or a time, for `arithmetic` |
//! | `specifier` | format strings such as `%Y-%m-%d`, for `format` and `parse` |
//! | `unit` | the units of INTERVAL and EXTRACT, and intervals |
//! | `week` | the ways to number weeks |

pub mod arithmetic;
mod by_day;
pub mod clock;
pub mod format;
mod moment;
pub mod parse;
pub mod parts;
mod specifier;
mod unit;
mod week;

use crate::expr::Expr;
use crate::types::Type;
use crate::types::temporal::{self, DAY, MAX_TIME, ZERO_DATE};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];

/// Seconds have at most six fractional digits, which count microseconds.
const MAX_FRACTION_DIGITS: u8 = 6;

/// A value divided into its date and its time.
#[derive(Clone, Copy)]
struct DateAndTime {
    date: i64,
    time: i64,
}

impl DateAndTime {
    fn of_date(date: i64) -> Self {
        Self { date, time: 0 }
    }

    fn of_instant(instant: i64) -> Self {
        Self {
            date: instant.div_euclid(DAY),
            time: instant.rem_euclid(DAY),
        }
    }

    /// A TIME has the zero date. It keeps its sign, and any hours beyond 23.
    fn of_time(time: i64) -> Self {
        Self {
            date: ZERO_DATE,
            time,
        }
    }
}

/// The fractional digits that a value of this type may have, as a time or as a number of seconds.
fn fraction_digits(ty: Type) -> u8 {
    let has_no_fixed_scale = ty.is_string() || matches!(ty, Type::Float { scale: None, .. });
    if has_no_fixed_scale {
        MAX_FRACTION_DIGITS
    } else {
        ty.scale().min(MAX_FRACTION_DIGITS)
    }
}

/// Casts a number of seconds to a decimal with six fractional digits. A decimal is stored without
/// its point, so `row.int` then reads microseconds.
fn seconds_to_micros(seconds: Expr) -> Expr {
    seconds.cast(Type::decimal(20, MAX_FRACTION_DIGITS))
}

/// Returns `date` if it is a day of the calendar in the years 0 to 9999.
#[inline]
fn valid_date(date: i64) -> Option<i64> {
    // Every month has its first 28 days, so most dates need no calendar.
    let is_surely_valid = matches!(temporal::split_date(date), (0..=9999, 1..=12, 1..=28));
    (is_surely_valid || temporal::to_calendar_date(date).is_some()).then_some(date)
}

/// The days from 1970-01-01 to a [valid](valid_date) date.
#[inline]
fn valid_day_number(date: i64) -> Option<i64> {
    temporal::to_calendar_date(date).map(temporal::calendar_day_number)
}

/// The microseconds from 1970-01-01 to a [valid](valid_instant) instant.
#[inline]
fn valid_epoch_micros(instant: i64) -> Option<i64> {
    Some(valid_day_number(instant.div_euclid(DAY))? * DAY + instant.rem_euclid(DAY))
}

/// Works like [`valid_day_number`], but takes a partly zero date for the last real day before it, as
/// OceanBase does for weeks and weekdays.
#[inline]
fn rough_day_number(date: i64) -> Option<i64> {
    valid_day_number(temporal::date_or_earlier(date))
}

/// The date that is `days` after 1970-01-01, if it is [valid](valid_date).
fn date_after_epoch(days: i64) -> Option<i64> {
    valid_date(temporal::date_from_day_number(days))
}

/// Returns `instant` if its date is [valid](valid_date).
fn valid_instant(instant: i64) -> Option<i64> {
    valid_date(instant.div_euclid(DAY))?;
    Some(instant)
}

/// Brings a time within the range of TIME, which is -838:59:59 to 838:59:59.
fn clamp_time(time: i64) -> i64 {
    time.clamp(-MAX_TIME, MAX_TIME)
}

/// Expands a year from 0 to 99 to one from 1970 to 2069, and leaves any other as it is.
fn full_year(year: i64) -> i64 {
    if (0..100).contains(&year) {
        temporal::four_digit_year(year)
    } else {
        year
    }
}

/// The English name of a date's month. The month 0 has none.
fn month_name(date: i64) -> Option<&'static str> {
    let (_, month, _) = temporal::split_date(date);
    Some(MONTHS[(month as usize).checked_sub(1)?])
}

/// The English name of a date's weekday. The zero date has none.
fn day_name(date: i64) -> Option<&'static str> {
    let weekday = week::day_of_week(rough_day_number(date)?);
    Some(WEEKDAYS[weekday as usize])
}

/// The number of a date within its year, from 1. It is 0 for the month 0, and the zero date has none.
fn day_of_year(date: i64) -> Option<i64> {
    let (year, _, _) = temporal::split_date(date);
    let new_year = valid_day_number(temporal::pack_date(year, 1, 1))?;
    Some(rough_day_number(date)? - new_year + 1)
}
