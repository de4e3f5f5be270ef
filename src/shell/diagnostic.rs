//! Prints errors and warnings on standard error.
//!
//! An error in a script has a headline in the `mysql` client's style, then the file, then an
//! excerpt:
//!
//! ```text
//! ERROR 1146 (42S02) at line 3: Table 'test.missing' doesn't exist
//!   --> report.sql:4
//!    4 | FROM missing
//!      |      ^^^^^^^
//! ```

use std::fmt;
use std::ops::Range;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use indexmap::{IndexMap, IndexSet};
use shoal::ScriptStatement;
use unicode_width::UnicodeWidthStr;

use super::backend::{SqlError, StatementOutcome};
use super::terminal::{clip, counted, one_line, paint, write_stderr};
use super::token;

const ERROR_STYLE: Style = AnsiColor::Red.on_default().bold();
const WARNING_STYLE: Style = AnsiColor::Yellow.on_default();
/// The most terminal columns of a line that an excerpt quotes. A dump's line can hold megabytes.
const EXCERPT_WIDTH: usize = 64;
/// The most warnings that are listed together. The rest are only counted.
const MAX_WARNINGS_SHOWN: usize = 10;

/// The warnings that say that a value was changed or cut: it was NULL, out of range, truncated, not
/// valid, not of the column's type, or too long.
const CHANGED_VALUE_CODES: [u16; 6] = [1048, 1264, 1265, 1292, 1366, 1406];

/// Where a statement came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin<'a> {
    Prompt,
    /// Standard input.
    Stream,
    /// The text of `-e`.
    Argument,
    File(&'a Path),
}

/// A line of some input, counted from 1.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    pub origin: Origin<'a>,
    pub line: usize,
}

impl Location<'_> {
    /// Returns ` at line 3` for a headline, or nothing at the prompt.
    fn at_line(self) -> String {
        match self.origin {
            Origin::Prompt => String::new(),
            Origin::Stream | Origin::Argument | Origin::File(_) => {
                format!(" at line {}", self.line)
            }
        }
    }

    /// Returns the line `--> report.sql:4`, or nothing if the input is not a file.
    fn file_line(self) -> String {
        let Origin::File(path) = self.origin else {
            return String::new();
        };
        format!(
            "  --> {}:{}\n",
            one_line(&path.to_string_lossy()),
            self.line
        )
    }
}

/// Marks an error as a mistake in the command line, which has an exit status of its own.
#[derive(Debug)]
pub struct UsageError(pub anyhow::Error);

impl UsageError {
    pub fn wrap(error: anyhow::Error) -> anyhow::Error {
        anyhow::Error::msg(Self(error))
    }
}

impl fmt::Display for UsageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Prints a SQL statement's error, with an excerpt that points at the mistake if its place is
/// known.
pub fn print_statement_error(error: &SqlError, statement: &ScriptStatement, origin: Origin) {
    // An excerpt quotes the statement, and so does the message of a syntax error. Neither may show
    // a password.
    let may_hold_password = token::may_hold_password(&statement.text);
    let message = if may_hold_password && error.code == SqlError::SYNTAX {
        "You have an error in your SQL syntax"
    } else {
        &error.message
    };

    // The headline gives the statement's first line. What follows gives the line of the mistake.
    let line = statement.line;
    let start = Location { origin, line };
    let mut text = headline(&error_label(error), &start.at_line(), message);
    if let Some(span) = &error.span
        && !may_hold_password
    {
        let Excerpt { line, lines_shown } = Excerpt::new(statement, span);
        text += &Location { origin, line }.file_line();
        text += &lines_shown;
    } else {
        text += &start.file_line();
    }
    write_stderr(&text);
}

/// Prints an error in a client command or in a script's text. Such an error has no code.
pub fn print_script_error(error: &anyhow::Error, location: Location) {
    let headline = headline("ERROR", &location.at_line(), &format!("{error:#}"));
    write_stderr(&(headline + &location.file_line()));
}

/// Prints an error that belongs to no line of a script.
pub fn print_failure(error: &anyhow::Error) {
    let Some(cause) = error.downcast_ref::<SqlError>() else {
        write_stderr(&headline("ERROR", "", &format!("{error:#}")));
        return;
    };

    // The code goes in front of the contexts, as in
    // `ERROR 2013 (HY000): Cannot copy 't': Lost ...`.
    let mut message = String::new();
    for context in error.chain().take_while(|link| !link.is::<SqlError>()) {
        message += &format!("{context}: ");
    }
    message += &cause.message;
    write_stderr(&headline(&error_label(cause), "", &message));
}

fn error_label(error: &SqlError) -> String {
    format!("ERROR {} ({})", error.code, error.sqlstate)
}

fn headline(label: &str, place: &str, message: &str) -> String {
    let label = paint(ERROR_STYLE, label);
    format!("{label}{place}: {}\n", one_line(message))
}

/// Prints a warning that comes from the shell itself, and so has no code.
pub fn warn(message: &str) {
    print_warning("Warning", message);
}

/// Prints a statement's warnings.
pub fn print_warnings(warnings: &[SqlError]) {
    for warning in warnings.iter().take(MAX_WARNINGS_SHOWN) {
        let label = format!("Warning (Code {})", warning.code);
        print_warning(&label, &warning.message);
    }
    let hidden = warnings.len().saturating_sub(MAX_WARNINGS_SHOWN);
    if hidden > 0 {
        write_stderr(&format!(
            "... and {hidden} more; SHOW WARNINGS lists them\n"
        ));
    }
}

