//! Joining vectors of one family end to end. The parts may have different layouts.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BinaryViewArray, BooleanBufferBuilder};
use arrow::buffer::{NullBuffer, ScalarBuffer};

use super::strings::{EntrySet, MAX_ENTRIES};
use super::{Data, NativeInt, Vector, VectorBuilder, with_ints};
use crate::types::Family;

/// Concatenated strings may refer to this many buffers, and one more for every
/// [`ROWS_PER_BUFFER`] rows, before they are copied into new ones.
const BASE_BUFFERS: usize = 16;
const ROWS_PER_BUFFER: usize = 16;

/// Strings that use this many bytes of the average buffer are never copied.
const WELL_USED_BUFFER_BYTES: usize = 1 << 20;

impl Vector {
    /// Joins `parts` end to end. It panics unless they are all of `family`.
    pub fn concat(parts: &[&Self], family: Family) -> Self {
        if let Some(part) = parts.iter().find(|part| part.family() != family) {
            part.wrong_read(family);
        }
        match parts {
            [] => return VectorBuilder::new(family, 0).finish(),
            [only] => return (*only).clone(),
            _ => {}
        }

        // Integers take the width of the widest part, and strings stay in a dictionary if they can.
        let len = parts.iter().map(|part| part.len()).sum();
        let data = match family {
            Family::Exact => match parts.iter().map(|part| integer_bits(part)).max() {
                Some(8) => Data::I8(concat_ints(parts, len)),
                Some(16) => Data::I16(concat_ints(parts, len)),
                Some(32) => Data::I32(concat_ints(parts, len)),
                Some(64) => Data::I64(concat_ints(parts, len)),
                _ => return concat_wide_ints(parts, len),
            },
            Family::Float => Data::F64(concat_floats(parts, len)),
            Family::Bytes => {
                concat_dictionaries(parts, len).unwrap_or_else(|| concat_strings(parts, len))
            }
        };
        Self::new(data, concat_nulls(parts))
    }
}

/// Returns the width that an exact part needs in the result. It is 128 for any width above 64.
fn integer_bits(part: &Vector) -> u32 {
    match part.data {
        Data::Bool(_) | Data::I8(_) => 8,
        Data::I16(_) => 16,
        Data::I32(_) => 32,
        Data::I64(_) => 64,
        _ => 128,
    }
}

/// Joins exact parts that are no wider than `T`.
fn concat_ints<T: NativeInt>(parts: &[&Vector], len: usize) -> ScalarBuffer<T> {
    let mut joined = Vec::with_capacity(len);
    for part in parts {
        with_ints!(&part.data,
            values => joined.extend(values.iter().map(|value| T::truncate_from(value.widen()))),
            _ => joined.extend(part.clamped_i64s().iter().map(|&value| T::truncate_from(value))));
    }
    joined.into()
}

/// Joins exact parts row by row, for when one is wider than 64 bits.
fn concat_wide_ints(parts: &[&Vector], len: usize) -> Vector {
    let mut builder = VectorBuilder::new(Family::Exact, len);
    for part in parts {
        for row in 0..part.len() {
            builder.push_from(part, row);
        }
    }
    builder.finish()
}

fn concat_floats(parts: &[&Vector], len: usize) -> ScalarBuffer<f64> {
    let mut joined = Vec::with_capacity(len);
    for part in parts {
        joined.extend_from_slice(part.floats());
    }
    joined.into()
}

/// Joins dictionary-encoded parts by merging their dictionaries. It returns `None` if a part has no
/// dictionary, or if the merged one would have too many entries.
fn concat_dictionaries(parts: &[&Vector], len: usize) -> Option<Data> {
    let mut joined = Vec::with_capacity(len);

    // Parts that all have the same dictionary need no merging.
    let Data::Dict(_, first_entries) = &parts[0].data else {
        return None;
    };
    for part in parts {
        match &part.data {
            Data::Dict(codes, entries) if Arc::ptr_eq(entries, first_entries) => {
                joined.extend_from_slice(codes)
            }
            _ => break,
        }
    }
    if joined.len() == len {
        return Some(Data::Dict(joined.into(), first_entries.clone()));
    }
    joined.clear();
    let mut merged = EntrySet::default();

    // Parts often share a dictionary, which is recognised by its address. Only the entries that some
    // row has are merged, since a filter often leaves few rows with a large dictionary.
    let mut translations: foldhash::HashMap<*const BinaryViewArray, Vec<Option<u16>>> =
        Default::default();
    for part in parts {
        let Data::Dict(codes, entries) = &part.data else {
            return None;
        };
        let new_codes = translations
            .entry(Arc::as_ptr(entries))
            .or_insert_with(|| vec![None; entries.len()]);
        let mut translate = |code: usize| {
            *new_codes[code].get_or_insert_with(|| merged.insert_full(entries.value(code)).0 as u16)
        };
        joined.extend(codes.iter().map(|&code| translate(code.into())));
        if merged.len() > MAX_ENTRIES {
            return None;
        }
    }

    let entries = BinaryViewArray::from_iter_values(merged);
    Some(Data::Dict(joined.into(), Arc::new(entries)))
}

/// Joins string parts of either layout, giving a view for each row.
fn concat_strings(parts: &[&Vector], len: usize) -> Data {
    let views: Vec<Arc<BinaryViewArray>> = parts
        .iter()
        .map(|part| part.views().expect("every part holds strings"))
        .collect();
    let arrays: Vec<&dyn Array> = views.iter().map(|part| part.as_ref() as _).collect();
    let joined = arrow::compute::concat(&arrays).expect("Arrow can join arrays of views");
    let joined = joined.as_binary_view();

    // The result lists every buffer of every part. The strings are copied before that list can grow
    // larger than they are.
    let buffers = joined.data_buffers().len();
    if buffers > BASE_BUFFERS + len / ROWS_PER_BUFFER
        && joined.total_buffer_bytes_used() < buffers * WELL_USED_BUFFER_BYTES
    {
        Data::Bytes(Arc::new(joined.gc()))
    } else {
        Data::Bytes(Arc::new(joined.clone()))
    }
}

/// Joins the parts' validity bitmaps, or returns `None` if no part has one.
fn concat_nulls(parts: &[&Vector]) -> Option<NullBuffer> {
    if parts.iter().all(|part| part.nulls.is_none()) {
        return None;
    }
    let mut validity = BooleanBufferBuilder::new(0);
    for part in parts {
        match &part.nulls {
            Some(nulls) => validity.append_buffer(nulls.inner()),
            None => validity.append_n(part.len(), true),
        }
    }
    Some(NullBuffer::new(validity.finish()))
}
