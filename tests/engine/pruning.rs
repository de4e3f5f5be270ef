//! How far each model prunes. The partitions that are expected under `ob4` are from OceanBase's EXPLAIN.

use crate::support::Client;

fn client(model: &str, table: &str) -> Client {
    let mut client = Client::new(2, 2);
    client.run(&format!(
        "SET shoal_model = '{model}'; CREATE TABLE t {table}"
    ));
    client
}

fn explain(client: &mut Client, filter: &str) -> String {
    client
        .run(&format!("EXPLAIN SELECT * FROM t WHERE {filter}"))
        .join("\n")
}

#[track_caller]
fn assert_ob4_reads(table: &str, cases: &[(&str, &str)]) {
    let mut client = client("ob4", table);
    for (filter, partitions) in cases {
        let plan = explain(&mut client, filter);
        assert!(
            plan.contains(&format!("partitions({partitions})")),
            "{filter}\n{plan}"
        );
    }
}

#[test]
fn ob4_prunes_hash_as_oceanbase_does() {
    let table = "(k INT, v INT) PARTITION BY HASH(k) PARTITIONS 64";
    let cases = [
        ("k = 7.5", "p[0-63]"),
        ("k = 7.0", "p7"),
        ("k IN (1, 7.5)", "p[0-63]"),
        ("k BETWEEN 1 AND 32", "p[1-32]"),
        ("k BETWEEN 1 AND 33", "p[0-63]"),
        ("k > 0 AND k < 33", "p[1-32]"),
        ("k = 1 AND k = 2", "p0"),
        ("1 = 0", "p0"),
        ("NOT(k < 1 OR k > 3)", "p[1-3]"),
        ("k + 1 = 3", "p[0-63]"),
        ("k IS NULL", "p0"),
    ];
    assert_ob4_reads(table, &cases);
}

#[test]
fn ob4_prunes_a_key_of_two_columns_as_oceanbase_does() {
    let table = "(k INT, v INT) PARTITION BY KEY(k, v) PARTITIONS 64";
    let cases = [
        ("k = 1 AND v BETWEEN 1 AND 3", "p[0-63]"),
        ("k IN (1, 2) AND v = 1", "p26, p47"),
    ];
    assert_ob4_reads(table, &cases);
}

#[test]
fn ob4_prunes_a_hashed_year_as_oceanbase_does() {
    let table = "(d DATE) PARTITION BY HASH(YEAR(d)) PARTITIONS 8";
    let cases = [
        ("d = '2021-02-02'", "p5"),
        ("d BETWEEN '2021-02-02' AND '2021-02-05'", "p5"),
        ("d BETWEEN '2021-02-02' AND '2022-02-05'", "p[0-7]"),
        ("YEAR(d) = 2021", "p5"),
        ("YEAR(d) BETWEEN 2021 AND 2022", "p[0-7]"),
    ];
    assert_ob4_reads(table, &cases);
}

#[test]
fn ob4_prunes_range_as_oceanbase_does() {
    let table = "(k INT, v INT) PARTITION BY RANGE(k) (
        PARTITION p0 VALUES LESS THAN (10),
        PARTITION p1 VALUES LESS THAN (20),
        PARTITION p2 VALUES LESS THAN (30))";
    let cases = [
        ("k < 7.5", "p[0-2]"),
        ("k > 19", "p[1-2]"),
        ("k < 10", "p0"),
        ("k = 50", "p0"),
        ("k NOT BETWEEN 0 AND 19", "p[0-2]"),
        ("k < 7e0", "p0"),
    ];
    assert_ob4_reads(table, &cases);
}

#[test]
fn ob4_prunes_a_range_of_an_expression_as_oceanbase_does() {
    let table = "(k INT, v INT) PARTITION BY RANGE(k DIV 10) (
        PARTITION p0 VALUES LESS THAN (1),
        PARTITION p1 VALUES LESS THAN (2),
        PARTITION p2 VALUES LESS THAN MAXVALUE)";
    let cases = [
        ("k = 15", "p1"),
        ("k BETWEEN 11 AND 15", "p1"),
        ("k > 25", "p[0-2]"),
        ("k DIV 10 = 1", "p1"),
        ("k DIV 10 > 1", "p[0-2]"),
    ];
    assert_ob4_reads(table, &cases);
}

