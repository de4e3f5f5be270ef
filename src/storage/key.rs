//! Keys: the columns by which a table's rows are sorted or looked up.

use crate::types::Collation;
use crate::vector::{Vector, VectorBuilder};

/// The columns of a key, with the most significant first.
pub type Key = [KeyColumn];

/// One column of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyColumn {
    /// The column's position in its table.
    pub position: usize,
    pub collation: Collation,
    /// The number of leading characters that count, as in `UNIQUE (name(10))`. It is a number of
    /// bytes for a binary string, and `None` if the whole value counts.
    pub prefix: Option<usize>,
}

impl KeyColumn {
    /// Returns the same column without its prefix.
    pub fn whole(self) -> Self {
        Self {
            prefix: None,
            ..self
        }
    }

    /// Returns this column's part of each row's key, given all of the table's columns.
    pub fn values(self, columns: &[Vector]) -> Vector {
        self.apply_prefix(&columns[self.position])
    }

    /// Cuts each of the column's values to the key's prefix, if the key has one.
    pub fn apply_prefix(self, column: &Vector) -> Vector {
        let Some(length) = self.prefix else {
            return column.clone();
        };
        let mut prefixes = VectorBuilder::new(column.family(), column.len());
        for row in 0..column.len() {
            prefixes.push_bytes(self.leading_characters(column.bytes(row), length));
        }
        prefixes.finish().with_nulls(column.nulls.as_ref())
    }

    /// Returns the first `count` characters of `text`, or all of it if it has fewer.
    fn leading_characters(self, text: &[u8], count: usize) -> &[u8] {
        // In UTF-8, every byte starts a character except those of the form 10xxxxxx.
        let is_binary = self.collation == Collation::Binary;
        let mut starts = (0..text.len()).filter(|&offset| is_binary || text[offset] & 0xC0 != 0x80);
        let end = starts.nth(count).unwrap_or(text.len());
        &text[..end]
    }
}
