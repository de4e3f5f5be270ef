//! The body of CREATE TABLE: columns, keys and options.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::data_type::declared_type;
use super::definition::{ColumnDefinition, KeyDefinition, TableDefinition, TableOptions};
use super::words::Words;
use super::{expression_text, text_of};
use crate::catalog::KeyKind;
use crate::error::{Error, Result};

/// Options that are about storage or replication, which cannot change an answer.
const IGNORED_OPTIONS: &[&str] = &[
    "ENGINE",
    "ROW_FORMAT",
    "COMPRESSION",
    "BLOCK_SIZE",
    "TABLET_SIZE",
    "PCTFREE",
    "REPLICA_NUM",
    "ORGANIZATION",
    "USE_BLOOM_FILTER",
    "AUTO_INCREMENT_MODE",
    "TABLE_MODE",
    "PRIMARY_ZONE",
    "LOCALITY",
    "KEY_BLOCK_SIZE",
    "MAX_ROWS",
    "MIN_ROWS",
    "AVG_ROW_LENGTH",
    "PACK_KEYS",
    "CHECKSUM",
    "PAGE_CHECKSUM",
    "TRANSACTIONAL",
    "DELAY_KEY_WRITE",
    "STATS_PERSISTENT",
    "STATS_AUTO_RECALC",
    "STATS_SAMPLE_PAGES",
    "ENCRYPTION",
    "TABLESPACE",
    "PARALLEL",
    "ID",
    "PROGRESSIVE_MERGE_NUM",
    "ENABLE_MACRO_BLOCK_BLOOM_FILTER",
    "MERGE_ENGINE",
    "LOB_INROW_THRESHOLD",
    "ALGORITHM",
    "DUPLICATE_READ_CONSISTENCY",
    "STORAGE ENGINE",
    "DATA DIRECTORY",
    "INDEX DIRECTORY",
    "LOCK",
    "USING",
];

/// A column, a key or a constraint.
pub fn element(parser: &mut Parser, sql: &str, table: &mut TableDefinition) -> Result<()> {
    let mut name = None;
    if parser.eat("CONSTRAINT")
        && !["PRIMARY", "UNIQUE", "FOREIGN", "CHECK"]
            .iter()
            .any(|word| parser.at(word))
    {
        name = Some(parser.name()?);
    }
    let unhonoured = [
        "FULLTEXT KEY",
        "FULLTEXT INDEX",
        "SPATIAL KEY",
        "SPATIAL INDEX",
        "VECTOR KEY",
        "FOREIGN KEY",
    ];
    if let Some(phrase) = parser.eat_any(&unhonoured) {
        parser.skip_item();
        table.unhonoured.push(if phrase == "FOREIGN KEY" {
            "foreign keys"
        } else {
            "full-text and spatial indexes"
        });
    } else if parser.eat("CHECK") {
        check(parser, sql, name, table)?;
    } else if let Some(kind) = key_kind(parser) {
        if !parser.sees(&Token::LParen) && !parser.at("USING") {
            name = Some(parser.name()?);
        }
        key(parser, name, kind, table)?;
    } else {
        column(parser, sql, table)?;
    }
    Ok(())
}

fn check(
    parser: &mut Parser,
    sql: &str,
    name: Option<String>,
    table: &mut TableDefinition,
) -> Result<()> {
    let condition = parser.enclosed(|p| expression_text(p, sql))?;
    if parser.eat_any(&["ENFORCED", "NOT ENFORCED"]) != Some("NOT ENFORCED") {
        table.checks.push((name, condition));
    }
    Ok(())
}

fn key_kind(parser: &mut Parser) -> Option<KeyKind> {
    Some(
        match parser.eat_any(&[
            "PRIMARY KEY",
            "UNIQUE KEY",
            "UNIQUE INDEX",
            "UNIQUE",
            "KEY",
            "INDEX",
        ])? {
            "PRIMARY KEY" => KeyKind::Primary,
            "KEY" | "INDEX" => KeyKind::Plain,
            _ => KeyKind::Unique,
        },
    )
}

/// What follows a key's name.
pub fn key(
    parser: &mut Parser,
    name: Option<String>,
    kind: KeyKind,
    table: &mut TableDefinition,
) -> Result<()> {
    parser.after("USING", Words::atom)?;
    let part = |p: &mut Parser| -> Result<_> {
        if p.sees(&Token::LParen) {
            p.skip_item();
            return Ok(None);
        }
        let part = (
            p.name()?,
            p.sees(&Token::LParen)
                .then(|| p.enclosed(Words::number))
                .transpose()?,
        );
        p.eat_any(&["ASC", "DESC"]);
        Ok(Some(part))
    };
    let columns: Option<Vec<_>> = parser.enclosed(|p| p.list(part))?.into_iter().collect();
    let mut global = None;
    loop {
        options(parser)?;
        match parser.eat_any(&["GLOBAL", "LOCAL", "VISIBLE", "INVISIBLE", "STORING"]) {
            Some(scope @ ("GLOBAL" | "LOCAL")) => global = Some(scope == "GLOBAL"),
            Some("STORING") => drop(parser.names()?),
            Some(_) => {}
            None => break,
        }
    }
    // A global index's own partitioning decides only where its entries lie.
    if kind != KeyKind::Primary && parser.at("PARTITION BY") {
        parser.skip_item();
    }
    match columns {
        Some(columns) => table.keys.push(KeyDefinition {
            name,
            kind,
            columns,
            global,
        }),
        None if kind == KeyKind::Plain => table.unhonoured.push("indexes on expressions"),
        None => return Err(Error::unsupported("unique keys on expressions")),
    }
    Ok(())
}

