//! Random tables, built twice: partitioned over a cluster, and plain.

use std::fmt;

use std::sync::LazyLock;

use fastrand::Rng;
use itertools::Itertools;

use crate::random::{COLUMNS, Choose, Column, Kind};

pub const TABLES: [&str; 4] = ["w", "x", "y", "z"];

/// As the error for a wrong name lists them, so that a new pass is tested too.
static OPTIONAL_PASSES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let error = shoal::Database::new(1, 1)
        .unwrap()
        .session()
        .query("SET shoal_disabled_passes = '?'")
        .unwrap_err();
    error
        .message()
        .split_once("the passes are ")
        .unwrap()
        .1
        .to_owned()
        .leak()
        .split(", ")
        .collect()
});

/// A cluster, and the statements that fill it.
pub struct Setup {
    pub servers: usize,
    pub workers: usize,
    pub statements: Vec<String>,
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            servers,
            workers,
            statements,
        } = self;
        write!(
            f,
            "-- shoal --servers {servers} --workers {workers}\n{};",
            statements.join(";\n")
        )
    }
}

pub struct World {
    pub tested: Setup,
    pub reference: Setup,
    /// The tested cluster's servers that are not stopped.
    pub running: Vec<usize>,
}

impl World {
    pub fn new(rng: &mut Rng) -> Self {
        let servers = rng.pick(&[1, 2, 3, 3, 4, 5]);
        let mut tested = vec![
            // A hang becomes an error.
            "SET ob_query_timeout = 120000000".to_string(),
            format!(
                "CREATE TABLEGROUP g SHARDING = '{}'",
                rng.pick(&["ADAPTIVE", "PARTITION", "NONE"])
            ),
        ];
        let mut reference = vec![
            "SET shoal_disabled_passes = 'prune_partitions', shoal_dynamic_pruning = 0, shoal_runtime_filters = 0"
                .to_string(),
        ];
        // Tables that are partitioned alike are the ones that can be joined in place.
        let common = Partitioning::new(rng);
        for name in TABLES {
            let own = Partitioning::new(rng);
            let (option, partitioning) = match rng.u32(..12) {
                0 => ("", None),
                1 => (
                    "DUPLICATE_SCOPE = 'cluster'",
                    rng.percent(30).then_some(&own),
                ),
                // A group's bounds must be of one type, and `d` is a DATE in only some tables.
                2..=3 if !(common.clause.contains("COLUMNS") && common.columns.contains(&"d")) => {
                    ("TABLEGROUP = g", Some(&common))
                }
                2..=6 => ("", Some(&common)),
                _ => ("", Some(&own)),
            };
            let (clause, used) = partitioning.map_or(("", &[][..]), |it| (&it.clause, &it.columns));
            let keyed = rng.percent(35);
            let key = ["id"].iter().chain(used).copied().unique().collect_vec();
            let columns = COLUMNS.map(|column| {
                let required =
                    column.0 == "id" || (keyed && key.contains(&column.0)) || rng.percent(15);
                Definition::new(rng, column, required)
            });
            let list = columns.iter().map(|column| &column.text).join(", ");
            let key = if keyed {
                format!(", PRIMARY KEY ({})", key.join(", "))
            } else {
                String::new()
            };
            tested.push(format!(
                "CREATE TABLE {name} ({list}{key}) {option} {clause}"
            ));
            reference.push(format!("CREATE TABLE {name} ({list})"));
            for insert in inserts(rng, name, &columns) {
                tested.push(insert.clone());
                reference.push(insert);
            }
            if partitioning.is_some_and(|it| it.one_level) && option.is_empty() && rng.percent(30) {
                tested.push(format!(
                    "ALTER TABLE {name} MOVE PARTITION p0 TO SERVER {}",
                    rng.usize(..servers)
                ));
            }
        }
        let mut running = (0..servers).collect_vec();
        while running.len() > 1 && rng.percent(25) {
            tested.push(format!(
                "ALTER SYSTEM STOP SERVER {}",
                running.remove(rng.usize(..running.len()))
            ));
        }
        Self {
            running,
            tested: Setup {
                servers,
                workers: rng.usize(1..=2),
                statements: tested,
            },
            reference: Setup {
                servers: 1,
                workers: 1,
                statements: reference,
            },
        }
    }
}

