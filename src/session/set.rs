//! SET, for user variables and for the session and global values of system variables.

use sqlparser::ast;

use super::RunningStatement;
use crate::binder::Context;
use crate::error::{Result, bail, error};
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
    let mut new_globals: Vec<(String, Option<Expr>)> = Vec::new();
    let mut new_users: Vec<(String, Expr)> = Vec::new();
    for (variable, value) in settings {
        let value = value.map(|value| statement.evaluate(&value)).transpose()?;
        if let Variable::Session(name) | Variable::Global(name) = &variable
            && let Some(value) = &value
            && let Some(warning) = new_session.warning_if_fixed(name, value)?
        {
            statement.warn(warning);
        }
        match (variable, value) {
            (Variable::User(name), Some(value)) => new_users.push((name, to_user_variable(value))),
            (Variable::User(_), None) => {
                unreachable!("the parser refuses DEFAULT for a user variable")
            }
            (Variable::Session(name), _) if Variables::is_global_only(&name) => bail!(
                GlobalVariable,
                "Variable '{name}' is a GLOBAL variable and should be set with SET GLOBAL"
            ),
            (Variable::Session(name), Some(value)) => new_session.set(&name, &value)?,
            (Variable::Session(name), None) => {
                let globals = statement.session.database.shared.global_variables.lock();
                new_session.reset(&name, &globals)?;
            }
            (Variable::Global(name), value) => {
                // Setting it in a scratch copy checks the name and the value.
                set_global(&mut new_session.clone(), &name, value.as_ref(), statement)?;
                if Variables::is_global_only(&name) {
                    set_global(&mut new_session, &name, value.as_ref(), statement)?;
                }
                new_globals.push((name, value));
            }
        }
    }
    warn_of_unenforced_settings(statement, &new_session);

    // Assign them. Turning autocommit on commits the open transaction, as in MySQL.
    for (name, value) in &new_globals {
        let mut globals = statement.session.database.shared.global_variables.lock();
        set_global(&mut globals, name, value.as_ref(), statement)?;
    }
    let session = &mut *statement.session;
    if new_session.autocommit() && !session.variables.autocommit() {
        session.commit()?;
    }
    if session.variables != new_session {
        session.plan_cache.clear();
    }
    session.variables = new_session;
    session.user_variables.extend(new_users);
    Ok(())
}

/// Sets a global variable. For one of those, DEFAULT means the built-in value.
fn set_global(
    globals: &mut Variables,
    name: &str,
    value: Option<&Expr>,
    statement: &RunningStatement,
) -> Result<()> {
    match value {
        Some(value) => globals.set(name, value),
        None => globals.reset(name, &Variables::new(statement.catalog.servers.count)),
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
