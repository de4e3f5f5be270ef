//! Random values and conditions, which `query` puts into its clauses.
//!
//! Each method rolls a number, and the width of a `match` arm's range is that form's weight. A value is
//! asked for by its `Kind`, and a roll that does not suit the kind falls to the plain form in the last
//! arm. A subquery calls back into `query`, for as long as `may_nest` allows.
//!
//! A new form must keep two rules. It cannot fail, because the plan decides which rows it sees. It
//! cannot tell two equal strings apart, because either of them may stand for a group.

use itertools::Itertools;

use crate::query::{Generator, Scope};
use crate::random::{COLUMNS, Choose, Kind};
use crate::world::TABLES;

const COMPARISONS: [&str; 8] = ["=", "=", "=", "<>", "<", "<=", ">", ">="];

/// Whether an aggregate may have DISTINCT.
#[derive(Clone, Copy)]
pub enum Distinct {
    Allowed,
    Never,
}

/// How a window function treats peers, the rows that tie in its order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Peers {
    /// All peers get the same value, as with RANK.
    Alike,
    /// The value may depend on a row's position among its peers, as with ROW_NUMBER.
    Positional,
}

impl Generator {
    pub fn kind(&mut self) -> Kind {
        self.rng.pick(&COLUMNS).kind
    }

    pub fn kinds(&mut self, count: usize) -> Vec<Kind> {
        (0..count).map(|_| self.kind()).collect()
    }

    pub fn column_of(&mut self, alias: &str, kind: Kind) -> String {
        let name = match kind {
            Kind::Integer => self.rng.pick(&["id", "a", "a", "b"]),
            _ => {
                let found = COLUMNS.iter().find(|column| column.kind == kind);
                found.expect("each kind has a column").name
            }
        };
        format!("{alias}.{name}")
    }

    pub fn column(&mut self, scope: &Scope, kind: Kind) -> String {
        let outer = !scope.outer.is_empty() && self.rng.percent(12);
        let alias = self.rng.pick(if outer { &scope.outer } else { &scope.own });
        self.column_of(&alias, kind)
    }

    /// Picks a constant to compare with, which at times is of another type.
    pub fn constant(&mut self, kind: Kind) -> &'static str {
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

