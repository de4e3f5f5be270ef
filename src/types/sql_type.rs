//! The SQL types, their properties, and how their values are stored.

use std::fmt;

use super::temporal::{DAY, MAX_DATE, MAX_TIME, ZERO_DATE};
use super::{Collation, CollationOrigin, Members, TextForm, TextType};

/// The most digits that a DECIMAL may have.
pub const MAX_PRECISION: u8 = 65;
/// The most digits that a DECIMAL may print after its point.
pub const MAX_SCALE: u8 = 30;
/// The most digits that a DECIMAL may store after its point, hidden ones included.
const MAX_STORED_SCALE: u8 = MAX_SCALE + 6;

/// The last year that a YEAR can hold.
const MAX_YEAR: i128 = 2155;

/// The type of a column or an expression. Each variant says how its values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of a bare `NULL`. It belongs to the exact family.
    Null,
    /// An integer of 1, 2, 3, 4 or 8 bytes, from TINYINT to BIGINT.
    Int { bytes: u8, unsigned: bool },
    /// A DECIMAL, stored as its value times 10^(`scale` + `hidden`). A quotient keeps `hidden`
    /// digits beyond those that it prints, which is why `1/3*3` is 1.0000 and not 0.9999.
    Decimal {
        precision: u8,
        scale: u8,
        hidden: u8,
    },
    /// A FLOAT if `single` is set, and otherwise a DOUBLE. Both are stored as doubles. With a
    /// `scale`, the value prints that many decimals.
    Float { single: bool, scale: Option<u8> },
    /// A BIT of this many bits, stored as an unsigned integer.
    Bit(u8),
    /// A YEAR, stored as the year's number.
    Year,
    /// A DATE, stored as a [packed date](super::temporal).
    Date,
    /// A DATETIME, stored as an [instant](super::temporal). It prints this many fractional digits.
    DateTime(u8),
    /// A TIMESTAMP, stored and printed like a DATETIME. Tables hold it in UTC, and queries see it in
    /// the session's time zone.
    Timestamp(u8),
    /// A TIME, stored as signed microseconds. It prints this many fractional digits.
    Time(u8),
    /// A string of characters or of bytes.
    Text(TextType),
    /// An ENUM, stored as the member's name.
    Enum(&'static Members),
    /// A SET, stored as the members' names in declared order, with commas between them.
    Set(&'static Members),
    /// A JSON document, stored as its text in normal form.
    Json,
}

/// The physical kind of a type's values. A vector holds the values of one family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// Integers of up to 256 bits, which stand for integers, decimals, dates and times.
    Exact,
    /// Doubles.
    Float,
    /// Strings of bytes.
    Bytes,
}

/// What a type's stored values mean. If two types have the same encoding, their values can be
/// compared and hashed together without a cast. INT and BIGINT do, but INT and DECIMAL(5,2) do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// A number times this power of ten.
    Scaled(u8),
    /// A packed date.
    Date,
    /// A packed date and a time of day.
    Instant,
    /// A signed number of microseconds.
    Duration,
    /// A double.
    Float,
    /// A string that compares by this collation.
    Collated(Collation),
}

impl Type {
    /// The type of a condition, which is TINYINT.
    pub const BOOL: Self = Self::Int {
        bytes: 1,
        unsigned: false,
    };
    pub const BIGINT: Self = Self::Int {
        bytes: 8,
        unsigned: false,
    };
    /// BIGINT UNSIGNED.
    pub const UNSIGNED: Self = Self::Int {
        bytes: 8,
        unsigned: true,
    };
    pub const DOUBLE: Self = Self::Float {
        single: false,
        scale: None,
    };
    /// A string of any length in `utf8mb4_general_ci`, whose collation yields to a column's.
    pub const TEXT: Self = Self::text(Collation::GeneralCi, CollationOrigin::Literal);
    /// A binary string of any length, whose collation yields to a column's.
    pub const BINARY: Self = Self::text(Collation::Binary, CollationOrigin::Literal);

    /// Makes a string type with no declared length.
    pub const fn text(collation: Collation, origin: CollationOrigin) -> Self {
        Self::Text(TextType {
            collation,
            length: TextType::NO_LENGTH,
            form: TextForm::Varying,
            origin,
        })
    }

