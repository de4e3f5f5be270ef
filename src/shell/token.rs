//! Tokens of SQL for the shell's own needs, such as highlighting and completion.
//!
//! This is a thin layer on the library's scanner. The text may be in a real server's dialect, and it may
//! be unfinished: a quote or a comment may be open.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use shoal::scanner::{LexemeKind, Scanner, VersionComments};

/// What a token is. A version comment counts as a comment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    Space,
    Hint,
    Comment,
    String,
    QuotedName,
    Variable,
    Number,
    Word,
    Symbol,
}

impl From<LexemeKind> for TokenKind {
    fn from(kind: LexemeKind) -> Self {
        match kind {
            LexemeKind::Space => Self::Space,
            LexemeKind::Hint => Self::Hint,
            LexemeKind::Comment
            | LexemeKind::VersionCommentStart
            | LexemeKind::VersionCommentEnd => Self::Comment,
            LexemeKind::String { .. } => Self::String,
            LexemeKind::QuotedName => Self::QuotedName,
            LexemeKind::Variable => Self::Variable,
            LexemeKind::Number => Self::Number,
            LexemeKind::Word => Self::Word,
            LexemeKind::Symbol => Self::Symbol,
        }
    }
}

/// A piece of SQL text, exactly as it was written.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    /// The byte offset of the token in the whole text.
    pub start: usize,
    /// Whether the text ended before the closing quotation mark or `*/`.
    unterminated: bool,
}

impl<'a> Token<'a> {
    /// Returns the byte offset after the token.
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether this is one of the space-separated `words`, in any case.
    pub fn is(&self, words: &str) -> bool {
        words
            .split(' ')
            .any(|word| word.eq_ignore_ascii_case(self.text))
    }

    /// Returns the name that this token could stand for, without its backticks.
    /// A doubled backtick inside stands for one. The name may be open.
    pub fn name(&self) -> Option<Cow<'a, str>> {
        match self.kind {
            TokenKind::Word => Some(self.text.into()),
            TokenKind::QuotedName => {
                let closing_length = if self.unterminated { 0 } else { 1 };
                let inside = &self.text[1..self.text.len() - closing_length];
                Some(inside.replace("``", "`").into())
            }
            _ => None,
        }
    }

    /// Returns a string that holds a name, without its quotes and escapes. The string may be open.
    ///
    /// Unlike in a value, an escaped character stands for itself: `\n`, which no name needs, becomes `n`.
    pub fn unquoted(&self) -> String {
        let mut characters = self.text.chars();
        let quote = characters.next();
        let mut text = String::new();
        while let Some(character) = characters.next() {
            if character != '\\' && Some(character) != quote {
                text.push(character);
            } else if let Some(escaped) = characters.next() {
                text.push(escaped);
            }
        }
        text
    }
}

/// Returns tokens that together cover all of `text`.
pub fn split(text: &str) -> impl Iterator<Item = Token<'_>> {
    let lexemes = Scanner::new(VersionComments::Skip).lexemes(text.as_bytes());
    lexemes.map(|lexeme| Token {
        kind: lexeme.kind.into(),
        text: &text[lexeme.range()],
        start: lexeme.start,
        unterminated: lexeme.unterminated,
    })
}

/// Returns the tokens that are not spaces, comments or hints.
pub fn significant(text: &str) -> impl Iterator<Item = Token<'_>> {
    split(text).filter(|token| {
        !matches!(
            token.kind,
            TokenKind::Space | TokenKind::Comment | TokenKind::Hint
        )
    })
}

/// Whether each of the first tokens is one of the words given for its position.
///
/// For example, `["DROP", "DATABASE SCHEMA"]` matches both `DROP DATABASE a` and `drop schema a`.
pub fn opens_with(text: &str, choices: &[&str]) -> bool {
    let mut tokens = significant(text);
    for words in choices {
        if !tokens.next().is_some_and(|token| token.is(words)) {
            return false;
        }
    }
    true
}

/// Whether the text may spell out a password, as `CREATE USER` and `SET PASSWORD` do.
pub fn may_hold_password(text: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?is)\bIDENTIFIED\s+(BY|WITH)\b|PASSWORD\b.*['"]"#)
            .expect("the pattern is valid")
    });
    SECRET.is_match(text)
}

/// Puts a name in backticks, so that it may be any text.
pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
