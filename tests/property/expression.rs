//! Random values and conditions. None can fail, and none can tell two equal strings apart.

use itertools::Itertools;

use crate::query::{Generator, Scope};
use crate::random::{COLUMNS, Choose, Kind};
use crate::world::TABLES;

const COMPARISONS: [&str; 8] = ["=", "=", "=", "<>", "<", "<=", ">", ">="];

impl Generator {
    pub fn kind(&mut self) -> Kind {
        self.rng.pick(&COLUMNS).1
    }

    pub fn column_of(&mut self, alias: &str, kind: Kind) -> String {
        let name = match kind {
            Kind::Integer => self.rng.pick(&["id", "a", "a", "b"]),
            _ => {
                COLUMNS
                    .iter()
                    .find(|column| column.1 == kind)
                    .expect("each kind has a column")
                    .0
            }
        };
        format!("{alias}.{name}")
    }

    pub fn column(&mut self, scope: &Scope, kind: Kind) -> String {
        let outer = !scope.outer.is_empty() && self.rng.percent(12);
        let alias = self.rng.pick(if outer { &scope.outer } else { &scope.own });
        self.column_of(&alias, kind)
    }

    /// A constant to compare with, at times of another type.
    fn constant(&mut self, kind: Kind) -> &'static str {
        match (self.rng.u32(..25), kind) {
            (0, _) => "NULL",
            (1..=3, Kind::Integer | Kind::Fraction) => self.rng.pick(&[
                "'3'",
                "2.0",
                "2.5",
                "1e0",
                "'1.5'",
                "-0.5",
                "300",
                "18446744073709551615",
            ]),
            _ => self.rng.pick(kind.values()),
        }
    }

    pub fn value(&mut self, scope: &Scope, kind: Kind) -> String {
        let column = self.column(scope, kind);
        match (self.rng.u32(..30), kind) {
            (0, _) => format!("COALESCE({column}, {})", self.column(scope, kind)),
            (1, _) => format!("CASE WHEN {} THEN {column} END", self.test(scope)),
            (2..=3, _) if self.may_nest() => self.scalar_subquery(scope, kind),
            (4, Kind::Integer) => format!("({})", self.condition(scope, 1)),
            (5, Kind::Integer) => format!("({column} {})", self.rng.pick(&["% 3", "DIV 2"])),
            (6, Kind::Integer) => format!(
                "(CAST({column} AS SIGNED) {})",
                self.rng.pick(&["+ 1", "* -1"])
            ),
            (7, Kind::Integer | Kind::Fraction) => format!("COALESCE({column}, 1)"),
            (8, Kind::Integer | Kind::Fraction) => format!("ABS({column})"),
            (9, Kind::Integer) => format!("MONTH({})", self.column(scope, Kind::Date)),
            (10, Kind::Integer) => "(1 + 1)".into(),
            (4..=5, Kind::Date) => format!("DATE({column})"),
            (6, Kind::Date) => format!("({column} + INTERVAL 1 DAY)"),
            _ => column,
        }
    }

    pub fn condition(&mut self, scope: &Scope, depth: u32) -> String {
        match self.rng.u32(..12) {
            choice @ 0..=4 if depth > 0 => {
                let op = if choice < 2 { "AND" } else { "OR" };
                format!(
                    "({} {op} {})",
                    self.condition(scope, depth - 1),
                    self.condition(scope, depth - 1)
                )
            }
            5 if depth > 0 => {
                let inner = self.condition(scope, depth - 1);
                match self
                    .rng
                    .pick(&["", "", "IS NOT TRUE", "IS NULL", "IS FALSE"])
                {
                    "" => format!("NOT ({inner})"),
                    test => format!("({inner}) {test}"),
                }
            }
            6..=8 if self.may_nest() => self.subquery_test(scope),
            _ => self.test(scope),
        }
    }

    fn not(&mut self) -> &'static str {
        self.rng.pick(&["", "NOT "])
    }

    /// Mostly of the forms that prune.
    fn test(&mut self, scope: &Scope) -> String {
        let kind = self.kind();
        let (column, op, not) = (
            self.column(scope, kind),
            self.rng.pick(&COMPARISONS),
            self.not(),
        );
        let [x, y, z] = [(); 3].map(|()| self.constant(kind));
        match (self.rng.u32(..16), kind) {
            (0..=1, _) => format!("{column} IS {not}NULL"),
            (2..=3, _) => format!("{column} {not}IN ({x}, {y}, {z})"),
            (4, _) => format!("{column} {not}BETWEEN {x} AND {y}"),
            (5, _) => format!("{column} <=> {x}"),
            (6, _) => format!(
                "{} {op} {}",
                self.value(scope, kind),
                self.value(scope, kind)
            ),
            (7, _) => format!("{x} {op} {}", self.value(scope, kind)),
            (8..=9, _) => {
                let pair = format!("({column}, {})", self.column(scope, Kind::Integer));
                let [i, j] = [(); 2].map(|()| self.constant(Kind::Integer));
                match self.rng.bool() {
                    true => format!("{pair} {op} ({x}, {i})"),
                    false => format!("{pair} {not}IN (({x}, {i}), ({y}, {j}))"),
                }
            }
            (10..=11, Kind::Text | Kind::ExactText) => {
                format!(
                    "{column} {not}LIKE {}",
                    self.rng.pick(&["'a%'", "'A%'", "'ab%'", "'%b%'", "'e%'"])
                )
            }
            (10..=11, Kind::Date) => format!("YEAR({column}) {op} {}", self.rng.u32(2021..2025)),
            (12, Kind::Date) => format!("DATE({column}) {op} {x}"),
            (12, Kind::Text) => format!("{column} {op} 1"),
            _ => format!("{column} {op} {x}"),
        }
    }

    /// A comparison between two tables, most often an equality on a column that may partition both.
    pub fn link(&mut self, left: &str, right: &str) -> String {
        let op = if self.rng.percent(85) {
            "="
        } else {
            self.rng.pick(&["<=>", "<=>", "<", ">=", "<>"])
        };
        let (x, y) = match self.rng.u32(..20) {
            0..=4 => ("a", "a"),
            5..=9 => (
                self.rng.pick(&["id", "a", "b"]),
                self.rng.pick(&["id", "a", "b"]),
            ),
            10 => self
                .rng
                .pick(&[("a", "n"), ("n", "a"), ("a", "s"), ("s", "a")]),
            // In a derived table `s` may stand for a group, whose members `u` tells apart.
            11 if left.starts_with('t') => ("s", "u"),
            12 => {
                return format!(
                    "{left}.a {op} {right}.a AND {left}.{0} = {right}.{0}",
                    self.rng.pick(&["b", "s"])
                );
            }
            13 => return format!("ABS({left}.a) {op} {right}.a DIV 2"),
            14 => return format!("YEAR({left}.d) {op} YEAR({right}.d)"),
            _ => {
                let name = self.rng.pick(&COLUMNS).0;
                (name, name)
            }
        };
        format!("{left}.{x} {op} {right}.{y}")
    }

    fn subquery_test(&mut self, scope: &Scope) -> String {
        let (form, not) = (self.rng.u32(..8), self.not());
        let kinds = (0..if form == 3 { 2 } else { 1 })
            .map(|_| self.kind())
            .collect_vec();
        let subject = kinds.iter().map(|&kind| self.value(scope, kind)).join(", ");
        let query = self.query(&Self::outputs(&kinds), &scope.visible());
        match form {
            0..=2 => format!("{not}EXISTS ({query})"),
            3..=6 => format!("({subject}) {not}IN ({query})"),
            _ => format!(
                "{subject} {} {} ({query})",
                self.rng.pick(&COMPARISONS),
                self.rng.pick(&["ANY", "ALL"])
            ),
        }
    }

    fn scalar_subquery(&mut self, scope: &Scope, kind: Kind) -> String {
        if self.rng.percent(20) {
            let (table, alias) = (self.rng.pick(&TABLES), self.alias('t'));
            let (value, key) = (
                self.column_of(&alias, kind),
                self.column(scope, Kind::Integer),
            );
            return format!("(SELECT {value} FROM {table} {alias} WHERE {alias}.id = {key})");
        }
        let source = self.source(&scope.visible());
        let filter = self.filter(&source.scope);
        if self.rng.percent(25) {
            let value = self.column(&source.scope.alone(), kind);
            format!(
                "(SELECT {value} FROM {}{filter} ORDER BY 1 DESC LIMIT 1)",
                source.text
            )
        } else {
            format!(
                "(SELECT {} FROM {}{filter})",
                self.aggregate(&source.scope, kind, true),
                source.text
            )
        }
    }

    pub fn aggregate(&mut self, scope: &Scope, kind: Kind, may_be_distinct: bool) -> String {
        // An aggregate of outer columns alone would belong to the outer query.
        let scope = scope.alone();
        let distinct = if may_be_distinct && self.rng.percent(30) {
            "DISTINCT "
        } else {
            ""
        };
        let column = self.column(&scope, kind);
        match (self.rng.u32(..8), kind) {
            (0..=1, Kind::Integer) => "COUNT(*)".into(),
            (2..=3, Kind::Integer) => {
                let counted = self.kind();
                format!("COUNT({distinct}{})", self.column(&scope, counted))
            }
            (4..=5, Kind::Integer) | (0..=3, Kind::Fraction) => format!("SUM({distinct}{column})"),
            (4, Kind::Fraction) => format!("FLOOR(AVG({distinct}{column}))"),
            _ => format!("{}({column})", self.rng.pick(&["MIN", "MAX"])),
        }
    }

    /// With `positional` it may depend on the order of peers, so rows that tie are made wholly alike.
    pub fn window(&mut self, scope: &Scope, kind: Kind, positional: bool) -> String {
        let scope = scope.alone();
        let [partition, order] = [(); 2].map(|()| {
            let kind = self.kind();
            self.column(&scope, kind)
        });
        let partition = if self.rng.percent(75) {
            format!("PARTITION BY {partition}")
        } else {
            String::new()
        };
        let order = format!("ORDER BY {order}{}", self.rng.pick(&["", " DESC"]));
        let (column, aggregate) = (
            self.column(&scope, kind),
            self.aggregate(&scope, kind, false),
        );
        let aggregate = if aggregate.starts_with("FLOOR") {
            format!("SUM({column})")
        } else {
            aggregate
        };
        if positional {
            let all = scope
                .own
                .iter()
                .cartesian_product(COLUMNS)
                .filter(|(alias, column)| column.0 == "id" || !alias.starts_with('t'));
            let all = all
                .map(|(alias, column)| format!("{alias}.{}", column.0))
                .join(", ");
            let (function, frame) = match (self.rng.u32(..5), kind) {
                (0..=1, Kind::Integer) => (self.rng.pick(&["ROW_NUMBER()", "NTILE(3)"]).into(), ""),
                (0..=2, _) => (
                    format!(
                        "{}({column})",
                        self.rng.pick(&["LAG", "LEAD", "FIRST_VALUE"])
                    ),
                    "",
                ),
                _ => (aggregate, " ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING"),
            };
            return format!("{function} OVER ({partition} {order}, {all}{frame})");
        }
        match (self.rng.u32(..4), kind) {
            (0, Kind::Integer) => {
                format!(
                    "{} OVER ({partition} {order})",
                    self.rng.pick(&["RANK()", "DENSE_RANK()"])
                )
            }
            (0..=1, _) => format!("{aggregate} OVER ({partition} {order})"),
            _ => format!("{aggregate} OVER ({partition})"),
        }
    }
}
