//! The arithmetic operators. Exact numbers never wrap: they widen, or the statement fails.

use arrow::buffer::NullBuffer;
use arrow::datatypes::i256;
use num_bigint::BigInt;
use num_traits::{CheckedAdd, CheckedDiv, CheckedMul, CheckedSub, Signed, checked_pow};

use crate::error::{Error, Result, error};
use crate::types::{Family, Type};
use crate::vector::{Builder, Data, Narrow, Vector, mapped_pairs, reduced, with_ints};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    IntegerDivide,
    Modulo,
}

impl Arithmetic {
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

    fn divides(self) -> bool {
        matches!(self, Self::Divide | Self::IntegerDivide | Self::Modulo)
    }
}

pub fn apply(
    op: Arithmetic,
    left: (&Vector, Type),
    right: (&Vector, Type),
    ty: Type,
) -> Result<Vector> {
    let ((a, a_type), (b, b_type)) = (left, right);
    let nulls = NullBuffer::union(a.nulls.as_ref(), b.nulls.as_ref());
    // The digits by which the exact result must be moved to have its type's scale.
    let shift = match op {
        Arithmetic::Multiply => a_type.stored_scale() + b_type.stored_scale() - ty.stored_scale(),
        Arithmetic::Divide => {
            (ty.stored_scale() + b_type.stored_scale()).saturating_sub(a_type.stored_scale())
        }
        _ => 0,
    };
    let result = if a.family() == Family::Float {
        floats(op, a.floats(), b.floats(), nulls.as_ref(), ty)
    } else if let Some(values) = (shift == 0).then(|| without_overflow(op, a, b)).flatten() {
        Some(Vector::new(Data::I64(values.into()), nulls))
    } else {
        checked(op, a, b, nulls.as_ref(), shift)
    };
    result
        .filter(|result| fits(result, ty))
        .ok_or_else(|| out_of_range(op, ty))
}

fn out_of_range(op: Arithmetic, ty: Type) -> Error {
    let name = match ty {
        Type::Decimal { .. } => "DECIMAL".into(),
        _ => ty.to_string().to_uppercase(),
    };
    error!(
        OutOfRange,
        "{name} value is out of range in '{}'",
        op.symbol()
    )
}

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

fn floats(
    op: Arithmetic,
    a: &[f64],
    b: &[f64],
    nulls: Option<&NullBuffer>,
    ty: Type,
) -> Option<Vector> {
    let whole = match op {
        Arithmetic::Add => Some(mapped_pairs(a, b, |a, b| a + b)),
        Arithmetic::Subtract => Some(mapped_pairs(a, b, |a, b| a - b)),
        Arithmetic::Multiply => Some(mapped_pairs(a, b, |a, b| a * b)),
        Arithmetic::Divide => Some(mapped_pairs(a, b, |a, b| a / b)),
        Arithmetic::IntegerDivide | Arithmetic::Modulo => None,
    };
    // An overflow or a zero divisor, perhaps under a NULL, is left to the loop below.
    if let Some(values) =
        whole.filter(|values| reduced(values, true, |all, value| all & value.is_finite()))
    {
        return Some(Vector::new(Data::F64(values.into()), nulls.cloned()));
    }
    let mut results = Builder::new(ty.family(), a.len());
    for (row, (&a, &b)) in a.iter().zip(b).enumerate() {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) || (op.divides() && b == 0.0) {
            results.push_null();
            continue;
        }
        let result = match op {
            Arithmetic::Add => a + b,
            Arithmetic::Subtract => a - b,
            Arithmetic::Multiply => a * b,
            Arithmetic::Divide | Arithmetic::IntegerDivide => a / b,
            Arithmetic::Modulo => a % b,
        };
        results.push_float(Some(result).filter(|result| result.is_finite())?);
    }
    Some(results.finish())
}

/// A bound on the bits of the values' sizes.
fn magnitude<T: Narrow>(values: &[T]) -> u32 {
    match size_of::<T>() {
        8 => 64 - reduced(values, 0, |all, v| all | (v.wide() ^ (v.wide() >> 63))).leading_zeros(),
        bytes => 8 * bytes as u32 - 1,
    }
}

