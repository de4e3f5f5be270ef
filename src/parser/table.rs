//! The body of CREATE TABLE: columns, keys, constraints and options. ALTER TABLE reads the same parts.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::data_type::declared_type;
use super::definition::{ColumnDefinition, KeyDefinition, TableDefinition, TableOptions};
use super::parser_ext::{Parsed, ParserExt};
use super::statement::IgnoredFeature;
use crate::catalog::{Generation, KeyKind};
use crate::error::{Error, Result};

// These are the names, in warnings, of features that are read and left out.
const FOREIGN_KEYS: &str = "foreign keys";
const FULLTEXT_AND_SPATIAL: &str = IgnoredFeature::FullTextAndSpatialIndexes.name();

/// The words that start a key that is left out, and the name of its feature.
const IGNORED_KEYS: &[(&str, &str)] = &[
    ("FULLTEXT KEY", FULLTEXT_AND_SPATIAL),
    ("FULLTEXT INDEX", FULLTEXT_AND_SPATIAL),
    ("SPATIAL KEY", FULLTEXT_AND_SPATIAL),
    ("SPATIAL INDEX", FULLTEXT_AND_SPATIAL),
    ("VECTOR KEY", FULLTEXT_AND_SPATIAL),
    ("FOREIGN KEY", FOREIGN_KEYS),
];

/// The words that start a key in a table's body.
const TABLE_KEYS: &[(&str, KeyKind)] = &[
    ("PRIMARY KEY", KeyKind::Primary),
    ("UNIQUE KEY", KeyKind::Unique),
    ("UNIQUE INDEX", KeyKind::Unique),
    ("UNIQUE", KeyKind::Unique),
    ("KEY", KeyKind::NonUnique),
    ("INDEX", KeyKind::NonUnique),
];

/// The attributes that make a column a key. Here KEY alone means the primary key.
const COLUMN_KEYS: &[(&str, KeyKind)] = &[
    ("PRIMARY KEY", KeyKind::Primary),
    ("KEY", KeyKind::Primary),
    ("UNIQUE KEY", KeyKind::Unique),
    ("UNIQUE", KeyKind::Unique),
];

/// The options that [`TableOptions`] holds.
const KEPT_OPTIONS: &[&str] = &[
    "CHARACTER SET",
    "CHARSET",
    "COLLATE",
    "AUTO_INCREMENT",
    "COMMENT",
    "TABLEGROUP",
    "DUPLICATE_SCOPE",
];

/// These options are about storage or replication, and cannot change an answer.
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

/// Reads a column, a key or a constraint, and adds it to `table`.
pub fn table_element(parser: &mut Parser, sql: &str, table: &mut TableDefinition) -> Result<()> {
    // CONSTRAINT may come with or without a name.
    let mut name = None;
    if parser.eat("CONSTRAINT") && !parser.next_is_any(&["PRIMARY", "UNIQUE", "FOREIGN", "CHECK"]) {
        name = Some(parser.name()?);
    }

    if let Some(feature) = parser.eat_choice(IGNORED_KEYS) {
        parser.skip_item();
        table.ignored_features.push(feature);
    } else if parser.eat("CHECK") {
        check_constraint(parser, sql, name, table)?;
    } else if let Some(kind) = parser.eat_choice(TABLE_KEYS) {
        // A key's own name takes the place of its constraint's.
        if !parser.next_token_is(&Token::LParen) && !parser.next_is("USING") {
            name = Some(parser.name()?);
        }
        key(parser, name, kind, table)?;
    } else {
        column(parser, sql, table)?;
    }
    Ok(())
}

/// Reads what follows CHECK, and adds the constraint to `table` unless it is NOT ENFORCED.
fn check_constraint(
    parser: &mut Parser,
    sql: &str,
    name: Option<String>,
    table: &mut TableDefinition,
) -> Parsed<()> {
    let condition = parser.parenthesized(|parser| parser.expression_text(sql))?;
    if !parser.eat("NOT ENFORCED") {
        parser.eat("ENFORCED");
        table.checks.push((name, condition));
    }
    Ok(())
}

/// One item in the list of a key's columns.
enum KeyPart {
    Column {
        name: String,
        prefix: Option<u64>,
    },
    /// An expression in parentheses, which is skipped.
    Expression,
}

