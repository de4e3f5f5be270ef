//! Literals and their types.

use crate::error::{Result, bail};
use crate::expr::{CastMode, Expr};
use crate::types::{Collation, MAX_PRECISION, MAX_SCALE, Origin, Type, Value, number, temporal};

/// Digits alone are an integer, with a point a decimal, and with an exponent a double.
pub fn number_literal(text: &str) -> Result<Expr> {
    if let Ok(value) = text.parse::<i64>() {
        return Ok(Expr::int(value));
    } else if let Ok(value) = text.parse::<u64>() {
        return Ok(Expr::literal(Value::int(value), Type::UNSIGNED));
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let whole = whole.trim_start_matches(['-', '0']).len();
    if text.contains(['e', 'E']) || whole > MAX_PRECISION.into() {
        return match text.parse::<f64>() {
            Ok(value) if value.is_finite() => Ok(Expr::literal(Value::Float(value), Type::DOUBLE)),
            _ => bail!(OutOfRange, "DOUBLE value is out of range"),
        };
    }
    let scale = fraction
        .len()
        .min(MAX_SCALE.into())
        .min(usize::from(MAX_PRECISION) - whole) as u8;
    let value = number::parse_decimal(text.as_bytes(), scale).0;
    Ok(Expr::literal(
        Value::Exact(value),
        Type::decimal(whole as u8, scale),
    ))
}

pub fn hex_literal(digits: &str) -> Expr {
    let bytes = hex::decode(digits).unwrap_or_default();
    Expr::literal(
        Value::text(bytes),
        Type::text(Collation::Binary, Origin::HexLiteral),
    )
}

/// `DATE '...'`, `TIME '...'` or `TIMESTAMP '...'`.
pub fn temporal_literal(text: &str, kind: &str) -> Result<Expr> {
    let digits = text
        .rsplit_once('.')
        .map_or(0, |(_, fraction)| fraction.len().min(6) as u8);
    let (ty, valid) = match (kind, temporal::parse_datetime(text.as_bytes())) {
        ("time", _) => (
            Type::Time(digits),
            temporal::parse_time(text.as_bytes()).is_some(),
        ),
        ("date", parsed) => (Type::Date, parsed.is_some()),
        (_, parsed) => (Type::DateTime(digits), parsed.is_some()),
    };
    if !valid {
        bail!(
            WrongValue,
            "Incorrect {} value: '{text}'",
            kind.to_uppercase()
        );
    }
    Ok(Expr::text(text).cast_as(ty, CastMode::Explicit))
}
