//! UPDATE and DELETE, and the clauses that they share with INSERT and LOAD DATA.

use sqlparser::ast::{TableWithJoins, With};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use super::keywords::is_any_word;
use super::parser_ext::{Parsed, ParserExt};
use super::statement::{Assignment, Change, ChangeAction, Statement, TableName};
use crate::error::{Result, bail};

/// These modifiers are about locking and scheduling, and have no effect here.
const IGNORED_MODIFIERS: &[&str] = &["LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK"];

/// What may directly follow the verb of a statement that writes rows.
pub struct Modifiers {
    /// The text of the hint comment, or nothing.
    pub hints: String,
    pub ignore: bool,
}

pub fn modifiers(parser: &mut Parser) -> Modifiers {
    // To sqlparser a hint is white space, which only a look by index can see. Its text starts with `+`.
    let hints = match &parser.token_at(parser.index()).token {
        Token::Whitespace(Whitespace::MultiLineComment(text)) => text[1..].into(),
        _ => String::new(),
    };
    while parser.eat_any(IGNORED_MODIFIERS).is_some() {}
    let ignore = parser.eat("IGNORE");
    Modifiers { hints, ignore }
}

/// Reads the `PARTITION (p0, p1)` that may follow a table's name.
pub fn partition_selection(parser: &mut Parser) -> Parsed<Vec<String>> {
    let names = parser.clause("PARTITION", Parser::name_list)?;
    Ok(names.unwrap_or_default())
}

/// Reads `a = 1, t.b := 2`.
pub fn assignments(parser: &mut Parser) -> Parsed<Vec<Assignment>> {
    parser.list(assignment)
}

fn assignment(parser: &mut Parser) -> Parsed<Assignment> {
    let mut column = vec![parser.parse_identifier()?];
    while parser.consume_token(&Token::Period) {
        column.push(parser.parse_identifier()?);
    }
    if !parser.consume_token(&Token::Assignment) {
        parser.expect_token(&Token::Eq)?;
    }
    let value = parser.parse_expr()?;
    Ok(Assignment { column, value })
}

/// Whether a statement that starts with WITH goes on to an UPDATE or a DELETE.
pub fn change_follows_ctes(tokens: &[TokenWithSpan]) -> bool {
    tokens.windows(2).any(|pair| {
        pair[0].token == Token::RParen && is_any_word(&pair[1].token, &["UPDATE", "DELETE"])
    })
}

/// Reads an UPDATE or a DELETE, with any CTEs before it.
pub fn update_or_delete(parser: &mut Parser) -> Result<Statement> {
    let with = parser.clause("WITH", ctes)?;
    let mut change = if parser.eat("UPDATE") {
        update(parser)?
    } else if parser.eat("DELETE") {
        delete(parser)?
    } else {
        parser.fail("UPDATE or DELETE")?
    };
    change.with = with;
    Ok(Statement::Change(Box::new(change)))
}

/// Reads what follows the word WITH.
fn ctes(parser: &mut Parser) -> Parsed<With> {
    let with_token = parser.get_current_token().clone().into();
    let recursive = parser.eat("RECURSIVE");
    let cte_tables = parser.list(Parser::parse_cte)?;
    Ok(With {
        with_token,
        recursive,
        cte_tables,
    })
}

fn update(parser: &mut Parser) -> Result<Change> {
    let modifiers = modifiers(parser);
    let from = parser.list(Parser::parse_table_and_joins)?;
    parser.expect("SET")?;
    let action = ChangeAction::Update(assignments(parser)?);
    finish_change(parser, action, modifiers, from)
}

/// Reads what follows DELETE, in any of its three forms:
///
/// ```sql
/// DELETE FROM a
/// DELETE a FROM a JOIN b
/// DELETE FROM a USING a JOIN b
/// ```
fn delete(parser: &mut Parser) -> Result<Change> {
    let modifiers = modifiers(parser);
    let starts_with_from = parser.eat("FROM");

    // The first form is known only by the lack of USING. Its table is then read again, with its alias.
    let targets_start = parser.index();
    let mut targets = parser.list(delete_target)?;
    if !starts_with_from {
        parser.expect("FROM")?;
    } else if !parser.eat("USING") {
        targets.clear();
        parser.rewind_to(targets_start);
    }

    let from = parser.list(Parser::parse_table_and_joins)?;
    let has_join = from.len() > 1 || !from[0].joins.is_empty();
    if has_join && targets.is_empty() {
        bail!(
            Syntax,
            "You have an error in your SQL syntax: a DELETE with a join must name the tables to delete from"
        );
    }
    finish_change(parser, ChangeAction::Delete(targets), modifiers, from)
}

/// Reads `t` or `t.*`.
fn delete_target(parser: &mut Parser) -> Parsed<TableName> {
    let name = parser.table_name()?;
    let _ = parser.consume_tokens(&[Token::Period, Token::Mul]);
    Ok(name)
}

/// Reads the WHERE, ORDER BY and LIMIT clauses, and puts the statement together.
fn finish_change(
    parser: &mut Parser,
    action: ChangeAction,
    modifiers: Modifiers,
    from: Vec<TableWithJoins>,
) -> Result<Change> {
    let filter = parser.clause("WHERE", Parser::parse_expr)?;
    let order = parser.clause("ORDER BY", |parser| {
        parser.list(Parser::parse_order_by_expr)
    })?;
    let limit = parser.clause("LIMIT", Parser::parse_prefix)?;
    Ok(Change {
        with: None,
        action,
        hints: modifiers.hints,
        ignore: modifiers.ignore,
        from,
        filter,
        order: order.unwrap_or_default(),
        limit,
    })
}
