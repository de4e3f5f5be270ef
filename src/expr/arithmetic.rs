//! Runs the arithmetic operators on vectors.
//!
//! Exact numbers never wrap around: they widen, or the statement fails. Division by zero gives
//! NULL. Floats and exact numbers each have a fast loop with no test for each row, and a careful
//! loop for the batches that the fast one cannot take.

use arrow::buffer::NullBuffer;
use arrow::datatypes::i256;
use num_bigint::BigInt;
use num_traits::{CheckedAdd, CheckedDiv, CheckedMul, CheckedSub, Signed};

use crate::error::{Error, Result, error};
use crate::types::{Family, Type};
use crate::vector::{Data, NativeInt, Vector, VectorBuilder, simd_fold, simd_map_pairs, with_ints};

/// The bits of an `i64` without its sign.
const I64_VALUE_BITS: u32 = 63;

/// A binary arithmetic operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArithmeticOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `DIV`, which drops the quotient's fraction.
    IntegerDivide,
    Modulo,
}

impl ArithmeticOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::IntegerDivide => "DIV",
            Self::Modulo => "%",
        }
    }

    /// Whether the right operand is a divisor, so that a zero there gives NULL.
    fn divides(self) -> bool {
        matches!(self, Self::Divide | Self::IntegerDivide | Self::Modulo)
    }
}

/// The values of one operand, and their SQL type.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub values: &'a Vector,
    pub ty: Type,
}

/// Computes `left op right` as values of `ty`. The operands are both floats or both exact.
pub(super) fn apply(op: ArithmeticOp, left: Operand, right: Operand, ty: Type) -> Result<Vector> {
    let shift = scale_shift(op, left.ty, right.ty, ty);
    let left = left.values;
    let right = right.values;
    let nulls = NullBuffer::union(left.nulls.as_ref(), right.nulls.as_ref());

    let result = if left.family() == Family::Float {
        apply_to_floats(op, left.floats(), right.floats(), nulls.as_ref())
    } else if shift == 0
        && let Some(values) = apply_unchecked(op, left, right)
    {
        Some(Vector::new(Data::I64(values.into()), nulls))
    } else {
        apply_checked(op, left, right, nulls.as_ref(), shift)
    };

    match result {
        Some(result) if fits(&result, ty) => Ok(result),
        _ => Err(out_of_range(op, ty)),
    }
}

/// Returns the digits by which an exact result must be moved to have the stored scale of its type.
/// A product drops that many digits, and a dividend gains that many before it is divided.
fn scale_shift(op: ArithmeticOp, left: Type, right: Type, result: Type) -> u8 {
    match op {
        ArithmeticOp::Multiply => {
            left.stored_scale() + right.stored_scale() - result.stored_scale()
        }
        ArithmeticOp::Divide => {
            (result.stored_scale() + right.stored_scale()).saturating_sub(left.stored_scale())
        }
        _ => 0,
    }
}

/// Whether every value of `result` is in the range of `ty`. Only integer types are checked.
fn fits(result: &Vector, ty: Type) -> bool {
    match (ty, ty.range(), &result.data) {
        (Type::BIGINT, _, Data::I64(_)) => true,
        (Type::Int { .. }, Some(range), Data::I64(_)) => result.lies_within(range),
        (Type::Int { .. }, Some((least, greatest)), _) => {
            let range = i256::from_i128(least)..=i256::from_i128(greatest);
            (0..result.len()).all(|row| result.is_null(row) || range.contains(&result.exact(row)))
        }
        _ => true,
    }
}

fn out_of_range(op: ArithmeticOp, ty: Type) -> Error {
    let type_name = match ty {
        Type::Decimal { .. } => "DECIMAL".into(),
        _ => ty.to_string().to_uppercase(),
    };
    let symbol = op.symbol();
    error!(
        OutOfRange,
        "{type_name} value is out of range in '{symbol}'"
    )
}

