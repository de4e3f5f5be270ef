//! Tells from a statement's first words what it means for the workload.

use super::tokens::{Token, tokens};

/// The databases that describe the server. Drivers and monitors read them, and no design changes them.
const SYSTEM_DATABASES: &[&str] = &[
    "information_schema",
    "performance_schema",
    "mysql",
    "oceanbase",
    "sys",
];

/// These start statements that have no bearing on a design, and are left out without a note.
const CHATTER_VERBS: &[&str] = &[
    "SHOW",
    "EXPLAIN",
    "DESC",
    "DESCRIBE",
    "SAVEPOINT",
    "RELEASE",
    "UNLOCK",
    "DO",
    "VALUES",
    "KILL",
    "HELP",
    "RESET",
    "PURGE",
    "GET",
];

/// These start statements that commit, and that neither read nor write an application's rows.
const COMMITTING_VERBS: &[&str] = &[
    "LOCK", "FLUSH", "ANALYZE", "OPTIMIZE", "CHECK", "REPAIR", "GRANT", "REVOKE",
];

/// What CREATE can make, apart from a table or a view.
const OTHER_OBJECTS: &[&str] = &[
    "INDEX",
    "DATABASE",
    "SCHEMA",
    "PROCEDURE",
    "FUNCTION",
    "TRIGGER",
    "EVENT",
    "USER",
    "TABLEGROUP",
];

/// The most tokens that come before VIEW, as in `CREATE OR REPLACE ALGORITHM = MERGE DEFINER = ...`.
const MAX_CREATE_PREFIX: usize = 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    /// It reads or writes rows.
    Rows,
    /// It is a SELECT with INTO OUTFILE or INTO DUMPFILE.
    WriteFile,
    Begin,
    /// It is a COMMIT or a ROLLBACK. With AND CHAIN, it also starts the next transaction.
    End {
        ending: Ending,
        is_chained: bool,
    },
    Use(String),
    Set,
    Prepare,
    Execute,
    Deallocate,
    Call,
    Load,
    /// It is DDL. A script may run it if it makes a table or a view.
    Define {
        makes_relation: bool,
        commits: bool,
    },
    /// It commits, and does nothing else that matters here.
    ImplicitCommit,
    Chatter,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ending {
    Commit,
    Rollback,
}

impl Action {
    /// `database` is the connection's current database.
    pub fn of(sql: &str, database: Option<&str>) -> Self {
        let mut rest = tokens(sql);
        let Some(verb) = rest.next() else {
            return Self::Chatter;
        };
        if verb.is_any(&["INSERT", "UPDATE", "DELETE", "REPLACE", "TABLE"]) {
            return Self::Rows;
        }
        if verb.is_any(&["SELECT", "WITH", "("]) {
            return Self::of_query(sql, database);
        }

        match verb.text.to_ascii_uppercase().as_str() {
            "BEGIN" => Self::Begin,
            "START" => match rest.next() {
                Some(word) if word.is("TRANSACTION") => Self::Begin,
                _ => Self::Chatter,
            },
            "COMMIT" => Self::of_end(Ending::Commit, rest),
            "ROLLBACK" => Self::of_end(Ending::Rollback, rest),
            "XA" => match rest.next() {
                Some(word) if word.is_any(&["START", "BEGIN"]) => Self::Begin,
                Some(word) if word.is("COMMIT") => Self::of_end(Ending::Commit, rest),
                Some(word) if word.is("ROLLBACK") => Self::of_end(Ending::Rollback, rest),
                _ => Self::Chatter,
            },
            "USE" => match rest.next() {
                Some(name) => Self::Use(name.unquoted()),
                None => Self::Unknown,
            },
            "SET" => Self::Set,
            "PREPARE" => Self::Prepare,
            "EXECUTE" => Self::Execute,
            "DEALLOCATE" => Self::Deallocate,
            "CALL" => Self::Call,
            "LOAD" => Self::Load,
            "CREATE" | "ALTER" | "DROP" | "RENAME" | "TRUNCATE" => Self::of_definition(verb, rest),
            _ if verb.is_any(COMMITTING_VERBS) => Self::ImplicitCommit,
            _ if verb.is_any(CHATTER_VERBS) => Self::Chatter,
            _ => Self::Unknown,
        }
    }

    /// Tells a query of the application's tables from one such as `SELECT @@version`.
    fn of_query(sql: &str, database: Option<&str>) -> Self {
        // A query that was cut off may have lost its FROM.
        let mut uses_table = sql.ends_with("...");

        // A FROM names tables only after a SELECT in the same parentheses, unlike EXTRACT's.
        let mut is_in_select = false;
        let mut outer_levels = Vec::new();
        let mut rest = tokens(sql).peekable();
        while let Some(token) = rest.next() {
            if token.is("INTO") {
                let is_file = |next: &Token| next.is_any(&["OUTFILE", "DUMPFILE"]);
                if rest.peek().is_some_and(is_file) {
                    return Self::WriteFile;
                }
            } else if uses_table {
                continue;
            } else if token.is("(") {
                outer_levels.push(is_in_select);
                is_in_select = false;
            } else if token.is(")") {
                is_in_select = outer_levels.pop().unwrap_or(false);
            } else if token.is("SELECT") {
                is_in_select = true;
            } else if token.is_any(&["UPDATE", "DELETE", "TABLE"]) && !is_in_select {
                uses_table = true;
            } else if token.is_any(&["FROM", "JOIN"]) && is_in_select {
                uses_table = starts_with_table(&sql[token.end()..], database);
            }
        }
        if uses_table {
            Self::Rows
        } else {
            Self::Chatter
        }
    }

    fn of_end<'a>(ending: Ending, rest: impl Iterator<Item = Token<'a>>) -> Self {
        let mut is_chained = false;
        let mut follows_and = false;
        for word in rest {
            // ROLLBACK TO a savepoint leaves the transaction open.
            if word.is("TO") {
                return Self::Chatter;
            }
            is_chained |= follows_and && word.is("CHAIN");
            follows_and = word.is("AND");
        }
        Self::End { ending, is_chained }
    }

    fn of_definition<'a>(verb: Token, rest: impl Iterator<Item = Token<'a>>) -> Self {
        let words: Vec<Token> = rest.take(MAX_CREATE_PREFIX).collect();
        let second_is = |word| words.first().is_some_and(|second| second.is(word));
        if second_is("PREPARE") {
            return Self::Deallocate;
        }

        let is_relation = |word: &Token| word.is_any(&["TABLE", "VIEW"]);
        let object = words
            .iter()
            .find(|word| is_relation(word) || word.is_any(OTHER_OBJECTS));
        Self::Define {
            makes_relation: verb.is("CREATE") && object.is_some_and(is_relation),
            commits: !second_is("TEMPORARY"),
        }
    }
}

/// Whether the text after a FROM starts with one of the application's tables.
fn starts_with_table(text: &str, database: Option<&str>) -> bool {
    let mut rest = tokens(text).skip_while(|token| token.is("("));
    let Some(name) = rest.next() else {
        return true;
    };
    // A derived table has a FROM of its own.
    if name.is_any(&["DUAL", "SELECT"]) {
        return false;
    }

    let is_qualifier = rest.next().is_some_and(|next| next.is("."));
    let database = if is_qualifier {
        name.text.trim_matches('`')
    } else {
        database.unwrap_or("")
    };
    let is_it = |system: &&str| system.eq_ignore_ascii_case(database);
    !SYSTEM_DATABASES.iter().any(is_it)
}
