//! Finds the tables whose foreign keys refer to a table. A foreign key is part of its child's schema,
//! so this way round takes a search of all the tables, whose result is kept until a schema changes.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::{Catalog, ForeignKey, QualifiedName, Relation, Table, TableSchema};
use crate::types::{TextForm, Type};

/// How well a column of a foreign key suits the column that it refers to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnFit {
    Good,
    /// The child is a shorter string than the parent, which MySQL allows and OceanBase does not.
    Shorter,
    /// One is CHAR and the other VARCHAR, which again only MySQL allows.
    OtherForm,
    Bad,
}

impl ColumnFit {
    pub fn of(child: Type, parent: Type) -> Self {
        let is_same_kind = match (child, parent) {
            (Type::Int { .. }, _) => child == parent,
            (Type::Float { single, .. }, Type::Float { single: other, .. }) => single == other,
            (Type::Text(text), _) if text.form == TextForm::Lob => false,
            _ => std::mem::discriminant(&child) == std::mem::discriminant(&parent),
        };
        match (child, parent) {
            _ if !is_same_kind || child.collation() != parent.collation() => Self::Bad,
            (Type::Text(child), Type::Text(parent)) if child.form != parent.form => Self::OtherForm,
            (Type::Text(child), Type::Text(parent)) if child.length < parent.length => {
                Self::Shorter
            }
            _ => Self::Good,
        }
    }
}

/// The names of the children of each table that has some.
#[derive(Debug, Default)]
pub(super) struct References(OnceLock<HashMap<QualifiedName, Vec<QualifiedName>>>);

impl Catalog {
    /// Lists, once each, the tables that have a foreign key to `parent`. It may be among them itself.
    pub fn children_of(&self, parent: &TableSchema) -> Vec<&Arc<Table>> {
        let children = self.references.0.get_or_init(|| self.find_references());
        if children.is_empty() {
            return Vec::new();
        }

        let names = children.get(&parent.qualified_name()).into_iter().flatten();
        names
            .map(|child| {
                self.table(&child.database, &child.name)
                    .expect("the search found the table")
            })
            .collect()
    }

    /// Lists the foreign keys that refer to `parent`, each with its table.
    pub fn keys_to(&self, parent: &TableSchema) -> Vec<(&Arc<Table>, &ForeignKey)> {
        let name = parent.qualified_name();
        let mut keys = Vec::new();
        for child in self.children_of(parent) {
            let own_keys = child.schema.foreign_keys.iter();
            keys.extend(
                own_keys
                    .filter(|key| key.parent == name)
                    .map(|key| (child, key)),
            );
        }
        keys
    }

    /// Whether a table of `table`'s database, other than itself, has a foreign key called `name`.
    pub fn is_foreign_key_name_taken(&self, table: &TableSchema, name: &str) -> bool {
        let namespace = self.databases.get(table.database.as_str());
        let mut relations = namespace
            .iter()
            .flat_map(|namespace| namespace.relations.values());
        relations.any(|relation| match relation {
            Relation::Table(other) => {
                other.schema.name != table.name && other.schema.foreign_key(name).is_some()
            }
            Relation::View(_) => false,
        })
    }

    fn find_references(&self) -> HashMap<QualifiedName, Vec<QualifiedName>> {
        let mut children: HashMap<QualifiedName, Vec<QualifiedName>> = HashMap::default();
        for table in self.tables() {
            for foreign_key in &table.schema.foreign_keys {
                let child = table.schema.qualified_name();
                let siblings = children.entry(foreign_key.parent.clone()).or_default();
                if siblings.last() != Some(&child) {
                    siblings.push(child);
                }
            }
        }
        children
    }
}
