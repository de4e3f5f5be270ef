//! LOAD DATA. Blocks of the file are split and converted on all cores, and written in order.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::insert::positions;
use super::rows::Place;
use super::{RowMaker, Writer};
use crate::binder::{Binder, RowScope};
use crate::catalog::{Column, Table};
use crate::error::{Code, Result, bail};
use crate::expr::evaluate;
use crate::files::{Records, read_delimited};
use crate::parser::Load;
use crate::scheduler::Progress;
use crate::session::Run;
use crate::types::Type;
use crate::vector::{Batch, Vector};

/// Some rows of the file, with the stored values of the columns that it gives.
struct Block {
    given: Vec<Option<Vector>>,
    records: Records,
}

impl Block {
    /// Writes the first `rows` rows.
    fn write(&self, rows: usize, writer: &mut Writer) -> Result<()> {
        let given = self
            .given
            .iter()
            .map(|column| column.as_ref().map(|values| values.slice(0, rows)));
        writer.write(given.collect(), rows, &|row| self.records.place(row))
    }
}

/// Whether the error is about a row, but is found in bulk, once rows no longer know their lines.
fn lacks_place(code: Code) -> bool {
    matches!(
        code,
        Code::DuplicateEntry | Code::NoPartitionForValue | Code::RowOutsideGivenPartitions
    )
}

/// MySQL would read `25.12.24` as a day in 2025, which is not what a spreadsheet means by it.
fn check_dates(texts: &Vector, column: &Column, place: Place) -> Result<()> {
    let short = |row: &usize| {
        matches!(
            texts.bytes(*row),
            [b'0'..=b'9', b'.' | b'/' | b'-', ..]
                | [b'0'..=b'9', b'0'..=b'9', b'.' | b'/' | b'-', ..]
        )
    };
    if column.ty.has_date()
        && let Some(row) = (0..texts.len()).find(short)
    {
        let (value, name) = (texts.value(row).display(Type::TEXT), &column.name);
        bail!(
            WrongValue,
            "Incorrect date value: '{value:.64}' for column '{name}' at {}: a date in a file must start with a year of four digits. Use SET with STR_TO_DATE",
            place(row)
        );
    }
    Ok(())
}

impl Run<'_> {
    pub(in crate::session) fn load(&mut self, load: &Load) -> Result<()> {
        self.begin_write()?;
        self.refuse_hints(&load.target);
        let maker = RowMaker::new(self, self.table(&load.target.table)?, load.target.ignore)?;
        let mut writer = Writer::new(&maker, Some(&load.target), Vec::new())?;
        let read = self.read_blocks(load, &maker, &mut |block| {
            block.write(block.records.rows, &mut writer)
        });
        match read.and_then(|()| writer.finish(self)) {
            // A pipe cannot be read again.
            Err(error) if lacks_place(error.kind()) && Path::new(&load.path).is_file() => {
                self.find_refused_row(load, &maker).and(Err(error))
            }
            outcome => outcome,
        }
    }

    /// Loads the file again into a copy of the table, checking each block by itself. It fails with
    /// the error of the first row that is refused, and that row's line.
    fn find_refused_row(&self, load: &Load, maker: &RowMaker) -> Result<()> {
        let mut table = maker.table.clone();
        self.read_blocks(load, maker, &mut |block| {
            let with_first = |rows: usize| -> Result<Table> {
                let maker = RowMaker::new(self, table.clone(), load.target.ignore)?;
                let mut writer = Writer::new(&maker, Some(&load.target), Vec::new())?;
                block.write(rows, &mut writer)?;
                writer.into_table()
            };
            let loaded = with_first(block.records.rows).map_err(|error| {
                let row = Vec::from_iter(1..block.records.rows)
                    .partition_point(|&rows| with_first(rows).is_ok());
                match with_first(row + 1).err().unwrap_or(error) {
                    error if lacks_place(error.kind()) => {
                        error.with_suffix(format!(" at {}", block.records.place(row)))
                    }
                    error => error,
                }
            });
            table = Arc::new(loaded?);
            Ok(())
        })
    }

    fn read_blocks(
        &self,
        load: &Load,
        maker: &RowMaker,
        each: &mut dyn FnMut(Block) -> Result<()>,
    ) -> Result<()> {
        let schema = &maker.table.schema;
        let names = if load.fields.is_empty() {
            schema
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect()
        } else {
            load.fields.clone()
        };
        let (fields, columns): (Vec<usize>, Vec<String>) = names
            .iter()
            .cloned()
            .enumerate()
            .filter(|(_, name)| !name.starts_with('@'))
            .unzip();
        let stored = fields
            .into_iter()
            .zip(positions(schema, Some(&columns))?)
            .filter(|&(_, at)| schema.columns[at].generated.is_none())
            .collect_vec();
        // SET sees each field as the text that was read.
        let mut scope = RowScope::of(
            &schema.name,
            names.iter().map(|name| (name.as_str(), Type::TEXT)),
            0,
        );
        let computed: Vec<_> = load
            .assignments
            .iter()
            .map(|set| Binder::new(self, "").bind_assignment(set, &maker.table, &mut scope))
            .try_collect()?;
        let convert = |mut records: Records| {
            let fields = Batch::numbered(std::mem::take(&mut records.columns), records.rows);
            let (mut given, place) = (vec![None; schema.columns.len()], |row: usize| {
                records.place(row)
            });
            // Text made from a block that is not all UTF-8 is checked as it is stored.
            let unchecked = |ty: Type| {
                if matches!(ty, Type::Text(_)) {
                    records.ty
                } else {
                    ty
                }
            };
            for &(field, position) in &stored {
                check_dates(&fields.vectors[field], &schema.columns[position], &place)?;
                given[position] = Some(
                    maker
                        .store(position, &fields.vectors[field], records.ty, &place)?
                        .compacted(),
                );
            }
            for (position, value) in &computed {
                given[*position] = value
                    .as_ref()
                    .map(|value| {
                        maker.store(
                            *position,
                            &evaluate(value, &fields)?,
                            unchecked(value.ty),
                            &place,
                        )
                    })
                    .transpose()?;
            }
            Ok(Block { given, records })
        };
        let mut consume = |block: Block, done: u64, total: u64| {
            self.limits.check()?;
            *self.session.monitor.progress.lock() = Some(Progress {
                label: "bytes loaded".into(),
                done,
                total,
            });
            each(block)
        };
        read_delimited(
            Path::new(&load.path),
            &load.delimiters,
            load.skipped_lines,
            names.len(),
            &convert,
            &mut consume,
        )
    }
}
