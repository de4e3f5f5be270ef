//! Conversions to dates and times.

use super::{CastMode, Conversion, FlawKind};
use crate::types::Type;
use crate::types::temporal::{self, DAY, MAX_DATE, MAX_TIME, SECOND, ZERO_DATE};

impl Conversion<'_> {
    /// A value that is no date is NULL in a query, and zero in a column.
    pub(super) fn temporal(&mut self) -> Option<i64> {
        let digits = self.to.scale();
        let (value, zero) = match self.to {
            Type::Date => (
                self.instant().map(|instant| instant.div_euclid(DAY)),
                ZERO_DATE,
            ),
            Type::Time(_) => (self.duration().map(|time| self.within_time(time)), 0),
            _ => {
                let rounded = self
                    .instant()
                    .map(|instant| temporal::round(instant, digits));
                (
                    rounded.filter(|&instant| instant < (MAX_DATE + 1) * DAY),
                    ZERO_DATE * DAY,
                )
            }
        };
        value.or_else(|| {
            self.report(FlawKind::BadTemporal);
            (self.mode == CastMode::Store).then_some(zero)
        })
    }

    fn within_time(&mut self, time: i64) -> i64 {
        if time.abs() > MAX_TIME {
            self.report(FlawKind::BadTemporal);
        }
        time.signum() * temporal::round(time.abs(), self.to.scale()).min(MAX_TIME)
    }

    /// A query ignores text after the value, such as a zone; a strict write refuses to lose it.
    fn read_wholly(&mut self, value: i64, wholly: bool) -> i64 {
        if !wholly {
            self.report(FlawKind::BadTemporal);
        }
        value
    }

    /// A number's whole part and its millionths.
    fn digits(&mut self) -> Option<(i64, i64)> {
        let millionths = self.scaled(6).to_i128()?;
        Some((
            (millionths / i128::from(SECOND)).try_into().ok()?,
            (millionths % i128::from(SECOND)) as i64,
        ))
    }

    fn instant(&mut self) -> Option<i64> {
        match self.from {
            Type::Date => Some(self.stored() * DAY),
            Type::DateTime(_) | Type::Timestamp(_) => Some(self.stored()),
            Type::Time(_) => {
                Some(temporal::day_number(chrono::Local::now().date_naive()) * DAY + self.stored())
            }
            from if from.is_string() => {
                let (instant, _, rest) = temporal::scan_datetime(self.unquoted())?;
                Some(self.read_wholly(instant, rest.is_empty()))
            }
            _ => {
                let (digits, fraction) = self
                    .digits()
                    .filter(|&(digits, fraction)| digits >= 0 && fraction >= 0)?;
                Some(
                    temporal::datetime_from_digits(digits)?
                        + if digits > 99_991_231 { fraction } else { 0 },
                )
            }
        }
    }

    fn duration(&mut self) -> Option<i64> {
        match self.from {
            Type::Time(_) => Some(self.stored()),
            from if from.has_date() => Some(self.instant()?.rem_euclid(DAY)),
            from if from.is_string() => {
                let (time, rest) = temporal::scan_time(self.unquoted())?;
                Some(self.read_wholly(time, rest.is_empty()))
            }
            _ => {
                let (digits, fraction) = self.digits()?;
                Some(temporal::parse_time(digits.to_string().as_bytes())? + fraction)
            }
        }
    }
}
