//! Cuts a script into statements, as the `mysql` client does, without parsing them.

use std::io::{self, BufRead, Read};

use memchr::{memchr2, memmem};

/// The most bytes in one statement or one line.
const STATEMENT_LIMIT: usize = 64 << 20;
const DELIMITER_LIMIT: usize = 16;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// One statement of a [`Script`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ScriptStatement {
    /// From the first token to the last, without the terminator.
    pub text: String,
    /// The line of the first token, counted from 1.
    pub line: usize,
    /// Whether it ended with `\G`.
    pub vertical: bool,
}

/// A line that speaks to the client, and is not SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScriptCommand<'a> {
    /// `source FILE`, `\. FILE`
    Source(&'a str),
    /// `format NAME`, `\T NAME`
    Format(&'a str),
    /// `maxrows N`
    MaxRows(&'a str),
    /// `help TOPIC`, `\h TOPIC`, `\? TOPIC`, `? TOPIC`
    Help(&'a str),
    /// `status`, `\s`
    Status,
    /// `quit`, `exit`, `\q`
    Quit,
}

impl ScriptStatement {
    /// What the statement asks of the client; `None` for SQL.
    pub fn command(&self) -> Option<ScriptCommand<'_>> {
        let (word, argument) = self
            .text
            .split_once([' ', '\t'])
            .unwrap_or((&self.text, ""));
        ScriptCommand::new(word.as_bytes(), unquote(argument.trim()))
    }
}

impl<'a> ScriptCommand<'a> {
    fn new(word: &[u8], argument: &'a str) -> Option<Self> {
        let commands: [(&[&str], Self); 6] = [
            (&["source", "\\."], Self::Source(argument)),
            (&["format", "\\T"], Self::Format(argument)),
            (&["maxrows"], Self::MaxRows(argument)),
            (&["help", "\\h", "\\?", "?"], Self::Help(argument)),
            (&["status", "\\s"], Self::Status),
            (&["quit", "exit", "\\q"], Self::Quit),
        ];
        commands
            .into_iter()
            .find(|(names, _)| is_one_of(word, names))
            .map(|(_, command)| command)
    }
}

/// The statements of a script, read no further than the line that ends each.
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
    reader: R,
    delimiter: String,
    /// The line being scanned, its number, and how much of it is done.
    line: Vec<u8>,
    number: usize,
    scanned: usize,
    draft: Draft,
    ended: bool,
    unfinished: bool,
}

/// The statement being collected.
#[derive(Default)]
struct Draft {
    bytes: Vec<u8>,
    /// Where the last token ends; 0 until there is one.
    end: usize,
    line: usize,
    vertical: bool,
    /// `USE db` needs no terminator.
    ends_with_line: bool,
    in_version_comment: bool,
}

impl<R: BufRead> Script<R> {
    /// A script whose statements end with `;`.
    pub fn new(reader: R) -> Self {
        Self {
            reader,
            delimiter: ";".into(),
            line: Vec::new(),
            number: 0,
            scanned: 0,
            draft: Draft::default(),
            ended: false,
            unfinished: false,
        }
    }

    /// The text that comes after this script, under the `DELIMITER` that this one left in force.
    pub fn followed_by<N: BufRead>(&self, reader: N) -> Script<N> {
        Script {
            delimiter: self.delimiter.clone(),
            ..Script::new(reader)
        }
    }

    /// The line that the latest statement or error belongs to.
    pub fn line(&self) -> usize {
        self.draft.line
    }

    /// Whether the input ran out before its last statement's terminator.
    pub fn is_unfinished(&self) -> bool {
        self.unfinished
    }

    fn statement(&mut self) -> io::Result<Option<ScriptStatement>> {
        self.draft = Draft::default();
        loop {
            if self.draft.end == 0 {
                // Spaces and comments before the first token are dropped.
                let line = self.number + usize::from(self.rest().is_empty());
                self.draft = Draft {
                    line,
                    ..Draft::default()
                };
            }
            let stopped = if self.rest().is_empty() && !self.read_line()? {
                if self.draft.end == 0 {
                    return Ok(None);
                }
                self.unfinished = !self.draft.ends_with_line;
                true
            } else {
                (self.draft.end == 0 && self.scan_opening()?) || self.scan()?
            };
            if stopped && self.draft.end > 0 {
                break;
            }
        }
        if self.draft.end > STATEMENT_LIMIT {
            return Err(too_long());
        }
        let mut bytes = std::mem::take(&mut self.draft.bytes);
        bytes.truncate(self.draft.end);
        let text =
            String::from_utf8(bytes).map_err(|_| invalid("The statement is not UTF-8 text"))?;
        Ok(Some(ScriptStatement {
            text,
            line: self.draft.line,
            vertical: self.draft.vertical,
        }))
    }

    fn rest(&self) -> &[u8] {
        &self.line[self.scanned..]
    }

    /// Moves to the next line; false at the end of the input.
    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        self.scanned = 0;
        if self.ended {
            return Ok(false);
        }
        self.number += 1;
        // The slack leaves room for the terminator of a statement that is just at the limit.
        let room = STATEMENT_LIMIT + DELIMITER_LIMIT + 4;
        let length = self
            .reader
            .by_ref()
            .take(room as u64)
            .read_until(b'\n', &mut self.line)?;
        if length == room || self.draft.bytes.len() > room {
            return Err(too_long());
        }
        if self.number == 1
            && matches!(
                self.line[..],
                [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..]
            )
        {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "The script is UTF-16; save it as UTF-8",
            ));
        }
        if self.number == 1 && self.line.ends_with(b"\r") {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "The script's lines end in CR alone; save it with LF",
            ));
        }
        if self.line.ends_with(b"\r\n") {
            self.line.remove(length - 2);
        }
        self.ended = !self.line.ends_with(b"\n");
        Ok(length > 0)
    }

    /// Looks for what only counts before a statement's first token. True if it took a whole command.
    fn scan_opening(&mut self) -> io::Result<bool> {
        let (rest, delimiter) = (self.rest(), self.delimiter.as_bytes());
        if rest.starts_with(BYTE_ORDER_MARK) {
            self.scanned += BYTE_ORDER_MARK.len();
            return Ok(true);
        }
        let ends_word =
            |&at: &usize| rest[at].is_ascii_whitespace() || rest[at..].starts_with(delimiter);
        // No command is longer than "delimiter".
        let length = (0..rest.len())
            .take(10)
            .find(ends_word)
            .unwrap_or(rest.len());
        let (word, argument) = rest.split_at(length);
        if is_one_of(word, &["delimiter", "\\d"]) {
            let chosen = delimiter_in(argument);
            self.scanned = self.line.len();
            self.delimiter = chosen?;
            return Ok(true);
        }
        if ScriptCommand::new(word, "").is_some() {
            let command = &rest[..memmem::find(rest, delimiter).unwrap_or(rest.len())];
            self.take_token(command.trim_ascii_end().len());
            return Ok(true);
        }
        if is_one_of(word, &["use", "\\u"]) && !argument.trim_ascii_start().is_empty() {
            self.scanned += length;
            self.draft.bytes.extend(b"USE");
            self.draft.end = self.draft.bytes.len();
            self.draft.ends_with_line = true;
        }
        Ok(false)
    }

    /// Takes one piece of the line. True if that ends the statement.
    fn scan(&mut self) -> io::Result<bool> {
        let rest = self.rest();
        if rest.starts_with(self.delimiter.as_bytes()) {
            self.scanned += self.delimiter.len();
            return Ok(true);
        }
        match *rest {
            [b'\\', letter @ (b'g' | b'G' | b'c'), ..] => {
                self.scanned += 2;
                self.draft.vertical = letter == b'G';
                if letter == b'c' {
                    self.draft = Draft::default();
                }
                return Ok(true);
            }
            [b'\n'] if self.draft.ends_with_line => return Ok(true),
            [quote @ (b'\'' | b'"' | b'`'), ..] => self.scan_quoted(quote)?,
            [b'#', ..] | [b'-', b'-'] | [b'-', b'-', ..=b' ', ..] => {
                // A script whose lines end in CR alone is one long line here.
                let end = memchr2(b'\r', b'\n', rest).unwrap_or(rest.len());
                self.take_comment(end);
                self.line
                    .get_mut(self.scanned)
                    .into_iter()
                    .for_each(|ending| *ending = b'\n');
            }
            // No server has this version: MariaDB's dumps use it to speak to their own client.
            [b'/', b'*', b'!', ..] if !rest.starts_with(b"/*!999999") => {
                self.draft.in_version_comment = true;
                self.take_token(3);
            }
            [b'*', b'/', ..] if self.draft.in_version_comment => {
                self.draft.in_version_comment = false;
                self.take_token(2);
            }
            [b'/', b'*', ..] => self.scan_block_comment()?,
            [b' ' | b'\t'..=b'\r', ..] => self.take(1),
            _ => {
                let first = self.delimiter.as_bytes()[0];
                let plain = rest[1..]
                    .iter()
                    .take_while(|&&c| c.is_ascii_alphanumeric() && c != first);
                self.take_token(1 + plain.count());
            }
        }
        Ok(false)
    }

    fn scan_quoted(&mut self, quote: u8) -> io::Result<()> {
        let start = self.draft.bytes.len();
        let escape = if quote == b'`' { quote } else { b'\\' };
        self.take_token(1);
        loop {
            let rest = self.rest();
            match memchr2(quote, escape, rest) {
                Some(at) if rest[at] == quote && rest.get(at + 1) != Some(&quote) => {
                    self.take_token(at + 1);
                    break;
                }
                Some(at) => self.take_token(rest.len().min(at + 2)),
                None => {
                    self.take_token(rest.len());
                    if !self.read_line()? {
                        return Ok(());
                    }
                }
            }
        }
        // mysqldump writes blobs as raw bytes between quotes, but a statement has to be text.
        let bytes = &mut self.draft.bytes;
        if quote != b'`' && str::from_utf8(&bytes[start..]).is_err() {
            let digits = hex::encode(unescape(&bytes[start + 1..bytes.len() - 1], quote));
            bytes.truncate(start);
            bytes.extend(format!(" x'{digits}'").bytes());
            self.draft.end = bytes.len();
        }
        Ok(())
    }

    fn scan_block_comment(&mut self) -> io::Result<()> {
        let mut is_token = self.rest().starts_with(b"/*+");
        self.take(2);
        loop {
            if let Some(at) = memmem::find(self.rest(), b"*/") {
                self.take_comment(at + 2);
                break;
            }
            self.take_comment(self.rest().len());
            if !self.read_line()? {
                // The parser reports the open comment; dropping it would hide the rest of the script.
                is_token = true;
                break;
            }
        }
        if is_token {
            self.draft.end = self.draft.bytes.len();
        }
        Ok(())
    }

    fn take(&mut self, length: usize) {
        self.draft
            .bytes
            .extend_from_slice(&self.line[self.scanned..][..length]);
        self.scanned += length;
    }

    fn take_token(&mut self, length: usize) {
        self.take(length);
        self.draft.end = self.draft.bytes.len();
    }

    /// Comments stay in the text, so that a place in it is a place in the script. They may be in any encoding.
    fn take_comment(&mut self, length: usize) {
        let comment = String::from_utf8_lossy(&self.line[self.scanned..][..length]);
        self.draft.bytes.extend(comment.bytes());
        self.scanned += length;
    }
}

