//! Moving rows: picking some, joining vectors end to end, and re-encoding strings.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BinaryViewArray, BooleanBufferBuilder, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;
use indexmap::IndexSet;

use super::{ABSENT, Builder, Data, Narrow, Vector, map_fixed, mask_of, with_ints};
use crate::types::{Family, Value};

/// The most entries in a dictionary. It is well under a batch's rows, so that work done once for
/// each entry is a saving.
const MAX_ENTRIES: usize = 2048;

type Entries<'a> = IndexSet<&'a [u8], foldhash::fast::RandomState>;

fn pick<T: ArrowNativeType, R: Copy + Into<u32>>(values: &[T], rows: &[R]) -> ScalarBuffer<T> {
    // Clamping the row, which is never out of range, spares the loop a branch.
    let Some(last) = values.len().checked_sub(1) else {
        return Vec::new().into();
    };
    debug_assert!(rows.iter().all(|&row| row.into() as usize <= last));
    rows.iter()
        .map(|&row| values[last.min(row.into() as usize)])
        .collect::<Vec<T>>()
        .into()
}

fn pick_bits(bits: &BooleanBuffer, rows: &[u32]) -> BooleanBuffer {
    mask_of(rows, |row| bits.value(row as usize))
}

fn pick_strings(values: &BinaryViewArray, rows: Vec<u32>) -> Data {
    let taken = arrow::compute::take(values, &UInt32Array::from(rows), None);
    Data::Bytes(Arc::new(
        taken.expect("views can be taken").as_binary_view().clone(),
    ))
}

fn concat_bits<'a>(
    parts: impl Iterator<Item = (Option<&'a BooleanBuffer>, usize)>,
) -> BooleanBuffer {
    let mut bits = BooleanBufferBuilder::new(0);
    for (part, len) in parts {
        match part {
            Some(part) => bits.append_buffer(part),
            None => bits.append_n(len, true),
        }
    }
    bits.finish()
}

fn concat_ints<T: Narrow>(parts: &[&Vector], len: usize) -> ScalarBuffer<T> {
    let mut all = Vec::with_capacity(len);
    for part in parts {
        with_ints!(&part.data,
            values => all.extend(values.iter().map(|value| T::cut(value.wide()))),
            _ => all.extend(part.clamped().iter().map(|&value| T::cut(value))));
    }
    all.into()
}

/// One dictionary for all the parts, if each has one and together they stay small.
fn concat_dictionaries(parts: &[&Vector], len: usize) -> Option<Data> {
    let (mut merged, mut all) = (Entries::default(), Vec::with_capacity(len));
    let mut known: foldhash::HashMap<*const BinaryViewArray, Vec<u16>> = Default::default();
    for part in parts {
        let Data::Dict(codes, entries) = &part.data else {
            return None;
        };
        let recoded = known.entry(Arc::as_ptr(entries)).or_insert_with(|| {
            (0..entries.len())
                .map(|i| merged.insert_full(entries.value(i)).0 as u16)
                .collect()
        });
        if merged.len() > MAX_ENTRIES {
            return None;
        }
        all.extend(codes.iter().map(|&code| recoded[usize::from(code)]));
    }
    Some(Data::Dict(
        all.into(),
        Arc::new(BinaryViewArray::from_iter_values(merged)),
    ))
}

fn concat_strings(parts: &[&Vector], len: usize) -> Data {
    let views: Vec<_> = parts.iter().filter_map(|part| part.views()).collect();
    let arrays: Vec<&dyn Array> = views
        .iter()
        .map(|views| views.as_ref() as &dyn Array)
        .collect();
    let joined = arrow::compute::concat(&arrays).expect("views can be joined");
    let joined = joined.as_binary_view();
    // The result holds every part's list of buffers. Copy the strings before that list outgrows them.
    let sparse = joined.data_buffers().len() > 16 + len / 16;
    Data::Bytes(Arc::new(if sparse { joined.gc() } else { joined.clone() }))
}

impl Vector {
    pub fn take(&self, rows: &[u32]) -> Self {
        let data = map_fixed!(&self.data, values => pick(values, rows),
            Data::Bool(values) => Data::Bool(pick_bits(values, rows)),
            Data::Bytes(values) => pick_strings(values, rows.to_vec()),
        );
        Self::new(
            data,
            self.nulls
                .as_ref()
                .map(|nulls| pick_bits(nulls.inner(), rows).into()),
        )
    }

    /// As `take`, with NULL where the row is [`ABSENT`].
    pub fn take_or_null(&self, rows: &[u32]) -> Self {
        if self.len() == 0 {
            return Self::constant(&Value::Null, self.family(), rows.len());
        }
        let present = NullBuffer::new(mask_of(rows, |row| row != ABSENT));
        let rows: Vec<u32> = rows
            .iter()
            .map(|&row| if row == ABSENT { 0 } else { row })
            .collect();
        self.take(&rows).with_nulls(Some(&present))
    }

