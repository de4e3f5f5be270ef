//! Conversions to integers, decimals and floating point.

use arrow::datatypes::i256;

use super::{CastMode, Conversion, FlawKind};
use crate::types::number::{self, Parsed, Rounding};
use crate::types::temporal::{self, DAY, SECOND};
use crate::types::{Family, Origin, Type};

impl Conversion<'_> {
    /// The value as a decimal and its scale, unless it is a float or text to be parsed.
    pub(super) fn as_decimal(&self) -> Option<(i256, u8)> {
        let int = |value: u64| Some((i256::from_i128(value.into()), 0));
        let stored = self.source.exact(self.row);
        let small = self.stored();
        let big_endian = || {
            self.bytes()
                .iter()
                .fold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        match self.from {
            Type::Date => int(temporal::date_digits(small) as u64),
            Type::DateTime(_) | Type::Timestamp(_) => {
                let date = i128::from(temporal::date_digits(small.div_euclid(DAY)))
                    * i128::from(SECOND * SECOND);
                Some((
                    i256::from_i128(
                        date + i128::from(temporal::time_digits(small.rem_euclid(DAY))),
                    ),
                    6,
                ))
            }
            Type::Time(_) => Some((temporal::time_digits(small).into(), 6)),
            Type::Enum(members) => {
                int(members.position(self.bytes()).map_or(0, |at| at as u64 + 1))
            }
            Type::Set(members) => int(members.mask(self.bytes()).unwrap_or(0)),
            Type::Json if self.bytes() == b"true" => int(1),
            Type::Text(text) if text.origin == Origin::HexLiteral => int(big_endian()),
            Type::Text(_) if matches!(self.to, Type::Bit(_)) && self.bytes().len() <= 8 => {
                int(big_endian())
            }
            from => (from.family() == Family::Exact).then_some((stored, from.stored_scale())),
        }
    }

    fn check<T>(&mut self, (value, parsed): (T, Parsed)) -> T {
        match parsed {
            Parsed::Whole => {}
            Parsed::Prefix if !matches!(self.to, Type::Decimal { .. }) => {
                self.report(FlawKind::Truncated)
            }
            Parsed::Nothing if self.to.family() == Family::Float => {
                self.report(FlawKind::Truncated)
            }
            _ => self.report(FlawKind::NotANumber),
        }
        value
    }

    /// The value times 10^`scale`, rounded; it saturates.
    pub(super) fn scaled(&mut self, scale: u8) -> i256 {
        let integer = self.to.is_integer();
        if let Some((value, from)) = self.as_decimal() {
            if integer && self.from.is_temporal() {
                // Rounding could make a 60th second.
                return number::drop_digits(value, from.into(), Rounding::TowardZero);
            }
            return number::rescale(value, from, scale)
                .unwrap_or(i256::MAX.wrapping_mul(value.signum()));
        }
        if let Some(&value) = self.source.floats().get(self.row) {
            return match value.round_ties_even() {
                whole if integer => i256::from_i128(whole as i128),
                _ => number::float_to_decimal(value, scale),
            };
        }
        let mut text = self.unquoted().trim_ascii_start();
        if integer && self.mode != CastMode::Store && self.from != Type::Json {
            // Outside a column, text is read only as far as it is an integer.
            let sign = usize::from(matches!(text, [b'-' | b'+', ..]));
            text = &text[..sign
                + text[sign..]
                    .iter()
                    .take_while(|c| c.is_ascii_digit())
                    .count()];
        }
        let parsed = number::parse_decimal(text, scale);
        self.check(parsed)
    }

    pub(super) fn exact(&mut self) -> i256 {
        let value = self.scaled(self.to.stored_scale());
        let (least, greatest) = match (self.to, self.to.range()) {
            (Type::Decimal { .. }, _) if self.mode == CastMode::Implicit => return value,
            (Type::Year, _) => return self.year(value),
            (Type::Int { unsigned, .. }, _) if self.mode == CastMode::Explicit => {
                return self.wrapped(value, unsigned);
            }
            (_, Some((least, greatest))) => (i256::from_i128(least), i256::from_i128(greatest)),
            (to, None) => {
                let digits = u32::from(to.whole_digits() + to.stored_scale());
                let limit =
                    number::power_of_ten(digits).map_or(i256::MAX, |power| power - i256::ONE);
                (-limit, limit)
            }
        };
        if !(least..=greatest).contains(&value) {
            self.report(if matches!(self.to, Type::Bit(_)) {
                FlawKind::TooLong
            } else {
                FlawKind::OutOfRange
            });
        }
        value.clamp(least, greatest)
    }

    /// CAST to SIGNED or UNSIGNED reads 64 bits anew; a wider value stops at the nearer end first.
    fn wrapped(&self, value: i256, unsigned: bool) -> i256 {
        let from_integer =
            self.as_decimal().is_some() && !matches!(self.from, Type::Decimal { .. });
        let least = if unsigned && matches!(self.from, Type::Decimal { .. }) {
            0
        } else {
            i64::MIN
        };
        let greatest = if unsigned || from_integer {
            u64::MAX.into()
        } else {
            i128::from(i64::MAX)
        };
        let bits = value
            .clamp(least.into(), i256::from_i128(greatest))
            .as_i128();
        i256::from_i128(if unsigned {
            (bits as u64).into()
        } else {
            (bits as i64).into()
        })
    }

    fn year(&mut self, value: i256) -> i256 {
        let year = match value.to_i128().and_then(|value| i64::try_from(value).ok()) {
            _ if self.from.has_date() => {
                let days = self.stored();
                temporal::civil(if self.from == Type::Date {
                    days
                } else {
                    days.div_euclid(DAY)
                })
                .0
            }
            Some(0) if !self.from.is_string() || !matches!(self.bytes(), b"0" | b"00") => 0,
            Some(short @ 0..100) => temporal::four_digit_year(short),
            Some(year @ 1901..=2155) => year,
            _ => {
                self.report(FlawKind::OutOfRange);
                0
            }
        };
        year.into()
    }

    pub(super) fn float(&mut self) -> f64 {
        let mut value = match (self.source.floats().get(self.row), self.as_decimal()) {
            (Some(&value), _) => value,
            (_, Some((value, scale))) => number::decimal_to_float(value, scale),
            _ => {
                let parsed = number::parse_float(self.unquoted());
                self.check(parsed)
            }
        };
        let Type::Float { single, scale } = self.to else {
            return value;
        };
        if let Some(scale) = scale.filter(|_| self.mode == CastMode::Store) {
            value = number::decimal_to_float(number::float_to_decimal(value, scale), scale);
        }
        if single && value.abs() > f32::MAX.into() {
            self.report(FlawKind::OutOfRange);
        }
        if single {
            (value as f32).clamp(f32::MIN, f32::MAX).into()
        } else {
            value
        }
    }
}
