//! A table's definition, and changes to it, as they were written and before anything is checked.
//!
//! Expressions are kept as text, which is how the catalog stores them.

use super::statement::TableName;
use crate::catalog::{Generation, KeyKind, PartitionMethod, ReferentialAction};
use crate::error::Error;
use crate::types::{SpatialType, Type};

/// The body of CREATE TABLE, or the part of a table that ALTER TABLE adds.
#[derive(Clone, Default)]
pub struct TableDefinition {
    pub columns: Vec<ColumnDefinition>,
    /// The keys, including those that were written as an attribute of a column.
    pub keys: Vec<KeyDefinition>,
    /// The names of the indexes on expressions, which are discarded.
    pub discarded_keys: Vec<String>,
    /// Each CHECK constraint's name, if it was given one, and its condition.
    pub checks: Vec<(Option<String>, String)>,
    pub foreign_keys: Vec<ForeignKeyDefinition>,
    pub options: TableOptions,
    pub partitioning: Option<PartitionByClause>,
    /// The warnings about what was read and left out, or would be refused by OceanBase.
    pub warnings: Vec<Error>,
}

/// The table options that have an effect. Each is `None` if it was not written.
#[derive(Clone, Default)]
pub struct TableOptions {
    /// The name of a collation or of a character set.
    pub collation: Option<String>,
    pub auto_increment: Option<u64>,
    pub comment: Option<String>,
    pub table_group: Option<String>,
    /// Whether DUPLICATE_SCOPE is 'cluster', and not 'none'.
    pub duplicate: Option<bool>,
    /// The warnings about the other options.
    pub warnings: Vec<Error>,
}

/// A column's name, type and attributes.
#[derive(Clone)]
pub struct ColumnDefinition {
    pub name: String,
    pub ty: DeclaredType,
    pub not_null: bool,
    /// The text of the default value.
    pub default: Option<String>,
    pub auto_increment: bool,
    /// Whether the column has `ON UPDATE CURRENT_TIMESTAMP`.
    pub on_update_now: bool,
    pub generated: Option<Generation>,
    pub comment: String,
}

impl ColumnDefinition {
    /// Makes a nullable column with no attributes.
    pub fn new(name: String, ty: DeclaredType) -> Self {
        Self {
            name,
            ty,
            not_null: false,
            default: None,
            auto_increment: false,
            on_update_now: false,
            generated: None,
            comment: String::new(),
        }
    }
}

/// A column's type, with the details that [`Type`] does not hold.
#[derive(Clone)]
pub struct DeclaredType {
    /// The type. A text type's collation is a stand-in until the table's is known.
    pub ty: Type,
    /// The name of a collation or of a character set.
    pub collation: Option<String>,
    /// The display width, which is the M of `INT(M)` or `DOUBLE(M,D)`.
    pub width: Option<u8>,
    pub unsigned: bool,
    pub zerofill: bool,
    pub spatial: Option<SpatialType>,
}

/// A primary key, a unique key or a plain index.
#[derive(Clone)]
pub struct KeyDefinition {
    pub name: Option<String>,
    pub kind: KeyKind,
    /// Each column's name, and the length of its prefix if only a prefix is indexed.
    pub columns: Vec<(String, Option<u64>)>,
    /// Whether the key is GLOBAL or LOCAL, if either was written.
    pub global: Option<bool>,
    /// The index's own PARTITION BY clause.
    pub partitioning: Option<PartitionByClause>,
    /// The names in the STORING clause.
    pub storing: Vec<String>,
    pub visible: bool,
}

impl KeyDefinition {
    /// Makes a key with no columns and no options.
    pub fn new(name: Option<String>, kind: KeyKind) -> Self {
        Self {
            name,
            kind,
            columns: Vec::new(),
            global: None,
            partitioning: None,
            storing: Vec::new(),
            visible: true,
        }
    }
}