/// Variables that must change no answer.
pub struct Settings {
    pub disabled_passes: String,
    pub small_batches: bool,
    pub failing_tasks: bool,
    /// Slices spill, and a hash table may be refused.
    pub scarce_memory: bool,
    dynamic_pruning: bool,
    runtime_filters: bool,
}

impl Settings {
    pub fn new(rng: &mut Rng) -> Self {
        let chance = rng.pick(&[0, 0, 10, 40]);
        Self {
            disabled_passes: OPTIONAL_PASSES
                .iter()
                .filter(|_| rng.percent(chance))
                .join(","),
            small_batches: rng.percent(20),
            failing_tasks: rng.percent(15),
            scarce_memory: rng.percent(4),
            dynamic_pruning: rng.percent(85),
            runtime_filters: rng.percent(85),
        }
    }

    pub fn statement(&self) -> String {
        let either = |changed, value| if changed { value } else { "DEFAULT" };
        format!(
            "SET shoal_disabled_passes = '{}', shoal_batch_rows = {}, shoal_task_failure_rate = {}, \
             shoal_memory_limit = {}, shoal_dynamic_pruning = {}, shoal_runtime_filters = {}",
            self.disabled_passes,
            either(self.small_batches, "2"),
            either(self.failing_tasks, "0.05"),
            either(self.scarce_memory, "'8K'"),
            u8::from(self.dynamic_pruning),
            u8::from(self.runtime_filters),
        )
    }
}

struct Definition {
    text: String,
    /// What its rows are drawn from.
    values: Vec<&'static str>,
}

impl Definition {
    fn new(rng: &mut Rng, (name, kind): Column, required: bool) -> Self {
        let ty = rng.pick(match kind {
            Kind::Integer => &[
                "INT",
                "INT",
                "BIGINT",
                "TINYINT",
                "INT UNSIGNED",
                "BIGINT UNSIGNED",
            ][..],
            Kind::Fraction => &["DECIMAL(6,2)", "DECIMAL(6,2)", "DECIMAL(24,1)", "DOUBLE"],
            Kind::Text => &["VARCHAR(8)", "VARCHAR(20)", "CHAR(4)"],
            Kind::ExactText => &["VARCHAR(8) COLLATE utf8mb4_bin"],
            Kind::Date => &["DATE", "DATETIME"],
        });
        let fits = |value: &&str| {
            !(ty.ends_with("UNSIGNED") && value.starts_with('-')
                || ty == "DATE" && value.contains(':'))
        };
        let mut values = kind.values().iter().copied().filter(fits).collect_vec();
        match rng.u32(..6) {
            0 => values = rng.some(&values),
            1 => values.extend([rng.pick(&values); 10]),
            _ => {}
        }
        if !required {
            values.extend(vec!["NULL"; rng.pick(&[0, 1, 2, 5])]);
        }
        Self {
            text: format!("{name} {ty}{}", if required { " NOT NULL" } else { "" }),
            values,
        }
    }
}

/// Several statements, so that a partition has several chunks.
fn inserts(rng: &mut Rng, table: &str, columns: &[Definition]) -> Vec<String> {
    let rows = (0..rng.pick(&[0, 1, 3, 6, 8, 10, 12, 12, 16, 16, 20, 24]))
        .map(|id| {
            format!(
                "({id}, {})",
                columns[1..]
                    .iter()
                    .map(|column| rng.pick(&column.values))
                    .join(", ")
            )
        })
        .collect_vec();
    rows.chunks(10)
        .map(|rows| format!("INSERT INTO {table} VALUES {}", rows.join(", ")))
        .collect()
}

/// A PARTITION BY clause that has a place for every row.
struct Partitioning {
    clause: String,
    columns: Vec<&'static str>,
    one_level: bool,
}

