//! Reading dates, times and time zones from text, as leniently as MySQL does.
//!
//! `2025-01-31 09:05:00`, `25/1/31T9.5`, `20250131090500` and `2025年1月31日 090500` are all the
//! same instant. Each `scan_` function also returns the text that it left unread, and the `parse_`
//! function of the same name ignores that text.

use super::{
    DAY, HOUR, MINUTE, SECOND, ZERO_DATE, date_allowing_zeros, date_from_ymd, four_digit_year,
    shift,
};
use crate::types::number::{saturating_value, split_digits};

/// A date has a year, a month and a day. A datetime adds an hour, a minute and a second.
const DATE_FIELDS: usize = 3;
const DATETIME_FIELDS: usize = 6;

/// A greater field reads as this value, so that arithmetic on it cannot overflow.
const MAX_FIELD: i64 = 1 << 50;

/// A TIME with more hours reads as having this many, which is still far out of range.
const MAX_HOURS: i64 = 10_000;

const MAX_ZONE_OFFSET: i64 = 14 * HOUR;

/// Reads a time zone as microseconds east of Greenwich. It accepts `UTC`, `GMT`, and offsets such
/// as `+08:00`.
pub fn parse_zone(text: &[u8]) -> Option<i64> {
    if text.eq_ignore_ascii_case(b"UTC") || text.eq_ignore_ascii_case(b"GMT") {
        return Some(0);
    }

    let [sign @ (b'+' | b'-'), rest @ ..] = text else {
        return None;
    };
    let (hours, minutes) = std::str::from_utf8(rest).ok()?.split_once(':')?;
    let hours: u8 = hours.parse().ok()?;
    let minutes: u8 = minutes.parse().ok()?;
    let offset = i64::from(hours) * HOUR + i64::from(minutes) * MINUTE;
    if minutes >= 60 || offset > MAX_ZONE_OFFSET {
        return None;
    }
    Some(if *sign == b'-' { -offset } else { offset })
}

/// A fast path for [`parse_datetime`]. It reads a day of the calendar as exactly `YYYY-MM-DD`.
#[inline]
pub fn parse_plain_date(text: &[u8]) -> Option<i64> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else {
        return None;
    };
    let digits = [y0, y1, y2, y3, m0, m1, d0, d1].map(|byte| i64::from(byte.wrapping_sub(b'0')));
    if !digits.iter().all(|&digit| digit < 10) {
        return None;
    }

    let [y0, y1, y2, y3, m0, m1, d0, d1] = digits;
    let year = y0 * 1000 + y1 * 100 + y2 * 10 + y3;
    date_from_ymd(year, m0 * 10 + m1, d0 * 10 + d1)
}

/// Reads the date or datetime that `text` starts with. It returns the instant, and whether the text
/// had a time of day. The month or the day may be 0.
pub fn parse_datetime(text: &[u8]) -> Option<(i64, bool)> {
    let (instant, has_time, _) = scan_datetime(text)?;
    Some((instant, has_time))
}

/// Works like [`parse_datetime`], and also returns the text that it left unread.
pub fn scan_datetime(text: &[u8]) -> Option<(i64, bool, &[u8])> {
    let (fields, rest) = split_datetime_fields(text.trim_ascii());
    let (micros, rest) = split_fraction(rest);
    if !(DATE_FIELDS..=DATETIME_FIELDS).contains(&fields.len()) || fields[0].is_empty() {
        return None;
    }

    // The fields of the time that are missing read as 0.
    let [year, month, day, hour, minute, second] =
        std::array::from_fn(|index| fields.get(index).map_or(0, |digits| field_value(digits)));
    if hour >= 24 || minute >= 60 || second >= 60 {
        return None;
    }
    let date = if year == 0 && month == 0 && day == 0 {
        ZERO_DATE
    } else if fields[0].len() <= 2 {
        date_allowing_zeros(four_digit_year(year), month, day)?
    } else {
        date_allowing_zeros(year, month, day)?
    };
    let time = hour * HOUR + minute * MINUTE + second * SECOND + micros;
    let instant = shift(date * DAY, time);

    // A final `Z` (for UTC) or `日` (for "day") counts as read, and changes nothing.
    let is_known_suffix = rest == b"Z" || rest == "日".as_bytes();
    let rest = if is_known_suffix { &[] } else { rest };
    Some((instant, fields.len() > DATE_FIELDS, rest))
}

