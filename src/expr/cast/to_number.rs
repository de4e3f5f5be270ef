//! Converts single values to integers, decimals, YEAR, BIT and floating point.

use arrow::datatypes::i256;

use super::{CastMode, Conversion, ConversionErrorKind};
use crate::types::number::{self, NumberExtent, Rounding};
use crate::types::temporal::{self, DAY, SECOND};
use crate::types::{CollationOrigin, Family, Type};

/// The fractional digits of a time that is read as a number, which count microseconds.
pub(super) const MICROSECOND_DIGITS: u8 = 6;

/// The factor that makes room after `YYYYMMDD` for the six digits `HHMMSS`.
const ROOM_FOR_TIME: i64 = 1_000_000;

/// The range of a YEAR, which can also be 0.
const MIN_YEAR: i64 = 1901;
const MAX_YEAR: i64 = 2155;

/// The exact number `digits` / 10^`scale`.
struct Decimal {
    digits: i256,
    scale: u8,
}

impl Decimal {
    fn integer(value: u64) -> Self {
        Self {
            digits: i256::from_i128(value.into()),
            scale: 0,
        }
    }

    fn from_millionths(millionths: i128) -> Self {
        Self {
            digits: i256::from_i128(millionths),
            scale: MICROSECOND_DIGITS,
        }
    }
}

impl Conversion<'_> {
    /// Converts the current value to an integer, a decimal, a YEAR or a BIT.
    pub(super) fn convert_to_exact(&mut self) -> i256 {
        let value = self.read_scaled(self.to.stored_scale());
        match (self.to, self.mode) {
            (Type::Decimal { .. }, CastMode::Implicit) => value,
            (Type::Year, _) => self.fit_year(value).into(),
            (Type::Int { unsigned, .. }, CastMode::Explicit) => {
                self.wrap_to_64_bits(value, unsigned)
            }
            _ => self.clamp_to_range(value),
        }
    }

    /// Converts the current value to a FLOAT or a DOUBLE.
    pub(super) fn convert_to_float(&mut self) -> f64 {
        let Type::Float { single, scale } = self.to else {
            unreachable!("only a float type has the float family");
        };
        let mut value = self.read_float();

        // A column such as DOUBLE(8,2) rounds what it stores.
        if self.mode == CastMode::Store
            && let Some(scale) = scale
        {
            value = number::decimal_to_float(number::float_to_decimal(value, scale), scale);
        }

        // A FLOAT is held as a double, but has the range and the precision of a single.
        if single {
            if value.abs() > f32::MAX.into() {
                self.report(ConversionErrorKind::OutOfRange);
            }
            value = (value as f32).clamp(f32::MIN, f32::MAX).into();
        }
        value
    }

    /// Reads the current value, of any type, as a double.
    fn read_float(&mut self) -> f64 {
        if let Some(value) = self.source_float() {
            return value;
        }
        if let Some(decimal) = self.read_decimal() {
            return number::decimal_to_float(decimal.digits, decimal.scale);
        }
        let (value, parsed) = number::parse_float(self.text_to_parse());
        self.report_unparsed(parsed);
        value
    }

    /// Reads the current value, of any type, as a number times 10^`scale`. The result is rounded,
    /// and it saturates instead of overflowing.
    pub(super) fn read_scaled(&mut self, scale: u8) -> i256 {
        let to_integer = self.to.is_integer();

        // An exact value only needs its point moved.
        if let Some(decimal) = self.read_decimal() {
            if to_integer && self.from.is_temporal() {
                // The fraction is dropped, because rounding could make a 60th second.
                let dropped = decimal.scale.into();
                return number::drop_digits(decimal.digits, dropped, Rounding::TowardZero);
            }
            return number::rescale(decimal.digits, decimal.scale, scale)
                .unwrap_or_else(|| i256::MAX.wrapping_mul(decimal.digits.signum()));
        }

        // A float rounds half to even on its way to an integer, so 2.5e0 becomes 2.
        if let Some(value) = self.source_float() {
            return if to_integer {
                i256::from_i128(value.round_ties_even() as i128)
            } else {
                number::float_to_decimal(value, scale)
            };
        }

        // Outside a column, text is read only as far as it is an integer. So
        // `CAST('1.9' AS SIGNED)` is 1, although an INT column stores '1.9' as 2.
        let whole_text = self.text_to_parse().trim_ascii();
        let mut text = whole_text;
        if to_integer && self.mode != CastMode::Store && self.from != Type::Json {
            text = leading_integer(text);
        }
        let (mut value, mut parsed) = number::parse_decimal(text, scale);
        if text.len() < whole_text.len() {
            parsed = NumberExtent::Prefix;
        }

        // In a comparison, a number as tiny as '1e-50' must not be rounded to where it equals 0.
        if value == i256::ZERO && self.mode == CastMode::Implicit && !to_integer {
            let (float, _) = number::parse_float(text);
            if float != 0.0 {
                value = i256::from(float.signum() as i64);
            }
        }
        self.report_unparsed(parsed);
        value
    }

    /// Reads the current value as an exact number. Returns `None` for a float, and for text that
    /// has to be parsed.
    ///
    /// A date or a time reads as its digits, so 2024-01-31 is 20240131. An ENUM reads as its
    /// member's number, from 1, and a SET as a bit for each member.
    fn read_decimal(&self) -> Option<Decimal> {
        Some(match self.from {
            Type::Date => Decimal::integer(temporal::date_digits(self.source_i64()) as u64),
            Type::DateTime(_) | Type::Timestamp(_) => datetime_as_decimal(self.source_i64()),
            Type::Time(_) => {
                Decimal::from_millionths(temporal::time_digits(self.source_i64()).into())
            }
            Type::Enum(members) => {
                let position = members.position(self.source_bytes());
                Decimal::integer(position.map_or(0, |position| position as u64 + 1))
            }
            Type::Set(members) => {
                Decimal::integer(members.list_to_mask(self.source_bytes()).unwrap_or(0))
            }
            Type::Json if self.source_bytes() == b"true" => Decimal::integer(1),
            Type::Text(text)
                if text.origin == CollationOrigin::HexLiteral || self.is_bit_string() =>
            {
                Decimal::integer(read_big_endian(self.source_bytes()))
            }
            from if from.family() == Family::Exact => Decimal {
                digits: self.source.exact(self.row),
                scale: from.stored_scale(),
            },
            _ => return None,
        })
    }

    /// Whether the current string goes to a BIT, and is short enough for its bytes to be the bits.
    fn is_bit_string(&self) -> bool {
        matches!(self.to, Type::Bit(_)) && self.source_bytes().len() <= size_of::<u64>()
    }

    /// Reports text that was not wholly a number. The kind of error depends on the target type.
    fn report_unparsed(&mut self, parsed: NumberExtent) {
        let to_decimal = matches!(self.to, Type::Decimal { .. });
        let kind = match parsed {
            NumberExtent::Whole => return,
            NumberExtent::Prefix if !to_decimal => ConversionErrorKind::Truncated,
            NumberExtent::Nothing if self.to.family() == Family::Float => {
                ConversionErrorKind::Truncated
            }
            NumberExtent::Prefix | NumberExtent::Nothing => ConversionErrorKind::NotANumber,
        };
        self.report(kind);
    }

    /// Brings `value` to the nearest that the target type holds, and reports it if that changed it.
    fn clamp_to_range(&mut self, value: i256) -> i256 {
        let (least, greatest) = wide_range(self.to);
        if !(least..=greatest).contains(&value) {
            let kind = match self.to {
                Type::Bit(_) => ConversionErrorKind::TooLong,
                _ => ConversionErrorKind::OutOfRange,
            };
            self.report(kind);
        }
        value.clamp(least, greatest)
    }

    /// Does a CAST to SIGNED or UNSIGNED, which reinterprets 64 bits: `CAST(-1 AS UNSIGNED)` is
    /// 2^64 - 1. A wider value first stops at the nearer end of a range that depends on the source.
    fn wrap_to_64_bits(&self, value: i256, unsigned: bool) -> i256 {
        // A negative decimal does not wrap around, and only an integer wraps to a negative.
        let from_decimal = matches!(self.from, Type::Decimal { .. });
        let from_integer = !from_decimal && self.read_decimal().is_some();
        let least = if unsigned && from_decimal {
            0
        } else {
            i64::MIN
        };
        let greatest = if unsigned || from_integer {
            i128::from(u64::MAX)
        } else {
            i128::from(i64::MAX)
        };

        let clamped = value.clamp(least.into(), i256::from_i128(greatest));
        let bits = clamped.as_i128() as u64;
        if unsigned {
            i256::from_i128(bits.into())
        } else {
            i256::from(bits as i64)
        }
    }

    /// Returns the YEAR for the current value, which reads as the number `value`.
    fn fit_year(&mut self, value: i256) -> i64 {
        // A date gives its own year.
        if self.from.has_date() {
            let date = match self.from {
                Type::Date => self.source_i64(),
                _ => self.source_i64().div_euclid(DAY),
            };
            let (year, _, _) = temporal::split_date(date);
            return year;
        }

        // The number 0 is the year 0000, but the strings '0' and '00' are two-digit years.
        let is_short_zero = || self.from.is_string() && matches!(self.source_bytes(), b"0" | b"00");
        match value.to_i128().and_then(|value| i64::try_from(value).ok()) {
            Some(0) if !is_short_zero() => 0,
            Some(short @ 0..100) => temporal::four_digit_year(short),
            Some(year @ MIN_YEAR..=MAX_YEAR) => year,
            _ => {
                self.report(ConversionErrorKind::OutOfRange);
                0
            }
        }
    }
}

