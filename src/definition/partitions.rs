//! The clauses of ALTER TABLE that add, drop or empty partitions and subpartitions.
//!
//! Like the other edits of a draft, these work on syntax. Bounds and names are checked afterwards,
//! by the code that checks CREATE TABLE.

use std::ops::Range;

use itertools::Itertools;

use crate::catalog::{PartitionMethod, PartitionScheme, TableSchema};
use crate::error::{Error, Result, bail, error};
use crate::parser::{
    LevelDefinition, PartitionByClause, PartitionChange, PartitionDefinition, PartitionLevel,
    PartitionValues, TableDefinition,
};
use crate::types::same_name;

/// Applies `change` to `definition`. Returns the physical partitions of the `old` table whose rows
/// are to be dropped.
pub fn change_partitions(
    definition: &mut TableDefinition,
    change: PartitionChange,
    old: &TableSchema,
) -> Result<Vec<usize>> {
    let Some(partitioning) = &mut definition.partitioning else {
        bail!(
            NotPartitioned,
            "Partition management on a not partitioned table is not possible"
        );
    };

    match change {
        PartitionChange::AddPartitions(added) => {
            add_partitions(partitioning, added)?;
            Ok(Vec::new())
        }
        PartitionChange::AddSubpartitions(parent, added) => {
            add_subpartitions(partitioning, &parent, added, &old.name)?;
            Ok(Vec::new())
        }
        PartitionChange::Drop(level, names) => {
            require_range_or_list(partitioning, level, "DROP")?;
            let emptied = physical_partitions(&old.scheme, level, &names)?;
            for name in &names {
                drop_part(partitioning, level, name)?;
            }
            if level == PartitionLevel::Subpartition {
                require_one_parent(&old.scheme, &emptied)?;
            }
            Ok(emptied)
        }
        PartitionChange::Truncate(level, names) => {
            // A table with two levels may be truncated whatever its methods are.
            if partitioning.second.is_none() {
                require_range_or_list(partitioning, level, "TRUNCATE")?;
            }
            if matches!(&names[..], [name] if same_name(name, "all")) {
                return Ok((0..old.scheme.len()).collect());
            }
            physical_partitions(&old.scheme, level, &names)
        }
    }
}

/// Fails unless the table has this `level`, and it is RANGE or LIST. `verb` is for the message.
fn require_range_or_list(
    partitioning: &PartitionByClause,
    level: PartitionLevel,
    verb: &str,
) -> Result<()> {
    let (method, noun) = match (level, &partitioning.second) {
        (PartitionLevel::Partition, _) => (partitioning.first.method, "PARTITION"),
        (PartitionLevel::Subpartition, Some(second)) => (second.method, "SUBPARTITION"),
        (PartitionLevel::Subpartition, None) => return Err(not_subpartitioned()),
    };
    if method.is_hash_or_key() {
        return Err(Error::unsupported(format!(
            "{verb} {noun} on a HASH or KEY table, and nor does OceanBase"
        )));
    }
    Ok(())
}

/// Fails unless one partition has all of these physical `subpartitions`.
fn require_one_parent(scheme: &PartitionScheme, subpartitions: &[usize]) -> Result<()> {
    let parents = scheme.first_level.iter().flat_map(|level| &level.parts);
    let has_one_parent = parents
        .filter_map(|parent| scheme.partitions_named(&parent.name))
        .any(|children| subpartitions.iter().all(|child| children.contains(child)));
    if !has_one_parent {
        bail!(
            InvalidPartition,
            "The subpartitions that one statement drops must belong to one partition"
        );
    }
    Ok(())
}

/// Lists the physical partitions that `names` stand for. Every name must be one of this `level`.
fn physical_partitions(
    scheme: &PartitionScheme,
    level: PartitionLevel,
    names: &[String],
) -> Result<Vec<usize>> {
    if let Some(name) = names
        .iter()
        .duplicates_by(|name| name.to_lowercase())
        .next()
    {
        bail!(DuplicatePartitionName, "Duplicate partition name '{name}'");
    }
    let mut partitions = Vec::new();
    for name in names {
        partitions.extend(find_part(scheme, level, name).ok_or_else(|| unknown(level, name))?);
    }
    Ok(partitions)
}

fn find_part(scheme: &PartitionScheme, level: PartitionLevel, name: &str) -> Option<Range<usize>> {
    let parts = &scheme.first_level.as_ref()?.parts;
    let is_partition = parts.iter().any(|part| same_name(&part.name, name));
    if is_partition != (level == PartitionLevel::Partition) {
        return None;
    }
    scheme.partitions_named(name)
}

fn add_partitions(
    partitioning: &mut PartitionByClause,
    added: Vec<PartitionDefinition>,
) -> Result<()> {
    require_range_or_list(partitioning, PartitionLevel::Partition, "ADD")?;
    let lists_subpartitions = added.iter().any(|part| !part.subpartitions.is_empty());
    append(&mut partitioning.first.partitions, added)?;

    // A template goes on serving as long as no partition departs from it.
    match &partitioning.second {
        None if lists_subpartitions => return Err(not_subpartitioned()),
        Some(second) if lists_subpartitions || second.partitions.is_empty() => {
            list_all_subpartitions(partitioning);
        }
        _ => {}
    }
    Ok(())
}

