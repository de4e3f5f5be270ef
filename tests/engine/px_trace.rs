//! The trace under `ob4`: at degree 1, and under PX. No test here depends on how long anything takes.

use std::collections::BTreeSet;
use std::thread;

use serde_json::Value;
use shoal::Database;

use crate::support::Client;

const HASHED: &str = "PARTITION BY HASH(k) PARTITIONS 8";

/// Neither table is partitioned by the join's key.
const JOIN: &str = "SELECT MAX(big.k + small.k) FROM big JOIN small ON big.v = small.v";

fn ob4(degree: usize) -> Client {
    let mut client = Client::new(4, 1);
    client.run("SET shoal_model = 'ob4'");
    client.numbers("big", 12_000, "k % 1000", HASHED);
    client.numbers("small", 20, "k", HASHED);
    set_degree(&mut client, degree);
    client
}

fn set_degree(client: &mut Client, degree: usize) {
    client.run(&format!("SET _force_parallel_query_dop = {degree}"));
}

fn trace_of(client: &mut Client, query: &str) -> String {
    client.run(query);
    client.run("SHOW TRACE").join("\n").replace("\\n", "\n")
}

fn export(client: &mut Client, format: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace");
    let target = path.display();
    client.run(&format!(
        "SHOW TRACE FORMAT = {format} INTO OUTFILE '{target}'"
    ));
    std::fs::read_to_string(path).unwrap()
}

fn last_query(client: &mut Client, columns: &str) -> String {
    let query = format!("SELECT {columns} FROM sys.queries WHERE query_id = LAST_QUERY_ID()");
    client.run(&query).concat()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} in:\n{text}");
    }
}

#[test]
fn the_trace_and_sys_say_which_scheduler_ran() {
    let mut client = ob4(1);
    let figures = "scheduler, peak_in_flight > 0, admission_wait_us";
    let text = trace_of(&mut client, JOIN);
    assert_has(
        &text,
        &[
            "the layered scheduler ran",
            "of memory, in slices",
            "QUEUED",
            "so it is not modelled",
        ],
    );
    assert_lacks(&text, &["a higher one saves", "the most overlap"]);
    assert_eq!(last_query(&mut client, figures), "layered|1|0");
    let waits = "SELECT SUM(receive_wait_us + send_wait_us) FROM tasks";
    assert_eq!(client.trace(waits), ["0"]);

    set_degree(&mut client, 4);
    let text = trace_of(&mut client, JOIN);
    assert_has(
        &text,
        &[
            "PX ran each job",
            "of memory, in channels",
            "SEND WAIT",
            "job 1: 4 workers ran",
            "the most overlap",
        ],
    );
    assert_lacks(&text, &["QUEUED", "slice", "a higher one saves"]);
    assert_eq!(last_query(&mut client, figures), "px|1|0");
    let too_long =
        "SELECT COUNT(*) FROM tasks WHERE receive_wait_us + send_wait_us > end_us - start_us + 1";
    assert_eq!(client.trace(too_long), ["0"]);

    client.run("SET shoal_model = 'layered'");
    assert_lacks(&trace_of(&mut client, JOIN), &["Scheduler:", "SEND WAIT"]);
}

#[test]
fn each_px_worker_has_a_lane_in_every_view() {
    let mut client = ob4(8);
    let text = trace_of(&mut client, JOIN);
    let html = export(&mut client, "HTML");
    let labels = client
        .trace("SELECT CONCAT(job_id, '.', task_id, ' @', server) FROM tasks WHERE job_id > 0");
    assert_eq!(labels.len(), 16);
    for label in &labels {
        assert_has(&text, &[&format!("\n{label} ")]);
        assert_has(&html, &[&format!("<b>{label}</b>")]);
    }

    // No two workers or jobs share a thread, since their spans overlap.
    let chrome: Value = serde_json::from_str(&export(&mut client, "JSON")).unwrap();
    let events = chrome["traceEvents"].as_array().unwrap();
    let of_category = |name: &'static str| events.iter().filter(move |event| event["cat"] == name);
    let spans = of_category("task").chain(of_category("job"));
    let threads: BTreeSet<_> = spans.map(|event| event["tid"].as_u64()).collect();
    assert_eq!(threads.len(), 16 + 3);
    assert!(of_category("task").all(|event| event["args"]["send_wait_us"].is_u64()));
    assert_eq!(
        of_category("query").next().unwrap()["args"]["scheduler"],
        "px"
    );
}

