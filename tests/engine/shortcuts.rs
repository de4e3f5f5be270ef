//! The executor's and the optimizer's shortcuts for large inputs. Each query is compared with one that
//! means the same, but is written so that the shortcut does not recognise it.

use itertools::Itertools;

use crate::support::Client;

/// Runs `test` under each model, with two tables of random rows that have ties and NULLs.
fn with_tables(test: impl Fn(&mut Client)) {
    let settings = [
        "SET shoal_model = 'layered', shoal_batch_rows = 100",
        "SET shoal_model = 'ob4', ob_stmt_parallel_degree = 3",
    ];
    for (seed, setting) in settings.into_iter().enumerate() {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let mut client = Client::new(3, 1);
        for (table, rows) in [("a", 90), ("b", 400)] {
            let mut value = |text: &dyn Fn(i32) -> String, count: i32| match random.i32(-1..count) {
                -1 => "NULL".into(),
                number => text(number),
            };
            let words = ["'é'", "'E'", "'一'", "'⼀'", "'丁，'", "'丁,'", "''"];
            let row = |id: i32| {
                let g = value(&|number| number.to_string(), 3);
                let v = value(&|number| (number - 10).to_string(), 20);
                let w = value(&|number| number.to_string(), 12);
                let f = value(&|number| format!("{}e0 / 4", number - 9), 18);
                let s = value(&|number| words[number as usize].into(), 7);
                format!("({id}, {g}, {v}, {w}, {f}, {s})")
            };
            let rows = (0..rows).map(row).join(",");
            client.run(&format!(
                "CREATE TABLE {table} (id INT PRIMARY KEY, g INT, v INT, w INT, f DOUBLE, s VARCHAR(9))
                     COLLATE utf8mb4_0900_ai_ci PARTITION BY HASH(id) PARTITIONS 2;
                 INSERT INTO {table} VALUES {rows}"
            ));
        }
        client.run(setting);
        test(&mut client);
    }
}

#[track_caller]
fn assert_same_rows(client: &mut Client, quick: &str, plain: &str) {
    let expected = client.run(plain).into_iter().sorted().collect_vec();
    let found = client.run(quick).into_iter().sorted().collect_vec();
    assert!(!expected.is_empty(), "no rows: {plain}");
    assert_eq!(found, expected, "{quick}");
}

fn plan_has(client: &mut Client, query: &str, text: &str) -> bool {
    client
        .run(&format!("EXPLAIN {query}"))
        .join("\n")
        .contains(text)
}

#[test]
fn joins_on_comparisons_give_what_trying_every_pair_gives() {
    let conditions = [
        "a.v < b.v",
        "a.f >= b.f",
        "a.v <> b.v",
        "a.s > b.s",
        "a.g = b.g AND a.v <= b.v",
        "a.g <=> b.g AND a.f > b.f",
        "a.g = b.g AND a.s <> b.s",
        "b.v BETWEEN a.v AND a.w",
        "a.v > b.v - 2 AND a.v < b.v + 2 AND a.g <> b.g",
        "a.v = b.v OR a.w = b.v OR (a.s = b.s AND a.g < b.g)",
    ];
    let queries = [
        "SELECT COUNT(*), SUM(a.id * b.id) FROM a JOIN b ON ?",
        "SELECT COUNT(*), SUM(a.id + COALESCE(b.id, 1000)) FROM a LEFT JOIN b ON ?",
        "SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE ?)",
        "SELECT id, NOT EXISTS (SELECT 1 FROM a WHERE ?) FROM b",
        "SELECT a.w, COUNT(*), COUNT(b.w), SUM(b.f), MIN(b.v), MAX(b.id) FROM a JOIN b ON ? GROUP BY a.w",
        "SELECT id, (SELECT MAX(a.id) FROM a WHERE ?), (SELECT COUNT(*) FROM a WHERE ?) FROM b",
    ];
    with_tables(|client| {
        for (query, condition) in queries.iter().cartesian_product(conditions) {
            let hidden = format!("IF({condition}, 1, 0)");
            assert_same_rows(
                client,
                &query.replace('?', condition),
                &query.replace('?', &hidden),
            );
        }
    });
}

