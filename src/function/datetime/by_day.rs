//! The vector forms of date functions.
//!
//! Consulting the calendar is slow, and a batch's thousands of rows usually fall on far fewer days. So
//! a function is computed once for each date from the batch's first to its last, and rows look it up.

use std::ops::RangeInclusive;

use super::unit::Interval;
use super::valid_day_number;
use crate::types::temporal::DAY;
use crate::vector::{Vector, simd_fold, simd_map, simd_map_pairs};

/// Stands in a table for a date for which the function has no result.
const NO_RESULT: i64 = i64::MIN;

/// Returns the dates from the first of `dates` to the last, unless they outnumber the rows.
pub fn span(dates: &[i64]) -> Option<RangeInclusive<i64>> {
    let (first, last) = simd_fold(dates, (i64::MAX, i64::MIN), |(first, last), date| {
        (first.min(date), last.max(date))
    });
    (last.abs_diff(first) < dates.len() as u64).then_some(first..=last)
}

pub fn dates_of(instants: &[i64]) -> Vec<i64> {
    simd_map(instants, |instant| instant.div_euclid(DAY))
}

/// Returns the result of `function` for each of `dates`, unless it has none for one of them.
fn look_up(dates: &[i64], function: impl Fn(i64) -> Option<i64>) -> Option<Vec<i64>> {
    let span = span(dates)?;
    let first = *span.start();
    let table: Vec<i64> = span
        .map(|date| function(date).unwrap_or(NO_RESULT))
        .collect();
    let results = simd_map(dates, |date| table[(date - first) as usize]);
    (!results.contains(&NO_RESULT)).then_some(results)
}

/// The vector form of DATEDIFF.
pub fn days_between(later: &[i64], earlier: &[i64]) -> Option<Vector> {
    let later = look_up(later, valid_day_number)?;
    let earlier = look_up(earlier, valid_day_number)?;
    Some(Vector::from_i64s(simd_map_pairs(
        &later,
        &earlier,
        |a, b| a - b,
    )))
}

/// The vector form of [`Interval::add_to`].
pub fn add_to_instants(instants: &[i64], interval: Interval) -> Option<Vector> {
    // Split the interval into whole days or months, and a part of a day.
    let (whole, part) = match interval {
        Interval::Months(_) => (interval, 0),
        Interval::Micros(micros) => {
            let part = micros.rem_euclid(DAY);
            (Interval::Micros(micros.checked_sub(part)?), part)
        }
    };

    // The part may carry a row past midnight. So each date has two places in the table, and the
    // second is for the day after the one that it is moved to.
    let places = simd_map(instants, |instant| {
        2 * instant.div_euclid(DAY) + i64::from(instant.rem_euclid(DAY) + part >= DAY)
    });
    let starts = look_up(&places, |place| {
        let midnight = whole.add_to(place.div_euclid(2).checked_mul(DAY)?)?;
        if place % 2 == 0 {
            Some(midnight)
        } else {
            Some(Interval::Micros(DAY).add_to(midnight)? - DAY)
        }
    })?;
    Some(Vector::from_i64s(simd_map_pairs(
        &starts,
        instants,
        |start, instant| start + instant.rem_euclid(DAY) + part,
    )))
}
