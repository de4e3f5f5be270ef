//! Functions that print dates and times by a format such as `%Y-%m-%d`.

use super::by_day;
use super::specifier::{FormatItem, compile_format, week_mode};
use super::week::day_of_week;
use super::{DateAndTime, day_name, day_of_year, month_name, rough_day_number};
use crate::error::Result;
use crate::expr::Expr;
use crate::function::{Call, Function, Param, Prepared};
use crate::types::{Family, Type, temporal};
use crate::vector::{Vector, VectorBuilder, simd_map};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["date_format"],
        arity: 2..=2,
        help: "(datetime, format): the datetime as text, in a date format such as '%Y-%m-%d'",
        bind: date_format,
    },
    Function {
        names: &["time_format"],
        arity: 2..=2,
        help: "(time, format): the time as text, in a date format such as '%H:%i'",
        bind: |call| formatting(call, Param::Time, DateAndTime::of_time),
    },
    Function {
        names: &["get_format"],
        arity: 2..=2,
        help: "(DATE or TIME or DATETIME, standard): the date format of the standard 'ISO', 'JIS', 'USA', 'EUR' or 'INTERNAL'",
        bind: get_format,
    },
];

pub(super) fn date_format(call: Call) -> Result<Expr> {
    formatting(call, Param::DateTime, DateAndTime::of_instant)
}

/// Binds DATE_FORMAT or TIME_FORMAT. The first argument is cast to `param`, and `split` divides it.
fn formatting(call: Call, param: Param, split: fn(i64) -> DateAndTime) -> Result<Expr> {
    let mut call = call.cast_args(&[param, Param::Text]);
    let format = Prepared::new(&call, 1, compile_format)?;
    if let (Param::DateTime, Some(items)) = (param, format.constant())
        && !items.iter().any(shows_time)
    {
        let items = items.clone();
        call = call.vectorised(move |arguments| format_each_day(&items, &arguments.ints(0)?));
    }
    call.writing(Type::TEXT, move |row, out| {
        let value = split(row.int(0));
        Ok(write_formatted(&format.get(row)?, value, out))
    })
}

fn shows_time(item: &FormatItem) -> bool {
    matches!(item, FormatItem::Specifier(letter) if b"HkhIlpisSf".contains(letter))
}

/// The vector form for a format that shows only the date. The result is a dictionary of the days.
fn format_each_day(format: &[FormatItem], instants: &[i64]) -> Option<Vector> {
    /// A longer format is left to the kernel, which limits the size of its results.
    const MAX_ITEMS: usize = 256;

    let dates = by_day::dates_of(instants);
    let span = by_day::span(&dates)?;
    let first = *span.start();
    if span.end() - first > u16::MAX.into() || format.len() > MAX_ITEMS {
        return None;
    }

    let mut texts = VectorBuilder::new(Family::Bytes, 0);
    let mut text = Vec::new();
    for date in span {
        text.clear();
        match write_formatted(format, DateAndTime::of_date(date), &mut text) {
            Some(()) => texts.push_bytes(&text),
            None => texts.push_null(),
        }
    }
    let codes = simd_map(&dates, |date| (date - first) as u16);
    Some(texts.finish().take_by_codes(&codes.into()))
}

/// Writes a value in a format. It returns `None`, for NULL, if the format is empty, or asks the
/// zero date for a name, a weekday or a week.
fn write_formatted(format: &[FormatItem], value: DateAndTime, out: &mut Vec<u8>) -> Option<()> {
    if format.is_empty() {
        return None;
    }

    // Take the value apart once. A negative time has its sign before everything else.
    let DateAndTime { date, time } = value;
    let (year, month, day) = temporal::split_date(date);
    let (hour, minute, second, micros) = temporal::split_time(time);
    if time < 0 {
        out.push(b'-');
    }

    // An unknown specifier prints its own character, which is how `%%` prints `%`.
    for &item in format {
        match item {
            FormatItem::Literal(byte) => out.push(byte),
            FormatItem::Specifier(letter) => match letter {
                b'Y' => write_padded(year, 4, out),
                b'y' => write_padded(year % 100, 2, out),
                b'm' => write_padded(month, 2, out),
                b'c' => write_padded(month, 1, out),
                b'M' => out.extend(month_name(date)?.bytes()),
                b'b' => out.extend(month_name(date)?.bytes().take(3)),
                b'd' => write_padded(day, 2, out),
                b'e' => write_padded(day, 1, out),
                b'D' => write_ordinal(day, out),
                b'j' => write_padded(day_of_year(date).unwrap_or(0), 3, out),
                b'W' => out.extend(day_name(date)?.bytes()),
                b'a' => out.extend(day_name(date)?.bytes().take(3)),
                b'w' => write_padded(day_of_week(rough_day_number(date)?), 1, out),
                b'U' | b'u' | b'V' | b'v' => {
                    write_padded(week_mode(letter).week_of(date)?.number, 2, out)
                }
                b'X' | b'x' => write_padded(week_mode(letter).week_of(date)?.year, 4, out),
                b'H' => write_padded(hour, 2, out),
                b'k' => write_padded(hour, 1, out),
                b'h' | b'I' => write_padded(on_twelve_hour_clock(hour), 2, out),
                b'l' => write_padded(on_twelve_hour_clock(hour), 1, out),
                b'p' => out.extend(if hour % 24 < 12 { b"AM" } else { b"PM" }),
                b'i' => write_padded(minute, 2, out),
                b's' | b'S' => write_padded(second, 2, out),
                b'f' => write_padded(micros, 6, out),
                _ => out.push(letter),
            },
        }
    }
    Some(())
}

/// The hour from 1 to 12, where both midnight and noon are 12.
fn on_twelve_hour_clock(hour: i64) -> i64 {
    (hour + 11) % 12 + 1
}

/// Writes a number with leading zeros, in at least `width` characters.
fn write_padded(value: i64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
}

/// Writes a day of the month as `1st`, `2nd` and so on.
fn write_ordinal(day: i64, out: &mut Vec<u8>) {
    let suffix = match day {
        1 | 21 | 31 => b"st",
        2 | 22 => b"nd",
        3 | 23 => b"rd",
        _ => b"th",
    };
    write_padded(day, 1, out);
    out.extend(suffix);
}

fn get_format(call: Call) -> Result<Expr> {
    call.cast_args(&[Param::Text]).returning(Type::TEXT, |row| {
        standard_format(&row.text(0), &row.text(1)).map(String::from)
    })
}

/// A standard's format for a date or a time. Any other `kind` gets its format for a datetime.
fn standard_format(kind: &str, standard: &str) -> Option<&'static str> {
    let [date, time, datetime] = match standard.to_ascii_lowercase().as_str() {
        "iso" | "jis" => ["%Y-%m-%d", "%H:%i:%s", "%Y-%m-%d %H:%i:%s"],
        "usa" => ["%m.%d.%Y", "%h:%i:%s %p", "%Y-%m-%d %H.%i.%s"],
        "eur" => ["%d.%m.%Y", "%H.%i.%s", "%Y-%m-%d %H.%i.%s"],
        "internal" => ["%Y%m%d", "%H%i%s", "%Y%m%d%H%i%s"],
        _ => return None,
    };
    match kind.to_ascii_lowercase().as_str() {
        "date" => Some(date),
        "time" => Some(time),
        _ => Some(datetime),
    }
}
