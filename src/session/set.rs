//! SET, for user variables and for the session and global values of system variables.

use sqlparser::ast;

use super::RunningStatement;
use crate::binder::Context;
use crate::error::{Result, error};
use crate::expr::Expr;
use crate::parser::Variable;
use crate::variables::{Variables, to_user_variable};
use crate::write::WriteContext;

/// Runs a SET. Each of `settings` is a variable and its value, where `None` stands for DEFAULT.
///
/// Every value is evaluated before any is assigned, so `SET @a = @b, @b = @a` swaps the two. If any
/// variable refuses its value, none is assigned.
pub fn set_variables(
    statement: &mut RunningStatement,
    settings: Vec<(Variable, Option<ast::Expr>)>,
) -> Result<()> {
    // Evaluate and check each value.
    let mut new_session = statement.session.variables.clone();
    let mut new_globals: Vec<(String, Expr)> = Vec::new();
    let mut new_users: Vec<(String, Expr)> = Vec::new();
    for (variable, value) in settings {
        let value = match value {
            Some(value) => statement.evaluate(&value)?,
            None => default_value(statement, &variable)?,
        };
        if let Variable::Session(name) | Variable::Global(name) = &variable
            && let Some(warning) = new_session.warning_if_fixed(name, &value)?
        {
            statement.warn(warning);
        }
        match variable {
            Variable::User(name) => new_users.push((name, to_user_variable(value))),
            Variable::Session(name) => new_session.set(&name, &value)?,
            Variable::Global(name) => {
                // Setting it in a scratch copy checks the name and the value.
                new_session.clone().set(&name, &value)?;
                new_globals.push((name, value));
            }
        }
    }
    warn_of_unenforced_settings(statement, &new_session);

    // Assign them. Turning autocommit on commits the open transaction, as in MySQL.
    let session = &mut *statement.session;
    for (name, value) in &new_globals {
        session
            .database
            .shared
            .global_variables
            .lock()
            .set(name, value)?;
    }
    if new_session.autocommit() && !session.variables.autocommit() {
        session.commit()?;
    }
    session.variables = new_session;
    session.user_variables.extend(new_users);
    Ok(())
}

/// Returns what DEFAULT means: the built-in value for a global variable, and the global value for
/// a session's.
fn default_value(statement: &RunningStatement, variable: &Variable) -> Result<Expr> {
    match variable {
        Variable::Global(name) => Variables::new(statement.catalog.servers.count).get(name),
        Variable::Session(name) => statement.variable(&Variable::Global(name.clone())),
        Variable::User(_) => unreachable!("the parser refuses DEFAULT for a user variable"),
    }
}

/// Warns of each setting in `new` that shoal does not enforce, unless the session already has it.
fn warn_of_unenforced_settings(statement: &RunningStatement, new: &Variables) {
    let existing = statement.session.variables.unenforced_settings();
    for message in new.unenforced_settings() {
        if !existing.contains(&message) {
            statement.warn(error!(NotSupported, "{message}"));
        }
    }
}
