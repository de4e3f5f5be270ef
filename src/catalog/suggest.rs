//! Adds "did you mean ...?" to an error about an unknown name.

use crate::error::Error;

/// A suggestion may be one edit away for every this many characters of the unknown name.
const CHARACTERS_PER_EDIT: usize = 3;

/// A suggestion is never more edits away than this.
const MAX_EDITS: usize = 3;

/// A known name is not compared if its length differs by more than this many bytes for each edit.
const MAX_BYTES_PER_EDIT: usize = 3;

/// Adds the nearest of the `known` names to an `error` about the `unknown` one, if any is near.
///
/// Nearness is the optimal string alignment distance, ignoring case: an edit inserts, deletes or
/// replaces a character, or swaps two neighbours. A name that differs only in case is not offered.
pub fn suggest_nearest_name<'a>(
    error: Error,
    unknown: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Error {
    let max_edits = (unknown.chars().count() / CHARACTERS_PER_EDIT).min(MAX_EDITS);
    let unknown = unknown.to_lowercase();
    let nearest = known
        .into_iter()
        .filter(|name| name.len().abs_diff(unknown.len()) <= MAX_BYTES_PER_EDIT * max_edits)
        .map(|name| (strsim::osa_distance(&name.to_lowercase(), &unknown), name))
        .filter(|(edits, _)| (1..=max_edits).contains(edits))
        .min();
    match nearest {
        Some((_, name)) => error.with_suffix(format!("; did you mean '{name}'?")),
        None => error,
    }
}
