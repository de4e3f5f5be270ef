//! Random tables, built twice: partitioned over a cluster, and plain.
//!
//! `World::new` writes the statements for both. Each table gets a `Layout`, a `Definition` for each
//! column, and the same rows on both sides. Of its indexes, the reference has only the unique keys.
//! `Settings` are drawn afresh for each query, and only the tested cluster gets them.

use std::fmt;
use std::sync::LazyLock;

use fastrand::Rng;
use itertools::Itertools;

use crate::partitioning::{Partitioning, date_types};
use crate::random::{COLUMNS, Choose};
use crate::table::{Definition, FORBIDDEN, INDEX_NAMES, Index, Table};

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
    /// Whether the database is kept in a file.
    pub has_file: bool,
    /// These statements start each session.
    pub variables: Vec<String>,
    pub statements: Vec<String>,
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            servers,
            workers,
            has_file,
            variables,
            statements,
        } = self;
        let file = if *has_file { " --db new.shoal" } else { "" };
        write!(
            f,
            "-- shoal --servers {servers} --workers {workers}{file}\n{};",
            variables.iter().chain(statements).join(";\n")
        )
    }
}

pub struct World {
    pub tested: Setup,
    pub reference: Setup,
    pub tables: Vec<Table>,
    /// The tested cluster's servers that are not stopped.
    pub running: Vec<usize>,
}

impl World {
    pub fn new(rng: &mut Rng) -> Self {
        let servers = rng.pick(&[1, 2, 3, 3, 4, 5]);
        let tested_variables = vec![
            // A hang becomes an error.
            "SET ob_query_timeout = 120000000".to_string(),
            LENIENT_MODE.to_string(),
            format!("SET shoal_model = '{}'", rng.pick(&["layered", "ob4"])),
        ];
        let mut tested = vec![format!(
            "CREATE TABLEGROUP g SHARDING = '{}'",
            rng.pick(&["ADAPTIVE", "PARTITION", "NONE"])
        )];
        let mut reference = Vec::new();
        let reference_variables = vec![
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
        let mut tables = Vec::new();
        for name in TABLES {
            let own = Partitioning::new(rng);
            let Layout {
                option,
                partitioning,
            } = Layout::new(rng, &common, &own);
            let clause = partitioning.map_or("", |it| &it.clause);

            // A primary key must include the partitioning's columns, and none of it may be NULL.
            let keyed = rng.percent(50);
            let used = partitioning.iter().flat_map(|it| &it.columns);
            let key = ["id"].iter().chain(used).copied().unique().collect_vec();
            let date_types = date_types(clause);
            let columns = COLUMNS.map(|column| {
                let required =
                    column.name == "id" || (keyed && key.contains(&column.name)) || rng.percent(15);
                Definition::new(rng, column, required, date_types)
            });

            let mut table = Table {
                name,
                columns,
                primary_key: if keyed { key } else { Vec::new() },
                partitioning: partitioning.cloned(),
                is_in_group: option.starts_with("TABLEGROUP"),
                indexes: Vec::new(),
            };
            create(
                rng,
                &mut table,
                &format!("{option} {clause}"),
                &mut tested,
                &mut reference,
            );
            tables.push(table);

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
            tables,
            running,
            tested: Setup {
                servers,
                workers: rng.usize(1..=2),
                has_file: rng.percent(35),
                variables: tested_variables,
                statements: tested,
            },
            reference: Setup {
                servers: 1,
                workers: 1,
                has_file: false,
                variables: reference_variables,
                statements: reference,
            },
        }
    }
}

/// Gives a table its indexes and rows, and adds the statements that make it to both sides.
fn create(
    rng: &mut Rng,
    table: &mut Table,
    layout: &str,
    tested: &mut Vec<String>,
    reference: &mut Vec<String>,
) {
    let name = table.name;
    let mut elements = table
        .columns
        .iter()
        .map(|column| column.text.clone())
        .collect_vec();
    elements.push(format!("CHECK (b <> {FORBIDDEN})"));
    if !table.primary_key.is_empty() {
        elements.push(format!("PRIMARY KEY ({})", table.primary_key.join(", ")));
    }

    // Some indexes are built from the rows. A unique one can be only if they cannot break it.
    let mut plain_elements = elements.clone();
    let mut later = Vec::new();
    for index_name in &INDEX_NAMES[..rng.pick(&[0, 1, 1, 2, 2, 3])] {
        let index = Index::new(rng, index_name, table);
        if rng.bool() && (!index.is_unique || index.columns.contains(&"id")) {
            later.push(index);
        } else {
            elements.push(index.definition());
            plain_elements.extend(index.constraint());
            table.indexes.push(index);
        }
    }
    tested.push(format!(
        "CREATE TABLE {name} ({}) {layout}",
        elements.join(", ")
    ));
    reference.push(format!(
        "CREATE TABLE {name} ({})",
        plain_elements.join(", ")
    ));

    for insert in inserts(rng, table) {
        tested.push(insert.clone());
        reference.push(insert);
    }

    for index in later {
        tested.push(format!("ALTER TABLE {name} ADD {}", index.definition()));
        if let Some(constraint) = index.constraint() {
            reference.push(format!("ALTER TABLE {name} ADD {constraint}"));
        }
        table.indexes.push(index);
    }
}

/// The rows come in several statements, so that a partition has several chunks. A row that would break
/// a unique key is left out.
fn inserts(rng: &mut Rng, table: &Table) -> Vec<String> {
    let count = rng.pick(&[0, 1, 3, 6, 8, 10, 12, 12, 16, 16, 20, 24]);
    let mut rows = Vec::new();
    for id in 0..count {
        rows.push(format!("({id}, {})", table.values(rng).join(", ")));
    }
    rows.chunks(10)
        .map(|rows| {
            format!(
                "INSERT IGNORE INTO {} VALUES {}",
                table.name,
                rows.join(", ")
            )
        })
        .collect()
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
    /// Under `ob4`, this has PX run the statement.
    degree_of_five: bool,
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
            degree_of_five: rng.percent(40),
        }
    }

    /// Gives the settings that a new session has.
    pub fn plain() -> Self {
        Self {
            disabled_passes: String::new(),
            small_batches: false,
            failing_tasks: false,
            scarce_memory: false,
            dynamic_pruning: true,
            runtime_filters: true,
            degree_of_five: false,
        }
    }

    pub fn statement(&self) -> String {
        let either = |changed, value| if changed { value } else { "DEFAULT" };
        format!(
            "SET shoal_disabled_passes = '{}', shoal_batch_rows = {}, shoal_task_failure_rate = {}, \
             shoal_memory_limit = {}, shoal_dynamic_pruning = {}, shoal_runtime_filters = {}, \
             ob_stmt_parallel_degree = {}, shoal_channel_batches = {}",
            self.disabled_passes,
            either(self.small_batches, "2"),
            either(self.failing_tasks, "0.05"),
            either(self.scarce_memory, "'8K'"),
            u8::from(self.dynamic_pruning),
            u8::from(self.runtime_filters),
            either(self.degree_of_five, "5"),
            either(self.small_batches, "1"),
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
