//! A partition's rows, as immutable chunks of columns. A write makes a new list of chunks and
//! shares all that it did not touch, so a snapshot costs nothing and needs no lock.

mod chunk;
mod partition;

pub use chunk::{CHUNK_ROWS, Chunk, Key, KeyColumn};
pub use partition::{Partition, RowId, Segment};
