//! A chunk's record. Each column is an Arrow array, compressed by itself, so that opening a file
//! decodes none and a query decodes only those that it reads.

use crate::error::{Error, Result};
use crate::storage::Chunk;
use crate::vector::{Batch, Vector};

/// Zstandard's fastest ordinary level.
const LEVEL: i32 = 1;

/// Stands for a column that has no range: the least is above the greatest.
const NO_RANGE: (i64, i64) = (1, 0);

pub fn encode(chunk: &Chunk) -> Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(LEVEL).map_err(Error::internal)?;
    let mut record = Vec::from((chunk.rows as u64).to_le_bytes());
    for (column, range) in chunk.columns.iter().zip(&chunk.ranges) {
        let array = Batch::numbered(vec![Vector::clone(column)], chunk.rows).to_ipc()?;
        let frame = compressor.compress(&array).map_err(Error::internal)?;
        let (least, greatest) = range.unwrap_or(NO_RANGE);
        record.extend(
            [least, greatest, frame.len() as i64]
                .map(i64::to_le_bytes)
                .as_flattened(),
        );
        record.extend_from_slice(&frame);
    }
    Ok(record)
}

pub fn decode(mut record: &[u8]) -> Option<Chunk> {
    let rows = usize::try_from(take_number(&mut record)?).ok()?;
    let mut columns = Vec::new();
    while !record.is_empty() {
        let (least, greatest) = (take_number(&mut record)?, take_number(&mut record)?);
        let length = usize::try_from(take_number(&mut record)?).ok()?;
        let frame = record.split_off(..length)?.to_vec();
        let values = move || {
            decode_column(&frame).expect("the record matched its checksum, so `encode` wrote it")
        };
        columns.push(((least <= greatest).then_some((least, greatest)), values));
    }
    Some(Chunk::lazy(columns, rows))
}

fn take_number(bytes: &mut &[u8]) -> Option<i64> {
    Some(i64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?))
}

fn decode_column(frame: &[u8]) -> Option<Vector> {
    let length = zstd::zstd_safe::get_frame_content_size(frame).ok()??;
    let array = zstd::bulk::decompress(frame, length.try_into().ok()?).ok()?;
    Batch::from_ipc(array).ok()?.vectors.pop()
}
