//! What a database holds: schemas, partition schemes, placement and statistics.
//!
//! A [`Catalog`] is one version of all of it, rows included. A statement reads one, and a write
//! commits by putting a changed copy in its place.

mod editor;
mod key_hash;
mod placement;
mod schema;
mod scheme;
mod show;
mod statistics;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::{Error, Result, error};
use crate::types::Collation;

pub use editor::Editor;
pub use placement::{ServerId, Servers, Sharding};
pub use schema::{Check, Column, Index, KeyKind, Schema};
pub use scheme::{Bound, MAX_PARTITIONS, Method, Part, Rule, Scheme};
pub use statistics::Statistics;
pub use table::Table;

#[derive(Clone, Debug)]
pub struct Catalog {
    pub databases: BTreeMap<Arc<str>, Arc<Namespace>>,
    pub table_groups: BTreeMap<String, Sharding>,
    pub servers: Servers,
}

/// What SQL calls a database.
#[derive(Clone, Debug)]
pub struct Namespace {
    pub collation: Collation,
    pub relations: BTreeMap<Arc<str>, Relation>,
}

#[derive(Clone, Debug)]
pub enum Relation {
    Table(Arc<Table>),
    View(Arc<View>),
}

#[derive(Clone, Debug)]
pub struct View {
    pub columns: Vec<String>,
    pub query: String,
    /// The database in which the query's unqualified names are found.
    pub home: Option<String>,
}

impl Catalog {
    pub fn new(servers: Servers) -> Self {
        Self {
            databases: BTreeMap::new(),
            table_groups: BTreeMap::new(),
            servers,
        }
    }

    pub fn add_database(&mut self, name: &str, collation: Collation) {
        self.databases.insert(
            name.into(),
            Arc::new(Namespace {
                collation,
                relations: BTreeMap::new(),
            }),
        );
    }

    pub fn database(&self, name: &str) -> Result<&Namespace> {
        self.databases.get(name).map(Arc::as_ref).ok_or_else(|| {
            suggest(
                error!(UnknownDatabase, "Unknown database '{name}'"),
                name,
                self.databases.keys().map(|own| &**own),
            )
        })
    }

    pub fn relation(&self, database: &str, name: &str) -> Result<&Relation> {
        let relations = &self.database(database)?.relations;
        relations.get(name).ok_or_else(|| {
            let missing = error!(NoSuchTable, "Table '{database}.{name}' doesn't exist");
            suggest(missing, name, relations.keys().map(|own| &**own))
        })
    }

    pub fn table(&self, database: &str, name: &str) -> Result<&Arc<Table>> {
        match self.relation(database, name)? {
            Relation::Table(table) => Ok(table),
            Relation::View(_) => Err(error!(WrongObject, "'{database}.{name}' is not BASE TABLE")),
        }
    }

    /// Each table and view, with its database's name and its own.
    pub fn relations(&self) -> impl Iterator<Item = (&str, &str, &Relation)> {
        self.databases.iter().flat_map(|(database, namespace)| {
            namespace
                .relations
                .iter()
                .map(move |(name, relation)| (&**database, &**name, relation))
        })
    }

    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.relations()
            .filter_map(|(_, _, relation)| match relation {
                Relation::Table(table) => Some(table),
                Relation::View(_) => None,
            })
    }

    /// Adds, replaces or, with `None`, removes a table or a view.
    pub fn set(&mut self, database: &str, name: &str, relation: Option<Relation>) {
        if let Some(namespace) = self.databases.get_mut(database).map(Arc::make_mut) {
            match relation {
                Some(relation) => namespace.relations.insert(name.into(), relation),
                None => namespace.relations.remove(name),
            };
        }
    }

    pub fn put(&mut self, table: Table) {
        let schema = table.schema.clone();
        self.set(
            &schema.database,
            &schema.name,
            Some(Relation::Table(Arc::new(table))),
        );
    }
}

/// Adds the nearest of the `known` names to an error about the `wrong` one, if any is near.
pub fn suggest<'a>(error: Error, wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let (wrong, reach) = (wrong.to_lowercase(), (wrong.chars().count() / 3).min(3));
    let near = known
        .into_iter()
        .filter(|name| name.len().abs_diff(wrong.len()) <= 3 * reach);
    let distances = near.map(|name| (strsim::osa_distance(&name.to_lowercase(), &wrong), name));
    match distances
        .filter(|(distance, _)| (1..=reach).contains(distance))
        .min()
    {
        Some((_, name)) => error.with_suffix(format!("; did you mean '{name}'?")),
        None => error,
    }
}
