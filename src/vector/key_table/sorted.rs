//! The key table's lookup for a key of one column that arrives in ascending order, as a primary key
//! often does.
//!
//! Such keys need no structure beside themselves. A row either repeats the last key or has a new
//! one, so an insert is one comparison. The stored keys are then sorted and a key's position is its
//! id, so a lookup is a binary search.

use super::{Inserted, Words};
use crate::vector::ABSENT;

/// Appends the new keys to `keys`. It returns `None`, and changes nothing, unless there is one
/// column, with at least one row, that carries on the ascending order.
pub(super) fn try_insert(keys: &mut Vec<i64>, columns: &[Words]) -> Option<Inserted> {
    let [words] = columns else {
        return None;
    };
    let first_word = *words.first()?;
    let last_key = keys.last().copied();
    if !words.is_sorted() || last_key.is_some_and(|last_key| last_key > first_word) {
        return None;
    }

    // This loop does not branch on whether a key is new. Every row is written down as the first of
    // the next new key, and is overwritten by the next row unless it really was.
    let old_keys = keys.len();
    let mut new_keys = 0;
    let mut previous = last_key.unwrap_or(first_word.wrapping_sub(1));
    let mut ids = vec![0; words.len()];
    let mut first_rows = vec![0; words.len()];
    for (row, (id, &word)) in ids.iter_mut().zip(words.iter()).enumerate() {
        first_rows[new_keys] = row as u32;
        new_keys += usize::from(word != previous);
        previous = word;
        *id = (old_keys + new_keys - 1) as u32;
    }
    first_rows.truncate(new_keys);

    keys.extend(first_rows.iter().map(|&row| words[row as usize]));
    Some(Inserted { ids, first_rows })
}

/// Returns each row's key id, or [`ABSENT`].
pub(super) fn find(keys: &[i64], columns: &[Words], rows: usize) -> Vec<u32> {
    // A table whose key is not one column has this lookup only while it is empty.
    let [words] = columns else {
        return vec![ABSENT; rows];
    };
    words[..rows]
        .iter()
        .map(|word| keys.binary_search(word).map_or(ABSENT, |id| id as u32))
        .collect()
}
