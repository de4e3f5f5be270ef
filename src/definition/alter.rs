//! ALTER TABLE. The table's definition is read back, edited as a [`Draft`], and checked as a new
//! table's would be. The rows are rewritten only if the old chunks are not valid in the new table.

use std::sync::Arc;

use super::draft::{Draft, FollowUp};
use super::indexes::{check_index_count, fill_indexes, keep_index_homes};
use super::table::{empty_table, place_by_model};
use super::{DefinitionContext, foreign_keys, relation, view};
use crate::catalog::{Table, TableColumn, TableSchema};
use crate::error::Result;
use crate::parser::{Alteration, TableName};
use crate::storage::Partition;
use crate::write::rewrite_rows;

/// Applies `alterations` to a table, from left to right.
pub fn alter_table(
    context: &mut dyn DefinitionContext,
    name: &TableName,
    alterations: Vec<Alteration>,
) -> Result<()> {
    // Edit the definition, and make an empty table from it. The counter never goes back.
    let old = context.table(name)?;
    let mut draft = Draft::of(&old)?;
    for alteration in alterations {
        draft.apply(alteration, &old)?;
    }
    let schema = &old.schema;
    let mut table = empty_table(context, &schema.database, &schema.name, &draft.definition)?;
    let old_counter = old
        .next_auto_increment
        .max(*old.counters.auto_increment.lock());
    table.next_auto_increment = table.next_auto_increment.max(old_counter);
    place_by_model(context, &mut table, draft.repartitioned)?;
    keep_index_homes(&mut table, &old);
    if table.indexes.len() > old.indexes.len() {
        check_index_count(&table.schema)?;
    }
    let new_schema = table.schema.clone();
    let change = foreign_keys::Change {
        old: schema,
        new: &new_schema,
        old_positions: &draft.old_positions,
    };
    change.check(context, !draft.emptied_partitions.is_empty())?;

    // Give it the old rows, as they are if possible.
    let mut partitions = old.partitions.clone();
    for &position in &draft.emptied_partitions {
        partitions[position] = Arc::default();
    }
    if !draft.repartitioned {
        partitions = inherit_partitions(&mut table, &old, &partitions);
    }
    if !draft.repartitioned && can_keep_chunks(schema, &table.schema, &draft.old_positions) {
        table.adopt_partitions(partitions);
        table = fill_indexes(context, table, &old)?;
    } else {
        table = rewrite_rows(context, table, schema, &partitions, &draft.old_positions)?;
    }
    table.inherit_declared(&old, &draft.old_positions);
    if !column_names(schema).eq(column_names(&table.schema)) {
        view::spell_out_older_views(context);
    }
    context.catalog_mut().put_table(table);
    change.finish(context)?;

    // The remaining alterations act on the table in the catalog.
    for follow_up in draft.follow_ups {
        match follow_up {
            FollowUp::MovePartition { partition, server } => {
                let table = context.table(name)?;
                context
                    .catalog_mut()
                    .move_partition(&table, &partition, server)?;
            }
            FollowUp::Rename(new_name) => relation::rename(context, name, &new_name)?,
        }
    }
    Ok(())
}

/// Matches the partitions of `table` with those of `old` by name, and returns each one's share of
/// `old_rows`. A partition that is new gets none.
///
/// A matched partition also keeps its leader, unless the table has joined a table group, which then
/// decides where its partitions go.
fn inherit_partitions(
    table: &mut Table,
    old: &Table,
    old_rows: &[Arc<Partition>],
) -> Vec<Arc<Partition>> {
    let schema = &table.schema;
    let keeps_leaders =
        schema.table_group.is_none() || schema.table_group == old.schema.table_group;
    let old_positions: foldhash::HashMap<&String, usize> =
        old.schema.scheme.names.iter().zip(0..).collect();

    let mut partitions = vec![Arc::default(); schema.scheme.len()];
    let mut homes = table.homes.to_vec();
    for (position, name) in schema.scheme.names.iter().enumerate() {
        let Some(&old_position) = old_positions.get(name) else {
            continue;
        };
        if keeps_leaders {
            homes[position] = old.homes[old_position];
        }
        partitions[position] = old_rows[old_position].clone();
    }
    table.set_homes(homes);
    partitions
}

/// Whether the old table's chunks are valid as they are in the new one. They are if the columns and
/// the primary key are the same, and there is no new CHECK to test the rows against.
fn can_keep_chunks(old: &TableSchema, new: &TableSchema, old_positions: &[Option<usize>]) -> bool {
    let same_order = old_positions
        .iter()
        .copied()
        .eq((0..old.columns.len()).map(Some));
    let same_columns = std::iter::zip(&old.columns, &new.columns)
        .all(|(old_column, new_column)| can_keep_values(old_column, new_column));
    let no_new_check = new.checks.iter().all(|check| {
        let mut old_checks = old.checks.iter();
        old_checks.any(|old_check| old_check.condition == check.condition)
    });

    same_order && same_columns && old.primary_key() == new.primary_key() && no_new_check
}

/// Whether a column's stored values need no conversion and no check under its new definition.
fn can_keep_values(old: &TableColumn, new: &TableColumn) -> bool {
    let becomes_not_null = old.nullable && !new.nullable;
    old.ty == new.ty
        && old.unsigned == new.unsigned
        && old.spatial == new.spatial
        && old.generated == new.generated
        && old.auto_increment == new.auto_increment
        && !becomes_not_null
}

fn column_names(schema: &TableSchema) -> impl Iterator<Item = &String> {
    schema.columns.iter().map(|column| &column.name)
}
