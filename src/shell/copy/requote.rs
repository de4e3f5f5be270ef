//! OceanBase's SHOW CREATE TABLE leaves an ENUM's members and a partition's bounds unescaped, as in
//! `enum('men's')`, which nothing can read back.

use std::sync::LazyLock;

use fancy_regex::{Captures, Regex};
use itertools::Itertools;

const LISTS: [&str; 4] = ["` enum(", "` set(", "` values in (", "` values less than ("];

static MEMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?<=[(,]').*?(?='[,)])").expect("it is valid"));

/// Any other server's definition is left as it is.
pub fn requoted(definition: String) -> String {
    if !definition.contains(" TABLET_SIZE = ") {
        return definition;
    }
    let escaped = |member: &Captures<str>| member[0].replace('\\', r"\\").replace('\'', "''");
    let mut lines =
        definition
            .lines()
            .map(|line| match LISTS.iter().any(|list| line.contains(list)) {
                true => MEMBER.replace_all(line, escaped),
                false => line.into(),
            });
    lines.join("\n")
}
