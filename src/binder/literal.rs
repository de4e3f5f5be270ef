//! Binds literals. A literal's type follows from how it is written.

use sqlparser::ast;

use super::unsupported;
use crate::error::{Result, bail};
use crate::expr::{CastMode, Expr};
use crate::function::Environment;
use crate::parser::TemporalKind;
use crate::types::{
    Collation, CollationOrigin, MAX_PRECISION, MAX_SCALE, Type, Value, number, temporal,
};

/// The most digits in a fraction of a second.
const MAX_SECOND_DIGITS: usize = 6;

/// Binds a number, a string, a hexadecimal string, TRUE, FALSE or NULL.
pub(super) fn literal(value: &ast::Value) -> Result<Expr> {
    match value {
        ast::Value::Number(digits, _) => number_literal(digits),
        ast::Value::SingleQuotedString(text) => Ok(Expr::text(text)),
        ast::Value::HexStringLiteral(digits) => Ok(hex_literal(digits)),
        ast::Value::Boolean(value) => Ok(Expr::bool(*value)),
        ast::Value::Null => Ok(Expr::null(Type::Null)),
        other => Err(unsupported(other)),
    }
}

/// Binds a number, which may have a minus sign. `1` is a BIGINT, `1.0` is a DECIMAL, and `1e0` is a
/// DOUBLE. A number that is too large for its type takes the next type that can hold it.
pub fn number_literal(text: &str) -> Result<Expr> {
    if let Ok(value) = text.parse::<i64>() {
        return Ok(Expr::int(value));
    }
    if let Ok(value) = text.parse::<u64>() {
        return Ok(Expr::literal(Value::int(value), Type::UNSIGNED));
    }

    // A number with an exponent, or with too many digits for a DECIMAL, is a DOUBLE.
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let whole_digits = whole.trim_start_matches(['-', '0']).len();
    if text.contains(['e', 'E']) || whole_digits > MAX_PRECISION.into() {
        return match text.parse::<f64>() {
            Ok(value) if value.is_finite() => Ok(Expr::literal(Value::Float(value), Type::DOUBLE)),
            _ => bail!(OutOfRange, "DOUBLE value is out of range"),
        };
    }

    // A DECIMAL keeps as much of the fraction as fits beside the whole digits.
    let whole_digits = whole_digits as u8;
    let max_scale = MAX_SCALE.min(MAX_PRECISION - whole_digits);
    let scale = fraction.len().min(max_scale.into()) as u8;
    let (value, _) = number::parse_decimal(text.as_bytes(), scale);
    Ok(Expr::literal(
        Value::Exact(value),
        Type::decimal(whole_digits, scale),
    ))
}

/// Binds `x'4142'` as a binary string.
fn hex_literal(digits: &str) -> Expr {
    let bytes = hex::decode(digits).expect("the lexer gives pairs of hexadecimal digits");
    let ty = Type::text(Collation::Binary, CollationOrigin::HexLiteral);
    Expr::literal(Value::text(bytes), ty)
}

/// Binds `DATE 'text'`, `TIME 'text'` or `TIMESTAMP 'text'`. The last of these is a DATETIME. The
/// type has as many fractional digits as the text.
pub(super) fn temporal_literal(
    kind: TemporalKind,
    text: &str,
    environment: &Environment,
) -> Result<Expr> {
    let is_valid = match kind {
        TemporalKind::Time => temporal::parse_time(text.as_bytes()).is_some(),
        TemporalKind::Date | TemporalKind::Timestamp => temporal::parse_datetime(text.as_bytes())
            .is_some_and(|(instant, _)| {
                let date = instant.div_euclid(temporal::DAY);
                !(environment.no_zero_in_date && temporal::is_partly_zero(date))
            }),
    };
    if !is_valid {
        bail!(WrongValue, "Incorrect {} value: '{text}'", kind.keyword());
    }

    let fraction = text.rsplit_once('.').map_or("", |(_, fraction)| fraction);
    let digits = fraction.len().min(MAX_SECOND_DIGITS) as u8;
    let ty = match kind {
        TemporalKind::Date => Type::Date,
        TemporalKind::Time => Type::Time(digits),
        TemporalKind::Timestamp => Type::DateTime(digits),
    };
    Ok(Expr::text(text).cast_as(ty, CastMode::Explicit))
}

/// Binds a text that is only digits with perhaps a point, or only a string that has no escapes. That is
/// much quicker than parsing it.
pub fn plain_literal(sql: &str) -> Option<Expr> {
    if let Some(rest) = sql.strip_prefix('\'') {
        let text = rest.strip_suffix('\'')?;
        return (!text.contains(['\'', '\\'])).then(|| Expr::text(text));
    }
    let (whole, fraction) = sql.split_once('.').unwrap_or((sql, ""));
    let are_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    if whole.is_empty() || !are_digits(whole) || !are_digits(fraction) {
        return None;
    }
    number_literal(sql).ok()
}
