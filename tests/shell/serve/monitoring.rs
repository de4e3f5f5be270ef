//! What one connection can see of the others and do to them, and what Ctrl-C does to them all.

use mysql_common::constants::Command::*;

use super::served::Served;
use super::wire::{LOST, Wire};

const TABLE: &str = "SET GLOBAL ob_query_timeout = 1000000000;
    CREATE TABLE t (id INT PRIMARY KEY, n INT) PARTITION BY HASH (id) PARTITIONS 8;
    INSERT INTO t VALUES (0, 0), (1, 0), (2, 0), (3, 0)";

#[test]
fn kill_query_ends_a_statement_and_kill_ends_a_connection() {
    let server = Served::start(&[]);
    server.query(TABLE);
    let mut admin = Wire::open(&server);
    let mut victim = Wire::open(&server);
    let id = victim.run("SELECT CONNECTION_ID()");
    let version_end = victim.greeting.iter().position(|&byte| byte == 0).unwrap();
    let id_bytes = id.parse::<u32>().unwrap().to_le_bytes();
    assert_eq!(victim.greeting[version_end + 1..][..4], id_bytes);

    // The victim has one row's lock, and waits for another's.
    admin.run("BEGIN");
    admin.run("UPDATE t SET n = 1 WHERE id = 0");
    victim.run("BEGIN");
    victim.run("UPDATE t SET n = 2 WHERE id = 1");
    let waiting = "UPDATE t SET n = 2 WHERE id = 0";
    victim.start(COM_QUERY, waiting);
    admin.await_statement(waiting);
    let list = admin.run("SHOW PROCESSLIST");
    let line = list.lines().find(|line| line.ends_with(waiting)).unwrap();
    assert!(
        line.starts_with(&format!("{id},root,127.0.0.1:")) && line.contains(",test,Query,"),
        "{list}"
    );

    admin.run(&format!("KILL QUERY {id}"));
    assert_eq!(victim.outcome().unwrap_err(), 1317);
    assert_eq!(victim.run("SELECT n FROM t WHERE id = 1"), "2");

    // With no statement to end, it does nothing.
    admin.run(&format!("KILL QUERY {id}"));
    assert_eq!(victim.run("SELECT n FROM t WHERE id = 1"), "2");

    admin.run(&format!("KILL {id}"));
    assert_eq!(victim.query("COMMIT"), Err(LOST));
    assert_eq!(admin.run("SELECT n FROM t WHERE id = 1 FOR UPDATE"), "0");
    assert_eq!(admin.query("KILL 99999"), Err(1094));

    admin.run("DO GET_LOCK('a', 0)");
    let mut waiter = Wire::open(&server);
    let id: u32 = waiter.run("SELECT CONNECTION_ID()").parse().unwrap();
    waiter.start(COM_QUERY, "SELECT GET_LOCK('a', 900)");
    admin.await_statement("SELECT GET_LOCK('a', 900)");
    admin.command(COM_PROCESS_KILL, id.to_le_bytes()).unwrap();
    assert_eq!(waiter.outcome().unwrap_err(), LOST);
}

#[test]
fn the_statements_and_transactions_of_all_connections_are_in_sys() {
    let server = Served::start(&[]);
    server.query(TABLE);
    let mut application = Wire::open(&server);
    let id = application.run("SELECT CONNECTION_ID()");
    for sql in [
        "BEGIN",
        "UPDATE t SET n = 1 WHERE id = 0",
        "UPDATE t SET n = 1 WHERE id = 1",
        "COMMIT",
    ] {
        application.run(sql);
    }
    application.run("SELECT SUM(n) FROM t");

    let mut observer = Wire::open(&server);
    let spanning = format!(
        "SELECT written_servers FROM sys.transactions WHERE session_id = {id} AND written_servers > 0"
    );
    assert_eq!(observer.run(&spanning), "2");
    let query = observer.run(&format!(
        "SELECT query_id FROM sys.queries WHERE session_id = {id} AND sql_text = 'SELECT SUM(n) FROM t'"
    ));
    let trace = observer.run(&format!("SHOW TRACE FOR {query}"));
    let own = application.run("SHOW TRACE");
    assert_eq!(trace.lines().next(), own.lines().next());
    assert!(trace.contains(&format!("uery {query}")), "{trace}");
    assert!(observer.query("SHOW TRACE FOR 99999").is_err());
}

#[test]
fn ctrl_c_rolls_back_what_is_open_and_sums_up_what_clients_ran() {
    let scratch = crate::Scratch::new();
    let file = scratch.path("a.shoal");
    let server = Served::start(&["--db", &file, &scratch.write("setup.sql", TABLE)]);
    let mut open = Wire::open(&server);
    for sql in [
        "UPDATE t SET n = 1 WHERE id IN (0, 1)",
        "SELECT id FROM t WHERE n = 5",
        "BEGIN",
        "UPDATE t SET n = 9 WHERE id = 2",
    ] {
        open.run(sql);
    }
    let mut waiter = Wire::open(&server);
    waiter.run("BEGIN");
    waiter.start(COM_QUERY, "DELETE FROM t WHERE id = 2");
    open.await_statement("DELETE FROM t WHERE id = 2");

    let summary = server.interrupt();
    let under = |heading: &str| {
        let found = summary.split("\n\n").find(|list| list.contains(heading));
        found.expect(&summary).to_lowercase()
    };
    assert!(
        under("two phases").contains("1 of 1 run: update"),
        "{summary}"
    );
    assert!(under("most servers").contains("select"), "{summary}");
    assert!(
        under("most partitions").contains("8.0 in 1 run: select"),
        "{summary}"
    );
    assert!(!summary.to_lowercase().contains("insert"), "{summary}");
    assert_eq!(open.query("COMMIT"), Err(LOST));

    let kept = crate::output(&["-BN", "--db", &file], "SELECT n FROM t ORDER BY id");
    assert_eq!(kept, "1\n1\n0\n0\n");
}

#[test]
fn a_trace_outlives_its_plan_and_old_rows_do_not() {
    let server = Served::start(&[]);
    server.query(TABLE);
    let id = server.query("SELECT n FROM t WHERE id = 3 INTO @n; SELECT LAST_QUERY_ID()");
    let show = format!("SHOW TRACE FOR {id}");
    assert!(!server.query(&show).contains("has not been kept"));

    server.query("CREATE TABLE large (text LONGTEXT); INSERT INTO large VALUES ('')");
    server.query("UPDATE large SET text = REPEAT('x', 9000000); UPDATE large SET text = REPEAT('y', 9000000)");
    let trace = server.query(&show);
    assert!(
        trace.contains("It touched 1 partition on 1 server."),
        "{trace}"
    );
    assert!(trace.contains("Its plan has not been kept"), "{trace}");
}
