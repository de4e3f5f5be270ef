//! Functions that return a string, either built from their arguments or cut out of one.
//!
//! Most entries name a kernel that takes the result's [`Charset`], the row and the output buffer.
//! The kernels of those that only cut are in `slice.rs`.

use itertools::Itertools;

use super::{Charset, append, append_repeated, slice};
use crate::error::Result;
use crate::expr::{Expr, KernelOutput, KernelRow};
use crate::function::Param::{self, Int, Text};
use crate::function::bits::bits;
use crate::function::{Call, Function, MANY};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["concat"],
        arity: 1..=MANY,
        help: "(a, ...): the strings joined together; NULL if any of them is NULL",
        bind: |call| building(call, &[Text], concat),
    },
    Function {
        names: &["concat_ws"],
        arity: 2..=MANY,
        help: "(separator, a, ...): the strings joined with the separator between them; NULL strings are skipped",
        bind: |call| building(call.accept_nulls(), &[Text], concat_ws),
    },
    Function {
        names: &["upper", "ucase"],
        arity: 1..=1,
        help: "(text): the text in upper case",
        bind: |call| change_case(call, u8::to_ascii_uppercase, char::to_uppercase),
    },
    Function {
        names: &["lower", "lcase"],
        arity: 1..=1,
        help: "(text): the text in lower case",
        bind: |call| change_case(call, u8::to_ascii_lowercase, char::to_lowercase),
    },
    Function {
        names: &["left"],
        arity: 2..=2,
        help: "(text, n): the first n characters",
        bind: |call| slicing(call, &[Text, Int], slice::left),
    },
    Function {
        names: &["right"],
        arity: 2..=2,
        help: "(text, n): the last n characters",
        bind: |call| slicing(call, &[Text, Int], slice::right),
    },
    Function {
        names: &["substring", "substr", "mid"],
        arity: 2..=3,
        help: "(text, start[, n]): n characters, or all the rest, from position start; a negative start counts from the end",
        bind: |call| slicing(call, &[Text, Int], slice::substring),
    },
    Function {
        names: &["substring_index"],
        arity: 3..=3,
        help: "(text, delimiter, n): the text before the nth delimiter; if n is negative, the text after the nth from the end",
        bind: |call| slicing(call, &[Text, Text, Int], slice::substring_index),
    },
    Function {
        names: &["split_part"],
        arity: 3..=3,
        help: "(text, delimiter, n): the nth of the parts between delimiters; a negative n counts from the end",
        bind: |call| slicing(call, &[Text, Text, Int], slice::split_part),
    },
    Function {
        names: &["trim"],
        arity: 1..=3,
        help: "([[LEADING or TRAILING] unwanted FROM] text): the text with spaces, or the unwanted string, removed from its ends",
        bind: trim,
    },
    Function {
        names: &["ltrim"],
        arity: 1..=1,
        help: "(text): the text without leading spaces",
        bind: |call| slicing(call, &[Text], slice::ltrim),
    },
    Function {
        names: &["rtrim"],
        arity: 1..=1,
        help: "(text): the text without trailing spaces",
        bind: |call| slicing(call, &[Text], slice::rtrim),
    },
    Function {
        names: &["lpad"],
        arity: 3..=3,
        help: "(text, n, pad): the text padded on the left, or cut, to n characters",
        bind: |call| pad(call, Side::Left),
    },
    Function {
        names: &["rpad"],
        arity: 3..=3,
        help: "(text, n, pad): the text padded on the right, or cut, to n characters",
        bind: |call| pad(call, Side::Right),
    },
    Function {
        names: &["repeat"],
        arity: 2..=2,
        help: "(text, n): the text repeated n times",
        bind: |call| building(call, &[Text, Int], repeat),
    },
    Function {
        names: &["space"],
        arity: 1..=1,
        help: "(n): a string of n spaces",
        bind: |call| building(call, &[Int], space),
    },
    Function {
        names: &["reverse"],
        arity: 1..=1,
        help: "(text): the characters in reverse order",
        bind: |call| building(call, &[Text], reverse),
    },
    Function {
        names: &["replace"],
        arity: 3..=3,
        help: "(text, old, new): the text with every occurrence of old replaced by new; case matters",
        bind: |call| building(call, &[Text], replace),
    },
    Function {
        names: &["insert"],
        arity: 4..=4,
        help: "(text, start, n, new): the text with n characters from position start replaced by new",
        bind: |call| building(call, &[Text, Int, Int, Text], insert),
    },
    Function {
        names: &["make_set"],
        arity: 2..=MANY,
        help: "(bits, a, ...): the strings whose bits are set, joined by commas; the lowest bit selects a; NULL strings are skipped",
        bind: |call| building(call.accept_nulls(), &[Int, Text], make_set),
    },
    Function {
        names: &["export_set"],
        arity: 3..=5,
        help: "(bits, on, off[, separator[, n]]): the string on or off for each of the lowest n bits, lowest first, joined by the separator",
        bind: |call| building(call, &[Int, Text, Text, Text, Int], export_set),
    },
    Function {
        names: &["quote"],
        arity: 1..=1,
        help: "(text): the text as a quoted SQL literal; the word NULL for NULL",
        bind: |call| building(call.accept_nulls(), &[Text], quote),
    },
    Function {
        names: &["soundex"],
        arity: 1..=1,
        help: "(text): the Soundex code, which English words that sound alike share",
        bind: |call| building(call, &[Text], soundex),
    },
];