impl<R: BufRead> Iterator for Script<R> {
    type Item = io::Result<ScriptStatement>;

    fn next(&mut self) -> Option<Self::Item> {
        let statement = self.statement();
        if statement
            .as_ref()
            .is_err_and(|error| error.kind() != io::ErrorKind::InvalidInput)
        {
            self.scanned = self.line.len();
            self.ended = true;
        }
        statement.transpose()
    }
}

fn is_one_of(word: &[u8], names: &[&str]) -> bool {
    names
        .iter()
        .any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
}

fn unquote(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    ['\'', '"', '`']
        .into_iter()
        .find_map(inside)
        .unwrap_or(text)
}

fn delimiter_in(argument: &[u8]) -> io::Result<String> {
    let word = str::from_utf8(argument)
        .ok()
        .and_then(|text| text.split_whitespace().next())
        .map(unquote);
    word.filter(|word| (1..=DELIMITER_LIMIT).contains(&word.len()) && !word.contains('\\'))
        .map(str::to_owned)
        .ok_or_else(|| {
            invalid(&format!(
                "DELIMITER takes 1 to {DELIMITER_LIMIT} bytes with no backslash"
            ))
        })
}

/// The bytes that the inside of a string literal stands for.
fn unescape(literal: &[u8], quote: u8) -> Vec<u8> {
    let mut value = Vec::with_capacity(literal.len());
    let mut bytes = literal.iter().copied();
    while let Some(byte) = bytes.next() {
        if byte != b'\\' && byte != quote {
            value.push(byte);
            continue;
        }
        match bytes.next() {
            Some(b'0') => value.push(0),
            Some(b'b') => value.push(8),
            Some(b'n') => value.push(b'\n'),
            Some(b'r') => value.push(b'\r'),
            Some(b't') => value.push(b'\t'),
            Some(b'Z') => value.push(26),
            Some(wildcard @ (b'%' | b'_')) => value.extend([b'\\', wildcard]),
            other => value.extend(other),
        }
    }
    value
}

