//! Functions that compare their arguments, or choose among them.
//!
//! Several have no kernel. They are rewritten to CASE, COALESCE or a comparison, which the
//! optimizer understands.

use std::cmp::Ordering;

use super::{Call, Function, MANY, Param};
use crate::error::Result;
use crate::expr::{Arguments, Comparison, Expr, KernelRow};
use crate::types::{Family, Type, temporal};
use crate::vector::{Vector, simd_map_pairs};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["if"],
        arity: 3..=3,
        help: "(condition, a, b): a if the condition is true; b if it is false or NULL",
        bind: if_then_else,
    },
    Function {
        names: &["ifnull", "nvl"],
        arity: 2..=2,
        help: "(a, b): a, or b if a is NULL",
        bind: |call| Ok(Expr::coalesce(call.args)),
    },
    Function {
        names: &["coalesce"],
        arity: 1..=MANY,
        help: "(a, ...): the first argument that is not NULL",
        bind: |call| Ok(Expr::coalesce(call.args)),
    },
    Function {
        names: &["nullif"],
        arity: 2..=2,
        help: "(a, b): NULL if a equals b; otherwise a",
        bind: nullif,
    },
    Function {
        names: &["isnull"],
        arity: 1..=1,
        help: "(a): whether a is NULL",
        bind: isnull,
    },
    Function {
        names: &["xor"],
        arity: 2..=2,
        help: "a XOR b: whether exactly one of the two is true",
        bind: xor,
    },
    Function {
        names: &["interval"],
        arity: 2..=MANY,
        help: "(n, bound, ...): how many of the bounds, given in ascending order, are at most n; -1 if n is NULL",
        bind: interval,
    },
    Function {
        names: &["greatest"],
        arity: 2..=MANY,
        help: "(a, b, ...): the largest argument",
        bind: |call| extreme(call, Ordering::Greater),
    },
    Function {
        names: &["least"],
        arity: 2..=MANY,
        help: "(a, b, ...): the smallest argument",
        bind: |call| extreme(call, Ordering::Less),
    },
    Function {
        names: &["field"],
        arity: 2..=MANY,
        help: "(x, item, ...): the position of x among the items; 0 if it is absent or NULL",
        bind: field,
    },
    Function {
        names: &["elt"],
        arity: 2..=MANY,
        help: "(n, item, ...): the nth item, as a string; NULL if there is none",
        bind: elt,
    },
];

fn if_then_else(call: Call) -> Result<Expr> {
    let [condition, then, otherwise] = call.into_args();
    Ok(Expr::case(vec![(condition, then)], otherwise))
}

fn nullif(call: Call) -> Result<Expr> {
    let [a, b] = call.into_args();
    let equal = Expr::compare(Comparison::Eq, a.clone(), b);
    Ok(Expr::case(vec![(equal, Expr::null(Type::Null))], a))
}

fn isnull(call: Call) -> Result<Expr> {
    let [value] = call.into_args();
    Ok(value.null_test())
}

fn xor(call: Call) -> Result<Expr> {
    let [a, b] = call.map_args(Expr::into_condition).into_args();
    Ok(Expr::compare(Comparison::Ne, a, b))
}

/// Counts bounds up to the first that exceeds the value. A NULL bound exceeds nothing.
fn interval(call: Call) -> Result<Expr> {
    let call = call.cast_args(&[Param::Float]).accept_nulls();
    call.returning(Type::BIGINT, |row| {
        if row.is_null(0) {
            return -1;
        }
        let is_reached = |&bound: &usize| row.is_null(bound) || row.float(bound) <= row.float(0);
        (1..row.count()).take_while(is_reached).count() as i64
    })
}

fn field(call: Call) -> Result<Expr> {
    let ty = comparison_type(&call.args);
    let call = call.map_args(|arg| arg.cast(ty)).accept_nulls();
    call.returning(Type::BIGINT, move |row| {
        if row.is_null(0) {
            return 0;
        }
        let is_equal = |&item: &usize| !row.is_null(item) && compare_args(row, ty, 0, item).is_eq();
        (1..row.count()).find(is_equal).unwrap_or(0) as i64
    })
}

fn elt(call: Call) -> Result<Expr> {
    let call = call.cast_args(&[Param::Int, Param::Text]).accept_nulls();
    let ty = call.common_text_type();
    call.writing(ty, |row, out| {
        if row.is_null(0) {
            return None;
        }
        let position = usize::try_from(row.int(0)).ok()?;
        if !(1..row.count()).contains(&position) || row.is_null(position) {
            return None;
        }
        out.extend_from_slice(row.bytes(position));
        Some(())
    })
}

