//! Transactions that run at once: their locks, their waits and what they see of each other.
//!
//! No assertion depends on how fast anything is. A statement that has to wait is given a moment in
//! which to end wrongly, and a test that would hang fails at the sessions' query timeout instead.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use shoal::{Database, Model};

use crate::support::Client;

const DUPLICATE_KEY: u16 = 1062;
const NO_SUCH_TABLE: u16 = 1146;
const LOCK_WAIT_TIMEOUT: u16 = 1205;
const DEADLOCK: u16 = 1213;
const INTERRUPTED: u16 = 1317;
const HAS_CHILDREN: u16 = 1451;
const NO_PARENT: u16 = 1452;

const MOMENT: Duration = Duration::from_millis(30);
const ALL_ROWS: &str = "SELECT k, v FROM t ORDER BY k";

/// The rows of a script's results, or the code of its error.
type Answer = Result<Vec<String>, u16>;

fn answer(client: &mut Client, script: &str) -> Answer {
    let rows = client.try_run(script).map_err(|error| error.code())?;
    Ok(rows
        .into_iter()
        .flatten()
        .map(|row| row.join("|"))
        .collect())
}

fn connect(database: &Database) -> Client {
    let mut client = Client(database.session());
    client.run("SET ob_query_timeout = 60000000");
    client
}

/// Opens a session whose statements fail instead of waiting for a lock.
fn impatient(database: &Database) -> Client {
    let mut client = connect(database);
    client.run("SET ob_trx_lock_timeout = 1");
    client
}

/// Opens a session, and runs `script` in a transaction that it leaves open.
#[track_caller]
fn begin(database: &Database, script: &str) -> Client {
    let mut client = connect(database);
    client.run(&format!("BEGIN; {script}"));
    client
}

/// Makes a table `t` with the rows (1, 10) to (4, 40).
fn with_keys(keys: &str) -> Database {
    let database = Database::new(2, 1).unwrap();
    connect(&database).run(&format!(
        "CREATE TABLE t (k INT, v INT {keys}) PARTITION BY HASH(k) PARTITIONS 2;
         INSERT INTO t VALUES (1, 10), (2, 20), (3, 30), (4, 40)"
    ));
    database
}

fn with_primary_key() -> Database {
    with_keys(", PRIMARY KEY (k)")
}

fn with_and_without_keys() -> [Database; 3] {
    let indexed = with_keys(", PRIMARY KEY (k), KEY (v) GLOBAL, KEY (v, k) LOCAL");
    [with_primary_key(), indexed, with_keys("")]
}

/// Lists the keys of the rows of `t` that any transaction has locked.
fn locked(database: &Database) -> Vec<String> {
    let mut client = connect(database);
    let mut keys = client.run("SELECT k FROM t ORDER BY k");
    keys.retain(|k| {
        let probe = format!("SELECT k FROM t WHERE k = {k} FOR UPDATE NOWAIT");
        answer(&mut client, &probe) == Err(LOCK_WAIT_TIMEOUT)
    });
    keys
}

/// A script that runs on a thread of its own.
struct Background(JoinHandle<Answer>);

impl Background {
    fn start(mut client: Client, script: &str) -> Self {
        let script = script.to_string();
        Self(thread::spawn(move || answer(&mut client, &script)))
    }

    /// Starts a script that cannot end until some lock is released.
    #[track_caller]
    fn blocked(database: &Database, script: &str) -> Self {
        let started = Self::start(connect(database), script);
        thread::sleep(MOMENT);
        assert!(!started.0.is_finished(), "it did not wait: {script}");
        started
    }

    fn finish(self) -> Answer {
        self.0.join().unwrap()
    }
}

