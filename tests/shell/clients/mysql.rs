//! MySQL's own `mysql` client and `mysqldump`.

use std::path::Path;
use std::process::Command;

use crate::serve::served::Served;
use crate::{Run, Scratch, finish, testdata};

/// Adds to `awkward.sql` a child that is dumped before its parent, and a view that is created from
/// another database.
const FAMILY: &str = "
    CREATE TABLE parent (id INT PRIMARY KEY) PARTITION BY HASH(id) PARTITIONS 3;
    CREATE TABLE child (
      id INT PRIMARY KEY, parent INT,
      CONSTRAINT `its parent` FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE
    );
    INSERT INTO parent VALUES (1), (2);
    INSERT INTO child VALUES (1, 2), (2, NULL);
    USE information_schema;
    CREATE VIEW `odd ``db`.engine_names AS SELECT engine FROM engines;";

/// The database that `awkward.sql` creates.
const DATABASE: &str = "odd `db";

/// Returns a command for one of MySQL's programs, which connects to the server.
fn program(name: &str, served: &Served) -> Command {
    let folder =
        std::env::var("CLIENTS_MYSQL_BIN").expect("`make test-clients` sets CLIENTS_MYSQL_BIN");
    let mut command = Command::new(Path::new(&folder).join(name));
    command
        .env_remove("MYSQL_PWD")
        .args(["--no-defaults", "--default-character-set=utf8mb4"])
        .args(["--user=root", "--host=127.0.0.1"])
        .arg(format!("--port={}", served.port));
    command
}

fn mysql(served: &Served, arguments: &[&str], script: impl AsRef<[u8]>) -> Run {
    finish(program("mysql", served).args(arguments), script)
}

/// Returns what the client prints for a script that has to succeed.
#[track_caller]
fn printed(served: &Served, arguments: &[&str], script: impl AsRef<[u8]>) -> String {
    let run = mysql(served, arguments, script);
    assert_eq!((run.status, run.err.as_str()), (0, ""));
    run.out
}

#[test]
#[ignore = "needs MySQL's clients; run `make test-clients`"]
fn the_client_prints_rows_and_tables() {
    let served = Served::start(&[]);
    let query = "SELECT 1.50 AS price, 'a\\tb' AS note, NULL AS nothing";
    assert_eq!(
        printed(&served, &[], query),
        "price\tnote\tnothing\n1.50\ta\\tb\tNULL\n"
    );

    // The client aligns a column by its type.
    let table = printed(&served, &["-t"], "SELECT 7 AS number, '7' AS string");
    assert!(table.contains("|      7 | 7      |"), "{table}");
}

#[test]
#[ignore = "needs MySQL's clients; run `make test-clients`"]
fn the_client_reports_counts_warnings_and_errors() {
    let served = Served::start(&[]);
    let script = "CREATE TABLE t (k INT PRIMARY KEY);
        INSERT INTO t VALUES (1), (2);
        DROP TABLE IF EXISTS absent;
        INSERT INTO t VALUES (2);";
    let run = mysql(&served, &["-vv", "--show-warnings", "test"], script);
    assert!(run.out.contains("Query OK, 2 rows affected"), "{}", run.out);
    assert!(
        run.out.contains("0 rows affected, 1 warning"),
        "{}",
        run.out
    );
    assert!(run.out.contains("(Code 1051)"), "{}", run.out);
    assert!(
        run.only_error(1)
            .starts_with("ERROR 1062 (23000) at line 4")
    );
}

#[test]
#[ignore = "needs MySQL's clients; run `make test-clients`"]
fn the_client_shows_the_status() {
    let served = Served::start(&[]);
    printed(&served, &[], "SET GLOBAL version = '8.0.36'");
    let status = printed(&served, &["--commands", "test"], "status\n");
    let status = status.split_whitespace().collect::<Vec<_>>().join(" ");
    for line in [
        "Current database: test",
        "Current user: root@localhost",
        "Server version: 8.0.36 shoal",
        "Conn. characterset: utf8mb4",
        "Uptime:",
    ] {
        assert!(status.contains(line), "{status}");
    }
}

