//! Converts vectors from one SQL type to another.
//!
//! A conversion gives the nearest value that the target type holds, and reports the first value
//! that did not fit. The caller decides what that means: a query carries on, and a write in strict
//! mode fails.
//!
//! This file has the entry point, [`convert`], and its fast paths for whole vectors. The rules for
//! single values are in `to_number`, `to_temporal` and `to_string`, by target type.

mod to_number;
mod to_string;
mod to_temporal;

use crate::error::{Result, bail};
use crate::types::{CollationOrigin, Encoding, Family, Type, Value, number, temporal};
use crate::vector::{Data, Vector, VectorBuilder, simd_fold, simd_map};

/// Why a value is converted. MySQL's rules differ between these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CastMode {
    /// An operator or a function needs the type. Lengths and precisions are not enforced.
    Implicit,
    /// The user wrote `CAST(... AS ...)`.
    Explicit,
    /// The value goes into a table's column.
    Store,
}

/// The first value that did not fit the type that it was converted to.
#[derive(Clone, Copy, Debug)]
pub struct ConversionError {
    /// The value's row in the source vector.
    pub row: usize,
    pub kind: ConversionErrorKind,
    /// The number of values that did not fit, this one included.
    pub count: usize,
}

/// The ways in which a value can fail to fit. A strict write has a different error for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConversionErrorKind {
    /// A number is beyond the type's range.
    OutOfRange,
    /// Text is not wholly a number, or a value is not a member of its ENUM or SET.
    Truncated,
    /// Text for an exact type has no number at its start, or is not wholly one for a DECIMAL.
    NotANumber,
    /// The bytes for a character string are not UTF-8.
    InvalidUtf8,
    /// A value is not wholly a valid date or time.
    BadTemporal,
    /// A string or a BIT value is longer than the type allows.
    TooLong,
    /// Text is not a JSON document.
    BadJson,
}

impl ConversionErrorKind {
    /// Whether such a value fails a write in every SQL mode, and with IGNORE too.
    pub fn is_always_an_error(self) -> bool {
        matches!(self, Self::BadJson | Self::InvalidUtf8)
    }
}

/// Converts `source` from the type `from` to the type `to`. Returns the converted values, and the
/// first that did not fit. Only invalid JSON outside [`CastMode::Store`] makes the call itself
/// fail.
pub fn convert(
    source: &Vector,
    from: Type,
    to: Type,
    mode: CastMode,
) -> Result<(Vector, Option<ConversionError>)> {
    // NULLs need no rules. This also covers every source whose type is that of a bare NULL.
    if source.null_count() == source.len() {
        let nulls = Vector::constant(&Value::Null, to.family(), source.len());
        return Ok((nulls, None));
    }

    // Convert the whole vector at once if there is a fast path, and else row by row.
    let mut conversion = Conversion {
        source,
        from,
        to,
        mode,
        row: 0,
        first_error: None,
        last_bad_row: None,
    };
    if let Some(converted) = conversion.convert_whole_vector() {
        return Ok((converted, None));
    }
    let converted = conversion.convert_each_row();

    // Invalid JSON fails even a query. A write reports it, with the column's name.
    let error = conversion.first_error;
    if mode != CastMode::Store
        && error.is_some_and(|error| error.kind == ConversionErrorKind::BadJson)
    {
        bail!(InvalidJsonArgument, "Invalid JSON text in argument");
    }
    Ok((converted, error))
}

/// The conversion of one vector, with a cursor over its rows.
struct Conversion<'a> {
    source: &'a Vector,
    from: Type,
    to: Type,
    mode: CastMode,
    /// The current row, which the methods for single values read. Its value is not NULL.
    row: usize,
    first_error: Option<ConversionError>,
    last_bad_row: Option<usize>,
}

