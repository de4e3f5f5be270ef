//! The numbers that stand for dates in the file, which differ from the packed dates in memory.
//!
//! The file counts a DATE in days since 1970-01-01, and a DATETIME or a TIMESTAMP in microseconds
//! since then. A partly zero date has no such count, so it gets a day far beyond the year 9999.

use crate::types::Type;
use crate::types::temporal::{self, DAY, ZERO_DATE};
use crate::vector::Vector;

/// A partly zero date's day in the file is this plus its packed distance from the zero date.
const PARTLY_ZERO_BASE: i64 = 4_000_000;

/// The way in which a conversion goes.
#[derive(Clone, Copy)]
pub enum Direction {
    ToFile,
    FromFile,
}

impl Direction {
    /// Converts a column of type `ty`. One that has no dates is the same in the file as in memory.
    pub fn convert_column(self, column: Vector, ty: Type) -> Vector {
        if !ty.has_date() {
            return column;
        }
        let values = column.clamped_i64s();
        let converted = values.iter().map(|&value| self.convert(value, ty));
        Vector::from_i64s(converted.collect())
            .with_nulls(column.nulls.as_ref())
            .narrowed()
    }

    /// Converts one exact value of type `ty`.
    #[inline]
    pub fn convert(self, value: i64, ty: Type) -> i64 {
        match ty {
            Type::Date => self.convert_date(value),
            // What lies under a NULL is arbitrary, so this may overflow.
            Type::DateTime(_) | Type::Timestamp(_) => self
                .convert_date(value.div_euclid(DAY))
                .saturating_mul(DAY)
                .saturating_add(value.rem_euclid(DAY)),
            _ => value,
        }
    }

    #[inline]
    fn convert_date(self, date: i64) -> i64 {
        const OFFSET: i64 = PARTLY_ZERO_BASE - ZERO_DATE;
        match self {
            Self::ToFile => temporal::day_number(date).unwrap_or(date.saturating_add(OFFSET)),
            Self::FromFile if date >= PARTLY_ZERO_BASE => date - OFFSET,
            Self::FromFile => temporal::date_from_day_number(date),
        }
    }
}
