//! Reading, rounding and printing numbers as MySQL does.

use std::io::Write;

use arrow::datatypes::i256;

use super::Type;

/// 10^`exponent`, if it fits.
pub fn power_of_ten(exponent: u32) -> Option<i256> {
    match 10_i128.checked_pow(exponent) {
        Some(power) => Some(i256::from_i128(power)),
        None => i256::from_i128(10).checked_pow(exponent),
    }
}

/// Moves a decimal's point, rounding half away from zero. `None` on overflow.
pub fn rescale(value: i256, from: u8, to: u8) -> Option<i256> {
    match to.checked_sub(from) {
        Some(more) => value.checked_mul(power_of_ten(more.into())?),
        None => Some(drop_digits(value, (from - to).into(), Rounding::Nearest)),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// Halves go away from zero.
    Nearest,
    TowardZero,
    Down,
    Up,
}

/// `value` / 10^`digits`, as a whole number.
#[inline]
pub fn drop_digits(value: i256, digits: u32, rounding: Rounding) -> i256 {
    let small = value.to_i128().and_then(|value| i64::try_from(value).ok());
    // The quotient, the remainder's sign, and whether the remainder is a half or more.
    let (quotient, sign, half) = match small.zip(10_i64.checked_pow(digits)) {
        Some((value, power)) => {
            let rest = value % power;
            (
                i256::from(value / power),
                rest.signum(),
                2 * rest.abs() >= power,
            )
        }
        None => {
            let Some(power) = power_of_ten(digits) else {
                return i256::ZERO;
            };
            let rest = value % power;
            (
                value / power,
                rest.signum().as_i128() as i64,
                rest.wrapping_abs() >= power - rest.wrapping_abs(),
            )
        }
    };
    let step = match rounding {
        Rounding::Nearest if half => sign,
        Rounding::Nearest | Rounding::TowardZero => 0,
        Rounding::Down => sign.min(0),
        Rounding::Up => sign.max(0),
    };
    quotient + i256::from(step)
}

/// How much of a text was a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parsed {
    Whole,
    Prefix,
    Nothing,
}

/// The parts of the number that a text starts with.
struct Spelling<'a> {
    text: &'a [u8],
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
    parsed: Parsed,
}

impl<'a> Spelling<'a> {
    fn read(text: &'a [u8]) -> Self {
        let digits =
            |text: &'a [u8]| text.split_at(text.iter().take_while(|c| c.is_ascii_digit()).count());
        let sign = |text: &'a [u8]| match text {
            [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
            _ => (false, text),
        };
        let text = text.trim_ascii();
        let (negative, rest) = sign(text);
        let (whole, rest) = digits(rest);
        let (fraction, mut rest) = rest.strip_prefix(b".").map_or((&[][..], rest), digits);
        let mut exponent = 0;
        if let [b'e' | b'E', tail @ ..] = rest {
            let (negative, tail) = sign(tail);
            if let (power @ [_, ..], tail) = digits(tail) {
                let power = power
                    .iter()
                    .fold(0, |n, c| (n * 10 + i64::from(c - b'0')).min(1 << 32));
                (exponent, rest) = (if negative { -power } else { power }, tail);
            }
        }
        let parsed = match (whole.len() + fraction.len(), rest) {
            (0, _) => Parsed::Nothing,
            (_, []) => Parsed::Whole,
            _ => Parsed::Prefix,
        };
        Self {
            text: &text[..text.len() - rest.len()],
            negative,
            whole,
            fraction,
            exponent,
            parsed,
        }
    }
}

/// The double that `text` starts with: 0 if none, and the largest if it is too large.
pub fn parse_float(text: &[u8]) -> (f64, Parsed) {
    let spelling = Spelling::read(text);
    let value = std::str::from_utf8(spelling.text)
        .ok()
        .and_then(|text| text.parse::<f64>().ok());
    (
        value.unwrap_or(0.0).clamp(f64::MIN, f64::MAX),
        spelling.parsed,
    )
}

