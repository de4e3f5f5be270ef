//! EXPLAIN and the views of real runs. Times differ from run to run, so these look at everything else.

use itertools::Itertools;
use serde_json::Value;

use crate::queries::queries;
use crate::support::Client;

/// A client of four servers, where `n` has the numbers below 4,000 in its column `i`.
fn after(script: &str) -> Client {
    let mut client = Client::new(4, 1);
    let numbers = (0..4000).map(|i| format!("({i})")).join(",");
    client.run(&format!(
        "CREATE TABLE n (i INT); INSERT INTO n VALUES {numbers}; {script}"
    ));
    client
}

fn shop(dump: &str) -> Client {
    let mut client = Client::new(4, 1);
    client.run(&std::fs::read_to_string(format!("testdata/shop/{dump}.dump.sql")).unwrap());
    client
}

/// One of the shop's reports, counted from 1.
fn report(number: usize) -> String {
    let workload = std::fs::read("testdata/shop/workload.sql").unwrap();
    shoal::Script::new(&workload[..])
        .nth(number - 1)
        .unwrap()
        .unwrap()
        .text
}

fn text(client: &mut Client, sql: &str) -> String {
    client.run(sql).join("\n")
}

/// One section of the query's trace; empty if it has none.
fn section(client: &mut Client, query: &str, heading: &str) -> String {
    client.run(query);
    let trace = text(client, "SHOW TRACE");
    let heading = format!("{heading}:\n");
    trace
        .split("\n\n")
        .find_map(|section| section.strip_prefix(&heading))
        .unwrap_or("")
        .into()
}

const EVEN: &str =
    "CREATE TABLE t PARTITION BY HASH(i) PARTITIONS 8 AS SELECT i, IF(i < 2000, 7, i) k FROM n";

#[test]
fn skew_is_blamed_on_a_key_value_or_an_open_range() {
    let mut client = after(
        "CREATE TABLE h PARTITION BY HASH(k) PARTITIONS 8 AS SELECT i, IF(i < 2000, 7, i) k FROM n;
         CREATE TABLE r PARTITION BY RANGE(i) (PARTITION a VALUES LESS THAN (500),
           PARTITION b VALUES LESS THAN (1000), PARTITION pmax VALUES LESS THAN MAXVALUE) AS SELECT i FROM n",
    );
    assert_eq!(
        section(&mut client, "SELECT SUM(i) FROM h", "Findings"),
        "- Skew: in job 1, task 7 read 56% of the rows of 8 tasks: \
         h partition p7 is overfull, with 56% of the table's rows (89% of them have k = 7)."
    );
    for query in [
        "SELECT SUM(i) FROM r",
        "SELECT SUM(i) FROM r WHERE i > 2000",
    ] {
        let findings = section(&mut client, query, "Findings");
        assert!(
            findings.contains("pmax is overfull, with 75% of the table's rows (its range is open"),
            "{findings}"
        );
    }
}

#[test]
fn a_shuffle_is_skewed_only_by_an_uneven_key() {
    let mut client = after(EVEN);
    let join = |key| {
        format!(
            "SELECT /*+ leading(a b) pq_distribute(b HASH HASH) */ COUNT(*) FROM t a JOIN t b ON a.i + 0 = b.{key}"
        )
    };
    let findings = section(&mut client, &join("k"), "Findings");
    assert!(
        findings.contains("b.k = 7, and go to one slice"),
        "{findings}"
    );
    for query in [
        &join("i"),
        "SELECT k, COUNT(*) FROM t GROUP BY k",
        "SELECT * FROM t WHERE i = 5",
        "SELECT * FROM t LIMIT 1",
    ] {
        assert_eq!(section(&mut client, query, "Findings"), "", "{query}");
    }
}