pub fn column(parser: &mut Parser, sql: &str, table: &mut TableDefinition) -> Result<()> {
    let name = parser.name()?;
    let serial = parser.at("SERIAL");
    let mut column = ColumnDefinition::new(name, declared_type(parser)?);
    let key = |column: &ColumnDefinition, kind: KeyKind| KeyDefinition {
        name: None,
        kind,
        columns: vec![(column.name.clone(), None)],
        global: None,
    };
    if serial {
        (column.not_null, column.auto_increment) = (true, true);
        table.keys.push(key(&column, KeyKind::Unique));
    }
    let attributes = [
        "NOT NULL",
        "NULL",
        "DEFAULT",
        "AUTO_INCREMENT",
        "PRIMARY KEY",
        "KEY",
        "UNIQUE KEY",
        "UNIQUE",
        "COMMENT",
        "COLLATE",
        "ON UPDATE",
        "GENERATED ALWAYS AS",
        "AS",
        "CHECK",
        "CONSTRAINT",
        "REFERENCES",
        "VISIBLE",
        "INVISIBLE",
    ];
    while let Some(attribute) = parser.eat_any(&attributes) {
        match attribute {
            "NOT NULL" | "NULL" => column.not_null = attribute == "NOT NULL",
            "DEFAULT" => column.default = Some(text_of(parser, sql, Parser::parse_prefix)?),
            "AUTO_INCREMENT" => column.auto_increment = true,
            "PRIMARY KEY" | "KEY" => table.keys.push(key(&column, KeyKind::Primary)),
            "UNIQUE KEY" | "UNIQUE" => table.keys.push(key(&column, KeyKind::Unique)),
            "COMMENT" => column.comment = parser.string()?,
            "COLLATE" => column.ty.collation = Some(parser.atom()?),
            "ON UPDATE" => column.touched_on_update = parser.parse_prefix().map(|_| true)?,
            "GENERATED ALWAYS AS" | "AS" => {
                let value = parser.enclosed(|p| expression_text(p, sql))?;
                let form = parser.eat_any(&["VIRTUAL", "STORED", "PERSISTENT"]);
                column.generated = Some((value, form.is_some_and(|form| form != "VIRTUAL")));
            }
            "CHECK" => check(parser, sql, None, table)?,
            "CONSTRAINT" => {
                let name = (!parser.at("CHECK")).then(|| parser.name()).transpose()?;
                parser.need("CHECK")?;
                check(parser, sql, name, table)?;
            }
            "REFERENCES" => {
                parser.table_name()?;
                parser.names()?;
                while parser.eat_any(&["ON DELETE", "ON UPDATE"]).is_some() {
                    parser.eat_any(&[
                        "RESTRICT",
                        "CASCADE",
                        "SET NULL",
                        "SET DEFAULT",
                        "NO ACTION",
                    ]);
                }
                table.unhonoured.push("foreign keys");
            }
            "INVISIBLE" => table.unhonoured.push("INVISIBLE marks on columns"),
            _ => {}
        }
    }
    table.columns.push(column);
    Ok(())
}

/// The options of a table, a database, an index or a partition.
pub fn options(parser: &mut Parser) -> Result<TableOptions> {
    let mut options = TableOptions::default();
    let known = [
        "CHARACTER SET",
        "CHARSET",
        "COLLATE",
        "AUTO_INCREMENT",
        "COMMENT",
        "TABLEGROUP",
        "DUPLICATE_SCOPE",
    ];
    loop {
        parser.eat("DEFAULT");
        if parser.eat("WITH COLUMN GROUP") {
            parser.enclosed(|p| {
                p.list(|p| {
                    p.skip_item();
                    Ok::<_, Error>(())
                })
            })?;
            continue;
        }
        let Some(option) = parser
            .eat_any(&known)
            .or_else(|| parser.eat_any(IGNORED_OPTIONS))
        else {
            return Ok(options);
        };
        let _ = parser.consume_token(&Token::Eq);
        match option {
            "CHARACTER SET" | "CHARSET" => drop(options.collation.get_or_insert(parser.atom()?)),
            "COLLATE" => options.collation = Some(parser.atom()?),
            "AUTO_INCREMENT" => options.auto_increment = Some(parser.number()?),
            "COMMENT" => options.comment = Some(parser.string()?),
            "TABLEGROUP" => options.table_group = Some(parser.atom()?.to_lowercase()),
            "DUPLICATE_SCOPE" => match parser.string()?.to_lowercase().as_str() {
                scope @ ("cluster" | "none") => options.duplicate = Some(scope == "cluster"),
                scope => return Err(Error::unsupported(format!("the duplicate scope '{scope}'"))),
            },
            _ => drop(parser.atom()?),
        }
        let more = |word: &&str| {
            super::words::is_word(
                &parser.peek_nth_token_ref(1).token,
                word.split(' ').next().unwrap_or(word),
            )
        };
        if parser.sees(&Token::Comma)
            && (known.iter().any(more) || ["DEFAULT", "ENGINE"].iter().any(more))
        {
            parser.advance_token();
        }
    }
}
