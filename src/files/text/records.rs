//! Turns a block into vectors of strings, one for each field, after checking its encoding.

use std::sync::Arc;

use arrow::array::BinaryViewArray;
use arrow::buffer::Buffer;
use memchr::memmem;

use super::blocks::Block;
use super::{Dialect, Syntax, fast_split, general_split};
use crate::error::{Result, bail};
use crate::types::Type;
use crate::vector::{Data, Vector, VectorBuilder};

/// Some consecutive rows of a file, with every field still a string.
pub struct Records {
    pub columns: Vec<Vector>,
    /// For each column, whether some field is `\N`, read as NULL.
    pub has_null_escape: Vec<bool>,
    pub rows: usize,
    /// The type of all the columns. It is binary unless every field is known to be UTF-8, so that a
    /// cast to text checks each value.
    pub ty: Type,
    block: Block,
    /// The offset in the block at which each row starts.
    row_starts: Vec<u32>,
}

impl Records {
    pub(super) fn split(block: Block, syntax: &Syntax) -> Result<Self> {
        let ty = check_encoding(&block, syntax)?;
        let split = match fast_split::split(&block, syntax) {
            Some(split) => split,
            None => general_split::split(&block, syntax)?,
        };

        // All columns share the two buffers that their views point into.
        let buffers: Arc<[Buffer]> = [block.data.clone(), Buffer::from_vec(split.unescaped)].into();
        let mut columns = Vec::with_capacity(split.columns.len());
        let mut has_null_escape = Vec::with_capacity(split.columns.len());
        for column in split.columns {
            has_null_escape.push(column.has_null_escape);
            let strings = BinaryViewArray::try_new(column.views.into(), buffers.clone(), None)?;
            columns.push(Vector::new(Data::Bytes(Arc::new(strings)), column.nulls));
        }

        Ok(Self {
            columns,
            has_null_escape,
            rows: split.row_starts.len(),
            ty,
            block,
            row_starts: split.row_starts,
        })
    }

    /// Gives fields back the bytes that they had in the file, which is what a binary column stores.
    pub fn undecoded(&self, fields: &Vector) -> Result<Vector> {
        let Some(encoding) = self.block.legacy_encoding else {
            return Ok(fields.clone());
        };
        let mut originals = VectorBuilder::new(fields.family(), fields.len());
        for row in 0..fields.len() {
            let text = String::from_utf8_lossy(fields.bytes(row));
            let (bytes, _, has_errors) = encoding.encode(&text);
            if has_errors {
                bail!(
                    WrongValueForColumn,
                    "The binary value at {} cannot be read from a file in {}",
                    self.location(row),
                    encoding.name()
                );
            }
            originals.push_bytes(&bytes);
        }
        Ok(originals.finish().with_nulls(fields.nulls.as_ref()))
    }

    /// The file and line where `row` starts, as in "data.csv, line 7".
    pub fn location(&self, row: usize) -> String {
        self.block.location(self.row_starts[row] as usize)
    }
}

/// Checks the block's text, and returns the type of its fields: text or binary.
fn check_encoding(block: &Block, syntax: &Syntax) -> Result<Type> {
    if let Some(encoding) = block.legacy_encoding
        && let Some(offset) = memmem::find(&block.data, "\u{FFFD}".as_bytes())
    {
        bail!(
            WrongValueForColumn,
            "The text at {} is not {}",
            field_location(block, syntax, offset),
            encoding.name()
        );
    }

    // LOAD DATA may be filling binary columns, so only a file read as a table has to be UTF-8.
    match simdutf8::compat::from_utf8(&block.data) {
        Ok(_) if has_ascii_delimiters(syntax) => Ok(Type::TEXT),
        Err(error) if syntax.dialect == Dialect::Csv => bail!(
            WrongValueForColumn,
            "The text at {} is not UTF-8: save the file as UTF-8, or use LOAD DATA with CHARACTER SET",
            field_location(block, syntax, error.valid_up_to())
        ),
        _ => Ok(Type::BINARY),
    }
}

/// Whether splitting keeps UTF-8 valid. A delimiter outside ASCII could cut a character in two.
fn has_ascii_delimiters(syntax: &Syntax) -> bool {
    syntax.field_terminator.is_ascii()
        && syntax.line_terminator.is_ascii()
        && syntax.enclosure.is_none_or(|quote| quote.is_ascii())
        && syntax.escape.is_none_or(|escape| escape.is_ascii())
}

/// The file, line and column of the byte at `offset`.
fn field_location(block: &Block, syntax: &Syntax, offset: usize) -> String {
    // In the text before the byte, the last record is cut off in the field that holds the byte.
    let before = &block.data[..offset];
    let mut next_record = Some(0);
    let mut column = 0;
    while let Some(start) = next_record {
        column = 0;
        next_record = syntax.scan_record(before, start, |_| column += 1);
    }
    format!("{}, column {column}", block.location(offset))
}
