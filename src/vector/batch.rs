//! Batches, in which rows pass from one operator to the next.
//!
//! A batch finds its columns by [`ColumnId`] and not by position, so an operator does not depend on
//! the order in which its input has them.

use std::ops::Range;
use std::sync::Arc;

use super::Vector;
use crate::error::{Error, Result};
use crate::types::{Type, Value};

/// The default number of rows that an operator handles at a time. It is enough to hide the overhead
/// of a call, and few enough to stay in the processor's cache.
pub const BATCH_ROWS: usize = 8192;

/// Identifies a column throughout one statement, whichever operator holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ColumnId(pub u32);

/// Some rows, as equally long vectors.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The id of each of `vectors`.
    pub ids: Arc<[ColumnId]>,
    pub vectors: Vec<Vector>,
    /// The number of rows. It is stored because a batch may have no columns, as for `COUNT(*)`.
    pub rows: usize,
}

/// A destination, and the range that its rows occupy once they are ordered by destination.
type DestinationRows = (usize, Range<usize>);

impl Batch {
    pub fn new(columns: impl IntoIterator<Item = (ColumnId, Vector)>, rows: usize) -> Self {
        let (ids, vectors): (Vec<ColumnId>, Vec<Vector>) = columns.into_iter().unzip();
        Self {
            ids: ids.into(),
            vectors,
            rows,
        }
    }

    /// Makes a batch whose column ids are the columns' positions. That is how the expressions in a
    /// table's definition refer to its columns.
    pub fn positional(vectors: Vec<Vector>, rows: usize) -> Self {
        let ids = (0..vectors.len() as u32).map(ColumnId).collect();
        Self { ids, vectors, rows }
    }

    /// Makes a batch in which every value is NULL.
    pub fn nulls(columns: impl IntoIterator<Item = (ColumnId, Type)>, rows: usize) -> Self {
        let columns = columns
            .into_iter()
            .map(|(id, ty)| (id, Vector::constant(&Value::Null, ty.family(), rows)));
        Self::new(columns, rows)
    }

    /// Returns the column `id`, if the batch has it.
    pub fn find(&self, id: ColumnId) -> Option<&Vector> {
        let position = self.ids.iter().position(|&candidate| candidate == id)?;
        Some(&self.vectors[position])
    }

    /// Returns the column `id`. It is an internal error if the batch lacks it.
    pub fn column(&self, id: ColumnId) -> Result<&Vector> {
        self.find(id)
            .ok_or_else(|| Error::internal(format!("column {} is not in the batch", id.0)))
    }

    pub fn columns(&self) -> impl Iterator<Item = (ColumnId, &Vector)> {
        self.ids.iter().copied().zip(&self.vectors)
    }

    /// Returns only the columns `ids`, in that order.
    pub fn select(&self, ids: &Arc<[ColumnId]>) -> Result<Self> {
        let vectors = ids
            .iter()
            .map(|&id| self.column(id).cloned())
            .collect::<Result<_>>()?;
        Ok(Self {
            ids: ids.clone(),
            vectors,
            rows: self.rows,
        })
    }

    /// Returns the batch with `more` columns after those that it has.
    pub fn with_columns(self, more: impl IntoIterator<Item = (ColumnId, Vector)>) -> Self {
        let existing = self.ids.iter().copied().zip(self.vectors);
        Self::new(existing.chain(more), self.rows)
    }

    /// Applies `transform` to every vector. Each result must have `rows` rows.
    fn map_vectors(&self, rows: usize, transform: impl FnMut(&Vector) -> Vector) -> Self {
        Self {
            ids: self.ids.clone(),
            vectors: self.vectors.iter().map(transform).collect(),
            rows,
        }
    }

    /// Returns the rows whose numbers are in `rows`, in that order.
    pub fn take(&self, rows: &[u32]) -> Self {
        self.map_vectors(rows.len(), |vector| vector.take(rows))
    }

    /// Returns `len` rows from `start` on, without copying them.
    pub fn slice(&self, start: usize, len: usize) -> Self {
        self.map_vectors(len, |vector| vector.slice(start, len))
    }

    /// Cuts the batch into consecutive batches of at most `size` rows.
    pub fn pieces(self, size: usize) -> impl Iterator<Item = Self> {
        (0..self.rows)
            .step_by(size)
            .map(move |start| self.slice(start, size.min(self.rows - start)))
    }

    /// Joins batches end to end, or returns `None` if there are none. They must all have the same
    /// columns in the same order.
    pub fn concat(batches: &[Self]) -> Option<Self> {
        let first = batches.first()?;
        let mut vectors = Vec::with_capacity(first.vectors.len());
        for (position, vector) in first.vectors.iter().enumerate() {
            let parts: Vec<&Vector> = batches
                .iter()
                .map(|batch| &batch.vectors[position])
                .collect();
            vectors.push(Vector::concat(&parts, vector.family()));
        }
        Some(Self {
            ids: first.ids.clone(),
            vectors,
            rows: batches.iter().map(|batch| batch.rows).sum(),
        })
    }

    /// Orders rows by their destination, such as a partition, with a stable counting sort. Each of
    /// `destinations` is less than `count`.
    ///
    /// The first result is the row numbers in that order, or `None` if all rows have the same
    /// destination. The second lists each destination that has rows, with their range in the order.
    pub fn order_by_destination(
        destinations: &[u32],
        count: usize,
    ) -> (Option<Vec<u32>>, Vec<DestinationRows>) {
        if let Some(&first) = destinations.first()
            && destinations.iter().all(|&destination| destination == first)
        {
            return (None, vec![(first as usize, 0..destinations.len())]);
        }

        // Count each destination's rows. A prefix sum turns the counts into starting offsets.
        let mut offsets = vec![0_u32; count + 1];
        for &destination in destinations {
            offsets[destination as usize + 1] += 1;
        }
        for destination in 1..=count {
            offsets[destination] += offsets[destination - 1];
        }
        let ranges = offsets
            .windows(2)
            .map(|pair| pair[0] as usize..pair[1] as usize)
            .enumerate()
            .filter(|(_, rows)| !rows.is_empty())
            .collect();

        // Put each row at its destination's next free offset.
        let mut order = vec![0; destinations.len()];
        for (row, &destination) in destinations.iter().enumerate() {
            let offset = &mut offsets[destination as usize];
            order[*offset as usize] = row as u32;
            *offset += 1;
        }
        (Some(order), ranges)
    }

    /// Splits the rows into a batch for each destination that has any. `destinations` has one for
    /// each row, and each is less than `count`.
    pub fn split_by_destination(&self, destinations: &[u32], count: usize) -> Vec<(usize, Self)> {
        let (order, ranges) = Self::order_by_destination(destinations, count);
        let sorted = match order {
            Some(order) => self.take(&order),
            None => self.clone(),
        };
        ranges
            .into_iter()
            .map(|(destination, rows)| (destination, sorted.slice(rows.start, rows.len())))
            .collect()
    }

    /// Returns the bytes of memory that the vectors take.
    pub fn memory_bytes(&self) -> usize {
        self.vectors.iter().map(Vector::memory_bytes).sum()
    }
}
