//! Delimited text files as a table. One pass over the files learns the types of their columns, and
//! a second pass reads the values.

use std::path::{Path, PathBuf};

use super::columns::{distinct_names, field_positions};
use super::infer::{self, Evidence};
use super::layout::{self, FileLayout};
use super::value_format::{ValueFormat, trim_non_null};
use super::{BatchConsumer, FileTable, Files};
use crate::error::{Error, Result, bail, error};
use crate::files::text::{BlockReader, Dialect, Records, Syntax, convert_blocks};
use crate::files::{Delimiters, read_error};
use crate::types::Type;
use crate::vector::{Vector, VectorBuilder};

#[derive(Debug)]
pub struct CsvFiles {
    files: Vec<CsvFile>,
    /// How the values of each column are written. It is `None` for a column of text.
    formats: Vec<Option<ValueFormat>>,
}

#[derive(Debug)]
struct CsvFile {
    path: PathBuf,
    layout: FileLayout,
    /// The position among the file's fields of each of the table's columns.
    field_positions: Vec<usize>,
}

/// What the first pass has learned from some rows.
struct Survey {
    /// The evidence about each field.
    fields: Vec<Evidence>,
    rows: u64,
}

pub fn open_table(paths: Vec<PathBuf>) -> Result<FileTable> {
    let mut files = Vec::new();
    let mut names: Vec<String> = Vec::new();
    let mut evidence: Vec<Evidence> = Vec::new();
    let mut rows = 0;
    let mut warnings = Vec::new();
    for path in paths {
        // Read the whole file. The first file names the table's columns.
        let layout = layout::detect(&path)?;
        if let Some(doubt) = &layout.doubt {
            warnings.push(doubt_warning(&path, doubt));
        }
        let survey = survey_file(&path, &layout)?;
        let file_names = distinct_names(&path, &layout.names[..survey.fields.len()])?;
        if files.is_empty() {
            names = file_names.clone();
            evidence = vec![Evidence::default(); names.len()];
        }

        // Add what this file shows about each column to what the earlier files showed.
        let field_positions = field_positions(&names, &path, &file_names)?;
        for (column, &field) in evidence.iter_mut().zip(&field_positions) {
            if column.conflicts_with(&survey.fields[field]) {
                let name = &file_names[field];
                let cause = format!(
                    "column '{name}' is not written as in the files before it: read them apart"
                );
                return Err(read_error(&path, cause));
            }
            column.merge(&survey.fields[field]);
        }
        rows += survey.rows;
        files.push(CsvFile {
            path,
            layout,
            field_positions,
        });
    }

    // Choose the types. Where the separator matters to that, the first file's counts.
    let first = &files[0];
    let mut columns = Vec::new();
    let mut formats = Vec::new();
    for (column, name) in evidence.iter().zip(names) {
        let inferred =
            infer::infer_type(column, &evidence, first.layout.separator).map_err(|reason| {
                read_error(
                    &first.path,
                    format!("column '{name}' is ambiguous: {reason}"),
                )
            })?;
        for doubt in column.doubts(&inferred) {
            warnings.push(doubt_warning(
                &first.path,
                &format!("column '{name}' {doubt}"),
            ));
        }
        columns.push((name, inferred.ty));
        formats.push(inferred.format);
    }
    Ok(FileTable {
        columns,
        rows,
        warnings,
        files: Files::Csv(CsvFiles { files, formats }),
    })
}

fn doubt_warning(path: &Path, doubt: &str) -> Error {
    error!(FileRead, "In file '{}', {doubt}", path.display())
}

/// Makes the first pass over a file.
fn survey_file(path: &Path, layout: &FileLayout) -> Result<Survey> {
    // Each block is surveyed by itself, on the thread pool, and the surveys are then merged.
    let survey_block = |records: Records| {
        Ok(Survey {
            fields: std::iter::zip(&records.columns, &records.has_null_escape)
                .map(|(fields, &has_null_escape)| Evidence::of(fields, has_null_escape))
                .collect(),
            rows: records.rows as u64,
        })
    };
    let mut fields = vec![Evidence::default(); layout.names.len()];
    let mut rows = 0;
    scan_file(path, layout, &survey_block, &mut |block: Survey| {
        for (field, more) in fields.iter_mut().zip(&block.fields) {
            field.merge(more);
        }
        rows += block.rows;
        Ok(true)
    })?;

    // A separator at the end of every line makes a last field with no name and no value.
    while fields.len() > 1
        && layout.names[fields.len() - 1].is_empty()
        && fields[fields.len() - 1].is_empty()
    {
        fields.pop();
    }
    Ok(Survey { fields, rows })
}

/// The wanted columns of one block's rows.
struct ParsedBlock {
    vectors: Vec<Vector>,
    rows: usize,
}

impl CsvFiles {
    /// Gives `consume` the `wanted` ones of the table's `columns`, until it returns false.
    pub fn read(
        &self,
        columns: &[(String, Type)],
        wanted: &[usize],
        consume: &mut BatchConsumer,
    ) -> Result<()> {
        for file in &self.files {
            let parse = |records: Records| self.parse_block(file, &records, columns, wanted);
            let mut wants_more = true;
            scan_file(&file.path, &file.layout, &parse, &mut |block| {
                wants_more = consume(block.vectors, block.rows)?;
                Ok(wants_more)
            })?;
            if !wants_more {
                break;
            }
        }
        Ok(())
    }

    fn parse_block(
        &self,
        file: &CsvFile,
        records: &Records,
        columns: &[(String, Type)],
        wanted: &[usize],
    ) -> Result<ParsedBlock> {
        let mut vectors = Vec::with_capacity(wanted.len());
        for &column in wanted {
            let field = file.field_positions[column];
            let (_, ty) = columns[column];
            vectors.push(match self.formats[column] {
                Some(format) => parse_field(records, field, format, ty)?,
                None => records.columns[field].clone(),
            });
        }
        let rows = records.rows;
        Ok(ParsedBlock { vectors, rows })
    }
}

/// Parses one field of every record as a value of type `ty`.
fn parse_field(records: &Records, field: usize, format: ValueFormat, ty: Type) -> Result<Vector> {
    let texts = &records.columns[field];
    let mut values = VectorBuilder::new(ty.family(), records.rows);
    for row in 0..records.rows {
        let Some(text) = trim_non_null(texts.bytes(row)) else {
            values.push_null();
            continue;
        };
        // The first pass found that this format reads every value.
        if format.parse_into(text, ty, &mut values).is_none() {
            bail!(
                FileRead,
                "The file changed while it was read, at {}, column {}",
                records.location(row),
                field + 1
            );
        }
    }
    Ok(values.finish())
}

/// Reads a file's rows of data. `convert` runs on the thread pool for each block, and `consume` gets
/// the results in file order and returns whether to go on.
fn scan_file<T: Send>(
    path: &Path,
    layout: &FileLayout,
    convert: &(dyn Fn(Records) -> Result<T> + Sync),
    consume: &mut dyn FnMut(T) -> Result<bool>,
) -> Result<()> {
    let delimiters = Delimiters::csv(layout.separator);
    let mut reader = BlockReader::open(path, &delimiters)?;
    let head = reader.read_head()?;
    let syntax = Syntax::new(&delimiters, Dialect::Csv, layout.names.len(), head)?;
    reader.skip_records(&syntax, layout.records_before_data)?;
    convert_blocks(reader, &syntax, convert, &mut |result, _| consume(result))
}
