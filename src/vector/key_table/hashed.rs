//! The key table's lookup for any keys: an open-addressing hash table with linear probing.
//!
//! A slot is one 64-bit word, and is 0 if it is empty. The key itself is in the key table's list of
//! keys, and is read only when the slot's *tag* matches:
//!
//! ```text
//! 63                          32 31                           0
//! | tag: the hash's high half   | key id + 1                  |
//! ```
//!
//! The number of slots is a power of two, and at most two thirds of them are full. Keys are never
//! removed.

use std::hint::select_unpredictable;

use super::{Inserted, Words};
use crate::vector::ABSENT;
use crate::vector::hash::mix_integers;

const EMPTY: u64 = 0;
const TAG_MASK: u64 = 0xFFFF_FFFF_0000_0000;
const MIN_SLOTS: usize = 16;

/// Rows are handled in blocks of this many, and a block's slots are prefetched together.
pub(super) const PREFETCH_ROWS: usize = 512;
/// A table of up to this many slots is expected to stay in cache, and is not prefetched.
const CACHED_SLOTS: usize = 1 << 16;

#[derive(Debug)]
pub(super) struct HashSlots {
    pub slots: Vec<u64>,
}

/// Where the search for a key ended.
pub(super) enum Probe {
    Found {
        id: u32,
    },
    /// The key is not in the table, and belongs in the empty slot at `position`.
    Vacant {
        position: usize,
    },
}

impl HashSlots {
    /// Makes a table with room for `capacity` keys. It holds the `key_count` distinct keys in
    /// `stored`, where a key's row is its id.
    pub(super) fn new(stored: &[Words], key_count: usize, capacity: usize) -> Self {
        let hashes = hash_rows(stored, key_count);
        let full_slots = hashes
            .into_iter()
            .zip(0..)
            .map(|(hash, id)| make_slot(hash, id));
        Self::from_full_slots(full_slots, capacity)
    }

    /// Returns a copy of the table with room for `capacity` keys.
    pub(super) fn grown(&self, capacity: usize) -> Self {
        let full_slots = self.slots.iter().copied().filter(|&slot| slot != EMPTY);
        Self::from_full_slots(full_slots, capacity)
    }

    fn from_full_slots(full_slots: impl Iterator<Item = u64>, capacity: usize) -> Self {
        let mut slots = vec![EMPTY; (capacity * 2).next_power_of_two().max(MIN_SLOTS)];
        for slot in full_slots {
            // A probe reads only a hash's tag, so a slot can stand in for its key's hash. The keys
            // are distinct, so none needs to be compared.
            match probe(&slots, slot, |_| false) {
                Probe::Vacant { position } => slots[position] = slot,
                Probe::Found { .. } => unreachable!("a probe that matches no key found one"),
            }
        }
        Self { slots }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        size_of_val(self.slots.as_slice())
    }

    pub(super) fn has_room_for(&self, keys: usize) -> bool {
        keys * 3 <= self.slots.len() * 2
    }

    /// Returns each row's key id, or [`ABSENT`].
    pub(super) fn find(&self, keys: &[i64], columns: &[Words], rows: usize) -> Vec<u32> {
        let slots = self.slots.as_slice();
        let mut ids = Vec::with_capacity(rows);
        for block in hash_rows(columns, rows).chunks(PREFETCH_ROWS) {
            prefetch(slots, block);
            for &hash in block {
                let row = ids.len();
                let id = match probe(slots, hash, |id| row_has_key(columns, row, keys, id)) {
                    Probe::Found { id } => id,
                    Probe::Vacant { .. } => ABSENT,
                };
                ids.push(id);
            }
        }
        ids
    }

