//! Making a vector a value at a time.

use std::sync::Arc;

use arrow::array::{BinaryViewBuilder, NullBufferBuilder};
use arrow::datatypes::i256;

use super::{Data, Vector};
use crate::types::{Family, Value};

/// A value of another family than the builder's is a caller's mistake, and is pushed as NULL.
pub struct Builder {
    values: Values,
    nulls: NullBufferBuilder,
    text_bytes: usize,
}

enum Values {
    Narrow(Vec<i64>),
    Wide(Vec<i256>),
    Float(Vec<f64>),
    Bytes(Box<BinaryViewBuilder>),
}

impl Builder {
    pub fn new(family: Family, capacity: usize) -> Self {
        let values = match family {
            Family::Exact => Values::Narrow(Vec::with_capacity(capacity)),
            Family::Float => Values::Float(Vec::with_capacity(capacity)),
            Family::Bytes => Values::Bytes(Box::new(BinaryViewBuilder::with_capacity(capacity))),
        };
        Self {
            values,
            nulls: NullBufferBuilder::new(capacity),
            text_bytes: 0,
        }
    }

    /// The length of all the strings pushed so far.
    pub fn text_bytes(&self) -> usize {
        self.text_bytes
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.nulls.append_null();
        match &mut self.values {
            Values::Narrow(values) => values.push(0),
            Values::Wide(values) => values.push(i256::ZERO),
            Values::Float(values) => values.push(0.0),
            Values::Bytes(values) => values.append_value([]),
        }
    }

    #[inline]
    pub fn push_int(&mut self, value: i64) {
        match &mut self.values {
            Values::Narrow(values) => values.push(value),
            Values::Wide(values) => values.push(value.into()),
            _ => return self.push_null(),
        }
        self.nulls.append_non_null();
    }

    #[inline]
    pub fn push_exact(&mut self, value: i256) {
        if let Some(small) = value.to_i128().and_then(|value| i64::try_from(value).ok()) {
            return self.push_int(small);
        }
        if let Values::Narrow(values) = &self.values {
            self.values = Values::Wide(values.iter().map(|&value| value.into()).collect());
        }
        let Values::Wide(values) = &mut self.values else {
            return self.push_null();
        };
        values.push(value);
        self.nulls.append_non_null();
    }

    #[inline]
    pub fn push_float(&mut self, value: f64) {
        let Values::Float(values) = &mut self.values else {
            return self.push_null();
        };
        values.push(value);
        self.nulls.append_non_null();
    }

    #[inline]
    pub fn push_bytes(&mut self, value: &[u8]) {
        let Values::Bytes(values) = &mut self.values else {
            return self.push_null();
        };
        values.append_value(value);
        self.text_bytes += value.len();
        self.nulls.append_non_null();
    }

    pub fn push(&mut self, value: &Value) {
        match value {
            Value::Null => self.push_null(),
            Value::Exact(value) => self.push_exact(*value),
            Value::Float(value) => self.push_float(*value),
            Value::Bytes(value) => self.push_bytes(value),
        }
    }

    #[inline]
    pub fn push_from(&mut self, source: &Vector, row: usize) {
        match source.family() {
            _ if source.is_null(row) => self.push_null(),
            Family::Exact => self.push_exact(source.exact(row)),
            Family::Float => self.push_float(source.floats()[row]),
            Family::Bytes => self.push_bytes(source.bytes(row)),
        }
    }

    pub fn finish(mut self) -> Vector {
        let data = match self.values {
            Values::Narrow(values) => Data::I64(values.into()),
            Values::Wide(values) => match values.iter().map(|value| value.to_i128()).collect() {
                Some(halved) => Data::I128(Vec::into(halved)),
                None => Data::I256(values.into()),
            },
            Values::Float(values) => Data::F64(values.into()),
            Values::Bytes(mut values) => Data::Bytes(Arc::new(values.finish())),
        };
        Vector::new(data, self.nulls.finish())
    }
}
