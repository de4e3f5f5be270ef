//! Writes the ALTER TABLE statements that apply one choice to one table.
//!
//! OceanBase demands that the primary key and every LOCAL unique index include the partition key.
//! So repartitioning can take several statements. For a table with `PRIMARY KEY (id)`, they are:
//!
//! ```text
//! ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, k)
//! ALTER TABLE t PARTITION BY HASH(k) PARTITIONS 8
//! ALTER TABLE t ADD UNIQUE INDEX uk_former_primary (id) GLOBAL
//! ```
//!
//! An index that a foreign key uses cannot be dropped, so such a key is dropped first and added again last.

use std::sync::Arc;

use itertools::Itertools;

use super::design::Choice;
use crate::catalog::{Catalog, ForeignKey, Index, KeyKind, PartitionMethod, Table, TableSchema};
use crate::storage::KeyColumn;
use crate::types::{quote_name, same_name};
use crate::vector::{SortColumn, sort_order};

/// The statements for one table. There are none if the table is already as the choice wants it.
#[derive(Default)]
pub struct TableChange {
    /// These repartition the table, and adapt its keys.
    pub partitioning: Vec<String>,
    /// This makes the table a duplicate table, or an ordinary one again.
    pub duplication: Option<String>,
}

impl TableChange {
    pub fn new(
        catalog: &Catalog,
        table: &Arc<Table>,
        choice: Choice,
        partition_count: usize,
    ) -> Self {
        let schema = &table.schema;
        let partitioning = match choice {
            Choice::Keep => return Self::default(),
            Choice::Duplicate => merge_partitions(schema),
            Choice::Hash(position) => partition_by_hash(schema, position, partition_count),
            Choice::Range(position) => partition_by_range(table, position, partition_count),
        };

        let partitioning = match choice {
            Choice::Hash(position) | Choice::Range(position) if !partitioning.is_empty() => {
                around_foreign_keys(catalog, schema, position, partitioning)
            }
            _ => partitioning,
        };

        let wants_duplicate = choice == Choice::Duplicate;
        let duplication = if wants_duplicate == schema.duplicate {
            None
        } else if wants_duplicate {
            Some(alter_table(schema, "DUPLICATE_SCOPE = 'cluster'"))
        } else {
            Some(alter_table(schema, "DUPLICATE_SCOPE = 'none'"))
        };

        Self {
            partitioning,
            duplication,
        }
    }
}

pub fn alter_table(schema: &TableSchema, action: &str) -> String {
    let database = quote_name(&schema.database);
    let table = quote_name(&schema.name);
    format!("ALTER TABLE {database}.{table} {action}")
}

/// The method that can hash a column. HASH takes only integers, and KEY takes the other types.
pub fn hash_method(schema: &TableSchema, position: usize) -> PartitionMethod {
    if schema.columns[position].ty.is_integer() {
        PartitionMethod::Hash
    } else {
        PartitionMethod::Key
    }
}

/// Puts all the rows in one partition, before the table is duplicated. A task's scan reads one
/// partition, so only a copy that is in one piece can serve every task of a join.
fn merge_partitions(schema: &TableSchema) -> Vec<String> {
    if schema.scheme.len() == 1 {
        return Vec::new();
    }

    // The present key's columns are used again, because the unique keys already include them.
    let key = schema
        .scheme
        .columns
        .iter()
        .map(|&position| column_name(schema, position))
        .join(", ");
    let action = format!("PARTITION BY KEY({key}) PARTITIONS 1");
    vec![alter_table(schema, &action)]
}

fn partition_by_hash(schema: &TableSchema, position: usize, count: usize) -> Vec<String> {
    if is_hashed_by(schema, position, count) {
        return Vec::new();
    }
    let method = hash_method(schema, position).name().to_uppercase();
    let column = column_name(schema, position);
    let clause = format!("{method}({column}) PARTITIONS {count}");
    repartition(schema, position, &clause)
}

/// Whether the table already has exactly the partitions that [`partition_by_hash`] would give it.
fn is_hashed_by(schema: &TableSchema, position: usize, count: usize) -> bool {
    let scheme = &schema.scheme;
    let Some(rule) = &scheme.first_level else {
        return false;
    };
    rule.method == hash_method(schema, position)
        && scheme.columns == [position]
        && rule.keys[0].as_column().is_some()
        && scheme.second_level.is_empty()
        && scheme.len() == count
}

fn partition_by_range(table: &Arc<Table>, position: usize, count: usize) -> Vec<String> {
    let mut upper_bounds = quantiles(table, position, count);
    upper_bounds.push("MAXVALUE".into());

    let partitions = upper_bounds
        .iter()
        .enumerate()
        .map(|(number, bound)| format!("\n  PARTITION p{number} VALUES LESS THAN ({bound})"))
        .join(",");
    let column = column_name(&table.schema, position);
    let clause = format!("RANGE COLUMNS({column}) ({partitions})");
    repartition(&table.schema, position, &clause)
}

