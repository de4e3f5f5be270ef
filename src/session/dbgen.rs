//! `CALL dbgen(scale)`: the TPC-H tables, with rows from the `tpchgen` crates.

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use sqlparser::ast;
use tpchgen::generators as rows;
use tpchgen_arrow as batches;

use super::Run;
use super::write::RowMaker;
use crate::catalog::Editor;
use crate::error::{Result, bail};
use crate::files::from_arrow;
use crate::parser::{self, Definition, Statement};
use crate::scheduler::Progress;
use crate::storage::Key;
use crate::types::{Type, Value};
use crate::vector::{Batch, KeyTable};

const SCHEMA: &str = include_str!("../../sql/tpch/schema.sql");

/// The smallest scale has ten suppliers. Fewer could not each supply a part four times over.
const SCALES: std::ops::RangeInclusive<f64> = 0.001..=100.0;

fn generator(table: &str, scale: f64) -> Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>>> {
    match table {
        "region" => Box::new(batches::RegionArrow::new(rows::RegionGenerator::new(
            scale, 1, 1,
        ))),
        "nation" => Box::new(batches::NationArrow::new(rows::NationGenerator::new(
            scale, 1, 1,
        ))),
        "supplier" => Box::new(batches::SupplierArrow::new(rows::SupplierGenerator::new(
            scale, 1, 1,
        ))),
        "customer" => Box::new(batches::CustomerArrow::new(rows::CustomerGenerator::new(
            scale, 1, 1,
        ))),
        "part" => Box::new(batches::PartArrow::new(rows::PartGenerator::new(
            scale, 1, 1,
        ))),
        "partsupp" => Box::new(batches::PartSuppArrow::new(rows::PartSuppGenerator::new(
            scale, 1, 1,
        ))),
        "orders" => Box::new(batches::OrderArrow::new(rows::OrderGenerator::new(
            scale, 1, 1,
        ))),
        _ => Box::new(batches::LineItemArrow::new(rows::LineItemGenerator::new(
            scale, 1, 1,
        ))),
    }
}

/// At some small scales, TPC-H's formula gives a part the same supplier twice.
fn without_repeats(rows: Batch, key: &Key) -> Batch {
    let values: Vec<_> = key
        .iter()
        .map(|column| column.values(&rows.vectors))
        .collect();
    let (_, firsts) = KeyTable::new(key.iter().map(|column| column.collation), rows.rows)
        .insert(&values, rows.rows);
    if firsts.len() < rows.rows {
        rows.take(&firsts)
    } else {
        rows
    }
}

impl Run<'_> {
    pub(super) fn dbgen(&mut self, args: &[ast::Expr]) -> Result<()> {
        let scale = match args {
            [scale] => self.evaluate(scale)?.cast(Type::DOUBLE).value()?,
            _ => Value::Null,
        };
        let scale = match scale {
            Value::Float(scale) if SCALES.contains(&scale) => scale,
            _ => bail!(
                WrongArguments,
                "dbgen takes one scale, from {} to {}",
                SCALES.start(),
                SCALES.end()
            ),
        };
        let (mut tables, mut count) = (Vec::new(), 0);
        for statement in SCHEMA.split_terminator(";\n") {
            if let Statement::Define(definition) = parser::parse(statement)? {
                tables.extend(if let Definition::CreateTable { name, .. } = &definition {
                    Some(name.clone())
                } else {
                    None
                });
                self.define(definition)
                    .map_err(crate::error::Error::unplaced)?;
            }
        }
        for (done, name) in tables.iter().enumerate() {
            *self.session.monitor.progress.lock() = Some(Progress {
                label: name.name.clone(),
                done: done as u64,
                total: tables.len() as u64,
            });
            let table = self.table(name)?;
            let (maker, mut editor) = (
                RowMaker::new(self, table.clone(), false)?,
                Editor::new((*table).clone()),
            );
            for batch in generator(&name.name, scale) {
                self.limits.check()?;
                let batch = batch?;
                let store = |(position, array): (usize, &arrow::array::ArrayRef)| {
                    from_arrow(array).and_then(|(values, ty)| {
                        maker.store(position, &values, ty, &|_| "dbgen".into())
                    })
                };
                let columns = batch
                    .columns()
                    .iter()
                    .enumerate()
                    .map(store)
                    .collect::<Result<_>>()?;
                let rows = without_repeats(
                    Batch::numbered(columns, batch.num_rows()),
                    table.schema.primary_key(),
                );
                count += rows.rows as u64;
                editor.append(rows)?;
            }
            let filled = editor.finish()?;
            self.edit().put(filled);
        }
        self.affected = Some(count);
        Ok(())
    }
}
