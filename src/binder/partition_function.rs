//! Checks that the expression of PARTITION BY HASH, RANGE or LIST is one that OceanBase allows.
//!
//! A row must belong to the same partition whichever session writes it. So the expression is
//! limited to simple arithmetic and a list of functions, whose results depend on no time zone or
//! other setting.

use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::call::PlainCall;
use crate::catalog::TableSchema;
use crate::error::{Error, Result, error};
use crate::types::Type;

/// The allowed functions of numbers. Their arguments may be any allowed expressions.
const NUMERIC_FUNCTIONS: &[&str] = &["abs", "ceil", "ceiling", "floor", "mod"];

/// The allowed functions of TIME and DATETIME columns.
const TIME_FUNCTIONS: &[&str] = &["hour", "minute", "second", "microsecond", "time_to_sec"];

/// The allowed functions of DATE and DATETIME columns.
const DATE_FUNCTIONS: &[&str] = &[
    "datediff",
    "day",
    "dayofmonth",
    "dayofweek",
    "dayofyear",
    "month",
    "quarter",
    "to_days",
    "to_seconds",
    "weekday",
    "weekofyear",
    "year",
    "yearweek",
];

/// Checks every part of a partitioning expression over the columns of `schema`.
pub(super) fn check_partition_function(expr: &ast::Expr, schema: &TableSchema) -> Result<()> {
    // The parser gives DIV as a custom operator.
    use BinaryOperator::{Custom, Minus, Modulo, Multiply, Plus};

    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        match expr {
            // A placeholder is a variable.
            ast::Expr::Value(literal) if matches!(literal.value, ast::Value::Placeholder(_)) => {
                return Err(not_allowed());
            }
            ast::Expr::Identifier(_) | ast::Expr::Value(_) => {}
            ast::Expr::Nested(inner)
            | ast::Expr::UnaryOp {
                op: UnaryOperator::Minus | UnaryOperator::Plus,
                expr: inner,
            } => pending.push(inner),
            ast::Expr::BinaryOp {
                left,
                op: Plus | Minus | Multiply | Modulo | Custom(_),
                right,
            } => pending.extend([&**left, &**right]),
            _ => {
                let call = PlainCall::of(expr).ok_or_else(not_allowed)?;
                let name = call.name.to_lowercase();
                if NUMERIC_FUNCTIONS.contains(&name.as_str()) {
                    pending.extend(call.args);
                } else {
                    check_temporal_function(&name, &call.args, schema)?;
                }
            }
        }
    }
    Ok(())
}

/// Checks a call of a date or time function. It may take only bare columns of the types that it is
/// meant for. `YEAR(c)` of a TIMESTAMP, for example, would depend on the session's time zone.
fn check_temporal_function(name: &str, args: &[&ast::Expr], schema: &TableSchema) -> Result<()> {
    match (name, args) {
        ("unix_timestamp", _) => check_columns(args, schema, |ty| matches!(ty, Type::Timestamp(_))),
        // The parser gives `EXTRACT(unit FROM value)` as `extract('unit', value)`.
        ("extract", [unit, ..]) if unit.to_string() == "'week'" => Err(not_deterministic()),
        ("extract", [_unit, values @ ..]) => check_columns(values, schema, |ty| {
            ty.is_temporal() && !matches!(ty, Type::Timestamp(_))
        }),
        (name, _) if DATE_FUNCTIONS.contains(&name) => check_columns(args, schema, |ty| {
            matches!(ty, Type::Date | Type::DateTime(_))
        }),
        (name, _) if TIME_FUNCTIONS.contains(&name) => check_columns(args, schema, |ty| {
            matches!(ty, Type::Time(_) | Type::DateTime(_))
        }),
        _ => Err(not_allowed()),
    }
}

/// Checks that each argument is a column whose type passes `is_allowed`.
fn check_columns(
    args: &[&ast::Expr],
    schema: &TableSchema,
    is_allowed: fn(Type) -> bool,
) -> Result<()> {
    for arg in args {
        let ast::Expr::Identifier(name) = arg else {
            return Err(not_deterministic());
        };
        // An unknown column is reported when the expression is bound.
        if let Some(position) = schema.column_position(&name.value)
            && !is_allowed(schema.columns[position].ty)
        {
            return Err(not_deterministic());
        }
    }
    Ok(())
}

fn not_allowed() -> Error {
    error!(
        PartitionFunctionNotAllowed,
        "This partition function is not allowed"
    )
}

/// Makes the error for an expression whose value is not decided by the row, and the row alone.
pub(super) fn not_deterministic() -> Error {
    error!(
        NonDeterministicPartitionFunction,
        "Constant or random or timezone-dependent expressions in (sub)partitioning function are not allowed"
    )
}
