//! Picks each row from one of two vectors of numbers, as `IF(condition, a, b)` does.

use arrow::buffer::{BooleanBuffer, NullBuffer};

use crate::types::Family;
use crate::vector::{Data, Vector};

/// Returns the values of `chosen` where `mask` is set, and those of `otherwise` elsewhere.
pub(super) fn choose(mask: &BooleanBuffer, chosen: &Vector, otherwise: &Vector) -> Vector {
    // Where one side has only NULLs, the other's values serve for all rows, and nothing is copied.
    let rows = mask.len();
    let data = if otherwise.null_count() == rows {
        chosen.data.clone()
    } else if chosen.null_count() == rows {
        otherwise.data.clone()
    } else if chosen.family() == Family::Float {
        Data::F64(overwrite(otherwise.floats().to_vec(), mask, chosen.floats()).into())
    } else if let (Some(chosen), Some(otherwise)) = (chosen.i64s(), otherwise.i64s()) {
        Data::I64(overwrite(otherwise.into_owned(), mask, &chosen).into())
    } else {
        let source =
            |(row, is_chosen): (usize, bool)| (row + usize::from(!is_chosen) * rows) as u32;
        let sources: Vec<u32> = mask.iter().enumerate().map(source).collect();
        return Vector::concat(&[chosen, otherwise], chosen.family()).take(&sources);
    };

    let present_among = |values: &Vector, rows: BooleanBuffer| match &values.nulls {
        Some(nulls) => &rows & nulls.inner(),
        None => rows,
    };
    let present = &present_among(chosen, mask.clone()) | &present_among(otherwise, !mask);
    Vector::new(data, Some(NullBuffer::new(present)))
}

fn overwrite<T: Copy>(mut values: Vec<T>, mask: &BooleanBuffer, chosen: &[T]) -> Vec<T> {
    for row in mask.set_indices() {
        values[row] = chosen[row];
    }
    values
}
