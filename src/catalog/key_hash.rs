//! OceanBase's hash for KEY partitioning: MurmurHash64A of each column's stored bytes, seeded with
//! the hash so far. Any other would put a user's rows, and their skew, in other partitions.

use murmur2::murmur64a;

use crate::types::temporal::{self, DAY};
use crate::types::{Collation, Family, Type};
use crate::vector::Vector;

/// A string under `utf8mb4_general_ci` is hashed in pieces of this many bytes of weights.
const PIECE: usize = 128;

/// How OceanBase stores a TIMESTAMP of `0000-00-00`.
const ZERO_TIMESTAMP: i64 = -9_223_372_022_400_000_000;

pub fn hash_key(column: &Vector, ty: Type, hashes: &mut [u64]) {
    let mut weights = Vec::new();
    for (row, hash) in hashes.iter_mut().enumerate() {
        let word = |value: u64| murmur64a(&value.to_le_bytes(), *hash);
        *hash = match (ty, ty.family()) {
            // A decimal has as many bytes as it needs, and its NULL has none.
            (Type::Decimal { .. }, _) if column.is_null(row) => murmur64a(&[], *hash),
            _ if column.is_null(row) => murmur64a(&[0; 4], *hash),
            (Type::Decimal { .. }, _) => {
                murmur64a(fewest_words(&column.exact(row).to_le_bytes()), *hash)
            }
            (_, Family::Exact) => word(packed(column.exact(row).as_i128() as i64, ty) as u64),
            (
                Type::Float {
                    single: false,
                    scale: Some(scale),
                },
                _,
            ) => murmur64a(
                format!("{:.*}", scale.into(), column.floats()[row] + 0.0).as_bytes(),
                *hash,
            ),
            (_, Family::Float) => word((column.floats()[row] + 0.0).to_bits()),
            (Type::Enum(members), _) => word(
                members
                    .position(column.bytes(row))
                    .map_or(0, |at| at as u64 + 1),
            ),
            (Type::Set(members), _) => word(members.mask(column.bytes(row)).unwrap_or(0)),
            _ if ty.collation() == Collation::GeneralCi => {
                let text = String::from_utf8_lossy(ty.collation().trim(column.bytes(row)));
                weights.clear();
                weights.extend(
                    text.chars()
                        .flat_map(|c| (Collation::weight(c) as u16).to_le_bytes()),
                );
                weights
                    .chunks(PIECE)
                    .fold(*hash, |hash, piece| murmur64a(piece, hash))
            }
            _ => murmur64a(ty.collation().trim(column.bytes(row)), *hash),
        };
    }
}

/// The shortest run of 4-byte words that holds a two's complement number.
fn fewest_words(mut bytes: &[u8]) -> &[u8] {
    while let [.., below, a, b, c, d] = *bytes
        && [a, b, c, d] == [if below < 0x80 { 0 } else { 0xFF }; 4]
    {
        bytes = &bytes[..bytes.len() - 4];
    }
    bytes
}

/// A value as OceanBase stores it in 64 bits.
pub fn packed(value: i64, ty: Type) -> i64 {
    match ty {
        Type::Year if value != 0 => value - 1900,
        Type::Timestamp(_) if value == temporal::ZERO_DATETIME => ZERO_TIMESTAMP,
        Type::Date => {
            let (year, month, day) = temporal::civil(value);
            year << 9 | month << 5 | day
        }
        Type::DateTime(_) => {
            let (year, month, day) = temporal::civil(value.div_euclid(DAY));
            let (hour, minute, second, micros) = temporal::clock(value.rem_euclid(DAY));
            (year * 13 + month) << 46
                | day << 41
                | hour << 36
                | minute << 30
                | second << 24
                | micros
        }
        _ => value,
    }
}
