//! The keys and contents of the records.
//!
//! Users' files depend on everything here. A change needs a new [`FORMAT`], and the old formats
//! must stay readable.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use serde_json::{Value, json};

use super::collations::name_stand_ins;
use super::{FileError, chunk};
use crate::catalog::{
    Catalog, DeclaredColumn, DeclaredStatistics, Relation, Servers, Sharding, Table, TableSchema,
    View,
};
use crate::storage::Chunk;
use crate::types::Collation;

/// The number of the format that this release writes, which is the highest that it reads.
pub const FORMAT: u64 = 2;

/// Identifies a relation, a chunk or a bitmap. Ids count from 1.
pub type Id = u64;

/// The bitmap id that is stored for a chunk with no deleted rows.
const NO_BITMAP: Id = 0;

// These are the kinds of record.
const KIND_ROOT: u8 = 1;
const KIND_RELATION: u8 = 2;
const KIND_AUTO_INCREMENT: u8 = 3;
const KIND_PARTITION: u8 = 4;
const KIND_BLOB: u8 = 5;

// From its highest bit, a redb key has a kind (8 bits), an id (64), a partition number (24) and a
// piece number (32).
const KIND_SHIFT: u32 = 120;
const ID_SHIFT: u32 = 56;
const PARTITION_SHIFT: u32 = 32;
const PARTITION_MASK: usize = 0xFF_FFFF;

/// The key of a record. A field that its kind does not use is 0.
#[derive(Clone, Copy)]
pub struct RecordKey {
    kind: u8,
    pub id: Id,
    pub partition: usize,
}

impl RecordKey {
    /// The one record that lists the databases and table groups.
    pub const ROOT: Self = Self::new(KIND_ROOT, 0, 0);
    pub const ALL_RELATIONS: RangeInclusive<Self> = Self::relation(0)..=Self::relation(Id::MAX);
    pub const ALL_PARTITIONS: RangeInclusive<Self> =
        Self::partition(0, 0)..=Self::partition(Id::MAX, 0);

    const fn new(kind: u8, id: Id, partition: usize) -> Self {
        Self {
            kind,
            id,
            partition,
        }
    }

    /// The definition of a table or a view.
    pub const fn relation(id: Id) -> Self {
        Self::new(KIND_RELATION, id, 0)
    }

    /// A table's next `AUTO_INCREMENT` value. Most inserts change it, so it is kept apart from the
    /// table's definition, which may be long.
    pub fn auto_increment(table: Id) -> Self {
        Self::new(KIND_AUTO_INCREMENT, table, 0)
    }

    /// The list of a partition's segments. The partitions of a table's indexes are numbered on after its
    /// own, in the order of its definition.
    pub const fn partition(table: Id, partition: usize) -> Self {
        Self::new(KIND_PARTITION, table, partition)
    }

    /// A blob, which is a chunk or a deletion bitmap.
    pub fn blob(id: Id) -> Self {
        Self::new(KIND_BLOB, id, 0)
    }

    /// The redb key of one piece of this record. Consecutive pieces have consecutive keys.
    pub fn piece_key(self, piece: u32) -> u128 {
        u128::from(self.kind) << KIND_SHIFT
            | u128::from(self.id) << ID_SHIFT
            | (self.partition as u128) << PARTITION_SHIFT
            | u128::from(piece)
    }

    /// The key of the record that a piece belongs to.
    pub fn from_piece_key(key: u128) -> Self {
        Self {
            kind: (key >> KIND_SHIFT) as u8,
            id: (key >> ID_SHIFT) as Id,
            partition: (key >> PARTITION_SHIFT) as usize & PARTITION_MASK,
        }
    }
}

/// One entry in a partition's record: the blobs that make up a segment.
#[derive(Clone, Copy)]
pub struct SegmentIds {
    pub chunk: Id,
    /// The deletion bitmap, unless the chunk has no deleted rows.
    pub bitmap: Option<Id>,
}

/// What a record is to hold.
pub enum Content {
    Bytes(Vec<u8>),
    /// A chunk is encoded only as it is written, so that a large commit does not need a second copy
    /// of all its rows in memory.
    Chunk {
        chunk: Arc<Chunk>,
        schema: Arc<TableSchema>,
    },
}

impl Content {
    pub fn root(catalog: &Catalog) -> Self {
        let databases: Value = catalog
            .databases
            .iter()
            .map(|(name, database)| (&**name, database.collation.name()))
            .collect();
        let table_groups: Value = catalog
            .table_groups
            .iter()
            .map(|(name, sharding)| (name, sharding.name()))
            .collect();
        Self::json(json!({"databases": databases, "table_groups": table_groups}))
    }

    pub fn relation(database: &str, name: &str, relation: &Relation) -> Self {
        Self::json(match relation {
            Relation::Table(table) => json!({
                "database": database,
                "name": name,
                "table": table.create_statement(),
                "homes": *table.homes,
                "index_homes": global_index_homes(table),
                "statistics": table.declared().map(|declared| declared_statistics(declared)),
                "exact_collations": true,
            }),
            Relation::View(view) => json!({
                "database": database,
                "name": name,
                "view": view.query,
                "columns": view.columns,
                "home": view.default_database,
                "exact_collations": true,
            }),
        })
    }

    pub fn auto_increment(next_value: u64) -> Self {
        Self::Bytes(next_value.to_le_bytes().to_vec())
    }

