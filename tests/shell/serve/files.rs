//! Clients use no file of the server's, or only those in the folder that `--files` names.

use std::fs::{create_dir_all, read_dir, read_to_string};
use std::os::unix::fs::symlink;

use mysql::prelude::Queryable;

use super::served::{Served, code_of};
use super::wire::Wire;
use crate::{Scratch, shoal};

const DENIED: u16 = 1290;

/// Each of these has `FILE` in the place of a file's name.
const READS: [&str; 8] = [
    "SELECT * FROM 'FILE'",
    "SELECT (SELECT COUNT(*) FROM 'FILE')",
    "EXPLAIN SELECT * FROM 'FILE'",
    "INSERT INTO t SELECT * FROM 'FILE'",
    "CREATE OR REPLACE VIEW v AS SELECT * FROM 'FILE'",
    "CREATE TABLE copy AS SELECT * FROM 'FILE'",
    "DELETE FROM t WHERE s IN (SELECT * FROM 'FILE')",
    "LOAD DATA INFILE 'FILE' INTO TABLE t",
];
const WRITES: [&str; 3] = [
    "SELECT * FROM t INTO OUTFILE 'FILE'",
    "SHOW TRACE FORMAT = JSON INTO OUTFILE 'FILE'",
    "SHOW TRACE FORMAT = HTML INTO OUTFILE 'FILE'",
];

/// Makes the folders `shared` and `private`, and starts a server in the second.
fn start(scratch: &Scratch, arguments: &[&str]) -> (Served, Wire) {
    for folder in ["shared/inner", "shared-too", "private"] {
        create_dir_all(scratch.path(folder)).unwrap();
        scratch.write(&format!("{folder}/a.csv"), &format!("s\nin {folder}\n"));
    }
    let mut command = shoal();
    command.current_dir(scratch.path("private"));
    let server = Served::spawn(command.args(["serve", "--port", "0"]).args(arguments));
    let mut wire = Wire::open(&server);
    wire.run("CREATE TABLE t (s TEXT)");
    wire.run("SELECT * FROM t");
    (server, wire)
}

#[track_caller]
fn assert_denied(wire: &mut Wire, statements: &[&str], name: &str) {
    for statement in statements {
        let sql = statement.replace("FILE'", &format!("{name}'"));
        assert_eq!(wire.query(&sql), Err(DENIED), "{sql}");
    }
}

#[test]
fn without_the_flag_no_file_is_used() {
    let scratch = Scratch::new();
    let (server, mut wire) = start(&scratch, &[]);
    for name in [
        "a.csv",
        "*.csv",
        "new.csv",
        "new.parquet",
        &scratch.path("private/a.csv"),
    ] {
        assert_denied(&mut wire, &READS, name);
        assert_denied(&mut wire, &WRITES, name);
    }

    // Nor is one used by a prepared statement, or after a reset.
    let mut client = server.connect();
    client.reset().unwrap();
    for (sql, code) in [
        ("SELECT * FROM 'a.csv'", DENIED),
        ("SELECT 1 INTO OUTFILE 'new.csv'", DENIED),
        ("LOAD DATA LOCAL INFILE 'a.csv' INTO TABLE t", 1148),
    ] {
        assert_eq!(code_of(client.exec_drop(sql, ())), code, "{sql}");
    }
    assert_eq!(
        wire.prepare("SELECT * FROM 'a.csv'").map(drop),
        wire.prepare("SELECT * FROM 'b.csv'").map(drop)
    );
    assert_eq!(wire.query("source a.csv"), Err(1064));
    assert_eq!(read_dir(scratch.path("private")).unwrap().count(), 1);
}

#[test]
fn with_the_flag_clients_use_the_folder_and_cannot_leave_it() {
    let scratch = Scratch::new();
    let (_server, mut wire) = start(&scratch, &["--files", &scratch.path("shared")]);
    for (target, link) in [
        ("private", "shared/door"),
        ("private/a.csv", "shared/link.csv"),
        ("private/new.csv", "shared/dangling.csv"),
        ("shared/inner/a.csv", "shared/alias.csv"),
    ] {
        symlink(scratch.path(target), scratch.path(link)).unwrap();
    }

    // A name is relative to the folder, or is a whole path within it.
    let whole = scratch.path("shared/inner/a.csv");
    for name in [
        "inner/a.csv",
        "./inner/*.csv",
        "*/a.csv",
        "alias.csv",
        &whole,
    ] {
        assert_eq!(
            wire.run(&format!("SELECT * FROM '{name}'")),
            "in shared/inner"
        );
    }
    for statement in READS {
        wire.run(&statement.replace("FILE'", "inner/a.csv'"));
    }
    wire.run("DROP TABLE copy");
    wire.run("SELECT 7 INTO OUTFILE 'out.tsv'");
    assert_eq!(
        read_to_string(scratch.path("shared/out.tsv")).unwrap(),
        "7\n"
    );

    // The refusal is the same whether or not the file exists.
    for folder in [
        "../private",
        "inner/../../private",
        "door",
        &scratch.path("private"),
        &scratch.path("shared-too"),
        &scratch.path("shared/../private"),
    ] {
        for file in ["a.csv", "new.csv", "*.csv"] {
            assert_denied(&mut wire, &READS, &format!("{folder}/{file}"));
            assert_denied(&mut wire, &WRITES, &format!("{folder}/{file}"));
        }
    }
    for link in ["link.csv", "dangling.csv"] {
        assert_denied(&mut wire, &READS, link);
        assert_denied(&mut wire, &WRITES, link);
    }
    for pattern in ["l*.csv", ".*/private/a.csv", ".?/private/new.csv"] {
        assert_denied(&mut wire, &READS[..1], pattern);
    }
    let missing = wire.query("SELECT * FROM 'd??r/new.csv'");
    assert!(missing.is_err());
    assert_eq!(wire.query("SELECT * FROM 'd??r/a.csv'"), missing);
    assert_eq!(read_dir(scratch.path("private")).unwrap().count(), 1);
}
