//! Works out what Tab offers.
//!
//! The statement is unfinished, so it cannot be parsed. The tokens just before the cursor decide
//! what kind of word belongs there: after FROM a table, after `o.` a column of `o`, and so on.

use std::borrow::Cow;

use clap::ValueEnum;
use itertools::Itertools;

use super::words::{self, DISTRIBUTIONS, FIRST_WORDS, HINTS, RESERVED, UNRESERVED};
use crate::shell::format::Format;
use crate::shell::lookup::{ListedColumn, Lookup};
use crate::shell::token::{self, Token, TokenKind};
use crate::shell::{help, terminal};

/// The keywords that a table's name follows.
const TABLE_KEYWORDS: &str = "FROM JOIN INTO UPDATE TABLE TRUNCATE DESCRIBE";
/// The keywords that open a clause.
const CLAUSE_KEYWORDS: &str = "SELECT FROM WHERE GROUP HAVING ORDER LIMIT SET VALUES UPDATE";

pub enum Completion {
    /// The cursor is in a file's name, which the editor completes by itself.
    Path,
    /// Each of the words can replace the text from the offset `start` to the cursor.
    Words { start: usize, words: Vec<String> },
}

/// Returns the completions at the byte offset `cursor` of an entry. `database` is the current one.
pub fn complete(entry: &str, cursor: usize, lookup: &Lookup, database: &str) -> Completion {
    // Find where the word being typed starts. A name in backticks may hold any character.
    let current = token::split(&entry[..cursor]).last();
    let start = match current {
        Some(token) if token.kind == TokenKind::QuotedName => token.start,
        _ => entry[..cursor].trim_end_matches(is_name_character).len(),
    };

    // An entry may hold several statements. Only the one around the cursor matters.
    let tokens = token::significant(entry).collect_vec();
    let position = tokens.partition_point(|token| token.end() <= start);
    let previous_end = tokens[..position].iter().rposition(|token| token.is(";"));
    let first = previous_end.map_or(0, |index| index + 1);
    let length = tokens[first..]
        .iter()
        .take_while(|token| !token.is(";"))
        .count();
    let context = CursorContext {
        lookup,
        database,
        preceding: &tokens[first..position],
        tables: table_references(&tokens[first..first + length], database),
        prefix: &entry[start..cursor],
    };

    if context.expects_path(current) {
        return Completion::Path;
    }
    let mut words = context.candidates(current);
    words.sort();
    words.dedup();
    Completion::Words { start, words }
}

/// A table that a statement names, as in `shop.orders AS o`.
struct TableReference<'a> {
    database: Cow<'a, str>,
    table: Cow<'a, str>,
    /// This is the table's own name if it has no alias.
    alias: Cow<'a, str>,
}

impl TableReference<'_> {
    fn has_column(&self, column: &ListedColumn) -> bool {
        self.database.eq_ignore_ascii_case(&column.database)
            && self.table.eq_ignore_ascii_case(&column.table)
    }
}

/// What is known about the place of the cursor. Each method that returns words returns only those
/// that start with the prefix.
struct CursorContext<'a> {
    lookup: &'a Lookup<'a>,
    database: &'a str,
    /// The statement's tokens before the word being typed.
    preceding: &'a [Token<'a>],
    /// The tables that the statement names, after the cursor too.
    tables: Vec<TableReference<'a>>,
    /// The part of the word that has been typed.
    prefix: &'a str,
}

