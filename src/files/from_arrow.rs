//! Converts Arrow arrays to vectors, sharing their buffers where the two layouts agree.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BinaryViewArray};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type,
    Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, TimeUnit, UInt64Type, i256,
};

use crate::error::{Error, Result, bail};
use crate::types::temporal::{DAY, SECOND, date_from_day_number, instant_from_epoch_micros};
use crate::types::{Family, MAX_PRECISION, MAX_SCALE, Type, Value};
use crate::vector::{Data, Vector};

/// Every decimal of up to this many digits fits in an `i64`.
const I64_DIGITS: u8 = 18;

const MICROS_PER_MILLI: i64 = 1000;
const NANOS_PER_MICRO: i64 = 1000;

/// The SQL type that holds the values of an Arrow type. A timestamp in any time zone becomes a
/// DATETIME in UTC.
pub(super) fn sql_type(data_type: &DataType) -> Result<Type> {
    use DataType::*;
    let integer = |unsigned| Type::Int {
        bytes: data_type.primitive_width().expect("integers have a width") as u8,
        unsigned,
    };

    Ok(match *data_type {
        Null => Type::Null,
        Boolean => Type::BOOL,
        Int8 | Int16 | Int32 | Int64 => integer(false),
        UInt8 | UInt16 | UInt32 | UInt64 => integer(true),
        Float16 | Float32 => Type::Float {
            single: true,
            scale: None,
        },
        Float64 => Type::DOUBLE,
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)
            if is_sql_decimal(precision, scale) =>
        {
            Type::decimal(precision - scale as u8, scale as u8)
        }
        Utf8 | LargeUtf8 | Utf8View => Type::TEXT,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::BINARY,
        Date32 | Date64 => Type::Date,
        Timestamp(unit, _) => Type::DateTime(fractional_digits(unit)),
        Time32(unit) | Time64(unit) | Duration(unit) => Type::Time(fractional_digits(unit)),
        Dictionary(_, ref value_type) => sql_type(value_type)?,
        _ => return Err(Error::unsupported(format!("values of type {data_type}"))),
    })
}

/// Whether SQL has a DECIMAL of this precision and scale. Arrow allows more, even negative scales.
fn is_sql_decimal(precision: u8, scale: i8) -> bool {
    let max_scale = MAX_SCALE.min(precision) as i8;
    precision <= MAX_PRECISION && (0..=max_scale).contains(&scale)
}

/// The digits of a second that are kept for a time in `unit`. SQL keeps no more than microseconds.
fn fractional_digits(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond | TimeUnit::Nanosecond => 6,
    }
}

/// Converts `array` to a vector, and returns it with its SQL type. A value that the type cannot
/// hold, such as NaN or a date after the year 9999, is an error.
pub fn from_arrow(array: &dyn Array) -> Result<(Vector, Type)> {
    let ty = sql_type(array.data_type())?;
    let vector = match array.data_type() {
        DataType::Null => Vector::constant(&Value::Null, ty.family(), array.len()),
        DataType::Dictionary(_, value_type) => return from_arrow(&cast(array, value_type)?),
        _ => Vector::new(to_data(array)?, array.nulls().cloned()),
    };
    check_range(&vector, ty)?;
    Ok((vector, ty))
}

fn check_range(vector: &Vector, ty: Type) -> Result<()> {
    if ty.family() == Family::Float {
        for (row, value) in vector.floats().iter().enumerate() {
            if !value.is_finite() && !vector.is_null(row) {
                bail!(
                    OutOfRangeForColumn,
                    "Out of range value {value} for type {ty}"
                );
            }
        }
    }
    if ty.is_temporal()
        && let Some(range) = ty.range()
        && !vector.lies_within(range)
    {
        bail!(OutOfRangeForColumn, "Out of range value for type {ty}");
    }
    Ok(())
}

