//! The log that `--record` writes.

use std::fs::read_to_string;

use mysql::prelude::Queryable;

use super::served::Served;
use crate::{Scratch, run};

const TABLE: &str =
    "CREATE TABLE t (id INT PRIMARY KEY, owner INT, note TEXT) PARTITION BY HASH (id) PARTITIONS 8;
    INSERT INTO t SELECT n, n % 20, '' FROM numbers;";

/// Returns the command and the argument of each entry that holds a statement.
fn statements(log: &str) -> Vec<String> {
    let log = read_to_string(log).unwrap();
    let entries = log
        .lines()
        .filter_map(|line| line.split_once("Z\t")?.1.trim_start().split_once(' '));
    entries
        .map(|(_, entry)| entry.replacen('\t', " ", 1))
        .filter(|entry| entry.starts_with("Query") || entry.starts_with("Execute"))
        .filter(|entry| !entry.contains("@@"))
        .collect()
}

#[test]
fn the_advisor_reads_a_recording() {
    let scratch = Scratch::new();
    let dump = scratch.write("dump.sql", &(crate::numbers(2) + TABLE));
    let log = scratch.path("app.log");
    let server = Served::start(&[&dump, "--record", &log]);
    let mut client = server.connect();
    client
        .query_drop("UPDATE t -- a comment\nSET note = 'a\nb' WHERE owner = 1")
        .unwrap();
    client.query_drop("SELECT missing").unwrap_err();
    client
        .exec_drop(
            "SELECT id FROM t WHERE owner=?AND note <> '?' LIMIT?",
            (2, 5),
        )
        .unwrap();
    for owner in 0..20 {
        client
            .exec_drop("UPDATE t SET note = ? WHERE owner = ?", ("it's\n", owner))
            .unwrap();
    }
    assert!(server.interrupt().contains("app.log"));

    let recorded = statements(&log);
    assert_eq!(recorded.len(), 22, "{recorded:?}");
    assert!(
        recorded[0].ends_with(r"SET note = 'a\nb' WHERE owner = 1"),
        "{recorded:?}"
    );
    assert_eq!(
        recorded[1],
        "Execute SELECT id FROM t WHERE owner=2 AND note <> '?' LIMIT 5"
    );

    let advised = run(&["advise", "--setup", &dump, &log], "");
    assert_eq!(advised.status, 0, "{advised:?}");
    assert!(advised.out.contains("hash(owner)"), "{advised:?}");
}

#[test]
fn a_recording_is_added_to_and_no_other_file_is() {
    let scratch = Scratch::new();
    let log = scratch.path("app.log");
    for sql in ["SELECT 1", "SELECT 2"] {
        let server = Served::start(&["--record", &log]);
        server.connect().query_drop(sql).unwrap();
        server.interrupt();

        // This is what a server leaves if it is killed as it writes.
        let torn = read_to_string(&log).unwrap()
            + "2024-01-01T00:00:00.000000Z\t    1 Query\tDELETE FROM t";
        scratch.write("app.log", &torn);
    }
    assert_eq!(
        statements(&log),
        ["Query SELECT 1", "Query SELECT 2", "Query DELETE FROM t"]
    );

    let dump = scratch.write("dump.sql", "SELECT 1;");
    let refused = run(&["serve", "--port", "0", "--record", &dump], "");
    assert!(
        refused.status == 2 && refused.err.contains("not a recording"),
        "{refused:?}"
    );
    assert_eq!(read_to_string(&dump).unwrap(), "SELECT 1;");
}
