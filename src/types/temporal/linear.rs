//! Converts packed dates and instants to and from counts since 1970-01-01, which have no gaps.
//!
//! Arithmetic needs those counts, and other programs and the database file use them. The zero date
//! counts as the day before 0000-01-01. A partly zero date has no count.
//!
//! The conversions also work a little outside the years 0 to 9999, because moving a TIMESTAMP to UTC
//! can take it there.

use chrono::{Datelike, NaiveDate};

use super::{DAY, ZERO_DATE, pack_date, split_date};

/// The day number of the zero date.
const ZERO_DAY_NUMBER: i64 = -719_529;

/// A day number that is far beyond the year 9999. Any greater one is read as this.
const LAST_DAY_NUMBER: i64 = 10_000_000;

/// The number that `chrono` gives to 1970-01-01, when it counts 0001-01-01 as day 1.
const EPOCH_DAYS_FROM_CE: i64 = 719_163;

/// Returns the days from 1970-01-01 to a date, or `None` if it is partly zero or does not exist.
#[inline]
pub fn day_number(date: i64) -> Option<i64> {
    if date <= ZERO_DATE {
        return Some(date - ZERO_DATE + ZERO_DAY_NUMBER);
    }
    let (year, month, day) = split_date(date);
    let date = NaiveDate::from_ymd_opt(year.try_into().ok()?, month as u32, day as u32)?;
    Some(calendar_day_number(date))
}

/// Returns the days from 1970-01-01 to a day of the calendar.
#[inline]
pub fn calendar_day_number(date: NaiveDate) -> i64 {
    i64::from(date.num_days_from_ce()) - EPOCH_DAYS_FROM_CE
}

/// Returns the date that is `days` after 1970-01-01. The caller must check that it is in range.
#[inline]
pub fn date_from_day_number(days: i64) -> i64 {
    if days <= ZERO_DAY_NUMBER {
        return days.max(-LAST_DAY_NUMBER) - ZERO_DAY_NUMBER + ZERO_DATE;
    }
    let days_from_ce = days.min(LAST_DAY_NUMBER) + EPOCH_DAYS_FROM_CE;
    let date = NaiveDate::from_num_days_from_ce_opt(days_from_ce as i32)
        .expect("chrono's calendar goes beyond the last day number");
    pack_date(date.year().into(), date.month().into(), date.day().into())
}

/// Returns the microseconds from 1970-01-01 to an instant, if its date has a [`day_number`].
#[inline]
pub fn epoch_micros(instant: i64) -> Option<i64> {
    let midnight = day_number(instant.div_euclid(DAY))?.checked_mul(DAY)?;
    midnight.checked_add(instant.rem_euclid(DAY))
}

/// Returns the instant that is `micros` after 1970-01-01. The caller must check that it is in range.
#[inline]
pub fn instant_from_epoch_micros(micros: i64) -> i64 {
    date_from_day_number(micros.div_euclid(DAY)) * DAY + micros.rem_euclid(DAY)
}

/// Moves an instant by `micros`. The caller must check that the result is in range.
///
/// A partly zero date has no neighbours on the calendar, so its day is simply counted on.
#[inline]
pub fn shift(instant: i64, micros: i64) -> i64 {
    let time = instant.rem_euclid(DAY).saturating_add(micros);
    if !(0..DAY).contains(&time)
        && let Some(start) = epoch_micros(instant)
    {
        return instant_from_epoch_micros(start.saturating_add(micros));
    }
    instant.saturating_add(micros)
}

/// Returns the last date up to `date` that has a [`day_number`]. For 1990-06-00, that is 1990-05-31.
#[inline]
pub fn date_or_earlier(mut date: i64) -> i64 {
    while day_number(date).is_none() {
        date -= 1;
    }
    date
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::temporal::MAX_DATE;

    #[test]
    fn every_day_converts_both_ways_and_keeps_its_order() {
        let last = day_number(MAX_DATE).unwrap();
        assert_eq!(last, 2_932_896);
        for days in ZERO_DAY_NUMBER - 2..last + 2 {
            let date = date_from_day_number(days);
            assert_eq!(day_number(date), Some(days));
            assert!(date < date_from_day_number(days + 1));
        }
    }
}