#[test]
fn estimates_broadcasts_and_degrees_are_found() {
    let mut client = after(&format!(
        "{EVEN}; CREATE TABLE wide PARTITION BY HASH(i) PARTITIONS 2 AS SELECT i, REPEAT('x', 200) pad FROM n;
         CREATE TABLE hot AS SELECT i, IF(i < 300, 0, i) k FROM n"
    ));
    for (query, finding) in [
        (
            "SELECT COUNT(*) FROM hot a JOIN hot b USING (k)",
            "(HASH JOIN) gave 93700 rows where",
        ),
        (
            "SELECT /*+ leading(w t) pq_distribute(t BROADCAST NONE) */ MAX(pad) FROM wide w JOIN t ON w.i = t.k",
            "copied 4000 rows to every server",
        ),
        (
            "SELECT /*+ parallel(3) */ SUM(i) FROM wide",
            "Degree: 3 exceeds the 2 tasks of the widest job, so fewer than 3 tasks ever run at once.",
        ),
        (
            "SELECT /*+ parallel(8) */ SUM(i) FROM t",
            "Degree: 8 exceeds the cluster's 4 workers, so fewer than 8 tasks",
        ),
    ] {
        let findings = section(&mut client, query, "Findings");
        assert!(findings.contains(finding), "{query}: {findings}");
    }
}

#[test]
fn pruned_tasks_name_their_empty_inputs() {
    let mut client = after(
        "CREATE TABLE a PARTITION BY HASH(i) PARTITIONS 4 AS SELECT i FROM n WHERE i IN (0, 3);
         CREATE TABLE b PARTITION BY HASH(i) PARTITIONS 4 AS SELECT i, i DIV 4 * 2 k FROM n WHERE i < 8",
    );
    let query =
        "SELECT /*+ leading(b a) pq_distribute(a PARTITION NONE) */ * FROM a JOIN b ON a.i = b.k";
    assert_eq!(
        section(&mut client, query, "Pruned tasks"),
        "- job 1, task 1: the input from job 2 was empty; a was empty in p1\n\
         - job 1, task 2: a was empty in p2\n\
         - job 1, task 3: the input from job 2 was empty"
    );
}

#[test]
fn each_retry_is_listed_and_drawn() {
    let mut client = after(&format!("{EVEN}; SET shoal_task_failure_rate = 0.4"));
    let listed = section(&mut client, "SELECT SUM(i) FROM t", "Retries")
        .lines()
        .count();
    let retried = text(
        &mut client,
        "SELECT SUM(attempts - 1) FROM sys.tasks WHERE query_id = LAST_QUERY_ID()",
    );
    assert!(
        listed > 0 && listed.to_string() == retried,
        "{listed} of {retried}"
    );
    assert!(
        text(&mut client, "SHOW TRACE")
            .lines()
            .any(|line| line.starts_with("server") && line.contains('x'))
    );
}

#[test]
fn a_query_with_nothing_in_parallel_has_a_brief_trace() {
    let mut client = after(EVEN);
    client.run("SELECT k FROM t WHERE i = 2501");
    let trace = client.run("SHOW TRACE");

    assert_eq!(trace.len(), 3, "{trace:?}");
    assert!(trace[0].ends_with("1 row, 8 B across servers, degree 4"));
    assert!(trace[1].starts_with("- Job 1 ran one task for "));
    assert!(
        trace[1]
            .ends_with("on server 1. It read 500 rows from tp5 and gave 1. Static pruning ruled out 7 partitions."),
        "{trace:?}"
    );
    assert!(trace[2].ends_with("It read 1 row from s00 (8 B remote) and gave 1."));

    // A second partition gives the job two tasks to compare.
    let two_partitions = "SELECT k FROM t WHERE i IN (2501, 2502)";
    assert_ne!(section(&mut client, two_partitions, "Timeline"), "");
}

