//! CREATE, DROP and ALTER. The body of a table is read in `table.rs`, and changes to one in `alter.rs`.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::alter::alterations;
use super::definition::{Alteration, TableDefinition};
use super::options::options;
use super::parser_ext::{Parsed, ParserExt};
use super::partitioning::partitioning;
use super::query::next_is_query;
use super::statement::{Definition, IgnoredFeature, ServerCommand, Statement, TableName};
use super::table::{key, table_element};
use super::unsupported::reclassify;
use crate::catalog::KeyKind;
use crate::error::{Code, Error, Result};

/// Each kind of stored program but a function, which a dump may hold and we pass over.
const STORED_PROGRAMS: &[(&str, IgnoredFeature)] = &[
    ("TRIGGER", IgnoredFeature::Triggers),
    ("EVENT", IgnoredFeature::Events),
    ("PROCEDURE", IgnoredFeature::Routines),
    ("PACKAGE", IgnoredFeature::Routines),
];

/// These words start kinds of object that OceanBase has and shoal does not.
const UNSUPPORTED_OBJECTS: &[&str] = &[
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

/// Reads what follows CREATE.
pub fn create(parser: &mut Parser, sql: &str) -> Result<Statement> {
    let replace = parser.eat("OR REPLACE");
    let has_definer = skip_definer(parser);

    // Some objects are accepted so that a dump loads, and are not kept.
    if parser
        .eat_any(&["FUNCTION", "AGGREGATE FUNCTION"])
        .is_some()
    {
        parser.eat("IF NOT EXISTS");
        return Ok(Statement::CreateFunction(function_name(parser)?));
    }
    if let Some(feature) = parser.eat_choice(STORED_PROGRAMS) {
        parser.skip_rest();
        return Ok(Statement::Ignored(feature));
    }
    if parser.eat_any(&["FULLTEXT", "SPATIAL"]).is_some() {
        parser.skip_rest();
        return Ok(Statement::Ignored(
            IgnoredFeature::FullTextAndSpatialIndexes,
        ));
    }

    let definition = if parser.eat("TABLE") {
        create_table(parser, sql)?
    } else if parser.eat("VIEW") {
        parser.eat("IF NOT EXISTS");
        view(parser, sql, replace, has_definer)?
    } else if parser.eat_any(&["DATABASE", "SCHEMA"]).is_some() {
        create_database(parser)?
    } else if parser.eat("TABLEGROUP") {
        create_table_group(parser)?
    } else if parser.eat("INDEX") {
        create_index(parser, sql, KeyKind::NonUnique)?
    } else if parser.eat("UNIQUE INDEX") {
        create_index(parser, sql, KeyKind::Unique)?
    } else {
        return unknown_object(parser, "CREATE");
    };
    Ok(Statement::Define(definition))
}

/// Reads a stored function's name, without its database, and skips the rest of the statement. Under
/// ANSI_QUOTES a dump writes the name as what is otherwise a string.
fn function_name(parser: &mut Parser) -> Parsed<String> {
    let mut name = parser.word_or_literal()?;
    if parser.consume_token(&Token::Period) {
        name = parser.word_or_literal()?;
    }
    parser.skip_rest();
    Ok(name.to_lowercase())
}

/// Skips the ALGORITHM, DEFINER and SQL SECURITY clauses that may precede VIEW or a stored program.
/// Returns whether they name a definer.
fn skip_definer(parser: &mut Parser) -> bool {
    if !parser.next_is_any(&["ALGORITHM", "DEFINER", "SQL SECURITY"]) {
        return false;
    }
    let objects = [
        "VIEW",
        "TRIGGER",
        "EVENT",
        "PROCEDURE",
        "FUNCTION",
        "PACKAGE",
    ];
    let mut has_definer = false;
    while !parser.next_token_is(&Token::EOF) && !parser.next_is_any(&objects) {
        has_definer |= parser.next_is("DEFINER") && parser.peek_nth_token_ref(1).token == Token::Eq;
        parser.advance_token();
    }
    has_definer
}

/// Fails at a kind of object that `verb` does not take: as unsupported if OceanBase has it.
fn unknown_object(parser: &mut Parser, verb: &str) -> Result<Statement> {
    match parser.eat_any(UNSUPPORTED_OBJECTS) {
        Some(object) => Err(Error::unsupported(format!("{verb} {object}"))),
        None => Ok(parser.fail("TABLE, VIEW, INDEX, DATABASE or TABLEGROUP")?),
    }
}

fn create_table(parser: &mut Parser, sql: &str) -> Result<Definition> {
    let if_not_exists = parser.eat("IF NOT EXISTS");
    let name = parser.table_name()?;
    if let Some(model) = like_clause(parser)? {
        return Ok(Definition::CreateTableLike {
            name,
            if_not_exists,
            model,
        });
    }

    // Read the columns and keys, the options and the partitioning, which are all optional.
    let mut table = Box::<TableDefinition>::default();
    if parser.next_token_is(&Token::LParen) && !next_is_query(parser) {
        parser.parenthesized_list(|parser| table_element(parser, sql, &mut table))?;
    }
    table.options = options(parser)?;
    if parser.eat("PARTITION BY SYSTEM_TIME") {
        // MariaDB's partitions of this kind only keep the history of rows apart from the current ones.
        parser.skip_item();
        table
            .warnings
            .push(Error::not_kept("partitions by SYSTEM_TIME"));
    } else if parser.eat("PARTITION BY") {
        table.partitioning = Some(partitioning(parser, sql)?);
        // This option may also follow the partitioning, and is ignored.
        if parser.next_is("WITH COLUMN GROUP") {
            options(parser)?;
        }
    }

    // A query may give the table its rows.
    let mut query = None;
    if parser.eat("AS") || next_is_query(parser) {
        query = Some(parser.parse_query()?);
    }
    Ok(Definition::CreateTable {
        name,
        if_not_exists,
        table,
        query,
    })
}

/// Reads an optional `LIKE table` or `(LIKE table)`.
fn like_clause(parser: &mut Parser) -> Parsed<Option<TableName>> {
    let like = |parser: &mut Parser| parser.clause("LIKE", Parser::table_name);
    if parser.next_token_is(&Token::LParen) && parser.second_is("LIKE") {
        parser.parenthesized(like)
    } else {
        like(parser)
    }
}

/// Reads a view's name and definition. A CHECK OPTION is ignored.
fn view(parser: &mut Parser, sql: &str, replace: bool, is_dumped: bool) -> Result<Definition> {
    let name = parser.table_name()?;
    let columns = parser.optional_name_list()?;
    parser.expect("AS")?;
    let query = match parser.text_of(sql, Parser::parse_query) {
        Ok(query) => Ok(query),
        Err(error) => {
            // Syntax that shoal lacks must not stop a dump.
            let error = Error::from(error);
            let reclassified = reclassify(error.clone(), sql);
            if !is_dumped || reclassified.kind() != Code::NotSupported {
                return Err(error);
            }
            parser.skip_rest();
            Err(reclassified)
        }
    };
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
        is_dumped,
    })
}

