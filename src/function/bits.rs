//! The bit operators, which read their operands as 64 bits and give an unsigned result.

use super::{Call, Function, Param, function};
use crate::error::Result;
use crate::expr::{Expr, Row};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    function(&["&"], 2..=2, "a & b: the bits in both", |call| {
        operator(call, |a, b| a & b)
    }),
    function(&["|"], 2..=2, "a | b: the bits in either", |call| {
        operator(call, |a, b| a | b)
    }),
    function(&["^"], 2..=2, "a ^ b: the bits in exactly one", |call| {
        operator(call, |a, b| a ^ b)
    }),
    function(&["<<"], 2..=2, "a << n: a shifted left", |call| {
        operator(call, |a, n| if n < 64 { a << n } else { 0 })
    }),
    function(&[">>"], 2..=2, "a >> n: a shifted right", |call| {
        operator(call, |a, n| if n < 64 { a >> n } else { 0 })
    }),
    function(&["~"], 1..=1, "~a: every bit inverted", |call| {
        call.taking(&[Param::Int])
            .returning(Type::UNSIGNED, |row| !bits(row, 0))
    }),
    function(
        &["bit_count"],
        1..=1,
        "(n): how many bits are set",
        |call| {
            call.taking(&[Param::Int])
                .returning(Type::BIGINT, |row| i64::from(bits(row, 0).count_ones()))
        },
    ),
];

/// An integer argument in two's complement. One that is too wide stops at the nearer end.
pub fn bits(row: Row, at: usize) -> u64 {
    match row.int(at) {
        i64::MAX => row
            .exact(at)
            .to_i128()
            .and_then(|wide| wide.try_into().ok())
            .unwrap_or(u64::MAX),
        value => value as u64,
    }
}

fn operator(call: Call, apply: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Result<Expr> {
    call.taking(&[Param::Int])
        .returning(Type::UNSIGNED, move |row| apply(bits(row, 0), bits(row, 1)))
}
