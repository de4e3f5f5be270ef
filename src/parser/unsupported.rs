//! Tells a missing feature from a syntax error.
//!
//! OceanBase has clauses that our grammar lacks. A statement that uses one is valid SQL, so it must fail
//! as unsupported (error 1235), and not as bad syntax (error 1064).

use std::collections::VecDeque;

use super::lexer::{Lexer, byte_range};
use crate::error::Error;

/// Each feature's name, and the tokens that it starts with.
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
];

/// A feature is blamed only if it starts within this many tokens, counting back from the error's own.
const WINDOW: usize = 8;

/// Returns error 1235 if the syntax error arose at one of the features, and otherwise the error itself.
pub fn reclassify(error: Error, sql: &str) -> Error {
    // Collect the tokens up to the error, where a feature may start, and some after it, where it may end.
    let error_offset = error.span().map_or(0, |span| span.start);
    let mut before = VecDeque::new();
    let mut after = Vec::new();
    for next in Lexer::new(sql, 0).valid_tokens() {
        let text = next.token.to_string().to_uppercase();
        if byte_range(next.span).start <= error_offset {
            before.push_back(text);
        } else {
            after.push(text);
        }
        if before.len() > WINDOW {
            before.pop_front();
        }
        if after.len() == WINDOW {
            break;
        }
    }

    // Look for each feature's tokens among them.
    let nearby: Vec<&str> = before.iter().chain(&after).map(String::as_str).collect();
    for (feature, opening) in FEATURES {
        let opening: Vec<&str> = opening.split(' ').collect();
        if (0..before.len()).any(|start| nearby[start..].starts_with(&opening)) {
            return Error::unsupported(feature).with_span(error.span());
        }
    }
    error
}
