//! Estimates of rows, against the rows that queries give.

use crate::support::Client;

/// The estimated rows of the top operator of a query's plan.
fn estimate(client: &mut Client, query: &str) -> f64 {
    let plan = client.run(&format!("EXPLAIN {query}")).join("\n");
    let top = plan.lines().find(|line| line.starts_with("|0 ")).unwrap();
    top.split('|').nth(4).unwrap().trim().parse().unwrap()
}

#[track_caller]
fn assert_close(client: &mut Client, query: &str) {
    let estimated = estimate(client, query);
    let actual = client.run(query).len() as f64;
    assert!(
        estimated <= 2.0 * actual.max(2.0) && actual <= 2.0 * estimated,
        "{query} gives {actual} rows, and {estimated} were estimated"
    );
}

#[test]
fn having_is_tried_on_whole_groups() {
    let mut client = Client::new(2, 2);
    client.numbers("t", 20_000, "k DIV 4", "");
    for condition in [
        "SUM(k % 50) > 1000",
        "SUM(k % 50) > 180",
        "COUNT(*) = 4",
        "COUNT(DISTINCT k % 2) > 2",
        "MIN(k) < 1000 OR MAX(k) > 19000",
        // A group's values are alike, so their averages vary as widely as the values do.
        "AVG(k) > 19000",
        "SUM(k * 1e0) / COUNT(*) BETWEEN 1000 AND 19000",
    ] {
        assert_close(
            &mut client,
            &format!("SELECT v FROM t GROUP BY v HAVING {condition}"),
        );
    }
    assert_close(
        &mut client,
        "SELECT v FROM t WHERE k % 4 > 0 GROUP BY v HAVING COUNT(*) = 3",
    );
}

#[test]
fn having_allows_for_a_few_large_groups() {
    // There are 200 groups of 50 rows and 10,000 of one, so the average group has 2.
    let mut client = Client::new(2, 2);
    client.numbers("t", 20_000, "IF(k < 10000, k DIV 50, k)", "");
    assert_close(
        &mut client,
        "SELECT v FROM t GROUP BY v HAVING COUNT(*) > 40",
    );
    assert_close(
        &mut client,
        "SELECT v FROM t GROUP BY v HAVING COUNT(*) = 1",
    );
}

#[test]
fn trying_a_having_raises_no_error_or_warning() {
    let mut client = Client::new(2, 2);
    client.numbers("t", 100, "NULLIF(k DIV 2, 0)", "");
    for condition in [
        "SUM(CONCAT(k, 'x')) > 1",
        "MAX(k) * 9223372036854775807 > 1",
    ] {
        client.run(&format!(
            "EXPLAIN SELECT v FROM t GROUP BY v HAVING {condition}"
        ));
        assert!(client.run("SHOW WARNINGS").is_empty(), "{condition}");
    }
}

#[test]
fn a_join_allows_for_the_range_of_keys_that_the_other_side_has() {
    // The calendar has 100 years of 200 days, and there are sales in 5 of them.
    let mut client = Client::new(2, 2);
    client.numbers("days", 20_000, "k DIV 200", "");
    client.numbers("sales", 5000, "10000 + k % 1000", "");
    for filter in ["d.v = 52", "d.v >= 50", "d.v < 51", "d.k % 3 = 0"] {
        let join = format!("SELECT s.k FROM sales s JOIN days d ON s.v = d.k WHERE {filter}");
        assert_close(&mut client, &join);
        let semi_join =
            format!("SELECT k FROM sales WHERE v IN (SELECT k FROM days d WHERE {filter})");
        assert_close(&mut client, &semi_join);
    }

    // These years have no sales.
    let early = "SELECT s.k FROM sales s JOIN days d ON s.v = d.k WHERE d.v < 40";
    assert!(estimate(&mut client, early) < 100.0);
}
