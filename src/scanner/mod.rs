//! Cuts SQL text into lexemes. This is the one place that knows where a quote or a comment ends.
//!
//! The scanner works on bytes, which need not be UTF-8. It never fails and never allocates: a lexeme is a
//! kind and a range, and an unclosed quote or comment is a lexeme that is marked as unterminated.
//!
//! It has three users:
//! - the parser's lexer, which turns lexemes into sqlparser's tokens;
//! - [`Script`](crate::Script), which looks for delimiters outside quotes and comments, a line at a time;
//! - the shell, which highlights and completes text that is still being typed.

#[cfg(test)]
mod tests;

use std::ops::Range;

use memchr::{memchr, memchr2, memmem};

/// What a lexeme is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LexemeKind {
    /// A run of ASCII white space.
    Space,
    /// `/* text */`, or `# text` or `-- text` up to the line feed, which is not part of it.
    Comment,
    /// `/*+ text */`.
    Hint,
    /// The `/*!40101` that opens a version comment. The text inside is scanned as SQL.
    VersionCommentStart,
    /// The `*/` that closes a version comment.
    VersionCommentEnd,
    /// `'text'` or `"text"`. A prefix, as in `x'ff'`, is a word of its own.
    String {
        /// The quotation mark that opens the string.
        quote: u8,
    },
    /// A name in backticks.
    QuotedName,
    /// `@name` or `@@scope.name`. In `@'name'`, the quoted part is a lexeme of its own.
    Variable,
    /// `1`, `1.5`, `.5e-3`, `0xff` or `0b101`, without a sign.
    Number,
    /// A keyword or a name without quotes.
    Word,
    /// An operator, or any other single byte. It is always ASCII.
    Symbol,
}

/// A piece of the scanned text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lexeme {
    /// What the piece is.
    pub kind: LexemeKind,
    /// The offset of the first byte.
    pub start: usize,
    /// The offset after the last byte.
    pub end: usize,
    /// Whether the text ended before the closing quotation mark or `*/`.
    pub unterminated: bool,
}

impl Lexeme {
    fn new(kind: LexemeKind, start: usize, end: usize) -> Self {
        Self {
            kind,
            start,
            end,
            unterminated: false,
        }
    }

    /// Makes a lexeme that runs from `start` to its closing mark, which is sought from `inside` on.
    #[inline]
    fn until_closed(kind: LexemeKind, text: &[u8], start: usize, inside: usize) -> Self {
        let end = match kind {
            LexemeKind::String { quote } => end_of_quoted(text, inside, quote),
            LexemeKind::QuotedName => end_of_quoted(text, inside, b'`'),
            LexemeKind::Comment | LexemeKind::Hint => {
                memmem::find(&text[inside..], b"*/").map(|length| inside + length + 2)
            }
            _ => unreachable!("only quotes and comments have a closing mark"),
        };
        Self {
            kind,
            start,
            end: end.unwrap_or(text.len()),
            unterminated: end.is_none(),
        }
    }

    /// Returns the offsets that the lexeme covers.
    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    /// Continues an unterminated lexeme, and returns the part of it that lies in `next_line`.
    ///
    /// Nothing is scanned twice, so a long string costs linear time. The earlier text must have ended
    /// with a line feed, because a cut elsewhere could split an escape, a doubled quotation mark or `*/`.
    pub fn resume(&self, next_line: &[u8]) -> Self {
        assert!(self.unterminated, "only an open lexeme can be resumed");
        Self::until_closed(self.kind, next_line, 0, 0)
    }
}

/// Which version comments, such as `/*!40101 SET NAMES utf8 */`, hold SQL.
#[derive(Clone, Copy, Debug)]
pub enum VersionComments {
    /// None does: each is an ordinary comment.
    Skip,
    /// Those with no version, or with this one or an earlier one, do. The rest are ordinary comments.
    ReadUpTo(u32),
}

/// Finds the lexeme at an offset. The caller holds the text, so it may supply that a line at a time.
#[derive(Clone, Copy, Debug)]
pub struct Scanner {
    version_comments: VersionComments,
    /// Inside a version comment `*/` is its end, and elsewhere it is two symbols.
    in_version_comment: bool,
}

impl Scanner {
    /// Makes a scanner for text that starts outside any quote or comment.
    pub fn new(version_comments: VersionComments) -> Self {
        Self {
            version_comments,
            in_version_comment: false,
        }
    }

