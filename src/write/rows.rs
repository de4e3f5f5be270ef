//! Makes whole, valid rows for a table: it converts values, fills in defaults, AUTO_INCREMENT
//! values and generated columns, and applies NOT NULL and CHECK.
//!
//! What happens to a row that breaks a rule depends on the statement:
//!
//! | Problem | Strict SQL mode | Other modes | With IGNORE |
//! |---|---|---|---|
//! | a value does not fit | error | adjusted | adjusted |
//! | a NOT NULL column has no value or default | error | implicit default | implicit default |
//! | NULL is given for a NOT NULL column | error | error | implicit default |
//! | a CHECK fails | error | error | the row is skipped |
//!
//! Every case that is not an error gives a warning.

use std::cell::LazyCell;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::WriteContext;
use super::coerce::{
    RefusedDates, bad_value_error, check_geometries, fit_to_column, implicit_default,
    replace_nulls, timestamps_to_utc,
};
use crate::binder::{Binder, RowScope, plain_literal};
use crate::catalog::{Table, TableColumn, TableEditor};
use crate::error::{Error, Result, bail, error};
use crate::expr::{ConversionError, Expr, Truncations, evaluate, rows_that_differ};
use crate::storage::RowId;
use crate::types::{Type, Value, temporal};
use crate::variables::MAX_WARNINGS;
use crate::vector::{Batch, Vector, rows_in_mask};

/// The fractional digits of a time in microseconds.
const MICROSECOND_DIGITS: u8 = 6;

/// Given a row's index in a batch, says where the row came from, for an error. The text is
/// something like "row 3", or a line of a file.
pub type RowLocator<'a> = &'a dyn Fn(usize) -> String;

/// The usual [`RowLocator`], which counts rows from 1.
pub fn row_number(row: usize) -> String {
    format!("row {}", row + 1)
}

/// One evaluated assignment of an update.
pub struct AssignedColumn {
    /// The column's position in the table.
    pub position: usize,
    pub values: NewValues,
}

/// What an update assigns to a column.
pub enum NewValues {
    /// The keyword DEFAULT.
    Default,
    /// A value for each row, not yet converted from the type `ty`.
    Given { values: Vector, ty: Type },
    /// A value for each row, in the form in which the column stores it.
    Stored(Vector),
}

/// The rows that an update really changes.
pub struct UpdatedRows {
    /// The index of each among the old rows.
    pub changed: Vec<u32>,
    /// Their new contents, in the same order.
    pub rows: Batch,
}

impl UpdatedRows {
    /// Picks the ids of the changed rows out of the `ids` of all the old rows.
    pub fn old_ids(&self, ids: &[RowId]) -> Vec<RowId> {
        self.changed.iter().map(|&row| ids[row as usize]).collect()
    }

    /// Has `editor` replace the changed rows. `ids` and `old` are those of all the old rows.
    pub fn write(self, editor: &mut TableEditor, ids: &[RowId], old: &Batch) -> Result<()> {
        if self.changed.len() == ids.len() {
            return editor.update(ids, old, self.rows);
        }
        editor.update(&self.old_ids(ids), &old.take(&self.changed), self.rows)
    }

    /// Keeps only the changed rows with these indexes.
    pub fn keep(&mut self, kept: &[u32]) {
        self.changed = kept.iter().map(|&row| self.changed[row as usize]).collect();
        self.rows = self.rows.take(kept);
    }
}

/// Makes rows for one table during one statement. It can be shared between threads.
pub struct RowMaker {
    /// The table as it was before the write.
    pub(super) table: Arc<Table>,
    /// Whether the statement has the keyword IGNORE.
    pub(super) ignore: bool,
    /// For each column, the expression that generates it, or else its default if it has one.
    column_expressions: Vec<Option<Expr>>,
    /// For each CHECK constraint, a condition that is true of the rows that violate it.
    violations: Vec<Expr>,
    /// Whether a value that does not fit its column is an error.
    strict: bool,
    refused_dates: RefusedDates,
    /// Whether an AUTO_INCREMENT column stores a 0 as it is.
    no_auto_value_on_zero: bool,
    /// The session's time zone, in microseconds east of Greenwich.
    zone: i64,
    /// When the statement began, in microseconds since 1970 UTC.
    now: i64,
    /// The AUTO_INCREMENT value that follows all of the statement's rows so far.
    next_id: Mutex<u64>,
    warnings: Mutex<Vec<Error>>,
    truncations: Arc<Truncations>,
}

