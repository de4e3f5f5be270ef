//! Converts values to a column's stored form, and words the errors for values that do not fit.
//!
//! Nothing here decides whether a bad value fails the statement. [`RowMaker`](super::RowMaker) does
//! that, by the SQL mode.

use crate::catalog::TableColumn;
use crate::error::{Error, Result, bail, error};
use crate::expr::{
    CastMode, Comparison, ConversionError, ConversionErrorKind, compare_vectors, convert,
};
use crate::types::{Collation, Family, Type, Value, number, temporal};
use crate::vector::{Vector, VectorBuilder, rows_in_mask};

/// The most characters of a bad value that its error quotes.
const QUOTED_CHARACTERS: usize = 64;

/// Returns MySQL's implicit default for a type: what a NOT NULL column holds when it has no default
/// and is given no usable value.
pub fn implicit_default(ty: Type) -> Value {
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

/// Converts `values` of type `from` to the column's type, and clamps them to the column's declared
/// bounds. Also returns one value's conversion error, if any value did not fit.
pub fn fit_to_column(
    values: &Vector,
    from: Type,
    column: &TableColumn,
) -> Result<(Vector, Option<ConversionError>)> {
    let (mut stored, mut problem) = convert(values, from, column.ty, CastMode::Store)?;
    let family = column.ty.family();

    for RangeBound {
        exceeded_when,
        value,
    } in declared_bounds(column)
    {
        let bounds = Vector::constant(&value, family, stored.len());
        let exceeded =
            compare_vectors(exceeded_when, &stored, &bounds, Collation::Binary).true_mask();
        let Some(row) = exceeded.set_indices().next() else {
            continue;
        };
        let error = problem.get_or_insert(ConversionError {
            row,
            kind: ConversionErrorKind::OutOfRange,
            count: 0,
        });

        // A value that the conversion has already counted is not counted again.
        let out_of_range = values.take(&rows_in_mask(&exceeded));
        let (_, counted) = convert(&out_of_range, from, column.ty, CastMode::Store)?;
        error.count += out_of_range.len() - counted.map_or(0, |counted| counted.count);

        let mut clamped = VectorBuilder::new(family, stored.len());
        for (row, is_exceeded) in exceeded.iter().enumerate() {
            clamped.push_from(if is_exceeded { &bounds } else { &stored }, row);
        }
        stored = clamped.finish();
    }
    Ok((stored, problem))
}

/// Fails, in every SQL mode, if `column` is spatial and a value is not a geometry that it admits.
pub fn check_geometries(
    values: &Vector,
    column: &TableColumn,
    locate: &dyn Fn(usize) -> String,
) -> Result<()> {
    let Some(spatial) = column.spatial else {
        return Ok(());
    };
    for row in 0..values.len() {
        if !values.is_null(row) && !spatial.admits(values.bytes(row)) {
            let srid = spatial.srid.map(|srid| format!(" with SRID {srid}"));
            bail!(
                BadGeometry,
                "The value for column '{}' at {} is not a {}{}",
                column.name,
                locate(row),
                spatial.name(),
                srid.unwrap_or_default()
            );
        }
    }
    Ok(())
}

/// The dates that the SQL mode refuses to make from text or from a number.
#[derive(Clone, Copy, Default)]
pub struct RefusedDates {
    pub zero: bool,
    pub partly_zero: bool,
}

impl RefusedDates {
    /// Replaces each refused value in `stored`, which has the type `ty`, with the zero date, and adds
    /// it to `problem`.
    pub fn apply(self, stored: Vector, ty: Type, problem: &mut Option<ConversionError>) -> Vector {
        let units_per_day = if ty == Type::Date { 1 } else { temporal::DAY };
        let values = stored.clamped_i64s();
        let is_refused = |&row: &usize| {
            let date = if ty == Type::Date {
                values[row]
            } else {
                values[row].div_euclid(temporal::DAY)
            };
            let is_refused_date = (self.zero && date == temporal::ZERO_DATE)
                || (self.partly_zero && temporal::is_partly_zero(date));
            is_refused_date && !stored.is_null(row)
        };
        let refused_rows: Vec<usize> = (0..stored.len()).filter(is_refused).collect();
        let Some(&row) = refused_rows.first() else {
            return stored;
        };

        // An invalid value has already become the zero date, and must not count twice.
        let error = problem.get_or_insert(ConversionError {
            row,
            kind: ConversionErrorKind::BadTemporal,
            count: 0,
        });
        error.row = error.row.min(row);
        let counted = if self.zero { 0 } else { error.count };
        error.count = error.count.max(counted + refused_rows.len());

        let mut values = values.into_owned();
        for row in refused_rows {
            values[row] = temporal::ZERO_DATE * units_per_day;
        }
        Vector::from_i64s(values).with_nulls(stored.nulls.as_ref())
    }
}

/// A bound on a column's values.
struct RangeBound {
    /// How a value that is out of range compares with `value`.
    exceeded_when: Comparison,
    value: Value,
}

/// Lists the bounds that a column has beyond those of its type.
fn declared_bounds(column: &TableColumn) -> Vec<RangeBound> {
    let mut bounds = Vec::new();

    // An integer's type knows whether it is UNSIGNED, but a decimal's or a float's does not.
    if column.unsigned && !column.ty.is_integer() {
        bounds.push(RangeBound {
            exceeded_when: Comparison::Lt,
            value: implicit_default(column.ty),
        });
    }

    // `DOUBLE(M,D)` holds M digits in all, so `DOUBLE(5,2)` goes from -999.99 to 999.99.
    if let Type::Float { single, scale } = column.ty
        && let Some(scale) = scale
        && let Some(digits) = column.width
    {
        let nines = "9".repeat(digits.into());
        let (mut max, _) = number::parse_float(format!("{nines}e-{scale}").as_bytes());
        if single {
            max = f64::from(max as f32);
        }
        bounds.push(RangeBound {
            exceeded_when: Comparison::Lt,
            value: Value::Float(-max),
        });
        bounds.push(RangeBound {
            exceeded_when: Comparison::Gt,
            value: Value::Float(max),
        });
    }
    bounds
}

/// Makes the error for a `value` that does not fit `column`. `location` is text such as "row 3".
pub fn bad_value_error(
    kind: ConversionErrorKind,
    column: &TableColumn,
    value: &str,
    location: &str,
) -> Error {
    let value: String = value.chars().take(QUOTED_CHARACTERS).collect();
    let ty = type_name(column.ty);
    let place = format!("for column '{}' at {location}", column.name);

    match kind {
        ConversionErrorKind::OutOfRange => {
            error!(OutOfRangeForColumn, "Out of range value {place}")
        }
        ConversionErrorKind::Truncated => error!(Truncated, "Data truncated {place}"),
        ConversionErrorKind::TooLong => error!(TooLong, "Data too long {place}"),
        ConversionErrorKind::NotANumber => {
            error!(
                WrongValueForColumn,
                "Incorrect {ty} value: '{value}' {place}"
            )
        }
        ConversionErrorKind::InvalidUtf8 => {
            error!(
                WrongValueForColumn,
                "Incorrect string value, not UTF-8, {place}"
            )
        }
        ConversionErrorKind::BadTemporal => {
            error!(WrongValue, "Incorrect {ty} value: '{value}' {place}")
        }
        ConversionErrorKind::BadJson => error!(InvalidJson, "Invalid JSON text {place}"),
    }
}

/// Names a type as the errors do, without its size: "integer", "decimal" or "datetime".
fn type_name(ty: Type) -> String {
    if ty.is_integer() {
        return "integer".into();
    }
    let full = ty.to_string();
    match full.split_once('(') {
        Some((name, _)) => name.into(),
        None => full,
    }
}

/// Returns `values` with `replacement(row)` in place of each NULL.
pub fn replace_nulls(values: &Vector, replacement: impl Fn(usize) -> Value) -> Vector {
    let mut filled = VectorBuilder::new(values.family(), values.len());
    for row in 0..values.len() {
        if values.is_null(row) {
            filled.push(&replacement(row));
        } else {
            filled.push_from(values, row);
        }
    }
    filled.finish()
}

/// Moves timestamps from the time zone `zone` to UTC, in which tables hold them. The zero date is
/// not a point in time, so it stays as it is.
pub fn timestamps_to_utc(local: &Vector, zone: i64) -> Vector {
    let to_utc = |&micros: &i64| {
        if micros == temporal::ZERO_DATETIME {
            micros
        } else {
            temporal::shift(micros, -zone)
        }
    };
    let utc = local.clamped_i64s().iter().map(to_utc).collect();
    Vector::from_i64s(utc).with_nulls(local.nulls.as_ref())
}
