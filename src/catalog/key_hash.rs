//! OceanBase's hash for KEY partitioning: MurmurHash64A of each column's bytes as OceanBase stores
//! them, seeded with the hash of the columns before it.
//!
//! It must match OceanBase bit for bit. Any other hash would put a user's rows, and their skew, in
//! other partitions than the real cluster does. The exception is a string under a Unicode
//! collation such as `utf8mb4_0900_ai_ci`, whose weights here are not OceanBase's. Equal strings
//! still share a partition, and CREATE TABLE warns that it may be another one.

use murmur2::murmur64a;

use crate::types::temporal::{self, DAY};
use crate::types::{Collation, Family, Type};
use crate::vector::Vector;

/// A string under `utf8mb4_general_ci` is hashed in pieces of this many bytes of weights.
const WEIGHT_PIECE_BYTES: usize = 128;

/// OceanBase stores a decimal in words of this many bytes.
const DECIMAL_WORD_BYTES: usize = 4;

/// How OceanBase stores a TIMESTAMP of `0000-00-00`.
const ZERO_TIMESTAMP: i64 = -9_223_372_022_400_000_000;

/// OceanBase stores a YEAR other than 0000 as its distance from this one.
const BASE_YEAR: i64 = 1900;

/// Mixes one column of a partition key, of type `ty`, into each row's hash.
pub(super) fn hash_key_column(column: &Vector, ty: Type, hashes: &mut [u64]) {
    let mut weights = Vec::new();
    for (row, hash) in hashes.iter_mut().enumerate() {
        let seed = *hash;
        *hash = if column.is_null(row) {
            hash_null(ty, seed)
        } else {
            match ty.family() {
                Family::Exact => hash_exact(column, row, ty, seed),
                Family::Float => hash_float(column.floats()[row], ty, seed),
                Family::Bytes => hash_string(column.bytes(row), ty, seed, &mut weights),
            }
        };
    }
}

#[inline]
fn hash_word(word: u64, seed: u64) -> u64 {
    murmur64a(&word.to_le_bytes(), seed)
}

/// A NULL hashes as four zero bytes. A decimal has only as many bytes as it needs, so its NULL has
/// none.
fn hash_null(ty: Type, seed: u64) -> u64 {
    match ty {
        Type::Decimal { .. } => murmur64a(&[], seed),
        _ => murmur64a(&[0; 4], seed),
    }
}

#[inline]
fn hash_exact(column: &Vector, row: usize, ty: Type, seed: u64) -> u64 {
    let value = column.exact(row);
    match ty {
        Type::Decimal { .. } => murmur64a(fewest_words(&value.to_le_bytes()), seed),
        _ => hash_word(oceanbase_word(value.as_i128() as i64, ty) as u64, seed),
    }
}

/// A `DOUBLE(M,D)` hashes as its text, and any other float as its bits.
fn hash_float(value: f64, ty: Type, seed: u64) -> u64 {
    // Adding zero turns -0.0 into 0.0, so that the two hash alike.
    let value = value + 0.0;
    match ty {
        Type::Float {
            single: false,
            scale: Some(scale),
        } => {
            let text = format!("{value:.*}", usize::from(scale));
            murmur64a(text.as_bytes(), seed)
        }
        _ => hash_word(value.to_bits(), seed),
    }
}

/// An ENUM or a SET hashes as its number. Other strings hash alike if their collation makes them
/// equal. `weights` is a buffer that the rows share.
#[inline]
fn hash_string(bytes: &[u8], ty: Type, seed: u64, weights: &mut Vec<u8>) -> u64 {
    match (ty, ty.collation()) {
        (Type::Enum(members), _) => {
            let position = members.position(bytes);
            hash_word(position.map_or(0, |position| position as u64 + 1), seed)
        }
        (Type::Set(members), _) => hash_word(members.list_to_mask(bytes).unwrap_or(0), seed),
        (_, Collation::GeneralCi) => {
            let text = String::from_utf8_lossy(Collation::GeneralCi.trim(bytes));
            let weight_bytes = |character| (Collation::weight(character) as u16).to_le_bytes();
            weights.clear();
            weights.extend(text.chars().flat_map(weight_bytes));
            let pieces = weights.chunks(WEIGHT_PIECE_BYTES);
            pieces.fold(seed, |hash, piece| murmur64a(piece, hash))
        }
        (_, Collation::Bin) => murmur64a(Collation::Bin.trim(bytes), seed),
        (_, Collation::Bin0900 | Collation::Binary) => murmur64a(bytes, seed),
        (_, collation) => {
            weights.clear();
            collation.write_key(bytes, weights);
            murmur64a(weights, seed)
        }
    }
}

/// Returns the fewest words that hold a little-endian two's complement number, by dropping the top
/// words that only repeat its sign.
fn fewest_words(mut bytes: &[u8]) -> &[u8] {
    while let Some((lower, top_word)) = bytes.split_last_chunk::<DECIMAL_WORD_BYTES>()
        && let Some(&sign_byte) = lower.last()
    {
        let sign_extension = if sign_byte < 0x80 { 0 } else { 0xFF };
        if *top_word != [sign_extension; DECIMAL_WORD_BYTES] {
            break;
        }
        bytes = lower;
    }
    bytes
}

/// Returns an exact value of type `ty` as OceanBase stores it in 64 bits. A DATE or a DATETIME is
/// packed into bit fields.
pub(super) fn oceanbase_word(value: i64, ty: Type) -> i64 {
    match ty {
        Type::Year if value != 0 => value - BASE_YEAR,
        Type::Timestamp(_) if value == temporal::ZERO_DATETIME => ZERO_TIMESTAMP,
        Type::Timestamp(_) => temporal::epoch_micros(value).unwrap_or(ZERO_TIMESTAMP),
        Type::Date => {
            let (year, month, day) = temporal::split_date(value);
            year << 9 | month << 5 | day
        }
        Type::DateTime(_) => {
            let (year, month, day) = temporal::split_date(value.div_euclid(DAY));
            let (hour, minute, second, micros) = temporal::split_time(value.rem_euclid(DAY));
            let year_month = year * 13 + month;
            year_month << 46 | day << 41 | hour << 36 | minute << 30 | second << 24 | micros
        }
        _ => value,
    }
}
