//! Functions that measure strings, compare them, or find one in another. All return an integer.

use memchr::memmem;

use super::Charset;
use crate::error::Result;
use crate::expr::{Expr, KernelRow};
use crate::function::Param::{self, Int, Text};
use crate::function::{Call, Function};
use crate::types::plain_text::{self, is_plain};
use crate::types::{Collation, Type};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["length", "octet_length"],
        arity: 1..=1,
        help: "(text): the length in bytes",
        bind: |call| measuring(call, &[Text], |_, row| row.bytes(0).len() as i64),
    },
    Function {
        names: &["bit_length"],
        arity: 1..=1,
        help: "(text): the length in bits",
        bind: |call| measuring(call, &[Text], |_, row| 8 * row.bytes(0).len() as i64),
    },
    Function {
        names: &["char_length", "character_length"],
        arity: 1..=1,
        help: "(text): the length in characters",
        bind: |call| measuring(call, &[Text], char_length),
    },
    Function {
        names: &["ascii"],
        arity: 1..=1,
        help: "(text): the value of the first byte; 0 if the text is empty",
        bind: |call| measuring(call, &[Text], ascii),
    },
    Function {
        names: &["ord"],
        arity: 1..=1,
        help: "(text): the bytes of the first character, read as one number",
        bind: |call| measuring(call, &[Text], ord),
    },
    Function {
        names: &["strcmp"],
        arity: 2..=2,
        help: "(a, b): -1 if a sorts before b, 0 if they are equal, 1 if a sorts after b",
        bind: |call| measuring(call, &[Text], strcmp),
    },
    Function {
        names: &["locate", "position"],
        arity: 2..=3,
        help: "(part, text[, start]): the first position of the part in the text, from start on; 0 if it is absent",
        bind: locate,
    },
    Function {
        names: &["instr"],
        arity: 2..=2,
        help: "(text, part): the first position of the part in the text; 0 if it is absent",
        bind: |call| measuring(call, &[Text], instr),
    },
    Function {
        names: &["find_in_set"],
        arity: 2..=2,
        help: "(item, list): the position of the item in a comma-separated list; 0 if it is absent",
        bind: |call| measuring(call, &[Text], find_in_set),
    },
];

/// Binds a function whose kernel returns an integer. The kernel is also given the common type of
/// the string arguments, for its collation.
fn measuring(
    call: Call,
    params: &[Param],
    measure: impl Fn(Type, KernelRow) -> i64 + Send + Sync + 'static,
) -> Result<Expr> {
    let call = call.cast_args(params);
    let ty = call.common_text_type();
    call.returning(Type::BIGINT, move |row| measure(ty, row))
}

#[inline]
fn char_length(ty: Type, row: KernelRow) -> i64 {
    Charset::of(ty).count(row.bytes(0))
}

#[inline]
fn ascii(_: Type, row: KernelRow) -> i64 {
    row.bytes(0).first().map_or(0, |&byte| byte.into())
}

fn ord(ty: Type, row: KernelRow) -> i64 {
    let first_character = Charset::of(ty).take(row.bytes(0), 1);
    first_character
        .iter()
        .fold(0, |code, &byte| (code << 8) | i64::from(byte))
}

#[inline]
fn strcmp(ty: Type, row: KernelRow) -> i64 {
    ty.collation().compare(row.bytes(0), row.bytes(1)) as i64
}

/// A NULL start counts as 0, so the result is 0 and not NULL.
fn locate(call: Call) -> Result<Expr> {
    let call = call.map_arg(2, |start| {
        Expr::coalesce(vec![start.cast(Type::BIGINT), Expr::int(0)])
    });
    measuring(call, &[Text, Text, Int], |ty, row| {
        find_position(ty, row.bytes(0), row.bytes(1), row.int_or(2, 1))
    })
}

#[inline]
fn instr(ty: Type, row: KernelRow) -> i64 {
    find_position(ty, row.bytes(1), row.bytes(0), 1)
}

/// Unlike `=`, this does not ignore trailing spaces: `FIND_IN_SET('a', 'a ,b')` is 0.
fn find_in_set(ty: Type, row: KernelRow) -> i64 {
    let wanted = row.bytes(0);
    let list = row.bytes(1);
    if list.is_empty() {
        return 0;
    }

    let collation = ty.collation();
    let trailing_spaces = |text: &[u8]| text.len() - collation.trim(text).len();
    let is_wanted = |item: &[u8]| {
        collation.compare(item, wanted).is_eq() && trailing_spaces(item) == trailing_spaces(wanted)
    };
    let found = list.split(|&byte| byte == b',').position(is_wanted);
    found.map_or(0, |position| position as i64 + 1)
}

/// The first position of `part` in `text`, at or after `start`, or 0 if there is none. Positions
/// count characters from 1.
fn find_position(ty: Type, part: &[u8], text: &[u8], start: i64) -> i64 {
    let charset = Charset::of(ty);
    if start < 1 || (start > 1 && start - 1 > charset.count(text)) {
        return 0;
    }
    let searched = charset.skip(text, start - 1);
    let offset = match ty.collation() {
        collation if is_found_by_case(collation, part, searched) => {
            plain_text::find_ignoring_case(searched, part)
        }
        Collation::GeneralCi => memmem::find(&fold_case(searched), &fold_case(part)),
        collation => match collation.strength() {
            Some(strength) => strength.find(part, searched),
            None => memmem::find(searched, part),
        },
    };

    // Folding lengthens text that is not valid UTF-8, so the offset may lie past the end.
    let before = offset.and_then(|offset| searched.get(..offset));
    before.map_or(0, |before| start + charset.count(before))
}

/// Whether a search need allow for nothing but the case of ASCII letters, and is short enough to try
/// each place in turn.
#[inline]
fn is_found_by_case(collation: Collation, part: &[u8], text: &[u8]) -> bool {
    const MAX_PART_BYTES: usize = 32;
    let ignores_only_case = !collation.is_bytewise() && collation.folds_plain_text_by_case();

    // Under `utf8mb4_general_ci`, a search takes no other character for a plain one.
    let has_no_aliases = || collation == Collation::GeneralCi || is_plain(text);
    ignores_only_case && part.len() <= MAX_PART_BYTES && is_plain(part) && has_no_aliases()
}

/// Replaces each character with its collation weight, so that a search by bytes ignores case.
///
/// A weight is encoded as in UTF-8, but always in as many bytes as its character had. So offsets in
/// the result are offsets in `text`, and, as in MySQL, `é` is found in `É` but not in `e`.
fn fold_case(text: &[u8]) -> Vec<u8> {
    /// The high bits of a first byte in UTF-8, by the number of continuation bytes that follow it.
    const FIRST_BYTE_TAGS: [u8; 4] = [0, 0xC0, 0xE0, 0xF0];
    if text.is_ascii() {
        return text.to_ascii_uppercase();
    }

    // Each continuation byte has the form `10xxxxxx`, and carries six bits of the weight.
    let mut folded = Vec::with_capacity(text.len());
    for c in String::from_utf8_lossy(text).chars() {
        let weight = u32::from(Collation::weight(c));
        let continuations = c.len_utf8() - 1;
        folded.push(FIRST_BYTE_TAGS[continuations] | (weight >> (6 * continuations)) as u8);
        for remaining in (0..continuations).rev() {
            let six_bits = (weight >> (6 * remaining)) as u8 & 0x3F;
            folded.push(0x80 | six_bits);
        }
    }
    folded
}
