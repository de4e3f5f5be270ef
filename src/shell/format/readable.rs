//! The formats for people that need no column widths: reports, vertical rows and Markdown.

use shoal::ColumnKind;
use unicode_width::UnicodeWidthStr;

use super::{Heading, Layout, Row, Settings};
use crate::shell::terminal::{one_line, visible};

/// The lines of a plan or a trace, which draw their own frames.
pub struct Report;

impl Layout for Report {
    fn row(&mut self, row: &mut Row, out: &mut Vec<u8>) {
        out.extend(
            row.shown(0, ColumnKind::Report)
                .unwrap_or_default()
                .as_bytes(),
        );
        out.push(b'\n');
    }
}

/// A line for each value, as `\G` asks.
pub struct Vertical {
    labels: Vec<(String, ColumnKind)>,
    rows: u64,
}

impl Vertical {
    pub fn new(headings: Vec<Heading>, settings: Settings) -> Self {
        let width = headings
            .iter()
            .map(|heading| one_line(&heading.name).width())
            .max()
            .unwrap_or(0);
        let labels = headings.iter().map(|heading| {
            let name = one_line(&heading.name);
            let label = settings
                .column_names
                .then(|| format!("{}{name}: ", " ".repeat(width - name.width())));
            (label.unwrap_or_default(), heading.kind)
        });
        Self {
            labels: labels.collect(),
            rows: 0,
        }
    }
}

impl Layout for Vertical {
    fn row(&mut self, row: &mut Row, out: &mut Vec<u8>) {
        const STARS: &str = "***************************";
        self.rows += 1;
        out.extend(format!("{STARS} {}. row {STARS}\n", self.rows).as_bytes());
        for (column, (label, kind)) in self.labels.iter().enumerate() {
            out.extend(label.as_bytes());
            out.extend(
                row.shown(column, *kind)
                    .as_deref()
                    .unwrap_or("NULL")
                    .as_bytes(),
            );
            out.push(b'\n');
        }
    }
}

/// A table in GitHub's Markdown.
pub struct Markdown {
    headings: Vec<Heading>,
    column_names: bool,
}

impl Markdown {
    pub fn new(headings: Vec<Heading>, settings: Settings) -> Self {
        Self {
            headings,
            column_names: settings.column_names,
        }
    }
}

impl Layout for Markdown {
    fn open(&mut self, out: &mut Vec<u8>) {
        // A table has to have a heading row, even a blank one.
        for heading in &self.headings {
            markdown_cell(
                &visible(if self.column_names { &heading.name } else { "" }),
                out,
            );
        }
        out.extend(b"|\n");
        for heading in &self.headings {
            out.extend(
                if heading.kind == ColumnKind::Number {
                    "| ---: "
                } else {
                    "| --- "
                }
                .as_bytes(),
            );
        }
        out.extend(b"|\n");
    }

    fn row(&mut self, row: &mut Row, out: &mut Vec<u8>) {
        for (column, heading) in self.headings.iter().enumerate() {
            markdown_cell(
                row.shown(column, heading.kind).as_deref().unwrap_or("NULL"),
                out,
            );
        }
        out.extend(b"|\n");
    }

    /// Without a blank line, the next result would join this table.
    fn close(&mut self, out: &mut Vec<u8>) {
        out.push(b'\n');
    }

    fn empty(&mut self, out: &mut Vec<u8>) {
        self.open(out);
        self.close(out);
    }
}

/// Escapes whatever a renderer would take for markup or HTML.
fn markdown_cell(text: &str, out: &mut Vec<u8>) {
    let text = text.as_bytes();
    let is_alphanumeric = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
    out.extend(b"| ");
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'\n' => out.extend(b"<br>"),
            b'<' => out.extend(b"&lt;"),
            b'>' => out.extend(b"&gt;"),
            b'&' => out.extend(b"&amp;"),
            b'_' if at > 0 && is_alphanumeric(at - 1) && is_alphanumeric(at + 1) => out.push(byte),
            b'\\' | b'|' | b'`' | b'*' | b'_' | b'[' | b']' | b'~' | b'$' => {
                out.extend([b'\\', byte])
            }
            _ => out.push(byte),
        }
    }
    out.push(b' ');
}
