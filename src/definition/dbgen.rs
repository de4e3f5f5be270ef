//! `CALL dbgen(scale)`, which creates the TPC-H tables and fills them from the `tpchgen` crates.

use std::ops::RangeInclusive;

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator,
    PartSuppGenerator, RegionGenerator, SupplierGenerator,
};
use tpchgen_arrow::{
    CustomerArrow, LineItemArrow, NationArrow, OrderArrow, PartArrow, PartSuppArrow, RegionArrow,
    SupplierArrow,
};

use super::{DefinitionContext, define};
use crate::catalog::TableEditor;
use crate::error::{Error, Result, bail};
use crate::files::from_arrow;
use crate::parser::{self, CallArgument, Definition, Statement, TableName};
use crate::scheduler::Progress;
use crate::storage::Key;
use crate::types::{Type, Value};
use crate::vector::{Batch, KeyTable};
use crate::write::{RowMaker, WriteSummary};

const SCHEMA: &str = include_str!("../../sql/tpch/schema.sql");

/// The scale factors that are accepted. The smallest has ten suppliers, and fewer could not give
/// each part its four.
const SCALES: RangeInclusive<f64> = 0.001..=100.0;

/// Creates the tables in the current database, and reports the rows of all of them as affected.
pub fn dbgen(context: &mut dyn DefinitionContext, args: &[CallArgument]) -> Result<WriteSummary> {
    let scale = scale_factor(context, args)?;
    let tables = create_tables(context)?;

    let mut summary = WriteSummary::default();
    for (done, name) in tables.iter().enumerate() {
        context.report_progress(Progress {
            label: name.name.clone(),
            done: done as u64,
            total: tables.len() as u64,
        });
        summary.affected_rows += fill_table(context, name, scale)?;
    }
    Ok(summary)
}

fn scale_factor(context: &mut dyn DefinitionContext, args: &[CallArgument]) -> Result<f64> {
    if let [arg] = args
        && arg.parameter.as_ref().is_none_or(|name| name == "scale")
        && let Value::Float(scale) = context
            .evaluate(&arg.value)?
            .cast(Type::DOUBLE)
            .evaluate_once()?
        && SCALES.contains(&scale)
    {
        return Ok(scale);
    }
    bail!(
        WrongArguments,
        "dbgen takes one scale, from {} to {}",
        SCALES.start(),
        SCALES.end()
    );
}

/// Runs the definitions in the schema's script, and returns the names of the tables that it
/// creates.
fn create_tables(context: &mut dyn DefinitionContext) -> Result<Vec<TableName>> {
    let mut tables = Vec::new();
    for sql in SCHEMA.split_terminator(";\n") {
        let Statement::Define(definition) = parser::parse(sql)? else {
            continue;
        };
        if let Definition::CreateTable { name, .. } = &definition {
            tables.push(name.clone());
        }
        define(context, definition).map_err(Error::without_span)?;
    }
    Ok(tables)
}

/// Generates one table's rows, and returns their number. The rows are whole, so they need only be
/// converted, and go straight to the editor.
fn fill_table(context: &mut dyn DefinitionContext, name: &TableName, scale: f64) -> Result<u64> {
    let table = context.table(name)?;
    let maker = RowMaker::new(context, table.clone())?;
    let mut editor = TableEditor::new((*table).clone(), context.write_scope());

    let mut count = 0;
    for generated in generator(&name.name, scale) {
        context.check_interrupt()?;
        let rows = convert_batch(&generated?, &maker)?;
        let rows = drop_repeated_keys(rows, table.schema.primary_key());
        count += rows.rows as u64;
        editor.insert(rows.vectors, rows.rows)?;
    }

    let filled = editor.finish()?;
    context.catalog_mut().put_table(filled);
    Ok(count)
}

/// Returns the batches of a TPC-H table. Each generator is asked for part 1 of 1, the whole table.
fn generator(table: &str, scale: f64) -> Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>>> {
    match table {
        "region" => Box::new(RegionArrow::new(RegionGenerator::new(scale, 1, 1))),
        "nation" => Box::new(NationArrow::new(NationGenerator::new(scale, 1, 1))),
        "supplier" => Box::new(SupplierArrow::new(SupplierGenerator::new(scale, 1, 1))),
        "customer" => Box::new(CustomerArrow::new(CustomerGenerator::new(scale, 1, 1))),
        "part" => Box::new(PartArrow::new(PartGenerator::new(scale, 1, 1))),
        "partsupp" => Box::new(PartSuppArrow::new(PartSuppGenerator::new(scale, 1, 1))),
        "orders" => Box::new(OrderArrow::new(OrderGenerator::new(scale, 1, 1))),
        "lineitem" => Box::new(LineItemArrow::new(LineItemGenerator::new(scale, 1, 1))),
        _ => unreachable!("the TPC-H schema has no table called {table}"),
    }
}

fn convert_batch(generated: &RecordBatch, maker: &RowMaker) -> Result<Batch> {
    let mut columns = Vec::new();
    for (position, array) in generated.columns().iter().enumerate() {
        let (values, ty) = from_arrow(array)?;
        columns.push(maker.coerce(position, &values, ty, &|_| "dbgen".into())?);
    }
    Ok(Batch::positional(columns, generated.num_rows()))
}

/// Keeps only the first of the rows that have the same `key`. At some small scales, TPC-H's formula
/// gives a part the same supplier twice.
fn drop_repeated_keys(rows: Batch, key: &Key) -> Batch {
    let values: Vec<_> = key.iter().map(|part| part.values(&rows.vectors)).collect();
    let mut keys = KeyTable::new(key.iter().map(|part| part.collation), rows.rows);
    let (_, first_rows) = keys.insert(&values, rows.rows);
    if first_rows.len() < rows.rows {
        return rows.take(&first_rows);
    }
    rows
}
