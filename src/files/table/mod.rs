//! `FROM 'file'`: one CSV, TSV or Parquet file, or all that match a pattern, read as a table.
//!
//! A Parquet file states its columns and their types. For a text file they are inferred.
//!
//! | Module | Job |
//! |---|---|
//! | `parquet`, `csv` | open and read the files of each format |
//! | `columns` | names the columns, matches them between files, and sizes string types |
//! | `layout` | detects a text file's separator and header |
//! | `infer` | chooses each text column's type |
//! | `value_format` | lists the ways in which a column's values may be written |
//! | `numbers`, `dates` | parse those ways |
//! | `summary` | records what a type needs in order to hold some values |

mod columns;
mod csv;
mod dates;
mod infer;
mod layout;
mod numbers;
mod parquet;
mod summary;
#[cfg(test)]
mod tests;
mod value_format;

use std::path::PathBuf;

use super::{FileAccess, has_extension, is_parquet, open, read_error};
use crate::error::{Error, Result, bail, error};
use crate::types::Type;
use crate::vector::{BATCH_ROWS, Vector};

/// The extensions of formats that are refused outright, since reading them as text gives nonsense.
const UNSUPPORTED_EXTENSIONS: [&str; 9] = [
    "json", "jsonl", "ndjson", "xls", "xlsx", "ods", "gz", "zst", "zip",
];

/// A callback that takes some rows, as their columns and their count, and returns whether to go on.
type BatchConsumer<'a> = dyn FnMut(Vec<Vector>, usize) -> Result<bool> + 'a;

/// Some files whose columns are known. It holds no rows: each [`Self::read`] reads the files anew.
#[derive(Debug)]
pub struct FileTable {
    columns: Vec<(String, Type)>,
    rows: u64,
    warnings: Vec<Error>,
    files: Files,
}

#[derive(Debug)]
enum Files {
    Csv(csv::CsvFiles),
    Parquet(parquet::ParquetFiles),
}

impl FileTable {
    /// Finds the files that match `pattern`, and their columns and types.
    ///
    /// Text files are read to the end, so that a late row cannot contradict a type. Of Parquet files,
    /// only the footers are read.
    pub fn open(pattern: &str, access: &FileAccess) -> Result<Self> {
        let paths = matching_files(pattern, access)?;
        refuse_unsupported_formats(&paths)?;
        let parquet_count = paths.iter().filter(|path| is_parquet(path)).count();
        if parquet_count == 0 {
            csv::open_table(paths)
        } else if parquet_count == paths.len() {
            parquet::open_table(paths)
        } else {
            bail!(FileRead, "'{pattern}' matches both Parquet and text files")
        }
    }

    /// The name and type of each column.
    pub fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    /// Says where the files could also have been read in another way.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// The number of rows that the files had when they were opened.
    pub fn estimated_rows(&self) -> u64 {
        self.rows
    }

    /// Reads the columns at the positions in `wanted`. `consume` gets them in file order, at most
    /// [`BATCH_ROWS`] rows at a time, until it returns false.
    pub fn read(&self, wanted: &[usize], consume: &mut BatchConsumer) -> Result<()> {
        let mut consume_in_batches = |vectors: Vec<Vector>, rows: usize| {
            for start in (0..rows).step_by(BATCH_ROWS) {
                let length = BATCH_ROWS.min(rows - start);
                let batch = vectors.iter().map(|vector| vector.slice(start, length));
                if !consume(batch.collect(), length)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        match &self.files {
            Files::Csv(files) => files.read(&self.columns, wanted, &mut consume_in_batches),
            Files::Parquet(files) => files.read(&self.columns, wanted, &mut consume_in_batches),
        }
    }
}

/// Returns the file named `pattern` if there is one, and otherwise the files that match it as a glob,
/// in order of name. The result is never empty.
fn matching_files(pattern: &str, access: &FileAccess) -> Result<Vec<PathBuf>> {
    let literal = &access.resolve(pattern)?;
    let mut paths = Vec::new();
    if !literal.exists() {
        let matches = glob::glob(&access.resolve_pattern(pattern)?)
            .map_err(|cause| error!(FileNotFound, "Can't find file: '{pattern}' ({cause})"))?;
        for path in matches {
            if access.is_hidden(path.as_deref().unwrap_or_else(|cause| cause.path())) {
                continue;
            }
            let path = path.map_err(|cause| read_error(cause.path(), cause.error()))?;
            if path.is_file() {
                access.check(&path)?;
                paths.push(path);
            }
        }
    } else if !literal.is_file() {
        return Err(read_error(literal, "it is not a regular file"));
    }

    // Either the name is a file's, or nothing matched and opening it gives the right error.
    if paths.is_empty() {
        open(literal)?;
        paths.push(literal.to_owned());
    }
    Ok(paths)
}

fn refuse_unsupported_formats(paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        if has_extension(path, &UNSUPPORTED_EXTENSIONS) {
            return Err(Error::unsupported(format!(
                "the format of '{}': only CSV, TSV and Parquet files are tables",
                path.display()
            )));
        }
    }
    Ok(())
}
