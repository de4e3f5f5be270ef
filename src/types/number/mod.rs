//! Rounding, converting, parsing and printing numbers as MySQL does.
//!
//! A decimal is an integer and a *scale*, which is its number of digits after the point: 1.50 is
//! 150 at scale 2. This file has the rounding and the conversions, `parse` reads numbers from
//! text, and `format` prints them.

mod format;
mod parse;

use arrow::datatypes::i256;

pub use format::{write_decimal, write_float};
pub use parse::{NumberExtent, parse_decimal, parse_float, parse_plain};
pub(super) use parse::{saturating_value, split_digits};

/// Returns `value` in 64 bits, if it fits.
#[inline]
pub fn to_i64(value: i256) -> Option<i64> {
    i64::try_from(value.to_i128()?).ok()
}

/// Returns 10^`exponent`, if it fits.
pub fn power_of_ten(exponent: u32) -> Option<i256> {
    match 10_i128.checked_pow(exponent) {
        Some(power) => Some(i256::from_i128(power)),
        None => i256::from_i128(10).checked_pow(exponent),
    }
}

/// Converts a decimal from one scale to another, rounding halves away from zero. It returns `None`
/// on overflow.
pub fn rescale(value: i256, from: u8, to: u8) -> Option<i256> {
    if to >= from {
        value.checked_mul(power_of_ten((to - from).into())?)
    } else {
        Some(drop_digits(value, (from - to).into(), Rounding::Nearest))
    }
}

/// The direction in which a number moves when it loses digits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// To the nearest, with halves going away from zero.
    Nearest,
    TowardZero,
    /// Toward negative infinity.
    Down,
    /// Toward positive infinity.
    Up,
}

/// Returns `value` / 10^`digits`, rounded to a whole number. The result is 0 if that power of ten
/// does not fit 256 bits.
#[inline]
pub fn drop_digits(value: i256, digits: u32, rounding: Rounding) -> i256 {
    let Some(division) = Division::by_power_of_ten(value, digits) else {
        return i256::ZERO;
    };
    let adjustment = rounding.adjustment(division.remainder_sign, division.half_or_more);
    division.quotient + i256::from(adjustment)
}

impl Rounding {
    /// Returns `value` / `divisor`, rounded in this direction. The divisor must be positive.
    #[inline(always)]
    pub fn divide(self, value: i64, divisor: i64) -> i64 {
        let remainder = value % divisor;
        let half_or_more = remainder.abs() >= divisor - remainder.abs();
        value / divisor + self.adjustment(remainder.signum(), half_or_more)
    }

    /// What to add to a quotient that was rounded toward zero.
    #[inline(always)]
    fn adjustment(self, remainder_sign: i64, half_or_more: bool) -> i64 {
        match self {
            Self::Nearest => remainder_sign * i64::from(half_or_more),
            Self::TowardZero => 0,
            Self::Down => remainder_sign.min(0),
            Self::Up => remainder_sign.max(0),
        }
    }
}

/// A quotient that was rounded toward zero, with what other roundings need of the remainder.
struct Division {
    quotient: i256,
    /// This is -1, 0 or 1.
    remainder_sign: i64,
    /// Whether the remainder's magnitude is at least half of the divisor.
    half_or_more: bool,
}

impl Division {
    /// Divides `value` by 10^`exponent`, or returns `None` if that power does not fit 256 bits.
    #[inline]
    fn by_power_of_ten(value: i256, exponent: u32) -> Option<Self> {
        // Most operands fit 64 bits, where the processor can divide them itself.
        if let Some(value) = to_i64(value)
            && let Some(power) = 10_i64.checked_pow(exponent)
        {
            let remainder = value % power;
            return Some(Self {
                quotient: i256::from(value / power),
                remainder_sign: remainder.signum(),
                half_or_more: 2 * remainder.abs() >= power,
            });
        }

        let power = power_of_ten(exponent)?;
        let remainder = value % power;
        let magnitude = remainder.wrapping_abs();
        Some(Self {
            quotient: value / power,
            remainder_sign: remainder.signum().as_i128() as i64,
            half_or_more: magnitude >= power - magnitude,
        })
    }
}

/// Converts a double to a decimal by way of its shortest digits. So 1.005 rounds up to 1.01, as it
/// reads, although the double itself is slightly less than 1.005.
pub fn float_to_decimal(value: f64, scale: u8) -> i256 {
    let (decimal, _) = parse_decimal(format!("{value:e}").as_bytes(), scale);
    decimal
}

/// Does as [`decimal_to_float`] for many values, with one test for them all.
pub fn decimals_to_floats(values: &[i64], scale: u8) -> Vec<f64> {
    let used_bits = values
        .iter()
        .fold(0, |bits, value| bits | value.unsigned_abs());
    if used_bits < 1 << f64::MANTISSA_DIGITS && scale <= 18 {
        let power = 10_i64.pow(u32::from(scale)) as f64;
        return values.iter().map(|&value| value as f64 / power).collect();
    }
    let to_float = |&value: &i64| decimal_to_float(value.into(), scale);
    values.iter().map(to_float).collect()
}

/// Returns the double that is nearest to `value` / 10^`scale`.
#[inline]
pub fn decimal_to_float(value: i256, scale: u8) -> f64 {
    // The result must be rounded only once. That holds if there is nothing to divide by, or if both
    // operands are exact as doubles.
    if let Some(small) = to_i64(value)
        && (scale == 0 || (small.unsigned_abs() < 1 << f64::MANTISSA_DIGITS && scale <= 18))
    {
        return small as f64 / 10_i64.pow(u32::from(scale)) as f64;
    }

    let (nearest, _) = parse_float(format!("{value}e-{scale}").as_bytes());
    nearest
}