fn unchecked<A: Narrow, B: Narrow>(op: Arithmetic, a: &[A], b: &[B]) -> Option<Vec<i64>> {
    let (a_bits, b_bits) = (magnitude(a), magnitude(b));
    let divisible = || reduced(b, true, |all, b| all & (b.wide() != 0));

    Some(match op {
        Arithmetic::Add if a_bits.max(b_bits) < 62 => {
            mapped_pairs(a, b, |a, b| a.wide().wrapping_add(b.wide()))
        }
        Arithmetic::Subtract if a_bits.max(b_bits) < 62 => {
            mapped_pairs(a, b, |a, b| a.wide().wrapping_sub(b.wide()))
        }
        Arithmetic::Modulo if a_bits < 63 && divisible() => {
            mapped_pairs(a, b, |a, b| a.wide() % b.wide())
        }
        Arithmetic::IntegerDivide if a_bits < 63 && divisible() => {
            mapped_pairs(a, b, |a, b| a.wide() / b.wide())
        }
        Arithmetic::Multiply if a_bits + b_bits < 63 => {
            mapped_pairs(a, b, |a, b| a.wide().wrapping_mul(b.wide()))
        }
        _ => return None,
    })
}

/// The usual case: the operands are so small that no row can overflow, so none is checked.
fn without_overflow(op: Arithmetic, left: &Vector, right: &Vector) -> Option<Vec<i64>> {
    with_ints!(&left.data, a => with_ints!(&right.data, b => unchecked(op, a, b), _ => None), _ => None)
}

trait Wide: Clone + Signed + From<i8> + CheckedAdd + CheckedSub + CheckedMul + CheckedDiv {}

impl Wide for i64 {}
impl Wide for i128 {}
impl Wide for BigInt {}

/// `None` if `T` is too narrow. The divisor is not zero.
#[inline(always)]
fn attempt<T: Wide>(op: Arithmetic, a: &T, b: &T, power: &T) -> Option<T> {
    match op {
        Arithmetic::Add => a.checked_add(b),
        Arithmetic::Subtract => a.checked_sub(b),
        Arithmetic::Multiply if power.is_one() => a.checked_mul(b),
        Arithmetic::Multiply => {
            let product = a.checked_mul(b)?;
            let half = power.checked_div(&T::from(2))? * product.signum();
            product.checked_add(&half)?.checked_div(power)
        }
        Arithmetic::Divide | Arithmetic::IntegerDivide => a.checked_mul(power)?.checked_div(b),
        Arithmetic::Modulo => a.checked_sub(&a.checked_div(b)?.checked_mul(b)?),
    }
}

/// Each row in the narrowest integers that hold it. `None` if a result passes 256 bits.
fn checked(
    op: Arithmetic,
    a: &Vector,
    b: &Vector,
    nulls: Option<&NullBuffer>,
    shift: u8,
) -> Option<Vector> {
    let shift = usize::from(shift);
    let narrow = a.i64s().zip(b.i64s()).zip(checked_pow(10_i64, shift));
    let (power, big_power) = (
        checked_pow(10_i128, shift),
        checked_pow(BigInt::from(10), shift)?,
    );
    let big = |value: i256| BigInt::from_signed_bytes_le(&value.to_le_bytes());
    let mut results = Builder::new(Family::Exact, a.len());
    for row in 0..a.len() {
        if nulls.is_some_and(|nulls| nulls.is_null(row))
            || (op.divides() && b.exact(row) == i256::ZERO)
        {
            results.push_null();
        } else if let Some(result) = narrow
            .as_ref()
            .and_then(|((a, b), power)| attempt(op, &a[row], &b[row], power))
        {
            results.push_int(result);
        } else {
            let (a, b) = (a.exact(row), b.exact(row));
            let medium = || attempt(op, &a.to_i128()?, &b.to_i128()?, &power?).map(i256::from_i128);
            let large =
                || i256::from_string(&attempt(op, &big(a), &big(b), &big_power)?.to_string());
            results.push_exact(medium().or_else(large)?);
        }
    }
    Some(results.finish())
}
