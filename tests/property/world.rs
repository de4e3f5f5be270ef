//! Random tables, built twice: partitioned over a cluster, and plain.
//!
//! `World::new` writes the statements for both. Each table gets a `Layout`, a `Definition` for each
//! column, and the same rows on both sides. A `Partitioning` has one or two `Level`s. `Settings` are
//! drawn afresh for each query, and only the tested cluster gets them.

use std::fmt;
use std::sync::LazyLock;

use fastrand::Rng;
use itertools::Itertools;

use crate::random::{COLUMNS, Choose, Field, Kind};

pub const TABLES: [&str; 4] = ["w", "x", "y", "z"];

/// In strict mode, text that is no number fails a write, and the plan decides which rows are read.
const LENIENT_MODE: &str = "SET sql_mode = ''";

/// The names are read from the error for a wrong name, so that a new pass is tested too.
static OPTIONAL_PASSES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let error = shoal::Database::new(1, 1)
        .unwrap()
        .session()
        .query("SET shoal_disabled_passes = '?'")
        .unwrap_err();
    let (_, names) = error.message().split_once("the passes are ").unwrap();
    names.to_owned().leak().split(", ").collect()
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
            LENIENT_MODE.to_string(),
            format!(
                "CREATE TABLEGROUP g SHARDING = '{}'",
                rng.pick(&["ADAPTIVE", "PARTITION", "NONE"])
            ),
        ];
        let mut reference = vec![
            format!(
                "SET shoal_disabled_passes = '{}'",
                OPTIONAL_PASSES.join(",")
            ),
            "SET shoal_dynamic_pruning = 0, shoal_runtime_filters = 0".to_string(),
            LENIENT_MODE.to_string(),
        ];

        // The tables are made and filled in one time zone, and each query then draws its own.
        let set_zone = set_random_zone(rng);
        tested.push(set_zone.clone());
        reference.push(set_zone);

        // Under this collation, unlike the default one, trailing spaces count.
        if rng.percent(30) {
            let set_collation = "ALTER DATABASE COLLATE utf8mb4_0900_ai_ci";
            tested.push(set_collation.into());
            reference.push(set_collation.into());
        }

        // Tables that are partitioned alike are the ones that can be joined in place.
        let common = Partitioning::new(rng);
        for name in TABLES {
            let own = Partitioning::new(rng);
            let Layout {
                option,
                partitioning,
            } = Layout::new(rng, &common, &own);
            let clause = partitioning.map_or("", |it| &it.clause);

            // A primary key must include the partitioning's columns, and none of it may be NULL.
            let keyed = rng.percent(35);
            let used = partitioning.iter().flat_map(|it| &it.columns);
            let key = ["id"].iter().chain(used).copied().unique().collect_vec();
            let date_types = date_types(clause);
            let columns = COLUMNS.map(|column| {
                let required =
                    column.name == "id" || (keyed && key.contains(&column.name)) || rng.percent(15);
                Definition::new(rng, column, required, date_types)
            });

            // Both sides get the same columns and rows, but the reference has no key or partitions.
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

            // A moved partition is out of line with those of tables that are partitioned alike.
            if partitioning.is_some_and(|it| it.one_level) && option.is_empty() && rng.percent(30) {
                tested.push(format!(
                    "ALTER TABLE {name} MOVE PARTITION p0 TO SERVER {}",
                    rng.usize(..servers)
                ));
            }
        }

        // Some servers may be stopped from the start, but never all of them.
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

/// How a table is spread over the cluster.
struct Layout<'a> {
    /// This table option comes before PARTITION BY, and may be empty.
    option: &'static str,
    partitioning: Option<&'a Partitioning>,
}