impl Conversion<'_> {
    /// Handles the usual cases of a load or a mixed comparison, in which nothing is rounded or
    /// refused. Returns `None` if there is no fast path for the types, or if any value needs more.
    fn convert_whole_vector(&self) -> Option<Vector> {
        // These two are held as integers, but have rules of their own.
        if matches!(self.to, Type::Year | Type::Bit(_)) {
            return None;
        }

        // A hex literal is a number by its bytes, so it is not parsed like other text.
        let source = self.source;
        let from_text =
            matches!(self.from, Type::Text(text) if text.origin != CollationOrigin::HexLiteral);
        let values: Vec<i64> = match (self.from.encoding(), self.to.encoding()) {
            (_, Encoding::Scaled(scale)) if from_text => {
                parse_all(source, |text| number::parse_plain(text, scale))?
            }
            (_, Encoding::Date) if from_text => parse_all(source, temporal::parse_plain_date)?,
            (Encoding::Scaled(from_scale), Encoding::Scaled(to_scale))
                if from_scale == to_scale =>
            {
                return self.if_in_range(source.clone());
            }
            (Encoding::Scaled(from_scale), Encoding::Scaled(to_scale)) => {
                let added_digits = to_scale.checked_sub(from_scale)?;
                multiply_all(source, 10_i64.checked_pow(added_digits.into())?)?
            }
            // A TIMESTAMP must look at each date, since it refuses one that is partly zero.
            (Encoding::Date, Encoding::Instant) if matches!(self.to, Type::DateTime(_)) => {
                multiply_all(source, temporal::DAY)?
            }
            (Encoding::Instant, Encoding::Date) => {
                simd_map(&source.i64s()?, |instant| instant.div_euclid(temporal::DAY))
            }
            (Encoding::Instant, Encoding::Instant)
                if matches!(self.to, Type::DateTime(_)) && self.needs_no_rounding() =>
            {
                return self.if_in_range(source.clone());
            }
            (Encoding::Instant, Encoding::Duration) if self.needs_no_rounding() => {
                simd_map(&source.i64s()?, |instant| instant.rem_euclid(temporal::DAY))
            }
            (Encoding::Float, Encoding::Float) if self.to == Type::DOUBLE => {
                return Some(source.clone());
            }
            (Encoding::Date, Encoding::Date) => return Some(source.clone()),
            (Encoding::Scaled(scale), Encoding::Float) if self.to == Type::DOUBLE => {
                let floats = number::decimals_to_floats(&source.i64s()?, scale);
                return Some(Vector::new(Data::F64(floats.into()), source.nulls.clone()));
            }
            (Encoding::Collated(_), Encoding::Collated(_)) if self.all_strings_fit() => {
                return Some(source.clone());
            }
            _ => return None,
        };

        self.if_in_range(Vector::new(Data::I64(values.into()), source.nulls.clone()))
    }

    /// Passes on exact values, unless one is beyond the target's range. That must be clamped and
    /// reported, one row at a time.
    fn if_in_range(&self, converted: Vector) -> Option<Vector> {
        let is_wide = matches!(converted.data, Data::I128(_) | Data::I256(_));
        let is_in_range = |range| self.mode == CastMode::Implicit || converted.lies_within(range);
        (!is_wide && self.to.range().is_none_or(is_in_range)).then_some(converted)
    }

    /// Whether no time of the source has more fractional digits than the target keeps.
    fn needs_no_rounding(&self) -> bool {
        let Some(times) = self.source.i64s() else {
            return false;
        };
        match self.to.scale() {
            0 => times.iter().all(|time| time % temporal::SECOND == 0),
            to_number::MICROSECOND_DIGITS => true,
            digits => times
                .iter()
                .all(|&time| temporal::round(time, digits) == time),
        }
    }

    /// Converts any vector by the rules for single values.
    fn convert_each_row(&mut self) -> Vector {
        let family = self.to.family();
        let mut results = VectorBuilder::new(family, self.source.len());
        let mut text = Vec::new();

        for row in 0..self.source.len() {
            if self.source.is_null(row) {
                results.push_null();
                continue;
            }
            self.row = row;
            match family {
                Family::Exact if self.to.is_temporal() => match self.convert_to_temporal() {
                    Some(value) => results.push_int(value),
                    None => results.push_null(),
                },
                Family::Exact => results.push_exact(self.convert_to_exact()),
                Family::Float => results.push_float(self.convert_to_float()),
                Family::Bytes => {
                    text.clear();
                    self.convert_to_string(&mut text);
                    results.push_bytes(&text);
                }
            }
        }
        results.finish()
    }

    /// Notes that the current value does not fit.
    fn report(&mut self, kind: ConversionErrorKind) {
        let row = self.row;
        let error = self.first_error.get_or_insert(ConversionError {
            row,
            kind,
            count: 0,
        });

        // A fault that a write may let through must not hide one that it may not.
        if kind.is_always_an_error() && !error.kind.is_always_an_error() {
            error.row = row;
            error.kind = kind;
        }

        // A value may have two faults, and counts once.
        if self.last_bad_row.replace(row) != Some(row) {
            error.count += 1;
        }
    }

    /// Returns the current value of a string source.
    fn source_bytes(&self) -> &[u8] {
        self.source.bytes(self.row)
    }

    /// Returns the low 64 bits of the current value of an exact source. That is the whole of a
    /// date, a time, a YEAR or a BIT.
    fn source_i64(&self) -> i64 {
        self.source.exact(self.row).as_i128() as i64
    }

    /// Returns the current value if the source is floating point, and `None` for any other source.
    fn source_float(&self) -> Option<f64> {
        match &self.source.data {
            Data::F64(values) => Some(values[self.row]),
            _ => None,
        }
    }

    /// Returns the current value of a string source, as text to read a number or a date from. A
    /// JSON string loses its quotes.
    fn text_to_parse(&self) -> &[u8] {
        match (self.from, self.source_bytes()) {
            (Type::Json, [b'"', inner @ .., b'"']) => inner,
            (_, text) => text,
        }
    }
}

