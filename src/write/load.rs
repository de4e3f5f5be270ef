//! LOAD DATA. The file is read in blocks, which are split into fields and converted on all cores,
//! and then written in the order of the file.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::coerce::implicit_default;
use super::foreign_keys::open_editor;
use super::plan::{file_rows, inserting};
use super::rows::{RowLocator, RowMaker};
use super::writer::TableWriter;
use super::{WriteContext, WriteSummary, column_positions, warn_of_unused_hints};
use crate::binder::{Binder, BoundAssignment, RowScope};
use crate::catalog::{Table, TableColumn, TableEditor, WriteScope};
use crate::error::{Code, Error, Result, bail, error};
use crate::expr::{Expr, evaluate};
use crate::files::{Records, read_delimited};
use crate::parser::Load;
use crate::scheduler::Progress;
use crate::types::{Collation, Type};
use crate::vector::{Batch, ColumnId, Vector};

/// Runs a LOAD DATA.
pub fn load_data(context: &mut dyn WriteContext, load: &Load) -> Result<WriteSummary> {
    warn_of_unused_hints(context, &load.target);
    let table = context.table(&load.target.table)?;
    let maker = RowMaker::for_statement(context, table, load.target.ignore)?;
    let editor = open_editor(context, &maker.table);
    let mut writer = TableWriter::for_target(&maker, editor, &load.target, Vec::new())?;
    let write = inserting(maker.table.clone(), &load.target, false);
    let graph = context.plan(file_rows(&load.path), Some(write))?;
    context.trace_own_rows(graph);

    let mut rows_read = 0;
    let written = read_blocks(context, load, &maker, &mut |block| {
        rows_read += block.records.rows as u64;
        block.write_prefix(block.records.rows, &mut writer)
    });
    if written.is_ok() && writer.affected_rows() < rows_read {
        let skipped = rows_read - writer.affected_rows();
        context.warn(error!(
            FileRead,
            "In file '{}', LOCAL or IGNORE skipped {skipped} of {rows_read} rows, for a duplicate key, \
             a failed CHECK or a missing partition",
            load.path
        ));
    }
    let result = written.and_then(|()| writer.finish(context));

    // Try to replace an error that has no line with one that has. That takes a second pass over the
    // file, so it cannot be done for a pipe.
    if let Err(error) = &result
        && lacks_line(error)
        && Path::new(&load.path).is_file()
    {
        fail_at_first_bad_row(context, load, &maker)?;
    }
    result
}

/// Whether an error is about one row, but is detected in bulk, after rows have lost their lines.
fn lacks_line(error: &Error) -> bool {
    matches!(
        error.kind(),
        Code::DuplicateEntry | Code::NoPartitionForValue | Code::RowOutsideGivenPartitions
    )
}

/// Loads the file again into a scratch copy of the table, checking each block before the next is
/// read. Fails with the error of the first row that is rejected, and that row's line.
fn fail_at_first_bad_row(context: &dyn WriteContext, load: &Load, maker: &RowMaker) -> Result<()> {
    let mut table = maker.table.clone();
    read_blocks(context, load, maker, &mut |block| {
        table = Arc::new(load_block_or_locate_error(context, load, &table, &block)?);
        Ok(())
    })
}

/// Returns `table` with the block's rows added. If they cannot be, it finds the first bad row by a
/// binary search for the shortest prefix of the block that fails.
fn load_block_or_locate_error(
    context: &dyn WriteContext,
    load: &Load,
    table: &Arc<Table>,
    block: &Block,
) -> Result<Table> {
    let load_prefix = |rows: usize| -> Result<Table> {
        let maker = RowMaker::for_statement(context, table.clone(), load.target.ignore)?;
        let scratch = WriteScope::unrecorded(context.catalog().servers.clone());
        let editor = TableEditor::new(Table::clone(table), scratch);
        let mut writer = TableWriter::for_target(&maker, editor, &load.target, Vec::new())?;
        block.write_prefix(rows, &mut writer)?;
        writer.into_table()
    };
    let block_error = match load_prefix(block.records.rows) {
        Ok(loaded) => return Ok(loaded),
        Err(error) => error,
    };

    // The number of prefixes that load is also the index of the first row that does not.
    let lengths: Vec<usize> = (1..block.records.rows).collect();
    let bad_row = lengths.partition_point(|&rows| load_prefix(rows).is_ok());
    let error = load_prefix(bad_row + 1).err().unwrap_or(block_error);
    if lacks_line(&error) {
        return Err(error.with_suffix(format!(" at {}", block.records.location(bad_row))));
    }
    Err(error)
}

