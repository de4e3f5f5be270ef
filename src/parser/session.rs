//! Statements that change the state of the session: SET, and those that control transactions.

use sqlparser::ast::Expr;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::operand::string_literal;
use super::parser_ext::{Parsed, ParserExt};
use super::statement::{IgnoredFeature, Statement, TransactionCommand, Variable};

/// A variable and its new value. `None` stands for DEFAULT.
type Setting = (Variable, Option<Expr>);

/// Reads what follows SET.
pub fn set(parser: &mut Parser) -> Parsed<Statement> {
    let transaction = ["TRANSACTION", "SESSION TRANSACTION", "GLOBAL TRANSACTION"];
    if parser.eat_any(&transaction).is_some() {
        return Ok(set_transaction(parser));
    }

    let mut settings = Vec::new();
    loop {
        if parser
            .eat_any(&["NAMES", "CHARACTER SET", "CHARSET"])
            .is_some()
        {
            settings.extend(charset_settings(parser)?);
        } else {
            settings.push(setting(parser)?);
        }
        if !parser.consume_token(&Token::Comma) {
            return Ok(Statement::Set(settings));
        }
    }
}

/// Reads what follows SET TRANSACTION. No mode can be changed, so any but the default earns a warning.
fn set_transaction(parser: &mut Parser) -> Statement {
    let is_default = parser.next_is_any(&["ISOLATION LEVEL READ COMMITTED", "READ WRITE"]);
    parser.skip_rest();
    if is_default {
        Statement::NoOp
    } else {
        Statement::Ignored(IgnoredFeature::TransactionModes)
    }
}

/// Reads what follows SET NAMES, as settings of the two variables that it stands for.
fn charset_settings(parser: &mut Parser) -> Parsed<[Setting; 2]> {
    let charset = if parser.eat("DEFAULT") {
        None
    } else {
        Some(parser.word_or_literal()?)
    };
    let collation = parser.clause("COLLATE", Parser::word_or_literal)?;
    Ok([
        (
            Variable::Session("character_set_client".into()),
            charset.map(string_literal),
        ),
        (
            Variable::Session("collation_connection".into()),
            collation.map(string_literal),
        ),
    ])
}

/// Reads `variable = value`.
fn setting(parser: &mut Parser) -> Parsed<Setting> {
    let variable = variable(parser)?;
    if !parser.consume_token(&Token::Assignment) {
        parser.expect_token(&Token::Eq)?;
    }
    let value = match variable {
        Variable::User(_) => Some(parser.parse_expr()?),
        Variable::Session(_) | Variable::Global(_) => system_variable_value(parser)?,
    };
    Ok((variable, value))
}

/// Reads a variable with at signs, or a system variable's name after an optional scope.
fn variable(parser: &mut Parser) -> Parsed<Variable> {
    let scope = parser.eat_any(&["GLOBAL", "SESSION", "LOCAL"]);
    if let Token::Placeholder(name) = parser.peek_token().token {
        parser.advance_token();
        return Ok(Variable::named(&name));
    }
    let name = parser.lowercase_name()?;
    Ok(match scope {
        Some("GLOBAL") => Variable::Global(name),
        _ => Variable::Session(name),
    })
}

/// Reads the new value of a system variable, or DEFAULT as `None`. A word that stands alone is read as a
/// string, as in `SET autocommit = ON`, unless it is NULL.
fn system_variable_value(parser: &mut Parser) -> Parsed<Option<Expr>> {
    if parser.eat("DEFAULT") {
        return Ok(None);
    }
    let is_word = matches!(parser.peek_token_ref().token, Token::Word(_));
    let stands_alone = matches!(
        parser.peek_nth_token_ref(1).token,
        Token::Comma | Token::SemiColon | Token::EOF
    );
    if is_word && stands_alone && !parser.next_is("NULL") {
        return Ok(Some(string_literal(parser.word_or_literal()?)));
    }
    Ok(Some(parser.parse_expr()?))
}

/// Reads a statement that controls a transaction, if one comes next.
pub fn transaction_command(parser: &mut Parser) -> Parsed<Option<TransactionCommand>> {
    const VERBS: &[&str] = &[
        "BEGIN",
        "START TRANSACTION",
        "COMMIT",
        "ROLLBACK",
        "SAVEPOINT",
        "RELEASE SAVEPOINT",
    ];
    let Some(verb) = parser.eat_any(VERBS) else {
        return Ok(None);
    };
    parser.eat("WORK");

    Ok(Some(match verb {
        "BEGIN" | "START TRANSACTION" => {
            let mode = parser.eat_any(&["READ WRITE", "READ ONLY", "WITH CONSISTENT SNAPSHOT"]);
            let read_only = mode == Some("READ ONLY");
            TransactionCommand::Begin { read_only }
        }
        "COMMIT" => TransactionCommand::Commit,
        "ROLLBACK" => match parser.eat_any(&["TO SAVEPOINT", "TO"]) {
            Some(_) => TransactionCommand::RollbackTo(parser.name()?),
            None => TransactionCommand::Rollback,
        },
        "SAVEPOINT" => TransactionCommand::Savepoint(parser.name()?),
        "RELEASE SAVEPOINT" => TransactionCommand::Release(parser.name()?),
        _ => unreachable!("every verb in the list has an arm"),
    }))
}
