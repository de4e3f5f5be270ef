//! Builds comparisons, BETWEEN, IN and LIKE, with MySQL's rules for operands of different types.

use std::sync::Arc;

use crate::expr::{CastMode, Comparison, Expr, InList, ScalarOp, convert};
use crate::types::{MAX_PRECISION, MAX_SCALE, Type, Value};
use crate::vector::Vector;

/// A stored decimal has 256 bits, which hold this many digits with some to spare.
const MAX_STORED_DIGITS: u8 = 75;

/// The constant items of an IN list that are compared with the same conversion of its subject.
struct ConstantItems {
    subject: Expr,
    values: Vec<Value>,
}

impl Expr {
    /// Builds a comparison of two operands of any types.
    pub fn compare(comparison: Comparison, left: Self, right: Self) -> Self {
        let (left, right) = Self::comparable(left, right);
        Self::call(ScalarOp::Compare(comparison), vec![left, right], Type::BOOL)
    }

    /// Converts two operands to one encoding, in which they compare as MySQL compares them.
    pub fn comparable(left: Self, right: Self) -> (Self, Self) {
        if left.ty == Type::Json || right.ty == Type::Json {
            return (left.into_json_sort_key(), right.into_json_sort_key());
        }

        // Choose the type to compare in. Often both operands have its encoding already.
        let written_left_type = left.ty;
        let left = left.widen_short_year(right.ty);
        let right = right.widen_short_year(written_left_type);
        let ty = comparison_type(left.ty, right.ty);
        if left.ty.encoding() == ty.encoding() && right.ty.encoding() == ty.encoding() {
            return (left, right);
        }

        // Prefer to convert a constant to the other operand's type. That leaves a column without
        // a cast, which pruning and the fast filters need.
        if let Some(constant) = right.lossless_literal(left.ty) {
            return (left, constant);
        }
        if let Some(constant) = left.lossless_literal(right.ty) {
            return (constant, right);
        }
        (left.cast_for_comparison(ty), right.cast_for_comparison(ty))
    }

    /// Makes a constant from 0 to 99 a year, if the `other` operand is a YEAR. So `y = 24` finds
    /// the year 2024.
    fn widen_short_year(self, other: Type) -> Self {
        if other != Type::Year {
            return self;
        }
        match self.clone().cast(Type::DOUBLE).constant_value() {
            Some(Value::Float(0.0..=99.0)) => self.cast_as(Type::Year, CastMode::Store),
            _ => self,
        }
    }

    fn cast_for_comparison(self, ty: Type) -> Self {
        if self.ty.encoding() == ty.encoding() && self.ty != Type::Null {
            self
        } else if ty.is_temporal() && !self.ty.is_temporal() {
            // A value that is no date compares as the zero date, which a column would store for it.
            self.cast_as(ty, CastMode::Store)
        } else {
            self.cast(ty)
        }
    }

    /// Returns this constant as a literal of `ty`, an exact number or DATE, if that loses nothing
    /// and so changes no comparison. For an INT, `'5'` and `5.0` become 5, but `5.5` gives `None`.
    fn lossless_literal(&self, ty: Type) -> Option<Self> {
        // Choose a type that has room for whatever `ty` would cut off.
        let is_number_or_text = self.ty.is_exact_number() || matches!(self.ty, Type::Text(_));
        let wide_type = if ty.is_exact_number() && is_number_or_text {
            Type::decimal_with_stored_scale(35, 30, 36)
        } else if ty == Type::Date && (is_number_or_text || self.ty.has_date()) {
            Type::DateTime(6)
        } else {
            return None;
        };

        // Nothing is lost if the constant reaches the wide type unchanged by a detour through `ty`.
        let original = Vector::constant(&self.constant_value()?, self.ty.family(), 1);
        let widened = convert_cleanly(&original, self.ty, wide_type)?;
        let narrowed = convert_cleanly(&original, self.ty, ty)?;
        let widened_again = convert_cleanly(&narrowed, ty, wide_type)?;
        if widened_again.value(0) != widened.value(0) {
            return None;
        }

        // A number as tiny as '1e-40' is lost even in the wide type.
        if ty.is_exact_number()
            && widened.value(0) == Value::int(0)
            && let Some(Value::Float(float)) = self.clone().cast(Type::DOUBLE).constant_value()
            && float != 0.0
        {
            return None;
        }
        Some(Self::literal(narrowed.value(0), ty))
    }