/// The type in which FIELD, GREATEST and LEAST compare their arguments. One number among strings
/// makes them all numbers, so `GREATEST('10', '9', 1)` is 10.
fn comparison_type(args: &[Expr]) -> Type {
    let common = Expr::common_type(args);
    if !common.is_string() {
        return common;
    }
    if args.iter().any(|arg| arg.ty.is_number()) {
        let numeric_types = args.iter().map(|arg| arg.ty.as_number());
        return numeric_types.fold(Type::Null, Type::common_type);
    }
    Type::common_text([common])
}

/// Compares the arguments at positions `a` and `b`, which have both been cast to `ty`.
fn compare_args(row: KernelRow, ty: Type, a: usize, b: usize) -> Ordering {
    match ty.family() {
        Family::Exact => row.exact(a).cmp(&row.exact(b)),
        Family::Float => row
            .float(a)
            .partial_cmp(&row.float(b))
            .unwrap_or(Ordering::Equal),
        Family::Bytes => ty.collation().compare(row.bytes(a), row.bytes(b)),
    }
}

/// Reads a string as a datetime or a time, in microseconds.
type TemporalParser = fn(&[u8]) -> Option<i64>;

/// The parser that suits the first date or time among the arguments, if there is one.
fn temporal_parser(args: &[Expr]) -> Option<TemporalParser> {
    let first = args.iter().find(|arg| arg.ty.is_temporal())?;
    if !first.ty.has_date() {
        return Some(temporal::parse_time);
    }
    Some(|text| {
        let (instant, _) = temporal::parse_datetime(text)?;
        Some(instant)
    })
}

/// Binds GREATEST or LEAST. An argument wins if it compares as `wanted` with the best before it.
fn extreme(call: Call, wanted: Ordering) -> Result<Expr> {
    // Strings that are mixed with a date or a time are compared as dates or times, but the winner
    // is returned as it was written.
    let ty = comparison_type(&call.args);
    let parser = if ty.is_string() {
        temporal_parser(&call.args)
    } else {
        None
    };
    let call = call
        .map_args(|arg| arg.cast(ty))
        .vectorised(move |arguments| extreme_numbers(arguments, ty.family(), wanted));

    // Find the winning argument's position, and copy its value.
    let winner = move |row: KernelRow| winning_position(row, ty, parser, wanted);
    match ty.family() {
        Family::Exact => call.returning(ty, move |row| row.exact(winner(row))),
        Family::Float => call.returning(ty, move |row| row.float(winner(row))),
        Family::Bytes => call.writing(ty, move |row, out| {
            out.extend_from_slice(row.bytes(winner(row)))
        }),
    }
}

/// The vector form of GREATEST and LEAST.
fn extreme_numbers(arguments: &Arguments, family: Family, wanted: Ordering) -> Option<Vector> {
    let later_positions = 1..arguments.count();
    match family {
        Family::Exact => {
            let mut best = arguments.ints(0)?;
            for position in later_positions {
                best = winners(&best, &arguments.ints(position)?, wanted).into();
            }
            Some(Vector::from_i64s(best.into_owned()))
        }
        Family::Float => {
            let mut best = arguments.floats(0);
            for position in later_positions {
                best = winners(&best, &arguments.floats(position), wanted).into();
            }
            Vector::from_finite(best.into_owned())
        }
        Family::Bytes => None,
    }
}

fn winners<T: Copy + Default + PartialOrd>(earlier: &[T], later: &[T], wanted: Ordering) -> Vec<T> {
    if wanted == Ordering::Greater {
        simd_map_pairs(earlier, later, |a, b| if b > a { b } else { a })
    } else {
        simd_map_pairs(earlier, later, |a, b| if b < a { b } else { a })
    }
}

/// The position of the greatest or least argument. The earliest wins a tie.
#[inline]
fn winning_position(
    row: KernelRow,
    ty: Type,
    parser: Option<TemporalParser>,
    wanted: Ordering,
) -> usize {
    let mut best = 0;
    for position in 1..row.count() {
        let ordering = match parser {
            Some(parse) => parse(row.bytes(position)).cmp(&parse(row.bytes(best))),
            None => compare_args(row, ty, position, best),
        };
        if ordering == wanted {
            best = position;
        }
    }
    best
}
