//! From text to a [`Statement`]. sqlparser reads queries and expressions, under our dialect and
//! from our tokens. The statements around them are ours, as it has no place for partitions.

mod alter;
mod data_type;
mod ddl;
mod definition;
mod dialect;
mod dml;
mod hints;
mod joins;
mod lexer;
mod partitioning;
mod session;
mod special;
mod statement;
mod table;
mod unbuilt;
mod words;

use sqlparser::ast::{Expr, Query};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::error::{Error, Result, bail};
use crate::types::Type;
use lexer::Lexer;
use words::{Parsed, Words, is_word};

pub use definition::*;
pub use dialect::form;
pub use hints::{WrittenHint, parse_hints};
pub use lexer::{bytes_of, select_items};
#[allow(unused_imports)]
pub use special::{CastTarget, SpecialForm, TemporalKind};
pub use statement::*;

/// What [`Statement::Unhonoured`] calls procedures and functions.
pub const ROUTINES: &str = "stored routines";

/// How deep parentheses, calls and subqueries may nest.
pub const MAX_NESTING: usize = 1000;
/// The most tokens in a statement, not counting the literals of a VALUES list.
const MAX_TOKENS: usize = 1_000_000;

pub fn parse(sql: &str) -> Result<Statement> {
    let statement = statement_at(sql, 0);
    // A syntax error with no place is at the end of the text.
    let end = sql.trim_end().len();
    statement.map_err(|error| {
        if error.code() == 1064 {
            unbuilt::blame(error.at(end..end), sql)
        } else {
            error
        }
    })
}

pub fn parse_expression(text: &str) -> Result<Expr> {
    whole(text, |parser| Ok(parser.parse_expr()?))
}

pub fn parse_query(text: &str) -> Result<Box<Query>> {
    whole(text, |parser| Ok(parser.parse_query()?))
}

/// The type after AS in a CAST.
pub fn parse_cast_target(text: &str) -> Result<Type> {
    whole(text, data_type::cast_target)
}

/// Parses stored text, in which a place would mean nothing to the user.
fn whole<T>(text: &str, read: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
    let mut parser = parser_over(tokens(Lexer::new(text, 0))?);
    read(&mut parser)
        .and_then(|value| finish(&mut parser).map(|()| value))
        .map_err(Error::unplaced)
}

fn push_token(tokens: &mut Vec<TokenWithSpan>, token: TokenWithSpan) -> Result<()> {
    if tokens.len() == MAX_TOKENS {
        bail!(TooDeep, "The statement has more than {MAX_TOKENS} tokens");
    }
    tokens.push(token);
    Ok(())
}

fn tokens(mut lexer: Lexer) -> Result<Vec<TokenWithSpan>> {
    let (mut tokens, mut depth) = (Vec::new(), 0_usize);
    loop {
        let next = lexer.token()?;
        match next.token {
            Token::EOF => return Ok(joins::respell(tokens)),
            Token::LParen if depth == MAX_NESTING => {
                return Err(sqlparser::parser::ParserError::RecursionLimitExceeded.into());
            }
            Token::LParen => depth += 1,
            Token::RParen => depth = depth.saturating_sub(1),
            _ => {}
        }
        push_token(&mut tokens, next)?;
    }
}

fn parser_over(tokens: Vec<TokenWithSpan>) -> Parser<'static> {
    // sqlparser counts a subquery as up to three levels.
    Parser::new(&dialect::Shoal)
        .with_recursion_limit(3 * MAX_NESTING + 10)
        .with_tokens_with_locations(tokens)
}

/// Demands the end of the text. sqlparser would stop quietly at a word that it does not expect.
fn finish(parser: &mut Parser) -> Result<()> {
    while parser.consume_token(&Token::SemiColon) {}
    if parser.sees(&Token::EOF) {
        Ok(())
    } else {
        Ok(parser.fail("the end of the statement")?)
    }
}

fn skip_rest(parser: &mut Parser) {
    while !parser.sees(&Token::EOF) {
        parser.advance_token();
    }
}

/// The text of what `read` reads, without the markers of version comments, which may not pair up.
fn text_of<'a, T>(
    parser: &mut Parser<'a>,
    sql: &str,
    read: impl FnOnce(&mut Parser<'a>) -> Parsed<T>,
) -> Parsed<String> {
    let first = parser.index();
    read(parser)?;
    let (mut text, mut end) = (String::new(), None);
    for bytes in (first..parser.index()).map(|at| bytes_of(parser.token_at(at).span)) {
        if end.replace(bytes.end).is_some_and(|end| end < bytes.start) {
            text.push(' ');
        }
        text.push_str(&sql[bytes]);
    }
    Ok(text)
}

fn expression_text(parser: &mut Parser, sql: &str) -> Parsed<String> {
    text_of(parser, sql, Parser::parse_expr)
}

fn statement_at(sql: &str, start: usize) -> Result<Statement> {
    let first = Lexer::new(sql, start).token()?.token;
    if is_word(&first, "INSERT") || is_word(&first, "REPLACE") {
        return dml::insert(sql, start);
    }
    let tokens = tokens(Lexer::new(sql, start))?;
    let starts = |words: &[&str]| words.iter().any(|word| is_word(&first, word));
    let changes =
        starts(&["UPDATE", "DELETE"]) || (starts(&["WITH"]) && dml::changes_after_with(&tokens));
    if !changes && (first == Token::LParen || starts(&["SELECT", "WITH", "VALUES"])) {
        return query(tokens);
    }
    let mut parser = parser_over(tokens);
    let statement = if changes {
        dml::update_or_delete(&mut parser)?
    } else {
        command(&mut parser, sql)?
    };
    finish(&mut parser)?;
    Ok(statement)
}