#[test]
fn a_join_that_gathers_at_degree_1_is_told_what_parallel_would_do() {
    let mut client = ob4(1);
    let finding = "at degree 1 this join gathers 12000 rows; `parallel(4)` would broadcast 20.";
    assert_has(&trace_of(&mut client, JOIN), &[finding]);

    // The promise is kept.
    let text = trace_of(
        &mut client,
        &JOIN.replace("SELECT", "SELECT /*+ parallel(4) */"),
    );
    assert_lacks(&text, &["at degree 1"]);
    assert_eq!(
        client.trace("SELECT rows_out FROM jobs WHERE job_id = 2"),
        ["20"]
    );

    let by_key = JOIN.replace("small.v", "small.k");
    let finding = "repartitions 12000 rows; `parallel(4)` could broadcast 20.";
    assert_has(&trace_of(&mut client, &by_key), &[finding]);

    // Rows count even if the worker that they were sent to has no use for them.
    let one_row = format!("{by_key} WHERE small.v = 3");
    let finding = "repartitions 12000 rows; `parallel(4)` could broadcast 1.";
    assert_has(&trace_of(&mut client, &one_row), &[finding]);

    // A side whose unmatched rows are kept cannot be copied, and a large one is not worth it.
    for query in [
        JOIN.replace("JOIN", "RIGHT JOIN"),
        JOIN.replace("JOIN small", "JOIN big small"),
    ] {
        assert_lacks(&trace_of(&mut client, &query), &["this join"]);
    }
}

#[test]
fn a_restart_is_one_sentence_and_not_a_retry_of_each_worker() {
    let mut client = ob4(4);
    client.run("SET shoal_task_failure_rate = 0.4");
    let mut traces = (0..40).map(|_| trace_of(&mut client, JOIN));
    let text = traces.find(|text| text.contains("Retries:")).unwrap();
    let lost = client
        .trace("SELECT attempts - 1 FROM tasks WHERE job_id = 0")
        .concat();
    assert_has(&text, &[&format!("faults ended {lost} attempt")]);
    assert_lacks(&text, &["retried on server"]);
}

#[test]
fn skew_and_pruning_look_at_all_of_a_workers_partitions() {
    let mut client = ob4(1);
    let by_v = "PARTITION BY HASH(v) PARTITIONS 8";
    client.numbers("hot", 4000, "IF(k < 3000, 7, k)", by_v);
    let query = "SELECT SUM(k) FROM hot";
    let cause = "hot partition p7 is overfull";
    assert_has(&trace_of(&mut client, query), &[cause]);
    set_degree(&mut client, 8);
    assert_has(
        &trace_of(&mut client, query),
        &["the 2 tasks on server", cause],
    );

    // A small table is one block, which is no skew, and neither is building a shared hash table.
    for query in ["SELECT SUM(v) FROM big", JOIN] {
        assert_lacks(&trace_of(&mut client, query), &["Skew"]);
    }

    set_degree(&mut client, 1);
    client.run("DELETE FROM hot WHERE v % 4 = 1");
    assert_has(&trace_of(&mut client, query), &["hot was empty in p1, p5"]);
}

#[test]
fn px_is_limited_by_partitions_and_not_by_the_clusters_workers() {
    let mut client = ob4(12);
    assert_lacks(
        &trace_of(&mut client, "SELECT SUM(v) FROM big"),
        &["Degree:"],
    );
    let text = trace_of(
        &mut client,
        "SELECT COUNT(*) FROM big a JOIN big b USING (k)",
    );
    assert_has(
        &text,
        &["Degree: 12 exceeds the 8 workers of the widest job"],
    );
}

#[test]
fn a_large_material_is_a_finding() {
    let mut client = ob4(4);
    let query = "SELECT /*+ leading(a b) pq_distribute(b hash hash) */ COUNT(DISTINCT a.k * 12000 + b.k) \
                 FROM big a JOIN big b ON a.v = b.v";
    assert_has(
        &trace_of(&mut client, query),
        &["Large MATERIAL", "gave 144000 rows"],
    );
    assert_lacks(&trace_of(&mut client, JOIN), &["MATERIAL"]);
}

#[test]
fn every_view_shows_a_wait_for_admission() {
    let database = Database::new(4, 1).unwrap();
    let connect = || {
        let mut client = Client(database.session());
        client.run("SET shoal_model = 'ob4', parallel_servers_target = 1");
        set_degree(&mut client, 4);
        client
    };
    let mut client = connect();
    client.numbers("t", 100, "k", HASHED);
    client.run("ALTER SYSTEM DELAY SERVER 1 BY 20000");

    // The query is repeated for as long as it takes to meet a rival's.
    let query = "SELECT SUM(v) FROM t";
    let has_queued = (0..1000).any(|_| {
        let mut rival = connect();
        thread::scope(|scope| {
            scope.spawn(|| [query, query].map(|query| rival.run(query)));
            client.run(query);
            client.run(query);
        });
        last_query(&mut client, "admission_wait_us > 0") == "1"
    });
    assert!(has_queued);

    let text = client.run("SHOW TRACE").join("\n");
    assert_has(&text, &["the statement queued for", "admission |"]);
    assert_has(&export(&mut client, "HTML"), &["<b>admission</b>"]);
    assert_has(&export(&mut client, "JSON"), &["\"name\":\"admission\""]);
}
