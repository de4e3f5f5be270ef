//! Several sessions on one database.

use std::thread;
use std::time::Instant;

use shoal::Database;

use crate::support::{Client, setting};

#[test]
fn a_transaction_is_seen_only_once_it_commits() {
    let database = Database::new(2, 1).unwrap();
    let [mut writer, mut reader] = [(); 2].map(|()| Client(database.session()));
    writer.run(
        "CREATE TABLE t (k INT) PARTITION BY HASH(k) PARTITIONS 2; BEGIN; INSERT INTO t VALUES (1), (2)",
    );
    assert_eq!(
        (
            writer.number("SELECT COUNT(*) FROM t"),
            reader.number("SELECT COUNT(*) FROM t")
        ),
        (2, 0)
    );
    assert_eq!(
        reader
            .fails("SET ob_query_timeout = 50000; INSERT INTO t VALUES (3)")
            .code(),
        4012
    );
    writer.run("COMMIT");
    assert_eq!(
        reader.number(
            "SET ob_query_timeout = DEFAULT; INSERT INTO t VALUES (3); SELECT COUNT(*) FROM t"
        ),
        3
    );
}

#[test]
fn a_session_that_ends_rolls_back_and_lets_others_write() {
    let database = Database::new(2, 1).unwrap();
    Client(database.session()).run("CREATE TABLE t (k INT); BEGIN; INSERT INTO t VALUES (1)");
    assert_eq!(
        Client(database.session()).run("INSERT INTO t VALUES (2); SELECT k FROM t"),
        ["2"]
    );
}

#[test]
fn a_global_variable_reaches_only_later_sessions() {
    let database = Database::new(2, 1).unwrap();
    assert_eq!(
        Client(database.session())
            .number("SET GLOBAL ob_stmt_parallel_degree = 9; SELECT @@ob_stmt_parallel_degree"),
        2
    );
    assert_eq!(
        Client(database.session()).number("SELECT @@ob_stmt_parallel_degree"),
        9
    );
}

#[test]
fn transfers_keep_their_sum_in_every_snapshot() {
    let database = Database::new(4, 1).unwrap();
    Client(database.session()).numbers("account", 16, "100", "PARTITION BY HASH(k) PARTITIONS 4");
    thread::scope(|scope| {
        for seed in 0..8 {
            let (mut client, mut random) =
                (Client(database.session()), fastrand::Rng::with_seed(seed));
            scope.spawn(move || {
                let (started, seconds) = (Instant::now(), setting("SHOAL_TRANSFER_SECONDS"));
for _ in (0..).take_while(|&round| round < 25 || started.elapsed().as_secs() < seconds) {
                    let (from, to, end) = (random.u8(..16), random.u8(..16), if random.bool() { "COMMIT" } else { "ROLLBACK" });
                    client.run(&format!("BEGIN; UPDATE account SET v = v - 7 WHERE k = {from}; UPDATE account SET v = v + 7 WHERE k = {to}; {end}"));
                    assert_eq!(client.number("SELECT SUM(v) FROM account"), 1600);
                }
            });
        }
    });
}