impl RowMaker {
    /// Returns a maker for a write that cannot have IGNORE.
    pub fn new(context: &dyn WriteContext, table: Arc<Table>) -> Result<Self> {
        Self::for_statement(context, table, false)
    }

    /// Returns a maker for a statement. `ignore` says whether it has the keyword IGNORE.
    pub(super) fn for_statement(
        context: &dyn WriteContext,
        table: Arc<Table>,
        ignore: bool,
    ) -> Result<Self> {
        let schema = &table.schema;
        let environment = context.environment();
        let scope = LazyCell::new(|| RowScope::for_schema(schema, environment.zone));

        // The schema keeps its expressions as text, since their meaning may depend on the session.
        let mut binder = Binder::new(context, "");
        let mut column_expressions = Vec::with_capacity(schema.columns.len());
        for column in &schema.columns {
            let generation = column.generated.as_ref().map(|generation| &generation.sql);
            let expression = match generation.or(column.default.as_ref()) {
                Some(sql) => match plain_literal(sql) {
                    None => Some(binder.bind_stored_expression(sql, &scope)?),
                    literal => literal,
                },
                None => None,
            };
            column_expressions.push(expression);
        }
        let mut violations = Vec::new();
        for check in &schema.checks {
            let condition = binder.bind_stored_expression(&check.condition, &scope)?;
            violations.push(condition.negated());
        }

        let truncations = context.truncations();
        for expression in column_expressions
            .iter_mut()
            .flatten()
            .chain(&mut violations)
        {
            expression.watch_casts(truncations);
        }

        let variables = context.variables();
        Ok(Self {
            table,
            ignore,
            column_expressions,
            violations,
            strict: !ignore && variables.strict_mode(),
            refused_dates: RefusedDates {
                zero: variables.no_zero_date(),
                partly_zero: variables.no_zero_in_date(),
            },
            no_auto_value_on_zero: variables.no_auto_value_on_zero(),
            zone: environment.zone,
            now: environment.now,
            next_id: Mutex::default(),
            warnings: Mutex::default(),
            truncations: truncations.clone(),
        })
    }

    /// Returns the names of the table's columns, for binding an expression over one of its rows.
    pub(super) fn scope(&self) -> RowScope {
        RowScope::for_schema(&self.table.schema, self.zone)
    }

    fn column(&self, position: usize) -> &TableColumn {
        &self.table.schema.columns[position]
    }

    /// Keeps a warning until [`Self::report_warnings`] is called.
    pub(super) fn warn(&self, warning: Error) {
        let mut warnings = self.warnings.lock();
        if warnings.len() < MAX_WARNINGS {
            warnings.push(warning);
        }
    }

    /// Fails with `error`, or only warns of it if the statement has IGNORE.
    pub(super) fn fail_unless_ignored(&self, error: Error) -> Result<()> {
        if !self.ignore {
            return Err(error);
        }
        self.warn(error);
        Ok(())
    }

    /// Hands the warnings so far to the statement.
    pub(super) fn report_warnings(&self, context: &dyn WriteContext) {
        for warning in self.warnings.lock().drain(..) {
            context.warn(warning);
        }
    }

    /// Fails if the column at `position` is generated, and so cannot be given a value.
    pub(super) fn check_writable(&self, position: usize) -> Result<()> {
        let column = self.column(position);
        if column.generated.is_some() {
            bail!(
                GeneratedColumnWritten,
                "The value specified for generated column '{}' in table '{}' is not allowed.",
                column.name,
                self.table.schema.name
            );
        }
        Ok(())
    }

    /// Converts `values` of type `from` to the form in which the column at `position` stores them.
    pub fn coerce(
        &self,
        position: usize,
        values: &Vector,
        from: Type,
        locate: RowLocator,
    ) -> Result<Vector> {
        self.coerce_refusing(self.refused_dates, position, values, from, locate)
    }

    /// Works like [`Self::coerce`], with `refused_dates` in place of the SQL mode's.
    fn coerce_refusing(
        &self,
        refused_dates: RefusedDates,
        position: usize,
        values: &Vector,
        from: Type,
        locate: RowLocator,
    ) -> Result<Vector> {
        // As in OceanBase, a value that is already a date may be copied in any mode.
        let column = self.column(position);
        let (mut stored, mut problem) = fit_to_column(values, from, column)?;
        if column.ty.has_date() && !from.has_date() {
            stored = refused_dates.apply(stored, &mut problem, values, from, column.ty)?;
        }
        check_geometries(&stored, column, locate)?;

        // Invalid JSON and invalid UTF-8 are errors in every mode. Where another bad value is let
        // through and its conversion gave NULL, the column gets its implicit default.
        if let Some(ConversionError { row, kind, count }) = problem {
            let value = values.value(row).display(from);
            let error = bad_value_error(kind, column, &value, &locate(row));
            if self.strict || kind.is_always_an_error() {
                return Err(error);
            }
            self.warn(error);
            self.truncations.add_to_count(count);
            stored = replace_nulls(&stored, |row| {
                if values.is_null(row) {
                    Value::Null
                } else {
                    implicit_default(column.ty)
                }
            });
        }

        if let Type::Timestamp(_) = column.ty {
            stored = timestamps_to_utc(&stored, self.zone);
        }
        Ok(stored)
    }

