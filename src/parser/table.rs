//! The body of CREATE TABLE: columns, keys and constraints. ALTER TABLE reads the same parts.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::data_type::declared_type;
use super::definition::{ColumnDefinition, KeyDefinition, TableDefinition};
use super::foreign_key::{foreign_key, skip_reference};
use super::options::{options, skip_column_option, system_versioning_warnings};
use super::parser_ext::{Parsed, ParserExt};
use super::partitioning::partitioning;
use super::statement::IgnoredFeature;
use crate::catalog::{Generation, KeyKind};
use crate::error::{Error, Result, bail};
use crate::types::{TextForm, Type, same_name};

// These are the names, in warnings, of features that are read and left out.
const COLUMN_REFERENCES: &str = "REFERENCES clauses on columns, which OceanBase ignores too,";
const FULLTEXT_AND_SPATIAL: &str = IgnoredFeature::FullTextAndSpatialIndexes.name();

/// The words that start a key that is left out, and the name of its feature.
const IGNORED_KEYS: &[(&str, &str)] = &[
    ("FULLTEXT", FULLTEXT_AND_SPATIAL),
    ("SPATIAL", FULLTEXT_AND_SPATIAL),
    ("VECTOR INDEX", FULLTEXT_AND_SPATIAL),
    ("VECTOR KEY", FULLTEXT_AND_SPATIAL),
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

/// The words that say whether queries may read an index.
pub const VISIBILITIES: &[(&str, bool)] = &[("VISIBLE", true), ("INVISIBLE", false)];

/// MariaDB's ROW END of a row that is current, in a table with system versioning.
const END_OF_TIME: &str = "'2038-01-19 03:14:07.999999'";

/// Reads a column, a key or a constraint, and adds it to `table`.
pub fn table_element(parser: &mut Parser, sql: &str, table: &mut TableDefinition) -> Result<()> {
    // CONSTRAINT may come with or without a name.
    let mut name = None;
    if parser.eat("CONSTRAINT") && !parser.next_is_any(&["PRIMARY", "UNIQUE", "FOREIGN", "CHECK"]) {
        name = Some(parser.name()?);
    }

    if let Some(feature) = parser.eat_choice(IGNORED_KEYS) {
        parser.skip_item();
        table.warnings.push(Error::not_kept(feature));
    } else if parser.eat("FOREIGN KEY") {
        table.foreign_keys.push(foreign_key(parser, name)?);
    } else if parser.eat("PERIOD FOR") {
        parser.skip_item();
        table.warnings.push(Error::not_kept("periods of time"));
        let warning = Error::refused_by_oceanbase("PERIOD FOR");
        table.warnings.push(warning);
    } else if parser.eat("CHECK") {
        check_constraint(parser, sql, name, table)?;
    } else if let Some(kind) = parser.eat_choice(TABLE_KEYS) {
        // A key's own name takes the place of its constraint's.
        if !parser.next_token_is(&Token::LParen) && !parser.next_is("USING") {
            name = Some(parser.name()?);
        }
        key(parser, sql, name, kind, table)?;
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
    sql: &str,
    name: Option<String>,
    kind: KeyKind,
    table: &mut TableDefinition,
) -> Result<()> {
    parser.clause("USING", Parser::word_or_literal)?;
    let parts = parser.parenthesized_list(key_part)?;

    let is_hash = parser.eat("USING HASH");
    let mut key = KeyDefinition::new(name, kind);
    while key_option(parser, sql, &mut key, &mut table.warnings)? {}

    // A plain index on an expression can be left out. A unique one cannot, as it refuses rows.
    let columns = &mut key.columns;
    for part in parts {
        match part {
            KeyPart::Column { name, prefix: None } if is_hash && kind == KeyKind::Unique => {
                let prefix = whole_lob_prefix(table, &name);
                columns.push((name, prefix));
            }
            KeyPart::Column { name, prefix } => columns.push((name, prefix)),
            KeyPart::Expression if kind == KeyKind::NonUnique => {
                table
                    .warnings
                    .push(Error::not_kept("indexes on expressions"));
                table.discarded_keys.extend(key.name);
                return Ok(());
            }
            KeyPart::Expression => return Err(Error::unsupported("unique keys on expressions")),
        }
    }
    table.keys.push(key);
    Ok(())
}

/// Reads and applies one option of a key, after any that have no effect. Returns false if none comes next.
fn key_option(
    parser: &mut Parser,
    sql: &str,
    key: &mut KeyDefinition,
    warnings: &mut Vec<Error>,
) -> Result<bool> {
    warnings.extend(options(parser)?.warnings);

    // After a primary key, PARTITION BY can only be the last clause of ALTER TABLE.
    let may_be_partitioned = key.kind != KeyKind::Primary && key.partitioning.is_none();
    if let Some(scope) = parser.eat_any(&["GLOBAL", "LOCAL"]) {
        key.global = Some(scope == "GLOBAL");
    } else if may_be_partitioned && parser.eat("PARTITION BY") {
        let clause = partitioning(parser, sql)?;
        warnings.extend(clause.warnings.iter().cloned());
        key.partitioning = Some(clause);
    } else if parser.eat("STORING") {
        key.storing = parser.name_list()?;
    } else if let Some(visible) = parser.eat_choice(VISIBILITIES) {
        key.visible = visible;
    } else if let Some(mark) = parser.eat_any(&["IGNORED", "NOT IGNORED", "CLUSTERING"]) {
        warnings.push(Error::refused_by_oceanbase(format!(
            "the index option {mark}"
        )));
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// MariaDB lets a unique key USING HASH cover a whole TEXT or BLOB column. If `name` is such a column,
/// this returns a prefix that is as long as any of its values.
fn whole_lob_prefix(table: &mut TableDefinition, name: &str) -> Option<u64> {
    let mut columns = table.columns.iter();
    let length = lob_length(columns.find(|column| same_name(&column.name, name))?)?;
    let feature = "a unique key on a whole TEXT or BLOB column";
    table.warnings.push(Error::refused_by_oceanbase(feature));
    Some(length)
}

/// Returns the greatest length of a TEXT or BLOB column's values, or `None` for any other column.
fn lob_length(column: &ColumnDefinition) -> Option<u64> {
    match column.ty.ty {
        Type::Text(text) if text.form == TextForm::Lob => Some(text.length.into()),
        _ => None,
    }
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
    let mut column = ColumnDefinition::new(name, declared_type(parser, &mut table.warnings)?);

    // SERIAL is short for BIGINT UNSIGNED NOT NULL AUTO_INCREMENT UNIQUE.
    if is_serial {
        column.not_null = true;
        column.auto_increment = true;
        table.keys.push(key_on(&column, KeyKind::Unique));
    }

    while column_attribute(parser, sql, &mut column, table)? {}

    // MariaDB lets a large object have a literal as its default.
    let is_lob = lob_length(&column).is_some();
    let default = column.default.as_deref().unwrap_or_default();
    if is_lob && default.starts_with('\'') {
        let warning = Error::refused_by_oceanbase("a default for a TEXT or BLOB column");
        table.warnings.push(warning);
    }
    table.columns.push(column);
    Ok(())
}

fn key_on(column: &ColumnDefinition, kind: KeyKind) -> KeyDefinition {
    KeyDefinition {
        columns: vec![(column.name.clone(), None)],
        ..KeyDefinition::new(None, kind)
    }
}

/// Reads and applies one attribute of a column. Returns false if none comes next.
fn column_attribute(
    parser: &mut Parser,
    sql: &str,
    column: &mut ColumnDefinition,
    table: &mut TableDefinition,
) -> Result<bool> {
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
        generation(parser, sql, column, &mut table.warnings)?;
    } else if let Some(spatial) = &mut column.ty.spatial
        && parser.eat("SRID")
    {
        let Ok(srid) = u32::try_from(parser.number()?) else {
            bail!(OutOfRange, "SRID value is out of range");
        };
        spatial.srid = Some(srid);
    } else if parser
        .eat_any(&["WITH SYSTEM VERSIONING", "WITHOUT SYSTEM VERSIONING"])
        .is_some()
    {
        table.warnings.extend(system_versioning_warnings());
    } else if parser.eat("CHECK") || parser.eat("CONSTRAINT CHECK") {
        check_constraint(parser, sql, None, table)?;
    } else if parser.eat("CONSTRAINT") {
        let name = parser.name()?;
        parser.expect("CHECK")?;
        check_constraint(parser, sql, Some(name), table)?;
    } else if parser.eat("REFERENCES") {
        skip_reference(parser)?;
        table.warnings.push(Error::not_kept(COLUMN_REFERENCES));
    } else if parser.eat("INVISIBLE") {
        table
            .warnings
            .push(Error::not_kept("INVISIBLE marks on columns"));
    } else {
        return Ok(skip_column_option(parser, &mut table.warnings)?);
    }

    Ok(true)
}

/// Reads what follows AS in the definition of a generated column.
fn generation(
    parser: &mut Parser,
    sql: &str,
    column: &mut ColumnDefinition,
    warnings: &mut Vec<Error>,
) -> Parsed<()> {
    // Without system versioning every row is current, so a default stands in for each end of its life.
    let lifetime = [
        ("ROW START", "CURRENT_TIMESTAMP(6)"),
        ("ROW END", END_OF_TIME),
    ];
    if let Some(default) = parser.eat_choice(&lifetime) {
        column.default = Some(default.into());
        warnings.extend(system_versioning_warnings());
        return Ok(());
    }

    let expression = parser.parenthesized(|parser| parser.expression_text(sql))?;
    let storage = parser.eat_any(&["VIRTUAL", "STORED", "PERSISTENT"]);
    if storage == Some("PERSISTENT") {
        warnings.push(Error::refused_by_oceanbase("PERSISTENT in place of STORED"));
    }
    column.generated = Some(Generation {
        sql: expression,
        is_stored: matches!(storage, Some("STORED" | "PERSISTENT")),
    });
    Ok(())
}
