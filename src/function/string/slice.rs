//! The kernels of the string functions that return a part of their first argument.
//!
//! The list in `edit.rs` casts their arguments, and copies the part that they return.

use memchr::memmem;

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
    let text = row.bytes(0);
    let kept = row.int(1).max(0);
    charset.skip(text, charset.count(text) - kept)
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

    let skipped = n.unsigned_abs() as usize - 1;
    if n > 0 {
        let found = memmem::find_iter(text, delimiter).nth(skipped);
        found.map_or(text, |offset| &text[..offset])
    } else {
        let found = memmem::rfind_iter(text, delimiter).nth(skipped);
        found.map_or(text, |offset| &text[offset + delimiter.len()..])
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
            && let Some(end) = memmem::find(text, delimiter)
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
    if unwanted.is_empty() {
        return text;
    }
    while let Some(rest) = text.strip_prefix(unwanted) {
        text = rest;
    }
    text
}

#[inline]
fn trim_end<'a>(mut text: &'a [u8], unwanted: &[u8]) -> &'a [u8] {
    if unwanted.is_empty() {
        return text;
    }
    while let Some(rest) = text.strip_suffix(unwanted) {
        text = rest;
    }
    text
}
