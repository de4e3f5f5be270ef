//! TPC-H at a small scale.

use crate::queries::queries;
use crate::support::Client;

fn loaded(servers: usize) -> Client {
    let mut client = Client::new(servers, 1);
    client.run("CALL dbgen(0.005)");
    client
}

#[test]
fn answers_are_the_same_on_any_cluster_at_any_degree() {
    let mut answers = Vec::new();
    for servers in [1, 3, 8] {
        let mut client = loaded(servers);
        for degree in [1, 8] {
            client.run(&format!("SET ob_stmt_parallel_degree = {degree}"));
            answers.push(
                queries()
                    .iter()
                    .map(|query| client.run(query))
                    .collect::<Vec<_>>(),
            );
        }
    }
    for (number, first) in answers[0].iter().enumerate() {
        for other in &answers {
            assert_eq!(other[number], *first, "Q{}", number + 1);
        }
    }

    // The snapshot keeps the size and the first row of each answer.
    let heads = answers[0].iter().zip(1..).map(|(rows, number)| {
        format!(
            "Q{number}: {} rows, from {}",
            rows.len(),
            rows.first().map_or("", |row| row)
        )
    });
    insta::assert_snapshot!("tpch_answers", heads.collect::<Vec<_>>().join("\n"));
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
