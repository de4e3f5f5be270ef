//! Rows in transit: equally long vectors, each known by its column's id.

use std::ops::Range;
use std::sync::Arc;

use super::Vector;
use crate::error::{Error, Result};
use crate::types::{Type, Value};

/// The rows that an operator handles at a time: enough to hide its overhead, few enough to stay
/// in the processor's cache.
pub const BATCH_ROWS: usize = 8192;

/// Names a column throughout one statement, whichever operator holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ColumnId(pub u32);

#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub ids: Arc<[ColumnId]>,
    pub vectors: Vec<Vector>,
    /// Kept apart because a batch may have no columns.
    pub rows: usize,
}

/// A destination, and where its rows lie.
type Part = (usize, Range<usize>);

impl Batch {
    pub fn new(columns: impl IntoIterator<Item = (ColumnId, Vector)>, rows: usize) -> Self {
        let (ids, vectors): (Vec<_>, _) = columns.into_iter().unzip();
        Self {
            ids: ids.into(),
            vectors,
            rows,
        }
    }

    /// A batch whose column ids are its positions, as a table's own expressions name them.
    pub fn numbered(vectors: Vec<Vector>, rows: usize) -> Self {
        Self {
            ids: (0..vectors.len() as u32).map(ColumnId).collect(),
            vectors,
            rows,
        }
    }

    /// `rows` rows of NULLs.
    pub fn nulls(columns: impl IntoIterator<Item = (ColumnId, Type)>, rows: usize) -> Self {
        let null =
            |(id, ty): (ColumnId, Type)| (id, Vector::constant(&Value::Null, ty.family(), rows));
        Self::new(columns.into_iter().map(null), rows)
    }

    pub fn find(&self, id: ColumnId) -> Option<&Vector> {
        self.ids
            .iter()
            .position(|&own| own == id)
            .map(|at| &self.vectors[at])
    }

    pub fn column(&self, id: ColumnId) -> Result<&Vector> {
        self.find(id)
            .ok_or_else(|| Error::internal(format!("column {} is not in the batch", id.0)))
    }

    pub fn columns(&self) -> impl Iterator<Item = (ColumnId, &Vector)> {
        self.ids.iter().copied().zip(&self.vectors)
    }

    /// Only the columns `ids`, in that order.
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

    /// Adds columns.
    pub fn with(self, more: impl IntoIterator<Item = (ColumnId, Vector)>) -> Self {
        Self::new(
            self.ids.iter().copied().zip(self.vectors).chain(more),
            self.rows,
        )
    }

    fn map(&self, rows: usize, change: impl FnMut(&Vector) -> Vector) -> Self {
        Self {
            ids: self.ids.clone(),
            vectors: self.vectors.iter().map(change).collect(),
            rows,
        }
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        self.map(rows.len(), |vector| vector.take(rows))
    }

    pub fn slice(&self, start: usize, len: usize) -> Self {
        self.map(len, |vector| vector.slice(start, len))
    }

    /// The rows in pieces of at most `size`.
    pub fn pieces(self, size: usize) -> impl Iterator<Item = Self> {
        (0..self.rows)
            .step_by(size)
            .map(move |start| self.slice(start, size.min(self.rows - start)))
    }

    /// Joins batches with the same columns end to end; `None` if there are none.
    pub fn concat(batches: &[Self]) -> Option<Self> {
        let first = batches.first()?;
        let vectors = first.vectors.iter().enumerate().map(|(at, vector)| {
            let parts: Vec<&Vector> = batches.iter().map(|batch| &batch.vectors[at]).collect();
            Vector::concat(&parts, vector.family())
        });
        let rows = batches.iter().map(|batch| batch.rows).sum();
        Some(Self {
            ids: first.ids.clone(),
            vectors: vectors.collect(),
            rows,
        })
    }

    /// The order that sorts rows by their destination, below `count`, or `None` if they all have
    /// one. Then each destination that has rows, and where they lie in that order.
    pub fn order_by_destination(
        destinations: &[u32],
        count: usize,
    ) -> (Option<Vec<u32>>, Vec<Part>) {
        if let Some(&only) = destinations
            .first()
            .filter(|&first| destinations.iter().all(|d| d == first))
        {
            return (None, vec![(only as usize, 0..destinations.len())]);
        }
        let mut ends = vec![0_u32; count + 1];
        destinations
            .iter()
            .for_each(|&to| ends[to as usize + 1] += 1);
        (1..=count).for_each(|to| ends[to] += ends[to - 1]);
        let parts = ends
            .windows(2)
            .map(|pair| pair[0] as usize..pair[1] as usize)
            .enumerate();
        let parts = parts.filter(|(_, rows)| !rows.is_empty()).collect();
        let mut order = vec![0; destinations.len()];
        for (row, &to) in destinations.iter().enumerate() {
            order[ends[to as usize] as usize] = row as u32;
            ends[to as usize] += 1;
        }
        (Some(order), parts)
    }

    /// Splits the rows by their destination, below `count`. Destinations with no row are left out.
    pub fn split(&self, destinations: &[u32], count: usize) -> Vec<(usize, Self)> {
        let (order, parts) = Self::order_by_destination(destinations, count);
        let sorted = order.map_or_else(|| self.clone(), |order| self.take(&order));
        parts
            .into_iter()
            .map(|(to, rows)| (to, sorted.slice(rows.start, rows.len())))
            .collect()
    }

    pub fn memory(&self) -> usize {
        self.vectors.iter().map(Vector::memory).sum()
    }
}
