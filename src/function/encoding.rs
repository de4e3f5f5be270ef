//! Number bases, text encodings of bytes, and hashes.

use base64::engine::{Engine, GeneralPurpose, GeneralPurposeConfig};
use itertools::Itertools;
use md5::Md5;
use num_bigint::BigInt;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::Param::{Int, Text};
use super::bits::bits;
use super::{Call, Function, MANY};
use crate::error::Result;
use crate::expr::{CastMode, Expr};
use crate::types::Type;

/// Standard Base64, except that decoding ignores any unused bits in the last character.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

/// The bytes that fill one line of 76 characters. Base64 writes four characters for three bytes.
const BASE64_BYTES_PER_LINE: usize = 76 / 4 * 3;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["hex"],
        arity: 1..=1,
        help: "(a): a number, or a string's bytes, in hexadecimal",
        bind: to_hex,
    },
    Function {
        names: &["unhex"],
        arity: 1..=1,
        help: "(text): the bytes that hexadecimal text encodes; NULL if it is not valid",
        bind: unhex,
    },
    Function {
        names: &["bin"],
        arity: 1..=1,
        help: "(n): n in binary",
        bind: |call| decimal_to_base(call, 2),
    },
    Function {
        names: &["oct"],
        arity: 1..=1,
        help: "(n): n in octal",
        bind: |call| decimal_to_base(call, 8),
    },
    Function {
        names: &["conv"],
        arity: 3..=3,
        help: "(digits, from, to): a number converted between bases from 2 to 36; a negative base makes it signed",
        bind: conv,
    },
    Function {
        names: &["char"],
        arity: 1..=MANY,
        help: "(n, ... [USING charset]): the string whose bytes are these numbers; NULLs are skipped",
        bind: char_from_codes,
    },
    Function {
        names: &["to_base64"],
        arity: 1..=1,
        help: "(bytes): the bytes in Base64, in lines of 76 characters",
        bind: to_base64,
    },
    Function {
        names: &["from_base64"],
        arity: 1..=1,
        help: "(text): the bytes that Base64 text encodes; NULL if it is not valid",
        bind: from_base64,
    },
    Function {
        names: &["crc32"],
        arity: 1..=1,
        help: "(bytes): the CRC-32 checksum",
        bind: crc32,
    },
    Function {
        names: &["md5"],
        arity: 1..=1,
        help: "(bytes): the MD5 hash, in hexadecimal",
        bind: hash::<Md5>,
    },
    Function {
        names: &["sha1", "sha"],
        arity: 1..=1,
        help: "(bytes): the SHA-1 hash, in hexadecimal",
        bind: hash::<Sha1>,
    },
    Function {
        names: &["sha2"],
        arity: 2..=2,
        help: "(bytes, bits): the SHA-2 hash of 224, 256, 384 or 512 bits, in hexadecimal",
        bind: sha2,
    },
];

fn to_hex(call: Call) -> Result<Expr> {
    if call.args[0].ty.is_number() {
        call.cast_args(&[Int])
            .returning(Type::TEXT, |row| format!("{:X}", bits(row, 0)))
    } else {
        call.cast_args(&[Text])
            .returning(Type::TEXT, |row| hex::encode_upper(row.bytes(0)))
    }
}

/// An odd number of digits is read as if it had a leading zero.
fn unhex(call: Call) -> Result<Expr> {
    call.cast_args(&[Text]).returning(Type::BINARY, |row| {
        let digits = row.bytes(0);
        let padding: &[u8] = if digits.len() % 2 == 1 { b"0" } else { b"" };
        hex::decode([padding, digits].concat()).ok()
    })
}

/// Casts a BIT value to a number, because as a string it would be raw bytes and not digits.
fn bit_to_number(arg: Expr) -> Expr {
    if matches!(arg.ty, Type::Bit(_)) {
        arg.cast_as(Type::UNSIGNED, CastMode::Implicit)
    } else {
        arg
    }
}

/// Binds BIN or OCT, which are `CONV(n, 10, base)`.
fn decimal_to_base(call: Call, base: i64) -> Result<Expr> {
    let call = call.map_arg(0, bit_to_number).cast_args(&[Text]);
    call.returning(Type::TEXT, move |row| convert_base(row.bytes(0), 10, base))
}

