//! `SELECT ... INTO OUTFILE`: a new file of delimited text or Parquet.

use std::fmt::Display;
use std::fs::File;
use std::io::{ErrorKind, Write};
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

use super::text::RowWriter;
use super::{Delimiters, arrow_type, has_extension, to_arrow};
use crate::error::{Error, Result, bail, error};
use crate::types::{Type, temporal};
use crate::vector::Vector;

/// The writer holds a row group in memory.
const ROW_GROUP_ROWS: usize = 128 << 10;
const ROW_GROUP_BYTES: usize = 64 << 20;

pub struct Outfile {
    columns: Vec<(String, Type)>,
    sink: Sink,
    // After `sink`, so that the file is closed before it is removed.
    created: Created,
}

enum Sink {
    Text(File, Box<RowWriter>),
    Parquet(Box<ArrowWriter<File>>, Arc<Schema>),
}

/// A file of our making, removed on drop unless it is complete.
struct Created {
    path: PathBuf,
    complete: bool,
}

impl Created {
    fn new(path: &Path) -> Result<(Self, File)> {
        let file = File::create_new(path).map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => {
                error!(FileExists, "File '{}' already exists", path.display())
            }
            _ => unwritable(path, cause),
        })?;
        Ok((
            Self {
                path: path.to_owned(),
                complete: false,
            },
            file,
        ))
    }
}

impl Drop for Created {
    fn drop(&mut self) {
        if !self.complete {
            // The statement has already failed for a reason that matters more.
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

impl Outfile {
    /// Creates the file, which must not exist. It is Parquet if its name ends in `.parquet`.
    pub fn create(
        path: &Path,
        delimiters: &Delimiters,
        columns: &[(String, Type)],
    ) -> Result<Self> {
        let (created, file) = Created::new(path)?;
        let sink = match has_extension(path, &["parquet"]) {
            true => parquet_sink(path, file, delimiters, columns)?,
            false => Sink::Text(file, Box::new(RowWriter::new(delimiters, columns)?)),
        };
        Ok(Self {
            columns: columns.to_vec(),
            sink,
            created,
        })
    }

    pub fn write(&mut self, vectors: &[Vector], rows: usize) -> Result<()> {
        let path = &self.created.path;
        match &mut self.sink {
            Sink::Text(file, writer) => file
                .write_all(&writer.rows(vectors, rows)?)
                .map_err(|cause| unwritable(path, cause)),
            Sink::Parquet(writer, schema) => {
                let arrays = vectors
                    .iter()
                    .zip(&self.columns)
                    .map(|(vector, (name, ty))| {
                        parquet_array(vector, *ty)
                            .map_err(|fault| fault.with_suffix(format!(" in column '{name}'")))
                    });
                let batch = RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_>>()?)?;
                writer
                    .write(&batch)
                    .map_err(|cause| unwritable(path, cause))
            }
        }
    }

    /// Completes the file and keeps it.
    pub fn finish(mut self) -> Result<()> {
        if let Sink::Parquet(writer, _) = &mut self.sink {
            writer
                .finish()
                .map_err(|cause| unwritable(&self.created.path, cause))?;
        }
        self.created.complete = true;
        Ok(())
    }
}

fn unwritable(path: &Path, cause: impl Display) -> Error {
    error!(
        FileWrite,
        "Error writing file '{}': {cause}",
        path.display()
    )
}

fn parquet_sink(
    path: &Path,
    file: File,
    delimiters: &Delimiters,
    columns: &[(String, Type)],
) -> Result<Sink> {
    if *delimiters != Delimiters::default() {
        bail!(
            WrongUsage,
            "Incorrect usage of a Parquet file and CHARACTER SET, FIELDS or LINES"
        );
    }
    if let Some((name, _)) = columns
        .iter()
        .duplicates_by(|(name, _)| name.to_lowercase())
        .next()
    {
        bail!(DuplicateColumn, "Duplicate column name '{name}'");
    }
    let fields = columns.iter().map(|(name, ty)| match ty {
        Type::Time(_) => Field::new(name, DataType::Time64(TimeUnit::Microsecond), true),
        _ => Field::new(name, arrow_type(*ty), true),
    });
    let schema = Arc::new(Schema::new(fields.collect_vec()));
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
    // Parquet's own types say everything, and older readers do not know Arrow's string views.
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let writer = ArrowWriter::try_new_with_options(file, schema.clone(), options);
    Ok(Sink::Parquet(
        Box::new(writer.map_err(|cause| unwritable(path, cause))?),
        schema,
    ))
}

/// Parquet has times of day and no durations.
fn parquet_array(vector: &Vector, ty: Type) -> Result<ArrayRef> {
    let array = to_arrow(vector, ty)?;
    let Some(durations) = array.as_primitive_opt::<DurationMicrosecondType>() else {
        return Ok(array);
    };
    if vector
        .range()
        .is_some_and(|(least, greatest)| least < 0 || greatest > temporal::DAY)
    {
        bail!(
            OutOfRangeForColumn,
            "Parquet cannot hold a TIME outside 00:00:00 to 24:00:00"
        );
    }
    Ok(Arc::new(
        durations.reinterpret_cast::<Time64MicrosecondType>(),
    ))
}
