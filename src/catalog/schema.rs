//! A table's definition, after the binder has checked it.
//!
//! Defaults, checks and generated columns are kept as SQL text and are bound for each write,
//! because their meaning may depend on the session.

use std::sync::Arc;

use super::PartitionScheme;
use crate::storage::{Key, KeyColumn};
use crate::types::{Collation, SpatialType, Type, same_name};

/// Everything that CREATE TABLE says about a table.
#[derive(Clone, Debug)]
pub struct TableSchema {
    pub database: String,
    pub name: String,
    pub columns: Vec<TableColumn>,
    /// The primary key comes first, if there is one.
    pub indexes: Vec<Index>,
    /// The names of the indexes on expressions, which were discarded. They are kept, though not in the
    /// database file, so that a later migration can drop or rename such an index.
    pub discarded_indexes: Vec<String>,
    pub checks: Vec<CheckConstraint>,
    pub foreign_keys: Vec<ForeignKey>,
    /// How the rows are divided among partitions.
    pub scheme: Arc<PartitionScheme>,
    /// The default collation of the table's string columns.
    pub collation: Collation,
    pub comment: String,
    pub table_group: Option<String>,
    /// Whether this is a duplicate table (`DUPLICATE_SCOPE = 'cluster'`), of which every server has
    /// a copy.
    pub duplicate: bool,
}

/// The definition of one column of a table.
#[derive(Clone, Debug)]
pub struct TableColumn {
    pub name: String,
    pub ty: Type,
    /// The M of `INT(M)` or `DOUBLE(M,D)`.
    pub width: Option<u8>,
    /// Whether a decimal or a float is UNSIGNED. An integer's type says so itself.
    pub unsigned: bool,
    pub zerofill: bool,
    /// The declared type of a spatial column, whose `ty` is LONGBLOB.
    pub spatial: Option<SpatialType>,
    pub nullable: bool,
    /// The DEFAULT expression, as SQL.
    pub default: Option<String>,
    pub auto_increment: bool,
    /// Whether the column has `ON UPDATE CURRENT_TIMESTAMP`.
    pub on_update_current_timestamp: bool,
    pub generated: Option<Generation>,
    pub comment: String,
}

/// How a generated column gets its values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generation {
    /// The expression, as SQL.
    pub sql: String,
    /// Whether the column was declared STORED. The values of a VIRTUAL column are stored too.
    pub is_stored: bool,
}

/// What an index demands of the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyKind {
    Primary,
    Unique,
    NonUnique,
}

/// The definition of a primary key or of another index.
#[derive(Clone, Debug)]
pub struct Index {
    pub name: String,
    pub kind: KeyKind,
    pub columns: Vec<KeyColumn>,
    /// Whether the index is GLOBAL, and so spans all partitions, instead of LOCAL to each.
    pub global: bool,
    /// A global index's own partitioning, over the table's columns. Without one it has one partition.
    pub scheme: Option<Arc<PartitionScheme>>,
    /// The positions of the further columns that each entry holds, from the STORING clause.
    pub storing: Vec<usize>,
    /// An INVISIBLE index is kept up to date and enforced, but no query reads it.
    pub visible: bool,
}

impl Index {
    /// Whether the index's first columns are those at `positions`, whole and in any order.
    pub fn starts_with(&self, positions: &[usize]) -> bool {
        self.columns.get(..positions.len()).is_some_and(|leading| {
            let is_wanted = |column: &KeyColumn| {
                column.prefix.is_none() && positions.contains(&column.position)
            };
            leading.iter().all(is_wanted)
        })
    }
}

/// A FOREIGN KEY of a *child* table, whose values must be those of some row of a *parent* table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignKey {
    pub name: String,
    /// The positions of the child's columns.
    pub columns: Vec<usize>,
    /// The parent and its columns are kept by name, since a dump may create the parent later.
    pub parent: QualifiedName,
    pub parent_columns: Vec<String>,
    pub on_delete: ReferentialAction,
    pub on_update: ReferentialAction,
}

/// A table's name, with that of its database.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QualifiedName {
    pub database: String,
    pub name: String,
}

/// What happens to a child row when its parent row is deleted, or gets another key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferentialAction {
    Restrict,
    /// It means the same as `Restrict`, and is only spelled differently.
    NoAction,
    Cascade,
    SetNull,
}

