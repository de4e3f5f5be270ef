//! Reads a file a line at a time, within a fixed amount of memory.

use std::io::{BufRead, Read};
use std::sync::Arc;

use super::{MAX_STATEMENT_BYTES, cannot_read};
use crate::error::Result;

/// The most bytes kept of a line or of an entry. It is above the limit of a statement, so that one
/// which is cut off here is still seen to be too long.
const MAX_KEPT_BYTES: usize = 2 * MAX_STATEMENT_BYTES;

pub struct Lines<'a> {
    input: &'a mut dyn BufRead,
    name: Arc<str>,
    line: Vec<u8>,
    number: usize,
}

/// A line, without its LF or CRLF.
pub struct Line<'a> {
    pub text: &'a [u8],
    /// It is counted from 1.
    pub number: usize,
}

impl<'a> Lines<'a> {
    pub fn new(input: &'a mut dyn BufRead, name: &Arc<str>) -> Self {
        Self {
            input,
            name: Arc::clone(name),
            line: Vec::new(),
            number: 0,
        }
    }

    pub fn next(&mut self) -> Result<Option<Line<'_>>> {
        self.line.clear();
        let mut limited = (&mut self.input).take(MAX_KEPT_BYTES as u64);
        let read = limited.read_until(b'\n', &mut self.line);
        if read.map_err(|cause| cannot_read(&self.name, cause))? == 0 {
            return Ok(None);
        }

        if self.line.len() == MAX_KEPT_BYTES && !self.line.ends_with(b"\n") {
            let skipped = self.input.skip_until(b'\n');
            skipped.map_err(|cause| cannot_read(&self.name, cause))?;
        }
        self.number += 1;
        Ok(Some(Line {
            text: without_line_end(&self.line),
            number: self.number,
        }))
    }
}

pub fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// Adds a further line to the text of an entry, as far as there is room.
pub fn append_line(entry: &mut Vec<u8>, line: &[u8]) {
    if entry.len() < MAX_KEPT_BYTES {
        entry.push(b'\n');
        entry.extend_from_slice(&line[..line.len().min(MAX_KEPT_BYTES - entry.len())]);
    }
}

/// Whether it is one of the three lines that MySQL writes whenever it opens a log.
///
/// FLUSH LOGS writes them as a restart does, so they do not mean that the connections have closed.
pub fn is_banner(line: &[u8]) -> bool {
    let has = |text: &str| memchr::memmem::find(line, text.as_bytes()).is_some();
    (line.ends_with(b"started with:") && has(", Version: "))
        || line.starts_with(b"Tcp port: ")
        || line.starts_with(b"TCP Port: ")
        || (line.starts_with(b"Time") && line.ends_with(b"Argument") && has("Id Command"))
}