/// The number of bits that MAKE_SET and EXPORT_SET can test.
const SET_BITS: usize = 64;

/// Binds a function whose kernel builds a string. The result has the common collation of the
/// string arguments, and the kernel is given that collation's character set.
fn building<T: KernelOutput>(
    call: Call,
    params: &[Param],
    build: impl Fn(Charset, KernelRow, &mut Vec<u8>) -> T + Send + Sync + 'static,
) -> Result<Expr> {
    let call = call.cast_args(params);
    let ty = call.common_text_type();
    let charset = Charset::of(ty);
    call.writing(ty, move |row, out| build(charset, row, out))
}

/// Binds a function whose kernel returns a part of one of its arguments.
fn slicing(
    call: Call,
    params: &[Param],
    part: impl for<'a> Fn(Charset, KernelRow<'a>) -> &'a [u8] + Send + Sync + 'static,
) -> Result<Expr> {
    building(call, params, move |charset, row, out| {
        out.extend_from_slice(part(charset, row))
    })
}

/// The arguments of TRIM arrive as `(text[, unwanted, side])`. The side is a word from the parser.
fn trim(mut call: Call) -> Result<Expr> {
    let side = call.constant(2);
    call.args.truncate(2);
    match side.as_ref().and_then(|side| side.as_bytes()) {
        Some(b"leading") => {
            call.name = "ltrim";
            slicing(call, &[Text], slice::ltrim)
        }
        Some(b"trailing") => {
            call.name = "rtrim";
            slicing(call, &[Text], slice::rtrim)
        }
        _ => slicing(call, &[Text], slice::trim),
    }
}

/// Appends the parts with `separator` between them.
fn join<'a>(
    parts: impl Iterator<Item = &'a [u8]>,
    separator: &'a [u8],
    out: &mut Vec<u8>,
) -> Result<()> {
    for piece in Itertools::intersperse(parts, separator) {
        append(out, piece)?;
    }
    Ok(())
}

/// The string arguments at `positions`, without those that are NULL.
fn non_null_strings<'a>(
    row: KernelRow<'a>,
    positions: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &'a [u8]> {
    positions
        .filter(move |&position| !row.is_null(position))
        .map(move |position| row.bytes(position))
}

#[inline]
fn concat(_: Charset, row: KernelRow, out: &mut Vec<u8>) -> Result<()> {
    for position in 0..row.count() {
        append(out, row.bytes(position))?;
    }
    Ok(())
}

/// Only a NULL separator makes the result NULL.
fn concat_ws(_: Charset, row: KernelRow, out: &mut Vec<u8>) -> Result<Option<()>> {
    if row.is_null(0) {
        return Ok(None);
    }
    join(non_null_strings(row, 1..row.count()), row.bytes(0), out)?;
    Ok(Some(()))
}

/// Binds UPPER or LOWER. A binary string stays as it is, and so does a letter whose other case is
/// several letters, such as ß.
fn change_case<I: Iterator<Item = char>>(
    call: Call,
    convert_ascii: impl Fn(&u8) -> u8 + Send + Sync + 'static,
    convert_unicode: impl Fn(char) -> I + Send + Sync + 'static,
) -> Result<Expr> {
    building(call, &[Text], move |charset, row, out| {
        let text = row.bytes(0);
        if charset == Charset::Binary {
            out.extend_from_slice(text);
        } else if text.is_ascii() {
            out.extend(text.iter().map(&convert_ascii));
        } else {
            let convert = |c: char| convert_unicode(c).exactly_one().unwrap_or(c);
            let converted: String = row.text(0).chars().map(convert).collect();
            out.extend_from_slice(converted.as_bytes());
        }
    })
}

/// The side of the text on which padding goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Left,
    Right,
}

/// Binds LPAD or RPAD.
fn pad(call: Call, side: Side) -> Result<Expr> {
    building(call, &[Text, Int, Text], move |charset, row, out| {
        write_padded(charset, row, side, out)
    })
}

