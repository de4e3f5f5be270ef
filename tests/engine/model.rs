//! The rules of `docs/execution-model.md`, each read from the trace of a real run.

use crate::support::Client;

const REFERENCE: &str = "SELECT * FROM t2, t3 WHERE t2.v = t3.v";

/// Two tables of 4,000 rows, to be joined on 500 values that are neither's partition key.
fn reference(servers: usize) -> Client {
    let mut client = Client::new(servers, 1);
    client.numbers("t2", 4000, "k % 500", "PARTITION BY HASH(k) PARTITIONS 4");
    client.numbers("t3", 4000, "k % 500", "PARTITION BY HASH(k) PARTITIONS 5");
    client
}

/// Two tables that are partitioned alike, with rows in every partition.
fn alike() -> Client {
    let mut client = Client::new(4, 1);
    client.numbers("a", 400, "k % 7", "PARTITION BY HASH(k) PARTITIONS 4");
    client.numbers("b", 400, "k % 9", "PARTITION BY HASH(k) PARTITIONS 4");
    client
}

/// Of t2's four tasks, 1 and 2 write a slice for p0 and 3 writes one for p2. t1 has rows in p0 and p3.
fn sparse() -> Client {
    let mut client = Client::new(4, 1);
    client.run(
        "CREATE TABLE t1 (k INT) PARTITION BY HASH(k) PARTITIONS 4; INSERT INTO t1 VALUES (0), (4), (3);
         CREATE TABLE t2 (k INT, v INT) PARTITION BY HASH(k) PARTITIONS 4; INSERT INTO t2 VALUES (1, 0), (2, 4), (3, 2)",
    );
    client
}

const BY_PKEY: &str =
    "SELECT /*+ leading(t1 t2) pq_distribute(t2 none partition) */ t1.k, t2.v FROM t1";

/// The most tasks of job 1 that were ever sent and not yet ended.
const AT_ONCE: &str = "SELECT MAX(n) FROM (SELECT COUNT(*) n FROM tasks a JOIN tasks b ON a.job_id = 1 AND b.job_id = 1
    AND b.start_us - b.queued_us <= a.start_us - a.queued_us AND a.start_us - a.queued_us < b.end_us GROUP BY a.task_id) t";

#[test]
fn m1_the_reference_plan_is_chosen_unhinted_and_cut_at_its_exchanges() {
    insta::assert_snapshot!(
        "reference_plan",
        reference(4).run(&format!("EXPLAIN {REFERENCE}")).join("\n")
    );
    for servers in [1, 2, 3, 8] {
        let mut client = reference(servers);
        assert_eq!(client.run(REFERENCE).len(), 32_000);
        assert_eq!(
            client.trace("SELECT job_id, parent_id, operators FROM jobs"),
            ["0|NULL|0,1,4", "1|0|2,3", "2|0|5,6"]
        );
    }
}

#[test]
fn m2_the_root_job_starts_first_and_reads_while_later_jobs_run() {
    let mut client = reference(4);
    client.run(REFERENCE);
    assert_eq!(client.trace("SELECT MIN(r.start_us <= j.start_us AND j.start_us <= r.end_us) FROM jobs r, jobs j WHERE r.job_id = 0"), ["1"]);

    // The root has its row from job 1 while a slow server still holds up that job, so job 2 never starts.
    client
        .run("ALTER SYSTEM DELAY SERVER 3 BY 60000000; SELECT k FROM t2 UNION ALL SELECT k FROM t3 LIMIT 1");
    assert_eq!(
        client.trace("SELECT job_id, tasks > 0 FROM jobs"),
        ["0|1", "1|1", "2|0"]
    );
    assert_eq!(
        client.trace("SELECT state FROM tasks WHERE job_id = 1 AND server = 3"),
        ["cancelled"]
    );
}

#[test]
fn m2_a_plan_with_no_exchange_is_one_task() {
    let mut client = alike();
    client.run("SELECT * FROM a WHERE k = 8");
    assert_eq!(
        client.trace("SELECT job_id, server, inputs FROM tasks"),
        ["0|0|ap0"]
    );
}

