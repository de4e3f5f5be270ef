//! Mutates whole conversations, and sends them to a server. Any answer or any error will do, except a
//! panic, an internal error or a hang. `SHOAL_FUZZ_SECONDS` makes the run that long.

use std::fs::{File, read_to_string};
use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use fastrand::Rng;
use mysql_common::constants::ColumnType::*;
use mysql_common::constants::Command::{self, *};

use super::served::{Served, eventually};
use super::setting;
use super::wire::{CAPABILITIES, PATIENCE, Wire, execution, frame, login_packet};
use crate::{Scratch, shoal};

const QUICK_ROUNDS: usize = 300;
const INTERNAL: u16 = 4016;

/// These are the edges of lengths and of signs, and the codes of types that need care.
const AWKWARD: &[u8] = &[
    0, 1, 4, 6, 7, 8, 10, 11, 12, 14, 17, 0x7f, 0x80, 0xf6, 0xfb, 0xfc, 0xfd, 0xfe, 0xff,
];

/// Returns the packets of a client that uses every command, each with its number in its exchange.
fn conversation() -> Vec<(u8, Vec<u8>)> {
    let command = |code: Command, argument: &[u8]| (0, [&[code as u8], argument].concat());
    let execute =
        |types, values: &[&[u8]]| command(COM_STMT_EXECUTE, &execution(1, types, &values.concat()));
    let datetime = [11, 0xe8, 7, 2, 29, 23, 59, 59, 1, 2, 3, 0];
    let time = [12, 1, 3, 0, 0, 0, 4, 5, 6, 1, 2, 3, 0];
    vec![
        (1, login_packet(CAPABILITIES, "caching_sha2_password", &[])),
        command(COM_STMT_PREPARE, b"SELECT ?, ? FROM t WHERE id <> ?"),
        execute(
            &[MYSQL_TYPE_DATETIME, MYSQL_TYPE_TIME, MYSQL_TYPE_TINY],
            &[&datetime, &time, &[7]],
        ),
        execute(
            &[
                MYSQL_TYPE_NEWDECIMAL,
                MYSQL_TYPE_DOUBLE,
                MYSQL_TYPE_LONGLONG,
            ],
            &[b"\x07-1.50e1", &[0x40; 8], &[9; 8]],
        ),
        execute(
            &[MYSQL_TYPE_DATE, MYSQL_TYPE_FLOAT, MYSQL_TYPE_STRING],
            &[&[4, 0xe8, 7, 1, 1], &[0x40; 4], b"\x012"],
        ),
        command(COM_STMT_SEND_LONG_DATA, b"\x01\0\0\0\0\0long"),
        execute(
            &[MYSQL_TYPE_BLOB, MYSQL_TYPE_STRING, MYSQL_TYPE_SHORT],
            &[b"\x02\xc3\xa9", &[1, 2]],
        ),
        command(COM_STMT_RESET, &[1, 0, 0, 0]),
        command(COM_STMT_CLOSE, &[1, 0, 0, 0]),
        command(COM_SET_OPTION, &[0, 0]),
        command(
            COM_QUERY,
            "BEGIN; /*!40101 SELECT 'é;', `id` FROM t */; -- ;\n".as_bytes(),
        ),
        command(COM_QUERY, b"LOAD DATA LOCAL INFILE 'a' INTO TABLE t"),
        (2, b"2\n3\n".into()),
        (3, Vec::new()),
        command(COM_FIELD_LIST, b"t\0"),
        command(COM_RESET_CONNECTION, &[]),
        command(
            COM_CHANGE_USER,
            b"root\0\0test\0\x1c\0mysql_native_password\0",
        ),
        command(COM_QUERY, b"SELECT '\xd6\xd0', _binary'\xff'"),
        command(COM_INIT_DB, b"test"),
        command(COM_PING, &[]),
    ]
}

/// Deletes, repeats, replaces or cuts off a few bytes.
fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    let start = random.usize(..=bytes.len());
    let end = bytes.len().min(start + random.usize(1..4));
    let new = match random.u8(..10) {
        0 => return bytes.truncate(start),
        1 => Vec::new(),
        2 => bytes[start..end].repeat(random.usize(2..40)),
        3..=5 => (start..end).map(|_| random.u8(..)).collect(),
        _ => vec![AWKWARD[random.usize(..AWKWARD.len())]; end - start],
    };
    bytes.splice(start..end, new);
}

fn framed(packets: &[(u8, Vec<u8>)]) -> Vec<u8> {
    let frames = packets
        .iter()
        .map(|(sequence, packet)| frame(*sequence, packet));
    frames.flatten().collect()
}

/// Sends all of a client's bytes, and returns the codes of the errors among the replies.
fn errors_for(socket: &str, bytes: &[u8]) -> Vec<u16> {
    let mut stream = UnixStream::connect(socket).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let _ = stream.write_all(bytes);
    let _ = stream.shutdown(Shutdown::Write);
    let mut replies = Vec::new();
    if let Err(cause) = stream.read_to_end(&mut replies) {
        assert_eq!(
            cause.kind(),
            ErrorKind::ConnectionReset,
            "on {}",
            hex::encode(bytes)
        );
    }

    let mut codes = Vec::new();
    let mut rest = &replies[..];
    while let [low, middle, high, _, body @ ..] = rest {
        if let [0xff, low, high, ..] = body {
            codes.push(u16::from_le_bytes([*low, *high]));
        }
        let length = u32::from_le_bytes([*low, *middle, *high, 0]) as usize;
        rest = body.get(length..).unwrap_or_default();
    }
    codes
}

#[test]
fn packet_parser() {
    let scratch = Scratch::new();
    let socket = scratch.path("s");
    let complaints = scratch.path("stderr");
    let setup = scratch.write(
        "setup.sql",
        "CREATE TABLE t (id INT); INSERT INTO t VALUES (1)",
    );
    let mut command = shoal();
    command.args(["serve", "--port", "0", "--socket", &socket, &setup]);
    let server = Served::spawn(command.stderr(File::create(&complaints).unwrap()));
    let seed = conversation();
    assert_eq!(errors_for(&socket, &framed(&seed)), [0; 0]);

    let mut random = Rng::with_seed(setting("SHOAL_SEED").unwrap_or(0));
    let end = Instant::now() + Duration::from_secs(setting("SHOAL_FUZZ_SECONDS").unwrap_or(0));
    let mut rounds = 0;
    while rounds < QUICK_ROUNDS || Instant::now() < end {
        // A conversation keeps its login, its statement, and a few of the packets after those.
        let mut packets = seed.clone();
        let first = random.usize(2..packets.len());
        packets.drain(2..first);
        packets.truncate(random.usize(3..8));
        for _ in 0..random.usize(1..4) {
            let earliest = if random.u8(..6) == 0 { 0 } else { 2 };
            let position = random.usize(earliest..packets.len());
            mutate(&mut packets[position].1, &mut random);
        }
        let mut bytes = framed(&packets);
        if random.u8(..10) == 0 {
            mutate(&mut bytes, &mut random);
        }

        let codes = errors_for(&socket, &bytes);
        let printed = read_to_string(&complaints).unwrap();
        assert!(
            printed.is_empty() && !codes.contains(&INTERNAL),
            "{printed}{codes:?} on {}",
            bytes.escape_ascii()
        );
        rounds += 1;
    }
    println!("packet parser: {rounds} inputs");

    let mut wire = Wire::open(&server);
    eventually(|| wire.run("SELECT COUNT(*) FROM information_schema.processlist") == "1");
}
