//! Date and time functions. A text that spells no date gives NULL.

pub mod arithmetic;
pub mod clock;
pub mod format;
pub mod parse;
pub mod parts;
mod unit;
mod week;

use crate::expr::Expr;
use crate::types::Type;
use crate::types::temporal::{self, DAY, MAX_DATE, MAX_TIME, ZERO_DATE};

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

/// The fractional digits that a value of this type may have as a time or a number of seconds.
fn fraction_digits(ty: Type) -> u8 {
    match ty {
        _ if ty.is_string() => 6,
        Type::Float { scale: None, .. } => 6,
        _ => ty.scale().min(6),
    }
}

/// Seconds as a whole number of microseconds.
fn into_micros(seconds: Expr) -> Expr {
    seconds.cast(Type::decimal(20, 6))
}

/// A day number, unless it is the zero date or beyond the calendar.
fn real_date(days: i64) -> Option<i64> {
    (ZERO_DATE + 1..=MAX_DATE).contains(&days).then_some(days)
}

fn real_instant(micros: i64) -> Option<i64> {
    real_date(micros.div_euclid(DAY)).map(|_| micros)
}

fn clamp_time(micros: i64) -> i64 {
    micros.clamp(-MAX_TIME, MAX_TIME)
}

/// The name of a date's month; none for the zero date.
fn month_name(days: i64) -> Option<&'static str> {
    real_date(days).map(|days| MONTHS[temporal::civil(days).1 as usize - 1])
}

fn day_name(days: i64) -> Option<&'static str> {
    real_date(days).map(|days| WEEKDAYS[week::day_of_week(days) as usize])
}

fn day_of_year(days: i64) -> Option<i64> {
    temporal::calendar(days).map(|date| chrono::Datelike::ordinal(&date).into())
}
