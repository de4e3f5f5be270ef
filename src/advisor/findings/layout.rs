//! Describes a table's layout in brief, as in `hash(customer_id) x8 in by_customers`.

use itertools::Itertools;

use crate::catalog::{PartitionRule, PartitionScheme, Table, TableSchema};

/// Describes a table's partitions, its table group and its global indexes.
pub fn layout(table: &Table) -> String {
    let mut text = partitioning(&table.schema);
    if let Some(group) = &table.schema.table_group {
        text += &format!(" in {group}");
    }
    for index in table.indexes.iter().filter(|index| index.layout.is_global) {
        text += &format!("; global {}", index.name());
        if let Some(levels) = levels(&index.entries.schema.scheme) {
            text += &format!(" by {levels}");
        }
    }
    text
}

pub fn partitioning(schema: &TableSchema) -> String {
    if schema.duplicate {
        return "duplicate".into();
    }
    levels(&schema.scheme).unwrap_or("not partitioned".into())
}

fn levels(scheme: &PartitionScheme) -> Option<String> {
    let first = scheme.first_level.as_ref()?;
    let second = scheme.second_level.first().map(AsRef::as_ref);
    let describe = |rule: &PartitionRule| {
        format!("{}({})", rule.method.name(), rule.keys_sql.replace('`', ""))
    };
    let rules = [first].into_iter().chain(second).map(describe).join(", ");
    match second.filter(|_| scheme.templated) {
        Some(second) => Some(format!(
            "{rules} x{}x{}",
            first.parts.len(),
            second.parts.len()
        )),
        None => Some(format!("{rules} x{}", scheme.len())),
    }
}
