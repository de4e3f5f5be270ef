//! Respells MySQL's DIGEST_TEXT as SQL that parses once `?` and `(...)` have values.
//!
//! | In a digest | As SQL | Why |
//! |---|---|---|
//! | `(...) /* , ... */` | `(...)` | One row stands for several. |
//! | `?, ...` | `?, ?` | It is two or more values. An INSERT's columns tell how many. |
//! | `(_charset) ?`, `DATE ?`, `@?` | `?` | Each is one value. |
//! | `NOW`, `CURDATE` | `NOW ( )` | It was written as CURRENT_TIMESTAMP or CURRENT_DATE. |
//! | `AS CHARACTER (?)`, `SEPARATOR ?` | `AS CHARACTER`, `SEPARATOR ','` | The data cannot supply these. |

use super::tokens::{Token, tokens};

/// What stands for two or more values.
const RUN: &str = "?, ...";

/// Each piece of a digest that is not SQL, and what replaces it.
const RESPELLINGS: &[(&str, &str)] = &[
    (" /* , ... */", ""),
    ("(_charset) ?", "?"),
    ("@?", "?"),
    (" DATE ?", " ?"),
    (" TIME ?", " ?"),
    (" TIMESTAMP ?", " ?"),
    (" AS CHARACTER (?)", " AS CHARACTER"),
    (" AS BINARY (?)", " AS BINARY"),
    (" AS DATETIME (?)", " AS DATETIME"),
    (" AS DECIMAL (?)", " AS DECIMAL"),
    (" AS DECIMAL (...)", " AS DECIMAL (38, 10)"),
    (" NOW (?)", " NOW (6)"),
    (" SEPARATOR ?", " SEPARATOR ','"),
    (" ESCAPE ?", " ESCAPE '!'"),
];

pub fn to_sql(digest: &str) -> String {
    let mut sql = digest.to_owned();
    for (piece, replacement) in RESPELLINGS {
        sql = sql.replace(piece, replacement);
    }
    sql = add_parentheses(&sql);
    sql = fill_rows(&sql);
    sql.replace(RUN, "?, ?")
}

/// Makes a call of each function of the time that has no parentheses.
fn add_parentheses(sql: &str) -> String {
    let mut respelled = String::new();
    let mut copied = 0;
    for token in tokens(sql).filter(|token| token.is_any(&["NOW", "CURDATE", "CURTIME"])) {
        if !sql[token.end()..].trim_start().starts_with('(') {
            respelled += &sql[copied..token.end()];
            respelled += " ( )";
            copied = token.end();
        }
    }
    respelled + &sql[copied..]
}

/// A list in parentheses that are inside no others.
struct List {
    /// The number of its items, in which a run counts as two.
    length: usize,
    /// The offset of the `?` that starts its first run.
    first_run: Option<usize>,
}

/// Lengthens the first run in each row of an INSERT, until the row has a value for each column.
fn fill_rows(sql: &str) -> String {
    let words: Vec<Token> = tokens(sql).collect();
    let is_insert = words
        .first()
        .is_some_and(|it| it.is_any(&["INSERT", "REPLACE"]));
    let values = words.iter().position(|it| it.is_any(&["VALUES", "VALUE"]));
    let Some(values) = values.filter(|_| is_insert) else {
        return sql.to_owned();
    };
    let Some(columns) = lists(sql, &words[..values]).pop() else {
        return sql.to_owned();
    };

    // The rows end at a clause such as ON DUPLICATE KEY UPDATE.
    let rows = &words[values..];
    let rows_end = rows.iter().position(|it| it.is("DUPLICATE"));
    let mut filled = String::new();
    let mut copied = 0;
    for row in lists(sql, &rows[..rows_end.unwrap_or(rows.len())]) {
        if let Some(run) = row.first_run
            && filled.len() < super::MAX_STATEMENT_BYTES
        {
            filled += &sql[copied..run];
            filled += &"?, ".repeat(columns.length.saturating_sub(row.length));
            copied = run;
        }
    }
    filled + &sql[copied..]
}

fn lists(sql: &str, words: &[Token]) -> Vec<List> {
    let mut lists: Vec<List> = Vec::new();
    let mut depth = 0_usize;
    for word in words {
        match (word.text, depth, lists.last_mut()) {
            ("(", 0, _) => {
                depth = 1;
                lists.push(List {
                    length: 1,
                    first_run: None,
                });
            }
            ("(", ..) => depth += 1,
            (")", ..) => depth = depth.saturating_sub(1),
            (",", 1, Some(list)) => list.length += 1,
            ("?", 1, Some(list)) if sql[word.start..].starts_with(RUN) => {
                list.first_run.get_or_insert(word.start);
            }
            _ => {}
        }
    }
    lists
}
