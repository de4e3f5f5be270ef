//! Writes PARTITION BY clauses as people do. SHOW CREATE TABLE lists every partition, even of a HASH.

use itertools::Itertools;

use crate::catalog::{PartitionRule, PartitionScheme, TableSchema};
use crate::parser::PartitionDefinition;
use crate::types::quote_name;

/// Writes the clause of a table or an index, if it is partitioned.
pub fn partition_by(scheme: &PartitionScheme) -> Option<String> {
    let first = scheme.first_level.as_ref()?;
    let mut clause = format!("PARTITION BY {}", heading(first));

    if let Some(second) = scheme.second_level.first() {
        // Without a template, there is no shorter way than to list each partition's own parts.
        if !scheme.templated {
            return scheme.partition_by_clause();
        }
        clause += &format!(" SUBPARTITION BY {}", heading(second));
        if !is_counted(second) {
            clause += " SUBPARTITION TEMPLATE";
        }
        clause += &format!(" {}", parts(second, "SUBPARTITION"));
    }
    Some(format!("{clause} {}", parts(first, "PARTITION")))
}

/// Whether two schemes over the same columns have the same partitions, however their keys are spelled.
pub fn is_same_scheme(a: &PartitionScheme, b: &PartitionScheme) -> bool {
    let are_whole = a.first_level.is_none() && b.first_level.is_none();
    let are_alike = a.columns == b.columns && a.names == b.names && a.templated == b.templated;
    are_whole || (are_alike && a.routes_like(b))
}

/// Returns the level of a table's partitioning that divides it into ranges, the first if both do.
pub fn range_level(schema: &TableSchema) -> Option<&PartitionRule> {
    let second = schema.scheme.second_level.first().map(|rule| &**rule);
    let mut levels = schema.scheme.first_level.iter().chain(second);
    levels.find(|rule| rule.method.is_range())
}

/// Writes the method and the keys, such as ``HASH(`id`)``.
fn heading(rule: &PartitionRule) -> String {
    let method = rule.method.name().to_uppercase();
    let keys = &rule.keys_sql;

    // An expression is kept as it was written, so a column by itself may lack its backticks.
    let is_bare_name = rule.keys.len() == 1
        && rule.keys[0].as_column().is_some()
        && keys.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_bare_name {
        format!("{method}({})", quote_name(keys))
    } else {
        format!("{method}({keys})")
    }
}

/// Whether a count says all that there is to say about a level's parts.
fn is_counted(rule: &PartitionRule) -> bool {
    let mut parts = rule.parts.iter().enumerate();
    rule.method.is_hash_or_key()
        && parts.all(|(position, part)| part.name == PartitionDefinition::default_name(position))
}

/// Writes a level's parts, as a count or as a list. `keyword` is PARTITION or SUBPARTITION.
fn parts(rule: &PartitionRule, keyword: &str) -> String {
    if is_counted(rule) {
        return format!("{keyword}S {}", rule.parts.len());
    }

    let mut lines = rule.parts.iter().map(|part| {
        let head = format!("  {keyword} {}", quote_name(&part.name));
        match rule.values_text(part) {
            None => head,
            Some(values) if rule.method.is_range() => format!("{head} VALUES LESS THAN ({values})"),
            Some(values) => format!("{head} VALUES IN ({values})"),
        }
    });
    format!("(\n{}\n)", lines.join(",\n"))
}
