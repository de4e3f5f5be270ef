//! The options of a table, a database, an index, a partition or a column.
//!
//! Most are about storage, cannot change an answer, and are skipped. One that could change an answer
//! and is not kept raises a warning, and so does one that OceanBase would refuse.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::definition::TableOptions;
use super::parser_ext::{Parsed, ParserExt};
use crate::error::{Error, Result};

/// The options that [`option_value`] looks into.
const EXAMINED: &[&str] = &[
    "CHARACTER SET",
    "CHARSET",
    "COLLATE",
    "AUTO_INCREMENT",
    "COMMENT",
    "TABLEGROUP",
    "DUPLICATE_SCOPE",
    "ENGINE",
    "STORAGE ENGINE",
    "ROW_FORMAT",
];

/// These options take a value, and cannot change an answer. OceanBase lacks a few of them, but dumps
/// have those in version comments, which it skips if it cannot read them.
const HARMLESS: &[&str] = &[
    "ALGORITHM",
    "AUTOEXTEND_SIZE",
    "AUTO_INCREMENT_CACHE_SIZE",
    "AUTO_INCREMENT_MODE",
    "AVG_ROW_LENGTH",
    "BLOCK_SIZE",
    "CHECKSUM",
    "COMPRESSION",
    "CONNECTION",
    "DATA DIRECTORY",
    "DEFAULT_LOB_INROW_THRESHOLD",
    "DELAY_KEY_WRITE",
    "DUPLICATE_READ_CONSISTENCY",
    "ENABLE_MACRO_BLOCK_BLOOM_FILTER",
    "ENGINE_ATTRIBUTE",
    "ID",
    "INDEX DIRECTORY",
    "INSERT_METHOD",
    "KEY_BLOCK_SIZE",
    "LOB_INROW_THRESHOLD",
    "LOCALITY",
    "LOCK",
    "MAX_ROWS",
    "MERGE_ENGINE",
    "MICRO_INDEX_CLUSTERED",
    "MIN_ROWS",
    "ORGANIZATION",
    "PACK_KEYS",
    "PARALLEL",
    "PASSWORD",
    "PCTFREE",
    "PRIMARY_ZONE",
    "PROGRESSIVE_MERGE_NUM",
    "REPLICA_NUM",
    "SECONDARY_ENGINE_ATTRIBUTE",
    "SEMISTRUCT_ENCODING_TYPE",
    "SEMISTRUCT_PROPERTIES",
    "SKIP_INDEX_LEVEL",
    "STATS_AUTO_RECALC",
    "STATS_PERSISTENT",
    "STATS_SAMPLE_PAGES",
    "STORAGE_CACHE_POLICY",
    "STORAGE_FORMAT_VERSION",
    "STORAGE",
    "TABLESPACE",
    "TABLET_SIZE",
    "TABLE_MODE",
    "UNION",
    "USE_BLOOM_FILTER",
    "USING",
    "WITH COLUMN GROUP",
    "ZONE_LIST",
];

/// These are as harmless, but only MySQL, MariaDB or Percona Server has them.
const FOREIGN: &[&str] = &[
    "ENCRYPTED",
    "ENCRYPTION",
    "ENCRYPTION_KEY_ID",
    "IETF_QUOTES",
    "NODEGROUP",
    "PAGE_CHECKSUM",
    "PAGE_COMPRESSED",
    "PAGE_COMPRESSION_LEVEL",
    "SECONDARY_ENGINE",
    "SECONDARY_LOAD",
    "TABLE_CHECKSUM",
    "TRANSACTIONAL",
];

/// These options take a value and can change an answer. Each has its name for a warning.
const NOT_KEPT: &[(&str, &str)] = &[
    ("TTL", "TTL rules, by which rows expire,"),
    ("KV_ATTRIBUTES", "KV attributes, by which rows may expire,"),
    ("DYNAMIC_PARTITION_POLICY", "dynamic partition policies"),
];

/// These attributes of a column take a value, and cannot change an answer.
const HARMLESS_FOR_COLUMN: &[&str] = &[
    "SKIP_INDEX",
    "COLUMN_FORMAT",
    "STORAGE",
    "CHUNK",
    "ENGINE_ATTRIBUTE",
    "SECONDARY_ENGINE_ATTRIBUTE",
    "WITH COMPRESSION_DICTIONARY",
];

/// The tables of these engines have their rows elsewhere or nowhere, so a dump holds none.
const ROWLESS_ENGINES: &[&str] = &[
    "BLACKHOLE",
    "CONNECT",
    "FEDERATED",
    "MERGE",
    "MRG_MYISAM",
    "SPIDER",
];

const OCEANBASE_ENGINES: &[&str] = &["INNODB", "MYISAM"];

/// The row formats of MyISAM and Aria that OceanBase lacks.
const FOREIGN_ROW_FORMATS: &[&str] = &["FIXED", "PAGE"];

/// Reads any number of options. Most are of the form `[DEFAULT] name [=] value`.
pub fn options(parser: &mut Parser) -> Result<TableOptions> {
    let mut options = TableOptions::default();
    loop {
        // Every dump from MySQL 8 gives its databases this option, in a version comment.
        if parser.eat("DEFAULT ENCRYPTION") {
            skip_value(parser)?;
            continue;
        }

        parser.eat("DEFAULT");
        if let Some(name) = parser.eat_any(EXAMINED) {
            let _ = parser.consume_token(&Token::Eq);
            option_value(parser, name, &mut options)?;
        } else if !skip_option(parser, &mut options.warnings)? {
            return Ok(options);
        }

        if next_is_comma_between_options(parser) {
            parser.advance_token();
        }
    }
}

