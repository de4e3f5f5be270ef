//! The ways in which a text file may write a column's values.

use super::dates::{self, Order};
use crate::types::temporal::DAY;
use crate::types::{Family, MAX_PRECISION, MAX_SCALE, Type, number};
use crate::vector::Builder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    Boolean,
    /// With this decimal mark. The other of `.` and `,`, or one of [`GAPS`], may group thousands.
    Number(u8),
    Date(Order),
    Time,
}

pub const ALL: [Spelling; 7] = [
    Spelling::Boolean,
    Spelling::Number(b'.'),
    Spelling::Number(b','),
    Spelling::Date(Order::Ymd),
    Spelling::Date(Order::Dmy),
    Spelling::Date(Order::Mdy),
    Spelling::Time,
];

/// A space, the two that do not break, and the Swiss apostrophe.
const GAPS: [&str; 4] = [" ", "\u{A0}", "\u{202F}", "'"];

/// What a type needs in order to hold some values.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// The digits after the decimal mark, or in a fraction of a second.
    pub scale: usize,
    pub grouped: bool,
    /// Differs between two spellings that read the same text as different values.
    pub digest: i64,
    whole_digits: usize,
    beyond_signed: bool,
    beyond_unsigned: bool,
    exponent: bool,
    gapped: bool,
    timed: bool,
}

impl Shape {
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.scale = self.scale.max(other.scale);
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.beyond_signed |= other.beyond_signed;
        self.beyond_unsigned |= other.beyond_unsigned;
        self.grouped |= other.grouped;
        self.exponent |= other.exponent;
        self.timed |= other.timed;
        self.gapped |= other.gapped;
        self.digest = self
            .digest
            .wrapping_mul(0x2545_F491_4F6C_DD1D)
            .wrapping_add(other.digest);
    }
}

/// A field without its padding, unless it stands for NULL in a column that is not text.
#[inline]
pub fn present(text: &[u8]) -> Option<&[u8]> {
    Some(text.trim_ascii()).filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case(b"null"))
}

impl Spelling {
    /// `None` if `text` is not written this way.
    #[inline]
    pub fn shape(self, text: &[u8]) -> Option<Shape> {
        let moment = match self {
            Self::Boolean => return boolean(text).map(|_| Shape::default()),
            Self::Number(mark) => return number_shape(text, mark),
            Self::Date(order) => dates::date(text, order)?,
            Self::Time => dates::time(text)?,
        };
        Some(Shape {
            scale: moment.digits,
            digest: moment.micros,
            timed: moment.timed,
            ..Shape::default()
        })
    }

    /// The type for values of `shape`; `None` if only text can hold them exactly.
    pub fn sql_type(self, shape: &Shape) -> Option<Type> {
        let Shape {
            scale,
            whole_digits,
            ..
        } = *shape;
        Some(match self {
            Self::Boolean => Type::BOOL,
            Self::Time => Type::Time(scale as u8),
            Self::Date(_) if shape.timed => Type::DateTime(scale as u8),
            Self::Date(_) => Type::Date,
            // No program writes a double with more digits than this: such a value is an id.
            Self::Number(_) if shape.exponent => (whole_digits <= 17).then_some(Type::DOUBLE)?,
            // Such as a telephone number.
            _ if shape.gapped && scale == 0 && whole_digits >= 9 => return None,
            _ if scale == 0 && !shape.beyond_signed => Type::BIGINT,
            _ if scale == 0 && !shape.beyond_unsigned => Type::UNSIGNED,
            _ if scale > MAX_SCALE.into() || whole_digits + scale > MAX_PRECISION.into() => {
                return None;
            }
            // Eighteen digits cost no more than fewer, and leave room for rows to come.
            _ => Type::decimal(
                whole_digits.max(18_usize.saturating_sub(scale)) as u8,
                scale as u8,
            ),
        })
    }

