//! Dates and times as integers: the calendar, MySQL's many spellings, and printing.

use std::io::Write;

use chrono::{Datelike, NaiveDate};

/// Lengths in microseconds.
pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The time zone that a session starts in, as in OceanBase: +08:00.
pub const DEFAULT_ZONE: i64 = 8 * HOUR;

/// `0000-00-00`, held as the day before 0000-01-01 so that it sorts first.
pub const ZERO_DATE: i64 = -719_529;
pub const ZERO_DATETIME: i64 = ZERO_DATE * DAY;
/// 9999-12-31.
pub const MAX_DATE: i64 = 2_932_896;
/// 838:59:59.
pub const MAX_TIME: i64 = 839 * HOUR - SECOND;

const EPOCH_FROM_YEAR_ONE: i64 = 719_163;

/// The day number of a date that exists.
#[inline]
pub fn date(year: i64, month: i64, day: i64) -> Option<i64> {
    let year = (0..=9999).contains(&year).then_some(year as i32)?;
    NaiveDate::from_ymd_opt(year, month.try_into().ok()?, day.try_into().ok()?).map(day_number)
}

#[inline]
pub fn day_number(date: NaiveDate) -> i64 {
    i64::from(date.num_days_from_ce()) - EPOCH_FROM_YEAR_ONE
}

/// The calendar date of a day number; `None` for the zero date and beyond the range.
#[inline]
pub fn calendar(days: i64) -> Option<NaiveDate> {
    let days = (ZERO_DATE + 1..=MAX_DATE).contains(&days).then_some(days)?;
    NaiveDate::from_num_days_from_ce_opt((days + EPOCH_FROM_YEAR_ONE) as i32)
}

/// Year, month and day; zeros for the zero date.
#[inline]
pub fn civil(days: i64) -> (i64, i64, i64) {
    calendar(days).map_or((0, 0, 0), |d| {
        (d.year().into(), d.month().into(), d.day().into())
    })
}

/// Hours, minutes, seconds and microseconds of a length of time, without its sign.
pub fn clock(micros: i64) -> (i64, i64, i64, i64) {
    let micros = micros.saturating_abs();
    (
        micros / HOUR,
        micros / MINUTE % 60,
        micros / SECOND % 60,
        micros % SECOND,
    )
}

/// Rounds an instant to `digits` fractional digits.
pub fn round(micros: i64, digits: u8) -> i64 {
    let unit = 10_i64.pow(6 - u32::from(digits.min(6)));
    micros.saturating_add(unit / 2).div_euclid(unit) * unit
}

/// Reads `+08:00` or `UTC` as microseconds east of Greenwich.
pub fn parse_zone(text: &[u8]) -> Option<i64> {
    let [sign @ (b'+' | b'-'), rest @ ..] = text else {
        return (text.eq_ignore_ascii_case(b"UTC") || text.eq_ignore_ascii_case(b"GMT"))
            .then_some(0);
    };
    let (hours, minutes) = std::str::from_utf8(rest).ok()?.split_once(':')?;
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let offset = i64::from(hours) * HOUR + i64::from(minutes) * MINUTE;
    (minutes < 60 && offset <= 14 * HOUR).then_some(if *sign == b'-' { -offset } else { offset })
}

fn leading_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|c| c.is_ascii_digit()).count())
}

fn number(digits: &[u8]) -> i64 {
    digits
        .iter()
        .fold(0, |n, c| (n * 10 + i64::from(c - b'0')).min(1 << 50))
}

/// The microseconds of a leading `.123`, rounded, and the text after them.
fn fraction(text: &[u8]) -> (i64, &[u8]) {
    let Some((digits, rest)) = text.strip_prefix(b".").map(leading_digits) else {
        return (0, text);
    };
    let digits = &digits[..digits.len().min(7)];
    (
        (number(digits) * 10_i64.pow(7 - digits.len() as u32) + 5) / 10,
        rest,
    )
}

pub fn four_digit_year(year: i64) -> i64 {
    year + if year < 70 { 2000 } else { 1900 }
}

/// The usual case of [`parse_datetime`]: exactly `YYYY-MM-DD`, as a day number.
#[inline]
pub fn parse_plain_date(text: &[u8]) -> Option<i64> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else {
        return None;
    };
    let digits = [y0, y1, y2, y3, m0, m1, d0, d1].map(|c| i64::from(c.wrapping_sub(b'0')));
    let [y0, y1, y2, y3, m0, m1, d0, d1] = digits;
    let plain = digits.iter().all(|&digit| digit < 10);
    plain.then(|| {
        date(
            y0 * 1000 + y1 * 100 + y2 * 10 + y3,
            m0 * 10 + m1,
            d0 * 10 + d1,
        )
    })?
}

/// Reads the date that `text` starts with, and says whether a time came with it.
pub fn parse_datetime(text: &[u8]) -> Option<(i64, bool)> {
    scan_datetime(text).map(|(instant, timed, _)| (instant, timed))
}

