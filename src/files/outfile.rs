//! `SELECT ... INTO OUTFILE`: writes a result to a new file of delimited text or Parquet.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::parquet_writer::ParquetWriter;
use super::text::RowEncoder;
use super::{Delimiters, is_parquet, write_error};
use crate::error::{Result, bail, error};
use crate::types::Type;
use crate::vector::Vector;

/// A file that is being written. It is removed again if it is dropped before [`Self::finish`].
pub struct Outfile {
    writer: FormatWriter,
    /// This field comes after `writer`, so that the file is closed before it is removed.
    guard: RemovalGuard,
}

enum FormatWriter {
    Text {
        file: File,
        encoder: Box<RowEncoder>,
    },
    Parquet(Box<ParquetWriter>),
}

/// Removes a file on drop, unless the file is complete.
struct RemovalGuard {
    path: PathBuf,
    complete: bool,
}

impl Drop for RemovalGuard {
    fn drop(&mut self) {
        if !self.complete {
            // The statement has already failed, for a reason that matters more than this error.
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

impl Outfile {
    /// Creates the file, which must not exist, for columns with these names and types. It is
    /// Parquet if its name ends in `.parquet`.
    pub fn create(
        path: &Path,
        delimiters: &Delimiters,
        columns: &[(String, Type)],
    ) -> Result<Self> {
        let file = File::create_new(path).map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => {
                error!(FileExists, "File '{}' already exists", path.display())
            }
            _ => write_error(path, cause),
        })?;

        // From here on, an error removes the file.
        let guard = RemovalGuard {
            path: path.to_owned(),
            complete: false,
        };
        let writer = FormatWriter::new(path, file, delimiters, columns)?;
        Ok(Self { writer, guard })
    }

    /// Appends `rows` rows, given as one vector for each column.
    pub fn write(&mut self, vectors: &[Vector], rows: usize) -> Result<()> {
        match &mut self.writer {
            FormatWriter::Text { file, encoder } => {
                let text = encoder.encode(vectors, rows)?;
                file.write_all(&text)
                    .map_err(|cause| write_error(&self.guard.path, cause))
            }
            FormatWriter::Parquet(writer) => writer.write(vectors),
        }
    }

    /// Completes the file and keeps it.
    pub fn finish(mut self) -> Result<()> {
        if let FormatWriter::Parquet(writer) = &mut self.writer {
            writer.finish()?;
        }
        self.guard.complete = true;
        Ok(())
    }
}

impl FormatWriter {
    fn new(
        path: &Path,
        file: File,
        delimiters: &Delimiters,
        columns: &[(String, Type)],
    ) -> Result<Self> {
        if !is_parquet(path) {
            let encoder = Box::new(RowEncoder::new(delimiters, columns)?);
            return Ok(Self::Text { file, encoder });
        }
        if *delimiters != Delimiters::default() {
            bail!(
                WrongUsage,
                "Incorrect usage of a Parquet file and CHARACTER SET, FIELDS or LINES"
            );
        }
        let writer = ParquetWriter::new(path, file, columns)?;
        Ok(Self::Parquet(Box::new(writer)))
    }
}