#[test]
fn not_in_on_several_columns_knows_each_pattern_of_nulls() {
    with_tables(|client| {
        for columns in [
            &["v", "w"][..],
            &["s", "v", "f"],
            &["g", "v", "w", "f", "s"],
        ] {
            let list = columns.join(", ");
            let equal = columns
                .iter()
                .map(|column| format!("a.{column} = b.{column}"))
                .join(" AND ");
            let quick =
                format!("SELECT id, ({list}) IN (SELECT {list} FROM a WHERE id < 25) FROM b");
            let plain = format!(
                "SELECT b.id, NULLIF(MAX(CASE {equal} WHEN 1 THEN 2 WHEN 0 THEN 0 ELSE 1 END), 1) DIV 2
                 FROM b JOIN a ON a.id < 25 GROUP BY b.id"
            );
            assert_same_rows(client, &quick, &plain);
        }
    });
}

#[test]
fn sliding_frames_give_what_a_join_gives() {
    with_tables(|client| {
        for (before, after) in [(70, 0), (3, 2), (40, 40), (0, 1000)] {
            let quick = format!(
                "SELECT id, SUM(f) OVER x, BIT_XOR(w) OVER x FROM b
                 WINDOW x AS (PARTITION BY id % 2 ORDER BY id ROWS BETWEEN {before} PRECEDING AND {after} FOLLOWING)"
            );
            let plain = format!(
                "SELECT b.id, SUM(c.f), BIT_XOR(c.w) FROM b JOIN b c
                 ON b.id % 2 = c.id % 2 AND c.id BETWEEN b.id - 2 * {before} AND b.id + 2 * {after} GROUP BY b.id"
            );
            assert_same_rows(client, &quick, &plain);
        }
    });
}

#[test]
fn a_bound_on_a_rank_keeps_ties() {
    with_tables(|client| {
        for call in [
            "RANK() OVER (PARTITION BY s ORDER BY f DESC)",
            "ROW_NUMBER() OVER (ORDER BY s, v, id)",
        ] {
            for bound in ["<= 30", "< 2", "= 1"] {
                let ranked = format!("SELECT id, n FROM (SELECT id, {call} AS n FROM b) r");
                let quick = format!("{ranked} WHERE n {bound}");
                assert!(plan_has(client, &quick, "topn("));
                assert_same_rows(client, &quick, &format!("{ranked} WHERE n + 0 {bound}"));
            }
        }
    });
}

#[test]
fn a_top_n_sort_gives_the_first_rows_of_a_full_sort() {
    with_tables(|client| {
        // Batches of falling sizes stay apart as chunks, whose zone maps overlap only in part.
        client.run("CREATE TABLE c (id INT PRIMARY KEY, t INT, v INT, s VARCHAR(9))");
        for (chunk, copies) in [16, 7, 3, 1].into_iter().enumerate() {
            client.run(&format!(
                "INSERT INTO c SELECT {chunk} * 100000 + a.id * 1000 + b.id, {chunk} % 3 * 10 + b.w, b.v, b.s
                 FROM a, b WHERE a.id < {copies} AND (b.w IS NOT NULL OR {chunk} = 2)"
            ));
        }
        for keys in [
            "t, id",
            "t DESC, id",
            "t DESC, s DESC, v, id DESC",
            "s, t DESC, id",
            "id DESC",
        ] {
            let all = client.run(&format!("SELECT id FROM c ORDER BY {keys}"));
            for count in [1, 40, 300] {
                let first = client.run(&format!("SELECT id FROM c ORDER BY {keys} LIMIT {count}"));
                assert_eq!(first, all[..count], "{keys} LIMIT {count}");
            }
        }
    });
}

#[test]
fn a_rollup_from_its_finest_groups_gives_what_copying_the_rows_gives() {
    with_tables(|client| {
        let query = |extra: &str| {
            format!(
                "SELECT g, w, GROUPING(w), COUNT(*), AVG(v), MAX(f) FROM b GROUP BY g, w WITH ROLLUP {extra}"
            )
        };
        let copying = query("HAVING COUNT(DISTINCT id) > 0");
        assert!(
            plan_has(client, &query(""), "HASH ROLLUP")
                && !plan_has(client, &copying, "HASH ROLLUP")
        );
        assert_eq!(client.run(&query("")), client.run(&copying));
    });
}

