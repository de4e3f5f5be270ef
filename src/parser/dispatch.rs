//! Chooses the grammar for a statement by its first words, and reads the statements that are too small
//! for a file of their own.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::keywords::{is_any_word, is_word};
use super::lexer::Lexer;
use super::parser_ext::{Parsed, ParserExt};
use super::statement::{
    Call, CallArgument, Definition, IgnoredFeature, KillScope, Listing, Show, ShowFilter,
    Statement, TableName,
};
use super::{ddl, dml, insert, load, parser_over, query, session, show};
use crate::error::{Error, Result};

/// These start statements that OceanBase runs and shoal does not.
const UNSUPPORTED_VERBS: &[&str] = &[
    "GRANT",
    "REVOKE",
    "XA",
    "OPTIMIZE",
    "CHECKSUM",
    "FLASHBACK",
    "PURGE",
    "TABLE",
];

/// These start the statements that `mysqldump --source-data` and `--dump-replica` add to a dump.
const REPLICATION_VERBS: &[&str] = &[
    "CHANGE MASTER",
    "CHANGE REPLICATION SOURCE",
    "START REPLICA",
    "START SLAVE",
    "STOP REPLICA",
    "STOP SLAVE",
];

/// These start statements that have a plan for EXPLAIN to show.
const EXPLAINABLE_VERBS: &[&str] = &[
    "SELECT", "WITH", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE",
];

/// Parses the statement that runs from the byte offset `start` to the end of `sql`.
pub fn statement(sql: &str, start: usize) -> Result<Statement> {
    // An INSERT may be huge, so it is never turned into tokens all at once.
    let first = Lexer::new(sql, start).next_token()?.token;
    if is_any_word(&first, &["INSERT", "REPLACE"]) {
        return insert::insert(sql, start);
    }

    // WITH may start a query, an UPDATE or a DELETE.
    let tokens = Lexer::new(sql, start).into_tokens()?;
    let is_change = is_any_word(&first, &["UPDATE", "DELETE"])
        || (is_word(&first, "WITH") && dml::change_follows_ctes(&tokens));
    let starts_as_query =
        first == Token::LParen || is_any_word(&first, &["SELECT", "WITH", "VALUES"]);
    if starts_as_query && !is_change {
        return query::query(tokens);
    }

    let mut parser = parser_over(tokens);
    let statement = if is_change {
        dml::update_or_delete(&mut parser)?
    } else {
        other_statement(&mut parser, sql)?
    };
    parser.expect_end()?;
    Ok(statement)
}

