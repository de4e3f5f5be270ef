//! LOAD DATA, and the clauses on a file's format that it shares with INTO OUTFILE.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::dml::{assignments, modifiers, partition_selection};
use super::parser_ext::{Parsed, ParserExt};
use super::statement::{InsertTarget, Load, Statement};
use crate::error::{Result, bail};
use crate::files::Delimiters;

/// These clauses may follow FIELDS or LINES, in any order.
const DELIMITER_CLAUSES: &[&str] = &[
    "TERMINATED BY",
    "STARTING BY",
    "OPTIONALLY ENCLOSED BY",
    "ENCLOSED BY",
    "ESCAPED BY",
];

/// Reads what follows LOAD DATA.
pub fn load_data(parser: &mut Parser) -> Result<Statement> {
    // Read the file's name.
    let hints = modifiers(parser).hints;
    parser.eat("CONCURRENT");
    let is_local = parser.eat("LOCAL");
    parser.expect("INFILE")?;
    let path = parser.string()?;

    // Read the table, and what to do with a row whose key is taken. LOCAL implies IGNORE, unless
    // the statement says REPLACE.
    let on_conflict = parser.eat_any(&["IGNORE", "REPLACE"]);
    parser.expect("INTO TABLE")?;
    let target = InsertTarget {
        hints,
        table: parser.table_name()?,
        partitions: partition_selection(parser)?,
        ignore: on_conflict == Some("IGNORE") || (is_local && on_conflict.is_none()),
        replace: on_conflict == Some("REPLACE"),
    };

    // Read how the file is laid out, and where its fields go.
    let delimiters = delimiters(parser)?;
    let skipped_lines = parser.clause("IGNORE", Parser::number)?.unwrap_or(0);
    parser.eat_any(&["LINES", "ROWS"]);
    let mut fields = Vec::new();
    let has_empty_list = parser.consume_tokens(&[Token::LParen, Token::RParen]);
    if !has_empty_list && parser.next_token_is(&Token::LParen) {
        fields = parser.parenthesized_list(column_or_variable)?;
    }
    let assignments = parser.clause("SET", assignments)?.unwrap_or_default();

    Ok(Statement::Load(Box::new(Load {
        path,
        is_local,
        target,
        delimiters,
        skipped_lines,
        fields,
        assignments,
    })))
}

/// Reads where one field of the file goes. A variable keeps its at sign.
fn column_or_variable(parser: &mut Parser) -> Parsed<String> {
    match parser.peek_token().token {
        Token::Placeholder(variable) => {
            parser.parse_prefix()?;
            Ok(variable)
        }
        _ => parser.name(),
    }
}

/// Reads the CHARACTER SET, FIELDS and LINES clauses, which are all optional.
pub fn delimiters(parser: &mut Parser) -> Result<Delimiters> {
    let mut delimiters = Delimiters::default();
    if parser.eat_any(&["CHARACTER SET", "CHARSET"]).is_some() {
        delimiters.charset = Some(parser.word_or_literal()?);
    }

    while let Some(section) = parser.eat_any(&["FIELDS", "COLUMNS", "LINES"]) {
        while let Some(clause) = parser.eat_any(DELIMITER_CLAUSES) {
            let text = parser.string()?.into_bytes();
            match clause {
                "TERMINATED BY" if section == "LINES" => delimiters.line_terminator = text,
                "TERMINATED BY" => delimiters.field_terminator = text,
                "STARTING BY" => delimiters.line_prefix = text,
                "ESCAPED BY" => delimiters.escape = at_most_one_byte(clause, &text)?,
                "ENCLOSED BY" | "OPTIONALLY ENCLOSED BY" => {
                    delimiters.enclosure = at_most_one_byte(clause, &text)?;
                    delimiters.optionally_enclosed = clause == "OPTIONALLY ENCLOSED BY";
                }
                _ => unreachable!("every clause in the list has an arm"),
            }
        }
    }
    Ok(delimiters)
}

fn at_most_one_byte(clause: &str, text: &[u8]) -> Result<Option<u8>> {
    if text.len() > 1 {
        bail!(WrongArguments, "{clause} takes one character at most");
    }
    Ok(text.first().copied())
}
