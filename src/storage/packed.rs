//! The columns of a chunk with few rows, packed into a few vectors.
//!
//! A vector costs about 200 bytes besides its values, so thousands of tiny partitions of a wide
//! table would be nearly all overhead. Columns with the same layout are therefore joined end to end
//! in a *pool*, and a column is a slice of its pool:
//!
//! ```text
//! pool of 8-bit integers    | a a a | c c c | d d d |
//! pool of strings           | b b b | e e e |
//! ```

use std::mem::discriminant;

use itertools::Itertools;

use crate::vector::{Data, Vector};

#[derive(Debug)]
pub struct PackedColumns {
    pools: Box<[Vector]>,
    places: Box<[Place]>,
}

/// Says where one column is.
#[derive(Clone, Copy, Debug)]
struct Place {
    pool: u8,
    /// The number of columns that come before this one in the pool.
    slot: u16,
}

impl PackedColumns {
    /// Packs equally long columns.
    pub fn new(columns: Vec<Vector>) -> Self {
        // Put each column with the others that have its layout.
        let mut groups: Vec<Vec<Vector>> = Vec::new();
        let mut places = Vec::with_capacity(columns.len());
        for column in columns.into_iter().map(in_pool_layout) {
            let layout = discriminant(&column.data);
            let existing = groups
                .iter()
                .position(|group| discriminant(&group[0].data) == layout);
            let pool = existing.unwrap_or(groups.len());
            if existing.is_none() {
                groups.push(Vec::new());
            }
            places.push(Place {
                pool: u8::try_from(pool).expect("there are few layouts"),
                slot: u16::try_from(groups[pool].len()).expect("a table has few columns"),
            });
            groups[pool].push(column);
        }

        let pools = groups
            .iter()
            .map(|group| Vector::concat(&group.iter().collect_vec(), group[0].family()).compacted())
            .collect();
        Self {
            pools,
            places: places.into(),
        }
    }

    pub fn column_count(&self) -> usize {
        self.places.len()
    }

    /// Returns one column without copying it. `rows` is the length of every column.
    pub fn column(&self, position: usize, rows: usize) -> Vector {
        let Place { pool, slot } = self.places[position];
        self.pools[usize::from(pool)].slice(usize::from(slot) * rows, rows)
    }
}

/// Narrows integers, and decodes a dictionary, which may have far more entries than there are rows.
fn in_pool_layout(column: Vector) -> Vector {
    match column.views() {
        Some(strings) => Vector::new(Data::Bytes(strings), column.nulls),
        None => column.narrowed(),
    }
}
