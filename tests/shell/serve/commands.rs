//! The protocol's commands, several statements in one query, and LOAD DATA LOCAL.

use std::io::Write;

use mysql::prelude::Queryable;
use mysql::{ChangeUserOpts, LocalInfileHandler};
use mysql_common::constants::Command::*;
use mysql_common::constants::StatusFlags;

use super::served::{Served, code_of};
use super::wire::{CAPABILITIES, Wire, login_packet};

#[test]
fn a_query_runs_its_statements_as_far_as_the_first_error() {
    let server = Served::start(&[]);
    let mut client = server.connect();
    let query = "CREATE TABLE t (s TEXT); INSERT INTO t VALUES (';'), ('b') /* ; */; SELECT s FROM t ORDER BY s; -- ;";
    let mut results = client.query_iter(query).unwrap();
    let mut found = Vec::new();
    while let Some(result) = results.iter() {
        let affected = result.affected_rows();
        let rows: Vec<String> = result.map(|row| mysql::from_row(row.unwrap())).collect();
        found.push(format!("{affected} {rows:?}"));
    }
    drop(results);
    assert_eq!(found, ["0 []", "2 []", r#"0 [";", "b"]"#]);

    // A client that has not asked for several statements gets none of them.
    let mut wire = Wire::open(&server);
    assert_eq!(wire.query("DELETE FROM t; SELECT 1"), Err(1064));
    assert_eq!(wire.run("SELECT COUNT(*) FROM t;"), "2");
    assert_eq!(wire.query(" "), Err(1065));

    wire.start(COM_SET_OPTION, [0, 0]);
    wire.until_eof().unwrap();
    let first = wire.command(
        COM_QUERY,
        "DELETE FROM t LIMIT 1; SELECT missing; DELETE FROM t",
    );
    assert_ne!(
        first.unwrap().status & StatusFlags::SERVER_MORE_RESULTS_EXISTS.bits(),
        0
    );
    assert_eq!(wire.outcome().unwrap_err(), 1054);
    assert_eq!(wire.run("SELECT COUNT(*) FROM t"), "1");
}

#[test]
fn each_reply_tells_the_state_of_the_transaction() {
    const IN_TRANSACTION: u16 = StatusFlags::SERVER_STATUS_IN_TRANS.bits();
    const AUTOCOMMIT: u16 = StatusFlags::SERVER_STATUS_AUTOCOMMIT.bits();

    let server = Served::start(&[]);
    let mut wire = Wire::open(&server);
    for (sql, status) in [
        ("CREATE TABLE t (n INT)", AUTOCOMMIT),
        ("BEGIN", AUTOCOMMIT | IN_TRANSACTION),
        ("SELECT * FROM t", AUTOCOMMIT | IN_TRANSACTION),
        ("COMMIT", AUTOCOMMIT),
        ("SET autocommit = 0", 0),
        ("INSERT INTO t VALUES (1)", IN_TRANSACTION),
        ("ROLLBACK", 0),
    ] {
        assert_eq!(
            wire.command(COM_QUERY, sql).unwrap().status,
            status,
            "{sql}"
        );
        assert_eq!(wire.command(COM_PING, []).unwrap().status, status, "{sql}");
    }
}

#[test]
fn a_reset_or_a_change_of_user_starts_the_session_over() {
    let server = Served::start(&[]);
    server.query("CREATE DATABASE other; CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT)");
    let mut client = server.connect();
    assert_eq!(code_of(client.select_db("missing")), 1049);

    // A reset keeps the database, and a change of user names one or none.
    let to = |name: Option<&str>| Some(ChangeUserOpts::new().with_db_name(name.map(String::from)));
    for (change, database) in [
        (None, "other"),
        (to(Some("test")), "test"),
        (to(None), "none"),
    ] {
        client.select_db("other").unwrap();
        let statement = client.prep("SELECT 1").unwrap();
        for sql in [
            "SET @v = 1, autocommit = 0",
            "INSERT INTO test.t VALUES (NULL)",
            "DO GET_LOCK('a', 0)",
        ] {
            client.query_drop(sql).unwrap();
        }
        match change {
            Some(options) => client.change_user(options).unwrap(),
            None => client.reset().unwrap(),
        }
        let state = "SELECT CONCAT_WS(' ', IFNULL(DATABASE(), 'none'), @v IS NULL, @@autocommit, IS_FREE_LOCK('a'),
            LAST_INSERT_ID(), COUNT(*)) FROM test.t";
        assert_eq!(
            client.query_first(state).unwrap(),
            Some(format!("{database} 1 1 1 0 0"))
        );
        assert_eq!(code_of(client.exec_drop(statement, ())), 1243);
    }
}

#[test]
fn the_old_commands_are_answered_and_unknown_ones_are_refused() {
    let server = Served::start(&[]);
    let mut wire = Wire::open(&server);
    wire.run("CREATE TABLE t (a INT, b INT)");
    wire.start(COM_FIELD_LIST, "t\0");
    assert_eq!(wire.until_eof().unwrap().rows.len(), 2);
    wire.start(COM_STATISTICS, []);
    assert!(wire.receive().unwrap().starts_with(b"Uptime: "));
    assert_eq!(wire.command(COM_BINLOG_DUMP, []).unwrap_err(), 1047);
    assert_eq!(wire.run("SELECT 1"), "1");
}

#[test]
fn load_data_local_reads_the_file_of_the_client() {
    let server = Served::start(&[]);
    server.query("CREATE TABLE t (id INT PRIMARY KEY, s TEXT)");
    let mut client = server.connect();
    client.set_local_infile_handler(Some(LocalInfileHandler::new(|name, file| match name {
        b"rows.tsv" => (0..5000).try_for_each(|id| writeln!(file, "{id}\trow {id}")),
        _ => Ok(()),
    })));
    for (name, rows) in [("rows.tsv", 5000), ("empty.tsv", 0)] {
        client
            .query_drop(format!("LOAD DATA LOCAL INFILE '{name}' INTO TABLE t"))
            .unwrap();
        assert_eq!(client.affected_rows(), rows);
    }
    let load = "LOAD DATA LOCAL INFILE 'rows.tsv' INTO TABLE missing";
    assert_eq!(code_of(client.query_drop(load)), 1146);
    assert_eq!(
        server.query("SELECT s FROM t WHERE id = 4999"),
        "row 4999\n"
    );

    // A client that has not allowed it is never asked for a file.
    let mut wire = Wire::connect(server.port).unwrap();
    let capabilities = CAPABILITIES - mysql::consts::CapabilityFlags::CLIENT_LOCAL_FILES;
    wire.send(&login_packet(capabilities, "mysql_native_password", &[]));
    wire.outcome().unwrap();
    assert_eq!(
        wire.query("LOAD DATA LOCAL INFILE 'rows.tsv' INTO TABLE t"),
        Err(1148)
    );
}