/// Returns the digits of each field of a datetime, from the year on, and the text after them.
/// Fields may be separated by any punctuation, by words such as 年, or by nothing.
fn split_datetime_fields(text: &[u8]) -> (Vec<&[u8]>, &[u8]) {
    let mut fields = Vec::with_capacity(DATETIME_FIELDS);

    // A run of digits that is too long for a year holds several fields. Its length tells whether
    // the year has four digits, as in `YYYYMMDD` and `YYYYMMDDHHMMSS`, or two.
    let (first, mut rest) = split_digits(text);
    if first.len() > 4 {
        let year_digits = if matches!(first.len(), 8 | 14..) {
            4
        } else {
            2
        };
        let (year, others) = first.split_at(year_digits);
        fields.push(year);
        fields.extend(others.chunks(2));
    } else {
        fields.push(first);
    }

    // Each further field follows a separator. A space or a `T` is one only after the whole date.
    while fields.len() < DATETIME_FIELDS && !rest.is_empty() {
        let has_date = fields.len() >= DATE_FIELDS;
        let is_separator = |byte: u8| {
            byte.is_ascii_punctuation() || !byte.is_ascii() || (has_date && b" T".contains(&byte))
        };
        let separators = rest.iter().take_while(|&&byte| is_separator(byte)).count();
        let (digits, after_digits) = split_digits(&rest[separators..]);
        if digits.is_empty() {
            break;
        }

        // The date may be followed by a whole time without separators, as `HHMMSS`.
        if fields.len() == DATE_FIELDS && digits.len() == 6 {
            fields.extend(digits.chunks(2));
        } else {
            fields.push(digits);
        }
        rest = after_digits;
    }
    (fields, rest)
}

/// Reads the number `YYYYMMDD` or `YYYYMMDDHHMMSS` as an instant. The year may have two digits.
pub fn datetime_from_digits(digits: i64) -> Option<i64> {
    // Apart from the zero date, the least such number is 101, for 2000-01-01.
    if (1..=100).contains(&digits) {
        return None;
    }

    // A number has no leading zeros, so it is padded to the shortest form that can hold it.
    let width = [6, 8, 12, 14]
        .into_iter()
        .find(|&width| digits < 10_i64.pow(width))? as usize;
    let (instant, _) = parse_datetime(format!("{digits:0width$}").as_bytes())?;
    Some(instant)
}

/// Reads a TIME from `[-][D ]H:M[:S][.f]`, from `[-]HHMMSS[.f]`, or from a whole datetime. The
/// result may exceed [`MAX_TIME`](super::MAX_TIME).
pub fn parse_time(text: &[u8]) -> Option<i64> {
    let (time, _) = scan_time(text)?;
    Some(time)
}

/// Works like [`parse_time`], and also returns the text that it left unread.
pub fn scan_time(text: &[u8]) -> Option<(i64, &[u8])> {
    let text = text.trim_ascii();
    let (sign, unsigned) = match text {
        [b'-', rest @ ..] => (-1, rest),
        _ => (1, text),
    };

    // A text that looks like a datetime gives its time of day. Twelve digits are `YYMMDDHHMMSS`.
    let (first, rest) = split_digits(unsigned);
    let has_date = matches!(rest, [b'-' | b'/', ..]) && rest.contains(&b':');
    let may_be_datetime = has_date || first.len() >= 12 || !rest.is_ascii();
    if may_be_datetime
        && let Some((instant, has_time, rest)) = scan_datetime(text)
        && has_time
    {
        return Some((instant.rem_euclid(DAY), rest));
    }
    if has_date {
        return None;
    }

    let (micros, rest) = scan_duration(unsigned)?;
    Some((sign * micros, rest))
}

/// Reads `[D ]H:M[:S][.f]` or `HHMMSS[.f]` as microseconds, and returns the text after it.
fn scan_duration(text: &[u8]) -> Option<(i64, &[u8])> {
    // The first number counts days if a space and another number follow it.
    let (first, rest) = split_digits(text);
    let has_days = matches!(rest, [b' ', b'0'..=b'9', ..]);
    let days = if has_days { field_value(first) } else { 0 };
    let (leading, mut rest) = if has_days {
        split_digits(&rest[1..])
    } else {
        (first, rest)
    };
    if leading.is_empty() {
        return None;
    }

    // A lone number is `HHMMSS`, aligned on the right, so `130` is 00:01:30. Otherwise the leading
    // number is the hours, and the minutes and seconds each follow a colon.
    let value = field_value(leading);
    let mut fields = if has_days || rest.starts_with(b":") {
        [value, 0, 0]
    } else {
        [value / 10_000, value / 100 % 100, value % 100]
    };
    for field in &mut fields[1..] {
        if let Some(after_colon) = rest.strip_prefix(b":") {
            let (digits, after_digits) = split_digits(after_colon);
            *field = field_value(digits);
            rest = after_digits;
        }
    }
    let (micros, rest) = split_fraction(rest);

    let [hours, minutes, seconds] = fields;
    if minutes >= 60 || seconds >= 60 {
        return None;
    }
    let hours = (days * 24 + hours).min(MAX_HOURS);
    let total = hours * HOUR + minutes * MINUTE + seconds * SECOND + micros;
    Some((total, rest))
}

fn field_value(digits: &[u8]) -> i64 {
    saturating_value(digits, MAX_FIELD)
}

/// Returns a leading fraction such as `.123` in microseconds, and the text after it.
fn split_fraction(text: &[u8]) -> (i64, &[u8]) {
    let Some(after_point) = text.strip_prefix(b".") else {
        return (0, text);
    };
    let (digits, rest) = split_digits(after_point);

    // Read seven digits, and round by the last.
    let digits = &digits[..digits.len().min(7)];
    let tenths_of_micros = field_value(digits) * 10_i64.pow(7 - digits.len() as u32);
    ((tenths_of_micros + 5) / 10, rest)
}
