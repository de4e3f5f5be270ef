//! Internet addresses and UUIDs, and conversions between their text and binary forms.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use uuid::Uuid;

use super::Param::{Int, Text};
use super::{Call, Function};
use crate::error::{Error, Result, error};
use crate::expr::Expr;
use crate::types::Type;

/// Random bytes that take the place of a network card's address in this process's UUIDs.
static NODE_ID: LazyLock<[u8; 6]> = LazyLock::new(|| std::array::from_fn(|_| fastrand::u8(..)));

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["inet_aton"],
        arity: 1..=1,
        help: "(text): an IPv4 address as a number",
        bind: inet_aton,
    },
    Function {
        names: &["inet_ntoa"],
        arity: 1..=1,
        help: "(n): a number as an IPv4 address",
        bind: inet_ntoa,
    },
    Function {
        names: &["inet6_aton"],
        arity: 1..=1,
        help: "(text): an IPv4 or IPv6 address as 4 or 16 bytes",
        bind: inet6_aton,
    },
    Function {
        names: &["inet6_ntoa"],
        arity: 1..=1,
        help: "(bytes): 4 or 16 bytes as an IPv4 or IPv6 address",
        bind: inet6_ntoa,
    },
    Function {
        names: &["is_ipv4"],
        arity: 1..=1,
        help: "(text): whether the text is an IPv4 address; 0 for NULL",
        bind: |call| is_address(call, IpAddr::is_ipv4),
    },
    Function {
        names: &["is_ipv6"],
        arity: 1..=1,
        help: "(text): whether the text is an IPv6 address; 0 for NULL",
        bind: |call| is_address(call, IpAddr::is_ipv6),
    },
    Function {
        names: &["uuid"],
        arity: 0..=0,
        help: "(): a new version 1 UUID",
        bind: new_uuid,
    },
    Function {
        names: &["is_uuid"],
        arity: 1..=1,
        help: "(text): whether the text is a UUID",
        bind: is_uuid,
    },
    Function {
        names: &["uuid_to_bin"],
        arity: 1..=2,
        help: "(text[, swap]): a UUID as 16 bytes; if swap is 1, they are reordered to sort by time",
        bind: uuid_to_bin,
    },
    Function {
        names: &["bin_to_uuid"],
        arity: 1..=2,
        help: "(bytes[, swap]): 16 bytes as a UUID; the reverse of `UUID_TO_BIN`",
        bind: bin_to_uuid,
    },
];

fn inet_aton(call: Call) -> Result<Expr> {
    call.cast_args(&[Text])
        .returning(Type::BIGINT, |row| parse_ipv4(&row.text(0)).map(i64::from))
}

fn inet_ntoa(call: Call) -> Result<Expr> {
    call.cast_args(&[Int]).returning(Type::TEXT, |row| {
        let bits = u32::try_from(row.int(0)).ok()?;
        Some(Ipv4Addr::from_bits(bits).to_string())
    })
}

fn inet6_aton(call: Call) -> Result<Expr> {
    let call = call.cast_args(&[Text]);
    call.returning(Type::BINARY, |row| match parse_address(&row.text(0))? {
        IpAddr::V4(address) => Some(address.octets().to_vec()),
        IpAddr::V6(address) => Some(address.octets().to_vec()),
    })
}

fn inet6_ntoa(call: Call) -> Result<Expr> {
    call.cast_args(&[Text]).returning(Type::TEXT, |row| {
        let bytes = row.bytes(0);
        if let Ok(octets) = <[u8; 4]>::try_from(bytes) {
            return Some(Ipv4Addr::from(octets).to_string());
        }
        let octets = <[u8; 16]>::try_from(bytes).ok()?;
        Some(Ipv6Addr::from(octets).to_string())
    })
}

fn is_address(call: Call, has_version: fn(&IpAddr) -> bool) -> Result<Expr> {
    let call = call.cast_args(&[Text]).accept_nulls();
    call.returning(Type::BOOL, move |row| {
        !row.is_null(0) && parse_address(&row.text(0)).is_some_and(|address| has_version(&address))
    })
}

/// Parses an IPv4 address for INET_ATON. Unlike the standard library's parser, it accepts leading
/// zeros, empty parts and short forms: `127.1` is `127.0.0.1`.
fn parse_ipv4(text: &str) -> Option<u32> {
    if !text.ends_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let parts: Vec<u8> = text
        .splitn(4, '.')
        .map(parse_octet)
        .collect::<Option<_>>()?;

    // The last part is always the last octet, and zeros fill any gap before it.
    let (last, leading) = parts.split_last()?;
    let mut octets = [0, 0, 0, *last];
    octets[..leading.len()].copy_from_slice(leading);
    Some(u32::from_be_bytes(octets))
}

fn parse_octet(part: &str) -> Option<u8> {
    if part.is_empty() {
        return Some(0);
    }
    // Rust's integer parser would accept a plus sign.
    if part.starts_with('+') {
        return None;
    }
    part.parse().ok()
}

/// Parses an IPv6 address, or an IPv4 address that has all four of its parts.
fn parse_address(text: &str) -> Option<IpAddr> {
    let parts = text.split('.').filter(|part| !part.is_empty()).count();
    if parts == 4
        && let Some(bits) = parse_ipv4(text)
    {
        return Some(Ipv4Addr::from_bits(bits).into());
    }
    text.parse::<Ipv6Addr>().ok().map(IpAddr::from)
}

fn new_uuid(call: Call) -> Result<Expr> {
    call.volatile()
        .returning(Type::TEXT, |_| Uuid::now_v1(&NODE_ID).to_string())
}

fn is_uuid(call: Call) -> Result<Expr> {
    call.cast_args(&[Text]).returning(Type::BOOL, |row| {
        Uuid::try_parse_ascii(row.bytes(0)).is_ok()
    })
}

/// A version 1 UUID starts with its time in three fields: low (4 bytes), middle (2) and high (2).
/// Swapping puts them in the order high, middle, low, so that the bytes sort by time.
fn uuid_to_bin(call: Call) -> Result<Expr> {
    call.cast_args(&[Text, Int])
        .writing(Type::BINARY, |row, out| {
            let Ok(uuid) = Uuid::try_parse_ascii(row.bytes(0)) else {
                return Err(invalid_uuid(&row.text(0)));
            };
            out.extend(uuid.as_bytes());
            if row.int_or(1, 0) != 0 {
                out[..8].rotate_left(4);
                out[..4].rotate_left(2);
            }
            Ok(())
        })
}

fn bin_to_uuid(call: Call) -> Result<Expr> {
    call.cast_args(&[Text, Int]).returning(Type::TEXT, |row| {
        let Ok(mut bytes) = <[u8; 16]>::try_from(row.bytes(0)) else {
            return Err(invalid_uuid(&hex::encode(row.bytes(0))));
        };
        if row.int_or(1, 0) != 0 {
            bytes[..4].rotate_right(2);
            bytes[..8].rotate_right(4);
        }
        Ok(Uuid::from_bytes(bytes).to_string())
    })
}

fn invalid_uuid(shown: &str) -> Error {
    error!(WrongValueForFunction, "Incorrect UUID value: '{shown:.64}'")
}
