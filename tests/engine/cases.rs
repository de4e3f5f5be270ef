//! Runs every `.slt` file under `testdata/`.
//!
//! There is one record beyond sqllogictest's: `partitions`, whose query is explained and must read
//! no partition but those listed.

use std::collections::BTreeSet;

use regex::Regex;
use shoal::Error;
use sqllogictest::{DB, DBOutput, DefaultColumnType, Normalizer, Runner};

use crate::support::Client;

const PARTITIONS: &str = "partitions of ";

impl DB for Client {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let rows = match sql.strip_prefix(PARTITIONS) {
            Some(query) => Some(vec![
                [PARTITIONS.into()]
                    .into_iter()
                    .chain(partitions(
                        &Client::run(self, &format!("EXPLAIN {query}")).concat(),
                    ))
                    .collect(),
            ]),
            None => self.try_run(sql)?,
        };
        let shown = |value: String| {
            if value.is_empty() {
                "(empty)".into()
            } else {
                value
            }
        };
        Ok(
            rows.map_or(DBOutput::StatementComplete(0), |rows| DBOutput::Rows {
                types: Vec::new(),
                rows: rows
                    .into_iter()
                    .map(|row| row.into_iter().map(shown).collect())
                    .collect(),
            }),
        )
    }
}

/// Unfolds each `partitions(p[0-1], p3sp[0-1])` of a plan.
fn partitions(plan: &str) -> BTreeSet<String> {
    let (lists, level) = (
        Regex::new(r"partitions\((.*?)\)").unwrap(),
        Regex::new(r"(s?p)\[?(\d+)(?:-(\d+))?").unwrap(),
    );
    assert!(lists.is_match(plan));
    let items = lists
        .captures_iter(plan)
        .flat_map(|list| list.get(1).unwrap().as_str().split_terminator(", "));
    let unfolded = items.flat_map(|item| {
        level
            .captures_iter(item)
            .fold(vec![String::new()], |names, run| {
                let positions = run[2].parse::<usize>().unwrap()
                    ..=run
                        .get(3)
                        .map_or(&run[2], |last| last.as_str())
                        .parse()
                        .unwrap();
                itertools::iproduct!(&names, positions)
                    .map(|(name, at)| format!("{name}{}{at}", &run[1]))
                    .collect()
            })
    });
    unfolded.collect()
}

fn matches(_: Normalizer, actual: &[Vec<String>], expected: &[String]) -> bool {
    match actual {
        [row] if row[0] == PARTITIONS => row[1..]
            .iter()
            .all(|read| expected.concat().split(' ').any(|allowed| allowed == read)),
        _ => actual
            .iter()
            .map(|row| row.join("\t"))
            .eq(expected.iter().cloned()),
    }
}

fn run_files(pattern: &str, (servers, workers): (usize, usize), prelude: &'static str) {
    let paths: Vec<_> = glob::glob(pattern).unwrap().map(Result::unwrap).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let script = std::fs::read_to_string(&path)
            .unwrap()
            .replace("\npartitions\n", &format!("\nquery T\n{PARTITIONS}"));
        let mut runner = Runner::new(|| async move {
            let mut client = Client::new(servers, workers);
            client.try_run(prelude).map(|_| client)
        });
        runner.with_validator(matches);
        runner
            .run_script_with_name(&script, path.display().to_string())
            .unwrap_or_else(|error| panic!("{}", error.display(false)));
    }
}

#[test]
fn all_on_the_default_cluster() {
    run_files("testdata/**/*.slt", (4, 1), "");
}

#[test]
fn on_one_server() {
    run_files("testdata/cases/*.slt", (1, 1), "");
}

#[test]
fn on_three_servers_with_two_workers() {
    run_files("testdata/cases/*.slt", (3, 2), "");
}

#[test]
fn on_eight_servers() {
    run_files("testdata/cases/*.slt", (8, 1), "");
}

#[test]
fn with_tasks_failing_and_two_servers_stopped() {
    let faults = "SET shoal_task_failure_rate = 0.05; ALTER SYSTEM STOP SERVER 0; ALTER SYSTEM STOP SERVER 2";
    run_files("testdata/cases/*.slt", (4, 1), faults);
}

#[test]
fn with_two_rows_to_a_batch_and_few_passes() {
    let settings = "SET shoal_batch_rows = 2, shoal_runtime_filters = 0, shoal_dynamic_pruning = 0, \
                    shoal_disabled_passes = 'use_not_null,order_joins,choose_sides,reduce_group_keys,split_distinct,push_limits'";
    run_files("testdata/cases/*.slt", (4, 1), settings);
}