    /// Adds the new keys, and appends them to `keys`, which holds `key_count` keys so far. It returns
    /// `None`, and changes nothing, if the rows could fill more than two thirds of the slots.
    pub(super) fn try_insert(
        &mut self,
        keys: &mut Vec<i64>,
        key_count: usize,
        columns: &[Words],
        rows: usize,
    ) -> Option<Inserted> {
        if !self.has_room_for(key_count + rows) {
            return None;
        }
        let slots = self.slots.as_mut_slice();

        // Probe for each row's key, and give it the next id if the probe ends at an empty slot.
        let mut next_id = key_count as u32;
        let mut ids = Vec::with_capacity(rows);
        let mut first_rows = Vec::new();
        for block in hash_rows(columns, rows).chunks(PREFETCH_ROWS) {
            prefetch(slots, block);
            for &hash in block {
                let row = ids.len();
                let id = match probe(slots, hash, |id| row_has_key(columns, row, keys, id)) {
                    Probe::Found { id } => id,
                    Probe::Vacant { position } => {
                        let id = next_id;
                        next_id += 1;
                        slots[position] = make_slot(hash, id);
                        first_rows.push(row as u32);
                        keys.extend(columns.iter().map(|words| words[row]));
                        id
                    }
                };
                ids.push(id);
            }
        }
        Some(Inserted { ids, first_rows })
    }
}

/// Returns the hash of each row's key.
fn hash_rows(columns: &[Words], rows: usize) -> Vec<u64> {
    let mut hashes = vec![0; rows];
    for words in columns {
        mix_integers(words, &mut hashes);
    }
    hashes
}

#[inline(always)]
pub(super) fn make_slot(hash: u64, id: u32) -> u64 {
    (hash & TAG_MASK) | u64::from(id + 1)
}

/// Returns the position at which the probe for `hash` starts. It depends only on the tag, so the
/// table can grow without reading or hashing its keys again.
#[inline(always)]
fn home_position(hash: u64, slot_count: usize) -> usize {
    (((hash >> 32) * slot_count as u64) >> 32) as usize
}

/// Searches the slots in turn from a hash's home position, until it meets the key or an empty slot.
/// `is_wanted` says whether the key with a given id is the one that is sought.
#[inline(always)]
pub(super) fn probe(slots: &[u64], hash: u64, is_wanted: impl Fn(usize) -> bool) -> Probe {
    let mut position = home_position(hash, slots.len());
    loop {
        let slot = slots[position];
        if slot == EMPTY {
            return Probe::Vacant { position };
        }
        let id = slot as u32 - 1;
        if (slot ^ hash) & TAG_MASK == 0 && is_wanted(id as usize) {
            return Probe::Found { id };
        }
        position = (position + 1) & (slots.len() - 1);
    }
}

/// Guesses the id of a hash's key from its home slot and the next, with no branch. It gives 0 if neither
/// has its tag.
#[inline(always)]
pub(super) fn likely_id(slots: &[u64], hash: u64) -> u32 {
    let home = home_position(hash, slots.len());
    let mut id = 0;
    for slot in [slots[(home + 1) & (slots.len() - 1)], slots[home]] {
        id = select_unpredictable((slot ^ hash) & TAG_MASK == 0, slot as u32, id);
    }
    id.saturating_sub(1)
}

/// Prefetches each hash's home slot, by reading it. These loads do not depend on one another, so
/// their cache misses overlap, and the probes that follow find their slots in cache.
fn prefetch(slots: &[u64], hashes: &[u64]) {
    if slots.len() <= CACHED_SLOTS {
        return;
    }
    let mut combined = 0;
    for &hash in hashes {
        combined ^= slots[home_position(hash, slots.len())];
    }
    // This keeps the compiler from removing the loads.
    std::hint::black_box(combined);
}

/// Returns whether a row of `columns` has the stored key `id`.
#[inline(always)]
fn row_has_key(columns: &[Words], row: usize, keys: &[i64], id: usize) -> bool {
    let key = &keys[id * columns.len()..][..columns.len()];
    key.iter()
        .zip(columns)
        .all(|(&word, words)| word == words[row])
}
