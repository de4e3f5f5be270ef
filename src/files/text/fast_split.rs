//! The quick way to split a block that has no quotes, no escapes and rows all of one shape.
//!
//! Every terminator in a piece is found at once, so field `c` of row `r` ends at terminator
//! `r * stride + c`, and each column is filled by a loop of its own.

use arrow::array::make_view;
use arrow::buffer::NullBuffer;
use memchr::{memchr, memmem};

use super::blocks::Block;
use super::records::Column;
use super::{Dialect, Syntax};
use crate::vector::{mask_of, set_rows};

/// A piece and the places of its terminators stay in the first-level cache while it is split.
const PIECE_BYTES: usize = 16 << 10;

/// Keeps the first `n` bytes of a word, for the lengths that a view holds inline.
const KEEP: [u128; 13] = {
    let (mut masks, mut n) = ([0; 13], 0);
    while n < masks.len() {
        masks[n] = (1 << (8 * n)) - 1;
        n += 1;
    }
    masks
};

/// Arrow's view of `data[start..end]`, where `data` is the array's first buffer.
/// One wide load and a mask replace the jump on length that `make_view` takes.
#[inline(always)]
pub fn view(data: &[u8], start: usize, end: usize) -> u128 {
    let Some(bytes) = data[start..].first_chunk::<16>() else {
        return make_view(&data[start..end], 0, start as u32);
    };
    let (word, length) = (u128::from_le_bytes(*bytes), end - start);
    match KEEP.get(length) {
        Some(keep) => (word & keep) << 32 | length as u128,
        None => (start as u128) << 96 | (word & KEEP[4]) << 32 | length as u128,
    }
}

/// The columns and where each row starts; `None` for a block that needs the general way.
pub fn split(block: &Block, syntax: &Syntax) -> Option<(Vec<Column>, Vec<u32>)> {
    let (data, fields, line) = (&block.data[..], syntax.fields, syntax.line_mark());
    let escaped = match syntax.dialect {
        Dialect::LoadData => syntax.escape.and_then(|escape| memchr(escape, data)),
        Dialect::Csv => memmem::find(data, b"\\N"),
    };
    if escaped.is_some()
        || !syntax.is_simple(data)
        || fields == 0
        || block.lines * fields > data.len()
    {
        return None;
    }
    let separator = syntax.field[0];
    let mut columns: Vec<Vec<u128>> = (0..fields)
        .map(|_| Vec::with_capacity(block.lines))
        .collect();
    let mut starts = Vec::with_capacity(block.lines);
    let (mut base, mut last_ends) = (0, Vec::new());
    while base < data.len() {
        let least = (base + PIECE_BYTES).min(data.len() - 1);
        let piece = &data[base..=least + memchr(line, &data[least..])?];
        let stops = set_rows(&mask_of(piece, move |byte| {
            (byte == separator) | (byte == line)
        }));
        let stride = 1 + stops
            .iter()
            .position(|&stop| piece[stop as usize] == line)?;
        if !(fields..=fields + 1).contains(&stride) || !stops.len().is_multiple_of(stride) {
            return None;
        }
        let (first_row, mut start) = (starts.len(), 0);
        last_ends.clear();
        for row in stops.chunks_exact(stride) {
            last_ends.push(base + last_field_end(piece, start, row, syntax)?);
            starts.push((base + start) as u32);
            start = row[stride - 1] as usize + 1;
        }
        for (at, views) in columns.iter_mut().enumerate() {
            let rows = stops
                .chunks_exact(stride)
                .zip(&starts[first_row..])
                .zip(&last_ends);
            views.extend(rows.map(|((row, &row_start), &last_end)| {
                let start = if at == 0 {
                    row_start as usize
                } else {
                    base + row[at - 1] as usize + 1
                };
                view(
                    data,
                    start,
                    if at + 1 == fields {
                        last_end
                    } else {
                        base + row[at] as usize
                    },
                )
            }));
        }
        base += piece.len();
    }
    // With more line ends than rows, some short rows have passed for one.
    (starts.len() == block.lines).then(|| {
        (
            columns
                .into_iter()
                .map(|views| column(views, syntax))
                .collect(),
            starts,
        )
    })
}

/// Checks the shape of the row that begins at `start` and has terminators at `stops`.
#[inline(always)]
fn last_field_end(piece: &[u8], start: usize, stops: &[u32], syntax: &Syntax) -> Option<usize> {
    let stop = stops[stops.len() - 1] as usize;
    let two_bytes = syntax.line.len() == 2;
    let returned = (syntax.crlf || two_bytes) && stop > start && piece[stop - 1] == b'\r';
    let (end, last) = (
        stop - usize::from(returned),
        stops[syntax.fields - 1] as usize,
    );
    let blank = syntax.dialect == Dialect::Csv && syntax.fields > 1 && end - start < stops.len();
    let ends_line = piece[stop] == syntax.line_mark() && (returned || !two_bytes);
    (ends_line && !blank && last + 1 >= end).then_some(last.min(end))
}

fn column(views: Vec<u128>, syntax: &Syntax) -> Column {
    const NULL_WORD: u128 = (u32::from_le_bytes(*b"NULL") as u128) << 32 | 4;
    let null = match syntax.dialect {
        Dialect::Csv => Some(0),
        Dialect::LoadData => syntax.enclosure.map(|_| NULL_WORD),
    };
    let nulls = null.map(|null| NullBuffer::new(mask_of(&views, move |view| view != null)));
    Column { views, nulls }
}
