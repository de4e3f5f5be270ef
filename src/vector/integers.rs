//! Exact vectors as whole columns of integers: widening, narrowing, ranges and truth values.

use std::borrow::Cow;

use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, i256};

use super::{Data, Vector, mask_of, simd_fold, simd_map, with_ints};

/// A signed integer of 8, 16, 32 or 64 bits. A kernel that is generic over this trait reads a
/// vector in its stored width, without first copying it to 64 bits.
pub trait NativeInt: ArrowNativeType + Ord + Into<i64> + TryFrom<i64> {
    /// The type's least value.
    const LEAST: i64;
    /// The type's greatest value.
    const GREATEST: i64;

    /// Converts `value` by keeping its low bits.
    fn truncate_from(value: i64) -> Self;

    #[inline(always)]
    fn widen(self) -> i64 {
        self.into()
    }
}

macro_rules! impl_native_int {
    ($($native:ty)+) => {$(
        impl NativeInt for $native {
            const LEAST: i64 = <$native>::MIN as i64;
            const GREATEST: i64 = <$native>::MAX as i64;

            #[inline(always)]
            fn truncate_from(value: i64) -> Self {
                value as Self
            }
        }
    )+};
}

impl_native_int!(i8 i16 i32 i64);

/// Copies integers into another width. A value that does not fit keeps its low bits.
fn change_width<A: NativeInt, B: NativeInt>(values: &[A]) -> Vec<B> {
    simd_map(values, |value| B::truncate_from(value.widen()))
}

/// Returns the least and the greatest of `values`. If there are none, the first result is greater
/// than the second.
pub(super) fn min_max<T: NativeInt>(values: &[T]) -> (i64, i64) {
    let empty_range = (T::truncate_from(T::GREATEST), T::truncate_from(T::LEAST));
    let (least, greatest) = simd_fold(values, empty_range, |(least, greatest), value| {
        (least.min(value), greatest.max(value))
    });
    (least.widen(), greatest.widen())
}

/// Works like [`min_max`] for the values that are not NULL, if there are any. Those that are get one of
/// the others in their place, so that the loop needs no test.
fn min_max_of_valid<T: NativeInt>(values: &[T], nulls: &NullBuffer) -> Option<(i64, i64)> {
    let stand_in = values[nulls.valid_indices().next()?];
    let mut filled = values.to_vec();
    for row in (!nulls.inner()).set_indices() {
        filled[row] = stand_in;
    }
    Some(min_max(&filled))
}

impl Vector {
    /// Returns whether the vector is exact and is held in fewer than 64 bits.
    pub fn is_narrow(&self) -> bool {
        matches!(
            self.data,
            Data::Bool(_) | Data::I8(_) | Data::I16(_) | Data::I32(_)
        )
    }

    /// Returns the values in 64 bits, which takes a copy if they are held in fewer. It returns
    /// `None` if they are held in more, or are not exact.
    pub fn i64s(&self) -> Option<Cow<'_, [i64]>> {
        match &self.data {
            Data::Bool(values) => Some(values.iter().map(i64::from).collect()),
            Data::I8(values) => Some(Cow::Owned(change_width(values))),
            Data::I16(values) => Some(Cow::Owned(change_width(values))),
            Data::I32(values) => Some(Cow::Owned(change_width(values))),
            Data::I64(values) => Some(Cow::Borrowed(values)),
            _ => None,
        }
    }

    /// Returns the values of an exact vector in 64 bits. A value that does not fit saturates.
    pub fn clamped_i64s(&self) -> Cow<'_, [i64]> {
        if let Some(values) = self.i64s() {
            return values;
        }
        let least = i256::from(i64::MIN);
        let greatest = i256::from(i64::MAX);
        (0..self.len())
            .map(|row| self.exact(row).clamp(least, greatest).as_i128() as i64)
            .collect()
    }

    /// Returns a mask of the exact values that are not 0. The bit of a NULL row is arbitrary.
    pub fn nonzero(&self) -> BooleanBuffer {
        match &self.data {
            Data::Bool(values) => values.clone(),
            _ => mask_of(&self.clamped_i64s(), |value| value != 0),
        }
    }

    /// Returns a mask of the rows where a condition is true, which is to say neither 0 nor NULL.
    pub fn true_mask(&self) -> BooleanBuffer {
        match &self.nulls {
            Some(nulls) => &self.nonzero() & nulls.inner(),
            None => self.nonzero(),
        }
    }

    /// Returns the least and the greatest value that is not NULL. It returns `None` if there is no
    /// such value, or if the vector is not exact or is held in more than 64 bits.
    pub fn range(&self) -> Option<(i64, i64)> {
        let (least, greatest) = match &self.nulls {
            None => with_ints!(&self.data, values => min_max(values), _ => min_max(&self.i64s()?)),
            Some(nulls) => with_ints!(&self.data,
                values => min_max_of_valid(values, nulls)?,
                _ => min_max_of_valid(&self.i64s()?, nulls)?),
        };
        (least <= greatest).then_some((least, greatest))
    }

    /// Returns whether the vector's [`Self::range`] lies within the given one, such as a type's. It
    /// is also true of a vector that has no range.
    pub fn lies_within(&self, (low, high): (i128, i128)) -> bool {
        self.range()
            .is_none_or(|(least, greatest)| low <= least.into() && high >= greatest.into())
    }

    /// Returns the same values in the fewest bits, from 8 to 64, that hold their greatest magnitude.
    /// A vector that has no [`Self::range`] is returned as it is.
    pub fn narrowed(self) -> Self {
        if matches!(self.data, Data::Bool(_) | Data::I8(_)) {
            return self;
        }
        let (Some((least, greatest)), Some(values)) = (self.range(), self.i64s()) else {
            return self;
        };

        let magnitude = least.saturating_abs().max(greatest);
        let data = match magnitude {
            ..=0x7F => Data::I8(change_width(&values).into()),
            0x80..=0x7FFF => Data::I16(change_width(&values).into()),
            0x8000..=0x7FFF_FFFF => Data::I32(change_width(&values).into()),
            _ => Data::I64(values.to_vec().into()),
        };
        Self::new(data, self.nulls.clone())
    }
}
