//! Warns of the parts of a dump that only some OceanBase servers accept.
//!
//! They stay in the script. Another collation would change answers, and a server that lacks a spatial
//! reference system refuses the values in it as well as the column.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::schema::Schema;
use crate::shell::diagnostic::warn;
use crate::shell::token::quote_name;

/// The collations that every version of OceanBase has.
const COMMON_COLLATIONS: [&str; 3] = ["utf8mb4_general_ci", "utf8mb4_bin", "binary"];

/// Prints a warning for each thing that the definitions need, however many of them need it.
pub fn warn_of_server_needs(schemas: &[Schema]) {
    let mut users: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut note = |name: String, definition: &str| {
        for need in needs_of(definition) {
            users.entry(need).or_default().push(name.clone());
        }
    };
    for schema in schemas {
        let database = quote_name(&schema.name);
        note(database.to_string(), &schema.definition);
        for table in &schema.tables {
            note(table.qualified_name.clone(), &table.definition);
        }
        for view in &schema.views {
            note(
                format!("{database}.{}", quote_name(&view.name)),
                &view.definition,
            );
        }
    }

    for (need, names) in users {
        let others = match names.len() - 1 {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        warn(&format!(
            "an OceanBase server that lacks {need} will refuse {}{others}",
            names[0]
        ));
    }
}

/// Lists the collations and the spatial reference systems in a definition that a server may lack.
fn needs_of(definition: &str) -> Vec<String> {
    let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
    let words = definition
        .split(is_separator)
        .filter(|word| !word.is_empty());

    let mut needs = Vec::new();
    for (keyword, value) in words.map(str::to_lowercase).tuple_windows() {
        let is_rare_collation = value.starts_with("utf8") && !COMMON_COLLATIONS.contains(&&*value);
        if keyword == "collate" && is_rare_collation {
            needs.push(format!("the collation {value}"));
        } else if keyword == "srid" && value.parse().is_ok_and(|srid: u32| srid != 0) {
            needs.push(format!("the spatial reference system {value}"));
        }
    }
    needs.into_iter().unique().collect()
}
