//! Tab-separated text as the `mysql` client writes it, and CSV.

use shoal::ColumnKind;

use super::{Format, Heading, Layout, Row, Settings};

pub struct Delimited {
    headings: Vec<Heading>,
    settings: Settings,
}

impl Delimited {
    pub fn new(headings: Vec<Heading>, settings: Settings) -> Self {
        Self { headings, settings }
    }

    fn field(&self, column: usize, value: Option<&[u8]>, is_number: bool, out: &mut Vec<u8>) {
        let is_csv = self.settings.format == Format::Csv;
        if column > 0 {
            out.push(if is_csv { b',' } else { b'\t' });
        }
        match value {
            None if is_csv => {}
            None => out.extend(b"NULL"),
            Some(value) if is_number => out.extend(value),
            Some(value) if is_csv => quote(value, !self.settings.raw, out),
            Some(value) if self.settings.raw => out.extend(value),
            Some(value) => escape(value, out),
        }
    }
}

impl Layout for Delimited {
    fn open(&mut self, out: &mut Vec<u8>) {
        if self.settings.column_names {
            for (column, heading) in self.headings.iter().enumerate() {
                self.field(column, Some(heading.name.as_bytes()), false, out);
            }
            out.push(b'\n');
        }
    }

    fn row(&mut self, row: &mut Row, out: &mut Vec<u8>) {
        for (column, heading) in self.headings.iter().enumerate() {
            self.field(
                column,
                row.value(column),
                heading.kind == ColumnKind::Number,
                out,
            );
        }
        out.push(b'\n');
    }

    fn empty(&mut self, out: &mut Vec<u8>) {
        if self.settings.format == Format::Csv {
            self.open(out);
        }
    }
}

fn escape(value: &[u8], out: &mut Vec<u8>) {
    for &byte in value {
        match byte {
            0 => out.extend(b"\\0"),
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\\' => out.extend(b"\\\\"),
            _ => out.push(byte),
        }
    }
}

/// The empty string is quoted, which tells it from NULL. So is a value that a spreadsheet set to
/// semicolons or tabs would split.
fn quote(value: &[u8], guard_formulas: bool, out: &mut Vec<u8>) {
    let is_formula =
        guard_formulas && matches!(value.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..]);
    let is_quoted = value.is_empty() || value.iter().any(|byte| b",;\"\t\r\n".contains(byte));
    out.extend(is_quoted.then_some(b'"'));
    out.extend(is_formula.then_some(b'\''));
    for part in value.split_inclusive(|&byte| byte == b'"') {
        out.extend(part);
        out.extend(part.ends_with(b"\"").then_some(b'"'));
    }
    out.extend(is_quoted.then_some(b'"'));
}