/// The number that `text` starts with, times 10^`scale` and rounded. It saturates.
pub fn parse_decimal(text: &[u8], scale: u8) -> (i256, Parsed) {
    let Spelling {
        negative,
        whole,
        fraction,
        exponent,
        parsed,
        ..
    } = Spelling::read(text);
    let kept = whole.len() as i64 + exponent + i64::from(scale);
    let mut digits = whole
        .iter()
        .chain(fraction)
        .map(|c| i256::from(i64::from(c - b'0')));
    let ten = i256::from(10_i64);
    let mut value = Some(i256::ZERO);
    for _ in 0..kept.min((whole.len() + fraction.len()) as i64 + 80) {
        let digit = digits.next().unwrap_or(i256::ZERO);
        value = value.and_then(|value| value.checked_mul(ten)?.checked_add(digit));
    }
    if kept >= 0
        && digits
            .next()
            .is_some_and(|digit| digit >= i256::from(5_i64))
    {
        value = value.and_then(|value| value.checked_add(i256::ONE));
    }
    let value = value.unwrap_or(i256::MAX);
    (if negative { -value } else { value }, parsed)
}

/// The usual case of [`parse_decimal`]: a short plain number that needs no rounding.
#[inline]
pub fn parse_plain(text: &[u8], scale: u8) -> Option<i64> {
    let (negative, digits) = match text {
        [b'-', rest @ ..] => (true, rest),
        _ => (false, text),
    };
    if digits.len() > 18 || !digits.first()?.is_ascii_digit() {
        return None;
    }
    let (mut value, mut point) = (0_i64, None);
    for (at, &c) in digits.iter().enumerate() {
        if c.is_ascii_digit() {
            value = value * 10 + i64::from(c - b'0');
        } else if c == b'.' && point.is_none() {
            point = Some(at + 1);
        } else {
            return None;
        }
    }
    for _ in 0..usize::from(scale).checked_sub(point.map_or(0, |point| digits.len() - point))? {
        value = value.checked_mul(10)?;
    }
    Some(if negative { -value } else { value })
}

/// A double as a decimal, by its shortest digits, so that 1.005 rounds up as it reads.
pub fn float_to_decimal(value: f64, scale: u8) -> i256 {
    parse_decimal(format!("{value:e}").as_bytes(), scale).0
}

/// The double nearest to `value` / 10^`scale`.
#[inline]
pub fn decimal_to_float(value: i256, scale: u8) -> f64 {
    match value.to_i128().and_then(|value| i64::try_from(value).ok()) {
        // Both operands are exact as doubles, so the quotient is rounded once.
        Some(small) if scale == 0 || (small.unsigned_abs() < 1 << 53 && scale <= 18) => {
            small as f64 / 10_i64.pow(u32::from(scale)) as f64
        }
        _ => parse_float(format!("{value}e-{scale}").as_bytes()).0,
    }
}

pub fn write_decimal(value: i256, scale: u8, out: &mut Vec<u8>) {
    if value.is_negative() {
        out.push(b'-');
    }
    let (start, scale) = (out.len(), usize::from(scale));
    match value.to_i128() {
        Some(small) => out.extend(itoa::Buffer::new().format(small.unsigned_abs()).bytes()),
        None => out.extend(value.to_string().trim_start_matches('-').bytes()),
    }
    if scale > 0 {
        let zeros = (scale + 1).saturating_sub(out.len() - start);
        out.splice(start..start, std::iter::repeat_n(b'0', zeros));
        out.insert(out.len() - scale, b'.');
    }
}

/// A DOUBLE prints the shortest digits that read back, and a FLOAT prints six.
pub fn write_float(value: f64, ty: Type, out: &mut Vec<u8>) {
    let value = match ty {
        Type::Float {
            single: true,
            scale: None,
        } => parse_float(format!("{value:.5e}").as_bytes()).0,
        _ => value,
    };
    // Writing to a vector cannot fail.
    let _ = match ty {
        Type::Float {
            scale: Some(scale), ..
        } => {
            let shortest = value.to_string();
            let (whole, fraction) = shortest.split_once('.').unwrap_or((&shortest, ""));
            match usize::from(scale) {
                scale if fraction.len() > scale => write!(out, "{value:.scale$}"),
                0 => write!(out, "{whole}"),
                scale => write!(out, "{whole}.{fraction:0<scale$}"),
            }
        }
        _ if value == 0.0 || (1e-15..1e15).contains(&value.abs()) => write!(out, "{value}"),
        _ if value.fract() != 0.0 && value.abs() > 1.0 => write!(out, "{value}"),
        _ => write!(out, "{value:e}"),
    };
}
