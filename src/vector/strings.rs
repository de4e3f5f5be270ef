//! The two layouts of a string vector, and conversions between them.
//!
//! [`Data::Bytes`] has a 16-byte Arrow *view* for each row. A view holds the string's length, and
//! either the string itself, if it is short, or its place in a shared buffer. Picking rows copies
//! only views, so a few strings can keep a large buffer alive.
//!
//! [`Data::Dict`] is *dictionary encoding*, for columns with few distinct strings. A row holds only
//! a 16-bit *code*, which is the position of its string in a list of *entries*:
//!
//! ```text
//! strings   AIR  RAIL  AIR  AIR  SHIP
//! codes      0    1     0    0    2        entries   AIR  RAIL  SHIP
//! ```
//!
//! A filter or a function can then run once for each entry. Entries need not be distinct, and some
//! may be unused, so rows with different codes can still be equal.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::sync::Arc;

use arrow::array::{Array, BinaryViewArray, ByteView, MAX_INLINE_VIEW_LEN};
use arrow::buffer::Buffer;
use indexmap::IndexSet;
use itertools::Itertools;

use super::gather::gather_strings;
use super::{Data, Vector};
use crate::types::plain_text::{OpenEnded, compare_leading_han};
use crate::types::{Collation, Family};

/// The most entries in a dictionary. It is well under a batch's rows, so that doing work once for
/// each entry is a saving.
pub(super) const MAX_ENTRIES: usize = 2048;

/// A stored column is dictionary-encoded only if it has this many rows for each distinct string.
const MIN_ROWS_PER_ENTRY: usize = 4;

/// The entries of a dictionary that is being built. A string's position in the set is its code.
pub(super) type EntrySet<'a> = IndexSet<&'a [u8], foldhash::fast::RandomState>;

/// Returns the length of a string, which is in the low 32 bits of its view.
#[inline]
fn view_length(view: u128) -> usize {
    view as u32 as usize
}

/// Reads the first and the last byte of each string. After an exchange or a join the strings lie far
/// apart, and these loads overlap their cache misses, which a loop that does real work cannot.
pub fn prefetch_strings(strings: &BinaryViewArray) {
    let buffers = strings.data_buffers();
    if buffers.is_empty() || seem_consecutive(strings) {
        return;
    }
    let mut combined = 0;
    for &view in strings.views() {
        if view_length(view) > MAX_INLINE_VIEW_LEN as usize {
            let view = ByteView::from(view);
            let buffer = &buffers[view.buffer_index as usize];
            let start = view.offset as usize;
            combined ^= buffer[start] ^ buffer[start + view.length as usize - 1];
        }
    }
    std::hint::black_box(combined);
}

/// Returns each string with what follows it: in its buffer, or among the views if it is short.
#[inline(always)]
pub(super) fn open_ended_strings(strings: &BinaryViewArray) -> impl Iterator<Item = OpenEnded<'_>> {
    let mut buffers = vec![strings.views().inner().as_slice()];
    buffers.extend(strings.data_buffers().iter().map(Buffer::as_slice));
    strings.views().iter().enumerate().map(move |(row, &view)| {
        let view = ByteView::from(view);
        let is_short = view.length <= MAX_INLINE_VIEW_LEN;
        let after_length = row * size_of::<u128>() + size_of::<u32>();
        let buffer = select_unpredictable(is_short, 0, view.buffer_index as usize + 1);
        let offset = select_unpredictable(is_short, after_length, view.offset as usize);
        OpenEnded::new(&buffers[buffer][offset..], view.length as usize)
    })
}

/// Orders the string in `row` against `other`. A view holds its string's first bytes, and with Chinese
/// text those often settle the order, so that the string itself need not be read.
#[inline(always)]
pub fn compare_string(
    strings: &BinaryViewArray,
    row: usize,
    other: &[u8],
    collation: Collation,
) -> Ordering {
    let first_bytes = ByteView::from(strings.views()[row]).prefix.to_le_bytes();
    compare_leading_han(&first_bytes, other)
        .unwrap_or_else(|| collation.compare(strings.value(row), other))
}

