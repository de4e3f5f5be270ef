//! `shoal advise`, on the shop and on a small database.

use crate::{Scratch, output, run, testdata};

const DUMP: &str = "testdata/shop/mysql.dump.sql";
const WORKLOAD: &str = "testdata/shop/workload.sql";

const PAIR: &str =
    "CREATE TABLE a PARTITION BY HASH(k) PARTITIONS 8 AS SELECT n k, n % 7 v FROM numbers;
    CREATE TABLE b PARTITION BY HASH(k) PARTITIONS 8 AS SELECT n k, n % 9 v FROM numbers";

fn advice(arguments: &[&str]) -> String {
    output(&[&["advise"], arguments].concat(), "")
}

/// The workload's answers, its bytes across servers, and the fullest server's share of the rows.
fn measured(design: &str) -> (String, f64, f64) {
    let figures = "SELECT SUM(bytes_remote) FROM sys.queries;
        SELECT MAX(n) / SUM(n) FROM (SELECT SUM(row_count) n FROM sys.partitions GROUP BY server) s";
    let ran = run(&["-B", "-N", DUMP, "-", WORKLOAD, "-e", figures], design);
    assert_eq!(ran.status, 0, "{}", ran.err);
    let mut parts = ran.out.trim_end_matches('\n').rsplitn(3, '\n');
    let [share, bytes] = [(); 2].map(|()| parts.next().unwrap().parse().unwrap());
    (format!("{}\n", parts.next().unwrap()), bytes, share)
}

#[test]
fn the_shops_advice_saves_bytes_spreads_rows_and_keeps_answers() {
    let (_, before, _) = measured("");
    let (answers, after, fullest) = measured(&advice(&["--sql", "--setup", DUMP, WORKLOAD]));
    assert_eq!(answers, testdata("shop/workload.tsv"));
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
    let [workload, design] = ["workload.sql", "design.sql"].map(|name| scratch.path(name));
    std::fs::write(
        &workload,
        "SELECT SUM(a.v + b.v) FROM a JOIN b USING (k); DELETE FROM a WHERE k = 1;",
    )
    .unwrap();
    std::fs::write(&design, "ALTER TABLE b PARTITION BY HASH(v) PARTITIONS 4").unwrap();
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
