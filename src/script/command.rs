//! The lines of a script that speak to the client, such as `source FILE` and `DELIMITER $$`.

use std::io;

use super::bad_statement;

/// The most bytes in a delimiter.
pub const DELIMITER_LIMIT: usize = 16;

/// A line that speaks to the client, and is not SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScriptCommand<'a> {
    /// `source FILE`, `\. FILE`
    Source(&'a str),
    /// `format NAME`, `\T NAME`
    Format(&'a str),
    /// `maxrows N`
    MaxRows(&'a str),
    /// `help TOPIC`, `\h TOPIC`, `\? TOPIC`, `? TOPIC`
    Help(&'a str),
    /// `status`, `\s`
    Status,
    /// `quit`, `exit`, `\q`
    Quit,
}

impl<'a> ScriptCommand<'a> {
    /// Reads a statement's text as a command, if its first word names one.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let (word, argument) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        Self::named(word.as_bytes(), strip_quotes(argument.trim()))
    }

    /// Returns the command that `word` names, in any case.
    pub(super) fn named(word: &[u8], argument: &'a str) -> Option<Self> {
        let commands: [(&[&str], Self); 6] = [
            (&["source", "\\."], Self::Source(argument)),
            (&["format", "\\T"], Self::Format(argument)),
            (&["maxrows"], Self::MaxRows(argument)),
            (&["help", "\\h", "\\?", "?"], Self::Help(argument)),
            (&["status", "\\s"], Self::Status),
            (&["quit", "exit", "\\q"], Self::Quit),
        ];
        commands
            .into_iter()
            .find(|(names, _)| is_one_of(word, names))
            .map(|(_, command)| command)
    }
}

/// Whether `word` is one of `names`, in any case.
pub fn is_one_of(word: &[u8], names: &[&str]) -> bool {
    names
        .iter()
        .any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
}

/// Reads the new delimiter from what follows the word `DELIMITER` on its line.
pub fn parse_delimiter(argument: &[u8]) -> io::Result<String> {
    let first_word = str::from_utf8(argument)
        .ok()
        .and_then(|text| text.split_whitespace().next());
    match first_word.map(strip_quotes) {
        Some(word) if (1..=DELIMITER_LIMIT).contains(&word.len()) && !word.contains('\\') => {
            Ok(word.to_owned())
        }
        _ => Err(bad_statement(&format!(
            "DELIMITER takes 1 to {DELIMITER_LIMIT} bytes with no backslash"
        ))),
    }
}

/// Removes a pair of quotation marks around a command's argument, which has no escapes.
fn strip_quotes(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    ['\'', '"', '`']
        .into_iter()
        .find_map(inside)
        .unwrap_or(text)
}
