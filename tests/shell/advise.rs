//! Tests of `shoal advise`, on the sample shop in `testdata/shop` and on a small database.

use crate::{Scratch, output, run, testdata};

const DUMP: &str = "testdata/shop/mysql.dump.sql";
const WORKLOAD: &str = "testdata/shop/workload.sql";

/// Two tables that are already partitioned well for a join on `k`.
const PAIR: &str =
    "CREATE TABLE a PARTITION BY HASH(k) PARTITIONS 8 AS SELECT n k, n % 7 v FROM numbers;
    CREATE TABLE b PARTITION BY HASH(k) PARTITIONS 8 AS SELECT n k, n % 9 v FROM numbers";

fn advice(arguments: &[&str]) -> String {
    output(&[&["advise"], arguments].concat(), "")
}

/// What came of running the shop's workload under one design.
struct Measurement {
    answers: String,
    bytes_between_servers: f64,
    /// The share of all rows that the fullest server holds.
    fullest_share: f64,
}

/// Loads the shop, applies the script `design`, and runs the workload.
fn measure(design: &str) -> Measurement {
    let figures = "SELECT SUM(bytes_remote) FROM sys.queries;
        SELECT MAX(n) / SUM(n) FROM (SELECT SUM(row_count) n FROM sys.partitions GROUP BY server) s";
    let ran = run(&["-B", "-N", DUMP, "-", WORKLOAD, "-e", figures], design);
    assert_eq!(ran.status, 0, "{}", ran.err);

    // The two figures are the last two lines of the output.
    let mut parts = ran.out.trim_end_matches('\n').rsplitn(3, '\n');
    let fullest_share = parts.next().unwrap().parse().unwrap();
    let bytes_between_servers = parts.next().unwrap().parse().unwrap();
    let answers = format!("{}\n", parts.next().unwrap());
    Measurement {
        answers,
        bytes_between_servers,
        fullest_share,
    }
}

#[test]
fn the_shops_advice_saves_bytes_spreads_rows_and_keeps_answers() {
    let before = measure("").bytes_between_servers;
    let advised = measure(&advice(&["--sql", "--setup", DUMP, WORKLOAD]));
    let after = advised.bytes_between_servers;
    let fullest = advised.fullest_share;
    assert_eq!(advised.answers, testdata("shop/workload.tsv"));
    assert!(
        after <= 0.75 * before && fullest <= 0.4,
        "{before} to {after} bytes, {fullest}"
    );
}

#[test]
fn a_heavy_statement_decides_the_key() {
    let scratch = Scratch::new();
    for (report, key) in [("-- Q03", "customer_id"), ("-- Q05", "order_id")] {
        let weighted =
            testdata("shop/workload.sql").replace(report, &format!("-- weight: 1000\n{report}"));
        std::fs::write(scratch.path("workload.sql"), weighted).unwrap();
        let script = advice(&["--sql", "--setup", DUMP, &scratch.path("workload.sql")]);
        assert!(
            script.contains(&format!("`orders` PARTITION BY HASH(`{key}`)")),
            "{script}"
        );
    }
}

#[test]
fn a_good_design_is_kept_and_the_file_is_not_changed() {
    let scratch = Scratch::new();
    let file = scratch.database("a.shoal", &(crate::numbers(3) + PAIR));
    let workload = scratch.path("workload.sql");
    let design = scratch.path("design.sql");
    std::fs::write(
        &workload,
        "SELECT SUM(a.v + b.v) FROM a JOIN b USING (k); DELETE FROM a WHERE k = 1;",
    )
    .unwrap();
    std::fs::write(&design, "ALTER TABLE b PARTITION BY HASH(v) PARTITIONS 4").unwrap();

    // Neither a search nor a comparison finds anything better.
    for extra in [&[][..], &["--compare", &design]] {
        let report = advice(&[&["--db", &file, &workload], extra].concat());
        assert!(
            report.contains("already") && !report.contains("To apply it"),
            "{report}"
        );
        assert!(
            extra.is_empty() || report.contains("hash(v) x4"),
            "{report}"
        );
    }

    // The file still has its own partitions and all of its rows.
    let kept = "SELECT table_name, COUNT(*), SUM(row_count) FROM sys.partitions WHERE table_name IN ('a', 'b') GROUP BY 1 ORDER BY 1";
    assert_eq!(
        output(&["-B", "-N", "--db", &file, "-e", kept], ""),
        "a\t8\t1000\nb\t8\t1000\n"
    );
}

#[test]
fn a_wrong_workload_is_blamed_by_its_line() {
    let scratch = Scratch::new();
    std::fs::write(
        scratch.path("workload.sql"),
        "SELECT 1;\nSELECT * FROM missing;",
    )
    .unwrap();
    let ran = run(&["advise", &scratch.path("workload.sql")], "");
    assert!(ran.only_error(1).contains("line 2"), "{}", ran.err);
}

#[test]
fn a_wrong_weight_is_refused_with_the_allowed_range() {
    let scratch = Scratch::new();
    let workload = scratch.path("workload.sql");
    std::fs::write(&workload, "-- weight: -1\nSELECT 1;").unwrap();
    let ran = run(&["advise", &workload], "");
    let expected = "The weight '-1' is not a number from 0 to 1e15";
    assert!(ran.only_error(1).contains(expected), "{}", ran.err);
}

#[test]
fn a_setup_script_may_have_client_commands() {
    let scratch = Scratch::new();
    let write = |name: &str, text: &str| {
        std::fs::write(scratch.path(name), text).unwrap();
        scratch.path(name)
    };
    let tables = write("tables", "DELIMITER $$\nCREATE TABLE t (k INT)$$\n");
    let setup = format!("format csv\nsource {tables}\nINSERT INTO t VALUES (1);\nquit\nnot SQL;");
    let setup = write("setup", &setup);
    let workload = write("workload", "SELECT k FROM t");
    assert!(!advice(&["--setup", &setup, &workload]).is_empty());

    let endless = write("endless", &format!("source {}", scratch.path("endless")));
    let ended = run(&["advise", "--setup", &endless, &workload], "");
    assert!(ended.only_error(1).contains("nested"));
}