    /// Appends the value of `text`; `None` if it is not written this way.
    #[inline]
    pub fn push(self, text: &[u8], ty: Type, values: &mut Builder) -> Option<()> {
        match self {
            Self::Boolean => values.push_int(boolean(text)?.into()),
            Self::Time => values.push_int(dates::time(text)?.micros),
            Self::Date(order) if ty == Type::Date => {
                values.push_int(dates::date(text, order)?.micros / DAY)
            }
            Self::Date(order) => values.push_int(dates::date(text, order)?.micros),
            Self::Number(mark) => push_number(text, mark, ty, values)?,
        }
        Some(())
    }
}

fn boolean(text: &[u8]) -> Option<bool> {
    let truth = text.eq_ignore_ascii_case(b"true");
    (truth || text.eq_ignore_ascii_case(b"false")).then_some(truth)
}

/// The digits that `text` starts with, and the rest.
#[inline]
pub fn digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn grouping_mark(decimal_mark: u8) -> u8 {
    if decimal_mark == b'.' { b',' } else { b'.' }
}

/// A number, unless reading it as one would lose something: `007`, `+4930123` and
/// `192.168.100.200` are codes.
#[inline]
fn number_shape(text: &[u8], mark: u8) -> Option<Shape> {
    let (sign, unsigned) = text.split_at(usize::from(matches!(text, [b'-' | b'+', ..])));
    let (first, mut rest) = digits(unsigned);
    let mut shape = Shape {
        whole_digits: first.len(),
        beyond_unsigned: sign == b"-",
        ..Shape::default()
    };
    while matches!(first, [b'1'..=b'9', ..] if first.len() <= 3)
        && !rest.is_empty()
        && let gap = GAPS
            .iter()
            .find_map(|gap| rest.strip_prefix(gap.as_bytes()))
        && let Some((group, tail)) = rest
            .strip_prefix(&[grouping_mark(mark)])
            .or(gap)
            .map(digits)
        && group.len() == 3
    {
        (shape.gapped, shape.grouped) = (
            shape.gapped || gap.is_some(),
            shape.grouped || gap.is_none(),
        );
        (shape.whole_digits, rest) = (shape.whole_digits + 3, tail);
    }
    if shape.whole_digits > 18 {
        let value = number::parse_decimal(&plain_number(text, mark), 0)
            .0
            .to_i128()
            .unwrap_or(i128::MAX);
        (shape.beyond_signed, shape.beyond_unsigned) =
            (i64::try_from(value).is_err(), u64::try_from(value).is_err());
    }
    if let Some((fraction @ [_, ..], tail)) = rest.strip_prefix(&[mark]).map(digits) {
        (shape.scale, shape.digest, rest) = (fraction.len(), fraction.len() as i64, tail);
    }
    if let [b'e' | b'E', ..] = rest {
        let value: f64 = std::str::from_utf8(&plain_number(text, mark))
            .ok()?
            .parse()
            .ok()?;
        (shape.exponent, rest) = (true, if value.is_finite() { &[] } else { rest });
    }
    let address = shape.grouped && mark == b',' && shape.whole_digits > 9;
    let code = matches!(first, [b'0', _, ..]) || (shape.scale == 0 && (sign == b"+" || address));
    (rest.is_empty() && shape.whole_digits + shape.scale > 0 && !code).then_some(shape)
}

/// The number as SQL writes it.
fn plain_number(text: &[u8], mark: u8) -> Vec<u8> {
    let ungrouped = text
        .iter()
        .filter(|&&byte| byte != grouping_mark(mark) && byte.is_ascii_graphic() && byte != b'\'');
    ungrouped
        .map(|&byte| if byte == mark { b'.' } else { byte })
        .collect()
}

#[inline]
fn push_number(text: &[u8], mark: u8, ty: Type, values: &mut Builder) -> Option<()> {
    let whole = |parsed| (parsed == number::Parsed::Whole).then_some(());
    if ty.family() == Family::Float {
        let (value, parsed) = number::parse_float(&plain_number(text, mark));
        values.push_float(value);
        whole(parsed)
    } else if mark == b'.'
        && let Some(value) = number::parse_plain(text, ty.scale())
    {
        values.push_int(value);
        Some(())
    } else {
        let (value, parsed) = number::parse_decimal(&plain_number(text, mark), ty.scale());
        values.push_exact(value);
        whole(parsed)
    }
}