/// Whether the first few long strings lie end to end, as in a chunk, where the processor prefetches.
fn seem_consecutive(strings: &BinaryViewArray) -> bool {
    const SAMPLED_STRINGS: usize = 4;
    let views = strings.views().iter().map(|&view| ByteView::from(view));
    let long = views.filter(|view| view.length > MAX_INLINE_VIEW_LEN);
    let mut pairs = long.take(SAMPLED_STRINGS).tuple_windows();
    pairs.all(|(a, b)| a.buffer_index == b.buffer_index && a.offset + a.length == b.offset)
}

/// Whether the strings' buffers, and that of their views, hold little else.
fn are_tightly_held(strings: &BinaryViewArray) -> bool {
    const SPARE_BYTES: usize = 64;
    let used = strings.views().inner().len() + strings.total_buffer_bytes_used();
    strings.get_buffer_memory_size() <= used + SPARE_BYTES
}

impl Vector {
    /// Returns the strings with a view for each row, which decodes a dictionary. It returns `None`
    /// for a vector of another family.
    pub fn views(&self) -> Option<Arc<BinaryViewArray>> {
        match &self.data {
            Data::Bytes(values) => Some(values.clone()),
            Data::Dict(codes, entries) => {
                let positions = codes.iter().map(|&code| u32::from(code)).collect();
                Some(gather_strings(entries, positions))
            }
            _ => None,
        }
    }

    /// Copies all the strings into one buffer, and returns it with the offset at which each ends.
    pub fn contiguous_strings(&self) -> (Vec<u8>, Vec<usize>) {
        let Some(values) = self.views() else {
            self.wrong_read(Family::Bytes);
        };

        let mut ends = vec![0; values.len()];
        let mut total = 0;
        for (end, &view) in ends.iter_mut().zip(values.views()) {
            total += view_length(view);
            *end = total;
        }

        let mut buffer = Vec::with_capacity(total);
        for text in values.bytes_iter() {
            buffer.extend_from_slice(text);
        }
        (buffer, ends)
    }

    /// Returns the total length of the strings that are not NULL. It is 0 for other families.
    pub fn total_string_length(&self) -> usize {
        match (&self.data, &self.nulls) {
            (Data::Bytes(values), None) => values.views().iter().copied().map(view_length).sum(),
            (Data::Dict(codes, entries), None) => codes
                .iter()
                .map(|&code| view_length(entries.views()[usize::from(code)]))
                .sum(),
            (Data::Bytes(_) | Data::Dict(..), Some(nulls)) => {
                nulls.valid_indices().map(|row| self.bytes(row).len()).sum()
            }
            _ => 0,
        }
    }

    /// Turns a short vector of strings into a dictionary with an entry for each row, so that rows
    /// taken from it are only codes. Any other vector is returned as it is.
    pub fn into_dictionary(self) -> Self {
        match self.data {
            Data::Bytes(values) if (1..=MAX_ENTRIES).contains(&values.len()) => {
                let codes = (0..values.len() as u16).collect();
                Self::new(Data::Dict(codes, values), self.nulls)
            }
            _ => self,
        }
    }

    /// Returns the values in the form that is best for storing. Integers are narrowed. Plain strings
    /// are dictionary-encoded if they are repetitive, and are copied either way, which releases the
    /// larger buffers that they came from.
    pub fn compacted(self) -> Self {
        let Data::Bytes(values) = &self.data else {
            return self.narrowed();
        };
        if values.len() < MIN_ROWS_PER_ENTRY && are_tightly_held(values) {
            return self;
        }
        let data = dictionary_encode(values).unwrap_or_else(|| Data::Bytes(Arc::new(values.gc())));
        Self::new(data, self.nulls.clone())
    }
}

/// Dictionary-encodes `values`. It gives up as soon as it has seen too many distinct strings.
fn dictionary_encode(values: &BinaryViewArray) -> Option<Data> {
    let max_entries = MAX_ENTRIES.min(values.len() / MIN_ROWS_PER_ENTRY);
    if max_entries == 0 {
        return None;
    }

    let mut entries = EntrySet::default();
    let mut codes = Vec::with_capacity(values.len());
    for row in 0..values.len() {
        let (code, _) = entries.insert_full(values.value(row));
        if entries.len() > max_entries {
            return None;
        }
        codes.push(code as u16);
    }
    let entries = BinaryViewArray::from_iter_values(entries);
    Some(Data::Dict(codes.into(), Arc::new(entries)))
}
