//! STR_TO_DATE, which reads a date or a time by a format such as `%Y-%m-%d`.

use super::specifier::{FormatItem, compile_format, week_mode};
use super::week::WeekMode;
use super::{MAX_FRACTION_DIGITS, MONTHS, WEEKDAYS, date_after_epoch, valid_day_number};
use crate::error::Result;
use crate::expr::Expr;
use crate::function::{Call, Function, Param, Prepared};
use crate::types::Type;
use crate::types::temporal::{self, DAY, HOUR, MINUTE, SECOND};

pub const FUNCTIONS: &[Function] = &[Function {
    names: &["str_to_date"],
    arity: 2..=2,
    help: "(text, format): the date, time or datetime that the text holds in that date format; NULL if it does not match",
    bind: str_to_date,
}];

/// The specifiers that read a part of a date.
const DATE_SPECIFIERS: &[u8] = b"YymcMbdeDjWawUuVvXx";
/// The specifiers that read a part of a time.
const TIME_SPECIFIERS: &[u8] = b"HkhIlpisSf";

/// A constant format decides the result's type. Any other format gives a DATETIME(6).
fn str_to_date(call: Call) -> Result<Expr> {
    let call = call.cast_args(&[Param::Text]);
    let format = Prepared::new(&call, 1, compile_format)?;
    let ty = match format.constant() {
        Some(format) => result_type(format),
        None => Type::DateTime(MAX_FRACTION_DIGITS),
    };
    let no_zero_in_date = call.environment.no_zero_in_date;
    call.returning(ty, move |row| {
        let fields = Fields::parse(row.bytes(0), &format.get(row)?);
        Ok(fields.and_then(|fields| fields.stored_as(ty, no_zero_in_date)))
    })
}

/// The narrowest type that holds every part that the format reads.
fn result_type(format: &[FormatItem]) -> Type {
    let has_any = |letters: &[u8]| {
        format
            .iter()
            .any(|item| matches!(item, FormatItem::Specifier(letter) if letters.contains(letter)))
    };
    if !has_any(TIME_SPECIFIERS) {
        return Type::Date;
    }
    let digits = if has_any(b"f") {
        MAX_FRACTION_DIGITS
    } else {
        0
    };
    if has_any(DATE_SPECIFIERS) {
        Type::DateTime(digits)
    } else {
        Type::Time(digits)
    }
}

/// The parts of a date and a time that have been read. A plain number that was not read is 0.
#[derive(Default)]
struct Fields {
    year: i64,
    month: i64,
    day: i64,
    day_of_year: Option<i64>,
    /// The day of the week, from 0 for Sunday.
    weekday: Option<i64>,
    week: Option<WeekNumber>,
    hour: i64,
    /// Whether the hour was read on a twelve-hour clock, so that `%p` may follow.
    is_twelve_hour: bool,
    minute: i64,
    second: i64,
    micros: i64,
}

/// A week's number, with the way of numbering that its specifier implies.
#[derive(Clone, Copy)]
struct WeekNumber {
    mode: WeekMode,
    number: i64,
}

impl Fields {
    /// Reads `text` by `format`, and returns `None` if they do not match. White space is skipped
    /// before every item. The text may end before the format does, or go on after it.
    fn parse(text: &[u8], format: &[FormatItem]) -> Option<Self> {
        let mut fields = Self::default();
        let mut cursor = DateCursor { rest: text };
        for &item in format {
            cursor.rest = cursor.rest.trim_ascii_start();
            if cursor.rest.is_empty() {
                break;
            }
            match item {
                FormatItem::Literal(byte) if byte.is_ascii_whitespace() => {}
                FormatItem::Literal(byte) => cursor.literal(byte)?,
                FormatItem::Specifier(letter) => fields.read_specifier(letter, &mut cursor)?,
            }
        }
        Some(fields)
    }

    /// Reads what one specifier stands for, and returns `None` if the text does not have it.
    fn read_specifier(&mut self, letter: u8, cursor: &mut DateCursor) -> Option<()> {
        match letter {
            // These read the parts of a date.
            b'Y' | b'X' | b'x' => self.year = cursor.year(4)?,
            b'y' => self.year = cursor.year(2)?,
            b'm' | b'c' => self.month = cursor.number_up_to(12)?,
            b'M' | b'b' => self.month = cursor.name(&MONTHS)? + 1,
            b'd' | b'e' => self.day = cursor.number_up_to(31)?,
            b'D' => {
                self.day = cursor.number_up_to(31)?;
                // Any two letters pass for the suffix of `1st` or `22nd`.
                cursor.take(2, u8::is_ascii_alphabetic);
            }
            b'j' => self.day_of_year = Some(cursor.number_up_to(366)?),
            b'W' | b'a' => self.weekday = Some(cursor.name(&WEEKDAYS)?),
            b'w' => self.weekday = Some(cursor.number_up_to(6)?),
            b'U' | b'u' | b'V' | b'v' => {
                let mode = week_mode(letter);
                let number = cursor.number_up_to(53)?;
                self.week = Some(WeekNumber { mode, number });
            }

            // These read the parts of a time.
            b'H' | b'k' => self.hour = cursor.number_up_to(23)?,
            b'h' | b'I' | b'l' => {
                self.hour = cursor.number_up_to(12).filter(|&hour| hour > 0)?;
                self.is_twelve_hour = true;
            }
            b'p' if self.is_twelve_hour => {
                let half_of_day = cursor.name(&["AM", "PM"])?;
                self.hour = self.hour % 12 + 12 * half_of_day;
            }
            b'i' => self.minute = cursor.number_up_to(59)?,
            b's' | b'S' => self.second = cursor.number_up_to(59)?,
            b'f' => self.micros = cursor.fraction()?,

            // These pass over text, and store nothing.
            b'%' => cursor.literal(b'%')?,
            b'.' => cursor.skip_all(u8::is_ascii_punctuation),
            b'@' => cursor.skip_all(u8::is_ascii_alphabetic),
            b'#' => cursor.skip_all(u8::is_ascii_digit),
            _ => return None,
        }
        Some(())
    }