    /// Builds `self BETWEEN low AND high` as two comparisons.
    ///
    /// If all three operands are strings or numbers, they choose together how both comparisons
    /// are made. In `'5' BETWEEN '10' AND 20`, the one number makes both of them numeric.
    pub fn between(self, low: Self, high: Self) -> Self {
        let types = [self.ty, low.ty, high.ty];
        let only_strings_and_numbers = types
            .iter()
            .all(|ty| matches!(ty, Type::Text(_) | Type::Null) || ty.is_number());

        // The subject is in both comparisons, so converting it settles how each is made.
        let mut subject = self;
        if only_strings_and_numbers && let Type::Text(text) = subject.ty {
            let common = Type::common_text(types);
            if types.iter().any(|ty| ty.is_number()) {
                let as_number = |ty| comparison_type(subject.ty, ty);
                let numbers = types.into_iter().filter(|ty| ty.is_number()).map(as_number);
                subject = subject
                    .clone()
                    .cast(numbers.fold(Type::Null, Type::common_type));
            } else if common.collation() != text.collation {
                subject = subject.cast_exactly(common);
            }
        }

        let at_least_low = Self::compare(Comparison::Ge, subject.clone(), low);
        let at_most_high = Self::compare(Comparison::Le, subject, high);
        Self::and(vec![at_least_low, at_most_high])
    }

    /// Builds `self IN (items)` as an OR of tests. Constant items for which `self` needs the same
    /// conversion share one lookup in an [`InList`], and every other item gets an equality.
    pub fn in_list(self, items: Vec<Self>) -> Self {
        let mut lists: Vec<ConstantItems> = Vec::new();
        let mut equalities = Vec::new();
        for item in items {
            let (subject, item) = Self::comparable(self.clone(), item);
            let Some(value) = item.constant_value() else {
                equalities.push(Self::compare(Comparison::Eq, subject, item));
                continue;
            };
            match lists.iter_mut().find(|list| list.subject == subject) {
                Some(list) => list.values.push(value),
                None => lists.push(ConstantItems {
                    subject,
                    values: vec![value],
                }),
            }
        }

        let lookups = lists
            .into_iter()
            .map(|list| list.subject.in_values(list.values));
        Self::or(lookups.chain(equalities).collect())
    }

    /// Builds `self IN (values)`, where the values already have this expression's encoding.
    pub fn in_values(self, mut values: Vec<Value>) -> Self {
        if values.len() == 1 {
            let only = Self::literal(values.remove(0), self.ty);
            return Self::call(
                ScalarOp::Compare(Comparison::Eq),
                vec![self, only],
                Type::BOOL,
            );
        }
        let list = InList::new(values, self.ty);
        Self::call(ScalarOp::In(Arc::new(list)), vec![self], Type::BOOL)
    }

    /// Builds `self LIKE pattern ESCAPE escape`.
    pub fn like(self, pattern: Self, escape: char) -> Self {
        let ty = Type::common_text([self.ty, pattern.ty]);
        let args = vec![self.cast(ty), pattern.cast(ty).folded()];
        Self::call(ScalarOp::Like(escape), args, Type::BOOL)
    }
}

/// Returns the type in which values of two types are compared. The first rule that fits decides.
fn comparison_type(left: Type, right: Type) -> Type {
    // A bare NULL takes the other operand's type.
    if left == Type::Null {
        return right;
    }
    if right == Type::Null {
        return left;
    }
    if left.is_string() && right.is_string() {
        return Type::common_text([left, right]);
    }

    // A TIME makes a time of a string, and a date makes a date of anything.
    let reads_as_time = |ty: Type| !ty.has_date() && !ty.is_number();
    match (left, right) {
        (Type::Date, Type::Date) => return Type::Date,
        (Type::Time(_), other) | (other, Type::Time(_)) if reads_as_time(other) => {
            return Type::Time(6);
        }
        _ => {}
    }
    if left.has_date() || right.has_date() {
        return Type::DateTime(6);
    }

    // Text is read as a decimal beside an exact number. A double would take two long ids for one.
    let is_plain_text = |ty: Type| matches!(ty, Type::Text(_)) && ty.as_number() == Type::DOUBLE;
    for (text, number) in [(left, right), (right, left)] {
        if is_plain_text(text) && number.is_exact_number() {
            let room_for_fraction = MAX_STORED_DIGITS - number.whole_digits();
            let scale = room_for_fraction.min(MAX_SCALE).max(number.stored_scale());
            return Type::decimal_with_stored_scale(MAX_PRECISION, scale, scale);
        }
    }

    // All else compares as numbers, which are exact only if both operands are.
    match (left.as_number(), right.as_number()) {
        (Type::Float { .. }, _) | (_, Type::Float { .. }) => Type::DOUBLE,
        (left, right) => {
            let scale = left.stored_scale().max(right.stored_scale());
            Type::decimal_with_stored_scale(MAX_PRECISION, scale, scale)
        }
    }
}

/// Converts as a column would store the values. Returns `None` if a strict write would refuse one.
fn convert_cleanly(values: &Vector, from: Type, to: Type) -> Option<Vector> {
    match convert(values, from, to, CastMode::Store) {
        Ok((converted, None)) => Some(converted),
        _ => None,
    }
}
