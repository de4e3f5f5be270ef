//! Delimited text. To read it, one thread cuts the file into blocks of whole records, and the pool
//! splits each block into columns and converts them.

mod blocks;
mod plain;
mod records;
mod syntax;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::mpsc;

use super::{Delimiters, has_extension};
use crate::error::{Error, Result};

pub(super) use blocks::Blocks;
pub use records::Records;
pub(super) use syntax::{Dialect, Syntax};
pub(super) use writer::RowWriter;

/// Reads a file as LOAD DATA does. `convert` runs on the pool, and `consume` gets its results in
/// file order, with the bytes read so far and the file's size.
pub fn read_delimited<T: Send>(
    path: &Path,
    delimiters: &Delimiters,
    skip_lines: u64,
    fields: usize,
    convert: &(dyn Fn(Records) -> Result<T> + Sync),
    consume: &mut dyn FnMut(T, u64, u64) -> Result<()>,
) -> Result<()> {
    if has_extension(path, &["parquet"]) {
        return Err(Error::unsupported(
            "LOAD DATA from Parquet: use INSERT INTO t SELECT * FROM 'file'",
        ));
    }
    let mut blocks = Blocks::open(path, delimiters)?;
    let syntax = Syntax::new(delimiters, Dialect::LoadData, fields, blocks.head()?)?;
    blocks.skip(&syntax, skip_lines)?;
    let size = blocks.file_size();
    convert_blocks(blocks, &syntax, convert, &mut |result, done| {
        consume(result, done, size).map(|()| true)
    })
}

/// Splits and converts a few blocks at a time, until the file ends or `consume` returns false.
pub(super) fn convert_blocks<T: Send>(
    mut blocks: Blocks,
    syntax: &Syntax,
    convert: &(dyn Fn(Records) -> Result<T> + Sync),
    consume: &mut dyn FnMut(T, u64) -> Result<bool>,
) -> Result<()> {
    rayon::in_place_scope(|scope| {
        let mut pending = VecDeque::new();
        loop {
            while pending.len() < rayon::current_num_threads() + 2
                && let Some(block) = blocks.next(syntax)?
            {
                let (sender, receiver) = mpsc::channel();
                pending.push_back((receiver, blocks.position()));
                scope.spawn(move |_| {
                    let records = Records::split(block, syntax);
                    let result =
                        records.and_then(|all| (all.rows > 0).then(|| convert(all)).transpose());
                    // Nobody listens once an earlier block has failed.
                    let _ = sender.send(result);
                });
            }
            let Some((receiver, done)) = pending.pop_front() else {
                return Ok(());
            };
            if let Some(result) = wait(&receiver)??
                && !consume(result, done)?
            {
                return Ok(());
            }
        }
    })
}

/// A caller that is itself on the pool works while it waits, as it may be the only thread free.
fn wait<T>(receiver: &mpsc::Receiver<T>) -> Result<T> {
    loop {
        if let Ok(result) = receiver.try_recv() {
            return Ok(result);
        }
        if rayon::yield_now() != Some(rayon::Yield::Executed) {
            return receiver.recv().map_err(Error::internal);
        }
    }
}
