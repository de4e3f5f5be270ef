//! Follows PREPARE and EXECUTE, and puts values in the place of `?`.

use foldhash::HashMap;

use super::MAX_STATEMENT_BYTES;
use super::settings::Settings;
use super::tokens::{Token, split_list, text_of, tokens};
use crate::scanner::LexemeKind;

/// A connection's prepared statements may take this much memory. Any more are not followed.
const MAX_PREPARED_BYTES: usize = 4 << 20;

/// A connection's prepared statements, by their names in lower case.
#[derive(Default)]
pub struct Prepared {
    texts: HashMap<String, String>,
    bytes: usize,
}

impl Prepared {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Follows `PREPARE name FROM 'text'`, or `FROM @variable` if a string was assigned to that.
    pub fn prepare(&mut self, sql: &str, settings: &Settings) {
        let words: Vec<Token> = tokens(sql).collect();
        let [_, name, _, source @ ..] = &words[..] else {
            return;
        };
        let name = name.unquoted().to_lowercase();
        self.remove(&name);

        let source = text_of(sql, source);
        let source = settings.literal_of(source).unwrap_or(source);
        if !tokens(source).all(|token| token.is_string()) {
            return;
        }
        let text: String = tokens(source).map(|string| string.unquoted()).collect();
        let bytes = entry_bytes(&name, &text);
        if self.bytes + bytes <= MAX_PREPARED_BYTES {
            self.bytes += bytes;
            self.texts.insert(name, text);
        }
    }

    /// Follows `DEALLOCATE PREPARE name`.
    pub fn deallocate(&mut self, sql: &str) {
        if let Some(name) = tokens(sql).nth(2) {
            self.remove(&name.unquoted().to_lowercase());
        }
    }

    fn remove(&mut self, name: &str) {
        if let Some(text) = self.texts.remove(name) {
            self.bytes -= entry_bytes(name, &text);
        }
    }

    /// Returns the statement that `EXECUTE name USING @a, @b` runs, if its text is known.
    pub fn expand(&self, sql: &str, settings: &Settings) -> Option<String> {
        let mut rest = tokens(sql).skip(1);
        let text = self.texts.get(&rest.next()?.unquoted().to_lowercase())?;

        let mut values = Vec::new();
        for argument in split_list(rest.skip(1)) {
            let variable = text_of(sql, &argument);
            values.push(settings.literal_of(variable).unwrap_or(variable));
        }
        Some(fill_markers(text, &values).unwrap_or_else(|| text.clone()))
    }
}

fn entry_bytes(name: &str, text: &str) -> usize {
    name.len() + text.len() + 2 * size_of::<String>()
}

/// Replaces each `?` with its value. Returns `None` unless there are as many values as markers, and
/// the result is within the limit of a statement.
pub fn fill_markers(sql: &str, values: &[&str]) -> Option<String> {
    let mut values = values.iter();
    let mut filled = String::new();
    let mut copied = 0;
    for marker in tokens(sql).filter(|token| token.kind == LexemeKind::Symbol && token.is("?")) {
        // A value must not run into a word, as it would in `LIMIT?`.
        filled += &sql[copied..marker.start];
        if filled.ends_with(char::is_alphanumeric) {
            filled.push(' ');
        }
        filled += values.next()?;
        copied = marker.end();
        if sql[copied..].starts_with(char::is_alphanumeric) {
            filled.push(' ');
        }

        if filled.len() > MAX_STATEMENT_BYTES {
            return None;
        }
    }
    if values.next().is_some() {
        return None;
    }
    Some(filled + &sql[copied..])
}
