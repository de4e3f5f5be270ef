//! The library's API: starting a database, describing results, and several sessions at once.

use std::io;
use std::thread;
use std::time::Instant;

use shoal::{Column, Database, Rows, Sink};

use crate::support::{Client, setting};

#[test]
fn a_transaction_is_seen_only_once_it_commits() {
    let database = Database::new(2, 1).unwrap();
    let mut writer = Client(database.session());
    let mut reader = Client(database.session());

    // The open transaction hides its rows from the reader, and holds up a write of the same key.
    writer.run(
        "CREATE TABLE t (k INT PRIMARY KEY) PARTITION BY HASH(k) PARTITIONS 2; BEGIN; INSERT INTO t VALUES (1), (2)",
    );
    assert_eq!(writer.number("SELECT COUNT(*) FROM t"), 2);
    assert_eq!(reader.number("SELECT COUNT(*) FROM t"), 0);
    let error = reader.fails("SET ob_query_timeout = 50000; INSERT INTO t VALUES (2)");
    assert_eq!(error.code(), 1205);

    writer.run("COMMIT");
    reader.run("SET ob_query_timeout = DEFAULT; INSERT INTO t VALUES (3)");
    assert_eq!(reader.number("SELECT COUNT(*) FROM t"), 3);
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
            let client = Client(database.session());
            scope.spawn(move || make_transfers(client, seed));
        }
    });
}

/// Moves money between random accounts, and checks the total after each transfer.
fn make_transfers(mut client: Client, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let seconds = setting("SHOAL_TRANSFER_SECONDS");
    let started = Instant::now();
    let mut rounds = 0;
    while rounds < 25 || started.elapsed().as_secs() < seconds {
        let from = random.u8(..16);
        let to = random.u8(..16);
        let end = if random.bool() { "COMMIT" } else { "ROLLBACK" };
        let transfer = client.try_run(&format!(
            "BEGIN;
             UPDATE account SET v = v - 7 WHERE k = {from};
             UPDATE account SET v = v + 7 WHERE k = {to};
             {end}"
        ));

        // Transfers in opposite directions can deadlock, which rolls one of them back.
        if let Err(error) = transfer {
            assert_eq!(error.code(), 1213, "{error}");
        }
        assert_eq!(client.number("SELECT SUM(v) FROM account"), 1600);
        rounds += 1;
    }
}

#[test]
fn the_builder_defaults_to_four_servers_in_memory() {
    let builder = Database::builder();
    let mut client = Client(builder.clone().build().unwrap().session());
    assert_eq!(client.number("SELECT COUNT(*) FROM sys.servers"), 4);
    client.run("CREATE TABLE t (k INT)");

    // A second database from the same settings shares nothing with the first.
    let mut other = Client(builder.build().unwrap().session());
    assert_eq!(other.fails("SELECT * FROM t").code(), 1146);
}

#[test]
fn the_builder_keeps_tables_in_its_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.shoal");
    let builder = Database::builder().servers(3).workers(2).file(&path);

    let mut client = Client(builder.clone().build().unwrap().session());
    assert_eq!(client.number("SELECT COUNT(*) FROM sys.servers"), 3);
    client.run("CREATE TABLE t (k INT); INSERT INTO t VALUES (7)");
    drop(client);

    let mut reopened = Client(builder.build().unwrap().session());
    assert_eq!(reopened.number("SELECT k FROM t"), 7);
}

#[test]
fn the_builder_fails_as_new_and_open_do() {
    for (servers, workers) in [(0, 1), (1, 0), (257, 1), (4, 257)] {
        let built = Database::builder()
            .servers(servers)
            .workers(workers)
            .build();
        assert_eq!(
            built.err().unwrap(),
            Database::new(servers, workers).err().unwrap()
        );
    }

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("not-a-database.csv");
    std::fs::write(&path, "id,name\n").unwrap();
    let built = Database::builder().file(&path).build();
    assert_eq!(
        built.err().unwrap(),
        Database::open(&path, 4, 1).err().unwrap()
    );
}

/// A sink that keeps the SQL type of each column.
#[derive(Default)]
struct SqlTypes(Vec<String>);