#[test]
#[ignore = "needs MySQL's clients; run `make test-clients`"]
fn several_statements_in_one_packet_run_until_one_fails() {
    let served = Served::start(&[]);
    let script = "SELECT 1; DO 2; SELECT 3; SELECT absent; SELECT 5//";
    let run = mysql(&served, &["-N", "--delimiter=//"], script);
    assert_eq!(run.out, "1\n3\n");
    assert!(run.only_error(1).starts_with("ERROR 1054"));
}

#[test]
#[ignore = "needs MySQL's clients; run `make test-clients`"]
fn the_client_sends_a_local_file() {
    let served = Served::start(&[]);
    let scratch = Scratch::new();
    let lines: Vec<String> = (1..=5000).map(|n| format!("{n},name {n}\n")).collect();
    let path = scratch.write("rows.csv", &lines.concat());
    let script = format!(
        "CREATE TABLE t (k INT, name TEXT);
         LOAD DATA LOCAL INFILE '{path}' INTO TABLE t FIELDS TERMINATED BY ',';
         SELECT COUNT(*), SUM(k), MAX(name) FROM t"
    );
    let totals = printed(&served, &["-N", "--local-infile", "test"], script);
    assert_eq!(totals, "5000\t12502500\tname 999\n");
}

/// Returns the definition and the sorted rows of each table and view in [`DATABASE`].
fn contents(served: &Served) -> Vec<String> {
    let arguments = ["-N", "--binary-as-hex", DATABASE];
    let names = printed(served, &arguments, "SHOW TABLES");
    let mut contents = Vec::new();
    for name in names.lines() {
        let name = name.replace('`', "``");
        let script = format!("SHOW CREATE TABLE `{name}`; SELECT * FROM `{name}` ORDER BY 1;");
        contents.extend(
            printed(served, &arguments, script)
                .lines()
                .map(String::from),
        );
    }
    contents
}

/// Dumps one server with `options`, loads the dump into another, and compares the two.
fn dump_and_restore(version: &str, options: &[&str]) {
    let source = Served::start(&[]);
    printed(&source, &[], format!("SET GLOBAL version = '{version}'"));
    printed(&source, &[], testdata("awkward.sql") + FAMILY);
    let dump = program("mysqldump", &source)
        .args(options)
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&dump.stderr), "");
    assert!(dump.status.success());

    let target = Served::start(&[]);
    if options.iter().any(|option| option.ends_with("-databases")) {
        printed(&target, &[], dump.stdout);
    } else {
        printed(&target, &[], "CREATE DATABASE `odd ``db`");
        printed(&target, &[DATABASE], dump.stdout);
    }

    let original = contents(&source);
    assert!(original.iter().any(|line| line.contains("its parent")));
    assert_eq!(contents(&target), original);
}

#[test]
#[ignore = "needs MySQL's clients; run `make test-clients`"]
fn a_dump_with_the_default_options_restores() {
    dump_and_restore("5.7.25", &[DATABASE]);
}

#[test]
#[ignore = "needs MySQL's clients; run `make test-clients`"]
fn a_dump_of_databases_in_one_transaction_restores() {
    dump_and_restore(
        "5.7.25",
        &[
            "--single-transaction",
            "--hex-blob",
            "--databases",
            DATABASE,
        ],
    );
}

#[test]
#[ignore = "needs MySQL's clients; run `make test-clients`"]
fn a_dump_that_asks_for_stored_programs_restores() {
    for version in ["5.7.25", "8.0.36"] {
        dump_and_restore(version, &["--routines", "--triggers", "--events", DATABASE]);
    }
}

#[test]
#[ignore = "needs MySQL's clients; run `make test-clients`"]
fn a_dump_of_all_databases_restores() {
    dump_and_restore("5.7.25", &["--all-databases", "--routines", "--events"]);
}
