//! What pruning must know about the gaps between the days of the calendar.
//!
//! Dates are [packed](crate::types::temporal), so an interval of them also spans numbers that are
//! no day. Some of those are partly zero dates, which a DATE or a DATETIME may hold, and for which
//! many functions are NULL. The others, such as February 30, are in no table.

use crate::types::temporal::{self, ZERO_DATE, units_per_day};
use crate::types::{Type, Value};

/// A way to move among the values of a type.
#[derive(Clone, Copy)]
pub enum Step {
    Down,
    Up,
}

/// The date of `value`, if its type has one.
pub fn date_of(value: &Value, ty: Type) -> Option<i64> {
    if !ty.has_date() {
        return None;
    }
    let value = i64::try_from(value.as_i128()?).ok()?;
    Some(value.div_euclid(units_per_day(ty)))
}

/// Whether a column of type `ty` can hold a partly zero date.
pub fn allows_partly_zero(ty: Type) -> bool {
    matches!(ty, Type::Date | Type::DateTime(_))
}

/// Whether a column of type `ty` can hold `value`, as far as its date goes.
pub fn is_storable(value: &Value, ty: Type) -> bool {
    date_of(value, ty).is_none_or(|date| {
        temporal::day_number(date).is_some()
            || (allows_partly_zero(ty) && temporal::is_partly_zero(date))
    })
}

/// If `value` lies in a gap, returns the nearest value of the day before or after it.
pub fn step_through_gap(value: &Value, ty: Type, step: Step) -> Option<Value> {
    let date = date_of(value, ty)?;
    if temporal::day_number(date).is_some() {
        return None;
    }
    let day = units_per_day(ty);
    Some(Value::int(match step {
        Step::Down => date * day - 1,
        Step::Up => (date + 1) * day,
    }))
}

/// Whether any date from `first` to `last` is partly zero. Every month starts with such a date, so
/// the search is short.
pub fn spans_partly_zero(first: i64, last: i64) -> bool {
    (first.max(ZERO_DATE)..=last).any(temporal::is_partly_zero)
}
