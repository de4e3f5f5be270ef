//! Dates and times as people and spreadsheets write them.
//!
//! These parsers are stricter than a cast, which takes almost any digits for a date, and they know
//! more ways of writing one. Each returns `None` for text that it does not recognise.

use chrono::{Month, Weekday};

use super::numbers::split_digits;
use crate::types::temporal::{self, DAY, HOUR, MAX_DATE, MINUTE, SECOND, ZERO_DATE};

const ISO_DATE_LENGTH: usize = "YYYY-MM-DD".len();

/// A time that is longer than this has seconds, or AM or PM.
const HOURS_AND_MINUTES_LENGTH: usize = "HH:MM".len();

const MICROSECOND_DIGITS: usize = 6;

/// How to read a date that does not show the order of its parts, such as `03/04/05`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    YearMonthDay,
    DayMonthYear,
    MonthDayYear,
}

/// A date, a time of day, or both.
pub struct TemporalValue {
    /// The instant, or the microseconds since midnight if there is no date.
    pub micros: i64,
    /// How many digits its fraction of a second has, up to six.
    pub fractional_digits: usize,
    /// Whether it was written with a time of day.
    pub has_time: bool,
}

/// Parses a date with an optional time of day. One that has a time zone is converted to UTC.
#[inline]
pub fn parse_date(text: &[u8], order: DateOrder) -> Option<TemporalValue> {
    let (date, rest) = read_iso_date(text).or_else(|| read_with_weekday(text, order))?;
    let time_text = match rest {
        [] => {
            return Some(TemporalValue {
                micros: date * DAY,
                fractional_digits: 0,
                has_time: false,
            });
        }
        [b'T' | b't' | b' ' | b',', time_text @ ..] => time_text.trim_ascii_start(),
        _ => return None,
    };

    // Converting to UTC can move a value out of DATETIME's range.
    let (time, zone_text) = read_time_of_day(time_text)?;
    let zone = parse_zone(zone_text.trim_ascii_start())?;
    let micros = temporal::shift(date * DAY, time.micros - zone);
    let valid = (ZERO_DATE + 1) * DAY..(MAX_DATE + 1) * DAY;
    if !valid.contains(&micros) {
        return None;
    }
    Some(TemporalValue { micros, ..time })
}

/// Parses a time of day. It must have seconds, or AM or PM, because `2:10` could as well be a score
/// or a duration.
pub fn parse_time(text: &[u8]) -> Option<TemporalValue> {
    let (time, rest) = read_time_of_day(text)?;
    (rest.is_empty() && text.len() > HOURS_AND_MINUTES_LENGTH).then_some(time)
}

/// The fast path for `YYYY-MM-DD`. Returns the date and the rest of `text`.
#[inline]
fn read_iso_date(text: &[u8]) -> Option<(i64, &[u8])> {
    let (date, rest) = text.split_at_checked(ISO_DATE_LENGTH)?;
    Some((temporal::parse_plain_date(date)?, rest))
}

/// Like [`read_any_date`], but the date may follow its day of the week, as in `Wed, 25 Dec 2024`. That
/// day must be the right one.
fn read_with_weekday(text: &[u8], order: DateOrder) -> Option<(i64, &[u8])> {
    let (word, after_word) = split_while(text, u8::is_ascii_alphabetic);
    let Ok(weekday) = std::str::from_utf8(word).ok()?.parse::<Weekday>() else {
        return read_any_date(text, order);
    };
    let (_, date_text) = split_while(after_word, |byte| b" ,.".contains(byte));
    let (date, rest) = read_any_date(date_text, order)?;
    let days = temporal::day_number(date)?;

    // Day 0, 1970-01-01, was a Thursday.
    let days_since_thursday = i64::from(weekday.days_since(Weekday::Thu));
    (days.rem_euclid(7) == days_since_thursday).then_some((date, rest))
}

/// Parses a year of four digits that ordinary data may have, from 1900 to 2099.
pub fn parse_likely_year(text: &[u8]) -> Option<i64> {
    let [b'1' | b'2', _, _, _] = text else {
        return None;
    };
    let year = parse_small_number(&text[..2])? * 100 + parse_small_number(&text[2..])?;
    (1900..2100).contains(&year).then_some(year)
}

