//! Checks the definitions of a table's primary key and indexes, with OceanBase's errors.

use std::sync::Arc;

use super::Binder;
use super::define::{check_distinct_columns, is_large_object};
use crate::catalog::{Index, KeyKind, PartitionMethod, PartitionScheme, TableSchema};
use crate::error::{Error, Result, bail, error};
use crate::parser::{KeyDefinition, PartitionByClause};
use crate::storage::{Key, KeyColumn};
use crate::types::{Type, same_name};

/// The name of every primary key.
const PRIMARY_KEY_NAME: &str = "PRIMARY";

impl Binder<'_> {
    /// Adds the keys to a schema that has none yet.
    pub(super) fn add_indexes(
        &mut self,
        schema: &mut TableSchema,
        keys: &[KeyDefinition],
    ) -> Result<()> {
        for key in keys {
            add_index(schema, key)?;
        }
        schema.indexes.sort_by_key(|index| index.kind);

        // `PARTITION BY KEY ()` means the primary key, so the partitioning is bound once that is in place.
        let mut keys: Vec<&KeyDefinition> = keys.iter().collect();
        keys.sort_by_key(|key| key.kind);
        for (position, key) in keys.into_iter().enumerate() {
            let Some(clause) = &key.partitioning else {
                continue;
            };
            if key.global == Some(false) {
                return Err(Error::unsupported(
                    "PARTITION BY on a LOCAL index, and nor does OceanBase",
                ));
            }
            let scheme = self.index_scheme(schema, &schema.indexes[position], clause)?;
            schema.indexes[position].scheme = Some(Arc::new(scheme));
        }
        Ok(())
    }

    /// Binds a global index's own partitioning, over the columns of its table.
    fn index_scheme(
        &mut self,
        schema: &TableSchema,
        index: &Index,
        clause: &PartitionByClause,
    ) -> Result<PartitionScheme> {
        let level = &clause.first;
        if clause.second.is_some() {
            return Err(Error::unsupported(
                "subpartitions of an index, and nor does OceanBase",
            ));
        }
        if level.method.takes_columns()
            && let Some(name) = level
                .keys
                .iter()
                .find(|name| schema.column_position(name).is_none())
        {
            return Err(unknown_partition_column(name));
        }
        let scheme = self.define_scheme(schema, clause)?;

        // The index's columns must decide the partition, so that equal keys are together.
        for &position in &scheme.columns {
            if has_whole_column(&index.columns, position) {
                continue;
            }
            if has_whole_column(schema.primary_key(), position) || index.storing.contains(&position)
            {
                bail!(
                    KeyLacksPartitionColumn,
                    "A GLOBAL INDEX must include all columns in its partitioning function"
                );
            }
            return Err(unknown_partition_column(&schema.columns[position].name));
        }

        // Ranges must also cut the index where its own order does.
        let leading = index.columns[..scheme.columns.len()].iter();
        let mut leading = leading.map(|column| column.position);
        let follows_index_order = match level.method {
            PartitionMethod::Range => leading.all(|position| scheme.columns.contains(&position)),
            PartitionMethod::RangeColumns => leading.eq(scheme.columns.iter().copied()),
            _ => true,
        };
        if !follows_index_order {
            return Err(Error::unsupported(
                "RANGE partitioning of an index by other than its first columns, and nor does OceanBase",
            ));
        }
        Ok(scheme)
    }
}

fn unknown_partition_column(name: &str) -> Error {
    error!(
        UnknownColumn,
        "Unknown column '{name}' in 'partition function': an index is partitioned by its own whole columns"
    )
}

/// Checks a key's definition, and adds it to the schema. A primary key makes its columns NOT NULL.
fn add_index(schema: &mut TableSchema, key: &KeyDefinition) -> Result<()> {
    check_distinct_columns(key.columns.iter().map(|(name, _)| name.as_str()))?;
    let is_primary = key.kind == KeyKind::Primary;

    let mut columns = Vec::new();
    for (name, prefix) in &key.columns {
        let column = key_column(schema, name, *prefix)?;
        if is_primary {
            schema.columns[column.position].nullable = false;
        }
        columns.push(column);
    }

    let first_column = &schema.columns[columns[0].position].name;
    let name = index_name(schema, key, first_column)?;
    let storing = if is_primary {
        Vec::new()
    } else {
        stored_columns(schema, key, &columns)?
    };
    schema.indexes.push(Index {
        name,
        kind: key.kind,
        columns,
        global: !is_primary && (key.global == Some(true) || key.partitioning.is_some()),
        scheme: None,
        storing,
        visible: is_primary || key.visible,
    });
    Ok(())
}

/// Resolves the STORING clause. It leaves out the columns that the index has whole anyway.
fn stored_columns(schema: &TableSchema, key: &KeyDefinition, own: &Key) -> Result<Vec<usize>> {
    check_distinct_columns(key.storing.iter().map(String::as_str))?;
    let mut positions = Vec::new();
    for name in &key.storing {
        let Some(position) = schema.column_position(name) else {
            bail!(UnknownColumn, "Unknown column '{name}' in 'STORING clause'");
        };
        if is_large_object(schema.columns[position].ty) {
            bail!(
                WrongKeyColumn,
                "The used storage engine can't index column '{name}'"
            );
        }
        if !has_whole_column(own, position) {
            positions.push(position);
        }
    }
    Ok(positions)
}

fn has_whole_column(key: &Key, position: usize) -> bool {
    key.iter()
        .any(|column| column.position == position && column.prefix.is_none())
}

/// Resolves one column of a key. `prefix` is the 10 of `KEY (name(10))`.
fn key_column(schema: &TableSchema, name: &str, prefix: Option<u64>) -> Result<KeyColumn> {
    let Some(position) = schema.column_position(name) else {
        bail!(
            NoSuchKeyColumn,
            "Key column '{name}' doesn't exist in table"
        );
    };

    // Only a string can have a prefix, and a large object cannot be indexed whole.
    let ty = schema.columns[position].ty;
    let can_be_indexed = match prefix {
        Some(length) => length > 0 && matches!(ty, Type::Text(_)),
        None => !is_large_object(ty),
    };
    if !can_be_indexed {
        bail!(
            WrongKeyColumn,
            "The used storage engine can't index column '{name}' that way"
        );
    }

    Ok(KeyColumn {
        position,
        collation: ty.collation(),
        prefix: prefix.map(|length| length as usize),
    })
}

/// Chooses the name of a new index.
fn index_name(schema: &TableSchema, key: &KeyDefinition, first_column: &str) -> Result<String> {
    let is_taken = |name: &str| {
        schema
            .indexes
            .iter()
            .any(|index| same_name(&index.name, name))
    };

    if key.kind == KeyKind::Primary {
        if is_taken(PRIMARY_KEY_NAME) {
            bail!(MultiplePrimaryKeys, "Multiple primary key defined");
        }
        return Ok(PRIMARY_KEY_NAME.into());
    }

    if let Some(name) = &key.name {
        if is_taken(name) || same_name(name, PRIMARY_KEY_NAME) {
            bail!(DuplicateKeyName, "Duplicate key name '{name}'");
        }
        return Ok(name.clone());
    }

    // An unnamed index is named after its first column: `a`, or else `a_2`, `a_3` and so on.
    let mut name = first_column.to_owned();
    let mut suffix = 2;
    while is_taken(&name) {
        name = format!("{first_column}_{suffix}");
        suffix += 1;
    }
    Ok(name)
}
