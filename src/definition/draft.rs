//! A table's definition while ALTER TABLE edits it.
//!
//! The edits work on syntax, and check only what they need in order to be made. Whether the result
//! is a valid table is checked afterwards, by the code that checks CREATE TABLE.

use super::foreign_keys::used_in_foreign_key;
use super::partitions::{change_partitions, is_named};
use super::table::definition_of;
use crate::catalog::{KeyKind, ServerId, Table};
use crate::error::{Error, Result, bail, error};
use crate::parser::{
    Alteration, ColumnPosition, KeyDefinition, LevelDefinition, PartitionByClause, TableDefinition,
    TableName, TableOptions,
};
use crate::scanner::{Scanner, VersionComments};
use crate::types::{Collation, quote_name, same_name};

/// An edited definition, and what is needed to carry the old table's rows over to it.
pub struct Draft {
    pub definition: TableDefinition,
    /// For each column, its position in the old table, or `None` if it was added.
    pub old_positions: Vec<Option<usize>>,
    /// Whether the partitioning was replaced or removed, so that every row must be routed again.
    pub repartitioned: bool,
    /// The old table's physical partitions whose rows are to be dropped.
    pub emptied_partitions: Vec<usize>,
    pub follow_ups: Vec<FollowUp>,
    /// The CHECK constraints that went with their columns, which the statement may still drop by name.
    orphaned_checks: Vec<Option<String>>,
}

/// An alteration that is not part of the definition, and is carried out after the others.
pub enum FollowUp {
    MovePartition { partition: String, server: ServerId },
    Rename(TableName),
}

impl Draft {
    /// Starts from a table's current definition.
    pub fn of(table: &Table) -> Result<Self> {
        Ok(Self {
            definition: definition_of(table)?,
            old_positions: (0..table.schema.columns.len()).map(Some).collect(),
            repartitioned: false,
            emptied_partitions: Vec::new(),
            follow_ups: Vec::new(),
            orphaned_checks: Vec::new(),
        })
    }

    /// Applies one alteration. `old` is the table as it was before the statement.
    pub fn apply(&mut self, alteration: Alteration, old: &Table) -> Result<()> {
        match alteration {
            // These change columns.
            Alteration::Add(added, placement) => {
                let position = self.resolve_placement(placement, self.old_positions.len())?;
                self.insert(position, *added, None);
            }
            Alteration::Modify(name, new, placement) => {
                self.modify_column(&name, *new, placement)?
            }
            Alteration::RenameColumn(name, new_name) => {
                self.rename_column(self.column_position(&name)?, &new_name);
            }
            Alteration::SetDefault(name, default) => {
                let position = self.column_position(&name)?;
                self.definition.columns[position].default = default;
            }
            Alteration::DropColumn(name) => self.drop_column(&name)?,

            // These change keys and constraints.
            Alteration::DropKey(name) => self.drop_key(&name)?,
            Alteration::DropConstraint(name) => self.drop_constraint(&name)?,
            Alteration::DropForeignKey(name) => {
                let position = self
                    .find_foreign_key(&name)
                    .ok_or_else(|| cannot_drop(&name))?;
                self.definition.foreign_keys.remove(position);
            }
            Alteration::SetKeyVisibility(name, visible) => {
                let mut keys = self.definition.keys.iter_mut();
                let Some(key) =
                    keys.find(|key| key.kind != KeyKind::Primary && is_named(&key.name, &name))
                else {
                    bail!(
                        NoSuchKey,
                        "Key '{name}' doesn't exist in table '{}'",
                        old.schema.name
                    );
                };
                key.visible = visible;
            }
            Alteration::RenameKey(name, new_name) => self.rename_key(&name, new_name)?,

            // These change the table as a whole.
            Alteration::Options(options) => self.set_options(options),
            Alteration::Convert(collation) => self.convert_to(collation),
            Alteration::Rename(name) => self.follow_ups.push(FollowUp::Rename(name)),

            // These change partitions.
            Alteration::Repartition(partitioning) => {
                self.definition.partitioning = partitioning.map(|boxed| *boxed);
                self.repartitioned = true;
            }
            Alteration::ChangePartitions(change) => {
                if self.repartitioned {
                    return Err(Error::unsupported(
                        "changing some partitions in the statement that repartitions the table",
                    ));
                }
                let emptied = change_partitions(&mut self.definition, change, &old.schema)?;
                self.emptied_partitions.extend(emptied);
            }
            Alteration::MovePartition(partition, server) => {
                self.follow_ups
                    .push(FollowUp::MovePartition { partition, server });
            }
        }
        Ok(())
    }

    fn find_column(&self, name: &str) -> Option<usize> {
        let mut columns = self.definition.columns.iter();
        columns.position(|column| same_name(&column.name, name))
    }

