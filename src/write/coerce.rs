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
        let exceeding_rows = rows_in_mask(&exceeded);
        if exceeding_rows.is_empty() {
            continue;
        }
        let kind = ConversionErrorKind::OutOfRange;
        add_bad_rows(&mut problem, kind, &exceeding_rows, values, from, column.ty)?;

        let mut clamped = VectorBuilder::new(family, stored.len());
        for (row, is_exceeded) in exceeded.iter().enumerate() {
            clamped.push_from(if is_exceeded { &bounds } else { &stored }, row);
        }
        stored = clamped.finish();
    }
    Ok((stored, problem))
}

/// Adds some `rows` of `values`, in rising order, to the `problem` of converting `values` from one
/// type to another. A row that the conversion has already counted is not counted again.
fn add_bad_rows(
    problem: &mut Option<ConversionError>,
    kind: ConversionErrorKind,
    rows: &[u32],
    values: &Vector,
    from: Type,
    to: Type,
) -> Result<()> {
    let (_, counted) = convert(&values.take(rows), from, to, CastMode::Store)?;
    let earlier_count = problem.map_or(0, |problem| problem.count);
    let count = earlier_count + rows.len() - counted.map_or(0, |counted| counted.count);

    // The error names the first bad row.
    let row = rows[0] as usize;
    *problem = Some(match *problem {
        Some(earlier) if earlier.row <= row => ConversionError { count, ..earlier },
        _ => ConversionError { row, kind, count },
    });
    Ok(())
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
    /// Replaces each refused value in `stored` with the zero date, and adds it to `problem`. Both
    /// came of converting `values` from the type `from` to the type `to`.
    pub fn apply(
        self,
        stored: Vector,
        problem: &mut Option<ConversionError>,
        values: &Vector,
        from: Type,
        to: Type,
    ) -> Result<Vector> {
        if !self.zero && !self.partly_zero {
            return Ok(stored);
        }

        let day = temporal::units_per_day(to);
        let dates = stored.clamped_i64s();
        let is_refused =
            |row: usize| self.refuses(dates[row].div_euclid(day)) && !stored.is_null(row);
        let refused_rows: Vec<u32> = (0..stored.len() as u32)
            .filter(|&row| is_refused(row as usize))
            .collect();
        if refused_rows.is_empty() {
            return Ok(stored);
        }
        let kind = ConversionErrorKind::BadTemporal;
        add_bad_rows(problem, kind, &refused_rows, values, from, to)?;

        let mut dates = dates.into_owned();
        for row in refused_rows {
            dates[row as usize] = temporal::ZERO_DATE * day;
        }
        Ok(Vector::from_i64s(dates).with_nulls(stored.nulls.as_ref()))
    }

    fn refuses(self, date: i64) -> bool {
        (self.zero && date == temporal::ZERO_DATE)
            || (self.partly_zero && temporal::is_partly_zero(date))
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