/// Reads and converts the file, and gives its blocks to `consume` in order.
fn read_blocks(
    context: &dyn WriteContext,
    load: &Load,
    maker: &RowMaker,
    consume: &mut dyn FnMut(Block) -> Result<()>,
) -> Result<()> {
    let converter = BlockConverter::new(context, load, maker)?;
    read_delimited(
        Path::new(&load.path),
        &load.delimiters,
        load.skipped_lines,
        converter.field_count,
        &|records| converter.convert(records),
        &mut |block, read| {
            context.check_interrupt()?;
            context.report_progress(Progress {
                label: "bytes loaded".into(),
                done: read.bytes_read,
                total: read.file_size,
            });
            consume(block)
        },
    )
}

/// Some rows of the file, converted for the table.
struct Block {
    /// For each of the table's columns, its stored values if the statement gives any.
    columns: Vec<Option<Vector>>,
    /// The records that the rows came from, which know their lines.
    records: Records,
}

impl Block {
    /// Writes the first `rows` rows.
    fn write_prefix(&self, rows: usize, writer: &mut TableWriter) -> Result<()> {
        let columns = self
            .columns
            .iter()
            .map(|column| column.as_ref().map(|values| values.slice(0, rows)))
            .collect();
        writer.write(columns, rows, &|row| self.records.location(row))
    }
}

/// Turns the file's fields into the table's columns. Several threads share one converter.
struct BlockConverter<'a> {
    maker: &'a RowMaker,
    /// The number of fields in a record.
    field_count: usize,
    /// The fields that go straight into a column. The others go into `@variables`, or are skipped
    /// because their column is generated.
    stored_fields: Vec<StoredField>,
    /// The fields that go into `@variables`.
    variable_fields: Vec<usize>,
    /// The SET clause, bound over a row that has the table's columns and then the variables.
    assignments: Vec<BoundAssignment>,
}

struct StoredField {
    /// The field's position in a record.
    field: usize,
    /// The column's position in the table.
    position: usize,
}

impl<'a> BlockConverter<'a> {
    fn new(context: &dyn WriteContext, load: &Load, maker: &'a RowMaker) -> Result<Self> {
        // With no list of fields, a record has a field for each column.
        let schema = &maker.table.schema;
        let names: Vec<String> = if load.fields.is_empty() {
            schema
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect()
        } else {
            load.fields.clone()
        };

        // Match the fields that are not variables with their columns.
        let (fields, column_names): (Vec<usize>, Vec<String>) = names
            .iter()
            .cloned()
            .enumerate()
            .filter(|(_, name)| !name.starts_with('@'))
            .unzip();
        let positions = column_positions(schema, Some(&column_names))?;
        let mut stored_fields = Vec::new();
        for (field, position) in fields.into_iter().zip(positions) {
            if schema.columns[position].generated.is_none() {
                stored_fields.push(StoredField { field, position });
            }
        }

        // SET sees a column as it will be stored, and a variable as the text that was read. A variable
        // that is listed twice stands for its first field, as in OceanBase.
        let variable_fields = (0..names.len())
            .filter(|&field| names[field].starts_with('@'))
            .unique_by(|&field| names[field].to_lowercase())
            .collect_vec();
        let columns = schema
            .columns
            .iter()
            .map(|column| (column.name.as_str(), column.ty));
        let variables = variable_fields
            .iter()
            .map(|&field| (names[field].as_str(), Type::TEXT));
        let zone = context.environment().zone;
        let scope = RowScope::for_table(&schema.name, columns.chain(variables), zone);

        // Each assignment is stored before the next is evaluated, so each is bound in the plain scope.
        let mut assignments = Vec::new();
        for assignment in &load.assignments {
            let mut binder = Binder::new(context, "");
            let mut bound = binder.bind_assignment(assignment, &maker.table, &mut scope.clone())?;
            if let Some(value) = &mut bound.value {
                maker.check_writable(bound.position)?;
                value.watch_casts(context.truncations());
            }
            assignments.push(bound);
        }

        Ok(Self {
            maker,
            field_count: names.len(),
            stored_fields,
            variable_fields,
            assignments,
        })
    }