    /// Makes a DECIMAL with `whole` digits before the point and `scale` after it, or as many as the
    /// limits allow.
    pub fn decimal(whole: u8, scale: u8) -> Self {
        Self::decimal_with_stored_scale(whole, scale, scale)
    }

    /// Makes a DECIMAL that stores `stored` digits after the point and prints `scale` of them.
    pub fn decimal_with_stored_scale(whole: u8, scale: u8, stored: u8) -> Self {
        let scale = scale.min(MAX_SCALE);
        let precision = whole.saturating_add(scale).clamp(1, MAX_PRECISION);
        let hidden = stored.clamp(scale, MAX_STORED_SCALE) - scale;
        Self::Decimal {
            precision,
            scale,
            hidden,
        }
    }

    pub fn family(self) -> Family {
        match self {
            Self::Float { .. } => Family::Float,
            Self::Text(_) | Self::Enum(_) | Self::Set(_) | Self::Json => Family::Bytes,
            _ => Family::Exact,
        }
    }

    pub fn encoding(self) -> Encoding {
        match (self, self.family()) {
            (Self::Date, _) => Encoding::Date,
            (Self::DateTime(_) | Self::Timestamp(_), _) => Encoding::Instant,
            (Self::Time(_), _) => Encoding::Duration,
            (_, Family::Exact) => Encoding::Scaled(self.stored_scale()),
            (_, Family::Float) => Encoding::Float,
            (_, Family::Bytes) => Encoding::Collated(self.collation()),
        }
    }