/// Computes in doubles. Returns `None` if a result overflows.
fn apply_to_floats(
    op: ArithmeticOp,
    left: &[f64],
    right: &[f64],
    nulls: Option<&NullBuffer>,
) -> Option<Vector> {
    // Compute all rows with no tests. If every result is finite, nothing went wrong.
    let unchecked = match op {
        ArithmeticOp::Add => Some(simd_map_pairs(left, right, |a, b| a + b)),
        ArithmeticOp::Subtract => Some(simd_map_pairs(left, right, |a, b| a - b)),
        ArithmeticOp::Multiply => Some(simd_map_pairs(left, right, |a, b| a * b)),
        ArithmeticOp::Divide => Some(simd_map_pairs(left, right, |a, b| a / b)),
        ArithmeticOp::IntegerDivide | ArithmeticOp::Modulo => None,
    };
    if let Some(results) = unchecked.and_then(Vector::from_finite) {
        return Some(results.with_nulls(nulls));
    }

    // Go row by row, to tell an overflow from a zero divisor or from a value under a NULL.
    let mut results = VectorBuilder::new(Family::Float, left.len());
    for (row, (&a, &b)) in left.iter().zip(right).enumerate() {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) || (op.divides() && b == 0.0) {
            results.push_null();
            continue;
        }
        let result = match op {
            ArithmeticOp::Add => a + b,
            ArithmeticOp::Subtract => a - b,
            ArithmeticOp::Multiply => a * b,
            ArithmeticOp::Divide | ArithmeticOp::IntegerDivide => a / b,
            ArithmeticOp::Modulo => a % b,
        };
        if !result.is_finite() {
            return None;
        }
        results.push_float(result);
    }
    Some(results.finish())
}

/// Handles the usual case of exact operands: they are so small that no row can overflow 64 bits,
/// so no row is checked. Returns `None` for any other batch.
fn apply_unchecked(op: ArithmeticOp, left: &Vector, right: &Vector) -> Option<Vec<i64>> {
    with_ints!(
        &left.data,
        left => with_ints!(&right.data, right => apply_to_small_ints(op, left, right), _ => None),
        _ => None
    )
}

/// Does the work of [`apply_unchecked`], compiled once for each pair of stored widths.
fn apply_to_small_ints<A: NativeInt, B: NativeInt>(
    op: ArithmeticOp,
    left: &[A],
    right: &[B],
) -> Option<Vec<i64>> {
    // A sum needs one bit more than its larger operand, and a product needs the bits of both.
    // A quotient overflows only in `i64::MIN / -1`.
    let left_bits = magnitude_bits(left);
    let right_bits = magnitude_bits(right);
    let sum_fits = left_bits.max(right_bits) + 1 < I64_VALUE_BITS;
    let product_fits = left_bits + right_bits < I64_VALUE_BITS;
    let can_divide =
        || left_bits < I64_VALUE_BITS && simd_fold(right, true, |all, b| all & (b.widen() != 0));

    Some(match op {
        ArithmeticOp::Add if sum_fits => {
            simd_map_pairs(left, right, |a, b| a.widen().wrapping_add(b.widen()))
        }
        ArithmeticOp::Subtract if sum_fits => {
            simd_map_pairs(left, right, |a, b| a.widen().wrapping_sub(b.widen()))
        }
        ArithmeticOp::Multiply if product_fits => {
            simd_map_pairs(left, right, |a, b| a.widen().wrapping_mul(b.widen()))
        }
        ArithmeticOp::Modulo if can_divide() => {
            simd_map_pairs(left, right, |a, b| a.widen() % b.widen())
        }
        ArithmeticOp::IntegerDivide if can_divide() => {
            simd_map_pairs(left, right, |a, b| a.widen() / b.widen())
        }
        _ => return None,
    })
}