    /// The date that the fields name, if it exists. A week with a weekday takes precedence, then a
    /// day of the year, and then a month and a day.
    fn date(&self) -> Option<i64> {
        if let Some(week) = self.week
            && let Some(weekday) = self.weekday
        {
            let week_start = week.mode.first_week_start(self.year)? + 7 * (week.number - 1);
            return date_after_epoch(week_start + week.mode.days_into_week(weekday));
        }
        if let Some(day_of_year) = self.day_of_year {
            let new_year = valid_day_number(temporal::date_from_ymd(self.year, 1, 1)?)?;
            return date_after_epoch(new_year + day_of_year - 1);
        }
        temporal::date_allowing_zeros(self.year, self.month, self.day)
    }

    /// The fields as the stored form of `ty`, which is a DATE, a TIME or a DATETIME.
    fn stored_as(&self, ty: Type, no_zero_in_date: bool) -> Option<i64> {
        let date = self.date()?;
        if no_zero_in_date && temporal::is_partly_zero(date) {
            return None;
        }
        let time = self.hour * HOUR + self.minute * MINUTE + self.second * SECOND + self.micros;
        Some(match ty {
            Type::Date => date,
            Type::Time(_) => time,
            _ => date * DAY + time,
        })
    }
}

/// Takes numbers and names from the front of a text.
struct DateCursor<'a> {
    /// The text that has not been read yet.
    rest: &'a [u8],
}

impl<'a> DateCursor<'a> {
    /// Takes the leading bytes that pass `test`, but no more than `limit` of them.
    fn take(&mut self, limit: usize, test: fn(&u8) -> bool) -> &'a [u8] {
        let length = self
            .rest
            .iter()
            .take(limit)
            .take_while(|byte| test(byte))
            .count();
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn skip_all(&mut self, test: fn(&u8) -> bool) {
        self.take(usize::MAX, test);
    }

    /// Takes `byte`, which must come next.
    fn literal(&mut self, byte: u8) -> Option<()> {
        self.rest = self.rest.strip_prefix(&[byte])?;
        Some(())
    }

    /// Takes a number of at most `max_digits` digits, and returns it with how many it had.
    fn digits(&mut self, max_digits: usize) -> Option<(i64, u32)> {
        let digits = self.take(max_digits, u8::is_ascii_digit);
        let number = std::str::from_utf8(digits).ok()?.parse().ok()?;
        Some((number, digits.len() as u32))
    }

    /// Takes a number from 0 to `max`. It takes no more digits than `max` has, so that `%m%d` can
    /// read `1231`.
    fn number_up_to(&mut self, max: i64) -> Option<i64> {
        let (number, _) = self.digits(max.ilog10() as usize + 1)?;
        (number <= max).then_some(number)
    }

    /// Takes a year. One that is written with one or two digits lies between 1970 and 2069.
    fn year(&mut self, max_digits: usize) -> Option<i64> {
        let (year, length) = self.digits(max_digits)?;
        if length <= 2 {
            Some(temporal::four_digit_year(year))
        } else {
            Some(year)
        }
    }

    /// Takes the digits after a point, as microseconds.
    fn fraction(&mut self) -> Option<i64> {
        let (number, length) = self.digits(MAX_FRACTION_DIGITS.into())?;
        Some(number * 10_i64.pow(u32::from(MAX_FRACTION_DIGITS) - length))
    }

    /// Takes a word and returns its position in `names`, ignoring case. The word may be a whole
    /// name, or its first three letters or more.
    fn name(&mut self, names: &[&str]) -> Option<i64> {
        const SHORTEST_ABBREVIATION: usize = 3;
        let word = self.take(usize::MAX, u8::is_ascii_alphabetic);
        let position = names.iter().position(|name| {
            let length = word.len().max(SHORTEST_ABBREVIATION).min(name.len());
            name.as_bytes()[..length].eq_ignore_ascii_case(word)
        })?;
        Some(position as i64)
    }
}
