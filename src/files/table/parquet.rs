//! Parquet files as a table.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow::array::{Array, RecordBatch};
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::LogicalType;

use super::{Each, FileTable, Format, MAX_VARCHAR, distinct_names, positions, string_type};
use crate::error::Result;
use crate::expr::{CastMode, convert};
use crate::files::from_arrow::{from_arrow, sql_type};
use crate::files::{open, unreadable};
use crate::types::{Collation, Family, Type};
use crate::vector::{BATCH_ROWS, Builder, Vector};

#[derive(Debug)]
pub struct Files(Vec<File>);

#[derive(Debug)]
struct File {
    path: PathBuf,
    footer: ArrowReaderMetadata,
    /// The field that holds each of the table's columns.
    positions: Vec<usize>,
}

impl Files {
    pub fn open(paths: Vec<PathBuf>) -> Result<FileTable> {
        let (mut files, mut names, mut types, mut rows) =
            (Vec::new(), Vec::new(), Vec::new(), 0_u64);
        for path in paths {
            let footer = read_footer(&path)?;
            let own_names = footer
                .schema()
                .fields()
                .iter()
                .map(|field| field.name().clone())
                .collect_vec();
            let own_names = distinct_names(&path, &own_names)?;
            if files.is_empty() {
                (names, types) = (own_names.clone(), vec![Type::Null; own_names.len()]);
            }
            let file = File {
                positions: positions(&names, &path, &own_names)?,
                path,
                footer,
            };
            for (ty, own) in types.iter_mut().zip(file.types()) {
                *ty = merge(*ty, own);
            }
            rows = rows.saturating_add(
                file.footer
                    .metadata()
                    .file_metadata()
                    .num_rows()
                    .unsigned_abs(),
            );
            files.push(file);
        }
        let storable = |ty| {
            if ty == Type::Null {
                string_type(Collation::GeneralCi, 0)
            } else {
                ty
            }
        };
        let columns = names
            .into_iter()
            .zip(types.into_iter().map(storable))
            .collect();
        Ok(FileTable {
            columns,
            rows,
            format: Format::Parquet(Self(files)),
        })
    }

    pub fn read(
        &self,
        columns: &[(String, Type)],
        wanted: &[usize],
        each: &mut Each,
    ) -> Result<()> {
        for file in &self.0 {
            let File {
                path,
                footer,
                positions,
            } = file;
            // The reader gives each field once, in the file's order.
            let fields = wanted
                .iter()
                .map(|&at| positions[at])
                .sorted()
                .dedup()
                .collect_vec();
            let reader =
                ParquetRecordBatchReaderBuilder::new_with_metadata(open(path)?, footer.clone())
                    .with_projection(ProjectionMask::roots(
                        footer.parquet_schema(),
                        fields.iter().copied(),
                    ))
                    .with_batch_size(BATCH_ROWS);
            let mut reader = reader.build().map_err(|fault| unreadable(path, fault))?;
            while let Some(batch) = next_batch(&mut reader, path)? {
                let vectors = wanted.iter().map(|&at| {
                    let ((name, ty), field) = (&columns[at], positions[at]);
                    let array = batch.column(fields.partition_point(|&other| other < field));
                    let place = || format!(" in column '{name}' of '{}'", path.display());
                    values(array, file.is_uuid(field), *ty)
                        .map_err(|fault| fault.with_suffix(place()))
                });
                if !each(vectors.collect::<Result<_>>()?, batch.num_rows())? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

impl File {
    fn is_uuid(&self, field: usize) -> bool {
        let fields = self.footer.parquet_schema().root_schema().get_fields();
        fields[field].get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid)
    }

    /// The type of each of the table's columns in this file.
    fn types(&self) -> Vec<Type> {
        // No string is longer than the chunk that it lies in.
        let mut longest = vec![0; self.positions.len()];
        for group in self.footer.metadata().row_groups() {
            for (leaf, chunk) in group.columns().iter().enumerate() {
                let field = self.footer.parquet_schema().get_column_root_idx(leaf);
                longest[field] = longest[field].max(chunk.uncompressed_size() as usize);
            }
        }
        let ty = |&field: &usize| match sql_type(self.footer.schema().field(field).data_type()) {
            _ if self.is_uuid(field) => string_type(Collation::GeneralCi, 0),
            Ok(Type::Text(text)) => string_type(text.collation, longest[field].min(MAX_VARCHAR)),
            // A list or a struct is refused only by a query that reads it.
            other => other.unwrap_or(Type::Null),
        };
        self.positions.iter().map(ty).collect()
    }
}

fn read_footer(path: &Path) -> Result<ArrowReaderMetadata> {
    let footer = ArrowReaderMetadata::load(&open(path)?, Default::default());
    let footer = footer.map_err(|fault| unreadable(path, fault))?;
    // The reader asserts that none of these is negative.
    let chunks = footer
        .metadata()
        .row_groups()
        .iter()
        .flat_map(|group| group.columns());
    let mut extents = chunks.flat_map(|chunk| {
        [
            chunk.dictionary_page_offset().unwrap_or(0),
            chunk.data_page_offset(),
            chunk.compressed_size(),
        ]
    });
    if extents.any(i64::is_negative) {
        return Err(unreadable(path, "its footer is damaged"));
    }
    Ok(footer)
}

/// The decoder panics on some damaged pages, such as one that refers to a missing dictionary.
fn next_batch(reader: &mut ParquetRecordBatchReader, path: &Path) -> Result<Option<RecordBatch>> {
    let batch = catch_unwind(AssertUnwindSafe(|| reader.next()));
    batch
        .map_err(|_| unreadable(path, "a page is damaged"))?
        .transpose()
        .map_err(|fault| unreadable(path, fault))
}

/// The type for a column that has these two in different files.
fn merge(a: Type, b: Type) -> Type {
    let length = |ty| {
        if let Type::Text(text) = ty {
            text.length as usize
        } else {
            0
        }
    };
    match a.merge(b) {
        Type::Text(text) => string_type(text.collation, length(a).max(length(b))),
        merged => merged,
    }
}

fn values(array: &dyn Array, uuid: bool, ty: Type) -> Result<Vector> {
    let (vector, own) = from_arrow(array)?;
    if uuid {
        Ok(uuid_text(&vector))
    } else if own == ty || own.is_string() {
        Ok(vector)
    } else {
        Ok(convert(&vector, own, ty, CastMode::Implicit)?.0)
    }
}

fn uuid_text(ids: &Vector) -> Vector {
    let mut texts = Builder::new(Family::Bytes, ids.len());
    for row in 0..ids.len() {
        let mut text = Vec::with_capacity(36);
        for (at, digit) in hex::encode(ids.bytes(row)).bytes().enumerate() {
            text.extend(
                matches!(at, 8 | 12 | 16 | 20)
                    .then_some(b'-')
                    .into_iter()
                    .chain([digit]),
            );
        }
        texts.push_bytes(&text);
    }
    texts.finish().with_nulls(ids.nulls.as_ref())
}
