//! The fast way to split a block that has no quotes, no escapes and no blank or irregular rows.
//!
//! It works in two stages, as SIMD parsers do. First, one vectorised pass over a piece of the block
//! finds every terminator. If each row has `stride` of them, field `c` of row `r` then ends at
//! terminator `r * stride + c`, and each column is filled by a loop of its own.
//!
//! Nothing here reports an error. A block that holds any surprise is left to `general_split`.

use std::slice::ChunksExact;

use arrow::buffer::NullBuffer;
use memchr::{memchr, memmem};

use super::blocks::Block;
use super::views::{EMPTY_VIEW, FieldColumn, NULL_WORD_VIEW, SplitBlock, view_of};
use super::{Dialect, Syntax};
use crate::vector::{mask_of, rows_in_mask};

/// A piece of this size and its terminators' offsets stay in the first-level cache while it is split.
const PIECE_BYTES: usize = 16 << 10;

/// Splits `block`, or returns `None` if it needs the general way.
pub fn split(block: &Block, syntax: &Syntax) -> Option<SplitBlock> {
    if !is_eligible(block, syntax) {
        return None;
    }
    let data = &block.data[..];
    let mut columns: Vec<Vec<u128>> = (0..syntax.field_count)
        .map(|_| Vec::with_capacity(block.line_count))
        .collect();
    let mut row_starts: Vec<u32> = Vec::with_capacity(block.line_count);
    let mut last_field_ends: Vec<usize> = Vec::new();

    let mut piece_start = 0;
    while piece_start < data.len() {
        let piece = Piece::scan(data, piece_start, syntax)?;

        // Check each row, and note the two offsets that its own terminators do not give directly.
        let first_row = row_starts.len();
        let mut row_start = 0;
        last_field_ends.clear();
        for terminators in piece.rows() {
            let last_end = last_field_end(piece.text, row_start, terminators, syntax)?;
            last_field_ends.push(piece_start + last_end);
            row_starts.push((piece_start + row_start) as u32);
            row_start = terminators[piece.stride - 1] as usize + 1;
        }

        // Fill one column at a time. Each field lies between two neighbouring terminators.
        for (column, views) in columns.iter_mut().enumerate() {
            let is_first = column == 0;
            let is_last = column + 1 == syntax.field_count;
            let rows = piece
                .rows()
                .zip(&row_starts[first_row..])
                .zip(&last_field_ends);
            views.extend(rows.map(|((terminators, &row_start), &last_end)| {
                let terminator = |position: usize| piece_start + terminators[position] as usize;
                let start = if is_first {
                    row_start as usize
                } else {
                    terminator(column - 1) + 1
                };
                let end = if is_last {
                    last_end
                } else {
                    terminator(column)
                };
                view_of(data, start, end)
            }));
        }
        piece_start += piece.text.len();
    }

    // If there are more lines than rows, some short rows have together passed for one.
    if row_starts.len() != block.line_count {
        return None;
    }
    let columns = columns.into_iter().map(|views| mark_nulls(views, syntax));
    Some(SplitBlock {
        columns: columns.collect(),
        row_starts,
        unescaped: Vec::new(),
    })
}

/// Whether every terminator byte in the block ends a field, and every field's text is its value.
fn is_eligible(block: &Block, syntax: &Syntax) -> bool {
    let data = &block.data[..];
    let first_escape = match syntax.dialect {
        Dialect::LoadData => syntax.escape.and_then(|escape| memchr(escape, data)),
        Dialect::Csv => memmem::find(data, b"\\N"),
    };
    // Each field takes at least a byte. Checking this first keeps a block of blank lines from
    // reserving a view for every column of every line.
    let has_room_for_fields = block.line_count * syntax.field_count <= data.len();
    first_escape.is_none()
        && syntax.has_searchable_terminators(data)
        && syntax.field_count > 0
        && has_room_for_fields
}

/// Some whole lines of a block, with their terminators.
struct Piece<'a> {
    text: &'a [u8],
    /// The offset in `text` of each field terminator and each line's last byte.
    terminators: Vec<u32>,
    /// The number of terminators in each row. It is the number of fields, or one more if lines end
    /// with a field terminator, as in `1|a|`.
    stride: usize,
}

impl<'a> Piece<'a> {
    /// Finds the terminators of the piece that begins at `start`. Returns `None` if its last line
    /// is unterminated, or if its rows cannot all have the expected number of fields.
    #[inline]
    fn scan(data: &'a [u8], start: usize, syntax: &Syntax) -> Option<Self> {
        let separator = syntax.field_terminator[0];
        let line_end = syntax.line_end_byte();
        let earliest_end = (start + PIECE_BYTES).min(data.len() - 1);
        let end = earliest_end + memchr(line_end, &data[earliest_end..])?;
        let text = &data[start..=end];

        // The test uses `|` and not `||`, so that it has no branch and can be vectorised.
        let mask = mask_of(text, move |byte| (byte == separator) | (byte == line_end));
        let terminators = rows_in_mask(&mask);

        // The first row sets the stride.
        let ends_line = |&offset: &u32| text[offset as usize] == line_end;
        let stride = terminators.iter().position(ends_line)? + 1;
        let is_expected = stride == syntax.field_count || stride == syntax.field_count + 1;
        if !is_expected || !terminators.len().is_multiple_of(stride) {
            return None;
        }
        Some(Self {
            text,
            terminators,
            stride,
        })
    }

    /// The terminators of each row.
    #[inline]
    fn rows(&self) -> ChunksExact<'_, u32> {
        self.terminators.chunks_exact(self.stride)
    }
}

/// Checks the row of `text` that begins at `start` and has these `terminators`, and returns where
/// its last field ends. Returns `None` if the row is not an ordinary one.
#[inline(always)]
fn last_field_end(
    text: &[u8],
    start: usize,
    terminators: &[u32],
    syntax: &Syntax,
) -> Option<usize> {
    // The row's last terminator must end a line. A carriage return before it may belong to it.
    let line_end = terminators[terminators.len() - 1] as usize;
    let needs_return = syntax.line_terminator.len() == 2;
    let has_return =
        (syntax.accepts_crlf || needs_return) && line_end > start && text[line_end - 1] == b'\r';
    let ends_line = text[line_end] == syntax.line_end_byte() && (has_return || !needs_return);
    let content_end = line_end - usize::from(has_return);

    // In CSV, a row of nothing but separators is blank, and has to be skipped.
    let is_blank = syntax.dialect == Dialect::Csv
        && syntax.field_count > 1
        && content_end - start < terminators.len();

    // If the last field is ended by a field terminator, nothing may come after that on the line.
    let last_terminator = terminators[syntax.field_count - 1] as usize;
    let has_no_extra_field = last_terminator + 1 >= content_end;
    (ends_line && !is_blank && has_no_extra_field).then_some(last_terminator.min(content_end))
}

/// Finds the NULLs in a column. With no escapes in the block, at most one text stands for NULL, and
/// it is short enough to be recognised by its view alone.
fn mark_nulls(views: Vec<u128>, syntax: &Syntax) -> FieldColumn {
    let null_view = match syntax.dialect {
        Dialect::Csv => EMPTY_VIEW,
        Dialect::LoadData if syntax.enclosure.is_some() => NULL_WORD_VIEW,
        Dialect::LoadData => {
            return FieldColumn {
                views,
                nulls: None,
                has_null_escape: false,
            };
        }
    };
    let is_valid = mask_of(&views, move |view| view != null_view);
    FieldColumn {
        views,
        nulls: Some(NullBuffer::new(is_valid)),
        has_null_escape: false,
    }
}
