//! Statements about the session: SET, SHOW, EXPLAIN's options and transactions.

use sqlparser::ast::{Expr, Value};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::statement::{
    Detail, ExplainStyle, Listing, Show, ShowFilter, Statement, TableName, TraceFormat,
    Transaction, Variable,
};
use super::words::{Parsed, Words};
use super::{expression_text, skip_rest};
use crate::error::{Error, Result};

fn text(text: String) -> Option<Expr> {
    Some(Expr::value(Value::SingleQuotedString(text)))
}

pub fn set(parser: &mut Parser) -> Result<Statement> {
    if parser
        .eat_any(&["TRANSACTION", "SESSION TRANSACTION", "GLOBAL TRANSACTION"])
        .is_some()
    {
        let usual = parser
            .eat_any(&["ISOLATION LEVEL READ COMMITTED", "READ WRITE"])
            .is_some();
        skip_rest(parser);
        return Ok(if usual {
            Statement::Nothing
        } else {
            Statement::Unhonoured("other transaction modes")
        });
    }
    Ok(Statement::Set(parser.list(settings)?.concat()))
}

/// A variable and its value; `None` is DEFAULT.
type Setting = (Variable, Option<Expr>);

fn settings(parser: &mut Parser) -> Result<Vec<Setting>> {
    if parser
        .eat_any(&["NAMES", "CHARACTER SET", "CHARSET"])
        .is_none()
    {
        return Ok(vec![setting(parser)?]);
    }
    let charset = if parser.eat("DEFAULT") {
        None
    } else {
        text(parser.atom()?)
    };
    let collation = parser.after("COLLATE", Words::atom)?.and_then(text);
    Ok(vec![
        (Variable::Session("character_set_client".into()), charset),
        (Variable::Session("collation_connection".into()), collation),
    ])
}

fn setting(parser: &mut Parser) -> Result<Setting> {
    let global = parser.eat_any(&["GLOBAL", "SESSION", "LOCAL"]) == Some("GLOBAL");
    let variable = match parser.peek_token().token {
        Token::Placeholder(name) => {
            parser.advance_token();
            Variable::named(&name)
        }
        _ if global => Variable::Global(parser.name()?.to_lowercase()),
        _ => Variable::Session(parser.name()?.to_lowercase()),
    };
    if !parser.consume_token(&Token::Assignment) {
        parser.expect_token(&Token::Eq)?;
    }
    let alone = matches!(
        parser.peek_nth_token_ref(1).token,
        Token::Comma | Token::SemiColon | Token::EOF
    );
    let bare_word = alone && matches!(parser.peek_token_ref().token, Token::Word(_));
    let value = match variable {
        Variable::User(_) => Some(parser.parse_expr()?),
        _ if parser.eat("DEFAULT") => None,
        _ if bare_word && !parser.at("NULL") => text(parser.atom()?),
        _ => Some(parser.parse_expr()?),
    };
    Ok((variable, value))
}

fn database(parser: &mut Parser) -> Parsed<Option<String>> {
    parser
        .eat_any(&["FROM", "IN"])
        .map(|_| Ok(parser.name()?.to_lowercase()))
        .transpose()
}

fn table(parser: &mut Parser) -> Parsed<TableName> {
    if !parser.eat("IN") {
        parser.need("FROM")?;
    }
    let table = parser.table_name()?;
    Ok(TableName {
        database: database(parser)?.or(table.database),
        ..table
    })
}

pub fn show(parser: &mut Parser, sql: &str) -> Result<Show> {
    let modifier = parser.eat_any(&["FULL", "GLOBAL", "SESSION"]);
    let full = modifier == Some("FULL");
    let listing = match parser.atom()?.to_uppercase().as_str() {
        "DATABASES" | "SCHEMAS" => Listing::Databases,
        "TABLES" => Listing::Tables {
            database: database(parser)?,
            full,
        },
        "TABLE" if parser.eat("STATUS") => Listing::TableStatus {
            database: database(parser)?,
        },
        "COLUMNS" | "FIELDS" => Listing::Columns {
            table: table(parser)?,
            full,
        },
        "INDEX" | "INDEXES" | "KEYS" => Listing::Indexes(table(parser)?),
        "VARIABLES" => Listing::Variables {
            global: modifier == Some("GLOBAL"),
        },
        "TABLEGROUPS" => Listing::TableGroups,
        "WARNINGS" | "ERRORS" => Listing::Warnings,
        "CREATE" if parser.eat_any(&["TABLE", "VIEW"]).is_some() => {
            return Ok(Show::CreateTable(parser.table_name()?));
        }
        "CREATE" if parser.eat_any(&["DATABASE", "SCHEMA"]).is_some() => {
            parser.eat("IF NOT EXISTS");
            return Ok(Show::CreateDatabase(parser.name()?.to_lowercase()));
        }
        "TRACE" => {
            let formats = [
                ("TEXT", TraceFormat::Text),
                ("JSON", TraceFormat::Chrome),
                ("HTML", TraceFormat::Html),
            ];
            let format = format(parser, &formats)?.unwrap_or(TraceFormat::Text);
            return Ok(Show::Trace(
                format,
                parser.after("INTO OUTFILE", Words::string)?,
            ));
        }
        other => return Err(Error::unsupported(format!("SHOW {other}"))),
    };
    let like = parser.after("LIKE", Words::string)?.map(ShowFilter::Like);
    Ok(Show::List(
        listing,
        like.or(parser
            .after("WHERE", |p| expression_text(p, sql))?
            .map(ShowFilter::Where)),
    ))
}

/// `FORMAT = name`.
fn format<T: Copy>(parser: &mut Parser, formats: &[(&str, T)]) -> Result<Option<T>> {
    if !parser.eat("FORMAT") {
        return Ok(None);
    }
    parser.expect_token(&Token::Eq)?;
    let name = parser.atom()?.to_uppercase();
    let known = formats.iter().find(|(own, _)| *own == name);
    known
        .map(|(_, format)| Some(*format))
        .ok_or_else(|| Error::unsupported(format!("FORMAT = {name}")))
}

pub fn explain_style(parser: &mut Parser) -> Result<ExplainStyle> {
    let mut style = ExplainStyle::default();
    loop {
        style.json |= format(
            parser,
            &[("JSON", true), ("TRADITIONAL", false), ("TREE", false)],
        )? == Some(true);
        match parser.eat_any(&[
            "ANALYZE",
            "BASIC",
            "EXTENDED",
            "EXTENDED_NOADDR",
            "PARTITIONS",
        ]) {
            Some("ANALYZE") => style.analyze = true,
            Some("BASIC") => style.detail = Detail::Basic,
            Some("PARTITIONS") => {}
            Some(_) => style.detail = Detail::Extended,
            None => return Ok(style),
        }
    }
}

pub fn transaction(parser: &mut Parser, verb: &str) -> Result<Transaction> {
    parser.eat("WORK");
    Ok(match verb {
        "COMMIT" => Transaction::Commit,
        "ROLLBACK" if parser.eat_any(&["TO SAVEPOINT", "TO"]).is_some() => {
            Transaction::RollbackTo(parser.name()?)
        }
        "ROLLBACK" => Transaction::Rollback,
        "SAVEPOINT" => Transaction::Savepoint(parser.name()?),
        "RELEASE SAVEPOINT" => Transaction::Release(parser.name()?),
        _ => {
            let mode = parser.eat_any(&["READ WRITE", "READ ONLY", "WITH CONSISTENT SNAPSHOT"]);
            Transaction::Begin {
                read_only: mode == Some("READ ONLY"),
            }
        }
    })
}
