//! What a database holds: its tables and views, how each table is partitioned, and on which server
//! each partition is.
//!
//! A [`Catalog`] is one immutable version of all of that, rows included. A statement reads one
//! version, and a write commits by putting a changed copy in its place. A copy is cheap, because it
//! shares all that did not change.
//!
//! | Module | Job |
//! |---|---|
//! | `schema` | a table's definition: columns, indexes and checks |
//! | `scheme` | a table's partitioning, in up to two levels, and its physical partitions |
//! | `rule` | one level of partitioning: HASH, KEY, RANGE or LIST |
//! | `key_hash` | OceanBase's hash function for KEY partitioning |
//! | `table` | one version of a table, with its rows |
//! | `index` | an index, as a hidden table of entries |
//! | `store` | reading a table's rows and an index's entries alike |
//! | `counters` | AUTO_INCREMENT values and row numbers |
//! | `locks` | the keys that a statement has to lock |
//! | `references` | which tables' foreign keys refer to a table |
//! | `statistics` | what the optimizer knows about a table's values, measured or declared |
//! | `editor` | makes a table's next version |
//! | `servers` | the cluster's servers, and which of them are running |
//! | `placement` | each partition's home server, and table groups |
//! | `balance` | OceanBase's choice of homes |
//! | `show` | definitions as SQL |
//! | `portable`, `widths` | definitions changed to what OceanBase accepts |
//! | `suggest` | "did you mean" for a misspelled name |

mod balance;
mod counters;
mod editor;
mod hyperloglog;
mod index;
mod key_hash;
mod locks;
mod placement;
mod portable;
mod references;
mod rule;
mod schema;
mod scheme;
mod servers;
mod show;
mod statistics;
mod store;
mod suggest;
mod table;
mod widths;

use std::collections::BTreeMap;
use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use crate::error::{Result, error};
use crate::types::Collation;
use balance::Loads;
use references::References;

pub use editor::{
    Dispatcher, ObservedChange, Observer, Ownership, PartitionWork, RowAction, RowChange,
    TableEditor, WriteScope, columns_at, has_null,
};
pub use index::IndexTable;
pub use locks::{KeyScope, LockKey, LockRequest};
pub use placement::Sharding;
pub use portable::PortableDefinition;
pub use references::ColumnFit;
pub use rule::{DeclaredPartition, PartitionBound, PartitionMethod, PartitionRule};
pub use schema::{
    CheckConstraint, ForeignKey, Generation, Index, KeyKind, QualifiedName, ReferentialAction,
    TableColumn, TableSchema,
};
pub use scheme::{MAX_PARTITIONS, PartitionScheme};
pub use servers::{Model, ServerId, Servers};
pub use statistics::{DeclaredColumn, DeclaredStatistics, Statistics};
pub use store::{PartitionRef, Store};
pub use suggest::suggest_nearest_name;
pub use table::{Table, TableId};
pub use widths::fit_row;

/// One version of everything that SQL can define or store.
#[derive(Clone, Debug)]
pub struct Catalog {
    pub databases: BTreeMap<Arc<str>, Arc<Namespace>>,
    /// The sharding of each table group, by name. A table's schema says which one it is in.
    pub table_groups: BTreeMap<String, Sharding>,
    pub servers: Servers,
    references: Arc<References>,
    loads: Arc<Loads>,
    /// While a definition runs, the tables that it has replaced or removed, as they were.
    displaced: Option<Vec<Arc<Table>>>,
}

/// What SQL calls a database: a set of named tables and views.
#[derive(Clone, Debug)]
pub struct Namespace {
    /// The default collation of new tables.
    pub collation: Collation,
    /// This is a persistent map, so that a write to one table does not copy an entry for each.
    pub relations: RedBlackTreeMapSync<Arc<str>, Relation>,
}

/// A table or a view. The two share one set of names.
#[derive(Clone, Debug)]
pub enum Relation {
    Table(Arc<Table>),
    View(Arc<View>),
}

impl Relation {
    fn as_table(&self) -> Option<&Table> {
        match self {
            Self::Table(table) => Some(table),
            Self::View(_) => None,
        }
    }
}

/// A table or a view, with the names under which the catalog keeps it.
pub struct NamedRelation<'a> {
    pub database: &'a str,
    pub name: &'a str,
    pub relation: &'a Relation,
}

/// A view, which is kept as SQL and bound anew by each statement that reads it.
#[derive(Clone, Debug)]
pub struct View {
    /// The names of the view's columns.
    pub columns: Vec<String>,
    pub query: String,
    /// The database in which the query's unqualified names are found.
    pub default_database: Option<String>,
}

impl Catalog {
    /// Makes a catalog with no databases.
    pub fn new(servers: Servers) -> Self {
        Self {
            databases: BTreeMap::new(),
            table_groups: BTreeMap::new(),
            loads: Arc::new(Loads::new(servers.count)),
            servers,
            references: Arc::default(),
            displaced: None,
        }
    }

    /// Adds an empty database, in place of any that has the same name.
    pub fn add_database(&mut self, name: &str, collation: Collation) {
        let namespace = Namespace {
            collation,
            relations: RedBlackTreeMapSync::default(),
        };
        self.databases.insert(name.into(), Arc::new(namespace));
    }

