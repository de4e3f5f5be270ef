//! Rounding, and FORMAT. Integers stay integers, decimals stay exact, and doubles stay doubles.

use std::ops::RangeInclusive;

use arrow::datatypes::i256;

use super::{Call, Function, Param};
use crate::error::{Error, Result, error};
use crate::expr::{Arguments, Expr};
use crate::types::number::{self, Rounding};
use crate::types::{Family, MAX_SCALE, Type};
use crate::vector::{Vector, simd_map};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["round"],
        arity: 1..=2,
        help: "(x[, decimals]): x rounded; a half rounds away from zero, but to the even digit if x is a double",
        bind: |call| round(call, Rounding::Nearest),
    },
    Function {
        names: &["truncate"],
        arity: 2..=2,
        help: "(x, decimals): x rounded toward zero, to that many decimals",
        bind: |call| round(call, Rounding::TowardZero),
    },
    Function {
        names: &["floor"],
        arity: 1..=1,
        help: "(x): the largest whole number that is not above x",
        bind: |call| round(call, Rounding::Down),
    },
    Function {
        names: &["ceil", "ceiling"],
        arity: 1..=1,
        help: "(x): the smallest whole number that is not below x",
        bind: |call| round(call, Rounding::Up),
    },
    Function {
        names: &["format"],
        arity: 2..=3,
        help: "(x, decimals): x rounded and written as text, with commas between thousands",
        bind: format,
    },
];

/// Every number with at most this many digits fits a BIGINT.
const BIGINT_SAFE_DIGITS: u8 = 18;

/// No exact value has this many whole digits, so rounding any further left gives the same result.
const MIN_DECIMALS: i64 = -100;

/// Casts the value to a number of its own kind, and the number of decimals to an integer.
fn cast_number_and_decimals(call: Call) -> Call {
    call.map_arg(0, Expr::into_number)
        .cast_args(&[Param::Any, Param::Int])
}

/// The scale of a type that shows this many decimals.
fn scale_for(decimals: i64) -> u8 {
    decimals.clamp(0, MAX_SCALE.into()) as u8
}

/// Binds ROUND, TRUNCATE, FLOOR or CEIL.
fn round(call: Call, rounding: Rounding) -> Result<Expr> {
    let call = cast_number_and_decimals(call);
    let arg_type = call.args[0].ty;

    // Only a constant number of decimals can decide the result's scale, or keep values in order.
    let constant_decimals = if call.args.len() == 1 {
        Some(0)
    } else {
        call.constant(1).and_then(|decimals| decimals.as_i64())
    };
    let requested_scale = constant_decimals.map(scale_for);
    let call = call.monotonic_if(constant_decimals.is_some());

    // A double gives a double. TRUNCATE's result has a fixed scale only if its argument has one.
    if let Type::Float { scale, .. } = arg_type {
        let scale = if rounding == Rounding::TowardZero {
            scale.and(requested_scale)
        } else {
            requested_scale.or(scale)
        };
        let ty = Type::Float {
            single: false,
            scale,
        };
        let call = call.vectorised(move |arguments| round_floats(arguments, rounding));
        return call.returning(ty, move |row| {
            round_float(row.float(0), row.int_or(1, 0), rounding)
        });
    }

    // An integer can be rounded out of its type's range, as in `ROUND(9223372036854775807, -1)`.
    let ty = exact_result_type(arg_type, requested_scale, rounding);
    let range = integer_range(ty);
    let stored_scale = arg_type.stored_scale();
    let result_scale = ty.scale();
    let call = call.vectorised(move |arguments| {
        round_decimals(
            arguments,
            stored_scale.checked_sub(result_scale)?,
            result_scale,
            rounding,
        )
    });
    call.returning(ty, move |row| {
        round_exact(
            row.exact(0),
            stored_scale,
            row.int_or(1, 0),
            result_scale,
            rounding,
        )
        .filter(|rounded| range.as_ref().is_none_or(|range| range.contains(rounded)))
        .ok_or_else(|| out_of_range(ty))
    })
}

/// The vector form for exact values that only lose their last `dropped_digits`, and so cannot overflow.
fn round_decimals(
    arguments: &Arguments,
    dropped_digits: u8,
    result_scale: u8,
    rounding: Rounding,
) -> Option<Vector> {
    if arguments.constant_int_or(1, 0)? < result_scale.into() {
        return None;
    }
    let values = arguments.ints(0)?;

    // The compiler turns a division by a constant into a multiplication, so the usual ones are spelt out.
    let rounded = match 10_i64.checked_pow(dropped_digits.into())? {
        10 => simd_map(&values, |value| rounding.divide(value, 10)),
        100 => simd_map(&values, |value| rounding.divide(value, 100)),
        1000 => simd_map(&values, |value| rounding.divide(value, 1000)),
        power => simd_map(&values, |value| rounding.divide(value, power)),
    };
    Some(Vector::from_i64s(rounded))
}

