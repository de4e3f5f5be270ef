//! FOREIGN KEY constraints, and the REFERENCES clause of a column.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::definition::ForeignKeyDefinition;
use super::parser_ext::{Parsed, ParserExt};
use crate::catalog::ReferentialAction;
use crate::error::{Result, bail};

/// `None` stands for the action that OceanBase reads and then refuses.
const ACTIONS: &[(&str, Option<ReferentialAction>)] = &[
    ("RESTRICT", Some(ReferentialAction::Restrict)),
    ("NO ACTION", Some(ReferentialAction::NoAction)),
    ("CASCADE", Some(ReferentialAction::Cascade)),
    ("SET NULL", Some(ReferentialAction::SetNull)),
    ("SET DEFAULT", None),
];

const EVENTS: &[&str] = &["ON DELETE", "ON UPDATE"];

/// These have no effect, in MySQL and OceanBase as here.
const MATCH_CLAUSES: &[&str] = &["MATCH SIMPLE", "MATCH FULL", "MATCH PARTIAL"];

/// Reads what follows the words FOREIGN KEY. `name` is the constraint's.
pub fn foreign_key(parser: &mut Parser, name: Option<String>) -> Result<ForeignKeyDefinition> {
    // MySQL gives this name to an index that it makes for the key. OceanBase makes none.
    if !parser.next_token_is(&Token::LParen) {
        parser.name()?;
    }
    let columns = parser.parenthesized_list(Parser::name)?;
    parser.expect("REFERENCES")?;
    let mut key = ForeignKeyDefinition {
        name,
        columns,
        parent: parser.table_name()?,
        parent_columns: parser.parenthesized_list(Parser::name)?,
        on_delete: ReferentialAction::Restrict,
        on_update: ReferentialAction::Restrict,
    };

    parser.eat_any(MATCH_CLAUSES);
    while let Some(event) = parser.eat_any(EVENTS) {
        let Some(action) = action(parser)? else {
            bail!(
                CannotAddForeignKey,
                "Cannot add foreign key constraint: SET DEFAULT is not allowed"
            );
        };
        if event == "ON DELETE" {
            key.on_delete = action;
        } else {
            key.on_update = action;
        }
    }
    Ok(key)
}

/// Skips what follows REFERENCES in a column's definition, where it makes no foreign key.
pub fn skip_reference(parser: &mut Parser) -> Parsed<()> {
    parser.table_name()?;
    parser.name_list()?;
    parser.eat_any(MATCH_CLAUSES);
    while parser.eat_any(EVENTS).is_some() {
        action(parser)?;
    }
    Ok(())
}

fn action(parser: &mut Parser) -> Parsed<Option<ReferentialAction>> {
    match parser.eat_choice(ACTIONS) {
        Some(action) => Ok(action),
        None => parser.fail("RESTRICT, CASCADE, SET NULL or NO ACTION"),
    }
}
