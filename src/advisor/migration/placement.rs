//! The statements about table groups and duplicate tables. Each is one line.

use super::text::alter_table;
use crate::catalog::{Sharding, TableSchema};
use crate::types::{quote, quote_name};

pub fn create_group(name: &str, sharding: Sharding) -> String {
    let name = quote_name(name);
    let sharding = quote(sharding.name());
    format!("CREATE TABLEGROUP IF NOT EXISTS {name} SHARDING = {sharding}")
}

pub fn join_group(schema: &TableSchema, group: &str) -> String {
    alter_table(schema, &format!("TABLEGROUP = {}", quote(group)))
}

pub fn leave_group(schema: &TableSchema) -> String {
    join_group(schema, "")
}

/// Writes the statement that makes a table a duplicate table, or an ordinary one, as `schema` has it.
pub fn set_duplicate_scope(schema: &TableSchema) -> String {
    let scope = if schema.duplicate { "cluster" } else { "none" };
    alter_table(schema, &format!("DUPLICATE_SCOPE = '{scope}'"))
}
