//! Functions that choose among their arguments.

use std::cmp::Ordering;

use super::{Call, Function, MANY, Param, function};
use crate::error::Result;
use crate::expr::{Comparison, Expr, Row};
use crate::types::{Family, Type, temporal};

pub const FUNCTIONS: &[Function] = &[
    function(
        &["if"],
        3..=3,
        "(condition, a, b): a if the condition holds, else b",
        |call| {
            let [condition, then, otherwise] = call.into_args();
            Ok(Expr::case(vec![(condition, then)], otherwise))
        },
    ),
    function(
        &["ifnull", "nvl"],
        2..=2,
        "(a, b): a, or b if a is NULL",
        |call| Ok(Expr::coalesce(call.args)),
    ),
    function(
        &["coalesce"],
        1..=MANY,
        "(a, ...): the first that is not NULL",
        |call| Ok(Expr::coalesce(call.args)),
    ),
    function(
        &["nullif"],
        2..=2,
        "(a, b): NULL if they are equal, else a",
        |call| {
            let [a, b] = call.into_args();
            Ok(Expr::case(
                vec![(
                    Expr::compare(Comparison::Eq, a.clone(), b),
                    Expr::null(Type::Null),
                )],
                a,
            ))
        },
    ),
    function(&["isnull"], 1..=1, "(a): whether a is NULL", |call| {
        let [a] = call.into_args();
        Ok(a.null_test())
    }),
    function(
        &["xor"],
        2..=2,
        "a XOR b: whether exactly one holds",
        |call| {
            let [a, b] = call.into_args();
            Ok(Expr::compare(
                Comparison::Ne,
                a.into_condition(),
                b.into_condition(),
            ))
        },
    ),
    function(
        &["interval"],
        2..=MANY,
        "(n, a, ...): how many of the rising bounds are at most n",
        |call| {
            call.taking(&[Param::Float])
                .seeing_nulls()
                .returning(Type::BIGINT, |row| match row.is_null(0) {
                    true => -1,
                    false => (1..row.count())
                        .take_while(|&at| row.is_null(at) || row.float(at) <= row.float(0))
                        .count() as i64,
                })
        },
    ),
    function(
        &["greatest"],
        2..=MANY,
        "(a, b, ...): the largest",
        |call| extreme(call, Ordering::Greater),
    ),
    function(&["least"], 2..=MANY, "(a, b, ...): the smallest", |call| {
        extreme(call, Ordering::Less)
    }),
    function(
        &["field"],
        2..=MANY,
        "(x, a, ...): the place of x in the list, or 0",
        |mut call| {
            let ty = meeting_type(&call.args);
            call.args = call.args.into_iter().map(|arg| arg.cast(ty)).collect();
            call.seeing_nulls().returning(Type::BIGINT, move |row| {
                let equal = |&at: &usize| {
                    !row.is_null(0) && !row.is_null(at) && order(row, ty, 0, at).is_eq()
                };
                (1..row.count()).find(equal).unwrap_or(0) as i64
            })
        },
    ),
    function(
        &["elt"],
        2..=MANY,
        "(n, a, ...): the nth of the list",
        |call| {
            let call = call.taking(&[Param::Int, Param::Text]).seeing_nulls();
            let ty = call.text_type();
            call.writing(ty, |row, out| {
                let at = usize::try_from(row.int(0))
                    .ok()
                    .filter(|at| (1..row.count()).contains(at))?;
                (!row.is_null(0) && !row.is_null(at)).then(|| out.extend_from_slice(row.bytes(at)))
            })
        },
    ),
];

/// The type in which a list's items are compared: a number among strings makes numbers of them all.
fn meeting_type(args: &[Expr]) -> Type {
    match Expr::common_type(args) {
        ty if ty.is_string() && args.iter().any(|arg| arg.ty.is_number()) => args
            .iter()
            .fold(Type::Null, |ty, arg| ty.merge(arg.ty.as_number())),
        ty if ty.is_string() => Type::common_text([ty]),
        ty => ty,
    }
}

fn order(row: Row, ty: Type, a: usize, b: usize) -> Ordering {
    match ty.family() {
        Family::Exact => row.exact(a).cmp(&row.exact(b)),
        Family::Float => row
            .float(a)
            .partial_cmp(&row.float(b))
            .unwrap_or(Ordering::Equal),
        Family::Bytes => ty.collation().compare(row.bytes(a), row.bytes(b)),
    }
}

fn extreme(mut call: Call, wanted: Ordering) -> Result<Expr> {
    type Parse = fn(&[u8]) -> Option<i64>;
    let ty = meeting_type(&call.args);
    // Beside a date or a time, a string is compared as one, and comes back as it was written.
    let parse: Option<Parse> = match call.args.iter().find(|arg| arg.ty.is_temporal()) {
        Some(arg) if ty.is_string() && arg.ty.has_date() => {
            Some(|text| Some(temporal::parse_datetime(text)?.0))
        }
        Some(_) if ty.is_string() => Some(temporal::parse_time),
        _ => None,
    };
    call.args = call.args.into_iter().map(|arg| arg.cast(ty)).collect();
    let winner = move |row: Row| {
        let order = |a, b| match parse {
            Some(parse) => parse(row.bytes(a)).cmp(&parse(row.bytes(b))),
            None => order(row, ty, a, b),
        };
        (1..row.count()).fold(
            0,
            |best, at| if order(at, best) == wanted { at } else { best },
        )
    };
    match ty.family() {
        Family::Exact => call.returning(ty, move |row| row.exact(winner(row))),
        Family::Float => call.returning(ty, move |row| row.float(winner(row))),
        Family::Bytes => call.writing(ty, move |row, out| {
            out.extend_from_slice(row.bytes(winner(row)))
        }),
    }
}