fn invalid(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

fn too_long() -> io::Error {
    let message = format!(
        "A statement or a line may hold at most {} MiB",
        STATEMENT_LIMIT >> 20
    );
    io::Error::new(io::ErrorKind::InvalidData, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each statement as `line:text`, and each error as `line!message`.
    fn split(script: impl AsRef<[u8]>) -> Vec<String> {
        let mut script = Script::new(script.as_ref());
        std::iter::from_fn(|| {
            Some(match script.next()? {
                Ok(found) => {
                    format!(
                        "{}:{}{}",
                        found.line,
                        found.text,
                        if found.vertical { "|" } else { "" }
                    )
                }
                Err(error) => format!("{}!{error}", script.line()),
            })
        })
        .collect()
    }

    #[test]
    fn terminators() {
        assert_eq!(
            split("a; b\\G c\\g;;\n\n d\ne \n;f\\c g"),
            ["1:a", "1:b|", "1:c", "3:d\ne", "5:g"]
        );
        assert_eq!(
            split("DELIMITER $$\na;b$$c$$\ndelimiter ;\nd;"),
            ["2:a;b", "2:c", "4:d"]
        );
        assert_eq!(
            split("delimiter\na;"),
            ["1!DELIMITER takes 1 to 16 bytes with no backslash", "2:a"]
        );
    }

    #[test]
    fn quotes_hide_terminators() {
        let statement = "a ';\\';' \"\n;\"\";\" `;\\` '\\\\' '-- '";
        assert_eq!(
            split(format!("{statement};b")),
            [format!("1:{statement}"), "2:b".into()]
        );
        assert_eq!(split("a 'b;\\"), ["1:a 'b;\\"]);
    }

    #[test]
    fn comments() {
        assert_eq!(
            split("-- a;\n# '\n/* ;\n */ b /* ; */ c -- ;\n; /* d */;\n--"),
            ["4:b /* ; */ c"]
        );
        assert_eq!(
            split("a--1;b /*+ c; */;/*!40101 d ';' */;"),
            ["1:a--1", "1:b /*+ c; */", "1:/*!40101 d ';' */"]
        );
        assert_eq!(
            split("/*M!999999\\- enable the sandbox mode */ \n/*!999999\\- x */\na;"),
            ["3:a"]
        );
        assert_eq!(split("a;\n/* b;\nc;"), ["1:a", "2:/* b;\nc;"]);
    }

    #[test]
    fn commands_need_no_terminator() {
        assert_eq!(
            split("use a # b\n\\u `;`; use\nc;source it's#1.sql\nstatus; d\nstatus;\n\\q"),
            [
                "1:USE a",
                "2:USE `;`",
                "2:use\nc",
                "3:source it's#1.sql",
                "4:status",
                "4:d\nstatus",
                "6:\\q"
            ]
        );
        let statement = Script::new(&b"SOURCE  'a b.sql' ;"[..])
            .next()
            .unwrap()
            .unwrap();
        assert_eq!(statement.command(), Some(ScriptCommand::Source("a b.sql")));
    }

    #[test]
    fn encodings() {
        assert_eq!(
            split("\u{feff}use a\r\nb\r\n'\r\n';\r\n"),
            ["1:USE a", "2:b\n'\n'"]
        );
        assert_eq!(
            split(b"a _binary'\xff\\0''\\n' /*\xe9*/ 'b';"),
            ["1:a _binary x'ff00270a' /*\u{fffd}*/ 'b'"]
        );
        assert_eq!(
            split(b"\n`\xe9`;a"),
            ["2!The statement is not UTF-8 text", "2:a"]
        );
        assert_eq!(
            split(b"\xff\xfea\0;\0\n\0b\0"),
            ["1!The script is UTF-16; save it as UTF-8"]
        );
    }

    #[test]
    fn an_endless_statement_is_refused() {
        let mut script = Script::new(io::BufReader::new(io::repeat(b'a')));
        assert!(
            script
                .next()
                .unwrap()
                .unwrap_err()
                .to_string()
                .contains("64 MiB")
        );
        assert!(script.next().is_none());
    }

    #[test]
    fn reads_no_further_than_the_line() {
        let mut input = &b"a;\nb;\n"[..];
        Script::new(&mut input).next();
        assert_eq!(input, b"b;\n");
    }
}
