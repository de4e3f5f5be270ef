//! Failing tasks, stopped servers, cancelling, and memory that runs short.

use std::thread;
use std::time::Duration;

use shoal::Database;

use crate::support::Client;

const SHUFFLED: &str = "SELECT /*+ leading(a b) pq_distribute(b hash hash) */ COUNT(*), SUM(b.k) FROM t a JOIN t b ON a.k = b.v";
const ANSWER: [&str; 1] = ["4000|7998000"];

fn with_table(database: &Database) -> Client {
    let mut client = Client(database.session());
    client.numbers("t", 4000, "3999 - k", "PARTITION BY HASH(k) PARTITIONS 16");
    client
}

#[test]
fn a_failed_task_is_tried_again_a_bounded_number_of_times() {
    let mut client = with_table(&Database::new(4, 1).unwrap());
    assert_eq!(
        client.run(&format!("SET shoal_task_failure_rate = 0.2; {SHUFFLED}")),
        ANSWER
    );
    assert_eq!(
        client.trace("SELECT MAX(attempts) > 1, MIN(state = 'finished') FROM tasks"),
        ["1|1"]
    );

    let error = client.fails(&format!("SET shoal_task_failure_rate = 1; {SHUFFLED}"));
    assert_eq!(error.code(), 4023);
    assert_eq!(client.trace("SELECT MAX(attempts) FROM tasks"), ["10"]);
}

#[test]
fn a_stopped_servers_leaders_move_and_return() {
    let mut client = with_table(&Database::new(2, 1).unwrap());
    let leaders = "SELECT state, partitions FROM sys.servers";
    assert_eq!(
        client.run(&format!("ALTER SYSTEM STOP SERVER 0; {leaders}")),
        ["stopped|0", "running|16"]
    );
    assert_eq!(client.run(SHUFFLED), ANSWER);
    assert_eq!(client.trace("SELECT DISTINCT server FROM tasks"), ["1"]);
    assert_eq!(client.fails("ALTER SYSTEM STOP SERVER 1").code(), 1210);
    assert_eq!(
        client.run(&format!("ALTER SYSTEM START SERVER 0; {leaders}")),
        ["running|8", "running|8"]
    );
}

#[test]
fn random_rows_that_were_used_are_not_made_again() {
    let database = Database::new(4, 1).unwrap();
    let mut client = with_table(&database);
    let mut operator = Client(database.session());
    let query =
        "WITH w AS (SELECT k, RAND() r FROM t) SELECT COUNT(*) FROM w a JOIN w b USING (k, r)";

    // Server 1 is slow, and is stopped once a task of the reading job has left a slice beside the
    // temp table's. Its own reading tasks then need rows that have been lost.
    operator.run("ALTER SYSTEM DELAY SERVER 1 BY 300000");
    let table_bytes_per_server = 1000 * (4 + 8);
    thread::scope(|scope| {
        scope.spawn(|| {
            let held = "SELECT interm_bytes FROM sys.servers WHERE server = 0";
            while operator.number(held) <= table_bytes_per_server {}
            operator.run("ALTER SYSTEM STOP SERVER 1");
        });
        let error = client.fails(query);
        assert!(error.message().contains("cannot run again"), "{error}");
    });
}

#[test]
fn slices_lost_in_mid_statement_are_made_again() {
    let database = Database::new(4, 1).unwrap();
    let mut client = with_table(&database);
    let mut operator = Client(database.session());

    // Server 3 holds the first job up until server 1 has written slices and been stopped.
    operator.run("ALTER SYSTEM DELAY SERVER 3 BY 300000");
    thread::scope(|scope| {
        scope.spawn(|| {
            while operator.number("SELECT interm_bytes FROM sys.servers WHERE server = 1") == 0 {}
            operator.run("ALTER SYSTEM STOP SERVER 1; ALTER SYSTEM DELAY SERVER 3 BY 0");
        });
        assert_eq!(client.run(SHUFFLED), ANSWER);
    });
    assert_eq!(client.trace("SELECT MAX(attempts) > 1 FROM tasks"), ["1"]);
    assert_eq!(
        client.number("SELECT SUM(interm_bytes) FROM sys.servers"),
        0
    );
}

#[test]
fn a_cancelled_or_timed_out_statement_ends_and_the_next_runs() {
    let mut client = with_table(&Database::new(4, 1).unwrap());
    let endless = "SELECT COUNT(*) FROM t a, t b, t c, t d WHERE a.v + b.v < c.v + d.v";

    // The cancel is repeated, because the first may come before the statement starts.
    let monitor = client.0.monitor();
    thread::scope(|scope| {
        let running = scope.spawn(|| client.fails(endless).code());
        while !running.is_finished() {
            monitor.cancel();
            thread::sleep(Duration::from_millis(20));
        }
        assert_eq!(running.join().unwrap(), 1317);
    });

    let error = client.fails(&format!("SET ob_query_timeout = 30000; {endless}"));
    assert_eq!(error.code(), 4012);
    assert_eq!(
        client.run(&format!("SET ob_query_timeout = DEFAULT; {SHUFFLED}")),
        ANSWER
    );
}

#[test]
fn a_slow_regular_expression_obeys_the_timeout() {
    // Each of the million matches looks ahead to the end of the text.
    let slow = "SELECT LENGTH(REGEXP_REPLACE(REPEAT('a', 1000000), 'a(?=a*$)', 'b'))";
    let error = Client::new(1, 1).fails(&format!("SET ob_query_timeout = 200000; {slow}"));
    assert_eq!(error.code(), 4012);
}

#[test]
fn slices_spill_and_what_cannot_names_its_operator() {
    let mut client = with_table(&Database::new(4, 1).unwrap());
    assert_eq!(
        client.run(&format!(
            "SET shoal_memory_limit = '64K', ob_stmt_parallel_degree = 1; {SHUFFLED}"
        )),
        ANSWER
    );
    assert_eq!(
        client.trace("SELECT SUM(bytes_spilled) > 0 FROM tasks"),
        ["1"]
    );
    let error = client.fails("SELECT REPEAT(k, 100) r FROM t ORDER BY r");
    assert!(
        error.code() == 4013
            && error.message().contains("65536")
            && error.message().contains("SORT"),
        "{error}"
    );
}
