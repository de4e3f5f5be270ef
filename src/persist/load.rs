//! Reads the whole file into a catalog.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use foldhash::HashMap;
use rayon::prelude::*;

use super::layout::{self, Id, RecordKey, SegmentIds, StoredDefinition};
use super::records::{RecordReader, RecordStore};
use super::save::Directory;
use super::{FileError, chunk, schema};
use crate::catalog::{Catalog, IndexTable, Relation, Servers, Store, Table, TableSchema};
use crate::storage::{Chunk, Partition, Segment};

/// The partitions of one table and its indexes that have rows, by their numbers.
type TablePartitions = HashMap<usize, Partition>;

/// Reads the catalog, and the directory of the ids under which its parts are stored.
pub fn read_catalog(
    store: &RecordStore,
    servers: Servers,
) -> Result<(Catalog, Directory), FileError> {
    let reader = store.reader()?;
    let mut catalog =
        layout::read_root(&reader.get(RecordKey::ROOT)?, servers).ok_or_else(malformed)?;

    // Rebuild each relation from its definition.
    let mut directory = Directory::default();
    let mut tables: HashMap<Id, Table> = HashMap::default();
    for record in reader.range(RecordKey::ALL_RELATIONS)? {
        let id = record.key.id;
        let stored = layout::read_relation(&record.bytes).ok_or_else(malformed)?;
        let relation = match stored.definition {
            StoredDefinition::View(view) => Relation::View(Arc::new(view)),
            StoredDefinition::Table {
                sql,
                homes,
                index_homes,
                statistics,
            } => {
                let schema = rebuild_schema(&catalog, &stored.database, &stored.name, &sql)?;
                let mut table = read_empty_table(&reader, id, schema, homes)?;
                place_indexes(&mut table, index_homes)?;
                if let Some(statistics) = statistics {
                    if statistics.columns.len() != table.schema.columns.len() {
                        return Err(malformed());
                    }
                    table.declare(|declared| *declared = statistics);
                }
                tables.insert(id, table.clone());
                Relation::Table(Arc::new(table))
            }
        };
        catalog.set_relation(&stored.database, &stored.name, Some(relation));
        directory.register_relation(stored.database, stored.name, id);
    }

    // The rows of all tables are read together, so that many small tables also use every core.
    let mut partitions_by_table = read_partitions(&reader, &tables, store.format, &mut directory)?;
    for (id, mut table) in tables {
        attach_partitions(
            &mut table,
            partitions_by_table.remove(&id).unwrap_or_default(),
            store.format,
        );
        catalog.put_table(table);
    }
    Ok((catalog, directory))
}

fn rebuild_schema(
    catalog: &Catalog,
    database: &str,
    name: &str,
    sql: &str,
) -> Result<TableSchema, FileError> {
    schema::from_sql(catalog, database, sql).map_err(|error| {
        FileError::Other(format!(
            "in the definition of '{database}.{name}': {}",
            error.message()
        ))
    })
}

/// Makes the table `id`, with its stored `AUTO_INCREMENT` counter and no rows.
fn read_empty_table(
    reader: &RecordReader,
    id: Id,
    schema: TableSchema,
    homes: Vec<usize>,
) -> Result<Table, FileError> {
    let counter = reader.get(RecordKey::auto_increment(id))?;
    let next_auto_increment = layout::read_auto_increment(&counter).ok_or_else(malformed)?;
    if homes.len() != schema.scheme.len() {
        return Err(malformed());
    }
    Ok(Table::new(schema, homes, next_auto_increment))
}

fn place_indexes(
    table: &mut Table,
    homes_by_name: BTreeMap<String, Vec<usize>>,
) -> Result<(), FileError> {
    for (name, homes) in homes_by_name {
        let is_it = |index: &IndexTable| {
            index.name() == name && index.entries.partition_count() == homes.len()
        };
        let position = table.indexes.iter().position(is_it).ok_or_else(malformed)?;
        table.set_index_homes(position, homes);
    }
    Ok(())
}

/// The schema of the rows or entries in the partition that has this number in the file.
fn schema_of_partition(table: &Table, mut number: usize) -> Option<&TableSchema> {
    for stored in table.stores().map(Store::stored) {
        match number.checked_sub(stored.partition_count()) {
            Some(later_number) => number = later_number,
            None => return Some(&stored.schema),
        }
    }
    None
}

