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
//! | `chunk` | [`Chunk`]: immutable columns, and their zone maps |
//! | `packed` | the columns of a chunk with few rows, which share a few vectors |
//! | `partition` | [`Partition`] and [`Segment`]: row ids, deletes, and a transaction's changes |
//! | `search`, `read` | finding rows by key, in one chunk and in a whole partition |
//! | `compaction` | merging small chunks, and rewriting sparse ones |

mod chunk;
mod compaction;
mod key;
mod packed;
mod partition;
mod read;
mod search;

pub use chunk::{CHUNK_ROWS, CHUNK_STRING_BYTES, Chunk};
pub use compaction::SortOrder;
pub use key::{Key, KeyColumn};
pub use partition::{Partition, RowId, Segment};
pub use read::{Direction, Stretch};
pub use search::{KeyRange, surely_unique_rows};
