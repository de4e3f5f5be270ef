//! Reads a script a line at a time, and refuses input that cannot be cut into lines.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use super::command::DELIMITER_LIMIT;
use super::decode::hide_trail_bytes;
use crate::types::Charset;

/// The most bytes in one statement or one line.
pub const STATEMENT_LIMIT: usize = 64 << 20;

/// The most bytes held at once. The slack is for the terminator of a statement that is just at the limit.
pub const BUFFER_LIMIT: usize = STATEMENT_LIMIT + DELIMITER_LIMIT + 4;

/// The current line of a script, and a position in it.
pub struct Lines<R> {
    reader: R,
    /// The line, with its line feed if it has one. CRLF has become LF.
    line: Vec<u8>,
    charset: Charset,
    /// The line as the scanner must see it, if the character set has trail bytes to hide.
    hidden: Option<Vec<u8>>,
    /// The line's number, counted from 1. It is 0 before the first is read.
    number: usize,
    /// How many bytes of the line are consumed.
    offset: usize,
    /// Whether this line is the last.
    ended: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self {
            reader,
            line: Vec::new(),
            charset: Charset::Utf8,
            hidden: None,
            number: 0,
            offset: 0,
            ended: false,
        }
    }

    /// Sets the character set of all that is not consumed.
    pub fn set_charset(&mut self, charset: Charset) {
        if charset != self.charset {
            self.charset = charset;
            self.line.drain(..self.offset);
            self.offset = 0;
            self.hide_trail_bytes();
        }
    }

    fn hide_trail_bytes(&mut self) {
        self.hidden = match hide_trail_bytes(&self.line, self.charset) {
            Cow::Owned(hidden) => Some(hidden),
            Cow::Borrowed(_) => None,
        };
    }

    /// Returns the part of the line that is not consumed, with its trail bytes hidden.
    pub fn rest(&self) -> &[u8] {
        &self.hidden.as_ref().unwrap_or(&self.line)[self.offset..]
    }

    /// Returns the number of the line that holds the next byte.
    pub fn next_line_number(&self) -> usize {
        self.number + usize::from(self.rest().is_empty())
    }

    /// Consumes and returns the next `length` bytes of the line, as they were read.
    pub fn consume(&mut self, length: usize) -> &[u8] {
        let start = self.offset;
        self.offset += length;
        &self.line[start..self.offset]
    }

    /// Gives up the rest of the input.
    pub fn close(&mut self) {
        self.offset = self.line.len();
        self.ended = true;
    }

    /// Moves to the next line. Returns false at the end of the input.
    pub fn advance(&mut self) -> io::Result<bool> {
        self.line.clear();
        self.hidden = None;
        self.offset = 0;
        if self.ended {
            return Ok(false);
        }

        // Read within a limit, so that input with no line feed cannot fill the memory.
        self.number += 1;
        let mut limited = self.reader.by_ref().take(BUFFER_LIMIT as u64);
        let length = limited.read_until(b'\n', &mut self.line)?;

        if length == BUFFER_LIMIT {
            return Err(too_long());
        }
        if self.number == 1 && starts_as_utf16(&self.line) {
            return Err(bad_script("The script is UTF-16; save it as UTF-8"));
        }

        // Read CRLF as LF, inside strings too.
        if self.line.ends_with(b"\r\n") {
            self.line.remove(length - 2);
        }
        self.ended = !self.line.ends_with(b"\n");
        self.hide_trail_bytes();
        Ok(length > 0)
    }
}

/// Whether the line starts with a UTF-16 byte order mark, or with a zero in its first two bytes.
fn starts_as_utf16(first_line: &[u8]) -> bool {
    matches!(
        first_line,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..]
    )
}

/// Makes an error that ends the script.
pub fn bad_script(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

pub fn too_long() -> io::Error {
    bad_script(&format!(
        "A statement or a line may hold at most {} MiB, and only LF ends a line",
        STATEMENT_LIMIT >> 20
    ))
}
