//! The expressions that OceanBase can partition by. Each must give the same integer in any session.

use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::expression::as_call;
use crate::catalog::Schema;
use crate::error::{Result, bail};
use crate::types::Type;

const OF_NUMBERS: &[&str] = &["abs", "ceil", "ceiling", "floor", "mod"];
const OF_TIMES: &[&str] = &["hour", "minute", "second", "microsecond", "time_to_sec"];
const OF_DATES: &[&str] = &[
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

fn not_allowed() -> Result<()> {
    bail!(
        PartitionFunctionNotAllowed,
        "This partition function is not allowed"
    )
}

pub fn unsteady<T>() -> Result<T> {
    bail!(
        UnsteadyPartitionFunction,
        "Constant or random or timezone-dependent expressions in (sub)partitioning function are not allowed"
    )
}

pub fn check(expr: &ast::Expr, schema: &Schema) -> Result<()> {
    use BinaryOperator::{Custom, Minus, Modulo, Multiply, Plus};
    let mut open = vec![expr];
    while let Some(expr) = open.pop() {
        match expr {
            ast::Expr::Value(value) if matches!(value.value, ast::Value::Placeholder(_)) => {
                not_allowed()?
            }
            ast::Expr::Identifier(_) | ast::Expr::Value(_) => {}
            ast::Expr::Nested(inner)
            | ast::Expr::UnaryOp {
                op: UnaryOperator::Minus | UnaryOperator::Plus,
                expr: inner,
            } => open.push(inner),
            ast::Expr::BinaryOp {
                left,
                op: Plus | Minus | Multiply | Modulo | Custom(_),
                right,
            } => open.extend([&**left, right]),
            _ => match as_call(expr).map(|(name, args)| (name.to_lowercase(), args)) {
                Some((name, args)) if OF_NUMBERS.contains(&name.as_str()) => open.extend(args),
                Some((name, args)) => check_temporal(&name, &args, schema)?,
                None => not_allowed()?,
            },
        }
    }
    Ok(())
}

/// A function of dates or times takes only columns of the types that it is meant for.
fn check_temporal(name: &str, args: &[&ast::Expr], schema: &Schema) -> Result<()> {
    let (args, suits): (_, fn(Type) -> bool) = match (name, args) {
        ("unix_timestamp", _) => (args, |ty| matches!(ty, Type::Timestamp(_))),
        ("extract", [unit, ..]) if unit.to_string() == "'week'" => return unsteady(),
        ("extract", [_, rest @ ..]) => (rest, |ty| {
            ty.is_temporal() && !matches!(ty, Type::Timestamp(_))
        }),
        _ if OF_DATES.contains(&name) => (args, |ty| matches!(ty, Type::Date | Type::DateTime(_))),
        _ if OF_TIMES.contains(&name) => {
            (args, |ty| matches!(ty, Type::Time(_) | Type::DateTime(_)))
        }
        _ => return not_allowed(),
    };
    let fits = |arg: &&ast::Expr| match arg {
        // Binding reports an unknown column.
        ast::Expr::Identifier(name) => schema
            .position(&name.value)
            .is_none_or(|at| suits(schema.columns[at].ty)),
        _ => false,
    };
    if args.iter().all(fits) {
        Ok(())
    } else {
        unsteady()
    }
}
