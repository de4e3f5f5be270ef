//! Reading numbers from text.
//!
//! MySQL reads as much of a text as looks like a number, so `'12abc' + 0` is 12 and `'abc' + 0` is
//! 0. The parsers here also say how much they read, and the caller decides whether that is an error.

use arrow::datatypes::i256;

/// A larger exponent reads as this one, so that arithmetic on it cannot overflow.
const MAX_EXPONENT: i64 = 1 << 32;

/// Appending this many zeros overflows 256 bits for any number but 0, so more would change nothing.
const MAX_APPENDED_ZEROS: i64 = 80;

/// Any number with this many digits fits 64 bits.
const MAX_PLAIN_DIGITS: usize = 18;

/// How much of a text was a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberExtent {
    /// All of it was, apart from white space at its ends.
    Whole,
    /// Only its start was, as in `12abc`.
    Prefix,
    /// It does not start with a number.
    Nothing,
}

/// The number that a text starts with, split into its parts: `[sign]whole[.fraction][e exponent]`.
struct NumberText<'a> {
    /// All of the number, without whatever follows it.
    text: &'a [u8],
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
    extent: NumberExtent,
}

impl<'a> NumberText<'a> {
    fn scan(text: &'a [u8]) -> Self {
        let text = text.trim_ascii();

        // Take the parts in turn. Any of them may be missing.
        let (negative, rest) = split_sign(text);
        let (whole, rest) = split_digits(rest);
        let (fraction, rest) = match rest {
            [b'.', after_point @ ..] => split_digits(after_point),
            _ => (&[][..], rest),
        };
        let (exponent, rest) = split_exponent(rest).unwrap_or((0, rest));

        let extent = if whole.is_empty() && fraction.is_empty() {
            NumberExtent::Nothing
        } else if rest.is_empty() {
            NumberExtent::Whole
        } else {
            NumberExtent::Prefix
        };
        Self {
            text: &text[..text.len() - rest.len()],
            negative,
            whole,
            fraction,
            exponent,
            extent,
        }
    }

    /// Returns the number's absolute value times 10^`scale`, rounded, or `None` on overflow.
    fn scaled_magnitude(&self, scale: u8) -> Option<i256> {
        let written = (self.whole.len() + self.fraction.len()) as i64;
        let mut digits = self.whole.iter().chain(self.fraction);

        // Take the digits that are before the point after scaling, and zeros once they run out.
        let kept = self.whole.len() as i64 + self.exponent + i64::from(scale);
        let ten = i256::from(10_i64);
        let mut value = i256::ZERO;
        for _ in 0..kept.min(written + MAX_APPENDED_ZEROS) {
            let digit = digits.next().map_or(0, |digit| i64::from(digit - b'0'));
            value = value.checked_mul(ten)?.checked_add(i256::from(digit))?;
        }

        // The first digit after the point decides the rounding. If `kept` is negative, that digit
        // is a zero which the text does not show.
        if kept >= 0 && digits.next().is_some_and(|&digit| digit >= b'5') {
            value = value.checked_add(i256::ONE)?;
        }
        Some(value)
    }
}

/// Returns whether `text` starts with a minus sign, and the text after any sign.
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// Returns the digits that `text` starts with, and the text after them.
#[inline]
pub(in crate::types) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    text.split_at(count)
}

/// Returns the value of a run of digits, or `limit` if the value is greater.
#[inline]
pub(in crate::types) fn saturating_value(digits: &[u8], limit: i64) -> i64 {
    let mut value = 0;
    for digit in digits {
        value = (value * 10 + i64::from(digit - b'0')).min(limit);
    }
    value
}

/// Returns the value of a leading exponent such as `e-5`, and the text after it.
fn split_exponent(text: &[u8]) -> Option<(i64, &[u8])> {
    let [b'e' | b'E', rest @ ..] = text else {
        return None;
    };
    let (negative, rest) = split_sign(rest);
    let (digits, rest) = split_digits(rest);
    if digits.is_empty() {
        return None;
    }
    let magnitude = saturating_value(digits, MAX_EXPONENT);
    let exponent = if negative { -magnitude } else { magnitude };
    Some((exponent, rest))
}

/// Reads the double that `text` starts with, or 0 if there is none. A number that is too large
/// reads as the largest finite double of its sign.
pub fn parse_float(text: &[u8]) -> (f64, NumberExtent) {
    let number = NumberText::scan(text);
    let value: f64 = std::str::from_utf8(number.text)
        .ok()
        .and_then(|text| text.parse().ok())
        .unwrap_or(0.0);
    (value.clamp(f64::MIN, f64::MAX), number.extent)
}

/// Reads the number that `text` starts with as a decimal of `scale`, rounding halves away from
/// zero. A number that is too large for 256 bits saturates.
pub fn parse_decimal(text: &[u8], scale: u8) -> (i256, NumberExtent) {
    let number = NumberText::scan(text);
    let magnitude = number.scaled_magnitude(scale).unwrap_or(i256::MAX);
    let value = if number.negative {
        -magnitude
    } else {
        magnitude
    };
    (value, number.extent)
}

/// A fast path for [`parse_decimal`]. It reads a text such as `-12.5` that is short, is nothing but
/// a number, and needs no rounding. It returns `None` for any other.
#[inline]
pub fn parse_plain(text: &[u8], scale: u8) -> Option<i64> {
    let (negative, digits) = match text {
        [b'-', rest @ ..] => (true, rest),
        _ => (false, text),
    };
    if digits.len() > MAX_PLAIN_DIGITS || !digits.first()?.is_ascii_digit() {
        return None;
    }

    // Read the digits as one integer, and note where the point is.
    let mut value = 0_i64;
    let mut fraction_start = None;
    for (position, &byte) in digits.iter().enumerate() {
        if byte.is_ascii_digit() {
            value = value * 10 + i64::from(byte - b'0');
        } else if byte == b'.' && fraction_start.is_none() {
            fraction_start = Some(position + 1);
        } else {
            return None;
        }
    }

    // Append zeros up to the scale. A longer fraction would need rounding.
    let fraction_digits = fraction_start.map_or(0, |start| digits.len() - start);
    let missing_zeros = usize::from(scale).checked_sub(fraction_digits)?;
    for _ in 0..missing_zeros {
        value = value.checked_mul(10)?;
    }
    Some(if negative { -value } else { value })
}
