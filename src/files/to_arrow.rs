//! Vectors as Arrow arrays, of one Arrow type for each SQL type however the vector holds its values.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, Float32Array, Float64Array, PrimitiveArray, StringViewArray,
    new_null_array,
};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Decimal256Type,
    DurationMicrosecondType, Int8Type, Int16Type, Int32Type, Int64Type, TimeUnit,
    TimestampMicrosecondType, UInt8Type, UInt16Type, UInt32Type, UInt64Type, i256,
};

use crate::error::{Error, Result, error};
use crate::types::{Collation, Type, number};
use crate::vector::Vector;

/// A TIME is a duration, since it may be negative or longer than a day.
pub fn arrow_type(ty: Type) -> DataType {
    use DataType::*;
    match ty {
        Type::Null => Null,
        Type::Int {
            bytes: 1,
            unsigned: false,
        } => Int8,
        Type::Int {
            bytes: 2,
            unsigned: false,
        } => Int16,
        Type::Int {
            bytes: 3 | 4,
            unsigned: false,
        } => Int32,
        Type::Int {
            unsigned: false, ..
        } => Int64,
        Type::Int { bytes: 1, .. } => UInt8,
        Type::Int { bytes: 2, .. } | Type::Year => UInt16,
        Type::Int { bytes: 3 | 4, .. } => UInt32,
        Type::Int { .. } | Type::Bit(_) => UInt64,
        Type::Decimal {
            precision: precision @ ..=38,
            scale,
            ..
        } => Decimal128(precision, scale as i8),
        Type::Decimal {
            precision, scale, ..
        } => Decimal256(precision, scale as i8),
        Type::Float { single: true, .. } => Float32,
        Type::Float { .. } => Float64,
        Type::Date => Date32,
        Type::DateTime(_) | Type::Timestamp(_) => Timestamp(TimeUnit::Microsecond, None),
        Type::Time(_) => Duration(TimeUnit::Microsecond),
        Type::Text(text) if text.collation == Collation::Binary => BinaryView,
        Type::Text(_) | Type::Enum(_) | Type::Set(_) | Type::Json => Utf8View,
    }
}

/// The values of `vector` as an array of [`arrow_type`].
pub fn to_arrow(vector: &Vector, ty: Type) -> Result<ArrayRef> {
    use DataType::*;
    let (data_type, nulls) = (arrow_type(ty), vector.nulls.clone());
    let floats = vector.floats().iter().copied();
    let array: Option<ArrayRef> = match data_type {
        _ if vector.null_count() == vector.len() => Some(new_null_array(&data_type, vector.len())),
        Int8 => integers::<Int8Type>(vector),
        Int16 => integers::<Int16Type>(vector),
        Int32 => integers::<Int32Type>(vector),
        Int64 => integers::<Int64Type>(vector),
        UInt8 => integers::<UInt8Type>(vector),
        UInt16 => integers::<UInt16Type>(vector),
        UInt32 => integers::<UInt32Type>(vector),
        UInt64 => integers::<UInt64Type>(vector),
        Date32 => integers::<Date32Type>(vector),
        Timestamp(..) => integers::<TimestampMicrosecondType>(vector),
        Duration(_) => integers::<DurationMicrosecondType>(vector),
        Decimal128(precision, _) => {
            decimals::<Decimal128Type>(vector, ty, precision, i256::as_i128)
        }
        Decimal256(precision, _) => {
            decimals::<Decimal256Type>(vector, ty, precision, |value| value)
        }
        Float32 => Some(Arc::new(Float32Array::new(
            floats.map(|value| value as f32).collect(),
            nulls,
        ))),
        Float64 => Some(Arc::new(Float64Array::new(floats.collect(), nulls))),
        BinaryView | Utf8View => return strings(vector, &data_type),
        _ => Some(new_null_array(&data_type, vector.len())),
    };
    array.ok_or_else(|| error!(OutOfRangeForColumn, "Out of range value for type {ty}"))
}

