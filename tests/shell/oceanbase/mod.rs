//! Tests of `--connect`, `dump` and `pull` against OceanBase itself. `make test-oceanbase` runs
//! them.

mod advice;
mod server;

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};

use crate::batch::{GBK_DUMP, GBK_QUERY, GBK_ROWS};
use crate::dump::{AWKWARD_REPORT, UNPORTABLE};
use crate::terminal::Terminal;
use crate::{Run, Scratch, finish, numbers, output, run, shoal, testdata};
use server::Server;

/// Pulls a database into `file`, and returns what was reported on standard error.
#[track_caller]
fn pull(url: &str, file: &str, options: &[&str]) -> String {
    let Run { status, err, .. } = run(&[&["pull", url, "--db", file], options].concat(), "");
    assert_eq!(status, 0, "{err}");
    err
}

/// Returns the rows that a script prints when it runs on a database file.
#[track_caller]
fn query(file: &str, script: &str) -> String {
    output(&["-BN", "--db", file], script)
}

#[test]
#[ignore = "needs OceanBase"]
fn the_shop_goes_there_and_back() {
    let server = Server::start();
    let scratch = Scratch::new();
    let workload = format!("USE shop; {}", testdata("shop/workload.sql"));
    let answers = testdata("shop/workload.tsv");
    for origin in ["mysql", "oceanbase"] {
        // A dump from shoal gives the same answers on the server.
        let there = scratch.database(origin, &testdata(&format!("shop/{origin}.dump.sql")));
        server.query(
            "",
            &format!(
                "DROP DATABASE IF EXISTS shop; {}",
                output(&["dump", "--db", &there], "")
            ),
        );
        assert_eq!(server.query("", &workload), answers);

        // So does what is pulled back.
        let back = scratch.path(&format!("{origin}.back"));
        pull(&server.url("shop"), &back, &[]);
        assert_eq!(query(&back, &workload), answers);

        // Each partition has as many rows in all three places.
        let counts = query(
            &there,
            "SELECT CONCAT('SELECT COUNT(*) FROM shop.', table_name, ' PARTITION (', partition_name, ');')
             FROM sys.partitions",
        );
        let expected = query(&there, "SELECT row_count FROM sys.partitions");
        assert!(expected.lines().count() >= 20);
        assert_eq!(server.query("", &counts), expected);
        assert_eq!(query(&back, &counts), expected);
    }
    samples_of_the_shop_still_join(&server, &scratch);
}

fn samples_of_the_shop_still_join(server: &Server, scratch: &Scratch) {
    let file = scratch.path("sample");
    let orphans = "USE shop;
        SELECT COUNT(*) FROM order_items WHERE order_id NOT IN (SELECT order_id FROM orders);
        SELECT COUNT(*) FROM payments WHERE order_id NOT IN (SELECT order_id FROM orders);
        SELECT COUNT(*) FROM orders WHERE customer_id NOT IN (SELECT customer_id FROM customers);
        SELECT COUNT(*) FROM order_items WHERE product_id NOT IN (SELECT product_id FROM products)";

    // No row refers to one that was left out, and each kept order has all of its items.
    for (options, root) in [
        (&[][..], "orders"),
        (&["--by", "customers", "--replace"], "customers"),
    ] {
        let report = pull(
            &server.url("shop"),
            &file,
            &[&["--sample", "20%"], options].concat(),
        );
        assert!(
            report.starts_with(&format!("Sampling 20% of {root}\n")),
            "{report}"
        );
        assert_eq!(query(&file, orphans), "0\n0\n0\n0\n");
        let orders = query(&file, "SELECT order_id FROM shop.orders")
            .lines()
            .collect::<Vec<_>>()
            .join(",");
        assert!((150..600).contains(&orders.split(',').count()), "{report}");
        let items = format!("SELECT COUNT(*) FROM shop.order_items WHERE order_id IN ({orders})");
        assert_eq!(query(&file, &items), server.query("", &items));
    }

    // The tables are in the file by now, so another pull needs --replace.
    assert!(
        run(&["pull", &server.url("shop"), "--db", &file], "")
            .only_error(1)
            .contains("--replace")
    );
}

