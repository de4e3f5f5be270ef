//! Random queries that have one right answer.
//!
//! `Case::new` chooses a `Form` and the kinds of the result's columns. `Generator` then writes SQL from
//! the top down: `query` combines SELECTs, `select` fills the clauses, `source` builds a tree of joins,
//! and `table` gives a leaf, which may be another query. A `Scope` carries the aliases that may be read,
//! and a budget of aliases ends the recursion. Only the tested statement keeps its random hints.

use fastrand::Rng;
use itertools::Itertools;

use crate::expression::{Distinct, Peers};
use crate::random::{COLUMNS, Choose, Field, Kind};
use crate::table::INDEX_NAMES;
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
    /// The rows for which a condition is true, false and NULL must add up to all the rows.
    Split,
    /// A write runs in an open transaction, and a query reads what it left.
    Write,
    /// A subquery may give any of several sets of rows, but must give its two readers the same.
    ReadTwice,
}

impl Case {
    pub fn new(rng: &mut Rng) -> Self {
        let mut generator = Generator::new(rng);
        let kinds = generator.kinds(rng.usize(1..=4));
        let outputs = Generator::outputs(&kinds);

        match rng.u32(..29) {
            0..=2 => generator.split_by_condition(&outputs),
            3 => Self::of(generator.write(), Form::Write),
            choice @ 4..=8 => {
                let query = generator.query(&outputs, &[]);
                let order = generator.order(outputs.len());
                let limit = generator.limit();
                let limit = if choice < 7 { limit } else { "" };
                Self::of(format!("{query}{order}{limit}"), Form::Ordered)
            }
            9..=10 => generator.rollup_as_union(),
            11..=12 => generator.read_twice(),
            13..=15 => generator.cte_as_derived_table(&outputs),
            16..=18 => Self::of(generator.pruned_scans(), Form::Plain),
            _ => Self::of(generator.query(&outputs, &[]), Form::Plain),
        }
    }

    /// Makes a case whose reference is the same script without its hints.
    pub fn of(tested: String, form: Form) -> Self {
        Self {
            reference: without_hints(&tested),
            tested,
            form,
        }
    }
}

pub fn without_hints(query: &str) -> String {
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

    /// Drops the enclosing queries' aliases.
    pub fn alone(&self) -> Self {
        Self {
            own: self.own.clone(),
            outer: Vec::new(),
        }
    }
}

/// A table or a join, with its aliases in the order in which they appear.
struct Relation {
    text: String,
    aliases: Vec<String>,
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
    /// Whether a CTE called `cte` is in scope. It has the same columns as a table.
    pub has_cte: bool,
    /// Whether `id` tells a table's rows apart.
    pub has_unique_ids: bool,
}

impl Generator {
    fn new(rng: &mut Rng) -> Self {
        Self {
            aliases: 0,
            budget: rng.usize(2..=6),
            rng: rng.fork(),
            has_cte: false,
            has_unique_ids: true,
        }
    }

    /// Makes a generator of short statements, for tables that writes may have left with any rows.
    pub fn for_history(rng: &mut Rng) -> Self {
        Self {
            aliases: 1,
            budget: rng.usize(1..=2),
            has_unique_ids: false,
            ..Self::new(rng)
        }
    }

    pub fn may_nest(&self) -> bool {
        self.aliases < self.budget
    }

    /// Gives the rest of the statement as many aliases as a new one would have.
    pub fn renew_budget(&mut self) {
        self.budget += self.aliases;
    }

    pub fn alias(&mut self, letter: char) -> String {
        self.aliases += 1;
        format!("{letter}{}", self.aliases)
    }

    pub fn outputs(kinds: &[Kind]) -> Vec<Field> {
        ["c1", "c2", "c3", "c4"]
            .into_iter()
            .zip(kinds)
            .map(|(name, &kind)| Field { name, kind })
            .collect()
    }

