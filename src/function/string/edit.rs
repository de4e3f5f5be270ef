//! Functions that make a string out of others, or take part of one.

use itertools::Itertools;
use memchr::memmem;

use super::{Charset, append};
use crate::error::Result;
use crate::expr::{Expr, Output, Row};
use crate::function::Param::{self, Int, Text};
use crate::function::bits::bits;
use crate::function::{Call, Function, MANY, function};

pub const FUNCTIONS: &[Function] = &[
    function(
        &["concat"],
        1..=MANY,
        "(a, ...): the strings joined; NULL if any is",
        |call| {
            making(call, &[Text], |_, row, out| {
                (0..row.count()).try_for_each(|at| append(out, row.bytes(at), 1))
            })
        },
    ),
    function(
        &["concat_ws"],
        2..=MANY,
        "(separator, a, ...): those that are not NULL, joined",
        |call| {
            making(call.seeing_nulls(), &[Text], |_, row, out| {
                (!row.is_null(0)).then(|| join(present(row, 1..row.count()), row.bytes(0), out))
            })
        },
    ),
    function(
        &["upper", "ucase"],
        1..=1,
        "(text): in upper case",
        |call| recase(call, u8::to_ascii_uppercase, char::to_uppercase),
    ),
    function(
        &["lower", "lcase"],
        1..=1,
        "(text): in lower case",
        |call| recase(call, u8::to_ascii_lowercase, char::to_lowercase),
    ),
    function(
        &["left"],
        2..=2,
        "(text, n): the first n characters",
        |call| {
            slicing(call, &[Text, Int], |charset, row| {
                charset.split(row.bytes(0), row.int(1)).0
            })
        },
    ),
    function(
        &["right"],
        2..=2,
        "(text, n): the last n characters",
        |call| {
            slicing(call, &[Text, Int], |charset, row| {
                charset
                    .split(
                        row.bytes(0),
                        charset.count(row.bytes(0)) - row.int(1).max(0),
                    )
                    .1
            })
        },
    ),
    function(
        &["substring", "substr", "mid"],
        2..=3,
        "(text, start[, n]): n characters from start, which counts from the end if negative",
        |call| slicing(call, &[Text, Int], substring),
    ),
    function(
        &["substring_index"],
        3..=3,
        "(text, delimiter, n): all before the nth delimiter, or after the nth from the end if negative",
        |call| slicing(call, &[Text, Text, Int], substring_index),
    ),
    function(
        &["split_part"],
        3..=3,
        "(text, delimiter, n): the nth part, counted from the end if negative",
        |call| slicing(call, &[Text, Text, Int], split_part),
    ),
    function(
        &["trim"],
        1..=2,
        "([[LEADING or TRAILING] what FROM] text): without it, or spaces, at the ends",
        |call| {
            slicing(call, &[Text], |_, row| {
                trim(
                    trim(row.bytes(0), row, <[u8]>::strip_prefix),
                    row,
                    <[u8]>::strip_suffix,
                )
            })
        },
    ),
    function(
        &["ltrim"],
        1..=2,
        "(text): without leading spaces",
        |call| {
            slicing(call, &[Text], |_, row| {
                trim(row.bytes(0), row, <[u8]>::strip_prefix)
            })
        },
    ),
    function(
        &["rtrim"],
        1..=2,
        "(text): without trailing spaces",
        |call| {
            slicing(call, &[Text], |_, row| {
                trim(row.bytes(0), row, <[u8]>::strip_suffix)
            })
        },
    ),
    function(
        &["lpad"],
        3..=3,
        "(text, n, pad): padded on the left, or cut, to n characters",
        |call| {
            making(call, &[Text, Int, Text], |charset, row, out| {
                pad(charset, row, true, out)
            })
        },
    ),
    function(
        &["rpad"],
        3..=3,
        "(text, n, pad): padded on the right, or cut, to n characters",
        |call| {
            making(call, &[Text, Int, Text], |charset, row, out| {
                pad(charset, row, false, out)
            })
        },
    ),
    function(&["repeat"], 2..=2, "(text, n): the text n times", |call| {
        making(call, &[Text, Int], |_, row, out| {
            append(out, row.bytes(0), row.int(1))
        })
    }),
    function(&["space"], 1..=1, "(n): n spaces", |call| {
        making(call, &[Int], |_, row, out| append(out, b" ", row.int(0)))
    }),
    function(
        &["reverse"],
        1..=1,
        "(text): its characters, last first",
        |call| {
            making(call, &[Text], |charset, row, out| {
                out.extend(charset.characters(row.bytes(0)).rev().flatten())
            })
        },
    ),
    function(
        &["replace"],
        3..=3,
        "(text, old, new): with each old replaced; case matters",
        |call| {
            making(call, &[Text], |_, row, out| {
                join(parts(row.bytes(0), row.bytes(1)), row.bytes(2), out)
            })
        },
    ),
    function(
        &["insert"],
        4..=4,
        "(text, start, n, new): with n characters from start replaced",
        |call| {
            making(call, &[Text, Int, Int, Text], |charset, row, out| {
                let (before, rest) = charset.split(row.bytes(0), row.int(1).saturating_sub(1));
                if row.int(1) < 1 || rest.is_empty() {
                    return append(out, row.bytes(0), 1);
                }
                let after = if row.int(2) < 0 {
                    &[]
                } else {
                    charset.split(rest, row.int(2)).1
                };
                join([before, after].into_iter(), row.bytes(3), out)
            })
        },
    ),
    function(
        &["make_set"],
        2..=MANY,
        "(bits, a, ...): the strings whose bits are set, between commas",
        |call| {
            making(call.seeing_nulls(), &[Int, Text], |_, row, out| {
                let chosen =
                    (1..row.count().min(65)).filter(|at| bits(row, 0) >> (at - 1) & 1 == 1);
                (!row.is_null(0)).then(|| join(present(row, chosen), b",", out))
            })
        },
    ),
    function(
        &["export_set"],
        3..=5,
        "(bits, on, off[, separator[, n]]): a word for each of n bits",
        |call| {
            making(call, &[Int, Text, Text, Text, Int], |_, row, out| {
                let words = (0..(row.int_or(4, 64) as u64).min(64))
                    .map(|bit| row.bytes(if bits(row, 0) >> bit & 1 == 1 { 1 } else { 2 }));
                join(
                    words,
                    if row.count() > 3 { row.bytes(3) } else { b"," },
                    out,
                )
            })
        },
    ),
    function(&["quote"], 1..=1, "(text): as an SQL literal", |call| {
        making(call.seeing_nulls(), &[Text], |_, row, out| quote(row, out))
    }),
    function(
        &["soundex"],
        1..=1,
        "(text): a code that English words of like sound share",
        |call| making(call, &[Text], |_, row, out| soundex(row.bytes(0), out)),
    ),
];

