//! Which access path a statement takes, and how many partitions that reads.

use crate::support::Client;

fn accounts() -> Client {
    let mut client = Client::new(4, 1);
    client.run(
        "SET shoal_model = 'ob4';
         CREATE TABLE account (
             id INT PRIMARY KEY, email VARCHAR(20), region INT, balance INT, note VARCHAR(20),
             UNIQUE KEY by_email (email) GLOBAL PARTITION BY KEY (email) PARTITIONS 4,
             KEY by_region (region, balance) LOCAL
         ) PARTITION BY HASH(id) PARTITIONS 8;
         CREATE TABLE wanted (id INT PRIMARY KEY, email VARCHAR(20));
         INSERT INTO account
             WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
             SELECT i + j, CONCAT('user', i + j), (i + j) % 401, i, 'note'
             FROM n, (SELECT 0 AS j UNION SELECT 1000 UNION SELECT 2000 UNION SELECT 3000) AS thousands;
         INSERT INTO wanted VALUES (1, 'user70'), (2, 'nobody')",
    );
    client
}

/// Returns the operator and the name in the line of EXPLAIN that reads `account`.
fn path_to_account(client: &mut Client, statement: &str) -> String {
    let plan = client.run(&format!("EXPLAIN {statement}"));
    for line in &plan {
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        if let ["", _, operator, name, ..] = cells[..]
            && operator.contains("TABLE")
            && name.starts_with("account")
        {
            let operator = operator.trim_start_matches(|c: char| !c.is_ascii_uppercase());
            return format!("{operator} {name}");
        }
    }
    panic!("{statement} does not read account:\n{}", plan.join("\n"));
}

#[test]
fn each_filter_takes_its_cheapest_path() {
    let cases = [
        ("id = 5", "TABLE GET account", 1),
        ("id IN (5, 6, 13)", "TABLE GET account", 2),
        ("id BETWEEN 100 AND 200", "TABLE RANGE SCAN account", 8),
        (
            "email = 'user5'",
            "DISTRIBUTED TABLE GET account(by_email)",
            2,
        ),
        ("region = 5", "TABLE RANGE SCAN account(by_region)", 8),
        ("region = 5 AND id = 5", "TABLE GET account", 1),
        ("region > 5", "TABLE FULL SCAN account", 8),
        ("balance = 5", "TABLE FULL SCAN account", 8),
        ("email = 5", "TABLE FULL SCAN account", 8),
    ];
    let mut client = accounts();
    for (filter, path, partitions) in cases {
        let query = format!("SELECT note FROM account WHERE {filter}");
        let delete = format!("DELETE FROM account WHERE {filter}");
        assert_eq!(path_to_account(&mut client, &query), path, "{query}");
        assert_eq!(path_to_account(&mut client, &delete), path, "{delete}");

        client.run(&query);
        let read = "SELECT partition_count FROM sys.queries WHERE query_id = LAST_QUERY_ID()";
        assert_eq!(client.number(read), partitions, "{query}");
    }
}

#[test]
fn hints_and_visibility_overrule_the_cost() {
    let mut client = accounts();
    let mut uses_index = |query: &str| path_to_account(&mut client, query).ends_with("(by_region)");
    assert!(uses_index(
        "SELECT note FROM account FORCE INDEX (by_region) WHERE region > 5"
    ));
    assert!(uses_index(
        "SELECT /*+ INDEX(account by_region) */ note FROM account WHERE region > 5"
    ));
    assert!(!uses_index(
        "SELECT note FROM account IGNORE INDEX (by_region) WHERE region = 5"
    ));
    assert!(!uses_index(
        "SELECT /*+ FULL(account) */ note FROM account WHERE region = 5"
    ));

    client.run("ALTER TABLE account ALTER INDEX by_region INVISIBLE");
    let query = "SELECT note FROM account WHERE region = 5";
    assert_eq!(
        path_to_account(&mut client, query),
        "TABLE FULL SCAN account"
    );
}

#[test]
fn an_index_in_the_wanted_order_stops_at_the_limit() {
    let mut client = accounts();
    let query = "SELECT id FROM account ORDER BY region DESC, balance DESC LIMIT 2";
    assert!(path_to_account(&mut client, query).contains("by_region"));
    assert_eq!(client.run(query), ["2806", "801"]);
    let scanned = client.trace("SELECT SUM(rows_in) FROM tasks").concat();
    assert!(scanned.parse::<u32>().unwrap() < 400, "{scanned}");
}

#[test]
fn a_small_input_looks_its_rows_up() {
    let mut client = accounts();
    let query = "SELECT wanted.id, region FROM wanted LEFT JOIN account USING (email) ORDER BY 1";
    assert!(path_to_account(&mut client, query).ends_with("account(by_email)"));
    assert_eq!(client.run(query), ["1|70", "2|NULL"]);
}

#[test]
fn a_subquery_looks_its_rows_up_and_gives_each_once() {
    let mut client = accounts();
    client.run(
        "CREATE TABLE mention (k INT, id INT) PARTITION BY HASH(k) PARTITIONS 3;
         INSERT INTO mention VALUES (0, 7), (1, 7), (2, 9), (2, NULL), (1, 5000)",
    );
    let queries = [
        "SELECT id FROM account WHERE id IN (SELECT id FROM mention) ORDER BY 1",
        "SELECT id FROM account WHERE EXISTS (SELECT 1 FROM mention WHERE id = account.region) ORDER BY 1",
        "SELECT (SELECT email FROM account WHERE id = mention.id) FROM mention ORDER BY 1",
        "SELECT (SELECT SUM(balance) FROM account WHERE region = mention.id) FROM mention ORDER BY 1",
    ];
    for query in queries {
        client.run("SET shoal_disabled_passes = 'look_up_joins'");
        let expected = client.run(query);
        client.run("SET shoal_disabled_passes = ''");
        assert_eq!(client.run(query), expected, "{query}");
        let path = path_to_account(&mut client, query);
        assert!(path.starts_with("DISTRIBUTED"), "{query}: {path}");
    }
}

#[test]
fn explain_says_why_an_index_is_used_or_not() {
    let mut client = accounts();
    let statements = [
        "SELECT note FROM account WHERE region = 5",
        "SELECT id FROM account WHERE email = 'user5'",
        "SELECT note FROM account WHERE region > 5 AND email = 5",
        "UPDATE account SET id = id + 5000 WHERE email = 'user5'",
        "INSERT INTO account (id) VALUES (0)",
    ];
    let explain = |statement| {
        format!(
            "{statement}\n{}\n",
            client.run(&format!("EXPLAIN {statement}")).join("\n")
        )
    };
    insta::assert_snapshot!(statements.map(explain).join("\n"));
}
