//! The prompt: line editing, history, completion and highlighting.

mod complete;
mod words;

use std::borrow::Cow;
use std::io;
use std::ops::ControlFlow::Break;
use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Editor, Helper};
use shoal::Script;

use super::backend::Backend;
use super::client::{Client, Stop};
use super::diagnostic::Origin;
use super::lookup::Lookup;
use super::terminal::{self, complain, one_line, paint};
use super::token::{self, Kind};
use complete::Completion;

const HISTORY_ENTRIES: usize = 10_000;
/// Longer input is not coloured, since that is redone at every key.
const HIGHLIGHT_LIMIT: usize = 16 << 10;

/// Reads and runs statements until the user leaves.
pub fn run(client: &mut Client, backend: &Backend) -> Result<()> {
    let config = Config::builder()
        .max_history_size(HISTORY_ENTRIES)?
        .completion_type(CompletionType::List)
        .completion_show_all_if_ambiguous(true)
        .build();
    let mut editor = Editor::with_history(config.clone(), FileHistory::with_config(&config))?;
    let mut history = History::load(&mut editor);
    let mut earlier = Script::new(io::empty());
    terminal::write(greeting(backend).as_bytes())?;
    // What is typed for a real server must not look like an experiment.
    let name = if matches!(backend, Backend::Local(_)) {
        "shoal"
    } else {
        "remote"
    };
    loop {
        let database = client.current_database();
        let prompt = format!("{name} [{}]> ", one_line(database.unwrap_or("(none)")));
        editor.set_helper(Some(Assistant {
            lookup: Lookup::new(backend),
            database: database.unwrap_or_default().to_owned(),
            earlier: earlier.followed_by(io::empty()),
        }));
        let entry = match editor.readline(&(&prompt, paint(Style::new().bold(), &prompt))) {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                complain("ERROR: The terminal sent text that is not UTF-8\n");
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        history.add(&mut editor, entry.trim())?;
        let mut script = earlier.followed_by(entry.as_bytes());
        match client.run_script(&mut script, Origin::Prompt)? {
            Break(Stop::Quit) => break,
            Break(Stop::Disconnected) => return Ok(()),
            _ => {}
        }
        earlier = script.followed_by(io::empty());
    }
    Ok(terminal::write(b"Bye\n")?)
}

fn greeting(backend: &Backend) -> String {
    let advice = match backend {
        Backend::Local(_) => "Type `help` for help, or `CALL dbgen(0.01);` for sample data".into(),
        Backend::Remote(address) => format!("Connected to {}", one_line(&address.to_string())),
    };
    format!("shoal {}. {advice}.\n", env!("CARGO_PKG_VERSION"))
}

/// The history file. After a failure the prompt goes on without it.
struct History(Option<PathBuf>);

impl History {
    fn load(editor: &mut Editor<Assistant, FileHistory>) -> Self {
        let named = std::env::var_os("SHOAL_HISTORY").map(PathBuf::from);
        let path = named.or_else(|| Some(std::env::home_dir()?.join(".shoal_history")));
        let mut history = Self(path.filter(|path| !path.as_os_str().is_empty()));
        history.attempt(|path| {
            if path.exists() {
                editor.load_history(path)
            } else {
                Ok(())
            }
        });
        history
    }

    /// Saves at once, so that an entry outlives a shell that is killed.
    fn add(&mut self, editor: &mut Editor<Assistant, FileHistory>, entry: &str) -> Result<()> {
        if !token::may_hold_password(entry) && editor.add_history_entry(entry)? {
            self.attempt(|path| editor.append_history(path));
        }
        Ok(())
    }

    fn attempt(&mut self, action: impl FnOnce(&PathBuf) -> rustyline::Result<()>) {
        if let Some(path) = self.0.take() {
            match action(&path) {
                Ok(()) => self.0 = Some(path),
                Err(error) => complain(&format!(
                    "Warning: history is not saved in {path:?}: {error}\n"
                )),
            }
        }
    }
}

/// What the line editor asks about the text being typed.
struct Assistant<'a> {
    lookup: Lookup<'a>,
    database: String,
    /// Carries the delimiter in force.
    earlier: Script<io::Empty>,
}

impl Helper for Assistant<'_> {}

impl Hinter for Assistant<'_> {
    type Hint = String;
}

impl Validator for Assistant<'_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let mut script = self.earlier.followed_by(context.input().as_bytes());
        script.by_ref().for_each(drop);
        Ok(if script.is_unfinished() {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}

impl Completer for Assistant<'_> {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        match complete::complete(line, cursor, &self.lookup, &self.database) {
            Completion::Path => FilenameCompleter::new().complete_path(line, cursor),
            Completion::Words { start, words } => Ok((
                start,
                words
                    .into_iter()
                    .map(|word| Pair {
                        display: word.clone(),
                        replacement: word,
                    })
                    .collect(),
            )),
        }
    }
}

impl Highlighter for Assistant<'_> {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        if line.len() > HIGHLIGHT_LIMIT {
            return line.into();
        }
        let painted = token::split(line).map(|token| {
            let style = match token.kind {
                Kind::Word if words::is_keyword(token.text) => AnsiColor::Blue.on_default().bold(),
                Kind::String => AnsiColor::Green.on_default(),
                Kind::Number => AnsiColor::Magenta.on_default(),
                Kind::Variable | Kind::Hint => AnsiColor::Cyan.on_default(),
                Kind::Comment => Style::new().dimmed(),
                _ => Style::new(),
            };
            paint(style, token.text)
        });
        painted.collect::<String>().into()
    }

    fn highlight_char(&self, line: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor && line.len() <= HIGHLIGHT_LIMIT
    }
}
