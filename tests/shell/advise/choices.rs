//! One choice of the advisor's at a time, each on a small schema.

use super::Report;
use crate::{numbers, output};

const PEOPLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, phone INT, note VARCHAR(20)) PARTITION BY HASH(id) PARTITIONS 8;
    INSERT INTO t SELECT n, 7 * n + 3, 'x' FROM numbers;";

const INDEXES: [&str; 3] = [
    "CREATE INDEX i ON t (phone) LOCAL",
    "CREATE INDEX i ON t (phone) GLOBAL",
    "CREATE INDEX i ON t (phone) GLOBAL PARTITION BY HASH(phone) PARTITIONS 8",
];

fn lookups_and_inserts(lookups: usize, inserts: usize) -> String {
    // The insert's two values are equal modulo 8, so taken alone it would seem to stay on one server.
    format!(
        "-- weight: {lookups}\nSELECT * FROM t WHERE phone = 73;
        -- weight: {inserts}\nINSERT INTO t VALUES (5000, 5008, 'y');"
    )
}

#[test]
fn an_index_is_global_for_many_lookups_and_local_for_many_inserts() {
    let setup = numbers(3) + PEOPLE;
    let report = Report::of_scripts(&setup, &lookups_and_inserts(1000, 100), &INDEXES);
    assert_eq!(report.ranking()[0], "2");

    let report = Report::of_scripts(&setup, &lookups_and_inserts(1, 1000), &INDEXES);
    let place_of = |name| {
        report
            .ranking()
            .iter()
            .position(|&ranked| ranked == name)
            .unwrap()
    };
    assert!(place_of("0") < place_of("2"));
}

/// A chain of stores, in which each sale writes three tables of one store.
fn stores(count: usize) -> String {
    format!(
        "{}
        CREATE TABLE stores (id INT PRIMARY KEY, takings INT);
        CREATE TABLE shelves (store_id INT, product INT, stock INT, PRIMARY KEY (store_id, product));
        CREATE TABLE sales (store_id INT, number INT, product INT, PRIMARY KEY (store_id, number));
        INSERT INTO stores SELECT n, 0 FROM numbers WHERE n < {count};
        INSERT INTO shelves SELECT n % {count}, n DIV {count}, 9 FROM numbers;
        INSERT INTO sales SELECT n % {count}, 1000 + n DIV {count}, n % 20 FROM numbers;",
        numbers(3)
    )
}

const SALE: &str = "-- weight: 100
    BEGIN;
    UPDATE stores SET takings = takings + ? WHERE id = ?;
    UPDATE shelves SET stock = stock - 1 WHERE store_id = ? AND product = ?;
    INSERT INTO sales VALUES (?, ?, ?);
    COMMIT;";

const PRODUCTION: &str = "CALL DBMS_STATS.SET_TABLE_STATS('test', 'stores', numrows => 5000);
    CALL DBMS_STATS.SET_TABLE_STATS('test', 'shelves', numrows => 2500000);
    CALL DBMS_STATS.SET_TABLE_STATS('test', 'sales', numrows => 2000000000);";

#[test]
fn tables_that_are_written_together_share_a_group() {
    let report = Report::of_scripts(&stores(40), SALE, &[]);
    assert_eq!(report.layout("stores"), "hash(id) x8 in by_stores");
    assert_eq!(report.layout("sales"), "hash(store_id) x8 in by_stores");
    assert_eq!(report.best()["one_server_share"].as_f64(), Some(1.0));
    assert_eq!(report.0["is_estimated"], false);
}

#[test]
fn a_sample_with_two_keys_needs_productions_statistics() {
    let report = Report::of_scripts(&stores(2), SALE, &[]);
    assert!(
        report
            .text("verdict")
            .contains("too few values of shelves.store_id")
    );

    // Two billion rows need 40 partitions, and each server gets a power of two.
    let report = Report::of_scripts(&(stores(2) + PRODUCTION), SALE, &[]);
    assert_eq!(report.layout("sales"), "hash(store_id) x64 in by_stores");
    assert_eq!(report.layout("stores"), "hash(id) x64 in by_stores");
    assert_eq!(report.0["is_estimated"], true);
}

#[test]
fn statistics_alone_are_enough() {
    let emptied = "DELETE FROM stores; DELETE FROM shelves; DELETE FROM sales;";
    let report = Report::of_scripts(&(stores(2) + emptied + PRODUCTION), SALE, &[]);
    assert_eq!(report.layout("shelves"), "hash(store_id) x64 in by_stores");
}

#[test]
fn duplicating_a_written_table_ranks_last_even_if_its_row_is_missing() {
    let workload = "BEGIN; UPDATE stores SET takings = 1 WHERE id = 9999; SELECT * FROM shelves WHERE store_id = 9999; COMMIT;";
    let designs = ["ALTER TABLE stores DUPLICATE_SCOPE = 'cluster'"];
    assert_eq!(
        Report::of_scripts(&stores(40), workload, &designs).ranking(),
        ["current", "0"]
    );
}

#[test]
fn a_new_group_does_not_take_an_old_groups_name() {
    let setup = stores(40)
        + "CREATE TABLEGROUP by_stores SHARDING = 'NONE'; ALTER TABLE stores PARTITION BY HASH(id) PARTITIONS 8;";
    let report = Report::of_scripts(&setup, SALE, &[]);
    assert_eq!(report.layout("stores"), "hash(id) x8 in by_stores_2");
}

