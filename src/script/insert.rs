//! Finds out which strings of an `INSERT ... VALUES` are bound for binary columns.
//!
//! MariaDB and older versions of MySQL dump a blob as a plain string, with no `_binary` before it.
//! Only its column then tells it from text that must be decoded.

use std::io;

use super::command::is_one_of;
use super::{VERSION_COMMENTS, is_significant};
use crate::scanner::Scanner;

/// A function that runs a query, and says of each column of its result whether it is binary.
pub type BinaryColumns<'a> = dyn FnMut(&str) -> io::Result<Vec<bool>> + 'a;

/// The words that may come before the name of an INSERT's table.
const OPENING_WORDS: &[&str] = &[
    "insert",
    "replace",
    "low_priority",
    "delayed",
    "high_priority",
    "ignore",
    "into",
];

#[derive(Default)]
enum Stage {
    #[default]
    Start,
    /// The part of an INSERT that comes before VALUES.
    Head,
    Rows {
        /// A query for the columns that the rows fill.
        query: String,
    },
    /// Anything else, which holds no rows.
    Other,
}

/// The place in a statement that its lexemes have reached.
#[derive(Default)]
pub struct InsertPosition {
    stage: Stage,
    /// The number of open parentheses.
    depth: usize,
    /// The position of the current value in its row.
    column: usize,
    /// Whether each column is binary. This is asked for when it is first needed.
    is_binary: Option<Vec<bool>>,
}

impl InsertPosition {
    /// Moves past `lexeme`. `text` is the statement so far, which ends with that lexeme.
    pub fn advance(&mut self, lexeme: &[u8], text: &str) {
        match self.stage {
            Stage::Start if is_one_of(lexeme, &["insert", "replace"]) => self.stage = Stage::Head,
            Stage::Start | Stage::Other => self.stage = Stage::Other,
            Stage::Head | Stage::Rows { .. } => self.advance_in_insert(lexeme, text),
        }
    }

    fn advance_in_insert(&mut self, lexeme: &[u8], text: &str) {
        let is_in_rows = matches!(self.stage, Stage::Rows { .. });
        match lexeme {
            b"(" => self.depth += 1,
            b")" => self.depth = self.depth.saturating_sub(1),
            b"," if self.depth == 0 => self.column = 0,
            b"," if self.depth == 1 && is_in_rows => self.column += 1,
            _ => {}
        }

        // Only a word outside all parentheses starts another part of the statement.
        if self.depth > 0 {
            return;
        }
        if is_one_of(lexeme, &["select", "set", "with", "on"]) {
            self.stage = Stage::Other;
        } else if !is_in_rows
            && is_one_of(lexeme, &["values", "value"])
            && let Some(query) = columns_query(&text[..text.len() - lexeme.len()])
        {
            self.stage = Stage::Rows { query };
        }
    }

    /// Whether a string that comes next is the value of a binary column.
    pub fn is_in_binary_column(&mut self, binary_columns: &mut BinaryColumns) -> io::Result<bool> {
        let (Stage::Rows { query }, 1) = (&self.stage, self.depth) else {
            return Ok(false);
        };
        let is_binary = match &self.is_binary {
            Some(known) => known,
            None => self.is_binary.insert(binary_columns(query)?),
        };
        Ok(is_binary.get(self.column) == Some(&true))
    }
}

/// Turns `INSERT INTO t (a, b)` into `SELECT a, b FROM t LIMIT 0`. Returns `None` if `head` has not
/// reached the table's name.
fn columns_query(head: &str) -> Option<String> {
    let words: Vec<&str> = Scanner::new(VERSION_COMMENTS)
        .lexemes(head.as_bytes())
        .filter(is_significant)
        .map(|lexeme| &head[lexeme.range()])
        .skip_while(|word| is_one_of(word.as_bytes(), OPENING_WORDS))
        .collect();
    let is_partition = |word: &str| word.eq_ignore_ascii_case("partition");

    // The last parentheses hold the columns, unless they hold partitions.
    let name = words
        .split(|&word| word == "(" || is_partition(word))
        .next()?;
    let columns = match words.iter().rposition(|&word| word == "(") {
        Some(open @ 1..) if !is_partition(words[open - 1]) => {
            words.get(open + 1..words.len() - 1)?
        }
        _ => &["*"],
    };
    (!name.is_empty())
        .then(|| format!("SELECT {} FROM {} LIMIT 0", columns.concat(), name.concat()))
}
