//! A single value, for literals, partition bounds and variables.
//!
//! Rows never travel between operators in this form. They travel in the columns of `vector`.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::i256;

use super::{Collation, Type, number, quote, temporal};

/// NULL, or a stored value of one [`Family`](super::Family).
///
/// A value does not know its [`Type`]. `Exact(150)` is 150 as an INT, 1.50 as a DECIMAL(5,2), and
/// 1970-05-31 as a DATE.
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Exact(i256),
    Float(f64),
    Bytes(Arc<[u8]>),
}

impl Value {
    pub fn int(value: impl Into<i128>) -> Self {
        Self::Exact(i256::from_i128(value.into()))
    }

    pub fn text(text: impl AsRef<[u8]>) -> Self {
        Self::Bytes(text.as_ref().into())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Returns the stored integer, if the value is exact and fits 128 bits.
    pub fn as_i128(&self) -> Option<i128> {
        match self {
            Self::Exact(value) => value.to_i128(),
            _ => None,
        }
    }

    /// Returns the stored integer, if the value is exact and fits 64 bits.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_i128()?.try_into().ok()
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Orders two values whose types have the same encoding. NULL comes first.
    pub fn compare(&self, other: &Self, collation: Collation) -> Ordering {
        match (self, other) {
            (Self::Exact(a), Self::Exact(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
            (Self::Bytes(a), Self::Bytes(b)) => collation.compare(a, b),
            _ => other.is_null().cmp(&self.is_null()),
        }
    }

    /// Returns the value as a query's result shows it.
    pub fn display(&self, ty: Type) -> String {
        let mut out = Vec::new();
        match self {
            Self::Null => out.extend(b"NULL"),
            Self::Exact(value) => write_exact(*value, ty, &mut out),
            Self::Float(value) => number::write_float(*value, ty, &mut out),
            Self::Bytes(bytes) => out.extend(bytes.iter()),
        }
        String::from_utf8_lossy(&out).into_owned()
    }

    /// Returns the value as a SQL literal.
    pub fn to_sql(&self, ty: Type) -> String {
        match self {
            Self::Bytes(bytes) if ty.collation() == Collation::Binary => {
                format!("x'{}'", hex::encode_upper(bytes))
            }
            Self::Bytes(_) => quote(&self.display(ty)),
            Self::Exact(value) if matches!(ty, Type::Bit(_)) => value.to_string(),
            Self::Exact(_) if ty.is_temporal() => quote(&self.display(ty)),
            _ => self.display(ty),
        }
    }
}

/// Appends the text of a stored value of any exact type.
pub fn write_exact(value: i256, ty: Type, out: &mut Vec<u8>) {
    let low_bits = value.as_i128() as i64;
    match ty {
        Type::Date => temporal::write_date(low_bits, out),
        Type::DateTime(digits) | Type::Timestamp(digits) => {
            temporal::write_datetime(low_bits, digits, out);
        }
        Type::Time(digits) => temporal::write_time(low_bits, digits, out),
        Type::Year => out.extend(format!("{low_bits:04}").bytes()),
        Type::Bit(bits) => {
            // A BIT shows as raw bytes, with the most significant first.
            let bytes = usize::from(bits.div_ceil(8));
            out.extend(&low_bits.to_be_bytes()[8 - bytes..]);
        }
        _ if ty.stored_scale() == ty.scale() => number::write_decimal(value, ty.scale(), out),
        _ => {
            // A quotient's hidden digits are rounded away.
            let shown = number::rescale(value, ty.stored_scale(), ty.scale()).unwrap_or(value);
            number::write_decimal(shown, ty.scale(), out);
        }
    }
}

/// Two values are equal if their stored bits are. This is not SQL's equality: `'a'` differs from
/// `'A'`, 0 differs from -0, and NULL equals NULL.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Exact(a), Self::Exact(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => {}
            Self::Exact(value) => value.hash(state),
            Self::Float(value) => value.to_bits().hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
        }
    }
}
