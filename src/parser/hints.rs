//! The text of a hint comment. A bad hint is data like any other here, as it must not fail a query.

use sqlparser::tokenizer::Token;

use super::lexer::{Lexer, bytes_of};

pub struct WrittenHint {
    pub text: String,
    /// In lower case, as the arguments are.
    pub name: String,
    /// Names, numbers, and the inner parentheses; `None` if a parenthesis is not closed.
    pub arguments: Option<Vec<String>>,
}

pub fn parse_hints(comment: &str) -> Vec<WrittenHint> {
    let mut lexer = Lexer::new(comment, 0);
    let tokens = std::iter::from_fn(|| lexer.token().ok().filter(|next| next.token != Token::EOF));
    let mut tokens = tokens.filter(|next| next.token != Token::Comma).peekable();
    let text_of = |token: &Token| match token {
        Token::Word(word) => word.value.to_lowercase(),
        other => other.to_string(),
    };
    let mut hints = Vec::new();
    while let Some(first) = tokens.next() {
        let (mut bytes, mut arguments, mut depth) = (bytes_of(first.span), Vec::new(), 0);
        while let Some(next) = tokens
            .next_if(|next| depth > 0 || (arguments.is_empty() && next.token == Token::LParen))
        {
            depth +=
                i32::from(next.token == Token::LParen) - i32::from(next.token == Token::RParen);
            bytes.end = bytes_of(next.span).end;
            // A query block's name, as in `t@sel$1`, adds nothing: a hint holds in its own block.
            if !matches!(next.token, Token::Placeholder(_)) {
                arguments.push(text_of(&next.token));
            }
        }
        let inner = arguments
            .get(1..arguments.len().saturating_sub(1))
            .unwrap_or_default()
            .to_vec();
        let (text, name) = (comment[bytes].into(), text_of(&first.token));
        hints.push(WrittenHint {
            text,
            name,
            arguments: (depth == 0).then_some(inner),
        });
    }
    hints
}
