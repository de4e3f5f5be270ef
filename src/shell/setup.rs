//! Runs the scripts that load a subcommand's data. They print nothing, and stop at the first error.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use shoal::{Script, ScriptCommand};

use super::backend::Connection;
use super::client::{self, SOURCE_DEPTH_LIMIT};
use super::diagnostic::UsageError;

/// Runs the scripts in order, unless one says `quit`.
pub fn run_scripts(connection: &mut dyn Connection, paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        if run_setup_script(connection, path, 0)?.is_break() {
            break;
        }
    }
    Ok(())
}

/// Runs a script that is inside `depth` `source` commands. It breaks if the script says `quit`.
fn run_setup_script(
    connection: &mut dyn Connection,
    path: &Path,
    depth: usize,
) -> Result<ControlFlow<()>> {
    let file = client::open_script(path).map_err(UsageError::wrap)?;
    for statement in Script::new(file) {
        let statement = statement.with_context(|| path.display().to_string())?;
        let place = || format!("{}:{}", path.display(), statement.line);
        match statement.command() {
            None => {
                connection.execute(&statement.text).with_context(place)?;
            }
            Some(ScriptCommand::Source(name)) => {
                ensure!(
                    depth < SOURCE_DEPTH_LIMIT,
                    "{}: source commands are nested more than {SOURCE_DEPTH_LIMIT} deep",
                    place()
                );
                if run_setup_script(connection, &client::expand_home(name), depth + 1)?.is_break() {
                    return Ok(Break(()));
                }
            }
            Some(ScriptCommand::Quit) => return Ok(Break(())),
            // The other commands concern only what is printed, and a setup script prints nothing.
            Some(_) => {}
        }
    }
    Ok(Continue(()))
}