#[test]
#[ignore = "needs OceanBase"]
fn a_sample_follows_keys_names_and_given_joins() {
    let server = Server::start();
    let scratch = Scratch::new();
    server.query(
        "",
        &format!(
            "CREATE DATABASE joins; USE joins; {}
             CREATE TABLE categories (id INT PRIMARY KEY, category_id INT) AS SELECT n AS id FROM numbers;
             CREATE TABLE named (category_id INT) AS SELECT NULLIF(n, 0) AS category_id FROM numbers;
             CREATE TABLE keyed (n INT NOT NULL, FOREIGN KEY (n) REFERENCES categories (id));
             INSERT INTO keyed SELECT n FROM numbers;",
            numbers(2)
        ),
    );

    // `keyed` refers to the sampled table by a foreign key, `named` by a name, and `numbers` by
    // --join.
    let file = scratch.path("db");
    pull(
        &server.url("joins"),
        &file,
        &[
            "--sample",
            "30%",
            "--join",
            "numbers.n=keyed.n",
            "--by",
            "categories",
        ],
    );

    // All three keep the sampled values, and `digits`, which refers to nothing, is whole.
    let values = |sql: &str| query(&file, &format!("USE joins; SELECT {sql} ORDER BY 1"));
    let kept = values("id FROM categories");
    assert!((15..45).contains(&kept.lines().count()), "{kept}");
    assert_eq!(values("n FROM keyed"), kept);
    assert_eq!(values("n FROM numbers"), kept);
    assert_eq!(
        values("category_id FROM named"),
        format!("NULL\n{}", values("id FROM categories WHERE id > 0"))
    );
    assert_eq!(values("COUNT(*) FROM digits"), "10\n");
}

#[test]
#[ignore = "needs OceanBase"]
fn every_type_goes_there_and_back() {
    let server = Server::start();
    let scratch = Scratch::new();
    let there = scratch.database("there", &testdata("awkward.sql"));
    let back = scratch.path("back");
    server.query("", &output(&["dump", "--db", &there], ""));
    pull(&server.url("odd%20%60db"), &back, &[]);
    let expected = query(&there, AWKWARD_REPORT);
    assert_eq!(server.query("", AWKWARD_REPORT), expected);
    assert_eq!(query(&back, AWKWARD_REPORT), expected);

    // The formats see the same kinds of column on both sides.
    let all = "SELECT * FROM `odd ``db`.`select ``it's`` 表` ORDER BY id";
    for format in ["table", "json"] {
        let remote = output(&["--format", format, "--connect", &server.url("")], all);
        assert_eq!(remote, output(&["--format", format, "--db", &there], all));
    }
}

#[test]
#[ignore = "needs OceanBase"]
fn statements_mean_what_they_do_in_shoal() {
    let server = Server::start();
    let scratch = Scratch::new();
    let file = scratch.path("it's.csv");
    std::fs::write(&file, "1\n2\n").unwrap();
    let loaded = format!(
        "CREATE DATABASE statements; USE statements; CREATE TABLE t (a INT) PARTITION BY HASH(a) PARTITIONS 4;
         LOAD DATA LOCAL INFILE '{}' INTO TABLE t; SELECT SUM(a) FROM t",
        file.replace('\'', "''")
    );
    assert_eq!(server.query("", &loaded), "3\n");
    let ask = |sql| server.query("statements", sql);
    assert!(ask("EXPLAIN SELECT /*+ parallel(3) */ * FROM t").contains("dop=3"));
    assert!(ask("SET ob_stmt_parallel_degree = 5; EXPLAIN SELECT * FROM t").contains("dop=5"));
    assert_eq!(
        ask("SET @@ob_stmt_parallel_degree = 2; SELECT @@session.ob_stmt_parallel_degree"),
        "2\n"
    );
    assert_eq!(
        ask("DELIMITER $\nCREATE PROCEDURE p() BEGIN SELECT 1; SELECT 2, 3; END$ CALL p()$"),
        "1\n2\t3\n"
    );

    let url = server.url("statements");
    assert!(
        run(&["--connect", &url, "--show-warnings"], "SELECT 'x' + 1")
            .err
            .starts_with("Warning (Code 1292)")
    );
    assert!(
        run(&["--connect", &url], "\nSELECT * FROM nothing")
            .only_error(1)
            .starts_with("ERROR 1146 (42S02) at line 2")
    );
    for sql in [
        "ALTER TABLE t MOVE PARTITION p1 TO SERVER 2",
        "ALTER SYSTEM STOP SERVER 2",
        "SELECT * FROM 'sales.csv'",
        "SELECT * FROM sys.tasks",
        "SET shoal_runtime_filters = 0",
        "CALL dbgen(0.01)",
        "SELECT LAST_QUERY_ID()",
    ] {
        assert!(
            run(&["--connect", &url], sql)
                .only_error(1)
                .contains("only in shoal's own cluster"),
            "{sql}"
        );
    }
}

