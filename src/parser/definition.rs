//! A table's definition as it was written, before anything is checked. Expressions are kept as
//! text, which is how the catalog stores them.

use super::statement::TableName;
use crate::catalog::{KeyKind, Method};
use crate::types::Type;

#[derive(Clone, Default)]
pub struct TableDefinition {
    pub columns: Vec<ColumnDefinition>,
    pub keys: Vec<KeyDefinition>,
    /// Each with its name, if it was given one.
    pub checks: Vec<(Option<String>, String)>,
    pub options: TableOptions,
    pub partitioning: Option<Partitioning>,
    /// Features that were read and left out.
    pub unhonoured: Vec<&'static str>,
}

#[derive(Clone, Default)]
pub struct TableOptions {
    /// A collation's name or a character set's.
    pub collation: Option<String>,
    pub auto_increment: Option<u64>,
    pub comment: Option<String>,
    pub table_group: Option<String>,
    pub duplicate: Option<bool>,
}

#[derive(Clone)]
pub struct ColumnDefinition {
    pub name: String,
    pub ty: DeclaredType,
    pub not_null: bool,
    pub default: Option<String>,
    pub auto_increment: bool,
    pub touched_on_update: bool,
    /// The expression, and whether it is STORED.
    pub generated: Option<(String, bool)>,
    pub comment: String,
}

impl ColumnDefinition {
    pub fn new(name: String, ty: DeclaredType) -> Self {
        let (not_null, auto_increment, touched_on_update) = (false, false, false);
        let (default, generated, comment) = (None, None, String::new());
        Self {
            name,
            ty,
            not_null,
            default,
            auto_increment,
            touched_on_update,
            generated,
            comment,
        }
    }
}

#[derive(Clone)]
pub struct DeclaredType {
    /// A string's collation here is a stand-in until the table's is known.
    pub ty: Type,
    pub collation: Option<String>,
    /// The M of `INT(M)` or `DOUBLE(M,D)`.
    pub width: Option<u8>,
    pub unsigned: bool,
    pub zerofill: bool,
}

#[derive(Clone)]
pub struct KeyDefinition {
    pub name: Option<String>,
    pub kind: KeyKind,
    /// Each with the length of its prefix.
    pub columns: Vec<(String, Option<u64>)>,
    pub global: Option<bool>,
}

#[derive(Clone)]
pub struct Partitioning {
    pub first: LevelDefinition,
    pub second: Option<LevelDefinition>,
}

#[derive(Clone)]
pub struct LevelDefinition {
    pub method: Method,
    /// One expression, or the columns.
    pub keys: Vec<String>,
    pub count: Option<u64>,
    /// At the second level, the template.
    pub parts: Vec<PartDefinition>,
}

#[derive(Clone)]
pub struct PartDefinition {
    pub name: Option<String>,
    pub values: PartValues,
    pub subparts: Vec<PartDefinition>,
}

#[derive(Clone)]
pub enum PartValues {
    None,
    /// `None` is MAXVALUE.
    LessThan(Vec<Option<String>>),
    In(Vec<Vec<String>>),
    Default,
}

#[derive(Clone)]
pub enum Position {
    First,
    After(String),
}

pub enum Alteration {
    /// Columns, keys and checks.
    Add(Box<TableDefinition>, Option<Position>),
    /// Replaces the named column with the definition's only one.
    Modify(String, Box<TableDefinition>, Option<Position>),
    RenameColumn(String, String),
    SetDefault(String, Option<String>),
    DropColumn(String),
    DropKey(String),
    DropConstraint(String),
    RenameKey(String, String),
    Rename(TableName),
    Options(TableOptions),
    /// Changes every string column's collation.
    Convert(String),
    Repartition(Option<Box<Partitioning>>),
    AddPartitions(Vec<PartDefinition>),
    DropPartitions(Vec<String>),
    TruncatePartitions(Vec<String>),
    MovePartition(String, usize),
}
