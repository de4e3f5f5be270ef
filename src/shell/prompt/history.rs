//! Keeps the prompt's history in a file, so that it lasts from one run to the next.

use std::env;
use std::path::PathBuf;

use rustyline::error::ReadlineError;

use super::SqlEditor;
use crate::shell::terminal::write_stderr;
use crate::shell::token;

pub struct HistoryFile {
    /// This is `None` if history is not being saved, by the user's choice or after a failure.
    path: Option<PathBuf>,
}

impl HistoryFile {
    /// Finds the file, and loads its entries into the editor.
    pub fn load(editor: &mut SqlEditor) -> Self {
        let mut history = Self {
            path: history_path(),
        };
        if let Some(path) = &history.path
            && path.exists()
            && let Err(error) = editor.load_history(path)
        {
            history.stop_saving(&error);
        }
        history
    }

    /// Adds an entry to the editor's history, unless it may hold a password. The entry is saved at
    /// once, so that it outlives a shell that is killed.
    pub fn add(&mut self, editor: &mut SqlEditor, entry: &str) -> rustyline::Result<()> {
        if token::may_hold_password(entry) {
            return Ok(());
        }
        // The editor declines an empty entry, and a repeat of the latest one.
        let was_added = editor.add_history_entry(entry)?;
        if was_added
            && let Some(path) = &self.path
            && let Err(error) = editor.append_history(path)
        {
            self.stop_saving(&error);
        }
        Ok(())
    }

    /// Warns about a failure, after which the prompt goes on without the file.
    fn stop_saving(&mut self, error: &ReadlineError) {
        if let Some(path) = self.path.take() {
            write_stderr(&format!(
                "Warning: history is not saved in {path:?}: {error}\n"
            ));
        }
    }
}

/// Returns `SHOAL_HISTORY` if it is set, and otherwise `~/.shoal_history`. An empty `SHOAL_HISTORY`
/// turns the file off.
fn history_path() -> Option<PathBuf> {
    match env::var_os("SHOAL_HISTORY") {
        Some(path) if path.is_empty() => None,
        Some(path) => Some(path.into()),
        None => Some(env::home_dir()?.join(".shoal_history")),
    }
}