    /// Returns whether this is an integer type. BIT and YEAR count as unsigned integers.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int { .. } | Self::Bit(_) | Self::Year)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(
            self,
            Self::Int { unsigned: true, .. } | Self::Bit(_) | Self::Year
        )
    }

    /// Returns whether this is an integer or a DECIMAL.
    pub fn is_exact_number(self) -> bool {
        self.is_integer() || matches!(self, Self::Decimal { .. })
    }

    pub fn is_number(self) -> bool {
        self.is_exact_number() || self.family() == Family::Float
    }

    /// Returns whether this is a DATE, a DATETIME or a TIMESTAMP.
    pub fn has_date(self) -> bool {
        matches!(self, Self::Date | Self::DateTime(_) | Self::Timestamp(_))
    }

    /// Returns whether this is a TIME or a type that has a date. YEAR does not count.
    pub fn is_temporal(self) -> bool {
        self.has_date() || matches!(self, Self::Time(_))
    }

    /// Returns whether values are stored as strings, as those of ENUM, SET and JSON also are.
    pub fn is_string(self) -> bool {
        self.family() == Family::Bytes
    }

    /// Returns the collation by which values compare when they are read as text.
    pub fn collation(self) -> Collation {
        match self {
            Self::Text(text) => text.collation,
            Self::Enum(members) | Self::Set(members) => members.collation,
            Self::Json => Collation::Bin,
            _ => Collation::GeneralCi,
        }
    }

    /// Returns where the type's collation came from. A type that is not a string has no collation
    /// of its own, so it gets the weakest origin.
    pub fn origin(self) -> CollationOrigin {
        match self {
            Self::Text(text) => text.origin,
            Self::Enum(_) | Self::Set(_) | Self::Json => CollationOrigin::Column,
            _ => CollationOrigin::HexLiteral,
        }
    }

    /// Returns the fixed number of digits that print after the point, or 0 if there is none.
    pub fn scale(self) -> u8 {
        match self {
            Self::Decimal { scale, .. } => scale,
            Self::Float { scale, .. } => scale.unwrap_or(0),
            Self::DateTime(digits) | Self::Timestamp(digits) | Self::Time(digits) => digits,
            _ => 0,
        }
    }

    /// Returns the power of ten by which an exact number is multiplied when it is stored.
    pub fn stored_scale(self) -> u8 {
        match self {
            Self::Decimal { scale, hidden, .. } => scale + hidden,
            _ => 0,
        }
    }

    /// Returns the most digits that a value has before the point when it is read as a number. For
    /// example, a DATE reads as `YYYYMMDD` and so has 8.
    pub fn whole_digits(self) -> u8 {
        match self {
            Self::Null => 1,
            Self::Int { bytes: 1, .. } => 3,
            Self::Int { bytes: 2, .. } => 5,
            Self::Int { bytes: 3, .. } | Self::Date => 8,
            Self::Int { bytes: 4, .. } => 10,
            Self::Int {
                unsigned: false, ..
            } => 19,
            Self::Int { .. } | Self::Bit(_) => 20,
            Self::Decimal {
                precision, scale, ..
            } => precision - scale,
            Self::Year => 4,
            Self::Time(_) => 7,
            Self::DateTime(_) | Self::Timestamp(_) => 14,
            _ => MAX_PRECISION,
        }
    }

    /// Returns the least and greatest stored value of an exact type. It returns `None` for the type
    /// of NULL, for other families, and for a DECIMAL whose limits do not fit 128 bits.
    pub fn range(self) -> Option<(i128, i128)> {
        let first_day = i128::from(ZERO_DATE);
        let last_day = i128::from(MAX_DATE);
        let day = i128::from(DAY);

        let range = match self {
            Self::Int {
                bytes,
                unsigned: true,
            } => (0, (1 << (8 * bytes)) - 1),
            Self::Int { bytes, .. } => {
                let magnitude = 1 << (8 * bytes - 1);
                (-magnitude, magnitude - 1)
            }
            Self::Decimal {
                precision, hidden, ..
            } => {
                let limit = 10_i128.checked_pow(u32::from(precision + hidden))? - 1;
                (-limit, limit)
            }
            Self::Bit(bits) => (0, (1 << bits) - 1),
            Self::Year => (0, MAX_YEAR),
            Self::Date => (first_day, last_day),
            Self::DateTime(_) | Self::Timestamp(_) => (first_day * day, (last_day + 1) * day - 1),
            Self::Time(_) => (-i128::from(MAX_TIME), i128::from(MAX_TIME)),
            _ => return None,
        };
        Some(range)
    }

    /// Returns the bytes that a value counts for on the network, or `None` for a string.
    pub fn fixed_width(self) -> Option<usize> {
        let bytes = match self {
            Self::Text(_) | Self::Enum(_) | Self::Set(_) | Self::Json => return None,
            Self::Null | Self::Year => 1,
            Self::Int { bytes, .. } => usize::from(bytes),
            Self::Decimal { precision, .. } => match precision {
                ..=9 => 4,
                10..=18 => 8,
                19..=38 => 16,
                39.. => 32,
            },
            Self::Date | Self::Float { single: true, .. } => 4,
            _ => 8,
        };
        Some(bytes)
    }
}

/// A type displays as it is written in a column definition.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("null"),
            Self::Int {
                bytes,
                unsigned: false,
            } => f.write_str(integer_name(bytes)),
            Self::Int { bytes, .. } => write!(f, "{} unsigned", integer_name(bytes)),
            Self::Decimal {
                precision, scale, ..
            } => write!(f, "decimal({precision},{scale})"),
            Self::Float { single: true, .. } => f.write_str("float"),
            Self::Float { .. } => f.write_str("double"),
            Self::Bit(bits) => write!(f, "bit({bits})"),
            Self::Year => f.write_str("year"),
            Self::Date => f.write_str("date"),
            Self::DateTime(0) => f.write_str("datetime"),
            Self::DateTime(digits) => write!(f, "datetime({digits})"),
            Self::Timestamp(0) => f.write_str("timestamp"),
            Self::Timestamp(digits) => write!(f, "timestamp({digits})"),
            Self::Time(0) => f.write_str("time"),
            Self::Time(digits) => write!(f, "time({digits})"),
            Self::Text(text) => text.fmt(f),
            Self::Enum(members) => write!(f, "enum({members})"),
            Self::Set(members) => write!(f, "set({members})"),
            Self::Json => f.write_str("json"),
        }
    }
}

fn integer_name(bytes: u8) -> &'static str {
    match bytes {
        1 => "tinyint",
        2 => "smallint",
        3 => "mediumint",
        4 => "int",
        _ => "bigint",
    }
}