fn conv(call: Call) -> Result<Expr> {
    let call = call.map_arg(0, bit_to_number).cast_args(&[Text, Int]);
    call.returning(Type::TEXT, |row| {
        convert_base(row.bytes(0), row.int(1), row.int(2))
    })
}

/// Converts a number between bases by way of 64 bits. A negative base means that the number is
/// signed on that side: `CONV('-1', 10, 16)` is `FFFFFFFFFFFFFFFF`, and `CONV('-1', 10, -16)` is
/// `-1`.
fn convert_base(text: &[u8], from_base: i64, to_base: i64) -> Option<String> {
    let from_radix = radix(from_base)?;
    let to_radix = radix(to_base)?;
    let (negative, digits) = match text.trim_ascii_start() {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        unsigned => (false, unsigned),
    };

    // Read up to the first character that is not a digit. A number that is too large saturates.
    let mut magnitude: u64 = 0;
    for digit in digits
        .iter()
        .map_while(|&byte| char::from(byte).to_digit(from_radix))
    {
        magnitude = magnitude
            .saturating_mul(from_radix.into())
            .saturating_add(digit.into());
    }
    if from_base < 0 {
        let signed_limit = i64::MAX as u64 + u64::from(negative);
        magnitude = magnitude.min(signed_limit);
    }

    // Write the same 64 bits as a signed or an unsigned number.
    let bits = if negative {
        magnitude.wrapping_neg()
    } else {
        magnitude
    };
    let value = if to_base < 0 {
        BigInt::from(bits as i64)
    } else {
        BigInt::from(bits)
    };
    Some(value.to_str_radix(to_radix).to_ascii_uppercase())
}

/// A base without its sign, if it is one that digits and letters can write.
fn radix(base: i64) -> Option<u32> {
    let radix = base.unsigned_abs();
    (2..=36).contains(&radix).then_some(radix as u32)
}

/// Each number gives its low four bytes, most significant first, without leading zero bytes. So
/// `CHAR(65, 256, 0)` is `x'41010000'`.
fn char_from_codes(call: Call) -> Result<Expr> {
    let call = call.map_args(|arg| arg.into_number().cast(Type::BIGINT));
    call.accept_nulls().writing(Type::BINARY, |row, out| {
        for position in 0..row.count() {
            if row.is_null(position) {
                continue;
            }
            let code = bits(row, position) as u32;
            let skipped_bytes = (code.leading_zeros() as usize / 8).min(3);
            out.extend(&code.to_be_bytes()[skipped_bytes..]);
        }
    })
}

fn to_base64(call: Call) -> Result<Expr> {
    call.cast_args(&[Text]).returning(Type::TEXT, |row| {
        let lines = row.bytes(0).chunks(BASE64_BYTES_PER_LINE);
        lines.map(|line| BASE64.encode(line)).join("\n")
    })
}

/// White space is ignored anywhere in the text.
fn from_base64(call: Call) -> Result<Expr> {
    call.cast_args(&[Text]).returning(Type::BINARY, |row| {
        let pieces = row.bytes(0).split(u8::is_ascii_whitespace).collect_vec();
        BASE64.decode(pieces.concat()).ok()
    })
}

fn crc32(call: Call) -> Result<Expr> {
    call.cast_args(&[Text]).returning(Type::UNSIGNED, |row| {
        i64::from(crc32fast::hash(row.bytes(0)))
    })
}

fn hash<D: Digest>(call: Call) -> Result<Expr> {
    call.cast_args(&[Text])
        .returning(Type::TEXT, |row| hex_digest::<D>(row.bytes(0)))
}

/// A length of 0 means 256 bits, and a length that SHA-2 does not have gives NULL.
fn sha2(call: Call) -> Result<Expr> {
    let call = call.cast_args(&[Text, Int]);
    call.returning(Type::TEXT, |row| match row.int(1) {
        224 => Some(hex_digest::<Sha224>(row.bytes(0))),
        0 | 256 => Some(hex_digest::<Sha256>(row.bytes(0))),
        384 => Some(hex_digest::<Sha384>(row.bytes(0))),
        512 => Some(hex_digest::<Sha512>(row.bytes(0))),
        _ => None,
    })
}

fn hex_digest<D: Digest>(bytes: &[u8]) -> String {
    hex::encode(D::digest(bytes))
}
