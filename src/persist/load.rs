//! Reads the whole file into a catalog.

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::layout::{self, Definition, Entry, Id, Key};
use super::records::Reader;
use super::{Directory, Fault, chunk, schema};
use crate::catalog::{Catalog, Relation, Servers, Table};
use crate::storage::{Partition, Segment};

fn malformed() -> Fault {
    Fault::damaged("a record is malformed")
}

pub fn catalog(reader: &Reader, servers: Servers) -> Result<(Catalog, Directory), Fault> {
    let mut catalog = layout::read_root(&reader.get(Key::ROOT)?, servers).ok_or_else(malformed)?;
    let mut directory = Directory::default();
    let mut partitions = partitions(reader, &mut directory)?;
    for (key, bytes) in reader.range(Key::RELATIONS)? {
        let Entry {
            database,
            name,
            definition,
        } = layout::read_relation(&bytes).ok_or_else(malformed)?;
        let relation = match definition {
            Definition::View(view) => Relation::View(Arc::new(view)),
            Definition::Table { sql, homes } => {
                let schema = schema::define(&catalog, &database, &sql).map_err(|error| {
                    Fault::Other(format!(
                        "in the definition of '{database}.{name}': {}",
                        error.message()
                    ))
                })?;
                let next = layout::read_numbers(&reader.get(Key::auto_increment(key.id))?).pop();
                let next = next
                    .filter(|_| homes.len() == schema.scheme.len())
                    .ok_or_else(malformed)?;
                let mut table = Table::new(schema, homes, next);
                fill(&mut table, partitions.remove(&key.id).unwrap_or_default())?;
                Relation::Table(Arc::new(table))
            }
        };
        catalog.set(&database, &name, Some(relation));
        directory.found_relation(database, name, key.id);
    }
    Ok((catalog, directory))
}

/// The partitions that have rows, with their numbers, by their table's id.
fn partitions(
    reader: &Reader,
    directory: &mut Directory,
) -> Result<HashMap<Id, Vec<(usize, Partition)>>, Fault> {
    let records = reader.range(Key::PARTITIONS)?;
    let lists: Vec<(Key, Vec<[Id; 2]>)> = records
        .iter()
        .map(|(key, bytes)| (*key, layout::read_numbers(bytes).as_chunks().0.into()))
        .collect();
    let all = || lists.iter().flat_map(|(_, list)| list.iter().copied());
    let chunks = blobs(
        reader,
        all().map(|[chunk, _]| (chunk, ())).collect(),
        |bytes, ()| chunk::decode(&bytes).map(Arc::new),
    )?;
    let lengths = all()
        .filter(|&[_, live]| live != 0)
        .map(|[chunk, live]| (live, chunks[&chunk].rows));
    let bitmaps = blobs(reader, lengths.collect(), layout::read_bitmap)?;
    let mut tables = HashMap::<Id, Vec<_>>::default();
    for (key, list) in lists {
        let segments = list.into_iter().map(|[chunk, live]| {
            let segment = Segment::new(chunks[&chunk].clone(), bitmaps.get(&live).cloned());
            directory.found_segment(&segment, [chunk, live]);
            segment
        });
        tables.entry(key.id).or_default().push((
            key.index,
            Partition {
                segments: segments.collect(),
            },
        ));
    }
    Ok(tables)
}

/// Reads and decodes each blob once, on all cores.
fn blobs<A: Send, T: Send>(
    reader: &Reader,
    wanted: HashMap<Id, A>,
    decode: impl Fn(Vec<u8>, A) -> Option<T> + Sync,
) -> Result<HashMap<Id, T>, Fault> {
    let read = |(id, argument)| {
        Ok((
            id,
            decode(reader.get(Key::blob(id))?, argument).ok_or_else(malformed)?,
        ))
    };
    wanted.into_par_iter().map(read).collect()
}

fn fill(table: &mut Table, partitions: Vec<(usize, Partition)>) -> Result<(), Fault> {
    for (index, partition) in partitions {
        let fits = partition
            .segments
            .iter()
            .all(|own| own.chunk.columns.len() == table.schema.columns.len());
        *table
            .partitions
            .get_mut(index)
            .filter(|_| fits)
            .ok_or_else(malformed)? = Arc::new(partition);
    }
    table.refresh_statistics();
    Ok(())
}
