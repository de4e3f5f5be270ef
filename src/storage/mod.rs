//! A partition's rows in memory, as immutable chunks of columns.
//!
//! A write makes a new list of segments, and shares every chunk that it did not rewrite with the
//! version before. So a snapshot copies no rows and needs no lock.
//!
//! ```text
//! Partition, old version:   Segment      Segment
//!                              |            |
//!                            Chunk        Chunk        Chunk (inserted rows)
//!                              |            |            |
//! Partition, new version:   Segment      Segment      Segment
//!                                        with deletes
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `key` | the columns that rows are sorted or looked up by |
//! | `chunk` | [`Chunk`]: immutable columns, their zone maps, and lookups by unique key |
//! | `packed` | the columns of a chunk with few rows, which share a few vectors |
//! | `partition` | [`Partition`] and [`Segment`]: row ids, deletes and compaction |

mod chunk;
mod key;
mod packed;
mod partition;

pub use chunk::{CHUNK_ROWS, CHUNK_STRING_BYTES, Chunk};
pub use key::{Key, KeyColumn};
pub use partition::{Partition, RowId, Segment};
