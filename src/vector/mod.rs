//! Columns of values on Arrow buffers, and the structures that every operator builds from them.
//!
//! A [`Vector`] is some rows of one column, and a [`Batch`] is a vector for each of several
//! columns. A vector knows its [`Family`] but not its SQL type, which the plan supplies.
//!
//! The binder inserts every cast, so a reader always knows which family to expect. Reading or
//! writing a value as another family is a bug, and panics. That holds for a vector of NULLs too.
//!
//! An exact vector is only as wide as its values need, whatever its SQL type allows: a
//! DECIMAL(65,2) column of prices takes 32 bits a row. Kernels work in 64 bits, and widen only a
//! batch that overflows.
//!
//! | Module | Job |
//! |---|---|
//! | this file | [`Vector`], its layouts, and reading single values |
//! | `integers` | the widths of exact vectors, and converting between them |
//! | `strings` | the layouts of string vectors, and dictionary encoding |
//! | `builder` | making a vector one value at a time |
//! | `gather`, `concat` | picking rows from a vector, and joining vectors end to end |
//! | `batch` | [`Batch`], in which rows pass between operators |
//! | `loops`, `bits` | SIMD loops that give a value or a bit for each row |
//! | `hash` | hashing rows |
//! | `key_table` | [`KeyTable`], the hash table behind joins, grouping, IN lists and unique keys |
//! | `key_filter` | [`KeyFilter`], the bitmap or Bloom filter behind runtime filters |
//! | `axis` | mapping integer keys to array positions, for both of those |
//! | `sort`, `string_order` | sorting rows, and ranking strings for that |
//! | `ipc` | turning a batch into bytes and back |

mod axis;
mod batch;
mod bits;
mod builder;
mod concat;
mod gather;
mod hash;
mod integers;
mod ipc;
mod key_filter;
mod key_table;
mod loops;
mod sort;
mod string_order;
mod strings;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::{Array, BinaryViewArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::i256;

use crate::types::{Family, Type, Value, number, write_exact};

pub use batch::{BATCH_ROWS, Batch, ColumnId};
pub use bits::{mask_of, mask_of_pairs, rows_in_mask};
pub use builder::VectorBuilder;
pub use hash::{hash_into, mix};
pub use integers::NativeInt;
pub use key_filter::KeyFilter;
pub use key_table::KeyTable;
pub use loops::{simd_fold, simd_map, simd_map_pairs};
pub use sort::{SortColumn, first_in_order, float_ordinal, merge_order, sort_order};
pub use strings::{compare_string, prefetch_strings};

/// Stands for "none" in a list of row numbers or key ids, as for a key that a lookup did not find.
pub const ABSENT: u32 = u32::MAX;

/// Some rows of one column. Cloning or slicing a vector shares its buffers.
#[derive(Clone, Debug)]
pub struct Vector {
    /// A value for each row. The value of a row that is NULL is arbitrary.
    pub data: Data,
    /// The validity bitmap, in which a clear bit marks a NULL. It is `None` if no row is NULL.
    pub nulls: Option<NullBuffer>,
}

/// The physical layout of a vector's values. The variants from `Bool` to `I256` are all exact, and
/// two vectors of the same column may use different ones.
#[derive(Clone, Debug)]
pub enum Data {
    /// Exact values that are all 0 or 1, at one bit each.
    Bool(BooleanBuffer),
    I8(ScalarBuffer<i8>),
    I16(ScalarBuffer<i16>),
    I32(ScalarBuffer<i32>),
    I64(ScalarBuffer<i64>),
    I128(ScalarBuffer<i128>),
    I256(ScalarBuffer<i256>),
    F64(ScalarBuffer<f64>),
    /// Strings, with an Arrow view for each row.
    Bytes(Arc<BinaryViewArray>),
    /// Dictionary-encoded strings: a code for each row, and the entries that the codes refer to.
    Dict(ScalarBuffer<u16>, Arc<BinaryViewArray>),
}

/// Evaluates `$body` with `$values` bound to the buffer of `$data`, if that holds integers of 8 to
/// 64 bits. The body is compiled once for each width. Any other layout, `Bool` included, evaluates
/// `$otherwise`.
macro_rules! with_ints {
    ($data:expr, $values:ident => $body:expr, _ => $otherwise:expr) => {
        match $data {
            $crate::vector::Data::I8($values) => $body,
            $crate::vector::Data::I16($values) => $body,
            $crate::vector::Data::I32($values) => $body,
            $crate::vector::Data::I64($values) => $body,
            _ => $otherwise,
        }
    };
}

/// Makes new [`Data`] of the same layout by evaluating `$body` on the buffer `$values`, which holds
/// fixed-width values or a dictionary's codes. The caller adds arms for `Bool` and `Bytes`.
macro_rules! map_fixed_width {
    ($data:expr, $values:ident => $body:expr, $($other:pat => $arm:expr),+ $(,)?) => {
        match $data {
            Data::I8($values) => Data::I8($body),
            Data::I16($values) => Data::I16($body),
            Data::I32($values) => Data::I32($body),
            Data::I64($values) => Data::I64($body),
            Data::I128($values) => Data::I128($body),
            Data::I256($values) => Data::I256($body),
            Data::F64($values) => Data::F64($body),
            Data::Dict($values, entries) => Data::Dict($body, entries.clone()),
            $($other => $arm),+
        }
    };
}

use map_fixed_width;
pub(crate) use with_ints;

impl Data {
    /// Makes `len` copies of an exact value.
    fn repeat_exact(value: i256, len: usize) -> Self {
        let Some(small) = number::to_i64(value) else {
            return Self::I256(vec![value; len].into());
        };
        match i8::try_from(small) {
            Ok(tiny) => Self::I8(vec![tiny; len].into()),
            Err(_) => Self::I64(vec![small; len].into()),
        }
    }

