//! A client that breaks the protocol, vanishes or stops reading loses its connection and its locks, and
//! harms no other.

use mysql_common::constants::ColumnType::{MYSQL_TYPE_LONG, MYSQL_TYPE_STRING, MYSQL_TYPE_TIME2};
use mysql_common::constants::Command::*;

use super::served::{Served, eventually};
use super::wire::{LOST, Wire, execution, frame};

const MALFORMED: u16 = 1835;

/// Its result is more than the buffers of two sockets hold.
const LARGE_RESULT: &str = "SELECT REPEAT('x', 200000 + n) FROM numbers";

/// Starts a server on which no statement times out before a test would, and a client that behaves.
fn start() -> (Served, Wire) {
    let server = Served::start(&[]);
    server.query(&format!(
        "{} SET GLOBAL ob_query_timeout = 1000000000, GLOBAL net_write_timeout = 1000;
         CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0), (2, 0)",
        crate::numbers(2)
    ));
    let bystander = Wire::open(&server);
    (server, bystander)
}

/// Opens a connection that has changed row 1 and has a named lock.
fn lock_holder(server: &Served) -> Wire {
    let mut wire = Wire::open(server);
    for sql in [
        "BEGIN",
        "UPDATE t SET n = 1 WHERE id = 1",
        "DO GET_LOCK('a', 1000)",
    ] {
        wire.run(sql);
    }
    wire
}

#[track_caller]
fn assert_all_is_freed(bystander: &mut Wire) {
    eventually(|| bystander.run("SELECT COUNT(*) FROM information_schema.processlist") == "1");
    assert_eq!(
        bystander.run("SELECT n, IS_FREE_LOCK('a') FROM t WHERE id = 1 FOR UPDATE NOWAIT"),
        "0,1"
    );
}

#[test]
fn a_malformed_packet_ends_its_connection() {
    let (server, mut bystander) = start();
    let execute = |argument: &[u8]| frame(0, &[&[COM_STMT_EXECUTE as u8], argument].concat());
    for bytes in [
        frame(0, &[]),
        frame(3, &[COM_PING as u8]),
        frame(0, &[COM_STMT_CLOSE as u8, 1]),
        frame(0, &[COM_CHANGE_USER as u8, b'r', 0, 20]),
        execute(&[1, 0, 0]),
        execute(&[1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0]),
        execute(&execution(1, &[MYSQL_TYPE_LONG], &[1])),
        execute(&execution(1, &[MYSQL_TYPE_TIME2], &[0; 8])),
        execute(&execution(1, &[MYSQL_TYPE_STRING], &[0xfe; 9])),
    ] {
        let mut wire = lock_holder(&server);
        assert_eq!(wire.prepare("SELECT ?"), Ok(1));
        wire.send_bytes(&bytes);
        assert_eq!(
            [wire.receive(), wire.receive()],
            [Err(MALFORMED), Err(LOST)],
            "{bytes:?}"
        );
        assert_all_is_freed(&mut bystander);
    }

    let mut wire = Wire::connect(server.port).unwrap();
    wire.send(b"GET / HTTP/1.1");
    assert_eq!([wire.receive(), wire.receive()], [Err(1043), Err(LOST)]);
}

#[test]
fn a_client_may_vanish_at_any_point() {
    let (server, mut bystander) = start();
    drop(lock_holder(&server));
    assert_all_is_freed(&mut bystander);

    // Half of a COMMIT is none.
    lock_holder(&server).send_bytes(&frame(0, b"\x03COMMIT ")[..11]);
    assert_all_is_freed(&mut bystander);

    let mut reader = lock_holder(&server);
    reader.start(COM_QUERY, LARGE_RESULT);
    reader.until_eof().unwrap();
    drop(reader);
    assert_all_is_freed(&mut bystander);

    // Nothing is loaded from a file that did not end.
    let mut loader = Wire::open(&server);
    loader.start(COM_QUERY, "LOAD DATA LOCAL INFILE 'a' INTO TABLE t");
    assert_eq!(loader.receive().unwrap(), b"\xfba");
    loader.send(b"3\t3\n");
    drop(loader);
    assert_all_is_freed(&mut bystander);
    assert_eq!(bystander.run("SELECT COUNT(*) FROM t"), "2");

    // Each of these statements would go on for longer than the test waits.
    bystander.run("BEGIN");
    bystander.run("SELECT GET_LOCK('b', 0) FROM t WHERE id = 2 FOR UPDATE");
    let endless = "SELECT MAX(MD5(a.n + b.n + c.n + d.n + e.n)) FROM numbers a, numbers b, numbers c, numbers d, numbers e";
    for sql in [
        "DELETE FROM t WHERE id = 2",
        "SELECT GET_LOCK('b', 900)",
        endless,
    ] {
        let mut waiter = lock_holder(&server);
        waiter.start(COM_QUERY, sql);
        bystander.await_statement(sql);
        drop(waiter);
        eventually(|| bystander.run("SELECT IS_FREE_LOCK('a')") == "1");
    }
    assert_all_is_freed(&mut bystander);
}

#[test]
fn a_client_that_stops_reading_holds_nobody_up_and_is_cut_off() {
    let (server, mut bystander) = start();
    let mut stalled = Wire::open(&server);
    let id = stalled.run("SELECT CONNECTION_ID()");
    stalled.start(COM_QUERY, LARGE_RESULT);
    stalled.until_eof().unwrap();
    bystander.run("UPDATE numbers SET n = n + 1");
    bystander.run("ALTER TABLE numbers ADD COLUMN m INT");
    bystander.await_statement(LARGE_RESULT);
    bystander.run(&format!("KILL {id}"));

    let mut stalled = lock_holder(&server);
    stalled.run("SET net_write_timeout = 1");
    stalled.start(COM_QUERY, LARGE_RESULT);
    assert_all_is_freed(&mut bystander);
    assert_eq!(stalled.outcome().unwrap_err(), LOST);
}
