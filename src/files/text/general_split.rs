//! The general way to split a block: a field at a time, with quotes, escapes and blank rows.
//!
//! It also words the error for a row that has the wrong number of fields.

use arrow::array::{NullBufferBuilder, make_view};

use super::blocks::Block;
use super::syntax::Field;
use super::views::{EMPTY_VIEW, FieldColumn, SplitBlock, UNESCAPED_BUFFER, view_of};
use super::{Dialect, Syntax};
use crate::error::{Error, Result, bail, error};

/// How many fields beyond the expected ones are kept for a row. Two are enough to tell a row that is
/// too long from one that only ends with a field terminator.
const SURPLUS_FIELDS: usize = 2;

/// The separators that an error may suggest, in order of preference.
const COMMON_SEPARATORS: &[u8] = b";,\t|";

pub fn split(block: &Block, syntax: &Syntax) -> Result<SplitBlock> {
    let data = &block.data[..];
    let expected = syntax.field_count;
    let capacity = block.line_count.min(data.len() / expected.max(1)) + 1;
    let mut columns: Vec<FieldColumnBuilder> = (0..expected)
        .map(|_| FieldColumnBuilder::with_capacity(capacity))
        .collect();
    let mut row_starts = Vec::with_capacity(capacity);
    let mut unescaped = Vec::new();

    let mut fields: Vec<Field> = Vec::new();
    let mut offset = 0;
    while let Some(start) = syntax.record_start(data, offset) {
        // Find the record's fields.
        fields.clear();
        let end = syntax.scan_record(data, start, |field| {
            if fields.len() < expected + SURPLUS_FIELDS {
                fields.push(field);
            }
        });
        offset = end.unwrap_or(data.len());

        // Check them. Where rows have a single field, a blank line is a row like any other.
        if let Some(column) = fields.iter().position(|field| field.unclosed) {
            let location = block.location(fields[column].range.start);
            let column = column + 1;
            bail!(FileRead, "Unclosed quote at {location}, column {column}");
        }
        if expected > 1 && is_blank_row(&fields, data, syntax) {
            continue;
        }
        if !has_expected_count(&fields, expected) {
            return Err(field_count_error(block, syntax, start));
        }

        // Add them to the columns.
        row_starts.push(start as u32);
        for (field, column) in fields.iter().zip(&mut columns) {
            column.push(field, data, syntax, &mut unescaped);
        }
    }

    let columns = columns.into_iter().map(FieldColumnBuilder::finish);
    Ok(SplitBlock {
        columns: columns.collect(),
        row_starts,
        unescaped,
    })
}

struct FieldColumnBuilder {
    views: Vec<u128>,
    nulls: NullBufferBuilder,
    has_null_escape: bool,
}

impl FieldColumnBuilder {
    fn with_capacity(rows: usize) -> Self {
        Self {
            views: Vec::with_capacity(rows),
            nulls: NullBufferBuilder::new(rows),
            has_null_escape: false,
        }
    }

    /// Adds a field of the block `data`. If it has escapes, its value is appended to `unescaped`.
    #[inline]
    fn push(&mut self, field: &Field, data: &[u8], syntax: &Syntax, unescaped: &mut Vec<u8>) {
        let is_null = syntax.is_null(field, &data[field.range.clone()]);
        self.nulls.append(!is_null);
        let view = if is_null {
            self.has_null_escape |= &data[field.range.clone()] == b"\\N";
            EMPTY_VIEW
        } else if field.escaped {
            let offset = unescaped.len();
            syntax.unescape(field, data, unescaped);
            make_view(&unescaped[offset..], UNESCAPED_BUFFER, offset as u32)
        } else {
            view_of(data, field.range.start, field.range.end)
        };
        self.views.push(view);
    }

    fn finish(mut self) -> FieldColumn {
        FieldColumn {
            views: self.views,
            nulls: self.nulls.finish(),
            has_null_escape: self.has_null_escape,
        }
    }
}

/// Whether a field has no text at all, not even quotes.
fn is_empty(field: &Field) -> bool {
    field.range.is_empty() && !field.enclosed
}

/// Whether a record is only white space or, in CSV, only separators.
fn is_blank_row(fields: &[Field], data: &[u8], syntax: &Syntax) -> bool {
    if let [only] = fields {
        return !only.enclosed && data[only.range.clone()].trim_ascii().is_empty();
    }
    syntax.dialect == Dialect::Csv
        && fields.len() <= syntax.field_count + 1
        && fields.iter().all(is_empty)
}

/// Whether a record has the expected number of fields. It may also end with a field terminator,
/// which makes one more field that is empty.
#[inline]
fn has_expected_count(fields: &[Field], expected: usize) -> bool {
    fields.len() == expected || (fields.len() == expected + 1 && is_empty(&fields[expected]))
}

/// The error for the record at `start`, which has too few or too many fields.
fn field_count_error(block: &Block, syntax: &Syntax, start: usize) -> Error {
    // The record is scanned again, because `split` kept only its first fields.
    let data = &block.data[..];
    let expected = syntax.field_count;
    let mut found = 0;
    let end = syntax.scan_record(data, start, |_| found += 1);
    let record = &data[start..end.unwrap_or(data.len())];

    // Guess at the cause.
    let hint = if let Some(separator) = better_separator(record, syntax) {
        let separator = separator.escape_ascii();
        format!("; its fields seem to be separated by '{separator}'")
    } else if found > expected && syntax.field_terminator == b"," {
        "; a value with a comma in it, even a decimal comma, needs quotes".to_owned()
    } else if found == 1 && start == 0 && syntax.dialect == Dialect::LoadData {
        "; IGNORE n LINES skips title rows".to_owned()
    } else {
        String::new()
    };

    // Name the first column that is missing or surplus.
    let location = block.location(start);
    let column = found.min(expected) + 1;
    let detail =
        format!("at {location}, column {column}: found {found}, expected {expected}{hint}");
    if found < expected {
        error!(TooFewFields, "Too few fields {detail}")
    } else {
        error!(TooManyFields, "Too many fields {detail}")
    }
}

/// Finds another common separator that would give `record` the expected number of fields.
fn better_separator(record: &[u8], syntax: &Syntax) -> Option<u8> {
    if syntax.field_count <= 1 {
        return None;
    }
    COMMON_SEPARATORS.iter().copied().find(|&separator| {
        let count = record.iter().filter(|&&byte| byte == separator).count();
        syntax.field_terminator != [separator] && count + 1 == syntax.field_count
    })
}
