//! Writes the ALTER statements that give one table its new keys and partitions.
//!
//! OceanBase demands, after every statement, that the primary key and each LOCAL unique index include
//! the partition key. It changes the primary key and the partitioning only in statements of their own,
//! each of which rewrites the table and all its indexes. So the order is:
//!
//! 1. Make columns NOT NULL. This comes first since it is the step that the rows may refuse.
//! 2. Build the unique indexes that must take over from a key which cannot stay, and drop such keys.
//! 3. Change the primary key.
//! 4. Repartition.
//! 5. Build the other indexes, which no rewrite then builds a second time.
//!
//! An index is replaced by building its successor under a temporary name. One statement then drops the
//! old index and renames the new, so no constraint lapses and no query is without its index.

use itertools::Itertools;

use super::partitioning::{is_same_scheme, partition_by};
use super::text::{alter_table, restore_variable, save_variable};
use crate::catalog::{Catalog, ForeignKey, Index, KeyKind, TableColumn, TableSchema};
use crate::types::{quote_name, same_name};

/// A table's schema before and after, with the statements that lead from one to the other.
pub struct TableChange<'a> {
    pub old: &'a TableSchema,
    pub new: &'a TableSchema,
    /// These change columns, keys and partitions, and leave placement alone.
    pub statements: Vec<String>,
    /// The foreign keys that the statements drop and add again.
    pub suspended_keys: Vec<ChildKey<'a>>,
}

/// A foreign key, with the table that has it.
#[derive(Clone, Copy)]
pub struct ChildKey<'a> {
    pub child: &'a TableSchema,
    pub key: &'a ForeignKey,
}

/// An index that is added, dropped, or replaced by another of the same name.
struct IndexChange<'a> {
    old: Option<&'a Index>,
    new: Option<&'a Index>,
}

impl<'a> TableChange<'a> {
    /// `catalog` is the one that has `old`.
    pub fn new(catalog: &'a Catalog, old: &'a TableSchema, new: &'a TableSchema) -> Self {
        let mut change = Self {
            old,
            new,
            statements: Vec::new(),
            suspended_keys: Vec::new(),
        };
        let keys_to_table = catalog.keys_to(old).into_iter();
        let incoming: Vec<ChildKey> = keys_to_table
            .map(|(child, key)| ChildKey {
                child: &child.schema,
                key,
            })
            .collect();
        let (early, late): (Vec<_>, Vec<_>) = index_changes(old, new)
            .into_iter()
            .partition(|index| change.precedes_rewrites(index));

        // Each column has its own statement, since OceanBase may rewrite the table for several at once.
        for column in change.columns_made_not_null() {
            change.alter(&format!("MODIFY {}", column.definition(new.collation)));
        }
        change.change_indexes(&early, &incoming);
        if change.changes_primary_key() {
            change.change_primary_key(&incoming);
        }
        if change.repartitions() {
            let clause = partition_by(&new.scheme);
            change.alter(clause.as_deref().unwrap_or("REMOVE PARTITIONING"));
        }
        change.change_indexes(&late, &incoming);
        change
    }

