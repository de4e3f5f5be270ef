//! Random PARTITION BY clauses, for tables and for global indexes. Each has one or two `Level`s.

use fastrand::Rng;
use itertools::Itertools;

use crate::random::{Choose, Field, Kind};

/// A PARTITION BY clause that has a place for every row.
#[derive(Clone)]
pub struct Partitioning {
    pub clause: String,
    pub columns: Vec<&'static str>,
    pub one_level: bool,
    /// The names of the first level's partitions.
    pub names: Vec<String>,
    /// Whether partitions can be truncated or dropped. A later one takes over a dropped one's values.
    pub has_bounds: bool,
}

impl Partitioning {
    pub fn new(rng: &mut Rng) -> Self {
        let has_two_levels = rng.percent(25);
        Self::with_levels(rng, has_two_levels)
    }

    pub fn with_levels(rng: &mut Rng, has_two_levels: bool) -> Self {
        let first = Level::new(rng);
        let mut clause = format!("PARTITION BY {}", first.method);
        let mut columns = first.columns.clone();
        let second = has_two_levels.then(|| Level::new(rng));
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
            names: (0..first.partitions.len())
                .map(|at| format!("p{at}"))
                .collect(),
            has_bounds: !first.partitions[0].is_empty(),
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

/// The types that `d` may have in a table with this PARTITION BY clause. A function of a TIMESTAMP
/// can be a key only if it does not depend on the time zone.
pub fn date_types(clause: &str) -> &'static [&'static str] {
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
