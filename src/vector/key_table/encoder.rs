//! Key encoding: turning a column of any type into 64-bit words that are equal when the values are.
//!
//! A value that does not fit a word is *interned*: it gets an id, counting from 0, when it is first
//! inserted. Words are therefore comparable only if the same [`Encoder`] made them.
//!
//! | Value | Word |
//! |---|---|
//! | NULL | [`NULL_WORD`] |
//! | a double | its bits. -0 is encoded as 0, which leaves the bits of -0 free for NULL. |
//! | a string | the interned id of its collation key |
//! | an integer from [`LEAST_PLAIN_WORD`] to `i64::MAX` | itself |
//! | any other integer | [`FIRST_INTERNED_WORD`] plus its interned id |
//! | a value that a lookup finds was never interned | [`UNSEEN_WORD`] |

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, BinaryViewArray};
use hashbrown::HashTable;

use super::Words;
use crate::types::{Collation, number};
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
    collation: Collation,
    interner: Interner,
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
            collation,
            interner: Interner::default(),
            last_dictionary: None,
        }
    }

    /// Returns each row's word, and interns the values that need it.
    pub(super) fn encode_for_insert<'a>(&mut self, vector: &'a Vector) -> Words<'a> {
        let intern = |bytes: &[u8]| Some(self.interner.intern(bytes));
        encode(vector, self.collation, &mut self.last_dictionary, intern)
    }

    /// Returns each row's word, without interning anything.
    pub(super) fn encode_for_find<'a>(&self, vector: &'a Vector) -> Words<'a> {
        let find = |bytes: &[u8]| self.interner.find(bytes);
        encode(vector, self.collation, &mut None, find)
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.interner.memory_bytes()
    }
}

/// Returns each row's word. `id_of` gives the interned id of a byte string, if it has one.
fn encode<'a>(
    vector: &'a Vector,
    collation: Collation,
    last_dictionary: &mut Option<EncodedDictionary>,
    mut id_of: impl FnMut(&[u8]) -> Option<i64>,
) -> Words<'a> {
    let mut key = Vec::new();
    let mut string_word = |text: &[u8]| {
        key.clear();
        collation.write_key(text, &mut key);
        id_of(&key).unwrap_or(UNSEEN_WORD)
    };

    // Encode every row as if none were NULL.
    let mut words: Words = match &vector.data {
        // Adding zero turns -0 into 0.
        Data::F64(values) => values
            .iter()
            .map(|value| (value + 0.0).to_bits() as i64)
            .collect(),
        Data::Dict(codes, entries) if entries.len() <= codes.len() => {
            let entry_words = encode_entries(entries, last_dictionary, string_word);
            codes
                .iter()
                .map(|&code| entry_words[usize::from(code)])
                .collect()
        }
        Data::Bytes(_) | Data::Dict(..) => (0..vector.len())
            .map(|row| string_word(vector.bytes(row)))
            .collect(),
        _ => encode_integers(vector, id_of),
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
    mut string_word: impl FnMut(&[u8]) -> i64,
) -> &'a [i64] {
    if let Some(cached) = cache
        && !Arc::ptr_eq(&cached.entries, entries)
    {
        *cache = None;
    }
    let encoded = cache.get_or_insert_with(|| EncodedDictionary {
        entries: entries.clone(),
        words: (0..entries.len())
            .map(|code| string_word(entries.value(code)))
            .collect(),
    });
    &encoded.words
}

/// Returns the word of each value of an exact vector.
fn encode_integers(vector: &Vector, mut id_of: impl FnMut(&[u8]) -> Option<i64>) -> Words<'_> {
    // Usually every value is its own word, and a vector of 64-bit integers is not even copied.
    if let Some(values) = vector.i64s()
        && (vector.is_narrow() || min_max(&values).0 >= LEAST_PLAIN_WORD)
    {
        return values;
    }

    let mut words = vec![0; vector.len()];
    for (row, word) in words.iter_mut().enumerate() {
        let value = vector.exact(row);
        *word = match number::to_i64(value) {
            Some(plain @ LEAST_PLAIN_WORD..) => plain,
            _ => id_of(&value.to_le_bytes()).map_or(UNSEEN_WORD, |id| FIRST_INTERNED_WORD + id),
        };
    }
    Cow::Owned(words)
}

/// A string interner, which gives each distinct byte string an id, counting from 0.
#[derive(Debug, Default)]
struct Interner {
    table: HashTable<InternedString>,
    /// All the strings end to end, in order of their ids.
    bytes: Vec<u8>,
    /// The offset in `bytes` at which each string ends.
    ends: Vec<usize>,
}

/// An entry in an interner's hash table.
#[derive(Debug)]
struct InternedString {
    /// The string's hash, which is kept so that the table can grow without reading the strings.
    hash: u32,
    id: u32,
}

impl Interner {
    /// An estimate of the memory that each string takes in `table` and `ends`.
    const OVERHEAD_PER_STRING: usize = 20;

    fn find(&self, string: &[u8]) -> Option<i64> {
        let hash = hash_string(string);
        let is_match = |entry: &InternedString| entry.hash == hash && self.get(entry.id) == string;
        let entry = self.table.find(widen_hash(hash), is_match)?;
        Some(entry.id.into())
    }

    /// Returns the id of `string`, which gets the next one if it is new.
    fn intern(&mut self, string: &[u8]) -> i64 {
        if let Some(id) = self.find(string) {
            return id;
        }

        let hash = hash_string(string);
        let id = self.ends.len() as u32;
        self.bytes.extend_from_slice(string);
        self.ends.push(self.bytes.len());
        let entry = InternedString { hash, id };
        self.table
            .insert_unique(widen_hash(hash), entry, |entry| widen_hash(entry.hash));
        id.into()
    }

    /// Returns the string that has `id`.
    #[inline]
    fn get(&self, id: u32) -> &[u8] {
        let id = id as usize;
        let start = if id == 0 { 0 } else { self.ends[id - 1] };
        &self.bytes[start..self.ends[id]]
    }

    fn memory_bytes(&self) -> usize {
        self.bytes.len() + self.ends.len() * Self::OVERHEAD_PER_STRING
    }
}

#[inline]
fn hash_string(string: &[u8]) -> u32 {
    foldhash::fast::FixedState::default().hash_one(string) as u32
}

/// Repeats a 32-bit hash in both halves of a word, because `hashbrown` uses the bits at both ends.
#[inline]
fn widen_hash(hash: u32) -> u64 {
    (u64::from(hash) << 32) | u64::from(hash)
}
