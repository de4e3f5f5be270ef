//! A string interner, which gives each distinct string an id, counting from 0.
//!
//! Strings are distinct as a collation says, and the first spelling of each is the one that is kept.
//! It is in a *record*, and a slot of the hash table has that record's place:
//!
//! ```text
//! slots     | tag, place |  ...
//!                    |
//! records   | id, length | text, padded to eight bytes | id, length | ...
//! ```
//!
//! A lookup in a large table misses the cache twice, for the slot and for the record. So strings are
//! handled in blocks, and both are prefetched for a whole block.

use arrow::array::{Array, BinaryViewArray};

use super::hashed::{HashSlots, PREFETCH_ROWS, Probe, likely_id, make_slot, probe};
use crate::types::Collation;
use crate::vector::hash::StringHasher;

/// A record starts at a multiple of this many bytes, which is also the size of its header.
const RECORD_UNIT: usize = 8;

/// Records of up to this many bytes in all are expected to stay in cache, and are not prefetched.
const CACHED_RECORD_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub(super) struct Interner {
    collation: Collation,
    /// This is made with the first string, since most key columns never have one.
    table: Option<HashSlots>,
    records: Records,
    len: usize,
}

#[derive(Debug, Default)]
struct Records(Vec<u8>);

impl Interner {
    pub fn new(collation: Collation) -> Self {
        Self {
            collation,
            table: None,
            records: Records::default(),
            len: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn memory_bytes(&self) -> usize {
        self.records.0.len() + self.table.as_ref().map_or(0, HashSlots::memory_bytes)
    }

    /// Returns the id of each string, or `unseen` for one that has none.
    pub fn find(&self, strings: &BinaryViewArray, unseen: i64) -> Vec<i64> {
        let Some(HashSlots { slots }) = &self.table else {
            return vec![unseen; strings.len()];
        };
        let hashes = StringHasher::new(self.collation).hash_all(strings);
        let mut ids = Vec::with_capacity(hashes.len());
        for block in hashes.chunks(PREFETCH_ROWS) {
            self.records.prefetch(slots, block);
            for &hash in block {
                let text = strings.value(ids.len());
                let is_wanted = |place: usize| self.records.holds(place, text, self.collation);
                ids.push(match probe(slots, hash, is_wanted) {
                    Probe::Found { id: place } => self.records.id(place as usize).into(),
                    Probe::Vacant { .. } => unseen,
                });
            }
        }
        ids
    }

    /// Returns the id of each string. One that is new gets the next.
    pub fn intern(&mut self, strings: &BinaryViewArray) -> Vec<i64> {
        let hashes = StringHasher::new(self.collation).hash_all(strings);
        let table = self.table.get_or_insert_with(|| HashSlots::new(&[], 0, 0));
        let mut ids = Vec::with_capacity(hashes.len());
        for block in hashes.chunks(PREFETCH_ROWS) {
            // Growing fourfold halves the times that the slots are copied.
            if !table.has_room_for(self.len + block.len()) {
                *table = table.grown(2 * self.len + block.len());
            }
            let slots = table.slots.as_mut_slice();
            self.records.prefetch(slots, block);

            for &hash in block {
                let text = strings.value(ids.len());
                let is_wanted = |place: usize| self.records.holds(place, text, self.collation);
                ids.push(match probe(slots, hash, is_wanted) {
                    Probe::Found { id: place } => self.records.id(place as usize).into(),
                    Probe::Vacant { position } => {
                        let id = self.len as u32;
                        self.len += 1;
                        slots[position] = make_slot(hash, self.records.push(id, text));
                        id.into()
                    }
                });
            }
        }
        ids
    }
}

impl Records {
    /// Adds a record, and returns its place.
    #[inline(always)]
    fn push(&mut self, id: u32, text: &[u8]) -> u32 {
        let place = self.0.len() / RECORD_UNIT;
        let header = u64::from(id) | (text.len() as u64) << 32;
        let end = (self.0.len() + RECORD_UNIT + text.len()).next_multiple_of(RECORD_UNIT);
        self.0.extend_from_slice(&header.to_le_bytes());
        self.0.extend_from_slice(text);
        self.0.extend_from_slice(&[0; RECORD_UNIT]);
        self.0.truncate(end);
        u32::try_from(place).expect("one table's strings take less than 32 GiB")
    }

    #[inline(always)]
    fn header(&self, place: usize) -> u64 {
        let (units, _) = self.0.as_chunks::<RECORD_UNIT>();
        u64::from_le_bytes(units[place])
    }

    #[inline(always)]
    fn id(&self, place: usize) -> u32 {
        self.header(place) as u32
    }

    /// Whether the record at `place` is equal to `text`. It usually has the very same bytes.
    #[inline(always)]
    fn holds(&self, place: usize, text: &[u8], collation: Collation) -> bool {
        let length = (self.header(place) >> 32) as usize;
        let kept = &self.0[(place + 1) * RECORD_UNIT..][..length];
        kept == text || collation.compare(kept, text).is_eq()
    }

    /// Prefetches the slot of each hash, and then the record that it probably leads to.
    fn prefetch(&self, slots: &[u64], hashes: &[u64]) {
        if self.0.len() <= CACHED_RECORD_BYTES {
            return;
        }
        let mut starts = [0; PREFETCH_ROWS];
        for (start, &hash) in starts.iter_mut().zip(hashes) {
            *start = likely_id(slots, hash) as usize * RECORD_UNIT;
        }

        // A record often runs on into the next cache line.
        let last = self.0.len() - 1;
        let mut combined = 0;
        for &start in &starts[..hashes.len()] {
            combined ^= self.0[start] ^ self.0[last.min(start + 4 * RECORD_UNIT)];
        }
        std::hint::black_box(combined);
    }
}