#[test]
fn a_thousand_tasks_fit_on_a_screen() {
    let mut client =
        after("CREATE TABLE t PARTITION BY HASH(i) PARTITIONS 1000 AS SELECT i FROM n");
    let timeline = section(&mut client, "SELECT SUM(i) FROM t", "Timeline");
    assert_eq!(
        timeline
            .lines()
            .filter(|line| line.starts_with("server "))
            .count(),
        4
    );
    assert!(timeline.lines().all(|line| line.len() <= 80), "{timeline}");
    let trace = text(&mut client, "SHOW TRACE");
    assert!(
        trace.lines().count() < 70 && trace.lines().all(|line| line.len() <= 125),
        "{trace}"
    );
    assert!(trace.contains("of 1001 tasks") && trace.contains("FROM sys.tasks"));
}

/// The sum of a matrix's cells: those in parentheses, and the others.
fn shown_bytes(matrix: &str) -> [f64; 2] {
    let mut sums = [0.0; 2];
    for cell in matrix.split('|').map(str::trim) {
        let Some((count, unit)) = cell.trim_matches(['(', ')']).split_once(' ') else {
            continue;
        };
        if let (Ok(count), Some(power)) = (
            count.parse::<f64>(),
            ["B", "kB", "MB"].iter().position(|&own| own == unit),
        ) {
            sums[usize::from(!cell.starts_with('('))] += count * 1000_f64.powi(power as i32);
        }
    }
    sums
}

