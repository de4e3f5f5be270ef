//! Making a vector one value at a time.

use std::sync::Arc;

use arrow::array::{BinaryViewArray, ByteView, MAX_INLINE_VIEW_LEN, NullBufferBuilder};
use arrow::buffer::Buffer;
use arrow::datatypes::i256;

use super::{Data, Vector, wrong_write};
use crate::types::{Family, Value, number};

/// Collects NULLs and values of one family into a [`Vector`].
///
/// Pushing a value of another family panics.
pub struct VectorBuilder {
    values: Values,
    nulls: NullBufferBuilder,
    text_bytes: usize,
}

/// The values that have been pushed, with a placeholder for each NULL.
enum Values {
    /// Exact values, for as long as they all fit 64 bits.
    I64(Vec<i64>),
    /// Exact values, from the first that does not fit 64 bits.
    I256(Vec<i256>),
    Float(Vec<f64>),
    Bytes(Strings),
}

/// Strings as Arrow's views. Arrow's own builder takes twice as long for each, and its first buffer is
/// too large for a statement that has one row.
struct Strings {
    views: Vec<u128>,
    full_buffers: Vec<Buffer>,
    buffer: Vec<u8>,
}

impl Strings {
    /// A buffer takes no more strings once it has this many bytes.
    const BUFFER_BYTES: usize = 2 << 20;

    #[inline(always)]
    fn push(&mut self, text: &[u8]) {
        if text.len() <= MAX_INLINE_VIEW_LEN as usize {
            return self.views.push(inline_view(text));
        }
        if self.buffer.len() >= Self::BUFFER_BYTES {
            self.seal_buffer();
        }
        let view = ByteView::new(text.len() as u32, &text[..4])
            .with_buffer_index(self.full_buffers.len() as u32)
            .with_offset(self.buffer.len() as u32);
        self.views.push(view.as_u128());
        self.buffer.extend_from_slice(text);
    }

    fn seal_buffer(&mut self) {
        self.full_buffers
            .push(Buffer::from_vec(std::mem::take(&mut self.buffer)));
    }

    fn finish(mut self) -> BinaryViewArray {
        if !self.buffer.is_empty() {
            self.seal_buffer();
        }
        BinaryViewArray::new(self.views.into(), self.full_buffers, None)
    }
}

/// Makes the view that holds a short string itself. Its two ends are read apart, and may overlap.
#[inline(always)]
fn inline_view(text: &[u8]) -> u128 {
    let length = text.len();
    let bytes = if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        let middle = u32::from_le_bytes(
            *text[length / 2 - 2..]
                .first_chunk()
                .expect("four bytes follow"),
        );
        u128::from(u32::from_le_bytes(*first))
            | u128::from(middle) << (8 * (length / 2 - 2))
            | u128::from(u32::from_le_bytes(*last)) << (8 * (length - 4))
    } else {
        text.iter()
            .rev()
            .fold(0, |bytes, &byte| bytes << 8 | u32::from(byte))
            .into()
    };
    bytes << 32 | length as u128
}

impl Values {
    fn family(&self) -> Family {
        match self {
            Self::I64(_) | Self::I256(_) => Family::Exact,
            Self::Float(_) => Family::Float,
            Self::Bytes(_) => Family::Bytes,
        }
    }
}

impl VectorBuilder {
    /// Makes an empty builder with room for `capacity` rows. It grows if more are pushed.
    pub fn new(family: Family, capacity: usize) -> Self {
        let values = match family {
            Family::Exact => Values::I64(Vec::with_capacity(capacity)),
            Family::Float => Values::Float(Vec::with_capacity(capacity)),
            Family::Bytes => Values::Bytes(Strings {
                views: Vec::with_capacity(capacity),
                full_buffers: Vec::new(),
                buffer: Vec::new(),
            }),
        };
        Self {
            values,
            nulls: NullBufferBuilder::new(capacity),
            text_bytes: 0,
        }
    }

    /// Returns the total length of the strings that have been pushed.
    pub fn text_bytes(&self) -> usize {
        self.text_bytes
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.nulls.append_null();
        match &mut self.values {
            Values::I64(values) => values.push(0),
            Values::I256(values) => values.push(i256::ZERO),
            Values::Float(values) => values.push(0.0),
            Values::Bytes(values) => values.push(&[]),
        }
    }

    /// Pushes an exact value that fits 64 bits.
    #[inline]
    pub fn push_int(&mut self, value: i64) {
        match &mut self.values {
            Values::I64(values) => values.push(value),
            Values::I256(values) => values.push(value.into()),
            other => wrong_write(Family::Exact, other.family()),
        }
        self.nulls.append_non_null();
    }

    /// Pushes an exact value of any size.
    #[inline]
    pub fn push_exact(&mut self, value: i256) {
        if let Some(small) = number::to_i64(value) {
            return self.push_int(small);
        }

        // The first value that does not fit 64 bits widens all those before it.
        if let Values::I64(values) = &self.values {
            self.values = Values::I256(values.iter().map(|&value| value.into()).collect());
        }
        let Values::I256(values) = &mut self.values else {
            wrong_write(Family::Exact, self.values.family());
        };
        values.push(value);
        self.nulls.append_non_null();
    }

    #[inline]
    pub fn push_float(&mut self, value: f64) {
        let Values::Float(values) = &mut self.values else {
            wrong_write(Family::Float, self.values.family());
        };
        values.push(value);
        self.nulls.append_non_null();
    }

    #[inline(always)]
    pub fn push_bytes(&mut self, value: &[u8]) {
        let Values::Bytes(values) = &mut self.values else {
            wrong_write(Family::Bytes, self.values.family());
        };
        values.push(value);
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

    /// Pushes a copy of one row of `source`.
    #[inline]
    pub fn push_from(&mut self, source: &Vector, row: usize) {
        if source.is_null(row) {
            return self.push_null();
        }
        match source.family() {
            Family::Exact => self.push_exact(source.exact(row)),
            Family::Float => self.push_float(source.floats()[row]),
            Family::Bytes => self.push_bytes(source.bytes(row)),
        }
    }

    /// Returns the vector. Exact values are held in 64, 128 or 256 bits, as they need.
    pub fn finish(mut self) -> Vector {
        let data = match self.values {
            Values::I64(values) => Data::I64(values.into()),
            Values::I256(values) => {
                let in_128_bits: Option<Vec<i128>> =
                    values.iter().map(|value| value.to_i128()).collect();
                match in_128_bits {
                    Some(values) => Data::I128(values.into()),
                    None => Data::I256(values.into()),
                }
            }
            Values::Float(values) => Data::F64(values.into()),
            Values::Bytes(values) => Data::Bytes(Arc::new(values.finish())),
        };
        Vector::new(data, self.nulls.finish())
    }
}
