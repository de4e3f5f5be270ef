//! Copies a table's rows into a new definition of the table, for an ALTER TABLE that cannot keep
//! the old chunks. The rows are converted, checked and routed as an INSERT's would be.

use std::sync::Arc;

use super::WriteContext;
use super::coerce::implicit_default;
use super::rows::RowMaker;
use super::writer::TableWriter;
use crate::binder::column_in_zone;
use crate::catalog::{Table, TableEditor, TableSchema};
use crate::error::{Code, Error, Result, error};
use crate::expr::evaluate;
use crate::storage::Partition;
use crate::vector::{Batch, ColumnId, Vector};

/// Fills the empty `table` with the rows of `old_partitions`, whose definition is `old_schema`.
/// `old_positions` gives each new column's position in the old table, or `None` if it was added.
pub fn rewrite_rows(
    context: &dyn WriteContext,
    table: Table,
    old_schema: &TableSchema,
    old_partitions: &[Arc<Partition>],
    old_positions: &[Option<usize>],
) -> Result<Table> {
    let maker = RowMaker::new(context, Arc::new(table))?;
    let rewriter = Rewriter {
        maker: &maker,
        old_schema,
        zone: context.environment().zone,
    };

    let editor = TableEditor::new(Table::clone(&maker.table), context.write_scope());
    let mut writer = TableWriter::new(&maker, editor);
    for segment in old_partitions
        .iter()
        .flat_map(|partition| &partition.segments)
    {
        let rows = segment.batch();
        context.check_interrupt()?;
        let mut columns = Vec::with_capacity(old_positions.len());
        for (position, &old_position) in old_positions.iter().enumerate() {
            columns.push(rewriter.column(position, old_position, &rows)?);
        }
        writer
            .write(columns, rows.rows, &existing_row)
            .map_err(as_alter_error)?;
    }
    writer.into_table()
}

/// Makes the new table's columns from the old table's rows.
struct Rewriter<'a> {
    maker: &'a RowMaker,
    old_schema: &'a TableSchema,
    /// The session's time zone, in which a TIMESTAMP is converted to another type.
    zone: i64,
}

impl Rewriter<'_> {
    /// Returns the values of the new column at `position`, or `None` if the writer is to fill it in
    /// as it would for an INSERT that left the column out.
    fn column(
        &self,
        position: usize,
        old_position: Option<usize>,
        old_rows: &Batch,
    ) -> Result<Option<Vector>> {
        let column = &self.maker.table.schema.columns[position];
        if column.generated.is_some() {
            return Ok(None);
        }

        // An added column that is NOT NULL and has no default gets its type's implicit default.
        let Some(old_position) = old_position else {
            if column.nullable || column.default.is_some() || column.auto_increment {
                return Ok(None);
            }
            let value = implicit_default(column.ty);
            return Ok(Some(Vector::constant(
                &value,
                column.ty.family(),
                old_rows.rows,
            )));
        };

        // Values of the same type are kept, unless they must be checked against UNSIGNED or a
        // spatial type.
        let old_type = self.old_schema.columns[old_position].ty;
        if old_type == column.ty && !column.unsigned && column.spatial.is_none() {
            return Ok(Some(old_rows.vectors[old_position].clone()));
        }
        let old_value = column_in_zone(ColumnId(old_position as u32), old_type, self.zone);
        let values = evaluate(&old_value, old_rows)?;
        let stored = self
            .maker
            .coerce(position, &values, old_value.ty, &existing_row)?;
        Ok(Some(stored))
    }
}

/// Describes a row in an error. A stored row has no number that would mean anything to the user.
fn existing_row(_: usize) -> String {
    "an existing row".into()
}

/// ALTER TABLE has an error code of its own for a NULL in a column that is made NOT NULL.
fn as_alter_error(error: Error) -> Error {
    if error.kind() == Code::BadNull {
        return error!(
            InvalidNull,
            "Invalid use of NULL value: {}",
            error.message()
        );
    }
    error
}
