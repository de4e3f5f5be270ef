//! Columns of values on Arrow buffers, and the structures that every operator builds on them.
//!
//! An exact column is as wide as its values need, whatever its SQL type allows: a DECIMAL(65,2) of
//! prices is 32 bits a row. Kernels work in 64 bits and widen only a batch that overflows.

mod batch;
mod bits;
mod builder;
mod gather;
mod hash;
mod ipc;
mod key_filter;
mod key_table;
mod key_words;
mod loops;
mod sort;

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, BinaryViewArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::i256;

use crate::types::{Family, Type, Value, number, write_exact};

pub use batch::{BATCH_ROWS, Batch, ColumnId};
pub use bits::{mask_of, mask_of_pairs, set_rows};
pub use builder::Builder;
pub use hash::{hash_into, mix};
pub use key_filter::KeyFilter;
pub use key_table::{ABSENT, KeyTable};
pub use loops::{mapped, mapped_pairs, reduced};
pub use sort::{SortColumn, merge_order, sort_order};

/// A column of values. What lies under a NULL is arbitrary.
#[derive(Clone, Debug)]
pub struct Vector {
    pub data: Data,
    pub nulls: Option<NullBuffer>,
}

#[derive(Clone, Debug)]
pub enum Data {
    /// Exact values that are all 0 or 1.
    Bool(BooleanBuffer),
    I8(ScalarBuffer<i8>),
    I16(ScalarBuffer<i16>),
    I32(ScalarBuffer<i32>),
    I64(ScalarBuffer<i64>),
    I128(ScalarBuffer<i128>),
    I256(ScalarBuffer<i256>),
    F64(ScalarBuffer<f64>),
    Bytes(Arc<BinaryViewArray>),
    /// Repetitive strings: a code for each row into a short list of entries.
    Dict(ScalarBuffer<u16>, Arc<BinaryViewArray>),
}

/// Runs `$body` with `$values` bound to a slice of whichever width up to 64 bits `$data` has.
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

