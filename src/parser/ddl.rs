//! CREATE, DROP and ALTER.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::alter::alterations;
use super::definition::{Alteration, TableDefinition};
use super::partitioning::partitioning;
use super::statement::{Definition, ServerCommand, Statement};
use super::table::{element, key, options};
use super::words::{Words, is_word};
use super::{skip_rest, text_of};
use crate::catalog::KeyKind;
use crate::error::{Error, Result};

/// Stored programs, which a dump may hold and we pass over.
fn program(parser: &mut Parser) -> Option<Statement> {
    let feature = match parser.eat_any(&["TRIGGER", "EVENT", "PROCEDURE", "FUNCTION"])? {
        "TRIGGER" => "triggers",
        "EVENT" => "events",
        _ => super::ROUTINES,
    };
    skip_rest(parser);
    Some(Statement::Unhonoured(feature))
}

fn unknown(verb: &str, parser: &mut Parser) -> Result<Statement> {
    let objects = [
        "TEMPORARY",
        "USER",
        "ROLE",
        "SEQUENCE",
        "MATERIALIZED",
        "EXTERNAL",
        "OUTLINE",
        "TENANT",
        "RESOURCE",
    ];
    match parser.eat_any(&objects) {
        Some(object) => Err(Error::unsupported(format!("{verb} {object}"))),
        None => Ok(parser.fail("TABLE, VIEW, INDEX, DATABASE or TABLEGROUP")?),
    }
}

fn lower_name(parser: &mut Parser) -> Result<String> {
    Ok(parser.name()?.to_lowercase())
}

/// The clauses on privileges that may stand before VIEW or a program's kind.
fn skip_definer(parser: &mut Parser) {
    if ["ALGORITHM", "DEFINER", "SQL SECURITY"]
        .iter()
        .any(|clause| parser.at(clause))
    {
        let kinds = ["VIEW", "TRIGGER", "EVENT", "PROCEDURE", "FUNCTION"];
        while !parser.sees(&Token::EOF) && !kinds.iter().any(|kind| parser.at(kind)) {
            parser.advance_token();
        }
    }
}

pub fn create(parser: &mut Parser, sql: &str) -> Result<Statement> {
    let replace = parser.eat("OR REPLACE");
    skip_definer(parser);
    let objects = [
        "TABLE",
        "VIEW",
        "DATABASE",
        "SCHEMA",
        "TABLEGROUP",
        "INDEX",
        "UNIQUE INDEX",
        "FULLTEXT",
        "SPATIAL",
    ];
    let Some(object) = parser.eat_any(&objects) else {
        return program(parser).map_or_else(|| unknown("CREATE", parser), Ok);
    };
    let if_absent = parser.eat("IF NOT EXISTS");
    Ok(Statement::Define(match object {
        "TABLE" => create_table(parser, sql, if_absent)?,
        "VIEW" => view(parser, sql, replace)?,
        "DATABASE" | "SCHEMA" => Definition::CreateDatabase {
            name: lower_name(parser)?,
            if_absent,
            collation: options(parser)?.collation,
        },
        "TABLEGROUP" => {
            let name = lower_name(parser)?;
            let sharding = parser.after("SHARDING", |p| {
                let _ = p.consume_token(&Token::Eq);
                p.atom()
            })?;
            Definition::CreateTableGroup {
                name,
                if_absent,
                sharding,
            }
        }
        "FULLTEXT" | "SPATIAL" => {
            skip_rest(parser);
            return Ok(Statement::Unhonoured("full-text and spatial indexes"));
        }
        _ => {
            let (name, mut added) = (parser.name()?, Box::<TableDefinition>::default());
            parser.after("USING", Words::atom)?;
            parser.need("ON")?;
            let table = parser.table_name()?;
            key(
                parser,
                Some(name),
                if object == "INDEX" {
                    KeyKind::Plain
                } else {
                    KeyKind::Unique
                },
                &mut added,
            )?;
            Definition::Alter(table, vec![Alteration::Add(added, None)])
        }
    }))
}

fn view(parser: &mut Parser, sql: &str, replace: bool) -> Result<Definition> {
    let name = parser.table_name()?;
    let columns = if parser.sees(&Token::LParen) {
        parser.names()?
    } else {
        Vec::new()
    };
    parser.need("AS")?;
    let query = text_of(parser, sql, Parser::parse_query)?;
    parser.eat_any(&[
        "WITH CHECK OPTION",
        "WITH CASCADED CHECK OPTION",
        "WITH LOCAL CHECK OPTION",
    ]);
    Ok(Definition::CreateView {
        name,
        replace,
        columns,
        query,
    })
}

