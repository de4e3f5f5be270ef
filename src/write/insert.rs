//! INSERT and REPLACE, whose rows come from a VALUES list or from a query.

use std::sync::Arc;

use super::foreign_keys::open_editor;
use super::on_duplicate::OnDuplicate;
use super::plan::{inserting, listed_rows};
use super::rows::{RowMaker, row_number};
use super::values::values_column;
use super::writer::TableWriter;
use super::{
    WriteContext, WriteSummary, check_value_count, column_positions, output_types,
    warn_of_unused_hints,
};
use crate::catalog::TableSchema;
use crate::error::Result;
use crate::parser::{Insert, InsertRows, InsertValue, TableName};
use crate::plan::JobGraph;
use crate::vector::{ABSENT, Batch, ColumnId, Vector};

/// Runs an INSERT or a REPLACE.
pub fn insert(context: &mut dyn WriteContext, mut insert: Insert) -> Result<WriteSummary> {
    warn_of_unused_hints(context, &insert.target);
    let table = context.table(&insert.target.table)?;
    let maker = RowMaker::for_statement(context, table, insert.target.ignore)?;
    let on_duplicate = OnDuplicate::bind(context, &maker, &mut insert)?;
    let updates = on_duplicate.assignments;
    let mut write = inserting(maker.table.clone(), &insert.target, !updates.is_empty());
    let editor = open_editor(context, &maker.table);
    let mut writer = TableWriter::for_target(&maker, editor, &insert.target, updates)?;

    let schema = &maker.table.schema;
    let names = insert.columns.as_deref();
    match insert.rows {
        InsertRows::Values {
            width,
            rows,
            values,
        } => {
            // `INSERT INTO t VALUES ()` sets no column, so every column gets its default.
            let positions = if names.is_none() && width == 0 {
                Vec::new()
            } else {
                column_positions(schema, names)?
            };
            check_value_count(positions.len(), width)?;

            // The values come row by row. Turn them into columns, and free them before writing.
            let mut columns = vec![None; schema.columns.len()];
            for (offset, &position) in positions.iter().enumerate() {
                let column_values = values.iter().skip(offset).step_by(width);
                columns[position] = Some(values_column(context, &maker, position, column_values)?);
            }
            write.first_partition = first_partition(schema, &positions, &values, &columns);
            drop(values);

            let graph = context.plan(listed_rows(rows), Some(write))?;
            context.trace_own_rows(graph);
            writer.write(columns, rows, &row_number)?;
        }
        InsertRows::Query(query) => {
            let graph = context.plan(context.binder().bind_query(&query)?, Some(write))?;
            write_query_result(
                context,
                &mut writer,
                names,
                &graph,
                on_duplicate.extra_outputs,
            )?;
        }
    }
    writer.finish(context)
}

/// Returns the partition of the first row of VALUES, if a proxy could tell it from the statement's text.
/// That takes a literal for each column of the partition key.
fn first_partition(
    schema: &TableSchema,
    positions: &[usize],
    values: &[InsertValue],
    columns: &[Option<Vector>],
) -> Option<usize> {
    let mut key = Vec::new();
    for &position in &schema.scheme.columns {
        let offset = positions.iter().position(|&given| given == position)?;
        let is_generated = matches!(values[offset], InsertValue::Null | InsertValue::Int(0))
            && schema.columns[position].auto_increment;
        if is_generated || matches!(values[offset], InsertValue::Default) {
            return None;
        }
        key.push((
            ColumnId(position as u32),
            columns[position].as_ref()?.slice(0, 1),
        ));
    }
    let partition = schema.scheme.route(&Batch::new(key, 1)).ok()?[0];
    (partition != ABSENT).then_some(partition as usize)
}

/// Inserts the result of a planned query into the named columns of a table, as CREATE TABLE ...
/// SELECT does.
pub fn insert_query_result(
    context: &mut dyn WriteContext,
    table: &TableName,
    columns: &[String],
    graph: &Arc<JobGraph>,
) -> Result<WriteSummary> {
    let maker = RowMaker::new(context, context.table(table)?)?;
    let mut writer = TableWriter::new(&maker, open_editor(context, &maker.table));
    write_query_result(context, &mut writer, Some(columns), graph, 0)?;
    writer.finish(context)
}

/// Runs a query and writes its rows as they arrive. The query's last `extra_outputs` outputs are
/// not stored: they are there for ON DUPLICATE KEY UPDATE to read.
fn write_query_result(
    context: &mut dyn WriteContext,
    writer: &mut TableWriter,
    names: Option<&[String]>,
    graph: &Arc<JobGraph>,
    extra_outputs: usize,
) -> Result<()> {
    // Check the column list before running anything.
    let maker = writer.maker();
    let schema = &maker.table.schema;
    let positions = column_positions(schema, names)?;
    check_value_count(positions.len(), graph.outputs.len() - extra_outputs)?;
    for &position in &positions {
        maker.check_writable(position)?;
    }

    // Convert and write each batch. An error counts rows from the start of the whole result.
    let types = output_types(graph);
    let mut rows_before = 0;
    context.execute(graph, &mut |outputs, rows| {
        let locate = |row: usize| row_number(rows_before + row);
        let mut columns = vec![None; schema.columns.len()];
        for (output, &position) in positions.iter().enumerate() {
            let stored = maker.coerce(position, &outputs[output], types[output], &locate)?;
            columns[position] = Some(stored);
        }
        columns.extend(outputs.into_iter().skip(positions.len()).map(Some));
        writer.write(columns, rows, &locate)?;
        rows_before += rows;
        Ok(())
    })
}
