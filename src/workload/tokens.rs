//! The tokens of a statement, for reading a few words of it without the parser.

use crate::scanner::{self, LexemeKind, Scanner, VersionComments};

/// As in a script, every version comment holds SQL but MariaDB's 999999.
pub const VERSION_COMMENTS: VersionComments = VersionComments::ReadUpTo(999_998);

/// A lexeme that is not a space, a comment or a hint.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: LexemeKind,
    pub text: &'a str,
    /// The offset of its first byte in the statement.
    pub start: usize,
    pub unterminated: bool,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it is this keyword or symbol, in any case.
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    pub fn is_string(&self) -> bool {
        matches!(self.kind, LexemeKind::String { .. })
    }

    /// Returns what a name or a string stands for.
    pub fn unquoted(&self) -> String {
        let is_quoted = self.is_string() || self.kind == LexemeKind::QuotedName;
        if !is_quoted || self.unterminated {
            return self.text.to_owned();
        }
        String::from_utf8_lossy(&scanner::unquote(self.text.as_bytes())).into_owned()
    }
}

pub fn tokens(sql: &str) -> impl Iterator<Item = Token<'_>> {
    use LexemeKind::{Comment, Hint, Space, VersionCommentEnd, VersionCommentStart};
    let lexemes = Scanner::new(VERSION_COMMENTS).lexemes(sql.as_bytes());
    lexemes.filter_map(|lexeme| match lexeme.kind {
        Space | Comment | Hint | VersionCommentStart | VersionCommentEnd => None,
        kind => Some(Token {
            kind,
            text: &sql[lexeme.range()],
            start: lexeme.start,
            unterminated: lexeme.unterminated,
        }),
    })
}

/// Cuts a list at the commas that are outside parentheses. Empty items are left out.
pub fn split_list<'a>(list: impl Iterator<Item = Token<'a>>) -> Vec<Vec<Token<'a>>> {
    let mut items = Vec::new();
    let mut item = Vec::new();
    let mut depth = 0_usize;
    for token in list {
        match token.text {
            "," if depth == 0 => {
                items.push(std::mem::take(&mut item));
                continue;
            }
            "(" => depth += 1,
            ")" => depth = depth.saturating_sub(1),
            _ => {}
        }
        item.push(token);
    }
    items.push(item);
    items.retain(|item| !item.is_empty());
    items
}

/// Returns the part of `sql` from the first of `tokens` to the last.
pub fn text_of<'a>(sql: &'a str, tokens: &[Token]) -> &'a str {
    match (tokens.first(), tokens.last()) {
        (Some(first), Some(last)) => &sql[first.start..last.end()],
        _ => "",
    }
}
