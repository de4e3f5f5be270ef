//! Makes rows fit a table: conversion, defaults, AUTO_INCREMENT, generated columns and checks.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::binder::RowScope;
use crate::catalog::{Column, Table};
use crate::error::{Error, Result, bail, error};
use crate::expr::{CastMode, Comparison, Expr, Flaw, FlawKind, compare_vectors, convert, evaluate};
use crate::session::run::{MAX_WARNINGS, Run};
use crate::types::{Collation, Family, Type, Value, number, temporal};
use crate::vector::{Batch, Builder, Vector, set_rows};

/// Says where a row came from, for an error: "row 3", or a file's line.
pub type Place<'a> = &'a dyn Fn(usize) -> String;

/// A column's new values and their type; `None` is DEFAULT.
pub type Assigned = (usize, Option<(Vector, Type)>);

pub struct RowMaker {
    pub table: Arc<Table>,
    pub scope: RowScope,
    /// For each column, its default or the expression that generates it.
    values: Vec<Option<Expr>>,
    checks: Vec<Expr>,
    /// A value that does not fit is an error. Otherwise it is bent, with a warning.
    strict: bool,
    pub ignore: bool,
    zero_is_a_value: bool,
    zone: i64,
    now: i64,
    pub warnings: Mutex<Vec<Error>>,
}

/// What a NOT NULL column holds when it is given nothing.
pub fn zero(ty: Type) -> Value {
    match (ty, ty.family()) {
        (Type::Date, _) => Value::int(temporal::ZERO_DATE),
        (Type::DateTime(_) | Type::Timestamp(_), _) => Value::int(temporal::ZERO_DATETIME),
        (Type::Enum(members), _) => Value::text(&members.names[0]),
        (Type::Json, _) => Value::text("null"),
        (_, Family::Exact) => Value::int(0),
        (_, Family::Float) => Value::Float(0.0),
        (_, Family::Bytes) => Value::text(""),
    }
}

/// The limits that a column has beyond its type's: UNSIGNED, and the M of `DOUBLE(M,D)`.
fn declared_limits(column: &Column) -> Vec<(Comparison, Value)> {
    let mut limits = Vec::new();
    if column.unsigned && !column.ty.is_integer() {
        limits.push((Comparison::Lt, zero(column.ty)));
    }
    if let (
        Type::Float {
            single,
            scale: Some(scale),
        },
        Some(width),
    ) = (column.ty, column.width)
    {
        let nines = "9".repeat(width.into());
        let most = number::parse_float(format!("{nines}e-{scale}").as_bytes()).0;
        let most = if single { f64::from(most as f32) } else { most };
        limits.extend([
            (Comparison::Lt, Value::Float(-most)),
            (Comparison::Gt, Value::Float(most)),
        ]);
    }
    limits
}

fn flaw_error(kind: FlawKind, column: &Column, value: &str, place: &str) -> Error {
    let (name, value): (_, String) = (&column.name, value.chars().take(64).collect());
    let of_type = column.ty.to_string();
    let of_type = if column.ty.is_integer() {
        "integer"
    } else {
        of_type.split('(').next().unwrap_or_default()
    };
    match kind {
        FlawKind::OutOfRange => {
            error!(
                OutOfRangeForColumn,
                "Out of range value for column '{name}' at {place}"
            )
        }
        FlawKind::Truncated => error!(Truncated, "Data truncated for column '{name}' at {place}"),
        FlawKind::TooLong => error!(TooLong, "Data too long for column '{name}' at {place}"),
        FlawKind::NotANumber => {
            error!(
                WrongValueForColumn,
                "Incorrect {of_type} value: '{value}' for column '{name}' at {place}"
            )
        }
        FlawKind::NotText => {
            error!(
                WrongValueForColumn,
                "Incorrect string value, not UTF-8, for column '{name}' at {place}"
            )
        }
        FlawKind::BadTemporal => {
            error!(
                WrongValue,
                "Incorrect {of_type} value: '{value}' for column '{name}' at {place}"
            )
        }
        FlawKind::BadJson => error!(
            InvalidJson,
            "Invalid JSON text for column '{name}' at {place}"
        ),
    }
}

/// `values`, with `other` in place of each NULL.
fn or_else(values: &Vector, mut other: impl FnMut(usize) -> Value) -> Vector {
    let mut filled = Builder::new(values.family(), values.len());
    (0..values.len()).for_each(|row| {
        if values.is_null(row) {
            filled.push(&other(row))
        } else {
            filled.push_from(values, row)
        }
    });
    filled.finish()
}

