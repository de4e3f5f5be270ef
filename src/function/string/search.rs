//! Functions that measure strings, compare them, or find one in another.

use memchr::memmem;

use super::Charset;
use crate::error::Result;
use crate::expr::{Expr, Row};
use crate::function::Param::{self, Int, Text};
use crate::function::{Call, Function, function};
use crate::types::{Collation, Type};

pub const FUNCTIONS: &[Function] = &[
    function(
        &["length", "octet_length"],
        1..=1,
        "(text): its bytes",
        |call| counting(call, &[Text], |_, row| row.bytes(0).len() as i64),
    ),
    function(&["bit_length"], 1..=1, "(text): its bits", |call| {
        counting(call, &[Text], |_, row| 8 * row.bytes(0).len() as i64)
    }),
    function(
        &["char_length", "character_length"],
        1..=1,
        "(text): its characters",
        |call| counting(call, &[Text], |ty, row| Charset::of(ty).count(row.bytes(0))),
    ),
    function(&["ascii"], 1..=1, "(text): its first byte, or 0", |call| {
        counting(call, &[Text], |_, row| {
            row.bytes(0).first().map_or(0, |&byte| byte.into())
        })
    }),
    function(
        &["ord"],
        1..=1,
        "(text): its first character's bytes, as a number",
        |call| {
            counting(call, &[Text], |ty, row| {
                let first = Charset::of(ty).split(row.bytes(0), 1).0;
                first
                    .iter()
                    .fold(0, |code, &byte| code << 8 | i64::from(byte))
            })
        },
    ),
    function(
        &["strcmp"],
        2..=2,
        "(a, b): -1, 0 or 1 as a sorts before, with or after b",
        |call| {
            counting(call, &[Text], |ty, row| {
                ty.collation().compare(row.bytes(0), row.bytes(1)) as i64
            })
        },
    ),
    function(
        &["locate", "position"],
        2..=3,
        "(part, text[, start]): where the part begins, or 0",
        |call| {
            let call = call.changing(2, |start| {
                Expr::coalesce(vec![start.cast(Type::BIGINT), Expr::int(0)])
            });
            counting(call, &[Text, Text, Int], |ty, row| {
                locate(ty, row.bytes(0), row.bytes(1), row.int_or(2, 1))
            })
        },
    ),
    function(
        &["instr"],
        2..=2,
        "(text, part): where the part begins, or 0",
        |call| {
            counting(call, &[Text], |ty, row| {
                locate(ty, row.bytes(1), row.bytes(0), 1)
            })
        },
    ),
    function(
        &["find_in_set"],
        2..=2,
        "(item, list): its place in a comma-separated list, or 0",
        |call| {
            counting(call, &[Text], |ty, row| {
                let (wanted, list) = (row.bytes(0), row.bytes(1));
                let spaces = |text: &[u8]| text.len() - ty.collation().trim(text).len();
                let same = |item: &[u8]| {
                    ty.collation().compare(item, wanted).is_eq() && spaces(item) == spaces(wanted)
                };
                let found = list
                    .split(|&c| c == b',')
                    .position(same)
                    .filter(|_| !list.is_empty());
                found.map_or(0, |at| at as i64 + 1)
            })
        },
    ),
];

/// Finishes with a closure that is also given the type in which the strings meet.
fn counting(
    call: Call,
    params: &[Param],
    each: impl Fn(Type, Row) -> i64 + Send + Sync + 'static,
) -> Result<Expr> {
    let call = call.taking(params);
    let ty = call.text_type();
    call.returning(Type::BIGINT, move |row| each(ty, row))
}

fn locate(ty: Type, part: &[u8], text: &[u8], start: i64) -> i64 {
    let charset = Charset::of(ty);
    if start < 1 || start - 1 > charset.count(text) {
        return 0;
    }
    let rest = charset.split(text, start - 1).1;
    let found = match ty.collation() {
        Collation::GeneralCi => memmem::find(&fold(rest), &fold(part)),
        _ => memmem::find(rest, part),
    };
    found
        .and_then(|at| rest.get(..at))
        .map_or(0, |before| start + charset.count(before))
}

/// Each character's weight, spelled as in UTF-8 but in as many bytes as the character had. So
/// offsets hold, and, as in MySQL, `é` is found in `É` but not in `e`.
fn fold(text: &[u8]) -> Vec<u8> {
    if text.is_ascii() {
        return text.to_ascii_uppercase();
    }
    let mut folded = Vec::with_capacity(text.len());
    for c in String::from_utf8_lossy(text).chars() {
        let (weight, more) = (u32::from(Collation::weight(c)), c.len_utf8() - 1);
        folded.push([0, 0xC0, 0xE0, 0xF0][more] | (weight >> (6 * more)) as u8);
        folded.extend(
            (0..more)
                .rev()
                .map(|at| 0x80 | (weight >> (6 * at)) as u8 & 0x3F),
        );
    }
    folded
}
