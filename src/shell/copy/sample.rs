//! A sample whose rows still join.
//!
//! One table is sampled by a hash of its key. A table that refers to it, directly or through others,
//! keeps the rows that refer to kept rows. Every other table is whole, so no reference is left dangling.

use anyhow::{Context, Result};
use clap::Args;
use itertools::Itertools;

use super::joins::{self, Join};
use super::rows;
use super::schema::{Schema, Table};
use crate::shell::backend::Session;
use crate::shell::terminal::{complain, one_line};
use crate::shell::token::quote_name;

const EVERY_ROW: &str = "TRUE";
const BUCKETS: f64 = 1e6;

#[derive(Args)]
#[command(next_help_heading = "Sample")]
pub struct Sample {
    /// Copy this share of one table, as in 10%, and the rows that refer to those
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    sample: Option<f64>,

    /// The table to sample [default: the largest that another refers to]
    #[arg(long, value_name = "TABLE", requires = "sample")]
    by: Option<String>,

    /// A reference that neither foreign keys nor names show; may be repeated
    #[arg(long, value_name = "CHILD.COLUMN=PARENT.COLUMN", requires = "sample")]
    join: Vec<String>,
}

/// The sign is required, since 0.5 could mean a half.
fn percentage(text: &str) -> Result<f64> {
    let number = text
        .strip_suffix('%')
        .and_then(|digits| digits.parse().ok());
    number
        .filter(|number| (0.0..=100.0).contains(number))
        .context("it takes 0% to 100%, with the sign")
}

impl Sample {
    /// For each table, the condition that its copied rows meet.
    pub fn conditions(&self, session: &mut dyn Session, schema: &Schema) -> Result<Vec<String>> {
        let tables = &schema.tables;
        let Some(percent) = self.sample.filter(|_| !tables.is_empty()) else {
            return Ok(vec![EVERY_ROW.into(); tables.len()]);
        };
        let joins = joins::find(session, schema, &self.join)?;
        let root = match &self.by {
            Some(name) => joins::position(schema, name)?,
            None => largest_parent(session, tables, &joins)?,
        };
        complain(&format!(
            "Sampling {percent}% of {}\n",
            one_line(&tables[root].name)
        ));
        let mut spread = Spread {
            tables,
            joins: &joins,
            conditions: vec![None; tables.len()],
        };
        spread.conditions[root] = Some(hashed(&tables[root], percent));
        let mut visited = (0..tables.len()).map(|table| table == root).collect_vec();
        (0..tables.len()).for_each(|table| spread.visit(table, &mut visited));
        Ok(spread
            .conditions
            .into_iter()
            .map(|condition| condition.unwrap_or(EVERY_ROW.into()))
            .collect())
    }
}

/// The largest table that another refers to, or else the largest of all.
fn largest_parent(session: &mut dyn Session, tables: &[Table], joins: &[Join]) -> Result<usize> {
    let mut largest = (0, 0);
    for at in (0..tables.len())
        .filter(|&at| joins.is_empty() || joins.iter().any(|join| join.parent == at))
    {
        largest = largest.max((rows::count(session, &tables[at], EVERY_ROW)?, at));
    }
    Ok(largest.1)
}

/// The same rows on every pull, and a larger sample holds a smaller one.
fn hashed(table: &Table, percent: f64) -> String {
    let every_column = table
        .columns
        .iter()
        .map(|column| column.name.clone())
        .collect_vec();
    let key = if table.primary_key.is_empty() {
        &every_column
    } else {
        &table.primary_key
    };
    let key = key
        .iter()
        .map(|name| format!("CAST({} AS BINARY)", quote_name(name)))
        .join(", ");
    format!(
        "CRC32(CONCAT_WS(',', {key})) % {BUCKETS} < {}",
        (percent / 100.0 * BUCKETS).round()
    )
}

/// Carries the sampled table's condition down to the tables that refer to it.
struct Spread<'a> {
    tables: &'a [Table],
    joins: &'a [Join],
    conditions: Vec<Option<String>>,
}

impl Spread<'_> {
    /// Settles a table after its parents. The join that would close a cycle is not followed.
    fn visit(&mut self, table: usize, visited: &mut [bool]) {
        if std::mem::replace(&mut visited[table], true) {
            return;
        }
        let mut terms = Vec::new();
        for join in self.joins.iter().filter(|join| join.child == table) {
            self.visit(join.parent, visited);
            terms.extend(self.follow(join));
        }
        self.conditions[table] = (!terms.is_empty()).then(|| terms.join(" AND "));
    }

    /// That a row refers to a kept row, or to none; `None` if the parent is whole.
    fn follow(&self, join: &Join) -> Option<String> {
        let kept = self.conditions[join.parent].as_ref()?;
        let (child, parent) = (&self.tables[join.child], &self.tables[join.parent]);
        let (columns, keys): (Vec<_>, Vec<_>) = join
            .columns
            .iter()
            .map(|(column, key)| (quote_name(column), quote_name(key)))
            .unzip();
        let shown = join
            .columns
            .iter()
            .map(|(column, key)| format!("{}.{column} = {}.{key}", child.name, parent.name));
        complain(&format!(
            "  following {}\n",
            one_line(&shown.format(" AND ").to_string())
        ));

        let nullable = join
            .columns
            .iter()
            .filter(|(name, _)| child.column(name).is_some_and(|own| own.is_nullable));
        let unset: String = nullable
            .map(|(name, _)| format!("{} IS NULL OR ", quote_name(name)))
            .collect();
        let (columns, keys) = (columns.join(", "), keys.join(", "));
        Some(format!(
            "({unset}({columns}) IN (SELECT {keys} FROM {} WHERE {kept}))",
            parent.path
        ))
    }
}