    /// Removes a database with all that is in it, and returns it.
    pub fn remove_database(&mut self, name: &str) -> Option<Arc<Namespace>> {
        let namespace = self.databases.get(name)?.clone();
        for relation in namespace.relations.keys() {
            self.set_relation(name, relation, None);
        }
        self.databases.remove(name);
        Some(namespace)
    }

    /// Starts to list the tables that are replaced or removed, which a definition has to lock.
    pub fn track_displaced_tables(&mut self) {
        self.displaced.get_or_insert_default();
    }

    /// Ends that list, and returns it.
    pub fn take_displaced_tables(&mut self) -> Vec<Arc<Table>> {
        self.displaced.take().unwrap_or_default()
    }

    /// Finds a database, or returns the error for the user.
    pub fn database(&self, name: &str) -> Result<&Namespace> {
        if let Some(namespace) = self.databases.get(name) {
            return Ok(namespace);
        }
        let unknown = error!(UnknownDatabase, "Unknown database '{name}'");
        let known_names = self.databases.keys().map(Arc::as_ref);
        Err(suggest_nearest_name(unknown, name, known_names))
    }

    /// Finds a table or a view, or returns the error for the user.
    pub fn relation(&self, database: &str, name: &str) -> Result<&Relation> {
        let relations = &self.database(database)?.relations;
        if let Some(relation) = relations.get(name) {
            return Ok(relation);
        }
        let unknown = error!(NoSuchTable, "Table '{database}.{name}' doesn't exist");
        let known_names = relations.keys().map(Arc::as_ref);
        Err(suggest_nearest_name(unknown, name, known_names))
    }

    /// Finds a table. A view of that name is an error.
    pub fn table(&self, database: &str, name: &str) -> Result<&Arc<Table>> {
        match self.relation(database, name)? {
            Relation::Table(table) => Ok(table),
            Relation::View(_) => Err(error!(WrongObject, "'{database}.{name}' is not BASE TABLE")),
        }
    }

    /// Lists every table and view, sorted by its database's name and then its own.
    pub fn relations(&self) -> impl Iterator<Item = NamedRelation<'_>> {
        self.databases.iter().flat_map(|(database, namespace)| {
            let relations = namespace.relations.iter();
            relations.map(move |(name, relation)| NamedRelation {
                database,
                name,
                relation,
            })
        })
    }

    /// Lists the tables of all databases.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.relations().filter_map(|named| match named.relation {
            Relation::Table(table) => Some(table),
            Relation::View(_) => None,
        })
    }

    /// Adds or replaces a table or a view, or removes it if `relation` is `None`. Nothing happens
    /// if the database does not exist.
    pub fn set_relation(&mut self, database: &str, name: &str, relation: Option<Relation>) {
        let Some(namespace) = self.databases.get_mut(database) else {
            return;
        };
        let relations = &mut Arc::make_mut(namespace).relations;

        // A write keeps a table's schema, and so its foreign keys.
        let keeps_schema = match (relations.get(name), &relation) {
            (Some(Relation::Table(old)), Some(Relation::Table(new))) => {
                Arc::ptr_eq(&old.schema, &new.schema)
            }
            _ => false,
        };
        if !keeps_schema {
            self.references = Arc::default();
        }
        if let Some(displaced) = &mut self.displaced
            && let Some(Relation::Table(old)) = relations.get(name)
        {
            displaced.push(old.clone());
        }

        // A write keeps its homes too.
        let old = relations.get(name).and_then(Relation::as_table);
        let new = relation.as_ref().and_then(Relation::as_table);
        if !old
            .zip(new)
            .is_some_and(|(old, new)| balance::share_homes(old, new))
        {
            let loads = Arc::make_mut(&mut self.loads);
            if let Some(old) = old {
                loads.remove_table(old);
            }
            if let Some(new) = new {
                loads.add_table(new);
            }
        }

        if let Some(relation) = relation {
            relations.insert_mut(name.into(), relation);
        } else {
            relations.remove_mut(name);
        }
    }

    /// Adds or replaces a table, under the database and the name in its schema.
    pub fn put_table(&mut self, table: Table) {
        let schema = table.schema.clone();
        let relation = Relation::Table(Arc::new(table));
        self.set_relation(&schema.database, &schema.name, Some(relation));
    }

    /// Returns this catalog's version of the table that has `schema`, to be changed.
    pub fn table_mut(&mut self, schema: &TableSchema) -> Option<&mut Table> {
        let namespace = Arc::make_mut(self.databases.get_mut(schema.database.as_str())?);
        match namespace.relations.get_mut(schema.name.as_str())? {
            Relation::Table(table) => Some(Arc::make_mut(table)),
            Relation::View(_) => None,
        }
    }

    /// Returns a copy for another database, whose tables count their new rows by themselves.
    pub fn forked(&self) -> Self {
        let mut copy = self.clone();
        for table in self.tables() {
            // Row numbers are never seen, so it does no harm if two databases share them.
            let has_counter = table
                .schema
                .columns
                .iter()
                .any(|column| column.auto_increment);
            let is_committed = table.partitions.iter().all(|rows| rows.is_committed());
            if is_committed && !has_counter {
                continue;
            }
            let mut table = Table::clone(table);
            table.counters = Arc::new((*table.counters).clone());
            table.commit();
            copy.put_table(table);
        }
        copy
    }
}
