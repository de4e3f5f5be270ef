//! TPC-H at a small scale.

use crate::queries::queries;
use crate::support::Client;

fn loaded(servers: usize) -> Client {
    let mut client = Client::new(servers, 1);
    client.run("CALL dbgen(0.005)");
    client
}

/// The answers that OceanBase's engine (seekdb 1.4) gave on the rows of `tpchgen-cli -s 0.005`. Each
/// is a heading and its rows, with an empty line before the next.
const ANSWERS: &str = include_str!("../../testdata/tpch-answers.txt");

/// At this scale the validation values of some queries match no row. Each entry is a query's number,
/// one of its values, and the value to use instead.
const SUBSTITUTIONS: [(usize, &str, &str); 5] = [
    (8, "BRAZIL", "EGYPT"),
    (17, "Brand#23", "Brand#54"),
    (17, "MED BOX", "MED JAR"),
    (20, "CANADA", "RUSSIA"),
    (21, "SAUDI ARABIA", "RUSSIA"),
];

#[test]
fn answers_are_oceanbases_on_any_cluster_at_any_degree() {
    let mut queries = queries();
    for (number, old, new) in SUBSTITUTIONS {
        queries[number - 1] = queries[number - 1].replace(old, new);
    }
    let answers: Vec<Vec<&str>> = ANSWERS
        .split("\n\n")
        .map(|answer| answer.lines().skip(1).collect())
        .collect();
    assert_eq!(answers.len(), queries.len());
    assert!(
        answers
            .iter()
            .all(|rows| !rows.is_empty() && rows != &["NULL"])
    );

    for servers in [1, 3, 8] {
        let mut client = loaded(servers);
        for degree in [1, 8] {
            client.run(&format!("SET ob_stmt_parallel_degree = {degree}"));
            for (index, query) in queries.iter().enumerate() {
                let number = index + 1;
                assert_eq!(
                    client.run(query),
                    answers[index],
                    "Q{number} on {servers} servers at degree {degree}"
                );
            }
        }
    }
}

#[test]
fn plans() {
    let mut client = loaded(4);
    for (query, number) in queries().iter().zip(1..) {
        insta::assert_snapshot!(
            format!("q{number:02}"),
            client.run(&format!("EXPLAIN BASIC {query}")).join("\n")
        );
    }
}
