//! Reads the rows of a query's result, as a client or a spreadsheet has saved it.
//!
//! `header.rs` finds the row of column names, which tells how the other rows are laid out.

mod header;

use std::borrow::Cow;
use std::io::{BufRead, Read};

use memchr::{memchr_iter, memmem};

use super::collector::Collector;
use super::lines::{Lines, append_line};
use super::notes::Remark;
use super::{at_line, cannot_read};
use crate::error::{Result, error};
use header::{Layout, is_border, is_row_marker, split_label};

pub use header::{Header, HeaderSearch, View};

/// The most bytes in a row of CSV. A longer one most likely has a quotation mark that is never closed.
const MAX_CSV_ROW_BYTES: u64 = 16 << 20;

/// A row that has a cell for each column.
pub struct Row<'a> {
    cells: Vec<Cow<'a, [u8]>>,
    /// The line on which it starts.
    pub line: usize,
}

impl Row<'_> {
    /// Returns a cell, or `None` if the export lacks the column or the cell is empty or NULL.
    pub fn bytes(&self, column: Option<usize>) -> Option<&[u8]> {
        let cell = self.cells[column?].trim_ascii();
        let nulls: [&[u8]; 5] = [b"", b"NULL", b"\\N", b"(NULL)", b"[NULL]"];
        if nulls.iter().any(|null| cell.eq_ignore_ascii_case(null)) {
            return None;
        }
        Some(cell)
    }

    pub fn text(&self, column: Option<usize>) -> Option<Cow<'_, str>> {
        self.bytes(column).map(String::from_utf8_lossy)
    }
}

/// Calls `take` for each row below the header. Those with too few or too many cells get a note.
pub fn for_each_row(
    input: &mut dyn BufRead,
    header: &Header,
    collector: &mut Collector,
    mut take: impl FnMut(&Row, &mut Collector) -> Result<()>,
) -> Result<()> {
    let name = collector.name.clone();
    let mut lines = Lines::new(input, &name);
    for _ in 0..header.line {
        lines.next()?;
    }

    let take = &mut |row: Row| {
        let is_blank = row.cells.iter().all(|cell| cell.trim_ascii().is_empty());
        let is_count = matches!(&row.cells[..], [only] if is_footer(only));
        if is_blank || is_count || header.is_repeated_by(&row.cells) {
            return Ok(());
        }
        if row.cells.len() != header.width() {
            collector.remark(Remark::BadRow, row.line);
            return Ok(());
        }
        take(&row, collector).map_err(|error| at_line(error, &name, row.line))
    };
    match &header.layout {
        Layout::Batch => read_batch(lines, take),
        Layout::Csv { delimiter } => read_csv(input, *delimiter, header.line, &name, take),
        Layout::Boxed { border } => read_boxed(lines, header, border, take),
        Layout::Vertical { colon } => read_vertical(lines, header, *colon, take),
    }
}

type Take<'a> = &'a mut dyn FnMut(Row) -> Result<()>;

/// Whether it is a line such as `12 rows in set (0.01 sec)`.
fn is_footer(line: &[u8]) -> bool {
    let digits = line.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let rest = &line[digits..];
    digits > 0 && (rest.starts_with(b" rows in set") || rest.starts_with(b" row in set"))
}

fn read_batch(mut lines: Lines, take: Take) -> Result<()> {
    while let Some(line) = lines.next()? {
        let cells = line.text.split(|&byte| byte == b'\t');
        take(Row {
            cells: cells.map(unescape).collect(),
            line: line.number,
        })?;
    }
    Ok(())
}

/// Undoes the escapes of `mysql -B`, and the quotation marks that a spreadsheet may have added.
fn unescape(cell: &[u8]) -> Cow<'_, [u8]> {
    let inside = cell
        .strip_prefix(b"\"")
        .and_then(|it| it.strip_suffix(b"\""));
    if inside.is_none() && !cell.contains(&b'\\') {
        return Cow::Borrowed(cell);
    }

    let mut rest = inside.unwrap_or(cell);
    let mut value = Vec::with_capacity(rest.len());
    while !rest.is_empty() {
        let (byte, length) = match rest {
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'0', ..] => (0, 2),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'"', b'"', ..] if inside.is_some() => (b'"', 2),
            _ => (rest[0], 1),
        };
        value.push(byte);
        rest = &rest[length..];
    }
    Cow::Owned(value)
}

