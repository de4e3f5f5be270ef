//! What shoal accepts and a server does not. The server sees each statement as it was typed, so
//! nothing here can get in the way of one that the server understands.

use std::sync::LazyLock;

use regex::Regex;

use crate::shell::backend::SqlError;
use crate::shell::token::{self, Kind};

const NO_SUCH_TABLE: u16 = 1146;
const UNKNOWN_VARIABLE: u16 = 1193;
const NO_SUCH_ROUTINE: u16 = 1305;

const DEGREE: &str = "ob_stmt_parallel_degree";
/// What OceanBase 4 has in its place.
const FORCED_DEGREE: &str = "_force_parallel_query_dop";

/// The server's error, a pattern in the statement, and what it asked for.
const SIMULATOR_ONLY: [(u16, &str, &str); 9] = [
    (
        SqlError::SYNTAX,
        r"^ALTER\s+TABLE\b.*\bMOVE\s+(SUB)?PARTITION\b",
        "MOVE PARTITION",
    ),
    (
        SqlError::SYNTAX,
        r"^ALTER\s+SYSTEM\s+\w+\s+SERVER\s+\d",
        "A server's number",
    ),
    (SqlError::SYNTAX, r"^SHOW\s+TRACE\s+\S", "Exporting a trace"),
    (
        SqlError::SYNTAX,
        r"\b(FROM|JOIN)\s+'[^']*\.(csv|tsv|parquet)'",
        "A file as a table",
    ),
    (
        NO_SUCH_TABLE,
        r"\bsys\.(queries|jobs|tasks|partitions|servers)\b",
        "This sys table",
    ),
    (UNKNOWN_VARIABLE, r"\bshoal_\w+", "A shoal_ variable"),
    (UNKNOWN_VARIABLE, DEGREE, DEGREE),
    (NO_SUCH_ROUTINE, r"^CALL\s+dbgen\b", "dbgen"),
    (NO_SUCH_ROUTINE, r"\bLAST_QUERY_ID\s*\(", "LAST_QUERY_ID()"),
];

/// A refused statement in other words, if there are some that the server may know.
pub fn reword(sql: &str, error: &SqlError) -> Option<String> {
    if error.code != UNKNOWN_VARIABLE || !error.message.to_lowercase().contains(DEGREE) {
        return None;
    }
    let words = token::split(sql).map(|token| match token.kind {
        Kind::Word | Kind::QuotedName
            if token
                .name()
                .is_some_and(|name| name.eq_ignore_ascii_case(DEGREE)) =>
        {
            FORCED_DEGREE.into()
        }
        Kind::Variable if token.text.starts_with("@@") => {
            token.text.to_lowercase().replace(DEGREE, FORCED_DEGREE)
        }
        _ => token.text.to_owned(),
    });
    Some(words.collect())
}

/// The server's error, or a plainer one if the statement asked for what only the simulator does.
pub fn explain(sql: &str, error: SqlError) -> SqlError {
    static PATTERNS: LazyLock<[Regex; SIMULATOR_ONLY.len()]> = LazyLock::new(|| {
        SIMULATOR_ONLY
            .map(|(_, pattern, _)| Regex::new(&format!("(?is){pattern}")).expect("it is valid"))
    });
    let mut features = SIMULATOR_ONLY.iter().zip(&*PATTERNS);
    match features.find(|((code, ..), pattern)| *code == error.code && pattern.is_match(sql)) {
        Some(((.., feature), _)) => SqlError::unsupported(format!(
            "{feature} works only in shoal's own cluster, without --connect"
        )),
        None => error,
    }
}