#[test]
#[ignore = "needs OceanBase"]
fn passwords_stay_secret() {
    let server = Server::start();
    let scratch = Scratch::new();
    server.query(
        "",
        "CREATE DATABASE guarded; CREATE TABLE guarded.things (a INT); INSERT INTO guarded.things VALUES (7);
         CREATE USER IF NOT EXISTS reader IDENTIFIED BY 'right secret'; GRANT SELECT ON guarded.* TO reader",
    );

    // A wrong password and a missing one are refused, and the right one is accepted.
    let url = server.url_as("reader", "guarded");
    let file = scratch.path("db");
    for arguments in [&["--connect", &url][..], &["pull", &url, "--db", &file]] {
        let refused = finish(
            shoal()
                .args(arguments)
                .env("SHOAL_PASSWORD", "wrong secret"),
            "SELECT 1",
        );
        assert!(
            refused.only_error(1).starts_with("ERROR 1045") && !refused.err.contains("secret"),
            "{refused:?}"
        );
        assert!(
            run(arguments, "SELECT 1")
                .only_error(1)
                .ends_with("set SHOAL_PASSWORD")
        );
        assert_eq!(
            finish(
                shoal().args(arguments).env("MYSQL_PWD", "right secret"),
                "SELECT 1"
            )
            .status,
            0
        );
    }
    assert_eq!(query(&file, "SELECT a FROM guarded.things"), "7\n");

    // A terminal is asked for the password, and a statement that holds one stays out of the
    // history.
    let mut terminal = Terminal::spawn(scratch.0.path(), &[], &["--connect", &url]);
    terminal.wait_for("Password for reader:");
    terminal.press("right secret\r");
    terminal.wait_for("remote [guarded]>");
    terminal.press("SET PASSWORD = PASSWORD 'new secret';\r");
    terminal.wait_for("SQL syntax\nremote");
    terminal.press("SELECT a * 111 FROM thi\t;\r");
    terminal.wait_for("sec)\n\nremote");
    assert!(terminal.text().contains("777"));
    terminal.leave("\x04");
    let history = std::fs::read_to_string(scratch.path(".shoal_history")).unwrap();
    assert!(
        history.contains("FROM things") && !history.contains("secret"),
        "{history}"
    );
}

#[test]
#[ignore = "needs OceanBase"]
fn ctrl_c_stops_the_statement_and_keeps_the_session() {
    let server = Server::start();
    let scratch = Scratch::new();
    let mut terminal = Terminal::spawn(scratch.0.path(), &[], &["--connect", &server.url("")]);
    terminal.wait_for("remote [(none)]>");
    terminal.press(
        "USE mysql; SET @kept = 111, ob_query_timeout = 600000000; SELECT SLEEP(500) AS napping;\r",
    );
    while server
        .query(
            "",
            "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'SELECT SLEEP%'",
        )
        .is_empty()
    {}
    terminal.press("\x03");
    terminal.wait_for("remote [mysql]>");
    terminal.press("SELECT @kept * 7;\r");
    terminal.wait_for("sec)\n\nremote");
    assert!(terminal.text().contains("777"));
    terminal.leave("\x04");
}

