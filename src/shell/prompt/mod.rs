//! The interactive prompt, which is built on the rustyline line editor.
//!
//! This file has the loop that reads and runs entries. An entry is what the user submits with
//! Enter, and may hold several lines and several statements.
//!
//! | File | Job |
//! |---|---|
//! | `helper.rs` | answers the editor: whether an entry is complete, its colours, and its completions |
//! | `complete.rs` | works out what Tab offers |
//! | `words.rs` | lists the keywords |
//! | `history.rs` | keeps the history file |

mod complete;
mod helper;
mod history;
mod words;

use std::io;
use std::ops::ControlFlow::{Break, Continue};

use anstyle::Style;
use anyhow::Result;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};
use shoal::Script;

use super::backend::Backend;
use super::client::{Client, Stop};
use super::lookup::Lookup;
use super::terminal::{one_line, paint, write_stderr, write_stdout};
use helper::SqlHelper;
use history::HistoryFile;

const MAX_HISTORY_ENTRIES: usize = 10_000;

type SqlEditor<'a> = Editor<SqlHelper<'a>, FileHistory>;

/// Reads and runs entries until the user leaves.
pub fn run(client: &mut Client, backend: &Backend) -> Result<()> {
    let mut editor = new_editor()?;
    let mut history = HistoryFile::load(&mut editor);
    write_stdout(greeting(backend).as_bytes())?;

    // Each entry is a script of its own. This empty one carries the DELIMITER from each to the
    // next.
    let mut previous = Script::new(io::empty());
    loop {
        // The helper is new for each entry, so that completion sees the latest tables.
        let database = client.current_database();
        editor.set_helper(Some(SqlHelper {
            lookup: Lookup::new(backend),
            database: database.unwrap_or_default().to_owned(),
            previous: previous.followed_by(io::empty()),
        }));
        let Some(entry) = read_entry(&mut editor, &prompt_text(backend, database))? else {
            break;
        };
        history.add(&mut editor, entry.trim())?;

        // A failed statement ends only its own entry.
        let mut script = previous.followed_by(entry.as_bytes());
        match client.run_entry(&mut script)? {
            Break(Stop::Quit) => break,
            Break(Stop::Disconnected) => return Ok(()),
            Break(Stop::Failed) | Continue(()) => {}
        }
        previous = script.followed_by(io::empty());
    }
    write_stdout(b"Bye\n")?;
    Ok(())
}

fn new_editor<'a>() -> rustyline::Result<SqlEditor<'a>> {
    let config = Config::builder()
        .max_history_size(MAX_HISTORY_ENTRIES)?
        .completion_type(CompletionType::List)
        .completion_show_all_if_ambiguous(true)
        .build();
    let history = FileHistory::with_config(&config);
    Editor::with_history(config, history)
}

/// Reads one entry, which is empty if it was dropped. Returns `None` at the end of the input
/// (Ctrl-D).
fn read_entry(editor: &mut SqlEditor, prompt: &str) -> rustyline::Result<Option<String>> {
    let styled_prompt = paint(Style::new().bold(), prompt);
    match editor.readline(&(prompt, styled_prompt)) {
        Ok(entry) => Ok(Some(entry)),
        Err(ReadlineError::Eof) => Ok(None),
        Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
        Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
            write_stderr("ERROR: The terminal sent text that is not UTF-8\n");
            Ok(Some(String::new()))
        }
        Err(error) => Err(error),
    }
}

fn prompt_text(backend: &Backend, database: Option<&str>) -> String {
    // The prompts differ, so that nobody takes a real server for a place to experiment.
    let name = match backend {
        Backend::Local(_) => "shoal",
        Backend::Remote(_) => "remote",
    };
    format!("{name} [{}]> ", one_line(database.unwrap_or("(none)")))
}

fn greeting(backend: &Backend) -> String {
    let sentence = match backend {
        Backend::Local(_) => "Type `help` for help, or `CALL dbgen(0.01);` for sample data".into(),
        Backend::Remote(address) => format!("Connected to {}", one_line(&address.to_string())),
    };
    format!("shoal {}. {sentence}.\n", env!("CARGO_PKG_VERSION"))
}
