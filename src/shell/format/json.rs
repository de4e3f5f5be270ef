//! One array of row objects, with a line for each row.

use std::collections::HashSet;

use serde_json::Value;
use shoal::ColumnKind;

use super::{Heading, Layout, Row, hexadecimal};

pub struct Json {
    /// Each column's quoted key, and its kind.
    members: Vec<(String, ColumnKind)>,
    separator: &'static str,
}

impl Json {
    pub fn new(headings: Vec<Heading>) -> Self {
        // Parsers keep one value of a repeated key, so a second `id` becomes `id_N`, N being its position.
        let mut taken = HashSet::new();
        let members =
            headings
                .into_iter()
                .zip(1..)
                .map(|(Heading { mut name, kind }, position)| {
                    while !taken.insert(name.clone()) {
                        name += &format!("_{position}");
                    }
                    (Value::from(name).to_string(), kind)
                });
        Self {
            members: members.collect(),
            separator: "[\n",
        }
    }
}

impl Layout for Json {
    fn row(&mut self, row: &mut Row, out: &mut Vec<u8>) {
        out.extend(std::mem::replace(&mut self.separator, ",\n").as_bytes());
        for (column, (key, kind)) in self.members.iter().enumerate() {
            out.extend(if column == 0 { "  {" } else { ", " }.as_bytes());
            out.extend(key.as_bytes());
            out.extend(b": ");
            match (row.value(column), kind) {
                (None, _) => out.extend(b"null"),
                (Some(value), ColumnKind::Number | ColumnKind::Json) => out.extend(value),
                (Some(value), ColumnKind::Binary) => {
                    out.extend(format!("\"{}\"", hexadecimal(value)).as_bytes())
                }
                (Some(value), _) => out.extend(
                    Value::from(String::from_utf8_lossy(value))
                        .to_string()
                        .as_bytes(),
                ),
            }
        }
        out.push(b'}');
    }

    fn close(&mut self, out: &mut Vec<u8>) {
        out.extend(b"\n]\n");
    }

    fn empty(&mut self, out: &mut Vec<u8>) {
        out.extend(b"[]\n");
    }
}
