//! Arrow arrays as vectors, sharing their buffers where the layouts agree.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BinaryViewArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Date32Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type,
    Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, TimeUnit, UInt64Type,
};

use crate::error::{Error, Result, bail};
use crate::types::temporal::DAY;
use crate::types::{MAX_PRECISION, MAX_SCALE, Type, Value};
use crate::vector::{Data, Vector};

/// The SQL type that holds the values of an Arrow type. An instant in any zone is a DATETIME in UTC.
pub(super) fn sql_type(data_type: &DataType) -> Result<Type> {
    use DataType::*;
    let int = |unsigned| Type::Int {
        bytes: data_type.primitive_width().unwrap_or(8) as u8,
        unsigned,
    };
    let digits = |unit| match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        _ => 6,
    };
    Ok(match *data_type {
        Null => Type::Null,
        Boolean => Type::BOOL,
        Int8 | Int16 | Int32 | Int64 => int(false),
        UInt8 | UInt16 | UInt32 | UInt64 => int(true),
        Float16 | Float32 => Type::Float {
            single: true,
            scale: None,
        },
        Float64 => Type::DOUBLE,
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)
            if precision <= MAX_PRECISION
                && (0..=MAX_SCALE.min(precision) as i8).contains(&scale) =>
        {
            Type::decimal(precision - scale as u8, scale as u8)
        }
        Utf8 | LargeUtf8 | Utf8View => Type::TEXT,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::BINARY,
        Date32 | Date64 => Type::Date,
        Timestamp(unit, _) => Type::DateTime(digits(unit)),
        Time32(unit) | Time64(unit) | Duration(unit) => Type::Time(digits(unit)),
        Dictionary(_, ref values) => sql_type(values)?,
        _ => {
            return Err(Error::unsupported(format_args!(
                "values of type {data_type}"
            )));
        }
    })
}

/// The values of `array` and their type. A value that the type cannot hold, such as NaN, is an error.
pub fn from_arrow(array: &dyn Array) -> Result<(Vector, Type)> {
    let ty = sql_type(array.data_type())?;
    let vector = match array.data_type() {
        DataType::Null => Vector::constant(&Value::Null, ty.family(), array.len()),
        DataType::Dictionary(_, values) => return from_arrow(&cast(array, values)?),
        _ => Vector::new(data(array)?, array.nulls().cloned()),
    };
    let infinite = |(row, value): &(usize, &f64)| !value.is_finite() && !vector.is_null(*row);
    if let Some((_, value)) = vector.floats().iter().enumerate().find(infinite) {
        bail!(
            OutOfRangeForColumn,
            "Out of range value {value} for type {ty}"
        );
    }
    if ty.is_temporal()
        && let (Some((least, greatest)), Some(range)) = (vector.range(), ty.range())
        && (range.0 > least.into() || range.1 < greatest.into())
    {
        bail!(OutOfRangeForColumn, "Out of range value for type {ty}");
    }
    Ok((vector, ty))
}

fn data(array: &dyn Array) -> Result<Data> {
    use DataType::*;
    let through = |data_type| data(&cast(array, &data_type)?);
    let scaled = |scale: &dyn Fn(i64) -> i64| -> Result<Data> {
        let counts = cast(array, &Int64)?;
        Ok(Data::I64(
            counts
                .as_primitive::<Int64Type>()
                .values()
                .iter()
                .map(|&count| scale(count))
                .collect(),
        ))
    };
    Ok(match array.data_type() {
        Boolean => Data::Bool(array.as_boolean().values().clone()),
        Int8 => Data::I8(array.as_primitive::<Int8Type>().values().clone()),
        Int16 => Data::I16(array.as_primitive::<Int16Type>().values().clone()),
        Int32 => Data::I32(array.as_primitive::<Int32Type>().values().clone()),
        Int64 => Data::I64(array.as_primitive::<Int64Type>().values().clone()),
        UInt8 | UInt16 | UInt32 => through(Int64)?,
        UInt64 => {
            let values = array.as_primitive::<UInt64Type>().values();
            Vector::from_i128s(values.iter().map(|&value| value.into()).collect()).data
        }
        Float16 | Float32 => through(Float64)?,
        Float64 => Data::F64(array.as_primitive::<Float64Type>().values().clone()),
        Decimal32(..) => Data::I32(array.as_primitive::<Decimal32Type>().values().clone()),
        Decimal64(..) => Data::I64(array.as_primitive::<Decimal64Type>().values().clone()),
        Decimal128(precision, _) => match array.as_primitive::<Decimal128Type>().values() {
            values if *precision <= 18 => {
                Data::I64(values.iter().map(|&value| value as i64).collect())
            }
            values => Vector::from_i128s(values.to_vec()).data,
        },
        Decimal256(..) => {
            let values = array.as_primitive::<Decimal256Type>().values();
            let halved = values
                .iter()
                .map(|value| value.to_i128())
                .collect::<Option<_>>();
            halved.map_or_else(
                || Data::I256(values.clone()),
                |halved| Vector::from_i128s(halved).data,
            )
        }
        Date32 => Data::I32(array.as_primitive::<Date32Type>().values().clone()),
        Date64 => scaled(&|millis| millis.div_euclid(DAY / 1000))?,
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => match unit {
            TimeUnit::Second => scaled(&|seconds| seconds.saturating_mul(1_000_000))?,
            TimeUnit::Millisecond => scaled(&|millis| millis.saturating_mul(1000))?,
            TimeUnit::Microsecond => through(Int64)?,
            TimeUnit::Nanosecond => scaled(&|nanos| nanos.div_euclid(1000))?,
        },
        Utf8 | LargeUtf8 => through(Utf8View)?,
        Utf8View => strings(array.as_string_view().clone().to_binary_view())?,
        BinaryView => strings(array.as_binary_view().clone())?,
        _ => through(BinaryView)?,
    })
}

/// A vector keeps its NULLs apart from its strings.
fn strings(values: BinaryViewArray) -> Result<Data> {
    let values = match values.nulls() {
        None => values,
        Some(_) => {
            BinaryViewArray::try_new(values.views().clone(), values.data_buffers().to_vec(), None)?
        }
    };
    Ok(Data::Bytes(Arc::new(values)))
}