#[test]
#[ignore = "needs OceanBase"]
fn a_server_that_stops_in_mid_result_is_one_error() {
    let server = Server::start();
    let scratch = Scratch::new();
    server.query(
        "",
        &format!(
            "CREATE DATABASE big; USE big; SET ob_query_timeout = 600000000; {}
             CREATE TABLE wide AS SELECT n, REPEAT('x', 100) AS filler FROM numbers",
            numbers(5)
        ),
    );
    let url = server.url("big");
    let file = scratch.database(
        "db",
        "CREATE DATABASE big; CREATE TABLE big.digits (d INT); INSERT INTO big.digits VALUES (42)",
    );
    let before = output(&["dump", "--db", &file], "");
    let spawn = |arguments: &[&str]| {
        shoal()
            .args(arguments)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };

    // Nothing reads this one's output beyond the first byte, so it is held in mid-result.
    let sql = "SET ob_query_timeout = 600000000; SELECT * FROM wide, digits; SELECT 1";
    let mut reading = spawn(&["-B", "--force", "--connect", &url, "-e", sql]);
    reading
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut [0])
        .unwrap();
    // This one has copied its first table, and has two long ones to go.
    let mut pulling = spawn(&["pull", &url, "--db", &file, "--replace"]);
    let mut first = String::new();
    BufReader::new(pulling.stderr.as_mut().unwrap())
        .read_line(&mut first)
        .unwrap();
    assert_eq!(first, "digits: 10 rows\n");
    server.kill();

    for ended in [reading, pulling].map(|child: Child| Run::from(child.wait_with_output().unwrap()))
    {
        let error = ended.only_error(1);
        assert!(
            error.starts_with("ERROR 2013") && error.contains("Lost the connection"),
            "{error}"
        );
    }
    assert_eq!(output(&["dump", "--db", &file], ""), before);
}

#[test]
#[ignore = "needs OceanBase"]
fn adapted_definitions_load() {
    let server = Server::start();
    let scratch = Scratch::new();
    let file = scratch.database("db", UNPORTABLE);
    let script = run(&["dump", "--db", &file], "").out + "SELECT a, b, LENGTH(c) FROM row_size";
    assert_eq!(server.query("", &script), "a\tb\t200000\n");
}

#[test]
#[ignore = "needs OceanBase"]
fn a_listed_string_is_pulled_exactly_or_not_at_all() {
    let server = Server::start();
    let scratch = Scratch::new();
    server.query(
        "",
        r"CREATE DATABASE lists; USE lists;
          CREATE TABLE plain (k VARCHAR(9), e ENUM('5'', tall', 'a,', 'b''s', 'c\\d') DEFAULT 'b''s')
          PARTITION BY LIST COLUMNS (k) (PARTITION p VALUES IN ('x'', y', 'z'));
          INSERT INTO plain VALUES ('x'', y', 1), ('z', 2), ('z', DEFAULT), ('z', 4);
          CREATE TABLE members (e ENUM('a'',''b', 'c')); INSERT INTO members VALUES ('c');
          CREATE TABLE bounds (k VARCHAR(9)) PARTITION BY LIST COLUMNS (k) (PARTITION p VALUES IN ('a'',''b'));
          CREATE USER reader; GRANT SELECT ON lists.* TO reader",
    );

    // An account that cannot read OceanBase's own tables finds out from the rows.
    let file = scratch.path("db");
    for (user, excluded, named) in [
        ("root", "bounds", "'members' has"),
        ("root", "members", "'bounds' has"),
        ("reader", "bounds", "'members' has"),
    ] {
        let url = server.url_as(user, "lists");
        let ended = run(&["pull", &url, "--db", &file, "--exclude", excluded], "");
        assert!(ended.only_error(1).contains(named), "{ended:?}");
    }

    pull(
        &server.url("lists"),
        &file,
        &["--exclude", "members", "--exclude", "bounds"],
    );
    let report = "SELECT k, e, e + 0 FROM lists.plain ORDER BY 3";
    assert_eq!(query(&file, report), server.query("", report));
}

