//! Random queries that have one right answer.

use fastrand::Rng;
use itertools::Itertools;

use crate::random::{COLUMNS, Choose, Column, Kind};
use crate::world::TABLES;

const DISTRIBUTIONS: [&str; 12] = [
    "NONE NONE",
    "HASH HASH",
    "PARTITION NONE",
    "NONE PARTITION",
    "BROADCAST NONE",
    "NONE BROADCAST",
    "BC2HOST NONE",
    "LOCAL LOCAL",
    "NONE HASH",
    "HASH NONE",
    "NONE ALL",
    "ALL NONE",
];

/// Two scripts that must agree.
pub struct Case {
    pub tested: String,
    pub reference: String,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// The order of the rows is part of the answer.
    Ordered,
    /// The rows for which a condition is true, false and NULL, against all the rows.
    Split,
    /// A write in an open transaction, and a query on what it left.
    Write,
}

impl Case {
    pub fn new(rng: &mut Rng) -> Self {
        let mut generator = Generator {
            aliases: 0,
            budget: rng.usize(2..=6),
            rng: rng.fork(),
        };
        let kinds = (0..rng.usize(1..=4))
            .map(|_| generator.kind())
            .collect_vec();
        let outputs = Generator::outputs(&kinds);
        let (tested, form) = match rng.u32(..20) {
            0..=2 => {
                let (tested, whole) = generator.split_by_condition(&outputs);
                return Self {
                    tested,
                    reference: without_hints(&whole),
                    form: Form::Split,
                };
            }
            3 => (generator.write(), Form::Write),
            choice @ 4..=8 => (
                generator.query(&outputs, &[]) + &generator.order(outputs.len(), choice < 7),
                Form::Ordered,
            ),
            _ => (generator.query(&outputs, &[]), Form::Plain),
        };
        Self {
            reference: without_hints(&tested),
            tested,
            form,
        }
    }
}

fn without_hints(query: &str) -> String {
    query
        .split("/*+")
        .map(|piece| piece.split_once("*/ ").map_or(piece, |(_, rest)| rest))
        .collect()
}

/// The aliases that an expression may read. A table's begins with `t`, a derived table's with `q`.
pub struct Scope {
    pub own: Vec<String>,
    pub outer: Vec<String>,
}

impl Scope {
    pub fn visible(&self) -> Vec<String> {
        [&self.outer[..], &self.own].concat()
    }

    pub fn alone(&self) -> Self {
        Self {
            own: self.own.clone(),
            outer: Vec::new(),
        }
    }
}

/// A FROM clause.
pub struct Source {
    pub text: String,
    pub scope: Scope,
}

pub struct Generator {
    pub rng: Rng,
    aliases: usize,
    /// A query stops growing when it has this many aliases.
    budget: usize,
}

impl Generator {
    pub fn may_nest(&self) -> bool {
        self.aliases < self.budget
    }

    pub fn alias(&mut self, letter: char) -> String {
        self.aliases += 1;
        format!("{letter}{}", self.aliases)
    }

    pub fn outputs(kinds: &[Kind]) -> Vec<Column> {
        ["c1", "c2", "c3", "c4"]
            .into_iter()
            .zip(kinds.iter().copied())
            .collect()
    }

    /// The query after it has a filter half of the time, which misses a row left in the wrong partition.
    fn write(&mut self) -> String {
        let (table, alias) = (self.rng.pick(&TABLES), self.alias('t'));
        let mut scope = Scope {
            own: vec![alias.clone()],
            outer: Vec::new(),
        };
        let (mut from, own) = (format!("{table} {alias}"), scope.alone());
        if self.rng.percent(40) {
            let (other, aliases) = self.table();
            let kind = self.rng.pick(&["JOIN", "LEFT JOIN"]);
            from += &format!(" {kind} {other} ON {}", self.link(&alias, &aliases[0]));
            scope.own.extend(aliases);
        }
        let (hints, filter) = (self.hints(&scope), self.filter(&scope));
        let (name, kind) = self.rng.pick(&COLUMNS[1..]);
        let value = if self.rng.bool() {
            self.rng.pick(kind.bounds()).into()
        } else {
            self.column(&own, kind)
        };
        let write = match self.rng.u32(..5) {
            0..=1 => format!("UPDATE {hints}{from} SET {alias}.{name} = {value}{filter}"),
            2..=3 => format!("DELETE {hints}{alias} FROM {from}{filter}"),
            _ => {
                let rest = COLUMNS[1..]
                    .iter()
                    .map(|column| format!("{alias}.{}", column.0))
                    .join(", ");
                format!(
                    "INSERT INTO {table} SELECT {hints}DISTINCT {alias}.id + 50, {rest} FROM {from}{filter}"
                )
            }
        };
        let after = if self.rng.bool() {
            format!(" WHERE {}", self.condition(&own, 0))
        } else {
            String::new()
        };
        format!("BEGIN; {write}; SELECT ROW_COUNT(); SELECT * FROM {table} {alias}{after}")
    }

