//! Reads the text of one statement into a [`Statement`].
//!
//! sqlparser reads queries and expressions, under our dialect and from our tokens. The statements around
//! them are read here by recursive descent, because sqlparser's tree has no place for partitions.
//!
//! | Files | Job |
//! |---|---|
//! | `statement.rs`, `definition.rs` | the parsed statements |
//! | `lexer.rs`, `keywords.rs`, `joins.rs`, `lock_wait.rs` | the scanner's lexemes to sqlparser's tokens |
//! | `parser_ext.rs` | the small steps that the grammar is written in |
//! | `dialect.rs`, `operand.rs`, `special.rs` | MySQL's expressions, as additions to sqlparser |
//! | `dispatch.rs` | the choice of grammar by a statement's first words |
//! | `query.rs`, `insert.rs`, `dml.rs`, `load.rs` | statements that read and write rows |
//! | `ddl.rs`, `alter.rs`, `table.rs`, `options.rs`, `data_type.rs`, `partitioning.rs` | CREATE, ALTER and DROP |
//! | `session.rs`, `show.rs` | SET, transactions, prepared statements, SHOW and EXPLAIN's options |
//! | `hints.rs` | the inside of a hint comment |
//! | `shape.rs` | a statement without its literals, for `sys.digests` |
//! | `sql_mode.rs` | statements that would mean something else under the session's SQL mode |
//! | `unsupported.rs` | syntax errors that are really missing features |

mod alter;
mod data_type;
mod ddl;
mod definition;
mod dialect;
mod dispatch;
mod dml;
mod foreign_key;
mod hints;
mod insert;
mod joins;
mod keywords;
mod lexer;
mod load;
mod lock_wait;
mod operand;
mod options;
mod parser_ext;
mod partitioning;
mod query;
mod session;
mod shape;
mod show;
mod special;
mod sql_mode;
mod statement;
mod table;
mod unsupported;

use sqlparser::ast::{Expr, Query};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::error::{Code, Error, Result, bail};
use crate::types::Type;
use lexer::Lexer;
use parser_ext::ParserExt;

pub use definition::*;
pub use hints::{WrittenHint, parse_hints};
pub use keywords::keywords;
pub use lexer::byte_range;
pub use lock_wait::lock_wait_limit;
pub use query::{natural_join_at, select_item_ranges};
pub use shape::write_shape;
pub use special::{JsonValueCall, SpecialForm, TemporalKind};
pub use sql_mode::is_changed_by_mode;
pub use statement::*;

/// How deep parentheses, calls and subqueries may nest.
pub const MAX_NESTING: usize = 1000;

/// The token that marks a parameter of a prepared statement.
const MARKER: Token = Token::Char('?');

/// Parses one statement, which semicolons may follow. An error's span is a range of bytes in `sql`.
pub fn parse(sql: &str) -> Result<Statement> {
    match dispatch::statement(sql, 0) {
        Err(error) if error.kind() == Code::Syntax => {
            // A syntax error that has no position is at the end of the text.
            let end = sql.trim_end().len();
            Err(unsupported::reclassify(error.with_span(end..end), sql))
        }
        other => other,
    }
}

/// Returns the byte offset of each marker of a parameter (`?`) in a statement that parses.
pub fn marker_offsets(sql: &str) -> Vec<usize> {
    let tokens = Lexer::new(sql, 0).valid_tokens();
    let markers = tokens.filter(|next| next.token == MARKER);
    markers
        .map(|marker| byte_range(marker.span).start)
        .collect()
}

/// Parses a stored expression, such as a column's default.
pub fn parse_expression(text: &str) -> Result<Expr> {
    parse_stored(text, |parser| Ok(parser.parse_expr()?))
}

/// Parses a stored or generated query, such as a view's.
pub fn parse_query(text: &str) -> Result<Box<Query>> {
    parse_stored(text, |parser| Ok(parser.parse_query()?))
}

/// Parses the type after AS in a CAST.
pub fn parse_cast_target(text: &str) -> Result<Type> {
    parse_stored(text, data_type::cast_target)
}

/// Parses all of a text that is not the user's statement. A position in it would mean nothing to the
/// user, so the grammar's errors lose theirs.
fn parse_stored<T>(text: &str, read: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
    let tokens = Lexer::new(text, 0).into_tokens()?;
    if tokens.iter().any(|next| next.token == MARKER) {
        bail!(
            Syntax,
            "You have an error in your SQL syntax: a definition or a SHOW cannot have a parameter"
        );
    }
    let mut parser = parser_over(tokens);
    let value = read(&mut parser).map_err(Error::without_span)?;
    parser.expect_end().map_err(Error::without_span)?;
    Ok(value)
}

/// Makes a parser that reads `tokens` under our dialect.
fn parser_over(tokens: Vec<TokenWithSpan>) -> Parser<'static> {
    // sqlparser counts a subquery as up to three levels.
    Parser::new(&dialect::ShoalDialect)
        .with_recursion_limit(3 * MAX_NESTING + 10)
        .with_tokens_with_locations(tokens)
}
