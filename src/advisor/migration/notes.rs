//! The paragraphs of the comment at the top of a script. Each function adds its own only if the script
//! calls for it. `docs/migration.md` has the sources of what they say.
//!
//! The keywords of placement are never in capitals here, so that a filter for those statements passes
//! the comment whole.

use itertools::Itertools;

use super::partitioning::range_level;
use super::table_change::{ChildKey, TableChange};
use super::text::{ScriptText, table_name};
use crate::catalog::{PartitionBound, PartitionRule, TableSchema};
use crate::types::quote_name;

/// What a script uses that not every server has.
#[derive(Clone, Copy)]
pub struct Features {
    pub table_groups: bool,
    pub duplicate_tables: bool,
}

impl Features {
    fn has_placement(self) -> bool {
        self.table_groups || self.duplicate_tables
    }
}

pub fn versions(script: &mut ScriptText, features: Features) {
    let mut prose = String::from("Versions: ");
    if features.table_groups {
        prose += "Table groups need OceanBase 4.2 or later. ";
    }
    if features.duplicate_tables {
        prose += "OceanBase 4.3.5 BP1 can turn an existing table into a duplicate table and back. An \
            older version may refuse that with error 1235, and then takes duplicate_scope = 'cluster' \
            only in CREATE TABLE. ";
    }
    prose += if features.has_placement() {
        "Statements of the other kinds"
    } else {
        "Statements of these kinds"
    };
    prose += " were run on OceanBase's engine seekdb 1.4. The oldest version that takes them is not \
        known.";
    script.paragraph(&prose);
}

pub fn rewrites(script: &mut ScriptText, changes: &[TableChange]) {
    let mut items = Vec::new();
    for change in changes {
        let reason = match (change.changes_primary_key(), change.repartitions()) {
            (true, true) => "twice, for its primary key and for its partitions",
            (true, false) => "once, for its primary key",
            (false, true) => "once, for its partitions",
            (false, false) => continue,
        };
        items.push(format!("{}: {reason}", table_name(change.old)));
    }
    list(
        script,
        "Offline rewrites: Each of these tables is copied with its indexes. It is locked \
         meanwhile, and the copy needs as much space again.",
        &items,
    );

    let made_whole = changes
        .iter()
        .filter(|change| change.repartitions() && change.new.scheme.first_level.is_none());
    let names = made_whole.map(|change| table_name(change.old));
    list(
        script,
        "seekdb 1.4 refuses REMOVE PARTITIONING. Where it is refused, give these tables one partition \
         by their present key instead.",
        &names.collect_vec(),
    );
}

pub fn not_null_columns(script: &mut ScriptText, changes: &[TableChange]) {
    let mut queries = Vec::new();
    for change in changes {
        let table = table_name(change.old);
        for column in change.columns_made_not_null() {
            let column = quote_name(&column.name);
            queries.push(format!(
                "SELECT COUNT(*) FROM {table} WHERE {column} IS NULL"
            ));
        }
    }
    list(
        script,
        "NOT NULL: A column that becomes NOT NULL must hold no NULL in production, and the application \
         must write none. Check first that each of these gives 0.",
        &queries,
    );
}

pub fn suspended_keys(script: &mut ScriptText, changes: &[TableChange]) {
    let keys = changes.iter().flat_map(|change| &change.suspended_keys);
    let describe = |ChildKey { child, key }: &ChildKey| {
        format!("{} of {}", quote_name(&key.name), table_name(child))
    };
    let items = keys.unique_by(|key| key.identity()).map(describe);
    list(
        script,
        "Foreign keys: These would block a step, so they are dropped before it and added again after \
         it, without checking the rows. Stop writes to the tables at both their ends meanwhile. A key \
         that was declared without a name may have another on the server: see SHOW CREATE TABLE.",
        &items.collect_vec(),
    );
}

/// Says how to keep up the ranges of those `tables` that have some.
pub fn ranges<'a>(script: &mut ScriptText, tables: impl Iterator<Item = &'a TableSchema>) {
    let mut bounded = Vec::new();
    let mut unbounded = Vec::new();
    let mut with_global_indexes = Vec::new();
    let mut with_ranges_beneath = Vec::new();
    for schema in tables {
        let Some(rule) = range_level(schema) else {
            continue;
        };
        let name = table_name(schema);
        match last_bound(rule) {
            Some(bound) => bounded.push(format!("{name}: {} below {bound}", rule.keys_sql)),
            None => unbounded.push(name.clone()),
        }
        if schema.indexes.iter().any(|index| index.global) {
            with_global_indexes.push(name.clone());
        }
        let first_level = schema.scheme.first_level.as_ref();
        if first_level.is_some_and(|first| !first.method.is_range()) {
            with_ranges_beneath.push(name);
        }
    }

    list(
        script,
        "Ranges: These tables refuse a row beyond their last range. Add ranges ahead of time, with ADD \
         PARTITION.",
        &bounded,
    );
    list(
        script,
        "Ranges: These tables end in a MAXVALUE range, which takes every later row. ADD PARTITION is \
         refused while it is there. To add ranges, drop it while it is still empty, add them, and add \
         it again. Once it has rows, repartition the table instead.",
        &unbounded,
    );
    list(
        script,
        "In these tables the ranges are subpartitions. Add one to each partition with MODIFY PARTITION \
         ... ADD SUBPARTITION, and remove old rows with DROP SUBPARTITION.",
        &with_ranges_beneath,
    );
    list(
        script,
        "Removing old rows with DROP PARTITION, or dropping any other range, rebuilds the global \
         indexes of these tables.",
        &with_global_indexes,
    );
}

/// Writes the limit of a level's last range, unless that is MAXVALUE.
fn last_bound(rule: &PartitionRule) -> Option<String> {
    let last = rule.parts.last()?;
    match &last.bound {
        PartitionBound::LessThan(limits) if limits[0].is_some() => rule.values_text(last),
        _ => None,
    }
}

pub fn balancing(script: &mut ScriptText, features: Features) {
    if !features.has_placement() {
        return;
    }
    script.paragraph(
        "Balancing: The statements about placement return at once, and partitions move at the tenant's \
         next partition balancing. That runs every partition_balance_schedule_interval (2 hours by \
         default), or daily at 00:00 where a scheduled job has replaced that setting. With the \
         DBMS_BALANCE package, CALL DBMS_BALANCE.TRIGGER_PARTITION_BALANCE() starts it now. Both \
         enable_rebalance and enable_transfer must be on. In shoal, run ALTER SYSTEM REBALANCE.",
    );
}

/// Adds a paragraph with a list under it, unless the list is empty.
pub fn list(script: &mut ScriptText, prose: &str, items: &[String]) {
    if items.is_empty() {
        return;
    }
    script.paragraph(prose);
    for item in items {
        script.item(item);
    }
}
