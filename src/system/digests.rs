//! The totals for each shape of statement since the database was started.

use std::sync::Arc;

use indexmap::IndexMap;
use md5::{Digest, Md5};

/// The most shapes that are told apart. Any further ones share one row, as they do in MySQL.
const MAX_SHAPES: usize = 10_000;
const OTHER_SHAPES: &str = "(other shapes)";

/// The most characters of a sample statement that are kept.
const SAMPLE_CHARACTERS: usize = 4096;

/// The shapes by their text, in the order in which they were first seen.
#[derive(Default)]
pub struct Digests(IndexMap<Arc<str>, Shape, foldhash::fast::RandomState>);

#[derive(Clone)]
pub struct Shape {
    /// The MD5 hash of the shape's text, in hexadecimal.
    pub digest: Arc<str>,
    /// The first statement that had the shape.
    pub sample: Arc<str>,
    pub totals: Totals,
}

/// Sums over all executions of a shape.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub executions: usize,
    pub errors: usize,
    pub elapsed_us: u64,
    /// The rows that the statements gave or changed.
    pub rows_out: usize,
    pub partition_count: usize,
    pub round_trips: usize,
    pub bytes_remote: usize,
    pub server_count: usize,
    /// The statements that made their transactions two-phase.
    pub two_phase_commits: usize,
}

impl Digests {
    /// Returns the entry for the shape `text`, which the statement `sql` has.
    pub fn shape(&mut self, text: &str, sql: &str) -> &mut Shape {
        if let Some(position) = self.0.get_index_of(text) {
            return &mut self.0[position];
        }
        let text = if self.0.len() < MAX_SHAPES {
            text
        } else {
            OTHER_SHAPES
        };
        self.0.entry(text.into()).or_insert_with(|| Shape {
            digest: hex::encode_upper(Md5::digest(text)).into(),
            sample: String::from_iter(sql.chars().take(SAMPLE_CHARACTERS)).into(),
            totals: Totals::default(),
        })
    }

    /// Copies the list, so that the caller need not hold the history's lock while it reads.
    pub(super) fn to_vec(&self) -> Vec<(Arc<str>, Shape)> {
        let shapes = self.0.iter();
        shapes
            .map(|(text, shape)| (text.clone(), shape.clone()))
            .collect()
    }
}
