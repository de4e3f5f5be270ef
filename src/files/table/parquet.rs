//! Parquet files as a table. Opening reads their footers, and a query decodes only the columns that
//! it uses. Those are shared out among a few threads, which decode a little ahead of the query.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, Schema, TimeUnit};
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{LogicalType, Type as PhysicalType};
use parquet::file::metadata::ColumnChunkMetaData;

use super::columns::{MAX_VARCHAR_LENGTH, distinct_names, field_positions, string_type};
use super::{BatchConsumer, FileTable, Files};
use crate::error::Result;
use crate::expr::{CastMode, convert};
use crate::files::from_arrow::{from_arrow, sql_type};
use crate::files::{open, read_error};
use crate::types::{Collation, Family, Type};
use crate::vector::{BATCH_ROWS, Vector, VectorBuilder};

/// The length of a UUID as text, such as `123e4567-e89b-12d3-a456-426614174000`.
const UUID_TEXT_LENGTH: usize = 36;

/// The most batches that a thread decodes before the query has taken them.
const BATCHES_AHEAD: usize = 8;

#[derive(Debug)]
pub struct ParquetFiles(Vec<ParquetFile>);

#[derive(Debug)]
struct ParquetFile {
    path: PathBuf,
    footer: ArrowReaderMetadata,
    /// The position among the file's top-level fields of each of the table's columns.
    field_positions: Vec<usize>,
}

pub fn open_table(paths: Vec<PathBuf>) -> Result<FileTable> {
    let mut files = Vec::new();
    let mut names: Vec<String> = Vec::new();
    let mut types: Vec<Type> = Vec::new();
    let mut rows: u64 = 0;
    for path in paths {
        // The first file names the table's columns.
        let footer = read_footer(&path)?;
        let file_names = distinct_names(&path, &field_names(&footer))?;
        if files.is_empty() {
            names = file_names.clone();
            types = vec![Type::Null; names.len()];
        }
        let file = ParquetFile {
            field_positions: field_positions(&names, &path, &file_names)?,
            path,
            footer,
        };

        // Each column's type widens to hold the values of every file.
        for (ty, file_type) in types.iter_mut().zip(file.column_types()) {
            *ty = merge_types(*ty, file_type);
        }
        rows = rows.saturating_add(file.row_count());
        files.push(file);
    }

    // A column for which no file has a SQL type is text, so that a table can be made with it.
    for ty in &mut types {
        if *ty == Type::Null {
            *ty = string_type(Collation::GeneralCi, 0);
        }
    }
    Ok(FileTable {
        columns: names.into_iter().zip(types).collect(),
        rows,
        warnings: Vec::new(),
        files: Files::Parquet(ParquetFiles(files)),
    })
}

impl ParquetFiles {
    /// Gives `consume` the `wanted` ones of the table's `columns`, until it returns false.
    pub fn read(
        &self,
        columns: &[(String, Type)],
        wanted: &[usize],
        consume: &mut BatchConsumer,
    ) -> Result<()> {
        for file in &self.0 {
            if !file.read(columns, wanted, consume)? {
                break;
            }
        }
        Ok(())
    }
}

impl ParquetFile {
    /// Reads this file for [`ParquetFiles::read`], and returns whether `consume` wants more rows.
    fn read(
        &self,
        columns: &[(String, Type)],
        wanted: &[usize],
        consume: &mut BatchConsumer,
    ) -> Result<bool> {
        let thread_count = rayon::current_num_threads().min(wanted.len()).max(1);
        std::thread::scope(|scope| {
            // The columns are dealt out in turn. A thread stops when nobody takes its batches any more.
            let mut receivers = Vec::new();
            for first in 0..thread_count {
                let share = wanted
                    .iter()
                    .copied()
                    .skip(first)
                    .step_by(thread_count)
                    .collect_vec();
                let (sender, receiver) = crossbeam::channel::bounded(BATCHES_AHEAD);
                receivers.push(receiver);
                let decode = move || {
                    let mut send = |vectors, rows| Ok(sender.send(Ok((vectors, rows))).is_ok());
                    if let Err(error) = self.decode(columns, &share, &mut send) {
                        let _ = sender.send(Err(error));
                    }
                };
                std::thread::Builder::new()
                    .spawn_scoped(scope, decode)
                    .map_err(|cause| read_error(&self.path, cause))?;
            }

            loop {
                let parts: Vec<(Vec<Vector>, usize)> = receivers
                    .iter()
                    .filter_map(|receiver| receiver.recv().ok())
                    .try_collect()?;
                let Some(&(_, rows)) = parts.first() else {
                    return Ok(true);
                };
                if parts.len() < thread_count || parts.iter().any(|&(_, other)| other != rows) {
                    return Err(read_error(&self.path, "its columns differ in length"));
                }
                let vector_at = |position: usize| {
                    parts[position % thread_count].0[position / thread_count].clone()
                };
                if !consume((0..wanted.len()).map(vector_at).collect(), rows)? {
                    return Ok(false);
                }
            }
        })
    }

