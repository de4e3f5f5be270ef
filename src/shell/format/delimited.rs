//! The formatters with one line for each row: tab-separated text as the `mysql` client writes it, and
//! CSV.

use shoal::ColumnKind;

use super::{Format, FormatSettings, Formatter, Heading, Row};

/// The formatter for both TSV and CSV.
pub struct Delimited {
    headings: Vec<Heading>,
    settings: FormatSettings,
}

impl Delimited {
    pub fn new(headings: Vec<Heading>, settings: FormatSettings) -> Self {
        Self { headings, settings }
    }

    fn is_csv(&self) -> bool {
        self.settings.format == Format::Csv
    }

    /// Writes one field, after a separator unless it is the first. A `value` of `None` is NULL.
    fn write_field(
        &self,
        column: usize,
        value: Option<&[u8]>,
        kind: ColumnKind,
        out: &mut Vec<u8>,
    ) {
        if column > 0 {
            out.push(if self.is_csv() { b',' } else { b'\t' });
        }

        // In CSV, NULL is an empty field.
        let Some(value) = value else {
            if !self.is_csv() {
                out.extend(b"NULL");
            }
            return;
        };

        // A number needs no escapes, and its minus sign must not be taken for a formula.
        if kind == ColumnKind::Number {
            out.extend(value);
        } else if self.is_csv() && kind == ColumnKind::Binary && !self.settings.raw {
            self.write_csv_text(&escape_bytes(value), out);
        } else if self.is_csv() {
            self.write_csv_text(value, out);
        } else if self.settings.raw {
            out.extend(value);
        } else {
            write_tsv_text(value, out);
        }
    }

    fn write_csv_text(&self, value: &[u8], out: &mut Vec<u8>) {
        // The empty string and `\N` are quoted to tell them from NULL. Semicolons and tabs are quoted
        // because a spreadsheet may be set to split at them.
        let needs_quotes =
            matches!(value, b"" | b"\\N") || value.iter().any(|byte| b",;\"\t\r\n".contains(byte));
        if needs_quotes {
            out.push(b'"');
        }

        // A leading apostrophe keeps a spreadsheet from running the value (CSV injection).
        if !self.settings.raw && looks_like_formula(value) {
            out.push(b'\'');
        }

        // Each quote inside the value is doubled.
        for part in value.split_inclusive(|&byte| byte == b'"') {
            out.extend(part);
            if part.ends_with(b"\"") {
                out.push(b'"');
            }
        }
        if needs_quotes {
            out.push(b'"');
        }
    }
}

impl Formatter for Delimited {
    fn write_header(&mut self, out: &mut Vec<u8>) {
        if !self.settings.column_names {
            return;
        }
        for (column, heading) in self.headings.iter().enumerate() {
            self.write_field(column, Some(heading.name.as_bytes()), ColumnKind::Text, out);
        }
        out.push(b'\n');
    }

    fn write_row(&mut self, row: &mut Row, out: &mut Vec<u8>) {
        for (column, heading) in self.headings.iter().enumerate() {
            let value = if self.is_csv() {
                row.lossless_value(column)
            } else {
                row.value(column)
            };
            self.write_field(column, value, heading.kind, out);
        }
        out.push(b'\n');
    }

    /// CSV keeps its header. TSV prints nothing, as the `mysql` client does.
    fn write_empty(&mut self, out: &mut Vec<u8>) {
        if self.is_csv() {
            self.write_header(out);
        }
    }
}

fn looks_like_formula(value: &[u8]) -> bool {
    matches!(value.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..])
}

/// Writes a binary value as text, with `\xHH` for each byte that is not printable ASCII, as DuckDB does.
/// The start of a formula is escaped too, so that the value needs no apostrophe before it.
fn escape_bytes(value: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(value.len());
    for (position, &byte) in value.iter().enumerate() {
        let is_plain = matches!(byte, b' '..=b'~') && byte != b'\\';
        if is_plain && !(position == 0 && looks_like_formula(value)) {
            text.push(byte);
        } else {
            text.extend(format!("\\x{byte:02X}").bytes());
        }
    }
    text
}

fn write_tsv_text(value: &[u8], out: &mut Vec<u8>) {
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
