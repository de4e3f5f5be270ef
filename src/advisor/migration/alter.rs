//! The script that changes existing tables to a new design.
//!
//! 1. Tables leave their table groups, which would forbid another partitioning.
//! 2. Each table gets its new keys and partitions.
//! 3. Table groups are made, and tables join them.
//! 4. Tables start or stop being duplicate tables.

use std::sync::Arc;

use super::table_change::TableChange;
use super::text::ScriptText;
use super::{notes, placement};
use crate::catalog::Catalog;

/// Writes the statements that give the tables of `before` the schemas that they have in `after`, under
/// a comment on what running them involves. It is empty if nothing differs.
///
/// The tables may differ in their partitioning, their keys and indexes, their placement, and in columns
/// that become NOT NULL. No rows are read.
pub fn alter_script(before: &Catalog, after: &Catalog) -> String {
    let changes = table_changes(before, after);
    let leaving: Vec<String> = changes
        .iter()
        .filter(|change| leaves_group(change))
        .map(|change| placement::leave_group(change.old))
        .collect();
    let grouping = grouping_statements(before, after, &changes);
    let duplication: Vec<String> = changes
        .iter()
        .filter(|change| changes_duplication(change) && !stops_duplicating_to_join(change))
        .map(|change| placement::set_duplicate_scope(change.new))
        .collect();

    let mut body = ScriptText::default();
    body.section(&leaving);
    for change in &changes {
        body.section(&change.statements);
    }
    body.section(&grouping);
    body.section(&duplication);
    if body.as_str().is_empty() {
        return String::new();
    }

    // The comment says only what bears on these statements.
    let features = notes::Features {
        table_groups: !leaving.is_empty() || !grouping.is_empty(),
        duplicate_tables: changes.iter().any(changes_duplication),
    };
    let repartitioned = changes.iter().filter(|change| change.repartitions());
    let mut script = ScriptText::default();
    script.paragraph(
        "This script changes existing tables. Run it in one session, and stop at the first error.",
    );
    notes::versions(&mut script, features);
    notes::rewrites(&mut script, &changes);
    notes::not_null_columns(&mut script, &changes);
    notes::suspended_keys(&mut script, &changes);
    notes::ranges(&mut script, repartitioned.map(|change| change.new));
    notes::balancing(&mut script, features);

    if !body.as_str().is_ascii() {
        script.section(&["SET NAMES utf8mb4".into()]);
    }
    script.append(body);
    script.finish()
}

/// Lists the tables that `after` has with another schema, in order of name.
fn table_changes<'a>(before: &'a Catalog, after: &'a Catalog) -> Vec<TableChange<'a>> {
    let mut changes = Vec::new();
    for table in before.tables() {
        let old = &table.schema;
        if let Ok(new) = after.table(&old.database, &old.name)
            && !Arc::ptr_eq(old, &new.schema)
        {
            changes.push(TableChange::new(before, old, &new.schema));
        }
    }
    changes
}

/// Writes the statements that make the new table groups, and that put tables in groups.
fn grouping_statements(before: &Catalog, after: &Catalog, changes: &[TableChange]) -> Vec<String> {
    let mut statements = Vec::new();
    for (name, &sharding) in &after.table_groups {
        if !before.table_groups.contains_key(name) {
            statements.push(placement::create_group(name, sharding));
        }
    }

    for change in changes {
        if stops_duplicating_to_join(change) {
            statements.push(placement::set_duplicate_scope(change.new));
        }
        if let Some(group) = &change.new.table_group
            && (change.old.table_group.is_none() || leaves_group(change))
        {
            statements.push(placement::join_group(change.new, group));
        }
    }
    statements
}

/// A table that stays in its group still leaves it while it is partitioned unlike the others.
fn leaves_group(change: &TableChange) -> bool {
    let old_group = &change.old.table_group;
    old_group.is_some() && (*old_group != change.new.table_group || change.repartitions())
}

fn changes_duplication(change: &TableChange) -> bool {
    change.old.duplicate != change.new.duplicate
}

/// OceanBase lets no duplicate table join a group, so such a table is made ordinary just beforehand.
fn stops_duplicating_to_join(change: &TableChange) -> bool {
    change.old.duplicate && !change.new.duplicate && change.new.table_group.is_some()
}
