//! One value, for literals, bounds and variables. Rows never travel in this form.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::i256;

use super::{Collation, Type, number, temporal};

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

    pub fn as_i128(&self) -> Option<i128> {
        match self {
            Self::Exact(value) => value.to_i128(),
            _ => None,
        }
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.as_i128()?.try_into().ok()
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Orders two values of one encoding, NULL first.
    pub fn compare(&self, other: &Self, collation: Collation) -> Ordering {
        match (self, other) {
            (Self::Exact(a), Self::Exact(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
            (Self::Bytes(a), Self::Bytes(b)) => collation.compare(a, b),
            _ => other.is_null().cmp(&self.is_null()),
        }
    }

    /// The value as a result shows it.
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

    /// The value as SQL would spell it.
    pub fn sql(&self, ty: Type) -> String {
        match self {
            Self::Bytes(bytes) if ty.collation() == Collation::Binary => {
                format!("x'{}'", hex::encode_upper(bytes))
            }
            Self::Exact(value) if matches!(ty, Type::Bit(_)) => value.to_string(),
            Self::Bytes(_) => quote(&self.display(ty)),
            Self::Exact(_) if ty.is_temporal() => quote(&self.display(ty)),
            _ => self.display(ty),
        }
    }
}

/// Appends the text of a value of any exact type.
pub fn write_exact(value: i256, ty: Type, out: &mut Vec<u8>) {
    let small = value.as_i128() as i64;
    match ty {
        Type::Date => temporal::write_date(small, out),
        Type::DateTime(digits) | Type::Timestamp(digits) => {
            temporal::write_datetime(small, digits, out);
        }
        Type::Time(digits) => temporal::write_time(small, digits, out),
        Type::Year => out.extend(format!("{small:04}").bytes()),
        Type::Bit(bits) => out.extend(&small.to_be_bytes()[8 - usize::from(bits.div_ceil(8))..]),
        _ => {
            let shown = number::rescale(value, ty.stored_scale(), ty.scale()).unwrap_or(value);
            number::write_decimal(shown, ty.scale(), out);
        }
    }
}

/// `text` as a string literal.
pub fn quote(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('\'', "''");
    format!(
        "'{}'",
        escaped
            .replace('\n', "\\n")
            .replace('\r', "\\r")
            .replace('\0', "\\0")
    )
}

/// `name` as a quoted identifier.
pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Whether two names of columns, keys or partitions are the same. They ignore case.
pub fn same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b) || (!a.is_ascii() && a.to_lowercase() == b.to_lowercase())
}

/// Identity of the stored bits, which is stricter than SQL's equality.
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
