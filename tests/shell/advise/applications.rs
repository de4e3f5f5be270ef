//! The advice on the applications in `testdata/apps`, from their MySQL logs.

use super::{Report, advice};
use crate::{run, testdata};

/// Describes what a design settles: each table's keys, the tables that it lies with, and its global indexes.
/// Names and numbers of partitions are left out.
fn outline(scripts: &[&str], script: &str) -> Vec<String> {
    let query = |sql: &str| {
        let ran = run(&[&["-BN"], scripts, &["-", "-e", sql]].concat(), script);
        assert_eq!(ran.status, 0, "{}", ran.err);
        ran.out
    };
    let tables = query("SHOW TABLES");
    let shows: String = tables
        .lines()
        .map(|table| format!("SHOW CREATE TABLE {table};"))
        .collect();
    let definitions = query(&shows).to_lowercase().replace(['`', ' '], "");

    let group = regex::Regex::new(r"tablegroup='(\w+)'").unwrap();
    let group_of = |definition: &str| group.captures(definition).map(|found| found[1].to_owned());
    let settled =
        regex::Regex::new(r"partitionby\w+\(\w+\)|duplicate_scope='cluster'|\([\w,]+\)global")
            .unwrap();
    let mut outline = Vec::new();
    for (table, definition) in tables.lines().zip(definitions.lines()) {
        let is_peer = |(_, other): &(&str, &str)| {
            group_of(other).is_some() && group_of(other) == group_of(definition)
        };
        let peers = tables.lines().zip(definitions.lines()).filter(is_peer);
        let peers: Vec<_> = peers.map(|(name, _)| name).collect();
        let mut parts: Vec<_> = settled
            .find_iter(definition)
            .map(|found| found.as_str())
            .collect();
        parts.sort();
        outline.push(format!("{table}: {parts:?} with {peers:?}"));
    }
    assert!(outline.concat().contains("global") && outline.concat().contains("duplicate"));
    outline
}

#[track_caller]
fn check(application: &str, log: &str) -> Report {
    let dump = format!("testdata/apps/{application}/dump.sql");
    let report = Report::new(&[
        "--setup",
        &dump,
        &format!("testdata/apps/{application}/{log}"),
    ]);
    let expected = testdata(&format!("apps/{application}/expected.sql"));
    assert_eq!(
        outline(&[&dump], report.text("script")),
        outline(&[&dump], &expected)
    );
    assert_eq!(report.0["coverage"]["covered_share"].as_f64(), Some(1.0));
    report
}

#[test]
fn the_help_desk_goes_by_tenant() {
    let report = check("helpdesk", "general.log");
    assert!(report.mentions("suggestions", "Add c.tenant_id = u.tenant_id to this join"));
    assert!(report.mentions("regressions", "from users where email = ?"));
    assert_eq!(
        report.table("tickets")["runner_up"]["layout"],
        "hash(id) x8"
    );
}

#[test]
fn the_wallet_goes_by_each_tables_own_key() {
    let report = check("wallet", "general.log");
    assert!(report.mentions("suggestions", "AUTO_INCREMENT"));
}

#[test]
fn telemetry_goes_by_time_and_device() {
    let report = check("telemetry", "slow.log");
    assert!(report.mentions("suggestions", "DROP PARTITION"));

    // The CREATE script makes the same design from nothing.
    let dump = "testdata/apps/telemetry/dump.sql";
    let schema = advice(&[
        "--schema",
        "--setup",
        dump,
        "testdata/apps/telemetry/slow.log",
    ]);
    assert_eq!(
        outline(&[], &schema),
        outline(&[dump], report.text("script"))
    );
}
