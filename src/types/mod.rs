//! SQL types, single values, and the rules for text, numbers and dates.
//!
//! Every type is stored in one of three [`Family`]s. Integers, decimals, dates and times are all
//! *exact*: an integer whose meaning the type gives, so one set of kernels serves them all.

mod collation;
pub mod json;
mod members;
pub mod number;
pub mod temporal;
mod value;

use std::fmt;

pub use collation::Collation;
pub use members::Members;
pub use value::{Value, quote, quote_name, same_name, write_exact};

/// The most digits in a DECIMAL, and the most after its point.
pub const MAX_PRECISION: u8 = 65;
pub const MAX_SCALE: u8 = 30;

/// The most bytes in a string that an expression makes.
pub const MAX_VALUE_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of a bare `NULL`.
    Null,
    Int {
        bytes: u8,
        unsigned: bool,
    },
    /// The value times 10^(`scale` + `hidden`). A quotient keeps `hidden` digits beyond those it
    /// prints, which is why `1/3*3` is 1.0000.
    Decimal {
        precision: u8,
        scale: u8,
        hidden: u8,
    },
    /// Held as a double either way. With a `scale`, it prints that many decimals.
    Float {
        single: bool,
        scale: Option<u8>,
    },
    Bit(u8),
    Year,
    /// Days since 1970-01-01.
    Date,
    /// Microseconds since 1970-01-01, printed with this many fractional digits.
    DateTime(u8),
    /// As `DateTime`. Tables hold it in UTC, and queries see it in the session's zone.
    Timestamp(u8),
    /// Signed microseconds.
    Time(u8),
    Text(Text),
    /// The member's text.
    Enum(&'static Members),
    /// The members' text, in declared order, between commas.
    Set(&'static Members),
    /// The document's text in normal form.
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Text {
    pub collation: Collation,
    /// In characters; in bytes for binary strings and LOBs.
    pub length: u32,
    pub form: TextForm,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextForm {
    Fixed,
    Varying,
    Lob,
}

/// Where a string's collation came from. When two strings meet, the later origin here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    /// `x'41'`, which is a number where a number is wanted.
    HexLiteral,
    Literal,
    Column,
    Collate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Exact,
    Float,
    Bytes,
}

/// What stored values mean. Values of types with one encoding compare and hash with no cast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Scaled(u8),
    Days,
    Instant,
    Duration,
    Float,
    Collated(Collation),
}

impl Type {
    pub const BOOL: Self = Self::Int {
        bytes: 1,
        unsigned: false,
    };
    pub const BIGINT: Self = Self::Int {
        bytes: 8,
        unsigned: false,
    };
    pub const UNSIGNED: Self = Self::Int {
        bytes: 8,
        unsigned: true,
    };
    pub const DOUBLE: Self = Self::Float {
        single: false,
        scale: None,
    };
    pub const TEXT: Self = Self::text(Collation::GeneralCi, Origin::Literal);
    pub const BINARY: Self = Self::text(Collation::Binary, Origin::Literal);

    /// A string of no stated length.
    pub const fn text(collation: Collation, origin: Origin) -> Self {
        Self::Text(Text {
            collation,
            length: u32::MAX,
            form: TextForm::Varying,
            origin,
        })
    }

    /// A decimal with `whole` digits before the point, within the limits.
    pub fn decimal(whole: u8, scale: u8) -> Self {
        Self::decimal_with(whole, scale, scale)
    }

    /// A decimal that prints `scale` of its `stored` fractional digits.
    pub fn decimal_with(whole: u8, scale: u8, stored: u8) -> Self {
        let scale = scale.min(MAX_SCALE);
        let precision = whole.saturating_add(scale).clamp(1, MAX_PRECISION);
        Self::Decimal {
            precision,
            scale,
            hidden: stored.clamp(scale, MAX_SCALE + 6) - scale,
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
            (Self::Date, _) => Encoding::Days,
            (Self::DateTime(_) | Self::Timestamp(_), _) => Encoding::Instant,
            (Self::Time(_), _) => Encoding::Duration,
            (_, Family::Exact) => Encoding::Scaled(self.stored_scale()),
            (_, Family::Float) => Encoding::Float,
            (_, Family::Bytes) => Encoding::Collated(self.collation()),
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int { .. } | Self::Bit(_) | Self::Year)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(
            self,
            Self::Int { unsigned: true, .. } | Self::Bit(_) | Self::Year
        )
    }

    pub fn is_exact_number(self) -> bool {
        self.is_integer() || matches!(self, Self::Decimal { .. })
    }

    pub fn is_number(self) -> bool {
        self.is_exact_number() || self.family() == Family::Float
    }

    pub fn has_date(self) -> bool {
        matches!(self, Self::Date | Self::DateTime(_) | Self::Timestamp(_))
    }

    pub fn is_temporal(self) -> bool {
        self.has_date() || matches!(self, Self::Time(_))
    }

    pub fn is_string(self) -> bool {
        self.family() == Family::Bytes
    }

    /// How the value compares as text.
    pub fn collation(self) -> Collation {
        match self {
            Self::Text(text) => text.collation,
            Self::Enum(members) | Self::Set(members) => members.collation,
            Self::Json => Collation::Bin,
            _ => Collation::GeneralCi,
        }
    }

    pub fn origin(self) -> Origin {
        match self {
            Self::Text(text) => text.origin,
            Self::Enum(_) | Self::Set(_) | Self::Json => Origin::Column,
            _ => Origin::HexLiteral,
        }
    }

    /// The fractional digits that print.
    pub fn scale(self) -> u8 {
        match self {
            Self::Decimal { scale, .. }
            | Self::Float {
                scale: Some(scale), ..
            } => scale,
            Self::DateTime(digits) | Self::Timestamp(digits) | Self::Time(digits) => digits,
            _ => 0,
        }
    }

    /// The power of ten that an exact number is stored times.
    pub fn stored_scale(self) -> u8 {
        match self {
            Self::Decimal { scale, hidden, .. } => scale + hidden,
            _ => 0,
        }
    }

    /// The most digits before the point, as a number.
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

    /// The least and greatest stored value of an exact type, where they fit 128 bits.
    pub fn range(self) -> Option<(i128, i128)> {
        use temporal::{DAY, MAX_DATE, MAX_TIME, ZERO_DATE};
        let (first, last, day) = (i128::from(ZERO_DATE), i128::from(MAX_DATE), i128::from(DAY));
        Some(match self {
            Self::Int {
                bytes,
                unsigned: true,
            } => (0, (1 << (8 * bytes)) - 1),
            Self::Int { bytes, .. } => (-1 << (8 * bytes - 1), (1 << (8 * bytes - 1)) - 1),
            Self::Decimal {
                precision, hidden, ..
            } => {
                let limit = 10_i128.checked_pow(u32::from(precision + hidden))? - 1;
                (-limit, limit)
            }
            Self::Bit(bits) => (0, (1 << bits) - 1),
            Self::Year => (0, 2155),
            Self::Date => (first, last),
            Self::DateTime(_) | Self::Timestamp(_) => (first * day, (last + 1) * day - 1),
            Self::Time(_) => (-i128::from(MAX_TIME), i128::from(MAX_TIME)),
            _ => return None,
        })
    }

    /// The bytes that a value takes on a network, for types where that is fixed.
    pub fn width(self) -> Option<usize> {
        Some(match self {
            Self::Null | Self::Year => 1,
            Self::Int { bytes, .. } => usize::from(bytes),
            Self::Decimal {
                precision: ..=9, ..
            }
            | Self::Date => 4,
            Self::Decimal {
                precision: 19..=38, ..
            } => 16,
            Self::Decimal {
                precision: 39.., ..
            } => 32,
            Self::Float { single: true, .. } => 4,
            _ if self.is_string() => return None,
            _ => 8,
        })
    }

    /// The type that arithmetic reads this one as.
    pub fn as_number(self) -> Self {
        match self {
            Self::Int { .. } | Self::Decimal { .. } | Self::Float { .. } => self,
            Self::Bit(_) | Self::Year => Self::UNSIGNED,
            Self::Text(Text {
                origin: Origin::HexLiteral,
                ..
            }) => Self::UNSIGNED,
            _ if self.is_temporal() && self.scale() == 0 => Self::BIGINT,
            _ if self.is_temporal() => Self::decimal(self.whole_digits(), self.scale()),
            _ => Self::DOUBLE,
        }
    }

    /// The string type in which `types` meet: the strongest origin's collation, else the strictest.
    pub fn common_text(types: impl IntoIterator<Item = Self>) -> Self {
        let strengths = types
            .into_iter()
            .filter(|ty| ty.is_string())
            .map(|ty| (ty.origin().max(Origin::Literal), ty.collation()));
        strengths.max().map_or(Self::TEXT, |(origin, collation)| {
            Self::text(collation, origin)
        })
    }

    /// The type that holds both, as the branches of a CASE or a UNION need.
    pub fn merge(self, other: Self) -> Self {
        let scale = self.scale().max(other.scale());
        match (self, other) {
            (Self::Null, ty) | (ty, Self::Null) => ty,
            _ if self == other => self,
            (Self::Time(_), Self::Time(_)) => Self::Time(scale),
            _ if self.is_temporal() && other.is_temporal() => Self::DateTime(scale),
            _ if !self.is_number() || !other.is_number() => Self::common_text([self, other]),
            (Self::Float { scale: None, .. }, _) | (_, Self::Float { scale: None, .. }) => {
                Self::DOUBLE
            }
            (Self::Float { .. }, _) | (_, Self::Float { .. }) => Self::Float {
                single: false,
                scale: Some(scale),
            },
            _ if self.is_unsigned() && other.is_unsigned() => Self::UNSIGNED,
            _ if self.fits_bigint() && other.fits_bigint() => Self::BIGINT,
            _ => Self::decimal_with(
                self.whole_digits().max(other.whole_digits()),
                scale,
                self.stored_scale().max(other.stored_scale()),
            ),
        }
    }

    fn fits_bigint(self) -> bool {
        self.is_integer() && self.whole_digits() < 20
    }
}

/// The type as a column definition spells it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut timed = |name: &str, digits: u8| match digits {
            0 => f.write_str(name),
            _ => write!(f, "{name}({digits})"),
        };
        match *self {
            Self::DateTime(digits) => timed("datetime", digits),
            Self::Timestamp(digits) => timed("timestamp", digits),
            Self::Time(digits) => timed("time", digits),
            Self::Null => f.write_str("null"),
            Self::Int { bytes, unsigned } => {
                let size = ["tiny", "small", "medium", ""].get(usize::from(bytes) - 1);
                let sign = if unsigned { " unsigned" } else { "" };
                write!(f, "{}int{sign}", size.unwrap_or(&"big"))
            }
            Self::Decimal {
                precision, scale, ..
            } => write!(f, "decimal({precision},{scale})"),
            Self::Float { single: true, .. } => f.write_str("float"),
            Self::Float { .. } => f.write_str("double"),
            Self::Bit(bits) => write!(f, "bit({bits})"),
            Self::Year => f.write_str("year"),
            Self::Date => f.write_str("date"),
            Self::Text(text) => text.fmt(f),
            Self::Enum(members) => write!(f, "enum({members})"),
            Self::Set(members) => write!(f, "set({members})"),
            Self::Json => f.write_str("json"),
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let binary = self.collation == Collation::Binary;
        let (short, long) = if binary {
            ("binary", "blob")
        } else {
            ("char", "text")
        };
        match (self.form, self.length) {
            (TextForm::Lob, ..=0xFF) => write!(f, "tiny{long}"),
            (TextForm::Lob, ..=0xFFFF) => f.write_str(long),
            (TextForm::Lob, ..=0xFF_FFFF) => write!(f, "medium{long}"),
            (TextForm::Lob, _) | (_, u32::MAX) => write!(f, "long{long}"),
            (TextForm::Fixed, length) => write!(f, "{short}({length})"),
            (TextForm::Varying, length) => write!(f, "var{short}({length})"),
        }
    }
}
