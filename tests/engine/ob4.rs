//! The `ob4` model: its degree of parallelism and its placement of partitions.

use shoal::{Database, Model};

use crate::support::Client;

const DEGREE: &str = "SELECT @@ob_stmt_parallel_degree";
const LOADS: &str = "SELECT partitions + global_index_partitions FROM sys.servers";

fn ob4() -> Client {
    let database = Database::builder().model(Model::Ob4).build().unwrap();
    Client(database.session())
}

fn create(client: &mut Client, name: &str, options: &str, partitions: usize) {
    client.run(&format!(
        "CREATE TABLE {name} (k INT PRIMARY KEY, v INT) {options} PARTITION BY HASH(k) PARTITIONS {partitions}"
    ));
}

/// Returns the server of each of a table's partitions, as a string of digits.
fn leaders(client: &mut Client, table: &str) -> String {
    let query = format!("SELECT server FROM sys.partitions WHERE table_name = '{table}'");
    client.run(&query).concat()
}

#[test]
fn the_degree_follows_the_model_until_it_is_set() {
    let mut client = ob4();
    let mut degree_after = |setting: &str| client.number(&format!("SET {setting}; {DEGREE}"));
    assert_eq!(degree_after("@unrelated = 1"), 1);
    assert_eq!(degree_after("shoal_model = 'layered'"), 4);
    assert_eq!(degree_after("ob_stmt_parallel_degree = DEFAULT"), 4);
    assert_eq!(degree_after("shoal_model = DEFAULT"), 1);
    assert_eq!(degree_after("_force_parallel_query_dop = 3"), 3);
    assert_eq!(degree_after("shoal_model = 'layered'"), 3);
    assert_eq!(
        degree_after("ob_stmt_parallel_degree = 4, shoal_model = 'ob4'"),
        4
    );
    assert_eq!(degree_after("_force_parallel_query_dop = DEFAULT"), 1);

    // A global degree is a choice too.
    degree_after("GLOBAL ob_stmt_parallel_degree = 7");
    assert_eq!(
        degree_after("ob_stmt_parallel_degree = DEFAULT, shoal_model = 'layered'"),
        7
    );
    degree_after("GLOBAL ob_stmt_parallel_degree = DEFAULT");
    assert_eq!(
        client.number("SELECT @@global._force_parallel_query_dop"),
        1
    );
}

#[test]
fn the_starting_server_advances_and_only_a_table_group_lines_tables_up() {
    let mut client = ob4();
    client.run("CREATE TABLEGROUP g");
    create(&mut client, "a", "", 4);
    create(&mut client, "b", "", 4);
    create(&mut client, "c", "TABLEGROUP = g", 4);
    create(&mut client, "d", "TABLEGROUP = g", 4);
    let placed = ["a", "b", "c", "d"].map(|table| leaders(&mut client, table));
    assert_eq!(placed, ["0123", "1230", "2301", "2301"]);

    // The place of a dropped table is taken again, and the layered model ignores all this.
    client.run("DROP TABLE b");
    create(&mut client, "e", "", 4);
    assert_eq!(leaders(&mut client, "e"), "1230");
    client.run("SET shoal_model = 'layered'");
    create(&mut client, "f", "", 6);
    assert_eq!(leaders(&mut client, "f"), "012301");
}

#[test]
fn tables_and_global_indexes_of_any_size_keep_the_servers_level() {
    let mut client = ob4();
    let mut random = fastrand::Rng::with_seed(1);
    for table in 0..40 {
        create(&mut client, &format!("t{table}"), "", random.usize(1..10));
        if random.bool() {
            client.run(&format!("CREATE INDEX i ON t{table} (v) GLOBAL"));
        }
        let spread = format!("SELECT MAX(n) - MIN(n) FROM ({LOADS}) loads (n)");
        assert!(client.number(&spread) <= 1, "table {table}");
    }
}

