//! INSERT and REPLACE.
//!
//! A dump's INSERT may hold millions of values. So a VALUES list is read straight from the lexer, and is
//! never held as tokens or as a syntax tree. Only a value that is not a plain literal goes to sqlparser.

use sqlparser::ast::{OptimizerHint, OptimizerHintStyle, Query, SetExpr};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dml::{assignments, modifiers, partition_selection};
use super::keywords::{is_any_word, is_word};
use super::lexer::{Lexer, byte_range, depth_change, push_token};
use super::parser_ext::{Parsed, ParserExt};
use super::parser_over;
use super::query::next_is_query;
use super::statement::{Insert, InsertRows, InsertTarget, InsertValue, Statement};
use crate::error::{Result, error};

/// The part of an INSERT before its rows.
struct Head {
    target: InsertTarget,
    columns: Option<Vec<String>>,
}

/// Parses the INSERT or REPLACE that starts at the byte offset `start`.
pub fn insert(sql: &str, start: usize) -> Result<Statement> {
    // With a VALUES list, the tokens before it and those after it each get a parser.
    let mut lexer = Lexer::new(sql, start);
    if let Some(head_tokens) = tokens_before_values(&mut lexer)? {
        let mut parser = parser_over(head_tokens);
        let head = head(&mut parser)?;
        parser.expect_end()?;
        let rows = value_rows(&mut lexer)?;
        return finish_insert(&mut parser_over(lexer.into_tokens()?), head, rows);
    }

    // The forms with SET or a query are short enough to hold as tokens.
    let mut parser = parser_over(Lexer::new(sql, start).into_tokens()?);
    let mut head = head(&mut parser)?;
    let rows = if head.columns.is_none() && parser.eat("SET") {
        assigned_row(&mut parser, &mut head)?
    } else {
        let mut query = parser.parse_query()?;
        move_hints_to_query(&mut head.target, &mut query);
        InsertRows::Query(query)
    };
    finish_insert(&mut parser, head, rows)
}

/// Reads up to and including the word VALUES, and returns the tokens before it. Returns `None` if the
/// rows are not a VALUES list.
fn tokens_before_values(lexer: &mut Lexer) -> Result<Option<Vec<TokenWithSpan>>> {
    let mut tokens: Vec<TokenWithSpan> = Vec::new();
    let mut depth = 0;
    loop {
        let next = lexer.next_token()?;
        depth += depth_change(&next.token);

        // VALUE is not reserved, so directly after INTO it is the table's name.
        let follows_table = tokens
            .last()
            .is_some_and(|last| !is_word(&last.token, "INTO"));
        if depth == 0 && follows_table && is_any_word(&next.token, &["VALUES", "VALUE"]) {
            return Ok(Some(tokens));
        }
        let starts_assignments = depth == 0 && is_word(&next.token, "SET");
        if starts_assignments || is_word(&next.token, "SELECT") || next.token == Token::EOF {
            return Ok(None);
        }
        tokens.push(next);
    }
}

fn head(parser: &mut Parser) -> Parsed<Head> {
    let replace = parser.eat_any(&["INSERT", "REPLACE"]) == Some("REPLACE");
    let modifiers = modifiers(parser);
    parser.eat("INTO");
    let target = InsertTarget {
        hints: modifiers.hints,
        table: parser.table_name()?,
        partitions: partition_selection(parser)?,
        ignore: modifiers.ignore,
        replace,
    };
    let mut columns = None;
    if parser.next_token_is(&Token::LParen) && !next_is_query(parser) {
        columns = Some(parser.name_list()?);
    }
    Ok(Head { target, columns })
}

/// Reads the clauses after the rows, and puts the statement together.
fn finish_insert(parser: &mut Parser, head: Head, rows: InsertRows) -> Result<Statement> {
    let alias = parser.clause("AS", Parser::lowercase_name)?;
    let column_aliases = match alias {
        Some(_) => parser.optional_name_list()?,
        None => Vec::new(),
    };
    let on_duplicate = parser.clause("ON DUPLICATE KEY UPDATE", assignments)?;
    parser.expect_end()?;
    Ok(Statement::Insert(Box::new(Insert {
        target: head.target,
        columns: head.columns,
        rows,
        alias,
        column_aliases,
        on_duplicate: on_duplicate.unwrap_or_default(),
    })))
}

/// Reads the assignments of `INSERT INTO t SET a = 1` as `INSERT INTO t (a) VALUES (1)`.
fn assigned_row(parser: &mut Parser, head: &mut Head) -> Parsed<InsertRows> {
    let mut columns = Vec::new();
    let mut values = Vec::new();
    for mut assignment in assignments(parser)? {
        let column = assignment.column.pop().expect("a column has a name");
        columns.push(column.value);
        values.push(InsertValue::Other(Box::new(assignment.value)));
    }
    head.columns = Some(columns);
    Ok(InsertRows::Values {
        width: values.len(),
        rows: 1,
        values,
    })
}