impl CursorContext<'_> {
    /// Whether the statement's first token is one of the space-separated `words`.
    fn starts_with(&self, words: &str) -> bool {
        self.preceding.first().is_some_and(|token| token.is(words))
    }

    /// Whether the token before the word being typed is one of the space-separated `words`.
    fn follows(&self, words: &str) -> bool {
        self.preceding.last().is_some_and(|token| token.is(words))
    }

    /// Whether a file's name is being typed. `current` is the token that ends at the cursor.
    fn expects_path(&self, current: Option<Token>) -> bool {
        let is_in_string = current.is_some_and(|token| token.kind == TokenKind::String);
        // The backslash is the first token of `\.`, the short form of `source`.
        self.starts_with("source \\") || (is_in_string && self.follows("INFILE OUTFILE FROM"))
    }

    fn expects_table(&self) -> bool {
        let clause = self
            .preceding
            .iter()
            .rfind(|token| token.is(CLAUSE_KEYWORDS));
        self.preceding
            .last()
            .is_some_and(|last| introduces_table(last, clause))
    }

    /// Returns the words that could go at the cursor. `current` is the token that ends there.
    fn candidates(&self, current: Option<Token>) -> Vec<String> {
        let Some(current) = current else {
            return self.statement_candidates();
        };
        match current.kind {
            TokenKind::Hint => self.hint_candidates(current.text),
            TokenKind::Variable if current.text.starts_with("@@") => self.variables(),
            TokenKind::Variable | TokenKind::String | TokenKind::Comment | TokenKind::Number => {
                Vec::new()
            }
            _ => self.statement_candidates(),
        }
    }

    /// Returns the words for the inside of `/*+ */`. `hint` is its text up to the cursor.
    fn hint_candidates(&self, hint: &str) -> Vec<String> {
        let is_in_arguments = hint.rfind('(') > hint.rfind(')');
        if is_in_arguments {
            [self.aliases(), self.keywords(DISTRIBUTIONS.split(' '))].concat()
        } else {
            self.keywords(HINTS.split(' '))
        }
    }

    /// Returns the words for ordinary SQL, outside strings, comments, hints and variables.
    fn statement_candidates(&self) -> Vec<String> {
        // In these places only one kind of word can follow.
        match self.preceding {
            [] => return self.keywords(FIRST_WORDS.split(' ')),
            [command] if command.is("help ?") => return self.keywords(help::subjects(self.lookup)),
            [command] if command.is("format") => {
                return self.keywords(Format::value_variants().iter().map(Format::to_string));
            }
            [.., qualifier, dot] if dot.is(".") => {
                return self.members_of(&qualifier.name().unwrap_or_default());
            }
            _ => {}
        }

        // Elsewhere a keyword says which names are the likeliest.
        if self.follows("USE DATABASE") {
            self.databases()
        } else if self.starts_with("SET") && self.follows("SET SESSION GLOBAL ,") {
            [
                self.variables(),
                self.keywords(["GLOBAL", "NAMES", "SESSION"]),
            ]
            .concat()
        } else if self.expects_table() {
            self.table_candidates()
        } else {
            self.expression_candidates()
        }
    }

    /// Returns the current database's tables. If none matches, it falls back on the databases, and
    /// then on keywords.
    fn table_candidates(&self) -> Vec<String> {
        let mut candidates = self.tables_in(self.database);
        if candidates.is_empty() {
            candidates = self.databases();
        }
        if candidates.is_empty() {
            candidates = self.keywords_and_functions();
        }
        candidates
    }

    /// Returns the columns and aliases of the statement's tables, or keywords if none matches.
    fn expression_candidates(&self) -> Vec<String> {
        // A SELECT list is typed before its tables are, so any column of the database may be meant.
        if self.tables.is_empty() && self.starts_with("SELECT EXPLAIN WITH") {
            let columns =
                self.columns(|column| column.database.eq_ignore_ascii_case(self.database));
            return [columns, self.keywords_and_functions()].concat();
        }

        let mut candidates =
            self.columns(|column| self.tables.iter().any(|table| table.has_column(column)));
        candidates.extend(self.aliases());
        if candidates.is_empty() {
            candidates = self.keywords_and_functions();
        }
        candidates
    }

    /// Returns what can follow `qualifier.`: a table's columns, or else a database's tables.
    fn members_of(&self, qualifier: &str) -> Vec<String> {
        // A qualifier that is not an alias in the statement may still name a table of this
        // database.
        let by_name = TableReference {
            database: self.database.into(),
            table: qualifier.into(),
            alias: qualifier.into(),
        };
        let by_alias = self
            .tables
            .iter()
            .find(|table| table.alias.eq_ignore_ascii_case(qualifier));
        let table = by_alias.unwrap_or(&by_name);

        let columns = self.columns(|column| table.has_column(column));
        if columns.is_empty() {
            self.tables_in(qualifier)
        } else {
            columns
        }
    }

    fn databases(&self) -> Vec<String> {
        self.names(self.lookup.databases())
    }

    fn variables(&self) -> Vec<String> {
        self.names(self.lookup.variables())
    }

    fn tables_in(&self, database: &str) -> Vec<String> {
        let columns = self.lookup.columns().iter();
        let in_database = columns.filter(|column| column.database.eq_ignore_ascii_case(database));
        self.names(in_database.map(|column| column.table.clone()))
    }

    fn columns(&self, is_wanted: impl Fn(&ListedColumn) -> bool) -> Vec<String> {
        let wanted = self
            .lookup
            .columns()
            .iter()
            .filter(|column| is_wanted(column));
        self.names(wanted.map(|column| column.name.clone()))
    }

    fn aliases(&self) -> Vec<String> {
        // The word being typed may itself look like an alias, as `WHER` does in `FROM orders WHER`.
        let others = self
            .tables
            .iter()
            .filter(|table| table.alias != self.prefix);
        self.names(others.map(|table| table.alias.to_string()))
    }

    fn keywords_and_functions(&self) -> Vec<String> {
        let functions = self.lookup.functions();
        let function_names = functions.iter().map(|function| function.name.as_str());
        let keywords = RESERVED.split(' ').chain(UNRESERVED.split(' '));
        self.keywords(keywords.chain(function_names))
    }

    /// Returns the keywords that start with the prefix. They are in upper case, unless the prefix
    /// has a lower-case letter.
    fn keywords(&self, keywords: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
        let change_case = if self.prefix.contains(char::is_lowercase) {
            str::to_lowercase
        } else {
            str::to_uppercase
        };
        let prefix = change_case(self.prefix);
        keywords
            .into_iter()
            .map(|word| change_case(word.as_ref()))
            .filter(|word| word.starts_with(&prefix))
            .collect()
    }

    /// Returns the names that start with the prefix, in any case, with backticks where they need
    /// them.
    fn names(&self, names: impl IntoIterator<Item = String>) -> Vec<String> {
        let prefix = self.prefix.trim_start_matches('`').to_lowercase();
        let mut matches = Vec::new();
        for name in names {
            // The editor prints candidates unescaped, so a name with a control character is left
            // out.
            if !name.to_lowercase().starts_with(&prefix) || terminal::one_line(&name) != name {
                continue;
            }
            if self.prefix.starts_with('`') || needs_backticks(&name) {
                matches.push(token::quote_name(&name));
            } else {
                matches.push(name);
            }
        }
        matches
    }
}

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn needs_backticks(name: &str) -> bool {
    !name.chars().all(is_name_character)
        || name.starts_with(|c: char| c.is_ascii_digit())
        || words::is_reserved(name)
}