/// Returns the least and greatest stored value of an exact type, even where they pass 128 bits.
fn wide_range(ty: Type) -> (i256, i256) {
    if let Some((least, greatest)) = ty.range() {
        return (i256::from_i128(least), i256::from_i128(greatest));
    }
    let digits = u32::from(ty.whole_digits() + ty.stored_scale());
    let greatest = number::power_of_ten(digits).map_or(i256::MAX, |power| power - i256::ONE);
    (-greatest, greatest)
}

/// Returns an instant as the number `YYYYMMDDHHMMSS.ffffff`.
fn datetime_as_decimal(instant: i64) -> Decimal {
    let date = i128::from(temporal::date_digits(instant.div_euclid(DAY)));
    let time = i128::from(temporal::time_digits(instant.rem_euclid(DAY)));
    Decimal::from_millionths(date * i128::from(ROOM_FOR_TIME * SECOND) + time)
}

/// Reads bytes as an unsigned number. Only the last eight count.
fn read_big_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Returns the sign and the digits that `text` starts with.
fn leading_integer(text: &[u8]) -> &[u8] {
    let sign_length = usize::from(matches!(text, [b'-' | b'+', ..]));
    let digits = text[sign_length..]
        .iter()
        .take_while(|byte| byte.is_ascii_digit());
    &text[..sign_length + digits.count()]
}
