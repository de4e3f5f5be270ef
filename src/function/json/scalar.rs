//! JSON_VALUE, which takes one value out of a document as a value of an SQL type.
//!
//! A call with clauses is bound as a call of six arguments, so that everything which
//! decides its result is an argument.

use super::path::Path;
use super::value::to_text;
use super::{JSON_TEXT, cast_documents, prepare_paths};
use crate::error::{Error, Result, bail, error};
use crate::expr::{CastMode, Expr, KernelRow, convert};
use crate::function::{Call, Environment};
use crate::types::json::{self, Json};
use crate::types::{Type, Value};
use crate::vector::Vector;

/// The position of the argument that says whether an empty result is an error. The next one is the
/// value that it otherwise gives.
const ON_EMPTY: usize = 2;

/// The same for a value that cannot be returned.
const ON_ERROR: usize = 4;

/// The clauses of a call. A fallback of `None` stands for ERROR.
pub struct JsonValueClauses {
    pub returning: Option<Type>,
    pub on_empty: Option<Expr>,
    pub on_error: Option<Expr>,
}

/// Binds a call that has no clauses.
pub fn plain_json_value(call: Call) -> Result<Expr> {
    let environment = call.environment;
    let clauses = JsonValueClauses {
        returning: None,
        on_empty: Some(Expr::null(Type::Null)),
        on_error: Some(Expr::null(Type::Null)),
    };
    let [document, path] = call.into_args();
    json_value(document, path, clauses, environment)
}

/// Binds `JSON_VALUE(document, path clauses)`.
pub fn json_value(
    document: Expr,
    path: Expr,
    clauses: JsonValueClauses,
    environment: &Environment,
) -> Result<Expr> {
    let ty = clauses.returning.unwrap_or(JSON_TEXT);
    let mut args = vec![document, path];
    for fallback in [clauses.on_empty, clauses.on_error] {
        args.push(Expr::bool(fallback.is_none()));
        args.push(Expr::literal(fallback_value(fallback, ty)?, ty));
    }

    // Text that is not a document is a case for ON ERROR, so the kernel parses it, and not a cast.
    let document_type = args[0].ty;
    let parse = if document_type == Type::Json {
        json::parse_stored
    } else {
        json::parse
    };
    let mut call = Call::new("json_value", args, environment).accept_nulls();
    if !document_type.is_string() {
        call = cast_documents(call, [0])?;
    }
    let (call, paths) = prepare_paths(call, [1], Path::parse)?;

    call.returning(ty, move |row| {
        if row.is_null(0) || row.is_null(1) {
            return Ok(Value::Null);
        }
        let Some(document) = parse(row.bytes(0)) else {
            return fall_back(row, ON_ERROR, || {
                error!(InvalidJsonArgument, "Invalid JSON text in argument")
            });
        };
        match paths[0].get(row)?.find(&document)[..] {
            [] => fall_back(row, ON_EMPTY, || {
                error!(JsonValueMissing, "JSON_VALUE found no value at the path")
            }),
            [found] => match sql_value(found, ty)? {
                Some(value) => Ok(value),
                None => fall_back(row, ON_ERROR, || {
                    error!(OutOfRange, "JSON_VALUE found a value that is not a {ty}")
                }),
            },
            _ => fall_back(row, ON_ERROR, || {
                error!(
                    JsonValueSeveral,
                    "JSON_VALUE found several values at the path"
                )
            }),
        }
    })
}

/// Converts the constant of a DEFAULT clause to the type that is returned.
fn fallback_value(fallback: Option<Expr>, ty: Type) -> Result<Value> {
    let Some(fallback) = fallback else {
        return Ok(Value::Null);
    };
    let Some(value) = fallback.constant_value() else {
        bail!(
            WrongArguments,
            "The DEFAULT of JSON_VALUE must be a constant"
        );
    };
    fitted(&value, fallback.ty, ty)?.ok_or_else(|| {
        let text = value.display(fallback.ty);
        error!(WrongValueForColumn, "Incorrect {ty} value: '{text}'")
    })
}

/// Follows the clause whose arguments start at `position`.
fn fall_back(row: KernelRow, position: usize, error: impl FnOnce() -> Error) -> Result<Value> {
    if row.int(position) != 0 {
        return Err(error());
    }
    Ok(row.value(position + 1))
}

/// Converts a value of a document to `ty`. Returns `None` if it does not fit.
fn sql_value(found: &Json, ty: Type) -> Result<Option<Value>> {
    match found {
        Json::Null => Ok(Some(Value::Null)),
        _ if ty == Type::Json => Ok(Some(Value::text(to_text(found)))),

        // A number is rounded to an integer, but a string must hold one.
        Json::String(text) if ty.is_integer() && text.trim().parse::<i128>().is_err() => Ok(None),
        Json::String(text) => fitted(&Value::text(text), Type::TEXT, ty),
        Json::Bool(truth) if ty.is_number() => {
            fitted(&Value::int(i64::from(*truth)), Type::BIGINT, ty)
        }
        Json::Number(number) if ty.is_integer() && number.is_f64() => match number.as_f64() {
            Some(number) => fitted(&Value::Float(number), Type::DOUBLE, ty),
            None => Ok(None),
        },
        _ => fitted(&Value::text(to_text(found)), Type::TEXT, ty),
    }
}

/// Converts a value as a column of type `to` would. Returns `None` if the column would refuse it.
fn fitted(value: &Value, from: Type, to: Type) -> Result<Option<Value>> {
    if from == Type::TEXT && to == JSON_TEXT {
        return Ok(Some(value.clone()));
    }
    let source = Vector::constant(value, from.family(), 1);
    let (converted, problem) = convert(&source, from, to, CastMode::Store)?;
    Ok(problem.is_none().then(|| converted.value(0)))
}