    /// Returns lexemes that together cover all of `text`.
    pub fn lexemes(mut self, text: &[u8]) -> impl Iterator<Item = Lexeme> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            let lexeme = self.scan(text, offset)?;
            offset = lexeme.end;
            Some(lexeme)
        })
    }

    /// Returns the lexeme that starts at `start`, or `None` at the end of the text.
    #[inline]
    pub fn scan(&mut self, text: &[u8], start: usize) -> Option<Lexeme> {
        let first = *text.get(start)?;
        if may_start_quote_or_comment(first)
            && let Some(lexeme) = self.scan_quote_or_comment(text, start)
        {
            return Some(lexeme);
        }

        // In `t.1a` the dot joins two names, so neither it nor the digit starts a number.
        let lexeme = |kind, end| Lexeme::new(kind, start, end);
        Some(match text[start..] {
            [b'0'..=b'9', ..] if !follows_qualifier(text, start) => number_or_word(text, start),
            [b'.', b'0'..=b'9', ..] if !follows_name(text, start) => number_or_word(text, start),
            [b'@', ..] => lexeme(LexemeKind::Variable, end_of_variable(text, start)),
            [byte, ..] if is_space(byte) => lexeme(LexemeKind::Space, skip(text, start, is_space)),
            [byte, ..] if is_name_byte(byte) => {
                lexeme(LexemeKind::Word, skip(text, start, is_name_byte))
            }
            _ => lexeme(LexemeKind::Symbol, start + symbol_length(&text[start..])),
        })
    }

    /// Returns the lexeme at `start` only if it is a quote, a comment, or either end of a version comment.
    ///
    /// No other lexeme can hide the start of one of these. So a caller that cares for nothing else may
    /// step over all other bytes without cutting them into lexemes.
    #[inline]
    pub fn scan_quote_or_comment(&mut self, text: &[u8], start: usize) -> Option<Lexeme> {
        let enclosed =
            |kind, opening: usize| Lexeme::until_closed(kind, text, start, start + opening);
        Some(match text[start..] {
            [quote @ (b'\'' | b'"'), ..] => enclosed(LexemeKind::String { quote }, 1),
            [b'`', ..] => enclosed(LexemeKind::QuotedName, 1),
            // Two dashes need a space or a control character after them: `1--1` is a subtraction.
            [b'#', ..] | [b'-', b'-'] | [b'-', b'-', ..=b' ', ..] => {
                let end = memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length);
                Lexeme::new(LexemeKind::Comment, start, end)
            }
            [b'/', b'*', b'!', ..] => self.version_comment(text, start),
            [b'/', b'*', b'+', ..] => enclosed(LexemeKind::Hint, 2),
            [b'/', b'*', ..] => enclosed(LexemeKind::Comment, 2),
            [b'*', b'/', ..] if self.in_version_comment => {
                self.in_version_comment = false;
                Lexeme::new(LexemeKind::VersionCommentEnd, start, start + 2)
            }
            _ => return None,
        })
    }

    /// Scans the opening of a version comment that holds SQL, or the whole of one that is skipped.
    fn version_comment(&mut self, text: &[u8], start: usize) -> Lexeme {
        let digits_start = start + "/*!".len();
        let digits_end = skip(text, digits_start, is_digit);
        let mut version: u32 = 0;
        for digit in &text[digits_start..digits_end] {
            version = version
                .saturating_mul(10)
                .saturating_add((digit - b'0').into());
        }

        match self.version_comments {
            VersionComments::ReadUpTo(latest) if version <= latest => {
                self.in_version_comment = true;
                Lexeme::new(LexemeKind::VersionCommentStart, start, digits_end)
            }
            _ => Lexeme::until_closed(LexemeKind::Comment, text, start, digits_end),
        }
    }
}

/// Whether [`Scanner::scan_quote_or_comment`] could find a lexeme that starts with `byte`.
#[inline]
pub fn may_start_quote_or_comment(byte: u8) -> bool {
    matches!(byte, b'\'' | b'"' | b'`' | b'#' | b'-' | b'/' | b'*')
}

/// Whether `byte` is white space. Unlike [`u8::is_ascii_whitespace`], this counts the vertical tab.
#[inline]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Whether a name and a dot come directly before `offset`, as they do before `order` in `t.order`.
#[inline]
pub fn follows_qualifier(text: &[u8], offset: usize) -> bool {
    text[..offset].ends_with(b".") && follows_name(text, offset - 1)
}

