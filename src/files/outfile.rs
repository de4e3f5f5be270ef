//! `SELECT ... INTO OUTFILE`: writes a result to a new file of delimited text or Parquet.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::parquet_writer::ParquetWriter;
use super::text::RowEncoder;
use super::{Delimiters, is_parquet, write_error};
use crate::error::{Error, Result, bail, error};
use crate::types::Type;
use crate::vector::Vector;

/// A file that is being written. It has a temporary name until [`Self::finish`], so that even a
/// process that is killed leaves nothing under the final one. Dropping it removes it.
pub struct Outfile {
    path: PathBuf,
    writer: FormatWriter,
    /// This field comes after `writer`, so that the file is closed before it is removed.
    temporary_path: TempPath,
}

enum FormatWriter {
    Text {
        file: File,
        encoder: Box<RowEncoder>,
    },
    Parquet(Box<ParquetWriter>),
}

impl Outfile {
    /// Creates the file, which must not exist, for columns with these names and types. It is
    /// Parquet if its name ends in `.parquet`.
    pub fn create(
        path: &Path,
        delimiters: &Delimiters,
        columns: &[(String, Type)],
    ) -> Result<Self> {
        // This check spares a long query. The one that counts is made as the file is renamed.
        if path.symlink_metadata().is_ok() {
            return Err(already_exists(path));
        }

        // A rename cannot cross file systems, so the temporary file is in the same directory.
        let directory = path.parent().unwrap_or(path);
        let (file, temporary_path) = tempfile::Builder::new()
            .prefix(".shoal-")
            .suffix(".partial")
            .make_in(directory, |name| File::create_new(name))
            .map_err(|cause| write_error(path, cause))?
            .into_parts();
        Ok(Self {
            path: path.to_owned(),
            writer: FormatWriter::new(path, file, delimiters, columns)?,
            temporary_path,
        })
    }

    /// Appends `rows` rows, given as one vector for each column.
    pub fn write(&mut self, vectors: &[Vector], rows: usize) -> Result<()> {
        match &mut self.writer {
            FormatWriter::Text { file, encoder } => {
                let text = encoder.encode(vectors, rows)?;
                file.write_all(&text)
                    .map_err(|cause| write_error(&self.path, cause))
            }
            FormatWriter::Parquet(writer) => writer.write(vectors),
        }
    }

    /// Completes the file and gives it its name, unless another file has taken that name meanwhile.
    pub fn finish(mut self) -> Result<()> {
        if let FormatWriter::Parquet(writer) = &mut self.writer {
            writer.finish()?;
        }
        drop(self.writer);
        let renamed = self.temporary_path.persist_noclobber(&self.path);
        renamed.map_err(|failure| match failure.error.kind() {
            ErrorKind::AlreadyExists => already_exists(&self.path),
            _ => write_error(&self.path, failure.error),
        })
    }
}

fn already_exists(path: &Path) -> Error {
    error!(FileExists, "File '{}' already exists", path.display())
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