/// Applies `$body`, which maps a buffer to one of the same type, to fixed-width data.
macro_rules! map_fixed {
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

use map_fixed;
pub(crate) use with_ints;

/// An integer of up to 64 bits.
pub trait Narrow: arrow::datatypes::ArrowNativeType + Ord + Into<i64> + TryFrom<i64> {
    const LEAST: i64;
    const GREATEST: i64;

    /// Keeps the low bits.
    fn cut(value: i64) -> Self;

    #[inline(always)]
    fn wide(self) -> i64 {
        self.into()
    }
}

macro_rules! narrow {
    ($($native:ty)+) => {$(
        impl Narrow for $native {
            const LEAST: i64 = <$native>::MIN as i64;
            const GREATEST: i64 = <$native>::MAX as i64;

            #[inline(always)]
            fn cut(value: i64) -> Self {
                value as Self
            }
        }
    )+};
}

narrow!(i8 i16 i32 i64);

fn convert<A: Narrow, B: Narrow>(values: &[A]) -> Vec<B> {
    mapped(values, |value| B::cut(value.wide()))
}

/// The least and greatest of `values`; reversed extremes when there are none.
pub fn extremes<T: Narrow>(values: &[T]) -> (i64, i64) {
    let start = (T::cut(T::GREATEST), T::cut(T::LEAST));
    let (least, greatest) = reduced(values, start, |(a, b), value| (a.min(value), b.max(value)));
    (least.wide(), greatest.wide())
}

impl Vector {
    pub fn new(data: Data, nulls: Option<NullBuffer>) -> Self {
        Self {
            data,
            nulls: nulls.filter(|nulls| nulls.null_count() > 0),
        }
    }

    pub fn from_i64s(values: Vec<i64>) -> Self {
        Self::new(Data::I64(values.into()), None)
    }

    pub fn from_bools(values: BooleanBuffer) -> Self {
        Self::new(Data::Bool(values), None)
    }

    /// Holds `values` in 64 bits if they all fit.
    pub fn from_i128s(values: Vec<i128>) -> Self {
        if values.iter().all(|&value| i64::try_from(value).is_ok()) {
            return Self::from_i64s(values.iter().map(|&value| value as i64).collect());
        }
        Self::new(Data::I128(values.into()), None)
    }

    pub fn from_values<'a>(family: Family, values: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut builder = Builder::new(family, 0);
        values.into_iter().for_each(|value| builder.push(value));
        builder.finish()
    }

    pub fn constant(value: &Value, family: Family, len: usize) -> Self {
        let data = match (value, family) {
            (Value::Float(value), _) => Data::F64(vec![*value; len].into()),
            (_, Family::Float) => Data::F64(vec![0.0; len].into()),
            (_, Family::Bytes) => {
                let entry =
                    BinaryViewArray::from_iter_values([value.as_bytes().unwrap_or_default()]);
                Data::Dict(vec![0; len].into(), Arc::new(entry))
            }
            (Value::Exact(wide), _) => {
                match value.as_i64().map(|small| (small, i8::try_from(small))) {
                    Some((_, Ok(tiny))) => Data::I8(vec![tiny; len].into()),
                    Some((small, _)) => Data::I64(vec![small; len].into()),
                    None => Data::I256(vec![*wide; len].into()),
                }
            }
            _ => Data::I8(vec![0; len].into()),
        };
        Self::new(data, value.is_null().then(|| NullBuffer::new_null(len)))
    }

    /// The same values, with the rows that `nulls` marks also NULL.
    pub fn with_nulls(self, nulls: Option<&NullBuffer>) -> Self {
        Self::new(self.data, NullBuffer::union(self.nulls.as_ref(), nulls))
    }

    pub fn len(&self) -> usize {
        match &self.data {
            Data::Bool(values) => values.len(),
            Data::I128(values) => values.len(),
            Data::I256(values) => values.len(),
            Data::F64(values) => values.len(),
            Data::Bytes(values) => values.len(),
            Data::Dict(codes, _) => codes.len(),
            data => with_ints!(data, values => values.len(), _ => 0),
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

    /// Whether it is exact, and held in fewer than 64 bits.
    pub fn is_narrow(&self) -> bool {
        matches!(
            self.data,
            Data::Bool(_) | Data::I8(_) | Data::I16(_) | Data::I32(_)
        )
    }

    pub fn null_count(&self) -> usize {
        self.nulls.as_ref().map_or(0, NullBuffer::null_count)
    }

    /// The values in 64 bits; `None` if they are held wider, or are not exact.
    pub fn i64s(&self) -> Option<Cow<'_, [i64]>> {
        Some(match &self.data {
            Data::I64(values) => Cow::Borrowed(&values[..]),
            Data::Bool(values) => values.iter().map(i64::from).collect(),
            data => with_ints!(data, values => convert(values).into(), _ => return None),
        })
    }

    /// The exact values, with any beyond 64 bits brought to the nearest that fits.
    pub fn clamped(&self) -> Cow<'_, [i64]> {
        self.i64s().unwrap_or_else(|| {
            let (least, greatest) = (i256::from(i64::MIN), i256::from(i64::MAX));
            (0..self.len())
                .map(|row| self.exact(row).clamp(least, greatest).as_i128() as i64)
                .collect()
        })
    }

    /// An exact value of any width.
    #[inline]
    pub fn exact(&self, row: usize) -> i256 {
        match &self.data {
            Data::Bool(values) => i256::from(i64::from(values.value(row))),
            Data::I128(values) => i256::from_i128(values[row]),
            Data::I256(values) => values[row],
            data => with_ints!(data, values => i256::from(values[row].wide()), _ => i256::ZERO),
        }
    }

    /// The values of a floating-point column; none for any other.
    #[inline]
    pub fn floats(&self) -> &[f64] {
        match &self.data {
            Data::F64(values) => values,
            _ => &[],
        }
    }

    /// A value of a string column; empty for any other.
    #[inline]
    pub fn bytes(&self, row: usize) -> &[u8] {
        match &self.data {
            Data::Bytes(values) => values.value(row),
            Data::Dict(codes, entries) => entries.value(usize::from(codes[row])),
            _ => &[],
        }
    }

    pub fn value(&self, row: usize) -> Value {
        match self.family() {
            _ if self.is_null(row) => Value::Null,
            Family::Exact => Value::Exact(self.exact(row)),
            Family::Float => Value::Float(self.floats()[row]),
            Family::Bytes => Value::text(self.bytes(row)),
        }
    }

    /// Appends the text of a value that is not NULL.
    pub fn write(&self, row: usize, ty: Type, out: &mut Vec<u8>) {
        match self.family() {
            Family::Exact => write_exact(self.exact(row), ty, out),
            Family::Float => number::write_float(self.floats()[row], ty, out),
            Family::Bytes => out.extend_from_slice(self.bytes(row)),
        }
    }

    /// Which exact values are not 0, whether or not they are NULL.
    pub fn nonzero(&self) -> BooleanBuffer {
        match &self.data {
            Data::Bool(values) => values.clone(),
            _ => mask_of(&self.clamped(), |value| value != 0),
        }
    }

    /// The rows where a condition holds: neither 0 nor NULL.
    pub fn truth(&self) -> BooleanBuffer {
        match &self.nulls {
            Some(nulls) => &self.nonzero() & nulls.inner(),
            None => self.nonzero(),
        }
    }

    /// The least and greatest value that is not NULL, if there is one and they fit 64 bits.
    pub fn range(&self) -> Option<(i64, i64)> {
        let (least, greatest) = match &self.nulls {
            None => {
                with_ints!(&self.data, values => extremes(values), _ => extremes(&self.i64s()?))
            }
            Some(nulls) => {
                let values = self.i64s()?;
                extremes(
                    &nulls
                        .valid_indices()
                        .map(|row| values[row])
                        .collect::<Vec<_>>(),
                )
            }
        };
        (least <= greatest).then_some((least, greatest))
    }

    /// Whether its [`Self::range`], if it has one, lies within a type's.
    pub fn lies_within(&self, (low, high): (i128, i128)) -> bool {
        self.range()
            .is_none_or(|(least, greatest)| low <= least.into() && high >= greatest.into())
    }

    /// The same values in the fewest bits.
    pub fn narrowed(self) -> Self {
        if matches!(self.data, Data::Bool(_) | Data::I8(_)) {
            return self;
        }
        let (Some((least, greatest)), Some(values)) = (self.range(), self.i64s()) else {
            return self;
        };
        let data = match least.saturating_abs().max(greatest) {
            ..=0x7F => Data::I8(convert(&values).into()),
            0x80..=0x7FFF => Data::I16(convert(&values).into()),
            0x8000..=0x7FFF_FFFF => Data::I32(convert(&values).into()),
            _ => Data::I64(values.to_vec().into()),
        };
        Self::new(data, self.nulls.clone())
    }

    pub fn slice(&self, start: usize, len: usize) -> Self {
        let data = map_fixed!(&self.data, values => values.slice(start, len),
            Data::Bool(values) => Data::Bool(values.slice(start, len)),
            Data::Bytes(values) => Data::Bytes(Arc::new(values.slice(start, len))),
        );
        Self::new(
            data,
            self.nulls.as_ref().map(|nulls| nulls.slice(start, len)),
        )
    }

    /// The bytes that the values would take on a network, however they are held here.
    /// A NULL takes none, and a string takes its length and one more.
    pub fn logical_bytes(&self, ty: Type) -> usize {
        let present = self.len() - self.null_count();
        let length = |view: &u128| *view as u32 as usize;
        present * ty.width().unwrap_or(1)
            + match (&self.data, &self.nulls) {
                (Data::Bytes(values), None) => values.views().iter().map(length).sum(),
                (Data::Dict(codes, entries), None) => codes
                    .iter()
                    .map(|&code| length(&entries.views()[usize::from(code)]))
                    .sum(),
                (Data::Bytes(_) | Data::Dict(..), Some(nulls)) => {
                    nulls.valid_indices().map(|row| self.bytes(row).len()).sum()
                }
                _ => 0,
            }
    }

    /// The bytes of memory that the values take, not counting buffers shared with a table.
    pub fn memory(&self) -> usize {
        match &self.data {
            Data::Bool(values) => values.len().div_ceil(8),
            Data::I128(values) => values.inner().len(),
            Data::I256(values) => values.inner().len(),
            Data::F64(values) => values.inner().len(),
            Data::Bytes(values) => values.len() * 16 + values.total_buffer_bytes_used(),
            Data::Dict(codes, _) => codes.inner().len(),
            data => with_ints!(data, values => values.inner().len(), _ => 0),
        }
    }
}