#[test]
fn m3_one_job_runs_at_a_time_on_any_cluster() {
    for (servers, workers, degree) in [(1, 1, 1), (1, 1, 64), (3, 2, 2), (8, 1, 10_240)] {
        let mut client = Client::new(servers, workers);
        client.numbers("t", 300, "k % 10", "PARTITION BY HASH(k) PARTITIONS 6");
        let query = "SELECT /*+ leading(a b) pq_distribute(b hash hash) */ COUNT(*) FROM t a JOIN t b ON a.v = b.v";
        assert_eq!(
            client.number(&format!("SET ob_stmt_parallel_degree = {degree}; {query}")),
            9000
        );
        let overlaps = "SELECT COUNT(DISTINCT a.job_id), SUM(a.start_us < b.end_us AND b.start_us < a.end_us) FROM tasks a, tasks b
                        WHERE a.job_id > 0 AND b.job_id > 0 AND a.job_id != b.job_id";
        assert_eq!(client.trace(overlaps), ["3|0"]);
        assert_eq!(
            client.trace("SELECT job_id FROM jobs WHERE job_id > 0 ORDER BY start_us"),
            ["2", "3", "1"]
        );
    }
}

#[test]
fn m4_and_m5_a_task_is_one_partition_of_each_scan() {
    let mut client = alike();
    client.run("SELECT * FROM a JOIN b USING (k)");
    let tasks = client.trace("SELECT task_id, inputs FROM tasks WHERE job_id = 1");
    assert_eq!(
        tasks,
        ["0|ap0, bp0", "1|ap1, bp1", "2|ap2, bp2", "3|ap3, bp3"]
    );
}

#[test]
fn m6_data_moves_when_leaders_are_apart() {
    let (mut client, join) = (alike(), "SELECT COUNT(*) FROM a JOIN b USING (k)");
    let both = "SELECT COUNT(*) FROM tasks WHERE inputs LIKE '%ap%' AND inputs LIKE '%bp%'";
    client.run("ALTER TABLE b MOVE PARTITION p1 TO SERVER 3");
    assert_eq!(
        (client.number(join), client.trace(both)),
        (400, vec!["0".into()])
    );
    assert!(
        client
            .run(&format!("EXPLAIN {join}"))
            .concat()
            .contains("p1's leaders are on servers 1 and 3")
    );

    client.run("ALTER TABLE a MOVE PARTITION p1 TO SERVER 3");
    assert_eq!(
        (client.number(join), client.trace(both)),
        (400, vec!["4".into()])
    );
}

#[test]
fn m7_partitions_that_are_ruled_out_get_no_task() {
    let mut client = alike();
    client.run("SELECT * FROM a WHERE k IN (1, 7)");
    assert_eq!(
        client.trace("SELECT inputs FROM tasks WHERE job_id = 1"),
        ["ap1", "ap3"]
    );
    assert_eq!(
        client.trace("SELECT tasks, pruned_static, pruned_dynamic FROM jobs WHERE job_id = 1"),
        ["2|2|0"]
    );
}

#[test]
fn m8_the_reference_case_runs_one_task() {
    let mut client = sparse();
    assert_eq!(
        client.run(&format!("{BY_PKEY} JOIN t2 ON t1.k = t2.v")),
        ["0|0", "4|4"]
    );
    let tasks = client.trace("SELECT task_id, state, inputs FROM tasks WHERE job_id = 1");
    assert_eq!(
        tasks,
        [
            "0|finished|t1p0, s10, s20",
            "1|pruned|t1p1",
            "2|pruned|t1p2, s32",
            "3|pruned|t1p3"
        ]
    );

    client.run(&format!(
        "SET shoal_dynamic_pruning = 0; {BY_PKEY} JOIN t2 ON t1.k = t2.v"
    ));
    assert_eq!(
        client.trace("SELECT tasks, pruned_dynamic FROM jobs WHERE job_id = 1"),
        ["4|0"]
    );
}

#[test]
fn m8_a_group_that_gives_rows_from_an_empty_input_runs() {
    let mut client = sparse();
    for (join, rows, tasks) in [
        ("LEFT", 3, "0,3"),
        ("RIGHT", 3, "0,2"),
        ("FULL", 4, "0,2,3"),
    ] {
        assert_eq!(
            client
                .run(&format!("{BY_PKEY} {join} JOIN t2 ON t1.k = t2.v"))
                .len(),
            rows
        );
        assert_eq!(
            client.trace(
                "SELECT GROUP_CONCAT(task_id) FROM tasks WHERE job_id = 1 AND state = 'finished'"
            ),
            [tasks]
        );
    }
    assert_eq!(client.run("SELECT COUNT(*) FROM t1 WHERE k = 1"), ["0"]);
    assert_eq!(
        client.trace("SELECT state, rows_out FROM tasks ORDER BY job_id"),
        ["finished|1", "pruned|0"]
    );
}

