//! Finds out what the terminal can do, and writes to it safely.
//!
//! A value, a name or a server's message may contain escape codes, which a terminal would obey. So
//! such text goes through [`escape_controls`] or [`one_line`] before a person sees it.

use std::borrow::Cow;
use std::env;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use anstyle::Style;
use unicode_width::UnicodeWidthChar;

/// The width that is assumed when there is no terminal to ask.
const DEFAULT_WIDTH: u16 = 80;

pub static STDOUT_IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());

/// Whether standard output and standard error both go to a terminal that understands escape codes.
pub static SUPPORTS_ESCAPE_CODES: LazyLock<bool> = LazyLock::new(|| {
    let is_dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
    *STDOUT_IS_TERMINAL && io::stderr().is_terminal() && !is_dumb
});

pub static USES_COLOUR: LazyLock<bool> = LazyLock::new(|| {
    let is_turned_off = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    *SUPPORTS_ESCAPE_CODES && !is_turned_off
});

/// Returns the terminal's current width in columns.
pub fn width() -> u16 {
    match terminal_size::terminal_size() {
        Some((width, _)) => width.0,
        None => DEFAULT_WIDTH,
    }
}

/// Wraps `text` in the escape codes for `style`, if colour is in use.
pub fn paint(style: Style, text: &str) -> Cow<'_, str> {
    if *USES_COLOUR {
        format!("{style}{text}{style:#}").into()
    } else {
        text.into()
    }
}

/// Writes to standard output, and flushes it.
pub fn write_stdout(bytes: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes)?;
    out.flush()
}

/// Writes to standard error. A failure is ignored, since there is nowhere left to report it.
pub fn write_stderr(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}

/// Prints text that is meant for people, with its control characters escaped.
pub fn print_escaped(text: &str) -> io::Result<()> {
    write_stdout(escape_controls(text).as_bytes())
}

/// Prints text that has to be exact in a file or a pipe. It is escaped only for a terminal.
pub fn print_exact(text: &str) -> io::Result<()> {
    if *STDOUT_IS_TERMINAL {
        print_escaped(text)
    } else {
        write_stdout(text.as_bytes())
    }
}

/// Whether a character can move the cursor, start an escape code or reorder the text around it.
/// Newlines and tabs do not count.
pub fn is_terminal_control(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || is_bidirectional_control(c)
}

/// Whether a character is one of Unicode's bidirectional embeddings, overrides and isolates.
fn is_bidirectional_control(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out each character that could control a terminal, as in `\u001b`. The notation is JSON's,
/// so that JSON stays valid.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(is_terminal_control) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c == '\r' {
            escaped += "\\r";
        } else if is_terminal_control(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// Escapes text that has to stay on one line. Besides what [`escape_controls`] does, a newline
/// becomes `\n` and a tab becomes a space.
pub fn one_line(text: &str) -> String {
    escape_controls(text)
        .replace('\n', "\\n")
        .replace('\t', " ")
}

/// Returns the longest prefix of `text` that fits in `max_width` terminal columns.
pub fn clip(text: &str, max_width: usize) -> &str {
    let mut used = 0;
    for (offset, c) in text.char_indices() {
        used += c.width().unwrap_or(1);
        if used > max_width {
            return &text[..offset];
        }
    }
    text
}

/// Returns a count with its noun, as in "1 row" and "2 rows".
pub fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// Whether the error means that the reader of the output has gone, as `head` does when it has
/// enough.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let io_error = error.downcast_ref::<io::Error>();
    io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