#[test]
fn equal_literals_stay_equal_and_different_ones_do_not_share_a_server_by_luck() {
    let setup = numbers(3)
        + "CREATE TABLE a (x INT PRIMARY KEY, v INT); INSERT INTO a SELECT n, 0 FROM numbers;
           CREATE TABLE b (y INT PRIMARY KEY, v INT); INSERT INTO b SELECT n, 0 FROM numbers;";
    let share_with = |second: &str| {
        let workload = format!("BEGIN; UPDATE a SET v = 1 WHERE x = 16; UPDATE {second}; COMMIT;");
        let report = Report::of_scripts(&setup, &workload, &[]);
        report.best()["one_phase_share"].as_f64().unwrap()
    };
    assert_eq!(share_with("b SET v = 1 WHERE y = 16"), 1.0);
    assert!(share_with("a SET v = 1 WHERE x = 24") < 0.5);
}

#[test]
fn a_key_with_nulls_keeps_them_and_the_old_key_stays_unique() {
    let setup = numbers(3)
        + "CREATE TABLE notes (id INT PRIMARY KEY, owner INT, body VARCHAR(9));
           INSERT INTO notes SELECT n, NULLIF(n % 200, 0), 'x' FROM numbers;";
    let report = Report::of_scripts(&setup, "SELECT * FROM notes WHERE owner = ?", &[]);
    assert!(report.layout("notes").starts_with("hash(owner) x8"));

    let check =
        "INSERT IGNORE INTO notes VALUES (1, 77, 'y'); SELECT COUNT(*), COUNT(owner) FROM notes";
    assert_eq!(
        output(&["-BN"], setup + report.text("script") + check),
        "1000\t995\n"
    );
}

#[test]
fn ids_that_go_up_in_steps_are_partitioned_by_key() {
    let setup = numbers(3)
        + "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT 8 * n FROM numbers;";
    let report = Report::of_scripts(&setup, "SELECT * FROM t WHERE id = ?", &[]);
    assert_eq!(report.layout("t"), "key(id) x8");
}

fn events() -> String {
    numbers(3)
        + "CREATE TABLE events (device INT, at DATETIME, phone INT, PRIMARY KEY (device, at));
           INSERT INTO events SELECT n % 100, '2025-01-01' + INTERVAL n HOUR, 1500000000 + 999 * n FROM numbers;"
}

#[test]
fn only_a_delete_of_all_old_rows_is_a_purge() {
    let is_ranged_by = |condition: &str| {
        let workload = format!(
            "-- weight: 100\nSELECT * FROM events WHERE device = ? AND at BETWEEN ? AND ?; DELETE FROM events WHERE {condition}"
        );
        Report::of_scripts(&events(), &workload, &[])
            .layout("events")
            .contains("range")
    };
    assert!(is_ranged_by("at < '2025-01-03'"));
    assert!(!is_ranged_by("DAYOFWEEK(at) < 2"));
    assert!(!is_ranged_by("at >= '2025-01-02' AND at < '2025-01-03'"));
    assert!(!is_ranged_by("phone < 1500009999"));
}

#[test]
fn an_insert_of_many_rows_runs_whether_or_not_the_data_has_them() {
    let setup = numbers(3)
        + "CREATE TABLE t (id INT PRIMARY KEY, k INT); INSERT INTO t SELECT n, n % 500 FROM numbers;";
    let rows = |ids: std::ops::Range<usize>| {
        ids.map(|id| format!("({id}, 1)"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let workload = format!(
        "-- weight: 1000\nSELECT * FROM t WHERE k = 7;
        INSERT INTO t VALUES {};
        INSERT INTO t (id, k) VALUES (7000, 1), (7001, NULL), {};",
        rows(0..1100),
        rows(9000..9020)
    );
    let report = Report::of_scripts(&setup, &workload, &[]);
    assert!(
        report.0["coverage"]["skipped"]
            .as_array()
            .unwrap()
            .is_empty()
    );
    assert!(report.layout("t").starts_with("hash(k)"));
    assert!(!report.text("script").contains("NOT NULL"));
}

#[test]
fn a_table_whose_partitions_are_named_keeps_them() {
    let setup = events()
        + "ALTER TABLE events PARTITION BY RANGE COLUMNS(at) (PARTITION old VALUES LESS THAN (MAXVALUE));";
    let workload =
        "SELECT * FROM events WHERE device = ?; SELECT COUNT(*) FROM events PARTITION (old)";
    assert_eq!(Report::of_scripts(&setup, workload, &[]).text("script"), "");
}

#[test]
fn ranges_are_left_out_where_every_lookup_would_probe_them_all() {
    let setup = numbers(3)
        + "CREATE TABLE sessions (token INT PRIMARY KEY, expires DATETIME);
           INSERT INTO sessions SELECT n, '2025-01-01' + INTERVAL n HOUR FROM numbers;";
    let workload = "-- weight: 5000\nSELECT * FROM sessions WHERE token = ?; DELETE FROM sessions WHERE expires < '2025-01-02'";
    assert_eq!(
        Report::of_scripts(&setup, workload, &[]).layout("sessions"),
        "hash(token) x8"
    );
}

#[test]
fn a_marker_that_sets_the_partition_key_moves_the_row() {
    let designs =
        ["ALTER TABLE t DROP PRIMARY KEY; ALTER TABLE t PARTITION BY HASH(phone) PARTITIONS 8"];
    let report = Report::of_scripts(
        &(numbers(3) + PEOPLE),
        "UPDATE t SET phone = ? WHERE id = ?",
        &designs,
    );
    assert!(
        report.list("designs")[1]["one_phase_share"]
            .as_f64()
            .unwrap()
            < 0.5
    );
    assert!(report.mentions("caveats", "no longer keeps t(id) unique"));
}
