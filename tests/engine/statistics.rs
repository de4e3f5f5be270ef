//! Declared statistics: the procedures that set them, and the plans that follow from them.

use shoal::Database;

use crate::support::Client;

const DECLARED: &str =
    "SELECT table_name, column_name, row_count, distinct_values, null_count, mean_bytes
    FROM sys.declared_statistics";

/// Two warehouses' orders, of 400 customers. One order in 100 is open.
const ORDERS: &str = "CREATE TABLE o (id INT, w INT, customer INT, state VARCHAR(8), note INT, placed DATETIME,
    PRIMARY KEY (id, w), KEY by_customer (customer), KEY by_state (state)) PARTITION BY HASH (w) PARTITIONS 8";
const ROWS: &str =
    "INSERT INTO o SELECT k, k % 2, k % 400, IF(k % 100 = 7, 'open', 'done'), NULLIF(k % 2, 0),
    '2024-01-01' + INTERVAL k MINUTE FROM n";
const PRODUCTION: &str = "CALL DBMS_STATS.SET_TABLE_STATS('test', 'o', numrows => 100000000);
    CALL DBMS_STATS.SET_COLUMN_STATS('test', 'o', 'w', distcnt => 1000);
    CALL DBMS_STATS.SET_COLUMN_STATS('test', 'o', 'customer', distcnt => 10000000)";

fn sampled() -> Client {
    let mut client = Client::new(2, 2);
    client.numbers("n", 4000, "0", "");
    client.run(&format!("{ORDERS}; {ROWS}; {PRODUCTION}"));
    client
}

fn empty() -> Client {
    let mut client = Client::new(2, 2);
    client.run(&format!("{ORDERS}; {PRODUCTION}"));
    client
}

fn explain(client: &mut Client, query: &str) -> String {
    client.run(&format!("EXPLAIN {query}")).join("\n")
}

/// Checks that the estimate for a query is within a quarter of `expected`, and returns its plan.
#[track_caller]
fn assert_estimate(client: &mut Client, query: &str, expected: f64) -> String {
    let plan = explain(client, query);
    let top = plan.lines().find(|line| line.starts_with("|0 ")).unwrap();
    let estimate: f64 = top.split('|').nth(4).unwrap().trim().parse().unwrap();
    assert!(
        (estimate - expected).abs() <= expected / 4.0,
        "expected {expected} rows of {query}\n{plan}"
    );
    plan
}

#[test]
fn equalities_go_by_the_declared_counts_with_or_without_rows() {
    for mut client in [sampled(), empty()] {
        for (condition, rows, uses_index) in [
            ("TRUE", 1e8, false),
            ("customer = 7", 10.0, true),
            ("customer = 9000000", 10.0, true),
            ("customer IN (1, 2, 3)", 30.0, true),
            ("customer BETWEEN 1 AND 100", 1000.0, true),
            ("customer BETWEEN 1 AND 5000000", 5e7, false),
            ("customer = 7 OR w = 1", 1e5, false),
            ("w = 1", 1e5, false),
            ("w = 517", 1e5, false),
            ("w <> 1", 1e8, false),
        ] {
            let query = format!("SELECT * FROM o WHERE {condition}");
            let plan = assert_estimate(&mut client, &query, rows);
            assert_eq!(plan.contains("o(by_customer)"), uses_index, "{plan}");
            assert!(plan.contains("rest on the declared statistics of o,"));
        }
        assert_estimate(&mut client, "SELECT * FROM o PARTITION (p5)", 1.25e7);
        assert_estimate(&mut client, "SELECT DISTINCT w FROM o", 1000.0);
    }
}