#[test]
fn ob4_prunes_list_as_oceanbase_does() {
    let table = "(k INT, v INT) PARTITION BY LIST(k) (
        PARTITION p0 VALUES IN (1, 2),
        PARTITION p1 VALUES IN (3, 4),
        PARTITION p2 VALUES IN (DEFAULT))";
    let cases = [("k NOT IN (1, 2)", "p[1-2]"), ("k > 2", "p[1-2]")];
    assert_ob4_reads(table, &cases);
}

#[test]
fn ob4_prunes_a_range_of_years_as_oceanbase_does() {
    let table = "(d DATE) PARTITION BY RANGE(YEAR(d)) (
        PARTITION p0 VALUES LESS THAN (2021),
        PARTITION p1 VALUES LESS THAN (2022),
        PARTITION p2 VALUES LESS THAN MAXVALUE)";
    let cases = [
        ("d > '2022-03-01'", "p2"),
        ("YEAR(d) > 2021", "p[0-2]"),
        ("YEAR(d) = 2021", "p1"),
    ];
    assert_ob4_reads(table, &cases);
}

#[test]
fn ob4_prunes_two_levels_as_oceanbase_does() {
    let table = "(k INT, v INT) PARTITION BY RANGE(k) SUBPARTITION BY HASH(v) SUBPARTITIONS 4 (
        PARTITION p0 VALUES LESS THAN (10),
        PARTITION p1 VALUES LESS THAN (20),
        PARTITION p2 VALUES LESS THAN (30))";
    let cases = [
        (
            "k = 1 AND v = 0 OR k = 22 AND v = 3",
            "p0sp0, p0sp3, p2sp0, p2sp3",
        ),
        ("v = 1", "p0sp1, p1sp1, p2sp1"),
        ("k = 1 OR v = 1", "p0sp[0-3], p1sp[0-3], p2sp[0-3]"),
        ("k = 1 AND v = 0 OR k = 22", "p0sp[0-3], p2sp[0-3]"),
        ("k = 50 AND v = 1", "p0sp0"),
    ];
    assert_ob4_reads(table, &cases);
}

#[test]
fn reasons_say_where_ob4_reads_more_than_it_needs() {
    let table = "(k INT) PARTITION BY HASH(k) PARTITIONS 64";
    let mut ob4 = client("ob4", table);
    let mut layered = client("layered", table);
    for (filter, ob4_reason, layered_reason) in [
        (
            "k BETWEEN 1 AND 33",
            "though only 33 can hold such rows",
            "reads 33 of 64",
        ),
        (
            "k + 1 = 3",
            "OceanBase does not prune hash(k) by",
            "reads 1 of 64",
        ),
        (
            "k = 1 AND k = 2",
            "though no partition can hold such rows",
            "reads 0 of 64",
        ),
        ("k > 5", "may lie in any of them", "may lie in any of them"),
    ] {
        let plan = explain(&mut ob4, filter);
        assert!(plan.contains(ob4_reason), "{plan}");
        let plan = explain(&mut layered, filter);
        assert!(plan.contains(layered_reason), "{plan}");
    }
}

#[test]
fn the_partition_that_ob4_reads_in_vain_gives_no_rows() {
    let table = "(k INT PRIMARY KEY) PARTITION BY LIST(k) (PARTITION a VALUES IN (1), PARTITION b VALUES IN (2))";
    let mut client = client("ob4", table);
    client
        .run("INSERT INTO t VALUES (1), (2); DELETE FROM t WHERE k = 3; DELETE FROM t WHERE 1 = 0");
    assert!(
        client
            .run("SELECT k FROM t PARTITION (b) WHERE k = 1")
            .is_empty()
    );
    for (key, rows) in [(3, 0), (2, 1), (3, 0), (1, 1)] {
        assert_eq!(
            client
                .run(&format!("SELECT k FROM t WHERE k = {key}"))
                .len(),
            rows
        );
    }
}
