//! Turning a batch into an Arrow IPC stream and back, as the database file and spilled rows need.
//!
//! A vector is written in the layout that it has, so narrow integers stay narrow and a dictionary
//! stays a dictionary. The stream holds neither SQL types nor column ids. This is part of the file
//! format, which `docs/database-file.md` describes.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, DictionaryArray, LargeBinaryArray,
    PrimitiveArray, RecordBatch, RecordBatchOptions,
};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Decimal256Type, Field, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, Schema, UInt16Type,
};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;

use super::{Batch, Data, Vector};
use crate::error::{Error, Result};

/// The room that is reserved for a stream's schema and headers, besides that for its values.
const HEADER_BYTES: usize = 1024;

impl Batch {
    /// Encodes the batch as a stream of one record batch.
    pub fn to_ipc(&self) -> Result<Vec<u8>> {
        let arrays: Vec<ArrayRef> = self.vectors.iter().map(to_array).collect::<Result<_>>()?;
        let fields: Vec<Field> = arrays
            .iter()
            .map(|array| Field::new("", array.data_type().clone(), true))
            .collect();
        let schema = Schema::new(fields);

        let buffer = Vec::with_capacity(self.memory_bytes() + HEADER_BYTES);
        let mut writer = StreamWriter::try_new(buffer, &schema)?;

        // The row count is given because the batch may have no columns.
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        let batch = RecordBatch::try_new_with_options(schema.into(), arrays, &options)?;
        writer.write(&batch)?;
        Ok(writer.into_inner()?)
    }

    /// Decodes what [`Self::to_ipc`] wrote. The column ids of the result are positions.
    pub fn from_ipc(bytes: Vec<u8>) -> Result<Self> {
        let malformed = || Error::internal("a stored batch is malformed");
        let batch = StreamDecoder::new()
            .decode(&mut bytes.into())?
            .ok_or_else(malformed)?;
        let vectors = batch
            .columns()
            .iter()
            .map(|array| from_array(array).ok_or_else(malformed))
            .collect::<Result<_>>()?;
        Ok(Self::positional(vectors, batch.num_rows()))
    }
}

/// Converts a vector to the array that stores it. Arrow's decimals serve as plain wide integers.
fn to_array(vector: &Vector) -> Result<ArrayRef> {
    let nulls = vector.nulls.clone();
    let array: ArrayRef = match vector.data.clone() {
        Data::Bool(values) => Arc::new(BooleanArray::new(values, nulls)),
        Data::I8(values) => Arc::new(PrimitiveArray::<Int8Type>::new(values, nulls)),
        Data::I16(values) => Arc::new(PrimitiveArray::<Int16Type>::new(values, nulls)),
        Data::I32(values) => Arc::new(PrimitiveArray::<Int32Type>::new(values, nulls)),
        Data::I64(values) => Arc::new(PrimitiveArray::<Int64Type>::new(values, nulls)),
        Data::I128(values) => Arc::new(PrimitiveArray::<Decimal128Type>::new(values, nulls)),
        Data::I256(values) => Arc::new(PrimitiveArray::<Decimal256Type>::new(values, nulls)),
        Data::F64(values) => Arc::new(PrimitiveArray::<Float64Type>::new(values, nulls)),
        // A dictionary is kept unless it has more entries than the vector has rows.
        Data::Dict(codes, entries) if entries.len() <= codes.len() => {
            let codes = PrimitiveArray::<UInt16Type>::new(codes, nulls);
            Arc::new(DictionaryArray::try_new(codes, Arc::new(entries.gc()))?)
        }
        // Other strings are written with offsets, because a view takes 16 bytes and may refer to a
        // far larger buffer, all of which would be written.
        Data::Bytes(_) | Data::Dict(..) => {
            let strings: LargeBinaryArray = (0..vector.len())
                .map(|row| (!vector.is_null(row)).then(|| vector.bytes(row)))
                .collect();
            Arc::new(strings)
        }
    };
    Ok(array)
}

/// Converts an array to a vector, or returns `None` if [`to_array`] never writes its type.
fn from_array(array: &dyn Array) -> Option<Vector> {
    let data = match array.data_type() {
        DataType::Boolean => Data::Bool(array.as_boolean().values().clone()),
        DataType::Int8 => Data::I8(primitive_values::<Int8Type>(array)),
        DataType::Int16 => Data::I16(primitive_values::<Int16Type>(array)),
        DataType::Int32 => Data::I32(primitive_values::<Int32Type>(array)),
        DataType::Int64 => Data::I64(primitive_values::<Int64Type>(array)),
        DataType::Decimal128(..) => Data::I128(primitive_values::<Decimal128Type>(array)),
        DataType::Decimal256(..) => Data::I256(primitive_values::<Decimal256Type>(array)),
        DataType::Float64 => Data::F64(primitive_values::<Float64Type>(array)),
        DataType::LargeBinary => {
            // The strings shed their validity bitmap, because the vector holds it.
            let (offsets, bytes, _) = array.as_binary::<i64>().clone().into_parts();
            let strings = LargeBinaryArray::try_new(offsets, bytes, None).ok()?;
            Data::Bytes(Arc::new(BinaryViewArray::from(&strings)))
        }
        _ => {
            let dictionary = array.as_dictionary_opt::<UInt16Type>()?;
            let entries = dictionary.values().as_binary_view_opt()?.clone();
            Data::Dict(dictionary.keys().values().clone(), Arc::new(entries))
        }
    };
    Some(Vector::new(data, array.nulls().cloned()))
}

fn primitive_values<T: ArrowPrimitiveType>(array: &dyn Array) -> ScalarBuffer<T::Native> {
    array.as_primitive::<T>().values().clone()
}
