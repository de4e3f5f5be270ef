//! Builds arithmetic, with MySQL's rules for the type, precision and scale of each result.

use arrow::datatypes::i256;

use crate::error::{Result, bail};
use crate::expr::{ArithmeticOp, Expr, Kernel, ScalarOp};
use crate::types::{Family, MAX_PRECISION, MAX_SCALE, Type, Value};

/// The digits that a division adds to its dividend's scale (MySQL's `div_precision_increment`).
const DIVISION_DIGITS: u8 = 4;

/// MySQL holds a decimal in words of this many digits.
const DIGITS_PER_WORD: u8 = 9;

impl Expr {
    /// Builds `left op right` for operands of any types.
    pub fn arithmetic(op: ArithmeticOp, left: Self, right: Self) -> Self {
        // Read both operands as numbers. A time or a datetime is read as a decimal where an integer
        // could overflow, or would take on the other operand's UNSIGNED.
        let times_as_decimals =
            op == ArithmeticOp::Multiply || left.ty.is_unsigned() || right.ty.is_unsigned();
        let into_number = |operand: Self| {
            let ty = operand.ty;
            if times_as_decimals && ty.is_temporal() && ty != Type::Date {
                operand.cast(Type::decimal(ty.whole_digits(), ty.scale()))
            } else if op == ArithmeticOp::IntegerDivide && is_float(ty.as_number()) {
                // DIV works in decimal, so that `0.3e0 DIV 0.1e0` is 3.
                operand.cast(Type::decimal(MAX_PRECISION, MAX_SCALE))
            } else {
                operand.into_number()
            }
        };
        let left = into_number(left);
        let right = into_number(right);

        // Then bring the two numbers to the form that the operator's loop expects.
        let left_type = left.ty;
        let right_type = right.ty;
        let mut left = left.aligned_with(right_type, op);
        if matches!(op, ArithmeticOp::IntegerDivide | ArithmeticOp::Modulo) {
            left = left.refusing_clamped();
        }
        let args = vec![left, right.aligned_with(left_type, op)];
        let ty = result_type(op, left_type, right_type);
        Self::call(ScalarOp::Arithmetic(op), args, ty)
    }

    /// Casts a number so that `op` can combine it with one of the type `other`. If either is a
    /// float, both must be. Exact numbers need the same stored scale, except in `*` and `/`.
    fn aligned_with(self, other: Type, op: ArithmeticOp) -> Self {
        if is_float(self.ty) {
            return self;
        }
        if is_float(other) {
            return self.cast(Type::DOUBLE);
        }
        let allows_any_scales = matches!(op, ArithmeticOp::Multiply | ArithmeticOp::Divide);
        if allows_any_scales || self.ty.stored_scale() >= other.stored_scale() {
            return self;
        }
        let whole_digits = self.ty.whole_digits().max(other.whole_digits());
        let scale = self.ty.scale().max(other.scale());
        self.cast(Type::decimal_with_stored_scale(
            whole_digits,
            scale,
            other.stored_scale(),
        ))
    }

    /// Makes it an error if this is a cast to a decimal that has no room for the value. The cast would
    /// give its greatest value, and a quotient or a remainder of that looks like any other.
    fn refusing_clamped(self) -> Self {
        let ty = self.ty;
        if is_float(ty)
            || ty.stored_scale() == 0
            || ty.whole_digits() + ty.stored_scale() < MAX_PRECISION
        {
            return self;
        }
        let mut kernel = Kernel::of("in_range", Family::Exact, |row| -> Result<i256> {
            let value = row.exact(0);
            if value == i256::MAX || value <= -i256::MAX {
                bail!(OutOfRange, "DECIMAL value is out of range in a division");
            }
            Ok(value)
        });
        kernel.monotonic = true;
        kernel.call(vec![self], ty)
    }