#[test]
fn m9_a_task_runs_where_its_partition_is_led() {
    let mut client = alike();
    client.run("ALTER TABLE a MOVE PARTITION p2 TO SERVER 1; SELECT * FROM a");
    assert_eq!(
        client.trace("SELECT inputs, server FROM tasks WHERE job_id = 1"),
        ["ap0|0", "ap1|1", "ap2|1", "ap3|3"]
    );
}

#[test]
fn m10_slices_stay_on_their_server_until_pulled_and_are_always_freed() {
    let mut client = alike();
    client.run("SELECT k FROM a");
    // Each partition has 100 integers of 4 bytes, and the root job is on server 0.
    assert_eq!(
        client.trace("SELECT bytes_local, bytes_remote FROM tasks WHERE job_id = 0"),
        ["400|1200"]
    );
    let traffic = client.run(
        "SELECT from_server, to_server, bytes FROM sys.traffic WHERE query_id = LAST_QUERY_ID()",
    );
    assert_eq!(traffic, ["0|0|400", "1|0|400", "2|0|400", "3|0|400"]);
    assert_eq!(
        client.trace("SELECT SUM(bytes_written) FROM tasks"),
        ["1600"]
    );

    client.run("SELECT k FROM a LIMIT 1");
    assert_eq!(
        client
            .fails("SELECT a.k + 9223372036854775807 FROM a JOIN b ON a.v = b.v")
            .code(),
        1690
    );
    assert_eq!(
        client.number("SELECT SUM(interm_bytes) FROM sys.servers"),
        0
    );
}

#[test]
fn m10_a_broadcast_counts_once_for_each_server() {
    let mut client = Client::new(2, 1);
    client.numbers("small", 10, "k", "");
    client.numbers("large", 600, "k % 10", "PARTITION BY HASH(k) PARTITIONS 6");
    client.run("SELECT /*+ leading(small large) pq_distribute(large broadcast none) */ COUNT(*) FROM small JOIN large ON small.k = large.v");
    assert_eq!(
        client.trace(
            "SELECT COUNT(*), SUM(bytes_local), SUM(bytes_remote) FROM tasks WHERE job_id = 1"
        ),
        ["6|40|40"]
    );
}

#[test]
fn m11_the_root_is_told_only_of_slices_that_exist() {
    let mut client = Client::new(4, 1);
    client.numbers("t", 12, "k", "PARTITION BY HASH(k) PARTITIONS 12");
    client.run("SELECT * FROM t WHERE v IN (1, 11)");
    assert_eq!(
        client.trace("SELECT inputs FROM tasks WHERE job_id = 0"),
        ["s10, s11_0"]
    );
}

#[test]
fn m12_the_degree_is_a_window_that_changes_no_answer() {
    let mut client = Client::new(4, 1);
    client.numbers("t", 80, "k", "PARTITION BY HASH(k) PARTITIONS 8");
    (0..4).for_each(|server| {
        drop(client.run(&format!("ALTER SYSTEM DELAY SERVER {server} BY 20000")))
    });
    assert_eq!(client.number("SELECT @@ob_stmt_parallel_degree"), 4);
    client.run("SET ob_stmt_parallel_degree = 3");
    for (hint, degree) in [
        ("", 3),
        ("parallel(1)", 1),
        ("parallel(2)", 2),
        ("parallel(100)", 8),
    ] {
        assert_eq!(
            client.number(&format!("SELECT /*+ {hint} */ SUM(v) FROM t")),
            3160
        );
        assert_eq!(
            client.trace("SELECT tasks, degree FROM jobs WHERE job_id = 1"),
            [format!("8|{degree}")]
        );
        let at_once: u64 = client.trace(AT_ONCE)[0].parse().unwrap();
        assert!(
            (degree.min(2)..=degree).contains(&at_once),
            "{at_once} at degree {degree}"
        );
    }
    assert_eq!(
        client.fails("SET ob_stmt_parallel_degree = 10241").code(),
        1231
    );
}

#[test]
fn m13_tasks_queue_when_the_servers_are_busy() {
    let mut client = Client::new(1, 1);
    client.numbers("t", 40, "k", "PARTITION BY HASH(k) PARTITIONS 4");
    client.run("ALTER SYSTEM DELAY SERVER 0 BY 20000; SELECT /*+ parallel(4) */ * FROM t");
    // The last task was sent before the one ahead of it began, and waited for all of it.
    let waited = "SELECT b.queued_us >= a.end_us - a.start_us FROM tasks a, tasks b WHERE (a.job_id, a.task_id, b.job_id, b.task_id) = (1, 2, 1, 3)";
    assert_eq!(client.trace(waited), ["1"]);
}