/// Finishes a function whose result has the collation in which its strings meet.
fn making<T: Output>(
    call: Call,
    params: &[Param],
    each: impl Fn(Charset, Row, &mut Vec<u8>) -> T + Send + Sync + 'static,
) -> Result<Expr> {
    let call = call.taking(params);
    let ty = call.text_type();
    let charset = Charset::of(ty);
    call.writing(ty, move |row, out| each(charset, row, out))
}

fn slicing(
    call: Call,
    params: &[Param],
    part: impl for<'a> Fn(Charset, Row<'a>) -> &'a [u8] + Send + Sync + 'static,
) -> Result<Expr> {
    making(call, params, move |charset, row, out| {
        out.extend_from_slice(part(charset, row))
    })
}

fn present<'a>(row: Row<'a>, among: impl Iterator<Item = usize>) -> impl Iterator<Item = &'a [u8]> {
    among
        .filter(move |&at| !row.is_null(at))
        .map(move |at| row.bytes(at))
}

fn join<'a>(
    parts: impl Iterator<Item = &'a [u8]>,
    separator: &'a [u8],
    out: &mut Vec<u8>,
) -> Result<()> {
    Itertools::intersperse(parts, separator).try_for_each(|part| append(out, part, 1))
}

/// What lies between the delimiters. An empty delimiter is found nowhere.
fn parts<'a>(text: &'a [u8], delimiter: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = memmem::find(text, delimiter).filter(|_| !delimiter.is_empty());
        rest = end.map(|end| &text[end + delimiter.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

/// A letter whose other case is several letters, such as ß, stays as it is.
fn recase<I: Iterator<Item = char>>(
    call: Call,
    ascii: impl Fn(&u8) -> u8 + Send + Sync + 'static,
    any: impl Fn(char) -> I + Send + Sync + 'static,
) -> Result<Expr> {
    making(call, &[Text], move |charset, row, out| match row.bytes(0) {
        text if charset == Charset::Binary => out.extend_from_slice(text),
        text if text.is_ascii() => out.extend(text.iter().map(&ascii)),
        _ => out.extend(
            row.text(0)
                .chars()
                .map(|c| any(c).exactly_one().unwrap_or(c))
                .collect::<String>()
                .bytes(),
        ),
    })
}

fn substring(charset: Charset, row: Row<'_>) -> &[u8] {
    let text = row.bytes(0);
    let skipped = match row.int(1) {
        start @ ..0 => charset.count(text) + start,
        start => start - 1,
    };
    if skipped < 0 {
        &[]
    } else {
        charset
            .split(charset.split(text, skipped).1, row.int_or(2, i64::MAX))
            .0
    }
}

fn substring_index(_: Charset, row: Row<'_>) -> &[u8] {
    let (text, delimiter, n) = (row.bytes(0), row.bytes(1), row.int(2));
    let passed = (n.unsigned_abs() as usize).saturating_sub(1);
    match n {
        _ if n == 0 || delimiter.is_empty() => &[],
        1.. => memmem::find_iter(text, delimiter)
            .nth(passed)
            .map_or(text, |at| &text[..at]),
        _ => memmem::rfind_iter(text, delimiter)
            .nth(passed)
            .map_or(text, |at| &text[at + delimiter.len()..]),
    }
}

fn split_part(_: Charset, row: Row<'_>) -> &[u8] {
    let parts = || parts(row.bytes(0), row.bytes(1));
    let passed = match row.int(2) {
        n @ ..0 => parts().count() as i64 + n,
        n => n.max(1) - 1,
    };
    usize::try_from(passed)
        .ok()
        .and_then(|passed| parts().nth(passed))
        .unwrap_or_default()
}

fn trim<'a>(
    mut text: &'a [u8],
    row: Row,
    strip: impl Fn(&'a [u8], &[u8]) -> Option<&'a [u8]>,
) -> &'a [u8] {
    let unwanted = if row.count() > 1 { row.bytes(1) } else { b" " };
    while let Some(rest) = strip(text, unwanted).filter(|_| !unwanted.is_empty()) {
        text = rest;
    }
    text
}

fn pad(charset: Charset, row: Row, on_left: bool, out: &mut Vec<u8>) -> Result<Option<()>> {
    let (length, filler) = (row.int(1), row.bytes(2));
    let text = charset.split(row.bytes(0), length).0;
    let (missing, step) = (length - charset.count(text), charset.count(filler));
    if length < 0 || (missing > 0 && step == 0) {
        return Ok(None);
    }
    append(out, text, (!on_left).into())?;
    append(out, filler, missing / step.max(1))?;
    append(out, charset.split(filler, missing % step.max(1)).0, 1)?;
    append(out, text, on_left.into()).map(Some)
}

fn quote(row: Row, out: &mut Vec<u8>) {
    if row.is_null(0) {
        return out.extend(b"NULL");
    }
    out.push(b'\'');
    for &byte in row.bytes(0) {
        match byte {
            b'\\' | b'\'' => out.extend([b'\\', byte]),
            0 => out.extend(b"\\0"),
            0x1A => out.extend(b"\\Z"),
            _ => out.push(byte),
        }
    }
    out.push(b'\'');
}

/// The first letter, then a digit for each run of like consonants; at least four characters.
fn soundex(text: &[u8], out: &mut Vec<u8>) {
    let code = |letter: u8| b"01230120022455012623010202"[usize::from(letter - b'A')];
    let mut letters = text
        .iter()
        .map(u8::to_ascii_uppercase)
        .filter(u8::is_ascii_uppercase);
    let Some(first) = letters.next() else { return };
    let consonants = letters.map(code).filter(|&digit| digit != b'0');
    out.push(first);
    out.extend([code(first)].into_iter().chain(consonants).dedup().skip(1));
    out.resize(out.len().max(4), b'0');
}
