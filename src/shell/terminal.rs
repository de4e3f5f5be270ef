//! What the terminal can do, and how to keep data from driving it.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use anstyle::Style;
use unicode_width::UnicodeWidthChar;

/// Whether standard output is a terminal.
pub static ATTACHED: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());

/// Whether both outputs go to a terminal that understands escape codes.
pub static CAPABLE: LazyLock<bool> = LazyLock::new(|| {
    *ATTACHED
        && io::stderr().is_terminal()
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
});

pub static COLOURED: LazyLock<bool> =
    LazyLock::new(|| *CAPABLE && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()));

/// The columns of the terminal, as it is now.
pub fn width() -> u16 {
    terminal_size::terminal_size().map_or(80, |(width, _)| width.0)
}

pub fn paint(style: Style, text: &str) -> Cow<'_, str> {
    if *COLOURED {
        format!("{style}{text}{style:#}").into()
    } else {
        text.into()
    }
}

/// Writes to standard output, at once.
pub fn write(bytes: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes)?;
    out.flush()
}

/// Writes to standard error. If that fails there is nowhere left to say so.
pub fn complain(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}

/// Whether a character moves the cursor, starts an escape code or reorders the text around it.
pub fn is_unruly(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out unruly characters, in JSON's notation so that JSON stays valid.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unruly) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\r' => shown += "\\r",
            c if is_unruly(c) => shown += &format!("\\u{:04x}", u32::from(c)),
            c => shown.push(c),
        }
    }
    shown.into()
}

/// As [`visible`], for text that has to stay on its line.
pub fn one_line(text: &str) -> String {
    visible(text).replace('\n', "\\n").replace('\t', " ")
}

/// The longest start of `text` that fits in `columns`.
pub fn clip(text: &str, columns: usize) -> &str {
    let mut used = 0;
    let overflow = text.char_indices().find(|(_, c)| {
        used += c.width().unwrap_or(1);
        used > columns
    });
    overflow.map_or(text, |(at, _)| &text[..at])
}

/// "1 row", "2 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Whether the reader of the output has gone, as `head` does when it has enough.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref()
        .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}