    fn column_position(&self, name: &str) -> Result<usize> {
        self.find_column(name).ok_or_else(|| {
            error!(
                UnknownColumn,
                "Unknown column '{name}' in 'table definition'"
            )
        })
    }

    /// Turns FIRST or `AFTER column` into a position. With neither, the position is `default`.
    fn resolve_placement(
        &self,
        placement: Option<ColumnPosition>,
        default: usize,
    ) -> Result<usize> {
        match placement {
            None => Ok(default),
            Some(ColumnPosition::First) => Ok(0),
            Some(ColumnPosition::After(name)) => Ok(self.column_position(&name)? + 1),
        }
    }

    /// Inserts the columns of `added` at `position`, and appends its keys and constraints. The columns
    /// take their values from the old table's column at `old_position`, if that is given.
    fn insert(&mut self, position: usize, added: TableDefinition, old_position: Option<usize>) {
        let old_positions = std::iter::repeat_n(old_position, added.columns.len());
        self.old_positions.splice(position..position, old_positions);
        self.definition
            .columns
            .splice(position..position, added.columns);
        self.definition.keys.extend(added.keys);
        self.definition.discarded_keys.extend(added.discarded_keys);
        self.definition.checks.extend(added.checks);
        self.definition.foreign_keys.extend(added.foreign_keys);
        self.definition.warnings.extend(added.warnings);
    }

    /// Replaces a column with the only column of `new`, which may have another name.
    fn modify_column(
        &mut self,
        name: &str,
        new: TableDefinition,
        placement: Option<ColumnPosition>,
    ) -> Result<()> {
        let position = self.column_position(name)?;
        self.rename_column(position, &new.columns[0].name);
        self.definition.columns.remove(position);
        let old_position = self.old_positions.remove(position);

        let new_position = self.resolve_placement(placement, position)?;
        self.insert(new_position, new, old_position);
        Ok(())
    }

    /// Renames a column, also in the keys and in the table's partition keys that are just that column.
    /// Any other expression that names it is not rewritten, and later fails to bind.
    fn rename_column(&mut self, position: usize, new_name: &str) {
        let column = &mut self.definition.columns[position];
        let old_name = std::mem::replace(&mut column.name, new_name.into());

        let rename = |name: &mut String| {
            if same_name(name, &old_name) {
                *name = new_name.into();
            }
        };
        for key in &mut self.definition.keys {
            for (name, _) in &mut key.columns {
                rename(name);
            }
            for name in &mut key.storing {
                rename(name);
            }
            if let Some(PartitionByClause { first, .. }) = &mut key.partitioning {
                if first.method.takes_columns() {
                    for name in &mut first.keys {
                        rename(name);
                    }
                } else {
                    first.keys[0] =
                        replace_column(&first.keys[0], &old_name, &quote_name(new_name));
                }
            }
        }
        for key in &mut self.definition.foreign_keys {
            for name in &mut key.columns {
                rename(name);
            }
        }

        if let Some(partitioning) = &mut self.definition.partitioning {
            rename_partition_key(&mut partitioning.first, &old_name, new_name);
            if let Some(second) = &mut partitioning.second {
                rename_partition_key(second, &old_name, new_name);
            }
        }
    }

    /// Drops a column and removes it from every key. A key that is left with no column is dropped,
    /// and so is a CHECK constraint that reads no other column.
    fn drop_column(&mut self, name: &str) -> Result<()> {
        let position = self.find_column(name).ok_or_else(|| cannot_drop(name))?;
        if self.old_positions.len() == 1 {
            bail!(
                CannotRemoveAllColumns,
                "You can't delete all columns with ALTER TABLE; use DROP TABLE instead"
            );
        }
        self.old_positions.remove(position);
        self.definition.columns.remove(position);

        for key in &mut self.definition.keys {
            key.columns.retain(|(column, _)| !same_name(column, name));
            key.storing.retain(|column| !same_name(column, name));
        }
        self.definition.keys.retain(|key| !key.columns.is_empty());

        for (check, condition) in std::mem::take(&mut self.definition.checks) {
            let mut others = self.definition.columns.iter();
            let reads_another = others.any(|other| names_column(&condition, &other.name));
            if names_column(&condition, name) && !reads_another {
                self.orphaned_checks.push(check);
            } else {
                self.definition.checks.push((check, condition));
            }
        }

        // A foreign key, or the partitioning of an index that remains, cannot do without it.
        let foreign_keys = self.definition.foreign_keys.iter();
        if foreign_keys
            .flat_map(|key| &key.columns)
            .any(|column| same_name(column, name))
        {
            return Err(used_in_foreign_key(name));
        }
        let mut clauses = self
            .definition
            .keys
            .iter()
            .flat_map(|key| &key.partitioning);
        if clauses.any(|clause| reads_column(&clause.first, name)) {
            bail!(
                PartitionKeyDependency,
                "Column '{name}' has a partitioning function dependency and cannot be dropped"
            );
        }
        Ok(())
    }