pub fn at_query(parser: &Parser) -> bool {
    let first = (0..)
        .map(|ahead| &parser.peek_nth_token_ref(ahead).token)
        .find(|token| **token != Token::LParen);
    first.is_some_and(|token| is_word(token, "SELECT") || is_word(token, "WITH"))
}

fn create_table(parser: &mut Parser, sql: &str, if_absent: bool) -> Result<Definition> {
    let name = parser.table_name()?;
    if parser.eat("LIKE") {
        return Ok(Definition::CreateTableLike {
            name,
            if_absent,
            model: parser.table_name()?,
        });
    } else if parser.sees(&Token::LParen) && is_word(&parser.peek_nth_token_ref(1).token, "LIKE") {
        let model = parser.enclosed(|p| p.need("LIKE").and_then(|()| p.table_name()))?;
        return Ok(Definition::CreateTableLike {
            name,
            if_absent,
            model,
        });
    }
    let mut table = Box::<TableDefinition>::default();
    if parser.sees(&Token::LParen) && !at_query(parser) {
        parser.enclosed(|p| p.list(|p| element(p, sql, &mut table)))?;
    }
    table.options = options(parser)?;
    if parser.eat("PARTITION BY") {
        table.partitioning = Some(partitioning(parser, sql)?);
        if parser.at("WITH COLUMN GROUP") {
            options(parser)?;
        }
    }
    let query = (parser.eat("AS") || at_query(parser))
        .then(|| parser.parse_query())
        .transpose()?;
    Ok(Definition::CreateTable {
        name,
        if_absent,
        table,
        query,
    })
}

pub fn drop(parser: &mut Parser) -> Result<Statement> {
    let Some(object) = parser.eat_any(&[
        "TABLE",
        "TABLES",
        "VIEW",
        "DATABASE",
        "SCHEMA",
        "TABLEGROUP",
        "INDEX",
    ]) else {
        return program(parser).map_or_else(|| unknown("DROP", parser), |_| Ok(Statement::Nothing));
    };
    let if_exists = parser.eat("IF EXISTS");
    Ok(Statement::Define(match object {
        "DATABASE" | "SCHEMA" => Definition::DropDatabase {
            name: lower_name(parser)?,
            if_exists,
        },
        "TABLEGROUP" => Definition::DropTableGroup {
            name: lower_name(parser)?,
            if_exists,
        },
        "INDEX" => {
            let name = parser.name()?;
            parser.need("ON")?;
            Definition::Alter(parser.table_name()?, vec![Alteration::DropKey(name)])
        }
        _ => {
            let names = parser.list(Words::table_name)?;
            parser.eat_any(&["CASCADE", "RESTRICT"]);
            Definition::Drop {
                names,
                if_exists,
                views: object == "VIEW",
            }
        }
    }))
}

pub fn alter(parser: &mut Parser, sql: &str) -> Result<Statement> {
    skip_definer(parser);
    Ok(Statement::Define(
        match parser.eat_any(&["TABLE", "VIEW", "TABLEGROUP", "SYSTEM", "DATABASE"]) {
            Some("TABLE") => Definition::Alter(parser.table_name()?, alterations(parser, sql)?),
            Some("VIEW") => view(parser, sql, true)?,
            Some("TABLEGROUP") => {
                let name = lower_name(parser)?;
                parser.need("ADD")?;
                parser.eat("TABLE");
                Definition::AddToTableGroup(name, parser.list(Words::table_name)?)
            }
            Some("SYSTEM") => return alter_system(parser),
            Some(_) => {
                skip_rest(parser);
                return Ok(Statement::Unhonoured("changes to a database's options"));
            }
            None => return unknown("ALTER", parser),
        },
    ))
}

fn alter_system(parser: &mut Parser) -> Result<Statement> {
    let verb = parser
        .eat_any(&["STOP SERVER", "START SERVER", "DELAY SERVER"])
        .ok_or_else(|| {
            Error::unsupported("ALTER SYSTEM, other than STOP, START and DELAY SERVER")
        })?;
    let server = parser.number()? as usize;
    let command = match verb {
        "STOP SERVER" => ServerCommand::Stop,
        "START SERVER" => ServerCommand::Start,
        _ => ServerCommand::Delay(parser.need("BY").and_then(|()| parser.number())?),
    };
    Ok(Statement::Server(server, command))
}
