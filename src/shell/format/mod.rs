//! Results as text. Every format streams, so memory does not grow with the result.

mod delimited;
mod json;
mod readable;
mod table;

use std::borrow::Cow;
use std::{fmt, io};

use clap::ValueEnum;
use shoal::ColumnKind;

use super::backend::{Heading, Row, Rows, Sink};
use super::progress::ProgressBar;
use super::terminal;

/// Output is written once this many bytes wait.
const WRITE_SIZE: usize = 64 << 10;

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

#[derive(Clone, Copy)]
pub struct Settings {
    pub format: Format,
    pub column_names: bool,
    pub raw: bool,
    /// Tables are cut down to this many rows and to the terminal's width; 0 leaves them whole.
    pub max_rows: usize,
}

/// One format's way with one result.
trait Layout {
    /// Called before the first row.
    fn open(&mut self, _out: &mut Vec<u8>) {}

    fn row(&mut self, row: &mut Row, out: &mut Vec<u8>);

    /// How many rows to pass over unseen, when `ahead` more are known to come.
    fn skip(&mut self, _ahead: usize) -> usize {
        0
    }

    /// Called after the last row.
    fn close(&mut self, _out: &mut Vec<u8>) {}

    /// Called instead of all the rest, for a result with no rows.
    fn empty(&mut self, _out: &mut Vec<u8>) {}
}

impl Row<'_> {
    /// A value for people to read: bytes that are not text are in hexadecimal, and nothing drives a terminal.
    fn shown(&mut self, column: usize, kind: ColumnKind) -> Option<Cow<'_, str>> {
        let value = self.value(column)?;
        Some(match str::from_utf8(value) {
            Ok(text) if kind != ColumnKind::Binary || !text.contains(terminal::is_unruly) => {
                terminal::visible(text)
            }
            _ => hexadecimal(value).into(),
        })
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    format!("0x{}", hex::encode_upper(bytes))
}

/// Prints one statement's result on standard output.
pub struct Printer<'a> {
    settings: Settings,
    progress: &'a ProgressBar,
    layout: Option<Box<dyn Layout>>,
    rows: u64,
    waiting: Vec<u8>,
    has_written: bool,
    /// A session turns a sink's error into its own; this keeps the cause.
    failure: Option<io::Error>,
}

impl<'a> Printer<'a> {
    pub fn new(settings: Settings, progress: &'a ProgressBar) -> Self {
        Self {
            settings,
            progress,
            layout: None,
            rows: 0,
            waiting: Vec::new(),
            has_written: false,
            failure: None,
        }
    }

    /// Ends the result and counts its rows; `None` if the statement has no result.
    /// A failed statement prints nothing, unless it has already begun to.
    pub fn finish(mut self, succeeded: bool) -> io::Result<Option<u64>> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        if self.layout.is_none() || !(succeeded || self.has_written) {
            return Ok(None);
        }
        self.close();
        self.write()?;
        Ok(Some(self.rows))
    }

    fn close(&mut self) {
        match self.layout.take() {
            Some(mut layout) if self.rows == 0 => layout.empty(&mut self.waiting),
            Some(mut layout) => layout.close(&mut self.waiting),
            None => {}
        }
    }

    fn write(&mut self) -> io::Result<()> {
        self.progress.stop();
        self.has_written = true;
        match self.settings.format {
            // These are exact in a file or a pipe, but no data may drive a terminal.
            Format::Tsv | Format::Csv | Format::Json if *terminal::ATTACHED => {
                terminal::write(
                    terminal::visible(&String::from_utf8_lossy(&self.waiting)).as_bytes(),
                )?;
            }
            _ => terminal::write(&self.waiting)?,
        }
        self.waiting.clear();
        Ok(())
    }
}

impl Sink for Printer<'_> {
    fn start(&mut self, headings: Vec<Heading>) -> io::Result<()> {
        self.close();
        self.rows = 0;
        let settings = self.settings;
        let is_report = matches!(
            headings[..],
            [Heading {
                kind: ColumnKind::Report,
                ..
            }]
        );
        self.layout = Some(match settings.format {
            Format::Table if is_report => Box::new(readable::Report),
            Format::Table if settings.max_rows > 0 => {
                Box::new(table::Fitted::new(headings, settings))
            }
            Format::Table => Box::new(table::Whole::new(headings, settings)),
            Format::Tsv | Format::Csv => Box::new(delimited::Delimited::new(headings, settings)),
            Format::Json => Box::new(json::Json::new(headings)),
            Format::Vertical => Box::new(readable::Vertical::new(headings, settings)),
            Format::Markdown => Box::new(readable::Markdown::new(headings, settings)),
        });
        Ok(())
    }

    fn rows(&mut self, rows: &dyn Rows) -> io::Result<()> {
        let mut row = Row::first_of(rows);
        while let Some(layout) = self.layout.as_mut().filter(|_| row.index < rows.len()) {
            if self.rows == 0 && row.index == 0 {
                layout.open(&mut self.waiting);
            }
            row.index += layout.skip(rows.len() - row.index);
            layout.row(&mut row, &mut self.waiting);
            row.index += 1;
            if self.waiting.len() >= WRITE_SIZE {
                self.write()
                    .map_err(|error| self.failure.insert(error).kind())?;
            }
        }
        self.rows += rows.len() as u64;
        Ok(())
    }
}
