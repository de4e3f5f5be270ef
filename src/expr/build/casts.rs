//! Builds casts: to a given type, or to whichever type suits a role, such as a number, a
//! condition or a sort key. The conversions themselves run in `expr::cast`.

use crate::expr::{CastMode, Comparison, Expr, ExprKind, Kernel, ScalarOp};
use crate::types::{Collation, Family, Type, json};

impl Expr {
    /// Converts to `ty` implicitly. No cast is added if the stored values would stay as they are,
    /// so the result may have another type of the same encoding: an INT cast to BIGINT stays an
    /// INT.
    pub fn cast(self, ty: Type) -> Self {
        let keeps_values = match (self.ty, ty) {
            (Type::Json, Type::Json) => true,
            (_, Type::Json) | (Type::Null, _) => false,
            (from, to) => from.encoding() == to.encoding(),
        };
        if keeps_values {
            self
        } else {
            self.cast_as(ty, CastMode::Implicit)
        }
    }

    /// Converts as [`Self::cast`] does, but the result has exactly the type `ty`.
    pub fn cast_exactly(self, ty: Type) -> Self {
        let cast = self.cast(ty);
        if cast.ty == ty {
            cast
        } else {
            cast.cast_as(ty, CastMode::Implicit)
        }
    }

    /// Adds a cast, needed or not. The cast of a literal is folded at once.
    pub fn cast_as(self, ty: Type, mode: CastMode) -> Self {
        let is_literal = self.as_literal().is_some();
        let cast = Self::call(ScalarOp::Cast(mode), vec![self], ty);
        if is_literal { cast.folded() } else { cast }
    }

    /// Does constant folding: a constant expression becomes a literal, and any other is unchanged.
    pub fn folded(self) -> Self {
        match self.constant_value() {
            Some(value) => Self::literal(value, self.ty),
            None => self,
        }
    }

    /// Converts to the numeric type that arithmetic reads this expression as.
    pub fn into_number(self) -> Self {
        let ty = self.ty.as_number();
        self.cast_exactly(ty)
    }

    /// Converts to a string. An expression that has a collation keeps it.
    pub fn into_text(self) -> Self {
        let ty = if matches!(self.ty, Type::Bit(_)) {
            Type::BINARY
        } else {
            Type::common_text([self.ty])
        };
        self.cast(ty)
    }

    /// Converts to 1, 0 or NULL, as WHERE does: any number but zero is true.
    pub fn into_condition(self) -> Self {
        if self.is_condition() {
            self
        } else {
            Self::compare(Comparison::Ne, self.into_number(), Self::int(0))
        }
    }

    /// Converts to what ORDER BY sorts by. An ENUM or a SET sorts by its number, not by its text.
    pub fn into_sort_key(self) -> Self {
        match self.ty {
            Type::Enum(_) | Type::Set(_) => self.cast(Type::UNSIGNED),
            Type::Json => self.into_json_sort_key(),
            _ => self,
        }
    }

    /// Converts to bytes whose order is that of the JSON values.
    pub(super) fn into_json_sort_key(self) -> Self {
        let kernel = Kernel::text("json_sort_key", |row, out| {
            json::parse_stored(row.bytes(0)).map(|document| json::write_sort_key(&document, out))
        });
        kernel.call(vec![self.into_json()], Type::BINARY)
    }

    /// Converts to a JSON value. A string becomes a JSON string, and is not parsed. A truth value
    /// becomes `true` or `false`.
    pub fn into_json(self) -> Self {
        // The type BOOL marks a truth value only on a literal or a function's result. A column of
        // that type is a TINYINT, and holds numbers.
        let is_literal_or_function = matches!(
            self.kind,
            ExprKind::Literal(_) | ExprKind::Call(ScalarOp::Kernel(_), _)
        );
        let is_truth_value =
            self.is_condition() || (self.ty == Type::BOOL && is_literal_or_function);
        if !is_truth_value {
            return self.cast(Type::Json);
        }
        let kernel = Kernel::of("json_bool", Family::Bytes, |row| {
            (row.int(0) != 0).to_string()
        });
        kernel.call(vec![self], Type::Json)
    }

    /// Gives a string the binary collation, so that only identical strings are equal. Any other
    /// expression is unchanged.
    pub fn with_binary_collation(self) -> Self {
        if self.ty.is_string() && self.ty.collation() != Collation::Binary {
            self.cast(Type::BINARY)
        } else {
            self
        }
    }
}
