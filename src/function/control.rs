//! Functions that choose among their arguments, and those that report on the session.

use super::{Function, MANY, Param, function};
use crate::expr::{Comparison, Expr};
use crate::types::{Type, Value};

pub const FUNCTIONS: &[Function] = &[
    function(&["if"], 3..=3, "(condition, a, b): a if the condition holds, else b", |call| {
        let [condition, then, otherwise] = call.into_args();
        Ok(Expr::case(vec![(condition, then)], otherwise))
    }),
    function(&["ifnull", "nvl"], 2..=2, "(a, b): a, or b if a is NULL", |call| Ok(Expr::coalesce(call.args))),
    function(&["coalesce"], 1..=MANY, "(a, ...): the first that is not NULL", |call| {
        Ok(Expr::coalesce(call.args))
    }),
    function(&["nullif"], 2..=2, "(a, b): NULL if they are equal, else a", |call| {
        let [a, b] = call.into_args();
        Ok(Expr::case(vec![(Expr::compare(Comparison::Eq, a.clone(), b), Expr::null(Type::Null))], a))
    }),
    function(&["isnull"], 1..=1, "(a): whether a is NULL", |call| {
        let [a] = call.into_args();
        Ok(a.is_null())
    }),
    function(&["xor"], 2..=2, "a XOR b: whether exactly one holds", |call| {
        let [a, b] = call.into_args();
        Ok(Expr::compare(Comparison::Ne, a.into_condition(), b.into_condition()))
    }),
    function(&["interval"], 2..=MANY, "(n, a, ...): how many of the rising bounds are at most n", |call| {
        call.taking(&[Param::Float]).seeing_nulls().returning(Type::BIGINT, |row| match row.is_null(0) {
            true => -1,
            false => (1..row.count())
                .take_while(|&at| row.is_null(at) || row.float(at) <= row.float(0))
                .count() as i64,
        })
    }),
    function(&["database", "schema"], 0..=0, "(): the current database", |call| {
        Ok(call.environment.database.as_deref().map_or(Expr::null(Type::TEXT), Expr::text))
    }),
    function(&["last_insert_id"], 0..=0, "(): the first AUTO_INCREMENT value of the last insert", |call| {
        Ok(Expr::literal(Value::int(call.environment.last_insert_id), Type::UNSIGNED))
    }),
    function(&["row_count"], 0..=0, "(): the rows that the last statement changed", |call| {
        Ok(Expr::int(call.environment.row_count))
    }),
    function(&["last_query_id"], 0..=0, "(): the last statement's id in the `sys` tables", |call| {
        Ok(Expr::literal(call.environment.last_query_id.map_or(Value::Null, Value::int), Type::BIGINT))
    }),
];