/// A FOREIGN KEY constraint.
#[derive(Clone)]
pub struct ForeignKeyDefinition {
    pub name: Option<String>,
    pub columns: Vec<String>,
    pub parent: TableName,
    pub parent_columns: Vec<String>,
    pub on_delete: ReferentialAction,
    pub on_update: ReferentialAction,
}

/// The PARTITION BY clause.
#[derive(Clone)]
pub struct PartitionByClause {
    pub first: LevelDefinition,
    /// The SUBPARTITION BY clause.
    pub second: Option<LevelDefinition>,
    /// The warnings about spellings that OceanBase would refuse.
    pub warnings: Vec<Error>,
}

/// One level of partitioning.
#[derive(Clone)]
pub struct LevelDefinition {
    pub method: PartitionMethod,
    /// The names of the columns if the method takes columns, and otherwise the text of one expression.
    pub keys: Vec<String>,
    /// The count after PARTITIONS or SUBPARTITIONS.
    pub count: Option<u64>,
    /// The partitions that are listed. At the second level they are the SUBPARTITION TEMPLATE.
    pub partitions: Vec<PartitionDefinition>,
}

/// One partition or subpartition in a list.
#[derive(Clone)]
pub struct PartitionDefinition {
    pub name: Option<String>,
    pub values: PartitionValues,
    pub subpartitions: Vec<PartitionDefinition>,
}

impl PartitionDefinition {
    /// Returns the partition's name. One that was given none is named after its position in its list.
    pub fn name_at(&self, position: usize) -> String {
        match &self.name {
            Some(name) => name.clone(),
            None => Self::default_name(position),
        }
    }

    pub fn default_name(position: usize) -> String {
        format!("p{position}")
    }
}

/// The VALUES clause of a partition. Each value is the text of an expression.
#[derive(Clone)]
pub enum PartitionValues {
    /// The partition has no VALUES clause.
    None,
    /// The bound for each partitioning column. `None` stands for MAXVALUE.
    LessThan(Vec<Option<String>>),
    /// The listed rows, each with one value for each partitioning column.
    In(Vec<Vec<String>>),
    /// `VALUES IN (DEFAULT)`.
    Default,
}

/// Where ALTER TABLE puts a column.
#[derive(Clone)]
pub enum ColumnPosition {
    First,
    After(String),
}

/// One clause of ALTER TABLE.
pub enum Alteration {
    /// Adds columns, keys and constraints.
    Add(Box<TableDefinition>, Option<ColumnPosition>),
    /// Replaces the named column with the definition's only one, for MODIFY and CHANGE.
    Modify(String, Box<TableDefinition>, Option<ColumnPosition>),
    /// Changes a column's name from the first to the second.
    RenameColumn(String, String),
    /// Sets the text of the named column's default, or drops the default.
    SetDefault(String, Option<String>),
    DropColumn(String),
    /// Drops the named key. The primary key's name is `PRIMARY`.
    DropKey(String),
    DropConstraint(String),
    DropForeignKey(String),
    /// Makes the named index VISIBLE or INVISIBLE.
    SetKeyVisibility(String, bool),
    /// Changes a key's name from the first to the second.
    RenameKey(String, String),
    Rename(TableName),
    /// Sets the options that are given. A clause with no effect is read as this, with none.
    Options(TableOptions),
    /// Changes every string column's collation, for CONVERT TO.
    Convert(String),
    /// Partitions the table anew. `None` stands for REMOVE PARTITIONING.
    Repartition(Option<Box<PartitionByClause>>),
    ChangePartitions(PartitionChange),
    /// Moves the named partition to the server with this number.
    MovePartition(String, usize),
}

/// A clause of ALTER TABLE that adds, drops or empties some partitions or subpartitions.
pub enum PartitionChange {
    AddPartitions(Vec<PartitionDefinition>),
    /// Adds subpartitions to the named partition.
    AddSubpartitions(String, Vec<PartitionDefinition>),
    Drop(PartitionLevel, Vec<String>),
    Truncate(PartitionLevel, Vec<String>),
}

/// Whether a clause names partitions or subpartitions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PartitionLevel {
    Partition,
    Subpartition,
}
