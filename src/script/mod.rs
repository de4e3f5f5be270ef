//! Cuts a script into statements, as the `mysql` client does, without parsing them.
//!
//! This file finds each statement's terminator, and asks [`crate::scanner`] for the quotes and comments
//! that hide one. `lines.rs` reads the input, and `command.rs` knows the client's own commands.

mod command;
mod lines;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead};

use memchr::memmem;

use crate::scanner::{self, Lexeme, LexemeKind, Scanner, VersionComments};
use command::{is_one_of, parse_delimiter};
use lines::{BUFFER_LIMIT, Lines, STATEMENT_LIMIT, too_long};

/// The most bytes in a statement of a [`Script`].
pub const MAX_STATEMENT_BYTES: usize = STATEMENT_LIMIT;

pub use command::ScriptCommand;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// No command's name is longer than this.
const LONGEST_COMMAND: usize = "delimiter".len();

/// The server decides which version comments to run, so a script keeps them as SQL. The exception is
/// version 999999, which no server has: MariaDB's dumps use it to speak to their own client.
const VERSION_COMMENTS: VersionComments = VersionComments::ReadUpTo(999_998);

/// One statement of a [`Script`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ScriptStatement {
    /// The text from the first token to the last, without the terminator.
    pub text: String,
    /// The line of the first token, counted from 1.
    pub line: usize,
    /// Whether the statement ended with `\G`.
    pub vertical: bool,
}

impl ScriptStatement {
    /// Returns what the statement asks of the client, or `None` if it is SQL.
    pub fn command(&self) -> Option<ScriptCommand<'_>> {
        ScriptCommand::parse(&self.text)
    }
}

/// The statements of a script, read no further than the line that ends each.
///
/// Lines end in LF or CRLF. A script whose first line ends in CR alone is refused.
///
/// A statement or a line may hold 64 MiB. After an error of kind [`io::ErrorKind::InvalidInput`], which
/// concerns one statement, reading can go on; any other error ends the script.
///
/// ```
/// let script = shoal::Script::new("SELECT ';'; -- one\nSELECT 2\\G".as_bytes());
/// let texts: Vec<_> = script.map(|statement| statement.unwrap().text).collect();
/// assert_eq!(texts, ["SELECT ';'", "SELECT 2"]);
/// ```
pub struct Script<R> {
    lines: Lines<R>,
    delimiter: String,
    draft: Draft,
    unfinished: bool,
}

/// The statement that is being collected.
struct Draft {
    bytes: Vec<u8>,
    /// The offset in `bytes` at which the last token ends. Spaces and comments may follow it.
    tokens_end: usize,
    line: usize,
    vertical: bool,
    /// Whether the end of the line ends the statement, as it does for `USE db`.
    ends_with_line: bool,
    scanner: Scanner,
}

impl Draft {
    fn new(line: usize) -> Self {
        Self {
            bytes: Vec::new(),
            tokens_end: 0,
            line,
            vertical: false,
            ends_with_line: false,
            scanner: Scanner::new(VERSION_COMMENTS),
        }
    }

    fn has_tokens(&self) -> bool {
        self.tokens_end > 0
    }

    fn push_token(&mut self, token: &[u8]) {
        self.bytes.extend_from_slice(token);
        self.tokens_end = self.bytes.len();
    }

    /// Adds a comment, which may be in any encoding. Comments inside a statement stay in its text, so
    /// that a position in the text is a position in the script.
    fn push_comment(&mut self, comment: &[u8]) {
        let text = String::from_utf8_lossy(comment);
        self.bytes.extend_from_slice(text.as_bytes());
    }

    /// Respells the string from `start` to the end as a hexadecimal literal, if it is not UTF-8.
    /// mysqldump writes blobs as raw bytes between quotes, but a statement has to be text.
    fn respell_binary_string(&mut self, start: usize) {
        let string = &self.bytes[start..];
        if str::from_utf8(string).is_ok() {
            return;
        }
        let digits = hex::encode(scanner::unquote(string));
        self.bytes.truncate(start);
        self.push_token(format!(" x'{digits}'").as_bytes());
    }