/// The result is NULL if the length is negative, or if padding is needed and the pad is empty.
fn write_padded(
    charset: Charset,
    row: KernelRow,
    side: Side,
    out: &mut Vec<u8>,
) -> Result<Option<()>> {
    let length = row.int(1);
    let text = charset.take(row.bytes(0), length);
    let missing = length - charset.count(text);
    let pad = row.bytes(2);
    let pad_length = charset.count(pad);
    if length < 0 || (missing > 0 && pad_length == 0) {
        return Ok(None);
    }

    // The padding is whole copies of the pad, followed by as much of one more as fits.
    let whole_copies = missing / pad_length.max(1);
    let partial_copy = charset.take(pad, missing % pad_length.max(1));
    if side == Side::Right {
        append(out, text)?;
    }
    append_repeated(out, pad, whole_copies)?;
    append(out, partial_copy)?;
    if side == Side::Left {
        append(out, text)?;
    }
    Ok(Some(()))
}

fn repeat(_: Charset, row: KernelRow, out: &mut Vec<u8>) -> Result<()> {
    append_repeated(out, row.bytes(0), row.int(1))
}

fn space(_: Charset, row: KernelRow, out: &mut Vec<u8>) -> Result<()> {
    append_repeated(out, b" ", row.int(0))
}

fn reverse(charset: Charset, row: KernelRow, out: &mut Vec<u8>) {
    out.extend(charset.characters(row.bytes(0)).rev().flatten());
}

fn replace(_: Charset, row: KernelRow, out: &mut Vec<u8>) -> Result<()> {
    let parts = slice::split(row.bytes(0), row.bytes(1));
    join(parts, row.bytes(2), out)
}

/// A start outside the text leaves it unchanged. A negative length replaces all the rest.
fn insert(charset: Charset, row: KernelRow, out: &mut Vec<u8>) -> Result<()> {
    let text = row.bytes(0);
    let start = row.int(1);
    let (before, rest) = charset.split(text, start.saturating_sub(1));
    if start < 1 || rest.is_empty() {
        return append(out, text);
    }

    let length = row.int(2);
    let after = if length < 0 {
        &[]
    } else {
        charset.skip(rest, length)
    };
    append(out, before)?;
    append(out, row.bytes(3))?;
    append(out, after)
}

fn is_bit_set(mask: u64, bit: usize) -> bool {
    (mask >> bit) & 1 == 1
}

/// Bit 0 selects the argument at position 1, bit 1 the next, and so on.
fn make_set(_: Charset, row: KernelRow, out: &mut Vec<u8>) -> Result<Option<()>> {
    if row.is_null(0) {
        return Ok(None);
    }
    let mask = bits(row, 0);
    let candidates = 1..row.count().min(SET_BITS + 1);
    let selected = candidates.filter(|position| is_bit_set(mask, position - 1));
    join(non_null_strings(row, selected), b",", out)?;
    Ok(Some(()))
}

/// A count of bits that is negative or above 64 counts as 64.
fn export_set(_: Charset, row: KernelRow, out: &mut Vec<u8>) -> Result<()> {
    let mask = bits(row, 0);
    let on = row.bytes(1);
    let off = row.bytes(2);
    let separator = if row.count() > 3 { row.bytes(3) } else { b"," };
    let requested = usize::try_from(row.int_or(4, SET_BITS as i64));
    let bit_count = requested.map_or(SET_BITS, |count| count.min(SET_BITS));

    let words = (0..bit_count).map(|bit| if is_bit_set(mask, bit) { on } else { off });
    join(words, separator, out)
}

fn quote(_: Charset, row: KernelRow, out: &mut Vec<u8>) {
    const CONTROL_Z: u8 = 0x1A;
    if row.is_null(0) {
        out.extend(b"NULL");
        return;
    }

    out.push(b'\'');
    for &byte in row.bytes(0) {
        match byte {
            b'\\' | b'\'' => out.extend([b'\\', byte]),
            0 => out.extend(b"\\0"),
            CONTROL_Z => out.extend(b"\\Z"),
            _ => out.push(byte),
        }
    }
    out.push(b'\'');
}

/// Soundex: the first letter, then a digit for each run of similar consonants. The code is padded
/// with zeros to four characters, but never cut. Only ASCII letters count.
fn soundex(_: Charset, row: KernelRow, out: &mut Vec<u8>) {
    /// The digit for each letter from A to Z. Vowels, H, W and Y have 0, and are dropped.
    const DIGITS: &[u8; 26] = b"01230120022455012623010202";
    const MIN_LENGTH: usize = 4;
    let digit_of = |letter: u8| DIGITS[usize::from(letter - b'A')];

    let upper_case = row.bytes(0).iter().map(u8::to_ascii_uppercase);
    let mut letters = upper_case.filter(u8::is_ascii_uppercase);
    let Some(first) = letters.next() else {
        return;
    };
    out.push(first);

    // A dropped letter does not end a run, so the consonants on both sides of a vowel may merge.
    let mut previous = digit_of(first);
    for digit in letters.map(digit_of) {
        if digit != b'0' && digit != previous {
            out.push(digit);
            previous = digit;
        }
    }
    out.resize(out.len().max(MIN_LENGTH), b'0');
}
