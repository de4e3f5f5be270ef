//! SHOW, and the options of EXPLAIN.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::parser_ext::{Parsed, ParserExt};
use super::statement::{
    ExplainDetail, ExplainStyle, Listing, Show, ShowFilter, TableName, TraceFormat,
};
use crate::error::{Error, Result, bail};

/// Reads what follows SHOW.
pub fn show(parser: &mut Parser, sql: &str) -> Result<Show> {
    let modifier = parser.eat_any(&["FULL", "GLOBAL", "SESSION", "LOCAL", "STORAGE"]);
    let full = modifier == Some("FULL");
    let global = modifier == Some("GLOBAL");

    // Most subjects are listings, which a filter may follow.
    let subject = parser.word_or_literal()?.to_uppercase();
    let listing = match subject.as_str() {
        "DATABASES" | "SCHEMAS" => Listing::Databases,
        "TABLES" => Listing::Tables {
            database: database_clause(parser)?,
            full,
        },
        "TABLE" if parser.eat("STATUS") => Listing::TableStatus {
            database: database_clause(parser)?,
        },
        "COLUMNS" | "FIELDS" => Listing::Columns {
            table: table_clause(parser)?,
            full,
        },
        "INDEX" | "INDEXES" | "KEYS" => Listing::Indexes(table_clause(parser)?),
        "VARIABLES" => Listing::Variables { global },
        "PROCESSLIST" => Listing::ProcessList { full },
        "TABLEGROUPS" => Listing::TableGroups,
        "COLLATION" => Listing::Collations,
        "CHARSET" => Listing::CharacterSets,
        "CHARACTER" | "CHAR" if parser.eat("SET") => Listing::CharacterSets,
        "ENGINES" => Listing::Engines,
        "PLUGINS" => Listing::Plugins,
        "STATUS" => Listing::Status,
        "GRANTS" => show_grants(parser)?,
        "PRIVILEGES" => Listing::Privileges,
        "TRIGGERS" => Listing::Triggers {
            database: database_clause(parser)?,
        },
        "EVENTS" => Listing::Events {
            database: database_clause(parser)?,
        },
        "PROCEDURE" | "FUNCTION" if parser.eat("STATUS") => Listing::Routines,
        "WARNINGS" => Listing::Warnings,
        "ERRORS" => Listing::Errors,
        "CREATE" => return show_create(parser),
        "TRACE" => return show_trace(parser),
        other => return Err(Error::unsupported(format!("SHOW {other}"))),
    };
    Ok(Show::List(listing, filter(parser, sql)?))
}

/// Reads an optional `FOR user`, which has to name the only user, at any host.
fn show_grants(parser: &mut Parser) -> Result<Listing> {
    if parser.eat("FOR") {
        let user = parser.word_or_literal()?;
        let name = user.split_once('@').map_or(user.as_str(), |(name, _)| name);
        if name != "root" && !name.eq_ignore_ascii_case("CURRENT_USER") {
            bail!(
                NoSuchGrant,
                "There is no such grant defined for user '{name}'"
            );
        }
        parser.skip_rest();
    }
    Ok(Listing::Grants)
}

fn show_create(parser: &mut Parser) -> Result<Show> {
    if parser.eat_any(&["TABLE", "VIEW"]).is_some() {
        Ok(Show::CreateTable(parser.table_name()?))
    } else if parser.eat_any(&["DATABASE", "SCHEMA"]).is_some() {
        let if_not_exists = parser.eat("IF NOT EXISTS");
        let name = parser.lowercase_name()?;
        Ok(Show::CreateDatabase {
            name,
            if_not_exists,
        })
    } else {
        Err(Error::unsupported("SHOW CREATE"))
    }
}

/// Reads `[FOR [QUERY]] id`, a FORMAT and an INTO OUTFILE, which are all optional.
fn show_trace(parser: &mut Parser) -> Result<Show> {
    let mut query = None;
    let has_for = parser.eat_any(&["FOR QUERY", "FOR"]).is_some();
    if has_for || matches!(parser.peek_token().token, Token::Number(..)) {
        query = Some(parser.number()?);
    }
    let format = match format_option(parser)?.as_deref() {
        None | Some("TEXT") => TraceFormat::Text,
        Some("JSON") => TraceFormat::Chrome,
        Some("HTML") => TraceFormat::Html,
        Some(other) => return Err(unsupported_format(other)),
    };
    let path = parser.clause("INTO OUTFILE", Parser::string)?;
    Ok(Show::Trace {
        query,
        format,
        path,
    })
}

/// Reads an optional `FROM database`, where IN may stand for FROM.
fn database_clause(parser: &mut Parser) -> Parsed<Option<String>> {
    match parser.eat_any(&["FROM", "IN"]) {
        Some(_) => Ok(Some(parser.lowercase_name()?)),
        None => Ok(None),
    }
}

/// Reads `FROM table [FROM database]`, where IN may stand for FROM.
fn table_clause(parser: &mut Parser) -> Parsed<TableName> {
    if !parser.eat("IN") {
        parser.expect("FROM")?;
    }
    let mut table = parser.table_name()?;
    if let Some(database) = database_clause(parser)? {
        table.database = Some(database);
    }
    Ok(table)
}

/// Reads an optional LIKE and an optional WHERE. If there are both, only LIKE counts.
fn filter(parser: &mut Parser, sql: &str) -> Parsed<Option<ShowFilter>> {
    let pattern = parser.clause("LIKE", Parser::string)?;
    let condition = parser.clause("WHERE", |parser| parser.expression_text(sql))?;
    Ok(pattern
        .map(ShowFilter::Like)
        .or(condition.map(ShowFilter::Where)))
}

/// Reads an optional `FORMAT = name`, and returns the name in upper case.
fn format_option(parser: &mut Parser) -> Parsed<Option<String>> {
    parser.clause("FORMAT", |parser| {
        parser.expect_token(&Token::Eq)?;
        Ok(parser.word_or_literal()?.to_uppercase())
    })
}

fn unsupported_format(name: &str) -> Error {
    Error::unsupported(format!("FORMAT = {name}"))
}

/// Reads the options after EXPLAIN, which may come in any order.
pub fn explain_style(parser: &mut Parser) -> Result<ExplainStyle> {
    let mut style = ExplainStyle::default();
    loop {
        match format_option(parser)?.as_deref() {
            None | Some("TRADITIONAL" | "TREE") => {}
            Some("JSON") => style.json = true,
            Some(other) => return Err(unsupported_format(other)),
        }

        // PARTITIONS is accepted, and changes nothing.
        if parser.eat("ANALYZE") {
            style.analyze = true;
        } else if parser.eat("BASIC") {
            style.detail = ExplainDetail::Basic;
        } else if parser.eat_any(&["EXTENDED", "EXTENDED_NOADDR"]).is_some() {
            style.detail = ExplainDetail::Extended;
        } else if !parser.eat("PARTITIONS") {
            return Ok(style);
        }
    }
}
