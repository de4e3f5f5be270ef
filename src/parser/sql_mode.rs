//! Tells whether an SQL mode that shoal lacks would change what a statement means.
//!
//! A dump sets the mode in which each trigger or routine was made, so SET accepts every mode. It is a
//! statement that would mean something else under the mode that fails.

use sqlparser::ast::{Expr, Value};

use super::lexer::LATEST_VERSION;
use super::statement::{Statement, Variable};
use crate::scanner::{LexemeKind, Scanner, VersionComments};

/// Whether `mode` could change the statement `sql`. `parsed` is `None` if that does not parse.
pub fn is_changed_by_mode(sql: &str, parsed: Option<&Statement>, mode: &str) -> bool {
    if parsed.is_some_and(computes_nothing) {
        return false;
    }

    // Some modes change only how one lexeme is read. The others may change any computation.
    let is_changed: fn(LexemeKind, &str) -> bool = match mode {
        "ANSI" => {
            |kind, text| is_double_quoted(kind, text) || is_pipes(kind, text) || is_real(kind, text)
        }
        "ANSI_QUOTES" => is_double_quoted,
        "PIPES_AS_CONCAT" => is_pipes,
        "REAL_AS_FLOAT" => is_real,
        "HIGH_NOT_PRECEDENCE" => |_, text| text.eq_ignore_ascii_case("NOT"),
        "NO_BACKSLASH_ESCAPES" => |kind, text| {
            let has_backslash = matches!(kind, LexemeKind::String { .. }) && text.contains('\\');
            has_backslash || text.eq_ignore_ascii_case("LIKE")
        },
        _ => return true,
    };
    let scanner = Scanner::new(VersionComments::ReadUpTo(LATEST_VERSION));
    let mut lexemes = scanner.lexemes(sql.as_bytes());
    lexemes.any(|lexeme| is_changed(lexeme.kind, &sql[lexeme.range()]))
}

fn is_double_quoted(kind: LexemeKind, _: &str) -> bool {
    kind == LexemeKind::String { quote: b'"' }
}

fn is_pipes(_: LexemeKind, text: &str) -> bool {
    text == "||"
}

fn is_real(_: LexemeKind, text: &str) -> bool {
    text.eq_ignore_ascii_case("REAL")
}

/// Whether a statement only changes or saves the session's settings, or is not carried out at all.
fn computes_nothing(statement: &Statement) -> bool {
    let is_variable = |value: &Expr| match value {
        Expr::Value(literal) => matches!(literal.value, Value::Placeholder(_)),
        _ => false,
    };
    match statement {
        Statement::Set(settings) => settings.iter().all(|(variable, value)| {
            !matches!(variable, Variable::User(_)) || value.as_ref().is_some_and(is_variable)
        }),
        Statement::CreateFunction(_)
        | Statement::DropFunction(_)
        | Statement::Ignored(_)
        | Statement::NoOp
        | Statement::Use(_)
        | Statement::Transaction(_) => true,
        _ => false,
    }
}