#[test]
fn an_idle_transaction_holds_up_neither_readers_nor_writers_of_other_rows() {
    for database in with_and_without_keys() {
        let mut idle = begin(
            &database,
            "UPDATE t SET v = 11 WHERE k = 1; INSERT INTO t VALUES (5, 50)",
        );
        let mut other = impatient(&database);
        other.run("UPDATE t SET v = 31 WHERE k = 3; INSERT INTO t VALUES (7, 70); DELETE FROM t WHERE k = 2");
        assert_eq!(other.run(ALL_ROWS), ["1|10", "3|31", "4|40", "7|70"]);

        idle.run("COMMIT");
        assert_eq!(
            other.run(ALL_ROWS),
            ["1|11", "3|31", "4|40", "5|50", "7|70"]
        );
    }
}

#[test]
fn a_second_writer_of_a_row_waits_and_then_sees_what_was_committed() {
    let increment = "UPDATE t SET v = v + 1 WHERE k = 1";
    let cases = [
        (
            "UPDATE t SET v = 100 WHERE k = 1",
            increment,
            "COMMIT",
            "1|101",
        ),
        (
            "UPDATE t SET v = 100 WHERE k = 1",
            increment,
            "ROLLBACK",
            "1|11",
        ),
        ("DELETE FROM t WHERE k = 1", increment, "COMMIT", ""),
        (
            "UPDATE t SET k = 0 WHERE k = 1",
            increment,
            "COMMIT",
            "0|10",
        ),
        (increment, "DELETE FROM t WHERE v = 10", "COMMIT", "1|11"),
        (increment, "DELETE FROM t WHERE k = 1", "COMMIT", ""),
        (
            "UPDATE t SET v = v WHERE k = 1",
            increment,
            "COMMIT",
            "1|11",
        ),
        (
            "SELECT v FROM t WHERE k = 1 FOR UPDATE",
            increment,
            "COMMIT",
            "1|11",
        ),
    ];
    for (first, second, end, expected) in cases {
        for database in with_and_without_keys() {
            let mut holder = begin(&database, first);
            let waiter = Background::blocked(&database, second);
            holder.run(end);
            waiter.finish().unwrap();
            let found = holder.run("SELECT k, v FROM t WHERE k < 2").concat();
            assert_eq!(found, expected, "{first}; {second}; {end}");
        }
    }
}

#[test]
fn a_second_insert_of_a_key_waits_for_the_first_to_end() {
    let cases = [
        (", PRIMARY KEY (k)", "(5, 51)"),
        (", UNIQUE (k, v) LOCAL", "(5, 50)"),
        (", UNIQUE (v) GLOBAL", "(6, 50)"),
        (", PRIMARY KEY (k), UNIQUE (v) GLOBAL", "(6, 50)"),
    ];
    for (keys, row) in cases {
        for (end, expected) in [("COMMIT", Err(DUPLICATE_KEY)), ("ROLLBACK", Ok(vec![]))] {
            let database = with_keys(keys);
            let mut first = begin(&database, "INSERT INTO t VALUES (5, 50)");
            let second = Background::blocked(&database, &format!("INSERT INTO t VALUES {row}"));
            first.run(end);
            assert_eq!(second.finish(), expected, "{keys}: {end}");
            assert_eq!(first.number("SELECT COUNT(*) FROM t"), 5);
        }
    }
}

#[test]
fn an_insert_of_a_key_that_is_being_given_up_waits_too() {
    let cases = [
        ("DELETE FROM t WHERE k = 1", "(1, 11)"),
        ("DELETE FROM t WHERE k = 1", "(6, 10)"),
        ("UPDATE t SET v = 11 WHERE k = 1", "(6, 10)"),
        ("UPDATE t SET k = 8 WHERE k = 1", "(1, 11)"),
    ];
    for (change, row) in cases {
        for (end, expected) in [("COMMIT", Ok(vec![])), ("ROLLBACK", Err(DUPLICATE_KEY))] {
            let database = with_keys(", PRIMARY KEY (k), UNIQUE (v) GLOBAL");
            let mut first = begin(&database, change);
            let second = Background::blocked(&database, &format!("INSERT INTO t VALUES {row}"));
            first.run(end);
            assert_eq!(second.finish(), expected, "{change}; {row}; {end}");
        }
    }
}

