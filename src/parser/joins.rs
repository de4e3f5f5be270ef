//! Two ways to nest joins that sqlparser lacks, respelled in its tokens with plain parentheses.
//!
//! | Written | Read as |
//! |---|---|
//! | `(a, b JOIN c)` | `(a CROSS JOIN (b JOIN c))` |
//! | `a JOIN b JOIN c ON x ON y` | `a JOIN (b JOIN c ON x) ON y` |

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::words::is_word;

/// The statement, or the inside of a pair of parentheses.
#[derive(Default)]
struct Nest {
    in_tables: bool,
    /// It is itself a table of the nest around it.
    is_table: bool,
    after_comma: bool,
    /// Where the right side starts, for each join that has no condition yet.
    open_joins: Vec<usize>,
    latest_join: usize,
}

fn keyword(token: &Token) -> Keyword {
    if let Token::Word(word) = token {
        word.keyword
    } else {
        Keyword::NoKeyword
    }
}

pub fn respell(written: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    use Keyword::*;
    let mut tokens: Vec<TokenWithSpan> = Vec::with_capacity(written.len());
    let (mut nest, mut around, mut at_table) = (Nest::default(), Vec::new(), false);
    let mut written = written.into_iter().peekable();
    while let Some(mut next) = written.next() {
        let (span, before) = (
            next.span,
            tokens.last().map_or(NoKeyword, |last| keyword(&last.token)),
        );
        let added = |token: Token| TokenWithSpan::new(token, span);
        let was_at_table = std::mem::take(&mut at_table);
        match (&next.token, keyword(&next.token)) {
            (Token::Whitespace(_), _) => at_table = was_at_table,
            (Token::LParen, _) => {
                at_table = was_at_table;
                let inner = Nest {
                    in_tables: at_table,
                    is_table: at_table,
                    ..Nest::default()
                };
                around.push(std::mem::replace(&mut nest, inner));
            }
            (Token::RParen, _) => {
                tokens.extend(nest.after_comma.then(|| added(Token::RParen)));
                nest = around.pop().unwrap_or_default();
            }
            (Token::Comma, _) if nest.in_tables => {
                if nest.is_table {
                    tokens.extend(
                        std::mem::replace(&mut nest.after_comma, true)
                            .then(|| added(Token::RParen)),
                    );
                    tokens.extend(["CROSS", "JOIN"].map(Token::make_keyword).map(added));
                    next.token = Token::LParen;
                }
                nest.open_joins.clear();
                at_table = true;
            }
            // As in an index hint's `FOR JOIN`.
            _ if before == FOR => {}
            (_, FROM | UPDATE) if before != KEY => (nest.in_tables, at_table) = (true, true),
            (_, JOIN | STRAIGHT_JOIN) if nest.in_tables => {
                (nest.latest_join, at_table) = (tokens.len() + 1, true);
                let natural = tokens
                    .iter()
                    .rev()
                    .take(3)
                    .any(|last| keyword(&last.token) == NATURAL);
                nest.open_joins
                    .extend((!natural).then_some(nest.latest_join));
            }
            (_, ON)
                if written
                    .peek()
                    .is_some_and(|after| is_word(&after.token, "DUPLICATE")) =>
            {
                nest = Nest::default();
            }
            (_, ON | USING) => {
                if let Some(start) = nest
                    .open_joins
                    .pop()
                    .filter(|&start| start < nest.latest_join)
                {
                    tokens.insert(start, added(Token::LParen));
                    tokens.push(added(Token::RParen));
                }
            }
            (
                _,
                SELECT | WITH | VALUES | WHERE | GROUP | HAVING | WINDOW | ORDER | LIMIT | SET
                | UNION,
            ) => {
                nest = Nest::default();
            }
            _ => {}
        }
        tokens.push(next);
    }
    tokens
}