/// Reads what follows a key's name, and adds the key to `table`.
pub fn key(
    parser: &mut Parser,
    name: Option<String>,
    kind: KeyKind,
    table: &mut TableDefinition,
) -> Result<()> {
    parser.clause("USING", Parser::word_or_literal)?;
    let parts = parser.parenthesized_list(key_part)?;

    // Of a key's options, only GLOBAL and LOCAL have an effect.
    let mut global = None;
    loop {
        options(parser)?;
        if let Some(scope) = parser.eat_any(&["GLOBAL", "LOCAL"]) {
            global = Some(scope == "GLOBAL");
        } else if parser.eat("STORING") {
            parser.name_list()?;
        } else if parser.eat_any(&["VISIBLE", "INVISIBLE"]).is_none() {
            break;
        }
    }

    // A global index's own partitioning decides only where its entries are stored.
    if kind != KeyKind::Primary && parser.next_is("PARTITION BY") {
        parser.skip_item();
    }

    // A plain index on an expression can be left out. A unique one cannot, as it refuses rows.
    let mut columns = Vec::new();
    for part in parts {
        match part {
            KeyPart::Column { name, prefix } => columns.push((name, prefix)),
            KeyPart::Expression if kind == KeyKind::NonUnique => {
                table.ignored_features.push("indexes on expressions");
                return Ok(());
            }
            KeyPart::Expression => return Err(Error::unsupported("unique keys on expressions")),
        }
    }
    table.keys.push(KeyDefinition {
        name,
        kind,
        columns,
        global,
    });
    Ok(())
}

fn key_part(parser: &mut Parser) -> Parsed<KeyPart> {
    if parser.next_token_is(&Token::LParen) {
        parser.skip_item();
        return Ok(KeyPart::Expression);
    }
    let name = parser.name()?;
    let prefix = parser.optional_length()?;
    parser.eat_any(&["ASC", "DESC"]);
    Ok(KeyPart::Column { name, prefix })
}

/// Reads a column's definition, and adds it to `table` with any keys and checks that it declares.
pub fn column(parser: &mut Parser, sql: &str, table: &mut TableDefinition) -> Result<()> {
    let name = parser.name()?;
    let is_serial = parser.next_is("SERIAL");
    let mut column = ColumnDefinition::new(name, declared_type(parser)?);

    // SERIAL is short for BIGINT UNSIGNED NOT NULL AUTO_INCREMENT UNIQUE.
    if is_serial {
        column.not_null = true;
        column.auto_increment = true;
        table.keys.push(key_on(&column, KeyKind::Unique));
    }

    while column_attribute(parser, sql, &mut column, table)? {}
    table.columns.push(column);
    Ok(())
}

fn key_on(column: &ColumnDefinition, kind: KeyKind) -> KeyDefinition {
    KeyDefinition {
        name: None,
        kind,
        columns: vec![(column.name.clone(), None)],
        global: None,
    }
}

/// Reads and applies one attribute of a column. Returns false if none comes next.
fn column_attribute(
    parser: &mut Parser,
    sql: &str,
    column: &mut ColumnDefinition,
    table: &mut TableDefinition,
) -> Parsed<bool> {
    if parser.eat("NOT NULL") {
        column.not_null = true;
    } else if parser.eat("NULL") {
        column.not_null = false;
    } else if parser.eat("DEFAULT") {
        // A default is one operand, so that it cannot swallow an attribute such as COLLATE.
        column.default = Some(parser.text_of(sql, Parser::parse_prefix)?);
    } else if parser.eat("AUTO_INCREMENT") {
        column.auto_increment = true;
    } else if let Some(kind) = parser.eat_choice(COLUMN_KEYS) {
        table.keys.push(key_on(column, kind));
    } else if parser.eat("COMMENT") {
        column.comment = parser.string()?;
    } else if parser.eat("COLLATE") {
        column.ty.collation = Some(parser.word_or_literal()?);
    } else if parser.eat("ON UPDATE") {
        // The operand is taken to be CURRENT_TIMESTAMP or a synonym, and is not checked.
        parser.parse_prefix()?;
        column.on_update_now = true;
    } else if parser.eat_any(&["GENERATED ALWAYS AS", "AS"]).is_some() {
        let expression = parser.parenthesized(|parser| parser.expression_text(sql))?;
        let storage = parser.eat_any(&["VIRTUAL", "STORED", "PERSISTENT"]);
        let is_stored = matches!(storage, Some("STORED" | "PERSISTENT"));
        column.generated = Some(Generation {
            sql: expression,
            is_stored,
        });
    } else if parser.eat("CHECK") || parser.eat("CONSTRAINT CHECK") {
        check_constraint(parser, sql, None, table)?;
    } else if parser.eat("CONSTRAINT") {
        let name = parser.name()?;
        parser.expect("CHECK")?;
        check_constraint(parser, sql, Some(name), table)?;
    } else if parser.eat("REFERENCES") {
        skip_reference(parser)?;
        table.ignored_features.push(FOREIGN_KEYS);
    } else if parser.eat("INVISIBLE") {
        table.ignored_features.push("INVISIBLE marks on columns");
    } else if !parser.eat("VISIBLE") {
        return Ok(false);
    }

    Ok(true)
}

