//! CREATE, DROP and ALTER TABLEGROUP. A table group keeps the matching partitions of its tables on
//! the same server, and its sharding mode says which partitions match.

use super::alter::alter_table;
use super::{DefinitionContext, fail_or_warn};
use crate::catalog::Sharding;
use crate::error::{Result, bail, error};
use crate::parser::{Alteration, TableName, TableOptions};

/// Creates an empty table group.
pub fn create(
    context: &mut dyn DefinitionContext,
    name: String,
    if_not_exists: bool,
    sharding: Option<&str>,
) -> Result<()> {
    if context.catalog().table_groups.contains_key(&name) {
        let exists = error!(TableGroup, "Tablegroup '{name}' already exists");
        return fail_or_warn(context, if_not_exists, exists);
    }
    let sharding = match sharding {
        Some(sharding) => Sharding::from_name(sharding)?,
        None => Sharding::Adaptive,
    };
    context.catalog_mut().table_groups.insert(name, sharding);
    Ok(())
}

/// Drops a table group, which must have no tables.
pub fn drop(context: &mut dyn DefinitionContext, name: &str, if_exists: bool) -> Result<()> {
    let has_tables = context
        .catalog()
        .tables()
        .any(|table| table.schema.table_group.as_deref() == Some(name));
    if has_tables {
        bail!(TableGroup, "Tablegroup '{name}' is not empty");
    }

    let removed = context.catalog_mut().table_groups.remove(name);
    if removed.is_none() {
        let missing = error!(TableGroup, "Tablegroup '{name}' does not exist");
        return fail_or_warn(context, if_exists, missing);
    }
    Ok(())
}

/// Moves tables into a table group, as `ALTER TABLE ... TABLEGROUP = name` would move each.
pub fn add_tables(
    context: &mut dyn DefinitionContext,
    name: String,
    tables: &[TableName],
) -> Result<()> {
    let options = TableOptions {
        table_group: Some(name),
        ..TableOptions::default()
    };
    for table in tables {
        alter_table(context, table, vec![Alteration::Options(options.clone())])?;
    }
    Ok(())
}
