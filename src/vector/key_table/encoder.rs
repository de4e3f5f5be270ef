//! Key encoding: turning a column of any type into 64-bit words that are equal when the values are.
//!
//! A value that does not fit a word is *interned*: it gets an id, counting from 0, when it is first
//! inserted. Words are therefore comparable only if the same [`Encoder`] made them.
//!
//! | Value | Word |
//! |---|---|
//! | NULL | [`NULL_WORD`] |
//! | a double | its bits. -0 is encoded as 0, which leaves the bits of -0 free for NULL. |
//! | a string | its interned id, which all its equals under the collation share |
//! | an integer from [`LEAST_PLAIN_WORD`] to `i64::MAX` | itself |
//! | any other integer | [`FIRST_INTERNED_WORD`] plus its interned id |
//! | a value that a lookup finds was never interned | [`UNSEEN_WORD`] |

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, BinaryViewArray};

use super::Words;
use super::interner::Interner;
use crate::types::{Collation, Family, number};
use crate::vector::axis::NULL_WORD;
use crate::vector::integers::min_max;
use crate::vector::{Data, Vector};

/// A word that no inserted string or integer has, so that a lookup of it finds nothing.
const UNSEEN_WORD: i64 = NULL_WORD + 1;
/// The word of the integer whose interned id is 0.
const FIRST_INTERNED_WORD: i64 = UNSEEN_WORD + 1;
/// The least integer that is its own word. The words below it have room for every 32-bit id.
const LEAST_PLAIN_WORD: i64 = NULL_WORD + (1 << 33);

/// Encodes one column of a key table's key.
#[derive(Debug)]
pub(super) struct Encoder {
    strings: Interner,
    /// This has the bytes of the integers that are not their own words.
    wide_integers: Interner,
    /// The dictionary that was inserted last. Consecutive batches usually share one.
    last_dictionary: Option<EncodedDictionary>,
}

/// A dictionary, and the word of each of its entries.
#[derive(Debug)]
struct EncodedDictionary {
    entries: Arc<BinaryViewArray>,
    words: Vec<i64>,
}

impl Encoder {
    pub(super) fn new(collation: Collation) -> Self {
        Self {
            strings: Interner::new(collation),
            wide_integers: Interner::new(Collation::Binary),
            last_dictionary: None,
        }
    }

    /// Returns each row's word, and interns the values that need it.
    pub(super) fn encode_for_insert<'a>(&mut self, vector: &'a Vector) -> Words<'a> {
        let interner = match vector.family() {
            Family::Bytes => &mut self.strings,
            Family::Exact | Family::Float => &mut self.wide_integers,
        };
        encode(vector, &mut self.last_dictionary, |values| {
            interner.intern(values)
        })
    }

    /// Returns each row's word, without interning anything.
    pub(super) fn encode_for_find<'a>(&self, vector: &'a Vector) -> Words<'a> {
        let interner = match vector.family() {
            Family::Bytes => &self.strings,
            Family::Exact | Family::Float => &self.wide_integers,
        };
        encode(vector, &mut None, |values| {
            interner.find(values, UNSEEN_WORD)
        })
    }

    /// The number of strings that have been interned, whose words are the numbers below it.
    pub(super) fn string_count(&self) -> usize {
        self.strings.len()
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.strings.memory_bytes() + self.wide_integers.memory_bytes()
    }
}

/// Returns each row's word. `ids_of` gives the interned id of each string, or [`UNSEEN_WORD`].
fn encode<'a>(
    vector: &'a Vector,
    last_dictionary: &mut Option<EncodedDictionary>,
    ids_of: impl FnOnce(&BinaryViewArray) -> Vec<i64>,
) -> Words<'a> {
    // Encode every row as if none were NULL.
    let mut words: Words = match &vector.data {
        // Adding zero turns -0 into 0.
        Data::F64(values) => values
            .iter()
            .map(|value| (value + 0.0).to_bits() as i64)
            .collect(),
        Data::Dict(codes, entries) if entries.len() <= codes.len() => {
            let entry_words = encode_entries(entries, last_dictionary, ids_of);
            codes
                .iter()
                .map(|&code| entry_words[usize::from(code)])
                .collect()
        }
        Data::Bytes(_) | Data::Dict(..) => {
            ids_of(&vector.views().expect("the vector holds strings")).into()
        }
        _ => encode_integers(vector, ids_of),
    };

    // Then overwrite the words of the NULLs.
    if let Some(nulls) = &vector.nulls {
        let words = words.to_mut();
        for row in (!nulls.inner()).set_indices() {
            words[row] = NULL_WORD;
        }
    }
    words
}

/// Returns the word of each entry of a dictionary. They are computed only if `cache` does not hold
/// the same dictionary already.
fn encode_entries<'a>(
    entries: &Arc<BinaryViewArray>,
    cache: &'a mut Option<EncodedDictionary>,
    ids_of: impl FnOnce(&BinaryViewArray) -> Vec<i64>,
) -> &'a [i64] {
    if let Some(cached) = cache
        && !Arc::ptr_eq(&cached.entries, entries)
    {
        *cache = None;
    }
    let encoded = cache.get_or_insert_with(|| EncodedDictionary {
        entries: entries.clone(),
        words: ids_of(entries),
    });
    &encoded.words
}

/// Returns the word of each value of an exact vector.
fn encode_integers(
    vector: &Vector,
    ids_of: impl FnOnce(&BinaryViewArray) -> Vec<i64>,
) -> Words<'_> {
    // Usually every value is its own word, and a vector of 64-bit integers is not even copied.
    if let Some(values) = vector.i64s()
        && (vector.is_narrow() || min_max(&values).0 >= LEAST_PLAIN_WORD)
    {
        return values;
    }

    let mut words = vec![UNSEEN_WORD; vector.len()];
    let mut wide_rows = Vec::new();
    for (row, word) in words.iter_mut().enumerate() {
        match number::to_i64(vector.exact(row)) {
            Some(plain @ LEAST_PLAIN_WORD..) => *word = plain,
            _ => wide_rows.push(row),
        }
    }

    let wide_values = wide_rows.iter().map(|&row| vector.exact(row).to_le_bytes());
    let ids = ids_of(&BinaryViewArray::from_iter_values(wide_values));
    for (row, id) in wide_rows.into_iter().zip(ids) {
        if id != UNSEEN_WORD {
            words[row] = FIRST_INTERNED_WORD + id;
        }
    }
    Cow::Owned(words)
}
