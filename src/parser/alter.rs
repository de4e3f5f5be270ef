//! ALTER TABLE's clauses.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::definition::{Alteration, Position, TableDefinition, TableOptions};
use super::partitioning::{part_list, partitioning};
use super::table::{column, element, options};
use super::text_of;
use super::words::Words;
use crate::error::{Error, Result};

/// Of two that start alike, the longer comes first.
const VERBS: &[&str] = &[
    "ADD PARTITION",
    "ADD",
    "MODIFY",
    "CHANGE",
    "RENAME COLUMN",
    "RENAME INDEX",
    "RENAME KEY",
    "RENAME",
    "ALTER",
    "DROP PARTITION",
    "DROP SUBPARTITION",
    "DROP PRIMARY KEY",
    "DROP INDEX",
    "DROP KEY",
    "DROP CHECK",
    "DROP CONSTRAINT",
    "DROP FOREIGN KEY",
    "DROP",
    "TRUNCATE PARTITION",
    "TRUNCATE SUBPARTITION",
    "MOVE PARTITION",
    "PARTITION BY",
    "REMOVE PARTITIONING",
    "DISABLE KEYS",
    "ENABLE KEYS",
    "CONVERT TO",
    "REORGANIZE",
    "EXCHANGE",
];

fn position(parser: &mut Parser) -> Result<Option<Position>> {
    Ok(if parser.eat("FIRST") {
        Some(Position::First)
    } else {
        parser.after("AFTER", Words::name)?.map(Position::After)
    })
}

fn partition_names(parser: &mut Parser) -> Result<Vec<String>> {
    Ok(if parser.sees(&Token::LParen) {
        parser.names()?
    } else {
        parser.list(Words::name)?
    })
}

pub fn alterations(parser: &mut Parser, sql: &str) -> Result<Vec<Alteration>> {
    let mut all = parser.list(|p| alteration(p, sql))?;
    if parser.at("PARTITION BY") {
        all.push(alteration(parser, sql)?);
    }
    Ok(all)
}

fn alteration(parser: &mut Parser, sql: &str) -> Result<Alteration> {
    let mut added = Box::<TableDefinition>::default();
    let verb = parser.eat_any(VERBS).unwrap_or_default();
    if matches!(verb, "ADD" | "MODIFY" | "CHANGE" | "ALTER" | "DROP") {
        parser.eat("COLUMN");
    }
    let renamed = |parser: &mut Parser| -> Result<_> {
        Ok((
            parser.name()?,
            parser.need("TO").and_then(|()| parser.name())?,
        ))
    };
    Ok(match verb {
        "ADD PARTITION" => Alteration::AddPartitions(part_list(parser, sql)?),
        "ADD" if parser.sees(&Token::LParen) => {
            parser.enclosed(|p| p.list(|p| element(p, sql, &mut added)))?;
            Alteration::Add(added, None)
        }
        "ADD" => {
            element(parser, sql, &mut added)?;
            Alteration::Add(added, position(parser)?)
        }
        "MODIFY" | "CHANGE" => {
            let old = (verb == "CHANGE").then(|| parser.name()).transpose()?;
            column(parser, sql, &mut added)?;
            Alteration::Modify(
                old.unwrap_or_else(|| added.columns[0].name.clone()),
                added,
                position(parser)?,
            )
        }
        "RENAME COLUMN" => renamed(parser).map(|(old, new)| Alteration::RenameColumn(old, new))?,
        "RENAME INDEX" | "RENAME KEY" => {
            renamed(parser).map(|(old, new)| Alteration::RenameKey(old, new))?
        }
        "RENAME" => {
            parser.eat_any(&["TO", "AS"]);
            Alteration::Rename(parser.table_name()?)
        }
        "ALTER" => {
            let name = parser.name()?;
            let default = parser.after("SET DEFAULT", |p| text_of(p, sql, Parser::parse_prefix))?;
            if default.is_none() {
                parser.need("DROP DEFAULT")?;
            }
            Alteration::SetDefault(name, default)
        }
        "DROP PARTITION" | "DROP SUBPARTITION" => {
            Alteration::DropPartitions(partition_names(parser)?)
        }
        "DROP PRIMARY KEY" => Alteration::DropKey("PRIMARY".into()),
        "DROP INDEX" | "DROP KEY" => Alteration::DropKey(parser.name()?),
        "DROP CHECK" | "DROP CONSTRAINT" => Alteration::DropConstraint(parser.name()?),
        "DROP FOREIGN KEY" => parser
            .name()
            .map(|_| Alteration::Options(TableOptions::default()))?,
        "DROP" => Alteration::DropColumn(parser.name()?),
        "TRUNCATE PARTITION" | "TRUNCATE SUBPARTITION" => {
            Alteration::TruncatePartitions(partition_names(parser)?)
        }
        "MOVE PARTITION" => {
            let name = parser.name()?;
            parser.need("TO SERVER")?;
            Alteration::MovePartition(name, parser.number()? as usize)
        }
        "PARTITION BY" => Alteration::Repartition(Some(Box::new(partitioning(parser, sql)?))),
        "REMOVE PARTITIONING" => Alteration::Repartition(None),
        "CONVERT TO" => Alteration::Convert(
            options(parser)?
                .collation
                .map_or_else(|| parser.fail("a character set"), Ok)?,
        ),
        "REORGANIZE" | "EXCHANGE" => return Err(Error::unsupported(format!("{verb} PARTITION"))),
        "" => {
            parser.eat("SET");
            let start = parser.index();
            let options = options(parser)?;
            if parser.index() == start {
                parser.fail::<()>("a change to the table")?;
            }
            Alteration::Options(options)
        }
        _ => Alteration::Options(TableOptions::default()),
    })
}