#[test]
#[ignore = "needs OceanBase"]
fn ctrl_c_in_a_batch_stops_the_statement_on_the_server() {
    let server = Server::start();
    let script = "SET ob_query_timeout = 600000000; SELECT SLEEP(500); CREATE DATABASE later";
    let mut child = crate::spawn(&["--connect", &server.url(""), "--force", "-e", script]);
    let sleepers = "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'SELECT SLEEP%'";
    while server.query("", sleepers).is_empty() {}

    let mut kill = std::process::Command::new("sh");
    kill.args(["-c", "kill -INT \"$0\"", &child.id().to_string()]);
    assert!(kill.status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(server.query("", "SHOW DATABASES LIKE 'later'"), "");
    assert!((0..200).any(|_| server.query("", sleepers).is_empty()));
}

#[test]
#[ignore = "needs OceanBase"]
fn a_dump_in_gbk_arrives_whole() {
    let server = Server::start();
    server.query("", "CREATE DATABASE people");
    let url = server.url("people");
    let arguments = ["-BN", "--connect", &url, "-", "-e", GBK_QUERY];
    assert_eq!(output(&arguments, GBK_DUMP), GBK_ROWS);
}

#[test]
#[ignore = "needs OceanBase"]
fn a_partial_copy_gets_the_servers_statistics() {
    let server = Server::start();
    let scratch = Scratch::new();
    server.query(
        "",
        &format!(
            "CREATE DATABASE sizes; USE sizes; {}
             CREATE TABLE orders (id INT PRIMARY KEY, shop INT) AS SELECT n AS id, n % 5 AS shop FROM numbers WHERE n < 20000;
             CREATE TABLE notes (order_id INT) AS SELECT n AS order_id FROM numbers WHERE n < 300;
             CALL DBMS_STATS.GATHER_TABLE_STATS('sizes', 'orders');
             CALL DBMS_STATS.GATHER_TABLE_STATS('sizes', 'numbers');",
            numbers(5)
        ),
    );
    let url = server.url("sizes");
    let file = scratch.path("db");
    let sizes =
        "SELECT table_name, row_count FROM sys.declared_statistics WHERE column_name IS NULL";
    let shops = "SELECT distinct_values, null_count FROM sys.declared_statistics WHERE column_name = 'shop'";

    // Only the tables that lack rows are declared, and a large one that is copied whole is named.
    let report = pull(&url, &file, &["--sample", "10%"]);
    assert!(
        report.contains("'numbers' has about 100000 rows and is copied whole"),
        "{report}"
    );
    assert_eq!(query(&file, sizes), "notes\t300\norders\t20000\n");
    assert_eq!(query(&file, shops), "5\t0\n");

    let report = pull(
        &url,
        &file,
        &["--replace", "--sample", "1%", "--by", "numbers"],
    );
    assert!(
        report.contains("'numbers', so it is sampled alone"),
        "{report}"
    );

    pull(&url, &file, &["--replace"]);
    assert_eq!(query(&file, sizes), "");

    pull(&url, &file, &["--replace", "--no-data"]);
    assert_eq!(query(&file, "SELECT COUNT(*) FROM sizes.orders"), "0\n");
    assert_eq!(
        query(&file, sizes),
        "digits\t10\nnotes\t300\nnumbers\t100000\norders\t20000\n"
    );

    // A dump declares them on the server in turn.
    let dump = output(&["dump", "--db", &file], "");
    server.query("", &format!("DROP DATABASE sizes; {dump}"));
    let reported = "SELECT num_rows FROM oceanbase.dba_tab_statistics WHERE owner = 'sizes' AND table_name = 'orders'";
    assert_eq!(server.query("", reported), "20000\n");
}