    pub fn partition(segments: &[SegmentIds]) -> Self {
        let ids = segments
            .iter()
            .flat_map(|segment| [segment.chunk, segment.bitmap.unwrap_or(NO_BITMAP)]);
        Self::Bytes(ids.flat_map(Id::to_le_bytes).collect())
    }

    /// A deletion bitmap, in which a set bit marks a row that is *not* deleted.
    pub fn bitmap(live: &BooleanBuffer) -> Self {
        let length = live.len().div_ceil(8);
        Self::Bytes(live.sliced()[..length].to_vec())
    }

    fn json(value: Value) -> Self {
        Self::Bytes(value.to_string().into_bytes())
    }

    pub fn into_bytes(self) -> Result<Vec<u8>, FileError> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Chunk { chunk, schema } => chunk::encode(&chunk, &schema)
                .map_err(|error| FileError::Other(error.message().into())),
        }
    }
}

/// The homes of the partitions of each global index, by the index's name.
fn global_index_homes(table: &Table) -> Value {
    let global = table.indexes.iter().filter(|index| index.layout.is_global);
    global
        .map(|index| (index.name(), json!(*index.entries.homes)))
        .collect()
}

fn declared_statistics(declared: &DeclaredStatistics) -> Value {
    let figures =
        |column: &DeclaredColumn| json!([column.distinct_values, column.nulls, column.bytes]);
    let columns: Value = declared.columns.iter().map(figures).collect();
    json!({"rows": declared.rows, "row_bytes": declared.row_bytes, "columns": columns})
}

/// A relation's record, as read from the file.
pub struct StoredRelation {
    pub database: String,
    pub name: String,
    pub definition: StoredDefinition,
}

pub enum StoredDefinition {
    Table {
        /// The table's `CREATE TABLE` statement.
        sql: String,
        /// The server that leads each partition.
        homes: Vec<usize>,
        /// The same for each global index, by its name. Format 1 has none.
        index_homes: BTreeMap<String, Vec<usize>>,
        statistics: Option<DeclaredStatistics>,
    },
    View(View),
}

// Each function below reads what the like-named constructor of `Content` wrote. `None` means that
// the record is malformed.

/// Makes a catalog with the root record's databases and table groups, and no relations.
pub fn read_root(bytes: &[u8], servers: Servers) -> Option<Catalog> {
    let root: Value = serde_json::from_slice(bytes).ok()?;
    let mut catalog = Catalog::new(servers);
    for (name, collation) in root["databases"].as_object()? {
        catalog.add_database(name, Collation::nearest(collation.as_str()?)?);
    }
    for (name, sharding) in root["table_groups"].as_object()? {
        let sharding = Sharding::from_name(sharding.as_str()?).ok()?;
        catalog.table_groups.insert(name.clone(), sharding);
    }
    Some(catalog)
}

pub fn read_relation(bytes: &[u8]) -> Option<StoredRelation> {
    let record: Value = serde_json::from_slice(bytes).ok()?;
    let text = |field: &str| record[field].as_str().map(String::from);
    let sql = |field: &str| match record["exact_collations"].as_bool() {
        Some(true) => text(field),
        _ => text(field).map(|sql| name_stand_ins(&sql)),
    };
    let definition = match sql("table") {
        Some(sql) => StoredDefinition::Table {
            sql,
            homes: serde_json::from_value(record["homes"].clone()).ok()?,
            index_homes: match record.get("index_homes") {
                Some(homes) => serde_json::from_value(homes.clone()).ok()?,
                None => BTreeMap::new(),
            },
            statistics: match &record["statistics"] {
                Value::Null => None,
                statistics => Some(read_declared_statistics(statistics)?),
            },
        },
        None => StoredDefinition::View(View {
            columns: serde_json::from_value(record["columns"].clone()).ok()?,
            query: sql("view")?,
            default_database: text("home"),
        }),
    };
    Some(StoredRelation {
        database: text("database")?,
        name: text("name")?,
        definition,
    })
}

fn read_declared_statistics(statistics: &Value) -> Option<DeclaredStatistics> {
    let mut columns = Vec::new();
    for figures in statistics["columns"].as_array()? {
        let (distinct_values, nulls, bytes) = serde_json::from_value(figures.clone()).ok()?;
        columns.push(DeclaredColumn {
            distinct_values,
            nulls,
            bytes,
        });
    }
    Some(DeclaredStatistics {
        rows: serde_json::from_value(statistics["rows"].clone()).ok()?,
        row_bytes: serde_json::from_value(statistics["row_bytes"].clone()).ok()?,
        columns,
    })
}

pub fn read_auto_increment(bytes: &[u8]) -> Option<u64> {
    bytes.try_into().ok().map(u64::from_le_bytes)
}

pub fn read_partition(bytes: &[u8]) -> Option<Vec<SegmentIds>> {
    let (ids, []) = bytes.as_chunks() else {
        return None;
    };
    let (pairs, []) = ids.as_chunks() else {
        return None;
    };
    let segments = pairs.iter().map(|&[chunk, bitmap]| SegmentIds {
        chunk: Id::from_le_bytes(chunk),
        bitmap: match Id::from_le_bytes(bitmap) {
            NO_BITMAP => None,
            id => Some(id),
        },
    });
    Some(segments.collect())
}

/// Reads the deletion bitmap of a chunk that has `rows` rows.
pub fn read_bitmap(bytes: Vec<u8>, rows: usize) -> Option<BooleanBuffer> {
    if bytes.len() != rows.div_ceil(8) {
        return None;
    }
    Some(BooleanBuffer::new(bytes.into(), 0, rows))
}