impl Partitioning {
    fn new(rng: &mut Rng) -> Self {
        let first = Level::new(rng);
        let mut clause = format!("PARTITION BY {}", first.method);
        let mut columns = first.columns.clone();
        let second = rng.percent(25).then(|| Level::new(rng));
        if let Some(second) = &second {
            let template = second.list("SUBPARTITION");
            clause += &format!(
                " SUBPARTITION BY {} SUBPARTITION TEMPLATE {template}",
                second.method
            );
            columns.extend(&second.columns);
        }
        clause += &format!(" {}", first.list("PARTITION"));
        Self {
            clause,
            columns,
            one_level: second.is_none(),
        }
    }
}

struct Level {
    method: String,
    columns: Vec<&'static str>,
    /// What follows each partition's name.
    partitions: Vec<String>,
}

impl Level {
    fn new(rng: &mut Rng) -> Self {
        let integers = Kind::Integer.bounds();
        let (expression, read, bounds) = rng.pick(&[
            ("id", "id", integers),
            ("a", "a", integers),
            ("a", "a", integers),
            ("a", "a", integers),
            ("b", "b", integers),
            ("ABS(a)", "a", integers),
            ("a DIV 2", "a", integers),
            ("MONTH(d)", "d", integers),
            ("YEAR(d)", "d", &["2021", "2022", "2023", "2024"]),
            ("TO_DAYS(d)", "d", &["738520", "738521", "738522", "738886"]),
        ]);
        let choices: [&[usize]; 9] = [&[0], &[1], &[1], &[4], &[4], &[5], &[6], &[1, 2], &[4, 1]];
        let mut columns = rng
            .pick(&choices)
            .iter()
            .map(|&at| COLUMNS[at])
            .collect_vec();
        let method = rng.pick(&[
            "HASH",
            "HASH",
            "KEY",
            "KEY",
            "RANGE",
            "RANGE COLUMNS",
            "LIST",
            "LIST COLUMNS",
        ]);
        if method == "KEY" && rng.percent(15) {
            columns = vec![COLUMNS[3]];
        }
        let (subject, names, bounds) = if method == "KEY" || method.ends_with("COLUMNS") {
            let names = columns.iter().map(|column| column.0).collect_vec();
            let tuples = columns
                .iter()
                .map(|column| rng.some(column.1.bounds()))
                .multi_cartesian_product();
            (
                names.join(", "),
                names,
                tuples.map(|tuple| tuple.join(", ")).take(8).collect_vec(),
            )
        } else {
            (
                expression.into(),
                vec![read],
                rng.some(bounds).into_iter().map(String::from).collect(),
            )
        };
        let partitions = match method {
            "HASH" | "KEY" => vec![String::new(); rng.pick(&[1, 2, 3, 4, 4, 7])],
            "RANGE" | "RANGE COLUMNS" => {
                let last = vec!["MAXVALUE"; names.len()].join(", ");
                bounds
                    .iter()
                    .chain([&last])
                    .map(|bound| format!(" VALUES LESS THAN ({bound})"))
                    .collect()
            }
            _ => lists(rng, bounds, names.len()),
        };
        Self {
            method: format!("{method} ({subject})"),
            columns: names,
            partitions,
        }
    }

    fn list(&self, word: &str) -> String {
        let each = self
            .partitions
            .iter()
            .enumerate()
            .map(|(at, values)| format!("{word} p{at}{values}"));
        format!("({})", each.format(", "))
    }
}

fn lists(rng: &mut Rng, mut values: Vec<String>, width: usize) -> Vec<String> {
    if rng.bool() {
        values.push(vec!["NULL"; width].join(", "));
    }
    if width > 1 {
        values = values.iter().map(|tuple| format!("({tuple})")).collect();
    }
    rng.shuffle(&mut values);
    let lists = values.chunks(rng.usize(1..=3)).map(|list| list.join(", "));
    lists
        .chain(["DEFAULT".into()])
        .map(|list| format!(" VALUES IN ({list})"))
        .collect()
}