/// Reads any statement but a query, an INSERT, a REPLACE, an UPDATE or a DELETE.
fn other_statement(parser: &mut Parser, sql: &str) -> Result<Statement> {
    Ok(if parser.eat("SET") {
        session::set(parser)?
    } else if let Some(statement) = session::prepared_statement_command(parser)? {
        statement
    } else if parser.eat("CREATE") {
        ddl::create(parser, sql)?
    } else if parser.eat("DROP") {
        ddl::drop(parser)?
    } else if parser.eat("ALTER SYSTEM REBALANCE") {
        Statement::Define(Definition::Rebalance)
    } else if parser.eat("ALTER") {
        ddl::alter(parser, sql)?
    } else if parser.eat("SHOW") {
        Statement::Show(show::show(parser, sql)?)
    } else if parser.eat("USE") {
        Statement::Use(parser.word_or_literal()?.to_lowercase())
    } else if parser.eat_any(&["EXPLAIN", "DESCRIBE", "DESC"]).is_some() {
        explain(parser, sql)?
    } else if parser.eat("LOAD DATA") {
        load::load_data(parser)?
    } else if let Some(command) = session::transaction_command(parser)? {
        Statement::Transaction(command)
    } else if parser.eat("TRUNCATE") {
        parser.eat("TABLE");
        Statement::Define(Definition::Truncate(parser.table_name()?))
    } else if parser.eat("RENAME TABLE") {
        Statement::Define(Definition::Rename(parser.list(old_and_new_table)?))
    } else if parser.eat("ANALYZE TABLE") {
        let tables = parser.list(Parser::table_name)?;
        // The rest asks for histograms, which a sample of the rows stands in for.
        parser.skip_rest();
        Statement::Analyze(tables)
    } else if parser.eat("CALL") {
        call(parser)?
    } else if parser.eat("KILL") {
        let scope = match parser.eat_any(&["QUERY", "CONNECTION"]) {
            Some("QUERY") => KillScope::Query,
            _ => KillScope::Connection,
        };
        Statement::Kill(scope, Box::new(parser.parse_expr()?))
    } else if parser.eat("DO") {
        Statement::Do(parser.list(Parser::parse_expr)?)
    } else if parser.eat_any(&["LOCK", "UNLOCK", "FLUSH"]).is_some() {
        parser.skip_rest();
        Statement::NoOp
    } else if parser.eat_any(REPLICATION_VERBS).is_some() {
        parser.skip_rest();
        Statement::Ignored(IgnoredFeature::Replication)
    } else if let Some(verb) = parser.eat_any(UNSUPPORTED_VERBS) {
        return Err(Error::unsupported(format!("the {verb} statement")));
    } else if parser.next_token_is(&Token::EOF) {
        // A version comment that is skipped leaves no tokens.
        Statement::NoOp
    } else {
        parser.fail("a statement")?
    })
}

/// Reads `old TO new`.
fn old_and_new_table(parser: &mut Parser) -> Parsed<(TableName, TableName)> {
    let old = parser.table_name()?;
    parser.expect("TO")?;
    Ok((old, parser.table_name()?))
}

/// Reads what follows CALL. A procedure with no arguments needs no parentheses.
fn call(parser: &mut Parser) -> Parsed<Statement> {
    // A package may itself be qualified, as in `oceanbase.dbms_stats`.
    let TableName {
        database: mut qualifier,
        mut name,
        ..
    } = parser.table_name()?;
    if parser.consume_token(&Token::Period) {
        qualifier = Some(name);
        name = parser.lowercase_name()?;
    }

    let mut arguments = Vec::new();
    if parser.next_token_is(&Token::LParen)
        && !parser.consume_tokens(&[Token::LParen, Token::RParen])
    {
        arguments = parser.parenthesized_list(call_argument)?;
    }
    Ok(Statement::Call(Call {
        qualifier,
        name,
        arguments,
    }))
}

/// Reads `value` or `name => value`. The arrow is two tokens, since it is an operator nowhere else.
fn call_argument(parser: &mut Parser) -> Parsed<CallArgument> {
    let mut parameter = None;
    if let [Token::Word(name), Token::Eq, Token::Gt] = parser.peek_tokens() {
        parameter = Some(name.value.to_lowercase());
        for _ in 0..3 {
            parser.advance_token();
        }
    }
    let value = parser.parse_expr()?;
    Ok(CallArgument { parameter, value })
}

/// Reads what follows EXPLAIN or DESCRIBE, which are the same: a statement, or the name of a table.
fn explain(parser: &mut Parser, sql: &str) -> Result<Statement> {
    let style = show::explain_style(parser)?;
    if parser.next_token_is(&Token::LParen) || parser.next_is_any(EXPLAINABLE_VERBS) {
        let explained = statement(sql, parser.next_offset())?;
        parser.skip_rest();
        return Ok(Statement::Explain(style, Box::new(explained)));
    }

    // `DESCRIBE t pattern` is `SHOW COLUMNS FROM t LIKE 'pattern'`.
    let columns = Listing::Columns {
        table: parser.table_name()?,
        full: false,
    };
    let pattern = parser.word_or_literal().ok();
    Ok(Statement::Show(Show::List(
        columns,
        pattern.map(ShowFilter::Like),
    )))
}
