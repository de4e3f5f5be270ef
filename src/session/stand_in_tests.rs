//! Tests of stand-ins and of scaled statistics. They are here because tables are easiest made with SQL.

use std::sync::Arc;

use super::{Database, Session};
use crate::catalog::{Statistics, Table};
use crate::storage::KeyRange;
use crate::types::Value;

const COLUMNS: &str = "id INT NOT NULL, w INT NOT NULL, c INT NOT NULL, name VARCHAR(20)";

/// Creates a table that has `rows` rows. `w` has 2 values, and `c` is 0 in one row of 4 and else unique.
fn table(
    session: &mut Session,
    name: &str,
    keys: &str,
    partitioning: &str,
    rows: usize,
) -> Arc<Table> {
    let create = format!("CREATE TABLE {name} ({COLUMNS}, {keys}) {partitioning}");
    session.query(&create).unwrap();
    if rows > 0 {
        let row = |id: usize| format!("({id}, {}, {}, 'abc')", id % 2, id * (id % 4).min(1));
        let values: Vec<String> = (0..rows).map(row).collect();
        let insert = format!("INSERT INTO {name} VALUES {}", values.join(","));
        session.query(&insert).unwrap();
    }
    let snapshot = session.database.shared.versions.latest();
    snapshot.catalog.table("test", name).unwrap().clone()
}

fn session() -> Session {
    Database::new(2, 1).unwrap().session()
}

fn stand_in(original: &Arc<Table>, design: &Table) -> Statistics {
    Arc::new(original.stand_in(design).unwrap()).statistics()
}

fn partition_rows(statistics: &Statistics, count: usize) -> Vec<usize> {
    (0..count)
        .map(|partition| statistics.partition_rows(partition))
        .collect()
}

fn equal_to(value: i64) -> [KeyRange; 1] {
    [KeyRange::starting_with(vec![Value::int(value)])]
}

#[test]
fn a_small_tables_partitions_are_exact() {
    let session = &mut session();
    let original = table(session, "t", "PRIMARY KEY (id)", "", 8);
    let design = table(
        session,
        "d",
        "KEY (id)",
        "PARTITION BY HASH (c) PARTITIONS 3",
        0,
    );
    assert_eq!(partition_rows(&stand_in(&original, &design), 3), [4, 2, 2]);
}

#[test]
fn a_stand_in_estimates_ranges_as_the_repartitioned_table_does() {
    let session = &mut session();
    let original = table(session, "t", "PRIMARY KEY (id), KEY (c)", "", 10_000);
    let keys = "PRIMARY KEY (id, w), KEY (w), KEY (c), KEY g (c) GLOBAL PARTITION BY HASH (c) PARTITIONS 4";
    let partitioning = "PARTITION BY HASH (w) PARTITIONS 2";
    let design = table(session, "d", keys, partitioning, 0);
    let real = table(session, "r", keys, partitioning, 10_000).statistics();
    let assumed = stand_in(&original, &design);

    for (index, partitions, value) in [
        (None, &[0, 1][..], 5),
        (Some(0), &[1], 1),
        (Some(1), &[0, 1], 0),
        (Some(1), &[0, 1], 5),
        (Some(1), &[0, 1], 4),
        (Some(2), &[0], 0),
        (Some(2), &[1], 5),
    ] {
        let expected = real.rows_in_ranges(index, partitions, &equal_to(value));
        let estimated = assumed.rows_in_ranges(index, partitions, &equal_to(value));
        assert!(
            (estimated - expected).abs() <= expected / 10.0,
            "{estimated} for {expected} rows with {value} in index {index:?}"
        );
    }
    assert!(assumed.rows_in(Some(2), &[0]).abs_diff(2500) < 250);
}

#[test]
fn a_hash_level_is_even_once_production_has_more_keys() {
    let session = &mut session();
    let mut original = table(session, "t", "PRIMARY KEY (id)", "", 1000);
    let partitioning = "PARTITION BY RANGE (id) SUBPARTITION BY HASH (w) SUBPARTITIONS 4
        (PARTITION a VALUES LESS THAN (200), PARTITION b VALUES LESS THAN MAXVALUE)";
    let design = table(session, "d", "KEY (id)", partitioning, 0);

    Arc::make_mut(&mut original).declare(|declared| declared.rows = Some(100_000));
    let statistics = stand_in(&original, &design);
    assert_eq!(
        partition_rows(&statistics, 8),
        [10_000, 10_000, 0, 0, 40_000, 40_000, 0, 0]
    );
    assert_eq!(statistics.distinct_values(0), 100_000.0);
    assert_eq!(statistics.distinct_values(1), 2.0);
    assert_eq!(statistics.row_bytes(), 16.0);

    Arc::make_mut(&mut original).declare_distinct_values(1, 1000.0);
    let statistics = stand_in(&original, &design);
    assert_eq!(
        partition_rows(&statistics, 8),
        [[5000; 4], [20_000; 4]].concat()
    );
    assert!(statistics.has_declared_distinct_values(1));
    assert_eq!(statistics.stored_distinct_values(1), 2.0);
    assert_eq!(statistics.stored_rows(), 1000);
}

#[test]
fn an_empty_table_stands_in_by_its_declared_figures() {
    let session = &mut session();
    let mut original = table(session, "t", "PRIMARY KEY (id)", "", 0);
    let design = table(
        session,
        "d",
        "KEY (c)",
        "PARTITION BY HASH (w) PARTITIONS 2",
        0,
    );
    assert_eq!(partition_rows(&stand_in(&original, &design), 2), [0, 0]);

    Arc::make_mut(&mut original).declare(|declared| {
        declared.rows = Some(1_000_000);
        declared.row_bytes = Some(100.0);
        declared.columns[2].distinct_values = Some(100_000.0);
    });
    let statistics = stand_in(&original, &design);
    assert_eq!(partition_rows(&statistics, 2), [500_000, 500_000]);
    assert_eq!(
        statistics
            .rows_in_ranges(Some(0), &[0, 1], &equal_to(7))
            .round(),
        10.0
    );
    assert_eq!(
        statistics
            .rows_in_ranges(Some(0), &[1], &equal_to(7))
            .round(),
        5.0
    );
    assert_eq!(statistics.distinct_values(0), 1e6);
    assert_eq!(statistics.stored_distinct_values(0), 0.0);
    assert_eq!(statistics.column_bytes(3), 88.0);
}