/// Reads the value of the option `name`, which is one of [`EXAMINED`], into `options`.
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
        "ENGINE" | "STORAGE ENGINE" => {
            let engine = parser.word_or_literal()?.to_uppercase();
            if ROWLESS_ENGINES.contains(&engine.as_str()) {
                let feature = format!("the effects of the engine {engine}");
                options.warnings.push(Error::not_kept(feature));
            }
            if !OCEANBASE_ENGINES.contains(&engine.as_str()) {
                let warning = Error::refused_by_oceanbase(format!("ENGINE = {engine}"));
                options.warnings.push(warning);
            }
        }
        "ROW_FORMAT" => {
            let format = parser.word_or_literal()?.to_uppercase();
            if FOREIGN_ROW_FORMATS.contains(&format.as_str()) {
                let warning = Error::refused_by_oceanbase(format!("ROW_FORMAT = {format}"));
                options.warnings.push(warning);
            }
        }
        _ => unreachable!("every examined option has an arm"),
    }
    Ok(())
}

/// Skips one option that is not kept, and adds any warnings about it. Returns false if none comes next.
fn skip_option(parser: &mut Parser, warnings: &mut Vec<Error>) -> Parsed<bool> {
    if parser.eat_any(HARMLESS).is_some() {
        skip_value(parser)?;
    } else if let Some(name) = parser.eat_any(FOREIGN) {
        skip_value(parser)?;
        warnings.push(Error::refused_by_oceanbase(format!("the option {name}")));
    } else if let Some(feature) = parser.eat_choice(NOT_KEPT) {
        skip_value(parser)?;
        warnings.push(Error::not_kept(feature));
    } else if parser.eat("READ ONLY") {
        // MySQL gives a database's mark a value.
        if matches!(parser.peek_token_ref().token, Token::Eq | Token::Number(..)) {
            skip_value(parser)?;
        }
        warnings.push(Error::not_kept("READ ONLY marks"));
    } else if parser.eat("WITH SYSTEM VERSIONING") {
        warnings.extend(system_versioning_warnings());
    } else if parser.eat_any(&["READ WRITE", "NOPARALLEL"]).is_none() {
        return skip_engine_option(parser, warnings);
    }
    Ok(true)
}

/// Skips one attribute of a column that cannot change an answer, and adds any warning about it.
/// Returns false if none comes next.
pub fn skip_column_option(parser: &mut Parser, warnings: &mut Vec<Error>) -> Parsed<bool> {
    if parser.eat_any(HARMLESS_FOR_COLUMN).is_some() {
        skip_value(parser)?;
    } else if parser.eat("REF_SYSTEM_ID") {
        skip_value(parser)?;
        warnings.push(Error::refused_by_oceanbase("the option REF_SYSTEM_ID"));
    } else if let Some(name) = parser.eat_any(&["COMPRESSED", "NOT SECONDARY"]) {
        if parser.next_token_is(&Token::Eq) {
            skip_value(parser)?;
        }
        warnings.push(Error::refused_by_oceanbase(format!("the option {name}")));
    } else if !parser.eat("VISIBLE") {
        return skip_engine_option(parser, warnings);
    }
    Ok(true)
}

/// Returns the warnings for MariaDB's tables that keep the history of their rows.
pub fn system_versioning_warnings() -> [Error; 2] {
    [
        Error::not_kept("system versioning and its history of rows"),
        Error::refused_by_oceanbase("system versioning"),
    ]
}

/// Skips an option that one of MariaDB's storage engines defines, if one comes next. MariaDB writes
/// the name of such an option in backticks, as in `` `PAGE_COMPRESSED`=1 ``.
fn skip_engine_option(parser: &mut Parser, warnings: &mut Vec<Error>) -> Parsed<bool> {
    let next = &parser.peek_token_ref().token;
    let is_quoted = matches!(next, Token::Word(word) if word.quote_style.is_some());
    if !is_quoted || parser.peek_nth_token_ref(1).token != Token::Eq {
        return Ok(false);
    }
    let name = parser.word_or_literal()?.to_uppercase();
    skip_value(parser)?;
    warnings.push(Error::refused_by_oceanbase(format!("the option {name}")));
    Ok(true)
}

/// Skips an optional equals sign, and then a word, a literal or a list in parentheses.
fn skip_value(parser: &mut Parser) -> Parsed<()> {
    let _ = parser.consume_token(&Token::Eq);
    if parser.next_token_is(&Token::LParen) {
        parser.parenthesized_list(|parser| -> Parsed<()> {
            parser.skip_item();
            Ok(())
        })?;
    } else {
        parser.word_or_literal()?;
    }
    Ok(())
}

/// Whether a comma comes next that separates two options. Any other belongs to an enclosing list.
/// There a word such as ID or COMMENT may start a column, but no equals sign would follow it.
fn next_is_comma_between_options(parser: &mut Parser) -> bool {
    let start = parser.index();
    if !parser.consume_token(&Token::Comma) {
        return false;
    }
    let is_option = parser.peek_nth_token_ref(1).token == Token::Eq
        || parser.next_is_any(&["DEFAULT", "CHARACTER SET", "COLLATE"])
        || (parser.eat_any(EXAMINED).is_some() && !next_is_type(parser));
    parser.rewind_to(start);
    is_option
}

/// Whether a column's type comes next. It may be consumed.
fn next_is_type(parser: &mut Parser) -> bool {
    super::data_type::declared_type(parser, &mut Vec::new()).is_ok()
}
