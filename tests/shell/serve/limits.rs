//! The limits on connections, packets, prepared statements, memory and time.

use std::time::Duration;

use mysql_common::constants::ColumnType::MYSQL_TYPE_BLOB;
use mysql_common::constants::Command::*;

use super::served::{Served, eventually};
use super::wire::{LOST, Wire, execution, frame};

const FRAME_BYTES: usize = (1 << 24) - 1;
const PACKET_TOO_LARGE: u16 = 1153;
const OUT_OF_MEMORY: u16 = 4013;

#[test]
fn connections_are_limited() {
    let server = Served::start(&["--max-connections", "2"]);
    let mut first = Wire::open(&server);
    let second = Wire::open(&server);
    assert_eq!(Wire::connect(server.port).err(), Some(1040));
    assert_eq!(first.run("SELECT @@max_connections"), "2");
    drop(second);
    eventually(|| Wire::connect(server.port).is_ok());
}

#[test]
fn packets_are_limited() {
    let server = Served::start(&[]);
    let mut stranger = Wire::connect(server.port).unwrap();
    stranger.send_bytes(&[1, 0, 1, 1]);
    assert_eq!(stranger.receive(), Err(PACKET_TOO_LARGE));

    // Four full frames leave room for four more bytes.
    let mut wire = Wire::open(&server);
    assert_eq!(
        wire.run("SELECT @@max_allowed_packet"),
        (4 * FRAME_BYTES + 4).to_string()
    );
    let pings = vec![COM_PING as u8; FRAME_BYTES];
    for (last, expected) in [
        (&frame(4, &[0; 4])[..], Ok(())),
        (&[5, 0, 0, 4], Err(PACKET_TOO_LARGE)),
    ] {
        for sequence in 0..4 {
            wire.send_bytes(&frame(sequence, &pings));
        }
        wire.send_bytes(last);
        assert_eq!(wire.outcome().map(drop), expected);
    }
    assert_eq!(wire.receive(), Err(LOST));

    // Long data has the same limit, and only its execution fails.
    let mut wire = Wire::open(&server);
    let id = wire.prepare("DO ?").unwrap();
    let piece = [&id.to_le_bytes()[..], &vec![0; 14 << 20]].concat();
    for _ in 0..5 {
        wire.start(COM_STMT_SEND_LONG_DATA, &piece);
    }
    let argument = execution(id, &[MYSQL_TYPE_BLOB], &[0]);
    assert_eq!(
        wire.command(COM_STMT_EXECUTE, &argument).unwrap_err(),
        PACKET_TOO_LARGE
    );
    wire.command(COM_STMT_EXECUTE, &argument).unwrap();
}

#[test]
fn the_prepared_statements_of_all_connections_are_limited() {
    const LIMIT: usize = 16_382;
    const BATCH: usize = 500;

    let server = Served::start(&[]);
    let mut greedy = Wire::open(&server);
    for start in (0..LIMIT).step_by(BATCH) {
        let count = BATCH.min(LIMIT - start);
        greedy.send_bytes(&frame(0, b"\x16COMMIT").repeat(count));
        for _ in 0..count {
            greedy.receive().unwrap();
        }
    }
    let mut other = Wire::open(&server);
    assert_eq!(other.prepare("COMMIT"), Err(1461));
    drop(greedy);
    eventually(|| other.prepare("COMMIT").is_ok());
}

#[test]
fn statements_share_half_of_the_memory() {
    let server = Served::start(&["--max-memory", "16"]);
    let mut wire = Wire::open(&server);
    let numbers = "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 20)";
    let sort = |bytes: usize| {
        format!("{numbers} SELECT COUNT(DISTINCT CONCAT(n, REPEAT('x', {bytes}))) FROM r")
    };
    assert_eq!(wire.query(&sort(1_000_000)), Err(OUT_OF_MEMORY));
    assert_eq!(wire.run(&sort(100_000)), "20");
}

#[test]
fn a_full_server_takes_no_new_rows() {
    let scratch = crate::Scratch::new();
    let setup = scratch.write(
        "setup.sql",
        "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (0)",
    );
    let server = Served::start(&["--max-memory", "4", &setup]);
    let mut wire = Wire::open(&server);
    let mut id = 0;
    eventually(|| {
        id += 1;
        wire.query(&format!("INSERT INTO t VALUES ({id})")) == Err(OUT_OF_MEMORY)
    });
    for sql in [
        "REPLACE INTO t VALUES (-1)",
        "CREATE TABLE copy AS SELECT * FROM t",
        "CALL dbgen(0.001)",
        "UPDATE t SET id = -1 WHERE id = 0",
        "PREPARE p FROM 'SELECT 1'",
    ] {
        assert_eq!(wire.query(sql), Err(OUT_OF_MEMORY), "{sql}");
    }
    wire.run("DELETE FROM t WHERE id > 0");
    assert_eq!(wire.run("SELECT * FROM t"), "0");
    wire.run("DROP TABLE t");
}

#[test]
fn a_full_server_recovers_once_its_rows_are_gone() {
    let server = Served::start(&["--max-memory", "200"]);
    let mut wire = Wire::open(&server);
    wire.run("CREATE TABLE large (id INT PRIMARY KEY, text LONGTEXT)");
    wire.run("CREATE TABLE small (id INT)");
    let mut id = 0;
    eventually(|| {
        id += 1;
        let insert = format!("INSERT INTO large VALUES ({id}, REPEAT('x', 4000000))");
        wire.query(&insert) == Err(OUT_OF_MEMORY)
    });

    wire.run("DROP TABLE large");
    wire.run("SELECT * FROM small");
    eventually(|| wire.query("INSERT INTO small VALUES (1)").is_ok());
}

#[test]
fn a_timeout_that_is_out_of_range_is_clamped() {
    let server = Served::start(&[]);
    let script = "SET wait_timeout = 2147483647, net_read_timeout = 0; SELECT @@wait_timeout, @@net_read_timeout";
    assert_eq!(server.query(script), "31536000\t1\n");
}

#[test]
fn a_client_that_is_late_is_cut_off() {
    let server = Served::start(&[]);
    let mut patient = Wire::open(&server);
    let mut idle = Wire::open(&server);
    idle.run("SET wait_timeout = 1");
    let mut halting = Wire::open(&server);
    halting.run("SET net_read_timeout = 1");
    halting.send_bytes(&[9, 0, 0, 0, COM_QUERY as u8]);

    // The time to log in does not start anew with each byte.
    let mut slow = Wire::connect(server.port).unwrap();
    slow.send_bytes(&[0xff, 0xff, 0, 1]);
    eventually(|| {
        slow.send_bytes(&[0]);
        std::thread::sleep(Duration::from_millis(200));
        patient.run("SELECT COUNT(*) FROM information_schema.processlist") == "1"
    });
    for mut wire in [idle, halting, slow] {
        assert_eq!(wire.receive(), Err(LOST));
    }
}