/// Whether `text` could be a date written as `YYYYMMDD`.
pub fn is_compact_date(text: &[u8]) -> bool {
    let date = || {
        let year = parse_likely_year(&text[..4])?;
        let month = parse_small_number(&text[4..6])?;
        temporal::date_from_ymd(year, month, parse_small_number(&text[6..])?)
    };
    text.len() == "YYYYMMDD".len() && date().is_some()
}

/// Reads the date that `text` starts with. Returns it and the rest of `text`.
fn read_any_date(text: &[u8], order: DateOrder) -> Option<(i64, &[u8])> {
    let (tokens, mut rest) = DateTokens::read(text);
    let parts = if let Some(parts) = tokens.with_month_name() {
        parts
    } else if tokens.first_gap == "年".as_bytes() && tokens.second_gap == "月".as_bytes() {
        rest = rest.strip_prefix("日".as_bytes())?;
        tokens.in_order(DateOrder::YearMonthDay)?
    } else {
        tokens.in_order(tokens.numeric_order(order)?)?
    };
    Some((parts.date()?, rest))
}

/// Three words and what lies between them, which may be a date.
struct DateTokens<'a> {
    first: &'a [u8],
    first_gap: &'a [u8],
    second: &'a [u8],
    second_gap: &'a [u8],
    /// Only digits, so that the `T` before a time is not part of it.
    third: &'a [u8],
}

/// The parts of a date, once it is known which is which.
struct DateParts<'a> {
    year: &'a [u8],
    month: i64,
    day: &'a [u8],
}

impl<'a> DateTokens<'a> {
    /// Splits the tokens from the start of `text`, and returns them with the rest.
    fn read(text: &'a [u8]) -> (Self, &'a [u8]) {
        let is_gap = |byte: &u8| !byte.is_ascii_alphanumeric();
        let (first, rest) = split_while(text, u8::is_ascii_alphanumeric);
        let (first_gap, rest) = split_while(rest, is_gap);
        let (second, rest) = split_while(rest, u8::is_ascii_alphanumeric);
        let (second_gap, rest) = split_while(rest, is_gap);
        let (third, rest) = split_digits(rest);
        let tokens = Self {
            first,
            first_gap,
            second,
            second_gap,
            third,
        };
        (tokens, rest)
    }

    /// Reads a date that names its month in English: `December 25, 2024`, `2024-Dec-25` or
    /// `25-DEC-24`.
    fn with_month_name(&self) -> Option<DateParts<'a>> {
        let is_punctuation =
            |gap: &[u8]| gap.len() <= 2 && gap.iter().all(|byte| b" -/.,".contains(byte));
        if !is_punctuation(self.first_gap) || !is_punctuation(self.second_gap) {
            return None;
        }

        let parts = |year, month, day| Some(DateParts { year, month, day });
        if let Some(month) = parse_month_name(self.first) {
            return parts(self.third, month, self.second);
        }
        let month = parse_month_name(self.second)?;
        if self.first.len() == 4 {
            parts(self.first, month, self.third)
        } else {
            parts(self.third, month, self.first)
        }
    }

    /// The order of a date that is three numbers. It is `assumed` unless the text itself shows it.
    fn numeric_order(&self, assumed: DateOrder) -> Option<DateOrder> {
        let gap = self.first_gap;
        if !matches!(gap, b"-" | b"/" | b".") || gap != self.second_gap {
            return None;
        }
        if self.first.len() == 4 {
            return Some(DateOrder::YearMonthDay);
        }

        // Without slashes, short numbers such as 1.2.10 are a version.
        let is_short = self.third.len() < 4 && self.first.len() + self.second.len() < 4;
        if is_short && gap != b"/" {
            return None;
        }

        // A date with points, such as 05.01.2024, starts with its day.
        if gap == b"." {
            return Some(DateOrder::DayMonthYear);
        }
        Some(assumed)
    }

    /// Takes the three words as numbers in this order.
    fn in_order(&self, order: DateOrder) -> Option<DateParts<'a>> {
        let parts = |year, month, day| {
            let month = parse_small_number(month)?;
            Some(DateParts { year, month, day })
        };
        match order {
            DateOrder::YearMonthDay => parts(self.first, self.second, self.third),
            DateOrder::DayMonthYear => parts(self.third, self.second, self.first),
            DateOrder::MonthDayYear => parts(self.third, self.first, self.second),
        }
    }
}