    /// Builds `-self`.
    pub fn unary_minus(self) -> Self {
        let operand = self.into_number();
        if let Type::Float { scale, .. } = operand.ty {
            let ty = Type::Float {
                single: false,
                scale,
            };
            return Kernel::of("-", Family::Float, |row| -row.float(0)).call(vec![operand], ty);
        }

        // The negative of an integer is a signed BIGINT, unless it is a constant too large for
        // that.
        let constant = operand.constant_value().and_then(|value| value.as_i128());
        let overflows_bigint = constant.is_some_and(|value| value > -i128::from(i64::MIN));
        let ty = if !operand.ty.is_integer() {
            operand.ty
        } else if overflows_bigint {
            Type::decimal(Type::UNSIGNED.whole_digits(), 0)
        } else {
            Type::BIGINT
        };

        // An exact number is subtracted from zero, which checks the result's range.
        let is_literal = operand.as_literal().is_some();
        let args = vec![Self::literal(Value::int(0), ty), operand];
        let negative = Self::call(ScalarOp::Arithmetic(ArithmeticOp::Subtract), args, ty);
        if is_literal {
            negative.folded()
        } else {
            negative
        }
    }
}

fn is_float(ty: Type) -> bool {
    ty.family() == Family::Float
}

/// Returns the type of `left op right`, where both are numeric types.
fn result_type(op: ArithmeticOp, left: Type, right: Type) -> Type {
    use ArithmeticOp::{Add, Divide, IntegerDivide, Modulo, Multiply, Subtract};

    // DIV has no float operands, since they were read as decimals.
    if is_float(left) || is_float(right) {
        return float_result_type(op, left, right);
    }

    // Integers give a BIGINT, except in `/`. A remainder has the sign of its dividend.
    let bigint = |unsigned: bool| Type::Int { bytes: 8, unsigned };
    let both_integers = left.is_integer() && right.is_integer();
    let either_unsigned = left.is_unsigned() || right.is_unsigned();
    match op {
        IntegerDivide => bigint(either_unsigned),
        Divide => quotient_type(left, right),
        Modulo if both_integers => bigint(left.is_unsigned()),
        Add | Subtract | Multiply if both_integers => bigint(either_unsigned),
        Add | Subtract | Modulo => Type::decimal_with_stored_scale(
            left.whole_digits().max(right.whole_digits()) + 1,
            left.scale().max(right.scale()),
            left.stored_scale().max(right.stored_scale()),
        ),
        Multiply => Type::decimal_with_stored_scale(
            left.whole_digits() + right.whole_digits(),
            left.scale() + right.scale(),
            left.stored_scale() + right.stored_scale(),
        ),
    }
}

/// Returns a DOUBLE, which prints a fixed number of decimals only if both operands do.
fn float_result_type(op: ArithmeticOp, left: Type, right: Type) -> Type {
    let has_fixed_scale = |ty: Type| !matches!(ty, Type::Float { scale: None, .. });
    let mut scale = left.scale().max(right.scale());
    if op == ArithmeticOp::Divide {
        scale += DIVISION_DIGITS;
    }
    let is_fixed = has_fixed_scale(left) && has_fixed_scale(right) && scale <= MAX_SCALE;
    Type::Float {
        single: false,
        scale: is_fixed.then_some(scale),
    }
}

/// Returns the type of an exact quotient. MySQL divides in whole words, and keeps every digit of
/// the words that it fills. So `1/3` prints as 0.3333 but holds 0.333333333.
fn quotient_type(dividend: Type, divisor: Type) -> Type {
    let in_whole_words = |digits: u8| digits.next_multiple_of(DIGITS_PER_WORD);
    let filled = in_whole_words(dividend.stored_scale()) + in_whole_words(divisor.stored_scale());
    let needed = dividend.stored_scale() + divisor.stored_scale() + DIVISION_DIGITS;
    Type::decimal_with_stored_scale(
        dividend.whole_digits() + divisor.scale(),
        dividend.scale() + DIVISION_DIGITS,
        in_whole_words(filled.max(needed)),
    )
}
