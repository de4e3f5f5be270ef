//! Number bases, encodings of bytes, and hashes.

use base64::engine::{Engine, GeneralPurpose, GeneralPurposeConfig};
use itertools::Itertools;
use md5::Md5;
use num_bigint::BigInt;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::Param::{Int, Text};
use super::bits::bits;
use super::{Call, Function, MANY, function};
use crate::error::Result;
use crate::expr::{CastMode, Expr};
use crate::types::Type;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);
const BASE64_LINE: usize = 76;

pub const FUNCTIONS: &[Function] = &[
    function(
        &["hex"],
        1..=1,
        "(a): a number, or a string's bytes, in hexadecimal",
        |call| match call.args[0].ty.is_number() {
            true => call
                .taking(&[Int])
                .returning(Type::TEXT, |row| format!("{:X}", bits(row, 0))),
            false => call
                .taking(&[Text])
                .returning(Type::TEXT, |row| hex::encode_upper(row.bytes(0))),
        },
    ),
    function(
        &["unhex"],
        1..=1,
        "(text): the bytes that it spells in hexadecimal, or NULL",
        |call| {
            call.taking(&[Text]).returning(Type::BINARY, |row| {
                let digits = row.bytes(0);
                hex::decode([&b"0"[..digits.len() % 2], digits].concat()).ok()
            })
        },
    ),
    function(&["bin"], 1..=1, "(n): in binary", |call| in_base(call, 2)),
    function(&["oct"], 1..=1, "(n): in octal", |call| in_base(call, 8)),
    function(
        &["conv"],
        3..=3,
        "(digits, from, to): in another base; a negative base is signed",
        |call| {
            let call = call.changing(0, digits).taking(&[Text, Int]);
            call.returning(Type::TEXT, |row| conv(row.bytes(0), row.int(1), row.int(2)))
        },
    ),
    function(
        &["char"],
        1..=MANY,
        "(n, ... [USING charset]): the string with these bytes",
        |mut call| {
            let rounded = |arg: Expr| arg.into_number().cast(Type::BIGINT);
            call.args = call.args.into_iter().map(rounded).collect();
            call.seeing_nulls().writing(Type::BINARY, |row, out| {
                for code in (0..row.count())
                    .filter(|&at| !row.is_null(at))
                    .map(|at| bits(row, at) as u32)
                {
                    out.extend(&code.to_be_bytes()[(code.leading_zeros() as usize / 8).min(3)..]);
                }
            })
        },
    ),
    function(
        &["to_base64"],
        1..=1,
        "(bytes): in base 64, in lines of 76 characters",
        |call| {
            call.taking(&[Text]).returning(Type::TEXT, |row| {
                row.bytes(0)
                    .chunks(BASE64_LINE / 4 * 3)
                    .map(|line| BASE64.encode(line))
                    .join("\n")
            })
        },
    ),
    function(
        &["from_base64"],
        1..=1,
        "(text): the bytes that it spells in base 64, or NULL",
        |call| {
            call.taking(&[Text]).returning(Type::BINARY, |row| {
                BASE64
                    .decode(
                        row.bytes(0)
                            .split(u8::is_ascii_whitespace)
                            .collect_vec()
                            .concat(),
                    )
                    .ok()
            })
        },
    ),
    function(&["crc32"], 1..=1, "(bytes): the CRC-32 checksum", |call| {
        call.taking(&[Text]).returning(Type::UNSIGNED, |row| {
            i64::from(crc32fast::hash(row.bytes(0)))
        })
    }),
    function(
        &["md5"],
        1..=1,
        "(bytes): the MD5 hash, in hexadecimal",
        |call| {
            call.taking(&[Text])
                .returning(Type::TEXT, |row| digest::<Md5>(row.bytes(0)))
        },
    ),
    function(
        &["sha1", "sha"],
        1..=1,
        "(bytes): the SHA-1 hash, in hexadecimal",
        |call| {
            call.taking(&[Text])
                .returning(Type::TEXT, |row| digest::<Sha1>(row.bytes(0)))
        },
    ),
    function(
        &["sha2"],
        2..=2,
        "(bytes, bits): the SHA-2 hash of 224, 256, 384 or 512 bits",
        |call| {
            call.taking(&[Text, Int])
                .returning(Type::TEXT, |row| match row.int(1) {
                    224 => Some(digest::<Sha224>(row.bytes(0))),
                    0 | 256 => Some(digest::<Sha256>(row.bytes(0))),
                    384 => Some(digest::<Sha384>(row.bytes(0))),
                    512 => Some(digest::<Sha512>(row.bytes(0))),
                    _ => None,
                })
        },
    ),
];

fn digest<D: Digest>(bytes: &[u8]) -> String {
    hex::encode(D::digest(bytes))
}

/// A BIT value as a number, since its text is raw bytes.
fn digits(arg: Expr) -> Expr {
    if matches!(arg.ty, Type::Bit(_)) {
        arg.cast_as(Type::UNSIGNED, CastMode::Implicit)
    } else {
        arg
    }
}

fn in_base(call: Call, base: i64) -> Result<Expr> {
    call.changing(0, digits)
        .taking(&[Text])
        .returning(Type::TEXT, move |row| conv(row.bytes(0), 10, base))
}

fn conv(text: &[u8], from: i64, to: i64) -> Option<String> {
    let radix = |base: i64| {
        (2..=36)
            .contains(&base.unsigned_abs())
            .then_some(base.unsigned_abs() as u32)
    };
    let (negative, text) = match text.trim_ascii_start() {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        text => (false, text),
    };
    let base = radix(from)?;
    let digits = text.iter().map_while(|&c| char::from(c).to_digit(base));
    let size = digits.fold(0_u64, |n, digit| {
        n.saturating_mul(base.into()).saturating_add(digit.into())
    });
    let size = if from < 0 {
        size.min(i64::MAX as u64 + u64::from(negative))
    } else {
        size
    };
    let bits = if negative { size.wrapping_neg() } else { size };
    let value = if to < 0 {
        BigInt::from(bits as i64)
    } else {
        BigInt::from(bits)
    };
    Some(value.to_str_radix(radix(to)?).to_ascii_uppercase())
}
