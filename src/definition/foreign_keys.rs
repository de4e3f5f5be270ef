//! What a definition must respect in the tables at the other ends of foreign keys.
//!
//! With `foreign_key_checks` off, a key may lack its parent table and rows may lack their parents.
//! A parent that does exist must always suit the key, since writes rely on that.

use std::sync::Arc;

use itertools::Itertools;

use super::{DefinitionContext, check_name_length};
use crate::catalog::{Catalog, ColumnFit, ForeignKey, KeyKind, Relation, Table, TableSchema};
use crate::error::{Error, Result, bail, error};
use crate::types::{TextForm, TextType, Type};
use crate::write::check_existing_rows;

/// Checks a table that has just been put in the catalog, as a child and as the parent that some keys
/// may have been waiting for.
pub fn check_created(context: &mut dyn DefinitionContext, schema: &TableSchema) -> Result<()> {
    for key in &schema.foreign_keys {
        check_new_key(context, schema, key)?;
    }
    check_waiting_children(context, schema)
}

fn check_waiting_children(context: &dyn DefinitionContext, parent: &TableSchema) -> Result<()> {
    for (child, key) in context.catalog().keys_to(parent) {
        if child.schema.qualified_name() != key.parent {
            check_parent(context, &child.schema, key, parent)?;
        }
    }
    Ok(())
}

fn check_new_key(
    context: &mut dyn DefinitionContext,
    child: &TableSchema,
    key: &ForeignKey,
) -> Result<()> {
    check_name_length(&key.name)?;
    check_name_is_free(context.catalog(), child, key)?;
    context.note_new_parent(key.parent.clone());

    let parent = &key.parent;
    match context.catalog().relation(&parent.database, &parent.name) {
        Ok(Relation::Table(parent)) => check_parent(context, child, key, &parent.schema),
        Ok(Relation::View(_)) => Err(cannot_add(key, format!("'{}' is a view", parent.name))),
        Err(_) if !context.variables().foreign_key_checks() => Ok(()),
        Err(_) => bail!(
            NoSuchTable,
            "Table '{}.{}' doesn't exist",
            parent.database,
            parent.name
        ),
    }
}

fn check_name_is_free(catalog: &Catalog, child: &TableSchema, key: &ForeignKey) -> Result<()> {
    if catalog.is_foreign_key_name_taken(child, &key.name) {
        bail!(
            DuplicateConstraintName,
            "Can't write; duplicate key in table '{}': the database already has a foreign key '{}'",
            child.name,
            key.name
        );
    }
    Ok(())
}

/// Checks that `parent` has the key's columns, with an index and with types that suit the child's.
fn check_parent(
    context: &dyn DefinitionContext,
    child: &TableSchema,
    key: &ForeignKey,
    parent: &TableSchema,
) -> Result<()> {
    let names = key.parent_columns.join(", ");
    let Some(positions) = parent.column_positions(&key.parent_columns) else {
        bail!(
            NoForeignKeyColumn,
            "Column not found: the foreign key '{}' refers to ({names}) in '{}'",
            key.name,
            parent.name
        );
    };
    if child.qualified_name() == key.parent && key.columns == positions {
        return Err(cannot_add(key, "its columns refer to themselves".into()));
    }

    // MySQL allows more than OceanBase does. Its dumps turn the checks off, and must load.
    let is_loading = !context.variables().foreign_key_checks();
    for (&own, &referenced) in key.columns.iter().zip(&positions) {
        let own = &child.columns[own];
        let referenced = &parent.columns[referenced];
        match ColumnFit::of(own.ty, referenced.ty) {
            ColumnFit::Good => {}
            ColumnFit::Shorter | ColumnFit::OtherForm if is_loading => {
                let feature = "a foreign key between strings of different types or lengths";
                context.warn(Error::refused_by_oceanbase(feature));
            }
            ColumnFit::Shorter => bail!(
                ChildColumnTooShort,
                "Child column '{}' data length cannot be less than parent column '{}' data length",
                own.name,
                referenced.name
            ),
            ColumnFit::OtherForm | ColumnFit::Bad => {
                let reason = format!(
                    "{}.{} and {}.{} differ in type or collation",
                    child.name, own.name, parent.name, referenced.name
                );
                return Err(cannot_add(key, reason));
            }
        }
    }

    if parent.index_on(&positions).is_none() {
        let reason = format!("no index of '{}' starts with ({names})", parent.name);
        return Err(cannot_add(key, reason));
    }
    Ok(())
}