/// Takes out the clauses that sqlparser lacks. INTO may stand before FROM or at the end.
fn query(mut tokens: Vec<TokenWithSpan>) -> Result<Statement> {
    let keyword = |next: &TokenWithSpan, text: &str| {
        is_word(&next.token, text)
            && matches!(&next.token, Token::Word(word) if lexer::is_reserved(word.keyword))
    };
    let mut destination = None;
    if let Some(at) = tokens.iter().position(|next| keyword(next, "INTO")) {
        let mut parser = parser_over(tokens[at + 1..].to_vec());
        destination = Some(into_clause(&mut parser)?);
        tokens.drain(at..(at + 1 + parser.index()).min(tokens.len()));
    }
    let mut parser = parser_over(tokens);
    let query = parser.parse_query()?;
    parser.eat("LOCK IN SHARE MODE");
    finish(&mut parser)?;
    Ok(Statement::Query(query, destination))
}

fn into_clause(parser: &mut Parser) -> Result<Destination> {
    if parser.eat("OUTFILE") {
        return Ok(Destination::File(
            parser.string()?,
            dml::delimiters(parser)?,
        ));
    }
    let variable = |parser: &mut Parser| match parser.peek_token().token {
        Token::Placeholder(name) if !name.starts_with("@@") => {
            parser.parse_prefix().map(|_| name[1..].into())
        }
        _ => parser.fail("OUTFILE or a user variable"),
    };
    Ok(Destination::Variables(parser.list(variable)?))
}

const COMMANDS: &[&str] = &[
    "SET",
    "CREATE",
    "DROP",
    "ALTER",
    "SHOW",
    "USE",
    "EXPLAIN",
    "DESCRIBE",
    "DESC",
    "LOAD DATA",
    "BEGIN",
    "START TRANSACTION",
    "COMMIT",
    "ROLLBACK",
    "SAVEPOINT",
    "RELEASE SAVEPOINT",
    "TRUNCATE",
    "RENAME TABLE",
    "ANALYZE TABLE",
    "CALL",
    "DO",
    "LOCK",
    "UNLOCK",
    "FLUSH",
    "GRANT",
    "REVOKE",
    "PREPARE",
    "EXECUTE",
    "DEALLOCATE",
    "XA",
    "KILL",
    "OPTIMIZE",
    "CHECKSUM",
    "FLASHBACK",
    "PURGE",
    "TABLE",
];

fn command(parser: &mut Parser, sql: &str) -> Result<Statement> {
    let Some(verb) = parser.eat_any(COMMANDS) else {
        // A version comment that is skipped leaves nothing.
        return Ok(if parser.sees(&Token::EOF) {
            Statement::Nothing
        } else {
            parser.fail("a statement")?
        });
    };
    Ok(match verb {
        "LOAD DATA" => dml::load(parser)?,
        "SET" => session::set(parser)?,
        "SHOW" => Statement::Show(session::show(parser, sql)?),
        "CREATE" => ddl::create(parser, sql)?,
        "DROP" => ddl::drop(parser)?,
        "ALTER" => ddl::alter(parser, sql)?,
        "USE" => Statement::Use(parser.atom()?.to_lowercase()),
        "EXPLAIN" | "DESCRIBE" | "DESC" => explain(parser, sql)?,
        "BEGIN" | "START TRANSACTION" | "COMMIT" | "ROLLBACK" | "SAVEPOINT"
        | "RELEASE SAVEPOINT" => Statement::Transaction(session::transaction(parser, verb)?),
        "TRUNCATE" => {
            parser.eat("TABLE");
            Statement::Define(Definition::Truncate(parser.table_name()?))
        }
        "RENAME TABLE" => {
            let pair = |p: &mut Parser| {
                Ok::<_, Error>((p.table_name()?, p.need("TO").and_then(|()| p.table_name())?))
            };
            Statement::Define(Definition::Rename(parser.list(pair)?))
        }
        "ANALYZE TABLE" => {
            let tables = parser.list(Words::table_name)?;
            // The rest asks for histograms, which a sample of the rows stands in for.
            skip_rest(parser);
            Statement::Analyze(tables)
        }
        "CALL" => {
            let name = parser.table_name()?.name;
            let bare = !parser.sees(&Token::LParen)
                || parser.consume_tokens(&[Token::LParen, Token::RParen]);
            Statement::Call(
                name,
                if bare {
                    Vec::new()
                } else {
                    parser.enclosed(|p| p.list(Parser::parse_expr))?
                },
            )
        }
        "DO" => Statement::Do(parser.list(Parser::parse_expr)?),
        "LOCK" | "UNLOCK" | "FLUSH" => {
            skip_rest(parser);
            Statement::Nothing
        }
        _ => return Err(Error::unsupported(format!("the {verb} statement"))),
    })
}

fn explain(parser: &mut Parser, sql: &str) -> Result<Statement> {
    let style = session::explain_style(parser)?;
    let planned = [
        "SELECT", "WITH", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE",
    ];
    if parser.sees(&Token::LParen) || planned.iter().any(|verb| parser.at(verb)) {
        let statement = statement_at(sql, parser.place())?;
        skip_rest(parser);
        return Ok(Statement::Explain(style, Box::new(statement)));
    }
    let columns = Listing::Columns {
        table: parser.table_name()?,
        full: false,
    };
    Ok(Statement::Show(Show::List(
        columns,
        parser.atom().ok().map(ShowFilter::Like),
    )))
}
