//! Converts single values to DATE, DATETIME, TIMESTAMP and TIME.
//!
//! A value is first read as an *instant* (a date and a time of day) or as a *duration* (signed
//! microseconds), and is then brought to the target's precision and range.

use super::to_number::MICROSECOND_DIGITS;
use super::{CastMode, Conversion, ConversionErrorKind};
use crate::types::Type;
use crate::types::temporal::{self, DAY, MAX_DATE, MAX_TIME, SECOND, ZERO_DATE, ZERO_DATETIME};

/// 9999-12-31 as a number. Any greater number includes a time of day.
const MAX_DATE_DIGITS: i64 = 99_991_231;

/// A number split at its point. Both parts have the number's sign.
struct SplitNumber {
    whole: i64,
    millionths: i64,
}

impl Conversion<'_> {
    /// Converts the current value to the target type. One that is no date or time is reported. It
    /// becomes the type's zero value in a column, and `None`, for NULL, in a query.
    pub(super) fn convert_to_temporal(&mut self) -> Option<i64> {
        let (value, zero) = match self.to {
            Type::Date => (self.convert_to_date(), ZERO_DATE),
            Type::Time(_) => (self.convert_to_time(), 0),
            _ => (self.convert_to_datetime(), ZERO_DATETIME),
        };
        if value.is_some() {
            return value;
        }
        self.report(ConversionErrorKind::BadTemporal);
        (self.mode == CastMode::Store).then_some(zero)
    }

    fn convert_to_date(&mut self) -> Option<i64> {
        Some(self.read_allowed_instant()?.div_euclid(DAY))
    }

    /// Rounds to the target's digits. An instant is invalid if it rounds up past the year 9999, or
    /// past the end of a partly zero date, which has no next day.
    fn convert_to_datetime(&mut self) -> Option<i64> {
        let instant = self.read_allowed_instant()?;
        let rounded = temporal::round_instant(instant, self.to.scale());
        let date = instant.div_euclid(DAY);
        if rounded.div_euclid(DAY) != date && temporal::is_partly_zero(date) {
            return None;
        }
        (rounded < (MAX_DATE + 1) * DAY).then_some(rounded)
    }

    /// Rounds to the target's digits. A time beyond 838:59:59 either way is reported and clamped.
    fn convert_to_time(&mut self) -> Option<i64> {
        let time = self.read_duration()?;
        if time.abs() > MAX_TIME {
            self.report(ConversionErrorKind::BadTemporal);
        }
        let magnitude = temporal::round(time.abs(), self.to.scale()).min(MAX_TIME);
        Some(time.signum() * magnitude)
    }

    /// Reads an instant, but refuses a partly zero date in two cases. A TIMESTAMP is a point in time,
    /// and so cannot hold one. An implicit cast passes one on, but makes none from text or a number.
    fn read_allowed_instant(&mut self) -> Option<i64> {
        let instant = self.read_instant()?;
        let needs_whole_date = matches!(self.to, Type::Timestamp(_))
            || (self.mode == CastMode::Implicit && !self.from.has_date());
        if needs_whole_date && temporal::is_partly_zero(instant.div_euclid(DAY)) {
            return None;
        }

        // The only TIMESTAMP on the zero date is the zero timestamp.
        let has_time_on_zero_date =
            instant.div_euclid(DAY) == ZERO_DATE && instant != ZERO_DATETIME;
        if has_time_on_zero_date && matches!(self.to, Type::Timestamp(_)) {
            return None;
        }
        Some(instant)
    }

    /// Reads the current value as an instant. A TIME counts from the start of today.
    fn read_instant(&mut self) -> Option<i64> {
        match self.from {
            Type::Date => Some(self.source_i64() * DAY),
            Type::DateTime(_) | Type::Timestamp(_) => Some(self.source_i64()),
            Type::Time(_) => {
                let today = temporal::calendar_day_number(chrono::Local::now().date_naive());
                Some(temporal::instant_from_epoch_micros(
                    today * DAY + self.source_i64(),
                ))
            }
            from if from.is_string() => {
                let (instant, _, rest) = temporal::scan_datetime(self.text_to_parse())?;
                if !rest.is_empty() {
                    self.report_trailing_text();
                }
                Some(instant)
            }
            _ => self.read_instant_from_number(),
        }
    }

    /// Reads a number such as `YYYYMMDD` or `YYYYMMDDHHMMSS.ffffff`. Its fraction counts only after
    /// a time of day.
    fn read_instant_from_number(&mut self) -> Option<i64> {
        let number = self.read_split_number()?;
        if number.whole < 0 || number.millionths < 0 {
            return None;
        }
        let instant = temporal::datetime_from_digits(number.whole)?;
        if number.whole > MAX_DATE_DIGITS {
            Some(instant + number.millionths)
        } else {
            Some(instant)
        }
    }

    /// Reads the current value as a duration. A date gives its time of day, and a number is read
    /// as `HHMMSS.ffffff`.
    fn read_duration(&mut self) -> Option<i64> {
        match self.from {
            Type::Time(_) => Some(self.source_i64()),
            from if from.has_date() => Some(self.read_instant()?.rem_euclid(DAY)),
            from if from.is_string() => {
                let (time, rest) = temporal::scan_time(self.text_to_parse())?;
                if !rest.is_empty() {
                    self.report_trailing_text();
                }
                Some(time)
            }
            _ => {
                let number = self.read_split_number()?;
                let time = temporal::parse_time(number.whole.to_string().as_bytes())?;
                Some(time + number.millionths)
            }
        }
    }

    /// Reports text after a valid value, such as a time zone. A query ignores that text, and a
    /// strict write refuses to lose it.
    fn report_trailing_text(&mut self) {
        self.report(ConversionErrorKind::BadTemporal);
    }

    /// Reads the current value as a number. Returns `None` if its whole part passes 64 bits.
    fn read_split_number(&mut self) -> Option<SplitNumber> {
        let millionths = self.read_scaled(MICROSECOND_DIGITS).to_i128()?;
        let million = i128::from(SECOND);
        Some(SplitNumber {
            whole: (millionths / million).try_into().ok()?,
            millionths: (millionths % million) as i64,
        })
    }
}