impl Sink for SqlTypes {
    fn start(&mut self, columns: &[Column]) -> io::Result<()> {
        self.0 = columns.iter().map(Column::sql_type).collect();
        Ok(())
    }

    fn rows(&mut self, _: &Rows) -> io::Result<()> {
        Ok(())
    }
}

fn sql_types(client: &mut Client, query: &str) -> Vec<String> {
    let mut types = SqlTypes::default();
    client.0.run(query, &mut types).unwrap();
    types.0
}

#[test]
fn a_result_column_has_its_table_columns_type() {
    let mut client = Client::new(2, 1);
    let types = [
        "tinyint",
        "int",
        "bigint unsigned",
        "decimal(12,2)",
        "float",
        "double",
        "bit(5)",
        "char(3)",
        "varchar(20)",
        "varbinary(8)",
        "text",
        "longblob",
        "enum('a','b')",
        "set('a','b')",
        "json",
        "year",
        "date",
        "time",
        "datetime(3)",
        "timestamp(6)",
    ];
    for ty in types {
        client.run(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (c {ty})"));
        assert_eq!(sql_types(&mut client, "SELECT c FROM t"), [ty]);
    }
}

#[test]
fn a_result_column_has_the_type_of_its_values() {
    let mut client = Client::new(2, 1);
    client.run("CREATE TABLE t (a INT(5) ZEROFILL, b DOUBLE(6,2) UNSIGNED)");
    assert_eq!(
        sql_types(&mut client, "SELECT * FROM t"),
        ["int unsigned", "double"]
    );
    assert_eq!(
        sql_types(
            &mut client,
            "SELECT COUNT(*), 1.50, NULL, CONCAT(MAX(a), 'x') FROM t"
        ),
        ["bigint", "decimal(3,2)", "null", "longtext"]
    );
    assert_eq!(sql_types(&mut client, "EXPLAIN SELECT 1"), ["longtext"]);
}

/// A system table's rows are built from loose cells, so only reading one shows that they fit.
#[test]
fn every_system_table_can_be_read() {
    let mut client = Client::new(2, 1);
    client.run(
        "CREATE TABLEGROUP g;
         CREATE TABLE t (k INT AUTO_INCREMENT PRIMARY KEY, s VARCHAR(9) DEFAULT 'x', KEY (s(2)), CHECK (k > 0))
             PARTITION BY RANGE(k) SUBPARTITION BY HASH(k) SUBPARTITIONS 2 (PARTITION p VALUES LESS THAN (9));
         CREATE TABLE child (k INT, FOREIGN KEY (k) REFERENCES t (k));
         CREATE VIEW v AS SELECT s, COUNT(*) n FROM t GROUP BY s;
         INSERT INTO t (s) VALUES ('a'), ('b');
         CALL DBMS_STATS.SET_TABLE_STATS('test', 'child', numrows => 9);
         SELECT * FROM v",
    );

    let tables = client.run(
        "SELECT CONCAT(table_schema, '.', table_name) FROM information_schema.tables
         WHERE table_type = 'SYSTEM VIEW'",
    );
    assert!(!tables.is_empty());
    let always_empty = "column_privileges column_statistics events files parameters plugins routines \
        schema_privileges table_privileges triggers";
    for table in tables {
        // The first statement leaves a row for `sys.warnings`.
        let rows = client.run(&format!(
            "DROP TABLE IF EXISTS absent; SELECT * FROM {table}"
        ));
        let name = table.trim_start_matches("information_schema.");
        let is_empty = always_empty.split(' ').any(|empty| empty == name);
        assert_eq!(rows.is_empty(), is_empty, "{table}");
    }
}

#[test]
fn a_named_lock_is_held_until_its_session_ends() {
    let database = Database::new(1, 1).unwrap();
    let mut holder = Client(database.session());
    let mut other = Client(database.session());

    assert_eq!(holder.number("SELECT GET_LOCK('x', 0)"), 1);
    assert_eq!(other.number("SELECT GET_LOCK('x', 0.01)"), 0);
    assert_eq!(other.number("SELECT RELEASE_LOCK('x')"), 0);

    let waiter = thread::spawn(move || other.number("SELECT GET_LOCK('x', -1)"));
    drop(holder);
    assert_eq!(waiter.join().unwrap(), 1);
}