#[test]
fn undeclared_columns_are_scaled_from_the_sample() {
    let mut client = sampled();
    for (query, rows) in [
        ("SELECT * FROM o WHERE state = 'open'", 1e6),
        ("SELECT * FROM o WHERE state = 'done' AND w = 1", 1e5),
        ("SELECT * FROM o WHERE note IS NULL", 5e7),
        ("SELECT * FROM o WHERE placed < '2024-01-01 16:40'", 2.5e7),
        ("SELECT * FROM o WHERE id BETWEEN 101 AND 200", 100.0),
        ("SELECT DISTINCT state FROM o", 2.0),
        ("SELECT DISTINCT placed FROM o", 1e8),
    ] {
        assert_estimate(&mut client, query, rows);
    }

    client.run("CALL DBMS_STATS.SET_COLUMN_STATS('test', 'o', 'note', nullcnt => 500)");
    assert_estimate(&mut client, "SELECT * FROM o WHERE note IS NULL", 500.0);

    // Without a count of warehouses, production has the sample's two, in two partitions.
    client.run("CALL DBMS_STATS.DELETE_COLUMN_STATS('test', 'o', 'w')");
    assert_estimate(&mut client, "SELECT * FROM o PARTITION (p1)", 5e7);
    assert_estimate(&mut client, "SELECT * FROM o PARTITION (p5)", 0.0);
}

#[test]
fn a_popular_value_keeps_its_share() {
    let mut client = sampled();
    client.run("UPDATE o SET customer = 0 WHERE id < 1200");
    let plan = assert_estimate(&mut client, "SELECT * FROM o WHERE customer = 0", 3e7);
    assert!(!plan.contains("o(by_customer)"), "{plan}");
}

#[test]
fn a_join_to_an_empty_table_looks_its_rows_up() {
    let mut client = empty();
    client.run(
        "CREATE TABLE c (id INT PRIMARY KEY, email VARCHAR(40), UNIQUE (email));
         CALL DBMS_STATS.SET_TABLE_STATS('test', 'c', numrows => 10000000)",
    );
    let query = "SELECT * FROM c JOIN o ON o.customer = c.id WHERE email = 'a@b'";
    let plan = assert_estimate(&mut client, query, 10.0);
    assert!(plan.contains("o(by_customer)"), "{plan}");
}

#[test]
fn answers_and_memory_do_not_depend_on_what_is_declared() {
    let queries = "SELECT w, COUNT(DISTINCT customer) FROM o GROUP BY w ORDER BY w;
        SELECT COUNT(*) FROM (SELECT placed, COUNT(DISTINCT id) FROM o GROUP BY placed HAVING SUM(w) > 0) g;
        SELECT SUM(a.id) FROM o a JOIN o b ON a.customer = b.id WHERE b.state = 'open';
        SELECT id FROM o WHERE customer IN (SELECT k FROM n WHERE k < 2) ORDER BY id LIMIT 3";
    let mut client = sampled();
    client.run("ANALYZE TABLE o");
    let answers = client.run(queries);

    client.run("SET shoal_memory_limit = 8000000");
    for rows in [0_u64, 1, 9_999_999_999] {
        client.run(&format!(
            "{PRODUCTION}; CALL DBMS_STATS.SET_TABLE_STATS('test', 'o', numrows => {rows})"
        ));
        assert_eq!(client.run(queries), answers);
    }
}

#[test]
fn they_outlive_writes_and_alterations() {
    let mut client = sampled();
    client.run(
        "DELETE FROM o WHERE id > 100;
         ALTER TABLE o ADD COLUMN first_one INT FIRST, DROP COLUMN note, RENAME COLUMN customer TO buyer;
         ALTER TABLE o PARTITION BY KEY (id) PARTITIONS 3;
         CREATE INDEX g ON o (placed) GLOBAL;
         RENAME TABLE o TO p;
         CREATE TABLE q LIKE p",
    );
    assert_eq!(
        client.run(DECLARED),
        [
            "p|NULL|100000000|NULL|NULL|NULL",
            "p|w|NULL|1000|NULL|NULL",
            "p|buyer|NULL|10000000|NULL|NULL"
        ]
    );
    let listed = "SELECT table_rows FROM information_schema.tables WHERE table_name = 'p'";
    assert_eq!(client.number(listed), 100_000_000);
}