    pub fn columns_made_not_null(&self) -> Vec<&'a TableColumn> {
        let pairs = self.old.columns.iter().zip(&self.new.columns);
        pairs
            .filter(|(old, new)| old.nullable && !new.nullable)
            .map(|(_, new)| new)
            .collect()
    }

    pub fn changes_primary_key(&self) -> bool {
        self.old.primary_key() != self.new.primary_key()
    }

    pub fn repartitions(&self) -> bool {
        !is_same_scheme(&self.old.scheme, &self.new.scheme)
    }

    /// Whether an index has to be changed before the primary key and the partitioning are.
    fn precedes_rewrites(&self, change: &IndexChange) -> bool {
        let blocks_repartitioning = change.old.is_some_and(|old| !allows(self.new, old));
        let takes_over_primary_key = self.changes_primary_key()
            && change.old.is_none()
            && change
                .new
                .is_some_and(|new| new.kind == KeyKind::Unique && allows(self.old, new));
        blocks_repartitioning || takes_over_primary_key
    }

    fn change_indexes(&mut self, changes: &[IndexChange], incoming: &[ChildKey<'a>]) {
        // Build every new index while all the old ones are still there.
        let mut temporary_names = Vec::new();
        let mut removals = Vec::new();
        for change in changes {
            match (change.old, change.new) {
                (Some(old), Some(new)) => {
                    let mut temporary = new.clone();
                    temporary.name = self.temporary_name(&new.name, &temporary_names);
                    self.add_index(&temporary);
                    let action = format!(
                        "DROP INDEX {}, RENAME INDEX {} TO {}",
                        quote_name(&old.name),
                        quote_name(&temporary.name),
                        quote_name(&new.name)
                    );
                    removals.push(alter_table(self.old, &action));
                    temporary_names.push(temporary.name);
                }
                (Some(old), None) => {
                    let action = format!("DROP INDEX {}", quote_name(&old.name));
                    removals.push(alter_table(self.old, &action));
                }
                (None, Some(new)) => self.add_index(new),
                (None, None) => {}
            }
        }

        // A foreign key holds on to one index of its parent, even if another would serve. The schema
        // does not say which, so any that it could use counts. In a child, a successor is enough.
        let may_hold_dropped_index = |incoming: &&ChildKey| {
            let columns = self.old.column_positions(&incoming.key.parent_columns);
            let mut dropped = changes.iter().filter_map(|change| change.old);
            columns.is_some_and(|columns| dropped.any(|index| index.starts_with(&columns)))
        };
        let blocking = incoming.iter().filter(may_hold_dropped_index).copied();
        self.without_foreign_keys(blocking.collect(), removals);
    }

    fn add_index(&mut self, index: &Index) {
        self.alter(&format!("ADD {}", index.definition(self.new, partition_by)));

        // OceanBase ignores INVISIBLE in an index that ALTER TABLE adds.
        if !index.visible {
            self.alter(&format!(
                "ALTER INDEX {} INVISIBLE",
                quote_name(&index.name)
            ));
        }
    }

    /// Finds a name that no index of the table has, before or after, and that is not `taken`.
    fn temporary_name(&self, final_name: &str, taken: &[String]) -> String {
        let indexes = self.old.indexes.iter().chain(&self.new.indexes);
        let used: Vec<&String> = indexes.map(|index| &index.name).chain(taken).collect();

        // The name is cut so that it stays within the limit of 64 characters.
        let mut name = format!("{final_name:.50}_new");
        let mut number = 1;
        while used.iter().any(|other| same_name(other, &name)) {
            number += 1;
            name = format!("{final_name:.50}_new{number}");
        }
        name
    }

    fn change_primary_key(&mut self, incoming: &[ChildKey<'a>]) {
        let mut actions = Vec::new();
        if !self.old.has_row_numbers() {
            actions.push("DROP PRIMARY KEY".into());
        }
        if !self.new.has_row_numbers() {
            let definition = self.new.indexes[0].definition(self.new, partition_by);
            actions.push(format!("ADD {definition}"));
        }
        let statement = alter_table(self.old, &actions.join(", "));

        // A table at either end of any foreign key cannot be left without a primary key.
        let mut blocking = incoming.to_vec();
        if self.new.has_row_numbers() {
            let child = self.old;
            blocking.extend(child.foreign_keys.iter().map(|key| ChildKey { child, key }));
        } else {
            blocking.retain(|incoming| self.may_block_widening(incoming.key));
        }
        self.without_foreign_keys(blocking, vec![statement]);
    }

    /// Whether a key refers to the whole of the old primary key, and has no unique index on just those
    /// columns to turn to. That is rare, since such an index is what keeps the old key unique.
    fn may_block_widening(&self, key: &ForeignKey) -> bool {
        let Some(columns) = self.old.column_positions(&key.parent_columns) else {
            return false;
        };
        let is_on_columns =
            |index: &Index| index.columns.len() == columns.len() && index.starts_with(&columns);
        let is_successor = |index: &Index| index.columns == self.old.primary_key();
        !self.old.has_row_numbers()
            && is_on_columns(&self.old.indexes[0])
            && !self.new.unique_keys().any(is_successor)
    }

    /// Adds `statements`, with the foreign keys that would block them dropped for the while.
    fn without_foreign_keys(&mut self, keys: Vec<ChildKey<'a>>, statements: Vec<String>) {
        // A table that refers to itself is at both ends of a key.
        let keys: Vec<ChildKey> = keys.into_iter().unique_by(ChildKey::identity).collect();
        for ChildKey { child, key } in &keys {
            let action = format!("DROP FOREIGN KEY {}", quote_name(&key.name));
            self.statements.push(alter_table(child, &action));
        }
        self.statements.extend(statements);
        if keys.is_empty() {
            return;
        }

        // The script changes no row, so none has to be checked again.
        self.statements.push(save_variable("foreign_key_checks"));
        self.statements.push("SET foreign_key_checks = 0".into());
        for ChildKey { child, key } in &keys {
            let action = format!("ADD {}", key.qualified_definition(child));
            self.statements.push(alter_table(child, &action));
        }
        self.statements.push(restore_variable("foreign_key_checks"));
        self.suspended_keys.extend(keys);
    }

    fn alter(&mut self, action: &str) {
        self.statements.push(alter_table(self.old, action));
    }
}

impl<'a> ChildKey<'a> {
    /// Returns the names of the database and of the key, which no other key shares.
    pub fn identity(&self) -> (&'a str, &'a str) {
        (&self.child.database, &self.key.name)
    }
}

/// Whether a table that is partitioned as `schema` says may have this index.
fn allows(schema: &TableSchema, index: &Index) -> bool {
    index.kind == KeyKind::NonUnique || index.global || schema.is_partition_local(&index.columns)
}

/// Pairs the two schemas' indexes by name, and lists those that differ. Primary keys are left out.
fn index_changes<'a>(old: &'a TableSchema, new: &'a TableSchema) -> Vec<IndexChange<'a>> {
    let namesake = |schema: &'a TableSchema, index: &Index| {
        let mut indexes = schema.indexes.iter();
        indexes.find(|other| same_name(&other.name, &index.name))
    };
    let is_secondary = |index: &&Index| index.kind != KeyKind::Primary;

    let mut changes = Vec::new();
    for index in new.indexes.iter().filter(is_secondary) {
        let predecessor = namesake(old, index);
        if !predecessor.is_some_and(|old| is_same_index(old, index)) {
            changes.push(IndexChange {
                old: predecessor,
                new: Some(index),
            });
        }
    }
    for index in old.indexes.iter().filter(is_secondary) {
        if namesake(new, index).is_none() {
            changes.push(IndexChange {
                old: Some(index),
                new: None,
            });
        }
    }
    changes
}

fn is_same_index(a: &Index, b: &Index) -> bool {
    let has_same_scheme = match (&a.scheme, &b.scheme) {
        (Some(a), Some(b)) => is_same_scheme(a, b),
        (None, None) => true,
        _ => false,
    };
    has_same_scheme
        && a.kind == b.kind
        && a.columns == b.columns
        && a.global == b.global
        && a.storing == b.storing
        && a.visible == b.visible
}
