//! The bit operators, which read their operands as 64 bits and give an unsigned result.

use super::{Call, Function, Param};
use crate::error::Result;
use crate::expr::{Expr, KernelRow};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["&"],
        arity: 2..=2,
        help: "a & b: the bits that are set in both",
        bind: |call| binary_operator(call, |a, b| a & b),
    },
    Function {
        names: &["|"],
        arity: 2..=2,
        help: "a | b: the bits that are set in either",
        bind: |call| binary_operator(call, |a, b| a | b),
    },
    Function {
        names: &["^"],
        arity: 2..=2,
        help: "a ^ b: the bits that are set in exactly one of the two",
        bind: |call| binary_operator(call, |a, b| a ^ b),
    },
    Function {
        names: &["<<"],
        arity: 2..=2,
        help: "a << n: a shifted left by n bits",
        bind: |call| binary_operator(call, |a, n| if n < 64 { a << n } else { 0 }),
    },
    Function {
        names: &[">>"],
        arity: 2..=2,
        help: "a >> n: a shifted right by n bits",
        bind: |call| binary_operator(call, |a, n| if n < 64 { a >> n } else { 0 }),
    },
    Function {
        names: &["~"],
        arity: 1..=1,
        help: "~a: a with all 64 bits inverted",
        bind: invert,
    },
    Function {
        names: &["bit_count"],
        arity: 1..=1,
        help: "(n): the number of bits that are set in n",
        bind: bit_count,
    },
];

/// Reads an integer argument as 64 bits, in two's complement. A value that needs more bits is
/// clamped to the range from `i64::MIN` to `u64::MAX`.
pub fn bits(row: KernelRow, position: usize) -> u64 {
    let clamped = row.int(position);
    if clamped != i64::MAX {
        return clamped as u64;
    }

    // `KernelRow::int` stops at `i64::MAX`, so the true value may be larger.
    let wide = row.exact(position).to_i128();
    wide.and_then(|wide| u64::try_from(wide).ok())
        .unwrap_or(u64::MAX)
}

fn binary_operator(
    call: Call,
    apply: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
) -> Result<Expr> {
    call.cast_args(&[Param::Int])
        .returning(Type::UNSIGNED, move |row| apply(bits(row, 0), bits(row, 1)))
}

fn invert(call: Call) -> Result<Expr> {
    call.cast_args(&[Param::Int])
        .returning(Type::UNSIGNED, |row| !bits(row, 0))
}

fn bit_count(call: Call) -> Result<Expr> {
    call.cast_args(&[Param::Int])
        .returning(Type::BIGINT, |row| i64::from(bits(row, 0).count_ones()))
}
