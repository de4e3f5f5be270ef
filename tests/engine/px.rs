//! OceanBase 4's plan rules at each degree, and the PX scheduler.

use std::thread;

use shoal::Database;

use crate::support::Client;

/// `a` and `b` are partitioned alike by `id`. `whole` has one partition, and half its rows have `k = 0`.
fn load(database: &Database) -> Client {
    let mut client = connect(database);
    client.run(
        "CREATE TABLEGROUP g;
         CREATE TABLE a (id INT PRIMARY KEY, k INT, v INT) TABLEGROUP = g PARTITION BY HASH(id) PARTITIONS 8;
         CREATE TABLE b (id INT PRIMARY KEY, k INT, v INT) TABLEGROUP = g PARTITION BY HASH(id) PARTITIONS 8;
         CREATE TABLE whole (id INT PRIMARY KEY, k INT, v INT);
         INSERT INTO a
             WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
             SELECT 4 * i + j, (4 * i + j) * 7 % 4000, i % 10
             FROM n, (SELECT 0 AS j UNION SELECT 1 UNION SELECT 2 UNION SELECT 3) AS four;
         INSERT INTO b SELECT * FROM a;
         INSERT INTO whole SELECT id, IF(id % 2, id, 0), v FROM a",
    );
    client
}

fn connect(database: &Database) -> Client {
    let mut client = Client(database.session());
    client.run("SET shoal_model = 'ob4'");
    client
}

fn at_degree(degree: usize) -> Client {
    let mut client = load(&Database::new(4, 1).unwrap());
    client.run(&format!("SET ob_stmt_parallel_degree = {degree}"));
    client
}

/// Lists the method of each exchange that has one, such as `PKEY`.
fn methods(client: &mut Client, query: &str) -> Vec<String> {
    let plan = client.run(&format!("EXPLAIN BASIC {query}"));
    let method = |line: &String| {
        Some(
            line.split_once("OUT DISTR (")?
                .1
                .split_once(')')?
                .0
                .to_string(),
        )
    };
    plan.iter().filter_map(method).collect()
}

#[test]
fn each_degree_has_its_own_ways_to_join() {
    let cases: [(&str, &[&str], &[&str]); 5] = [
        ("a.id = b.id", &[], &[]),
        ("a.k = b.id", &["PKEY"], &["PKEY"]),
        ("a.k = b.k", &[], &["HASH", "HASH"]),
        ("a.k = b.k AND a.v = 3 AND a.k < 900", &[], &["BC2HOST"]),
        // A side that can go by PKEY is not broadcast, however small it is.
        ("a.k = b.id AND a.v = 3", &["PKEY"], &["PKEY"]),
    ];
    let mut serial = at_degree(1);
    let mut parallel = at_degree(4);
    for (condition, at_1, at_4) in cases {
        let query = format!(
            "SELECT /*+ use_hash(a b) */ a.v, b.v FROM a JOIN b ON {condition} ORDER BY 1, 2"
        );
        assert_eq!(methods(&mut serial, &query), at_1, "{condition}");
        assert_eq!(methods(&mut parallel, &query), at_4, "{condition}");
        assert_eq!(serial.run(&query), parallel.run(&query), "{condition}");
    }
}

#[test]
fn no_hint_brings_a_broadcast_to_degree_1() {
    let query = "SELECT /*+ leading(a b) pq_distribute(b broadcast none) */ COUNT(*) FROM a JOIN b ON a.k = b.k";
    assert_eq!(methods(&mut at_degree(4), query), ["BC2HOST"]);
    let mut serial = at_degree(1);
    assert!(methods(&mut serial, query).is_empty());
    assert!(
        serial
            .run("SHOW WARNINGS")
            .concat()
            .contains("only above degree 1")
    );
}

#[test]
fn explain_has_the_tree_and_the_names_of_oceanbase_4() {
    let queries = [
        "SELECT * FROM a JOIN b ON a.k = b.k",
        "SELECT * FROM a JOIN b ON a.id = b.id",
        "SELECT /*+ parallel(4) */ a.v, COUNT(*) FROM a JOIN b ON a.k = b.id GROUP BY 1 ORDER BY 2",
    ];
    let mut client = at_degree(1);
    let explain = |query| {
        format!(
            "{query}\n{}\n",
            client.run(&format!("EXPLAIN BASIC {query}")).join("\n")
        )
    };
    insta::assert_snapshot!(queries.map(explain).join("\n"));
}

#[test]
fn workers_are_shared_out_by_the_degree_and_each_gives_a_group_once() {
    for (degree, workers) in [(1, 4), (2, 4), (6, 6), (12, 12)] {
        let mut client = at_degree(degree);
        client.run("SET shoal_batch_rows = 50; SELECT v, COUNT(*) FROM a GROUP BY v");
        let scanning = "SELECT COUNT(*), SUM(rows_in), MAX(rows_out) FROM tasks WHERE job_id = 2";
        assert_eq!(
            client.trace(scanning),
            [format!("{workers}|4000|10")],
            "degree {degree}"
        );
    }
}

#[test]
fn blocks_divide_one_partition() {
    let mut client = at_degree(4);
    assert_eq!(
        client.run("SET shoal_batch_rows = 50; SELECT COUNT(*), SUM(id) FROM whole"),
        ["4000|7998000"]
    );
    assert_eq!(
        client.trace("SELECT rows_in FROM tasks WHERE job_id = 1"),
        ["1000"; 4]
    );
}