    fn key_position(&self, name: &str) -> Result<usize> {
        let mut keys = self.definition.keys.iter();
        keys.position(|key| key_name(key).is_some_and(|known| same_name(known, name)))
            .ok_or_else(|| cannot_drop(name))
    }

    fn find_discarded_key(&self, name: &str) -> Option<usize> {
        let mut names = self.definition.discarded_keys.iter();
        names.position(|known| same_name(known, name))
    }

    fn drop_key(&mut self, name: &str) -> Result<()> {
        match (self.key_position(name), self.find_discarded_key(name)) {
            (Err(_), Some(position)) => {
                self.definition.discarded_keys.remove(position);
            }
            (position, _) => {
                self.definition.keys.remove(position?);
            }
        }
        Ok(())
    }

    fn rename_key(&mut self, name: &str, new_name: String) -> Result<()> {
        match (self.key_position(name), self.find_discarded_key(name)) {
            (Err(_), Some(position)) => self.definition.discarded_keys[position] = new_name,
            (position, _) => self.definition.keys[position?].name = Some(new_name),
        }
        Ok(())
    }

    fn find_foreign_key(&self, name: &str) -> Option<usize> {
        let mut keys = self.definition.foreign_keys.iter();
        keys.position(|key| is_named(&key.name, name))
    }

    /// Drops the foreign key called `name`, or else the CHECK constraint, or else the key.
    fn drop_constraint(&mut self, name: &str) -> Result<()> {
        if let Some(position) = self.find_foreign_key(name) {
            self.definition.foreign_keys.remove(position);
            return Ok(());
        }
        if self
            .orphaned_checks
            .iter()
            .any(|check| is_named(check, name))
        {
            return Ok(());
        }
        let checks = &mut self.definition.checks;
        let Some(position) = checks.iter().position(|(check, _)| is_named(check, name)) else {
            return self.drop_key(name);
        };
        checks.remove(position);
        Ok(())
    }

    /// Sets the options that `new` has, and keeps the others.
    fn set_options(&mut self, new: TableOptions) {
        let old = std::mem::take(&mut self.definition.options);
        self.definition.options = TableOptions {
            collation: new.collation.or(old.collation),
            auto_increment: new.auto_increment.or(old.auto_increment),
            comment: new.comment.or(old.comment),
            table_group: new.table_group.or(old.table_group),
            duplicate: new.duplicate.or(old.duplicate),
            warnings: [old.warnings, new.warnings].concat(),
        };
    }

    /// Carries out CONVERT TO CHARACTER SET: it changes the table's default collation, and makes
    /// every column but the binary ones follow it.
    fn convert_to(&mut self, collation: String) {
        for column in &mut self.definition.columns {
            if column.ty.ty.collation() != Collation::Binary {
                column.ty.collation = None;
            }
        }
        self.definition.options.collation = Some(collation);
    }
}

/// Renames a column wherever it is a whole key of one level of partitioning.
fn rename_partition_key(level: &mut LevelDefinition, old_name: &str, new_name: &str) {
    // A list of columns holds plain names. An expression is SQL text, in which a name is quoted.
    let new_key = if level.method.takes_columns() {
        new_name.into()
    } else {
        quote_name(new_name)
    };
    for key in &mut level.keys {
        if same_name(key.trim_matches('`'), old_name) {
            key.clone_from(&new_key);
        }
    }
}

/// Whether one level of partitioning reads the column called `name`.
fn reads_column(level: &LevelDefinition, name: &str) -> bool {
    if level.method.takes_columns() {
        return level.keys.iter().any(|key| same_name(key, name));
    }
    names_column(&level.keys[0], name)
}

fn names_column(expression: &str, name: &str) -> bool {
    replace_column(expression, name, "") != expression
}

/// Puts `replacement` wherever an expression names a column. A function of that name is left alone.
fn replace_column(expression: &str, name: &str, replacement: &str) -> String {
    let quoted_name = quote_name(name);
    let mut replaced = String::new();
    for lexeme in Scanner::new(VersionComments::Skip).lexemes(expression.as_bytes()) {
        let text = &expression[lexeme.range()];
        let is_call = expression[lexeme.range().end..]
            .trim_start()
            .starts_with('(');
        let is_column = !is_call && (same_name(text, name) || same_name(text, &quoted_name));
        replaced += if is_column { replacement } else { text };
    }
    replaced
}

/// Returns the name by which a key is dropped or renamed. A key that this statement added without a
/// name does not have one yet.
fn key_name(key: &KeyDefinition) -> Option<&str> {
    if key.kind == KeyKind::Primary {
        return Some("PRIMARY");
    }
    key.name.as_deref()
}

fn cannot_drop(name: &str) -> Error {
    error!(
        CannotDrop,
        "Can't DROP '{name}'; check that column/key exists"
    )
}