/// The vector form for doubles that are rounded to a constant number of decimals, which is not negative.
fn round_floats(arguments: &Arguments, rounding: Rounding) -> Option<Vector> {
    let decimals = u32::try_from(arguments.constant_int_or(1, 0)?).ok()?;
    let power = 10_f64.powf(decimals.into());
    let values = arguments.floats(0);
    Vector::from_finite(match rounding {
        Rounding::Nearest => simd_map(&values, |value| (value * power).round_ties_even() / power),
        Rounding::TowardZero => simd_map(&values, |value| (value * power).trunc() / power),
        Rounding::Down => simd_map(&values, f64::floor),
        Rounding::Up => simd_map(&values, f64::ceil),
    })
}

/// The type of a rounded integer or decimal.
fn exact_result_type(arg_type: Type, requested_scale: Option<u8>, rounding: Rounding) -> Type {
    if arg_type.is_integer() {
        return Type::Int {
            bytes: 8,
            unsigned: arg_type.is_unsigned(),
        };
    }
    let is_floor_or_ceil = matches!(rounding, Rounding::Down | Rounding::Up);
    if is_floor_or_ceil && arg_type.whole_digits() <= BIGINT_SAFE_DIGITS {
        return Type::BIGINT;
    }

    // Only TRUNCATE shows more decimals than its argument does.
    let scale = match requested_scale {
        Some(scale) if rounding == Rounding::TowardZero => scale,
        Some(scale) => scale.min(arg_type.scale()),
        None => arg_type.scale(),
    };
    // Rounding may carry into one more digit, as from 9.9 to 10.
    Type::decimal(arg_type.whole_digits() + 1, scale)
}

/// The values that `ty` can hold, if it is an integer type.
fn integer_range(ty: Type) -> Option<RangeInclusive<i256>> {
    if !ty.is_integer() {
        return None;
    }
    let (least, greatest) = ty.range()?;
    Some(i256::from_i128(least)..=i256::from_i128(greatest))
}

fn out_of_range(ty: Type) -> Error {
    let type_name = ty.to_string().to_uppercase();
    error!(OutOfRange, "{type_name} value is out of range when rounded")
}

/// Rounds a value that is stored with `stored_scale` fractional digits to `decimals` of them, and
/// returns it stored with `result_scale`. A negative `decimals` rounds to tens, hundreds and so on.
/// It returns `None` on overflow.
#[inline]
fn round_exact(
    value: i256,
    stored_scale: u8,
    decimals: i64,
    result_scale: u8,
    rounding: Rounding,
) -> Option<i256> {
    let kept_decimals = decimals.clamp(MIN_DECIMALS, stored_scale.min(result_scale).into());
    let dropped_digits = i64::from(stored_scale) - kept_decimals;
    let rounded = number::drop_digits(value, dropped_digits as u32, rounding);

    let added_zeros = i64::from(result_scale) - kept_decimals;
    if added_zeros == 0 || rounded == i256::ZERO {
        return Some(rounded);
    }
    rounded.checked_mul(number::power_of_ten(added_zeros as u32)?)
}

/// Rounds a double by scaling it with a power of ten, rounding to a whole number, and scaling back.
fn round_float(value: f64, decimals: i64, rounding: Rounding) -> f64 {
    let to_whole = |value: f64| match rounding {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::TowardZero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    };
    let power = 10_f64.powf(decimals.unsigned_abs() as f64);
    if decimals < 0 {
        if power.is_infinite() {
            return 0.0;
        }
        return to_whole(value / power) * power;
    }

    // If scaling overflows, the value has no digits that far to the right.
    let scaled = value * power;
    if !scaled.is_finite() {
        return value;
    }
    to_whole(scaled) / power
}

fn format(call: Call) -> Result<Expr> {
    if call.args.len() == 3 {
        return Err(Error::unsupported("FORMAT with a locale"));
    }
    let call = cast_number_and_decimals(call);
    let arg_type = call.args[0].ty;

    call.writing(Type::TEXT, move |row, out| {
        let scale = scale_for(row.int(1));
        if arg_type.family() == Family::Float {
            let rounded = round_float(row.float(0), scale.into(), Rounding::Nearest);
            let ty = Type::Float {
                single: false,
                scale: Some(scale),
            };
            number::write_float(rounded, ty, out);
        } else {
            let Some(rounded) = number::rescale(row.exact(0), arg_type.stored_scale(), scale)
            else {
                return Err(out_of_range(arg_type));
            };
            number::write_decimal(rounded, scale, out);
        }
        insert_thousands_separators(out);
        Ok(())
    })
}

/// Turns `-1234567.89` into `-1,234,567.89`, working leftwards from the point.
fn insert_thousands_separators(number: &mut Vec<u8>) {
    let first_digit = usize::from(number.starts_with(b"-"));
    let point = number.iter().position(|&byte| byte == b'.');
    let mut offset = point.unwrap_or(number.len());
    while offset > first_digit + 3 {
        offset -= 3;
        number.insert(offset, b',');
    }
}
