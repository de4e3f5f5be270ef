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
            Some(query) => {
                // The row starts with a marker, by which `matches` knows it.
                let plan = Client::run(self, &format!("EXPLAIN {query}")).concat();
                let mut row = vec![PARTITIONS.to_string()];
                row.extend(partitions(&plan));
                Some(vec![row])
            }
            None => self.try_run(sql)?,
        };
        let Some(rows) = rows else {
            return Ok(DBOutput::StatementComplete(0));
        };

        let shown = |value: String| {
            if value.is_empty() {
                "(empty)".into()
            } else {
                value
            }
        };
        let rows = rows
            .into_iter()
            .map(|row| row.into_iter().map(shown).collect())
            .collect();
        Ok(DBOutput::Rows {
            types: Vec::new(),
            rows,
        })
    }
}

/// Unfolds each `partitions(p[0-1], p3sp[0-1])` of a plan.
fn partitions(plan: &str) -> BTreeSet<String> {
    let lists = Regex::new(r"partitions\((.*?)\)").unwrap();
    let level = Regex::new(r"(s?p)\[?(\d+)(?:-(\d+))?").unwrap();
    assert!(lists.is_match(plan));

    let mut all = BTreeSet::new();
    for list in lists.captures_iter(plan) {
        for item in list[1].split_terminator(", ") {
            // Each level of an item multiplies the names so far by its range of positions.
            let mut names = vec![String::new()];
            for run in level.captures_iter(item) {
                let first: usize = run[2].parse().unwrap();
                let last = run
                    .get(3)
                    .map_or(first, |last| last.as_str().parse().unwrap());
                names = itertools::iproduct!(&names, first..=last)
                    .map(|(name, at)| format!("{name}{}{at}", &run[1]))
                    .collect();
            }
            all.extend(names);
        }
    }
    all
}

/// Rows must match exactly, except that a plan may read fewer partitions than are listed.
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

#[derive(Clone, Copy)]
struct Cluster {
    servers: usize,
    workers: usize,
}

/// Runs each file on a new cluster, after the statements in `prelude`.
fn run_files(pattern: &str, cluster: Cluster, prelude: &'static str) {
    let paths: Vec<_> = glob::glob(pattern).unwrap().map(Result::unwrap).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let script = std::fs::read_to_string(&path)
            .unwrap()
            .replace("\npartitions\n", &format!("\nquery T\n{PARTITIONS}"));
        let mut runner = Runner::new(|| async move {
            let mut client = Client::new(cluster.servers, cluster.workers);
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
    let cluster = Cluster {
        servers: 4,
        workers: 1,
    };
    run_files("testdata/**/*.slt", cluster, "");
}

#[test]
fn on_one_server() {
    let cluster = Cluster {
        servers: 1,
        workers: 1,
    };
    run_files("testdata/cases/*.slt", cluster, "");
}

#[test]
fn on_three_servers_with_two_workers() {
    let cluster = Cluster {
        servers: 3,
        workers: 2,
    };
    run_files("testdata/cases/*.slt", cluster, "");
}

#[test]
fn on_eight_servers() {
    let cluster = Cluster {
        servers: 8,
        workers: 1,
    };
    run_files("testdata/cases/*.slt", cluster, "");
}

#[test]
fn with_tasks_failing_and_two_servers_stopped() {
    let faults = "SET shoal_task_failure_rate = 0.05; ALTER SYSTEM STOP SERVER 0; ALTER SYSTEM STOP SERVER 2";
    let cluster = Cluster {
        servers: 4,
        workers: 1,
    };
    run_files("testdata/cases/*.slt", cluster, faults);
}

#[test]
fn with_two_rows_to_a_batch_and_few_passes() {
    let settings = "SET shoal_batch_rows = 2, shoal_runtime_filters = 0, shoal_dynamic_pruning = 0, \
                    shoal_disabled_passes = 'use_not_null,order_joins,choose_sides,reduce_group_keys,split_distinct,push_limits'";
    let cluster = Cluster {
        servers: 4,
        workers: 1,
    };
    run_files("testdata/cases/*.slt", cluster, settings);
}

#[test]
fn under_ob4_at_degree_1() {
    let cluster = Cluster {
        servers: 4,
        workers: 1,
    };
    run_files("testdata/cases/*.slt", cluster, "SET shoal_model = 'ob4'");
}

#[test]
fn under_px_with_faults_and_channels_of_one_small_batch() {
    let settings = "SET shoal_model = 'ob4', ob_stmt_parallel_degree = 5, shoal_task_failure_rate = 0.05, \
                    shoal_channel_batches = 1, shoal_batch_rows = 2; ALTER SYSTEM STOP SERVER 2";
    let cluster = Cluster {
        servers: 4,
        workers: 1,
    };
    run_files("testdata/cases/*.slt", cluster, settings);
}