    /// The value at each dictionary code, where this vector has one row for each entry.
    pub fn expand(&self, codes: &ScalarBuffer<u16>) -> Self {
        let spread = |bits: &BooleanBuffer| {
            let table: Vec<bool> = bits.iter().collect();
            mask_of(codes, |code| table[usize::from(code)])
        };
        let data = map_fixed!(&self.data, values => pick(values, codes),
            Data::Bool(values) => Data::Bool(spread(values)),
            Data::Bytes(values) => Data::Dict(codes.clone(), values.clone()),
        );
        Self::new(
            data,
            self.nulls
                .as_ref()
                .map(|nulls| spread(nulls.inner()).into()),
        )
    }

    pub fn concat(parts: &[&Self], family: Family) -> Self {
        if let [only] = parts {
            return (*only).clone();
        }
        let len = parts.iter().map(|part| part.len()).sum();
        let bits = |part: &&Self| match part.data {
            Data::Bool(_) | Data::I8(_) => 8,
            Data::I16(_) => 16,
            Data::I32(_) => 32,
            Data::I64(_) => 64,
            _ => 128,
        };
        let data = match (family, parts.iter().map(bits).max()) {
            (Family::Exact, Some(8)) => Data::I8(concat_ints(parts, len)),
            (Family::Exact, Some(16)) => Data::I16(concat_ints(parts, len)),
            (Family::Exact, Some(32)) => Data::I32(concat_ints(parts, len)),
            (Family::Exact, Some(64)) => Data::I64(concat_ints(parts, len)),
            (Family::Float, _) => Data::F64(
                parts
                    .iter()
                    .map(|part| part.floats())
                    .collect::<Vec<_>>()
                    .concat()
                    .into(),
            ),
            (Family::Bytes, Some(_)) => {
                concat_dictionaries(parts, len).unwrap_or_else(|| concat_strings(parts, len))
            }
            _ => {
                let mut builder = Builder::new(family, len);
                for part in parts {
                    (0..part.len()).for_each(|row| builder.push_from(part, row));
                }
                return builder.finish();
            }
        };
        let nulls = parts.iter().any(|part| part.nulls.is_some()).then(|| {
            concat_bits(
                parts
                    .iter()
                    .map(|p| (p.nulls.as_ref().map(NullBuffer::inner), p.len())),
            )
        });
        Self::new(data, nulls.map(NullBuffer::new))
    }

    /// The strings with a view for each row.
    pub fn views(&self) -> Option<Arc<BinaryViewArray>> {
        match &self.data {
            Data::Bytes(values) => Some(values.clone()),
            Data::Dict(codes, entries) => {
                let rows = codes.iter().map(|&code| code.into()).collect();
                Self::new(pick_strings(entries, rows), None).views()
            }
            _ => None,
        }
    }

    /// All the strings in one buffer, and where each ends.
    pub fn end_to_end(&self) -> (Vec<u8>, Vec<usize>) {
        let Some(values) = self.views() else {
            return Default::default();
        };
        let mut total = 0;
        let ends = values
            .views()
            .iter()
            .map(|&view| {
                total += view as u32 as usize;
                total
            })
            .collect();
        let mut all = Vec::with_capacity(total);
        values
            .bytes_iter()
            .for_each(|text| all.extend_from_slice(text));
        (all, ends)
    }

    /// A few strings as their own dictionary, so that rows taken from them are only codes.
    pub fn into_entries(self) -> Self {
        match self.data {
            Data::Bytes(values) if (1..=MAX_ENTRIES).contains(&values.len()) => Self::new(
                Data::Dict((0..values.len() as u16).collect(), values),
                self.nulls,
            ),
            _ => self,
        }
    }

    /// The form for keeping: narrow integers, a dictionary for repetitive strings, and no hold on
    /// the larger buffers that the values came from.
    pub fn compacted(self) -> Self {
        let Data::Bytes(values) = &self.data else {
            return self.narrowed();
        };
        let limit = MAX_ENTRIES.min(values.len() / 4);
        let (mut entries, mut codes) = (Entries::default(), Vec::with_capacity(values.len()));
        while codes.len() < values.len() && entries.len() <= limit {
            codes.push(entries.insert_full(values.value(codes.len())).0 as u16);
        }
        let data = match entries.len() {
            distinct if distinct == 0 || distinct > limit => Data::Bytes(Arc::new(values.gc())),
            _ => Data::Dict(
                codes.into(),
                Arc::new(BinaryViewArray::from_iter_values(entries)),
            ),
        };
        Self::new(data, self.nulls.clone())
    }
}
