//! Prints results as text. Every format streams, so memory does not grow with the result.
//!
//! The [`Printer`] takes a statement's rows, has a [`Formatter`] turn them into text, and writes that
//! to standard output. The formatters are in these files:
//!
//! | File | Formatters |
//! |---|---|
//! | `table.rs` | framed tables, either complete or fitted to the terminal |
//! | `readable.rs` | plans and traces, vertical rows, and Markdown |
//! | `delimited.rs` | tab-separated text and CSV |
//! | `json.rs` | JSON |

mod delimited;
mod json;
mod readable;
mod table;

use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::{fmt, io};

use clap::ValueEnum;
use shoal::ColumnKind;

use super::backend::{Heading, ResultConsumer, Row, RowBatch};
use super::progress::ProgressBar;
use super::terminal;

/// The printer writes its buffer once it holds this many bytes.
const FLUSH_BYTES: usize = 64 << 10;

/// A format that `--format` and the `format` command can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Tsv,
    Csv,
    Json,
    Vertical,
    Markdown,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The user's choices about how results look.
#[derive(Clone, Copy)]
pub struct FormatSettings {
    pub format: Format,
    pub column_names: bool,
    /// Whether to leave out the escapes of TSV and CSV, and CSV's guard against formulas.
    pub raw: bool,
    /// If this is set, tables are cut down to this many rows and to the terminal's width.
    pub max_rows: Option<NonZeroUsize>,
}

/// Turns one result into the text of one format. Each method appends its text to `out`.
trait Formatter {
    /// This is called before the first row.
    fn write_header(&mut self, _out: &mut Vec<u8>) {}

    /// Returns how many rows the printer should pass over, so that they are never turned into text.
    /// `remaining` rows are left in the batch, and the answer must be less than that.
    fn skip_rows(&mut self, _remaining: usize) -> usize {
        0
    }

    fn write_row(&mut self, row: &mut Row, out: &mut Vec<u8>);

    /// This is called after the last row.
    fn write_footer(&mut self, _out: &mut Vec<u8>) {}

    /// This is called instead of all the other methods for a result with no rows.
    fn write_empty(&mut self, _out: &mut Vec<u8>) {}
}

fn new_formatter(headings: Vec<Heading>, settings: FormatSettings) -> Box<dyn Formatter> {
    let is_report = headings.len() == 1 && headings[0].kind == ColumnKind::Report;
    match settings.format {
        Format::Table if is_report => Box::new(readable::Report),
        Format::Table => match settings.max_rows {
            Some(max_rows) => Box::new(table::FittedTable::new(headings, settings, max_rows)),
            None => Box::new(table::FullTable::new(headings, settings)),
        },
        Format::Tsv | Format::Csv => Box::new(delimited::Delimited::new(headings, settings)),
        Format::Json => Box::new(json::Json::new(headings)),
        Format::Vertical => Box::new(readable::Vertical::new(headings, settings)),
        Format::Markdown => Box::new(readable::Markdown::new(headings, settings)),
    }
}

impl Row<'_> {
    /// Returns a value as people should see it, or `None` for NULL. Bytes that are not text are
    /// shown in hexadecimal, and control characters in text are escaped.
    fn display_value(&mut self, column: usize, kind: ColumnKind) -> Option<Cow<'_, str>> {
        let value = self.value(column)?;
        let Ok(text) = str::from_utf8(value) else {
            return Some(hexadecimal(value).into());
        };
        if kind == ColumnKind::Binary && text.contains(terminal::is_terminal_control) {
            return Some(hexadecimal(value).into());
        }
        Some(terminal::escape_controls(text))
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    format!("0x{}", hex::encode_upper(bytes))
}

/// Prints one statement's results on standard output.
pub struct Printer<'a> {
    settings: FormatSettings,
    /// The printer takes the bar off the screen before it writes.
    progress: &'a ProgressBar,
    /// The formatter of the current result, or `None` until a result starts.
    formatter: Option<Box<dyn Formatter>>,
    /// The number of rows in the current result so far.
    row_count: u64,
    /// The text that has not been written yet.
    buffer: Vec<u8>,
    has_written: bool,
    /// The error from a failed write. It is kept here, because a connection replaces a consumer's
    /// error with one of its own.
    write_error: Option<io::Error>,
}

impl<'a> Printer<'a> {
    pub fn new(settings: FormatSettings, progress: &'a ProgressBar) -> Self {
        Self {
            settings,
            progress,
            formatter: None,
            row_count: 0,
            buffer: Vec::new(),
            has_written: false,
            write_error: None,
        }
    }

    /// Prints the rest of a successful statement's output. Returns the number of rows in its last
    /// result, or `None` if it had no result.
    pub fn finish(mut self) -> io::Result<Option<u64>> {
        if let Some(error) = self.write_error {
            return Err(error);
        }
        if self.formatter.is_none() {
            return Ok(None);
        }
        self.end_result();
        self.flush()?;
        Ok(Some(self.row_count))
    }

    /// Ends a failed statement's output. It prints nothing, unless part of the result is already
    /// out, in which case that part is closed properly.
    pub fn abandon(self) -> io::Result<()> {
        if self.has_written {
            self.finish()?;
        }
        Ok(())
    }

    /// Adds the end of the current result, if there is one, to the buffer.
    fn end_result(&mut self) {
        let Some(mut formatter) = self.formatter.take() else {
            return;
        };
        if self.row_count == 0 {
            formatter.write_empty(&mut self.buffer);
        } else {
            formatter.write_footer(&mut self.buffer);
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.progress.stop();
        self.has_written = true;

        // The formats for programs are exact in a file or a pipe, so their formatters leave control
        // characters in. The other formatters have escaped them already.
        let is_exact = matches!(
            self.settings.format,
            Format::Tsv | Format::Csv | Format::Json
        );
        if is_exact && *terminal::STDOUT_IS_TERMINAL {
            terminal::print_escaped(&String::from_utf8_lossy(&self.buffer))?;
        } else {
            terminal::write_stdout(&self.buffer)?;
        }
        self.buffer.clear();
        Ok(())
    }
}

impl ResultConsumer for Printer<'_> {
    fn start(&mut self, headings: Vec<Heading>) -> io::Result<()> {
        self.end_result();
        self.row_count = 0;
        self.formatter = Some(new_formatter(headings, self.settings));
        Ok(())
    }

    fn consume(&mut self, batch: &dyn RowBatch) -> io::Result<()> {
        let length = batch.len();
        let mut row = Row::first_of(batch);
        while row.index < length {
            // Only a faulty server sends rows for a result with no columns, which was never
            // started.
            let Some(formatter) = &mut self.formatter else {
                break;
            };

            // Lay out the next row that the formatter wants to see.
            if self.row_count == 0 && row.index == 0 {
                formatter.write_header(&mut self.buffer);
            }
            row.index += formatter.skip_rows(length - row.index);
            formatter.write_row(&mut row, &mut self.buffer);
            row.index += 1;

            // A write that fails ends the statement.
            if self.buffer.len() >= FLUSH_BYTES
                && let Err(error) = self.flush()
            {
                let kind = error.kind();
                self.write_error = Some(error);
                return Err(kind.into());
            }
        }
        self.row_count += length as u64;
        Ok(())
    }
}
