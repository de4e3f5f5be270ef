//! The advice on the sample shop, whose workload is 15 reports.

use super::advice;
use crate::{Scratch, run, testdata};

const DUMP: &str = "testdata/shop/mysql.dump.sql";
const WORKLOAD: &str = "testdata/shop/workload.sql";

/// What came of running the shop's workload under one design.
struct Measurement {
    answers: String,
    bytes_between_servers: f64,
    /// The share of all rows that the fullest server holds.
    fullest_share: f64,
}

/// Loads the shop, applies the script `design`, rebalances, and runs the workload.
fn measure(design: &str) -> Measurement {
    let figures = "SELECT SUM(bytes_remote) FROM sys.queries WHERE sql_text NOT LIKE 'INSERT%';
        SELECT MAX(n) / SUM(n) FROM (SELECT SUM(row_count) n FROM sys.partitions GROUP BY server) s";
    let arguments = ["--model", "ob4", "-BN", DUMP, "-", WORKLOAD, "-e", figures];
    let ran = run(&arguments, format!("{design} ALTER SYSTEM REBALANCE;"));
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
        after <= 0.45 * before && fullest <= 0.4,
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
