//! Brings the tables of a format 1 file up to date: it numbers the rows of those that have no primary
//! key, and builds the indexes, of which that format kept only the definitions.
//!
//! This happens in memory whenever such a file is opened. The file itself changes only with the next
//! commit, which writes the difference as it would any other.

use std::sync::Arc;

use crate::catalog::{Catalog, Table, TableEditor, WriteScope};
use crate::error::Result;
use crate::storage::{Chunk, Partition, Segment};
use crate::vector::Vector;

pub fn from_format_1(stored: &Catalog) -> Result<Catalog> {
    let mut catalog = stored.clone();
    for old in stored.tables() {
        let mut table = Table::clone(old);
        let mut partitions = old.partitions.clone();
        if table.schema.has_row_numbers() {
            for partition in &mut partitions {
                let segments = partition.segments.iter();
                let numbered = segments.map(|segment| with_row_numbers(segment, &table));
                *partition = Arc::new(Partition::new(numbered.collect()));
            }
        }
        table.adopt_partitions(partitions);

        let mut editor = TableEditor::new(table, WriteScope::unrecorded(stored.servers.clone()));
        for index in 0..old.indexes.len() {
            editor.build_index(index)?;
        }
        catalog.put_table(editor.finish()?);
    }
    Ok(catalog)
}

/// Adds a column of row numbers. The other columns are still decompressed only when they are read.
fn with_row_numbers(segment: &Segment, table: &Table) -> Segment {
    type Producer = Box<dyn FnOnce() -> Vector + Send>;

    let mut columns: Vec<(Option<(i64, i64)>, Producer)> = Vec::new();
    for position in 0..segment.chunk.column_count() {
        let chunk = segment.chunk.clone();
        let produce = move || chunk.column(position).into_owned();
        columns.push((segment.chunk.zone_map(position), Box::new(produce)));
    }
    let numbers = table
        .counters
        .take_row_numbers(segment.chunk.rows)
        .narrowed();
    columns.push((numbers.range(), Box::new(move || numbers)));

    let chunk = Chunk::lazy(columns, segment.chunk.rows);
    Segment::new(Arc::new(chunk), segment.live.clone())
}
