//! Which servers a transaction writes on, how it commits, and what its trace says of that.

use crate::support::Client;

/// Row `id` of `plain` and of `indexed` is on server `id % 4`. The global index is on server 3.
fn cluster() -> Client {
    let mut client = Client::new(4, 1);
    client.run(
        "CREATE TABLE plain (id INT PRIMARY KEY, v INT, KEY (v) LOCAL) PARTITION BY HASH(id) PARTITIONS 4;
         CREATE TABLE indexed (
             id INT PRIMARY KEY, code INT, v INT,
             KEY by_code (code) GLOBAL PARTITION BY HASH(code) PARTITIONS 4
         ) PARTITION BY HASH(id) PARTITIONS 4;
         CREATE TABLE rate (id INT PRIMARY KEY, v INT) DUPLICATE_SCOPE = 'cluster';
         INSERT INTO plain VALUES (0, 0), (1, 0), (2, 0), (5, 0);
         INSERT INTO indexed VALUES (1, 3, 0);
         INSERT INTO rate VALUES (1, 0);
         SET shoal_model = 'ob4'",
    );
    client
}

fn last_transaction(client: &mut Client, columns: &str) -> String {
    let last =
        format!("SELECT {columns} FROM sys.transactions ORDER BY transaction_id DESC LIMIT 1");
    client.run(&last).concat()
}

#[test]
fn a_commit_has_two_phases_once_a_second_server_is_written() {
    let cases = [
        ("SELECT * FROM plain", "0|read-only"),
        ("UPDATE plain SET v = 1 WHERE id = 9", "0|read-only"),
        ("UPDATE plain SET v = 1 WHERE id IN (1, 5)", "1|one-phase"),
        (
            "SELECT * FROM plain; DELETE FROM plain WHERE id = 2",
            "1|one-phase",
        ),
        ("INSERT INTO plain VALUES (3, 0), (4, 0)", "2|two-phase"),
        ("UPDATE plain SET id = 9 WHERE id = 1", "1|one-phase"),
        ("UPDATE plain SET id = 6 WHERE id = 1", "2|two-phase"),
        (
            "SELECT * FROM plain WHERE id = 2 FOR UPDATE; DELETE FROM plain WHERE id = 1",
            "2|two-phase",
        ),
        ("UPDATE indexed SET v = 1 WHERE id = 1", "1|one-phase"),
        ("DELETE FROM indexed WHERE id = 1", "2|two-phase"),
        ("UPDATE indexed SET code = 2 WHERE id = 1", "3|two-phase"),
        (
            "SELECT * FROM rate; DELETE FROM plain WHERE id = 1",
            "1|one-phase",
        ),
    ];
    for (statements, expected) in cases {
        let mut client = cluster();
        client.run(&format!("BEGIN; {statements}; COMMIT"));
        let found = last_transaction(&mut client, "written_servers, commit_kind");
        assert_eq!(found, expected, "{statements}");
    }
}

#[test]
fn the_trace_names_what_brought_in_the_second_server() {
    let cases = [
        (
            "DELETE FROM plain WHERE id = 2",
            "partition p2 of table plain",
        ),
        ("DELETE FROM indexed WHERE id = 1", "global index by_code"),
        ("UPDATE rate SET v = 1", "duplicate table rate"),
    ];
    for (second, cause) in cases {
        let script = format!("BEGIN; DELETE FROM plain WHERE id = 1; {second}; COMMIT; SHOW TRACE");
        let trace = cluster().run(&script);
        let verdict = trace
            .iter()
            .find(|line| line.contains("makes it two-phase"));
        assert!(
            verdict.is_some_and(|line| line.contains(cause)),
            "{}",
            trace.join("\n")
        );
    }
}

#[test]
fn a_lookup_by_the_partition_key_is_local_whatever_its_value() {
    let mut client = cluster();
    for id in 0..8 {
        client.run(&format!("SELECT v FROM plain WHERE id = {id}"));
        let route = "SELECT server, plan_type, partition_count, bytes_remote
                     FROM sys.queries WHERE query_id = LAST_QUERY_ID()";
        assert_eq!(client.run(route), [format!("{}|LOCAL|1|0", id % 4)]);
    }
    let shape =
        "SELECT executions FROM sys.digests WHERE digest_text = 'select v from plain where id = ?'";
    assert_eq!(client.number(shape), 8);
}

#[test]
fn a_remote_plan_is_one_round_trip_whatever_it_does() {
    let mut client = cluster();
    client.run("SET shoal_model = 'layered'");
    for statement in [
        "SELECT * FROM plain",
        "UPDATE plain SET v = 1",
        "UPDATE plain SET v = v",
    ] {
        client.run(&format!("BEGIN; {statement} WHERE id = 1; ROLLBACK"));
        assert_eq!(
            last_transaction(&mut client, "round_trips"),
            "1",
            "{statement}"
        );
    }
}

#[test]
fn the_trace_of_a_failed_write_says_that_nothing_stands() {
    let mut client = cluster();
    assert_eq!(
        client
            .fails("INSERT INTO plain VALUES (3, 0), (1, 0)")
            .code(),
        1062
    );
    assert!(
        client
            .run("SHOW TRACE")
            .concat()
            .contains("None of them stands")
    );
}

#[test]
fn a_cascade_searches_only_the_subpartitions_under_its_key() {
    let mut client = Client::new(4, 1);
    client.run(
        "CREATE TABLE p (k INT PRIMARY KEY) PARTITION BY HASH(k) PARTITIONS 4;
         CREATE TABLE c (k INT, n INT, PRIMARY KEY (k, n), FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE)
             PARTITION BY HASH(k) SUBPARTITION BY HASH(n) SUBPARTITIONS 2 PARTITIONS 4;
         INSERT INTO p VALUES (1); INSERT INTO c VALUES (1, 1), (1, 2)",
    );
    let delete = "DELETE FROM p WHERE k = 1";
    assert!(
        client
            .run(&format!("EXPLAIN {delete}"))
            .concat()
            .contains("c has a foreign key to p")
    );
    client.run(delete);
    let partitions = "SELECT partition_count FROM sys.queries WHERE query_id = LAST_QUERY_ID()";
    assert_eq!(client.number(partitions), 3);
    assert_eq!(client.number("SELECT COUNT(*) FROM c"), 0);
}

#[test]
fn an_update_that_moves_its_row_sends_more_than_one_that_does_not() {
    let mut client = cluster();
    client.run("UPDATE plain SET v = 1 WHERE id = 1");
    assert_eq!(
        last_transaction(&mut client, "round_trips, bytes_remote"),
        "0|0"
    );
    client.run("UPDATE plain SET id = 6 WHERE id = 1");
    assert_eq!(
        last_transaction(&mut client, "round_trips > 0, bytes_remote > 0"),
        "1|1"
    );
}
