//! Tests of the binary with files: a database file whose process is killed, one that two processes
//! open, and a LOAD DATA that fails.

use std::io::{BufRead, BufReader, Write};
use std::time::Duration;
use std::{env, thread};

use crate::{Scratch, output, run, spawn};

/// The number of transactions whose rows the log keeps. Deleting the older ones makes the file
/// reuse space.
const KEPT: u64 = 10;

/// Returns transaction `n`, which writes to two tables and every partition, and then prints `n`.
fn transaction(n: u64) -> String {
    format!(
        "BEGIN; INSERT INTO log SELECT {n}, k, REPEAT(MD5({n}), {n} % 50) FROM parts; \
         DELETE FROM log WHERE n + {KEPT} <= {n}; UPDATE parts SET n = {n}; COMMIT; SELECT {n};\n"
    )
}

/// Runs the transactions after `last` until a kill, and returns the last that was acknowledged.
fn write_until_killed(path: &str, last: u64, random: &mut fastrand::Rng) -> u64 {
    let mut child = spawn(&["-BNn", "--db", path]);
    let mut input = child.stdin.take().unwrap();
    let feeder = thread::spawn(move || {
        // Writing fails once the process has been killed.
        let mut n = last + 1;
        while input.write_all(transaction(n).as_bytes()).is_ok() {
            n += 1;
        }
    });
    let mut lines = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);

    // Kill it at a random moment. With no line to wait for, that may be while it recovers the file.
    let awaited = lines.by_ref().take(random.usize(..4)).last();
    thread::sleep(Duration::from_micros(random.u64(..30_000)));
    child.kill().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr),
        ""
    );
    feeder.join().unwrap();

    lines
        .last()
        .or(awaited)
        .map_or(last, |line| line.parse().unwrap())
}

#[test]
fn a_kill_loses_nothing_acknowledged_and_keeps_nothing_by_half() {
    let rounds = env::var("SHOAL_KILL_ROUNDS").map_or(8, |rounds| rounds.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.shoal");
    let arguments = ["-BN", "--db", path.to_str().unwrap()];
    let tables =
        "CREATE TABLE log (n INT, k INT, pad TEXT, PRIMARY KEY (n, k)) PARTITION BY HASH(k) PARTITIONS 4;
        CREATE TABLE parts (k INT, n INT); INSERT INTO parts (k) VALUES (0), (1), (2), (3);";
    output(&arguments, tables.to_owned() + &transaction(1));

    // After each kill, the file holds the last acknowledged transaction or the next, and all of it.
    let mut last = 1;
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..rounds {
        let acknowledged = write_until_killed(arguments[2], last, &mut random);
        let found = output(
            &arguments,
            "SELECT DISTINCT n FROM parts; SELECT MAX(n), COUNT(*), SUM(pad = REPEAT(MD5(n), n % 50)) FROM log",
        );
        last = found.lines().next().unwrap().parse().unwrap();
        assert!(
            last == acknowledged || last == acknowledged + 1,
            "round {round}: {last} for {acknowledged}"
        );
        let rows = 4 * last.min(KEPT);
        assert_eq!(
            found,
            format!("{last}\n{last}\t{rows}\t{rows}\n"),
            "round {round}"
        );
    }
    assert!(last > rounds / 2);
}

#[test]
fn a_second_process_is_refused_until_the_first_ends() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.shoal");
    let arguments = ["-BNn", "--db", path.to_str().unwrap()];
    let mut first = spawn(&arguments);
    writeln!(
        first.stdin.as_ref().unwrap(),
        "CREATE TABLE t AS SELECT 7 AS n; SELECT 1;"
    )
    .unwrap();
    BufReader::new(first.stdout.as_mut().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    let second = run(&arguments, "DROP TABLE t");
    assert!(
        second.status == 2 && second.err.contains("is already open"),
        "{second:?}"
    );
    assert!(first.wait().unwrap().success());
    assert_eq!(output(&arguments, "SELECT n FROM t"), "7\n");
}

#[test]
fn a_load_names_the_line_of_the_first_row_that_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.tsv");
    let path = path.to_str().unwrap();
    // The padding spreads the rows over several blocks.
    let rows = String::from_iter((1..=300).map(|id| format!("{id}\t{}\n", "x".repeat(20_000))));

    // Three more rows follow those, and the second of them is the first to be refused.
    for (ids, refusal) in [
        ([301, 7, 5], "Duplicate entry '7' for key 'PRIMARY'"),
        ([301, 301, 0], "Duplicate entry '301' for key 'PRIMARY'"),
        ([301, 0, 301], "Duplicate entry '0' for key 'PRIMARY'"),
        ([301, 999, 302], "Table has no partition for value"),
    ] {
        std::fs::write(
            path,
            rows.clone() + &ids.map(|id| format!("{id}\t\n")).concat(),
        )
        .unwrap();
        let script = format!(
            "CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE(id) (PARTITION p VALUES LESS THAN (500));
            INSERT INTO t VALUES (0); LOAD DATA INFILE '{path}' INTO TABLE t (id, @pad); SELECT * FROM t"
        );
        let failed = run(&["-BNf"], script);
        assert!(
            failed
                .err
                .contains(&format!("{refusal} at {path}, line 302")),
            "{failed:?}"
        );
        assert_eq!(failed.out, "0\n");
    }
}

#[test]
fn a_script_ends_by_saying_what_a_load_changed_and_skipped() {
    let scratch = Scratch::new();
    let path = scratch.path("rows.tsv");
    std::fs::write(&path, "1\t-5x\tn/a\n1\t1\t1\n2\t-1\t2\n").unwrap();
    let script = format!(
        "CREATE TABLE t (id INT PRIMARY KEY, a DOUBLE UNSIGNED, b INT, c INT); \
         LOAD DATA LOCAL INFILE '{path}' INTO TABLE t (id, a, @b) SET b = @b * 2, c = b + b;"
    );
    let summary = run(&[], script).err;
    assert!(summary.contains("3 values had to be changed"), "{summary}");
    assert!(summary.contains("skipped 1 of 3 rows"), "{summary}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_memory_limit_follows_ulimit() {
    for flag in ["-v", "-d"] {
        let script = format!("ulimit {flag} 8000000 && exec {} -BN", crate::SHOAL);
        let query = "SELECT @@shoal_memory_limit <= 8000000 * 1024 / 4;";
        assert_eq!(
            crate::finish(
                std::process::Command::new("sh").args(["-c", &script]),
                query
            )
            .out,
            "1\n"
        );
    }
}
