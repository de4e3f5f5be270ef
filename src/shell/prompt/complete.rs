//! What Tab offers, judged from the tokens around the cursor.

use clap::ValueEnum;
use itertools::{Itertools, chain};

use super::words::{self, DISTRIBUTIONS, HINTS, OPENERS, RESERVED, UNRESERVED};
use crate::shell::format::Format;
use crate::shell::lookup::Lookup;
use crate::shell::token::{self, Kind, Token};
use crate::shell::{help, terminal};

const BEFORE_TABLE: &str = "FROM JOIN INTO UPDATE TABLE TRUNCATE DESCRIBE";
const CLAUSES: &str = "SELECT FROM WHERE GROUP HAVING ORDER LIMIT SET VALUES UPDATE";

pub enum Completion {
    /// The cursor is in a file's name.
    Path,
    /// Each word can replace the text from `start` to the cursor.
    Words { start: usize, words: Vec<String> },
}

/// A table that the statement names.
struct Mention<'a> {
    database: &'a str,
    table: &'a str,
    alias: &'a str,
}

impl Mention<'_> {
    fn owns(&self, [database, table, _]: &[String; 3]) -> bool {
        self.database.eq_ignore_ascii_case(database) && self.table.eq_ignore_ascii_case(table)
    }
}

struct Situation<'a> {
    lookup: &'a Lookup<'a>,
    database: &'a str,
    /// The statement's tokens before the word being typed.
    before: &'a [Token<'a>],
    mentions: Vec<Mention<'a>>,
    typed: &'a str,
}

pub fn complete(line: &str, cursor: usize, lookup: &Lookup, database: &str) -> Completion {
    let current = token::split(&line[..cursor]).last();
    let start = match current {
        Some(Token {
            kind: Kind::QuotedName,
            start,
            ..
        }) => start,
        _ => line[..cursor].trim_end_matches(is_name_character).len(),
    };
    let tokens = token::significant(line).collect_vec();
    let position = tokens.partition_point(|token| token.end() <= start);
    let first = tokens[..position]
        .iter()
        .rposition(|token| token.is(";"))
        .map_or(0, |at| at + 1);
    let statement = tokens[first..]
        .split(|token| token.is(";"))
        .next()
        .unwrap_or_default();
    let before = &tokens[first..position];
    let situation = Situation {
        lookup,
        database,
        before,
        mentions: mentions(statement, database),
        typed: &line[start..cursor],
    };

    let words = match (current.map(|token| (token.kind, token.text)), before) {
        (_, [command, ..]) if command.is("source \\") => return Completion::Path,
        (Some((Kind::String, _)), [.., keyword]) if keyword.is("INFILE OUTFILE FROM") => {
            return Completion::Path;
        }
        (Some((Kind::String | Kind::Comment | Kind::Number, _)), _) => Vec::new(),
        (Some((Kind::Hint, hint)), _) => situation.in_hint(hint),
        (Some((Kind::Variable, name)), _) if name.starts_with("@@") => {
            situation.names(lookup.variables())
        }
        (Some((Kind::Variable, _)), _) => Vec::new(),
        _ => situation.in_statement(),
    };
    Completion::Words {
        start,
        words: words.into_iter().sorted().dedup().collect(),
    }
}

