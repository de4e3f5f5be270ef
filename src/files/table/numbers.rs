//! Numbers as people and spreadsheets write them: `1234.5`, `1,234.5`, `1.234,5` or `1 234,5`.

use super::summary::ValueSummary;
use crate::types::{Family, MAX_PRECISION, MAX_SCALE, Type, number};
use crate::vector::VectorBuilder;

/// What may separate thousands under either decimal mark: a space, the two no-break spaces, and the
/// Swiss apostrophe.
const THOUSANDS_GAPS: [&str; 4] = [" ", "\u{A0}", "\u{202F}", "'"];

/// Every number of up to this many digits fits in an `i64`.
const I64_DIGITS: usize = 18;

/// No program writes a double with more digits than this before its point.
const MAX_DOUBLE_DIGITS: usize = 17;

/// A whole number with gaps and at least this many digits is taken for a telephone number.
const MIN_TELEPHONE_DIGITS: usize = 9;

/// A whole number with points and at least this many digits is taken for an IP address.
const MIN_ADDRESS_DIGITS: usize = 10;

/// What comes before a number's fraction. The other one of the two marks may separate thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    #[inline]
    fn byte(self) -> u8 {
        match self {
            Self::Point => b'.',
            Self::Comma => b',',
        }
    }

    #[inline]
    fn thousands_byte(self) -> u8 {
        match self {
            Self::Point => b',',
            Self::Comma => b'.',
        }
    }
}

/// Splits `text` into the digits that it starts with and the rest.
#[inline]
pub fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    let length = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    text.split_at(length)
}

/// Describes the number in `text`. Returns `None` if it is not a number, or if reading it as one
/// would lose something: `007`, `+4930123` and `192.168.100.200` are codes.
#[inline]
pub fn summarize(text: &[u8], mark: DecimalMark) -> Option<ValueSummary> {
    // Read the sign and the whole part. Only one to three leading digits can start thousands.
    let has_sign = matches!(text, [b'-' | b'+', ..]);
    let (sign, unsigned) = text.split_at(usize::from(has_sign));
    let (leading, mut rest) = split_digits(unsigned);
    let mut summary = ValueSummary {
        whole_digits: leading.len(),
        exceeds_unsigned: sign == b"-",
        ..ValueSummary::default()
    };
    if matches!(leading, [b'1'..=b'9', ..]) && leading.len() <= 3 {
        rest = read_thousands(rest, mark, &mut summary);
    }

    // Only a long number has to be evaluated to learn which integer types hold it.
    if summary.whole_digits > I64_DIGITS {
        let (value, _) = number::parse_decimal(&to_sql_notation(text, mark), 0);
        let value = value.to_i128().unwrap_or(i128::MAX);
        summary.exceeds_signed = i64::try_from(value).is_err();
        summary.exceeds_unsigned = u64::try_from(value).is_err();
    }

    // Read the fraction, which needs at least one digit.
    if let Some(after_mark) = rest.strip_prefix(&[mark.byte()]) {
        let (fraction, after_fraction) = split_digits(after_mark);
        if !fraction.is_empty() {
            summary.scale = fraction.len();
            summary.digest = fraction.len() as i64;
            rest = after_fraction;
        }
    }

    // Nothing may follow but an exponent.
    match rest {
        [] => {}
        [b'e' | b'E', ..] if is_finite_double(text, mark) => summary.has_exponent = true,
        _ => return None,
    }

    let has_digits = summary.whole_digits + summary.scale > 0;
    let has_leading_zero = matches!(leading, [b'0', _, ..]);
    let is_like_address = summary.has_thousands_marks
        && mark == DecimalMark::Comma
        && summary.whole_digits >= MIN_ADDRESS_DIGITS;
    let is_code = has_leading_zero || (summary.scale == 0 && (sign == b"+" || is_like_address));
    (has_digits && !is_code).then_some(summary)
}

/// Adds to `summary` each thousands separator with exactly three digits after it that `rest` starts
/// with, and returns what follows them.
#[inline]
fn read_thousands<'a>(
    mut rest: &'a [u8],
    mark: DecimalMark,
    summary: &mut ValueSummary,
) -> &'a [u8] {
    while !rest.is_empty() {
        let after_mark = rest.strip_prefix(&[mark.thousands_byte()]);
        let after_gap = THOUSANDS_GAPS
            .iter()
            .find_map(|gap| rest.strip_prefix(gap.as_bytes()));
        let Some(after_separator) = after_mark.or(after_gap) else {
            break;
        };
        let (digits, after_digits) = split_digits(after_separator);
        if digits.len() != 3 {
            break;
        }

        summary.has_thousands_marks |= after_mark.is_some();
        summary.has_thousands_gaps |= after_gap.is_some();
        summary.whole_digits += digits.len();
        rest = after_digits;
    }
    rest
}

fn is_finite_double(text: &[u8], mark: DecimalMark) -> bool {
    let Ok(notation) = String::from_utf8(to_sql_notation(text, mark)) else {
        return false;
    };
    notation.parse().is_ok_and(f64::is_finite)
}

/// Rewrites a number as SQL writes it, with a decimal point and no thousands separators.
fn to_sql_notation(text: &[u8], mark: DecimalMark) -> Vec<u8> {
    // No byte of any of the three spaces is graphic ASCII.
    let is_separator =
        |byte: u8| byte == mark.thousands_byte() || byte == b'\'' || !byte.is_ascii_graphic();
    text.iter()
        .filter(|&&byte| !is_separator(byte))
        .map(|&byte| if byte == mark.byte() { b'.' } else { byte })
        .collect()
}

/// The type for the numbers that `summary` describes, or `None` if they are better kept as text.
pub fn sql_type(summary: &ValueSummary) -> Option<Type> {
    let whole_digits = summary.whole_digits;
    let scale = summary.scale;

    // A value with an `e` and too many digits for a double is an id.
    if summary.has_exponent {
        return (whole_digits <= MAX_DOUBLE_DIGITS).then_some(Type::DOUBLE);
    }

    if scale == 0 {
        if summary.has_thousands_gaps && whole_digits >= MIN_TELEPHONE_DIGITS {
            return None;
        }
        if !summary.exceeds_signed {
            return Some(Type::BIGINT);
        }
        if !summary.exceeds_unsigned {
            return Some(Type::UNSIGNED);
        }
    }

    // A decimal gets at least 18 digits, which cost no more than fewer and leave room for new rows.
    if scale > MAX_SCALE.into() || whole_digits + scale > MAX_PRECISION.into() {
        return None;
    }
    let whole_digits = whole_digits.max(I64_DIGITS.saturating_sub(scale));
    Some(Type::decimal(whole_digits as u8, scale as u8))
}

/// Appends the number in `text` to `values`, as a value of type `ty`. Returns `None` if `text` is
/// not a number from start to end.
#[inline]
pub fn parse_into(
    text: &[u8],
    mark: DecimalMark,
    ty: Type,
    values: &mut VectorBuilder,
) -> Option<()> {
    let check_whole = |parsed| (parsed == number::NumberExtent::Whole).then_some(());
    if ty.family() == Family::Float {
        let (value, parsed) = number::parse_float(&to_sql_notation(text, mark));
        values.push_float(value);
        return check_whole(parsed);
    }

    // Most numbers are short and already in SQL's notation, and are read without a copy.
    if mark == DecimalMark::Point
        && let Some(value) = number::parse_plain(text, ty.scale())
    {
        values.push_int(value);
        return Some(());
    }
    let (value, parsed) = number::parse_decimal(&to_sql_notation(text, mark), ty.scale());
    values.push_exact(value);
    check_whole(parsed)
}
