//! Clauses that OceanBase has and our grammar lacks. They must not be called errors of syntax.

use sqlparser::tokenizer::Token;

use super::lexer::{Lexer, bytes_of};
use crate::error::Error;

/// Each feature, and the tokens that it starts with.
const FEATURES: &[(&str, &str)] = &[
    ("JSON_TABLE", "JSON_TABLE ("),
    ("MATCH ... AGAINST", ") AGAINST"),
    ("FETCH ... WITH TIES", "WITH TIES"),
    ("SAMPLE", "SAMPLE ("),
    ("SAMPLE", "SAMPLE BLOCK"),
    ("INSERT OVERWRITE", "INSERT OVERWRITE"),
    ("AS OF SNAPSHOT", "OF SNAPSHOT"),
    ("NTH_VALUE ... FROM LAST", "FROM LAST"),
    ("CHECK TABLE", "CHECK TABLE"),
    ("changing a table group's sharding", "SHARDING ="),
    ("TTL", "TTL = ("),
];

/// A feature is blamed only if it starts this few tokens before the error, or at it.
const REACH: usize = 8;

/// The syntax error, or error 1235 if it arose at one of the features.
pub fn blame(error: Error, sql: &str) -> Error {
    let (place, mut lexer, mut before) = (
        error.span().map_or(0, |span| span.start),
        Lexer::new(sql, 0),
        0,
    );
    let mut near = std::collections::VecDeque::new();
    while let Some(next) = lexer
        .token()
        .ok()
        .filter(|next| next.token != Token::EOF && near.len() < before + REACH)
    {
        if bytes_of(next.span).start <= place {
            if before == REACH {
                near.pop_front();
            } else {
                before += 1;
            }
        }
        near.push_back(next.token.to_string().to_uppercase());
    }
    let starts_at = |at: usize, phrase: &str| {
        phrase
            .split(' ')
            .enumerate()
            .all(|(n, word)| near.get(at + n).is_some_and(|own| own == word))
    };
    let found = FEATURES
        .iter()
        .find(|(_, phrase)| (0..before).any(|at| starts_at(at, phrase)));
    found.map_or(error.clone(), |(feature, _)| {
        Error::unsupported(feature).at(error.span())
    })
}
