//! The command's options, files and errors.

use super::{Report, advice};
use crate::{Scratch, output, run};

/// Two tables that are already partitioned well for a join on `k`.
const PAIR: &str =
    "CREATE TABLE a PARTITION BY HASH(k) PARTITIONS 8 AS SELECT n k, n % 7 v FROM numbers;
    CREATE TABLE b PARTITION BY HASH(k) PARTITIONS 8 AS SELECT n k, n % 9 v FROM numbers;
    CREATE TABLEGROUP by_k; ALTER TABLEGROUP by_k ADD a, b";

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
    std::fs::write(
        &design,
        "ALTER TABLE b TABLEGROUP = ''; ALTER TABLE b PARTITION BY HASH(v) PARTITIONS 4",
    )
    .unwrap();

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
    assert!(ran.only_error(1).contains("workload.sql:2"), "{}", ran.err);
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
    let write = |name: &str, text: &str| scratch.write(name, text);
    let tables = write("tables", "DELIMITER $$\nCREATE TABLE t (k INT)$$\n");
    let setup = format!("format csv\nsource {tables}\nINSERT INTO t VALUES (1);\nquit\nnot SQL;");
    let setup = write("setup", &setup);
    let workload = write("workload", "SELECT k FROM t");
    assert!(!advice(&["--setup", &setup, &workload]).is_empty());

    let endless = write("endless", &format!("source {}", scratch.path("endless")));
    let ended = run(&["advise", "--setup", &endless, &workload], "");
    assert!(ended.only_error(1).contains("nested"));
}

#[test]
fn a_statement_that_fails_is_skipped_and_counted() {
    let workload = "-- weight: 3\nSELECT v FROM a WHERE k = 1;\nSELECT missing FROM a;";
    let report = Report::of_scripts(&(crate::numbers(3) + PAIR), workload, &[]);
    let coverage = &report.0["coverage"];
    assert_eq!(
        coverage["covered_share"]
            .as_f64()
            .map(|share| (share * 100.0).round()),
        Some(75.0)
    );
    assert!(coverage["skipped"][0]["error"].to_string().contains("1054"));
    assert!(
        report
            .text("verdict")
            .contains("only 75% of the statements")
    );
}

#[test]
fn several_workloads_count_together_and_the_page_is_whole() {
    let scratch = Scratch::new();
    let setup = scratch.write("setup", &(crate::numbers(3) + PAIR));
    let first = scratch.write("first", "SELECT v FROM a WHERE k = ?");
    let second = scratch.write("second", "SELECT v FROM b WHERE k = ?");
    assert_eq!(
        Report::new(&["--setup", &setup, &first, &second])
            .list("tables")
            .len(),
        2
    );

    let page = advice(&["--setup", &setup, &first, "--format", "html"]);
    assert!(page.contains("<svg") && page.trim_end().ends_with("</html>"));
    assert_eq!(run(&["advise", "--sql", "--schema", &first], "").status, 2);
}
