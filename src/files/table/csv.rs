//! Delimited text files as a table: one pass to learn the types, and another for the values.

use std::path::{Path, PathBuf};

use super::infer::{self, Evidence};
use super::layout::{self, Layout};
use super::spelling::{self, Spelling};
use super::{Each, FileTable, Format, distinct_names, positions};
use crate::error::{Result, error};
use crate::files::text::{Blocks, Dialect, Records, Syntax, convert_blocks};
use crate::files::{Delimiters, unreadable};
use crate::types::Type;
use crate::vector::{Builder, Vector};

#[derive(Debug)]
pub struct Files {
    files: Vec<File>,
    /// How each column's values are written; `None` for text.
    spellings: Vec<Option<Spelling>>,
}

#[derive(Debug)]
struct File {
    path: PathBuf,
    layout: Layout,
    /// The field that holds each of the table's columns.
    positions: Vec<usize>,
}

impl Files {
    pub fn open(paths: Vec<PathBuf>) -> Result<FileTable> {
        let (mut files, mut names, mut evidence, mut rows) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        for path in paths {
            let layout = layout::detect(&path)?;
            let (mut found, count) = examine(&path, &layout)?;
            // A separator at the end of every line makes a last column with no name and no value.
            while found.len() > 1
                && layout.names[found.len() - 1].is_empty()
                && found.last().is_some_and(Evidence::is_empty)
            {
                found.pop();
            }
            let own_names = distinct_names(&path, &layout.names[..found.len()])?;
            if files.is_empty() {
                (names, evidence) = (own_names.clone(), vec![Evidence::default(); found.len()]);
            }
            let positions = positions(&names, &path, &own_names)?;
            for (all, &at) in evidence.iter_mut().zip(&positions) {
                if all.clashes_with(&found[at]) {
                    let name = &own_names[at];
                    let cause = format!(
                        "column '{name}' is not written as in the files before it: read them apart"
                    );
                    return Err(unreadable(&path, cause));
                }
                all.merge(&found[at]);
            }
            rows += count;
            files.push(File {
                path,
                layout,
                positions,
            });
        }
        let File { path, layout, .. } = &files[0];
        let decide =
            |(at, name): (usize, String)| match infer::decide(at, &evidence, layout.separator) {
                Ok((spelling, ty)) => Ok((spelling, (name, ty))),
                Err(doubt) => Err(unreadable(
                    path,
                    format_args!("column '{name}' is ambiguous: {doubt}"),
                )),
            };
        let (spellings, columns) = names
            .into_iter()
            .enumerate()
            .map(decide)
            .collect::<Result<_>>()?;
        Ok(FileTable {
            columns,
            rows,
            format: Format::Csv(Self { files, spellings }),
        })
    }

    pub fn read(
        &self,
        columns: &[(String, Type)],
        wanted: &[usize],
        each: &mut Each,
    ) -> Result<()> {
        let mut going = true;
        for file in &self.files {
            let convert = |records: Records| {
                let column = |&at: &usize| {
                    values(
                        &records,
                        file.positions[at],
                        self.spellings[at],
                        columns[at].1,
                    )
                };
                Ok((
                    wanted.iter().map(column).collect::<Result<_>>()?,
                    records.rows,
                ))
            };
            scan(
                &file.path,
                &file.layout,
                &convert,
                &mut |(vectors, rows), _| {
                    going = each(vectors, rows)?;
                    Ok(going)
                },
            )?;
            if !going {
                break;
            }
        }
        Ok(())
    }
}

fn scan<T: Send>(
    path: &Path,
    layout: &Layout,
    convert: &(dyn Fn(Records) -> Result<T> + Sync),
    consume: &mut dyn FnMut(T, u64) -> Result<bool>,
) -> Result<()> {
    let delimiters = Delimiters::csv(layout.separator);
    let mut blocks = Blocks::open(path, &delimiters)?;
    let syntax = Syntax::new(
        &delimiters,
        Dialect::Csv,
        layout.names.len(),
        blocks.head()?,
    )?;
    blocks.skip(&syntax, layout.skipped)?;
    convert_blocks(blocks, &syntax, convert, consume)
}

/// What each field's values show, and the number of rows.
fn examine(path: &Path, layout: &Layout) -> Result<(Vec<Evidence>, u64)> {
    let (mut all, mut rows) = (vec![Evidence::default(); layout.names.len()], 0);
    let observe = |records: Records| {
        Ok((
            records.columns.iter().map(Evidence::of).collect::<Vec<_>>(),
            records.rows,
        ))
    };
    scan(path, layout, &observe, &mut |(found, count), _| {
        all.iter_mut()
            .zip(&found)
            .for_each(|(all, found)| all.merge(found));
        rows += count as u64;
        Ok(true)
    })?;
    Ok((all, rows))
}

fn values(records: &Records, field: usize, spelling: Option<Spelling>, ty: Type) -> Result<Vector> {
    let texts = &records.columns[field];
    let Some(spelling) = spelling else {
        return Ok(texts.clone());
    };
    let mut values = Builder::new(ty.family(), records.rows);
    for row in 0..records.rows {
        match spelling::present(texts.bytes(row)) {
            None => values.push_null(),
            Some(text) => spelling.push(text, ty, &mut values).ok_or_else(|| {
                error!(
                    FileRead,
                    "The file changed while it was read, at {}, column {}",
                    records.place(row),
                    field + 1
                )
            })?,
        }
    }
    Ok(values.finish())
}
