//! Errors and warnings, on standard error.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use indexmap::IndexMap;
use shoal::ScriptStatement;
use unicode_width::UnicodeWidthStr;

use super::backend::SqlError;
use super::terminal::{clip, complain, counted, one_line, paint};
use super::token;

const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default();
/// The columns of an excerpt on each side of the caret: a dump's line can hold megabytes.
const CONTEXT: usize = 32;
const WARNINGS_SHOWN: usize = 10;

/// Where a statement came from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Prompt,
    Stream,
    File(&'a Path),
}

/// Marks an error as a mistake in the command line, which has an exit status of its own.
#[derive(Debug)]
pub struct WrongCall(pub anyhow::Error);

impl WrongCall {
    pub fn wrap(error: anyhow::Error) -> anyhow::Error {
        anyhow::Error::msg(Self(error))
    }
}

impl fmt::Display for WrongCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A statement's error, with an excerpt that points at its place.
pub fn print_error(error: &SqlError, statement: &ScriptStatement, origin: Origin) {
    let label = format!("ERROR {} ({})", error.code, error.sqlstate);
    // The excerpt quotes the statement, and so does a syntax error.
    let (message, span) = match token::may_hold_password(&statement.text) {
        true if error.code == SqlError::SYNTAX => ("You have an error in your SQL syntax", None),
        true => (error.message.as_str(), None),
        false => (error.message.as_str(), error.span.clone()),
    };
    let (line, excerpt) = span.map_or((statement.line, String::new()), |span| {
        excerpt(statement, span)
    });
    complain(
        &(headline(&label, message, statement.line, origin) + &file_line(origin, line) + &excerpt),
    );
}

/// An error in a client command or in the script's text, which has no code.
pub fn print_script_error(error: &anyhow::Error, line: usize, origin: Origin) {
    complain(&(headline("ERROR", &format!("{error:#}"), line, origin) + &file_line(origin, line)));
}

/// An error that belongs to no line of a script.
pub fn print_failure(error: &anyhow::Error) {
    let (label, message) = match error.downcast_ref::<SqlError>() {
        Some(cause) => {
            let contexts = error.chain().take_while(|link| !link.is::<SqlError>());
            let message: String = contexts.map(|context| format!("{context}: ")).collect();
            (
                format!("ERROR {} ({})", cause.code, cause.sqlstate),
                message + &cause.message,
            )
        }
        None => ("ERROR".into(), format!("{error:#}")),
    };
    complain(&headline(&label, &message, 0, Origin::Prompt));
}

/// A warning of the shell's own.
pub fn warn(message: &str) {
    complain(&format!(
        "{}: {}\n",
        paint(WARNING, "Warning"),
        one_line(message)
    ));
}

pub fn print_warnings(warnings: &[SqlError]) {
    for warning in warnings.iter().take(WARNINGS_SHOWN) {
        let label = format!("Warning (Code {})", warning.code);
        complain(&format!(
            "{}: {}\n",
            paint(WARNING, &label),
            one_line(&warning.message)
        ));
    }
    if warnings.len() > WARNINGS_SHOWN {
        complain(&format!(
            "... and {} more; SHOW WARNINGS lists them\n",
            warnings.len() - WARNINGS_SHOWN
        ));
    }
}

/// What a batch asked for that was accepted but has no effect, counted by message.
#[derive(Default)]
pub struct Unhonoured(IndexMap<String, u64>);

impl Unhonoured {
    pub fn note(&mut self, warnings: &[SqlError]) {
        for warning in warnings
            .iter()
            .filter(|warning| warning.code == SqlError::NOT_SUPPORTED)
        {
            *self.0.entry(warning.message.clone()).or_default() += 1;
        }
    }

    pub fn print(&self) {
        if self.0.is_empty() {
            return;
        }
        warn("accepted but not honoured:");
        for (message, &count) in self.0.iter().take(WARNINGS_SHOWN) {
            complain(&format!(
                "  {} ({})\n",
                one_line(message),
                counted(count, "time")
            ));
        }
        if self.0.len() > WARNINGS_SHOWN {
            complain(&format!(
                "  ... and {} more; use --show-warnings\n",
                self.0.len() - WARNINGS_SHOWN
            ));
        }
    }
}

fn headline(label: &str, message: &str, line: usize, origin: Origin) -> String {
    let place = if matches!(origin, Origin::Prompt) {
        String::new()
    } else {
        format!(" at line {line}")
    };
    format!("{}{place}: {}\n", paint(ERROR, label), one_line(message))
}

fn file_line(origin: Origin, line: usize) -> String {
    match origin {
        Origin::File(path) => format!("  --> {}:{line}\n", one_line(&path.to_string_lossy())),
        Origin::Prompt | Origin::Stream => String::new(),
    }
}

/// The number of the line where `span` starts, and that line with carets under the span.
fn excerpt(statement: &ScriptStatement, span: Range<usize>) -> (usize, String) {
    let text = &statement.text;
    let (head, tail) = text.split_at(text.floor_char_boundary(span.start));
    let number = statement.line + head.matches('\n').count();
    let before = head.rsplit('\n').next().unwrap_or_default();
    let after = tail.split('\n').next().unwrap_or_default();

    let backwards: String = before.chars().rev().take(2 * CONTEXT).collect();
    let room = CONTEXT.max((2 * CONTEXT).saturating_sub(clip(after, CONTEXT).width()));
    let left = &before[before.len() - clip(&backwards, room).len()..];
    let right = clip(after, (2 * CONTEXT).saturating_sub(left.width()));
    let marked = &right[..right.floor_char_boundary(span.len())];

    let ellipsis = |part: &str, whole: &str| if part.len() < whole.len() { "..." } else { "" };
    let lead = format!("{}{}", ellipsis(left, before), one_line(left));
    let carets = "^".repeat(one_line(marked).width().max(1));
    let gutter = format!("{number:>4}");
    let source = format!(
        "{gutter} | {lead}{}{}",
        one_line(right),
        ellipsis(right, after)
    );
    let pointer = format!(
        "{} | {}{}",
        " ".repeat(gutter.len()),
        " ".repeat(lead.width()),
        paint(ERROR, &carets)
    );
    (number, format!("{source}\n{pointer}\n"))
}