impl RowMaker {
    pub fn new(run: &Run, table: Arc<Table>, ignore: bool) -> Result<Self> {
        let (schema, zone, has_mode) = (&table.schema, run.environment.zone, |mode: &str| {
            run.session.variables.lists("sql_mode", mode)
        });
        let scope = RowScope::of(
            &schema.name,
            schema
                .columns
                .iter()
                .map(|column| (column.name.as_str(), column.ty)),
            zone,
        );
        let mut binder = crate::binder::Binder::new(run, "");
        let texts = schema.columns.iter().map(|column| {
            column
                .generated
                .as_ref()
                .map(|(text, _)| text)
                .or(column.default.as_ref())
        });
        let values = texts
            .map(|text| {
                text.map(|text| binder.bind_stored_expression(text, &scope))
                    .transpose()
            })
            .collect::<Result<_>>()?;
        let checks = schema.checks.iter().map(|check| {
            Ok(binder
                .bind_stored_expression(&check.condition, &scope)?
                .negated())
        });
        Ok(Self {
            checks: checks.collect::<Result<_>>()?,
            values,
            strict: !ignore
                && ["STRICT_ALL_TABLES", "STRICT_TRANS_TABLES", "TRADITIONAL"]
                    .into_iter()
                    .any(has_mode),
            ignore,
            zero_is_a_value: has_mode("NO_AUTO_VALUE_ON_ZERO"),
            zone,
            now: run.environment.now,
            warnings: Mutex::default(),
            scope,
            table,
        })
    }

    /// Fails, or only warns if `excused`.
    pub fn object(&self, excused: bool, error: Error) -> Result<()> {
        if !excused {
            return Err(error);
        }
        let mut warnings = self.warnings.lock();
        if warnings.len() < MAX_WARNINGS {
            warnings.push(error);
        }
        Ok(())
    }

    /// Values of type `from`, as the column at `position` stores them.
    pub fn store(
        &self,
        position: usize,
        values: &Vector,
        from: Type,
        place: Place,
    ) -> Result<Vector> {
        let column = &self.table.schema.columns[position];
        let (mut stored, mut flaw) = convert(values, from, column.ty, CastMode::Store)?;
        for (beyond, limit) in declared_limits(column) {
            let limits = Vector::constant(&limit, column.ty.family(), stored.len());
            let outside = compare_vectors(beyond, &stored, &limits, Collation::Binary).truth();
            if let Some(row) = outside.set_indices().next() {
                flaw = flaw.or(Some(Flaw {
                    row,
                    kind: FlawKind::OutOfRange,
                }));
                let mut clamped = Builder::new(column.ty.family(), stored.len());
                for (row, outside) in outside.iter().enumerate() {
                    clamped.push_from(if outside { &limits } else { &stored }, row);
                }
                stored = clamped.finish();
            }
        }
        if let Some(Flaw { row, kind }) = flaw {
            let error = flaw_error(kind, column, &values.value(row).display(from), &place(row));
            self.object(
                !self.strict && !matches!(kind, FlawKind::BadJson | FlawKind::NotText),
                error,
            )?;
            stored = or_else(&stored, |row| {
                if values.is_null(row) {
                    Value::Null
                } else {
                    zero(column.ty)
                }
            });
        }
        if let Type::Timestamp(_) = column.ty {
            let utc = stored
                .clamped()
                .iter()
                .map(|&local| {
                    if local == temporal::ZERO_DATETIME {
                        local
                    } else {
                        local - self.zone
                    }
                })
                .collect();
            stored = Vector::from_i64s(utc).with_nulls(stored.nulls.as_ref());
        }
        Ok(stored)
    }

    fn computed(&self, position: usize, value: &Expr, rows: &Batch) -> Result<Vector> {
        self.store(position, &evaluate(value, rows)?, value.ty, &|row| {
            format!("row {}", row + 1)
        })
    }

    /// A generated column's is NULL until the row is whole.
    pub fn default(&self, position: usize, rows: usize) -> Result<Vector> {
        let column = &self.table.schema.columns[position];
        let value = match &self.values[position] {
            Some(value) if column.generated.is_none() => {
                return self.computed(
                    position,
                    value,
                    &Batch {
                        rows,
                        ..Batch::default()
                    },
                );
            }
            None if !column.nullable && !column.auto_increment => {
                let excused = !self.strict || matches!(column.ty, Type::Enum(_));
                self.object(
                    excused,
                    error!(
                        NoDefault,
                        "Field '{}' doesn't have a default value", column.name
                    ),
                )?;
                zero(column.ty)
            }
            _ => Value::Null,
        };
        Ok(Vector::constant(&value, column.ty.family(), rows))
    }

