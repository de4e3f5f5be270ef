//! Functions that report on the session, or on an expression's type.
//!
//! Their answers are known when they are bound, so each becomes a literal and has no kernel. The
//! exception is `LAST_INSERT_ID(n)`.

use super::{Call, Function, Param};
use crate::error::Result;
use crate::expr::Expr;
use crate::types::{Collation, CollationOrigin, Type, Value};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["database", "schema"],
        arity: 0..=0,
        help: "(): the name of the current database",
        bind: database,
    },
    Function {
        names: &["version"],
        arity: 0..=0,
        help: "(): the version of the MySQL dialect and then shoal's, unless SET GLOBAL has changed `version`",
        bind: |call| Ok(Expr::text(&call.environment.version)),
    },
    Function {
        names: &["user", "current_user", "session_user", "system_user"],
        arity: 0..=0,
        help: "(): `root@localhost`, which is the only user",
        bind: |_| Ok(Expr::text("root@localhost")),
    },
    Function {
        names: &["connection_id"],
        arity: 0..=0,
        help: "(): the session's id, as SHOW PROCESSLIST and the `sys` tables have it",
        bind: |call| Ok(unsigned_literal(call.environment.lock_user.session)),
    },
    Function {
        names: &["last_insert_id"],
        arity: 0..=1,
        help: "([n]): the first AUTO_INCREMENT value of the last insert; with n, it gives n, and so do later statements' calls",
        bind: last_insert_id,
    },
    Function {
        names: &["row_count"],
        arity: 0..=0,
        help: "(): the number of rows that the last statement changed",
        bind: |call| Ok(Expr::int(call.environment.row_count)),
    },
    Function {
        names: &["found_rows"],
        arity: 0..=0,
        help: "(): the number of rows that the last query found",
        bind: |call| Ok(Expr::int(call.environment.found_rows as i64)),
    },
    Function {
        names: &["last_query_id"],
        arity: 0..=0,
        help: "(): the last statement's `query_id` in the `sys` tables",
        bind: last_query_id,
    },
    Function {
        names: &["charset"],
        arity: 1..=1,
        help: "(a): the name of a's character set",
        bind: charset,
    },
    Function {
        names: &["collation"],
        arity: 1..=1,
        help: "(a): the name of a's collation",
        bind: |call| Ok(Expr::text(collation_of(call.args[0].ty).name())),
    },
    Function {
        names: &["coercibility"],
        arity: 1..=1,
        help: "(a): the rank of a's collation, from 0 to 6; when two strings are compared, the lower rank's is used",
        bind: coercibility,
    },
];

fn unsigned_literal(value: u64) -> Expr {
    Expr::literal(Value::int(value), Type::UNSIGNED)
}

fn database(call: Call) -> Result<Expr> {
    Ok(match &call.environment.database {
        Some(name) => Expr::text(name),
        None => Expr::null(Type::TEXT),
    })
}

fn last_insert_id(call: Call) -> Result<Expr> {
    if call.args.is_empty() {
        return Ok(unsigned_literal(call.environment.last_insert_id));
    }

    // A negative number wraps around. NULL gives NULL, and leaves 0 for later statements.
    let given = call.environment.given_insert_id.clone();
    let call = match call.args[0].ty {
        Type::UNSIGNED => call,
        _ => call.cast_args(&[Param::Int]),
    };
    call.accept_nulls()
        .volatile()
        .returning(Type::UNSIGNED, move |row| {
            let id = (!row.is_null(0)).then(|| row.exact(0).as_i128() as u64);
            *given.lock() = Some(id.unwrap_or(0));
            id
        })
}

fn last_query_id(call: Call) -> Result<Expr> {
    let id = call
        .environment
        .last_query_id
        .map_or(Value::Null, Value::int);
    Ok(Expr::literal(id, Type::BIGINT))
}

/// The collation that is reported for a type. Every type but a string reports `binary`.
fn collation_of(ty: Type) -> Collation {
    if ty.is_string() {
        ty.collation()
    } else {
        Collation::Binary
    }
}

/// A collation's name starts with its character set's, as in `utf8mb4_bin`. `binary` names both.
fn charset(call: Call) -> Result<Expr> {
    let collation = collation_of(call.args[0].ty).name();
    let charset = collation
        .split_once('_')
        .map_or(collation, |(charset, _)| charset);
    Ok(Expr::text(charset))
}

/// The numbers are MySQL's coercibility levels.
fn coercibility(call: Call) -> Result<Expr> {
    let ty = call.args[0].ty;
    let level = if ty.is_string() {
        match ty.origin() {
            CollationOrigin::Collate => 0,
            CollationOrigin::Column => 2,
            CollationOrigin::Literal | CollationOrigin::HexLiteral => 4,
        }
    } else if ty == Type::Null {
        6
    } else {
        5
    };
    Ok(Expr::int(level))
}
