//! The keys and contents of the records. Files in the wild depend on all of this: a change needs a
//! new [`FORMAT`], and must go on reading the old ones.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use serde_json::{Value, json};

use super::{Fault, chunk};
use crate::catalog::{Catalog, Relation, Servers, Sharding, View};
use crate::storage::Chunk;
use crate::types::Collation;

pub const FORMAT: u64 = 1;

/// Names a relation, a chunk or a bitmap. None has the id 0.
pub type Id = u64;

#[derive(Clone, Copy)]
pub struct Key {
    kind: u8,
    pub id: Id,
    /// A partition's number, in 24 bits.
    pub index: usize,
}

impl Key {
    pub const ROOT: Self = Self::new(1, 0, 0);
    pub const RELATIONS: RangeInclusive<Self> = Self::relation(0)..=Self::relation(Id::MAX);
    pub const PARTITIONS: RangeInclusive<Self> =
        Self::partition(0, 0)..=Self::partition(Id::MAX, 0);

    const fn new(kind: u8, id: Id, index: usize) -> Self {
        Self { kind, id, index }
    }

    pub const fn relation(id: Id) -> Self {
        Self::new(2, id, 0)
    }

    /// Apart from the table's definition, which may be long, as most inserts change it.
    pub fn auto_increment(table: Id) -> Self {
        Self::new(3, table, 0)
    }

    pub const fn partition(table: Id, index: usize) -> Self {
        Self::new(4, table, index)
    }

    /// A chunk or a bitmap.
    pub fn blob(id: Id) -> Self {
        Self::new(5, id, 0)
    }

    /// redb's key for one piece of the record.
    pub fn piece(self, number: u32) -> u128 {
        u128::from(self.kind) << 120
            | u128::from(self.id) << 56
            | (self.index as u128) << 32
            | u128::from(number)
    }

    pub fn of_piece(key: u128) -> Self {
        Self::new(
            (key >> 120) as u8,
            (key >> 56) as Id,
            (key >> 32) as usize & 0xFF_FFFF,
        )
    }
}

/// What a record holds. A chunk is encoded only as it is written, so a load needs no second copy.
pub enum Content {
    Bytes(Vec<u8>),
    Chunk(Arc<Chunk>),
}

impl Content {
    pub fn root(catalog: &Catalog) -> Self {
        let databases = catalog
            .databases
            .iter()
            .map(|(name, own)| (&**name, own.collation.name()));
        let groups = catalog
            .table_groups
            .iter()
            .map(|(name, sharding)| (name, sharding.name()));
        Self::json(
            json!({"databases": Value::from_iter(databases), "table_groups": Value::from_iter(groups)}),
        )
    }

    pub fn relation(database: &str, name: &str, relation: &Relation) -> Self {
        Self::json(match relation {
            Relation::Table(table) => {
                json!({"database": database, "name": name, "table": table.create_statement(), "homes": *table.homes})
            }
            Relation::View(view) => {
                json!({"database": database, "name": name, "view": view.query, "columns": view.columns, "home": view.home})
            }
        })
    }

    pub fn numbers(numbers: impl IntoIterator<Item = u64>) -> Self {
        Self::Bytes(numbers.into_iter().flat_map(u64::to_le_bytes).collect())
    }

    pub fn bitmap(live: &BooleanBuffer) -> Self {
        Self::Bytes(live.sliced()[..live.len().div_ceil(8)].into())
    }

    fn json(value: Value) -> Self {
        Self::Bytes(value.to_string().into())
    }

    pub fn into_bytes(self) -> Result<Vec<u8>, Fault> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Chunk(own) => {
                chunk::encode(&own).map_err(|error| Fault::Other(error.message().into()))
            }
        }
    }
}

/// A relation's record, read back.
pub struct Entry {
    pub database: String,
    pub name: String,
    pub definition: Definition,
}

pub enum Definition {
    Table { sql: String, homes: Vec<usize> },
    View(View),
}

/// A catalog with the root's databases and table groups, and no relations.
pub fn read_root(bytes: &[u8], servers: Servers) -> Option<Catalog> {
    let (root, mut catalog) = (
        serde_json::from_slice::<Value>(bytes).ok()?,
        Catalog::new(servers),
    );
    for (name, collation) in root["databases"].as_object()? {
        catalog.add_database(name, Collation::nearest(collation.as_str()?)?);
    }
    for (name, sharding) in root["table_groups"].as_object()? {
        catalog
            .table_groups
            .insert(name.clone(), Sharding::named(sharding.as_str()?).ok()?);
    }
    Some(catalog)
}

pub fn read_relation(bytes: &[u8]) -> Option<Entry> {
    let record: Value = serde_json::from_slice(bytes).ok()?;
    let text = |field: &str| record[field].as_str().map(String::from);
    let definition = match text("table") {
        Some(sql) => Definition::Table {
            sql,
            homes: serde_json::from_value(record["homes"].clone()).ok()?,
        },
        None => Definition::View(View {
            columns: serde_json::from_value(record["columns"].clone()).ok()?,
            query: text("view")?,
            home: text("home"),
        }),
    };
    Some(Entry {
        database: text("database")?,
        name: text("name")?,
        definition,
    })
}

pub fn read_numbers(bytes: &[u8]) -> Vec<u64> {
    bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u64::from_le_bytes)
        .collect()
}

pub fn read_bitmap(bytes: Vec<u8>, rows: usize) -> Option<BooleanBuffer> {
    (bytes.len() == rows.div_ceil(8)).then(|| BooleanBuffer::new(bytes.into(), 0, rows))
}