    /// Evaluates `value` over `rows`, and converts the result for the column at `position`.
    fn compute(&self, position: usize, value: &Expr, rows: &Batch) -> Result<Vector> {
        self.coerce(position, &evaluate(value, rows)?, value.ty, &row_number)
    }

    /// Returns `rows` default values for the column at `position`. A generated or AUTO_INCREMENT
    /// column gets NULLs, which are replaced once the rest of the row is known.
    pub(super) fn default_values(&self, position: usize, rows: usize) -> Result<Vector> {
        let column = self.column(position);
        let constant = |value: Value| Vector::constant(&value, column.ty.family(), rows);
        if column.generated.is_some() {
            return Ok(constant(Value::Null));
        }
        if let Some(default) = &self.column_expressions[position] {
            let no_columns = Batch {
                rows,
                ..Batch::default()
            };

            // A default that was accepted when the table was made is good in any SQL mode.
            let values = evaluate(default, &no_columns)?;
            return self.coerce_refusing(
                RefusedDates::default(),
                position,
                &values,
                default.ty,
                &row_number,
            );
        }
        if column.nullable || column.auto_increment {
            return Ok(constant(Value::Null));
        }

        // The column is NOT NULL and has no default. An ENUM gets its first member in every mode.
        let error = error!(
            NoDefault,
            "Field '{}' doesn't have a default value", column.name
        );
        if self.strict && !matches!(column.ty, Type::Enum(_)) {
            return Err(error);
        }
        self.warn(error);
        Ok(constant(implicit_default(column.ty)))
    }

    /// Fills in the AUTO_INCREMENT column, if there is one, where it is NULL or 0. Returns the first
    /// value that was generated. The table's counter passes those at once, so that no other transaction
    /// gets them. It passes a given value only by [`Self::advance_counter`].
    /// They start at `first_id` if that is given, and otherwise at the table's counter.
    pub(super) fn assign_auto_increment(
        &self,
        rows: &mut Batch,
        first_id: Option<u64>,
    ) -> Result<Option<u64>> {
        let columns = &self.table.schema.columns;
        let Some(position) = columns.iter().position(|column| column.auto_increment) else {
            return Ok(None);
        };

        let mut counter = self.table.counters.auto_increment.lock();
        let mut next = self.next_id.lock();
        *next = first_id.unwrap_or(self.table.next_auto_increment.max(*counter).max(*next));

        // Go through the rows in order, since an explicit value affects the rows after it.
        let given = &rows.vectors[position];
        let mut ids: Vec<i128> = Vec::with_capacity(rows.rows);
        let mut first_generated = None;
        for row in 0..rows.rows {
            let is_null = given.is_null(row);
            let mut id = if is_null {
                0
            } else {
                given.exact(row).as_i128()
            };
            if is_null || (id == 0 && !self.no_auto_value_on_zero) {
                id = (*next).into();
                first_generated.get_or_insert(*next);
                *counter = next.saturating_add(1);
            }
            // A negative value counts as 0.
            *next = (*next).max(u64::try_from(id).unwrap_or(0).saturating_add(1));
            ids.push(id);
        }

        // The counter may have run past the end of the column's type.
        let range = columns[position].ty.range();
        let (_, max) = range.expect("an AUTO_INCREMENT column is an integer");
        if ids.iter().any(|&id| id > max) {
            bail!(
                AutoIncrementExhausted,
                "Failed to read auto-increment value from storage engine: the column is full"
            );
        }
        rows.vectors[position] = Vector::from_i128s(ids);
        Ok(first_generated)
    }

    /// Moves the table's counter past all the AUTO_INCREMENT values of the statement's rows.
    pub(super) fn advance_counter(&self) {
        let mut counter = self.table.counters.auto_increment.lock();
        *counter = (*counter).max(*self.next_id.lock());
    }

