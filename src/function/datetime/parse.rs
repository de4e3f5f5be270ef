//! Reading dates and times by a format.

use super::format::{Piece, compile, week_mode};
use super::week::WeekMode;
use super::{MONTHS, WEEKDAYS, real_date};
use crate::error::Result;
use crate::expr::Expr;
use crate::function::{Call, Function, Param, Prepared, function};
use crate::types::Type;
use crate::types::temporal::{self, DAY, HOUR, MINUTE, SECOND, ZERO_DATE};

pub const FUNCTIONS: &[Function] = &[function(
    &["str_to_date"],
    2..=2,
    "(text, format): a date, time or datetime, as the format has those parts; NULL if it does not fit",
    str_to_date,
)];

fn str_to_date(call: Call) -> Result<Expr> {
    let call = call.taking(&[Param::Text]);
    let format = Prepared::new(&call, 1, compile)?;
    let ty = format
        .constant()
        .map_or(Type::DateTime(6), |format| result_type(format));
    call.returning(ty, move |row| {
        Ok(Reading::of(row.bytes(0), &format.get(row)?).and_then(|read| read.value(ty)))
    })
}

fn result_type(format: &[Piece]) -> Type {
    let has = |letters: &[u8]| {
        format
            .iter()
            .any(|piece| matches!(piece, Piece::Specifier(c) if letters.contains(c)))
    };
    let digits = if has(b"f") { 6 } else { 0 };
    match (has(b"YymcMbdeDjWawUuVvXx"), has(b"HkhIlpisSf")) {
        (true, true) => Type::DateTime(digits),
        (false, true) => Type::Time(digits),
        (_, false) => Type::Date,
    }
}

/// The fields read so far, and the text that is left.
#[derive(Default)]
struct Reading<'a> {
    rest: &'a [u8],
    year: i64,
    month: i64,
    day: i64,
    day_of_year: Option<i64>,
    weekday: Option<i64>,
    week: Option<(WeekMode, i64)>,
    hour: i64,
    twelve_hour: bool,
    minute: i64,
    second: i64,
    micros: i64,
}

impl<'a> Reading<'a> {
    /// Spaces are passed over anywhere. The text may end before the format does, or after it.
    fn of(text: &'a [u8], format: &[Piece]) -> Option<Self> {
        let mut reading = Self {
            rest: text,
            ..Self::default()
        };
        for &piece in format {
            reading.rest = reading.rest.trim_ascii_start();
            match piece {
                _ if reading.rest.is_empty() => break,
                Piece::Plain(space) if space.is_ascii_whitespace() => {}
                Piece::Plain(byte) | Piece::Specifier(byte @ b'%') => {
                    reading.rest = reading.rest.strip_prefix(&[byte])?
                }
                Piece::Specifier(letter) => reading.field(letter)?,
            }
        }
        Some(reading)
    }

    fn field(&mut self, letter: u8) -> Option<()> {
        match letter {
            b'Y' | b'y' | b'X' | b'x' => {
                let (year, digits) = self.digits(if letter == b'y' { 2 } else { 4 })?;
                self.year = if digits <= 2 {
                    temporal::four_digit_year(year)
                } else {
                    year
                };
            }
            b'm' | b'c' => self.month = self.number(12)?,
            b'M' | b'b' => self.month = self.name(&MONTHS)? + 1,
            b'd' | b'e' => self.day = self.number(31)?,
            b'D' => {
                self.day = self.number(31)?;
                self.take(2, u8::is_ascii_alphabetic);
            }
            b'j' => self.day_of_year = Some(self.number(366)?),
            b'W' | b'a' => self.weekday = Some(self.name(&WEEKDAYS)?),
            b'w' => self.weekday = Some(self.number(6)?),
            b'U' | b'u' | b'V' | b'v' => self.week = Some((week_mode(letter), self.number(53)?)),
            b'H' | b'k' => self.hour = self.number(23)?,
            b'h' | b'I' | b'l' => {
                (self.hour, self.twelve_hour) = (self.number(12).filter(|&hour| hour > 0)?, true)
            }
            b'p' if self.twelve_hour => {
                self.hour = self.hour % 12 + 12 * self.name(&["AM", "PM"])?
            }
            b'i' => self.minute = self.number(59)?,
            b's' | b'S' => self.second = self.number(59)?,
            b'f' => {
                self.micros = self
                    .digits(6)
                    .map(|(n, digits)| n * 10_i64.pow(6 - digits))?
            }
            b'.' => _ = self.take(usize::MAX, u8::is_ascii_punctuation),
            b'@' => _ = self.take(usize::MAX, u8::is_ascii_alphabetic),
            b'#' => _ = self.take(usize::MAX, u8::is_ascii_digit),
            _ => return None,
        }
        Some(())
    }

    fn take(&mut self, most: usize, wanted: fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(
            self.rest
                .iter()
                .take(most)
                .take_while(|c| wanted(c))
                .count(),
        );
        taken
    }

    /// A number, and how many digits it had.
    fn digits(&mut self, most: usize) -> Option<(i64, u32)> {
        let digits = self.take(most, u8::is_ascii_digit);
        Some((
            std::str::from_utf8(digits).ok()?.parse().ok()?,
            digits.len() as u32,
        ))
    }

    fn number(&mut self, greatest: i64) -> Option<i64> {
        self.digits(greatest.ilog10() as usize + 1)
            .map(|(n, _)| n)
            .filter(|&n| n <= greatest)
    }

    /// The place of the name that the next word is, whole or cut to three letters or more.
    fn name(&mut self, names: &[&str]) -> Option<i64> {
        let word = self.take(usize::MAX, u8::is_ascii_alphabetic);
        let fits = |name: &&str| {
            name.bytes()
                .take(word.len().max(3))
                .map(|c| c | 0x20)
                .eq(word.iter().map(|c| c | 0x20))
        };
        names.iter().position(fits).map(|at| at as i64)
    }

    fn value(&self, ty: Type) -> Option<i64> {
        let time = self.hour * HOUR + self.minute * MINUTE + self.second * SECOND + self.micros;
        let days = match (self.week.zip(self.weekday), self.day_of_year) {
            (Some(((mode, week), weekday)), _) => real_date(
                mode.start(self.year)?
                    + 7 * (week - 1)
                    + (weekday - mode.first_day()).rem_euclid(7),
            )?,
            (_, Some(day)) => real_date(temporal::date(self.year, 1, 1)? + day - 1)?,
            _ if (self.year, self.month, self.day) == (0, 0, 0) => ZERO_DATE,
            _ => temporal::date(self.year, self.month, self.day)?,
        };
        Some(match ty {
            Type::Date => days,
            Type::Time(_) => time,
            _ => days * DAY + time,
        })
    }
}
