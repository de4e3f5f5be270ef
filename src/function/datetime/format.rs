//! Printing dates and times by a format such as `%Y-%m-%d`.

use super::week::{WeekMode, day_of_week};
use super::{day_name, day_of_year, month_name, real_date};
use crate::error::{Result, bail};
use crate::expr::Expr;
use crate::function::{Call, Function, Param, Prepared, function};
use crate::types::Type;
use crate::types::temporal::{self, DAY, ZERO_DATE};

pub const FUNCTIONS: &[Function] = &[
    function(
        &["date_format"],
        2..=2,
        "(datetime, format): as text",
        date_format,
    ),
    function(&["time_format"], 2..=2, "(time, format): as text", |call| {
        print(call, Param::Time, |time| (ZERO_DATE, time))
    }),
    function(
        &["get_format"],
        2..=2,
        "(DATE or TIME or DATETIME, standard): the format for 'ISO', 'JIS', 'USA', 'EUR' or 'INTERNAL'",
        |call| {
            let call = call.taking(&[Param::Text]);
            call.returning(Type::TEXT, |row| {
                standard_format(&row.text(0), &row.text(1))
            })
        },
    ),
];

fn standard_format(kind: &str, standard: &str) -> Option<String> {
    let (date, time, datetime) = match standard.to_ascii_lowercase().as_str() {
        "iso" | "jis" => ("%Y-%m-%d", "%H:%i:%s", "%Y-%m-%d %H:%i:%s"),
        "usa" => ("%m.%d.%Y", "%h:%i:%s %p", "%Y-%m-%d %H.%i.%s"),
        "eur" => ("%d.%m.%Y", "%H.%i.%s", "%Y-%m-%d %H.%i.%s"),
        "internal" => ("%Y%m%d", "%H%i%s", "%Y%m%d%H%i%s"),
        _ => return None,
    };
    match kind.to_ascii_lowercase().as_str() {
        "date" => Some(date.into()),
        "time" => Some(time.into()),
        _ => Some(datetime.into()),
    }
}

#[derive(Clone, Copy)]
pub(super) enum Piece {
    Plain(u8),
    /// The letter after a `%`.
    Specifier(u8),
}

pub(super) fn compile(mut format: &[u8]) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    loop {
        format = match format {
            [] => return Ok(pieces),
            [b'%'] => bail!(WrongArguments, "A date format cannot end in a lone %"),
            [b'%', letter, rest @ ..] => {
                match letter {
                    b'T' => pieces.extend(compile(b"%H:%i:%s")?),
                    b'r' => pieces.extend(compile(b"%h:%i:%s %p")?),
                    _ => pieces.push(Piece::Specifier(*letter)),
                }
                rest
            }
            [plain, rest @ ..] => {
                pieces.push(Piece::Plain(*plain));
                rest
            }
        }
    }
}

/// How the specifiers `%U %u %V %v %X %x` number weeks.
pub(super) fn week_mode(letter: u8) -> WeekMode {
    let mode = WeekMode(letter.is_ascii_lowercase().into());
    if letter.eq_ignore_ascii_case(&b'u') {
        mode
    } else {
        mode.whole_weeks()
    }
}

pub(super) fn date_format(call: Call) -> Result<Expr> {
    print(call, Param::DateTime, |instant| {
        (instant.div_euclid(DAY), instant.rem_euclid(DAY))
    })
}

/// `split` gives the day number and the time of the first argument.
fn print(call: Call, param: Param, split: fn(i64) -> (i64, i64)) -> Result<Expr> {
    let call = call.taking(&[param, Param::Text]);
    let format = Prepared::new(&call, 1, compile)?;
    call.writing(Type::TEXT, move |row, out| {
        let (days, time) = split(row.int(0));
        Ok(write(&format.get(row)?, days, time, out))
    })
}

/// `None` for an empty format, and for one that asks the zero date for a name or a week.
fn write(format: &[Piece], days: i64, time: i64, out: &mut Vec<u8>) -> Option<()> {
    let (year, month, day) = temporal::civil(days);
    let (hour, minute, second, micros) = temporal::clock(time);
    if time < 0 {
        out.push(b'-');
    }
    for &piece in format {
        let (Piece::Plain(letter) | Piece::Specifier(letter)) = piece;
        match letter {
            _ if matches!(piece, Piece::Plain(_)) => out.push(letter),
            b'Y' => number(year, 4, out),
            b'y' => number(year % 100, 2, out),
            b'm' => number(month, 2, out),
            b'c' => number(month, 1, out),
            b'M' => out.extend(month_name(days)?.bytes()),
            b'b' => out.extend(month_name(days)?.bytes().take(3)),
            b'd' => number(day, 2, out),
            b'e' => number(day, 1, out),
            b'D' => ordinal(day, out),
            b'j' => number(day_of_year(days).unwrap_or(0), 3, out),
            b'W' => out.extend(day_name(days)?.bytes()),
            b'a' => out.extend(day_name(days)?.bytes().take(3)),
            b'w' => number(day_of_week(real_date(days)?), 1, out),
            b'U' | b'u' | b'V' | b'v' => number(week_mode(letter).week(days)?.1, 2, out),
            b'X' | b'x' => number(week_mode(letter).week(days)?.0, 4, out),
            b'H' => number(hour, 2, out),
            b'k' => number(hour, 1, out),
            b'h' | b'I' => number((hour + 11) % 12 + 1, 2, out),
            b'l' => number((hour + 11) % 12 + 1, 1, out),
            b'p' => out.extend(if hour % 24 < 12 { b"AM" } else { b"PM" }),
            b'i' => number(minute, 2, out),
            b's' | b'S' => number(second, 2, out),
            b'f' => number(micros, 6, out),
            _ => out.push(letter),
        }
    }
    (!format.is_empty()).then_some(())
}

fn number(value: i64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
}

fn ordinal(day: i64, out: &mut Vec<u8>) {
    number(day, 1, out);
    out.extend(match day {
        1 | 21 | 31 => b"st",
        2 | 22 => b"nd",
        3 | 23 => b"rd",
        _ => b"th",
    });
}