    /// Gives the three parts together, and the whole.
    fn split_by_condition(&mut self, outputs: &[Column]) -> (String, String) {
        let Source { text, scope } = self.source(&[]);
        let condition = self.condition(&scope, 2);
        let list = outputs
            .iter()
            .map(|output| self.column(&scope, output.1))
            .join(", ");
        let whole = format!("SELECT {}{list} FROM {text}", self.hints(&scope));
        let parts = [
            condition.clone(),
            format!("NOT ({condition})"),
            format!("({condition}) IS NULL"),
        ];
        (
            parts
                .map(|part| format!("{whole} WHERE {part}"))
                .join(" UNION ALL "),
            whole,
        )
    }

    pub fn query(&mut self, outputs: &[Column], outer: &[String]) -> String {
        let combined = self.rng.percent(12);
        let first = self.select(outputs, outer);
        if !combined {
            return first;
        }
        let op = self
            .rng
            .pick(&["UNION", "UNION ALL", "UNION ALL", "INTERSECT", "EXCEPT"]);
        format!("{first} {op} {}", self.select(outputs, outer))
    }

    /// By every column, so that rows that tie at the limit are alike.
    fn order(&mut self, width: usize, limited: bool) -> String {
        let mut positions = (1..=width).collect_vec();
        self.rng.shuffle(&mut positions);
        let keys = positions
            .iter()
            .map(|at| format!("{at}{}", self.rng.pick(&["", " DESC"])))
            .join(", ");
        let limit = self
            .rng
            .pick(&[" LIMIT 1", " LIMIT 3", " LIMIT 8", " LIMIT 2, 5"]);
        format!(" ORDER BY {keys}{}", if limited { limit } else { "" })
    }

    fn select(&mut self, outputs: &[Column], outer: &[String]) -> String {
        let Source { text, scope } = self.source(outer);
        let mut rest = self.filter(&scope);
        let values = match self.rng.u32(..10) {
            0..=2 => self.grouped(outputs, &scope, &mut rest),
            3 => {
                let (at, positional) = (self.rng.usize(..outputs.len()), self.rng.bool());
                let each = outputs
                    .iter()
                    .enumerate()
                    .map(|(own, &(_, kind))| match own == at {
                        true => self.window(&scope, kind, positional),
                        false if !positional && self.rng.percent(20) => {
                            self.window(&scope, kind, false)
                        }
                        false => self.column(&scope, kind),
                    });
                each.collect()
            }
            _ => outputs
                .iter()
                .map(|output| self.value(&scope, output.1))
                .collect(),
        };
        let list = values
            .iter()
            .zip(outputs)
            .map(|(value, output)| format!("{value} AS {}", output.0));
        let distinct = if self.rng.percent(15) {
            "DISTINCT "
        } else {
            ""
        };
        format!(
            "SELECT {}{distinct}{} FROM {text}{rest}",
            self.hints(&scope),
            list.format(", ")
        )
    }

    /// Gives the select list, and adds GROUP BY and HAVING to `clauses`.
    fn grouped(&mut self, outputs: &[Column], scope: &Scope, clauses: &mut String) -> Vec<String> {
        let (scope, chance) = (scope.alone(), self.rng.pick(&[0, 30, 60]));
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        for &(_, kind) in outputs {
            if self.rng.percent(chance) {
                let key = self.column(&scope, kind);
                keys.push(key.clone());
                values.push(key);
            } else {
                values.push(self.aggregate(&scope, kind, true));
            }
        }
        if self.rng.percent(chance) {
            let kind = self.kind();
            keys.push(self.column(&scope, kind));
        }
        if !keys.is_empty() {
            let rollup = if self.rng.percent(10) {
                " WITH ROLLUP"
            } else {
                ""
            };
            *clauses += &format!(" GROUP BY {}{rollup}", keys.iter().unique().format(", "));
        }
        if self.rng.percent(20) {
            let test = self.rng.pick(&["> 1", "< 3", "= 0", "IS NOT NULL"]);
            *clauses += &format!(
                " HAVING {} {test}",
                self.aggregate(&scope, Kind::Integer, true)
            );
        }
        values
    }

