//! Cuts a script into statements, as the `mysql` client does, without parsing them.
//!
//! This file finds each statement's terminator, and asks [`crate::scanner`] for the quotes and comments
//! that hide one. `lines.rs` reads the input, and `command.rs` knows the client's own commands.
//! `charset.rs` follows `SET NAMES`, and `decode.rs` makes each statement UTF-8, with help from `insert.rs`.

mod charset;
mod command;
mod decode;
mod insert;
mod lines;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead};

use memchr::{memchr, memmem};

use crate::scanner::{self, Lexeme, LexemeKind, Scanner, VersionComments};
use crate::types::Charset;
use command::{is_one_of, parse_delimiter};
use lines::{BUFFER_LIMIT, Lines, STATEMENT_LIMIT, bad_script, too_long};

pub use charset::ScriptCharset;
pub use command::ScriptCommand;
#[cfg(feature = "cli")]
pub(crate) use decode::decode_statement;

/// The most bytes in a statement of a [`Script`].
pub const MAX_STATEMENT_BYTES: usize = STATEMENT_LIMIT;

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
/// Lines end in LF or CRLF. A CR alone is a space that also ends a command such as `DELIMITER`. It does
/// not end a comment, so a script is refused at a comment that would hide statements behind one.
///
/// The script is UTF-8 until it declares another character set, as with `SET NAMES gbk`. Its statements
/// are then decoded, and the declaration itself is given as one of `utf8mb4`.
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
    charset: ScriptCharset,
    /// Whether the input is UTF-8 whatever it declares.
    is_decoded: bool,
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
            charset: ScriptCharset::default(),
            is_decoded: false,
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

    /// Says that the input is UTF-8 whatever it declares, as text that a person has typed is.
    pub fn assume_utf8(&mut self) {
        self.is_decoded = true;
    }

    /// Returns what has been declared about the character set so far.
    pub fn charset(&self) -> &ScriptCharset {
        &self.charset
    }

    /// Goes on under what another script of the same session has declared.
    pub fn set_charset(&mut self, charset: ScriptCharset) {
        self.charset = charset;
    }

    /// Reads the next statement as [`Iterator::next`] does, but keeps the bytes of a blob that is
    /// written as a plain string in a script that is not UTF-8. `next` would decode it as text.
    ///
    /// For such an INSERT, `binary_columns` is given a query that has no rows. It must say of each of
    /// the query's columns whether it is binary.
    pub fn next_with(
        &mut self,
        mut binary_columns: impl FnMut(&str) -> io::Result<Vec<bool>>,
    ) -> Option<io::Result<ScriptStatement>> {
        let statement = self.read_statement(&mut binary_columns);
        if let Err(error) = &statement
            && error.kind() != io::ErrorKind::InvalidInput
        {
            self.lines.close();
        }
        statement.transpose()
    }

    /// Returns the line that the latest statement or error belongs to.
    pub fn line(&self) -> usize {
        self.draft.line
    }

    /// Whether the input ran out before its last statement's terminator.
    pub fn is_unfinished(&self) -> bool {
        self.unfinished
    }

    fn read_statement(
        &mut self,
        binary_columns: &mut insert::BinaryColumns,
    ) -> io::Result<Option<ScriptStatement>> {
        let charset = if self.is_decoded {
            Charset::Utf8
        } else {
            self.charset.current
        };
        self.lines.set_charset(charset);
        let Some(bytes) = self.read_bytes()? else {
            return Ok(None);
        };

        let mut text = decode::decode_statement(bytes, charset, binary_columns)?;
        self.charset.follow(&mut text);
        Ok(Some(ScriptStatement {
            text,
            line: self.draft.line,
            vertical: self.draft.vertical,
        }))
    }

    /// Reads the next statement's bytes, from its first token to its last.
    fn read_bytes(&mut self) -> io::Result<Option<Vec<u8>>> {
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

        if self.draft.tokens_end > STATEMENT_LIMIT {
            return Err(too_long());
        }
        self.draft.bytes.truncate(self.draft.tokens_end);
        Ok(Some(std::mem::take(&mut self.draft.bytes)))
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
            let chosen = parse_delimiter(before_cr(argument));
            self.lines.consume(before_cr(rest).len());
            self.delimiter = chosen?;
            return Ok(Step::Continues);
        }

        // Other commands end at the delimiter or with the line, and have no quotes or comments.
        if ScriptCommand::named(word, "").is_some() {
            let line = before_cr(rest);
            let end = memmem::find(line, delimiter).unwrap_or(line.len());
            let length = rest[..end].trim_ascii_end().len();
            self.draft.push_token(self.lines.consume(length));
            return Ok(Step::Ends);
        }

        // USE is SQL, but it needs no terminator if its database is on the same line.
        if is_one_of(word, &["use", "\\u"]) && !before_cr(argument).trim_ascii_start().is_empty() {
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
            self.check_comment_hides_nothing(lexeme)?;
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
            [b'\n' | b'\r', ..] if self.draft.ends_with_line => return Ok(Step::Ends),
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

    /// Refuses a comment that runs to the end of the line, if statements seem to follow a CR in it.
    fn check_comment_hides_nothing(&self, lexeme: Lexeme) -> io::Result<()> {
        let rest = self.lines.rest();
        if lexeme.kind != LexemeKind::Comment || rest.starts_with(b"/*") {
            return Ok(());
        }
        let hidden = rest[before_cr(rest).len()..].trim_ascii();
        let has_terminator = memmem::find(hidden, self.delimiter.as_bytes()).is_some();
        let ends_script = !hidden.is_empty() && !rest.ends_with(b"\n");
        if has_terminator || ends_script {
            return Err(bad_script(
                "The script's lines end in CR alone; save it with LF",
            ));
        }
        Ok(())
    }

    /// Takes all of a quote or a comment that starts with the rest of the line, however many lines it spans.
    fn take_quote_or_comment(&mut self, mut lexeme: Lexeme) -> io::Result<()> {
        loop {
            let part = self.lines.consume(lexeme.end);
            match lexeme.kind {
                LexemeKind::Comment | LexemeKind::Hint => self.draft.bytes.extend_from_slice(part),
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
        }
        Ok(())
    }
}

impl<R: BufRead> Iterator for Script<R> {
    type Item = io::Result<ScriptStatement>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_with(|_| Ok(Vec::new()))
    }
}

/// Returns `text` up to its first CR, or all of it.
fn before_cr(text: &[u8]) -> &[u8] {
    &text[..memchr(b'\r', text).unwrap_or(text.len())]
}

/// Whether a lexeme is part of the SQL, and not a space, a comment or the mark of a version comment.
fn is_significant(lexeme: &Lexeme) -> bool {
    use LexemeKind::{Comment, Hint, Space, VersionCommentEnd, VersionCommentStart};
    !matches!(
        lexeme.kind,
        Space | Comment | Hint | VersionCommentStart | VersionCommentEnd
    )
}

/// Makes an error that concerns one statement, after which reading can go on.
fn bad_statement(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