/// Whether a table's name comes after `token`. `clause` is the keyword that opened the token's
/// clause.
fn introduces_table(token: &Token, clause: Option<&Token>) -> bool {
    let is_in_table_list = clause.is_some_and(|clause| clause.is("FROM UPDATE"));
    // Outside any clause, DESC is short for DESCRIBE and not a sort order.
    token.is(TABLE_KEYWORDS)
        || (token.is(",") && is_in_table_list)
        || (token.is("DESC") && clause.is_none())
}

/// Finds the tables that are named anywhere in a statement.
fn table_references<'a>(
    statement: &[Token<'a>],
    current_database: &'a str,
) -> Vec<TableReference<'a>> {
    let mut clause = None;
    let mut references = Vec::new();
    for (index, token) in statement.iter().enumerate() {
        if token.is(CLAUSE_KEYWORDS) {
            clause = Some(token);
        }
        if introduces_table(token, clause)
            && let Some(reference) =
                parse_table_reference(&statement[index + 1..], current_database)
        {
            references.push(reference);
        }
    }
    references
}

/// Reads `[database.]table [[AS] alias]` from the start of `tokens`.
fn parse_table_reference<'a>(
    tokens: &[Token<'a>],
    current_database: &'a str,
) -> Option<TableReference<'a>> {
    let (database, tokens) = match tokens {
        [database, dot, _table, ..] if dot.is(".") => (database.name()?, &tokens[2..]),
        _ => (current_database.into(), tokens),
    };
    let (table, rest) = tokens.split_first()?;
    let table = table.name()?;

    let alias = match rest.iter().find(|token| !token.is("AS")) {
        Some(next) if !words::is_reserved(next.text) => next.name(),
        _ => None,
    };
    let alias = alias.unwrap_or_else(|| table.clone());
    Some(TableReference {
        database,
        table,
        alias,
    })
}