#[test]
fn an_upsert_acts_on_the_row_that_it_waited_for() {
    let cases = [
        (
            "INSERT INTO t VALUES (5, 1) ON DUPLICATE KEY UPDATE v = v + 1",
            "51",
        ),
        ("REPLACE INTO t VALUES (5, 1)", "1"),
        ("INSERT IGNORE INTO t VALUES (5, 1)", "50"),
    ];
    for (upsert, expected) in cases {
        let database = with_primary_key();
        let mut first = begin(&database, "INSERT INTO t VALUES (5, 50)");
        let second = Background::blocked(&database, upsert);
        first.run("COMMIT");
        second.finish().unwrap();
        assert_eq!(first.run("SELECT v FROM t WHERE k = 5"), [expected]);
    }
}

#[test]
fn keys_that_compare_equal_share_a_lock_and_nulls_do_not() {
    let database = Database::new(2, 1).unwrap();
    connect(&database)
        .run("CREATE TABLE s (name VARCHAR(9) UNIQUE, tag VARCHAR(9), UNIQUE (tag(2)))");
    let _first = begin(
        &database,
        "INSERT INTO s VALUES ('ann', NULL), (NULL, 'abc')",
    );
    let mut second = impatient(&database);
    second.run("INSERT INTO s VALUES (NULL, NULL)");
    for row in ["('ANN ', NULL)", "(NULL, 'ABX')"] {
        let error = second.fails(&format!("INSERT INTO s VALUES {row}"));
        assert_eq!(error.code(), LOCK_WAIT_TIMEOUT);
    }
}

#[test]
fn a_child_and_the_removal_of_its_parent_wait_for_each_other() {
    let add_child = "INSERT INTO child VALUES (1)";
    let remove_parent = "DELETE FROM t WHERE k = 1";
    let cases = [
        ("", add_child, remove_parent, Err(HAS_CHILDREN), 1),
        ("", remove_parent, add_child, Err(NO_PARENT), 0),
        ("ON DELETE CASCADE", add_child, remove_parent, Ok(vec![]), 0),
    ];
    for (action, first, second, expected, children) in cases {
        let database = with_primary_key();
        connect(&database).run(&format!(
            "CREATE TABLE child (k INT, FOREIGN KEY (k) REFERENCES t (k) {action})"
        ));
        let mut holder = begin(&database, first);
        let waiter = Background::blocked(&database, second);
        holder.run("COMMIT");
        assert_eq!(waiter.finish(), expected, "{first}; {second}");
        assert_eq!(holder.number("SELECT COUNT(*) FROM child"), children);
    }
}

#[test]
fn for_update_locks_the_rows_that_it_returns() {
    for database in with_and_without_keys() {
        let mut holder = begin(
            &database,
            "SELECT k FROM t WHERE v > 10 ORDER BY k LIMIT 2 FOR UPDATE",
        );
        assert_eq!(locked(&database), ["2", "3"]);

        let mut other = connect(&database);
        for option in ["NOWAIT", "NO_WAIT", "WAIT 0", "WAIT 0.001"] {
            let query = format!("SELECT k FROM t FOR UPDATE {option}");
            assert_eq!(answer(&mut other, &query), Err(LOCK_WAIT_TIMEOUT));
        }

        // WAIT overrides the session's limit, and each row comes once although the query restarts.
        let waiter = Background::blocked(
            &database,
            "SET ob_trx_lock_timeout = 1; SELECT v FROM t WHERE k < 3 ORDER BY k FOR UPDATE WAIT 1e30",
        );
        holder.run("UPDATE t SET v = 21 WHERE k = 2; COMMIT");
        assert_eq!(waiter.finish().unwrap(), ["10", "21"]);
        assert!(locked(&database).is_empty());
    }
}

