//! Repairs the quoting in OceanBase's table definitions.
//!
//! OceanBase's SHOW CREATE TABLE does not escape the members of an ENUM or a SET, or the bounds of
//! a partition. It prints `enum('men's')`, which nothing can read back.

use std::borrow::Cow;
use std::sync::LazyLock;

use fancy_regex::{Captures, Regex};
use itertools::Itertools;

/// This table option marks a definition as OceanBase's.
const OCEANBASE_MARKER: &str = " TABLET_SIZE = ";

/// A line that contains one of these has a list of unescaped strings. The backtick is the end of
/// the column's or the partition's name.
const LIST_OPENINGS: [&str; 4] = ["` enum(", "` set(", "` values in (", "` values less than ("];

/// This matches the text of one string in such a list: what follows `('` or `,'`, up to the next
/// `',` or `')`. A string that itself contains one of those endings cannot be told from two
/// strings.
static LIST_MEMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?<=[(,]').*?(?='[,)])").expect("the pattern is valid"));

/// Escapes the strings that OceanBase left unescaped. Any other server's definition is left as it
/// is.
pub fn repair_quoting(definition: String) -> String {
    if !definition.contains(OCEANBASE_MARKER) {
        return definition;
    }
    definition.lines().map(repair_line).join("\n")
}

fn repair_line(line: &str) -> Cow<'_, str> {
    if !LIST_OPENINGS.iter().any(|opening| line.contains(opening)) {
        return line.into();
    }
    let escape = |member: &Captures<str>| member[0].replace('\\', r"\\").replace('\'', "''");
    LIST_MEMBER.replace_all(line, escape)
}