/// Fails if another table refers to the table that TRUNCATE would empty.
pub fn check_truncation(context: &dyn DefinitionContext, table: &TableSchema) -> Result<()> {
    let mut keys = context.catalog().keys_to(table).into_iter();
    if context.variables().foreign_key_checks()
        && let Some((child, key)) =
            keys.find(|(child, key)| child.schema.qualified_name() != key.parent)
    {
        bail!(
            TruncateParent,
            "Cannot truncate a table referenced in a foreign key constraint (`{}`.`{}`, CONSTRAINT `{}`)",
            child.schema.database,
            child.schema.name,
            key.name
        );
    }
    Ok(())
}

/// Fails if a table that remains refers to one of those that the statement has dropped.
pub fn check_dropped(context: &dyn DefinitionContext, dropped: &[Arc<Table>]) -> Result<()> {
    if !context.variables().foreign_key_checks() {
        return Ok(());
    }
    for table in dropped {
        if let Some((child, key)) = context.catalog().keys_to(&table.schema).first() {
            bail!(
                DropParent,
                "Cannot drop table '{}' referenced by a foreign key constraint '{}' on table '{}'",
                table.schema.name,
                key.name,
                child.schema.name
            );
        }
    }
    Ok(())
}

/// Drops the keys that refer into a database that has been dropped, as OceanBase does. With the checks
/// off they stay, for a dump that is about to create their parents again.
pub fn forget_database(context: &mut dyn DefinitionContext, database: &str) {
    if !context.variables().foreign_key_checks() {
        return;
    }
    let tables = context.catalog().tables().cloned().collect_vec();
    edit_keys(context, tables, |child| {
        child
            .foreign_keys
            .retain(|key| key.parent.database != database);
    });
}

/// Makes the children of a renamed table refer to its new name.
pub fn follow_rename(
    context: &mut dyn DefinitionContext,
    old: &TableSchema,
    new: &TableSchema,
) -> Result<()> {
    if old.database != new.database {
        for key in &new.foreign_keys {
            check_name_is_free(context.catalog(), new, key)?;
        }
    }
    for (child, key) in context.catalog().keys_to(new) {
        check_parent(context, &child.schema, key, new)?;
    }

    let old_name = old.qualified_name();
    let children = context
        .catalog()
        .children_of(old)
        .into_iter()
        .cloned()
        .collect();
    edit_keys(context, children, |child| {
        for key in child
            .foreign_keys
            .iter_mut()
            .filter(|key| key.parent == old_name)
        {
            key.parent = new.qualified_name();
        }
    });
    Ok(())
}

/// Applies `edit` to each table's schema, and keeps those whose foreign keys it changes.
fn edit_keys(
    context: &mut dyn DefinitionContext,
    tables: Vec<Arc<Table>>,
    edit: impl Fn(&mut TableSchema),
) {
    for table in tables
        .iter()
        .filter(|table| !table.schema.foreign_keys.is_empty())
    {
        let mut schema = TableSchema::clone(&table.schema);
        edit(&mut schema);
        if schema.foreign_keys != table.schema.foreign_keys {
            let mut edited = Table::clone(table);
            edited.schema = Arc::new(schema);
            context.catalog_mut().put_table(edited);
        }
    }
}

/// What ALTER TABLE does to a table's definition.
pub struct Change<'a> {
    pub old: &'a TableSchema,
    pub new: &'a TableSchema,
    /// For each new column, its position in the old table, or `None` if it was added.
    pub old_positions: &'a [Option<usize>],
}