    fn convert(&self, mut records: Records) -> Result<Block> {
        let schema = &self.maker.table.schema;
        let fields = std::mem::take(&mut records.columns);
        let locate = |row: usize| records.location(row);

        let mut columns = vec![None; schema.columns.len()];
        for &StoredField { field, position } in &self.stored_fields {
            let texts = &match schema.columns[position].ty.collation() {
                Collation::Binary => records.undecoded(&fields[field])?,
                _ => fields[field].clone(),
            };
            reject_short_years(texts, &schema.columns[position], &locate)?;
            let stored = self.maker.coerce(position, texts, records.ty, &locate)?;
            columns[position] = Some(stored.compacted());
        }

        // An assignment overrides a field. A column left as `None` gets its default.
        for BoundAssignment { position, value } in &self.assignments {
            columns[*position] = match value {
                Some(value) => {
                    let inputs = self.inputs_of(value, &mut columns, &fields, records.rows)?;
                    Some(self.compute(*position, value, &inputs, &records)?)
                }
                None => None,
            };
        }
        Ok(Block { columns, records })
    }

    /// Collects the columns and variables that a SET expression reads.
    fn inputs_of(
        &self,
        value: &Expr,
        columns: &mut [Option<Vector>],
        fields: &[Vector],
        rows: usize,
    ) -> Result<Batch> {
        let mut inputs: Vec<(ColumnId, Vector)> = Vec::new();
        for id in value.columns() {
            let position = id.0 as usize;
            let values = match position.checked_sub(columns.len()) {
                Some(variable) => fields[self.variable_fields[variable]].clone(),
                None => self.current_values(position, &mut columns[position], rows)?,
            };
            inputs.push((id, values));
        }
        Ok(Batch::new(inputs, rows))
    }

    /// Returns what SET reads in the column at `position`, which has so far been `given` these values.
    fn current_values(
        &self,
        position: usize,
        given: &mut Option<Vector>,
        rows: usize,
    ) -> Result<Vector> {
        if let Some(values) = given {
            return Ok(values.clone());
        }
        let column = &self.maker.table.schema.columns[position];
        if column.generated.is_some() {
            return Err(Error::unsupported(
                "reading a generated column in the SET of LOAD DATA",
            ));
        }
        if column.default.is_none() && !column.nullable {
            let value = implicit_default(column.ty);
            return Ok(Vector::constant(&value, column.ty.family(), rows));
        }

        // The row keeps the default that was read, since one such as UUID() would not come again.
        let defaults = self.maker.default_values(position, rows)?;
        Ok(given.insert(defaults).clone())
    }

    /// Evaluates a SET expression over its inputs, for the column at `position`.
    fn compute(
        &self,
        position: usize,
        value: &Expr,
        inputs: &Batch,
        records: &Records,
    ) -> Result<Vector> {
        // The fields of a block that is not all UTF-8 are binary strings. Text made from them is
        // taken to be binary too, so that it is checked as it is stored.
        let ty = match value.ty {
            Type::Text(_) => records.ty,
            ty => ty,
        };
        let values = evaluate(value, inputs)?;
        self.maker
            .coerce(position, &values, ty, &|row| records.location(row))
    }
}

/// Fails if a field for a date column starts with one or two digits and a separator. MySQL would
/// read `25.12.24` as a day in 2025, which is not what a spreadsheet means by it.
fn reject_short_years(texts: &Vector, column: &TableColumn, locate: RowLocator) -> Result<()> {
    if !column.ty.has_date() {
        return Ok(());
    }
    let Some(row) = (0..texts.len()).find(|&row| has_short_year(texts.bytes(row))) else {
        return Ok(());
    };
    let value = texts.value(row).display(Type::TEXT);
    bail!(
        WrongValue,
        "Incorrect date value: '{value:.64}' for column '{}' at {}: a date in a file must start \
         with a year of four digits. Use SET with STR_TO_DATE",
        column.name,
        locate(row)
    );
}

fn has_short_year(date: &[u8]) -> bool {
    matches!(
        date,
        [b'0'..=b'9', b'.' | b'/' | b'-', ..] | [b'0'..=b'9', b'0'..=b'9', b'.' | b'/' | b'-', ..]
    )
}
