//! Turns a table's rows into INSERT statements that give back exactly the same values.

use anyhow::Result;
use itertools::Itertools;

use super::schema::{Table, TableColumn};
use crate::shell::backend::{Connection, Row};
use crate::shell::token::quote_name;

/// The condition that every row meets.
pub const ALL_ROWS: &str = "TRUE";

/// An INSERT is at most about this long, unless it has only one row. Servers accept 16 MiB or more
/// by default.
const INSERT_BYTES: usize = 512 << 10;

/// The kind of literal in which a column's values are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// A number as the server prints it, such as `1.50`.
    Exact,
    /// A floating-point number with an exponent, such as `1.5e0`.
    Approximate,
    /// A BIT value as an unsigned integer.
    Bits,
    /// A hexadecimal literal, such as `x'ff00'`.
    Bytes,
    /// A quoted string.
    Text,
}

impl Notation {
    /// Chooses the notation for a type as SHOW COLUMNS prints it, such as `int(10) unsigned`.
    pub fn for_type(column_type: &str) -> Self {
        let name_end = column_type.find(['(', ' ']).unwrap_or(column_type.len());
        match &column_type[..name_end] {
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "decimal" => Self::Exact,
            // With a scale, as in `float(7,2)`, a value prints the digits that it was given. More
            // digits could put it out of the column's range.
            "float" | "double" if column_type.contains(',') => Self::Exact,
            "float" | "double" => Self::Approximate,
            "bit" => Self::Bits,
            name if name.ends_with("binary") || name.ends_with("blob") => Self::Bytes,
            _ => Self::Text,
        }
    }

    /// Appends the literal for a value. Bytes that are not UTF-8 are always written in hexadecimal.
    fn write_literal(self, value: &[u8], out: &mut String) {
        match (self, str::from_utf8(value)) {
            (Self::Bytes, _) | (_, Err(_)) => out.extend(["x'", &hex::encode(value), "'"]),
            (Self::Exact | Self::Bits, Ok(number)) => out.push_str(number),
            (Self::Approximate, Ok(number)) => {
                // Without an exponent it would be read as a DECIMAL, which has no -0.
                out.push_str(number);
                if !number.contains('e') {
                    out.push_str("e0");
                }
            }
            (Self::Text, Ok(text)) => write_string_literal(text, out),
        }
    }
}

/// Returns `text` as a quoted SQL string.
pub fn string_literal(text: &str) -> String {
    let mut literal = String::new();
    write_string_literal(text, &mut literal);
    literal
}

fn write_string_literal(text: &str, out: &mut String) {
    out.push('\'');
    for c in text.chars() {
        match c {
            '\'' => out.push_str("''"),
            '\\' => out.push_str("\\\\"),
            '\0' => out.push_str("\\0"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\x1a' => out.push_str("\\Z"),
            c => out.push(c),
        }
    }
    out.push('\'');
}

/// Streams the rows that meet `condition` as INSERT statements, and returns the number of rows.
///
/// `emit` is called with each statement and with the number of rows read so far.
pub fn read_as_inserts(
    source: &mut dyn Connection,
    table: &Table,
    condition: &str,
    mut emit: impl FnMut(&str, u64) -> Result<()>,
) -> Result<u64> {
    // Generated columns cannot be inserted. The target computes them again.
    let columns: Vec<&TableColumn> = table
        .columns
        .iter()
        .filter(|column| !column.is_generated)
        .collect();
    let names = columns
        .iter()
        .map(|column| quote_name(&column.name))
        .join(", ");
    let insert_start = format!("INSERT INTO {} ({names}) VALUES", quote_name(&table.name));
    let query = select_statement(table, &columns, condition);

    // Add rows to a statement until the next one would not fit, and then start another.
    let mut statement = String::new();
    let mut row_text = String::new();
    let mut row_count = 0;
    source.visit_rows(&query, |row| {
        row_text.clear();
        write_row(row, &columns, &mut row_text);
        if !statement.is_empty() && statement.len() + row_text.len() > INSERT_BYTES {
            emit(&statement, row_count)?;
            statement.clear();
        }

        if statement.is_empty() {
            statement.push_str(&insert_start);
        } else {
            statement.push(',');
        }
        statement.push_str(&row_text);
        row_count += 1;
        Ok(())
    })?;

    if !statement.is_empty() {
        emit(&statement, row_count)?;
    }
    Ok(row_count)
}

/// Returns the query that reads `columns` in the forms that their notations expect.
fn select_statement(table: &Table, columns: &[&TableColumn], condition: &str) -> String {
    // A table may have only generated columns, but a SELECT list cannot be empty.
    let select_list = if columns.is_empty() {
        "1".into()
    } else {
        columns
            .iter()
            .map(|column| select_expression(column))
            .join(", ")
    };
    let table = &table.qualified_name;
    format!("SELECT {select_list} FROM {table} WHERE {condition}")
}

fn select_expression(column: &TableColumn) -> String {
    let name = quote_name(&column.name);
    match column.notation {
        // A FLOAT prints only six digits, but as a DOUBLE it prints them all.
        Notation::Approximate => format!("{name} * 1e0"),
        Notation::Bits => format!("CAST({name} AS UNSIGNED)"),
        Notation::Exact | Notation::Bytes | Notation::Text => name,
    }
}

/// Appends a row's values in parentheses, on a new line.
fn write_row(row: &mut Row, columns: &[&TableColumn], out: &mut String) {
    out.push_str("\n(");
    for (index, column) in columns.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        match row.value(index) {
            Some(value) => column.notation.write_literal(value, out),
            None => out.push_str("NULL"),
        }
    }
    out.push(')');
}

/// Counts the rows that meet `condition`.
pub fn count(source: &mut dyn Connection, table: &Table, condition: &str) -> Result<u64> {
    let table = &table.qualified_name;
    let rows = source.query_text(&format!("SELECT COUNT(*) FROM {table} WHERE {condition}"))?;
    // If a server answers with no row, the empty text fails to parse and becomes the error.
    let count = rows.first().map_or("", |[count]| count);
    Ok(count.parse()?)
}
