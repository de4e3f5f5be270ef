//! Statements that change the state of the session: SET, and those that control transactions
//! and prepared statements.

use sqlparser::ast::Expr;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::operand::string_literal;
use super::parser_ext::{Parsed, ParserExt};
use super::query::user_variable;
use super::statement::{IgnoredFeature, PreparedCommand, Statement, TransactionCommand, Variable};

/// A variable and its new value. `None` stands for DEFAULT.
type Setting = (Variable, Option<Expr>);

/// Reads what follows SET.
pub fn set(parser: &mut Parser) -> Parsed<Statement> {
    let transaction = ["TRANSACTION", "SESSION TRANSACTION", "GLOBAL TRANSACTION"];
    if let Some(scope) = parser.eat_any(&transaction) {
        return set_transaction(parser, scope);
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

/// Reads the modes after `scope`, which is the words from after SET up to TRANSACTION.
fn set_transaction(parser: &mut Parser, scope: &str) -> Parsed<Statement> {
    let modes = parser.list(transaction_mode)?;
    let variable = match scope {
        "SESSION TRANSACTION" => Variable::Session,
        "GLOBAL TRANSACTION" => Variable::Global,
        // The modes of only the next transaction are not kept, so any but the default earns a warning.
        _ if modes.iter().all(|mode| mode.is_default) => return Ok(Statement::NoOp),
        _ => return Ok(Statement::Ignored(IgnoredFeature::TransactionModes)),
    };
    let setting = |mode: &TransactionMode| {
        (
            variable(mode.variable.into()),
            Some(string_literal(mode.value)),
        )
    };
    Ok(Statement::Set(modes.iter().map(setting).collect()))
}

/// A mode in SET TRANSACTION, as the value of a system variable.
struct TransactionMode {
    variable: &'static str,
    value: &'static str,
    is_default: bool,
}

fn transaction_mode(parser: &mut Parser) -> Parsed<TransactionMode> {
    const ACCESS: &[(&str, &str)] = &[("READ WRITE", "OFF"), ("READ ONLY", "ON")];
    const LEVELS: &[(&str, &str)] = &[
        ("READ COMMITTED", "READ-COMMITTED"),
        ("READ UNCOMMITTED", "READ-UNCOMMITTED"),
        ("REPEATABLE READ", "REPEATABLE-READ"),
        ("SERIALIZABLE", "SERIALIZABLE"),
    ];

    // The first choice of each list is the default.
    let (variable, choices) = if parser.eat("ISOLATION LEVEL") {
        ("transaction_isolation", LEVELS)
    } else {
        ("transaction_read_only", ACCESS)
    };
    let Some(value) = parser.eat_choice(choices) else {
        return parser.fail("an isolation level, READ ONLY or READ WRITE");
    };
    Ok(TransactionMode {
        variable,
        value,
        is_default: value == choices[0].1,
    })
}

/// Reads what follows SET NAMES, as settings of the variables that it stands for.
fn charset_settings(parser: &mut Parser) -> Parsed<[Setting; 4]> {
    let charset = if parser.eat("DEFAULT") {
        None
    } else {
        Some(parser.word_or_literal()?)
    };
    let collation = parser.clause("COLLATE", Parser::word_or_literal)?;
    let setting_of = |name: &str| {
        (
            Variable::Session(name.into()),
            charset.clone().map(string_literal),
        )
    };
    Ok([
        setting_of("character_set_client"),
        setting_of("character_set_connection"),
        setting_of("character_set_results"),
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
        Variable::User(_) if parser.next_is("DEFAULT") => {
            parser.fail("a value, since a user variable has no default")?
        }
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
            let modes = ["READ WRITE", "READ ONLY", "WITH CONSISTENT SNAPSHOT"];
            let mut read_only = None;
            let mut pins_snapshot = false;
            while let Some(mode) = parser.eat_any(&modes) {
                if mode.starts_with("READ") {
                    read_only = Some(mode == "READ ONLY");
                } else {
                    pins_snapshot = true;
                }
                let _ = parser.consume_token(&Token::Comma);
            }
            TransactionCommand::Begin {
                read_only,
                pins_snapshot,
            }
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

/// Reads PREPARE, EXECUTE or DEALLOCATE PREPARE, if one comes next.
pub fn prepared_statement_command(parser: &mut Parser) -> Parsed<Option<Statement>> {
    const VERBS: &[&str] = &["PREPARE", "EXECUTE", "DEALLOCATE PREPARE", "DROP PREPARE"];
    let Some(verb) = parser.eat_any(VERBS) else {
        return Ok(None);
    };
    let name = parser.lowercase_name()?;

    Ok(Some(match verb {
        "PREPARE" => {
            parser.expect("FROM")?;
            let next = &parser.peek_token_ref().token;
            if !matches!(next, Token::SingleQuotedString(_) | Token::Placeholder(_)) {
                return parser.fail("a string or a user variable");
            }
            let text = Box::new(parser.parse_prefix()?);
            Statement::Prepared(PreparedCommand::Prepare { name, text })
        }
        "EXECUTE" => {
            let variables = parser.clause("USING", |parser| parser.list(user_variable))?;
            Statement::Execute {
                name,
                variables: variables.unwrap_or_default(),
            }
        }
        _ => Statement::Prepared(PreparedCommand::Deallocate(name)),
    }))
}