#[test]
fn an_anti_joins_equalities_do_not_say_where_its_rows_lie() {
    let mut client = alike();
    client.run("DELETE FROM b");
    // The rows that are kept lie by `a.k`. Only those that matched would lie by `a.v` too.
    let query = "SELECT COUNT(*) FROM (SELECT v FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND b.k = a.v) GROUP BY v) t";
    assert_eq!(client.number(query), 7);
}

#[test]
fn a_duplicate_table_joins_with_no_exchange_of_its_own() {
    let mut client = alike();
    client.numbers("d", 7, "k", "DUPLICATE_SCOPE = 'cluster'");
    assert_eq!(
        client.number("SELECT COUNT(a.k + d.v) FROM a JOIN d ON a.v = d.k"),
        400
    );
    assert_eq!(
        client.trace("SELECT inputs FROM tasks WHERE job_id > 0"),
        ["dp0, ap0", "dp0, ap1", "dp0, ap2", "dp0, ap3"]
    );
}

#[test]
fn a_lookup_among_8192_partitions_makes_one_task() {
    let mut client = Client::new(4, 1);
    client.numbers("t", 10_000, "k", "PARTITION BY HASH(k) PARTITIONS 8192");
    assert_eq!(client.run("SELECT v FROM t WHERE k = 8193"), ["8193"]);
    assert_eq!(
        client.trace("SELECT tasks, pruned_static FROM jobs WHERE job_id = 1"),
        ["1|8191"]
    );
}

#[test]
fn a_runtime_filter_saves_bytes_and_changes_no_answer() {
    let mut client = alike();
    let query = "SELECT /*+ leading(a b) pq_distribute(b hash hash) */ COUNT(*) FROM a JOIN b ON a.v = b.k WHERE a.k < 20";
    let bytes = [1, 0].map(|on| {
        assert_eq!(
            client.number(&format!("SET shoal_runtime_filters = {on}; {query}")),
            20
        );
        client
            .trace("SELECT rows_out FROM jobs WHERE job_id = 3")
            .concat()
    });
    assert_eq!(bytes, ["7", "400"]);
}

#[test]
fn m8_a_scalar_aggregate_below_the_root_runs_on_no_rows() {
    let mut client = Client::new(4, 1);
    client.numbers("t", 40, "k", "PARTITION BY HASH(k) PARTITIONS 4");
    client.run("CREATE TABLE e (k INT) PARTITION BY HASH(k) PARTITIONS 4");

    // The count is broadcast, so its second phase is a job of its own, and has no slice to read.
    let query = "SELECT /*+ leading(c t) pq_distribute(t BROADCAST NONE) */ t.k \
                 FROM (SELECT COUNT(*) n FROM e) c JOIN t ON t.k = c.n";
    assert_eq!(client.run(query), ["0"]);
    assert_eq!(
        client.trace("SELECT job_id, tasks, pruned_dynamic FROM jobs WHERE job_id > 1"),
        ["2|1|0", "3|0|4"]
    );
}

#[test]
fn a_temp_table_runs_once_and_is_read_where_it_lies() {
    let mut client = Client::new(4, 1);
    client.numbers("t", 4000, "k", "PARTITION BY HASH(k) PARTITIONS 4");
    let query = "WITH w AS (SELECT k, RAND() r FROM t) \
                 SELECT COUNT(*) FROM w a JOIN w b ON a.k = b.k AND a.r = b.r";
    assert_eq!(client.number(query), 4000);

    // Job 2 makes the rows, and job 1 reads each of them twice without moving any.
    assert_eq!(
        client.trace(
            "SELECT job_id, SUM(rows_in), SUM(bytes_remote) FROM tasks WHERE job_id > 0 GROUP BY 1 ORDER BY 1"
        ),
        ["1|8000|0", "2|4000|0"]
    );
    let plan = client.run(&format!("EXPLAIN {query}")).join("\n");
    insta::assert_snapshot!("temp_table_plan", plan);
}

#[test]
fn a_runtime_filter_counts_as_traffic() {
    let mut client = Client::new(4, 1);
    client.numbers("t", 4000, "k", "PARTITION BY HASH(k) PARTITIONS 4");
    client.run("CREATE TABLE few AS SELECT k FROM t WHERE k IN (5, 9)");
    client.run(
        "SELECT /*+ leading(few t) pq_distribute(t HASH HASH) */ COUNT(*) FROM few JOIN t ON few.k = t.v",
    );

    // Server 0 publishes a bitmap of one word, which each of the three other servers fetches.
    assert_eq!(
        client.trace("SELECT server, bytes_filters FROM tasks WHERE bytes_filters > 0"),
        ["1|8", "2|8", "3|8"]
    );
}