/// Returns the bytes that a terminated string or quoted name stands for.
///
/// A doubled quotation mark stands for one. In a string, but not in a name, a backslash starts an escape.
pub fn unquote(quoted: &[u8]) -> Vec<u8> {
    let quote = quoted[0];
    let mut rest = &quoted[1..quoted.len() - 1];
    let mut value = Vec::with_capacity(rest.len());
    while let Some(length) = memchr2(quote, escape_for(quote), rest) {
        value.extend_from_slice(&rest[..length]);
        match rest[length + 1] {
            b'0' => value.push(0),
            b'b' => value.push(0x08),
            b'n' => value.push(b'\n'),
            b'r' => value.push(b'\r'),
            b't' => value.push(b'\t'),
            b'Z' => value.push(0x1A),
            // The wildcards keep their backslash, for LIKE to see.
            wildcard @ (b'%' | b'_') => value.extend([b'\\', wildcard]),
            other => value.push(other),
        }
        rest = &rest[length + 2..];
    }
    value.extend_from_slice(rest);
    value
}

/// Returns the escape character inside `quote`. Between backticks, only a backtick escapes.
fn escape_for(quote: u8) -> u8 {
    if quote == b'`' { quote } else { b'\\' }
}

/// Returns the offset after the closing `quote`, searching from `offset`, which is inside the quotes.
#[inline]
fn end_of_quoted(text: &[u8], mut offset: usize, quote: u8) -> Option<usize> {
    loop {
        let mark = offset + memchr2(quote, escape_for(quote), text.get(offset..)?)?;
        if text[mark] == quote && text.get(mark + 1) != Some(&quote) {
            return Some(mark + 1);
        }
        // Step over an escape or a doubled quotation mark.
        offset = mark + 2;
    }
}

fn end_of_variable(text: &[u8], start: usize) -> usize {
    let name_start = skip(text, start, |byte| byte == b'@');
    skip(text, name_start, |byte| is_name_byte(byte) || byte == b'.')
}

/// Scans a lexeme that starts with a digit, or with a dot and a digit.
#[inline]
fn number_or_word(text: &[u8], start: usize) -> Lexeme {
    // Take the whole part, the fraction and the exponent.
    let whole_end = skip(text, start, is_digit);
    let mut end = whole_end;
    if text.get(end) == Some(&b'.') {
        end = skip(text, end + 1, is_digit);
    }
    if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
        text[end..]
    {
        end = skip(text, end + 2, is_digit);
    }
    if end > whole_end || !text.get(end).copied().is_some_and(is_name_byte) {
        return Lexeme::new(LexemeKind::Number, start, end);
    }

    // Digits that run on into letters are a name, as in `2nd`, unless they spell a number in another base.
    let end = skip(text, end, is_name_byte);
    let is_number = match &text[start..end] {
        [b'0', b'x', digits @ ..] => !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit),
        [b'0', b'b', digits @ ..] => {
            !digits.is_empty() && digits.iter().all(|digit| matches!(digit, b'0' | b'1'))
        }
        _ => false,
    };
    let kind = if is_number {
        LexemeKind::Number
    } else {
        LexemeKind::Word
    };
    Lexeme::new(kind, start, end)
}

/// Returns the length of the longest operator that `rest` starts with.
#[inline]
fn symbol_length(rest: &[u8]) -> usize {
    match rest {
        [b'<', b'=', b'>', ..] | [b'-', b'>', b'>', ..] => 3,
        [b'<' | b'>' | b'!' | b':', b'=', ..]
        | [b'<' | b'>' | b'-', b'>', ..]
        | [b'<', b'<', ..]
        | [b'|', b'|', ..]
        | [b'&', b'&', ..] => 2,
        _ => 1,
    }
}

/// Returns the first offset from `start` on whose byte fails `test`, or the length of the text.
#[inline]
fn skip(text: &[u8], start: usize, test: impl Fn(u8) -> bool) -> usize {
    start + text[start..].iter().take_while(|&&byte| test(byte)).count()
}

fn is_digit(byte: u8) -> bool {
    byte.is_ascii_digit()
}

/// Whether `byte` can be part of a name without quotes. Every byte of a non-ASCII character can.
fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn follows_name(text: &[u8], offset: usize) -> bool {
    let previous = text[..offset].last();
    previous.is_some_and(|&byte| is_name_byte(byte) || byte == b'`')
}
