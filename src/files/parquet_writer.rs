//! Writes vectors as Parquet with Snappy compression, for `INTO OUTFILE 'name.parquet'`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{
    DataType, DurationMicrosecondType, Field, Schema, Time64MicrosecondType, TimeUnit,
};
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{arrow_type, to_arrow, write_error};
use crate::error::{Result, bail};
use crate::types::{Type, temporal};
use crate::vector::Vector;

// The writer holds a whole Parquet row group in memory, so these limits bound its memory.
const ROW_GROUP_ROWS: usize = 128 << 10;
const ROW_GROUP_BYTES: usize = 64 << 20;

pub struct ParquetWriter {
    /// The file's path, for messages.
    path: PathBuf,
    /// The name and SQL type of each column.
    columns: Vec<(String, Type)>,
    schema: Arc<Schema>,
    writer: ArrowWriter<File>,
}

impl ParquetWriter {
    pub fn new(path: &Path, file: File, columns: &[(String, Type)]) -> Result<Self> {
        let names = columns.iter().map(|(name, _)| name);
        if let Some(name) = names.duplicates_by(|name| name.to_lowercase()).next() {
            bail!(DuplicateColumn, "Duplicate column name '{name}'");
        }
        let fields = columns
            .iter()
            .map(|(name, ty)| Field::new(name, storable_type(*ty), true));
        let schema = Arc::new(Schema::new(fields.collect_vec()));

        let writer = ArrowWriter::try_new_with_options(file, schema.clone(), writer_options())
            .map_err(|cause| write_error(path, cause))?;
        Ok(Self {
            path: path.to_owned(),
            columns: columns.to_vec(),
            schema,
            writer,
        })
    }

    pub fn write(&mut self, vectors: &[Vector]) -> Result<()> {
        let mut arrays = Vec::with_capacity(vectors.len());
        for (vector, (name, ty)) in vectors.iter().zip(&self.columns) {
            let array = storable_array(vector, *ty)
                .map_err(|error| error.with_suffix(format!(" in column '{name}'")))?;
            arrays.push(array);
        }
        let batch = RecordBatch::try_new(self.schema.clone(), arrays)?;
        self.writer
            .write(&batch)
            .map_err(|cause| write_error(&self.path, cause))
    }

    /// Writes the last row group and the footer.
    pub fn finish(&mut self) -> Result<()> {
        self.writer
            .finish()
            .map_err(|cause| write_error(&self.path, cause))?;
        Ok(())
    }
}

fn writer_options() -> ArrowWriterOptions {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
        .build();
    // Arrow's schema is left out of the file. Parquet's own types say everything, and older readers
    // do not know Arrow's string views.
    ArrowWriterOptions::new()
        .with_properties(properties)
        .with_skip_arrow_metadata(true)
}

/// Like [`arrow_type`], except that a TIME is a time of day, because Parquet has no durations.
fn storable_type(ty: Type) -> DataType {
    match ty {
        Type::Time(_) => DataType::Time64(TimeUnit::Microsecond),
        _ => arrow_type(ty),
    }
}

/// Converts a vector to an array of its [`storable_type`].
fn storable_array(vector: &Vector, ty: Type) -> Result<ArrayRef> {
    let array = to_arrow(vector, ty)?;
    let Some(durations) = array.as_primitive_opt::<DurationMicrosecondType>() else {
        return Ok(array);
    };
    if !vector.lies_within((0, temporal::DAY.into())) {
        bail!(
            OutOfRangeForColumn,
            "Parquet cannot hold a TIME outside 00:00:00 to 24:00:00"
        );
    }
    let times_of_day = durations.reinterpret_cast::<Time64MicrosecondType>();
    Ok(Arc::new(times_of_day))
}
