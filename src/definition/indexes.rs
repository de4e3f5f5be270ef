//! What becomes of a table's indexes when ALTER TABLE keeps its rows.
//!
//! An index that has not changed keeps its entries. A local one follows its table's partitions when some
//! are added, dropped or emptied. A global one is then built again, as it is in OceanBase, since any of
//! its partitions may have had entries for the rows that are gone.

use std::sync::Arc;

use foldhash::HashMap;

use super::DefinitionContext;
use crate::catalog::{IndexTable, Table, TableEditor, TableSchema};
use crate::error::{Result, bail};
use crate::storage::Partition;
use crate::types::same_name;

/// OceanBase's limit on the indexes of one table, which does not count the primary key.
const MAX_INDEXES: usize = 128;

/// Fails if a table has too many indexes. The binder does not check this, because a database file
/// from before the limit must still open.
pub fn check_index_count(schema: &TableSchema) -> Result<()> {
    let primary_keys = usize::from(!schema.has_row_numbers());
    if schema.indexes.len() - primary_keys > MAX_INDEXES {
        bail!(
            TooManyKeys,
            "Too many keys specified; max {MAX_INDEXES} keys allowed"
        );
    }
    Ok(())
}

/// Leaves each global index that is still partitioned in the same way on the servers that it was on.
pub fn keep_index_homes(table: &mut Table, old: &Table) {
    for position in 0..table.indexes.len() {
        let index = &table.indexes[position];
        let same_index = old
            .indexes
            .iter()
            .find(|other| same_name(other.name(), index.name()));
        if let Some(same_index) = same_index
            && index.layout.is_global
            && is_partitioned_alike(index, same_index)
        {
            table.set_index_homes(position, same_index.entries.homes.to_vec());
        }
    }
}

/// Gives `table`, which has adopted partitions of `old`, the entries of all its indexes. It fails if a
/// new unique index would have a duplicate.
pub fn fill_indexes(
    context: &dyn DefinitionContext,
    mut table: Table,
    old: &Table,
) -> Result<Table> {
    let address = |partition: &Arc<Partition>| Arc::as_ptr(partition).addr();
    let old_numbers: HashMap<usize, usize> = old.partitions.iter().map(address).zip(0..).collect();
    let has_all_rows = table.rows() == old.rows();

    let mut to_build = Vec::new();
    for (position, index) in table.indexes.iter_mut().enumerate() {
        let same_entries = old.indexes.iter().find(|other| {
            let has_same_partitions = has_all_rows && is_partitioned_alike(index, other);
            index.has_entries_like(other) && (!index.layout.is_global || has_same_partitions)
        });
        let Some(same_entries) = same_entries else {
            to_build.push(position);
            continue;
        };

        let old_partitions = &same_entries.entries.partitions;
        let beside = |rows: &Arc<Partition>| match old_numbers.get(&address(rows)) {
            Some(&number) => old_partitions[number].clone(),
            None => Arc::default(),
        };
        let partitions = if index.layout.is_global {
            old_partitions.clone()
        } else {
            table.partitions.iter().map(beside).collect()
        };
        Arc::make_mut(&mut index.entries).adopt_partitions(partitions);
    }

    let mut editor = TableEditor::new(table, context.write_scope());
    for position in to_build {
        context.check_interrupt()?;
        editor.build_index(position)?;
    }
    editor.finish()
}

/// Whether two indexes are both global, and would put the same entry in partitions of the same number.
fn is_partitioned_alike(a: &IndexTable, b: &IndexTable) -> bool {
    let [a_scheme, b_scheme] = [a, b].map(|index| &index.entries.schema.scheme);
    let are_whole = a_scheme.first_level.is_none() && b_scheme.first_level.is_none();
    let route_alike = a_scheme.columns == b_scheme.columns && a_scheme.routes_like(b_scheme);
    a.layout.is_global && b.layout.is_global && (are_whole || route_alike)
}