    pub fn check_writable(&self, position: usize) -> Result<()> {
        let (schema, column) = (&self.table.schema, &self.table.schema.columns[position]);
        if column.generated.is_some() {
            bail!(
                GeneratedColumnWritten,
                "The value specified for generated column '{}' in table '{}' is not allowed.",
                column.name,
                schema.name
            );
        }
        Ok(())
    }

    /// Numbers the rows that have no number, and gives the first that it gave out.
    pub fn number(&self, rows: &mut Batch, next: &mut u64) -> Result<Option<u64>> {
        let Some(position) = self
            .table
            .schema
            .columns
            .iter()
            .position(|column| column.auto_increment)
        else {
            return Ok(None);
        };
        let (given, ty, mut first) = (
            &rows.vectors[position],
            self.table.schema.columns[position].ty,
            None,
        );
        let each = (0..rows.rows).map(|row| {
            let mut value = if given.is_null(row) {
                0
            } else {
                given.exact(row).as_i128()
            };
            if given.is_null(row) || (value == 0 && !self.zero_is_a_value) {
                value = (*next).into();
                first.get_or_insert(*next);
            }
            *next = (*next).max(u64::try_from(value).unwrap_or(0).saturating_add(1));
            value
        });
        let numbers: Vec<i128> = each.collect();
        if numbers.iter().max().copied() > ty.range().map(|(_, greatest)| greatest) {
            bail!(
                AutoIncrementSpent,
                "Failed to read auto-increment value from storage engine: the column is full"
            );
        }
        rows.vectors[position] = Vector::from_i128s(numbers);
        Ok(first)
    }

    /// Generates columns and applies the constraints. Under IGNORE it gives the rows that pass, if not all do.
    pub fn finish(&self, rows: &mut Batch, place: Place) -> Result<Option<Vec<u32>>> {
        let schema = &self.table.schema;
        for (position, column) in schema.columns.iter().enumerate() {
            if let (Some(value), Some(_)) = (&self.values[position], &column.generated) {
                rows.vectors[position] = self.computed(position, value, rows)?;
            }
            let values = &rows.vectors[position];
            if let Some(row) = values
                .nulls
                .as_ref()
                .filter(|_| !column.nullable)
                .and_then(|nulls| nulls.iter().position(|valid| !valid))
            {
                self.object(
                    self.ignore,
                    error!(
                        BadNull,
                        "Column '{}' cannot be null at {}",
                        column.name,
                        place(row)
                    ),
                )?;
                rows.vectors[position] = or_else(values, |_| zero(column.ty));
            }
        }
        let mut passing = None;
        for (check, broken) in schema.checks.iter().zip(&self.checks) {
            let broken = evaluate(broken, rows)?.truth();
            if let Some(row) = broken.set_indices().next() {
                self.object(
                    self.ignore,
                    error!(
                        CheckViolated,
                        "Check constraint '{}' is violated at {}",
                        check.name,
                        place(row)
                    ),
                )?;
                passing = Some(passing.map_or(!&broken, |passing| &passing & &!&broken));
            }
        }
        Ok(passing.as_ref().map(set_rows))
    }

    /// The places among `old` of the rows that the assignments change, and their new form.
    pub fn updated(&self, old: &Batch, assigned: &[Assigned]) -> Result<(Vec<u32>, Batch)> {
        let (mut new, place) = (old.clone(), |row: usize| format!("row {}", row + 1));
        let mut same = arrow::buffer::BooleanBuffer::new_set(old.rows);
        for (position, value) in assigned {
            new.vectors[*position] = match value {
                Some((values, ty)) => self
                    .check_writable(*position)
                    .and_then(|()| self.store(*position, values, *ty, &place))?,
                None if self.table.schema.columns[*position].generated.is_some() => continue,
                None => self.default(*position, old.rows)?,
            };
        }
        for (position, _) in assigned {
            same = &same
                & &compare_vectors(
                    Comparison::NullSafeEq,
                    &old.vectors[*position],
                    &new.vectors[*position],
                    Collation::Binary,
                )
                .truth();
        }
        let changed = set_rows(&!&same);
        let mut new = new.take(&changed);
        for (position, column) in self.table.schema.columns.iter().enumerate() {
            if column.touched_on_update && assigned.iter().all(|(own, _)| *own != position) {
                let step = 10_i64.pow(6 - u32::from(column.ty.scale()));
                let now = Expr::literal(
                    Value::int((self.now + self.zone) / step * step),
                    Type::DateTime(6),
                );
                new.vectors[position] = self.computed(position, &now, &new)?;
            }
        }
        Ok(match self.finish(&mut new, &place)? {
            Some(passing) => (
                passing.iter().map(|&at| changed[at as usize]).collect(),
                new.take(&passing),
            ),
            None => (changed, new),
        })
    }
}