    /// Computes the generated columns, and applies NOT NULL and CHECK. If IGNORE skips some rows,
    /// it returns the indexes of the others, which the caller must keep.
    pub(super) fn complete(
        &self,
        rows: &mut Batch,
        locate: RowLocator,
    ) -> Result<Option<Vec<u32>>> {
        // Go from left to right, since a generated column may read the columns before it.
        for (position, column) in self.table.schema.columns.iter().enumerate() {
            if column.generated.is_some()
                && let Some(generation) = &self.column_expressions[position]
            {
                rows.vectors[position] = self.compute(position, generation, rows)?;
            }
            if !column.nullable {
                self.enforce_not_null(column, &mut rows.vectors[position], locate)?;
            }
        }
        self.enforce_checks(rows, locate)
    }

    fn enforce_not_null(
        &self,
        column: &TableColumn,
        values: &mut Vector,
        locate: RowLocator,
    ) -> Result<()> {
        if let Some(nulls) = &values.nulls
            && let Some(row) = nulls.iter().position(|is_valid| !is_valid)
        {
            let name = &column.name;
            let error = error!(BadNull, "Column '{name}' cannot be null at {}", locate(row));
            self.fail_unless_ignored(error)?;
            self.truncations.add_to_count(nulls.null_count());
            *values = replace_nulls(values, |_| implicit_default(column.ty));
        }
        Ok(())
    }

    /// Returns the rows that pass every CHECK constraint, or `None` if all of them do.
    fn enforce_checks(&self, rows: &Batch, locate: RowLocator) -> Result<Option<Vec<u32>>> {
        let mut passing: Option<BooleanBuffer> = None;
        for (check, violation) in self.table.schema.checks.iter().zip(&self.violations) {
            let violating = evaluate(violation, rows)?.true_mask();
            let Some(row) = violating.set_indices().next() else {
                continue;
            };
            self.fail_unless_ignored(error!(
                CheckViolated,
                "Check constraint '{}' is violated at {}",
                check.name,
                locate(row)
            ))?;

            let passing_this = !&violating;
            passing = Some(match passing {
                Some(passing_earlier) => &passing_earlier & &passing_this,
                None => passing_this,
            });
        }
        Ok(passing.as_ref().map(rows_in_mask))
    }

    /// Applies an update's assignments to the stored rows `old`. A row whose assigned columns all
    /// keep their values is left out of the result, and so is one that IGNORE skips.
    pub(super) fn update(&self, old: &Batch, assigned: &[AssignedColumn]) -> Result<UpdatedRows> {
        let mut new = old.clone();
        for AssignedColumn { position, values } in assigned {
            match values {
                NewValues::Given { values, ty } => {
                    self.check_writable(*position)?;
                    new.vectors[*position] = self.coerce(*position, values, *ty, &row_number)?;
                }
                NewValues::Stored(values) => new.vectors[*position] = values.clone(),
                // A generated column is computed again below in any case.
                NewValues::Default if self.column(*position).generated.is_some() => {}
                NewValues::Default => {
                    new.vectors[*position] = self.default_values(*position, old.rows)?;
                }
            }
        }

        // Only the rows that changed go any further.
        let positions = assigned.iter().map(|column| column.position);
        let before_and_after = positions.map(|at| (&old.vectors[at], &new.vectors[at]));
        let changed = rows_that_differ(before_and_after, old.rows);
        let rows = if changed.len() == old.rows {
            new
        } else {
            new.take(&changed)
        };
        let mut updated = UpdatedRows { changed, rows };
        self.set_update_timestamps(&mut updated.rows, assigned)?;
        if let Some(passing) = self.complete(&mut updated.rows, &row_number)? {
            updated.keep(&passing);
        }
        Ok(updated)
    }

    /// Sets each `ON UPDATE CURRENT_TIMESTAMP` column that the statement does not assign itself.
    fn set_update_timestamps(&self, rows: &mut Batch, assigned: &[AssignedColumn]) -> Result<()> {
        for (position, column) in self.table.schema.columns.iter().enumerate() {
            if column.on_update_current_timestamp
                && assigned.iter().all(|set| set.position != position)
            {
                // Cut the time to the column's precision, so that storing it does not round it up.
                let unit = 10_i64.pow(u32::from(MICROSECOND_DIGITS - column.ty.scale()));
                let micros = (self.now + self.zone) / unit * unit;
                let local_time = Value::int(temporal::instant_from_epoch_micros(micros));
                let now = Expr::literal(local_time, Type::DateTime(MICROSECOND_DIGITS));
                rows.vectors[position] = self.compute(position, &now, rows)?;
            }
        }
        Ok(())
    }
}