/// Skips what follows REFERENCES in a column's definition.
fn skip_reference(parser: &mut Parser) -> Parsed<()> {
    parser.table_name()?;
    parser.name_list()?;
    while parser.eat_any(&["ON DELETE", "ON UPDATE"]).is_some() {
        parser.eat_any(&[
            "RESTRICT",
            "CASCADE",
            "SET NULL",
            "SET DEFAULT",
            "NO ACTION",
        ]);
    }
    Ok(())
}

/// Reads the options of a table, a database, an index or a partition. Each is `[DEFAULT] name [=] value`.
pub fn options(parser: &mut Parser) -> Result<TableOptions> {
    let mut options = TableOptions::default();
    loop {
        parser.eat("DEFAULT");
        if parser.eat("WITH COLUMN GROUP") {
            parser.parenthesized_list(|parser| -> Parsed<()> {
                parser.skip_item();
                Ok(())
            })?;
            continue;
        }

        // Read one option.
        if let Some(name) = parser.eat_any(KEPT_OPTIONS) {
            let _ = parser.consume_token(&Token::Eq);
            option_value(parser, name, &mut options)?;
        } else if parser.eat_any(IGNORED_OPTIONS).is_some() {
            let _ = parser.consume_token(&Token::Eq);
            parser.word_or_literal()?;
        } else {
            return Ok(options);
        }

        if next_is_comma_between_options(parser) {
            parser.advance_token();
        }
    }
}

/// Reads the value of the option `name`, which is one of [`KEPT_OPTIONS`], into `options`.
fn option_value(parser: &mut Parser, name: &str, options: &mut TableOptions) -> Result<()> {
    match name {
        // A collation says more than a character set, so it wins in either order.
        "CHARACTER SET" | "CHARSET" => {
            let charset = parser.word_or_literal()?;
            options.collation.get_or_insert(charset);
        }
        "COLLATE" => options.collation = Some(parser.word_or_literal()?),
        "AUTO_INCREMENT" => options.auto_increment = Some(parser.number()?),
        "COMMENT" => options.comment = Some(parser.string()?),
        "TABLEGROUP" => options.table_group = Some(parser.word_or_literal()?.to_lowercase()),
        "DUPLICATE_SCOPE" => match parser.string()?.to_lowercase().as_str() {
            "cluster" => options.duplicate = Some(true),
            "none" => options.duplicate = Some(false),
            scope => return Err(Error::unsupported(format!("the duplicate scope '{scope}'"))),
        },
        _ => unreachable!("every kept option has an arm"),
    }
    Ok(())
}

/// Whether a comma comes next that separates two options. Any other belongs to an enclosing list. An
/// ignored option after it does not count, except ENGINE, as a word such as ID may start a column.
fn next_is_comma_between_options(parser: &Parser) -> bool {
    if !parser.next_token_is(&Token::Comma) {
        return false;
    }
    let mut names = KEPT_OPTIONS.iter().chain(&["DEFAULT", "ENGINE"]);
    names.any(|name| {
        let first_word = name.split_once(' ').map_or(*name, |(first, _)| first);
        parser.second_is(first_word)
    })
}