/// Parses every string, with 0 in place of a NULL. Returns `None` if `parse` refuses any.
fn parse_all(strings: &Vector, parse: impl Fn(&[u8]) -> Option<i64>) -> Option<Vec<i64>> {
    let mut values = vec![0; strings.len()];
    for (row, value) in values.iter_mut().enumerate() {
        if !strings.is_null(row) {
            *value = parse(strings.bytes(row))?;
        }
    }
    Some(values)
}

/// Multiplies every value by `factor`. Returns `None` unless all of that fits 64 bits.
fn multiply_all(values: &Vector, factor: i64) -> Option<Vec<i64>> {
    let values = values.i64s()?;
    let greatest = simd_fold(&values, 0, |greatest, value| {
        value.unsigned_abs().max(greatest)
    });
    factor.checked_mul(greatest.try_into().ok()?)?;
    Some(simd_map(&values, |value| value.wrapping_mul(factor)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_vector_converts_as_its_rows_do() {
        let day = temporal::pack_date(2024, 2, 29) * temporal::DAY;
        let numbers = [0, -1, 7, 12_345, -99_999, 1 << 40, (1 << 53) + 1, i64::MIN].map(Value::int);
        let instants = [
            day,
            day + temporal::DAY - 1,
            day + 500_000,
            temporal::ZERO_DATETIME,
        ];
        let instants = instants.map(Value::int);
        let floats = [0.5, -1e300].map(Value::Float);
        let sources = [
            (Type::BIGINT, &numbers[..]),
            (Type::decimal(20, 2), &numbers),
            (Type::DateTime(6), &instants),
            (Type::DOUBLE, &floats),
        ];
        let targets = [
            Type::BOOL,
            Type::UNSIGNED,
            Type::decimal(3, 2),
            Type::decimal(20, 4),
            Type::DOUBLE,
            Type::Date,
            Type::DateTime(0),
            Type::DateTime(3),
            Type::Time(0),
            Type::Time(6),
        ];

        let mut compared = 0;
        let modes = [CastMode::Explicit, CastMode::Store];
        for ((from, values), to, mode) in itertools::iproduct!(sources, targets, modes) {
            for value in values {
                let source = Vector::from_values(from.family(), [value, &Value::Null]);
                let mut conversion = Conversion {
                    source: &source,
                    from,
                    to,
                    mode,
                    row: 0,
                    first_error: None,
                    last_bad_row: None,
                };
                let Some(whole) = conversion.convert_whole_vector() else {
                    continue;
                };
                let by_rows = conversion.convert_each_row();
                assert_eq!(
                    whole.value(0),
                    by_rows.value(0),
                    "{value:?} from {from} to {to}"
                );
                assert!(whole.is_null(1) && conversion.first_error.is_none());
                compared += 1;
            }
        }
        assert!(compared > 100);
    }
}