/// `None` if `value` gives none for a row that is not NULL.
fn collect<T: ArrowPrimitiveType>(
    vector: &Vector,
    value: impl Fn(usize) -> Option<T::Native>,
) -> Option<PrimitiveArray<T>> {
    let mut values = Vec::with_capacity(vector.len());
    for row in 0..vector.len() {
        values.push(value(row).or_else(|| vector.is_null(row).then(Default::default))?);
    }
    Some(PrimitiveArray::new(values.into(), vector.nulls.clone()))
}

fn integers<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(vector: &Vector) -> Option<ArrayRef> {
    let array = match vector.i64s() {
        Some(values) => collect::<T>(vector, |row| i128::from(values[row]).try_into().ok()),
        None => collect::<T>(vector, |row| vector.exact(row).to_i128()?.try_into().ok()),
    };
    Some(Arc::new(array?))
}

/// A quotient's hidden digits are rounded away, as when it prints.
fn decimals<T: ArrowPrimitiveType>(
    vector: &Vector,
    ty: Type,
    precision: u8,
    cut: impl Fn(i256) -> T::Native,
) -> Option<ArrayRef> {
    let (limit, stored, scale) = (
        number::power_of_ten(precision.into())?,
        ty.stored_scale(),
        ty.scale(),
    );
    let array = collect::<T>(vector, |row| {
        let value = vector.exact(row);
        let value = if stored == scale {
            value
        } else {
            number::rescale(value, stored, scale)?
        };
        (value.checked_abs()? < limit).then(|| cut(value))
    });
    Some(Arc::new(array?.with_data_type(arrow_type(ty))))
}

fn strings(vector: &Vector, data_type: &DataType) -> Result<ArrayRef> {
    let values = vector
        .views()
        .ok_or_else(|| Error::internal("a string column holds no strings"))?;
    // Arrow checks even what lies under a NULL.
    let view = |(row, &view): (usize, &u128)| if vector.is_null(row) { 0 } else { view };
    let views = values.views().iter().enumerate().map(view).collect();
    let (buffers, nulls) = (values.data_buffers().to_vec(), vector.nulls.clone());
    if *data_type == DataType::BinaryView {
        return Ok(Arc::new(BinaryViewArray::try_new(views, buffers, nulls)?));
    }
    let text = StringViewArray::try_new(views, buffers, nulls);
    Ok(Arc::new(text.map_err(|_| {
        error!(
            WrongValueForColumn,
            "Incorrect string value: it is not UTF-8"
        )
    })?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::from_arrow;
    use crate::types::Value;

    #[test]
    fn values_survive_the_round_trip() {
        let wide = Value::Exact(number::power_of_ten(60).unwrap());
        for (ty, value) in [
            (
                Type::Int {
                    bytes: 3,
                    unsigned: true,
                },
                Value::int(0xFF_FFFF),
            ),
            (Type::UNSIGNED, Value::int(u64::MAX)),
            (Type::decimal(60, 5), wide),
            (Type::decimal_with(3, 4, 9), Value::int(666_666_666)),
            (
                Type::Float {
                    single: true,
                    scale: None,
                },
                Value::Float(1.5),
            ),
            (Type::Year, Value::int(2024)),
            (Type::DateTime(6), Value::int(-1)),
            (Type::Time(6), Value::int(-100_000_000_000_i64)),
            (Type::Json, Value::text("{\"longer than a view\": 1}")),
            (Type::BINARY, Value::text(b"\xFF")),
        ] {
            let array = to_arrow(
                &Vector::from_values(ty.family(), [&value, &Value::Null]),
                ty,
            )
            .unwrap();
            assert_eq!(*array.data_type(), arrow_type(ty));
            let (back, back_type) = from_arrow(&array).unwrap();
            assert_eq!(
                (back.value(0).display(back_type), back.value(1)),
                (value.display(ty), Value::Null)
            );
        }
    }

    #[test]
    fn a_value_beyond_its_type_is_refused() {
        let code = |value, ty: Type| {
            to_arrow(&Vector::constant(&value, ty.family(), 1), ty)
                .unwrap_err()
                .code()
        };
        assert_eq!(code(Value::int(128), Type::BOOL), 1264);
        assert_eq!(code(Value::int(1000), Type::decimal(2, 1)), 1264);
        assert_eq!(code(Value::text(b"\xFF"), Type::TEXT), 1366);
    }
}
