//! Type coercion: the type that results when a value is used as a number, or when values of
//! different types meet. This module only chooses types. The casts are in `expr`.

use super::{CollationOrigin, Family, Type};

impl Type {
    /// Returns the type that arithmetic reads this one as. For example, `DATE '2025-01-31' + 0` is
    /// the BIGINT 20250131, and `'1.5' + 0` is a DOUBLE.
    pub fn as_number(self) -> Self {
        match self {
            Self::Int { .. } | Self::Decimal { .. } | Self::Float { .. } => self,
            Self::Bit(_) | Self::Year => Self::UNSIGNED,
            Self::Text(text) if text.origin == CollationOrigin::HexLiteral => Self::UNSIGNED,
            Self::Date | Self::DateTime(0) | Self::Timestamp(0) | Self::Time(0) => Self::BIGINT,
            Self::DateTime(digits) | Self::Timestamp(digits) | Self::Time(digits) => {
                Self::decimal(self.whole_digits(), digits)
            }
            Self::Null | Self::Text(_) | Self::Enum(_) | Self::Set(_) | Self::Json => Self::DOUBLE,
        }
    }

    /// Returns the string type in which values of `types` meet.
    ///
    /// The collation with the strongest origin wins, and the order of `Collation` breaks a tie. A
    /// hex literal counts as an ordinary literal here. Types that are not strings are ignored.
    pub fn common_text(types: impl IntoIterator<Item = Self>) -> Self {
        let strongest = types
            .into_iter()
            .filter(|ty| ty.is_string())
            .map(|ty| (ty.origin().max(CollationOrigin::Literal), ty.collation()))
            .max();
        match strongest {
            Some((origin, collation)) => Self::text(collation, origin),
            None => Self::TEXT,
        }
    }

    /// Returns a type that holds the values of both types, as the branches of a CASE or a UNION
    /// need. Types with nothing else in common, such as a number and a date, meet as strings.
    pub fn common_type(self, other: Self) -> Self {
        // An ENUM or a SET loses its members' order, even if it meets only itself.
        if self.has_members() || other.has_members() {
            return Self::common_text([self, other]);
        }
        if self == Self::Null {
            return other;
        }
        if other == Self::Null || self == other {
            return self;
        }

        if self.is_temporal() && other.is_temporal() {
            self.common_temporal(other)
        } else if self.is_number() && other.is_number() {
            self.common_number(other)
        } else {
            Self::common_text([self, other])
        }
    }

    /// Returns the common type of two different temporal types.
    fn common_temporal(self, other: Self) -> Self {
        let scale = self.scale().max(other.scale());
        match (self, other) {
            (Self::Time(_), Self::Time(_)) => Self::Time(scale),
            _ => Self::DateTime(scale),
        }
    }

    /// Returns the common type of two different numeric types.
    fn common_number(self, other: Self) -> Self {
        let scale = self.scale().max(other.scale());

        // A float makes the result a DOUBLE, which has a fixed scale only if both sides have one.
        let has_no_scale = |ty| matches!(ty, Self::Float { scale: None, .. });
        if has_no_scale(self) || has_no_scale(other) {
            return Self::DOUBLE;
        }
        if self.family() == Family::Float || other.family() == Family::Float {
            return Self::Float {
                single: false,
                scale: Some(scale),
            };
        }

        // Integers stay integers if one 64-bit type holds both. The rest need a DECIMAL.
        if self.is_unsigned() && other.is_unsigned() {
            return Self::UNSIGNED;
        }
        if self.fits_bigint() && other.fits_bigint() {
            return Self::BIGINT;
        }
        let whole = self.whole_digits().max(other.whole_digits());
        let stored = self.stored_scale().max(other.stored_scale());
        Self::decimal_with_stored_scale(whole, scale, stored)
    }

    /// Whether this is an ENUM or a SET.
    pub fn has_members(self) -> bool {
        matches!(self, Self::Enum(_) | Self::Set(_))
    }

    fn fits_bigint(self) -> bool {
        self.is_integer() && self.whole_digits() <= Self::BIGINT.whole_digits()
    }
}