#[test]
fn alter_table_places_only_what_is_new() {
    let mut client = ob4();
    create(&mut client, "first", "", 4);
    client.run(
        "CREATE TABLE t (k INT, v INT, KEY g (v) GLOBAL) PARTITION BY RANGE(k) (
            PARTITION a VALUES LESS THAN (1), PARTITION b VALUES LESS THAN (2));
         ALTER TABLE t MOVE PARTITION a TO SERVER 3",
    );
    let index = "SELECT server FROM sys.index_partitions WHERE index_name = 'g'";
    let index_home = client.run(index);
    client.run("ALTER TABLE t ADD w INT; TRUNCATE t; RENAME TABLE t TO u, u TO t");
    assert_eq!(leaders(&mut client, "t"), "32");
    assert_eq!(client.run(index), index_home);

    client.run("ALTER TABLE t ADD PARTITION (PARTITION c VALUES LESS THAN (3), PARTITION d VALUES LESS THAN (4))");
    assert_eq!(leaders(&mut client, "t"), "3201");
    client.run("ALTER TABLE t PARTITION BY HASH(k) PARTITIONS 4");
    assert_eq!(leaders(&mut client, "t"), "1230");

    // A partition that is added stays with the rest of its unit.
    client.run(
        "CREATE TABLEGROUP whole SHARDING = 'NONE';
         CREATE TABLE n (k INT) TABLEGROUP = whole PARTITION BY RANGE(k) (PARTITION a VALUES LESS THAN (1));
         ALTER TABLE n MOVE PARTITION a TO SERVER 2;
         ALTER TABLE n ADD PARTITION (PARTITION b VALUES LESS THAN (2))",
    );
    assert_eq!(leaders(&mut client, "n"), "22");
}

#[test]
fn rebalance_levels_the_servers_and_is_saved() {
    let directory = tempfile::tempdir().unwrap();
    let open = || {
        Client(
            Database::open(directory.path().join("a.shoal"), 4, 1)
                .unwrap()
                .session(),
        )
    };
    let mut client = open();
    client.run("CREATE TABLEGROUP g; CREATE TABLEGROUP whole SHARDING = 'NONE'");
    create(&mut client, "a", "TABLEGROUP = g", 5);
    create(&mut client, "b", "TABLEGROUP = g", 5);
    create(&mut client, "c", "TABLEGROUP = whole", 3);
    create(&mut client, "d", "", 4);
    client.run(
        "CREATE TABLE e (k INT); CREATE TABLE f (k INT); CREATE TABLE h (k INT);
         CREATE TABLE i (k INT); CREATE TABLE j (k INT); CREATE TABLE l (k INT);
         CREATE INDEX by_v ON d (v) GLOBAL; CREATE INDEX beside ON a (v) LOCAL;
         INSERT INTO a VALUES (1, 1), (2, 2); INSERT INTO d SELECT * FROM a",
    );
    assert_eq!(client.run(LOADS), ["15", "3", "3", "3"]);

    let places = "SELECT * FROM sys.partitions; SELECT * FROM sys.index_partitions";
    client.run("ALTER SYSTEM REBALANCE");
    let balanced = client.run(places);
    assert_eq!(client.run(LOADS), ["6", "6", "6", "6"]);
    assert_eq!(leaders(&mut client, "a"), leaders(&mut client, "b"));
    assert_eq!(leaders(&mut client, "c"), "000");
    let local = "SELECT server FROM sys.index_partitions WHERE scope = 'LOCAL'";
    assert_eq!(client.run(local).concat(), leaders(&mut client, "a"));
    let global = "SELECT table_name, index_name, row_count, bytes > 0 FROM sys.index_partitions WHERE scope = 'GLOBAL'";
    assert_eq!(client.run(global), ["d|by_v|2|1"]);

    drop(client);
    let mut client = open();
    assert_eq!(client.run(places), balanced);
    client.run("ALTER SYSTEM REBALANCE");
    assert_eq!(client.run(places), balanced);
    assert_eq!(
        client.run("SELECT a.k FROM a JOIN d USING (v) WHERE d.v = 2"),
        ["2"]
    );
}
