//! A table's rows as INSERT statements that give back exactly the same values.

use anyhow::Result;
use itertools::Itertools;

use super::schema::{Column, Table};
use crate::shell::backend::Session;
use crate::shell::token::quote_name;

/// A statement ends with the row that takes it past this. Servers accept 16 MiB or more by default.
const STATEMENT_BYTES: usize = 512 << 10;

/// How a column's values are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Exact,
    Approximate,
    Bits,
    Bytes,
    Text,
}

impl Notation {
    /// For a type as SHOW COLUMNS gives it.
    pub fn of(ty: &str) -> Self {
        match ty.split(['(', ' ']).next().unwrap_or_default() {
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "decimal" => Self::Exact,
            // With a stated scale it prints the digits that it was given, and more may be out of range.
            "float" | "double" if ty.contains(',') => Self::Exact,
            "float" | "double" => Self::Approximate,
            "bit" => Self::Bits,
            name if name.ends_with("binary") || name.ends_with("blob") => Self::Bytes,
            _ => Self::Text,
        }
    }

    fn write(self, value: &[u8], out: &mut String) {
        match (self, str::from_utf8(value)) {
            (Self::Exact | Self::Bits, Ok(number)) => *out += number,
            // Without an exponent it would be read as a decimal, which has no -0.
            (Self::Approximate, Ok(number)) => {
                out.extend([number, if number.contains('e') { "" } else { "e0" }])
            }
            (Self::Text, Ok(text)) => write_string(text, out),
            _ => out.extend(["x'", &hex::encode(value), "'"]),
        }
    }
}

/// `text` as a string literal.
pub fn literal(text: &str) -> String {
    let mut quoted = String::new();
    write_string(text, &mut quoted);
    quoted
}

fn write_string(text: &str, out: &mut String) {
    out.push('\'');
    for c in text.chars() {
        match c {
            '\'' => *out += "''",
            '\\' => *out += "\\\\",
            '\0' => *out += "\\0",
            '\n' => *out += "\\n",
            '\r' => *out += "\\r",
            '\x1a' => *out += "\\Z",
            c => out.push(c),
        }
    }
    out.push('\'');
}

/// What to select for a column. A FLOAT prints only six digits, but as a DOUBLE it prints them all.
fn selected(column: &Column) -> String {
    let name = quote_name(&column.name);
    match column.notation {
        Notation::Approximate => format!("{name} * 1e0"),
        Notation::Bits => format!("CAST({name} AS UNSIGNED)"),
        _ => name,
    }
}

/// Streams the rows that meet `condition`. `take` gets each statement, and the count of rows so far.
pub fn read(
    session: &mut dyn Session,
    table: &Table,
    condition: &str,
    mut take: impl FnMut(&str, u64) -> Result<()>,
) -> Result<u64> {
    let columns = table
        .columns
        .iter()
        .filter(|column| !column.is_generated)
        .collect_vec();
    let names = columns
        .iter()
        .map(|column| quote_name(&column.name))
        .join(", ");
    let opening = format!("INSERT INTO {} ({names}) VALUES", quote_name(&table.name));
    let values = columns.iter().map(|column| selected(column)).join(", ");
    let values = if values.is_empty() { "1" } else { &values };
    let (mut statement, mut count) = (String::new(), 0);
    session.each_row(
        &format!("SELECT {values} FROM {} WHERE {condition}", table.path),
        |row| {
            statement.extend([if statement.is_empty() { &opening } else { "," }, "\n("]);
            for (at, column) in columns.iter().enumerate() {
                statement.extend((at > 0).then_some(','));
                match row.value(at) {
                    Some(value) => column.notation.write(value, &mut statement),
                    None => statement += "NULL",
                }
            }
            statement.push(')');
            count += 1;
            if statement.len() >= STATEMENT_BYTES {
                take(&statement, count)?;
                statement.clear();
            }
            Ok(())
        },
    )?;
    if !statement.is_empty() {
        take(&statement, count)?;
    }
    Ok(count)
}

pub fn count(session: &mut dyn Session, table: &Table, condition: &str) -> Result<u64> {
    let counted = session.texts(&format!(
        "SELECT COUNT(*) FROM {} WHERE {condition}",
        table.path
    ))?;
    Ok(counted.first().map_or("", |[count]| count).parse()?)
}
