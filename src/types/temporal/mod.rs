//! Dates and times as integers.
//!
//! A date is a *day number*, which counts days since 1970-01-01. A DATETIME or a TIMESTAMP is an
//! *instant*, which counts microseconds since the start of that day. A TIME is a signed number of
//! microseconds. This file has the calendar, `parse` reads the many forms that MySQL accepts, and
//! `format` turns values into text and into numbers such as 20250131.

mod format;
mod parse;

use chrono::{Datelike, NaiveDate};

pub use format::{date_digits, time_digits, write_date, write_datetime, write_time};
pub use parse::{
    datetime_from_digits, parse_datetime, parse_plain_date, parse_time, parse_zone, scan_datetime,
    scan_time,
};

/// The microseconds in a second. The longer units below are also in microseconds.
pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The time zone that a session starts in. It is +08:00, as in OceanBase.
pub const DEFAULT_ZONE: i64 = 8 * HOUR;

/// MySQL's zero date, `0000-00-00`. It is held as the day before 0000-01-01 so that it sorts first.
pub const ZERO_DATE: i64 = -719_529;
/// The instant `0000-00-00 00:00:00`.
pub const ZERO_DATETIME: i64 = ZERO_DATE * DAY;
/// The last date, 9999-12-31.
pub const MAX_DATE: i64 = 2_932_896;
/// The greatest TIME, 838:59:59.
pub const MAX_TIME: i64 = 839 * HOUR - SECOND;

/// The most digits in a fraction of a second.
const FRACTION_DIGITS: u8 = 6;

/// The number that `chrono` gives to 1970-01-01, when it counts 0001-01-01 as day 1.
const EPOCH_DAYS_FROM_CE: i64 = 719_163;

/// Returns the day number of a date, if the date exists and its year is from 0 to 9999.
#[inline]
pub fn day_number_from_ymd(year: i64, month: i64, day: i64) -> Option<i64> {
    if !(0..=9999).contains(&year) {
        return None;
    }
    let month = month.try_into().ok()?;
    let day = day.try_into().ok()?;
    NaiveDate::from_ymd_opt(year as i32, month, day).map(day_number)
}

#[inline]
pub fn day_number(date: NaiveDate) -> i64 {
    i64::from(date.num_days_from_ce()) - EPOCH_DAYS_FROM_CE
}

/// Returns the calendar date of a day number, or `None` if it is the zero date or out of range.
#[inline]
pub fn to_calendar_date(days: i64) -> Option<NaiveDate> {
    if !(ZERO_DATE + 1..=MAX_DATE).contains(&days) {
        return None;
    }
    NaiveDate::from_num_days_from_ce_opt((days + EPOCH_DAYS_FROM_CE) as i32)
}

/// Returns the year, month and day of a day number. They are all 0 if it has no calendar date.
#[inline]
pub fn split_date(days: i64) -> (i64, i64, i64) {
    match to_calendar_date(days) {
        Some(date) => (date.year().into(), date.month().into(), date.day().into()),
        None => (0, 0, 0),
    }
}

/// Returns the hours, minutes, seconds and microseconds of a TIME, without its sign.
pub fn split_time(micros: i64) -> (i64, i64, i64, i64) {
    let micros = micros.saturating_abs();
    let hours = micros / HOUR;
    let minutes = micros / MINUTE % 60;
    let seconds = micros / SECOND % 60;
    (hours, minutes, seconds, micros % SECOND)
}

/// Rounds an instant to `digits` fractional digits. A half goes to the later instant.
pub fn round(micros: i64, digits: u8) -> i64 {
    let dropped_digits = FRACTION_DIGITS.saturating_sub(digits);
    let unit = 10_i64.pow(dropped_digits.into());
    micros.saturating_add(unit / 2).div_euclid(unit) * unit
}

/// Expands a two-digit year to one from 1970 to 2069.
pub fn four_digit_year(year: i64) -> i64 {
    if year < 70 { 2000 + year } else { 1900 + year }
}
