//! The PARTITION BY clause. The binder checks that its parts fit together.

use sqlparser::ast::Expr;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::definition::{LevelDefinition, PartitionByClause, PartitionDefinition, PartitionValues};
use super::options::options;
use super::parse_expression;
use super::parser_ext::{Parsed, ParserExt};
use crate::catalog::PartitionMethod;
use crate::error::{Error, Result};

const METHODS: &[(&str, PartitionMethod)] = &[
    ("HASH", PartitionMethod::Hash),
    ("KEY", PartitionMethod::Key),
    ("RANGE COLUMNS", PartitionMethod::RangeColumns),
    ("RANGE", PartitionMethod::Range),
    ("LIST COLUMNS", PartitionMethod::ListColumns),
    ("LIST", PartitionMethod::List),
];

/// Reads what follows the words PARTITION BY.
pub fn partitioning(parser: &mut Parser, sql: &str) -> Result<PartitionByClause> {
    // The count of partitions may stand before SUBPARTITION BY or after it. The first one counts.
    let mut warnings = Vec::new();
    let mut first = method_and_keys(parser, sql, &mut warnings)?;
    let count_before = parser.clause("PARTITIONS", Parser::number)?;
    let mut second = None;
    if parser.eat("SUBPARTITION BY") {
        second = Some(subpartitioning(parser, sql, &mut warnings)?);
    }
    let count_after = parser.clause("PARTITIONS", Parser::number)?;
    first.count = count_before.or(count_after);

    // A parenthesis here could also start the query of CREATE TABLE ... SELECT.
    if parser.next_token_is(&Token::LParen) && parser.second_is("PARTITION") {
        first.partitions =
            parser.parenthesized_list(|parser| partition(parser, sql, &mut warnings))?;
    }
    Ok(PartitionByClause {
        first,
        second,
        warnings,
    })
}

/// Reads what follows the words SUBPARTITION BY.
fn subpartitioning(
    parser: &mut Parser,
    sql: &str,
    warnings: &mut Vec<Error>,
) -> Result<LevelDefinition> {
    let mut level = method_and_keys(parser, sql, warnings)?;
    level.count = parser.clause("SUBPARTITIONS", Parser::number)?;
    if parser.eat("SUBPARTITION TEMPLATE") {
        level.partitions = partition_list(parser, sql)?;
    }
    Ok(level)
}

/// Reads the start of a level, such as `HASH (id)` or `RANGE COLUMNS (a, b)`.
fn method_and_keys(
    parser: &mut Parser,
    sql: &str,
    warnings: &mut Vec<Error>,
) -> Result<LevelDefinition> {
    if parser.eat("LINEAR") {
        warnings.push(Error::refused_by_oceanbase(
            "LINEAR partitioning, for which shoal places rows as plain HASH or KEY does",
        ));
    }
    let Some(method) = parser.eat_choice(METHODS) else {
        return Ok(parser.fail("HASH, KEY, RANGE or LIST")?);
    };

    // MySQL's choice of hash function, as in `KEY ALGORITHM = 2`, is ignored.
    if parser.eat("ALGORITHM") {
        parser.expect_token(&Token::Eq)?;
        parser.number()?;
    }

    // Only KEY may have an empty list of columns.
    let keys = if method.takes_columns() {
        parser.name_list()?
    } else {
        vec![parser.parenthesized(|parser| parser.expression_text(sql))?]
    };
    if keys.is_empty() && method != PartitionMethod::Key {
        return Ok(parser.fail("a column")?);
    }
    Ok(LevelDefinition {
        method,
        keys,
        count: None,
        partitions: Vec::new(),
    })
}

/// Reads `(PARTITION p0 ..., PARTITION p1 ...)`, or the same of subpartitions.
pub fn partition_list(parser: &mut Parser, sql: &str) -> Result<Vec<PartitionDefinition>> {
    parser.parenthesized_list(|parser| partition(parser, sql, &mut Vec::new()))
}

fn partition(
    parser: &mut Parser,
    sql: &str,
    warnings: &mut Vec<Error>,
) -> Result<PartitionDefinition> {
    if !parser.eat("SUBPARTITION") {
        parser.expect("PARTITION")?;
    }
    let mut name = None;
    if !parser.next_is("VALUES") {
        name = Some(parser.name()?);
    }

    // MariaDB writes `VALUES IN (DEFAULT)` as DEFAULT alone.
    let values = if parser.eat("DEFAULT") {
        warnings.push(Error::refused_by_oceanbase(
            "DEFAULT in place of VALUES IN (DEFAULT)",
        ));
        PartitionValues::Default
    } else {
        values_clause(parser, sql)?
    };

    // A partition's options, such as `ENGINE = InnoDB`, are ignored.
    warnings.extend(options(parser)?.warnings);
    let mut subpartitions = Vec::new();
    if parser.next_token_is(&Token::LParen) {
        subpartitions = partition_list(parser, sql)?;
    }
    Ok(PartitionDefinition {
        name,
        values,
        subpartitions,
    })
}

fn values_clause(parser: &mut Parser, sql: &str) -> Parsed<PartitionValues> {
    if parser.eat("VALUES LESS THAN MAXVALUE") {
        Ok(PartitionValues::LessThan(vec![None]))
    } else if parser.eat("VALUES LESS THAN") {
        let bounds = parser.parenthesized_list(|parser| range_bound(parser, sql))?;
        Ok(PartitionValues::LessThan(bounds))
    } else if parser.eat("VALUES IN") {
        parser.parenthesized(|parser| listed_values(parser, sql))
    } else {
        Ok(PartitionValues::None)
    }
}

/// Reads one column's bound, or MAXVALUE as `None`.
fn range_bound(parser: &mut Parser, sql: &str) -> Parsed<Option<String>> {
    if parser.eat("MAXVALUE") {
        return Ok(None);
    }
    Ok(Some(parser.expression_text(sql)?))
}

/// Reads the inside of `VALUES IN (...)`.
fn listed_values(parser: &mut Parser, sql: &str) -> Parsed<PartitionValues> {
    if parser.eat("DEFAULT") {
        return Ok(PartitionValues::Default);
    }
    let rows = parser.list(|parser| listed_row(parser, sql))?;
    Ok(PartitionValues::In(rows))
}

/// Reads one value, or a row of them such as `(1, 'a')`.
fn listed_row(parser: &mut Parser, sql: &str) -> Parsed<Vec<String>> {
    // A parenthesis does not prove a row: `(1) + 2` is one value. So the whole is read first.
    let start = parser.index();
    let text = parser.expression_text(sql)?;
    if !matches!(parse_expression(&text), Ok(Expr::Tuple(_))) {
        return Ok(vec![text]);
    }
    parser.rewind_to(start);
    parser.parenthesized_list(|parser| parser.expression_text(sql))
}
