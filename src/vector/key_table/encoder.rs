//! Turns a key column of any type into 64-bit words that are equal when the values are.
//!
//! Integers stand for themselves and doubles for their bits. Strings and wider integers are
//! numbered as they are first seen. Key tables therefore hold nothing but words.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, BinaryViewArray};
use hashbrown::HashTable;

use super::{Data, Vector};
use crate::types::Collation;

/// The word of NULL. As a double it is -0, which is given the word of 0.
pub const NULL_WORD: i64 = i64::MIN;
/// The word of a value that was looked up and has never been numbered.
const UNSEEN: i64 = NULL_WORD + 1;
/// Words below this are the numbers of integers that cannot stand for themselves.
const LEAST_PLAIN: i64 = NULL_WORD + (1 << 33);

/// Byte strings, numbered from 0.
#[derive(Debug, Default)]
struct Numbering {
    numbers: HashTable<(u32, u32)>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Numbering {
    /// Only 32 bits of a hash are kept with each number, to grow without reading the strings.
    fn hash(key: &[u8]) -> u32 {
        foldhash::fast::FixedState::default().hash_one(key) as u32
    }

    fn stretch(hash: u32) -> u64 {
        u64::from(hash) << 32 | u64::from(hash)
    }

    fn find(&self, key: &[u8]) -> Option<i64> {
        let hash = Self::hash(key);
        let same = |&(own, number): &(u32, u32)| {
            let start = (number as usize)
                .checked_sub(1)
                .map_or(0, |before| self.ends[before]);
            own == hash && self.bytes[start..self.ends[number as usize]] == *key
        };
        self.numbers
            .find(Self::stretch(hash), same)
            .map(|&(_, number)| number.into())
    }

    fn insert(&mut self, key: &[u8]) -> i64 {
        self.find(key).unwrap_or_else(|| {
            let (hash, number) = (Self::hash(key), self.ends.len() as u32);
            self.bytes.extend_from_slice(key);
            self.ends.push(self.bytes.len());
            self.numbers
                .insert_unique(Self::stretch(hash), (hash, number), |e| Self::stretch(e.0));
            number.into()
        })
    }
}

/// The words of the entries of the dictionary seen last. Consecutive batches usually share one.
type Memo = Option<(Arc<BinaryViewArray>, Vec<i64>)>;

#[derive(Debug)]
pub struct Encoder {
    collation: Collation,
    numbering: Numbering,
    memo: Memo,
}

impl Encoder {
    pub fn new(collation: Collation) -> Self {
        Self {
            collation,
            numbering: Numbering::default(),
            memo: None,
        }
    }

    pub fn insert<'a>(&mut self, vector: &'a Vector) -> Cow<'a, [i64]> {
        encode(vector, self.collation, &mut self.memo, |key| {
            Some(self.numbering.insert(key))
        })
    }

    pub fn find<'a>(&self, vector: &'a Vector) -> Cow<'a, [i64]> {
        encode(vector, self.collation, &mut None, |key| {
            self.numbering.find(key)
        })
    }

    pub fn memory(&self) -> usize {
        self.numbering.bytes.len() + self.numbering.ends.len() * 20
    }
}

fn encode<'a>(
    vector: &'a Vector,
    collation: Collation,
    memo: &mut Memo,
    mut number: impl FnMut(&[u8]) -> Option<i64>,
) -> Cow<'a, [i64]> {
    let mut key = Vec::new();
    let mut of_text = |text: &[u8]| {
        key.clear();
        collation.key(text, &mut key);
        number(&key).unwrap_or(UNSEEN)
    };
    let mut words: Cow<[i64]> = match &vector.data {
        Data::F64(values) => values
            .iter()
            .map(|value| (value + 0.0).to_bits() as i64)
            .collect(),
        Data::Dict(codes, entries) if entries.len() <= codes.len() => {
            memo.take_if(|(seen, _)| !Arc::ptr_eq(seen, entries));
            let (_, known) = memo.get_or_insert_with(|| {
                (
                    entries.clone(),
                    (0..entries.len())
                        .map(|i| of_text(entries.value(i)))
                        .collect(),
                )
            });
            let known = &known[..];
            codes.iter().map(|&code| known[usize::from(code)]).collect()
        }
        Data::Bytes(_) | Data::Dict(..) => (0..vector.len())
            .map(|row| of_text(vector.bytes(row)))
            .collect(),
        _ => match vector.i64s() {
            Some(values) if vector.is_narrow() || super::extremes(&values).0 >= LEAST_PLAIN => {
                values
            }
            _ => (0..vector.len())
                .map(|row| {
                    let value = vector.exact(row);
                    match value.to_i128().and_then(|value| i64::try_from(value).ok()) {
                        Some(plain @ LEAST_PLAIN..) => plain,
                        _ => number(&value.to_le_bytes()).map_or(UNSEEN, |n| UNSEEN + 1 + n),
                    }
                })
                .collect(),
        },
    };
    if let Some(nulls) = &vector.nulls {
        let words = words.to_mut();
        (!nulls.inner())
            .set_indices()
            .for_each(|row| words[row] = NULL_WORD);
    }
    words
}
