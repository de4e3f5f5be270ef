//! Finds the build rows that have the same keys as a probe row.

use std::ops::Range;
use std::sync::OnceLock;

use arrow::buffer::BooleanBuffer;

use crate::error::Result;
use crate::expr::evaluate_all;
use crate::plan::{JoinKey, Side};
use crate::vector::{ABSENT, Batch, KeyTable, Vector, rows_in_mask};

pub struct KeyIndex {
    keys: Vec<JoinKey>,
    table: KeyTable,
    /// The number of each build row's key.
    pub key_of_row: Vec<u32>,
    /// These are made when first needed, which for many joins is never.
    row_lists: OnceLock<RowLists>,
}

impl KeyIndex {
    /// Makes an index of `rows` build rows, which have `values` for the left sides of `keys`.
    pub fn new(keys: Vec<JoinKey>, values: &[Vector], rows: usize) -> Self {
        let collations = keys.iter().map(|key| key.side(Side::Left).ty.collation());
        let (table, key_of_row) = KeyTable::build(collations, values, rows);
        Self {
            keys,
            table,
            key_of_row,
            row_lists: OnceLock::new(),
        }
    }

    pub fn key_count(&self) -> usize {
        self.table.len()
    }

    /// About how many bytes it holds, counting each row's key number and its place in a list.
    pub fn memory_bytes(&self) -> usize {
        self.table.memory_bytes() + 2 * size_of_val(&self.key_of_row[..])
    }

    /// The number of each probe row's key, or [`ABSENT`] if no build row has that key.
    pub fn find(&self, probe: &Batch) -> Result<Vec<u32>> {
        let values = evaluate_all(self.keys.iter().map(|key| key.side(Side::Right)), probe)?;
        let mut found = self.table.find(&values, probe.rows);

        // The key table takes NULL for a value like any other, but `=` matches it with nothing.
        for (values, key) in values.iter().zip(&self.keys) {
            if let Some(nulls) = &values.nulls
                && !key.null_safe
            {
                for row in (!nulls.inner()).set_indices() {
                    found[row] = ABSENT;
                }
            }
        }
        Ok(found)
    }

    pub fn row_lists(&self) -> &RowLists {
        self.row_lists
            .get_or_init(|| self.lists_of(0..self.key_of_row.len() as u32))
    }

    /// Sorts some build rows by their keys, with a counting sort. Those of one key keep their order.
    pub fn lists_of(&self, listed_rows: impl ExactSizeIterator<Item = u32> + Clone) -> RowLists {
        // Count each key's rows and add the counts up. They are kept two places to the right, so
        // that `starts[k + 1]` comes to be where the rows of key `k` start.
        let key_of = |row: u32| self.key_of_row[row as usize] as usize;
        let mut starts = vec![0; self.key_count() + 2];
        for row in listed_rows.clone() {
            starts[key_of(row) + 2] += 1;
        }
        for position in 1..starts.len() {
            starts[position] += starts[position - 1];
        }

        // Placing the rows moves `starts[k + 1]` on to their end, which is where key `k + 1` starts.
        let mut rows = vec![0; listed_rows.len()];
        for row in listed_rows {
            let next_free = &mut starts[key_of(row) + 1];
            rows[*next_free as usize] = row;
            *next_free += 1;
        }
        RowLists { starts, rows }
    }
}

/// Build rows, sorted by the numbers of their keys.
pub struct RowLists {
    /// The rows of key `k` are `rows[starts[k]..starts[k + 1]]`.
    starts: Vec<u32>,
    pub rows: Vec<u32>,
}

impl RowLists {
    /// Where the rows of a key are in [`Self::rows`]. [`ABSENT`] has none.
    #[inline]
    pub fn span_of(&self, key: u32) -> Range<u32> {
        match key {
            ABSENT => 0..0,
            _ => self.starts[key as usize]..self.starts[key as usize + 1],
        }
    }

    /// All the rows of each probe row's key.
    pub fn candidates(&self, keys: &[u32]) -> Candidates<'_> {
        Candidates {
            build_rows: &self.rows,
            spans: keys.iter().map(|&key| self.span_of(key)).collect(),
        }
    }
}

/// The build rows that each row of a probe batch may match.
pub struct Candidates<'a> {
    build_rows: &'a [u32],
    /// For each probe row, where its candidates are in `build_rows`.
    pub spans: Vec<Range<u32>>,
}

impl Candidates<'_> {
    #[inline]
    pub fn of(&self, probe_row: u32) -> &[u32] {
        let span = &self.spans[probe_row as usize];
        &self.build_rows[span.start as usize..span.end as usize]
    }

    /// The probe rows that have any candidate.
    pub fn probe_rows(&self) -> Vec<u32> {
        rows_in_mask(&BooleanBuffer::collect_bool(self.spans.len(), |row| {
            !self.spans[row].is_empty()
        }))
    }
}