fn print_warning(label: &str, message: &str) {
    let label = paint(WARNING_STYLE, label);
    write_stderr(&format!("{label}: {}\n", one_line(message)));
}

/// A tally of the warnings that a batch does not show one by one: features that were accepted but
/// have no effect, such as foreign keys, features that OceanBase would refuse, and values that were
/// changed or cut. A dump may have many of each, so they are printed once, at the end.
#[derive(Default)]
pub struct ClosingSummary {
    ignored: Tally,
    refused_by_oceanbase: Tally,
    changed_values: u64,
    /// The warning about the first of those values, with its statement's line.
    first_change: Option<String>,
    /// The warnings that a file was not read whole, or may have been misread.
    about_files: IndexSet<String>,
}

impl ClosingSummary {
    /// Counts what happened in the statement that starts at `line`.
    pub fn add(&mut self, outcome: &StatementOutcome, line: usize) {
        for warning in &outcome.warnings {
            if warning.code == SqlError::NOT_SUPPORTED {
                self.ignored.add(&warning.message);
            } else if warning.code == SqlError::REFUSED_BY_OCEANBASE {
                self.refused_by_oceanbase.add(&warning.message);
            } else if outcome.changed_values > 0
                && self.first_change.is_none()
                && CHANGED_VALUE_CODES.contains(&warning.code)
            {
                self.first_change = Some(format!("at line {line}: {}", warning.message));
            }
        }
        self.changed_values += outcome.changed_values;

        let warnings = outcome.warnings.iter();
        let about_files = warnings.filter(|warning| warning.code == SqlError::FILE_READ);
        self.about_files
            .extend(about_files.map(|warning| warning.message.clone()));
    }

    pub fn print(&self) {
        self.ignored.print("some features have no effect in shoal:");
        self.refused_by_oceanbase
            .print("some statements ran here, but would fail on OceanBase:");
        if self.changed_values > 0 {
            let values = counted(self.changed_values, "value");
            warn(&format!(
                "{values} had to be changed or cut; use --show-warnings to see which"
            ));
        }
        if let Some(first) = &self.first_change {
            write_stderr(&format!("  The first was {}\n", one_line(first)));
        }
        for message in &self.about_files {
            warn(&one_line(message));
        }
    }
}

/// How often each message was seen, in the order of first appearance.
#[derive(Default)]
struct Tally {
    counts: IndexMap<String, u64>,
}

impl Tally {
    fn add(&mut self, message: &str) {
        *self.counts.entry(message.into()).or_default() += 1;
    }

    /// Prints the messages under `heading`, unless there are none.
    fn print(&self, heading: &str) {
        if self.counts.is_empty() {
            return;
        }
        warn(heading);
        for (message, &count) in self.counts.iter().take(MAX_WARNINGS_SHOWN) {
            let times = counted(count, "time");
            write_stderr(&format!("  {} ({times})\n", one_line(message)));
        }
        let hidden = self.counts.len().saturating_sub(MAX_WARNINGS_SHOWN);
        if hidden > 0 {
            write_stderr(&format!("  ... and {hidden} more; use --show-warnings\n"));
        }
    }
}

/// The part of a statement that an error is about.
struct Excerpt {
    /// The line of the script on which the mistake starts.
    line: usize,
    /// That line, and under it a line of carets that mark the mistake.
    lines_shown: String,
}

impl Excerpt {
    /// Quotes the line where `span`, a range of the statement's bytes, starts.
    fn new(statement: &ScriptStatement, span: &Range<usize>) -> Self {
        // Find the line, and its text before and after the start of the span.
        let text = &statement.text;
        let (head, tail) = text.split_at(text.floor_char_boundary(span.start));
        let line = statement.line + head.matches('\n').count();
        let before = head.rsplit_once('\n').map_or(head, |(_, last)| last);
        let after = tail.split_once('\n').map_or(tail, |(first, _)| first);

        // Each side may use half of the width, and also whatever the other side does not need.
        let right_width = clip(after, EXCERPT_WIDTH / 2).width();
        let left_room = EXCERPT_WIDTH.saturating_sub(right_width);
        let left = excerpt_suffix(before, left_room.max(EXCERPT_WIDTH / 2));
        let right = clip(after, EXCERPT_WIDTH.saturating_sub(left.width()));
        let marked = &right[..right.floor_char_boundary(span.len())];

        // Quote the line, with `...` on each side where it was cut.
        let gutter = format!("{line:>4}");
        let left_shown = format!("{}{}", ellipsis_if_cut(left, before), one_line(left));
        let right_shown = format!("{}{}", one_line(right), ellipsis_if_cut(right, after));
        let mut lines_shown = format!("{gutter} | {left_shown}{right_shown}\n");

        // Put the carets under the span. They go by display width, since some characters are wide.
        let blank_gutter = " ".repeat(gutter.len());
        let indent = " ".repeat(left_shown.width());
        let carets = "^".repeat(one_line(marked).width().max(1));
        lines_shown += &format!("{blank_gutter} | {indent}{}\n", paint(ERROR_STYLE, &carets));
        Self { line, lines_shown }
    }
}

/// Returns the end of `text` that fits in `max_width` columns and has at most [`EXCERPT_WIDTH`]
/// characters.
fn excerpt_suffix(text: &str, max_width: usize) -> &str {
    let reversed: String = text.chars().rev().take(EXCERPT_WIDTH).collect();
    let length = clip(&reversed, max_width).len();
    &text[text.len() - length..]
}

fn ellipsis_if_cut(part: &str, whole: &str) -> &'static str {
    if part.len() < whole.len() { "..." } else { "" }
}
