//! The JSON formatter, which prints a result as an array of objects with one line for each row.

use std::collections::HashSet;

use serde_json::Value;
use shoal::ColumnKind;

use super::{Formatter, Heading, Row, hexadecimal};

pub struct Json {
    members: Vec<Member>,
    /// The text that goes before the next row. Before the first row it opens the array.
    row_separator: &'static str,
}

/// A column as a member of each row's object.
struct Member {
    /// The key as a JSON string, with its quotes.
    quoted_key: String,
    kind: ColumnKind,
}

impl Json {
    pub fn new(headings: Vec<Heading>) -> Self {
        let mut used_keys = HashSet::new();
        let mut members = Vec::new();
        for (index, heading) in headings.into_iter().enumerate() {
            // Parsers keep only one value of a repeated key, so a repeat gets its column's
            // position: a second `id` in the third column becomes `id_3`.
            let mut key = heading.name;
            while used_keys.contains(&key) {
                key += &format!("_{}", index + 1);
            }
            used_keys.insert(key.clone());
            members.push(Member {
                quoted_key: Value::from(key).to_string(),
                kind: heading.kind,
            });
        }
        Self {
            members,
            row_separator: "[\n",
        }
    }
}

impl Formatter for Json {
    fn write_row(&mut self, row: &mut Row, out: &mut Vec<u8>) {
        out.extend(self.row_separator.as_bytes());
        self.row_separator = ",\n";
        for (column, member) in self.members.iter().enumerate() {
            let separator = if column == 0 { "  {" } else { ", " };
            out.extend(separator.as_bytes());
            out.extend(member.quoted_key.as_bytes());
            out.extend(b": ");
            match row.value(column) {
                Some(value) => write_value(value, member.kind, out),
                None => out.extend(b"null"),
            }
        }
        out.push(b'}');
    }

    fn write_footer(&mut self, out: &mut Vec<u8>) {
        out.extend(b"\n]\n");
    }

    fn write_empty(&mut self, out: &mut Vec<u8>) {
        out.extend(b"[]\n");
    }
}

fn write_value(value: &[u8], kind: ColumnKind, out: &mut Vec<u8>) {
    match kind {
        ColumnKind::Number | ColumnKind::Json => out.extend(value),
        ColumnKind::Binary => out.extend(format!("\"{}\"", hexadecimal(value)).as_bytes()),
        _ => {
            let string = Value::from(String::from_utf8_lossy(value));
            out.extend(string.to_string().as_bytes());
        }
    }
}