fn create_database(parser: &mut Parser) -> Result<Definition> {
    Ok(Definition::CreateDatabase {
        if_not_exists: parser.eat("IF NOT EXISTS"),
        name: parser.lowercase_name()?,
        options: options(parser)?,
    })
}

fn create_table_group(parser: &mut Parser) -> Parsed<Definition> {
    let if_not_exists = parser.eat("IF NOT EXISTS");
    let name = parser.lowercase_name()?;
    let sharding = parser.clause("SHARDING", |parser| {
        let _ = parser.consume_token(&Token::Eq);
        parser.word_or_literal()
    })?;
    Ok(Definition::CreateTableGroup {
        name,
        if_not_exists,
        sharding,
    })
}

/// Reads what follows CREATE INDEX, as the ALTER TABLE that adds the index.
fn create_index(parser: &mut Parser, sql: &str, kind: KeyKind) -> Result<Definition> {
    parser.eat("IF NOT EXISTS");
    let name = parser.name()?;
    parser.clause("USING", Parser::word_or_literal)?;
    parser.expect("ON")?;
    let table = parser.table_name()?;
    let mut added = Box::<TableDefinition>::default();
    key(parser, sql, Some(name), kind, &mut added)?;
    Ok(Definition::Alter(table, vec![Alteration::Add(added, None)]))
}