#[test]
fn a_runtime_filter_on_text_passes_every_spelling() {
    let mut client = Client::new(3, 1);
    client.numbers("n", 3000, "k", "");
    client.run(
        "CREATE TABLE t (k INT, s VARCHAR(20)) COLLATE utf8mb4_0900_ai_ci PARTITION BY HASH(k) PARTITIONS 3;
         INSERT INTO t SELECT k, CONCAT(ELT(k % 3 + 1, 'ß一', 'SS⼀', 'ss丁'), k DIV 3) FROM n;
         CREATE TABLE u (s VARCHAR(20)) COLLATE utf8mb4_0900_ai_ci;
         INSERT INTO u VALUES ('ss一7'), ('sS丁8'), (NULL)",
    );
    let joined = "SELECT k FROM u JOIN (SELECT k, s FROM t UNION ALL SELECT -k, s FROM t) t USING (s) ORDER BY k";
    assert!(plan_has(&mut client, joined, "runtime_filter"));
    assert_eq!(client.run(joined), ["-26", "-22", "-21", "21", "22", "26"]);
}

#[test]
fn a_dear_cte_is_computed_once_unless_every_reader_narrows_it() {
    let mut client = Client::new(3, 1);
    client.numbers("t", 12_000, "k", "PARTITION BY HASH(k) PARTITIONS 3");
    let with = "WITH c AS (SELECT k % 5 AS g, SUM(k) AS s FROM t GROUP BY k % 5)";

    let whole = format!("{with} SELECT g FROM c WHERE s = (SELECT MAX(s) FROM c)");
    assert!(plan_has(&mut client, &whole, "TEMP TABLE ACCESS"));
    assert_eq!(
        client.run(&whole),
        client.run(&format!("{with} SELECT g FROM c ORDER BY s DESC LIMIT 1"))
    );

    let narrowed = format!("{with} SELECT y.s - x.s FROM c x, c y WHERE x.g = 1 AND y.g = 2");
    assert!(!plan_has(&mut client, &narrowed, "TEMP TABLE ACCESS"));
    assert_eq!(client.run(&narrowed), ["2400"]);
}

#[test]
fn a_dear_cte_does_not_fail_for_a_row_that_its_reader_rules_out() {
    let mut client = Client::new(3, 1);
    client.numbers("t", 12_000, "k", "PARTITION BY HASH(k) PARTITIONS 3");
    let query = "WITH c AS (SELECT k, EXP(k) AS e, COUNT(*) AS n FROM t GROUP BY k)
                 SELECT ROUND(e), (SELECT MAX(n) FROM c) FROM c WHERE k = 1";
    assert_eq!(client.run(query), ["3|1"]);
}

#[test]
fn an_aggregate_over_an_inequality_holds_only_a_part_of_its_larger_side() {
    let mut client = Client::new(1, 1);
    client.numbers("few", 20, "k", "");
    client.numbers("many", 600_000, "k", "");
    let expected = client.run("SELECT SUM(k) * 20 FROM many WHERE k > 0");
    client.run("SET shoal_memory_limit = '1M'");
    let query = "SELECT SUM(many.k) FROM few JOIN many ON many.k > few.k DIV 100";
    assert_eq!(client.run(query), expected);
}

#[test]
fn a_recursion_over_a_large_table_reaches_every_row() {
    let mut client = Client::new(3, 1);
    client.numbers("t", 2048, "k", "PARTITION BY HASH(k) PARTITIONS 3");
    let levels = client.run(
        "WITH RECURSIVE tree (k, depth) AS (
             SELECT 1, 0 UNION ALL SELECT t.k, depth + 1 FROM tree JOIN t ON t.k DIV 2 = tree.k AND t.k < 2048)
         SELECT COUNT(*) FROM tree GROUP BY depth ORDER BY depth",
    );
    assert_eq!(
        levels,
        (0..11).map(|depth| (1 << depth).to_string()).collect_vec()
    );
}

#[test]
fn grouping_before_a_join_takes_that_sides_group_keys_along() {
    with_tables(|client| {
        let query = "SELECT a.id, b.g + 0, b.g, SUM(b.v * 1.5), COUNT(*) FROM a JOIN b ON a.id = b.w GROUP BY 1, 2, 3";
        let by_text = "SELECT HEX(a.s), b.g, SUM(b.v * 1.5), COUNT(*) FROM a JOIN b ON a.id = b.w GROUP BY 1, 2";
        let plans = |client: &mut Client| client.run(&format!("EXPLAIN BASIC {by_text}"));
        let rows = |client: &mut Client| {
            [query, by_text].map(|query| client.run(query).into_iter().sorted().collect_vec())
        };
        let early = (plans(client), rows(client));
        client.run("SET shoal_disabled_passes = 'aggregate_early'");
        assert_ne!(early.0, plans(client));
        assert_eq!(early.1, rows(client));
    });
}
