//! MariaDB Connector/J, with each of its ways to send a prepared statement.

use std::process::Command;

use crate::finish;
use crate::serve::served::Served;

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/Jdbc.java");
const EXPECTED: &str = include_str!("../../clients/Jdbc.expected");

/// The driver fills in parameters itself, has the server do so, or joins a batch into one statement.
const OPTIONS: [&str; 3] = [
    "useServerPrepStmts=false",
    "useServerPrepStmts=true",
    "rewriteBatchedStatements=true",
];

#[test]
#[ignore = "needs Java and a JDBC driver; run `make test-clients`"]
fn a_java_program_writes_reads_and_browses() {
    let served = Served::start(&[]);
    let driver =
        std::env::var("CLIENTS_JDBC_JAR").expect("`make test-clients` sets CLIENTS_JDBC_JAR");
    for option in OPTIONS {
        let url = format!(
            "jdbc:mariadb://127.0.0.1:{}/?user=root&{option}",
            served.port
        );
        let mut java = Command::new("java");
        java.args([
            "-Dfile.encoding=UTF-8",
            "-Dstdout.encoding=UTF-8",
            "-cp",
            &driver,
            PROGRAM,
            &url,
        ]);
        let run = finish(&mut java, "");
        assert_eq!(run.status, 0, "{option}: {}", run.err);
        assert_eq!(run.out, EXPECTED, "{option}");
    }
}
