//! The parts of a query that sqlparser does not give us: INTO, locking, and the text of select items.

use std::ops::Range;

use sqlparser::ast::{LockClause, LockType};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::keywords::{is_any_word, keyword_of};
use super::lexer::{Lexer, byte_range, depth_change};
use super::load::delimiters;
use super::parser_ext::{Parsed, ParserExt};
use super::parser_over;
use super::statement::{Destination, Statement};
use crate::error::{Error, Result};

/// Parses the tokens of a statement that is a query.
pub fn query(mut tokens: Vec<TokenWithSpan>) -> Result<Statement> {
    let destination = remove_into_clause(&mut tokens)?;
    let mut parser = parser_over(tokens);
    let mut query = parser.parse_query()?;
    if parser.eat("LOCK IN SHARE MODE") {
        query.locks.push(LockClause {
            lock_type: LockType::Share,
            of: None,
            nonblock: None,
        });
    }
    parser.expect_end()?;
    Ok(Statement::Query(query, destination))
}

/// Whether a query comes next, inside any number of parentheses.
pub fn next_is_query(parser: &Parser) -> bool {
    let mut ahead = 0;
    while parser.peek_nth_token_ref(ahead).token == Token::LParen {
        ahead += 1;
    }
    is_any_word(&parser.peek_nth_token_ref(ahead).token, &["SELECT", "WITH"])
}

/// Reads the INTO clause and takes its tokens out. It may stand before FROM or at the end.
fn remove_into_clause(tokens: &mut Vec<TokenWithSpan>) -> Result<Option<Destination>> {
    let is_into = |next: &TokenWithSpan| keyword_of(&next.token) == Keyword::INTO;
    let Some(start) = tokens.iter().position(is_into) else {
        return Ok(None);
    };

    let mut parser = parser_over(tokens[start + 1..].to_vec());
    let destination = if parser.eat("OUTFILE") {
        let path = parser.string()?;
        Destination::File(path, delimiters(&mut parser)?)
    } else {
        Destination::Variables(parser.list(user_variable)?)
    };

    let end = (start + 1 + parser.index()).min(tokens.len());
    tokens.drain(start..end);
    Ok(Some(destination))
}

/// Reads `@name`, and returns the name.
pub fn user_variable(parser: &mut Parser) -> Parsed<String> {
    match parser.peek_token().token {
        Token::Placeholder(name) if !name.starts_with("@@") => {
            parser.parse_prefix()?;
            Ok(name[1..].into())
        }
        _ => parser.fail("a user variable"),
    }
}

/// Returns the bytes of each item of the SELECT that starts at the byte `offset`. A result column with no
/// alias is named by its text.
pub fn select_item_ranges(sql: &str, offset: usize) -> Vec<Range<usize>> {
    // A stored expression is bound without its text, so the offset may be out of range.
    if !sql.is_char_boundary(offset) {
        return Vec::new();
    }

    // Grow the current item token by token, up to a comma or a clause outside parentheses.
    let mut items = Vec::new();
    let mut current: Option<Range<usize>> = None;
    let mut depth = 0;
    for TokenWithSpan { token, span } in Lexer::new(sql, offset).valid_tokens() {
        if depth == 0 && ends_select_list(&token) {
            break;
        }
        if depth == 0 && token == Token::Comma {
            if let Some(item) = current.take() {
                items.push(item);
            }
            continue;
        }
        let is_hint = matches!(token, Token::Whitespace(_));
        if is_hint || (current.is_none() && precedes_select_list(&token)) {
            continue;
        }
        depth += depth_change(&token);
        let bytes = byte_range(span);
        let start = current.map_or(bytes.start, |item| item.start);
        current = Some(start..bytes.end);
    }

    if let Some(item) = current {
        items.push(item);
    }
    items
}

/// Where a NATURAL join is in a query's text.
pub struct NaturalJoin {
    /// The bytes of the word NATURAL, and the space after it.
    pub keyword: Range<usize>,
    /// The offset just past the joined table, where its ON or USING would be.
    pub end: usize,
}

/// Finds the NATURAL join whose right table has its first word at the byte `offset` of `sql`.
pub fn natural_join_at(sql: &str, offset: usize) -> Result<NaturalJoin> {
    let mut tokens = Lexer::new(sql, 0).into_tokens()?;
    let position = tokens.iter().rposition(|next| {
        keyword_of(&next.token) == Keyword::NATURAL && byte_range(next.span).start < offset
    });
    let Some(position) = position else {
        return Err(Error::unsupported("this form of NATURAL JOIN in a view"));
    };

    // Read from that word to the end of the table.
    let mut parser = parser_over(tokens.split_off(position));
    let start = byte_range(parser.next_token().span).start;
    let keyword = start..parser.next_offset();
    parser.eat_any(&["INNER", "LEFT", "RIGHT", "FULL"]);
    parser.eat("OUTER");
    parser.expect("JOIN")?;
    parser.parse_table_factor()?;
    let read = (0..parser.index()).map(|index| byte_range(parser.token_at(index).span).end);
    Ok(NaturalJoin {
        end: read.max().unwrap_or(keyword.end),
        keyword,
    })
}

fn precedes_select_list(token: &Token) -> bool {
    use Keyword::*;
    matches!(
        keyword_of(token),
        SELECT | ALL | DISTINCT | STRAIGHT_JOIN | SQL_CALC_FOUND_ROWS | SQL_NO_CACHE
    )
}

fn ends_select_list(token: &Token) -> bool {
    use Keyword::*;
    match keyword_of(token) {
        FROM | WHERE | GROUP | HAVING | WINDOW | ORDER | LIMIT | INTO | FOR | ON => true,
        UNION | EXCEPT | INTERSECT | MINUS => true,
        _ => matches!(token, Token::RParen | Token::SemiColon),
    }
}