    /// Decodes the `wanted` columns on this thread, until `consume` returns false.
    fn decode(
        &self,
        columns: &[(String, Type)],
        wanted: &[usize],
        consume: &mut BatchConsumer,
    ) -> Result<()> {
        // The reader gives each field once, in the file's order, whatever order it is asked in.
        let wanted_fields = wanted.iter().map(|&column| self.field_positions[column]);
        let projection = wanted_fields.sorted().dedup().collect_vec();
        let mut reader = self.open_reader(&projection)?;

        while let Some(batch) = next_batch(&mut reader, &self.path)? {
            let mut vectors = Vec::with_capacity(wanted.len());
            for &column in wanted {
                let (name, ty) = &columns[column];
                let field = self.field_positions[column];
                let array = batch.column(projection.partition_point(|&other| other < field));
                let vector = self.to_vector(array, field, *ty).map_err(|error| {
                    error.with_suffix(format!(" in column '{name}' of '{}'", self.path.display()))
                })?;
                vectors.push(vector);
            }
            if !consume(vectors, batch.num_rows())? {
                break;
            }
        }
        Ok(())
    }

    /// Starts to read the top-level fields at the positions in `projection`.
    fn open_reader(&self, projection: &[usize]) -> Result<ParquetRecordBatchReader> {
        let file = open(&self.path)?;
        let mask = ProjectionMask::roots(self.footer.parquet_schema(), projection.iter().copied());
        ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.footer.clone())
            .with_projection(mask)
            .with_batch_size(BATCH_ROWS)
            .build()
            .map_err(|cause| read_error(&self.path, cause))
    }

    /// Converts some values of `field` to `ty`, the type of its column in the table.
    fn to_vector(&self, array: &dyn Array, field: usize, ty: Type) -> Result<Vector> {
        let (vector, file_type) = from_arrow(array)?;
        // The footer is not trusted to mark only strings as UUIDs.
        if file_type.is_string() && self.is_uuid(field) {
            return Ok(uuids_to_text(&vector));
        }
        // Merging a string type with any other gives a string type, so strings need no cast.
        if file_type == ty || file_type.is_string() {
            return Ok(vector);
        }
        let (converted, _) = convert(&vector, file_type, ty, CastMode::Implicit)?;
        Ok(converted)
    }

    fn row_count(&self) -> u64 {
        let metadata = self.footer.metadata().file_metadata();
        metadata.num_rows().unsigned_abs()
    }

    fn is_uuid(&self, field: usize) -> bool {
        let fields = self.footer.parquet_schema().root_schema().get_fields();
        fields[field].get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid)
    }

    /// The type that each of the table's columns has in this file.
    fn column_types(&self) -> Vec<Type> {
        let largest_chunks = self.largest_chunk_sizes();
        self.field_positions
            .iter()
            .map(|&field| self.field_type(field, largest_chunks[field]))
            .collect()
    }

    /// The type of `field`, none of whose values is longer than `longest` bytes.
    fn field_type(&self, field: usize, longest: usize) -> Type {
        if self.is_uuid(field) {
            return string_type(Collation::GeneralCi, UUID_TEXT_LENGTH);
        }
        match sql_type(self.footer.schema().field(field).data_type()) {
            Ok(Type::Text(text)) => string_type(text.collation, longest.min(MAX_VARCHAR_LENGTH)),
            Ok(ty) => ty,
            // A type that SQL lacks, such as a list, is refused only by a query that reads it.
            Err(_) => Type::Null,
        }
    }

    /// The uncompressed size of each field's largest column chunk. No string is longer than the
    /// chunk that holds it, so this bounds the length of strings without reading them.
    fn largest_chunk_sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.field_positions.len()];
        for row_group in self.footer.metadata().row_groups() {
            for (leaf, chunk) in row_group.columns().iter().enumerate() {
                let field = self.footer.parquet_schema().get_column_root_idx(leaf);
                sizes[field] = sizes[field].max(chunk.uncompressed_size() as usize);
            }
        }
        sizes
    }
}

