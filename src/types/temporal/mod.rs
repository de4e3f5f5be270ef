//! Dates and times as integers.
//!
//! A *date* is its year, month and day packed into one number, as if every year had 13 months of 32
//! days, each counted from 0. That leaves room for MySQL's *partly zero* dates, such as 1990-06-00,
//! and the numbers sort as the dates do. Years count from 1970, so that the usual dates fit 16 bits.
//!
//! ```text
//! date     1990-05-31   1990-06-00   1990-06-01   ...   1990-06-30   (unused)   1990-07-00
//! number      8511         8512         8513               8542        8543        8544
//! ```
//!
//! A DATETIME or a TIMESTAMP is an *instant*: its date times [`DAY`], plus its time of day in
//! microseconds. A TIME is a signed number of microseconds.
//!
//! Dates and instants can be compared, but not added to or subtracted. `linear` converts them to
//! counts since 1970 for that. `parse` reads the many forms that MySQL accepts, and `format` turns
//! values into text and into numbers such as 20250131.

mod format;
mod linear;
mod parse;

use chrono::NaiveDate;

use super::Type;

pub use format::{date_digits, time_digits, write_date, write_datetime, write_time};
pub use linear::{
    calendar_day_number, date_from_day_number, date_or_earlier, day_number, epoch_micros,
    instant_from_epoch_micros, shift,
};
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

/// MySQL's zero date, `0000-00-00`, which sorts first.
pub const ZERO_DATE: i64 = pack_date(0, 0, 0);
/// The instant `0000-00-00 00:00:00`.
pub const ZERO_DATETIME: i64 = ZERO_DATE * DAY;
/// The last date, 9999-12-31.
pub const MAX_DATE: i64 = pack_date(9999, 12, 31);
/// The greatest TIME, 838:59:59.
pub const MAX_TIME: i64 = 839 * HOUR - SECOND;

/// The most digits in a fraction of a second.
const FRACTION_DIGITS: u8 = 6;

/// The year from which packed dates count.
const BASE_YEAR: i64 = 1970;
/// The numbers that a packed year has for its months, and that a packed month has for its days.
const MONTH_SLOTS: i64 = 13;
const DAY_SLOTS: i64 = 32;

/// Returns how many values of a type with a date make one day.
pub fn units_per_day(ty: Type) -> i64 {
    if ty == Type::Date { 1 } else { DAY }
}

/// Packs a month from 0 to 12 and a day from 0 to 31 with their year. The date need not exist.
#[inline]
pub const fn pack_date(year: i64, month: i64, day: i64) -> i64 {
    ((year - BASE_YEAR) * MONTH_SLOTS + month) * DAY_SLOTS + day
}

/// Returns the year, month and day of a date.
#[inline]
pub fn split_date(date: i64) -> (i64, i64, i64) {
    let months = date.div_euclid(DAY_SLOTS);
    let year = months.div_euclid(MONTH_SLOTS) + BASE_YEAR;
    let month = months.rem_euclid(MONTH_SLOTS);
    (year, month, date.rem_euclid(DAY_SLOTS))
}

/// Returns the date with these parts, if it is a day of the calendar in the years 0 to 9999.
#[inline]
pub fn date_from_ymd(year: i64, month: i64, day: i64) -> Option<i64> {
    calendar_date(year, month, day)?;
    Some(pack_date(year, month, day))
}

/// Works like [`date_from_ymd`], but also accepts a month or a day of 0.
pub fn date_allowing_zeros(year: i64, month: i64, day: i64) -> Option<i64> {
    // January stands in for the month 0, since it has every day.
    calendar_date(year, month.max(1), day.max(1))?;
    Some(pack_date(year, month, day))
}

/// Returns whether a date has a month or a day of 0, and yet is not the zero date.
#[inline]
pub fn is_partly_zero(date: i64) -> bool {
    let (_, month, day) = split_date(date);
    (month == 0 || day == 0) && date != ZERO_DATE
}

/// Returns a date's day of the calendar, or `None` if it is wholly or partly zero, or out of range.
#[inline]
pub fn to_calendar_date(date: i64) -> Option<NaiveDate> {
    let (year, month, day) = split_date(date);
    calendar_date(year, month, day)
}

#[inline]
fn calendar_date(year: i64, month: i64, day: i64) -> Option<NaiveDate> {
    if !(0..=9999).contains(&year) {
        return None;
    }
    NaiveDate::from_ymd_opt(year as i32, month.try_into().ok()?, day.try_into().ok()?)
}

/// Returns the hours, minutes, seconds and microseconds of a TIME, without its sign.
pub fn split_time(micros: i64) -> (i64, i64, i64, i64) {
    let micros = micros.saturating_abs();
    let hours = micros / HOUR;
    let minutes = micros / MINUTE % 60;
    let seconds = micros / SECOND % 60;
    (hours, minutes, seconds, micros % SECOND)
}

/// Rounds a time to `digits` fractional digits. A half goes to the later time.
pub fn round(micros: i64, digits: u8) -> i64 {
    let dropped_digits = FRACTION_DIGITS.saturating_sub(digits);
    let unit = 10_i64.pow(dropped_digits.into());
    micros.saturating_add(unit / 2).div_euclid(unit) * unit
}

/// Rounds an instant to `digits` fractional digits, which may carry it into the next day.
pub fn round_instant(instant: i64, digits: u8) -> i64 {
    let time = instant.rem_euclid(DAY);
    shift(instant, round(time, digits) - time)
}

/// Expands a two-digit year to one from 1970 to 2069.
pub fn four_digit_year(year: i64) -> i64 {
    if year < 70 { 2000 + year } else { 1900 + year }
}