impl<'a> Layout<'a> {
    fn new(rng: &mut Rng, common: &'a Partitioning, own: &'a Partitioning) -> Self {
        // A table group's bounds must be of one type, and `d` is a DATE in only some tables.
        let bounds_differ = common.clause.contains("COLUMNS") && common.columns.contains(&"d");
        match rng.u32(..12) {
            0 => Self {
                option: "",
                partitioning: None,
            },
            1 => Self {
                option: "DUPLICATE_SCOPE = 'cluster'",
                partitioning: rng.percent(30).then_some(own),
            },
            2..=3 if !bounds_differ => Self {
                option: "TABLEGROUP = g",
                partitioning: Some(common),
            },
            2..=6 => Self {
                option: "",
                partitioning: Some(common),
            },
            _ => Self {
                option: "",
                partitioning: Some(own),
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

/// Gives a statement that sets the time zone. Some of the zones are 10:30 or 24 hours apart, as some
/// of the dates are, so a shifted TIMESTAMP may still equal a constant.
pub fn set_random_zone(rng: &mut Rng) -> String {
    let zone = rng.pick(&[
        "+08:00", "+08:00", "+00:00", "+01:00", "-02:30", "-12:00", "+12:00",
    ]);
    format!("SET time_zone = '{zone}'")
}

/// The types that `d` may have in a table with this PARTITION BY clause. A function of a TIMESTAMP
/// can be a key only if it does not depend on the time zone.
fn date_types(clause: &str) -> &'static [&'static str] {
    if clause.contains("UNIX_TIMESTAMP(d)") {
        &["TIMESTAMP"]
    } else if depends_on_calendar(clause) {
        &["DATE", "DATETIME"]
    } else if clause.contains("(d)") {
        &["DATE", "DATETIME", "TIMESTAMP", "TIMESTAMP", "TIMESTAMP"]
    } else {
        &["DATE", "DATETIME", "TIMESTAMP"]
    }
}

fn depends_on_calendar(clause: &str) -> bool {
    ["MONTH(d)", "YEAR(d)", "TO_DAYS(d)"]
        .iter()
        .any(|key| clause.contains(key))
}

/// A column of one table.
struct Definition {
    text: String,
    /// The rows draw their values from this list.
    values: Vec<&'static str>,
}

impl Definition {
    fn new(
        rng: &mut Rng,
        Field { name, kind }: Field,
        required: bool,
        date_types: &[&str],
    ) -> Self {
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
            Kind::Date => date_types,
        });

        // The column holds the values that fit its type. At times it has fewer, or is skewed to one.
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

/// The rows come in several statements, so that a partition has several chunks.
fn inserts(rng: &mut Rng, table: &str, columns: &[Definition]) -> Vec<String> {
    let count = rng.pick(&[0, 1, 3, 6, 8, 10, 12, 12, 16, 16, 20, 24]);
    let mut rows = Vec::new();
    for id in 0..count {
        let rest = columns[1..]
            .iter()
            .map(|column| rng.pick(&column.values))
            .join(", ");
        rows.push(format!("({id}, {rest})"));
    }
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

        // No type of `d` would suit both of these levels.
        if clause.contains("UNIX_TIMESTAMP(d)") && depends_on_calendar(&clause) {
            return Self::new(rng);
        }
        Self {
            clause,
            columns,
            one_level: second.is_none(),
        }
    }
}

/// An integer expression that HASH, RANGE and LIST can partition by.
#[derive(Clone, Copy)]
struct Expression {
    text: &'static str,
    column: &'static str,
    bounds: &'static [&'static str],
}

impl Expression {
    /// This is NULL for a partly zero date, and so breaks the order of the dates.
    const TO_DAYS: Self = Self {
        text: "TO_DAYS(d)",
        column: "d",
        bounds: &["738520", "738521", "738522", "738886"],
    };

    fn new(rng: &mut Rng) -> Self {
        let of = |text, column, bounds| Self {
            text,
            column,
            bounds,
        };
        let integers = Kind::Integer.bounds();
        rng.pick(&[
            of("id", "id", integers),
            of("a", "a", integers),
            of("a", "a", integers),
            of("a", "a", integers),
            of("b", "b", integers),
            of("ABS(a)", "a", integers),
            of("a DIV 2", "a", integers),
            of("MONTH(d)", "d", integers),
            of("YEAR(d)", "d", &["2021", "2022", "2023", "2024"]),
            Self::TO_DAYS,
            of(
                "UNIX_TIMESTAMP(d)",
                "d",
                &["1640908800", "1640966400", "1640995200", "1672502400"],
            ),
        ])
    }
}

/// What a level partitions by, and the values at which it may be cut.
struct Key {
    text: String,
    columns: Vec<&'static str>,
    bounds: Vec<String>,
}

impl Key {
    fn of_columns(rng: &mut Rng, fields: &[Field]) -> Self {
        let columns = fields.iter().map(|field| field.name).collect_vec();
        let tuples = fields
            .iter()
            .map(|field| rng.some(field.kind.bounds()))
            .multi_cartesian_product();
        Self {
            text: columns.join(", "),
            columns,
            bounds: tuples.map(|tuple| tuple.join(", ")).take(8).collect(),
        }
    }

    fn of_expression(rng: &mut Rng, expression: Expression) -> Self {
        let bounds = rng.some(expression.bounds);
        Self {
            text: expression.text.into(),
            columns: vec![expression.column],
            bounds: bounds.into_iter().map(String::from).collect(),
        }
    }
}

/// The partitions of a table, or the subpartitions of each.
struct Level {
    method: String,
    columns: Vec<&'static str>,
    /// Each entry is the text that follows one partition's name.
    partitions: Vec<String>,
}

impl Level {
    fn new(rng: &mut Rng) -> Self {
        // The method decides whether the key is the expression or the list of columns.
        let mut expression = Expression::new(rng);
        let names = rng.pick(&["id", "a", "a", "s", "s", "u", "d", "d", "a b", "s a"]);
        let mut columns = names.split(' ').map(Field::named).collect_vec();
        let mut method = rng.pick(&[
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
            columns = vec![Field::named("n")];
        }

        // Ranges of time are the commonest design, and the one that a time zone can upset.
        if rng.percent(12) {
            method = "RANGE COLUMNS";
            columns = vec![Field::named("d")];
        } else if rng.percent(8) {
            method = "RANGE";
            expression = Expression::TO_DAYS;
        }
        let key = if method == "KEY" || method.ends_with("COLUMNS") {
            Key::of_columns(rng, &columns)
        } else {
            Key::of_expression(rng, expression)
        };

        // MAXVALUE or DEFAULT takes the rows that no other partition does.
        let partitions = match method {
            "HASH" | "KEY" => vec![String::new(); rng.pick(&[1, 2, 3, 4, 4, 7])],
            "RANGE" | "RANGE COLUMNS" => {
                let last = vec!["MAXVALUE"; key.columns.len()].join(", ");
                key.bounds
                    .iter()
                    .chain([&last])
                    .map(|bound| format!(" VALUES LESS THAN ({bound})"))
                    .collect()
            }
            _ => lists(rng, key.bounds, key.columns.len()),
        };
        Self {
            method: format!("{method} ({})", key.text),
            columns: key.columns,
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

/// Deals tuples of `width` values out to LIST partitions, and adds a DEFAULT partition.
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
