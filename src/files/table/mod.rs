//! `FROM 'file'`: one CSV, TSV or Parquet file, or all that match a pattern, as a table.

mod csv;
mod dates;
mod infer;
mod layout;
mod parquet;
mod spelling;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{has_extension, open, unreadable};
use crate::error::{Error, Result, bail, error};
use crate::types::{Collation, Origin, Text, TextForm, Type};
use crate::vector::{BATCH_ROWS, Vector};

const MAX_COLUMNS: usize = 4096;

/// The longest VARCHAR, in characters.
const MAX_VARCHAR: usize = 262_144;

/// Takes some rows of the wanted columns, and says whether to go on.
type Each<'a> = dyn FnMut(Vec<Vector>, usize) -> Result<bool> + 'a;

#[derive(Debug)]
pub struct FileTable {
    columns: Vec<(String, Type)>,
    rows: u64,
    format: Format,
}

#[derive(Debug)]
enum Format {
    Csv(csv::Files),
    Parquet(parquet::Files),
}

impl FileTable {
    /// Finds the columns and their types. It reads text files to the end, so that a late row cannot
    /// contradict a type, and only the footers of Parquet files.
    pub fn open(pattern: &str) -> Result<Self> {
        let paths = matching_files(pattern)?;
        match paths
            .iter()
            .map(|path| has_extension(path, &["parquet"]))
            .all_equal_value()
        {
            Ok(true) => parquet::Files::open(paths),
            Ok(false) => csv::Files::open(paths),
            Err(_) => bail!(FileRead, "'{pattern}' matches both Parquet and text files"),
        }
    }

    pub fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    /// The rows that the files had when they were opened.
    pub fn estimated_rows(&self) -> u64 {
        self.rows
    }

    /// Gives `each` the `wanted` columns and their row count, a batch at a time in file order,
    /// until it returns false.
    pub fn read(&self, wanted: &[usize], each: &mut Each) -> Result<()> {
        let mut in_batches = |vectors: Vec<Vector>, rows: usize| {
            for start in (0..rows).step_by(BATCH_ROWS) {
                let len = BATCH_ROWS.min(rows - start);
                if !each(
                    vectors
                        .iter()
                        .map(|vector| vector.slice(start, len))
                        .collect(),
                    len,
                )? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        match &self.format {
            Format::Csv(files) => files.read(&self.columns, wanted, &mut in_batches),
            Format::Parquet(files) => files.read(&self.columns, wanted, &mut in_batches),
        }
    }
}

/// The file named `pattern` or, failing that, those that it matches, in order of name.
fn matching_files(pattern: &str) -> Result<Vec<PathBuf>> {
    let literal = Path::new(pattern);
    let mut paths = Vec::new();
    if literal.exists() && !literal.is_file() {
        return Err(unreadable(literal, "it is not a regular file"));
    } else if !literal.exists() {
        let bad = |fault| error!(FileNotFound, "Can't find file: '{pattern}' ({fault})");
        for path in glob::glob(pattern).map_err(bad)? {
            paths.push(path.map_err(|fault| unreadable(fault.path(), fault.error()))?);
        }
        paths.retain(|path| path.is_file());
    }
    if paths.is_empty() {
        open(literal)?;
        paths.push(literal.to_owned());
    }
    let others = [
        "json", "jsonl", "ndjson", "xls", "xlsx", "ods", "gz", "zst", "zip",
    ];
    match paths.iter().find(|path| has_extension(path, &others)) {
        Some(path) => Err(Error::unsupported(format_args!(
            "the format of '{}': only CSV, TSV and Parquet files are tables",
            path.display()
        ))),
        None => Ok(paths),
    }
}

/// Names that SQL can tell apart: a missing one is `column3`, and `id` again in third place is `id_3`.
fn distinct_names(path: &Path, names: &[String]) -> Result<Vec<String>> {
    if names.len() > MAX_COLUMNS {
        bail!(
            TooManyColumns,
            "Too many columns in '{}': the limit is {MAX_COLUMNS}",
            path.display()
        );
    }
    let mut taken = foldhash::HashSet::default();
    let distinct = names.iter().enumerate().map(|(at, name)| {
        let mut name = if name.is_empty() {
            format!("column{}", at + 1)
        } else {
            name.clone()
        };
        while !taken.insert(name.to_lowercase()) {
            name = format!("{name}_{}", at + 1);
        }
        name
    });
    Ok(distinct.collect())
}

/// Where each column of the first file lies in another, which may order and capitalise them otherwise.
fn positions(first: &[String], path: &Path, names: &[String]) -> Result<Vec<usize>> {
    let places: foldhash::HashMap<_, _> = names
        .iter()
        .map(|name| name.to_lowercase())
        .zip(0..)
        .collect();
    let found: Option<Vec<usize>> = first
        .iter()
        .map(|name| places.get(&name.to_lowercase()).copied())
        .collect();
    found.filter(|_| first.len() == names.len()).ok_or_else(|| {
        let (own, first) = (names.join(", "), first.join(", "));
        unreadable(
            path,
            format_args!("its columns are ({own}), and the first file's are ({first})"),
        )
    })
}

/// A column for strings of up to `longest` bytes, with room for longer ones to be added.
fn string_type(collation: Collation, longest: usize) -> Type {
    let (form, length) = match longest {
        ..=255 => (TextForm::Varying, 255),
        256..=MAX_VARCHAR => (TextForm::Varying, longest.next_power_of_two() as u32),
        _ => (TextForm::Lob, u32::MAX),
    };
    Type::Text(Text {
        collation,
        length,
        form,
        origin: Origin::Column,
    })
}