fn json(client: &mut Client, sql: &str) -> Value {
    serde_json::from_str(&text(client, sql).replace(r"\\", r"\")).unwrap()
}

/// Runs a query, and follows its bytes from the slices to the tasks, the exchanges and the matrix.
fn check_bytes(client: &mut Client, query: &str) {
    let plan = json(client, &format!("EXPLAIN ANALYZE FORMAT = JSON {query}"));
    let operators = plan["operators"].as_array().unwrap();
    let sum = |client: &mut Client, of: &str| client.trace(of)[0].parse::<u64>().unwrap_or(0);
    let mut read = [0; 2];
    for (exchange_in, out) in operators
        .iter()
        .tuple_windows()
        .filter(|(above, below)| below["parent"] == above["id"] && below["job"] != above["job"])
    {
        let [local, remote] = ["bytes_local", "bytes_remote"]
            .map(|name| exchange_in["actual"][name].as_u64().unwrap());
        let written = sum(
            client,
            &format!(
                "SELECT SUM(bytes_written) FROM tasks WHERE job_id = {}",
                out["job"]
            ),
        );
        let copies = if out["operator"].as_str().unwrap().contains("BROADCAST") {
            let job = &exchange_in["job"];
            let servers = format!("SELECT COUNT(DISTINCT server) FROM tasks WHERE job_id = {job}");
            sum(client, &servers)
        } else {
            1
        };
        // A root job with nothing to join to ends without pulling its other input.
        if exchange_in["job"] != 0 || local + remote > 0 {
            assert_eq!(
                local + remote,
                written * copies,
                "operator {} of {query}",
                out["id"]
            );
        }
        read = [read[0] + local, read[1] + remote];
    }

    // Runtime filters and calls cross between servers too, though through no exchange.
    for operator in operators {
        read[1] += operator["actual"]["bytes_of_calls"].as_u64().unwrap_or(0);
    }
    read[1] += sum(client, "SELECT SUM(bytes_filters) FROM tasks");

    // A brief trace has no matrix.
    let trace = text(client, "SHOW TRACE");
    let matrix = trace
        .split("\n\n")
        .find(|part| part.starts_with("Traffic:"));
    assert!(matrix.is_some() || !trace.contains("Tasks:"), "{trace}");
    for (at, (column, test)) in [("bytes_local", "="), ("bytes_remote", "<>")]
        .into_iter()
        .enumerate()
    {
        let flows = format!(
            "SELECT SUM(bytes) FROM sys.traffic WHERE query_id = LAST_QUERY_ID() AND from_server {test} to_server"
        );
        let sums = [
            sum(client, &format!("SELECT SUM({column}) FROM tasks")),
            sum(client, &flows),
        ];
        assert_eq!(sums, [read[at]; 2], "{column} of {query}");

        // Each of the 16 cells is rounded to 0.1 kB.
        if let Some(shown) = matrix.map(shown_bytes) {
            let tolerance = (0.05 * read[at] as f64).min(16.0 * 50.0);
            assert!(
                (shown[at] - read[at] as f64).abs() <= tolerance,
                "{shown:?}, {read:?}: {query}"
            );
        }
    }
}

#[test]
fn bytes_written_read_and_shown_agree() {
    let mut client = shop("mysql");
    // A pruned task leaves its slices unread.
    client.run("SET shoal_dynamic_pruning = 0");
    for number in 1..=15 {
        check_bytes(&mut client, &report(number));
    }
}

#[test]
fn the_shop_is_told_of_its_skew_and_why_its_data_moves() {
    let mut client = shop("mysql");
    let findings = section(&mut client, &report(14), "Findings");
    assert!(
        findings.contains("merchant_id = 7")
            && findings.contains("orders partition pmax is overfull"),
        "{findings}"
    );
    let plan = text(&mut client, &format!("EXPLAIN {}", report(5)));
    assert!(
        plan.contains("the join is not on order_items' partition key, merchant_id"),
        "{plan}"
    );
}

#[test]
fn evenly_spread_data_has_no_skew() {
    let mut client = Client::new(4, 1);
    client.run("CALL dbgen(0.005)");
    for query in queries() {
        let findings = section(&mut client, &query, "Findings");
        assert!(!findings.contains("Skew"), "{query}: {findings}");
    }
}

#[test]
fn each_style_of_explain_shows_the_same_plan() {
    let mut client = after(EVEN);
    let query = "SELECT /*+ use_hash(z) */ k FROM t WHERE i IN (1, 2, 9)";
    let styles = ["BASIC", "EXTENDED", "FORMAT = JSON"]
        .map(|style| text(&mut client, &format!("EXPLAIN {style} {query}")));
    insta::assert_snapshot!("explain_styles", styles.join("\n\n"));
    let analyzed = client.run(&format!("EXPLAIN ANALYZE {query}"));
    let cells = |row: usize, columns: &[usize]| {
        columns
            .iter()
            .map(|&at| analyzed[row].split('|').nth(at).unwrap().trim())
            .join("|")
    };
    assert_eq!(
        [1, 3].map(|row| cells(row, &[2, 6, 9, 10])),
        ["OPERATOR|ROWS|LOCAL|REMOTE", "EXCHANGE IN DISTR|3|0 B|24 B"]
    );
}

#[test]
fn runtime_filters_say_what_they_dropped() {
    let mut client = after(&format!(
        "{EVEN}; CREATE TABLE few AS SELECT i FROM n WHERE i IN (3000, 3500)"
    ));
    let notes = section(
        &mut client,
        "SELECT COUNT(*) FROM few JOIN t ON few.i = t.k",
        "Runtime filters",
    );
    assert!(
        notes.contains("read 4000 rows of t, and RF0 dropped 3998"),
        "{notes}"
    );
}

#[test]
fn exports_keep_names_as_text_and_never_overwrite() {
    let mut client =
        after("CREATE TABLE `<b \"x>` PARTITION BY HASH(i) PARTITIONS 4 AS SELECT i FROM n");
    client.run("SELECT MAX(i) FROM `<b \"x>` WHERE CONCAT(i, '') <> '</pre><script>\\\\'");
    let page = text(&mut client, "SHOW TRACE FORMAT = HTML");
    assert!(
        page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("\"x"),
        "{page}"
    );

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("trace.json");
    let export = format!("SHOW TRACE FORMAT = JSON INTO OUTFILE '{}'", path.display());
    client.run(&export);
    assert_eq!(client.fails(&export).code(), 1086);
    let json: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let tasks = json["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["cat"] == "task");
    assert_eq!(
        tasks
            .map(|event| event["args"]["rows_in"].as_u64().unwrap())
            .collect_vec(),
        [1000; 4]
    );
}