    fn take_statement(&mut self) -> io::Result<ScriptStatement> {
        if self.tokens_end > STATEMENT_LIMIT {
            return Err(too_long());
        }
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.truncate(self.tokens_end);
        let Ok(text) = String::from_utf8(bytes) else {
            return Err(bad_statement("The statement is not UTF-8 text"));
        };
        Ok(ScriptStatement {
            text,
            line: self.line,
            vertical: self.vertical,
        })
    }
}

/// Whether a step of the scan has ended the statement.
#[derive(PartialEq, Eq)]
enum Step {
    Continues,
    Ends,
}

impl<R: BufRead> Script<R> {
    /// Makes a script whose statements end with `;`.
    pub fn new(reader: R) -> Self {
        Self {
            lines: Lines::new(reader),
            delimiter: ";".into(),
            draft: Draft::new(0),
            unfinished: false,
        }
    }

    /// Makes a script of the text that comes after this one, under the `DELIMITER` that this one left in
    /// force.
    pub fn followed_by<N: BufRead>(&self, reader: N) -> Script<N> {
        Script {
            delimiter: self.delimiter.clone(),
            ..Script::new(reader)
        }
    }

    /// Returns the line that the latest statement or error belongs to.
    pub fn line(&self) -> usize {
        self.draft.line
    }

    /// Whether the input ran out before its last statement's terminator.
    pub fn is_unfinished(&self) -> bool {
        self.unfinished
    }

    fn read_statement(&mut self) -> io::Result<Option<ScriptStatement>> {
        self.draft = Draft::new(0);
        loop {
            // Spaces, comments and empty statements before the first token are dropped.
            if !self.draft.has_tokens() {
                self.draft = Draft::new(self.lines.next_line_number());
            }

            // The end of the input ends a statement too.
            if self.lines.rest().is_empty() && !self.read_line()? {
                if !self.draft.has_tokens() {
                    return Ok(None);
                }
                self.unfinished = !self.draft.ends_with_line;
                break;
            }

            let step = if self.draft.has_tokens() {
                self.scan_piece()?
            } else {
                self.scan_first_piece()?
            };
            if step == Step::Ends && self.draft.has_tokens() {
                break;
            }
        }
        Ok(Some(self.draft.take_statement()?))
    }

    /// Moves to the next line. Returns false at the end of the input.
    fn read_line(&mut self) -> io::Result<bool> {
        let found = self.lines.advance()?;
        if found && self.draft.bytes.len() > BUFFER_LIMIT {
            return Err(too_long());
        }
        Ok(found)
    }

    /// Takes a piece of the line where a statement may start. Only there do commands count.
    fn scan_first_piece(&mut self) -> io::Result<Step> {
        let rest = self.lines.rest();
        if rest.starts_with(BYTE_ORDER_MARK) {
            self.lines.consume(BYTE_ORDER_MARK.len());
            return Ok(Step::Continues);
        }

        // Split off the first word, if it is short enough to be a command.
        let delimiter = self.delimiter.as_bytes();
        let ends_word = |&offset: &usize| {
            rest[offset].is_ascii_whitespace() || rest[offset..].starts_with(delimiter)
        };
        let word_end = (0..rest.len()).take(LONGEST_COMMAND + 1).find(ends_word);
        let (word, argument) = rest.split_at(word_end.unwrap_or(rest.len()));

        // DELIMITER takes its whole line, even if it is wrong, and is not a statement.
        if is_one_of(word, &["delimiter", "\\d"]) {
            let chosen = parse_delimiter(argument);
            self.lines.skip_line();
            self.delimiter = chosen?;
            return Ok(Step::Continues);
        }

        // Other commands end at the delimiter or with the line, and have no quotes or comments.
        if ScriptCommand::named(word, "").is_some() {
            let end = memmem::find(rest, delimiter).unwrap_or(rest.len());
            let length = rest[..end].trim_ascii_end().len();
            self.draft.push_token(self.lines.consume(length));
            return Ok(Step::Ends);
        }

        // USE is SQL, but it needs no terminator if its database is on the same line.
        if is_one_of(word, &["use", "\\u"]) && !argument.trim_ascii_start().is_empty() {
            self.lines.consume(word.len());
            self.draft.push_token(b"USE");
            self.draft.ends_with_line = true;
            return Ok(Step::Continues);
        }
        self.scan_piece()
    }