impl Situation<'_> {
    fn in_hint(&self, hint: &str) -> Vec<String> {
        if hint.rfind('(') > hint.rfind(')') {
            chain(self.aliases(), self.keywords(DISTRIBUTIONS.split(' '))).collect()
        } else {
            self.keywords(HINTS.split(' '))
        }
    }

    fn in_statement(&self) -> Vec<String> {
        match self.before {
            [] => self.keywords(OPENERS.split(' ')),
            [command] if command.is("help ?") => self.keywords(help::subjects(self.lookup)),
            [command] if command.is("format") => {
                self.keywords(Format::value_variants().iter().map(Format::to_string))
            }
            [.., qualifier, dot] if dot.is(".") => {
                self.members(qualifier.name().unwrap_or_default())
            }
            [.., keyword] if keyword.is("USE DATABASE") => self.names(self.lookup.databases()),
            [set, ..]
                if set.is("SET")
                    && self
                        .before
                        .last()
                        .is_some_and(|last| last.is("SET SESSION GLOBAL ,")) =>
            {
                chain(
                    self.names(self.lookup.variables()),
                    self.keywords(["GLOBAL", "NAMES", "SESSION"]),
                )
                .collect()
            }
            _ if self.expects_table() => or_else(self.tables(self.database), || {
                or_else(self.names(self.lookup.databases()), || self.vocabulary())
            }),
            // The SELECT list is typed before its tables are.
            [first, ..] if self.mentions.is_empty() && first.is("SELECT EXPLAIN WITH") => {
                let columns =
                    self.columns(|[database, ..]| database.eq_ignore_ascii_case(self.database));
                chain(columns, self.vocabulary()).collect()
            }
            _ => {
                let columns =
                    self.columns(|column| self.mentions.iter().any(|mention| mention.owns(column)));
                or_else(chain(columns, self.aliases()).collect(), || {
                    self.vocabulary()
                })
            }
        }
    }

    fn expects_table(&self) -> bool {
        let clause = self.before.iter().rfind(|token| token.is(CLAUSES));
        self.before
            .last()
            .is_some_and(|last| introduces_table(last, clause))
    }

    /// What can follow `qualifier.`: a table's columns, or a database's tables.
    fn members(&self, qualifier: &str) -> Vec<String> {
        let unmentioned = Mention {
            database: self.database,
            table: qualifier,
            alias: qualifier,
        };
        let mention = self
            .mentions
            .iter()
            .find(|mention| mention.alias.eq_ignore_ascii_case(qualifier));
        or_else(
            self.columns(|column| mention.unwrap_or(&unmentioned).owns(column)),
            || self.tables(qualifier),
        )
    }

    fn tables(&self, database: &str) -> Vec<String> {
        let columns = self
            .lookup
            .columns()
            .iter()
            .filter(|[owner, ..]| owner.eq_ignore_ascii_case(database));
        self.names(columns.map(|[_, table, _]| table.clone()))
    }

    fn columns(&self, is_wanted: impl Fn(&[String; 3]) -> bool) -> Vec<String> {
        let wanted = self
            .lookup
            .columns()
            .iter()
            .filter(|column| is_wanted(column));
        self.names(wanted.map(|[.., column]| column.clone()))
    }

    fn aliases(&self) -> Vec<String> {
        // The word being typed may itself look like an alias.
        self.names(
            self.mentions
                .iter()
                .map(|mention| mention.alias.to_owned())
                .filter(|alias| alias != self.typed),
        )
    }

    fn vocabulary(&self) -> Vec<String> {
        let functions = self.lookup.functions();
        self.keywords(chain!(
            RESERVED.split(' '),
            UNRESERVED.split(' '),
            functions.iter().map(|[name, ..]| &**name)
        ))
    }

    /// The keywords that begin as typed, in the case that is being typed.
    fn keywords(&self, keywords: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
        let recase = if self.typed.contains(char::is_lowercase) {
            str::to_lowercase
        } else {
            str::to_uppercase
        };
        let typed = recase(self.typed);
        keywords
            .into_iter()
            .map(|word| recase(word.as_ref()))
            .filter(|word| word.starts_with(&typed))
            .collect()
    }

    /// The names that begin as typed, in backticks where they need them. The editor prints them unescaped.
    fn names(&self, names: impl IntoIterator<Item = String>) -> Vec<String> {
        let typed = self.typed.trim_start_matches('`').to_lowercase();
        let fits = |name: &String| {
            name.to_lowercase().starts_with(&typed) && terminal::one_line(name) == *name
        };
        let spell = |name: String| {
            let is_plain = name.chars().all(is_name_character)
                && !name.starts_with(|c: char| c.is_ascii_digit())
                && !words::is_reserved(&name);
            if is_plain && !self.typed.starts_with('`') {
                name
            } else {
                token::quote_name(&name)
            }
        };
        names.into_iter().filter(fits).map(spell).collect()
    }
}

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn or_else(preferred: Vec<String>, others: impl FnOnce() -> Vec<String>) -> Vec<String> {
    if preferred.is_empty() {
        others()
    } else {
        preferred
    }
}

/// Whether a table's name comes after `token`, given the keyword that opened its clause.
fn introduces_table(token: &Token, clause: Option<&Token>) -> bool {
    token.is(BEFORE_TABLE)
        || (token.is(",") && clause.is_some_and(|clause| clause.is("FROM UPDATE")))
        || (token.is("DESC") && clause.is_none())
}

/// The tables named anywhere in a statement, after the cursor too.
fn mentions<'a>(statement: &[Token<'a>], current_database: &'a str) -> Vec<Mention<'a>> {
    let mut clause = None;
    let mut found = Vec::new();
    for (at, token) in statement.iter().enumerate() {
        if token.is(CLAUSES) {
            clause = Some(token);
        }
        let (database, table, rest) = match &statement[at + 1..] {
            _ if !introduces_table(token, clause) => continue,
            [database, dot, table, rest @ ..] if dot.is(".") => {
                (database.name(), table.name(), rest)
            }
            [table, rest @ ..] => (Some(current_database), table.name(), rest),
            [] => continue,
        };
        if let (Some(database), Some(table)) = (database, table) {
            let alias = rest
                .iter()
                .find(|token| !token.is("AS"))
                .filter(|token| !words::is_reserved(token.text));
            found.push(Mention {
                database,
                table,
                alias: alias.and_then(Token::name).unwrap_or(table),
            });
        }
    }
    found
}