#[test]
fn wait_takes_one_number_wherever_a_query_can_stand() {
    let mut client = connect(&with_primary_key());
    client.run("SELECT * FROM (SELECT k AS wait FROM t FOR UPDATE WAIT 1) d");
    client.run("INSERT INTO t SELECT k + 4, v FROM t FOR UPDATE WAIT .5");
    for option in [
        "WAIT",
        "WAIT -1",
        "WAIT '1'",
        "WAIT 1 NOWAIT",
        "WAIT 1 WAIT 1",
    ] {
        let error = client.fails(&format!("SELECT * FROM t FOR UPDATE {option}"));
        assert_eq!(error.code(), 1064, "{option}");
    }
}

#[test]
fn skip_locked_passes_over_rows_before_the_limit_counts_them() {
    let take_two = "SELECT k FROM t ORDER BY k LIMIT 2 FOR UPDATE SKIP LOCKED";
    for database in with_and_without_keys() {
        let _writer = begin(&database, "UPDATE t SET v = 0 WHERE k = 2");
        let mut first = begin(&database, "");
        let mut second = begin(&database, "");
        assert_eq!(first.run(take_two), ["1", "3"]);
        assert_eq!(second.run(take_two), ["4"]);
        assert_eq!(first.run(take_two), ["1", "3"]);
        assert!(connect(&database).run(take_two).is_empty());
    }
}

#[test]
fn workers_that_skip_locked_rows_take_each_job_once() {
    let database = Database::new(2, 1).unwrap();
    connect(&database).numbers("t", 40, "0", "PARTITION BY HASH(k) PARTITIONS 3");
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut worker = connect(&database);
                let take =
                    "BEGIN; SELECT k FROM t WHERE v = 0 ORDER BY k LIMIT 1 FOR UPDATE SKIP LOCKED";
                while let Some(k) = worker.run(take).pop() {
                    worker.run(&format!("UPDATE t SET v = v + 1 WHERE k = {k}; COMMIT"));
                }
            });
        }
    });
    assert_eq!(connect(&database).run("SELECT DISTINCT v FROM t"), ["1"]);
}

#[test]
fn a_failed_statement_gives_up_only_its_own_locks() {
    let database = with_primary_key();
    let mut holder = begin(&database, "UPDATE t SET v = 0 WHERE k = 4");
    let mut client = impatient(&database);
    client.run("BEGIN; UPDATE t SET v = 11 WHERE k = 1");
    assert_eq!(
        answer(&mut client, "UPDATE t SET v = -v"),
        Err(LOCK_WAIT_TIMEOUT)
    );
    assert_eq!(locked(&database), ["1", "4"]);

    holder.run("ROLLBACK");
    assert_eq!(
        answer(&mut client, "UPDATE t SET k = 3 WHERE k < 3"),
        Err(DUPLICATE_KEY)
    );
    assert_eq!(locked(&database), ["1"]);
    client.run("COMMIT");
    assert_eq!(holder.run(ALL_ROWS), ["1|11", "2|20", "3|30", "4|40"]);
}

#[test]
fn a_statement_that_restarts_keeps_no_lock_on_a_row_that_it_no_longer_wants() {
    for statement in [
        "UPDATE t SET v = 0 WHERE v = 10",
        "SELECT k FROM t WHERE v = 10 FOR UPDATE",
    ] {
        let database = with_primary_key();
        let mut holder = begin(&database, "UPDATE t SET v = 11 WHERE k = 1");
        let mut waiter = begin(&database, "");
        thread::scope(|scope| {
            scope.spawn(|| waiter.run(statement));
            thread::sleep(MOMENT);
            holder.run("COMMIT");
        });
        assert!(locked(&database).is_empty(), "{statement}");
    }
}

