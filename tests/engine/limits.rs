//! Input at and past the limits of `docs/limits.md`.

use itertools::Itertools;

use crate::support::Client;

#[test]
fn long_lists_work() {
    let mut client = Client::new(4, 1);
    client.numbers("t", 100, "k", "PARTITION BY HASH(k) PARTITIONS 4");
    let evens = || (0..100_000).map(|n| 2 * n);
    assert_eq!(
        client.number(&format!(
            "SELECT COUNT(*) FROM t WHERE k IN ({})",
            evens().join(",")
        )),
        50
    );
    assert_eq!(
        client.number(&format!(
            "SELECT COUNT(*) FROM t WHERE k = {}",
            evens().join(" OR k = ")
        )),
        50
    );
}

#[test]
fn sixty_four_tables_join() {
    let mut client = Client::new(4, 1);
    client.numbers("t", 10, "(k + 1) % 10", "PARTITION BY HASH(k) PARTITIONS 2");
    let joins = (1..64)
        .map(|n| format!("JOIN t t{n} ON t{n}.k = t{}.v", n - 1))
        .join(" ");
    assert_eq!(
        client.run(&format!("SELECT t63.k FROM t t0 {joins} WHERE t0.k = 0")),
        ["3"]
    );
}

#[test]
fn too_much_is_refused_and_the_next_statement_runs() {
    let mut client = Client::new(4, 1);
    let mut refuses = |sql: &str, code: u16| {
        assert_eq!(client.fails(sql).code(), code, "{sql:.60}");
        assert_eq!(client.number("SELECT 1"), 1);
    };

    // These expressions nest too deeply.
    let nested = |open: &str, depth| format!("SELECT {}1{}", open.repeat(depth), ")".repeat(depth));
    refuses(&nested("(", 100_000), 1436);
    refuses(&nested("(SELECT ", 3000), 1436);
    refuses(&format!("SELECT {}1", "1 + ".repeat(300_000)), 1436);
    refuses(&format!("SELECT {}1", "NOT ".repeat(100_000)), 1436);

    // These queries read too many tables. Each CTE doubles the one before it.
    let unions = "SELECT 1 UNION ".repeat(50_000);
    refuses(&format!("{unions}SELECT 1"), 1116);
    let doubling = (1..40)
        .map(|n| format!(", c{n} AS (SELECT 1 FROM c{0} a, c{0} b)", n - 1))
        .join("");
    refuses(
        &format!("WITH c0 AS (SELECT 1){doubling} SELECT * FROM c39"),
        1116,
    );

    // This table has too many partitions, and this string is too long.
    refuses(
        "CREATE TABLE t (k INT) PARTITION BY HASH(k) PARTITIONS 2000000000",
        1499,
    );
    refuses("SELECT REPEAT(REPEAT('abc', 3000), 3000000)", 1301);

    // These recursions never end, and the first doubles its rows in each round.
    for from in ["r, (SELECT 1 UNION SELECT 2) two", "r"] {
        let cte = format!("r (n) AS (SELECT 1 UNION ALL SELECT n FROM {from})");
        refuses(
            &format!("WITH RECURSIVE {cte} SELECT COUNT(*) FROM r"),
            3636,
        );
    }
}