fn read_csv(
    input: &mut dyn BufRead,
    delimiter: u8,
    lines_above: usize,
    name: &str,
    take: Take,
) -> Result<()> {
    // Only LF ends a row, and the CR before it is trimmed with the last cell. That, and an LF after the
    // last row, keep the reader's count of lines in step with its rows.
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .terminator(csv::Terminator::Any(b'\n'))
        .has_headers(false)
        .flexible(true)
        .from_reader(input.chain(&b"\n"[..]).take(MAX_CSV_ROW_BYTES));

    let mut record = csv::ByteRecord::new();
    loop {
        reader.get_mut().set_limit(MAX_CSV_ROW_BYTES);
        let read = reader.read_byte_record(&mut record);
        if !read.map_err(|cause| cannot_read(name, cause.into()))? {
            return Ok(());
        }

        // Count back from the row's end, because the reader passes over empty lines before its start.
        let lines_in_row = 1 + memchr_iter(b'\n', record.as_slice()).count();
        let line = lines_above + (reader.position().line() as usize).saturating_sub(lines_in_row);
        if reader.get_ref().limit() == 0 {
            let limit = MAX_CSV_ROW_BYTES >> 20;
            let error = error!(BadFile, "A row may hold at most {limit} MiB");
            return Err(at_line(error, name, line + 1));
        }
        take(Row {
            cells: record.iter().map(Cow::Borrowed).collect(),
            line,
        })?;
    }
}

/// Reads the client's table, in which a cell may have line feeds and bars of its own.
fn read_boxed(mut lines: Lines, header: &Header, border: &[u8], take: Take) -> Result<()> {
    let mut text = Vec::new();
    let mut first_line = 0;
    let mut separators = 0;
    while let Some(line) = lines.next()? {
        if text.is_empty() {
            if !line.text.starts_with(b"|") {
                continue;
            }
            text.extend_from_slice(line.text);
            first_line = line.number;
            separators = 0;
        } else if !is_border(line.text) {
            append_line(&mut text, line.text);
        }

        separators += memmem::find_iter(line.text, " | ").count();
        let is_whole = separators + 1 >= header.width() && line.text.ends_with(b" |");
        if is_whole || is_border(line.text) {
            take(Row {
                cells: split_boxed(&text, header, border),
                line: first_line,
            })?;
            text.clear();
        }
    }

    // The file may end inside a row.
    if !text.is_empty() {
        take(Row {
            cells: split_boxed(&text, header, border),
            line: first_line,
        })?;
    }
    Ok(())
}

fn split_boxed<'a>(row: &'a [u8], header: &Header, border: &[u8]) -> Vec<Cow<'a, [u8]>> {
    // The bars are under the border's corners, unless the row has characters of several bytes.
    let mut bars: Vec<usize> = memchr_iter(b'+', border).collect();
    if row.len() != border.len() || bars.iter().any(|&bar| row[bar] != b'|') {
        let is_spaced = |&bar: &usize| {
            (bar == 0 || row[bar - 1] == b' ') && row.get(bar + 1).is_none_or(|&next| next == b' ')
        };
        bars = memchr_iter(b'|', row).filter(is_spaced).collect();

        // Any bars too many are then taken to be part of the SQL.
        let excess = bars.len().saturating_sub(header.width() + 1);
        let first_inside = header.sql_column() + 1;
        if excess > 0 {
            bars.drain(first_inside..first_inside + excess);
        }
    }
    let cell = |ends: &[usize]| Cow::Borrowed(&row[ends[0] + 1..ends[1]]);
    bars.windows(2).map(cell).collect()
}

/// Reads what `\G` prints. A line that does not start the next cell continues the one before.
fn read_vertical(mut lines: Lines, header: &Header, colon: usize, take: Take) -> Result<()> {
    let mut cells: Vec<Vec<u8>> = Vec::new();
    let mut first_line = header.line;
    let mut is_in_row = true;
    loop {
        let line = lines.next()?;
        if let Some(line) = &line
            && !is_row_marker(line.text)
        {
            is_in_row &= !is_footer(line.text);
            match (split_label(line.text, colon), cells.len()) {
                _ if !is_in_row => {}
                (Some((label, value)), next) if header.has_at(next, label) => {
                    cells.push(value.to_vec());
                }
                (_, 0) => {}
                (_, next) => append_line(&mut cells[next - 1], line.text),
            }
            continue;
        }

        take(Row {
            cells: cells.drain(..).map(Cow::Owned).collect(),
            line: first_line,
        })?;
        let Some(marker) = line else {
            return Ok(());
        };
        first_line = marker.number;
        is_in_row = true;
    }
}