#[test]
fn a_transaction_that_was_open_does_not_undo_them() {
    let database = Database::new(2, 2).unwrap();
    let mut writer = Client(database.session());
    writer.run(&format!(
        "{ORDERS}; BEGIN; INSERT INTO o (id, w) VALUES (1, 1)"
    ));
    Client(database.session()).run(PRODUCTION);
    writer.run("COMMIT");
    assert_eq!(writer.run(DECLARED).len(), 3);
    assert_eq!(writer.number("SELECT COUNT(*) FROM o"), 1);
}

#[test]
fn they_are_dropped_as_in_oceanbase() {
    let mut client = empty();
    for (statement, remaining) in [
        ("ANALYZE TABLE o", 0),
        ("TRUNCATE o", 0),
        (
            "CALL dbms_stats.gather_table_stats('test', 'o', degree => 4)",
            0,
        ),
        ("CALL dbms_stats.delete_table_stats(NULL, 'O')", 0),
        (
            "CALL dbms_stats.delete_table_stats('test', 'o', cascade_columns => FALSE)",
            2,
        ),
        ("CALL dbms_stats.delete_table_stats('test', 'o', 'p0')", 3),
        ("CALL dbms_stats.delete_column_stats('test', 'o', 'W')", 2),
        (
            "CALL dbms_stats.delete_column_stats('test', 'o', 'w', col_stat_type => 'HISTOGRAM')",
            3,
        ),
    ] {
        client.run(&format!("{PRODUCTION}; {statement}"));
        assert_eq!(client.run(DECLARED).len(), remaining, "{statement}");
        let is_noted = explain(&mut client, "SELECT * FROM o").contains("declared");
        assert_eq!(is_noted, remaining > 0);
    }
}

#[test]
fn arguments_are_taken_as_in_oceanbase() {
    let mut client = empty();
    client.run("CREATE VIEW v AS SELECT 1");
    for (arguments, figures) in [
        (
            "'test', 'o', NULL, NULL, NULL, 77, NULL, 33",
            "77|NULL|NULL|33",
        ),
        (
            "TABNAME=>'o', numrows=>2*50, ownname=>'TEST', force=>TRUE",
            "100|NULL|NULL|33",
        ),
        ("'test', 'o', numrows => '12.9'", "12|NULL|NULL|33"),
        (
            "'test', 'o', numrows=>-1, avgrlen => 5e1",
            "12|NULL|NULL|50",
        ),
        ("'test', 'o', 'p1', numrows => 5", "12|NULL|NULL|50"),
    ] {
        client.run(&format!(
            "CALL oceanbase.dbms_stats.set_table_stats({arguments})"
        ));
        assert_eq!(client.run(DECLARED)[0], format!("o|NULL|{figures}"));
    }

    for (call, code) in [
        ("nope()", 1305),
        ("set_table_stats('test', 'nope')", 1146),
        ("set_table_stats('nope', 'o')", 1146),
        ("set_table_stats('test', 'v')", 1146),
        ("set_table_stats('test', NULL)", 1146),
        ("set_table_stats('', 'o')", 1210),
        ("set_table_stats('test')", 1318),
        ("set_table_stats(ownname => 'test', 'o')", 1318),
        (
            "delete_table_stats('test', 'o', NULL, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)",
            1318,
        ),
        ("set_table_stats('test', 'o', bogus => 1)", 1327),
        ("set_table_stats('test', 'o', tabname => 'o')", 1330),
        ("set_table_stats('test', 'o', numrows => 'x')", 5114),
        ("set_table_stats('test', 'o', numrows => 10000000000)", 1264),
        ("set_table_stats('test', 'o', 'p9', numrows => 1)", 1735),
        ("set_column_stats('test', 'o', 'nope', distcnt => 1)", 1166),
        ("set_column_stats('test', 'o', 'w', distcnt => -1)", 5935),
        ("set_column_stats('test', 'o', 'w', nullcnt => -1)", 5935),
        ("delete_column_stats('test', 'o', 'nope')", 5935),
        (
            "delete_column_stats('test', 'o', 'w', col_stat_type => 'x')",
            1210,
        ),
    ] {
        let error = client.fails(&format!("CALL dbms_stats.{call}"));
        assert_eq!(error.code(), code, "{call}: {error}");
    }
}
