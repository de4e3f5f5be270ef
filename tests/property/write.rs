//! Random writes that have one right outcome.
//!
//! Where the order of the rows matters, as under IGNORE, REPLACE and LIMIT, the statement has an ORDER BY
//! under which only identical rows tie. A row that a join matches twice gets values that do not depend
//! on the match.

use crate::keyed::target_scope;
use crate::query::{Generator, Scope};
use crate::random::{COLUMNS, Choose, Field, Kind};
use crate::table::{FORBIDDEN, Table};

const TOTAL_ORDER: &str = " ORDER BY t.id, t.a, t.b, t.n, HEX(t.s), HEX(t.u), t.d";

impl Generator {
    /// Builds a write to `table`. It may read `other`, and may write to that too.
    pub fn lasting_write(&mut self, table: &Table, other: &Table) -> String {
        match self.rng.u32(..20) {
            0..=4 => {
                let rows = self.new_rows(table);
                self.insert(table, &rows)
            }
            5..=7 => {
                let rows = self.selected_rows(other);
                self.insert(table, &rows)
            }
            8..=13 => self.update(table),
            14..=15 => self.delete(table),
            _ => self.joined_write(table, other),
        }
    }

    fn insert(&mut self, table: &Table, rows: &str) -> String {
        let name = table.name;
        match self.rng.u32(..8) {
            0..=1 => format!("INSERT INTO {name} {rows}"),
            2..=3 => format!("INSERT IGNORE INTO {name} {rows}"),
            4..=5 => format!("REPLACE INTO {name} {rows}"),
            _ => {
                let column = self.rng.pick(&COLUMNS).name;
                let ignore = self.rng.maybe(20, "IGNORE ");
                let assignments = self.assignments(name);
                format!(
                    "INSERT {ignore}INTO {name} {rows} ON DUPLICATE KEY UPDATE {assignments}, {name}.{column} = VALUES({column})"
                )
            }
        }
    }

    /// Builds a VALUES list. At times its last row is one that the table must refuse.
    fn new_rows(&mut self, table: &Table) -> String {
        // Storage packs and searches a few rows in one way, and many in another.
        let count = if self.rng.percent(8) {
            150
        } else {
            self.rng.pick(&[1, 1, 2, 4, 8, 12])
        };
        let mut rows = Vec::new();
        for number in 1..=count {
            let mut values = table.values(&mut self.rng);
            if number == count && self.rng.percent(12) {
                values[Field::position("b") - 1] = FORBIDDEN;
            }
            rows.push(format!(
                "({}, {})",
                self.rng.usize(..count.clamp(30, 120)),
                values.join(", ")
            ));
        }
        format!("VALUES {}", rows.join(", "))
    }

    fn selected_rows(&mut self, source: &Table) -> String {
        let hints = self.hints(&target_scope());
        let shift = self.rng.pick(&["", " + 1", " + 30"]);
        let filter = self.write_filter(source);
        format!(
            "SELECT {hints}t.id{shift}, t.a, t.b, t.n, t.s, t.u, t.d FROM {} t{filter}{TOTAL_ORDER} LIMIT 12",
            source.name
        )
    }

    fn update(&mut self, table: &Table) -> String {
        let hints = self.hints(&target_scope());
        let assignments = self.assignments("t");
        let filter = self.write_filter(table);
        let body = format!("{} t SET {assignments}{filter}", table.name);
        match self.rng.u32(..8) {
            0..=1 => format!("UPDATE {hints}IGNORE {body}{TOTAL_ORDER}"),
            2 => format!("UPDATE {hints}{body}{TOTAL_ORDER} LIMIT 3"),
            _ => format!("UPDATE {hints}{body}"),
        }
    }

    fn delete(&mut self, table: &Table) -> String {
        let hints = self.hints(&target_scope());
        let filter = self.write_filter(table);
        let mut delete = format!("DELETE {hints}FROM {} t{filter}", table.name);
        if filter.is_empty() || self.rng.bool() {
            delete += &format!("{TOTAL_ORDER} LIMIT 3");
        }
        delete
    }

    /// Builds an UPDATE or a DELETE over a join by one of `table`'s keys.
    fn joined_write(&mut self, table: &Table, other: &Table) -> String {
        let key = table.any_key(&mut self.rng);
        let scope = Scope {
            own: vec!["o".into(), "t".into()],
            outer: Vec::new(),
        };
        let hints = self.hints(&scope);
        let join = self.rng.pick(&["JOIN", "JOIN", "LEFT JOIN"]);
        let on = self.key_link(&key);
        let from = format!("{} o {join} {} t ON {on}", other.name, table.name);
        let filter = self.filter(&scope);

        let writes_both = table.name != other.name && self.rng.bool();
        if self.rng.percent(25) {
            let targets = if writes_both { "t, o" } else { "t" };
            return format!("DELETE {hints}{targets} FROM {from}{filter}");
        }
        let mut assignments = self.assignments("t");
        if writes_both {
            assignments += &format!(", {}", self.assignments("o"));
        }
        format!("UPDATE {hints}{from} SET {assignments}{filter}")
    }

    fn write_filter(&mut self, table: &Table) -> String {
        if self.rng.bool() {
            return self.filter(&target_scope());
        }
        let key = table.any_key(&mut self.rng);
        format!(" WHERE {}", self.key_condition(&key))
    }

    /// Assigns to one or two of any of the columns of `alias`, from constants and from its own row.
    fn assignments(&mut self, alias: &str) -> String {
        let mut columns = COLUMNS;
        self.rng.shuffle(&mut columns);
        let count = self.rng.usize(1..=2);
        let mut assignments = Vec::new();
        for Field { name, kind } in &columns[..count] {
            let column = format!("{alias}.{name}");
            let value = match (self.rng.u32(..10), kind) {
                (0..=2, _) if *name == "b" => format!("IF({alias}.id % 4 = 3, {FORBIDDEN}, 1)"),
                (0..=4, Kind::Integer | Kind::Fraction) => format!("({column} + 1) % 30"),
                (0..=2, Kind::Text | Kind::ExactText) => format!(
                    "{}({column})",
                    self.rng.pick(&["UPPER", "LOWER", "REVERSE"])
                ),
                (0..=2, Kind::Date) => format!("{column} + INTERVAL 1 DAY"),
                (5, _) => self.column_of(alias, *kind),
                (6, _) => "NULL".into(),
                _ => self.rng.pick(kind.values()).into(),
            };
            assignments.push(format!("{column} = {value}"));
        }
        assignments.join(", ")
    }
}