    /// Takes one piece of the line: a terminator, a quote, a comment, a space or a run of other text.
    fn scan_piece(&mut self) -> io::Result<Step> {
        let rest = self.lines.rest();
        if rest.starts_with(self.delimiter.as_bytes()) {
            self.lines.consume(self.delimiter.len());
            return Ok(Step::Ends);
        }
        if let Some(lexeme) = self.draft.scanner.scan_quote_or_comment(rest, 0) {
            self.take_quote_or_comment(lexeme)?;
            return Ok(Step::Continues);
        }

        match *rest {
            [b'\\', letter @ (b'g' | b'G'), ..] => {
                self.lines.consume(2);
                self.draft.vertical = letter == b'G';
                return Ok(Step::Ends);
            }
            // `\c` drops the statement so far.
            [b'\\', b'c', ..] => {
                self.lines.consume(2);
                self.draft = Draft::new(0);
            }
            [b'\n'] if self.draft.ends_with_line => return Ok(Step::Ends),
            [byte, ..] if scanner::is_space(byte) => {
                self.lines.consume(1);
                self.draft.bytes.push(byte);
            }
            _ => {
                let length = self.plain_length();
                self.draft.push_token(self.lines.consume(length));
            }
        }
        Ok(Step::Continues)
    }

    /// Returns how many bytes come before the next that could start another kind of piece, and at least
    /// one. The run is not cut into lexemes, because a delimiter counts even inside a word, as in `END$$`.
    fn plain_length(&self) -> usize {
        let delimiter_start = self.delimiter.as_bytes()[0];
        let is_plain = |byte: u8| {
            byte != delimiter_start
                && byte != b'\\'
                && !scanner::is_space(byte)
                && !scanner::may_start_quote_or_comment(byte)
        };
        let following = &self.lines.rest()[1..];
        1 + following.iter().take_while(|&&byte| is_plain(byte)).count()
    }

    /// Takes all of a quote or a comment that starts with the rest of the line, however many lines it spans.
    fn take_quote_or_comment(&mut self, mut lexeme: Lexeme) -> io::Result<()> {
        let start = self.draft.bytes.len();
        loop {
            let part = self.lines.consume(lexeme.end);
            match lexeme.kind {
                LexemeKind::Comment | LexemeKind::Hint => self.draft.push_comment(part),
                _ => self.draft.push_token(part),
            }
            if !lexeme.unterminated || !self.read_line()? {
                break;
            }
            lexeme = lexeme.resume(self.lines.rest());
        }

        // A hint counts as a token. So does a comment that is never closed, for the parser to report:
        // dropping it would hide the rest of the script.
        if lexeme.kind == LexemeKind::Hint || lexeme.unterminated {
            self.draft.tokens_end = self.draft.bytes.len();
        } else if matches!(lexeme.kind, LexemeKind::String { .. }) {
            self.draft.respell_binary_string(start);
        }
        Ok(())
    }
}

impl<R: BufRead> Iterator for Script<R> {
    type Item = io::Result<ScriptStatement>;

    fn next(&mut self) -> Option<Self::Item> {
        let statement = self.read_statement();
        if let Err(error) = &statement
            && error.kind() != io::ErrorKind::InvalidInput
        {
            self.lines.close();
        }
        statement.transpose()
    }
}

/// Makes an error that concerns one statement, after which reading can go on.
fn bad_statement(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