/// Returns, as SQL, the values that cut the table's sample into `count` equal shares by a column.
/// They are the bounds of an equi-depth histogram. NULLs and repeats cannot be bounds of ranges and
/// are left out, so a skewed column gets fewer shares.
fn quantiles(table: &Arc<Table>, position: usize, count: usize) -> Vec<String> {
    let statistics = table.statistics();
    let Some(sample) = statistics.sample() else {
        return Vec::new();
    };
    let values = &*sample.column(position);
    let ty = table.schema.columns[position].ty;

    let ascending = SortColumn {
        values: values.clone(),
        collation: ty.collation(),
        descending: false,
    };
    let sorted_rows = sort_order(&[ascending], sample.rows);

    (1..count)
        .map(|share| sorted_rows[share * sample.rows / count])
        .map(|row| values.value(row as usize))
        .filter(|value| !value.is_null())
        .dedup()
        .map(|value| value.to_sql(ty))
        .collect()
}

/// Writes `PARTITION BY clause`, whose key is the column at `position`, and the changes to the
/// table's unique keys that must go with it.
fn repartition(schema: &TableSchema, position: usize, clause: &str) -> Vec<String> {
    let mut actions = Vec::new();
    let mut global_indexes = Vec::new();

    // A primary key that lacks the partition key is widened, and such a LOCAL index is dropped.
    // Either way, a GLOBAL index takes over the uniqueness that it enforced.
    for index in schema.unique_keys() {
        if includes_column(index, position) {
            continue;
        }
        let columns = index
            .columns
            .iter()
            .map(|column| key_column_sql(schema, column))
            .join(", ");

        if index.kind == KeyKind::Primary {
            let added = column_name(schema, position);
            actions.push(format!(
                "DROP PRIMARY KEY, ADD PRIMARY KEY ({columns}, {added})"
            ));
            global_indexes.push(add_global_index(&former_primary_name(schema), &columns));
        } else if !index.global {
            actions.push(format!("DROP INDEX {}", quote_name(&index.name)));
            global_indexes
                .push(add_global_index(&index.name, &columns) + &index_options(schema, index));
        }
    }

    actions.push(format!("PARTITION BY {clause}"));
    actions.extend(global_indexes);
    actions
        .iter()
        .map(|action| alter_table(schema, action))
        .collect()
}

/// Adds to the `statements` that partition a table by the column at `position` those that take away and
/// restore the foreign keys which use an index that they drop.
fn around_foreign_keys(
    catalog: &Catalog,
    schema: &TableSchema,
    position: usize,
    statements: Vec<String>,
) -> Vec<String> {
    let is_dropped = |index: &&Index| {
        index.kind == KeyKind::Unique && !index.global && !includes_column(index, position)
    };
    let loses_index = |columns: &[usize]| {
        let mut dropped = schema.indexes.iter().filter(is_dropped);
        dropped.any(|index| index.starts_with(columns))
    };

    // The table may be at either end of a key, or at both.
    let own_keys = schema
        .foreign_keys
        .iter()
        .filter(|key| loses_index(&key.columns));
    let mut keys: Vec<(&TableSchema, &ForeignKey)> = own_keys.map(|key| (schema, key)).collect();
    for (child, key) in catalog.keys_to(schema) {
        let referenced = schema.column_positions(&key.parent_columns);
        if referenced.is_some_and(|columns| loses_index(&columns)) {
            keys.push((&child.schema, key));
        }
    }
    if keys.is_empty() {
        return statements;
    }

    let mut before = Vec::new();
    let mut after = Vec::new();
    for (child, key) in keys
        .iter()
        .unique_by(|(child, key)| (&child.database, &key.name))
    {
        before.push(alter_table(
            child,
            &format!("DROP FOREIGN KEY {}", quote_name(&key.name)),
        ));
        after.push(alter_table(
            child,
            &format!("ADD {}", key.qualified_definition(child)),
        ));
    }

    // No row changes, so none has to be checked again.
    after.insert(0, "SET foreign_key_checks = 0".into());
    after.push("SET foreign_key_checks = 1".into());
    [before, statements, after].concat()
}

/// Writes what an index keeps of its options when it becomes global.
fn index_options(schema: &TableSchema, index: &Index) -> String {
    let mut options = String::new();
    if !index.storing.is_empty() {
        let mut names = index
            .storing
            .iter()
            .map(|&position| column_name(schema, position));
        options += &format!(" STORING ({})", names.join(", "));
    }
    if !index.visible {
        options += " INVISIBLE";
    }
    options
}

/// Whether an index has the whole of a column, and not just a prefix of it.
fn includes_column(index: &Index, position: usize) -> bool {
    index
        .columns
        .iter()
        .any(|column| column.position == position && column.prefix.is_none())
}

fn add_global_index(name: &str, columns: &str) -> String {
    format!("ADD UNIQUE INDEX {} ({columns}) GLOBAL", quote_name(name))
}

/// Finds an unused name for the index that keeps the old primary key unique.
fn former_primary_name(schema: &TableSchema) -> String {
    let is_taken = |name: &str| {
        schema
            .indexes
            .iter()
            .any(|index| same_name(&index.name, name))
    };
    let mut name = String::from("uk_former_primary");
    while is_taken(&name) {
        name.push('_');
    }
    name
}

fn key_column_sql(schema: &TableSchema, column: &KeyColumn) -> String {
    let name = column_name(schema, column.position);
    match column.prefix {
        Some(length) => format!("{name}({length})"),
        None => name,
    }
}

fn column_name(schema: &TableSchema, position: usize) -> String {
    quote_name(&schema.columns[position].name)
}