    /// Builds a script that writes to a table in a transaction, and then reads the table back.
    fn write(&mut self) -> String {
        // The target may be joined to another table.
        let table = self.rng.pick(&TABLES);
        let alias = self.alias('t');
        let mut scope = Scope {
            own: vec![alias.clone()],
            outer: Vec::new(),
        };
        let own = scope.alone();
        let mut from = format!("{table} {alias}");
        if self.rng.percent(40) {
            let other = self.table();
            let kind = self.rng.pick(&["JOIN", "LEFT JOIN"]);
            let on = self.link(&alias, &other.aliases[0]);
            from += &format!(" {kind} {} ON {on}", other.text);
            scope.own.extend(other.aliases);
        }
        let hints = self.hints(&scope);
        let filter = self.filter(&scope);

        // An UPDATE leaves `id` alone and an INSERT shifts it, so that it stays unique.
        let Field { name, kind } = self.rng.pick(&COLUMNS[1..]);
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
                    .map(|column| format!("{alias}.{}", column.name))
                    .join(", ");
                format!(
                    "INSERT INTO {table} SELECT {hints}DISTINCT {alias}.id + 50, {rest} FROM {from}{filter}"
                )
            }
        };

        // Half of the reads have a filter, whose pruning misses a row left in the wrong partition.
        let after = if self.rng.bool() {
            format!(" WHERE {}", self.condition(&own, 0))
        } else {
            String::new()
        };
        format!("BEGIN; {write}; SELECT ROW_COUNT(); SELECT * FROM {table} {alias}{after}")
    }

    /// Builds a query that reads each table under each of a few tests. Nothing else in it can hide a
    /// row that pruning has lost. Most tests are of the date, whose meaning depends on the time zone.
    fn pruned_scans(&mut self) -> String {
        let alias = self.alias('t');
        let scope = Scope {
            own: vec![alias.clone()],
            outer: Vec::new(),
        };

        let mut scans = Vec::new();
        for kind in [Kind::Date, Kind::Date, Kind::Date, self.kind()] {
            let test = self.test_of(&scope, kind);
            for table in TABLES {
                let number = scans.len();
                scans.push(format!(
                    "SELECT {number}, id, d FROM {table} {alias} WHERE {test}"
                ));
            }
        }
        scans.join(" UNION ALL ")
    }

    /// Builds a case by ternary logic partitioning: the union of three parts must equal the whole.
    fn split_by_condition(&mut self, outputs: &[Field]) -> Case {
        let Source { text, scope } = self.source(&[]);
        let condition = self.condition(&scope, 2);
        let list = outputs
            .iter()
            .map(|output| self.column(&scope, output.kind))
            .join(", ");
        let whole = format!("SELECT {}{list} FROM {text}", self.hints(&scope));
        let parts = [
            condition.clone(),
            format!("NOT ({condition})"),
            format!("({condition}) IS NULL"),
        ];
        Case {
            tested: parts
                .map(|part| format!("{whole} WHERE {part}"))
                .join(" UNION ALL "),
            reference: without_hints(&whole),
            form: Form::Split,
        }
    }

    /// Builds a SELECT, or a set operation on two. It may read the aliases in `outer`.
    pub fn query(&mut self, outputs: &[Field], outer: &[String]) -> String {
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

    /// Orders by every column, so that rows that tie at the limit are alike.
    pub fn order(&mut self, width: usize) -> String {
        let mut positions = (1..=width).collect_vec();
        self.rng.shuffle(&mut positions);
        let keys = positions
            .iter()
            .map(|at| format!("{at}{}", self.rng.pick(&["", " DESC"])))
            .join(", ");
        format!(" ORDER BY {keys}")
    }

    pub fn limit(&mut self) -> &'static str {
        self.rng
            .pick(&[" LIMIT 1", " LIMIT 3", " LIMIT 8", " LIMIT 2, 5"])
    }

    fn select(&mut self, outputs: &[Field], outer: &[String]) -> String {
        let Source { text, scope } = self.source(outer);
        let mut rest = self.filter(&scope);
        let values = match self.rng.u32(..10) {
            0..=2 => self.grouped(outputs, &scope, &mut rest),
            3 => self.windowed(outputs, &scope),
            _ => outputs
                .iter()
                .map(|output| self.value(&scope, output.kind))
                .collect(),
        };

        let list = values
            .iter()
            .zip(outputs)
            .map(|(value, output)| format!("{value} AS {}", output.name));
        let distinct = self.rng.maybe(15, "DISTINCT ");
        format!(
            "SELECT {}{distinct}{} FROM {text}{rest}",
            self.hints(&scope),
            list.format(", ")
        )
    }

    /// Gives a select list with at least one window function.
    fn windowed(&mut self, outputs: &[Field], scope: &Scope) -> Vec<String> {
        let certain = self.rng.usize(..outputs.len());
        let peers = if self.has_unique_ids && self.rng.bool() {
            Peers::Positional
        } else {
            Peers::Alike
        };

        // A positional function is the only one in its list, as two could order peers differently.
        let mut values = Vec::new();
        for (at, output) in outputs.iter().enumerate() {
            if at == certain || (peers == Peers::Alike && self.rng.percent(20)) {
                values.push(self.window(scope, output.kind, peers));
            } else {
                values.push(self.column(scope, output.kind));
            }
        }
        values
    }

    /// Gives the select list, and adds GROUP BY and HAVING to `clauses`.
    fn grouped(&mut self, outputs: &[Field], scope: &Scope, clauses: &mut String) -> Vec<String> {
        let scope = scope.alone();

        // Each output is either a key or an aggregate.
        let chance = self.rng.pick(&[0, 30, 60]);
        let mut keys = Vec::new();
        let mut values = Vec::new();
        for &Field { kind, .. } in outputs {
            if self.rng.percent(chance) {
                let key = self.column(&scope, kind);
                keys.push(key.clone());
                values.push(key);
            } else {
                values.push(self.aggregate(&scope, kind, Distinct::Allowed));
            }
        }

        // A key need not be selected.
        if self.rng.percent(chance) {
            keys.push(self.any_column(&scope));
        }

        if !keys.is_empty() {
            let rollup = self.rng.maybe(10, " WITH ROLLUP");
            *clauses += &format!(" GROUP BY {}{rollup}", keys.iter().unique().format(", "));
        }
        if self.rng.percent(20) {
            let test = self.rng.pick(&["> 1", "< 3", "= 0", "IS NOT NULL"]);
            *clauses += &format!(
                " HAVING {} {test}",
                self.aggregate(&scope, Kind::Integer, Distinct::Allowed)
            );
        }
        values
    }

    /// Gives a WHERE clause, or nothing. In a subquery it usually refers to the enclosing query.
    pub fn filter(&mut self, scope: &Scope) -> String {
        let mut conditions = Vec::new();
        if !scope.outer.is_empty() && self.rng.percent(65) {
            let own = self.rng.pick(&scope.own);
            let outer = self.rng.pick(&scope.outer);
            conditions.push(self.link(&own, &outer));
        }
        let chance = if scope.outer.is_empty() { 65 } else { 40 };
        if self.rng.percent(chance) {
            let depth = self.rng.u32(..3);
            conditions.push(self.condition(scope, depth));
        }

        // This keeps every row, but makes a subquery run for each outer row.
        if self.rng.percent(3) {
            conditions.push("RAND() >= 0".into());
        }
        if conditions.is_empty() {
            String::new()
        } else {
            format!(" WHERE {}", conditions.join(" AND "))
        }
    }

    /// Builds a FROM clause. The first one in a statement joins more tables than the later ones.
    pub fn source(&mut self, outer: &[String]) -> Source {
        let count = self.rng.pick(if self.aliases == 0 {
            &[1, 1, 2, 2, 2, 3, 3, 4][..]
        } else {
            &[1, 1, 1, 2]
        });
        let Relation { text, aliases } = self.joined(count);
        Source {
            text,
            scope: Scope {
                own: aliases,
                outer: outer.to_vec(),
            },
        }
    }

    fn joined(&mut self, count: usize) -> Relation {
        if count == 1 {
            return self.table();
        }

        // Most trees are left-deep, and the rest are bushy.
        let on_right = if self.rng.percent(75) {
            1
        } else {
            self.rng.usize(1..count)
        };
        let left = self.joined(count - on_right);
        let mut right = self.joined(on_right);
        if on_right > 1 {
            right.text = format!("({})", right.text);
        }

        // The join links one table from each side, unless it is one of the rare cross joins.
        let left_alias = self.rng.pick(&left.aliases);
        let right_alias = self.rng.pick(&right.aliases);
        let scope = Scope {
            own: [left.aliases, right.aliases].concat(),
            outer: Vec::new(),
        };
        if count == 2 && self.rng.percent(4) {
            return Relation {
                text: format!("{} CROSS JOIN {}", left.text, right.text),
                aliases: scope.own,
            };
        }
        let kind = self
            .rng
            .pick(&["", "", "", "LEFT ", "LEFT ", "RIGHT ", "FULL "]);
        let mut on = self.link(&left_alias, &right_alias);

        // ON may have a second condition. A FULL JOIN takes no subquery there, so it gets no budget.
        if self.rng.percent(35) {
            let budget = self.budget;
            if kind == "FULL " {
                self.budget = 0;
            }
            let op = self.rng.pick(&["AND", "AND", "AND", "OR"]);
            on += &format!(" {op} {}", self.condition(&scope, 1));
            self.budget = budget;
        }
        Relation {
            text: format!("{} {kind}JOIN {} ON {on}", left.text, right.text),
            aliases: scope.own,
        }
    }

    /// Gives a table, or a CTE or a derived table with the same columns.
    fn table(&mut self) -> Relation {
        if self.has_cte && self.rng.percent(70) {
            let alias = self.alias('q');
            return Relation {
                text: format!("cte {alias}"),
                aliases: vec![alias],
            };
        }
        if self.may_nest() && self.rng.percent(18) {
            let alias = self.alias('q');
            let mut query = self.query(&COLUMNS, &[]);
            if self.rng.percent(20) {
                query += &self.order(COLUMNS.len());
                query += self.limit();
            }
            return Relation {
                text: format!("({query}) {alias}"),
                aliases: vec![alias],
            };
        }
        let alias = self.alias('t');
        Relation {
            text: format!("{} {alias}", self.rng.pick(&TABLES)),
            aliases: vec![alias],
        }
    }

    /// Gives a comment of hints, or nothing. The hints need not be possible to follow.
    pub fn hints(&mut self, scope: &Scope) -> String {
        let mut hints = Vec::new();
        if self.rng.percent(25) {
            hints.push(format!("parallel({})", self.rng.usize(2..=5)));
        }

        // The hints fix a join order, and then a distribution for each join in it.
        let mut aliases = scope.own.clone();
        if aliases.len() > 1 && self.rng.percent(65) {
            if self.rng.bool() {
                self.rng.shuffle(&mut aliases);
            }
            hints.push(format!("leading({})", aliases.join(" ")));
            for alias in &aliases[1..] {
                // Tables this small are looked up only on request, and only with no distribution given.
                if self.rng.percent(20) {
                    hints.push(format!("use_nl({alias})"));
                    continue;
                }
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

        for alias in &scope.own {
            let index = self.rng.pick(&INDEX_NAMES);
            match self.rng.u32(..20) {
                0..=4 => hints.push(format!("index({alias} {index})")),
                5 => hints.push(format!("no_index({alias} {index})")),
                6 => hints.push(format!("full({alias})")),
                _ => {}
            }
        }
        if hints.is_empty() {
            String::new()
        } else {
            format!("/*+ {} */ ", hints.join(" "))
        }
    }
}
