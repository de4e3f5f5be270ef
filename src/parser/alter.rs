//! The clauses of ALTER TABLE.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::definition::{
    Alteration, ColumnPosition, PartitionChange, PartitionLevel, TableDefinition, TableOptions,
};
use super::options::options;
use super::parser_ext::{Parsed, ParserExt};
use super::partitioning::{partition_list, partitioning};
use super::table::{VISIBILITIES, column, table_element};
use crate::error::{Error, Result};

/// The words that start a clause. Of two that start alike, the longer comes first.
const VERBS: &[&str] = &[
    "ADD PARTITION",
    "ADD",
    "MODIFY PARTITION",
    "MODIFY",
    "CHANGE",
    "RENAME COLUMN",
    "RENAME INDEX",
    "RENAME KEY",
    "RENAME",
    "ALTER INDEX",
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

/// Reads what follows the table's name. A last PARTITION BY needs no comma before it.
pub fn alterations(parser: &mut Parser, sql: &str) -> Result<Vec<Alteration>> {
    let mut alterations = parser.list(|parser| alteration(parser, sql))?;
    if parser.next_is("PARTITION BY") {
        alterations.push(alteration(parser, sql)?);
    }
    Ok(alterations)
}

fn alteration(parser: &mut Parser, sql: &str) -> Result<Alteration> {
    let Some(verb) = parser.eat_any(VERBS) else {
        return set_options(parser);
    };
    if matches!(verb, "ADD" | "MODIFY" | "CHANGE" | "ALTER" | "DROP") {
        parser.eat("COLUMN");
    }

    Ok(match verb {
        // These change columns, keys and constraints.
        "ADD" => add(parser, sql)?,
        "MODIFY" => modify_column(parser, sql, None)?,
        "CHANGE" => {
            let old_name = parser.name()?;
            modify_column(parser, sql, Some(old_name))?
        }
        "ALTER" => alter_default(parser, sql)?,
        "ALTER INDEX" => {
            let name = parser.name()?;
            match parser.eat_choice(VISIBILITIES) {
                Some(visible) => Alteration::SetKeyVisibility(name, visible),
                None => parser.fail("VISIBLE or INVISIBLE")?,
            }
        }
        "RENAME COLUMN" => Alteration::RenameColumn(parser.name()?, new_name(parser)?),
        "RENAME INDEX" | "RENAME KEY" => Alteration::RenameKey(parser.name()?, new_name(parser)?),
        "DROP" => Alteration::DropColumn(parser.name()?),
        "DROP PRIMARY KEY" => Alteration::DropKey("PRIMARY".into()),
        "DROP INDEX" | "DROP KEY" => Alteration::DropKey(parser.name()?),
        "DROP CHECK" | "DROP CONSTRAINT" => Alteration::DropConstraint(parser.name()?),
        "DROP FOREIGN KEY" => Alteration::DropForeignKey(parser.name()?),

        // These change the table as a whole.
        "RENAME" => {
            parser.eat_any(&["TO", "AS"]);
            Alteration::Rename(parser.table_name()?)
        }
        "CONVERT TO" => match options(parser)?.collation {
            Some(collation) => Alteration::Convert(collation),
            None => parser.fail("a character set")?,
        },

        // These change partitions.
        "ADD PARTITION"
        | "MODIFY PARTITION"
        | "DROP PARTITION"
        | "DROP SUBPARTITION"
        | "TRUNCATE PARTITION"
        | "TRUNCATE SUBPARTITION" => {
            Alteration::ChangePartitions(partition_change(parser, sql, verb)?)
        }
        "MOVE PARTITION" => {
            let name = parser.name()?;
            parser.expect("TO SERVER")?;
            Alteration::MovePartition(name, parser.number()? as usize)
        }
        "PARTITION BY" => Alteration::Repartition(Some(Box::new(partitioning(parser, sql)?))),
        "REMOVE PARTITIONING" => Alteration::Repartition(None),
        "REORGANIZE" | "EXCHANGE" => return Err(Error::unsupported(format!("{verb} PARTITION"))),

        // These have no effect, and are read as setting no options.
        "DISABLE KEYS" | "ENABLE KEYS" => Alteration::Options(TableOptions::default()),
        _ => unreachable!("every verb in the list has an arm"),
    })
}

/// Reads what follows a `verb` that adds, drops or empties partitions or subpartitions.
fn partition_change(parser: &mut Parser, sql: &str, verb: &str) -> Result<PartitionChange> {
    use PartitionLevel::{Partition, Subpartition};

    Ok(match verb {
        "ADD PARTITION" => PartitionChange::AddPartitions(partition_list(parser, sql)?),
        "MODIFY PARTITION" => {
            let name = parser.name()?;
            parser.expect("ADD SUBPARTITION")?;
            PartitionChange::AddSubpartitions(name, partition_list(parser, sql)?)
        }
        "DROP PARTITION" => PartitionChange::Drop(Partition, partition_names(parser)?),
        "DROP SUBPARTITION" => PartitionChange::Drop(Subpartition, partition_names(parser)?),
        "TRUNCATE PARTITION" => PartitionChange::Truncate(Partition, partition_names(parser)?),
        "TRUNCATE SUBPARTITION" => {
            PartitionChange::Truncate(Subpartition, partition_names(parser)?)
        }
        _ => unreachable!("the caller passes only these verbs"),
    })
}

/// Reads a clause that is only table options, of which there must be at least one.
fn set_options(parser: &mut Parser) -> Result<Alteration> {
    parser.eat("SET");
    let start = parser.index();
    let options = options(parser)?;
    if parser.index() == start {
        return Ok(parser.fail("a change to the table")?);
    }
    Ok(Alteration::Options(options))
}

/// Reads what follows ADD: one column, key or constraint, or several in parentheses.
fn add(parser: &mut Parser, sql: &str) -> Result<Alteration> {
    let mut added = Box::<TableDefinition>::default();
    if parser.next_token_is(&Token::LParen) {
        parser.parenthesized_list(|parser| table_element(parser, sql, &mut added))?;
        return Ok(Alteration::Add(added, None));
    }
    table_element(parser, sql, &mut added)?;
    Ok(Alteration::Add(added, column_position(parser)?))
}

/// Reads a column's new definition. Without `old_name`, the column keeps its name.
fn modify_column(parser: &mut Parser, sql: &str, old_name: Option<String>) -> Result<Alteration> {
    let mut definition = Box::<TableDefinition>::default();
    column(parser, sql, &mut definition)?;
    let old_name = old_name.unwrap_or_else(|| definition.columns[0].name.clone());
    Ok(Alteration::Modify(
        old_name,
        definition,
        column_position(parser)?,
    ))
}

/// Reads `column SET DEFAULT value` or `column DROP DEFAULT`.
fn alter_default(parser: &mut Parser, sql: &str) -> Parsed<Alteration> {
    let name = parser.name()?;
    if parser.eat("SET DEFAULT") {
        let default = parser.text_of(sql, Parser::parse_prefix)?;
        return Ok(Alteration::SetDefault(name, Some(default)));
    }
    parser.expect("DROP DEFAULT")?;
    Ok(Alteration::SetDefault(name, None))
}

/// Reads `TO name`.
fn new_name(parser: &mut Parser) -> Parsed<String> {
    parser.expect("TO")?;
    parser.name()
}

fn column_position(parser: &mut Parser) -> Parsed<Option<ColumnPosition>> {
    if parser.eat("FIRST") {
        return Ok(Some(ColumnPosition::First));
    }
    Ok(parser
        .clause("AFTER", Parser::name)?
        .map(ColumnPosition::After))
}

/// Reads a list of names, with or without parentheses.
fn partition_names(parser: &mut Parser) -> Parsed<Vec<String>> {
    if parser.next_token_is(&Token::LParen) {
        parser.name_list()
    } else {
        parser.list(Parser::name)
    }
}
