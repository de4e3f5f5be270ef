//! The units of INTERVAL and EXTRACT, and lengths of time in them.

use chrono::Months;

use super::real_instant;
use crate::error::{Result, error};
use crate::expr::Expr;
use crate::types::temporal::{self, DAY, HOUR, MINUTE, SECOND};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
    Microsecond,
}

/// Largest first, each with its name and its length.
const FIELDS: [(Field, &str, Interval); 9] = [
    (Field::Year, "year", Interval::Months(12)),
    (Field::Quarter, "quarter", Interval::Months(3)),
    (Field::Month, "month", Interval::Months(1)),
    (Field::Week, "week", Interval::Micros(7 * DAY)),
    (Field::Day, "day", Interval::Micros(DAY)),
    (Field::Hour, "hour", Interval::Micros(HOUR)),
    (Field::Minute, "minute", Interval::Micros(MINUTE)),
    (Field::Second, "second", Interval::Micros(SECOND)),
    (Field::Microsecond, "microsecond", Interval::Micros(1)),
];

impl Field {
    pub fn length(self) -> Interval {
        FIELDS[self as usize].2
    }
}

/// One field, such as DAY, or a run of them, such as DAY_SECOND.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Unit {
    pub first: Field,
    pub last: Field,
}

impl Unit {
    pub const fn single(field: Field) -> Self {
        Self {
            first: field,
            last: field,
        }
    }

    /// The unit that a literal argument names.
    pub fn named(arg: &Expr) -> Result<Self> {
        let name = arg
            .constant()
            .map(|name| name.display(arg.ty))
            .unwrap_or_default();
        let field = |name| {
            FIELDS
                .iter()
                .find(|(_, own, _)| *own == name)
                .map(|&(field, ..)| field)
        };
        let (first, last) = name.split_once('_').unwrap_or((&name, &name));
        let unit = field(first)
            .zip(field(last))
            .map(|(first, last)| Self { first, last });
        unit.ok_or_else(|| error!(Syntax, "'{name}' is not a unit of time"))
    }

    pub fn is_single(self) -> bool {
        self.first == self.last
    }

    pub fn has_date(self) -> bool {
        self.first <= Field::Day
    }

    pub fn has_time(self) -> bool {
        self.last > Field::Day
    }

    /// YEAR_MONTH passes over QUARTER.
    pub fn fields(self) -> impl DoubleEndedIterator<Item = Field> {
        let all = FIELDS
            .iter()
            .take(self.last as usize + 1)
            .skip(self.first as usize);
        all.map(|&(field, ..)| field)
            .filter(move |&field| self.is_single() || field != Field::Quarter)
    }

    /// Reads an amount such as `'1 12:30'` as a number of the last field. Any punctuation separates
    /// the numbers, and if there are too few, the largest fields are the missing ones.
    pub fn parse(self, text: &[u8]) -> Option<i64> {
        let mut numbers = text
            .rsplit(|c| !c.is_ascii_digit())
            .filter(|digits| !digits.is_empty());
        let mut total = 0_i64;
        for (field, digits) in self.fields().rev().zip(&mut numbers) {
            let mut number: i64 = std::str::from_utf8(digits).ok()?.parse().ok()?;
            if field == Field::Microsecond {
                // These digits follow a point.
                number *= 10_i64.pow(6_usize.saturating_sub(digits.len()) as u32);
            }
            total = total.checked_add(
                number.checked_mul(field.length().size() / self.last.length().size())?,
            )?;
        }
        let negative = text.trim_ascii_start().starts_with(b"-");
        numbers
            .next()
            .is_none()
            .then_some(if negative { -total } else { total })
    }
}

/// Months have no fixed length, so they are counted apart.
#[derive(Clone, Copy)]
pub enum Interval {
    Months(i64),
    Micros(i64),
}

impl Interval {
    fn size(self) -> i64 {
        let (Self::Months(size) | Self::Micros(size)) = self;
        size
    }

    pub fn times(self, n: i64) -> Option<Self> {
        Some(match self {
            Self::Months(months) => Self::Months(months.checked_mul(n)?),
            Self::Micros(micros) => Self::Micros(micros.checked_mul(n)?),
        })
    }

    /// A day that the new month lacks becomes its last.
    #[inline]
    pub fn after(self, instant: i64) -> Option<i64> {
        real_instant(match self {
            Self::Micros(micros) => real_instant(instant)?.checked_add(micros)?,
            Self::Months(months) => {
                let date = temporal::calendar(instant.div_euclid(DAY))?;
                let step = Months::new(months.unsigned_abs().try_into().ok()?);
                let date = if months < 0 {
                    date.checked_sub_months(step)
                } else {
                    date.checked_add_months(step)
                };
                temporal::day_number(date?).checked_mul(DAY)? + instant.rem_euclid(DAY)
            }
        })
    }

    /// How many whole intervals pass from one instant to another.
    pub fn count(self, from: i64, to: i64) -> Option<i64> {
        let (from, to) = (real_instant(from)?, real_instant(to)?);
        // On a calendar whose months are all of one length, whole months are a plain quotient.
        let month = 32 * DAY;
        let even = |instant: i64| {
            let (year, months, day) = temporal::civil(instant.div_euclid(DAY));
            (year * 12 + months) * month + day * DAY + instant.rem_euclid(DAY)
        };
        Some(match self {
            Self::Micros(micros) => (to - from) / micros,
            Self::Months(months) => (even(to) - even(from)) / (months * month),
        })
    }
}
