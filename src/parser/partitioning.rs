//! The PARTITION BY clause.

use sqlparser::ast::Expr;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::definition::{LevelDefinition, PartDefinition, PartValues, Partitioning};
use super::expression_text;
use super::table::options;
use super::words::{Parsed, Words};
use crate::catalog::Method;
use crate::error::{Error, Result};

/// What follows the words PARTITION BY.
pub fn partitioning(parser: &mut Parser, sql: &str) -> Result<Partitioning> {
    let mut first = level(parser, sql)?;
    first.count = parser.after("PARTITIONS", Words::number)?;
    let mut second = None;
    if parser.eat("SUBPARTITION BY") {
        let second = second.insert(level(parser, sql)?);
        second.count = parser.after("SUBPARTITIONS", Words::number)?;
        if parser.eat("SUBPARTITION TEMPLATE") {
            second.parts = part_list(parser, sql)?;
        }
    }
    first.count = first.count.or(parser.after("PARTITIONS", Words::number)?);
    if parser.sees(&Token::LParen)
        && super::words::is_word(&parser.peek_nth_token_ref(1).token, "PARTITION")
    {
        first.parts = part_list(parser, sql)?;
    }
    Ok(Partitioning { first, second })
}

fn level(parser: &mut Parser, sql: &str) -> Result<LevelDefinition> {
    let method = match parser.eat_any(&[
        "HASH",
        "KEY",
        "RANGE COLUMNS",
        "RANGE",
        "LIST COLUMNS",
        "LIST",
        "LINEAR",
    ]) {
        Some("HASH") => Method::Hash,
        Some("KEY") => Method::Key,
        Some("RANGE COLUMNS") => Method::RangeColumns,
        Some("RANGE") => Method::Range,
        Some("LIST COLUMNS") => Method::ListColumns,
        Some("LIST") => Method::List,
        Some(_) => return Err(Error::unsupported("LINEAR partitioning")),
        None => parser.fail("HASH, KEY, RANGE or LIST")?,
    };
    if parser.eat("ALGORITHM") {
        parser.expect_token(&Token::Eq)?;
        parser.number()?;
    }
    let keys = match method.takes_columns() {
        true => parser.names()?,
        false => vec![parser.enclosed(|p| expression_text(p, sql))?],
    };
    if keys.is_empty() && method != Method::Key {
        parser.fail::<()>("a column")?;
    }
    Ok(LevelDefinition {
        method,
        keys,
        count: None,
        parts: Vec::new(),
    })
}

pub fn part_list(parser: &mut Parser, sql: &str) -> Result<Vec<PartDefinition>> {
    parser.enclosed(|p| p.list(|p| part(p, sql)))
}

fn part(parser: &mut Parser, sql: &str) -> Result<PartDefinition> {
    if parser.eat_any(&["PARTITION", "SUBPARTITION"]).is_none() {
        parser.fail::<()>("PARTITION")?;
    }
    let name = (!parser.at("VALUES")).then(|| parser.name()).transpose()?;
    let values = if parser.eat("VALUES LESS THAN MAXVALUE") {
        PartValues::LessThan(vec![None])
    } else if parser.eat("VALUES LESS THAN") {
        let bound = |p: &mut Parser| {
            (!p.eat("MAXVALUE"))
                .then(|| expression_text(p, sql))
                .transpose()
        };
        PartValues::LessThan(parser.enclosed(|p| p.list(bound))?)
    } else if parser.eat("VALUES IN") {
        parser.enclosed(|p| match p.eat("DEFAULT") {
            true => Ok(PartValues::Default),
            false => p.list(|p| listed_value(p, sql)).map(PartValues::In),
        })?
    } else {
        PartValues::None
    };
    options(parser)?;
    let subparts = if parser.sees(&Token::LParen) {
        part_list(parser, sql)?
    } else {
        Vec::new()
    };
    Ok(PartDefinition {
        name,
        values,
        subparts,
    })
}

/// One value, or a row of them.
fn listed_value(parser: &mut Parser, sql: &str) -> Parsed<Vec<String>> {
    let (start, text) = (parser.index(), expression_text(parser, sql)?);
    if !matches!(super::parse_expression(&text), Ok(Expr::Tuple(_))) {
        return Ok(vec![text]);
    }
    while parser.index() > start {
        parser.prev_token();
    }
    parser.enclosed(|p| p.list(|p| expression_text(p, sql)))
}
