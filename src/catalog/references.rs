//! Finds the tables whose foreign keys refer to a table. A foreign key is part of its child's schema,
//! so this way round takes a search of all the tables, whose result is kept until a schema changes.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::{Catalog, QualifiedName, Table, TableSchema};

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
