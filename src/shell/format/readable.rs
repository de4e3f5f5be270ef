//! The formatters for people that need no column widths: reports, vertical rows and Markdown.

use shoal::ColumnKind;
use unicode_width::UnicodeWidthStr;

use super::{FormatSettings, Formatter, Heading, Row};
use crate::shell::terminal::{escape_controls, one_line};

/// The formatter for a plan or a trace. Its rows are lines of text that draw their own frames.
pub struct Report;

impl Formatter for Report {
    fn write_row(&mut self, row: &mut Row, out: &mut Vec<u8>) {
        if let Some(line) = row.display_value(0, ColumnKind::Report) {
            out.extend(line.as_bytes());
        }
        out.push(b'\n');
    }
}

/// The formatter that `\G` asks for, which puts each value on a line of its own.
pub struct Vertical {
    fields: Vec<VerticalField>,
    rows_written: u64,
}

struct VerticalField {
    /// The column's name, right-aligned and followed by `: `. It is empty if names are turned off.
    label: String,
    kind: ColumnKind,
}

impl Vertical {
    pub fn new(headings: Vec<Heading>, settings: FormatSettings) -> Self {
        let widths = headings
            .iter()
            .map(|heading| one_line(&heading.name).width());
        let widest = widths.max().unwrap_or(0);

        let mut fields = Vec::new();
        for Heading { name, kind } in headings {
            let label = if settings.column_names {
                let name = one_line(&name);
                format!("{}{name}: ", " ".repeat(widest - name.width()))
            } else {
                String::new()
            };
            fields.push(VerticalField { label, kind });
        }
        Self {
            fields,
            rows_written: 0,
        }
    }
}

impl Formatter for Vertical {
    fn write_row(&mut self, row: &mut Row, out: &mut Vec<u8>) {
        const STARS: &str = "***************************";
        self.rows_written += 1;
        out.extend(format!("{STARS} {}. row {STARS}\n", self.rows_written).as_bytes());
        for (column, field) in self.fields.iter().enumerate() {
            let value = row.display_value(column, field.kind);
            out.extend(field.label.as_bytes());
            out.extend(value.as_deref().unwrap_or("NULL").as_bytes());
            out.push(b'\n');
        }
    }
}

/// The formatter for a table in GitHub's Markdown.
pub struct Markdown {
    headings: Vec<Heading>,
    column_names: bool,
}

impl Markdown {
    pub fn new(headings: Vec<Heading>, settings: FormatSettings) -> Self {
        Self {
            headings,
            column_names: settings.column_names,
        }
    }
}

impl Formatter for Markdown {
    fn write_header(&mut self, out: &mut Vec<u8>) {
        // A Markdown table has to have a header row, even a blank one.
        for heading in &self.headings {
            let name = if self.column_names { &heading.name } else { "" };
            write_markdown_cell(&escape_controls(name), out);
        }
        out.extend(b"|\n");

        // The row of dashes aligns numbers to the right.
        for heading in &self.headings {
            if heading.kind == ColumnKind::Number {
                out.extend(b"| ---: ");
            } else {
                out.extend(b"| --- ");
            }
        }
        out.extend(b"|\n");
    }

    fn write_row(&mut self, row: &mut Row, out: &mut Vec<u8>) {
        for (column, heading) in self.headings.iter().enumerate() {
            let value = row.display_value(column, heading.kind);
            write_markdown_cell(value.as_deref().unwrap_or("NULL"), out);
        }
        out.extend(b"|\n");
    }

    /// Without a blank line, the next result would become part of this table.
    fn write_footer(&mut self, out: &mut Vec<u8>) {
        out.push(b'\n');
    }

    fn write_empty(&mut self, out: &mut Vec<u8>) {
        self.write_header(out);
        self.write_footer(out);
    }
}

/// Writes a cell, and escapes whatever a renderer would take for markup or HTML.
fn write_markdown_cell(text: &str, out: &mut Vec<u8>) {
    let text = text.as_bytes();
    out.extend(b"| ");
    for (offset, &byte) in text.iter().enumerate() {
        match byte {
            b'\n' => out.extend(b"<br>"),
            b'<' => out.extend(b"&lt;"),
            b'>' => out.extend(b"&gt;"),
            b'&' => out.extend(b"&amp;"),
            // An underscore inside a word, as in `order_id`, does not start emphasis.
            b'_' if is_inside_word(text, offset) => out.push(byte),
            b'\\' | b'|' | b'`' | b'*' | b'_' | b'[' | b']' | b'~' | b'$' => {
                out.extend([b'\\', byte])
            }
            _ => out.push(byte),
        }
    }
    out.push(b' ');
}

/// Whether the byte at `offset` has an ASCII letter or digit on both sides.
fn is_inside_word(text: &[u8], offset: usize) -> bool {
    offset > 0
        && text[offset - 1].is_ascii_alphanumeric()
        && text.get(offset + 1).is_some_and(u8::is_ascii_alphanumeric)
}