fn attach_partitions(table: &mut Table, mut partitions: TablePartitions, format: u64) {
    let mut numbers = 0..;
    let mut take_next = |count: usize| -> Vec<Arc<Partition>> {
        let wanted = numbers.by_ref().take(count);
        wanted
            .map(|number| Arc::new(partitions.remove(&number).unwrap_or_default()))
            .collect()
    };

    // A table of format 1 is only there to be upgraded, as it may lack its row numbers.
    let own_partitions = take_next(table.partition_count());
    if format == 1 {
        table.partitions = own_partitions;
        return;
    }
    table.adopt_partitions(own_partitions);
    for index in &mut table.indexes {
        let entries = Arc::make_mut(&mut index.entries);
        entries.adopt_partitions(take_next(entries.partition_count()));
    }
}

/// Reads every partition that has rows, and returns them by the id of their table.
fn read_partitions(
    reader: &RecordReader,
    tables: &HashMap<Id, Table>,
    format: u64,
    directory: &mut Directory,
) -> Result<HashMap<Id, TablePartitions>, FileError> {
    // Read all the blobs that the partitions' records name.
    let records = reader.range(RecordKey::ALL_PARTITIONS)?;
    let segment_lists: Vec<Vec<SegmentIds>> = records
        .iter()
        .map(|record| layout::read_partition(&record.bytes).ok_or_else(malformed))
        .collect::<Result<_, _>>()?;
    let mut chunk_schemas = HashMap::default();
    for (record, segment_list) in records.iter().zip(&segment_lists) {
        let table = tables.get(&record.key.id).ok_or_else(malformed)?;
        let schema = schema_of_partition(table, record.key.partition).ok_or_else(malformed)?;
        chunk_schemas.extend(segment_list.iter().map(|ids| (ids.chunk, schema)));
    }
    let chunks = read_chunks(reader, chunk_schemas, format)?;
    let bitmaps = read_bitmaps(reader, &segment_lists.concat(), &chunks)?;

    // Assemble the partitions. Segments that name the same blob share one copy of it.
    let mut by_table: HashMap<Id, TablePartitions> = HashMap::default();
    for (record, segment_list) in records.iter().zip(segment_lists) {
        let mut segments = Vec::with_capacity(segment_list.len());
        for ids in segment_list {
            let bitmap = ids.bitmap.map(|id| bitmaps[&id].clone());
            let segment = Segment::new(chunks[&ids.chunk].clone(), bitmap);
            directory.register_segment(&segment, ids);
            segments.push(segment);
        }
        let partitions = by_table.entry(record.key.id).or_default();
        partitions.insert(record.key.partition, Partition::new(segments));
    }
    Ok(by_table)
}

/// Reads chunks on all cores, given the id of each and the schema of a table that has it.
fn read_chunks(
    reader: &RecordReader,
    schemas: HashMap<Id, &TableSchema>,
    format: u64,
) -> Result<HashMap<Id, Arc<Chunk>>, FileError> {
    let read = |(id, schema)| {
        let chunk = chunk::decode(&reader.get(RecordKey::blob(id))?, schema, format)
            .ok_or_else(malformed)?;
        Ok((id, Arc::new(chunk)))
    };
    schemas.into_par_iter().map(read).collect()
}

/// Reads each deletion bitmap of `segments` once, on all cores. A bitmap's record does not say how
/// many bits it has, so that is taken from its chunk.
fn read_bitmaps(
    reader: &RecordReader,
    segments: &[SegmentIds],
    chunks: &HashMap<Id, Arc<Chunk>>,
) -> Result<HashMap<Id, BooleanBuffer>, FileError> {
    let row_counts: HashMap<Id, usize> = segments
        .iter()
        .filter_map(|segment| Some((segment.bitmap?, chunks[&segment.chunk].rows)))
        .collect();
    let read = |(id, rows)| {
        let bitmap =
            layout::read_bitmap(reader.get(RecordKey::blob(id))?, rows).ok_or_else(malformed)?;
        Ok((id, bitmap))
    };
    row_counts.into_par_iter().map(read).collect()
}

fn malformed() -> FileError {
    FileError::damaged("a record is malformed")
}
