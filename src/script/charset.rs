//! Follows the SET statements with which a script declares its character set.
//!
//! A statement is UTF-8 once it has been read, whatever it was in the script. So a declaration of
//! another character set is rewritten to one of `utf8mb4`. Otherwise a server would decode the text
//! a second time, and would send its results in that character set.

use std::collections::HashMap;
use std::ops::Range;

use super::{VERSION_COMMENTS, is_significant};
use crate::scanner::Scanner;
use crate::types::{Charset, Collation};

/// The character set that a session's scripts have declared, with `SET NAMES` or its like.
///
/// A client that runs several scripts in one session passes this from each to the next.
#[derive(Clone, Debug, Default)]
pub struct ScriptCharset {
    pub(super) current: Charset,
    /// The user variables that hold a character set, by their names in lower case. A dump saves
    /// `@@character_set_client` in one, and restores it from there.
    saved: HashMap<String, Charset>,
}

/// A lexeme of a SET statement.
struct Word {
    /// The text in lower case, without quotation marks.
    text: String,
    range: Range<usize>,
}

/// A change to a statement's text.
struct Edit {
    range: Range<usize>,
    replacement: &'static str,
}

impl ScriptCharset {
    /// Takes note of what `statement` declares, if anything, and makes it declare UTF-8 instead.
    pub(super) fn follow(&mut self, statement: &mut String) {
        let mut edits = Vec::new();
        for setting in settings_of(statement) {
            self.follow_setting(&setting, &mut edits);
        }
        for edit in edits.into_iter().rev() {
            statement.replace_range(edit.range, edit.replacement);
        }
    }

    fn follow_setting(&mut self, setting: &[Word], edits: &mut Vec<Edit>) {
        // Find what is set, and the position of its value.
        let words: Vec<&str> = setting.iter().map(|word| word.text.as_str()).collect();
        let (target, position) = match words[..] {
            ["names" | "charset", _, ..] => ("character_set_client", 1),
            ["character", "set", _] => ("character_set_client", 2),
            ["session" | "local", name, "=" | ":=", _] => (name, 3),
            [name, "=" | ":=", _] => (system_name(name).unwrap_or(name), 2),
            _ => return,
        };
        let Some(charset) = self.value_of(words[position]) else {
            self.saved.remove(target);
            return;
        };

        match target {
            "character_set_client" => self.current = charset,
            "character_set_results" => {}
            _ => {
                if target.starts_with('@') {
                    self.saved.insert(target.into(), charset);
                }
                return;
            }
        }

        // Declare UTF-8, and a collation that goes with it.
        if charset == Charset::Utf8 {
            return;
        }
        edits.push(Edit {
            range: setting[position].range.clone(),
            replacement: "utf8mb4",
        });
        if let ["names", _, "collate", name] = words[..]
            && let Some(collation) = Collation::by_ending(name)
        {
            edits.push(Edit {
                range: setting[3].range.clone(),
                replacement: collation.name(),
            });
        }
    }

    /// Returns the character set that a value stands for. It returns `None` for one that no client
    /// can use, such as `utf16`, which is left for the server to refuse.
    fn value_of(&self, value: &str) -> Option<Charset> {
        if value == "default" {
            return Some(Charset::Utf8);
        }
        if system_name(value) == Some("character_set_client") {
            return Some(self.current);
        }
        if value.starts_with('@') {
            return self.saved.get(value).copied();
        }
        match Charset::named(value)? {
            Charset::Encoded(encoding) if !encoding.is_ascii_compatible() => None,
            charset => Some(charset),
        }
    }
}

/// Returns the `name` of `@@name` or of `@@session.name`.
fn system_name(variable: &str) -> Option<&str> {
    let prefixes = ["@@session.", "@@local.", "@@"];
    prefixes
        .into_iter()
        .find_map(|prefix| variable.strip_prefix(prefix))
}

/// Cuts a SET statement at its outermost commas. Any other statement has no settings.
fn settings_of(statement: &str) -> Vec<Vec<Word>> {
    let mut lexemes = Scanner::new(VERSION_COMMENTS)
        .lexemes(statement.as_bytes())
        .filter(is_significant);
    let first = lexemes.next().map(|lexeme| &statement[lexeme.range()]);
    if !first.is_some_and(|word| word.eq_ignore_ascii_case("SET")) {
        return Vec::new();
    }

    let mut settings = Vec::new();
    let mut setting = Vec::new();
    let mut depth = 0;
    for lexeme in lexemes {
        let text = &statement[lexeme.range()];
        match text {
            "," if depth == 0 => {
                settings.push(std::mem::take(&mut setting));
                continue;
            }
            "(" => depth += 1,
            ")" => depth -= 1,
            _ => {}
        }
        setting.push(Word {
            text: text.trim_matches(['\'', '"', '`']).to_ascii_lowercase(),
            range: lexeme.range(),
        });
    }
    settings.push(setting);
    settings
}