impl DateParts<'_> {
    /// The date, if it exists.
    fn date(&self) -> Option<i64> {
        let year = match self.year.len() {
            2 => temporal::four_digit_year(parse_small_number(self.year)?),
            4 => parse_small_number(&self.year[..2])? * 100 + parse_small_number(&self.year[2..])?,
            _ => return None,
        };
        temporal::date_from_ymd(year, self.month, parse_small_number(self.day)?)
    }
}

fn parse_month_name(word: &[u8]) -> Option<i64> {
    let month: Month = std::str::from_utf8(word).ok()?.parse().ok()?;
    Some(month.number_from_month().into())
}

/// Reads the `H:MM[:SS[.f]] [AM|PM]` that `text` starts with, and returns it with the rest.
fn read_time_of_day(text: &[u8]) -> Option<(TemporalValue, &[u8])> {
    let (hour_digits, rest) = split_digits(text);
    let (minute_digits, mut rest) = split_digits(rest.strip_prefix(b":")?);
    let mut hours = parse_small_number(hour_digits).filter(|&hours| hours < 24)?;
    let minutes = parse_minutes_or_seconds(minute_digits)?;

    // Seconds are optional, and only they can have a fraction.
    let mut seconds = 0;
    let mut fraction: &[u8] = &[];
    if let Some(after_colon) = rest.strip_prefix(b":") {
        let (second_digits, after_seconds) = split_digits(after_colon);
        seconds = parse_minutes_or_seconds(second_digits)?;
        rest = after_seconds;
        if let [b'.' | b',', after_mark @ ..] = rest {
            (fraction, rest) = split_digits(after_mark);
        }
    }

    // On the twelve-hour clock, 12 AM is midnight and 12 PM is noon.
    if let [half @ (b'a' | b'A' | b'p' | b'P'), b'm' | b'M', after @ ..] = rest.trim_ascii_start() {
        if !(1..=12).contains(&hours) {
            return None;
        }
        hours %= 12;
        if half.eq_ignore_ascii_case(&b'p') {
            hours += 12;
        }
        rest = after;
    }

    let time = TemporalValue {
        micros: hours * HOUR + minutes * MINUTE + seconds * SECOND + fraction_to_micros(fraction),
        fractional_digits: fraction.len().min(MICROSECOND_DIGITS),
        has_time: true,
    };
    Some((time, rest))
}

/// The microseconds in the digits of a fraction of a second. Further digits are dropped.
fn fraction_to_micros(digits: &[u8]) -> i64 {
    let mut micros = 0;
    for position in 0..MICROSECOND_DIGITS {
        let digit = digits.get(position).map_or(0, |digit| digit - b'0');
        micros = micros * 10 + i64::from(digit);
    }
    micros
}

/// Parses a time zone such as `Z`, `GMT`, `+08`, `-0330` or `+08:00`, as microseconds east of UTC.
/// Empty text is no offset.
fn parse_zone(text: &[u8]) -> Option<i64> {
    match *text {
        [] | [b'Z' | b'z'] | [b'G', b'M', b'T'] | [b'U', b'T', b'C'] => Some(0),
        [sign @ (b'+' | b'-'), h1, h2] => temporal::parse_zone(&[sign, h1, h2, b':', b'0']),
        [sign, h1, h2, m1, m2] => temporal::parse_zone(&[sign, h1, h2, b':', m1, m2]),
        _ => temporal::parse_zone(text),
    }
}

/// Parses a number from `00` to `59`.
fn parse_minutes_or_seconds(digits: &[u8]) -> Option<i64> {
    let value = parse_small_number(digits)?;
    (digits.len() == 2 && value < 60).then_some(value)
}

/// Parses a number of one or two digits.
fn parse_small_number(text: &[u8]) -> Option<i64> {
    let value = match *text {
        [ones @ b'0'..=b'9'] => ones - b'0',
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => (tens - b'0') * 10 + (ones - b'0'),
        _ => return None,
    };
    Some(value.into())
}

/// Splits `text` before the first byte that fails `test`.
fn split_while(text: &[u8], test: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    let length = text.iter().take_while(|byte| test(byte)).count();
    text.split_at(length)
}
