//! Converts vectors to Arrow arrays, for the library's results and for Parquet files.
//!
//! Each SQL type has one Arrow type, however narrowly a vector happens to hold its values.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, Float32Array, Float64Array, PrimitiveArray, StringViewArray,
    new_null_array,
};
use arrow::datatypes::{
    ArrowPrimitiveType, DECIMAL128_MAX_PRECISION, DataType, Date32Type, Decimal128Type,
    Decimal256Type, DurationMicrosecondType, Int8Type, Int16Type, Int32Type, Int64Type, TimeUnit,
    TimestampMicrosecondType, UInt8Type, UInt16Type, UInt32Type, UInt64Type, i256,
};

use crate::error::{Error, Result, error};
use crate::types::{Collation, Type, number, temporal};
use crate::vector::Vector;

/// The Arrow type for a SQL type. A TIME is a duration, since it may be negative or longer than a
/// day.
pub fn arrow_type(ty: Type) -> DataType {
    use DataType::*;
    match ty {
        Type::Null => Null,
        Type::Int { bytes, unsigned } => match (bytes, unsigned) {
            (1, false) => Int8,
            (2, false) => Int16,
            (3 | 4, false) => Int32,
            (_, false) => Int64,
            (1, true) => UInt8,
            (2, true) => UInt16,
            (3 | 4, true) => UInt32,
            (_, true) => UInt64,
        },
        Type::Year => UInt16,
        Type::Bit(_) => UInt64,
        Type::Decimal {
            precision, scale, ..
        } => match precision {
            ..=DECIMAL128_MAX_PRECISION => Decimal128(precision, scale as i8),
            _ => Decimal256(precision, scale as i8),
        },
        Type::Float { single: true, .. } => Float32,
        Type::Float { .. } => Float64,
        Type::Date => Date32,
        Type::DateTime(_) | Type::Timestamp(_) => Timestamp(TimeUnit::Microsecond, None),
        Type::Time(_) => Duration(TimeUnit::Microsecond),
        Type::Text(text) if text.collation == Collation::Binary => BinaryView,
        Type::Text(_) | Type::Enum(_) | Type::Set(_) | Type::Json => Utf8View,
    }
}

/// Converts `vector` to an array of the [`arrow_type`] of `ty`. A value that the array cannot hold
/// is an error.
pub fn to_arrow(vector: &Vector, ty: Type) -> Result<ArrayRef> {
    use DataType::*;

    // With no values to convert, it does not matter which family the vector is of.
    let data_type = arrow_type(ty);
    if ty == Type::Null || vector.null_count() == vector.len() {
        return Ok(new_null_array(&data_type, vector.len()));
    }

    // `None` stands for a value that is out of range.
    let array: Option<ArrayRef> = match data_type {
        Int8 => integers::<Int8Type>(vector),
        Int16 => integers::<Int16Type>(vector),
        Int32 => integers::<Int32Type>(vector),
        Int64 => integers::<Int64Type>(vector),
        UInt8 => integers::<UInt8Type>(vector),
        UInt16 => integers::<UInt16Type>(vector),
        UInt32 => integers::<UInt32Type>(vector),
        UInt64 => integers::<UInt64Type>(vector),
        Date32 => Some(dates::<Date32Type>(vector, ty, |date| {
            temporal::day_number(date)?.try_into().ok()
        })?),
        Timestamp(..) => Some(dates::<TimestampMicrosecondType>(
            vector,
            ty,
            temporal::epoch_micros,
        )?),
        Duration(_) => integers::<DurationMicrosecondType>(vector),
        Decimal128(precision, _) => {
            decimals::<Decimal128Type>(vector, ty, precision, i256::as_i128)
        }
        Decimal256(precision, _) => {
            decimals::<Decimal256Type>(vector, ty, precision, |value| value)
        }
        Float32 => Some(singles(vector)),
        Float64 => Some(doubles(vector)),
        BinaryView | Utf8View => Some(strings(vector, &data_type)?),
        other => unreachable!("no SQL type has the Arrow type {other}"),
    };
    array.ok_or_else(|| error!(OutOfRangeForColumn, "Out of range value for type {ty}"))
}

/// Builds an array with `vector`'s NULLs from the value that `convert` gives for each row. Returns
/// `None` if it gives none for a row that is not NULL.
fn primitive_array<T: ArrowPrimitiveType>(
    vector: &Vector,
    convert: impl Fn(usize) -> Option<T::Native>,
) -> Option<PrimitiveArray<T>> {
    let mut values = Vec::with_capacity(vector.len());
    for row in 0..vector.len() {
        values.push(match convert(row) {
            Some(value) => value,
            // What lies under a NULL is arbitrary, and may well be out of range.
            None if vector.is_null(row) => T::Native::default(),
            None => return None,
        });
    }
    Some(PrimitiveArray::new(values.into(), vector.nulls.clone()))
}

fn integers<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(vector: &Vector) -> Option<ArrayRef> {
    let array = match vector.i64s() {
        Some(values) => primitive_array::<T>(vector, |row| i128::from(values[row]).try_into().ok()),
        None => primitive_array::<T>(vector, |row| vector.exact(row).to_i128()?.try_into().ok()),
    };
    Some(Arc::new(array?))
}

