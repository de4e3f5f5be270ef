//! Dates and times as people and spreadsheets write them. This is stricter than a cast, which takes
//! almost any digits for a date, and knows more spellings.

use chrono::Month;

use super::spelling::digits;
use crate::types::temporal::{self, DAY, HOUR, MAX_DATE, MINUTE, SECOND, ZERO_DATE};

/// How to read a date that does not show its order, such as 03/04/05.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Ymd,
    Dmy,
    Mdy,
}

pub struct Moment {
    pub micros: i64,
    /// The digits in its fraction of a second.
    pub digits: usize,
    /// Whether it has a time of day.
    pub timed: bool,
}

/// A date with an optional time. One with a zone is moved to UTC.
#[inline]
pub fn date(text: &[u8], order: Order) -> Option<Moment> {
    let plain = text
        .split_at_checked(10)
        .and_then(|(date, rest)| Some((temporal::parse_plain_date(date)?, rest)));
    let (days, rest) = plain.or_else(|| day(text, order))?;
    let time = match rest {
        [] => {
            return Some(Moment {
                micros: days * DAY,
                digits: 0,
                timed: false,
            });
        }
        [b'T' | b't' | b' ' | b',', time @ ..] => time.trim_ascii_start(),
        _ => return None,
    };
    let (moment, rest) = clock(time)?;
    let micros = days * DAY + moment.micros - zone(rest.trim_ascii_start())?;
    ((ZERO_DATE + 1) * DAY..(MAX_DATE + 1) * DAY)
        .contains(&micros)
        .then_some(Moment { micros, ..moment })
}

/// A time of day. Without seconds or AM or PM it could as well be a score or a duration.
pub fn time(text: &[u8]) -> Option<Moment> {
    clock(text)
        .filter(|(_, rest)| rest.is_empty() && text.len() > 5)
        .map(|(moment, _)| moment)
}

/// The day number that `text` starts with, and the rest.
fn day(text: &[u8], order: Order) -> Option<(i64, &[u8])> {
    let (a, rest) = word(text);
    let (gap, rest) = split_while(rest, |byte| !byte.is_ascii_alphanumeric());
    let (b, rest) = word(rest);
    let (second_gap, rest) = split_while(rest, |byte| !byte.is_ascii_alphanumeric());
    let (c, mut rest) = digits(rest);
    let named = |word: &[u8]| std::str::from_utf8(word).ok()?.parse::<Month>().ok();
    let spaced = [gap, second_gap]
        .iter()
        .all(|gap| gap.len() <= 2 && gap.iter().all(|byte| b" -/.,".contains(byte)));
    let (year, month, day) = match (named(a), named(b), gap) {
        (Some(month), _, _) if spaced => (c, month.number_from_month().into(), b),
        (_, Some(month), _) if spaced && a.len() == 4 => (a, month.number_from_month().into(), c),
        (_, Some(month), _) if spaced => (c, month.number_from_month().into(), a),
        _ if gap == "年".as_bytes() && second_gap == "月".as_bytes() => {
            rest = rest.strip_prefix("日".as_bytes())?;
            (a, small(b)?, c)
        }
        (_, _, b"-" | b"/" | b".") if gap == second_gap => match order {
            _ if a.len() == 4 => (a, small(b)?, c),
            // 1.2.10 is a version.
            _ if gap != b"/" && c.len() < 4 && a.len() + b.len() < 4 => return None,
            _ if gap == b"." => (c, small(b)?, a),
            Order::Ymd => (a, small(b)?, c),
            Order::Dmy => (c, small(b)?, a),
            Order::Mdy => (c, small(a)?, b),
        },
        _ => return None,
    };
    let year = match year.len() {
        2 => temporal::four_digit_year(small(year)?),
        4 => small(&year[..2])? * 100 + small(&year[2..])?,
        _ => return None,
    };
    Some((temporal::date(year, month, small(day)?)?, rest))
}

/// The `H:MM[:SS[.f]] [AM|PM]` that `text` starts with, and the rest.
fn clock(text: &[u8]) -> Option<(Moment, &[u8])> {
    let sixtieths = |digits: &[u8]| small(digits).filter(|&value| digits.len() == 2 && value < 60);
    let (hours, rest) = digits(text);
    let (minutes, rest) = digits(rest.strip_prefix(b":")?);
    let (seconds, rest) = rest.strip_prefix(b":").map_or((&b"00"[..], rest), digits);
    let (fraction, mut rest) = match rest {
        [b'.' | b',', tail @ ..] if text.len() - rest.len() > 5 => digits(tail),
        _ => (&[][..], rest),
    };
    let mut hours = small(hours).filter(|&hours| hours < 24)?;
    if let Some((&[half @ (b'a' | b'A' | b'p' | b'P'), b'm' | b'M'], tail)) =
        rest.trim_ascii_start().split_first_chunk()
    {
        let afternoon = if half.eq_ignore_ascii_case(&b'p') {
            12
        } else {
            0
        };
        (hours, rest) = (
            (1..=12)
                .contains(&hours)
                .then_some(hours % 12 + afternoon)?,
            tail,
        );
    }
    let micros = (0..6).fold(0, |sum, at| {
        sum * 10 + fraction.get(at).map_or(0, |digit| i64::from(digit - b'0'))
    });
    let micros =
        hours * HOUR + sixtieths(minutes)? * MINUTE + sixtieths(seconds)? * SECOND + micros;
    Some((
        Moment {
            micros,
            digits: fraction.len().min(6),
            timed: true,
        },
        rest,
    ))
}

/// How far east of Greenwich a zone such as `Z`, `+08` or `-0330` lies.
fn zone(text: &[u8]) -> Option<i64> {
    match *text {
        [] | [b'Z' | b'z'] => Some(0),
        [sign @ (b'+' | b'-'), a, b] => temporal::parse_zone(&[sign, a, b, b':', b'0']),
        [sign, a, b, c, d] => temporal::parse_zone(&[sign, a, b, b':', c, d]),
        _ => temporal::parse_zone(text),
    }
}

fn word(text: &[u8]) -> (&[u8], &[u8]) {
    split_while(text, u8::is_ascii_alphanumeric)
}

fn split_while(text: &[u8], test: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| test(byte)).count())
}

/// A number of one or two digits.
fn small(text: &[u8]) -> Option<i64> {
    match *text {
        [ones @ b'0'..=b'9'] => Some((ones - b'0').into()),
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => {
            Some(((tens - b'0') * 10 + (ones - b'0')).into())
        }
        _ => None,
    }
}