/// Returns an upper bound on the bits that any of `values` needs, without its sign.
fn magnitude_bits<T: NativeInt>(values: &[T]) -> u32 {
    // A narrow type is a good enough bound by itself, so its values are not read.
    if size_of::<T>() < size_of::<i64>() {
        return 8 * size_of::<T>() as u32 - 1;
    }

    // XOR with the sign turns the leading ones of a negative number into zeros.
    let used_bits = simd_fold(values, 0, |all, value| {
        all | (value.widen() ^ (value.widen() >> I64_VALUE_BITS))
    });
    i64::BITS - used_bits.leading_zeros()
}

/// Computes each row in the narrowest integers that hold it: 64 bits, 128 bits, or a big integer.
/// Returns `None` if a result needs more than 256 bits. `shift` is from [`scale_shift`].
fn apply_checked(
    op: ArithmeticOp,
    left: &Vector,
    right: &Vector,
    nulls: Option<&NullBuffer>,
    shift: u8,
) -> Option<Vector> {
    // A width can be tried only if it holds the operands and 10^`shift`.
    let shift = u32::from(shift);
    let left_64 = left.i64s();
    let right_64 = right.i64s();
    let power_64 = 10_i64.checked_pow(shift);
    let power_128 = 10_i128.checked_pow(shift);
    let big_power = BigInt::from(10).pow(shift);

    let mut results = VectorBuilder::new(Family::Exact, left.len());
    for row in 0..left.len() {
        if nulls.is_some_and(|nulls| nulls.is_null(row))
            || (op.divides() && right.exact(row) == i256::ZERO)
        {
            results.push_null();
        } else if let Some(a) = &left_64
            && let Some(b) = &right_64
            && let Some(power) = &power_64
            && let Some(result) = compute(op, &a[row], &b[row], power)
        {
            results.push_int(result);
        } else {
            let a = left.exact(row);
            let b = right.exact(row);
            let result = compute_in_128_bits(op, a, b, power_128)
                .or_else(|| compute_in_big_ints(op, a, b, &big_power))?;
            results.push_exact(result);
        }
    }
    Some(results.finish())
}

#[inline(always)]
fn compute_in_128_bits(op: ArithmeticOp, a: i256, b: i256, power: Option<i128>) -> Option<i256> {
    compute(op, &a.to_i128()?, &b.to_i128()?, &power?).map(i256::from_i128)
}

fn compute_in_big_ints(op: ArithmeticOp, a: i256, b: i256, power: &BigInt) -> Option<i256> {
    let to_big = |value: i256| BigInt::from_signed_bytes_le(&value.to_le_bytes());
    let result = compute(op, &to_big(a), &to_big(b), power)?;
    i256::from_string(&result.to_string())
}

/// An integer type in which one row can be computed with checks for overflow.
trait CheckedInt:
    Clone + Signed + From<i8> + CheckedAdd + CheckedSub + CheckedMul + CheckedDiv
{
}

impl CheckedInt for i64 {}
impl CheckedInt for i128 {}
impl CheckedInt for BigInt {}

/// Computes one row, or returns `None` if `T` is too narrow. `power` is ten to the
/// [`scale_shift`], and a divisor must not be zero.
#[inline(always)]
fn compute<T: CheckedInt>(op: ArithmeticOp, a: &T, b: &T, power: &T) -> Option<T> {
    match op {
        ArithmeticOp::Add => a.checked_add(b),
        ArithmeticOp::Subtract => a.checked_sub(b),
        ArithmeticOp::Multiply if power.is_one() => a.checked_mul(b),
        ArithmeticOp::Multiply => {
            // The digits that the product drops are rounded, half away from zero.
            let product = a.checked_mul(b)?;
            let half = power.checked_div(&T::from(2))? * product.signum();
            product.checked_add(&half)?.checked_div(power)
        }
        ArithmeticOp::Divide | ArithmeticOp::IntegerDivide => a.checked_mul(power)?.checked_div(b),
        ArithmeticOp::Modulo => a.checked_sub(&a.checked_div(b)?.checked_mul(b)?),
    }
}
