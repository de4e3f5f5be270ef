//! Checks what a foreign key says about its own table. The parent may not exist yet, as when a
//! database file is being opened, so the statements that define tables do the checks against it.

use super::Binder;
use crate::catalog::{ForeignKey, QualifiedName, ReferentialAction, TableSchema};
use crate::error::{Result, bail};
use crate::parser::ForeignKeyDefinition;
use crate::types::same_name;

impl Binder<'_> {
    /// Adds the foreign keys to a schema that has its columns and its primary key.
    pub(super) fn add_foreign_keys(
        &self,
        schema: &mut TableSchema,
        keys: &[ForeignKeyDefinition],
    ) -> Result<()> {
        for key in keys {
            let name = match &key.name {
                Some(name) => name.clone(),
                None => self.unused_key_name(schema, keys),
            };
            if schema.foreign_key(&name).is_some() {
                bail!(
                    CannotAddForeignKey,
                    "Cannot add foreign key constraint: the table has two that are called '{name}'"
                );
            }

            // A parent's name without a database is in the child's database.
            let database = key.parent.database.as_ref().unwrap_or(&schema.database);
            let parent = QualifiedName {
                database: database.clone(),
                name: key.parent.name.clone(),
            };
            let columns = child_columns(schema, key, &name)?;
            schema.foreign_keys.push(ForeignKey {
                name,
                columns,
                parent,
                parent_columns: key.parent_columns.clone(),
                on_delete: key.on_delete,
                on_update: key.on_update,
            });
        }
        Ok(())
    }

    /// Names a key as MySQL does: `t_ibfk_1`, `t_ibfk_2` and so on. OceanBase's own names have the
    /// time in them, so a script could not rely on those.
    fn unused_key_name(&self, schema: &TableSchema, written: &[ForeignKeyDefinition]) -> String {
        let is_free = |name: &String| {
            let mut written_names = written.iter().filter_map(|key| key.name.as_ref());
            !written_names.any(|other| same_name(other, name))
                && schema.foreign_key(name).is_none()
                && !self
                    .context
                    .catalog()
                    .is_foreign_key_name_taken(schema, name)
        };

        // The table's name is cut, to leave room for the rest within the 64 characters of a name.
        let mut names = (1_usize..).map(|number| format!("{:.52}_ibfk_{number}", schema.name));
        names.find(is_free).expect("only so many names are taken")
    }
}

/// Returns the positions of the key's own columns.
fn child_columns(
    schema: &TableSchema,
    key: &ForeignKeyDefinition,
    name: &str,
) -> Result<Vec<usize>> {
    if key.columns.len() != key.parent_columns.len() {
        bail!(
            ForeignKeyColumnCounts,
            "Incorrect foreign key definition for '{name}': Key reference and table reference don't match"
        );
    }

    let sets_null = [key.on_delete, key.on_update].contains(&ReferentialAction::SetNull);
    let mut positions = Vec::new();
    for column in &key.columns {
        let Some(position) = schema.column_position(column) else {
            bail!(
                NoForeignKeyColumn,
                "Column not found: '{column}' in '{}'",
                schema.name
            );
        };
        if sets_null && !schema.columns[position].nullable {
            bail!(
                SetNullOnNotNull,
                "Column '{column}' cannot be NOT NULL: needed in a foreign key constraint '{name}' SET NULL"
            );
        }
        positions.push(position);
    }
    Ok(positions)
}
