//! Reads a script a line at a time, and refuses input that cannot be cut into lines.

use std::io::{self, BufRead, Read};

use super::command::DELIMITER_LIMIT;
use crate::scanner::{LexemeKind, Scanner, VersionComments};

/// The most bytes in one statement or one line.
pub const STATEMENT_LIMIT: usize = 64 << 20;

/// The most bytes held at once. The slack is for the terminator of a statement that is just at the limit.
pub const BUFFER_LIMIT: usize = STATEMENT_LIMIT + DELIMITER_LIMIT + 4;

/// The current line of a script, and a position in it.
pub struct Lines<R> {
    reader: R,
    /// The line, with its line feed if it has one. CRLF has become LF.
    line: Vec<u8>,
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
            number: 0,
            offset: 0,
            ended: false,
        }
    }

    /// Returns the part of the line that is not consumed.
    pub fn rest(&self) -> &[u8] {
        &self.line[self.offset..]
    }

    /// Returns the number of the line that holds the next byte.
    pub fn next_line_number(&self) -> usize {
        self.number + usize::from(self.rest().is_empty())
    }

    /// Consumes and returns the next `length` bytes of the line.
    pub fn consume(&mut self, length: usize) -> &[u8] {
        let start = self.offset;
        self.offset += length;
        &self.line[start..self.offset]
    }

    pub fn skip_line(&mut self) {
        self.offset = self.line.len();
    }

    /// Gives up the rest of the input.
    pub fn close(&mut self) {
        self.skip_line();
        self.ended = true;
    }

    /// Moves to the next line. Returns false at the end of the input.
    pub fn advance(&mut self) -> io::Result<bool> {
        self.line.clear();
        self.offset = 0;
        if self.ended {
            return Ok(false);
        }

        // Read within a limit, so that input with no line feed cannot fill the memory.
        self.number += 1;
        let mut limited = self.reader.by_ref().take(BUFFER_LIMIT as u64);
        let length = limited.read_until(b'\n', &mut self.line)?;

        // The first line shows how the script was saved. With CR line ends it is the whole script, so
        // they are looked for before the length is checked.
        let is_first = self.number == 1;
        let is_utf16 = is_first && starts_as_utf16(&self.line);
        if is_first && !is_utf16 && has_cr_line_ends(&self.line) {
            return Err(bad_script(
                "The script's lines end in CR alone; save it with LF",
            ));
        }
        if length == BUFFER_LIMIT {
            return Err(too_long());
        }
        if is_utf16 {
            return Err(bad_script("The script is UTF-16; save it as UTF-8"));
        }

        // Read CRLF as LF, inside strings too.
        if self.line.ends_with(b"\r\n") {
            self.line.remove(length - 2);
        }
        self.ended = !self.line.ends_with(b"\n");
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

/// Whether the script's first line ends in a CR alone, given its text up to the first line feed.
///
/// Only a line feed ends a line here, so a comment or a command in such a script would swallow all the
/// statements after it. A CR inside quotes is data, and ends no line.
fn has_cr_line_ends(first_line: &[u8]) -> bool {
    if first_line.ends_with(b"\r") {
        return true;
    }
    let text = first_line.trim_ascii_end();
    if !text.contains(&b'\r') {
        return false;
    }
    let mut lexemes = Scanner::new(VersionComments::Skip).lexemes(text);
    lexemes.any(|lexeme| {
        let is_quoted = matches!(
            lexeme.kind,
            LexemeKind::String { .. } | LexemeKind::QuotedName
        );
        !is_quoted && text[lexeme.range()].contains(&b'\r')
    })
}

/// Makes an error that ends the script.
fn bad_script(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

pub fn too_long() -> io::Error {
    bad_script(&format!(
        "A statement or a line may hold at most {} MiB",
        STATEMENT_LIMIT >> 20
    ))
}
