//! Gathering: making a vector from chosen rows of another, in any order and with any repeats.

use std::sync::Arc;

use arrow::array::{AsArray, BinaryViewArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;

use super::{ABSENT, Data, Vector, map_fixed_width, mask_of};
use crate::types::Value;

impl Vector {
    /// Returns the value at each of `rows`, which must all be in range.
    pub fn take(&self, rows: &[u32]) -> Self {
        let data = map_fixed_width!(&self.data, values => gather(values, rows),
            Data::Bool(values) => Data::Bool(gather_bits(values, rows)),
            Data::Bytes(values) => Data::Bytes(gather_strings(values, rows.to_vec())),
        );
        let validity = self
            .nulls
            .as_ref()
            .map(|nulls| gather_bits(nulls.inner(), rows));
        Self::new(data, validity.map(NullBuffer::new))
    }

    /// Works like [`Self::take`], but gives NULL where a row is [`ABSENT`].
    pub fn take_or_null(&self, rows: &[u32]) -> Self {
        if self.len() == 0 {
            return Self::constant(&Value::Null, self.family(), rows.len());
        }

        // Take row 0 in place of each absent row, and then mark it as NULL.
        let present = NullBuffer::new(mask_of(rows, |row| row != ABSENT));
        let rows: Vec<u32> = rows
            .iter()
            .map(|&row| if row == ABSENT { 0 } else { row })
            .collect();
        self.take(&rows).with_nulls(Some(&present))
    }

    /// Returns the value at each of `codes`. This turns a result that was computed for each entry
    /// of a dictionary into one for each row. Strings stay dictionary-encoded.
    pub fn take_by_codes(&self, codes: &ScalarBuffer<u16>) -> Self {
        let data = map_fixed_width!(&self.data, values => gather(values, codes),
            Data::Bool(values) => Data::Bool(gather_bits_by_code(values, codes)),
            Data::Bytes(values) => Data::Dict(codes.clone(), values.clone()),
        );
        let validity = self
            .nulls
            .as_ref()
            .map(|nulls| gather_bits_by_code(nulls.inner(), codes));
        Self::new(data, validity.map(NullBuffer::new))
    }
}

fn gather<T: ArrowNativeType, R: Copy + Into<u32>>(values: &[T], rows: &[R]) -> ScalarBuffer<T> {
    let Some(last) = values.len().checked_sub(1) else {
        return Vec::new().into();
    };

    // No row is out of range. Clamping it proves that to the compiler, which then leaves the bounds
    // check and its branch out of the loop.
    debug_assert!(rows.iter().all(|&row| row.into() as usize <= last));
    let gathered: Vec<T> = rows
        .iter()
        .map(|&row| values[last.min(row.into() as usize)])
        .collect();
    gathered.into()
}

fn gather_bits(bits: &BooleanBuffer, rows: &[u32]) -> BooleanBuffer {
    let bytes = bits.values();
    let offset = bits.offset();
    mask_of(rows, move |row| {
        let position = offset + row as usize;
        (bytes[position / 8] >> (position % 8)) & 1 == 1
    })
}

/// Gathers from a bit for each dictionary entry. There are few, so they are first unpacked into
/// bytes, which are quicker to look up.
fn gather_bits_by_code(bits: &BooleanBuffer, codes: &[u16]) -> BooleanBuffer {
    let unpacked: Vec<bool> = bits.iter().collect();
    mask_of(codes, |code| unpacked[usize::from(code)])
}

/// Gathers strings by copying their views. The result shares the buffers of `values`.
pub(super) fn gather_strings(values: &BinaryViewArray, rows: Vec<u32>) -> Arc<BinaryViewArray> {
    let taken = arrow::compute::take(values, &UInt32Array::from(rows), None)
        .expect("Arrow can take rows from an array of views");
    Arc::new(taken.as_binary_view().clone())
}