#[test]
fn a_deadlock_rolls_one_transaction_back() {
    let database = with_primary_key();
    let mut clients =
        [1, 2, 3].map(|k| begin(&database, &format!("UPDATE t SET v = v + 1 WHERE k = {k}")));

    // Each wants the next one's row. The victim's COMMIT finds nothing to commit.
    let failures: Vec<Option<u16>> = thread::scope(|scope| {
        let mut threads = Vec::new();
        for (client, k) in clients.iter_mut().zip([2, 3, 1]) {
            threads.push(scope.spawn(move || {
                let result = answer(client, &format!("UPDATE t SET v = v + 1 WHERE k = {k}"));
                client.run("COMMIT");
                result.err()
            }));
        }
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    assert_eq!(Vec::from_iter(failures.into_iter().flatten()), [DEADLOCK]);
    assert_eq!(clients[0].number("SELECT SUM(v) FROM t"), 104);
}

#[test]
fn nowait_is_never_a_deadlocks_victim() {
    let database = with_primary_key();
    let mut first = begin(&database, "UPDATE t SET v = 7 WHERE k = 1");
    let second = Background::blocked(
        &database,
        "BEGIN; UPDATE t SET v = 8 WHERE k = 2; UPDATE t SET v = v + 1 WHERE k = 1; COMMIT",
    );
    let refusal = first.fails("SELECT * FROM t WHERE k = 2 FOR UPDATE NOWAIT");
    assert_eq!(refusal.code(), 1205);

    // This also keeps the other waiting for so long that it loses track of the commits.
    thread::sleep(Duration::from_millis(1100));
    first.run("COMMIT");
    second.finish().unwrap();
    assert_eq!(first.number("SELECT v FROM t WHERE k = 1"), 8);
}

#[test]
fn analyze_does_not_wait_for_a_writer() {
    let database = with_primary_key();
    let mut writer = begin(&database, "UPDATE t SET v = 7 WHERE k = 1");
    impatient(&database).run("ANALYZE TABLE t");
    writer.run("COMMIT");
    assert_eq!(writer.number("SELECT v FROM t WHERE k = 1"), 7);
}

#[test]
fn a_statement_that_restarts_does_not_deadlock_by_the_locks_of_its_last_attempt() {
    let database = with_primary_key();
    let mut client = connect(&database);
    client.run("UPDATE t SET v = k MOD 2");

    // A row's v says whether the statements match it, and they keep changing that.
    thread::scope(|scope| {
        for thread in 0..6 {
            let database = &database;
            scope.spawn(move || {
                let mut client = connect(database);
                for _ in 0..40 {
                    client.run(&format!(
                        "UPDATE t SET v = v + k WHERE v MOD 3 = {}",
                        thread % 3
                    ));
                }
            });
        }
    });
}

#[test]
fn rolling_back_to_a_savepoint_releases_the_later_locks() {
    for database in with_and_without_keys() {
        let mut client = begin(
            &database,
            "UPDATE t SET v = 11 WHERE k = 1; SAVEPOINT a; UPDATE t SET v = 0 WHERE k < 3;
             SAVEPOINT b; SELECT k FROM t WHERE k = 3 FOR UPDATE",
        );
        assert_eq!(locked(&database), ["1", "2", "3"]);
        client.run("ROLLBACK TO b");
        assert_eq!(locked(&database), ["1", "2"]);

        let waiter = Background::blocked(&database, "UPDATE t SET v = v + 2 WHERE k = 2");
        client.run("ROLLBACK TO a");
        waiter.finish().unwrap();
        assert_eq!(locked(&database), ["1"]);
        client.run("ROLLBACK TO a; COMMIT");
        assert_eq!(client.run(ALL_ROWS), ["1|11", "2|22", "3|30", "4|40"]);
    }
}

#[test]
fn a_session_that_ends_releases_its_locks() {
    let database = with_primary_key();
    let holder = begin(&database, "DELETE FROM t");
    let waiter = Background::blocked(&database, "UPDATE t SET v = v + 1; SELECT SUM(v) FROM t");
    drop(holder);
    assert_eq!(waiter.finish().unwrap(), ["104"]);
}

#[test]
fn cancelling_ends_a_wait() {
    let database = with_primary_key();
    let _holder = begin(&database, "DELETE FROM t WHERE k = 1");
    for statement in [
        "UPDATE t SET v = 0",
        "SELECT * FROM t FOR UPDATE",
        "DROP TABLE t",
    ] {
        let client = connect(&database);
        let monitor = client.0.monitor();
        let waiter = Background::start(client, statement);
        while !waiter.0.is_finished() {
            thread::sleep(MOMENT);
            monitor.cancel();
        }
        assert_eq!(waiter.finish(), Err(INTERRUPTED));
        assert_eq!(locked(&database), ["1"]);
    }
}

#[test]
fn a_definition_waits_only_for_the_writers_of_its_table() {
    let database = with_primary_key();
    let mut other = impatient(&database);
    other.run("CREATE TABLE u (k INT)");
    let mut writer = begin(&database, "INSERT INTO t VALUES (5, 50)");
    other.run("ALTER TABLE u ADD v INT; CREATE TABLE w (k INT)");
    for definition in [
        "DROP TABLE t",
        "TRUNCATE t",
        "RENAME TABLE t TO x",
        "DROP DATABASE test",
    ] {
        assert_eq!(answer(&mut other, definition), Err(LOCK_WAIT_TIMEOUT));
    }
    assert_eq!(other.0.database(), Some("test"));

    // What is committed while it waits is kept, in its table and in others.
    let definition = Background::blocked(&database, "CREATE UNIQUE INDEX by_v ON t (v) GLOBAL");
    other.run("INSERT INTO u VALUES (1, 1); DROP TABLE w");
    writer.run("COMMIT");
    definition.finish().unwrap();
    assert_eq!(other.run("SELECT * FROM u"), ["1|1"]);
    assert_eq!(answer(&mut other, "SELECT * FROM w"), Err(NO_SUCH_TABLE));
    assert_eq!(
        answer(&mut other, "INSERT INTO t VALUES (6, 50)"),
        Err(DUPLICATE_KEY)
    );

    // A commit to another table survives a definition that does not have to start again.
    writer.run("BEGIN; DELETE FROM t");
    let definition = Background::blocked(&database, "ALTER TABLE t ADD w INT");
    other.run("INSERT INTO u VALUES (2, 2)");
    writer.run("ROLLBACK");
    definition.finish().unwrap();
    assert_eq!(other.number("SELECT COUNT(*) FROM u"), 2);
}

#[test]
fn a_write_that_waited_behind_a_definition_uses_the_new_table() {
    let database = with_primary_key();
    let mut holder = begin(&database, "UPDATE t SET v = 11 WHERE k = 1");
    let definition = Background::blocked(&database, "ALTER TABLE t ADD w INT DEFAULT 7 FIRST");
    let write = Background::blocked(&database, "UPDATE t SET v = v + 1 WHERE k = 1");
    holder.run("COMMIT");
    definition.finish().unwrap();
    write.finish().unwrap();
    assert_eq!(holder.run("SELECT * FROM t WHERE k = 1"), ["7|1|12"]);
}

#[test]
fn a_write_that_changes_no_row_can_commit_whatever_becomes_of_its_table() {
    let writes = [
        "DELETE FROM t WHERE k = 9",
        "UPDATE t SET v = 0 WHERE FALSE",
        "INSERT INTO t SELECT * FROM t WHERE k = 9",
        "INSERT IGNORE INTO t VALUES (1, 1)",
        "SAVEPOINT a; DELETE FROM t; ROLLBACK TO a",
    ];
    for write in writes {
        let database = with_primary_key();
        let mut writer = begin(&database, write);
        let dropped = answer(&mut impatient(&database), "DROP TABLE t");
        assert!(matches!(dropped, Ok(_) | Err(LOCK_WAIT_TIMEOUT)), "{write}");
        writer.run("SELECT 1; COMMIT");
    }
}

#[test]
fn each_statement_sees_its_own_writes_and_the_latest_commits() {
    for database in with_and_without_keys() {
        let mut client = begin(
            &database,
            "UPDATE t SET v = 11 WHERE k = 1; DELETE FROM t WHERE k = 3; INSERT INTO t VALUES (5, 50)",
        );

        // Many small commits to the same partition make it merge its segments again and again.
        let mut other = impatient(&database);
        for round in 1..=84 {
            let k = 101 + 2 * round;
            other.run(&format!(
                "INSERT INTO t VALUES ({k}, 0), (-{k}, 0); DELETE FROM t WHERE k = -{k}"
            ));
            other.run("UPDATE t SET v = 1 WHERE k > 100");
            if round % 7 == 0 {
                client.run("UPDATE t SET v = v + 1 WHERE k IN (1, 3, 5)");
                assert_eq!(client.number("SELECT SUM(v) FROM t WHERE k > 100"), round);
                assert_eq!(client.number("SELECT COUNT(*) FROM t"), 4 + round);
            }
        }

        let first_rows = "SELECT k, v FROM t WHERE v > 1 ORDER BY k";
        assert_eq!(other.run(first_rows), ["1|10", "2|20", "3|30", "4|40"]);
        client.run("COMMIT");
        assert_eq!(other.run(first_rows), ["1|23", "2|20", "4|40", "5|62"]);
        assert_eq!(other.number("SELECT COUNT(*) FROM t WHERE v = 1"), 84);
    }
}

#[test]
fn each_row_gets_its_own_auto_increment_value() {
    for key in ["PRIMARY KEY", ""] {
        let database = Database::new(2, 1).unwrap();
        let mut client = connect(&database);
        client.run(&format!(
            "CREATE TABLE t (k INT AUTO_INCREMENT {key}, v INT)"
        ));
        thread::scope(|scope| {
            for thread in 0..4 {
                let database = &database;
                scope.spawn(move || {
                    let mut client = impatient(database);
                    for end in ["COMMIT", "ROLLBACK"].repeat(20) {
                        client.run(&format!(
                            "BEGIN; INSERT INTO t (v) VALUES ({thread}), ({thread})"
                        ));
                        assert_eq!(
                            client.number("SELECT v FROM t WHERE k = LAST_INSERT_ID()"),
                            thread
                        );
                        client.run(end);
                    }
                });
            }
        });
        assert_eq!(
            client.run("SELECT COUNT(*), COUNT(DISTINCT k) FROM t"),
            ["160|160"]
        );
    }
}

const ACCOUNTS: usize = 12;
const THREADS: u64 = 8;

/// Makes random transfers, and returns what the committed ones added to each account.
fn make_transfers(mut client: Client, seed: u64) -> [i64; ACCOUNTS] {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut added = [0; ACCOUNTS];
    for _ in 0..15 {
        let from = random.usize(..ACCOUNTS);
        let to = random.usize(..ACCOUNTS);
        let amount = random.i64(1..100);
        let commits = random.u8(..5) > 0;
        let script = format!(
            "BEGIN;
             SELECT v INTO @v FROM t WHERE k = {from} FOR UPDATE;
             UPDATE t SET v = @v - {amount} WHERE k = {from};
             UPDATE t SET v = v + {amount} WHERE k = {to};
             {}",
            if commits { "COMMIT" } else { "ROLLBACK" }
        );
        match answer(&mut client, &script) {
            Ok(_) if commits => {
                added[from] -= amount;
                added[to] += amount;
            }
            Ok(_) | Err(DEADLOCK) => {}
            Err(code) => panic!("error {code}"),
        }
        assert_eq!(client.number("SELECT SUM(v) FROM t"), 0);
    }
    added
}

/// Runs transfers on eight threads, while another repeats `meanwhile`. It checks the balances, and
/// the number of times that `meanwhile` added 1 to each `n`, and returns the rows.
fn check_transfers(database: &Database, keys: &str, meanwhile: &str) -> Vec<String> {
    let mut client = connect(database);
    client.run(&format!(
        "CREATE TABLE t (k INT, v INT DEFAULT 0, n INT DEFAULT 0 {keys}) PARTITION BY HASH(k) PARTITIONS 3"
    ));
    for k in 0..ACCOUNTS {
        client.run(&format!("INSERT INTO t (k) VALUES ({k})"));
    }

    let is_done = AtomicBool::new(false);
    let (results, rounds) = thread::scope(|scope| {
        let repeater = scope.spawn(|| {
            let mut rounds = 0;
            while !is_done.load(Ordering::Relaxed) {
                client.run(meanwhile);
                rounds += meanwhile.matches("n = n + 1").count();
            }
            rounds
        });
        let start = |seed| scope.spawn(move || make_transfers(connect(database), seed));
        let threads: Vec<_> = (0..THREADS).map(start).collect();
        let results: Vec<_> = threads.into_iter().map(|thread| thread.join()).collect();
        is_done.store(true, Ordering::Relaxed);
        (results, repeater.join().unwrap())
    });

    let added: Vec<_> = results.into_iter().map(Result::unwrap).collect();
    let balance = |k: usize| added.iter().map(|added| added[k]).sum::<i64>();
    let expected: Vec<String> = (0..ACCOUNTS)
        .map(|k| format!("{k}|{}|{rounds}", balance(k)))
        .collect();
    assert_eq!(client.run("SELECT * FROM t ORDER BY k"), expected);
    expected
}

#[test]
fn transfers_lose_no_update() {
    for keys in ["", ", PRIMARY KEY (k), KEY (v) GLOBAL"] {
        for meanwhile in ["SELECT SUM(v) FROM t", "UPDATE t SET n = n + 1"] {
            check_transfers(&Database::new(3, 1).unwrap(), keys, meanwhile);
        }
    }
}

#[test]
fn transfers_lose_no_update_while_their_table_is_redefined_and_moved() {
    let database = Database::builder().model(Model::Ob4).build().unwrap();
    let meanwhile = "CREATE INDEX i ON t (v) GLOBAL; ALTER TABLE t MOVE PARTITION p1 TO SERVER 0;
        UPDATE t SET n = n + 1; ALTER SYSTEM REBALANCE; ANALYZE TABLE t; DROP INDEX i ON t";
    check_transfers(&database, ", PRIMARY KEY (k)", meanwhile);
}

#[test]
fn transfers_are_all_in_the_file() {
    for keys in ["", ", PRIMARY KEY (k), KEY (v) GLOBAL"] {
        let directory = tempfile::tempdir().unwrap();
        let open = || Database::open(directory.path().join("a.shoal"), 3, 1).unwrap();
        let expected = check_transfers(&open(), keys, "UPDATE t SET n = n + 1");
        assert_eq!(connect(&open()).run("SELECT * FROM t ORDER BY k"), expected);
    }
}

#[test]
fn a_consistent_snapshot_lasts_until_the_first_write_or_lock() {
    for first_lock in [
        "UPDATE t SET v = v + 0 WHERE k = 1",
        "SELECT v FROM t WHERE k = 1 FOR UPDATE",
    ] {
        let database = with_primary_key();
        let mut reader = connect(&database);
        reader.run("START TRANSACTION WITH CONSISTENT SNAPSHOT");
        connect(&database).run("UPDATE t SET v = v + 1");
        assert_eq!(reader.run("SELECT SUM(v) FROM t"), ["100"]);

        reader.run(first_lock);
        assert_eq!(reader.run("SELECT SUM(v) FROM t"), ["104"]);
    }
}

#[test]
fn a_lock_on_a_text_key_covers_just_the_keys_that_its_collation_finds_equal() {
    for (collation, keys) in [
        ("utf8mb4_0900_as_cs", ["bob", "Bob"]),
        ("utf8mb4_0900_as_ci", ["rene", "rené"]),
        ("utf8mb4_0900_ai_ci", ["иa", "иq"]),
    ] {
        let [held, other] = keys;
        let database = Database::builder().build().unwrap();
        let mut client = connect(&database);
        client.run(&format!(
            "CREATE TABLE names (name VARCHAR(9) COLLATE {collation} PRIMARY KEY);
             INSERT INTO names VALUES ('{held}'), ('{other}')"
        ));
        let _holder = begin(
            &database,
            &format!("SELECT name FROM names WHERE name = '{held}' FOR UPDATE"),
        );
        assert_eq!(
            client.run("SELECT name FROM names FOR UPDATE SKIP LOCKED"),
            [other]
        );
    }
}
