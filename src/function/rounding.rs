//! Rounding. Integers stay integers, decimals stay exact, and doubles stay doubles.

use arrow::datatypes::i256;

use super::{Call, Function, Param, function};
use crate::error::{Error, Result, error};
use crate::expr::Expr;
use crate::types::number::{self, Rounding};
use crate::types::{Family, MAX_SCALE, Type};

pub const FUNCTIONS: &[Function] = &[
    function(
        &["round"],
        1..=2,
        "(x[, decimals]): x rounded; halves go away from zero, but to even in a double",
        |call| round(call, Rounding::Nearest),
    ),
    function(
        &["truncate"],
        2..=2,
        "(x, decimals): x cut toward zero",
        |call| round(call, Rounding::TowardZero),
    ),
    function(
        &["floor"],
        1..=1,
        "(x): the nearest whole number not above x",
        |call| round(call, Rounding::Down),
    ),
    function(
        &["ceil", "ceiling"],
        1..=1,
        "(x): the nearest whole number not below x",
        |call| round(call, Rounding::Up),
    ),
    function(
        &["format"],
        2..=3,
        "(x, decimals): x as text, with commas between thousands",
        format,
    ),
];

fn numeric(call: Call) -> Call {
    call.changing(0, Expr::into_number)
        .taking(&[Param::Any, Param::Int])
}

fn round(call: Call, rounding: Rounding) -> Result<Expr> {
    let call = numeric(call);
    let from = call.args[0].ty;
    let fixed = if call.args.len() == 1 {
        Some(0)
    } else {
        call.constant(1).and_then(|n| n.as_i64())
    };
    let asked = fixed.map(|decimals| decimals.clamp(0, MAX_SCALE.into()) as u8);
    let call = call.monotonic_if(fixed.is_some());
    if let Type::Float { scale, .. } = from {
        let scale = if rounding == Rounding::TowardZero {
            scale.and(asked)
        } else {
            asked.or(scale)
        };
        return call.returning(
            Type::Float {
                single: false,
                scale,
            },
            move |row| round_float(row.float(0), row.int_or(1, 0), rounding),
        );
    }
    // Only TRUNCATE shows more decimals than its argument does.
    let most = if rounding == Rounding::TowardZero && asked.is_some() {
        MAX_SCALE
    } else {
        from.scale()
    };
    let ty = match rounding {
        _ if from.is_integer() => Type::Int {
            bytes: 8,
            unsigned: from.is_unsigned(),
        },
        Rounding::Down | Rounding::Up if from.whole_digits() < 19 => Type::BIGINT,
        _ => Type::decimal(from.whole_digits() + 1, asked.unwrap_or(most).min(most)),
    };
    let range = ty.range().filter(|_| ty.is_integer());
    let range = range.map(|(least, greatest)| i256::from_i128(least)..=i256::from_i128(greatest));
    let (stored, scale) = (from.stored_scale(), ty.scale());
    call.returning(ty, move |row| {
        round_exact(row.exact(0), stored, row.int_or(1, 0), scale, rounding)
            .filter(|result| range.as_ref().is_none_or(|range| range.contains(result)))
            .ok_or_else(|| out_of_range(ty))
    })
}

fn out_of_range(ty: Type) -> Error {
    error!(
        OutOfRange,
        "{} value is out of range when rounded",
        ty.to_string().to_uppercase()
    )
}

/// Keeps `decimals` digits of a value that has `stored`, and gives the result with `scale`.
#[inline]
fn round_exact(
    value: i256,
    stored: u8,
    decimals: i64,
    scale: u8,
    rounding: Rounding,
) -> Option<i256> {
    let kept = decimals.clamp(-100, stored.min(scale).into());
    let rounded = number::drop_digits(value, (i64::from(stored) - kept) as u32, rounding);
    match i64::from(scale) - kept {
        zeros if zeros == 0 || rounded == i256::ZERO => Some(rounded),
        zeros => rounded.checked_mul(number::power_of_ten(zeros as u32)?),
    }
}

fn round_float(value: f64, decimals: i64, rounding: Rounding) -> f64 {
    let whole = |value: f64| match rounding {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::TowardZero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    };
    let power = 10_f64.powf(decimals.unsigned_abs() as f64);
    match decimals {
        ..0 if power.is_infinite() => 0.0,
        ..0 => whole(value / power) * power,
        _ if !(value * power).is_finite() => value,
        _ => whole(value * power) / power,
    }
}

fn format(call: Call) -> Result<Expr> {
    if call.args.len() == 3 {
        return Err(Error::unsupported("FORMAT with a locale"));
    }
    let call = numeric(call);
    let from = call.args[0].ty;
    call.writing(Type::TEXT, move |row, out| {
        let decimals = row.int(1).clamp(0, MAX_SCALE.into()) as u8;
        if from.family() == Family::Float {
            let rounded = round_float(row.float(0), decimals.into(), Rounding::Nearest);
            number::write_float(
                rounded,
                Type::Float {
                    single: false,
                    scale: Some(decimals),
                },
                out,
            );
        } else {
            let rounded = number::rescale(row.exact(0), from.stored_scale(), decimals);
            number::write_decimal(rounded.ok_or_else(|| out_of_range(from))?, decimals, out);
        }
        let first = usize::from(out.starts_with(b"-"));
        let point = out.iter().position(|&c| c == b'.').unwrap_or(out.len());
        (first + 1..point)
            .rev()
            .skip(2)
            .step_by(3)
            .for_each(|at| out.insert(at, b','));
        Ok(())
    })
}