    /// Makes `len` copies of a string, as a dictionary with one entry.
    fn repeat_bytes(value: &[u8], len: usize) -> Self {
        let entries = BinaryViewArray::from_iter_values([value]);
        Self::Dict(vec![0; len].into(), Arc::new(entries))
    }
}

impl Vector {
    /// Makes a vector. A validity bitmap with no NULL in it is dropped, so that kernels can take
    /// their fast paths.
    pub fn new(data: Data, nulls: Option<NullBuffer>) -> Self {
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        Self { data, nulls }
    }

    pub fn from_i64s(values: Vec<i64>) -> Self {
        Self::new(Data::I64(values.into()), None)
    }

    /// Makes a vector of doubles, unless one is an infinity or a NaN, which SQL does not have.
    pub fn from_finite(values: Vec<f64>) -> Option<Self> {
        let all_finite = simd_fold(&values, true, |all, value| all & value.is_finite());
        all_finite.then(|| Self::new(Data::F64(values.into()), None))
    }

    pub fn from_bools(values: BooleanBuffer) -> Self {
        Self::new(Data::Bool(values), None)
    }

    /// Makes an exact vector, which holds `values` in 64 bits if they all fit.
    pub fn from_i128s(values: Vec<i128>) -> Self {
        if values.iter().all(|&value| i64::try_from(value).is_ok()) {
            return Self::from_i64s(values.iter().map(|&value| value as i64).collect());
        }
        Self::new(Data::I128(values.into()), None)
    }

    /// Makes a vector from values that are each NULL or of `family`.
    pub fn from_values<'a>(family: Family, values: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut builder = VectorBuilder::new(family, 0);
        for value in values {
            builder.push(value);
        }
        builder.finish()
    }

    /// Makes `len` copies of a value that is NULL or of `family`. It panics for any other.
    pub fn constant(value: &Value, family: Family, len: usize) -> Self {
        let data = match (value, family) {
            (Value::Exact(value), Family::Exact) => Data::repeat_exact(*value, len),
            (Value::Float(value), Family::Float) => Data::F64(vec![*value; len].into()),
            (Value::Bytes(value), Family::Bytes) => Data::repeat_bytes(value, len),
            (Value::Null, Family::Exact) => Data::repeat_exact(i256::ZERO, len),
            (Value::Null, Family::Float) => Data::F64(vec![0.0; len].into()),
            (Value::Null, Family::Bytes) => Data::repeat_bytes(&[], len),
            (Value::Exact(_), _) => wrong_write(Family::Exact, family),
            (Value::Float(_), _) => wrong_write(Family::Float, family),
            (Value::Bytes(_), _) => wrong_write(Family::Bytes, family),
        };
        let nulls = value.is_null().then(|| NullBuffer::new_null(len));
        Self::new(data, nulls)
    }

    /// Returns this vector with the rows that are NULL in `nulls` made NULL too.
    pub fn with_nulls(self, nulls: Option<&NullBuffer>) -> Self {
        Self::new(self.data, NullBuffer::union(self.nulls.as_ref(), nulls))
    }

    /// Returns `len` rows from `start` on, without copying them.
    pub fn slice(&self, start: usize, len: usize) -> Self {
        let data = map_fixed_width!(&self.data, values => values.slice(start, len),
            Data::Bool(values) => Data::Bool(values.slice(start, len)),
            Data::Bytes(values) => Data::Bytes(Arc::new(values.slice(start, len))),
        );
        let nulls = self.nulls.as_ref().map(|nulls| nulls.slice(start, len));
        Self::new(data, nulls)
    }

