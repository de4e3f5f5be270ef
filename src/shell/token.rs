//! Tokens of SQL in any dialect, finished or not: a quote or a comment may be open.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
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

/// The first pattern that matches wins.
const PATTERNS: [(Kind, &str); 9] = [
    (Kind::Space, r"\s+"),
    (Kind::Hint, r"/\*\+.*?(?:\*/|$)"),
    (Kind::Comment, r"/\*.*?(?:\*/|$)|(?:#|--[ \t])[^\n]*"),
    (
        Kind::String,
        r#"'(?:[^'\\]|\\.?|'')*'?|"(?:[^"\\]|\\.?|"")*"?"#,
    ),
    (Kind::QuotedName, r"`[^`]*`?"),
    (Kind::Variable, r"@@?[0-9A-Za-z_.]*"),
    (Kind::Number, r"[0-9][0-9A-Za-z.]*"),
    (Kind::Word, r"[0-9A-Za-z_$[^\x00-\x7f]]+"),
    (Kind::Symbol, r"."),
];

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl<'a> Token<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether this is one of the space-separated `words`, in any case.
    pub fn is(&self, words: &str) -> bool {
        words
            .split(' ')
            .any(|word| word.eq_ignore_ascii_case(self.text))
    }

    /// The name that this token could stand for.
    pub fn name(&self) -> Option<&'a str> {
        matches!(self.kind, Kind::Word | Kind::QuotedName).then(|| self.text.trim_matches('`'))
    }

    /// A string without its quotes and escapes. `\n` and its like, which no name needs, become letters.
    pub fn unquoted(&self) -> String {
        let mut characters = self.text.chars();
        let quote = characters.next();
        let mut text = String::new();
        while let Some(c) = characters.next() {
            text.extend(if c == '\\' || Some(c) == quote {
                characters.next()
            } else {
                Some(c)
            });
        }
        text
    }
}

/// Tokens that together cover all of `text`.
pub fn split(text: &str) -> impl Iterator<Item = Token<'_>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let groups = PATTERNS.map(|(_, pattern)| format!("({pattern})"));
        Regex::new(&format!("(?s){}", groups.join("|"))).expect("the patterns are valid")
    });
    TOKEN.captures_iter(text).filter_map(|groups| {
        let (found, (kind, _)) = groups
            .iter()
            .skip(1)
            .zip(PATTERNS)
            .find_map(|(group, pattern)| Some((group?, pattern)))?;
        Some(Token {
            kind,
            text: found.as_str(),
            start: found.start(),
        })
    })
}

/// The tokens that are neither spaces, comments nor hints.
pub fn significant(text: &str) -> impl Iterator<Item = Token<'_>> {
    split(text).filter(|token| !matches!(token.kind, Kind::Space | Kind::Comment | Kind::Hint))
}

/// Whether each of the first tokens is one of the words given for its place.
pub fn opens_with(text: &str, places: &[&str]) -> bool {
    let mut tokens = significant(text);
    places
        .iter()
        .all(|words| tokens.next().is_some_and(|token| token.is(words)))
}

/// Whether the text may spell out a password, as `CREATE USER` and `SET PASSWORD` do.
pub fn may_hold_password(text: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?is)\bIDENTIFIED\s+(BY|WITH)\b|PASSWORD\b.*['"]"#)
            .expect("the pattern is valid")
    });
    SECRET.is_match(text)
}

pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