impl Change<'_> {
    /// Fails if the change takes away something that a key needs. The catalog still has the old table.
    pub fn check(&self, context: &dyn DefinitionContext, empties_partitions: bool) -> Result<()> {
        // As a child, the table keeps the columns of its keys, and an index on them if it had one.
        for key in self.old.foreign_keys.iter().filter(|key| self.keeps(key)) {
            let positions = self.kept_columns(&key.columns)?;
            if let Some(index) = self.old.index_on(&key.columns)
                && self.new.index_on(&positions).is_none()
            {
                return Err(used_in_foreign_key(&index.name));
            }
        }

        // As a parent, it keeps the same, and its partitions' rows.
        for (child, key) in context.catalog().keys_to(self.old) {
            let is_own = child.schema.qualified_name() == key.parent;
            if is_own && !self.keeps(key) {
                continue;
            }
            let old_positions = self.referenced_columns(key);
            let loses_index = self
                .new
                .index_on(&self.kept_columns(&old_positions)?)
                .is_none();
            if loses_index
                && let Some(index) = self.old.index_on(&old_positions)
                && index.kind == KeyKind::NonUnique
            {
                bail!(
                    IndexNeededInForeignKey,
                    "Cannot drop index '{}': needed in a foreign key constraint",
                    index.name
                );
            }
            let loses_rows = empties_partitions && context.variables().foreign_key_checks();
            if loses_rows || loses_index {
                bail!(
                    ParentKeyNeeded,
                    "unique/primary keys in table referenced by enabled foreign keys: '{}' on table '{}'",
                    key.name,
                    child.schema.name
                );
            }
        }
        Ok(())
    }

    /// Makes the children follow any renamed columns, and checks the keys that are new. The catalog now
    /// has the new table.
    pub fn finish(&self, context: &mut dyn DefinitionContext) -> Result<()> {
        let name = self.new.qualified_name();
        let children = context
            .catalog()
            .children_of(self.new)
            .into_iter()
            .cloned()
            .collect();
        edit_keys(context, children, |child| {
            let is_own = child.qualified_name() == name;
            for key in &mut child.foreign_keys {
                if key.parent == name && !(is_own && self.is_new(key)) {
                    self.rename_referenced_columns(key);
                }
            }
        });

        for key in self.new.foreign_keys.iter().filter(|key| self.is_new(key)) {
            check_new_key(context, self.new, key)?;
            if context.variables().foreign_key_checks() {
                check_existing_rows(context, self.new, key)?;
            }
        }
        Ok(())
    }

    /// Whether the new table still has this key of the old one.
    fn keeps(&self, key: &ForeignKey) -> bool {
        self.new
            .foreign_key(&key.name)
            .is_some_and(|kept| !self.is_new(kept))
    }

    /// Whether the old table did not have this key of the new one.
    fn is_new(&self, key: &ForeignKey) -> bool {
        let Some(old) = self.old.foreign_key(&key.name) else {
            return true;
        };
        let sources = key
            .columns
            .iter()
            .map(|&position| self.old_positions[position]);
        let has_same_columns = sources.eq(old.columns.iter().copied().map(Some));
        !has_same_columns || old.parent != key.parent || old.parent_columns != key.parent_columns
    }

    /// Returns the old positions of the columns that a child's key refers to.
    fn referenced_columns(&self, key: &ForeignKey) -> Vec<usize> {
        let names = key.parent_columns.iter();
        names
            .filter_map(|name| self.old.column_position(name))
            .collect()
    }

    fn rename_referenced_columns(&self, key: &mut ForeignKey) {
        for name in &mut key.parent_columns {
            if let Some(old) = self.old.column_position(name)
                && let Some(new) = self.new_position(old)
                && self.old.columns[old].name != self.new.columns[new].name
            {
                name.clone_from(&self.new.columns[new].name);
            }
        }
    }

    fn new_position(&self, old_position: usize) -> Option<usize> {
        self.old_positions
            .iter()
            .position(|&source| source == Some(old_position))
    }

    /// Returns the new positions of some old columns, which may be neither dropped nor converted.
    fn kept_columns(&self, old_positions: &[usize]) -> Result<Vec<usize>> {
        let mut positions = Vec::new();
        for &old_position in old_positions {
            let old = &self.old.columns[old_position];
            match self.new_position(old_position) {
                Some(new) if keeps_values(old.ty, self.new.columns[new].ty) => positions.push(new),
                _ => return Err(used_in_foreign_key(&old.name)),
            }
        }
        Ok(positions)
    }
}

/// The one change of type that a key's column may have is to a longer string.
fn keeps_values(old: Type, new: Type) -> bool {
    match (old, new) {
        (Type::Text(old), Type::Text(new)) if old.form == TextForm::Varying => {
            new.length >= old.length
                && old
                    == TextType {
                        length: old.length,
                        ..new
                    }
        }
        _ => old == new,
    }
}

/// Makes the error for a change to a column or an index that a foreign key needs.
pub fn used_in_foreign_key(name: &str) -> Error {
    error!(
        UsedInForeignKey,
        "'{name}': used in a foreign key constraint"
    )
}

fn cannot_add(key: &ForeignKey, reason: String) -> Error {
    error!(
        CannotAddForeignKey,
        "Cannot add foreign key constraint '{}': {reason}", key.name
    )
}
