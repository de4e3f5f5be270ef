//! Fits a table's VARCHAR columns to OceanBase's limits on the width of a row and of a key.
//!
//! OceanBase adds up the declared lengths of strings, whatever the rows hold. shoal has no such
//! limits. Only declarations change here, since every kind of string is stored alike.

use super::{Table, TableSchema};
use crate::storage::{Key, KeyColumn};
use crate::types::{Collation, TextForm, TextType, Type};

const MAX_ROW_BYTES: usize = 1536 << 10;
const MAX_KEY_BYTES: usize = 16 << 10;

/// No column is shortened to fewer bytes than this.
const MIN_CAP_BYTES: usize = 256;

/// What a TEXT, BLOB or JSON column counts for at most, which is a little over the 8 KiB of it
/// that a row may hold.
const LARGE_OBJECT_BYTES: usize = 8288;

/// Changes the VARCHAR and VARBINARY columns at `adjustable` until the row fits, and returns
/// whether it does. The longest are halved, unless their values need the room. Those become
/// LONGTEXT or LONGBLOB.
pub fn fit_row(schema: &mut TableSchema, table: &Table, adjustable: &[usize]) -> bool {
    let mut cap = MAX_ROW_BYTES.next_power_of_two();
    while row_bytes(schema) > MAX_ROW_BYTES {
        cap /= 2;
        if cap < MIN_CAP_BYTES {
            return false;
        }
        for &position in adjustable {
            let is_within_cap = narrow(schema, table, position, cap);
            if !is_within_cap
                && may_be_large_object(schema, position)
                && let Type::Text(text) = &mut schema.columns[position].ty
            {
                text.form = TextForm::Lob;
                text.length = TextType::NO_LENGTH;
            }
        }
    }
    true
}

/// Halves the longest VARCHAR and VARBINARY columns of `key` until it fits, if their values allow
/// that. Returns whether it fits.
pub fn fit_key(schema: &mut TableSchema, table: &Table, key: &Key) -> bool {
    let mut cap = MAX_KEY_BYTES;
    while !key_fits(schema, key) {
        if cap < MIN_CAP_BYTES {
            return false;
        }
        for column in key.iter().filter(|column| column.prefix.is_none()) {
            narrow(schema, table, column.position, cap);
        }
        cap /= 2;
    }
    true
}

pub fn key_fits(schema: &TableSchema, key: &Key) -> bool {
    let column_bytes =
        |column: &KeyColumn| match (schema.columns[column.position].ty, column.prefix) {
            (Type::Text(text), Some(prefix)) => prefix * character_bytes(text),
            (ty @ Type::Text(_), None) => declared_bytes(ty),
            _ => 0,
        };
    key.iter().map(column_bytes).sum::<usize>() <= MAX_KEY_BYTES
}

/// Shortens a VARCHAR or VARBINARY to `cap` bytes. Returns false if it has a value that might not
/// fit then. A column of another type is left alone.
fn narrow(schema: &mut TableSchema, table: &Table, position: usize, cap: usize) -> bool {
    let Type::Text(text) = &mut schema.columns[position].ty else {
        return true;
    };
    let length = cap / character_bytes(*text);
    if text.form != TextForm::Varying || text.length as usize <= length {
        return true;
    }
    if has_longer_value(table, position, length) {
        return false;
    }
    text.length = length as u32;
    true
}

/// Whether a string column has a value of more than `bytes` bytes.
fn has_longer_value(table: &Table, position: usize, bytes: usize) -> bool {
    let partitions = table.partitions.iter();
    partitions
        .flat_map(|partition| &partition.segments)
        .any(|segment| {
            let values = segment.chunk.column(position);
            let is_present = |&row: &usize| segment.is_live(row as u32) && !values.is_null(row);
            (0..values.len())
                .filter(is_present)
                .any(|row| values.bytes(row).len() > bytes)
        })
}

/// A large object cannot be in a key, or decide a row's partition.
fn may_be_large_object(schema: &TableSchema, position: usize) -> bool {
    let mut key_columns = schema.indexes.iter().flat_map(|index| &index.columns);
    !key_columns.any(|column| column.position == position)
        && !schema.scheme.columns.contains(&position)
}

fn row_bytes(schema: &TableSchema) -> usize {
    let columns = schema.columns.iter();
    columns.map(|column| declared_bytes(column.ty)).sum()
}

/// Returns what a column counts for in the width of a row. Numbers and times count for nothing.
fn declared_bytes(ty: Type) -> usize {
    match ty {
        Type::Text(text) if text.form == TextForm::Lob => {
            LARGE_OBJECT_BYTES.min(text.length as usize * character_bytes(text))
        }
        Type::Text(text) => text.length as usize * character_bytes(text),
        Type::Json => LARGE_OBJECT_BYTES,
        Type::Enum(_) | Type::Set(_) => size_of::<u64>(),
        _ => 0,
    }
}

/// Returns the most bytes in one of a type's characters.
fn character_bytes(text: TextType) -> usize {
    if text.collation == Collation::Binary {
        1
    } else {
        4
    }
}