    pub fn len(&self) -> usize {
        match &self.data {
            Data::Bool(values) => values.len(),
            Data::I8(values) => values.len(),
            Data::I16(values) => values.len(),
            Data::I32(values) => values.len(),
            Data::I64(values) => values.len(),
            Data::I128(values) => values.len(),
            Data::I256(values) => values.len(),
            Data::F64(values) => values.len(),
            Data::Bytes(values) => values.len(),
            Data::Dict(codes, _) => codes.len(),
        }
    }

    pub fn family(&self) -> Family {
        match self.data {
            Data::F64(_) => Family::Float,
            Data::Bytes(_) | Data::Dict(..) => Family::Bytes,
            _ => Family::Exact,
        }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn null_count(&self) -> usize {
        self.nulls.as_ref().map_or(0, NullBuffer::null_count)
    }

    /// Returns one value of an exact vector of any width. It panics for another family.
    #[inline]
    pub fn exact(&self, row: usize) -> i256 {
        match &self.data {
            Data::Bool(values) => i256::from(i64::from(values.value(row))),
            Data::I8(values) => i256::from(values[row].widen()),
            Data::I16(values) => i256::from(values[row].widen()),
            Data::I32(values) => i256::from(values[row].widen()),
            Data::I64(values) => i256::from(values[row]),
            Data::I128(values) => i256::from_i128(values[row]),
            Data::I256(values) => values[row],
            Data::F64(_) | Data::Bytes(_) | Data::Dict(..) => self.wrong_read(Family::Exact),
        }
    }

    /// Returns all the values of a floating-point vector. It panics for another family.
    #[inline]
    pub fn floats(&self) -> &[f64] {
        match &self.data {
            Data::F64(values) => values,
            _ => self.wrong_read(Family::Float),
        }
    }

    /// Returns one value of a string vector. It panics for another family.
    #[inline(always)]
    pub fn bytes(&self, row: usize) -> &[u8] {
        match &self.data {
            Data::Bytes(values) => values.value(row),
            Data::Dict(codes, entries) => entries.value(usize::from(codes[row])),
            _ => self.wrong_read(Family::Bytes),
        }
    }

    /// Panics because this vector was read as the family `wanted`, which it is not. It is kept out
    /// of line so that a loop over an accessor does not grow.
    #[cold]
    #[inline(never)]
    fn wrong_read(&self, wanted: Family) -> ! {
        let family = self.family();
        panic!("a vector of the {family:?} family was read as {wanted:?}, so a cast is missing")
    }

    /// Returns a copy of one value of a vector of any family.
    pub fn value(&self, row: usize) -> Value {
        if self.is_null(row) {
            return Value::Null;
        }
        match self.family() {
            Family::Exact => Value::Exact(self.exact(row)),
            Family::Float => Value::Float(self.floats()[row]),
            Family::Bytes => Value::text(self.bytes(row)),
        }
    }

    /// Appends the text of a value of type `ty`, which must not be NULL.
    pub fn write(&self, row: usize, ty: Type, out: &mut Vec<u8>) {
        match self.family() {
            Family::Exact => write_exact(self.exact(row), ty, out),
            Family::Float => number::write_float(self.floats()[row], ty, out),
            Family::Bytes => out.extend_from_slice(self.bytes(row)),
        }
    }

    /// Returns the bytes that the values would take on a network, whatever their layout is here.
    /// A NULL takes none, a string takes its length plus one, and any other value its type's width.
    pub fn logical_bytes(&self, ty: Type) -> usize {
        let non_null = self.len() - self.null_count();
        non_null * ty.fixed_width().unwrap_or(1) + self.total_string_length()
    }

    /// Returns the bytes of memory that the values take. It leaves out the validity bitmap, and a
    /// dictionary's entries, which are usually shared with a table.
    pub fn memory_bytes(&self) -> usize {
        match &self.data {
            Data::Bool(values) => values.len().div_ceil(8),
            Data::I8(values) => values.inner().len(),
            Data::I16(values) => values.inner().len(),
            Data::I32(values) => values.inner().len(),
            Data::I64(values) => values.inner().len(),
            Data::I128(values) => values.inner().len(),
            Data::I256(values) => values.inner().len(),
            Data::F64(values) => values.inner().len(),
            Data::Bytes(values) => values.views().inner().len() + values.total_buffer_bytes_used(),
            Data::Dict(codes, _) => codes.inner().len(),
        }
    }
}

/// Panics because a value was put in a vector of another family. It is kept out of line so that a
/// loop that pushes values does not grow.
#[cold]
#[inline(never)]
fn wrong_write(value: Family, vector: Family) -> ! {
    panic!(
        "a value of the {value:?} family was put in a vector of {vector:?}, so a cast is missing"
    )
}
