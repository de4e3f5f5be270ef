//! Some thousands of rows that never change.

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rayon::prelude::*;

use crate::types::Collation;
use crate::vector::{ABSENT, Batch, Builder, KeyTable, SortColumn, Vector, merge_order};

/// The rows that a chunk aims for. It holds fewer than twice as many.
pub const CHUNK_ROWS: usize = 1 << 16;

/// The columns that rows are ordered or looked up by.
pub type Key = [KeyColumn];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyColumn {
    pub position: usize,
    pub collation: Collation,
    /// Only this many leading characters count.
    pub prefix: Option<usize>,
}

impl KeyColumn {
    pub fn values(self, columns: &[Vector]) -> Vector {
        self.of(&columns[self.position])
    }

    fn of(self, whole: &Vector) -> Vector {
        let Some(length) = self.prefix else {
            return whole.clone();
        };
        let starts_character =
            |byte: u8| self.collation == Collation::Binary || byte & 0xC0 != 0x80;
        let mut prefixes = Builder::new(whole.family(), whole.len());
        for text in (0..whole.len()).map(|row| whole.bytes(row)) {
            let end = (0..text.len())
                .filter(|&at| starts_character(text[at]))
                .nth(length);
            prefixes.push_bytes(&text[..end.unwrap_or(text.len())]);
        }
        prefixes.finish().with_nulls(whole.nulls.as_ref())
    }
}

/// A column that is made when first used, so a query pays to decompress only what it reads.
pub type LazyColumn = LazyLock<Vector, Box<dyn FnOnce() -> Vector + Send>>;

#[derive(Debug)]
pub struct Chunk {
    pub columns: Vec<LazyColumn>,
    pub rows: usize,
    /// The least and greatest value of each exact column, by which scans and lookups pass it over.
    pub ranges: Vec<Option<(i64, i64)>>,
    /// Built when first needed, so a table that is only loaded and scanned has none.
    indexes: Mutex<Vec<Arc<Index>>>,
}

#[derive(Debug)]
struct Index {
    key: Vec<KeyColumn>,
    table: KeyTable,
    /// The row that has each of the table's keys.
    rows: Vec<u32>,
}

impl Chunk {
    pub fn new(columns: Vec<Vector>, rows: usize) -> Self {
        let columns: Vec<Vector> = match rows < CHUNK_ROWS / 4 {
            true => columns.into_iter().map(Vector::compacted).collect(),
            false => columns.into_par_iter().map(Vector::compacted).collect(),
        };
        Self::lazy(
            columns
                .into_iter()
                .map(|column| (column.range(), move || column)),
            rows,
        )
    }

    /// Takes each column's range, and what makes its values.
    pub fn lazy<F: FnOnce() -> Vector + Send + 'static>(
        columns: impl IntoIterator<Item = (Option<(i64, i64)>, F)>,
        rows: usize,
    ) -> Self {
        let columns = columns
            .into_iter()
            .map(|(range, make)| (range, LazyColumn::new(Box::new(make))));
        let (ranges, columns) = columns.unzip();
        Self {
            columns,
            rows,
            ranges,
            indexes: Mutex::default(),
        }
    }

    /// Cuts rows into chunks, sorted by `order`.
    pub fn cut(mut batch: Batch, order: &Key) -> impl Iterator<Item = Self> {
        let sorted_by = |column: &KeyColumn| SortColumn {
            values: batch.vectors[column.position].clone(),
            collation: column.collation,
            descending: false,
        };
        if !order.is_empty()
            && !rises(
                order.iter().map(|by| &batch.vectors[by.position]),
                batch.rows,
            )
        {
            batch = batch.take(&merge_order(
                &order.iter().map(sorted_by).collect::<Vec<_>>(),
                batch.rows,
            ));
        }
        let size = batch.rows.div_ceil((batch.rows / CHUNK_ROWS).max(1)).max(1);
        batch
            .pieces(size)
            .map(|piece| Self::new(piece.vectors, piece.rows))
    }

    pub fn batch(&self) -> Batch {
        Batch::numbered(
            self.columns
                .iter()
                .map(|column| Vector::clone(column))
                .collect(),
            self.rows,
        )
    }

    pub fn key_values(&self, key: &Key) -> Vec<Vector> {
        key.iter()
            .map(|column| column.of(&self.columns[column.position]))
            .collect()
    }

    /// Whether each row's key is above that of the row before, `previous`'s last included. It is
    /// a cheap proof that keys are unique, and gives up on any but integers.
    pub fn rises_after(&self, previous: Option<&Self>, key: &Key) -> bool {
        let at = |chunk: &Self, row: usize| -> Vec<_> {
            key.iter()
                .map(|column| chunk.columns[column.position].exact(row))
                .collect()
        };
        rises(
            key.iter().map(|column| &*self.columns[column.position]),
            self.rows,
        ) && previous.is_none_or(|other| at(other, other.rows - 1) < at(self, 0))
    }

    /// Whether some key within `ranges`, which has one for each of the key's columns, may be here.
    pub fn may_hold(&self, key: &Key, ranges: &[Option<(i64, i64)>]) -> bool {
        key.iter().zip(ranges).all(
            |(column, range)| match (self.ranges[column.position], range) {
                (Some(own), Some(other)) => own.0 <= other.1 && other.0 <= own.1,
                _ => true,
            },
        )
    }

    /// The row that has each of `values` in a unique key, or [`ABSENT`]. NULL matches nothing.
    pub fn find(&self, key: &Key, values: &[Vector], rows: usize) -> Vec<u32> {
        let index = self.index(key);
        let mut found = index.table.find(values, rows);
        for (row, number) in found
            .iter_mut()
            .enumerate()
            .filter(|(_, number)| **number != ABSENT)
        {
            let null = values.iter().any(|column| column.is_null(row));
            *number = if null {
                ABSENT
            } else {
                index.rows[*number as usize]
            };
        }
        found
    }

    fn index(&self, key: &Key) -> Arc<Index> {
        let mut indexes = self.indexes.lock();
        indexes
            .iter()
            .find(|index| index.key == key)
            .cloned()
            .unwrap_or_else(|| {
                let values = self.key_values(key);
                let mut table = KeyTable::new(key.iter().map(|column| column.collation), self.rows);
                let (_, rows) = table.insert(&values, self.rows);
                indexes
                    .push_mut(Arc::new(Index {
                        key: key.into(),
                        table,
                        rows,
                    }))
                    .clone()
            })
    }
}

fn rises<'a>(key: impl Iterator<Item = &'a Vector>, rows: usize) -> bool {
    let mut tied = vec![true; rows.saturating_sub(1)];
    for column in key {
        let Some(values) = column.i64s().filter(|_| column.nulls.is_none()) else {
            return false;
        };
        let mut falls = false;
        for (tied, pair) in tied.iter_mut().zip(values.windows(2)) {
            falls |= *tied & (pair[0] > pair[1]);
            *tied &= pair[0] == pair[1];
        }
        if falls {
            return false;
        }
    }
    !tied.contains(&true)
}
