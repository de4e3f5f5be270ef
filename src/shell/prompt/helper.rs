//! Answers the line editor's questions about the text being typed: whether Enter should run it,
//! what Tab offers, and how to colour it.

use std::borrow::Cow;
use std::io;

use anstyle::{AnsiColor, Style};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};
use shoal::Script;

use super::complete::{Completion, complete};
use super::words;
use crate::shell::lookup::Lookup;
use crate::shell::terminal::paint;
use crate::shell::token::{self, Token, TokenKind};

/// A longer entry is not coloured, since the colouring is redone at every key.
const MAX_HIGHLIGHT_BYTES: usize = 16 << 10;

/// The editor's helper for one entry.
pub struct SqlHelper<'a> {
    pub lookup: Lookup<'a>,
    /// The current database, or the empty string if there is none.
    pub database: String,
    /// An empty script that carries the DELIMITER in force.
    pub previous: Script<io::Empty>,
}

impl Helper for SqlHelper<'_> {}

/// The editor requires this trait, but the prompt suggests nothing until Tab is pressed.
impl Hinter for SqlHelper<'_> {
    type Hint = String;
}

impl Validator for SqlHelper<'_> {
    /// Enter runs the entry if its last statement has a terminator, and otherwise starts a new
    /// line.
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let mut script = self.previous.followed_by(context.input().as_bytes());
        // The script knows whether it is unfinished only once it has been read to its end.
        while script.next().is_some() {}
        if script.is_unfinished() {
            Ok(ValidationResult::Incomplete)
        } else {
            Ok(ValidationResult::Valid(None))
        }
    }
}

impl Completer for SqlHelper<'_> {
    type Candidate = Pair;

    fn complete(
        &self,
        entry: &str,
        cursor: usize,
        _context: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        match complete(entry, cursor, &self.lookup, &self.database) {
            Completion::Path => FilenameCompleter::new().complete_path(entry, cursor),
            Completion::Words { start, words } => {
                let candidates = words.into_iter().map(|word| Pair {
                    display: word.clone(),
                    replacement: word,
                });
                Ok((start, candidates.collect()))
            }
        }
    }
}

impl Highlighter for SqlHelper<'_> {
    fn highlight<'e>(&self, entry: &'e str, _cursor: usize) -> Cow<'e, str> {
        if entry.len() > MAX_HIGHLIGHT_BYTES {
            return entry.into();
        }
        let mut painted = String::new();
        for token in token::split(entry) {
            painted += &paint(style_of(&token), token.text);
        }
        painted.into()
    }

    /// Tells the editor whether to colour the entry again after a key.
    fn highlight_char(&self, entry: &str, _cursor: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor && entry.len() <= MAX_HIGHLIGHT_BYTES
    }
}

fn style_of(token: &Token) -> Style {
    match token.kind {
        TokenKind::Word if words::is_keyword(token.text) => AnsiColor::Blue.on_default().bold(),
        TokenKind::String => AnsiColor::Green.on_default(),
        TokenKind::Number => AnsiColor::Magenta.on_default(),
        TokenKind::Variable | TokenKind::Hint => AnsiColor::Cyan.on_default(),
        TokenKind::Comment => Style::new().dimmed(),
        _ => Style::new(),
    }
}
