//! The bytes of a chunk's record.
//!
//! Each column is an Arrow array that is compressed by itself. Opening a file therefore decodes no
//! column, and a query decodes only those that it reads. Every number is a little-endian `i64`:
//!
//! ```text
//! record = row count, column...
//! column = least value, greatest value, frame length, Zstandard frame
//! ```
//!
//! The least and greatest values are the column's zone map, by which a scan skips the chunk.

use crate::error::{Error, Result};
use crate::storage::Chunk;
use crate::vector::{Batch, Vector};

/// Zstandard's fastest ordinary level.
const COMPRESSION_LEVEL: i32 = 1;

/// The least and greatest values written for a column that has no range. No real range has its
/// least value above its greatest.
const NO_RANGE: (i64, i64) = (1, 0);

pub fn encode(chunk: &Chunk) -> Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(COMPRESSION_LEVEL).map_err(Error::internal)?;
    let mut record = Vec::new();
    write_number(&mut record, chunk.rows as i64);
    for position in 0..chunk.column_count() {
        let column = chunk.column(position).into_owned();
        let array = Batch::positional(vec![column], chunk.rows).to_ipc()?;
        let frame = compressor.compress(&array).map_err(Error::internal)?;
        let (least, greatest) = chunk.zone_map(position).unwrap_or(NO_RANGE);
        write_number(&mut record, least);
        write_number(&mut record, greatest);
        write_number(&mut record, frame.len() as i64);
        record.extend_from_slice(&frame);
    }
    Ok(record)
}

/// Reads a chunk whose columns are decompressed on first use. Returns `None` if the record is
/// malformed.
pub fn decode(mut record: &[u8]) -> Option<Chunk> {
    let rows = usize::try_from(read_number(&mut record)?).ok()?;
    let mut columns = Vec::new();
    while !record.is_empty() {
        let least = read_number(&mut record)?;
        let greatest = read_number(&mut record)?;
        let range = (least <= greatest).then_some((least, greatest));

        let length = usize::try_from(read_number(&mut record)?).ok()?;
        let frame = record.split_off(..length)?.to_vec();
        let decompress = move || {
            decode_column(&frame).expect("the record matched its checksum, so `encode` wrote it")
        };
        columns.push((range, decompress));
    }
    Some(Chunk::lazy(columns, rows))
}

fn decode_column(frame: &[u8]) -> Option<Vector> {
    let length = zstd::zstd_safe::get_frame_content_size(frame).ok()??;
    let array = zstd::bulk::decompress(frame, length.try_into().ok()?).ok()?;
    Batch::from_ipc(array).ok()?.vectors.pop()
}

fn write_number(record: &mut Vec<u8>, number: i64) {
    record.extend_from_slice(&number.to_le_bytes());
}

/// Removes a number from the front of `record`.
fn read_number(record: &mut &[u8]) -> Option<i64> {
    let bytes = record.split_off(..size_of::<i64>())?;
    Some(i64::from_le_bytes(bytes.try_into().ok()?))
}