/// Puts the hints after INSERT before those of its SELECT, because the statement's plan is its query's.
fn move_hints_to_query(target: &mut InsertTarget, query: &mut Query) {
    let SetExpr::Select(select) = &mut *query.body else {
        return;
    };
    if target.hints.is_empty() {
        return;
    }
    let select_hints = select.optimizer_hints.first().map_or("", |hint| &hint.text);
    let text = format!("{} {select_hints}", target.hints);
    select.optimizer_hints = vec![OptimizerHint {
        prefix: String::new(),
        text,
        style: OptimizerHintStyle::MultiLine,
    }];
    target.hints.clear();
}

/// Reads the rows of a VALUES list, and leaves the lexer after the last.
fn value_rows(lexer: &mut Lexer) -> Result<InsertRows> {
    let mut values = Vec::new();
    let mut value_tokens = Vec::new();
    let mut rows = 0;
    let mut width = 0;
    loop {
        // A row is `(...)` or `ROW(...)`.
        let mut opening = lexer.next_token()?;
        if is_word(&opening.token, "ROW") {
            opening = lexer.next_token()?;
        }
        if opening.token != Token::LParen {
            return Ok(parser_over(vec![opening]).fail("(")?);
        }
        row_values(lexer, &mut value_tokens, &mut values)?;
        rows += 1;

        // Every row must be as wide as the first.
        if rows == 1 {
            width = values.len();
        } else if values.len() != rows * width {
            let error = error!(
                ValueCount,
                "Column count doesn't match value count at row {rows}"
            );
            return Err(error.with_span(byte_range(opening.span)));
        }

        // Only a comma is consumed: any other token belongs to the clauses after the list.
        let mut ahead = lexer.clone();
        if ahead.next_token()?.token != Token::Comma {
            return Ok(InsertRows::Values {
                width,
                rows,
                values,
            });
        }
        *lexer = ahead;
    }
}

/// Adds one row to `values`, and consumes its closing parenthesis. `value_tokens` is an
/// empty buffer, which the rows share to save allocations.
fn row_values(
    lexer: &mut Lexer,
    value_tokens: &mut Vec<TokenWithSpan>,
    values: &mut Vec<InsertValue>,
) -> Result<()> {
    let row_start = values.len();
    let mut depth = 1;
    while depth > 0 {
        let next = lexer.next_token()?;
        depth += depth_change(&next.token);
        match next.token {
            Token::EOF => return Ok(parser_over(vec![next]).fail(")")?),
            Token::RParen if depth == 0 => {
                let is_empty_row = value_tokens.is_empty() && values.len() == row_start;
                if !is_empty_row {
                    values.push(take_value(value_tokens, next)?);
                }
            }
            Token::Comma if depth == 1 => values.push(take_value(value_tokens, next)?),
            _ => push_token(value_tokens, next)?,
        }
    }
    Ok(())
}

/// Makes one value of its tokens, and leaves `tokens` empty. `end` is the token after them.
fn take_value(tokens: &mut Vec<TokenWithSpan>, end: TokenWithSpan) -> Result<InsertValue> {
    if let Some(value) = take_literal(tokens) {
        tokens.clear();
        return Ok(value);
    }

    // The parser sees `end` too, so that an error can point at it.
    let expected = end.token.clone();
    let mut parser = parser_over(tokens.drain(..).chain([end]).collect());
    let value = parser.parse_expr()?;
    parser.expect_token(&expected)?;
    Ok(InsertValue::Other(Box::new(value)))
}

/// Returns the value for a plain literal or DEFAULT. It takes a string's text out of its token.
fn take_literal(tokens: &mut [TokenWithSpan]) -> Option<InsertValue> {
    match tokens {
        [only] => match &mut only.token {
            Token::Number(digits, _) => number_value(digits),
            Token::SingleQuotedString(text) => Some(InsertValue::Text(std::mem::take(text).into())),
            word if is_word(word, "NULL") => Some(InsertValue::Null),
            word if is_word(word, "DEFAULT") => Some(InsertValue::Default),
            _ => None,
        },
        [sign, number] => match (&sign.token, &number.token) {
            (Token::Minus, Token::Number(digits, _)) => number_value(&format!("-{digits}")),
            _ => None,
        },
        _ => None,
    }
}

/// Returns the value for an integer that fits in 64 signed bits, or for a decimal with no exponent.
fn number_value(text: &str) -> Option<InsertValue> {
    if let Ok(integer) = text.parse() {
        Some(InsertValue::Int(integer))
    } else if text.contains('.') && !text.contains(['e', 'E']) {
        Some(InsertValue::Decimal(text.into()))
    } else {
        None
    }
}
