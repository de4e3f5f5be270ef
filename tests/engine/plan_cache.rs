//! A cached plan gives what planning the statement afresh gives.

use crate::support::Client;

const TABLE: &str = "
    CREATE TABLE account (
        id INT PRIMARY KEY, email VARCHAR(20), opened DATE, balance DECIMAL(6, 2),
        UNIQUE KEY by_email (email) GLOBAL PARTITION BY KEY (email) PARTITIONS 3
    ) PARTITION BY HASH(id) PARTITIONS 4;
    INSERT INTO account
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
        SELECT i, CONCAT('user', i), '2024-01-01' + INTERVAL i DAY, i FROM n";

fn client_of(model: &str) -> Client {
    let mut client = Client::new(4, 1);
    client.run(&format!("SET shoal_model = '{model}'; {TABLE}"));
    client
}

fn was_cached(client: &mut Client) -> bool {
    client.number("SELECT plan_cached FROM sys.queries WHERE query_id = LAST_QUERY_ID()") == 1
}

#[test]
fn any_value_gives_the_answer_or_the_error_of_a_fresh_plan() {
    let statements = [
        "SELECT * FROM account WHERE id = #",
        "SELECT id FROM account WHERE email = #",
        "SELECT email FROM account WHERE id = 7 AND balance = # FOR UPDATE",
        "UPDATE account SET balance = balance + # WHERE id = 9",
        "UPDATE account SET email = # WHERE id = 11",
        "UPDATE account SET id = # WHERE email = 'user12'",
        "DELETE FROM account WHERE id = #",
    ];
    let values = "5 6 7 7.0 7.5 '8' '8x' 'user5' 'USER6' '' 0 9999 4294967296 18446744073709551616 \
                  '2024-01-03' '2024-1-4' 20240105 'a_text_that_is_too_long_for_the_column' 301 5";

    // The layered model caches nothing, so it gives the expected results.
    let mut caching = client_of("ob4");
    let mut planning = client_of("layered");
    for statement in statements {
        let mut hits = 0;
        for value in values.split(' ') {
            let sql = statement.replace('#', value);
            let outcome = |client: &mut Client| {
                let rows = client.try_run(&sql).map_err(|error| error.to_string());
                (rows, client.run("SHOW WARNINGS").len())
            };
            assert_eq!(outcome(&mut caching), outcome(&mut planning), "{sql}");
            hits += u32::from(was_cached(&mut caching));
            assert!(!was_cached(&mut planning));
        }
        assert!(hits > 0, "{statement} never ran from the cache");

        let all = "SELECT * FROM account ORDER BY id";
        assert_eq!(caching.run(all), planning.run(all), "{statement}");
    }
}

#[test]
fn any_bounds_give_the_answer_of_a_fresh_plan() {
    let table = "
        CREATE TABLE entry (book INT, line INT, note CHAR(4), amount INT, PRIMARY KEY (book, line))
            PARTITION BY HASH(book) PARTITIONS 3;
        INSERT INTO entry SELECT id % 2, id, id % 7, id FROM account;
        CREATE TABLE word (text VARCHAR(20) PRIMARY KEY);
        INSERT INTO word SELECT id FROM account";
    let statements = [
        "SELECT note FROM entry WHERE book = 1 AND line BETWEEN # ORDER BY note DESC",
        "SELECT DISTINCT note FROM entry WHERE book = 0 AND line BETWEEN # ORDER BY note",
        "SELECT SUM(amount), COUNT(*), MAX(note) FROM entry WHERE book = 1 AND line BETWEEN #",
        "SELECT text FROM word WHERE text BETWEEN # ORDER BY text",
        "UPDATE entry SET amount = amount + 1 WHERE book = 1 AND line BETWEEN #",
        "DELETE FROM entry WHERE book = 0 AND line BETWEEN #",
    ];
    let bounds =
        "3,9 20,40 7,7 9,3 0,4294967296 2.5,8 '4',12 '10','19' '2','25' 'b','a' '30','30' 1,2 5,50";

    let mut caching = client_of("ob4");
    let mut planning = client_of("layered");
    caching.run(table);
    planning.run(table);
    for statement in statements {
        let mut hits = 0;
        for pair in bounds.split(' ') {
            let sql = statement.replace('#', &pair.replace(',', " AND "));
            let outcome =
                |client: &mut Client| client.try_run(&sql).map_err(|error| error.to_string());
            assert_eq!(outcome(&mut caching), outcome(&mut planning), "{sql}");
            hits += u32::from(was_cached(&mut caching));
        }
        assert!(hits > 0, "{statement} never ran from the cache");

        let all = "SELECT * FROM entry ORDER BY line";
        assert_eq!(caching.run(all), planning.run(all), "{statement}");
    }
}

#[test]
fn a_plan_that_depends_on_more_than_its_keys_is_not_kept() {
    let mut client = Client::new(1, 1);
    client.run(&format!("SET shoal_model = 'ob4'; {TABLE}"));
    for statement in [
        "SELECT email FROM account WHERE id BETWEEN 1 AND 200",
        "SELECT IF(LAST_INSERT_ID(), id, id) FROM account WHERE id = 5",
        "SELECT MAX(CURRENT_TIMESTAMP) FROM account WHERE id = 5",
    ] {
        client.run(statement);
        client.run(statement);
        assert!(!was_cached(&mut client), "{statement}");
    }
}

#[test]
fn a_plan_is_made_again_once_its_table_or_the_settings_change() {
    let lookup = "SELECT * FROM account WHERE id = 5";
    let changes = [
        "ALTER TABLE account ADD COLUMN note INT DEFAULT 3",
        "ALTER TABLE account PARTITION BY HASH(id) PARTITIONS 7",
        "SET time_zone = '+03:00'",
    ];
    let mut client = client_of("ob4");
    client.run(lookup);
    for change in changes {
        client.run(lookup);
        assert!(was_cached(&mut client));
        client.run(change);
        assert_eq!(client.run(lookup), ["5|user5|2024-01-06|5.00|3"]);
        assert!(!was_cached(&mut client), "{change}");
    }

    // The same name is another table in another database.
    client.run("CREATE DATABASE other; USE other; CREATE VIEW account AS SELECT 5 AS id");
    assert_eq!(client.run(lookup), ["5"]);
}

#[test]
fn a_cached_plan_follows_its_partition_to_another_server() {
    let mut client = client_of("ob4");
    for server in 0..4 {
        client.run(&format!(
            "ALTER TABLE account MOVE PARTITION p1 TO SERVER {server}"
        ));
        assert_eq!(
            client.run("SELECT email FROM account WHERE id = 5"),
            ["user5"]
        );
        let route = "SELECT server, plan_type FROM sys.queries WHERE query_id = LAST_QUERY_ID()";
        assert_eq!(client.run(route), [format!("{server}|LOCAL")]);
    }
}
