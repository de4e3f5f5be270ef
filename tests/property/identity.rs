//! Cases whose reference says the same thing in other words.
//!
//! Two plans for one statement share the binder, so comparing them cannot find its mistakes. These
//! cases compare a statement with another that must have the same answer.

use itertools::Itertools;

use crate::query::{Case, Form, Generator, Source, without_hints};
use crate::random::{COLUMNS, Choose, Field, Kind};
use crate::world::TABLES;

impl Generator {
    /// A CTE must give each reader the rows that a derived table in its place would.
    pub fn cte_as_derived_table(&mut self, outputs: &[Field]) -> Case {
        // A limit or a volatile filter makes the CTE a temp table, in one task or in several.
        let mut body = self.query(&COLUMNS, &[]);
        match self.rng.u32(..4) {
            0 => body = body + &self.order(COLUMNS.len()) + self.limit(),
            1..=2 => body = format!("SELECT * FROM ({body}) every_row WHERE RAND() >= 0"),
            _ => {}
        }

        self.has_cte = true;
        self.renew_budget();
        let query = self.query(outputs, &[]);
        Case {
            tested: format!("WITH cte AS ({body}) {query}"),
            reference: without_hints(&query.replace("cte q", &format!("({body}) q"))),
            form: Form::Plain,
        }
    }

    /// A subquery that may give any of several sets of rows must give the same set to each reader.
    pub fn read_twice(&mut self) -> Case {
        let Source { text, scope } = self.source(&[]);
        let mut list = Vec::new();
        for column in COLUMNS {
            let alias = self.rng.pick(&scope.own);
            list.push(format!("{alias}.{0} AS {0}", column.name));
        }

        // The order has many ties, or is left to the plan or to chance.
        let order = match self.rng.u32(..6) {
            0 => String::new(),
            1 => " ORDER BY RAND()".into(),
            _ => format!(" ORDER BY {} IS NULL", self.any_column(&scope)),
        };
        let hints = self.hints(&scope);
        let limit = self.limit();
        let body = format!(
            "SELECT {hints}{} FROM {text}{order}{limit}",
            list.join(", ")
        );

        // Every row must find itself in the second reading, which is either of a CTE, or the one that
        // decorrelation adds. The first reading has more columns, which may give it another plan.
        let finds_itself = self.rng.pick(&[
            "EXISTS (SELECT 1 FROM cte again WHERE again.id <=> once.id AND again.a <=> once.a)",
            "once.id <=> (SELECT once.id FROM (SELECT 1 UNION ALL SELECT 2) two LIMIT 1)",
        ]);
        let reads_the_rest = "MAX(CONCAT_WS('', b, n, s, u, d) IS NOT NULL)";
        Case {
            tested: format!(
                "WITH cte AS ({body}) SELECT COUNT(*), SUM({finds_itself}), {reads_the_rest} FROM cte once"
            ),
            reference: without_hints(&format!(
                "SELECT COUNT(*), SUM(1), MAX(1) FROM ({body}) once"
            )),
            form: Form::ReadTwice,
        }
    }

    /// ROLLUP must give the rows of one plain GROUP BY for each prefix of its keys, and a subquery
    /// must see a rolled-up key as NULL.
    pub fn rollup_as_union(&mut self) -> Case {
        // The two keys come from a derived table, and are at times the same column of its source.
        let Source { text, scope } = self.source(&[]);
        let first = self.column(&scope, Kind::Integer);
        let second = if self.rng.percent(25) {
            first.clone()
        } else {
            self.any_column(&scope)
        };
        let value = self.column(&scope, Kind::Integer);
        let hints = self.hints(&scope);
        let filter = self.filter(&scope);
        let rows =
            format!("(SELECT {hints}{first} k1, {second} k2, {value} v FROM {text}{filter}) r");

        let aggregate = self
            .rng
            .pick(&["COUNT(*)", "SUM(v)", "COUNT(DISTINCT v)", "MAX(v)"]);
        let table = self.rng.pick(&TABLES);
        let subquery = self.rng.pick(&[
            "(SELECT r.k1)".to_string(),
            format!("(SELECT COUNT(*) FROM {table} o WHERE o.a = r.k1)"),
            format!("(SELECT o.b FROM {table} o WHERE o.id = r.k1)"),
            format!("EXISTS (SELECT 1 FROM {table} o WHERE o.id < r.k1)"),
        ]);

        // A total over no rows is left out, which the HAVING does for the reference.
        let levels = [
            format!("SELECT k1, k2, {aggregate} total FROM {rows} GROUP BY k1, k2"),
            format!("SELECT k1, NULL, {aggregate} FROM {rows} GROUP BY k1"),
            format!("SELECT NULL, NULL, {aggregate} FROM {rows} HAVING COUNT(*) > 0"),
        ];
        let union = levels.iter().join(" UNION ALL ");
        Case {
            tested: format!(
                "SELECT k1, k2, {aggregate}, {subquery} FROM {rows} GROUP BY k1, k2 WITH ROLLUP"
            ),
            reference: without_hints(&format!(
                "SELECT k1, k2, total, {subquery} FROM ({union}) r"
            )),
            form: Form::Plain,
        }
    }
}
