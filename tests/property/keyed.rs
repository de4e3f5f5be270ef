//! Statements that an index suits, since their conditions and orders follow one of a table's keys.

use itertools::Itertools;

use crate::query::{Case, Form, Generator, Scope};
use crate::random::{COLUMNS, Choose, Field, Kind};
use crate::table::{FORBIDDEN, Key, Table};

/// The scope of a statement whose one table is called `t`.
pub fn target_scope() -> Scope {
    Scope {
        own: vec!["t".into()],
        outer: Vec::new(),
    }
}

impl Generator {
    /// Builds a search of `table`, a read of its first rows, or a join that can look its rows up.
    pub fn keyed_query(&mut self, table: &Table, other: &Table) -> Case {
        let key = table.any_key(&mut self.rng);
        let name = table.name;
        let condition = self.key_condition(&key);
        let hint = if self.rng.bool() {
            format!("index(t {})", key.name)
        } else {
            format!("parallel({})", self.rng.usize(1..=3))
        };
        let list = if self.rng.bool() {
            "t.*".into()
        } else {
            key.columns
                .iter()
                .map(|column| format!("t.{column}"))
                .join(", ")
        };

        match self.rng.u32(..10) {
            0..=2 => Case::of(
                format!("SELECT /*+ {hint} */ {list} FROM {name} t WHERE {condition}"),
                Form::Plain,
            ),

            // Only the order's own columns are selected, since any of the rows that tie may come first.
            3..=5 => {
                let columns = &key.columns[..self.rng.usize(1..=key.columns.len())];
                let direction = self.rng.pick(&["", " DESC"]);
                let order = columns
                    .iter()
                    .map(|column| format!("{column}{direction}"))
                    .join(", ");
                let filter = match self.rng.u32(..3) {
                    0 => String::new(),
                    1 => format!(" WHERE {condition}"),
                    _ => self.filter(&target_scope()),
                };
                let list = columns.join(", ");
                let limit = self.limit();
                let query = format!(
                    "SELECT /*+ {hint} */ {list} FROM {name} t{filter} ORDER BY {order}{limit}"
                );
                Case::of(query, Form::Ordered)
            }
            _ => {
                let on = self.key_link(&key);
                let hints = format!("/*+ leading(o t) use_nl(t) {hint} */");
                let other = other.name;
                let query = match self.rng.pick(&[
                    "JOIN",
                    "JOIN",
                    "LEFT JOIN",
                    "EXISTS",
                    "NOT EXISTS",
                ]) {
                    test if test.ends_with("EXISTS") => format!(
                        "SELECT {hints} o.* FROM {other} o WHERE {test} (SELECT /*+ use_nl(t) */ 1 FROM {name} t WHERE {on})"
                    ),
                    join => format!(
                        "SELECT {hints} o.id, {list} FROM {other} o {join} {name} t ON {on}"
                    ),
                };
                Case::of(query, Form::Plain)
            }
        }
    }

    /// Builds equalities on some of a key's leading columns, and then any test of the next one.
    pub fn key_condition(&mut self, key: &Key) -> String {
        let last = self.rng.usize(..key.columns.len());
        let mut tests = Vec::new();
        for (at, name) in key.columns[..=last].iter().enumerate() {
            let kind = Field::named(name).kind;
            let column = format!("t.{name}");
            if at == last {
                tests.push(self.test_of_column(&target_scope(), &column, kind));
            } else if self.rng.percent(30) {
                tests.push(format!("{column} = {}", self.constant(kind)));
            } else {
                tests.push(format!(
                    "{column} IN ({})",
                    self.rng.some(kind.values()).join(", ")
                ));
            }
        }
        tests.join(" AND ")
    }

    /// Equates some of a key's leading columns in `t` to columns of `o`, or at times to constants.
    pub fn key_link(&mut self, key: &Key) -> String {
        let width = self.rng.usize(1..=key.columns.len());
        let mut tests = Vec::new();
        for name in &key.columns[..width] {
            let kind = Field::named(name).kind;
            let value = match (self.rng.u32(..10), kind) {
                (0, _) => self.constant(kind).into(),
                (1, Kind::Integer | Kind::Fraction) => self.rng.pick(&["o.n", "o.a", "o.s"]).into(),
                (1, Kind::Text | Kind::ExactText) => self.rng.pick(&["o.s", "o.u"]).into(),
                _ => self.column_of("o", kind),
            };
            tests.push(format!("t.{name} = {value}"));
        }
        if self.rng.percent(25) {
            tests.push(self.condition(&target_scope(), 0));
        }
        tests.join(" AND ")
    }

    /// Builds statements that differ only in their values, so that they can share a cached plan. Most
    /// take the key of one of the table's `rows`, and so find something.
    pub fn point_statements(&mut self, table: &Table, rows: &[String]) -> Vec<String> {
        let key = table.any_key(&mut self.rng);
        let name = table.name;
        let verb = self.rng.u32(..6);
        let selected = self
            .rng
            .some(&COLUMNS)
            .iter()
            .map(|column| column.name)
            .join(", ");
        let assigned = self.rng.pick(&COLUMNS);
        let counter = self.rng.pick(&["a", "b", "n"]);

        let mut statements = Vec::new();
        for _ in 0..self.rng.usize(3..=7) {
            let row = (!rows.is_empty()).then(|| self.rng.pick(rows));
            let mut tests = Vec::new();
            for column in &key.columns {
                tests.push(format!(
                    "{column} = {}",
                    self.key_value(column, row.as_deref())
                ));
            }
            let head = match verb {
                0..=1 => format!("SELECT {selected} FROM {name}"),
                2..=3 if assigned.name == "b" && self.rng.percent(20) => {
                    format!("UPDATE {name} SET b = {FORBIDDEN}")
                }
                2..=3 => format!(
                    "UPDATE {name} SET {} = {}",
                    assigned.name,
                    self.constant(assigned.kind)
                ),
                4 => format!(
                    "UPDATE {name} SET {counter} = {counter} + {}",
                    self.rng.pick(&["1", "1", "2", "0", "1.5", "'1'"])
                ),
                _ => format!("DELETE FROM {name}"),
            };
            statements.push(format!("{head} WHERE {}", tests.join(" AND ")));
        }
        statements
    }

    /// Gives the value that `row` has in a column, at times as another type, or else any constant.
    fn key_value(&mut self, column: &str, row: Option<&str>) -> String {
        let kind = Field::named(column).kind;
        let stored = row.and_then(|row| row.split('|').nth(Field::position(column)));
        match (self.rng.u32(..12), stored, kind) {
            (0, ..) | (_, None | Some("NULL"), _) => self.constant(kind).into(),
            (1, _, Kind::Text | Kind::ExactText) => self.rng.pick(&["0", "1", "2.0"]).into(),
            (1, _, Kind::Date) => "20220101".into(),
            (1, Some(value), Kind::Integer) => {
                format!("{value}{}", self.rng.pick(&[".0", ".4", "e0"]))
            }
            (3.., Some(value), Kind::Integer | Kind::Fraction) => value.into(),
            (_, Some(value), _) => format!("'{value}'"),
        }
    }
}