/// As [`parse_datetime`], and gives the text that was left over. The parts may have any
/// punctuation between them, or words such as 年, or nothing.
pub fn scan_datetime(text: &[u8]) -> Option<(i64, bool, &[u8])> {
    let text = text.trim_ascii();
    let (first, mut rest) = leading_digits(text);
    let mut parts: Vec<&[u8]> = Vec::with_capacity(6);
    if first.len() > 4 {
        let (year, tail) = first.split_at(if matches!(first.len(), 8 | 14..) {
            4
        } else {
            2
        });
        parts.push(year);
        parts.extend(tail.chunks(2));
    } else {
        parts.push(first);
    }
    while parts.len() < 6 && !rest.is_empty() {
        let separates = |c: &&u8| {
            c.is_ascii_punctuation() || !c.is_ascii() || (parts.len() >= 3 && b" T".contains(c))
        };
        let (digits, tail) = leading_digits(&rest[rest.iter().take_while(separates).count()..]);
        if digits.is_empty() {
            break;
        }
        // A whole time may follow the date without separators.
        parts.extend(digits.chunks(if parts.len() == 3 && digits.len() == 6 {
            2
        } else {
            digits.len()
        }));
        rest = tail;
    }
    let (micros, rest) = fraction(rest);
    if first.is_empty() || !(3..=6).contains(&parts.len()) {
        return None;
    }
    let [year, month, day, hour, minute, second] =
        std::array::from_fn(|i| parts.get(i).map_or(0, |part| number(part)));
    if hour >= 24 || minute >= 60 || second >= 60 {
        return None;
    }
    let days = match (year, month, day) {
        (0, 0, 0) => ZERO_DATE,
        _ if parts[0].len() <= 2 => date(four_digit_year(year), month, day)?,
        _ => date(year, month, day)?,
    };
    let rest = if rest == b"Z" || rest == "日".as_bytes() {
        &[]
    } else {
        rest
    };
    let instant = days * DAY + hour * HOUR + minute * MINUTE + second * SECOND + micros;
    Some((instant, parts.len() > 3, rest))
}

/// Reads `[-][D ]H:M[:S][.f]`, `HHMMSS[.f]` or a datetime's time. It may exceed [`MAX_TIME`].
pub fn parse_time(text: &[u8]) -> Option<i64> {
    scan_time(text).map(|(time, _)| time)
}

/// As [`parse_time`], and gives the text that was left over.
pub fn scan_time(text: &[u8]) -> Option<(i64, &[u8])> {
    let text = text.trim_ascii();
    let (sign, unsigned) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
    let (mut first, mut rest) = leading_digits(unsigned);
    let dated = matches!(rest, [b'-' | b'/', ..]) && rest.contains(&b':');
    match scan_datetime(text).filter(|_| dated || first.len() >= 12 || !rest.is_ascii()) {
        Some((instant, true, rest)) => return Some((instant.rem_euclid(DAY), rest)),
        _ if dated => return None,
        _ => {}
    }
    let mut days = None;
    if let Some(tail) = rest
        .strip_prefix(b" ")
        .filter(|tail| tail.first().is_some_and(u8::is_ascii_digit))
    {
        days = Some(number(first));
        (first, rest) = leading_digits(tail.trim_ascii_start());
    }
    let mut parts = [number(first), 0, 0];
    if days.is_none() && !rest.starts_with(b":") {
        parts = [parts[0] / 10_000, parts[0] / 100 % 100, parts[0] % 100];
    }
    for part in &mut parts[1..] {
        if let Some((digits, tail)) = rest.strip_prefix(b":").map(leading_digits) {
            (*part, rest) = (number(digits), tail);
        }
    }
    let (micros, rest) = fraction(rest);
    let [hours, minutes, seconds] = parts;
    let hours = (days.unwrap_or(0) * 24 + hours).min(10_000);
    (!first.is_empty() && minutes < 60 && seconds < 60).then(|| {
        (
            sign * (hours * HOUR + minutes * MINUTE + seconds * SECOND + micros),
            rest,
        )
    })
}

/// Reads the number `YYYYMMDD` or `YYYYMMDDHHMMSS`, whose year may have two digits.
pub fn datetime_from_digits(digits: i64) -> Option<i64> {
    let width = [6, 8, 12, 14]
        .into_iter()
        .find(|&width| digits < 10_i64.pow(width))? as usize;
    parse_datetime(format!("{digits:0width$}").as_bytes()).map(|(instant, _)| instant)
}

/// The number `YYYYMMDD`.
pub fn date_digits(days: i64) -> i64 {
    let (year, month, day) = civil(days);
    year * 10_000 + month * 100 + day
}

/// The number `HHMMSS.ffffff`, times a million.
pub fn time_digits(micros: i64) -> i64 {
    let (hours, minutes, seconds, fraction) = clock(micros);
    micros.signum() * ((hours * 10_000 + minutes * 100 + seconds) * SECOND + fraction)
}

pub fn write_date(days: i64, out: &mut Vec<u8>) {
    let (year, month, day) = civil(days);
    let _ = write!(out, "{year:04}-{month:02}-{day:02}");
}

pub fn write_datetime(micros: i64, digits: u8, out: &mut Vec<u8>) {
    write_date(micros.div_euclid(DAY), out);
    out.push(b' ');
    write_time(micros.rem_euclid(DAY), digits, out);
}

pub fn write_time(micros: i64, digits: u8, out: &mut Vec<u8>) {
    let (hours, minutes, seconds, fraction) = clock(micros);
    let sign = if micros < 0 { "-" } else { "" };
    let _ = write!(
        out,
        "{sign}{hours:02}:{minutes:02}:{seconds:02}.{fraction:06}"
    );
    out.truncate(
        out.len()
            - if digits == 0 {
                7
            } else {
                6 - usize::from(digits.min(6))
            },
    );
}
