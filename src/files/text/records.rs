//! Splitting a block into columns of text, and saying what is wrong with a row that does not fit.

use std::sync::Arc;

use arrow::array::{BinaryViewArray, NullBufferBuilder, make_view};
use arrow::buffer::{Buffer, NullBuffer};
use memchr::memmem;

use super::blocks::Block;
use super::syntax::Field;
use super::{Dialect, Syntax, plain};
use crate::error::{Error, Result, bail, error};
use crate::types::Type;
use crate::vector::{Data, Vector};

/// Some consecutive rows of a file.
pub struct Records {
    pub columns: Vec<Vector>,
    pub rows: usize,
    /// The columns' type: binary unless all is UTF-8, so that a cast to text checks each value.
    pub ty: Type,
    block: Block,
    /// Where each row starts in the block.
    starts: Vec<u32>,
}

/// Views into the block, which is buffer 0, and into the unescaped values, which are buffer 1.
pub struct Column {
    pub views: Vec<u128>,
    pub nulls: Option<NullBuffer>,
}

impl Records {
    pub(super) fn split(block: Block, syntax: &Syntax) -> Result<Self> {
        let ty = text_type(&block, syntax)?;
        let mut unescaped = Vec::new();
        let (columns, starts) = match plain::split(&block, syntax) {
            Some(split) => split,
            None => split_any(&block, syntax, &mut unescaped)?,
        };
        let buffers: Arc<[Buffer]> = [block.data.clone(), Buffer::from_vec(unescaped)].into();
        let columns = columns.into_iter().map(|Column { views, nulls }| {
            let values = BinaryViewArray::try_new(views.into(), buffers.clone(), None)?;
            Ok(Vector::new(Data::Bytes(Arc::new(values)), nulls))
        });
        Ok(Self {
            columns: columns.collect::<Result<_>>()?,
            rows: starts.len(),
            ty,
            block,
            starts,
        })
    }

    /// The file and line where `row` starts, as "data.csv, line 7".
    pub fn place(&self, row: usize) -> String {
        self.block.place(self.starts[row] as usize)
    }
}

fn text_type(block: &Block, syntax: &Syntax) -> Result<Type> {
    if let Some(encoding) = block.legacy_encoding
        && let Some(at) = memmem::find(&block.data, "\u{FFFD}".as_bytes())
    {
        bail!(
            WrongValueForColumn,
            "The text at {} is not {}",
            cell(block, syntax, at),
            encoding.name()
        );
    }
    // A delimiter outside ASCII could cut a character in two.
    let marks = syntax
        .field
        .iter()
        .chain(&syntax.line)
        .chain(&syntax.enclosure)
        .chain(&syntax.escape);
    match simdutf8::compat::from_utf8(&block.data) {
        Ok(_) if marks.into_iter().all(u8::is_ascii) => Ok(Type::TEXT),
        Err(fault) if syntax.dialect == Dialect::Csv => bail!(
            WrongValueForColumn,
            "The text at {} is not UTF-8: save the file as UTF-8, or use LOAD DATA with CHARACTER SET",
            cell(block, syntax, fault.valid_up_to())
        ),
        _ => Ok(Type::BINARY),
    }
}

/// The file, line and column of the byte at `offset`.
fn cell(block: &Block, syntax: &Syntax, offset: usize) -> String {
    let (before, mut next, mut column) = (&block.data[..offset], Some(0), 1);
    while let Some(start) = next {
        column = 0;
        next = syntax.record(before, start, |_| column += 1);
    }
    format!("{}, column {column}", block.place(offset))
}

/// Splits any block, a field at a time.
fn split_any(
    block: &Block,
    syntax: &Syntax,
    unescaped: &mut Vec<u8>,
) -> Result<(Vec<Column>, Vec<u32>)> {
    let (data, wanted) = (&block.data[..], syntax.fields);
    let capacity = block.lines.min(data.len() / wanted.max(1)) + 1;
    let builder = |_| {
        (
            Vec::with_capacity(capacity),
            NullBufferBuilder::new(capacity),
        )
    };
    let mut columns: Vec<_> = (0..wanted).map(builder).collect();
    let (mut starts, mut fields, mut at) = (Vec::with_capacity(capacity), Vec::new(), 0);
    while let Some(start) = syntax.record_start(data, at) {
        fields.clear();
        // Two surplus fields are enough to tell a long row from a trailing terminator.
        let end = syntax.record(data, start, |field| {
            if fields.len() < wanted + 2 {
                fields.push(field);
            }
        });
        at = end.unwrap_or(data.len());
        if let Some(open) = fields.iter().position(|field| field.unclosed) {
            let place = block.place(fields[open].range.start);
            bail!(FileRead, "Unclosed quote at {place}, column {}", open + 1);
        }
        if wanted > 1 && is_blank(&fields, data, syntax) {
            continue;
        }
        if fields.len() != wanted && !(fields.len() == wanted + 1 && is_empty(&fields[wanted])) {
            return Err(misshapen(block, syntax, start));
        }
        starts.push(start as u32);
        for (field, (views, nulls)) in fields.iter().zip(&mut columns) {
            let null = syntax.is_null(field, &data[field.range.clone()]);
            nulls.append(!null);
            views.push(if null {
                0
            } else if field.escaped {
                let offset = unescaped.len();
                syntax.unescape(field, data, unescaped);
                make_view(&unescaped[offset..], 1, offset as u32)
            } else {
                plain::view(data, field.range.start, field.range.end)
            });
        }
    }
    let columns = columns.into_iter().map(|(views, mut nulls)| Column {
        views,
        nulls: nulls.finish(),
    });
    Ok((columns.collect(), starts))
}

fn is_empty(field: &Field) -> bool {
    field.range.is_empty() && !field.enclosed
}

fn is_blank(fields: &[Field], data: &[u8], syntax: &Syntax) -> bool {
    match fields {
        [only] => !only.enclosed && data[only.range.clone()].trim_ascii().is_empty(),
        _ => {
            syntax.dialect == Dialect::Csv
                && fields.len() <= syntax.fields + 1
                && fields.iter().all(is_empty)
        }
    }
}

/// The error for the record at `start`, which has too few or too many fields.
fn misshapen(block: &Block, syntax: &Syntax, start: usize) -> Error {
    let (data, wanted, mut found) = (&block.data[..], syntax.fields, 0);
    let text = &data[start
        ..syntax
            .record(data, start, |_| found += 1)
            .unwrap_or(data.len())];
    let fits = |&other: &u8| {
        let count = text.iter().filter(|&&byte| byte == other).count();
        syntax.field != [other] && wanted > 1 && count + 1 == wanted
    };
    let cause = match b";,\t|".iter().copied().find(fits) {
        Some(other) => format!(
            "; its fields seem to be separated by '{}'",
            other.escape_ascii()
        ),
        None if found > wanted && syntax.field == b"," => {
            "; a value with a comma in it, even a decimal comma, needs quotes".to_owned()
        }
        None if found == 1 && start == 0 && syntax.dialect == Dialect::LoadData => {
            "; IGNORE n LINES skips title rows".to_owned()
        }
        None => String::new(),
    };
    let (place, column) = (block.place(start), found.min(wanted) + 1);
    let detail = format!("at {place}, column {column}: found {found}, expected {wanted}{cause}");
    match found < wanted {
        true => error!(TooFewFields, "Too few fields {detail}"),
        false => error!(TooManyFields, "Too many fields {detail}"),
    }
}
