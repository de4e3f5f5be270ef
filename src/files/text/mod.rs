//! Reading and writing delimited text, such as CSV.
//!
//! A *record* is the text of one row. It may span several lines, if a field is quoted. Reading is a
//! pipeline: the calling thread cuts the file into blocks of whole records, the thread pool splits
//! each block into columns and converts them, and the calling thread takes the results in order.
//!
//! | Module | Job |
//! |---|---|
//! | `syntax` | finds where fields and records end, and what a field's text stands for |
//! | `blocks` | decodes a file to UTF-8 and cuts it into blocks |
//! | `records` | turns a block into vectors of strings, with one of the two splitters below |
//! | `fast_split` | splits a block that has no quotes or escapes, a column at a time |
//! | `general_split` | splits any block, a field at a time, and explains a row that does not fit |
//! | `views` | holds what both splitters produce |
//! | `encoder` | writes rows as text |
//! | `byte_set` | tells quickly whether a byte needs special handling |

mod blocks;
mod byte_set;
mod encoder;
mod fast_split;
mod general_split;
mod records;
mod syntax;
#[cfg(test)]
mod tests;
mod views;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};

use super::{Delimiters, is_parquet};
use crate::error::{Error, Result};
use blocks::Block;

pub(super) use blocks::BlockReader;
pub(super) use encoder::RowEncoder;
pub use records::Records;
pub(super) use syntax::{Dialect, Syntax};

/// How many blocks are read ahead beyond one for each thread of the pool, so that a thread that
/// finishes finds another block waiting.
const SPARE_BLOCKS: usize = 2;

/// How much of a file has been read.
pub struct ReadProgress {
    pub bytes_read: u64,
    pub file_size: u64,
}

/// Reads a file as `LOAD DATA` does, as rows of `field_count` fields.
///
/// `convert` runs on the thread pool, once for each block that has rows. `consume` runs on the
/// calling thread. It gets the results in file order, each with how far the reading had got.
pub fn read_delimited<T: Send>(
    path: &Path,
    delimiters: &Delimiters,
    skip_lines: u64,
    field_count: usize,
    convert: &(dyn Fn(Records) -> Result<T> + Sync),
    consume: &mut dyn FnMut(T, ReadProgress) -> Result<()>,
) -> Result<()> {
    if is_parquet(path) {
        return Err(Error::unsupported(
            "LOAD DATA from Parquet: use INSERT INTO t SELECT * FROM 'file'",
        ));
    }

    let mut reader = BlockReader::open(path, delimiters)?;
    let head = reader.read_head()?;
    let syntax = Syntax::new(delimiters, Dialect::LoadData, field_count, head)?;
    reader.skip_records(&syntax, skip_lines)?;

    let file_size = reader.file_size();
    convert_blocks(reader, &syntax, convert, &mut |converted, bytes_read| {
        consume(
            converted,
            ReadProgress {
                bytes_read,
                file_size,
            },
        )?;
        Ok(true)
    })
}

/// A block that has been handed to the thread pool.
struct PendingBlock<T> {
    /// Delivers the converted rows, or `None` if the block has no rows.
    result: Receiver<Result<Option<T>>>,
    /// How much of the file had been read when the block was cut.
    bytes_read: u64,
}

/// Splits and converts the remaining blocks on the thread pool, a few at a time. `consume` gets the
/// results in file order, each with the number of bytes read so far, and returns whether to go on.
pub(super) fn convert_blocks<T: Send>(
    mut reader: BlockReader,
    syntax: &Syntax,
    convert: &(dyn Fn(Records) -> Result<T> + Sync),
    consume: &mut dyn FnMut(T, u64) -> Result<bool>,
) -> Result<()> {
    rayon::in_place_scope(|scope| {
        let mut pending: VecDeque<PendingBlock<T>> = VecDeque::new();
        loop {
            // Keep the pool busy, with a bounded number of blocks in memory.
            while pending.len() < rayon::current_num_threads() + SPARE_BLOCKS
                && let Some(block) = reader.next_block(syntax)?
            {
                let (sender, receiver) = mpsc::channel();
                pending.push_back(PendingBlock {
                    result: receiver,
                    bytes_read: reader.bytes_read(),
                });
                scope.spawn(move |_| {
                    // Nobody is listening if an earlier block failed, or if the consumer stopped.
                    let _ = sender.send(convert_block(block, syntax, convert));
                });
            }

            // Wait for the oldest block, so that rows and errors come in file order.
            let Some(oldest) = pending.pop_front() else {
                return Ok(());
            };
            if let Some(converted) = receive(&oldest.result)?? {
                let wants_more = consume(converted, oldest.bytes_read)?;
                if !wants_more {
                    return Ok(());
                }
            }
        }
    })
}

fn convert_block<T>(
    block: Block,
    syntax: &Syntax,
    convert: &dyn Fn(Records) -> Result<T>,
) -> Result<Option<T>> {
    let records = Records::split(block, syntax)?;
    if records.rows == 0 {
        return Ok(None);
    }
    convert(records).map(Some)
}

/// Waits for a result from the thread pool. A caller that is itself one of the pool's threads runs
/// queued work while it waits, because it may be the only thread that is free.
fn receive<T>(receiver: &Receiver<T>) -> Result<T> {
    loop {
        if let Ok(result) = receiver.try_recv() {
            return Ok(result);
        }
        if rayon::yield_now() != Some(rayon::Yield::Executed) {
            return receiver.recv().map_err(Error::internal);
        }
    }
}
