//! Internet addresses and UUIDs, as text and in packed form.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use uuid::Uuid;

use super::Param::{Int, Text};
use super::{Call, Function, function};
use crate::error::{Result, error};
use crate::expr::Expr;
use crate::types::Type;

/// Stands in for a network card's address in this process's UUIDs.
static NODE: LazyLock<[u8; 6]> = LazyLock::new(|| std::array::from_fn(|_| fastrand::u8(..)));

pub const FUNCTIONS: &[Function] = &[
    function(
        &["inet_aton"],
        1..=1,
        "(text): an IPv4 address as a number",
        |call| {
            call.taking(&[Text])
                .returning(Type::BIGINT, |row| ipv4(&row.text(0)).map(i64::from))
        },
    ),
    function(
        &["inet_ntoa"],
        1..=1,
        "(n): a number as an IPv4 address",
        |call| {
            let text = |n: i64| Some(Ipv4Addr::from_bits(n.try_into().ok()?).to_string());
            call.taking(&[Int])
                .returning(Type::TEXT, move |row| text(row.int(0)))
        },
    ),
    function(
        &["inet6_aton"],
        1..=1,
        "(text): an IPv4 or IPv6 address as 4 or 16 bytes",
        |call| {
            call.taking(&[Text])
                .returning(Type::BINARY, |row| match address(&row.text(0))? {
                    IpAddr::V4(address) => Some(address.octets().to_vec()),
                    IpAddr::V6(address) => Some(address.octets().to_vec()),
                })
        },
    ),
    function(
        &["inet6_ntoa"],
        1..=1,
        "(bytes): 4 or 16 bytes as an address",
        |call| {
            call.taking(&[Text]).returning(Type::TEXT, |row| {
                let short = <[u8; 4]>::try_from(row.bytes(0)).map(IpAddr::from);
                let any = short.or_else(|_| <[u8; 16]>::try_from(row.bytes(0)).map(IpAddr::from));
                any.ok().map(|address| address.to_string())
            })
        },
    ),
    function(
        &["is_ipv4"],
        1..=1,
        "(text): whether it is an IPv4 address",
        |call| is_address(call, IpAddr::is_ipv4),
    ),
    function(
        &["is_ipv6"],
        1..=1,
        "(text): whether it is an IPv6 address",
        |call| is_address(call, IpAddr::is_ipv6),
    ),
    function(&["uuid"], 0..=0, "(): a new version 1 UUID", |call| {
        call.volatile()
            .returning(Type::TEXT, |_| Uuid::now_v1(&NODE).to_string())
    }),
    function(
        &["is_uuid"],
        1..=1,
        "(text): whether it is a UUID",
        |call| {
            call.taking(&[Text]).returning(Type::BOOL, |row| {
                Uuid::try_parse_ascii(row.bytes(0)).is_ok()
            })
        },
    ),
    function(
        &["uuid_to_bin"],
        1..=2,
        "(text[, swap]): a UUID's 16 bytes; swapped, they sort by time",
        |call| {
            call.taking(&[Text, Int]).writing(Type::BINARY, |row, out| {
                out.extend(
                    Uuid::try_parse_ascii(row.bytes(0))
                        .map_err(|_| not_uuid(&row.text(0)))?
                        .as_bytes(),
                );
                if row.int_or(1, 0) != 0 {
                    out[..8].rotate_left(4);
                    out[..4].rotate_left(2);
                }
                Ok(())
            })
        },
    ),
    function(
        &["bin_to_uuid"],
        1..=2,
        "(bytes[, swap]): the reverse of `UUID_TO_BIN`",
        |call| {
            call.taking(&[Text, Int]).returning(Type::TEXT, |row| {
                let mut bytes: [u8; 16] = row
                    .bytes(0)
                    .try_into()
                    .map_err(|_| not_uuid(&hex::encode(row.bytes(0))))?;
                if row.int_or(1, 0) != 0 {
                    bytes[..4].rotate_right(2);
                    bytes[..8].rotate_right(4);
                }
                Ok(Uuid::from_bytes(bytes).to_string())
            })
        },
    ),
];

fn not_uuid(shown: &str) -> crate::error::Error {
    error!(WrongValueForFunction, "Incorrect UUID value: '{shown:.64}'")
}

/// Unlike the standard parser, this takes leading zeros and short forms: `127.1` is `127.0.0.1`.
fn ipv4(text: &str) -> Option<u32> {
    let byte = |part: &str| match part {
        "" => Some(0),
        _ => part.parse::<u8>().ok().filter(|_| !part.starts_with('+')),
    };
    let parts: Vec<u8> = text.splitn(4, '.').map(byte).collect::<Option<_>>()?;
    let (last, leading) = parts
        .split_last()
        .filter(|_| text.ends_with(|c: char| c.is_ascii_digit()))?;
    let mut bytes = [0, 0, 0, *last];
    bytes[..leading.len()].copy_from_slice(leading);
    Some(u32::from_be_bytes(bytes))
}

fn address(text: &str) -> Option<IpAddr> {
    let complete = text.split('.').filter(|part| !part.is_empty()).count() == 4;
    let short = ipv4(text)
        .filter(|_| complete)
        .map(|bits| Ipv4Addr::from_bits(bits).into());
    short.or_else(|| text.parse::<Ipv6Addr>().ok().map(IpAddr::from))
}

fn is_address(call: Call, test: fn(&IpAddr) -> bool) -> Result<Expr> {
    call.taking(&[Text])
        .seeing_nulls()
        .returning(Type::BOOL, move |row| {
            !row.is_null(0) && address(&row.text(0)).is_some_and(|address| test(&address))
        })
}