#[test]
fn hybrid_hash_spreads_a_popular_key() {
    let mut client = at_degree(4);
    let query = "SELECT /*+ leading(a whole) pq_distribute(whole hash hash) */ COUNT(*), SUM(a.id)
                 FROM a JOIN whole ON a.k = whole.k";
    assert_eq!(methods(&mut client, query), ["HASH HYBRID"; 2]);
    assert_eq!(client.run(query), at_degree(1).run(query));

    // Plain hashing would give one worker 2,000 rows more than its quarter of the rest.
    let busiest = client
        .trace("SELECT MAX(rows_in) FROM tasks WHERE job_id = 1")
        .concat();
    assert!(busiest.parse::<u32>().unwrap() < 2400, "{busiest}");
}

#[test]
fn a_reader_that_stops_early_or_never_starts_holds_up_nobody() {
    let queries = [
        "SELECT COUNT(*) FROM (SELECT a.id FROM a JOIN b ON a.k = b.k LIMIT 3) AS few",
        "SELECT COUNT(*) FROM a JOIN b ON a.k = b.k JOIN whole ON whole.v = b.id WHERE a.v + 1 < 0",
        "SELECT COUNT(*) FROM ((SELECT k FROM a LIMIT 1) UNION ALL SELECT k FROM b GROUP BY k) AS both_ways",
    ];
    let mut client = at_degree(5);
    client.run("SET shoal_channel_batches = 1, shoal_batch_rows = 2");
    assert_eq!(queries.map(|query| client.number(query)), [3, 0, 4001]);
}

#[test]
fn a_join_filter_crosses_jobs_and_changes_no_answer() {
    let mut client = at_degree(5);
    client.run(
        "CREATE TABLE big (id INT PRIMARY KEY, k INT) TABLEGROUP = g PARTITION BY HASH(id) PARTITIONS 8;
         INSERT INTO big SELECT a.id * 30 + b.id, a.id * 30 + b.id FROM a, b WHERE b.id < 30;
         SET ob_query_timeout = 60000000",
    );

    // The keys come from an exchange, from a join, and from a join whose workers also share a build.
    let joins = [
        (
            "leading(a big) pq_distribute(big hash hash)",
            "a JOIN big ON a.k = big.k",
        ),
        (
            "leading(a big) pq_distribute(big none partition)",
            "a JOIN big ON a.id = big.k",
        ),
        (
            "leading(a (big c)) pq_distribute(c broadcast none)",
            "a JOIN big AS c ON a.id = c.id JOIN big ON c.id = big.k",
        ),
    ];
    for (hints, join) in joins {
        let query =
            format!("SELECT /*+ {hints} use_hash(a big) */ COUNT(*) FROM {join} WHERE a.v = 3");
        assert!(
            client
                .run(&format!("EXPLAIN {query}"))
                .concat()
                .contains("JOIN FILTER USE"),
            "{query}"
        );
        assert_eq!(client.number(&query), 400, "{query}");
        let sent = client.trace("SELECT SUM(rows_out) FROM tasks").concat();
        assert!(sent.parse::<u32>().unwrap() < 20_000, "{query}: {sent}");
    }
}

#[test]
fn the_rows_in_flight_are_few_however_many_are_shuffled() {
    let mut client = at_degree(4);
    client.run(
        "CREATE TABLE many PARTITION BY HASH(id) PARTITIONS 8 AS
             SELECT a.id, a.k, b.id AS v FROM a, b WHERE b.id < 30;
         SET shoal_batch_rows = 100, shoal_channel_batches = 1",
    );
    let shuffle = "SELECT /*+ leading(a many) pq_distribute(many hash hash) */ MAX(a.v + many.v)
                   FROM a JOIN many USING (k)";
    let peak = "SELECT peak_in_flight FROM sys.queries WHERE query_id = LAST_QUERY_ID()";
    client.run(shuffle);
    let streamed = client.number(peak);
    client.run(&format!("SET shoal_model = 'layered'; {shuffle}"));
    let stored = client.number(peak);
    assert!(streamed * 4 < stored, "{streamed} against {stored}");
}

#[test]
fn a_workers_error_is_the_statements() {
    let mut client = at_degree(4);
    let overflow =
        "SELECT SUM(a.v) FROM a JOIN b ON a.k = b.k WHERE b.id * 9223372036854775807 > 0";
    assert_eq!(client.fails(overflow).code(), 1690);
    client.run("SET shoal_task_failure_rate = 1");
    assert_eq!(client.fails("SELECT COUNT(*) FROM a").code(), 4023);
}

#[test]
fn a_statement_starts_again_when_a_server_is_lost() {
    let database = Database::new(4, 1).unwrap();
    let mut client = load(&database);
    client.run("ALTER SYSTEM DELAY SERVER 2 BY 1000000");
    let mut operator = connect(&database);
    let monitor = client.0.monitor();
    thread::scope(|scope| {
        let running = scope
            .spawn(|| client.number("SELECT /*+ parallel(4) */ COUNT(*) FROM a JOIN b USING (k)"));
        while monitor.progress().is_none() {
            thread::yield_now();
        }
        operator.run("ALTER SYSTEM STOP SERVER 2");
        assert_eq!(running.join().unwrap(), 4000);
    });
    assert_eq!(client.trace("SELECT MAX(attempts) FROM tasks"), ["2"]);
}

#[test]
fn statements_that_want_too_many_workers_take_turns() {
    let database = Database::new(4, 1).unwrap();
    load(&database).run("ALTER SYSTEM DELAY SERVER 1 BY 100000");
    thread::scope(|scope| {
        for _ in 0..4 {
            let mut client = connect(&database);
            scope.spawn(move || {
                client.run("SET parallel_servers_target = 1");
                assert_eq!(
                    client.number("SELECT /*+ parallel(8) */ COUNT(*) FROM a"),
                    4000
                );
            });
        }
    });

    // The first statement keeps its workers for long enough that some other has had to queue.
    let longest = connect(&database).number("SELECT MAX(admission_wait_us) FROM sys.queries");
    assert!(longest > 0);
}
