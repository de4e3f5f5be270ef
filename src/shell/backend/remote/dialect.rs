//! Handles the statements that shoal accepts and a real server does not.
//!
//! The server always sees a statement first as it was typed, and this module acts only on the error
//! that comes back. So nothing here can get in the way of a statement that the server understands.

use std::sync::LazyLock;

use regex::Regex;

use crate::shell::backend::SqlError;
use crate::shell::token::{self, Token, TokenKind};

// These are MySQL's error codes.
const NO_SUCH_TABLE: u16 = 1146;
const UNKNOWN_VARIABLE: u16 = 1193;
const NO_SUCH_ROUTINE: u16 = 1305;

/// shoal's variable for the degree of parallelism.
const DEGREE_VARIABLE: &str = "ob_stmt_parallel_degree";
/// The variable that OceanBase 4 has in its place.
const OCEANBASE_4_DEGREE_VARIABLE: &str = "_force_parallel_query_dop";

/// A feature that only shoal's own cluster has, and the way to recognise an attempt to use it.
struct LocalFeature {
    /// The subject of the sentence "... works only in shoal's own cluster".
    name: &'static str,
    /// The error that a server gives for it.
    error_code: u16,
    /// This matches a statement that uses it.
    pattern: Regex,
}

impl LocalFeature {
    fn new(name: &'static str, error_code: u16, pattern: &str) -> Self {
        // The flags ignore case, and let `.` match a newline.
        let pattern = Regex::new(&format!("(?is){pattern}")).expect("the pattern is valid");
        Self {
            name,
            error_code,
            pattern,
        }
    }
}

static LOCAL_FEATURES: LazyLock<[LocalFeature; 9]> = LazyLock::new(|| {
    [
        LocalFeature::new(
            "MOVE PARTITION",
            SqlError::SYNTAX,
            r"^ALTER\s+TABLE\b.*\bMOVE\s+(SUB)?PARTITION\b",
        ),
        LocalFeature::new(
            "Naming a server by its number",
            SqlError::SYNTAX,
            r"^ALTER\s+SYSTEM\s+\w+\s+SERVER\s+\d",
        ),
        LocalFeature::new("Exporting a trace", SqlError::SYNTAX, r"^SHOW\s+TRACE\s+\S"),
        LocalFeature::new(
            "Reading a file as a table",
            SqlError::SYNTAX,
            r"\b(FROM|JOIN)\s+'[^']*\.(csv|tsv|parquet)'",
        ),
        LocalFeature::new(
            "This sys table",
            NO_SUCH_TABLE,
            r"\bsys\.(queries|jobs|tasks|partitions|servers)\b",
        ),
        LocalFeature::new("A shoal_ variable", UNKNOWN_VARIABLE, r"\bshoal_\w+"),
        LocalFeature::new(DEGREE_VARIABLE, UNKNOWN_VARIABLE, DEGREE_VARIABLE),
        LocalFeature::new("dbgen", NO_SUCH_ROUTINE, r"^CALL\s+dbgen\b"),
        LocalFeature::new("LAST_QUERY_ID()", NO_SUCH_ROUTINE, r"\bLAST_QUERY_ID\s*\("),
    ]
});

/// Returns a refused statement in other words that the server may know, if there are any.
///
/// The only case is the degree variable: `SET ob_stmt_parallel_degree = 4` becomes
/// `SET _force_parallel_query_dop = 4`.
pub fn translate(sql: &str, error: &SqlError) -> Option<String> {
    if error.code != UNKNOWN_VARIABLE || !error.message.to_lowercase().contains(DEGREE_VARIABLE) {
        return None;
    }
    Some(token::split(sql).map(rename_degree_variable).collect())
}

/// Returns a token's text, with OceanBase 4's name for the degree variable. Strings, comments and
/// user variables stay as they are.
fn rename_degree_variable(token: Token) -> String {
    if let Some(name) = token.name()
        && name.eq_ignore_ascii_case(DEGREE_VARIABLE)
    {
        return OCEANBASE_4_DEGREE_VARIABLE.into();
    }
    if token.kind == TokenKind::Variable && token.text.starts_with("@@") {
        let variable = token.text.to_lowercase();
        return variable.replace(DEGREE_VARIABLE, OCEANBASE_4_DEGREE_VARIABLE);
    }
    token.text.into()
}

/// Replaces the server's error with a clearer one if the statement used a feature that only shoal
/// has.
pub fn clarify_error(sql: &str, error: SqlError) -> SqlError {
    for feature in LOCAL_FEATURES.iter() {
        if feature.error_code == error.code && feature.pattern.is_match(sql) {
            let name = feature.name;
            let message = format!("{name} works only in shoal's own cluster, not with --connect");
            return SqlError::unsupported(message);
        }
    }
    error
}
