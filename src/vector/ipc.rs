//! Batches as Arrow IPC streams. Vectors are written as they are held, narrow or in a dictionary.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, DictionaryArray, PrimitiveArray,
    RecordBatch, RecordBatchOptions,
};
use arrow::datatypes::{
    DataType, Decimal128Type, Decimal256Type, Field, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, Schema, UInt16Type,
};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;

use super::{Batch, Data, Vector};
use crate::error::{Error, Result};

impl Vector {
    fn to_array(&self) -> Result<ArrayRef> {
        let nulls = self.nulls.clone();
        Ok(match self.data.clone() {
            Data::Bool(values) => Arc::new(BooleanArray::new(values, nulls)),
            Data::I8(values) => Arc::new(PrimitiveArray::<Int8Type>::new(values, nulls)),
            Data::I16(values) => Arc::new(PrimitiveArray::<Int16Type>::new(values, nulls)),
            Data::I32(values) => Arc::new(PrimitiveArray::<Int32Type>::new(values, nulls)),
            Data::I64(values) => Arc::new(PrimitiveArray::<Int64Type>::new(values, nulls)),
            Data::I128(values) => Arc::new(PrimitiveArray::<Decimal128Type>::new(values, nulls)),
            Data::I256(values) => Arc::new(PrimitiveArray::<Decimal256Type>::new(values, nulls)),
            Data::F64(values) => Arc::new(PrimitiveArray::<Float64Type>::new(values, nulls)),
            Data::Dict(codes, entries) if entries.len() <= codes.len() => {
                Arc::new(DictionaryArray::try_new(
                    PrimitiveArray::<UInt16Type>::new(codes, nulls),
                    Arc::new(entries.gc()),
                )?)
            }
            // Plain offsets, as a view takes 16 bytes and may hold on to a far larger buffer.
            Data::Bytes(_) | Data::Dict(..) => {
                let values =
                    (0..self.len()).map(|row| (!self.is_null(row)).then(|| self.bytes(row)));
                Arc::new(values.collect::<arrow::array::LargeBinaryArray>())
            }
        })
    }

    fn from_array(array: &dyn Array) -> Option<Self> {
        let data = match array.data_type() {
            DataType::Boolean => Data::Bool(array.as_boolean().values().clone()),
            DataType::Int8 => Data::I8(array.as_primitive::<Int8Type>().values().clone()),
            DataType::Int16 => Data::I16(array.as_primitive::<Int16Type>().values().clone()),
            DataType::Int32 => Data::I32(array.as_primitive::<Int32Type>().values().clone()),
            DataType::Int64 => Data::I64(array.as_primitive::<Int64Type>().values().clone()),
            DataType::Decimal128(..) => {
                Data::I128(array.as_primitive::<Decimal128Type>().values().clone())
            }
            DataType::Decimal256(..) => {
                Data::I256(array.as_primitive::<Decimal256Type>().values().clone())
            }
            DataType::Float64 => Data::F64(array.as_primitive::<Float64Type>().values().clone()),
            DataType::LargeBinary => {
                let (offsets, bytes, _) = array.as_binary::<i64>().clone().into_parts();
                Data::Bytes(Arc::new(BinaryViewArray::from(
                    &arrow::array::LargeBinaryArray::try_new(offsets, bytes, None).ok()?,
                )))
            }
            _ => {
                let dictionary = array.as_dictionary_opt::<UInt16Type>()?;
                Data::Dict(
                    dictionary.keys().values().clone(),
                    Arc::new(dictionary.values().as_binary_view_opt()?.clone()),
                )
            }
        };
        Some(Self::new(data, array.nulls().cloned()))
    }
}

impl Batch {
    pub fn to_ipc(&self) -> Result<Vec<u8>> {
        let arrays: Vec<ArrayRef> = self
            .vectors
            .iter()
            .map(Vector::to_array)
            .collect::<Result<_>>()?;
        let schema = Schema::new(
            arrays
                .iter()
                .map(|array| Field::new("", array.data_type().clone(), true))
                .collect::<Vec<_>>(),
        );
        let mut writer = StreamWriter::try_new(Vec::with_capacity(self.memory() + 1024), &schema)?;
        writer.write(&RecordBatch::try_new_with_options(
            schema.into(),
            arrays,
            &RecordBatchOptions::new().with_row_count(Some(self.rows)),
        )?)?;
        Ok(writer.into_inner()?)
    }

    /// The column ids are positions.
    pub fn from_ipc(bytes: Vec<u8>) -> Result<Self> {
        let malformed = || Error::internal("a stored batch is malformed");
        let batch = StreamDecoder::new()
            .decode(&mut bytes.into())?
            .ok_or_else(malformed)?;
        let vectors = batch
            .columns()
            .iter()
            .map(|array| Vector::from_array(array).ok_or_else(malformed));
        Ok(Self::numbered(
            vectors.collect::<Result<_>>()?,
            batch.num_rows(),
        ))
    }
}
