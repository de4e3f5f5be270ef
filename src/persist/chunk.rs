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

use super::dates::Direction;
use crate::catalog::TableSchema;
use crate::error::{Error, Result};
use crate::storage::Chunk;
use crate::types::Type;
use crate::vector::{Batch, Vector};

/// Zstandard's fastest ordinary level.
const COMPRESSION_LEVEL: i32 = 1;

/// The least and greatest values written for a column that has no range. No real range has its
/// least value above its greatest.
const NO_RANGE: (i64, i64) = (1, 0);

/// Writes a chunk of a table that has this `schema`.
pub fn encode(chunk: &Chunk, schema: &TableSchema) -> Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(COMPRESSION_LEVEL).map_err(Error::internal)?;
    let mut record = Vec::new();
    write_number(&mut record, chunk.rows as i64);
    for position in 0..schema.stored_width() {
        let ty = schema.stored_type(position);
        let column = Direction::ToFile.convert_column(chunk.column(position).into_owned(), ty);
        let array = Batch::positional(vec![column], chunk.rows).to_ipc()?;
        let frame = compressor.compress(&array).map_err(Error::internal)?;
        let (least, greatest) = match chunk.zone_map(position) {
            Some(range) => convert_range(range, ty, Direction::ToFile),
            None => NO_RANGE,
        };
        write_number(&mut record, least);
        write_number(&mut record, greatest);
        write_number(&mut record, frame.len() as i64);
        record.extend_from_slice(&frame);
    }
    Ok(record)
}

/// Reads a chunk whose columns are decompressed on first use. Returns `None` if the record is
/// malformed, or does not have the columns of `schema`. Format 1 has no row numbers.
pub fn decode(mut record: &[u8], schema: &TableSchema, format: u64) -> Option<Chunk> {
    let rows = usize::try_from(read_number(&mut record)?).ok()?;
    let mut columns = Vec::new();
    let width = if format == 1 {
        schema.columns.len()
    } else {
        schema.stored_width()
    };
    for ty in (0..width).map(|position| schema.stored_type(position)) {
        let least = read_number(&mut record)?;
        let greatest = read_number(&mut record)?;
        let (least, greatest) = convert_range((least, greatest), ty, Direction::FromFile);
        let range = (least <= greatest).then_some((least, greatest));

        let length = usize::try_from(read_number(&mut record)?).ok()?;
        let frame = record.split_off(..length)?.to_vec();
        let decompress = move || {
            let column = decode_column(&frame)
                .expect("the record matched its checksum, so `encode` wrote it");
            Direction::FromFile.convert_column(column, ty)
        };
        columns.push((range, decompress));
    }
    record.is_empty().then(|| Chunk::lazy(columns, rows))
}

fn convert_range((least, greatest): (i64, i64), ty: Type, direction: Direction) -> (i64, i64) {
    (
        direction.convert(least, ty),
        direction.convert(greatest, ty),
    )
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
