//! Functions that report on the session, or on an expression's type.

use super::{Function, function};
use crate::error::Error;
use crate::expr::Expr;
use crate::types::{Collation, Origin, Type, Value};

pub const FUNCTIONS: &[Function] = &[
    function(
        &["database", "schema"],
        0..=0,
        "(): the current database",
        |call| {
            Ok(call
                .environment
                .database
                .as_deref()
                .map_or(Expr::null(Type::TEXT), Expr::text))
        },
    ),
    function(
        &["version"],
        0..=0,
        "(): the MySQL dialect's version, then shoal's",
        |_| {
            Ok(Expr::text(concat!(
                "5.7.25-shoal-",
                env!("CARGO_PKG_VERSION")
            )))
        },
    ),
    function(
        &["user", "current_user", "session_user", "system_user"],
        0..=0,
        "(): the only user",
        |_| Ok(Expr::text("root@localhost")),
    ),
    function(&["connection_id"], 0..=0, "(): the process's id", |_| {
        Ok(unsigned(std::process::id().into()))
    }),
    function(
        &["last_insert_id"],
        0..=1,
        "(): the first AUTO_INCREMENT value of the last insert",
        |call| match call.args[..] {
            [] => Ok(unsigned(call.environment.last_insert_id)),
            _ => Err(Error::unsupported("LAST_INSERT_ID with an argument")),
        },
    ),
    function(
        &["row_count"],
        0..=0,
        "(): the rows that the last statement changed",
        |call| Ok(Expr::int(call.environment.row_count)),
    ),
    function(
        &["found_rows"],
        0..=0,
        "(): the rows that the last query found",
        |call| Ok(Expr::int(call.environment.found_rows as i64)),
    ),
    function(
        &["last_query_id"],
        0..=0,
        "(): the last statement's id in the `sys` tables",
        |call| {
            Ok(Expr::literal(
                call.environment
                    .last_query_id
                    .map_or(Value::Null, Value::int),
                Type::BIGINT,
            ))
        },
    ),
    function(
        &["charset"],
        1..=1,
        "(a): the name of a's character set",
        |call| {
            let name = collation(call.args[0].ty).name();
            Ok(Expr::text(
                name.split_once('_').map_or(name, |(charset, _)| charset),
            ))
        },
    ),
    function(
        &["collation"],
        1..=1,
        "(a): the name of a's collation",
        |call| Ok(Expr::text(collation(call.args[0].ty).name())),
    ),
    function(
        &["coercibility"],
        1..=1,
        "(a): how readily a's collation yields, from 0 to 6",
        |call| {
            Ok(Expr::int(match call.args[0].ty {
                Type::Null => 6,
                ty if !ty.is_string() => 5,
                ty => match ty.origin() {
                    Origin::Collate => 0,
                    Origin::Column => 2,
                    Origin::Literal | Origin::HexLiteral => 4,
                },
            }))
        },
    ),
];

fn unsigned(value: u64) -> Expr {
    Expr::literal(Value::int(value), Type::UNSIGNED)
}

fn collation(ty: Type) -> Collation {
    if ty.is_string() {
        ty.collation()
    } else {
        Collation::Binary
    }
}
