//! The kernels of the string functions that return a part of their first argument.
//!
//! The list in `edit.rs` casts their arguments, and copies the part that they return.

use memchr::{memchr_iter, memmem, memrchr};

use super::Charset;
use crate::expr::KernelRow;

/// `LEFT(text, n)`
#[inline]
pub fn left(charset: Charset, row: KernelRow<'_>) -> &[u8] {
    charset.take(row.bytes(0), row.int(1))
}

/// `RIGHT(text, n)`
#[inline]
pub fn right(charset: Charset, row: KernelRow<'_>) -> &[u8] {
    charset.take_last(row.bytes(0), row.int(1))
}

/// `SUBSTRING(text, start[, n])`. A start of 0, or one before the text, gives an empty string.
#[inline]
pub fn substring(charset: Charset, row: KernelRow<'_>) -> &[u8] {
    let text = row.bytes(0);
    let start = row.int(1);
    let skipped = if start < 0 {
        charset.count(text) + start
    } else {
        start - 1
    };
    if skipped < 0 {
        return &[];
    }
    let length = row.int_or(2, i64::MAX);
    charset.take(charset.skip(text, skipped), length)
}

/// `SUBSTRING_INDEX(text, delimiter, n)`. With too few delimiters, it gives the whole text.
pub fn substring_index(_: Charset, row: KernelRow<'_>) -> &[u8] {
    let text = row.bytes(0);
    let delimiter = row.bytes(1);
    let n = row.int(2);
    if n == 0 || delimiter.is_empty() {
        return &[];
    }

    // Narrow the text from one end, past one delimiter at a time.
    let mut rest = text;
    for _ in 0..n.unsigned_abs() {
        let narrowed = if n > 0 {
            find(rest, delimiter).map(|offset| &rest[offset + delimiter.len()..])
        } else {
            find_last(rest, delimiter).map(|offset| &rest[..offset])
        };
        let Some(narrowed) = narrowed else {
            return text;
        };
        rest = narrowed;
    }
    if n > 0 {
        &text[..text.len() - rest.len() - delimiter.len()]
    } else {
        &text[rest.len() + delimiter.len()..]
    }
}

/// A general search takes longer to set up than a short one takes to run. So a part of up to this many
/// bytes is found by its last byte, which in Chinese text is more telling than its first.
const MAX_SHORT_PART: usize = 16;

/// The offset of the first occurrence of `part`, which is not empty.
#[inline]
fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    if part.len() > MAX_SHORT_PART {
        return memmem::find(text, part);
    }
    let (&last, before_last) = part.split_last()?;
    let mut starts = memchr_iter(last, text.get(before_last.len()..)?);
    starts.find(|&start| before_last.iter().zip(&text[start..]).all(|(a, b)| a == b))
}

/// The offset of the last occurrence of `part`, which is not empty.
#[inline]
fn find_last(text: &[u8], part: &[u8]) -> Option<usize> {
    match part {
        [only] => memrchr(*only, text),
        _ => memmem::rfind(text, part),
    }
}

/// `SPLIT_PART(text, delimiter, n)`. An `n` of 0 counts as 1, and a missing part is empty.
pub fn split_part(_: Charset, row: KernelRow<'_>) -> &[u8] {
    let text = row.bytes(0);
    let delimiter = row.bytes(1);
    let n = row.int(2);
    let skipped = if n < 0 {
        split(text, delimiter).count() as i64 + n
    } else {
        n.max(1) - 1
    };
    if skipped < 0 {
        return &[];
    }
    split(text, delimiter)
        .nth(skipped as usize)
        .unwrap_or_default()
}

/// The parts of `text` between its delimiters. An empty delimiter leaves the text in one part.
pub fn split<'a>(text: &'a [u8], delimiter: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let mut remaining = Some(text);
    std::iter::from_fn(move || {
        let text = remaining?;
        if !delimiter.is_empty()
            && let Some(end) = find(text, delimiter)
        {
            remaining = Some(&text[end + delimiter.len()..]);
            return Some(&text[..end]);
        }
        remaining = None;
        Some(text)
    })
}

/// `TRIM(text[, unwanted])`
#[inline]
pub fn trim(_: Charset, row: KernelRow<'_>) -> &[u8] {
    let unwanted = text_to_trim(row);
    trim_end(trim_start(row.bytes(0), unwanted), unwanted)
}

/// `LTRIM(text[, unwanted])`
#[inline]
pub fn ltrim(_: Charset, row: KernelRow<'_>) -> &[u8] {
    trim_start(row.bytes(0), text_to_trim(row))
}

/// `RTRIM(text[, unwanted])`
#[inline]
pub fn rtrim(_: Charset, row: KernelRow<'_>) -> &[u8] {
    trim_end(row.bytes(0), text_to_trim(row))
}

#[inline]
fn text_to_trim(row: KernelRow<'_>) -> &[u8] {
    if row.count() > 1 { row.bytes(1) } else { b" " }
}

#[inline]
fn trim_start<'a>(mut text: &'a [u8], unwanted: &[u8]) -> &'a [u8] {
    if unwanted.is_empty() || text.first() != unwanted.first() {
        return text;
    }
    while let Some(rest) = text.strip_prefix(unwanted) {
        text = rest;
    }
    text
}

#[inline]
fn trim_end<'a>(mut text: &'a [u8], unwanted: &[u8]) -> &'a [u8] {
    if unwanted.is_empty() || text.last() != unwanted.last() {
        return text;
    }
    while let Some(rest) = text.strip_suffix(unwanted) {
        text = rest;
    }
    text
}