fn add_subpartitions(
    partitioning: &mut PartitionByClause,
    parent: &str,
    added: Vec<PartitionDefinition>,
    table: &str,
) -> Result<()> {
    require_range_or_list(partitioning, PartitionLevel::Subpartition, "ADD")?;
    list_all_subpartitions(partitioning);
    let parts = &mut partitioning.first.partitions;

    let existing = parts.iter().flat_map(|part| &part.subpartitions);
    let names = existing.chain(&added).filter_map(|part| part.name.as_ref());
    if let Some(name) = names.duplicates_by(|name| name.to_lowercase()).next() {
        bail!(DuplicateSubpartitionName, "Duplicate partition name {name}");
    }

    let Some(part) = parts.iter_mut().find(|part| is_named(&part.name, parent)) else {
        bail!(
            UnknownPartition,
            "Unknown partition '{parent}' in table '{table}'"
        );
    };
    append(&mut part.subpartitions, added)
}

/// Adds partitions or subpartitions after their siblings. A DEFAULT sibling forbids that, because it
/// may hold rows that would belong in the new ones.
fn append(siblings: &mut Vec<PartitionDefinition>, added: Vec<PartitionDefinition>) -> Result<()> {
    let is_default = |part: &PartitionDefinition| matches!(part.values, PartitionValues::Default);
    if siblings.iter().any(is_default) {
        bail!(
            PartitionAfterDefault,
            "Cannot add a partition when the DEFAULT partition exists"
        );
    }
    siblings.extend(added);
    Ok(())
}

/// Removes a partition or a subpartition from its list, unless it is the last there.
fn drop_part(
    partitioning: &mut PartitionByClause,
    level: PartitionLevel,
    name: &str,
) -> Result<()> {
    let is_target = |part: &PartitionDefinition| is_named(&part.name, name);
    let siblings = match level {
        PartitionLevel::Partition => &mut partitioning.first.partitions,
        PartitionLevel::Subpartition => {
            list_all_subpartitions(partitioning);
            let parts = partitioning.first.partitions.iter_mut();
            let mut lists = parts.map(|part| &mut part.subpartitions);
            let list = lists.find(|list| list.iter().any(is_target));
            list.ok_or_else(|| unknown(level, name))?
        }
    };

    let position = siblings.iter().position(is_target);
    siblings.remove(position.ok_or_else(|| unknown(level, name))?);
    if siblings.is_empty() {
        bail!(
            DropLastPartition,
            "Cannot remove all partitions, use DROP TABLE instead"
        );
    }
    Ok(())
}

/// Gives each partition a list of subpartitions of its own, in place of the template, so that one
/// list can differ from the others. The subpartitions keep their names, and so their rows.
///
/// Where there is no template, a partition that lists nothing gets one subpartition for all its rows.
fn list_all_subpartitions(partitioning: &mut PartitionByClause) {
    let Some(second) = &mut partitioning.second else {
        return;
    };
    let mut template = std::mem::take(&mut second.partitions);
    if template.is_empty() {
        template.push(catch_all(second));
    }

    for (position, part) in partitioning.first.partitions.iter_mut().enumerate() {
        if !part.subpartitions.is_empty() {
            continue;
        }
        let parent = part.name_at(position);
        for (subposition, model) in template.iter().enumerate() {
            let name = PartitionScheme::templated_name(&parent, &model.name_at(subposition));
            part.subpartitions.push(PartitionDefinition {
                name: Some(name),
                ..model.clone()
            });
        }
    }
}

/// Makes an unnamed part of `level` that accepts every row.
fn catch_all(level: &LevelDefinition) -> PartitionDefinition {
    let values = match level.method {
        PartitionMethod::Hash | PartitionMethod::Key => PartitionValues::None,
        PartitionMethod::List | PartitionMethod::ListColumns => PartitionValues::Default,
        PartitionMethod::Range | PartitionMethod::RangeColumns => {
            PartitionValues::LessThan(vec![None; level.keys.len()])
        }
    };
    PartitionDefinition {
        name: None,
        values,
        subpartitions: Vec::new(),
    }
}

/// Whether something whose name is optional is called `wanted`.
pub fn is_named(name: &Option<String>, wanted: &str) -> bool {
    name.as_ref().is_some_and(|name| same_name(name, wanted))
}

fn unknown(level: PartitionLevel, name: &str) -> Error {
    match level {
        PartitionLevel::Partition => error!(
            DropUnknownPartition,
            "Error in list of partitions to DROP or TRUNCATE: there is no partition '{name}'"
        ),
        PartitionLevel::Subpartition => {
            error!(UnknownSubpartition, "There is no subpartition '{name}'")
        }
    }
}

fn not_subpartitioned() -> Error {
    error!(NotSubpartitioned, "The table has no subpartitions")
}
