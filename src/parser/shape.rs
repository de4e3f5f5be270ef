//! A statement's *shape*: its text without its literals, by which statements are grouped.
//!
//! ```text
//! SELECT * FROM `T` WHERE id IN (1, 2) AND n > -5      select * from t where id in (...) and n > ?
//! INSERT INTO t VALUES (1, 'a'), (2, NULL)             insert into t values (...)
//! ```

use crate::scanner::{LexemeKind, Scanner, VersionComments};

/// A shape is cut off at about this many bytes.
const MAX_SHAPE_BYTES: usize = 4096;

/// The rows of an INSERT are read up to this offset. Any clause after more rows than that is left out.
const MAX_SCANNED_ROW_BYTES: usize = 16 << 10;

/// What stands for any list of literals in parentheses, and for any number of such lists.
const LIST: &str = "(...)";

/// The words after which a parenthesis does not open a call, and a minus sign is no subtraction.
const OPERAND_KEYWORDS: &[&str] = &[
    "and", "as", "between", "by", "else", "exists", "from", "in", "interval", "join", "not", "on",
    "or", "select", "then", "using", "value", "values", "when", "where",
];

/// Writes the shape of `sql` to `shape`, in place of what that had.
pub fn write_shape(sql: &str, shape: &mut String) {
    shape.clear();
    let mut open_list: Option<usize> = None;
    for lexeme in Scanner::new(VersionComments::ReadUpTo(u32::MAX)).lexemes(sql.as_bytes()) {
        let text = &sql[lexeme.range()];
        let is_keyword = |word: &str| text.eq_ignore_ascii_case(word);
        match lexeme.kind {
            LexemeKind::Space
            | LexemeKind::Comment
            | LexemeKind::VersionCommentStart
            | LexemeKind::VersionCommentEnd => {}
            LexemeKind::Number | LexemeKind::String { .. } => push_literal(shape),

            // These words are values only in a list. A prefix, as in x'ff', belongs to its string.
            LexemeKind::Word
                if open_list.is_some()
                    && ["null", "default", "true", "false"]
                        .into_iter()
                        .any(is_keyword) =>
            {
                push_literal(shape);
            }
            LexemeKind::Word if is_keyword("_binary") => {}
            LexemeKind::Word if text.len() == 1 && sql[lexeme.end..].starts_with('\'') => {}

            LexemeKind::Symbol => match text {
                ";" => {}
                "?" => push_literal(shape),
                "," => shape.push(','),
                "-" => push_token(shape, text),
                "(" => {
                    if !ends_with_operand(shape) {
                        push_token(shape, "");
                    }
                    open_list = Some(shape.len());
                    shape.push('(');
                }
                ")" => {
                    close_parenthesis(shape, open_list.take());
                    if lexeme.end > MAX_SCANNED_ROW_BYTES && shape.ends_with("values (...)") {
                        return;
                    }
                }
                "." => shape.push('.'),
                _ => {
                    open_list = None;
                    push_token(shape, text);
                }
            },
            LexemeKind::Word | LexemeKind::QuotedName | LexemeKind::Variable | LexemeKind::Hint => {
                open_list = None;
                push_token(shape, text.trim_matches('`'));
            }
        }
        if shape.len() > MAX_SHAPE_BYTES && open_list.is_none() {
            shape.truncate(shape.floor_char_boundary(MAX_SHAPE_BYTES));
            return;
        }
    }
}

fn push_token(shape: &mut String, text: &str) {
    if !shape.is_empty() && !shape.ends_with(['(', '.']) {
        shape.push(' ');
    }
    let start = shape.len();
    shape.push_str(text);
    shape[start..].make_ascii_lowercase();
}

/// Adds `?`. A sign before it is part of the literal, unless it follows an operand.
fn push_literal(shape: &mut String) {
    if let Some(before_sign) = shape.strip_suffix('-').map(str::trim_end)
        && !ends_with_operand(before_sign)
    {
        shape.truncate(before_sign.len());
    }
    push_token(shape, "?");
}

/// Closes a parenthesis. `list_start` is where it was opened, if it has had only literals since.
fn close_parenthesis(shape: &mut String, list_start: Option<usize>) {
    let Some(start) = list_start.filter(|&start| shape[start..].contains('?')) else {
        shape.push(')');
        return;
    };
    shape.truncate(start);
    match shape.strip_suffix(", ") {
        Some(earlier) if earlier.ends_with(LIST) => shape.truncate(earlier.len()),
        _ => shape.push_str(LIST),
    }
}

/// Whether the shape so far ends in a name or a value.
fn ends_with_operand(shape: &str) -> bool {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let last_word = &shape[shape.trim_end_matches(is_in_word).len()..];
    if last_word.is_empty() {
        return shape.ends_with([')', '?']);
    }
    !OPERAND_KEYWORDS.contains(&last_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape_of(sql: &str) -> String {
        let mut shape = String::new();
        write_shape(sql, &mut shape);
        shape
    }

    #[test]
    fn literals_spelling_and_list_lengths_make_no_difference() {
        let expected = "select count(*) from d.t where id in (...) and n > ? and a - ? = ?";
        for sql in [
            "SELECT COUNT(*) FROM d.t WHERE id IN (1) AND n > 5 AND a - 1 = 'x'",
            "select count( * ) /* why */ from `d`.`T` where id in(-1,2.5) and n>-5 and a-1=x'ff';",
            "SELECT COUNT(*) FROM d.t WHERE id IN (?, ?) AND n > ? AND a - ? = ?",
        ] {
            assert_eq!(shape_of(sql), expected);
        }
    }

    #[test]
    fn an_insert_has_one_shape_for_any_number_of_rows() {
        let expected = "insert into t(a, b) values (...)";
        assert_eq!(shape_of("INSERT INTO t (a, b) VALUES (1, 'a')"), expected);
        let rows = vec!["(-1, NULL)"; 10_000].join(",");
        assert_eq!(
            shape_of(&format!("INSERT INTO t (a, b) VALUES {rows}")),
            expected
        );
    }

    #[test]
    fn a_test_for_null_is_not_a_literal() {
        assert_eq!(
            shape_of("SELECT (a IS NULL), now()"),
            "select (a is null), now()"
        );
    }
}