/// The values of an array whose type [`sql_type`] accepts, without its NULLs.
fn to_data(array: &dyn Array) -> Result<Data> {
    use DataType::*;
    let cast_to = |data_type| to_data(&cast(array, &data_type)?);

    Ok(match array.data_type() {
        Boolean => Data::Bool(array.as_boolean().values().clone()),
        Int8 => Data::I8(buffer::<Int8Type>(array)),
        Int16 => Data::I16(buffer::<Int16Type>(array)),
        Int32 => Data::I32(buffer::<Int32Type>(array)),
        Int64 => Data::I64(buffer::<Int64Type>(array)),
        UInt8 | UInt16 | UInt32 => cast_to(Int64)?,
        UInt64 => from_u64s(&buffer::<UInt64Type>(array)),
        Float16 | Float32 => cast_to(Float64)?,
        Float64 => Data::F64(buffer::<Float64Type>(array)),
        Decimal32(..) => Data::I32(buffer::<Decimal32Type>(array)),
        Decimal64(..) => Data::I64(buffer::<Decimal64Type>(array)),
        Decimal128(precision, _) => from_decimal128s(&buffer::<Decimal128Type>(array), *precision),
        Decimal256(..) => from_decimal256s(buffer::<Decimal256Type>(array)),
        Date32 => map_i64s(array, date_from_day_number)?,
        Date64 => map_i64s(array, |millis| {
            date_from_day_number(millis.div_euclid(DAY / MICROS_PER_MILLI))
        })?,
        Timestamp(unit, _) => map_i64s(array, |count| {
            instant_from_epoch_micros(to_micros(count, *unit))
        })?,
        Time32(unit) | Time64(unit) | Duration(unit) => {
            map_i64s(array, |count| to_micros(count, *unit))?
        }
        Utf8 | LargeUtf8 => cast_to(Utf8View)?,
        Utf8View => from_views(array.as_string_view().clone().to_binary_view())?,
        BinaryView => from_views(array.as_binary_view().clone())?,
        // Only the other binary types are left.
        _ => cast_to(BinaryView)?,
    })
}

/// Converts a count of `unit` to microseconds. A product that saturates is beyond every temporal
/// type, so [`check_range`] refuses it.
fn to_micros(count: i64, unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => count.saturating_mul(SECOND),
        TimeUnit::Millisecond => count.saturating_mul(MICROS_PER_MILLI),
        TimeUnit::Microsecond => count,
        TimeUnit::Nanosecond => count.div_euclid(NANOS_PER_MICRO),
    }
}

/// The buffer of a primitive array, shared and not copied.
fn buffer<T: ArrowPrimitiveType>(array: &dyn Array) -> ScalarBuffer<T::Native> {
    array.as_primitive::<T>().values().clone()
}

/// Reads a temporal array as plain integers, and converts each to another unit.
fn map_i64s(array: &dyn Array, convert: impl Fn(i64) -> i64) -> Result<Data> {
    let integers = buffer::<Int64Type>(&cast(array, &DataType::Int64)?);
    let converted = integers.iter().map(|&integer| convert(integer));
    Ok(Data::I64(converted.collect()))
}

fn from_u64s(values: &[u64]) -> Data {
    let widened = values.iter().map(|&value| i128::from(value));
    Vector::from_i128s(widened.collect()).data
}

fn from_decimal128s(values: &[i128], precision: u8) -> Data {
    if precision <= I64_DIGITS {
        Data::I64(values.iter().map(|&value| value as i64).collect())
    } else {
        Vector::from_i128s(values.to_vec()).data
    }
}

/// Keeps 256 bits for each value only if some value needs more than 128.
fn from_decimal256s(values: ScalarBuffer<i256>) -> Data {
    let narrowed: Option<Vec<i128>> = values.iter().map(|value| value.to_i128()).collect();
    match narrowed {
        Some(narrowed) => Vector::from_i128s(narrowed).data,
        None => Data::I256(values),
    }
}

/// Drops the array's own record of its NULLs, because a vector keeps that apart from its strings.
fn from_views(strings: BinaryViewArray) -> Result<Data> {
    if strings.nulls().is_none() {
        return Ok(Data::Bytes(Arc::new(strings)));
    }
    let views = strings.views().clone();
    let without_nulls = BinaryViewArray::try_new(views, strings.data_buffers().to_vec(), None)?;
    Ok(Data::Bytes(Arc::new(without_nulls)))
}