impl ReferentialAction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Restrict => "RESTRICT",
            Self::NoAction => "NO ACTION",
            Self::Cascade => "CASCADE",
            Self::SetNull => "SET NULL",
        }
    }
}

/// A CHECK constraint.
#[derive(Clone, Debug)]
pub struct CheckConstraint {
    pub name: String,
    /// The condition, as SQL.
    pub condition: String,
}

impl TableColumn {
    /// Makes a nullable column with nothing but a name and a type, as a view has.
    pub fn plain(name: &str, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            width: None,
            unsigned: false,
            zerofill: false,
            spatial: None,
            nullable: true,
            default: None,
            auto_increment: false,
            on_update_current_timestamp: false,
            generated: None,
            comment: String::new(),
        }
    }
}

impl TableSchema {
    /// Returns the position of the column called `name`, ignoring case.
    pub fn column_position(&self, name: &str) -> Option<usize> {
        self.columns
            .iter()
            .position(|column| same_name(&column.name, name))
    }

    /// Returns the columns of the primary key. There are none if the table has no primary key.
    pub fn primary_key(&self) -> &Key {
        match self.indexes.first() {
            Some(index) if index.kind == KeyKind::Primary => &index.columns,
            _ => &[],
        }
    }

    /// Whether the table has no primary key. Each stored row then ends in a hidden *row number*,
    /// which takes the key's place, as OceanBase's `__pk_increment` does.
    pub fn has_row_numbers(&self) -> bool {
        self.primary_key().is_empty()
    }

    /// Returns the *row key*, which identifies a row and orders the stored rows. It is the whole
    /// columns of the primary key, or else the row number.
    pub fn row_key(&self) -> Vec<KeyColumn> {
        if self.has_row_numbers() {
            return vec![KeyColumn {
                position: self.columns.len(),
                collation: Collation::Binary,
                prefix: None,
            }];
        }
        let columns = self.primary_key().iter();
        columns.map(|column| column.whole()).collect()
    }

    /// Returns the number of columns in a stored row, which counts the row number.
    pub fn stored_width(&self) -> usize {
        self.columns.len() + usize::from(self.has_row_numbers())
    }

    /// Returns the type of a stored column, which may be the row number.
    pub fn stored_type(&self, position: usize) -> Type {
        match self.columns.get(position) {
            Some(column) => column.ty,
            None => Type::BIGINT,
        }
    }

    /// Returns the name of a stored column, which may be the row number.
    pub fn stored_name(&self, position: usize) -> &str {
        match self.columns.get(position) {
            Some(column) => &column.name,
            None => "__pk_increment",
        }
    }

    pub fn qualified_name(&self) -> QualifiedName {
        QualifiedName {
            database: self.database.clone(),
            name: self.name.clone(),
        }
    }

    /// Finds the foreign key called `name`, ignoring case.
    pub fn foreign_key(&self, name: &str) -> Option<&ForeignKey> {
        self.foreign_keys
            .iter()
            .find(|key| same_name(&key.name, name))
    }

    /// Returns the positions of the columns with these names, if the table has them all.
    pub fn column_positions(&self, names: &[String]) -> Option<Vec<usize>> {
        names
            .iter()
            .map(|name| self.column_position(name))
            .collect()
    }

    /// Finds the first key that [starts with](Index::starts_with) the columns at `positions`.
    pub fn index_on(&self, positions: &[usize]) -> Option<&Index> {
        self.indexes
            .iter()
            .find(|index| index.starts_with(positions))
    }

    /// Lists the primary key and the unique indexes.
    pub fn unique_keys(&self) -> impl Iterator<Item = &Index> {
        self.indexes
            .iter()
            .filter(|index| index.kind != KeyKind::NonUnique)
    }

    /// Whether rows that are equal in `key` are always in one partition. That holds if the key has
    /// every partitioning column in full, and not just a prefix of one.
    pub fn is_partition_local(&self, key: &Key) -> bool {
        let key_has_all_of = |&position: &usize| {
            key.iter()
                .any(|column| column.position == position && column.prefix.is_none())
        };
        self.scheme.columns.iter().all(key_has_all_of)
    }
}