fn read_footer(path: &Path) -> Result<ArrowReaderMetadata> {
    let footer = ArrowReaderMetadata::load(&open(path)?, Default::default())
        .map_err(|cause| read_error(path, cause))?;
    for row_group in footer.metadata().row_groups() {
        if row_group.columns().iter().any(has_negative_extent) {
            return Err(read_error(path, "its footer is damaged"));
        }
    }
    with_preferred_types(footer).map_err(|cause| read_error(path, cause))
}

/// Has INT96 timestamps, which Hive and Spark write, read in microseconds. The reader would choose
/// nanoseconds, which wrap around outside the years 1677 to 2262. Has strings read as views, which
/// point into the decoded pages and so are not copied.
fn with_preferred_types(
    footer: ArrowReaderMetadata,
) -> parquet::errors::Result<ArrowReaderMetadata> {
    let stored_fields = footer.parquet_schema().root_schema().get_fields();
    let mut fields = footer.schema().fields().to_vec();
    for (field, stored) in fields.iter_mut().zip(stored_fields) {
        let is_int96 = stored.is_primitive() && stored.get_physical_type() == PhysicalType::INT96;
        if is_int96 && !field.data_type().is_nested() {
            Arc::make_mut(field).set_data_type(DataType::Timestamp(TimeUnit::Microsecond, None));
        }
        if *field.data_type() == DataType::Utf8 {
            Arc::make_mut(field).set_data_type(DataType::Utf8View);
        }
    }
    if fields[..] == footer.schema().fields()[..] {
        return Ok(footer);
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(footer.metadata().clone(), options)
}

/// Whether a column chunk has a negative offset or size, on which the Parquet reader would panic.
fn has_negative_extent(chunk: &ColumnChunkMetaData) -> bool {
    chunk.dictionary_page_offset().is_some_and(i64::is_negative)
        || chunk.data_page_offset() < 0
        || chunk.compressed_size() < 0
}

fn field_names(footer: &ArrowReaderMetadata) -> Vec<String> {
    let fields = footer.schema().fields();
    fields.iter().map(|field| field.name().clone()).collect()
}

/// Decodes the next batch. The decoder panics on some damaged pages, such as one that refers to a
/// missing dictionary, so a panic is caught and reported as an error.
fn next_batch(reader: &mut ParquetRecordBatchReader, path: &Path) -> Result<Option<RecordBatch>> {
    match catch_unwind(AssertUnwindSafe(|| reader.next())) {
        Ok(batch) => batch.transpose().map_err(|cause| read_error(path, cause)),
        Err(_) => Err(read_error(path, "a page is damaged")),
    }
}

/// The type for a column that has the types `a` and `b` in different files.
fn merge_types(a: Type, b: Type) -> Type {
    let text_length = |ty| match ty {
        Type::Text(text) => text.length as usize,
        _ => 0,
    };
    match a.common_type(b) {
        Type::Text(text) => string_type(text.collation, text_length(a).max(text_length(b))),
        merged => merged,
    }
}

/// Writes 16-byte UUIDs in hexadecimal, with the usual hyphens.
fn uuids_to_text(uuids: &Vector) -> Vector {
    let mut texts = VectorBuilder::new(Family::Bytes, uuids.len());
    let mut text = Vec::with_capacity(UUID_TEXT_LENGTH);
    for row in 0..uuids.len() {
        text.clear();
        for (position, digit) in hex::encode(uuids.bytes(row)).bytes().enumerate() {
            if matches!(position, 8 | 12 | 16 | 20) {
                text.push(b'-');
            }
            text.push(digit);
        }
        texts.push_bytes(&text);
    }
    texts.finish().with_nulls(uuids.nulls.as_ref())
}