    /// Builds a condition with at most `depth` levels of AND, OR and NOT.
    pub fn condition(&mut self, scope: &Scope, depth: u32) -> String {
        match self.rng.u32(..12) {
            choice @ 0..=4 if depth > 0 => {
                let op = if choice < 2 { "AND" } else { "OR" };
                let left = self.condition(scope, depth - 1);
                let right = self.condition(scope, depth - 1);
                format!("({left} {op} {right})")
            }
            5 if depth > 0 => {
                let inner = self.condition(scope, depth - 1);
                let tests = ["", "", "IS NOT TRUE", "IS NULL", "IS FALSE"];
                match self.rng.pick(&tests) {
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

    fn test(&mut self, scope: &Scope) -> String {
        let kind = self.kind();
        self.test_of(scope, kind)
    }

    /// Builds one predicate. Most of its forms are ones that the optimizer can prune partitions by.
    pub fn test_of(&mut self, scope: &Scope, kind: Kind) -> String {
        let column = self.column(scope, kind);
        self.test_of_column(scope, &column, kind)
    }

    pub fn test_of_column(&mut self, scope: &Scope, column: &str, kind: Kind) -> String {
        let op = self.rng.pick(&COMPARISONS);
        let not = self.not();
        let x = self.constant(kind);
        let y = self.constant(kind);
        let z = self.constant(kind);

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
                let i = self.constant(Kind::Integer);
                let j = self.constant(Kind::Integer);
                if self.rng.bool() {
                    format!("{pair} {op} ({x}, {i})")
                } else {
                    format!("{pair} {not}IN (({x}, {i}), ({y}, {j}))")
                }
            }
            (10..=11, Kind::Text | Kind::ExactText) => {
                format!(
                    "{column} {not}LIKE {}",
                    self.rng.pick(&["'a%'", "'A%'", "'ab%'", "'%b%'", "'e%'"])
                )
            }
            (10..=11, Kind::Date) => format!("YEAR({column}) {op} {}", self.rng.u32(2021..2025)),
            (13, Kind::Date) => format!("UNIX_TIMESTAMP({column}) {op} UNIX_TIMESTAMP({x})"),
            (12, Kind::Date) => format!("DATE({column}) {op} {x}"),
            (12, Kind::Text) => format!("{column} {op} 1"),
            _ => format!("{column} {op} {x}"),
        }
    }

    /// Compares two tables. Most often this is an equality on a column that may partition both.
    pub fn link(&mut self, left: &str, right: &str) -> String {
        let op = if self.rng.percent(85) {
            "="
        } else {
            self.rng.pick(&["<=>", "<=>", "<", ">=", "<>"])
        };
        let compare = |x: &str, y: &str| format!("{left}.{x} {op} {right}.{y}");

        match self.rng.u32(..20) {
            0..=4 => compare("a", "a"),
            5..=9 => {
                let integers = ["id", "a", "b"];
                compare(self.rng.pick(&integers), self.rng.pick(&integers))
            }
            // The two sides are of different kinds, so one must be converted.
            10 => {
                let mixed = [
                    compare("a", "n"),
                    compare("n", "a"),
                    compare("a", "s"),
                    compare("s", "a"),
                ];
                self.rng.pick(&mixed)
            }
            // In a derived table `s` may stand for a group, whose members `u` tells apart.
            11 if left.starts_with('t') => compare("s", "u"),
            12 => {
                let second = self.rng.pick(&["b", "s"]);
                format!("{left}.a {op} {right}.a AND {left}.{second} = {right}.{second}")
            }
            13 => format!("ABS({left}.a) {op} {right}.a DIV 2"),
            14 => format!("YEAR({left}.d) {op} YEAR({right}.d)"),
            _ => {
                let name = self.rng.pick(&COLUMNS).name;
                compare(name, name)
            }
        }
    }

    /// Builds an EXISTS, IN, ANY or ALL over a subquery, which may be correlated.
    fn subquery_test(&mut self, scope: &Scope) -> String {
        let form = self.rng.u32(..8);
        let not = self.not();

        // One of the IN forms compares a pair of values.
        let width = if form == 3 { 2 } else { 1 };
        let kinds = self.kinds(width);
        let subject = kinds.iter().map(|&kind| self.value(scope, kind)).join(", ");
        let query = self.query(&Self::outputs(&kinds), &scope.visible());

        match form {
            0..=2 => format!("{not}EXISTS ({query})"),
            3..=6 => format!("({subject}) {not}IN ({query})"),
            _ => {
                let op = self.rng.pick(&COMPARISONS);
                let quantifier = self.rng.pick(&["ANY", "ALL"]);
                format!("{subject} {op} {quantifier} ({query})")
            }
        }
    }

    /// Builds a subquery that gives at most one row, since a second row would be an error.
    fn scalar_subquery(&mut self, scope: &Scope, kind: Kind) -> String {
        // A lookup by `id` finds at most one row.
        if self.has_unique_ids && self.rng.percent(20) {
            let table = self.rng.pick(&TABLES);
            let alias = self.alias('t');
            let value = self.column_of(&alias, kind);
            let key = self.column(scope, Kind::Integer);
            return format!("(SELECT {value} FROM {table} {alias} WHERE {alias}.id = {key})");
        }

        // Any other source is cut to one row by a limit or an aggregate.
        let source = self.source(&scope.visible());
        let filter = self.filter(&source.scope);
        let from = &source.text;
        if self.rng.percent(25) {
            let value = self.column(&source.scope.alone(), kind);
            format!("(SELECT {value} FROM {from}{filter} ORDER BY 1 DESC LIMIT 1)")
        } else {
            let value = self.aggregate(&source.scope, kind, Distinct::Allowed);
            format!("(SELECT {value} FROM {from}{filter})")
        }
    }

    pub fn aggregate(&mut self, scope: &Scope, kind: Kind, distinct: Distinct) -> String {
        // An aggregate of outer columns alone would belong to the outer query.
        let scope = scope.alone();
        let distinct = match distinct {
            Distinct::Allowed => self.rng.maybe(30, "DISTINCT "),
            Distinct::Never => "",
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

    /// Builds a call of a window function, with its OVER clause.
    pub fn window(&mut self, scope: &Scope, kind: Kind, peers: Peers) -> String {
        // The window is ordered by one column, and is usually partitioned by another.
        let scope = scope.alone();
        let partition_key = self.any_column(&scope);
        let order_key = self.any_column(&scope);
        let partition = if self.rng.percent(75) {
            format!("PARTITION BY {partition_key}")
        } else {
            String::new()
        };
        let order = format!("ORDER BY {order_key}{}", self.rng.pick(&["", " DESC"]));

        // OVER must follow the aggregate itself, so it cannot follow FLOOR(AVG(..)).
        let column = self.column(&scope, kind);
        let mut aggregate = self.aggregate(&scope, kind, Distinct::Never);
        if aggregate.starts_with("FLOOR") {
            aggregate = format!("SUM({column})");
        }

        // A positional function has one right answer only if rows that tie are wholly alike.
        if peers == Peers::Positional {
            let window = format!("{partition} {order}, {}", tie_breakers(&scope));
            return match (self.rng.u32(..5), kind) {
                (0..=1, Kind::Integer) => {
                    let function = self.rng.pick(&["ROW_NUMBER()", "NTILE(3)"]);
                    format!("{function} OVER ({window})")
                }
                (0..=2, _) => {
                    let function = self.rng.pick(&["LAG", "LEAD", "FIRST_VALUE"]);
                    format!("{function}({column}) OVER ({window})")
                }
                _ => {
                    format!("{aggregate} OVER ({window} ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)")
                }
            };
        }

        match (self.rng.u32(..4), kind) {
            (0, Kind::Integer) => {
                let function = self.rng.pick(&["RANK()", "DENSE_RANK()"]);
                format!("{function} OVER ({partition} {order})")
            }
            (0..=1, _) => format!("{aggregate} OVER ({partition} {order})"),
            _ => format!("{aggregate} OVER ({partition})"),
        }
    }

    pub fn any_column(&mut self, scope: &Scope) -> String {
        let kind = self.kind();
        self.column(scope, kind)
    }
}

/// Lists the columns that tell rows apart: a table's `id`, and every column of a derived table.
fn tie_breakers(scope: &Scope) -> String {
    let mut keys = Vec::new();
    for alias in &scope.own {
        for column in COLUMNS {
            if column.name == "id" || !alias.starts_with('t') {
                keys.push(format!("{alias}.{}", column.name));
            }
        }
    }
    keys.join(", ")
}