/// Converts dates or instants to Arrow's counts since 1970, which have no room for a partly zero date.
fn dates<T: ArrowPrimitiveType>(
    vector: &Vector,
    ty: Type,
    count: impl Fn(i64) -> Option<T::Native>,
) -> Result<ArrayRef> {
    let values = vector.clamped_i64s();
    match primitive_array::<T>(vector, |row| count(values[row])) {
        Some(array) => Ok(Arc::new(array)),
        None => Err(error!(
            OutOfRangeForColumn,
            "Arrow and Parquet cannot hold a {ty} with a zero month or day"
        )),
    }
}

/// Converts decimals, using `narrow` to cut a value that fits `precision` to the array's width.
/// The hidden digits of a quotient are rounded away, as they are when it is printed.
fn decimals<T: ArrowPrimitiveType>(
    vector: &Vector,
    ty: Type,
    precision: u8,
    narrow: impl Fn(i256) -> T::Native,
) -> Option<ArrayRef> {
    let limit = number::power_of_ten(precision.into())?;
    let stored_scale = ty.stored_scale();
    let scale = ty.scale();
    let array = primitive_array::<T>(vector, |row| {
        let mut value = vector.exact(row);
        if stored_scale != scale {
            value = number::rescale(value, stored_scale, scale)?;
        }
        (value.checked_abs()? < limit).then(|| narrow(value))
    });
    Some(Arc::new(array?.with_data_type(arrow_type(ty))))
}

fn singles(vector: &Vector) -> ArrayRef {
    let values = vector.floats().iter().map(|&value| value as f32);
    Arc::new(Float32Array::new(values.collect(), vector.nulls.clone()))
}

fn doubles(vector: &Vector) -> ArrayRef {
    let values = vector.floats().to_vec();
    Arc::new(Float64Array::new(values.into(), vector.nulls.clone()))
}

/// Converts strings to a `BinaryView` or `Utf8View` array that shares their bytes.
fn strings(vector: &Vector, data_type: &DataType) -> Result<ArrayRef> {
    let strings = vector
        .views()
        .ok_or_else(|| Error::internal("a string column holds no strings"))?;

    // Arrow validates even what lies under a NULL, so each NULL gets the empty string's view, 0.
    let view_or_empty = |(row, &view): (usize, &u128)| if vector.is_null(row) { 0 } else { view };
    let views = strings.views().iter().enumerate().map(view_or_empty);
    let buffers = strings.data_buffers().to_vec();
    let nulls = vector.nulls.clone();

    if *data_type == DataType::BinaryView {
        let array = BinaryViewArray::try_new(views.collect(), buffers, nulls)?;
        return Ok(Arc::new(array));
    }
    match StringViewArray::try_new(views.collect(), buffers, nulls) {
        Ok(array) => Ok(Arc::new(array)),
        Err(_) => Err(error!(
            WrongValueForColumn,
            "Incorrect string value: it is not UTF-8"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::from_arrow;
    use crate::types::Value;

    #[test]
    fn values_survive_the_round_trip() {
        let unsigned_mediumint = Type::Int {
            bytes: 3,
            unsigned: true,
        };
        let float = Type::Float {
            single: true,
            scale: None,
        };
        let wide = Value::Exact(number::power_of_ten(60).unwrap());
        let cases = [
            (unsigned_mediumint, Value::int(0xFF_FFFF)),
            (Type::UNSIGNED, Value::int(u64::MAX)),
            (Type::decimal(60, 5), wide),
            (
                Type::decimal_with_stored_scale(3, 4, 9),
                Value::int(666_666_666),
            ),
            (float, Value::Float(1.5)),
            (Type::Year, Value::int(2024)),
            (Type::DateTime(6), Value::int(-1)),
            (Type::Time(6), Value::int(-100_000_000_000_i64)),
            (Type::Json, Value::text("{\"longer than a view\": 1}")),
            (Type::BINARY, Value::text(b"\xFF")),
        ];

        for (ty, value) in cases {
            let vector = Vector::from_values(ty.family(), [&value, &Value::Null]);
            let array = to_arrow(&vector, ty).unwrap();
            assert_eq!(*array.data_type(), arrow_type(ty));

            let (back, back_type) = from_arrow(&array).unwrap();
            assert_eq!(back.value(0).display(back_type), value.display(ty));
            assert_eq!(back.value(1), Value::Null);
        }
    }

    #[test]
    fn a_column_of_only_nulls_converts_whatever_family_holds_it() {
        let types = [Type::Null, Type::BIGINT, Type::DOUBLE, Type::TEXT];
        for (ty, held_as) in itertools::iproduct!(types, types) {
            let vector = Vector::constant(&Value::Null, held_as.family(), 2);
            let (back, back_type) = from_arrow(&to_arrow(&vector, ty).unwrap()).unwrap();
            assert_eq!(back_type, ty);
            assert_eq!(back.family(), ty.family());
            assert_eq!(back.null_count(), 2);
        }
    }

    #[test]
    fn a_value_beyond_its_type_is_refused() {
        let error_code = |value, ty: Type| {
            let vector = Vector::constant(&value, ty.family(), 1);
            to_arrow(&vector, ty).unwrap_err().code()
        };
        assert_eq!(error_code(Value::int(128), Type::BOOL), 1264);
        assert_eq!(error_code(Value::int(1000), Type::decimal(2, 1)), 1264);
        assert_eq!(error_code(Value::text(b"\xFF"), Type::TEXT), 1366);
    }
}
