//! Errors and warnings, on standard error.

use std::ops::Range;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use indexmap::IndexMap;
use shoal::{Error, ScriptStatement};
use unicode_width::UnicodeWidthStr;

use super::terminal::{clip, complain, counted, one_line, paint};

const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default();
/// The columns of an excerpt on each side of the caret: a dump's line can hold megabytes.
const CONTEXT: usize = 35;
const WARNINGS_SHOWN: usize = 10;
const NOT_SUPPORTED: u16 = 1235;

/// Where a statement came from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Prompt,
    Stream,
    File(&'a Path),
}

/// An error of the engine's, with an excerpt that points at its place.
pub fn print_error(error: &Error, statement: &ScriptStatement, origin: Origin) {
    let label = format!("ERROR {} ({})", error.code(), error.sqlstate());
    let (line, excerpt) =
        error.span().map_or((statement.line, String::new()), |span| excerpt(statement, span));
    complain(
        &(headline(&label, error.message(), statement.line, origin) + &file_line(origin, line) + &excerpt),
    );
}

/// An error in a client command or in the script's text, which has no code.
pub fn print_script_error(error: &anyhow::Error, line: usize, origin: Origin) {
    complain(&(headline("ERROR", &format!("{error:#}"), line, origin) + &file_line(origin, line)));
}

/// An error that belongs to no line of a script.
pub fn print_failure(error: &anyhow::Error) {
    let label = if error.is::<Error>() { "" } else { "ERROR: " };
    complain(&format!("{label}{}\n", one_line(&format!("{error:#}"))));
}

pub fn print_warnings(warnings: &[Error]) {
    for warning in warnings.iter().take(WARNINGS_SHOWN) {
        let label = format!("Warning (Code {})", warning.code());
        complain(&format!("{}: {}\n", paint(WARNING, &label), one_line(warning.message())));
    }
    if warnings.len() > WARNINGS_SHOWN {
        complain(&format!("... and {} more; SHOW WARNINGS lists them\n", warnings.len() - WARNINGS_SHOWN));
    }
}

/// What a batch asked for that was accepted but has no effect, counted by message.
#[derive(Default)]
pub struct Unhonoured(IndexMap<String, u64>);

impl Unhonoured {
    pub fn note(&mut self, warnings: &[Error]) {
        for warning in warnings.iter().filter(|warning| warning.code() == NOT_SUPPORTED) {
            *self.0.entry(warning.message().to_owned()).or_default() += 1;
        }
    }

    pub fn print(&self) {
        if self.0.is_empty() {
            return;
        }
        complain(&format!("{}: accepted but not honoured:\n", paint(WARNING, "Warning")));
        for (message, &count) in self.0.iter().take(WARNINGS_SHOWN) {
            complain(&format!("  {} ({})\n", one_line(message), counted(count, "time")));
        }
        if self.0.len() > WARNINGS_SHOWN {
            complain(&format!("  ... and {} more; use --show-warnings\n", self.0.len() - WARNINGS_SHOWN));
        }
    }
}

fn headline(label: &str, message: &str, line: usize, origin: Origin) -> String {
    let place = if matches!(origin, Origin::Prompt) { String::new() } else { format!(" at line {line}") };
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
    let source = format!("{gutter} | {lead}{}{}", one_line(right), ellipsis(right, after));
    let pointer =
        format!("{} | {}{}", " ".repeat(gutter.len()), " ".repeat(lead.width()), paint(ERROR, &carets));
    (number, format!("{source}\n{pointer}\n"))
}
