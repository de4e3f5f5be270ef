//! A table's definition, checked. Defaults, checks and generated columns are kept as SQL text and
//! bound for each write, since their meaning may depend on the session.

use super::Scheme;
use crate::storage::{Key, KeyColumn};
use crate::types::{Collation, Type};

#[derive(Clone, Debug)]
pub struct Schema {
    pub database: String,
    pub name: String,
    pub columns: Vec<Column>,
    /// The primary key comes first.
    pub indexes: Vec<Index>,
    pub checks: Vec<Check>,
    pub scheme: std::sync::Arc<Scheme>,
    pub collation: Collation,
    pub comment: String,
    pub table_group: Option<String>,
    /// Every server has a copy.
    pub duplicate: bool,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    /// The M of `INT(M)` or `DOUBLE(M,D)`.
    pub width: Option<u8>,
    /// Only a decimal or a float needs this; an integer's type says so itself.
    pub unsigned: bool,
    pub zerofill: bool,
    pub nullable: bool,
    pub default: Option<String>,
    pub auto_increment: bool,
    /// `ON UPDATE CURRENT_TIMESTAMP`.
    pub touched_on_update: bool,
    /// The expression, and whether it was declared STORED. We store both kinds.
    pub generated: Option<(String, bool)>,
    pub comment: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyKind {
    Primary,
    Unique,
    /// Recorded, and not used: a scan skips chunks by their ranges instead.
    Plain,
}

#[derive(Clone, Debug)]
pub struct Index {
    pub name: String,
    pub kind: KeyKind,
    pub columns: Vec<KeyColumn>,
    pub global: bool,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    pub condition: String,
}

impl Column {
    /// A column with nothing but a name and a type, as a view has.
    pub fn plain(name: &str, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            width: None,
            unsigned: false,
            zerofill: false,
            nullable: true,
            default: None,
            auto_increment: false,
            touched_on_update: false,
            generated: None,
            comment: String::new(),
        }
    }
}

impl Schema {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns
            .iter()
            .position(|column| crate::types::same_name(&column.name, name))
    }

    /// Empty if the table has none.
    pub fn primary_key(&self) -> &Key {
        self.indexes
            .first()
            .filter(|index| index.kind == KeyKind::Primary)
            .map_or(&[], |index| &index.columns)
    }

    pub fn unique_keys(&self) -> impl Iterator<Item = &Index> {
        self.indexes
            .iter()
            .filter(|index| index.kind != KeyKind::Plain)
    }

    /// Whether rows that are equal in `key` always lie in one partition.
    pub fn is_local(&self, key: &Key) -> bool {
        let whole = |position: usize| {
            key.iter()
                .any(|column| column.position == position && column.prefix.is_none())
        };
        self.scheme.columns.iter().all(|&position| whole(position))
    }
}
