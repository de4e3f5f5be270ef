//! Cuts the text of a hint comment into hints, such as `PARALLEL(4)`. The binder gives them meaning.
//!
//! A bad hint must not fail a query, so nothing here fails: it is returned like any other.

use sqlparser::tokenizer::Token;

use super::lexer::{Lexer, byte_range, depth_change};

/// One hint, which may be unknown or malformed.
pub struct WrittenHint {
    /// The hint as it was written.
    pub text: String,
    /// The hint's name, in lower case.
    pub name: String,
    /// The names (in lower case), numbers and inner parentheses between the hint's parentheses. It is
    /// `None` if a parenthesis is not closed.
    pub arguments: Option<Vec<String>>,
}

/// Returns the hints in the text of a hint comment. Commas count as spaces.
pub fn parse_hints(comment: &str) -> Vec<WrittenHint> {
    let all_tokens = Lexer::new(comment, 0).valid_tokens();
    let mut tokens = all_tokens
        .filter(|next| next.token != Token::Comma)
        .peekable();
    let mut hints = Vec::new();
    while let Some(name) = tokens.next() {
        let mut bytes = byte_range(name.span);
        let mut arguments = Vec::new();
        let mut depth = 0;

        // Take the arguments, up to the parenthesis that closes the first.
        if let Some(opening) = tokens.next_if(|next| next.token == Token::LParen) {
            bytes.end = byte_range(opening.span).end;
            depth = 1;
            for next in tokens.by_ref() {
                bytes.end = byte_range(next.span).end;
                depth += depth_change(&next.token);
                if depth == 0 {
                    break;
                }
                // A query block's name, as in `t@sel$1`, adds nothing: a hint holds in its own block.
                if !matches!(next.token, Token::Placeholder(_)) {
                    arguments.push(token_text(&next.token));
                }
            }
        }

        hints.push(WrittenHint {
            text: comment[bytes].into(),
            name: token_text(&name.token),
            arguments: (depth == 0).then_some(arguments),
        });
    }
    hints
}

/// Returns a token as text. A name loses its backticks, and is put in lower case.
fn token_text(token: &Token) -> String {
    match token {
        Token::Word(word) => word.value.to_lowercase(),
        other => other.to_string(),
    }
}