    /// A WHERE clause, or nothing.
    pub fn filter(&mut self, scope: &Scope) -> String {
        let mut conditions = Vec::new();
        if !scope.outer.is_empty() && self.rng.percent(65) {
            let (own, outer) = (self.rng.pick(&scope.own), self.rng.pick(&scope.outer));
            conditions.push(self.link(&own, &outer));
        }
        if self
            .rng
            .percent(if scope.outer.is_empty() { 65 } else { 40 })
        {
            let depth = self.rng.u32(..3);
            conditions.push(self.condition(scope, depth));
        }
        if conditions.is_empty() {
            String::new()
        } else {
            format!(" WHERE {}", conditions.join(" AND "))
        }
    }

    pub fn source(&mut self, outer: &[String]) -> Source {
        let count = self.rng.pick(if self.aliases == 0 {
            &[1, 1, 2, 2, 2, 3, 3, 4][..]
        } else {
            &[1, 1, 1, 2]
        });
        let (text, own) = self.joined(count);
        Source {
            text,
            scope: Scope {
                own,
                outer: outer.to_vec(),
            },
        }
    }

    fn joined(&mut self, count: usize) -> (String, Vec<String>) {
        if count == 1 {
            return self.table();
        }
        let on_right = if self.rng.percent(75) {
            1
        } else {
            self.rng.usize(1..count)
        };
        let ((left, lefts), (right, rights)) =
            (self.joined(count - on_right), self.joined(on_right));
        let right = if on_right > 1 {
            format!("({right})")
        } else {
            right
        };
        let (x, y) = (self.rng.pick(&lefts), self.rng.pick(&rights));
        let scope = Scope {
            own: [lefts, rights].concat(),
            outer: Vec::new(),
        };
        if count == 2 && self.rng.percent(4) {
            return (format!("{left} CROSS JOIN {right}"), scope.own);
        }
        let kind = self
            .rng
            .pick(&["", "", "", "LEFT ", "LEFT ", "RIGHT ", "FULL "]);
        let mut on = self.link(&x, &y);
        if self.rng.percent(35) {
            // A FULL JOIN takes no subquery here.
            let budget = self.budget;
            self.budget = if kind == "FULL " { 0 } else { budget };
            on += &format!(
                " {} {}",
                self.rng.pick(&["AND", "AND", "AND", "OR"]),
                self.condition(&scope, 1)
            );
            self.budget = budget;
        }
        (format!("{left} {kind}JOIN {right} ON {on}"), scope.own)
    }

    fn table(&mut self) -> (String, Vec<String>) {
        if self.may_nest() && self.rng.percent(18) {
            let (alias, mut query) = (self.alias('q'), self.query(&COLUMNS, &[]));
            if self.rng.percent(20) {
                query += &self.order(COLUMNS.len(), true);
            }
            return (format!("({query}) {alias}"), vec![alias]);
        }
        let alias = self.alias('t');
        (format!("{} {alias}", self.rng.pick(&TABLES)), vec![alias])
    }

    fn hints(&mut self, scope: &Scope) -> String {
        let (mut hints, mut aliases) = (Vec::new(), scope.own.clone());
        if self.rng.percent(25) {
            hints.push(format!("parallel({})", self.rng.usize(2..=5)));
        }
        if aliases.len() > 1 && self.rng.percent(65) {
            if self.rng.bool() {
                self.rng.shuffle(&mut aliases);
            }
            hints.push(format!("leading({})", aliases.join(" ")));
            for alias in &aliases[1..] {
                hints.push(format!(
                    "pq_distribute({alias} {})",
                    self.rng.pick(&DISTRIBUTIONS)
                ));
                if self.rng.percent(15) {
                    hints.push(format!(
                        "{}({alias})",
                        self.rng.pick(&["use_nl", "use_nl", "use_hash"])
                    ));
                }
            }
        }
        if hints.is_empty() {
            String::new()
        } else {
            format!("/*+ {} */ ", hints.join(" "))
        }
    }
}