/// Reads what follows DROP.
pub fn drop(parser: &mut Parser) -> Result<Statement> {
    // No stored program is kept, so there is none to drop.
    if parser.eat("FUNCTION") {
        parser.eat("IF EXISTS");
        return Ok(Statement::DropFunction(function_name(parser)?));
    }
    if parser.eat_choice(STORED_PROGRAMS).is_some() {
        parser.skip_rest();
        return Ok(Statement::NoOp);
    }

    let objects = [
        "TABLE",
        "TABLES",
        "VIEW",
        "DATABASE",
        "SCHEMA",
        "TABLEGROUP",
        "INDEX",
    ];
    let Some(object) = parser.eat_any(&objects) else {
        return unknown_object(parser, "DROP");
    };
    let if_exists = parser.eat("IF EXISTS");

    Ok(Statement::Define(match object {
        "TABLE" | "TABLES" | "VIEW" => {
            let names = parser.list(Parser::table_name)?;
            parser.eat_any(&["CASCADE", "RESTRICT"]);
            Definition::Drop {
                names,
                if_exists,
                views: object == "VIEW",
            }
        }
        "DATABASE" | "SCHEMA" => Definition::DropDatabase {
            name: parser.lowercase_name()?,
            if_exists,
        },
        "TABLEGROUP" => Definition::DropTableGroup {
            name: parser.lowercase_name()?,
            if_exists,
        },
        "INDEX" => {
            let name = parser.name()?;
            parser.expect("ON")?;
            Definition::Alter(parser.table_name()?, vec![Alteration::DropKey(name)])
        }
        _ => unreachable!("every object in the list has an arm"),
    }))
}

/// Reads what follows ALTER.
pub fn alter(parser: &mut Parser, sql: &str) -> Result<Statement> {
    let has_definer = skip_definer(parser);
    if parser.eat("TABLE") {
        let table = parser.table_name()?;
        Ok(Statement::Define(Definition::Alter(
            table,
            alterations(parser, sql)?,
        )))
    } else if parser.eat("VIEW") {
        let replace = true;
        Ok(Statement::Define(view(parser, sql, replace, has_definer)?))
    } else if parser.eat("TABLEGROUP") {
        Ok(Statement::Define(alter_table_group(parser)?))
    } else if parser.eat("SYSTEM") {
        alter_system(parser)
    } else if parser.eat_any(&["DATABASE", "SCHEMA"]).is_some() {
        Ok(Statement::Define(alter_database(parser)?))
    } else {
        unknown_object(parser, "ALTER")
    }
}

/// Reads `[name] [SET] options`.
fn alter_database(parser: &mut Parser) -> Result<Definition> {
    let option_openings = [
        "SET",
        "DEFAULT",
        "CHARACTER SET",
        "CHARSET",
        "COLLATE",
        "READ ONLY",
        "READ WRITE",
    ];
    let name = if parser.next_is_any(&option_openings) {
        None
    } else {
        Some(parser.lowercase_name()?)
    };
    parser.eat("SET");
    let mut options = options(parser)?;

    // MariaDB's dumps may have this, for a directory whose name is of an older form.
    if parser.eat("UPGRADE DATA DIRECTORY NAME") {
        options
            .warnings
            .push(Error::refused_by_oceanbase("UPGRADE DATA DIRECTORY NAME"));
    }
    Ok(Definition::AlterDatabase { name, options })
}

fn alter_table_group(parser: &mut Parser) -> Parsed<Definition> {
    let name = parser.lowercase_name()?;
    parser.expect("ADD")?;
    parser.eat("TABLE");
    Ok(Definition::AddToTableGroup(
        name,
        parser.list(Parser::table_name)?,
    ))
}

fn alter_system(parser: &mut Parser) -> Result<Statement> {
    let Some(verb) = parser.eat_any(&["STOP SERVER", "START SERVER", "DELAY SERVER"]) else {
        return Err(Error::unsupported(
            "ALTER SYSTEM, other than REBALANCE and STOP, START and DELAY SERVER",
        ));
    };
    let server = parser.number()? as usize;
    let command = match verb {
        "STOP SERVER" => ServerCommand::Stop,
        "START SERVER" => ServerCommand::Start,
        "DELAY SERVER" => {
            parser.expect("BY")?;
            ServerCommand::Delay(parser.number()?)
        }
        _ => unreachable!("every verb in the list has an arm"),
    };
    Ok(Statement::AlterSystem(server, command))
}
